"""Tapped delay lines whose paths fade in time, seen per subcarrier or per sample."""

from __future__ import annotations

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
"""The names that `DelayProfile.standard` takes: TDL-A to TDL-E, EPA, EVA and ETU."""
# Samples of each path's sinc pulse that are kept before the first path and after the last.
SINC_MARGIN = 6


@dataclass(frozen=True)
class DelayProfile:
    """A power-delay profile: Rayleigh paths, and optionally a line of sight.

    The powers are scaled to a sum of 1.

    Parameters
    ----------
    delays_s : sequence of float
        The delay of each scattered path.
    powers_db : sequence of float
        The relative mean power of each.
    los_power_db : float, optional
        The power of a line-of-sight component, on the same scale. It arrives with the first path.

    References
    ----------
    - 3GPP TR 38.901, for TDL-A to TDL-E.
    - 3GPP TS 36.104, for EPA, EVA and ETU.

    Examples
    --------
    >>> import link
    >>> len(link.DelayProfile.standard("tdl-a", delay_spread_s=300e-9).delays_s)
    23
    """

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
    def standard(cls, name: str, delay_spread_s: float | None = None) -> DelayProfile:
        """Give one of the 3GPP profiles.

        Parameters
        ----------
        name : str
            One of `PROFILES`.
        delay_spread_s : float, optional
            The RMS delay spread. TDL-A to TDL-E need one, and the others take none.

        Returns
        -------
        DelayProfile
        """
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
        """The delays in seconds and the RMS amplitudes, with any line of sight last."""
        delays_s, powers_db = self.delays_s, self.powers_db
        if self.los_power_db is not None:
            delays_s, powers_db = (*delays_s, min(delays_s)), (*powers_db, self.los_power_db)
        powers = from_db(powers_db)
        return np.array(delays_s), np.sqrt(powers / powers.sum())

    def frequency_response(self, frequencies_hz: ArrayLike) -> Samples:
        """Give each path's contribution to the frequency response, before fading.

        Parameters
        ----------
        frequencies_hz : array_like, shape (frequencies,)
            Offsets from the carrier.

        Returns
        -------
        ndarray of complex64, shape (paths, frequencies)
        """
        delays_s, amplitudes = self.paths
        turns = np.outer(delays_s, np.asarray(frequencies_hz))
        return as_samples(amplitudes[:, None] * np.exp(-2j * np.pi * turns))

    def impulse_response(self, sample_rate_hz: float) -> Samples:
        """Give each path's contribution to the sampled impulse response, before fading.

        Parameters
        ----------
        sample_rate_hz : float
            The sample rate. The longest delay may be up to 4,096 samples.

        Returns
        -------
        ndarray of complex64, shape (paths, lags)
            Sinc pulses, from 6 samples before zero delay to 6 after the last path.
        """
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
    """A MIMO tapped delay line, whose paths each fade with the Jakes spectrum.

    Parameters
    ----------
    profile : DelayProfile
        The paths' delays and mean powers.
    doppler_hz : float, default 0
        The maximum Doppler shift. At 0 the channel is constant over a frame.
    rx_correlation, tx_correlation : float, default 0
        The correlation of neighbouring antennas, which applies to the scattered paths. The line of
        sight has an independent phase for each pair of antennas.
    sinusoids : int, default 20
        The number of sinusoids that make up each path's fading; see `jakes`.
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
        """Draw the frequency response of independent frames.

        Parameters
        ----------
        shape : tuple of three int
            The numbers of frames, receive antennas and transmit antennas.
        steps : int
            The number of instants in a frame, such as its OFDM symbols.
        step_s : float
            The time between them.
        response : ndarray, shape (paths, frequencies)
            The result of the profile's `DelayProfile.frequency_response`.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        ndarray of complex64, shape (frames, rx, tx, steps, frequencies)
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
        """Draw the time-varying impulse response of independent frames, for `apply_taps`.

        Parameters
        ----------
        shape : tuple of three int
            The numbers of frames, receive antennas and transmit antennas.
        samples : int
            The length of a frame.
        sample_rate_hz : float
            The sample rate.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        iterator of ndarray, each of shape (rx, tx, lags, samples)
            The taps from a lag of -6 on. They are large, so each frame's are made when needed.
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
        """Send frames through the channel, as `draw_taps` and `apply_taps` do, in less memory.

        Parameters
        ----------
        signal : ndarray, shape (frames, tx, n)
            What each transmit antenna sends.
        receivers : int
            The number of receive antennas.
        samples : int
            The number of samples to receive in each frame.
        sample_rate_hz : float
            The sample rate.
        rng : numpy.random.Generator
            The source of the random draws.
        windows : array_like of int, shape (windows, 2), optional
            Spans over which to average the taps, each as its first sample and one past its last.

        Returns
        -------
        received : ndarray of complex64, shape (frames, rx, samples)
            What arrives, delayed by 6 samples and without noise.
        mean_taps : ndarray of complex64, shape (frames, rx, tx, windows, lags)
            The mean impulse response over each window.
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
    r"""Send a signal through a time-varying MIMO impulse response, without noise.

    .. math:: y_r[n] = \sum_t \sum_l h_{rt}[l, n]\, x_t[n - l]

    For constant taps, use `scipy.signal.lfilter`.

    Parameters
    ----------
    taps : array_like, shape (..., rx, tx, lags, n)
        The impulse response at each sample, as from `Multipath.draw_taps`.
    signal : array_like, shape (..., tx, m)
        What each antenna sends, with m at most n. It is zero before and after.

    Returns
    -------
    ndarray of complex64, shape (..., rx, n)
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
