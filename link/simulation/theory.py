"""Exact bit error rates of hard decisions. `snr` is the ratio Es/N0."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from link.errors import NoDensityError
from link.fading.law import Fading
from link.waveforms.modems import Modem

Floats = NDArray[np.float64]


def _tail(distance: float, snr: ArrayLike) -> Floats:
    return ndtr(-distance * np.sqrt(2 * np.asarray(snr, float)))


def _between(levels: Floats) -> Floats:
    return (np.sort(levels)[1:] + np.sort(levels)[:-1]) / 2


def _nearest(levels: Floats, values: Floats) -> NDArray[np.intp]:
    return np.abs(values[:, None] - levels).argmin(axis=1)


def axis_errors(strong: Floats, weak: Floats, user: int, snr: ArrayLike) -> Floats:
    """Mean wrong bits of the strong (0) or weak (1) signal on one axis, where the two are added.

    The receiver cuts the axis into intervals. Each cut that noise carries a sample across changes
    the number of wrong bits by a known step, so the mean is a sum of Gaussian tails.
    """
    cuts = np.unique(np.append(_between(strong), strong[:, None] + _between(weak)).round(12))
    inside = _between(np.concatenate([[-9], cuts, [9]]))
    first = _nearest(strong, inside)
    decided = _nearest(weak, inside - strong[first]) if user else first
    certain, steps = 0, defaultdict[float, int](int)
    for labels, level in np.ndenumerate(strong[:, None] + weak):
        wrong = np.bitwise_count(decided ^ labels[user]).astype(int)
        own = np.searchsorted(cuts, level)
        certain += wrong[own]
        for i, step in enumerate(np.diff(wrong)):
            steps[round(abs(cuts[i] - level), 11)] += step if i >= own else -step
    tails = [step * _tail(distance, snr) for distance, step in steps.items() if step]
    return sum(tails, np.full(np.shape(snr), float(certain))) / (strong.size * weak.size)


def awgn_ber(modem: Modem, snr: ArrayLike) -> Floats:
    """The error rate at each `snr`, without fading."""
    if modem.axes is None:
        # Two bits are signs. The third is the product of the signs on axes turned by π/4.
        close, distant = _tail(np.sin(np.pi / 8), snr), _tail(np.cos(np.pi / 8), snr)
        return 2 / 3 * (close + distant - close * distant)
    real, imag = (axis_errors(levels, np.zeros(1), 0, snr) for levels in modem.axes)
    return (real + imag) / modem.bits_per_symbol


def has_density(fading: Fading | None) -> bool:
    """Whether `average_over_fading` takes this law."""
    try:
        return fading is None or bool(fading.power())
    except NoDensityError:
        return False


def average_over_fading(
    error_rate: Callable[[Floats], Floats],
    snr: float,
    fading: Fading | None,
    *,
    combined: int = 1,
    best_of: int = 1,
) -> float:
    """The mean of `error_rate`(snr · g), where g is the best of `best_of` sums of `combined` gains.

    The trapezoidal rule in ln g converges geometrically, and keeps tiny rates to relative accuracy.
    """
    if fading is None:
        return float(error_rate(np.asarray(snr * combined)))
    power = fading.power(summed=combined, best_of=best_of)
    return power.smooth_mean(lambda gains: error_rate(snr * gains))
