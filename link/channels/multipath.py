"""Tapped delay lines whose paths fade in time, seen per subcarrier or per sample."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.channels import doppler
from link.channels.antennas import convolve, correlate_antennas
from link.channels.doppler import interpolate
from link.channels.profiles import LTE_PATHS, TDL_LOS_DB, TDL_PATHS
from link.checks import require_choice, require_positive, require_within
from link.errors import InputError
from link.kernels import Samples, Singles, as_samples, kernel
from link.units import from_db

PROFILES = (*TDL_PATHS, *LTE_PATHS)
# Samples of each path's sinc pulse that are kept before the first path and after the last.
SINC_MARGIN = 6


@dataclass(frozen=True)
class DelayProfile:
    """Rayleigh paths, and perhaps a line-of-sight ray with the first; scaled to unit power."""

    delays_s: tuple[float, ...]
    powers_db: tuple[float, ...]
    los_power_db: float | None = None

    def __post_init__(self) -> None:
        for name in ("delays_s", "powers_db"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        if not 0 < len(self.delays_s) == len(self.powers_db):
            raise InputError("a delay profile needs at least one path, and a power for each delay")
        for delay_s, power_db in zip(self.delays_s, self.powers_db, strict=True):
            require_within(0, np.inf, delays_s=delay_s)
            require_within(-300, 300, powers_db=power_db, los_power_db=self.los_power_db or 0)

    @classmethod
    def standard(cls, name: str, delay_spread_s: float | None = None) -> "DelayProfile":
        """One of `PROFILES`. TDL-A to E need an RMS delay spread; the others have their own."""
        name = name.strip().lower().replace("_", "-")
        require_choice(PROFILES, profile=name)
        if (name in TDL_PATHS) == (delay_spread_s is None):
            raise InputError(
                f"{name} {'needs a' if name in TDL_PATHS else 'takes no'} delay_spread_s"
            )
        unit_s = 1e-9 if delay_spread_s is None else delay_spread_s
        require_positive(delay_spread_s=unit_s)
        delays, powers_db = np.array({**TDL_PATHS, **LTE_PATHS}[name]).T
        return cls(tuple(delays * unit_s), tuple(powers_db), TDL_LOS_DB.get(name))

    @cached_property
    def paths(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Delays in seconds and amplitudes, the line-of-sight ray last."""
        delays_s, powers_db = self.delays_s, self.powers_db
        if self.los_power_db is not None:
            delays_s, powers_db = (*delays_s, min(delays_s)), (*powers_db, self.los_power_db)
        powers = from_db(powers_db)
        return np.array(delays_s), np.sqrt(powers / powers.sum())

    def frequency_response(self, frequencies_hz: ArrayLike) -> Samples:
        """What each path adds at each frequency, shape (paths, frequencies)."""
        delays_s, amplitudes = self.paths
        turns = np.outer(delays_s, np.asarray(frequencies_hz))
        return as_samples(amplitudes[:, None] * np.exp(-2j * np.pi * turns))

    def impulse_response(self, sample_rate_hz: float) -> Samples:
        """What each path adds at each lag from -SINC_MARGIN on, shape (paths, lags)."""
        require_positive(sample_rate_hz=sample_rate_hz)
        delays_s, amplitudes = self.paths
        delays = delays_s * sample_rate_hz
        require_within(0, 4096, longest_delay_in_samples=delays.max())
        lags = np.arange(-SINC_MARGIN, math.ceil(delays.max()) + SINC_MARGIN + 1)
        return as_samples(amplitudes[:, None] * np.sinc(lags - delays[:, None]))


@lru_cache(maxsize=16)
def _lags_by_path(profile: DelayProfile, sample_rate_hz: float) -> Samples:
    return profile.impulse_response(sample_rate_hz).T


@kernel
def _carry(
    nodes: Samples,
    weights: Singles,
    sent: Samples,
    windows: NDArray[np.intp],
    received: Samples,
    means: Samples,
) -> None:
    """`convolve`, making one tap at a time from `nodes` (frames, rx, tx, lags, segments, nodes)."""
    frames, receivers, senders, lags = nodes.shape[:4]
    room = np.empty((1, received.shape[2]), np.complex64)
    for b, r, t, lag in np.ndindex(frames, receivers, senders, lags):
        if weights.size:
            interpolate(nodes[b, r, t, lag : lag + 1], weights, room)
        tap = room[0] if weights.size else nodes[b, r, t, lag].reshape(-1)
        gain, out, x = tap[lag:], received[b, r, lag:], sent[b, t]
        for n in range(min(x.size, out.size)):
            out[n] += gain[n] * x[n]
        for w in range(len(windows)):
            part, real, imag = tap[windows[w, 0] : windows[w, 1]], np.float32(0), np.float32(0)
            for n in range(part.size):
                real, imag = real + part[n].real, imag + part[n].imag
            means[b, r, t, w, lag] = complex(real / part.size, imag / part.size)


