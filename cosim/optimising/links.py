"""The best keys of a link at each of several powers, for a harvester that is cheap to evaluate."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cosim.building.harvester import ScenarioHarvester
from cosim.errors import INPUT_ERRORS
from cosim.harvesters.formulas import Array
from cosim.optimising import goals
from cosim.scenarios.model import Scenario
from cosim.search.minimax import INFEASIBLE, Score, Search
from cosim.search.ranges import Range, Values, point_of, spread, values_at

_SAMPLES_PER_KEY = 64
_MOST_SAMPLES = 512
_SAMPLED_PER_KEY = 8
_NEAR_SAMPLES = 4
_SCAN_PRECISION = 0.3
# Where the link fails at nearly every setting, the optima at higher powers lead to those that work.
_LADDER_DB = (30.0, 20.0, 12.0, 6.0, 3.0, 1.0)


def _scan(axes: Sequence[Range]) -> Array:
    return spread(axes, min(_SAMPLES_PER_KEY * len(axes), _MOST_SAMPLES))


@dataclass(frozen=True, kw_only=True)
class LinkProblem:
    """A scenario with one input power, and the keys to choose in it."""

    scenario: Scenario
    axes: Sequence[Range]
    harvester_for: Callable[[Scenario], ScenarioHarvester]
    goal: goals.Goal
    polishes: bool = True

    def _score(self, x: Array, offsets_db: Array | float, limits: np.ndarray) -> Score | None:
        """`limits` says which of the goal's are kept."""
        try:
            scenario = self.scenario.with_overrides(values_at(self.axes, x))
            model, harvester = self.goal.model(scenario), self.harvester_for(scenario)
            input_dbm = np.atleast_1d(scenario.sweep.input_dbm[0] + offsets_db)
            costs = self.goal.costs(model, harvester, input_dbm)
        except INPUT_ERRORS:
            return None
        excess = costs[:, :0]
        if limits.any():
            excess = self.goal.limits(scenario, model, harvester, input_dbm)[:, limits]
        return Score(costs, excess) if np.ndim(offsets_db) else Score(costs[0], excess[0])

    def _search(self, offset_db: float, limits: np.ndarray, is_exact: bool = True) -> Search:
        score = functools.partial(self._score, offsets_db=offset_db, limits=limits)
        search = self.goal.search(self.axes, score, is_exact=is_exact)
        search.polishes = self.polishes
        return search

    def solve(
        self, start: Values, offsets_db: Sequence[float] = (0.0,), *, is_near: bool = False
    ) -> list[Values]:
        """The best values with the input power raised by each of `offsets_db`.

        One integral serves all powers, so they share the scan of the box and each other's optima.
        Where no values keep to the goal's limits, they are the best without those. Where `start`
        `is_near`, as the optimum for a like harvester is, the box gets only a glance.
        """
        if not self.axes:
            return [{} for _ in offsets_db]
        wanted, every = np.unique(offsets_db)[::-1], np.ones(2, bool)
        if self.goal.model(self.scenario).is_exact:
            scanner, descend, points = self, self._descend, _scan(self.axes)
        else:
            rough = replace(self.goal, precision=max(self.goal.precision, _SCAN_PRECISION))
            scanner, descend = replace(self, goal=rough), self._descend_sampled
            points = spread(self.axes, _SAMPLED_PER_KEY * (len(self.axes) + 1))
        if is_near:
            points = spread(self.axes, _NEAR_SAMPLES)
        points = np.vstack([point_of(self.axes, start), points])
        scores = [scanner._score(x, wanted, every) for x in points]
        valid = np.array([score.excess for score in scores if score]).reshape(-1, len(wanted), 2)
        # A limit is none on keys that leave it as it is.
        limits = (valid != valid[:1]).any(axis=(0, 1))

        def under(kept: np.ndarray) -> list[tuple[float, Array]]:
            own = [score and Score(score.costs, score.excess[:, kept]) for score in scores]
            return descend(points, own, wanted, kept)

        found = under(limits)
        if past := [i for i, (merit, _) in enumerate(found) if limits.any() and merit > INFEASIBLE]:
            free = under(~every)
            found = [free[i] if i in past else one for i, one in enumerate(found)]
        best = {db: values_at(self.axes, x, 10) for db, (_, x) in zip(wanted, found, strict=True)}
        return [best[db] for db in offsets_db]

    def _descend_sampled(
        self, points: Array, scores: list[Score | None], offsets_db: Array, limits: np.ndarray
    ) -> list[tuple[float, Array]]:
        """As `_descend`, from the best point of the scan or the optimum at the power above."""
        found: list[tuple[float, Array]] = []
        for row, offset_db in enumerate(offsets_db):
            search = self._search(offset_db, limits, is_exact=False)
            merits = [score.merit()[row] if score else np.inf for score in scores]
            starts = [points[np.argmin(merits)], *(x for _, x in found[-1:])]
            if self.goal.is_hopeless(min(map(search.penalised_cost, starts))) and not found:
                for rise_db in _LADDER_DB[1::2]:
                    above = self._search(offset_db + rise_db, limits, is_exact=False)
                    starts.append(above.best(np.array(starts[1:][-1:] or points)))
            x = min(reversed(starts), key=search.penalised_cost)
            cost = search.penalised_cost(x)
            if not self.goal.is_hopeless(cost) and not self.goal.is_unseen(cost):
                x = search.descend(x)
            found.append((search.merit(x), x))
        return found

    def _descend(
        self, points: Array, scores: list[Score | None], offsets_db: Array, limits: np.ndarray
    ) -> list[tuple[float, Array]]:
        """The merit and the place of each power's optimum, from the highest power down."""

        def merits_of(score: Score | None) -> Array:
            return np.full(len(offsets_db), np.inf) if score is None else score.merit()

        def search(offset_db: float) -> Search:
            return self._search(offset_db, limits)

        def add(x: Array) -> None:
            places.append(x)
            merits.append(merits_of(self._score(x, offsets_db, limits)))

        @functools.cache
        def slice_at(choices: tuple[float, ...]) -> tuple[Array, Array]:
            """Points that share these choices, and their merits at each power."""
            smooth = _scan([axis for axis in self.axes if not axis.choices])
            held = np.empty((len(smooth), len(self.axes)))
            held[:, stepped], held[:, ~stepped] = choices, smooth
            return held, np.array([merits_of(self._score(x, offsets_db, limits)) for x in held])

        stepped = np.array([bool(axis.choices) for axis in self.axes])
        places, merits = list(points), [merits_of(score) for score in scores]
        if self.goal.is_hopeless(np.min(merits, axis=0)[0]):
            x = points[np.argmin([search(offsets_db[0] + _LADDER_DB[0]).merit(x) for x in points])]
            for rise_db in _LADDER_DB:
                add(x := search(offsets_db[0] + rise_db).descend(x))
        for row, offset_db in enumerate(offsets_db):
            own = np.array([merit[row] for merit in merits])
            is_flat = self.goal.is_hopeless(own.min()) and own.min() < INFEASIBLE
            one = search(offset_db)
            x = one.best(np.array(places), own, basins=1 if is_flat else 3)
            # A scan over all choices holds few points with the best, and can miss a basin there.
            if stepped.any() and not stepped.all() and not is_flat:
                held, theirs = slice_at(tuple(x[stepped]))
                x = min(x, one.best(held, theirs[:, row]), key=one.merit)
            add(x)
        found = []
        for row, offset_db in enumerate(offsets_db):
            own, index = np.array([merit[row] for merit in merits]), row - len(offsets_db)
            one, x = search(offset_db), places[own.argmin()]
            if own.min() < own[index] - 1e-4:
                x = one.polish(one.descend(x))
            x = min(x, places[index], key=one.merit)
            found.append((one.merit(x), x))
        return found
