"""What a sampled figure comes with."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from link.errors import InputError
from link.fading.power import Array

CONFIDENCE = 0.95
STANDARD_ERRORS = 1.96
"""The half-width of a normal interval of that confidence."""


@dataclass(frozen=True)
class Estimate:
    """A sampled outage or mean at each input power, with its 95 % confidence interval.

    Attributes
    ----------
    value : ndarray, shape (...)
        The estimate.
    low, high : ndarray, shape (...)
        The ends of its interval.
    precise : ndarray of bool, shape (...)
        Whether the interval is as narrow as was asked. An outage of which no case was found, or
        which lies under the lowest asked for, has `value` and `low` 0, and is not precise.
    """

    value: Array
    low: Array
    high: Array
    precise: NDArray[np.bool_]


@dataclass
class Tally:
    """The mean of independent terms, and that mean's variance."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, terms: Array, count: int) -> None:
        """Take `count` more terms, of which all but `terms` are zero."""
        self.count += count
        self.total += float(terms.sum())
        self.squares += float(terms @ terms)

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)

    @property
    def variance(self) -> float:
        return max(self.squares / max(self.count, 1) - self.mean**2, 0) / max(self.count - 1, 1)


def clopper_pearson(
    failures: np.ndarray, successes: np.ndarray, confidence: float = CONFIDENCE
) -> tuple[Array, Array]:
    """The interval of a failure's probability. The counts need not be whole."""
    tail = (1 - confidence) / 2
    low = np.where(failures > 0, betaincinv(failures, successes + 1, tail), 0)
    high = np.where(successes > 0, 1 - betaincinv(successes, failures + 1, tail), 1)
    return low, high


def checked_powers(input_w: ArrayLike) -> Array:
    """`input_w` as an array of watts."""
    powers_w = np.asarray(input_w, dtype=float)
    if not powers_w.size or not np.all((powers_w > 0) & (powers_w < np.inf)):
        raise InputError(f"input_w must be positive and finite, in watts, got {input_w!s}")
    return powers_w
