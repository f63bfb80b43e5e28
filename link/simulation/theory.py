"""Exact bit error rates of hard decisions. `snr` is the ratio Es/N0."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from link.errors import InputError, NoDensityError
from link.fading.law import Fading
from link.waveforms.modems import Modem
from link.waveforms.noma import Superposition

Floats = NDArray[np.float64]


def _tail(distance: float, snr: ArrayLike) -> Floats:
    return ndtr(-distance * np.sqrt(2 * np.asarray(snr, float)))


def _between(levels: Floats) -> Floats:
    return (np.sort(levels)[1:] + np.sort(levels)[:-1]) / 2


def _nearest(levels: Floats, values: Floats) -> NDArray[np.intp]:
    return np.abs(values[:, None] - levels).argmin(axis=1)


def _axis_errors(far: Floats, near: Floats, user: int, snr: ArrayLike) -> Floats:
    """Mean wrong bits of the far (0) or near (1) user on one axis, where levels of both are added.

    The receiver cuts the axis into intervals. Each cut that noise carries a sample across changes
    the number of wrong bits by a known step, so the mean is a sum of Gaussian tails.
    """
    cuts = np.unique(np.append(_between(far), far[:, None] + _between(near)).round(12))
    inside = _between(np.concatenate([[-9], cuts, [9]]))
    first = _nearest(far, inside)
    decided = _nearest(near, inside - far[first]) if user else first
    certain, steps = 0, defaultdict[float, int](int)
    for labels, level in np.ndenumerate(far[:, None] + near):
        wrong = np.bitwise_count(decided ^ labels[user]).astype(int)
        own = np.searchsorted(cuts, level)
        certain += wrong[own]
        for i, step in enumerate(np.diff(wrong)):
            steps[round(abs(cuts[i] - level), 11)] += step if i >= own else -step
    tails = [step * _tail(distance, snr) for distance, step in steps.items() if step]
    return sum(tails, np.full(np.shape(snr), float(certain))) / (far.size * near.size)


def awgn_ber(modem: Modem, snr: ArrayLike) -> Floats:
    """The error rate at each `snr`, without fading."""
    if modem.axes is None:
        # Two bits are signs. The third is the product of the signs on axes turned by π/4.
        close, distant = _tail(np.sin(np.pi / 8), snr), _tail(np.cos(np.pi / 8), snr)
        return 2 / 3 * (close + distant - close * distant)
    real, imag = (_axis_errors(levels, np.zeros(1), 0, snr) for levels in modem.axes)
    return (real + imag) / modem.bits_per_symbol


def noma_ber(superposition: Superposition, user: str, snr: ArrayLike) -> Floats:
    """The "far" or "near" user's error rate, wrong cancellations included. Not for 8PSK."""
    far, near = superposition.far, superposition.near
    if far.axes is None or near.axes is None:
        raise InputError("no exact error rate is known for NOMA with 8PSK")
    index, (strong, weak) = ["far", "near"].index(user), superposition.amplitudes
    real, imag = (
        _axis_errors(strong * far.axes[i], weak * near.axes[i], index, snr) for i in (0, 1)
    )
    return (real + imag) / (far, near)[index].bits_per_symbol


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
