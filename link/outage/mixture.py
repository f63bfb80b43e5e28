"""A mixture of normal laws, fitted to weighted draws."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from link.fading.power import Array
from link.outage.margin import Mask, standard_normals

Rows = NDArray[np.intp]

_PRIOR_DRAWS = 10.0
"""What a component's old place counts for, so that one with few draws stays near it."""
_WIDENING = 0.2
"""A fitted deviation goes this far back towards 1: tails that are too light give wild weights."""
_MOST_CORRELATION = 0.8
_FEWEST_HITS, _REDUNDANT, _LOST = 2, 12.0, 4000.0
"""Dropped components add this relative variance at most, and so 0.3 % of the outage is at risk."""
MOST_CORNER_GAINS = 10
_KEPT_SHARE = 0.3
"""Of the draws, this many keep the first shares: a component with bad luck is not starved."""


class Layout:
    """Which normals are alike, and which may be correlated.

    The noise in a hundred fitted means would multiply the weights' variance, so the normals of a
    block share one value unless they plainly differ. Two arrays of one shape are often the two hops
    of the same paths, so their elements are correlated one to one.
    """

    def __init__(self, arrays: list[list[Rows]]) -> None:
        sizes = [block.size for blocks in arrays for block in blocks]
        self.block = np.repeat(np.arange(len(sizes)), sizes)
        waiting: dict[tuple[int, ...], Rows] = {}
        pairs = []
        for strengths in (blocks[0] for blocks in arrays if blocks and blocks[0].size > 1):
            if (other := waiting.pop(strengths.shape, None)) is None:
                waiting[strengths.shape] = strengths
            else:
                pairs.append([other.ravel(), strengths.ravel()])
        self.first, self.second = np.hstack([np.empty((2, 0), np.intp), *pairs])


