"""The circuit that a designer who looks only at efficiency would choose: the baseline."""

import math

import numpy as np

from cosim.errors import INFEASIBLE_ERRORS
from cosim.optimising.circuits import DIGITS, CircuitProblem, mean_dbm, rated_dbm
from cosim.optimising.keys import DESIGN_POWER, PARAMETER
from cosim.search.minimax import Score, Search
from cosim.search.ranges import Values, point_of, spread, step_through, values_at

_STEPS = 15
_WORTH_A_STAGE = 0.1
"""1 % of the DC power."""


class Peaks:
    """Values for the most DC power at the rectifier's mean input, within the ratings."""

    def __init__(self, problem: CircuitProblem) -> None:
        self.problem, self._axes = problem, problem.smooth
        self._found: dict[tuple[tuple[str, float], ...], Values] = {}

    def branch(self) -> "Peaks":
        """With the peaks found so far, on a `CircuitProblem.branch`."""
        other = Peaks(self.problem.branch())
        other._found = dict(self._found)
        return other

    def _search(self, held: Values, usual: bool) -> Search:
        problem, surrogate = self.problem, self.problem.surrogate
        start = problem.scenario.with_overrides(held)
        powers_dbm = [mean_dbm(start)] + [rated_dbm(start)] * problem.goal.within_ratings
        like = surrogate.converter(surrogate.chain(start), usual)

        def score(values: Values) -> Score:
            mean, *rated = surrogate.points(start.with_overrides(values), powers_dbm, like)[0]
            # While the converter delivers nothing, the rectifier still shows the way.
            pce = (mean.output_w + 1e-4 * max(mean.point.output_w, 0)) / mean.bench.input_w
            pce += 1e-8 * abs(mean.point.output_v) + 1e-30
            excess = [math.log(max(one.point.stress, 1e-9)) + problem.margin for one in rated]
            return Score(np.array([-10 * math.log(pce)]), np.array(excess))

        return problem.search(self._axes, held, score)

    def _if_buildable(self, values: Values, otherwise: Values) -> Values:
        """Where nothing is harvested, a search may end on a power too small for any converter."""
        surrogate = self.problem.surrogate
        try:
            surrogate.converter(surrogate.chain(self.problem.scenario.with_overrides(values)))
        except INFEASIBLE_ERRORS:
            return otherwise
        return values

    def _peak_for(self, choices: tuple[tuple[str, float], ...]) -> Values:
        last = next(reversed(self._found.values()), None)
        if last and (scaled := self.problem.restaged(last, dict(choices))):
            return self.nearest(scaled)
        own = self.problem.own(dict(choices))
        if not self._axes:
            return own
        at_mean = own | {DESIGN_POWER: self.problem.scenario.sweep.input_dbm[0]}
        starts = [point_of(self._axes, own), point_of(self._axes, at_mean)]
        # A built-in is matched for each choice, so only its first is looked at all over.
        is_matched = self.problem.rectifier.built_in is not None
        if is_wide := not (is_matched and self._found):
            starts += list(
                spread(self._axes, 8 if is_matched or not self.problem.surrogate.is_quick else 32)
            )
        search = self._search(own, usual=True)
        x = search.best(np.array(starts), basins=1 + is_wide)
        others = self.problem.at_design_powers(own | values_at(self._axes, x))
        other = min([x, *(point_of(self._axes, one) for one in others)], key=search.penalised_cost)
        x = x if other is x else search.climb(other, 0.1, _STEPS)
        return self._if_buildable(own | values_at(self._axes, x, DIGITS), own)

    def _like(self, values: Values) -> Values:
        """The peak for the same choices of the rectifier. Those of the converter hardly move it."""
        choices = {a.name: values[a.name] for a in self.problem.circuit_axes if a.choices}
        rectifier = tuple(item for item in choices.items() if item[0].startswith(PARAMETER))
        if rectifier not in self._found:
            self._found[rectifier] = self._peak_for(rectifier)
        return self._found[rectifier] | choices

    def nearest(self, values: Values) -> Values:
        """The nearest peak, with its own converter and the link's keys as they are."""
        x = self._search(values, usual=False).climb(point_of(self._axes, values), 0.2, _STEPS)
        return self._if_buildable(values | values_at(self._axes, x, DIGITS), values)

    def first(self) -> Values:
        """The peak for the scenario's own choices."""
        return self._like(self.problem.own({}))

    def best(self) -> Values:
        """The highest peak over all choices."""

        def merit(values: Values) -> tuple[float, Values]:
            try:
                search = self._search(values := self._like(values), usual=False)
            except INFEASIBLE_ERRORS:
                return math.inf, values
            cost = self.problem.stage_cost(values, _WORTH_A_STAGE)
            return search.penalised_cost(point_of(self._axes, values)) + cost, values

        return self._like(step_through(self.problem.circuit_axes, self.problem.own({}), merit))