@dataclass(frozen=True)
class Multipath:
    """A delay profile between two arrays, each path with the Jakes spectrum.

    The correlations are those of neighbouring antennas, and apply to the scattered paths. The ray
    has an independent phase for each pair of antennas.
    """

    profile: DelayProfile
    doppler_hz: float = 0.0
    rx_correlation: float = 0.0
    tx_correlation: float = 0.0
    sinusoids: int = 20

    def __post_init__(self) -> None:
        require_within(0, np.inf, doppler_hz=self.doppler_hz)
        require_within(
            -1, 1, rx_correlation=self.rx_correlation, tx_correlation=self.tx_correlation
        )

    def _path_gains(
        self, shape: tuple[int, int, int], times: doppler.Sampling, rng: np.random.Generator
    ) -> Samples:
        """Shape (frames, rx, tx, paths, times), each of unit mean power."""
        links, paths = math.prod(shape), len(self.profile.delays_s)
        gains = doppler.scatter(links * paths, times, rng, self.sinusoids, level=False)
        gains = correlate_antennas(
            gains.reshape(*shape, -1), rx=self.rx_correlation, tx=self.tx_correlation
        ).reshape(*shape, paths, -1)
        if self.profile.los_power_db is None:
            return gains
        return np.concatenate([gains, doppler.ray(links, times, rng).reshape(*shape, 1, -1)], -2)

    def draw_spectra(
        self,
        shape: tuple[int, int, int],
        steps: int,
        step_s: float,
        response: Samples,
        rng: np.random.Generator,
    ) -> Samples:
        """Gains (frames, rx, tx, steps, frequencies), for `shape` = (frames, rx, tx).

        `response` is the profile's `frequency_response`. Frames are independent.
        """
        times = doppler.sampling(steps, self.doppler_hz * step_s)
        gains = times.fill(self._path_gains(shape, times, rng)).swapaxes(-1, -2)
        return (gains.reshape(-1, len(response)) @ response).reshape(*shape, steps, -1)

    def draw_taps(
        self,
        shape: tuple[int, int, int],
        samples: int,
        sample_rate_hz: float,
        rng: np.random.Generator,
    ) -> Iterator[Samples]:
        """Each frame's taps (rx, tx, lags, samples) for `apply_taps`, from lag -SINC_MARGIN on.

        They are large, so a frame's are made only when it is asked for.
        """
        times = doppler.sampling(samples, self.doppler_hz / sample_rate_hz)
        response = _lags_by_path(self.profile, sample_rate_hz)
        return map(times.fill, response @ self._path_gains(shape, times, rng))

    def carry(
        self,
        signal: Samples,
        receivers: int,
        samples: int,
        sample_rate_hz: float,
        rng: np.random.Generator,
        windows: ArrayLike = (),
    ) -> tuple[Samples, Samples]:
        """`apply_taps` of `draw_taps` on a signal (frames, tx, n), without ever holding the taps.

        Gives what arrives, (frames, rx, samples), and the taps' means (frames, rx, tx, windows,
        lags) over each of `windows`, which are pairs of a first sample and one past the last.
        """
        shape = (len(signal), receivers, signal.shape[1])
        spans = np.array(windows, np.intp).reshape(-1, 2)
        times = doppler.sampling(samples, self.doppler_hz / sample_rate_hz)
        nodes = _lags_by_path(self.profile, sample_rate_hz) @ self._path_gains(shape, times, rng)
        received = np.zeros((*shape[:2], samples), np.complex64)
        means = np.empty((*shape, len(spans), nodes.shape[3]), np.complex64)
        weights = np.empty((0, 0), np.float32) if times.weights is None else times.weights
        nodes = nodes.reshape(*nodes.shape[:4], times.starts.size, times.offsets.size)
        _carry(nodes, weights, as_samples(signal), spans, received, means)
        return received, means


def apply_taps(taps: ArrayLike, signal: ArrayLike) -> Samples:
    """y[n] = Σ h[l, n]·x[n − l], summed over senders, for x that is zero outside `signal`.

    Taps (..., rx, tx, lags, n) and a signal (..., tx, up to n) give shape (..., rx, n). For fixed
    taps use `scipy.signal.lfilter`.
    """
    taps, signal = as_samples(taps), as_samples(signal)
    if taps.ndim < 4 or signal.shape[:-1] != (*taps.shape[:-4], taps.shape[-3]):
        raise InputError(f"taps of shape {taps.shape} do not fit a signal of shape {signal.shape}")
    if signal.shape[-1] > taps.shape[-1]:
        raise InputError(f"taps for {taps.shape[-1]} samples cannot carry {signal.shape[-1]}")
    received = np.zeros((*taps.shape[:-3], taps.shape[-1]), np.complex64)
    convolve(
        taps.reshape(-1, *taps.shape[-4:]),
        signal.reshape(-1, *signal.shape[-2:]),
        received.reshape(-1, *received.shape[-2:]),
    )
    return received
