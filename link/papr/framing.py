"""Symbols as they are transmitted: each after its cyclic prefix, all joined, and then filtered.

The phase jumps where two symbols meet. The filter that keeps the jump out of the neighbouring
channels rings there, and so raises peaks that no symbol has alone.
"""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from link.checks import require_within
from link.errors import InputError
from link.kernels import Samples, Singles, as_samples
from link.papr.peaks import Floats, mean_power, oversample, power
from link.units import to_db

PREFIX_SHARE = 0.25
"""Of a symbol without its prefix, as in 802.11a."""
ROLL_OFF = 0.25
OVERSAMPLING = 8
_SAMPLES_AT_ONCE = 2**18


def filter_response(samples: int, oversampling: int, roll_off: float) -> Singles:
    """Gains in FFT order: 1 on every subcarrier, then a raised cosine down to 0.

    It reaches 0 at (1 + `roll_off`) times the band's edge.
    """
    beyond = 2 * oversampling * np.abs(np.fft.fftfreq(samples)) - 1
    return (np.cos(np.pi / 2 * np.clip(beyond / roll_off, 0, 1)) ** 2).astype(np.float32)


def transmitted(
    subcarriers: ArrayLike, *, prefix_share: float = PREFIX_SHARE, roll_off: float = ROLL_OFF
) -> Samples:
    """The envelope that reaches the amplifier, at 8× oversampling, with a row for each symbol.

    `subcarriers` is (symbols, count). The last symbol is followed by the first.
    """
    require_within(0, 1, prefix_share=prefix_share)
    require_within(0.01, 1, roll_off=roll_off)
    subcarriers = as_samples(subcarriers)
    if subcarriers.ndim != 2 or not subcarriers.size:
        raise InputError(f"subcarriers must have shape (symbols, count), got {subcarriers.shape}")
    alone = oversample(subcarriers, OVERSAMPLING)
    prefix = OVERSAMPLING * round(prefix_share * subcarriers.shape[1])
    joined = np.hstack([alone[:, alone.shape[1] - prefix :], alone]).ravel()
    lines = scipy.fft.fft(joined, overwrite_x=True)
    lines *= filter_response(lines.size, OVERSAMPLING, roll_off)
    return scipy.fft.ifft(lines, overwrite_x=True).reshape(len(subcarriers), -1)


def transmitted_papr_db(
    subcarriers: ArrayLike, *, prefix_share: float = PREFIX_SHARE, roll_off: float = ROLL_OFF
) -> Floats:
    """Each symbol's peak power as `transmitted`, over the mean power of the whole signal."""
    rows = np.atleast_2d(as_samples(subcarriers))
    mean_power(rows)  # It refuses a signal that has none.
    peaks, means = [], []
    for part in np.array_split(
        rows, min(len(rows), 1 + rows.size * OVERSAMPLING // _SAMPLES_AT_ONCE)
    ):
        powers = power(transmitted(part, prefix_share=prefix_share, roll_off=roll_off))
        peaks.append(powers.max(axis=1))
        means.append(powers.mean(axis=1, dtype=float))
    return to_db(np.concatenate(peaks) / np.concatenate(means).mean())
