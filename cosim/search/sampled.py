"""The search where each score is a statistical estimate, so that a difference is no slope.

A quadratic is fitted to each cost over a box, which averages the errors out. The box follows the
fit's optimum, and narrows until the cost at its sides is a few errors above that in its middle.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from cosim.search.minimax import Score, Search
from cosim.search.ranges import Array, Range, spread

_LEAST_ROUNDS, _MOST_ROUNDS = 3, 9
_POINTS_PER_TERM = 1.3
_LEAST_POINTS = 7
_FIRST_HALF_WIDTH = 0.15
_RISE_IN_ERRORS = 10.0
_INSIDE = 0.03
# A quadratic holds near the bottom, so a point counts less by this share of its height.
_MISFIT = 0.2


def _terms(x: Array) -> Array:
    pairs = itertools.combinations_with_replacement(np.atleast_2d(x).T, 2)
    return np.column_stack(
        [np.ones(len(np.atleast_2d(x))), np.atleast_2d(x), *(a * b for a, b in pairs)]
    )


@dataclass
class SampledSearch(Search):
    noisy: bool = True
    error: float = 0.05
    """The standard error of a cost."""
    scale: float = 1.0
    """On the first box, where the optimum is known to be narrow."""

    def _on_choices(self, points: Array) -> Array:
        return np.array(
            [
                [
                    one.place(one.value(at)) if one.choices else at
                    for one, at in zip(self.axes, x, strict=True)
                ]
                for x in np.clip(points, 0, 1)
            ]
        )

    def _fit(self, centre: Array, half: Array) -> Search | None:
        """A search of the quadratics, over the box."""
        known = {x: score for x, score in self._scores.items() if score is not None}
        inside = [x for x in known if np.all(np.abs(x - centre) <= 1.3 * half)]
        if len(inside) <= len(centre):
            return None
        count = len(known[inside[0]].costs)
        values = np.array([np.append(*known[x]) for x in inside])
        heights = np.array([known[x].penalised_cost() for x in inside])
        weights = 1 / (self.error + _MISFIT * (heights - heights.min()))[:, None]
        terms = _terms((np.array(inside) - centre) / half)
        factors = np.linalg.lstsq(weights * terms, weights * values, rcond=1e-6)[0]

        def score(x: Array) -> Score | None:
            if np.any(np.abs(x - centre) > 1.001 * half):
                return None
            fitted = _terms((x - centre) / half)[0] @ factors
            return Score(fitted[:count], fitted[count:] + _INSIDE)

        return Search(self.axes, score, near_limits=True)

    def _bottom(self, fit: Search, centre: Array, half: Array) -> Array:
        """Where the quadratics are least in the box."""
        low, high = np.clip([centre - half, centre + half], 0, 1)
        points = self._on_choices(low + (high - low) * spread(self._unit_box, 64))
        x = min([centre, *points], key=fit.merit)
        return min(x, fit.climb(x, float(half.min())), key=fit.merit)

    @property
    def _unit_box(self) -> list[Range]:
        return [Range(name=one.name, low=0, high=1) for one in self.axes]

    def _narrowed(self, fit: Search, centre: Array, half: Array, bottom: Array) -> Array:
        """Each half-width at which the fit rises by a set number of errors."""
        level, rises = fit.penalised_cost(bottom), np.zeros(len(half))
        for i in range(len(half)):
            sides = [
                np.where(np.arange(len(half)) == i, centre + s * half, bottom) for s in (-1, 1)
            ]
            rises[i] = np.mean([fit.penalised_cost(np.clip(x, 0, 1)) for x in sides]) - level
        wanted = _RISE_IN_ERRORS * self.error
        return half * np.clip(np.sqrt(wanted / np.maximum(rises, 1e-9)), 0.35, 1.5)

    def climb(self, x: Array, reach: float = 1.0, steps: int = 0) -> Array:
        """The optimum near `x`, of the choices too. `reach` sets the first box."""
        if not len(x) or self._at(x) is None:
            return x
        strides = np.array([1 / (len(one.choices) - 1) if one.choices else 0 for one in self.axes])
        count = max(_LEAST_POINTS, math.ceil(_POINTS_PER_TERM * _terms(x).shape[1]))
        unit = spread(self._unit_box, _MOST_ROUNDS * count, ordered=True)
        half = np.full(len(x), _FIRST_HALF_WIDTH * min(reach, self.scale))
        for done in range(_MOST_ROUNDS):
            half = np.clip(half, np.maximum(strides, 1e-4), np.maximum(strides, 0.5))
            low, high = np.clip([x - half, x + half], 0, 1)
            for point in self._on_choices(low + (high - low) * unit[done * count :][:count]):
                self._at(point)
            if (fit := self._fit(x, half)) is None:
                half = half / 3
                continue
            bottom = self._bottom(fit, x, half)
            lowest = min((np.array(key) for key in self._scores), key=self.penalised_cost)
            if self.penalised_cost(bottom) > self.penalised_cost(lowest) + 4 * self.error:
                x, half = lowest, half / 2
                continue
            narrowed = self._narrowed(fit, x, half, bottom)
            at_side = (np.abs(bottom - x) > 0.9 * half) & (bottom > 0) & (bottom < 1)
            gain = fit.penalised_cost(x) - fit.penalised_cost(bottom)
            is_settled = gain < 2 * self.error and np.all(narrowed > 0.6 * half)
            x, half = bottom, np.where(at_side, np.maximum(narrowed, half), narrowed)
            if is_settled and done + 1 >= _LEAST_ROUNDS:
                break
        within = [np.array(key) for key, score in self._scores.items() if _is_within(score)]
        return x if _is_within(self._at(x)) else min(within, key=self.merit, default=x)

    def descend(self, x: Array, steps: int = 0) -> Array:
        return self.climb(x)

    def best(
        self, points: Array, merits: Array | None = None, basins: int = 1, steps: int = 0
    ) -> Array:
        """The optimum near the lowest of `points`."""
        merits = np.array([self.penalised_cost(x) for x in points]) if merits is None else merits
        return self.climb(points[merits.argmin()])


def _is_within(score: Score | None) -> bool:
    return score is not None and not np.any(score.excess > 0)
