"""Envelopes, peaks and spectra of OFDM symbols given as subcarriers (..., count) in FFT order.

Oversampling pads the middle of the spectrum with zeros, so that an even count's Nyquist bin is a
negative frequency, as in `numpy.fft.fftfreq`.
"""

from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike, NDArray

from link.checks import require_count
from link.errors import InputError
from link.kernels import Samples, as_samples
from link.units import to_db

Floats = NDArray[np.float64]
OVERSAMPLING = 4
_SAMPLES_AT_ONCE = 2**17


def power(samples: Any) -> Any:
    """|x|² of any kind of complex array, without a square root."""
    return samples.real * samples.real + samples.imag * samples.imag


def oversample(subcarriers: ArrayLike, factor: int = OVERSAMPLING) -> Samples:
    """The envelope (..., factor · count), whose mean power is that of the subcarriers."""
    require_count(256, oversampling=factor)
    subcarriers = np.atleast_1d(as_samples(subcarriers))
    count = subcarriers.shape[-1]
    padded = np.zeros((*subcarriers.shape[:-1], factor * count), np.complex64)
    positive, scaled = (count + 1) // 2, subcarriers * np.float32(count**-0.5)
    padded[..., :positive] = scaled[..., :positive]
    padded[..., factor * count - count // 2 :] = scaled[..., positive:]
    return scipy.fft.ifft(padded, norm="forward", overwrite_x=True)


def in_band(envelope: Samples, count: int) -> Samples:
    """The `count` subcarriers of an oversampled envelope: the inverse of `oversample`."""
    lines = scipy.fft.fft(envelope, norm="forward")
    kept = [lines[..., : (count + 1) // 2], lines[..., lines.shape[-1] - count // 2 :]]
    return np.concatenate(kept, axis=-1) * np.float32(count**0.5)


def mean_power(subcarriers: Samples) -> float:
    """The power of a whole signal, which must have some."""
    mean = float(power(subcarriers).mean(dtype=float)) if subcarriers.size else 0.0
    if not 0 < mean < np.inf:
        raise InputError("the signal must be finite, and neither empty nor all zeros")
    return mean


def papr_db(subcarriers: ArrayLike, oversampling: int = OVERSAMPLING) -> Floats:
    """Each symbol's peak power over the mean power of all the symbols given, with shape (...).

    An amplifier is backed off once for the whole signal, so a symbol's own mean would hide that it
    is stronger than the rest. Without oversampling, the peaks between samples go unseen.
    """
    require_count(256, oversampling=oversampling)
    subcarriers = np.atleast_1d(as_samples(subcarriers))
    mean = mean_power(subcarriers)
    rows = subcarriers.reshape(-1, subcarriers.shape[-1])
    parts = np.array_split(rows, min(len(rows), 1 + rows.size * oversampling // _SAMPLES_AT_ONCE))
    peaks = np.concatenate([power(oversample(part, oversampling)).max(axis=1) for part in parts])
    return to_db(peaks.reshape(subcarriers.shape[:-1]) / mean)


def ccdf(values_db: ArrayLike, thresholds_db: ArrayLike) -> Floats:
    """The share of `values_db` that exceed each threshold."""
    ordered = np.sort(values_db, axis=None)
    return 1 - np.searchsorted(ordered, np.asarray(thresholds_db), side="right") / ordered.size


def exceeded_db(values_db: ArrayLike, probability: float = 1e-3) -> tuple[float, float, float]:
    """The level exceeded with `probability`, then the ends of its 95 % interval.

    The interval is a pair of order statistics. An end is infinite where the symbols are too few to
    bound it.
    """
    from scipy.stats import binom

    ordered = np.sort(values_db, axis=None)
    if not (0 < probability < 1 and ordered.size * min(probability, 1 - probability) >= 1):
        raise InputError(f"{ordered.size} symbols cannot show a probability of {probability:g}")
    low, high = map(int, binom.interval(0.95, ordered.size, 1 - probability))
    ranks = np.concatenate([[-np.inf], ordered, [np.inf]])
    return float(np.quantile(ordered, 1 - probability)), float(ranks[low]), float(ranks[high + 1])


def line_spectrum(envelope: Samples) -> tuple[NDArray[np.int64], Floats]:
    """Offsets from the carrier in subcarriers, rising, and the share of the power at each.

    Each symbol of `envelope` (symbols, samples) is taken as periodic. This leaves out the skirts
    of the edges between symbols, which depend on the window and not on the scheme.
    """
    lines = power(scipy.fft.fft(envelope)).mean(axis=0, dtype=float)
    return np.arange(lines.size) - lines.size // 2, np.fft.fftshift(lines) / lines.sum()
