"""The best keys of a link at each of several powers, for a harvester that is cheap to evaluate."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cosim.errors import INPUT_ERRORS
from cosim.harvesters.build import ScenarioHarvester
from cosim.harvesters.formulas import Array
from cosim.optimising import goals
from cosim.scenarios.model import Scenario
from cosim.search.minimax import INFEASIBLE, Score, Search
from cosim.search.ranges import Range, Values, point_of, spread, values_at

_SAMPLES_PER_KEY = 64
_MOST_SAMPLES = 512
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
    objective: goals.Objective
    within_ratings: bool

    def _score(self, x: Array, offsets_db: Array | float, limited: bool) -> Score | None:
        try:
            scenario = self.scenario.with_overrides(values_at(self.axes, x))
            link, harvester = scenario.relay_link(), self.harvester_for(scenario)
        except INPUT_ERRORS:
            return None
        input_dbm = np.atleast_1d(scenario.sweep.input_dbm[0] + offsets_db)
        costs = goals.costs(self.objective, link, harvester, input_dbm)
        excess = goals.overstress(link, harvester, input_dbm) if limited else costs[:, :0]
        return Score(costs, excess) if np.ndim(offsets_db) else Score(costs[0], excess[0])

    def solve(self, start: Values, offsets_db: Sequence[float] = (0.0,)) -> list[Values]:
        """The best values with the input power raised by each of `offsets_db`.

        One integral serves all powers, so they share the scan of the box and each other's optima.
        Where no values keep to the ratings, they are the best without that limit.
        """
        if not self.axes:
            return [{} for _ in offsets_db]
        points = np.vstack([point_of(self.axes, start), _scan(self.axes)])
        wanted = np.unique(offsets_db)[::-1]
        rated = self.within_ratings and "stress" in self.harvester_for(self.scenario).samples
        scores = [self._score(x, wanted, rated) for x in points]
        valid = [score for score in scores if score]
        # The ratings are no limit on keys that leave the stress as it is.
        limited = rated and any(np.any(score.excess != valid[0].excess) for score in valid)
        found = self._descend(points, scores, wanted, limited)
        if stressed := [i for i, (merit, _) in enumerate(found) if limited and merit > INFEASIBLE]:
            free = self._descend(points, scores, wanted, False)
            found = [free[i] if i in stressed else one for i, one in enumerate(found)]
        best = {db: values_at(self.axes, x, 10) for db, (_, x) in zip(wanted, found, strict=True)}
        return [best[db] for db in offsets_db]

    def _descend(
        self, points: Array, scores: list[Score | None], offsets_db: Array, limited: bool
    ) -> list[tuple[float, Array]]:
        """The merit and the place of each power's optimum, from the highest power down."""

        def merits_of(score: Score | None) -> Array:
            if score is None:
                return np.full(len(offsets_db), np.inf)
            return score.merit() if limited else score.costs.max(axis=1)

        def search(offset_db: float) -> Search:
            score = functools.partial(self._score, offsets_db=offset_db, limited=limited)
            return Search(self.axes, score)

        def add(x: Array) -> None:
            places.append(x)
            merits.append(merits_of(self._score(x, offsets_db, limited)))

        @functools.cache
        def slice_at(choices: tuple[float, ...]) -> tuple[Array, Array]:
            """Points that share these choices, and their merits at each power."""
            smooth = _scan([axis for axis in self.axes if not axis.choices])
            held = np.empty((len(smooth), len(self.axes)))
            held[:, stepped], held[:, ~stepped] = choices, smooth
            return held, np.array([merits_of(self._score(x, offsets_db, limited)) for x in held])

        stepped = np.array([bool(axis.choices) for axis in self.axes])
        places, merits = list(points), [merits_of(score) for score in scores]
        if goals.is_hopeless(self.objective, np.min(merits, axis=0)[0]):
            x = points[np.argmin([search(offsets_db[0] + _LADDER_DB[0]).merit(x) for x in points])]
            for rise_db in _LADDER_DB:
                add(x := search(offsets_db[0] + rise_db).descend(x))
        for row, offset_db in enumerate(offsets_db):
            own = np.array([merit[row] for merit in merits])
            is_flat = goals.is_hopeless(self.objective, own.min()) and own.min() < INFEASIBLE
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