@dataclass(frozen=True)
class NormalMixture:
    """Arrays have the shape (normals, components), but `correlations` (pairs, components)."""

    layout: Layout
    shares: Array
    first_shares: Array
    means: Array
    deviations: Array
    correlations: Array

    @classmethod
    def around(cls, points: Array, layout: Layout) -> Self:
        """One component at each design point, the likelier with more of the draws."""
        squares = (points**2).sum(axis=0)
        shares = np.exp((squares.min(initial=np.inf) - squares) / 8)
        shares /= shares.sum()
        deviations = np.where(np.abs(points) > 1, 0.7, 1.0)
        # A little inside, or most draws would miss a corner of several gains.
        means = points + 0.25 * np.sign(points) * (np.abs(points) > 1)
        return cls(layout, shares, shares, means, deviations, 0 * points[layout.first])

    @classmethod
    def fitted(cls, normals: Array, effective: float, layout: Layout) -> Self:
        """One component, for draws that are worth `effective` independent ones."""
        parts = np.full((1, normals.shape[1]), 1 / normals.shape[1])
        start = cls.around(np.zeros((len(normals), 1)), layout)
        return start._moved(normals, parts, np.array([effective]), prior=1.0)

    def joined(self, other: Self) -> Self:
        """Both sets of components, each set with as many draws as the other."""
        shares = np.append(self.shares, other.shares)
        return type(self)(
            self.layout,
            shares / shares.sum(),
            shares / shares.sum(),
            np.hstack([self.means, other.means]),
            np.hstack([self.deviations, other.deviations]),
            np.hstack([self.correlations, other.correlations]),
        )

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Normals, with the shape (normals, count)."""
        counts = rng.multinomial(count, self.shares / self.shares.sum())
        normals = standard_normals((len(self.means), count), rng)
        first, second = self.layout.first, self.layout.second
        normals[second] *= np.sqrt(1 - self.correlations**2).repeat(counts, axis=1)
        normals[second] += self.correlations.repeat(counts, axis=1) * normals[first]
        normals *= self.deviations.repeat(counts, axis=1)
        normals += self.means.repeat(counts, axis=1)
        return normals

    def ratio(self, normals: Array) -> Array:
        """This density over the standard normal one."""
        return self._ratios(normals).sum(axis=0)

    def without_redundant(self, normals: Array, weights: Array, main: int) -> Self:
        """Less the components whose draws the last `main` ones make often enough too.

        The `weights` add up to the outage.
        """
        parts = self._ratios(normals)
        main_weights = self.shares[-main:].sum() / parts[-main:].sum(axis=0)
        parts /= parts.sum(axis=0)
        # What each would add to the relative variance of the main components alone.
        added = parts @ (weights * np.minimum(main_weights / weights.sum(), _LOST)) / weights.sum()
        # A corner of a few gains may just have been unlucky.
        is_corner = np.count_nonzero(np.abs(self.means) > 0.3, axis=0) <= MOST_CORNER_GAINS
        added[is_corner & (parts.sum(axis=1) < _FEWEST_HITS)] = added[-main:] = np.inf
        order = np.argsort(added)
        kept = np.sort(order[added[order].cumsum() > _REDUNDANT])
        shares = (own[kept] / own[kept].sum() for own in (self.shares, self.first_shares))
        arrays = (array[:, kept] for array in (self.means, self.deviations, self.correlations))
        return type(self)(self.layout, *shares, *arrays)

    def refitted(self, normals: Array, weights: Array) -> Self:
        """One step of expectation-maximisation towards weighted draws."""
        parts = self._ratios(normals)
        parts *= weights / weights.sum() / parts.sum(axis=0)
        parts += 1e-100
        masses = parts.sum(axis=1)
        parts /= masses[:, None]
        effective = np.minimum(1 / (parts**2).sum(axis=1), 20 * masses * len(weights))
        shares = (1 - _KEPT_SHARE) * masses + _KEPT_SHARE * self.first_shares
        return replace(self, shares=shares)._moved(normals, parts, effective, _PRIOR_DRAWS)

    def _moved(self, normals: Array, parts: Array, effective: Array, prior: float) -> Self:
        """Each component moved towards the draws, on which its row of `parts` sums to 1."""
        first, second, block = self.layout.first, self.layout.second, self.layout.block
        trust = effective / (effective + prior)
        error = np.sqrt(np.maximum(effective, 1)) / (effective + prior)
        seen = normals @ parts.T
        means = self.means + trust * (seen - self.means)
        means, alike = _merged(means, error, block, np.ones(means.shape, bool))
        variances = normals**2 @ parts.T - 2 * means * seen + means**2
        variances = self.deviations**2 + trust * (variances - self.deviations**2)
        deviations, _ = _merged(np.sqrt(np.maximum(variances, 1e-3)), error, block, alike)
        products = (normals[first] * normals[second]) @ parts.T + means[first] * means[second]
        products -= means[first] * seen[second] + seen[first] * means[second]
        deviations += _WIDENING * np.maximum(1 - deviations, 0)
        products /= deviations[first] * deviations[second]
        correlations = self.correlations + trust * (products - self.correlations)
        correlations, _ = _merged(correlations, 1.5 * error, block[first], alike[first])
        correlations = correlations.clip(-_MOST_CORRELATION, _MOST_CORRELATION)
        return replace(self, means=means, deviations=deviations, correlations=correlations)

    @functools.cached_property
    def _quadratic(self) -> tuple[Array, Array, Array, Array]:
        """The logarithm of `_ratios`: its constant, and its factors on z, z² and the pairs' z·z."""
        first, second, means = self.layout.first, self.layout.second, self.means
        free = 1 - self.correlations**2
        precision = self.deviations**-2
        cross = self.correlations / (free * self.deviations[first] * self.deviations[second])
        precision[first] /= free
        precision[second] /= free
        linear = precision * means
        linear[first] -= cross * means[second]
        linear[second] -= cross * means[first]
        constant = np.log(self.shares) - 0.5 * np.log(free).sum(axis=0)
        constant -= (0.5 * linear * means + np.log(self.deviations)).sum(axis=0)
        return constant[:, None], linear.T, 0.5 * (1 - precision).T, cross.T

    def _ratios(self, normals: Array) -> Array:
        """Each component's part of this density over the standard one, (components, draws)."""
        constant, linear, square, cross = self._quadratic
        exponent = linear @ normals
        exponent += square @ normals**2
        if cross.size:
            exponent += cross @ (normals[self.layout.first] * normals[self.layout.second])
        exponent += constant
        return np.exp(np.clip(exponent, -300, 300, out=exponent), out=exponent)


def _merged(values: Array, error: Array, block: Rows, allowed: Mask) -> tuple[Array, Mask]:
    """`values`, with those that noise of size `error` could have parted replaced by their mean.

    Only `allowed` values are, and the mask says which were.
    """
    merged, alike = values.copy(), allowed.copy()
    starts = np.flatnonzero(np.diff(block)) + 1
    for rows, same in zip(np.split(merged, starts), np.split(alike, starts), strict=True):
        if len(rows) > 1:
            reach = (1 + np.sqrt(1.5 * np.log(len(rows)))) * error
            same &= np.abs(rows - np.sort(rows, axis=0)[len(rows) // 2]) < reach
            np.copyto(rows, (rows * same).sum(axis=0) / np.maximum(same.sum(axis=0), 1), where=same)
    return merged, alike
