"""Complex envelopes as a rectifier receives them: periodic, band-limited and of unit mean power."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from link.checks import require_choice, require_count, require_positive, require_within
from link.errors import InputError
from link.waveforms.modems import Modem

MAX_SAMPLES = 2**23
_SYMBOLS = 2**14
"""In one period of a signal that carries data. They put its harvest within about 0.5 %."""
_SPATIAL_BLOCKS = 128
PHASES = ("aligned", "random", "schroeder")


@dataclass(frozen=True, eq=False, repr=False)
class Envelope:
    r"""One period of a modulated carrier's complex envelope, as a rectifier receives it.

    The RF signal is :math:`\mathrm{Re}\,[x(t) e^{j\omega t}]`, where :math:`x(t)` is periodic and
    band-limited. `cosim.waveform` makes the usual ones, and `cosim.harvest_waveform` takes them.

    Parameters
    ----------
    samples : array_like, shape (n,)
        Up to 8,388,608 samples of :math:`x(t)`. They are scaled to unit mean power.
    sample_rate_hz : float
        Their sample rate.
    name : str, default "envelope"
        What tables and figures call it.

    Examples
    --------
    >>> import link
    >>> two_tones = link.Envelope([1, 0, -1, 0], sample_rate_hz=4e6)
    >>> round(two_tones.papr, 6)
    2.0
    """

    samples: NDArray[np.complex128]
    sample_rate_hz: float
    name: str = "envelope"

    def __post_init__(self) -> None:
        require_positive(sample_rate_hz=self.sample_rate_hz)
        if np.ndim(self.samples) != 1 or not 0 < len(self.samples) <= MAX_SAMPLES:
            raise InputError(
                f"an envelope is one row of 1 to {MAX_SAMPLES:,} samples, got the shape "
                f"{np.shape(self.samples)}"
            )
        samples = np.asarray(self.samples, complex)
        if not 0 < (power := np.mean(np.abs(samples) ** 2)) < np.inf:
            raise InputError("an envelope's samples must be finite, and not all zero")
        object.__setattr__(self, "samples", samples / math.sqrt(power))

    @cached_property
    def digest(self) -> str:
        """A hash of the signal."""
        return hashlib.sha256(
            self.samples.tobytes() + repr(self.sample_rate_hz).encode()
        ).hexdigest()

    def __repr__(self) -> str:
        return f"Envelope({self.name!r}, {self.digest})"

    @property
    def duration_s(self) -> float:
        """The length of the period."""
        return len(self.samples) / self.sample_rate_hz

    @cached_property
    def powers(self) -> NDArray[np.float64]:
        """The power at each sample, over the mean."""
        return np.abs(self.samples) ** 2

    @cached_property
    def bandwidth_hz(self) -> float:
        """The width of a flat band about the carrier that has the same mean square frequency."""
        power = np.abs(np.fft.fft(self.samples, norm="forward")) ** 2
        return math.sqrt(12 * power @ np.fft.fftfreq(len(power), 1 / self.sample_rate_hz) ** 2)

    @cached_property
    def papr(self) -> float:
        """The peak-to-average power ratio, not in decibels, with peaks between the samples."""
        return float(self.resolved().powers.max())

    def resolved(self, least: int = 1024) -> Envelope:
        """Interpolate the signal finely enough to follow its magnitude.

        Parameters
        ----------
        least : int, default 1024
            The fewest samples to give.

        Returns
        -------
        Envelope
            The same signal, at a sample rate of at least seven times `bandwidth_hz`.
        """
        count = len(self.samples)
        factor = math.ceil(max(7 * self.bandwidth_hz / self.sample_rate_hz, least / count) - 1e-9)
        if factor == 1:
            return self
        if factor * count > MAX_SAMPLES:
            raise InputError(
                f"{self.name} takes {factor * count:,} samples to resolve, past the limit of "
                f"{MAX_SAMPLES:,}: use a part of it"
            )
        spectrum = np.zeros(factor * count, complex)
        spectrum[_bins(count)] = np.fft.fft(self.samples)
        return Envelope(np.fft.ifft(spectrum), factor * self.sample_rate_hz, self.name)


def _bins(count: int) -> NDArray[np.int64]:
    return np.fft.fftfreq(count, 1 / count).round().astype(int)


def tone() -> Envelope:
    """The unmodulated carrier."""
    return Envelope(np.ones(1, complex), 1.0, "tone")


def multisine(
    tones: int,
    bandwidth_hz: float,
    phases: str = "aligned",
    rng: np.random.Generator | None = None,
) -> Envelope:
    """Equal tones around the carrier, with `bandwidth_hz` from the lowest to the highest.

    Aligned phases give the highest peak, of `tones` times the mean power. Schroeder's keep it near
    twice the mean (IEEE Trans. Inf. Theory 16(1), 1970).
    """
    require_count(1024, 2, tones=tones)
    require_positive(bandwidth_hz=bandwidth_hz)
    require_choice(PHASES, phases=phases)
    index = np.arange(tones)
    if phases != "random":
        turns = (phases == "schroeder") * index**2 / (2 * tones)
    elif rng is None:
        raise InputError("random phases need rng")
    else:
        turns = rng.random(tones)
    name = "two-tone" if tones == 2 else f"{tones} tones, {phases}"
    return from_tones(np.exp(2j * np.pi * turns), bandwidth_hz, name)


def tone_samples(amplitudes: NDArray) -> NDArray[np.complex128]:
    """A period of evenly spaced tones (..., n) around the carrier, at 4 n times their spacing."""
    tones = amplitudes.shape[-1]
    # An even number of tones lie at odd multiples of half their spacing.
    halves = 2 - tones % 2
    spectrum = np.zeros((*amplitudes.shape[:-1], 4 * tones * halves), complex)
    spectrum[..., (2 * np.arange(tones) - tones + 1) * halves // 2] = amplitudes
    return np.fft.ifft(spectrum, norm="forward")


def from_tones(amplitudes: NDArray, bandwidth_hz: float, name: str = "multisine") -> Envelope:
    """Tones of complex `amplitudes`, with `bandwidth_hz` from the lowest to the highest."""
    tones = len(amplitudes)
    return Envelope(tone_samples(amplitudes), 4 * tones * bandwidth_hz / (tones - 1), name)


def from_subcarriers(symbols: NDArray, bandwidth_hz: float, name: str = "OFDM") -> Envelope:
    """OFDM symbols (n, subcarriers) in FFT order, one after another, at four samples each."""
    symbols = np.atleast_2d(symbols)
    padded = np.zeros((len(symbols), 4 * symbols.shape[1]), complex)
    padded[:, _bins(symbols.shape[1])] = symbols
    return Envelope(np.fft.ifft(padded).ravel(), 4 * bandwidth_hz, name)


def ofdm(modem: Modem, subcarriers: int, bandwidth_hz: float, rng: np.random.Generator) -> Envelope:
    """Random data on all subcarriers. A prefix would repeat samples, and leave their spread."""
    require_count(8192, 2, subcarriers=subcarriers)
    labels = modem.random_labels((_SYMBOLS // subcarriers, subcarriers), rng)
    return from_subcarriers(modem.map(labels), bandwidth_hz)


def single_carrier(
    modem: Modem, roll_off: float, bandwidth_hz: float, rng: np.random.Generator
) -> Envelope:
    """Random symbols on root-raised-cosine pulses."""
    symbols = modem.map(modem.random_labels(_SYMBOLS, rng))
    return _shaped(symbols, roll_off, bandwidth_hz, "single carrier")


def spatial(
    modem: Modem, antennas: int, roll_off: float, bandwidth_hz: float, rng: np.random.Generator
) -> Envelope:
    """Spatial modulation: each symbol arrives with the Rayleigh gain of the antenna that sent it.

    The gains are drawn afresh for each of 128 blocks, and scaled to a mean power of 1 within it:
    the fading of that mean is the link's business.
    """
    require_count(256, 2, antennas=antennas)
    gains = rng.standard_normal((_SPATIAL_BLOCKS, 2 * antennas)).view(complex)
    gains /= np.sqrt(np.mean(np.abs(gains) ** 2, axis=1, keepdims=True))
    shape = _SPATIAL_BLOCKS, _SYMBOLS // _SPATIAL_BLOCKS
    symbols = modem.map(modem.random_labels(shape, rng))
    symbols = symbols * np.take_along_axis(gains, rng.integers(antennas, size=shape), axis=1)
    return _shaped(symbols.ravel(), roll_off, bandwidth_hz, "spatial modulation")


def _shaped(symbols: NDArray, roll_off: float, bandwidth_hz: float, name: str) -> Envelope:
    from link.waveforms.pulses import RootRaisedCosine

    require_within(0, 1, roll_off=roll_off)
    pulse = RootRaisedCosine(roll_off, samples_per_symbol=4, span_symbols=32)
    looped = pulse.shape(np.append(symbols[-pulse.span_symbols :], symbols))
    samples = looped[4 * pulse.span_symbols :][: 4 * len(symbols)]
    return Envelope(samples.astype(complex), 4 * bandwidth_hz / (1 + roll_off), name)
