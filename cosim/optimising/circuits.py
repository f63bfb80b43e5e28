"""A circuit and its link together, at one input power.

The search climbs on the surrogate's curves, a round at a time. Each round starts from a
candidate: a fine curve with its own converter, on which the link's keys are searched anew.
Candidates decide between designs.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cosim.building.chain import HIGHEST_DBM, LOWEST_DBM
from cosim.building.harvester import ScenarioHarvester
from cosim.circuits.parameters import restaged
from cosim.circuits.rectifier import Rectifier
from cosim.converters.base import Converter
from cosim.converters.kinds import kind_of
from cosim.errors import INFEASIBLE_ERRORS
from cosim.harvesters.curve import HarvestCurve
from cosim.harvesters.formulas import Array
from cosim.optimising import goals
from cosim.optimising.keys import DESIGN_POWER, PARAMETER, STAGES, changes_harvester, own_values
from cosim.optimising.links import LinkProblem
from cosim.optimising.surrogate import SurrogateModel
from cosim.outages.model import NOTABLE_SHARE
from cosim.scenarios.model import Scenario
from cosim.search.minimax import INFEASIBLE, Score, Search
from cosim.search.ranges import Range, Values, point_of, values_at
from cosim.sharing import SharingRunner
from link.units import to_db, w_to_dbm

DIGITS = 6
"""Of the values of a circuit."""
_DEEPEST_DB = 40.0
_GUARD_DB = 3.0
_MOST_POWERS = 16
_WORTH_A_ROUND = 0.02
_LIKE_COST = 2.0
_SAMPLED_REACH = 0.15
_DESIGN_OFFSETS_DB = np.arange(-3, 10, 1.5)
"""From the rectifier's mean input."""


class Round(NamedTuple):
    step_db: float
    """Between the powers that its surrogate solves."""
    reach: float
    """How far it may move, as a share of each range."""
    steps: int
    scans: bool = False
    """Whether it starts from the best of `at_design_powers`."""


class Candidate(NamedTuple):
    merit: float
    penalised_cost: float
    """As `Score.penalised_cost`. A round may end just past the ratings: the next mends that."""
    values: Values
    converter: Converter
    harvester: ScenarioHarvester


