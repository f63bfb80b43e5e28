"""Linear and decision-feedback equalisers, designed from a known response.

Throughout, a filter's estimate of sent[n] is Σ weights[k] · received[n + delay − k].
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg import convolution_matrix

from link.brief import brief, brief_html
from link.checks import require_count, require_within
from link.errors import InputError
from link.kernels import inlined, kernel

Signal = NDArray[np.complex128]
MOST_TAPS = 256
# Keeps the design solvable without noise, as in zero forcing.
_LEAST_NOISE = 1e-9


def excerpt(signal: NDArray, start: int, count: int) -> NDArray:
    """A copy of signal[start : start + count], with zeros wherever that lies outside the signal."""
    part = np.zeros((count, *signal.shape[1:]), signal.dtype)
    first, last = max(start, 0), min(start + count, len(signal))
    if first < last:
        part[first - start : last - start] = signal[first:last]
    return part


def windows(signal: NDArray, taps: int, delay: int) -> NDArray:
    """The read-only matrix whose element [n, k] is signal[n + delay − k]."""
    padded = excerpt(signal, delay - taps + 1, len(signal) + taps - 1)
    return sliding_window_view(padded, taps)[:, ::-1]


def apply_filter(received: NDArray, weights: NDArray, delay: int) -> NDArray:
    """One estimate for each sample."""
    padded = excerpt(received, delay - len(weights) + 1, len(received) + len(weights) - 1)
    return np.convolve(padded, weights, "valid")


@dataclass(frozen=True)
class Design:
    """An unbiased equaliser: the wanted symbol comes out with a gain of 1."""

    weights: Signal
    feedback: Signal
    """What is left of sent[n − 1], sent[n − 2], …, to be subtracted."""
    delay: int
    mse: float
    """The mean squared error before the bias was removed, given correct past decisions."""

    __repr__ = brief
    _repr_html_ = brief_html


def design_filter(
    response: NDArray, noise_variance: float, taps: int, *, feedback: int = 0
) -> Design:
    """The minimum-mean-squared-error equaliser, at its best delay, for symbols of unit power.

    With no noise it is the least-squares zero-forcing filter. `feedback` past decisions are taken
    as known.
    """
    require_count(MOST_TAPS, taps=taps)
    require_count(MOST_TAPS, 0, feedback=feedback)
    require_within(0, np.inf, noise_variance=noise_variance)
    response = np.asarray(response, complex)
    if not 0 < (energy := np.vdot(response, response).real) < np.inf:
        raise InputError("the channel's response must be finite and not all zero")
    # Column d is what sent[m − d] adds to received[m], received[m − 1], …
    columns = np.pad(convolution_matrix(response, taps).T, [(0, 0), (0, feedback)])
    floor = max(noise_variance, _LEAST_NOISE * energy)
    covariance = columns @ columns.conj().T + floor * np.eye(taps)
    delays = range(taps + len(response) - 1)
    if feedback:
        known = [columns[:, d + 1 : d + 1 + feedback] for d in delays]
        solved = np.column_stack(
            [
                np.linalg.solve(covariance - k @ k.conj().T, columns[:, d])
                for d, k in enumerate(known)
            ]
        )
    else:
        solved = np.linalg.solve(covariance, columns)
    gains = np.einsum("kd,kd->d", solved.conj(), columns[:, : len(delays)]).real
    delay = int(gains.argmax())
    weights = solved[:, delay].conj() / gains[delay]
    left = weights @ columns[:, delay + 1 : delay + 1 + feedback]
    return Design(weights, left, delay, float(1 - gains[delay]))


@inlined
def nearest(value: complex, points: NDArray) -> int:
    """The index of the point closest to `value`."""
    best, least = 0, np.inf
    for k in range(points.size):
        gap = value - points[k]
        distance = gap.real * gap.real + gap.imag * gap.imag
        if distance < least:
            best, least = k, distance
    return best


@kernel
def _feed_back(estimates: Signal, feedback: Signal, points: Signal) -> None:
    for n in range(estimates.size):
        decided = points[nearest(estimates[n], points)]
        for k in range(min(feedback.size, estimates.size - n - 1)):
            estimates[n + 1 + k] -= feedback[k] * decided


def feed_back(filtered: NDArray, feedback: NDArray, points: NDArray) -> Signal:
    """`filtered` less the interference of earlier decisions, each the nearest of `points`."""
    estimates = np.array(filtered, complex)
    if len(feedback):
        _feed_back(estimates, np.array(feedback, complex), np.array(points, complex))
    return estimates
