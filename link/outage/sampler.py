"""The law that importance sampling draws from, and its fit to failing draws."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri, xlogy

from link.fading.power import Array
from link.outage.mixture import Layout, NormalMixture

_MOST_VALUES = 30_000
_SPARED = 0.05
"""Of a block's normals, this many on average are drawn on a side where no failing one was seen."""
_WIDENED = 2.0
"""The factor by which the probability of the favoured corner is raised."""
_COVERED = 10.0
"""A design point needs no component if its weight is under this many times the outage."""
_SHARES = (0.05, 0.8)


@dataclass(frozen=True)
class Thresholds:
    """Standard normals, each of which is under its threshold with the probability `below`.

    This suits an outage that counts the gains under a level, as selection and ordered users do,
    whose sharp edge and many corners no normal law fits. Arrays have the shape (normals, 1).
    """

    levels: Array
    below: Array

    @classmethod
    def fitted(cls, normals: Array, layout: Layout) -> Self:
        """The likeliest threshold of each block, for failing draws of equal weight."""
        levels, below = np.empty((2, len(normals), 1))
        for block in range(layout.block[-1] + 1):
            rows = layout.block == block
            values = np.sort(normals[rows, :: 1 + normals[rows].size // _MOST_VALUES], axis=None)
            least = _SPARED / rows.sum()
            shares = np.arange(1, len(values) + 1) / len(values)
            fitted = shares.clip(least, 1 - least)
            likelihood = xlogy(shares, fitted / ndtr(values))
            likelihood += xlogy(1 - shares, (1 - fitted) / ndtr(-values))
            level, share = values[likelihood.argmax()], fitted[likelihood.argmax()]
            # The draws stop short of the true edge, so the favoured side is widened.
            side = 1 if share > ndtr(level) else -1
            favoured = rows.sum() * (share if side == 1 else 1 - share)
            reach = min(ndtr(side * level) * _WIDENED ** (1 / max(favoured, 1)), 1 - least)
            levels[rows], below[rows] = side * max(ndtri(reach), side * level), share
        return cls(levels, below)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        uniform = rng.random((len(self.levels), count))
        is_below = uniform < self.below
        lower = (self.below - uniform) * (ndtr(self.levels) / self.below)
        upper = (1 - uniform) * (ndtr(-self.levels) / (1 - self.below))
        return ndtri(np.where(is_below, lower, upper)) * np.where(is_below, 1, -1)

    def ratio(self, normals: Array) -> Array:
        """This density over the standard normal one."""
        lower = np.log(self.below / ndtr(self.levels))
        upper = np.log((1 - self.below) / ndtr(-self.levels))
        exponent = upper.sum() + (lower - upper)[:, 0] @ (normals < self.levels)
        return np.exp(exponent.clip(-300, 300))


@dataclass(frozen=True)
class Sampler:
    """A mixture of normal laws and, for `share` of the draws, `thresholds`."""

    mixture: NormalMixture
    thresholds: Thresholds | None = None
    share: float = 0.0

    @classmethod
    def first(
        cls, design: Array, failing: list[tuple[Array, float]], outage: float, layout: Layout
    ) -> Self:
        """For design points, and sets of failing draws, each with how many it is worth.

        The likeliest set comes first, and `outage` is a rough value for them all.
        """
        fitted = [NormalMixture.fitted(*own, layout) for own in failing]
        for normal in fitted:
            design = design[:, normal.ratio(design) * outage < 1 / _COVERED]
        mixture = functools.reduce(
            NormalMixture.joined, fitted, NormalMixture.around(design, layout)
        )
        if fitted:
            thresholds = Thresholds.fitted(normals := failing[0][0], layout)
            if np.log(thresholds.ratio(normals) / fitted[0].ratio(normals)).mean() > 0:
                return cls(mixture, thresholds, 0.5)
        return cls(mixture)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Normals, with the shape (normals, count)."""
        if self.thresholds is None:
            return self.mixture.draw(count, rng)
        own = rng.binomial(count, self.share)
        return np.hstack([self.thresholds.draw(own, rng), self.mixture.draw(count - own, rng)])

    def weights(self, normals: Array) -> Array:
        """The standard normal density over this one."""
        ratio = (1 - self.share) * self.mixture.ratio(normals)
        if self.thresholds is not None:
            ratio += self.share * self.thresholds.ratio(normals)
        return 1 / ratio

    def refitted(self, normals: Array, weights: Array) -> Self:
        """One step of expectation-maximisation towards weighted draws."""
        if self.thresholds is None:
            return replace(self, mixture=self.mixture.refitted(normals, weights))
        own = self.share * self.thresholds.ratio(normals) * self.weights(normals)
        share = float(np.clip(own @ weights / weights.sum(), *_SHARES))
        mixture = self.mixture.refitted(normals, weights * np.maximum(1 - own, 1e-3))
        return replace(self, mixture=mixture, share=share)
