"""What each code needs of a channel, as a function of the moments of its bits' information.

To first order a code decodes once the mutual information reaches a level of its own. How evenly
that information is spread over the bits moves the level a little, and that is what is learned.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from learning.rates.dataset import RATE_NAMES, Array, LabelledChannels
from link.errors import InputError
from link.spatial.information import check_channels, information_moments
from link.spatial.modem import SpatialModem
from link.spatial.thresholds import HIGHEST_DB, LOWEST_DB

_SLOPE_STEP_DB = 0.1
_RIDGE = 1e-8
_BISECTIONS = 15
FEWEST_CHANNELS = 5


@dataclass(frozen=True)
class DecodingRule:
    """Each rate needs a mutual information of `weights` · (1, moments), kept within `limits`."""

    weights: Array
    """Shape (9, 4)."""
    limits: Array
    """The least and the most that training met, shape (2, 9)."""

    @classmethod
    def fit(cls, training: Sequence[LabelledChannels], *, spread: bool = True) -> Self:
        """Least squares at the decoded thresholds. Without `spread`, each level is a constant."""
        finite = np.concatenate([np.isfinite(part.thresholds_db) for part in training])
        if finite.sum(axis=0).min() < FEWEST_CHANNELS:
            raise InputError(f"training needs {FEWEST_CHANNELS} channels that carry every rate")
        at, above = (
            np.concatenate(
                [
                    information_moments(x.h[:, None], x.thresholds_db + step_db, x.modem)
                    for x in training
                ]
            )
            for step_db in (0, _SLOPE_STEP_DB)
        )
        weights, limits = np.zeros((len(RATE_NAMES), 4)), np.empty((2, len(RATE_NAMES)))
        for rate, rows in enumerate(finite.T):
            moments, rise = at[rows, rate], np.mean((above - at)[rows, rate], axis=0)
            limits[:, rate] = moments[:, 0].min(), moments[:, 0].max()
            if spread:
                # Only mixtures that the SNR leaves alone: any other would explain a label's noise.
                mixtures = np.vstack([-rise[1:] / rise[0], np.eye(2)])
                shape = (moments - moments.mean(axis=0)) @ mixtures
                normal = shape.T @ shape + _RIDGE * len(shape) * np.eye(2)
                weights[rate, 1:] = mixtures @ np.linalg.solve(normal, shape.T @ moments[:, 0])
            weights[rate, 0] = np.mean(moments[:, 0] - moments @ weights[rate, 1:])
        return cls(weights, limits)

    def slack(self, h: ArrayLike, snr_db: ArrayLike, modem: SpatialModem) -> Array:
        """The information of a coded bit beyond what each rate needs, shape (..., 9)."""
        moments = information_moments(h, snr_db, modem)
        needed = self.weights[:, 0] + moments @ self.weights[:, 1:].T
        return moments[..., :1] - needed.clip(*self.limits)

    def thresholds_db(self, h: ArrayLike, modem: SpatialModem) -> Array:
        """The SNR at which each rate's slack is 0, shape (..., 9); infinite where none will do."""
        h = check_channels(h, 0)[0][..., None, :, :]
        gain_db = 10 * np.log10(np.maximum(np.mean(np.abs(h) ** 2, axis=(-2, -1)), 1e-300))
        low, width = np.full(len(RATE_NAMES), LOWEST_DB) - gain_db, HIGHEST_DB - LOWEST_DB
        reached = np.zeros(low.shape, bool)
        for _ in range(_BISECTIONS):
            width /= 2
            works = self.slack(h, low + width, modem).diagonal(0, -2, -1) >= 0
            low, reached = np.where(works, low, low + width), reached | works
        return np.where(reached, low + width / 2, np.inf)