def least_costly(candidates: Iterable[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.penalised_cost)


def mean_dbm(scenario: Scenario) -> float:
    """The mean power at a rectifier."""
    return scenario.sweep.input_dbm[0] + float(to_db(scenario.outage_model().feed_gain))


def rated_dbm(scenario: Scenario) -> float:
    """The power at a rectifier that 1 % of blocks pass."""
    gain = scenario.outage_model().rectifier_gain(1 - NOTABLE_SHARE)
    return scenario.sweep.input_dbm[0] + float(to_db(gain))


def excess_stress(scenario: Scenario, harvester: ScenarioHarvester) -> float:
    """The logarithm of the highest stress up to `rated_dbm`; large past the curve's end."""
    highest = np.maximum.accumulate(np.maximum(harvester.samples["stress"], 1e-9))
    at_dbm = rated_dbm(scenario)
    return float(np.interp(at_dbm, w_to_dbm(harvester.breaks_w), np.log(highest), right=10))


@dataclass(kw_only=True)
class CircuitProblem:
    """A scenario with one input power, and keys of its circuit and its link to choose."""

    scenario: Scenario
    given: Scenario
    """The same before the varied keys were set, so that a built-in is still matched by itself."""
    axes: Sequence[Range]
    rectifier: Rectifier
    runner: SharingRunner
    goal: goals.Goal
    margin: float = 0.0
    """By how much the surrogate was found to understate the stress."""

    def __post_init__(self) -> None:
        self.surrogate = SurrogateModel(self.scenario, self.rectifier, self.runner)
        self.circuit_axes = [axis for axis in self.axes if changes_harvester(axis.name)]
        self.smooth = [axis for axis in self.circuit_axes if not axis.choices]
        self._link_axes = [axis for axis in self.axes if not changes_harvester(axis.name)]
        self._stretches: dict[str, float] = {}
        self._is_exact = self.goal.model(self.scenario).is_exact
        self._fine_db = 0.75 if self.surrogate.is_quick else 1.5
        sizes = {PARAMETER + name for name in self.surrogate.sizes}
        names = {axis.name for axis in self.smooth}
        scales = sizes <= names and any(axis.name == STAGES for axis in self.axes)
        self.widths = [name for name in sorted(sizes) if scales and ".w_" in name]
        """A built-in's, where its stages and all its sizes are varied."""

    def branch(self) -> "CircuitProblem":
        """The same with solvers of its own, so that what runs beside it changes nothing."""
        other = replace(self)
        other._stretches = dict(self._stretches)
        return other

    def stage_cost(self, values: Values, each: float) -> float:
        """What the stages must be worth, where many counts do alike."""
        return each * values[STAGES] if self.widths else 0.0

    def link_values(
        self, values: Values, harvester: ScenarioHarvester, *, is_near: bool, polishes: bool
    ) -> Values:
        """`values`, with the link's keys at their best for `harvester`."""
        problem = LinkProblem(
            scenario=self.scenario.with_overrides(values),
            axes=self._link_axes,
            harvester_for=lambda _: harvester,
            goal=self.goal,
            polishes=polishes,
        )
        return values | problem.solve(values, is_near=is_near)[0]

    def _score(self, scenario: Scenario, harvester: ScenarioHarvester) -> Score:
        input_dbm = np.array(scenario.sweep.input_dbm)
        costs = self.goal.costs(self.goal.model(scenario), harvester, input_dbm)
        excess = [excess_stress(scenario, harvester) + self.margin] * self.goal.within_ratings
        return Score(costs[0], np.array(excess))

    def _span_dbm(self, scenario: Scenario, share: float) -> tuple[float, float]:
        """From the deepest fade that can count, to the power that `share` of blocks pass."""
        model, input_dbm = self.goal.model(scenario), scenario.sweep.input_dbm[0]
        low = max(model.rectifier_gain(1e-30), 10 ** (-_DEEPEST_DB / 10) * model.feed_gain)
        high = model.rectifier_gain(1 - share)
        high_dbm = float(np.clip(input_dbm + to_db(high) + 0.5, LOWEST_DBM + 5, HIGHEST_DBM))
        return float(np.clip(input_dbm + to_db(low), LOWEST_DBM, high_dbm - 5)), high_dbm

    def fine_curve(
        self, scenario: Scenario, like: Converter, coarser: float = 1
    ) -> ScenarioHarvester:
        """Over all powers that the fading reaches, and a little more for other keys of the link."""
        low_dbm, high_dbm = self._span_dbm(scenario, 1e-7)
        powers_dbm = _even(
            low_dbm, min(high_dbm + _GUARD_DB, HIGHEST_DBM), coarser * self._fine_db, 80
        )
        return self.surrogate.harvester(scenario, powers_dbm, like)

    def candidate(self, values: Values, is_near: bool = False) -> Candidate:
        """A fine surrogate curve with its own converter, and the link's best keys for it.

        `is_near` says that those of `values` were the best for a like circuit.
        """
        scenario = self.scenario.with_overrides(values)
        converter = self.surrogate.converter(self.surrogate.chain(scenario))
        harvester = self.fine_curve(scenario, converter)
        values = self.link_values(values, harvester, is_near=is_near, polishes=False)
        score = self._score(self.scenario.with_overrides(values), harvester)
        return Candidate(float(score.merit()), score.penalised_cost(), values, converter, harvester)

    def _powers_that_matter(self, candidate: Candidate, step_db: float) -> list[float]:
        """Under the lowest of these, the square law in place of the curve changes nothing."""
        scenario = self.scenario.with_overrides(candidate.values)
        samples, high_dbm = candidate.harvester.samples, self._span_dbm(scenario, 1e-4)[1]

        def cost(first: int) -> float:
            cut = {name: column[first:] for name, column in samples.items()}
            model = HarvestCurve(input_w=cut["input_w"], output_w=cut["output_w"])
            harvester = replace(candidate.harvester, model=model, samples=cut)
            return float(self._score(scenario, harvester).costs.max())

        full, first, sample_dbm = cost(0), 0, w_to_dbm(samples["input_w"])
        # Where the link is hopeless no power changes anything yet, and those about the mean will.
        last = np.searchsorted(sample_dbm, min(high_dbm, sample_dbm[-1]) - 8)
        while self._is_exact and first + 5 < last and abs(cost(first + 5) - full) < 0.005:
            first += 5
        low_dbm = max(sample_dbm[first] - 1.5 * step_db, LOWEST_DBM)
        return _even(low_dbm, high_dbm, step_db, _MOST_POWERS)

    def search(
        self,
        axes: Sequence[Range],
        held: Values,
        score: Callable[[Values], Score],
        is_exact: bool = True,
    ) -> Search:
        """A search along `axes`, with the other values `held`."""

        def guarded(x: Array) -> Score | None:
            try:
                return score(held | values_at(axes, x))
            except INFEASIBLE_ERRORS:  # Values at which the solver or the converter fails.
                return None

        def slopes(x: Array) -> Array | None:
            try:
                values = held | values_at(axes, x)
                return self.surrogate.slopes(lambda at: np.hstack(score(at)), values, axes)
            except INFEASIBLE_ERRORS:
                return None

        search = self.goal.search(axes, guarded, is_exact=is_exact, noisy=True)
        if is_exact:
            search.slopes, search.stretches = slopes, self._stretches
        return search

    def at_design_powers(self, values: Values) -> list[Values]:
        """`values` with the converter set for each of a few powers, where a descent needs that.

        The boost converter can serve the power that matters as a resistor or by holding its floor.
        Each way has a best design power of its own.
        """
        axis = next((axis for axis in self.smooth if axis.name == DESIGN_POWER), None)
        if axis is None or kind_of(self.scenario.harvester.converter) != "boost":
            return []
        powers_dbm = mean_dbm(self.scenario.with_overrides(values)) + _DESIGN_OFFSETS_DB
        return [values | {DESIGN_POWER: dbm} for dbm in sorted({*map(axis.clip, powers_dbm)})]

    def _at_best_design_power(self, candidate: Candidate) -> Candidate:
        """Where to start a climb. It borrows the converter of `candidate`."""
        starts = [candidate]
        for values in self.at_design_powers(candidate.values):
            scenario = self.scenario.with_overrides(values)
            with contextlib.suppress(*INFEASIBLE_ERRORS):
                curve = self.fine_curve(scenario, candidate.converter, coarser=2.5)
                cost = self._score(scenario, curve).penalised_cost() + _WORTH_A_ROUND
                starts.append(candidate._replace(penalised_cost=cost, values=values))
        if (best := least_costly(starts)) is candidate:
            return candidate
        scenario = self.scenario.with_overrides(best.values)
        return best._replace(harvester=self.fine_curve(scenario, candidate.converter))

    def _outage_search(self, candidate: Candidate, step_db: float) -> Search:
        powers_dbm = self._powers_that_matter(candidate, step_db)

        @functools.lru_cache(8)
        def curve_of(circuit: tuple[tuple[str, float], ...], _solver: object) -> ScenarioHarvester:
            scenario = self.scenario.with_overrides(dict(circuit))
            return self.surrogate.harvester(scenario, powers_dbm, candidate.converter)

        def score(values: Values) -> Score:
            circuit = tuple((axis.name, values[axis.name]) for axis in self.circuit_axes)
            return self._score(
                self.scenario.with_overrides(values), curve_of(circuit, self.surrogate.stand_in)
            )

        # The link's keys come first, so that their slopes use the curve that is at hand.
        axes = [axis for axis in (*self._link_axes, *self.smooth) if not axis.choices]
        return self.search(axes, candidate.values, score, self._is_exact)

    def refine(
        self, candidate: Candidate, rounds: Sequence[Round], others: Sequence[Values] = ()
    ) -> list[Candidate]:
        """`candidate`, and designs near it or, in a round that reaches all over, `others`."""
        candidates = [candidate]
        for step_db, reach, steps, scans in rounds if self.smooth else ():
            start = self._at_best_design_power(candidate) if scans else candidate
            search = self._outage_search(start, step_db)
            x = point_of(search.axes, start.values)
            if not self._is_exact:  # It starts in tune, and its box must start within the tune.
                x = search.climb(x, _SAMPLED_REACH)
            elif reach < 1:
                x = search.climb(x, reach, steps)
            else:
                points = np.array(
                    [x, *(point_of(search.axes, candidate.values | o) for o in others)]
                )
                x = search.best(points, basins=2, steps=steps)
            if np.allclose(x, point_of(search.axes, candidate.values), 0, 1e-9):
                if reach < 1 and candidate.merit < INFEASIBLE:
                    break
                continue
            is_near = abs(search.penalised_cost(x) - candidate.penalised_cost) < _LIKE_COST
            try:
                candidates.append(
                    self.candidate(candidate.values | values_at(search.axes, x, DIGITS), is_near)
                )
            except INFEASIBLE_ERRORS:
                continue
            gain, candidate = (
                candidate.penalised_cost - candidates[-1].penalised_cost,
                least_costly(candidates),
            )
            least_gain = _WORTH_A_ROUND if self._is_exact else 2 * self.goal.precision
            if reach < 1 and gain < least_gain and candidate.merit < INFEASIBLE:
                break
        return candidates

    def climbed_from(self, like: Candidate, values: Values, climb: Round) -> Candidate:
        """The design near `values`, which borrows a `like` one's converter on the way."""
        search = self._outage_search(like._replace(values=values), climb.step_db)
        reach = climb.reach if self._is_exact else _SAMPLED_REACH
        x = search.climb(point_of(search.axes, values), reach, climb.steps)
        return self.candidate(values | values_at(search.axes, x, DIGITS), is_near=True)

    def restaged(self, values: Values, choices: Values) -> Values | None:
        """`values` for another count of stages; None unless there are `widths` to scale."""
        changed = {name for name in choices if choices[name] != values[name]}
        if changed != {STAGES} or not self.widths:
            return None
        scaled = restaged(values, choices[STAGES] / values[STAGES]) | choices
        return scaled | values_at(self.smooth, point_of(self.smooth, scaled), DIGITS)

    def own(self, choices: Values) -> Values:
        """The scenario's values, with a built-in's match for these choices, such as of stages."""
        scenario = self.given.with_overrides(choices)
        return own_values(self.axes, scenario, self.rectifier) | choices


def _even(low_dbm: float, high_dbm: float, step_db: float, most: int) -> list[float]:
    count = min(math.ceil((high_dbm - low_dbm) / step_db) + 1, most)
    return np.linspace(low_dbm, high_dbm, count).tolist()
