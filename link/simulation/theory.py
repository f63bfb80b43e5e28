"""Exact bit error rates of hard decisions. `snr` is the ratio Es/N0."""

from __future__ import annotations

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
    r"""Give the exact bit error rate of hard decisions in AWGN.

    It is a closed form in Gaussian tails, and not a nearest-neighbour approximation. For QPSK it is
    :math:`Q(\sqrt{E_s / N_0})`.

    Parameters
    ----------
    modem : Modem
        The constellation and its labelling.
    snr : array_like, shape (...)
        Es/N0, as a ratio.

    Returns
    -------
    ndarray, shape (...)

    Examples
    --------
    >>> import link
    >>> print(f"{link.awgn_ber(link.Modem('qpsk'), snr=9):.5f}")
    0.00135
    """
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
    r"""Average an error rate over fading, with optional diversity.

    .. math:: \bar P = E[P(\gamma g)]

    Here :math:`g` is the largest of `best_of` independent sums, each of `combined` power gains.

    Parameters
    ----------
    error_rate : callable
        The rate :math:`P` without fading, for an array of SNRs given as ratios.
    snr : float
        The mean SNR :math:`\gamma` of one branch, as a ratio.
    fading : Fading or None
        The law of each gain. None means no fading.
    combined : int, default 1
        The number of branches joined by maximal-ratio combining.
    best_of : int, default 1
        The number of branches in selection combining.

    Returns
    -------
    float

    Notes
    -----
    The trapezoidal rule in :math:`\ln g` converges geometrically, and keeps the relative accuracy
    of tiny rates.

    Examples
    --------
    >>> import link
    >>> bpsk = link.Modem("bpsk")
    >>> round(link.average_over_fading(lambda snr: link.awgn_ber(bpsk, snr), 10, link.RAYLEIGH), 5)
    0.02327
    """
    if fading is None:
        return float(error_rate(np.asarray(snr * combined)))
    power = fading.power(summed=combined, best_of=best_of)
    return power.smooth_mean(lambda gains: error_rate(snr * gains))
