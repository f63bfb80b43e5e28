"""What every predictor has in common: samples go in, and the next gain comes out.

Observations have shape (links, steps), with NaN for a lost sample. Column t of a prediction is the
estimate of the gain at t + 1, from the columns up to t.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_count
from link.errors import InputError

Gains = NDArray[np.complex128]
Reals = NDArray[np.float64]


def as_gains(values: ArrayLike) -> Gains:
    """`values` as complex numbers in the kernels' layout, with NaN where they are masked."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(complex), np.nan)
        gains = np.array(values, complex, order="C")
    except (TypeError, ValueError):
        raise InputError("the samples must be a rectangular array of numbers") from None
    if np.isinf(gains).any():
        raise InputError("a sample is infinite: give a lost one as NaN")
    return gains


class Stream(ABC):
    """A running channel predictor, which takes samples as they come.

    `learning.ChannelTracker.stream` makes one. The predictions do not depend on how the samples are
    divided between calls.

    Parameters
    ----------
    links : int
        The number of independent links that it follows.
    """

    def __init__(self, links: int) -> None:
        require_count(2**24, links=links)
        self.links = links

    @abstractmethod
    def _advance(self, observed: Gains) -> Gains:
        """The predictions for the next samples, which have been checked and are not empty."""

    def extend(self, observed: ArrayLike) -> Gains:
        """Take a block of channel estimates, and give the prediction made after each.

        Parameters
        ----------
        observed : array_like, shape (links, steps)
            Noisy complex gains, with NaN for a lost sample.

        Returns
        -------
        ndarray of complex, shape (links, steps)
            Column t is the predicted gain at step t + 1.
        """
        gains = as_gains(observed)
        if gains.ndim != 2 or len(gains) != self.links:
            raise InputError(f"expected samples of shape ({self.links}, steps), got {gains.shape}")
        return self._advance(gains) if gains.size else gains

    def step(self, samples: ArrayLike) -> Gains:
        """Take one channel estimate for each link, and predict the next gains.

        Parameters
        ----------
        samples : array_like
            `links` noisy complex gains in any shape, with NaN for a lost one.

        Returns
        -------
        ndarray of complex
            The predicted gains, in the same shape.
        """
        gains = as_gains(samples)
        if gains.size != self.links:
            raise InputError(f"expected a sample for each of {self.links} links, got {gains.size}")
        return self._advance(gains.reshape(-1, 1)).reshape(gains.shape)


def nmse_db(predicted: ArrayLike, gains: ArrayLike, skip: int = 0) -> float:
    """The error of predictions over the power of the gains, after `skip` steps and where known."""
    truth = np.asarray(gains)[..., skip + 1 :]
    error = np.asarray(predicted)[..., skip:-1] - truth
    known = ~np.isnan(error)
    if not np.any(truth[known]):
        raise InputError(f"there are no gains to compare with after the first {skip + 1} steps")
    ratio = np.sum(np.abs(error[known]) ** 2) / np.sum(np.abs(truth[known]) ** 2)
    return float(10 * np.log10(max(ratio, 1e-30)))
