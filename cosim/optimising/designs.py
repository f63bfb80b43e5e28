"""A joint design and its baseline, each simulated as `cosim sweep` does and held to the ratings."""

import itertools
import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cosim.cache import Arrays
from cosim.errors import INFEASIBLE_ERRORS
from cosim.optimising import goals
from cosim.optimising.circuits import (
    Candidate,
    CircuitProblem,
    Round,
    excess_stress,
    least_costly,
)
from cosim.optimising.harvesters import Harvesters
from cosim.optimising.keys import PARAMETER
from cosim.optimising.peaks import Peaks
from cosim.search.minimax import INFEASIBLE, Score
from cosim.search.ranges import Values, spread, step_through, values_at

_CORRECTIONS = 3
_FEW_KEYS = 3
_WORTH_A_STAGE = 0.05
"""5 % of the outage."""
_FIRST = [Round(step_db=2.0, reach=1.0, steps=30, scans=True)]
_RESTAGED = Round(step_db=2.5, reach=0.1, steps=6)
_LATER = [
    Round(step_db=1.25, reach=0.1, steps=12, scans=True),
    Round(step_db=1.25, reach=0.05, steps=8),
]
Design = tuple[float, Values]
"""Its true merit, and its values."""


def _verified(
    problem: CircuitProblem,
    harvesters: Harvesters,
    values: Values,
    again: Callable[[Values], Values],
) -> Design:
    """The true merit, with the link's best keys. `again` mends a stress that was missed."""
    problem.margin, found = 0.0, []
    while True:
        harvester = harvesters(problem.scenario.with_overrides(values))
        scenario = problem.scenario.with_overrides(
            values := problem.link_values(values, harvester, is_near=True, polishes=True)
        )
        model, input_dbm = problem.goal.model(scenario), np.array(scenario.sweep.input_dbm)
        excess = goals.overstress(model, harvester, input_dbm) * problem.goal.within_ratings
        score = Score(problem.goal.costs(model, harvester, input_dbm)[0], excess)
        found.append((float(score.merit()), values))
        if found[-1][0] < INFEASIBLE or len(found) > _CORRECTIONS:
            break
        problem.margin += max(excess_stress(scenario, harvester), 0) + 5e-4
        if (values := again(values)) == found[-1][1]:
            break
    problem.margin = 0.0
    return min(found, key=lambda one: one[0])


def _candidates(problem: CircuitProblem, peak: Values) -> list[Candidate]:
    """Each choice of the rectifier gets its own search, and each of the converter a candidate."""
    candidates: dict[tuple[float, ...], list[Candidate]] = {}
    stepped = [axis for axis in problem.circuit_axes if axis.choices]

    def search(values: Values, choices: Values) -> list[Candidate]:
        if candidates:
            best = least_costly(itertools.chain(*candidates.values()))
            if scaled := problem.restaged(best.values, choices):
                return [problem.climbed_from(best, scaled, _RESTAGED)]
        own = problem.own(choices)
        if candidates:  # The converter and the link stay much as they are for another rectifier.
            start = values | {name: v for name, v in own.items() if name.startswith(PARAMETER)}
            return problem.refine(problem.candidate(start), _FIRST)
        # With more keys than these, so few points at random never lie on a resonance.
        is_scanned = 0 < len(problem.smooth) <= _FEW_KEYS and problem.surrogate.is_quick
        anywhere = spread(problem.smooth, 16) if is_scanned else ()
        others = [own, *(values_at(problem.smooth, x) for x in anywhere)]
        return problem.refine(problem.candidate(values, True), _FIRST, others)

    def merit(values: Values) -> tuple[float, Values]:
        choices = {axis.name: values[axis.name] for axis in stepped}
        rectifier = {n: value for n, value in choices.items() if n.startswith(PARAMETER)}
        best = (least_costly(made).values for made in candidates.values())
        alike = [other for other in best if rectifier.items() <= other.items()]
        if (key := tuple(choices.values())) not in candidates:
            try:
                if alike:
                    candidates[key] = [problem.candidate(alike[0] | choices)]
                else:
                    candidates[key] = search(values, choices)
            except INFEASIBLE_ERRORS:
                if not candidates:
                    raise
                return math.inf, values
        candidate = least_costly(candidates[key])
        return candidate.penalised_cost + problem.stage_cost(
            values, _WORTH_A_STAGE
        ), candidate.values

    merit(peak)
    chosen = step_through(stepped, peak, merit)
    made = candidates[tuple(chosen[axis.name] for axis in stepped)]
    made += problem.refine(least_costly(made), _LATER)
    return made if _best(made).merit < INFEASIBLE else list(itertools.chain(*candidates.values()))


def _best(candidates: list[Candidate]) -> Candidate:
    return min(candidates, key=lambda candidate: candidate.merit)


def _optimum(problem: CircuitProblem, harvesters: Harvesters, start: Values) -> Design | None:
    """None where no values keep to the ratings."""
    candidate = _best(_candidates(problem, start))
    if problem.goal.within_ratings and candidate.merit > INFEASIBLE:
        return None

    def refined(values: Values) -> Values:
        return _best(problem.refine(problem.candidate(values, True), _LATER[-1:])).values

    return _verified(problem, harvesters, candidate.values, refined)


def _baseline(peaks: Peaks, harvesters: Harvesters, start: Values) -> Design:
    """The link's keys stay those of `start`, as a power split changes the power to design for."""
    problem = peaks.problem
    if problem.widths:
        peak = peaks.best()
        start = start | {axis.name: peak[axis.name] for axis in problem.circuit_axes}
    return _verified(problem, harvesters, peaks.nearest(start), peaks.nearest)


def _search(problem: CircuitProblem, harvesters: Harvesters) -> tuple[Values, Values]:
    """From the first peak with its best link, the optimum and the baseline go side by side."""
    problem.runner.report("Designing for peak PCE", 0)
    peaks = Peaks(problem)
    start = problem.candidate(peaks.first() if problem.widths else peaks.best()).values
    tasks: list[Callable[[], Any]] = [
        lambda: _optimum(problem.branch(), harvesters, start),
        lambda: _baseline(peaks.branch(), harvesters, start),
    ]
    best, baseline = problem.runner.drive_forked(lambda do: do(), tasks, "Designing for the link")
    if best is None:
        goal = replace(problem.goal, within_ratings=False)
        return _search(replace(problem, goal=goal), harvesters)
    return min(best, baseline, key=lambda one: one[0])[1], baseline[1]


def joint_design(problem: CircuitProblem, harvesters: Harvesters) -> tuple[Values, Values]:
    """The best values, and those of the circuit of peak PCE with its own best link.

    Where no values keep to the ratings, both are found without that limit.
    """

    def compute() -> Arrays:
        return {"json": np.array(json.dumps(_search(problem, harvesters)))}

    chain = problem.surrogate.chain(problem.scenario)
    key = f"optimum {problem.given.settings()} {problem.axes!r} {problem.goal} {chain!r} "
    key += f"{chain.own_converter!r} {problem.rectifier.deck.text({})} "
    mark = goals.system_mark(problem.scenario)
    found = problem.runner.remember(key + mark, compute) if mark else compute()
    best, baseline = json.loads(found["json"].item())
    return best, baseline
