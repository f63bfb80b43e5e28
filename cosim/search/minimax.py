"""The least of the greatest of a few smooth costs, under limits, over a box.

The costs are kept apart, so that the kink where one user's outage crosses the other's is a corner
of a smooth problem and not a ridge to stall on.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cosim.search.ranges import Array, Range, Values, point_of, step_through, values_at

INFEASIBLE = 1e6
"""Every merit past a limit is above this, and every other is below."""
PER_NEPER = 10.0
"""What a neper of power is worth in a cost: about what it is in the log odds of an outage."""
_FAILED_COST = 1e3
_INSIDE = 1e-6
_STEPS = 40
_TRIAL_STEPS = 12
_NO_RIVAL = 8 * PER_NEPER
"""A costly search does not climb from a start that is 35 dB worse than an optimum in hand."""
_GLANCE = 12
_STRETCH = 30.0
_STRETCH_PER_NEPER = 12.0
_COST_OF_EXCESS = 30.0
_IDLE_TRIALS, _NOTABLE_GAIN = 15, 2e-3
"""At a kink SLSQP flails, so a costly climb ends once so many trials have gained so little."""


class _StalledError(Exception):
    pass


class Score(NamedTuple):
    """What a point is worth. Leading dimensions, if any, are problems that share the point."""

    costs: Array
    """The greatest counts."""
    excess: Array
    """Each must be at most zero."""

    def merit(self) -> Array:
        """Lower is better, and any point within the limits is better than any outside."""
        excess = np.maximum(self.excess, 0).sum(axis=-1)
        return np.where(excess > 0, INFEASIBLE + excess, self.costs.max(axis=-1))

    def penalised_cost(self) -> float:
        """About the merit once the limits are kept, for one problem."""
        return float(self.costs.max() + _COST_OF_EXCESS * np.maximum(self.excess, 0).sum())


@dataclass
class Search:
    """Descents on one problem, which remember every point that they have scored."""

    axes: Sequence[Range]
    score: Callable[[Array], Score | None]
    """None where there is no such design."""
    noisy: bool = False
    """Whether scores come from a solver: they are then costly, and good to a few digits only."""
    near_limits: bool = False
    """Whether `penalised_cost` weighs an excess against the cost, as it does in a noisy search."""
    slopes: Callable[[Array], Array | None] | None = None
    """Those of the costs and then the excesses, shape (terms, axes). Where it gives none, they are
    taken from differences."""
    stretches: dict[str, float] | None = None
    """Where a search that has `slopes` keeps the root of each axis's curvature, which it then
    measures once. Without it, all axes are taken to bend alike."""
    polishes: bool = True
    """Whether its optimum is worth the last digits that `polish` finds."""
    _scores: dict[tuple[float, ...], Score | None] = field(default_factory=dict, init=False)
    _converged: set[tuple[float, ...]] = field(default_factory=set, init=False)

    def _at(self, x: Array) -> Score | None:
        if (key := tuple(x.tolist())) not in self._scores:
            self._scores[key] = self.score(x)
        return self._scores[key]

    def merit(self, x: Array) -> float:
        """As `Score.merit`, and infinite where there is no such design."""
        return math.inf if (score := self._at(x)) is None else float(score.merit())

    def best(
        self, points: Array, merits: Array | None = None, basins: int = 3, steps: int = _STEPS
    ) -> Array:
        """The best of the descents from the lowest of `points` in each of a few basins."""
        merits = np.array([self.penalised_cost(x) for x in points]) if merits is None else merits
        found: list[Array] = []
        for x in points[_local_minima(points, merits)[: 3 * basins]]:
            if len(found) == basins or not all(self._parted(x, bottom) for bottom in found):
                continue
            if self.noisy and found and self.penalised_cost(x) > self.merit(found[0]) + _NO_RIVAL:
                break
            if self.noisy and found:  # A costly rival gets a short trial first.
                x = self._climb(x, 1.0, _TRIAL_STEPS)
                if self.penalised_cost(x) > self.penalised_cost(found[0]) + 1:
                    found.append(x)
                    continue
            found.append(self.descend(x, steps))
        return self.polish(min(found, key=self.merit))

    def penalised_cost(self, x: Array) -> float:
        """A circuit that is tuned but over-stressed is a better start than one that is neither."""
        if not (self.noisy or self.near_limits) or (score := self._at(x)) is None:
            return self.merit(x)
        return score.penalised_cost()

    def _parted(self, x: Array, bottom: Array) -> bool:
        """Whether a hill lies on the way from `x` to `bottom`."""
        way = [self.penalised_cost(x + share * (bottom - x)) for share in (0, 0.25, 0.5, 0.75, 1)]
        return bool(way[0] < math.inf and np.any(np.array(way[1:]) > np.array(way[:-1]) + 1e-6))

    def descend(self, x: Array, steps: int = _STEPS) -> Array:
        """A local optimum: the other values are chosen anew for each step among choices."""

        def climbed(values: Values) -> tuple[float, Values]:
            top = self.climb(point_of(self.axes, values))
            return self.merit(top), values_at(self.axes, top)

        if not any(axis.choices for axis in self.axes):
            return self.climb(x, steps=steps)
        stepped = point_of(self.axes, step_through(self.axes, values_at(self.axes, x), climbed))
        return min(self.climb(stepped), x, key=self.merit)

    def _part(self, x: Array) -> tuple[Array, Callable[[Array], Array], list[Array]]:
        """The continuous coordinates of `x`, the point for others, and the points so made."""
        free, made = np.array([not axis.choices for axis in self.axes], bool), [x]

        def point(part: Array) -> Array:
            made.append(x.copy())
            made[-1][free] = np.clip(part, 0, 1).round(13)
            return made[-1]

        return x[free], point, made

    def climb(self, x: Array, reach: float = 1.0, steps: int = _STEPS) -> Array:
        """The optimum of the continuous values near `x`. Noise can end a climb early."""
        for _ in range(3 if self.noisy and reach == 1 else 1):
            before, x = x, self._climb(x, reach, steps)
            if not self.merit(x) < self.merit(before) - 0.05:
                break
        return x

    def _climb(self, x: Array, reach: float, steps: int) -> Array:
        """Sequential quadratic programming on a level that every cost must stay under."""
        from scipy.optimize import minimize

        start, point, made = self._part(x)
        if not len(start) or (first := self._at(x)) is None:
            return x
        failed = np.full(len(first.costs) + len(first.excess), _FAILED_COST)
        under_level = 1.0 * (np.arange(len(failed)) < len(first.costs))
        inside = 1e-3 if self.noisy else _INSIDE
        differences = np.eye(len(start)) * (2e-3 if self.noisy else 1e-6)

        def terms(part: Array) -> Array:
            score = self._at(point(part))
            return failed if score is None else np.append(score.costs, score.excess + inside)

        free = [i for i, one in enumerate(self.axes) if not one.choices]

        @functools.lru_cache(1)
        def given(part: tuple[float, ...]) -> Array | None:
            return self.slopes(point(np.array(part))) if self.slopes else None

        def slopes(part: Array) -> Array:
            found = given(tuple(part))
            return np.transpose([*differenced(part)]) if found is None else found[:, free]

        def differenced(part: Array) -> Iterable[Array]:
            for step in differences:
                ends = [part - step, part + step]
                ends = [e if 0 <= e.min() <= e.max() <= 1 else part for e in ends]
                if not self.noisy and ends[1] is not part:
                    ends[0] = part
                low, high = (part if terms(end) is failed else end for end in ends)
                yield (terms(high) - terms(low)) / ((high - low).sum() or 1)

        def bend(step: Array) -> float:
            middle = np.clip(start, step, 1 - step)
            low, here, high = (terms(middle + n * step)[first.costs.argmax()] for n in (-1, 0, 1))
            return abs(low - 2 * here + high) / step.sum() ** 2

        # A resonance is far narrower than the rest, and SLSQP's first guess of a curvature is 1.
        stretch = np.full(len(start), _STRETCH)
        is_exact = given(tuple(start)) is not None and self.stretches is None
        if is_exact:
            stretch = np.array([_stretch(self.axes[i]) for i in free])
        elif self.stretches is not None and given(tuple(start)) is not None:
            rises = slopes(start)[first.costs.argmax()]
            for i, step, rise in zip(free, differences, rises, strict=True):
                if self.axes[i].name not in self.stretches:
                    step = 4 * step * (1 if start @ step < step.sum() / 2 else -1)
                    gain = terms(start + step)[first.costs.argmax()] - first.costs.max()
                    curvature = 2 * abs(gain - rise * step.sum()) / step.sum() ** 2
                    self.stretches[self.axes[i].name] = float(np.clip(curvature**0.5, 5, 300))
            stretch = np.array([self.stretches[self.axes[i].name] for i in free])
        elif self.noisy:
            stretch = np.clip(np.sqrt([bend(step) for step in differences]), 5, 300)

        def part_of(z: Array) -> Array:
            return np.clip(start + z[:-1] / stretch, 0, 1)

        room = np.clip(np.transpose([-start, 1 - start]), -reach, reach) * stretch[:, None]
        level = np.eye(len(start) + 1)[-1]
        tolerance = 1e-4 if is_exact else 1e-3 if self.noisy else 1e-7
        may_stall = self.stretches is not None and given(tuple(start)) is not None
        gains = [(self.penalised_cost(x), len(self._scores))]

        def slack(z: Array) -> Array:
            values = under_level * z[-1] - terms(part_of(z))
            if may_stall:
                if (cost := self.penalised_cost(made[-1])) < gains[-1][0] - _NOTABLE_GAIN:
                    gains.append((cost, len(self._scores)))
                if len(self._scores) > gains[-1][1] + _IDLE_TRIALS:
                    raise _StalledError
            return values

        with contextlib.suppress(_StalledError):
            if minimize(
                lambda z: (z[-1], level),
                level * first.costs.max(),
                jac=True,
                method="SLSQP",
                bounds=[*room, (None, None)],
                constraints={
                    "type": "ineq",
                    "fun": slack,
                    "jac": lambda z: np.column_stack([-slopes(part_of(z)) / stretch, under_level]),
                },
                options={"maxiter": steps, "ftol": tolerance},
            ).success:
                self._converged.add(tuple(min(made, key=self.merit).tolist()))
        return min(made, key=self.merit)

    def polish(self, x: Array) -> Array:
        """A simplex search, which gets past a kink inside a cost, as where cancellation binds."""
        from scipy.optimize import minimize

        for size in (1e-3, 1e-2, 1e-3):
            start, point, made = self._part(x)
            if self.noisy or not self.polishes or not len(start) or self.merit(x) == math.inf:
                break
            # Where a descent converged, a short look serves unless it finds a way on.
            trials = _GLANCE if size == 1e-3 and tuple(x.tolist()) in self._converged else 100
            sides = size * np.diag(np.where(start > 0.5, -1.0, 1.0))
            options = {"initial_simplex": [start, *(start + sides)], "xatol": 1e-5, "fatol": 1e-5}
            minimize(
                lambda part, at: min(self.merit(at(part)), 1e3 * INFEASIBLE),
                start,
                args=(point,),
                method="Nelder-Mead",
                bounds=[(0, 1)] * len(start),
                options=options | {"maxfev": trials * len(start)},
            )
            before, x = x, min(made, key=self.merit)
            if self.merit(before) - self.merit(x) < (1e-6 if trials == _GLANCE else 1e-4):
                break
            x = self.descend(x)
        return x


def _stretch(one: Range) -> float:
    return _STRETCH_PER_NEPER * one.width if one.scale == "log" else _STRETCH


def _local_minima(points: Array, merits: Array) -> list[int]:
    """The points that none of their nearest neighbours beats, from the lowest up."""
    from scipy.spatial import KDTree

    count = min(2 * points.shape[1] + 1, len(points))
    nearest = KDTree(points).query(points, [*range(1, count + 1)])[1]
    rank = np.argsort(order := np.argsort(merits, kind="stable"))
    return order[(rank <= rank[nearest].min(axis=1))[order]].tolist()
