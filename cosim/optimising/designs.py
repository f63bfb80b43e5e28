"""A joint design and its baseline, each simulated as `cosim sweep` does and held to the ratings."""

import itertools
import json
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cosim.cache import Arrays
from cosim.errors import INFEASIBLE_ERRORS
from cosim.optimising import goals
from cosim.optimising.axes import Values, spread, step_through, values_at
from cosim.optimising.circuits import (
    CircuitProblem,
    Draft,
    Round,
    excess_stress,
    most_promising,
    rated_dbm,
)
from cosim.optimising.harvesters import Harvesters
from cosim.optimising.peaks import Peaks
from cosim.optimising.ranges import PARAMETER
from cosim.optimising.search import INFEASIBLE, Score

_CORRECTIONS = 3
_SAME_DB = 0.1
_WORTH_A_STAGE = 0.05
"""5 % of the outage."""
_FIRST = [Round(step_db=2.0, reach=1.0, steps=30)]
_RESTAGED = [Round(step_db=2.5, reach=0.1, steps=6)]
_LATER = [Round(step_db=1.25, reach=0.1, steps=12), Round(step_db=1.25, reach=0.05, steps=8)]


def _verified(
    problem: CircuitProblem,
    harvesters: Harvesters,
    values: Values,
    again: Callable[[Values], Values],
) -> tuple[float, Values]:
    """The true merit, with the link's best keys. `again` mends a stress that sketches missed."""
    problem.margin, found = 0.0, []
    while True:
        harvester = harvesters(problem.scenario.with_overrides(values))
        scenario = problem.scenario.with_overrides(values := problem.link_values(values, harvester))
        link, input_dbm = scenario.relay_link(), np.array(scenario.sweep.input_dbm)
        excess = goals.overstress(link, harvester, input_dbm)[0] * problem.within_ratings
        score = Score(goals.costs(problem.objective, link, harvester, input_dbm)[0], excess)
        found.append((float(score.merit()), values))
        if found[-1][0] < INFEASIBLE or len(found) > _CORRECTIONS:
            break
        problem.margin += max(excess_stress(scenario, harvester), 0) + 5e-4
        if (values := again(values)) == found[-1][1]:
            break
    problem.margin = 0.0
    return min(found, key=lambda one: one[0])


def _drafts(problem: CircuitProblem, peak: Values) -> list[Draft]:
    """Each choice of the rectifier gets a search of its own, and each of the converter a draft."""
    drafts: dict[tuple[float, ...], list[Draft]] = {}
    stepped = [axis for axis in problem.circuit_axes if axis.choices]

    def search(values: Values, choices: Values) -> list[Draft]:
        if drafts:
            best = most_promising(itertools.chain(*drafts.values()))
            if scaled := problem.restaged(best.values, choices):
                return problem.refine(problem.draft(scaled), _RESTAGED)
        own = problem.own(choices)
        if drafts:  # The converter and the link stay much as they are for another rectifier.
            start = values | {name: v for name, v in own.items() if name.startswith(PARAMETER)}
            return problem.refine(problem.draft(start), _FIRST)
        anywhere = (
            spread(problem.smooth, 16) if problem.smooth and problem.sketcher.is_quick else ()
        )
        others = [own, *(values_at(problem.smooth, x) for x in anywhere)]
        return problem.refine(problem.draft(values), _FIRST, others)

    def merit(values: Values) -> tuple[float, Values]:
        choices = {axis.name: values[axis.name] for axis in stepped}
        rectifier = {n: value for n, value in choices.items() if n.startswith(PARAMETER)}
        best = (most_promising(made).values for made in drafts.values())
        alike = [other for other in best if rectifier.items() <= other.items()]
        if (key := tuple(choices.values())) not in drafts:
            try:
                if alike:
                    drafts[key] = [problem.draft(alike[0] | choices)]
                else:
                    drafts[key] = search(values, choices)
            except INFEASIBLE_ERRORS:
                if not drafts:
                    raise
                return math.inf, values
        draft = most_promising(drafts[key])
        return draft.promise + problem.stage_cost(values, _WORTH_A_STAGE), draft.values

    merit(peak)
    chosen = step_through(stepped, peak, merit)
    made = drafts[tuple(chosen[axis.name] for axis in stepped)]
    made += problem.refine(most_promising(made), _LATER)
    return made if _best(made).merit < INFEASIBLE else list(itertools.chain(*drafts.values()))


def _best(drafts: list[Draft]) -> Draft:
    return min(drafts, key=lambda draft: draft.merit)


def _search(problem: CircuitProblem, harvesters: Harvesters) -> tuple[Values, Values]:
    problem.runner.report("Designing for peak PCE", 0)
    peak = (peaks := Peaks(problem)).best()
    problem.runner.report("Designing for the link", 0)
    draft = _best(_drafts(problem, peaks.first() if problem.widths else peak))
    if problem.within_ratings and draft.merit > INFEASIBLE:
        return _search(replace(problem, within_ratings=False), harvesters)

    def refined(values: Values) -> Values:
        return _best(problem.refine(problem.draft(values), _LATER[-1:])).values

    # A power split, for one, changes the power that the baseline has to be designed for.
    powers_dbm = [rated_dbm(problem.scenario.with_overrides(v)) for v in (draft.values, peak)]
    if np.ptp(powers_dbm) > _SAME_DB:
        peak = problem.draft(peak).values
    baseline = _verified(problem, harvesters, peaks.near(peak), peaks.near)
    best = _verified(problem, harvesters, draft.values, refined)
    return min(best, baseline, key=lambda one: one[0])[1], baseline[1]


def joint_design(problem: CircuitProblem, harvesters: Harvesters) -> tuple[Values, Values]:
    """The best values, and those of the circuit of peak PCE with its own best link.

    Where no values keep to the ratings, both are found without that limit.
    """

    def compute() -> Arrays:
        return {"json": np.array(json.dumps(_search(problem, harvesters)))}

    chain = problem.sketcher.chain(problem.scenario)
    key = f"optimum {problem.given!r} {problem.axes!r} {problem.objective} "
    key += f"{problem.within_ratings} {chain!r} {chain.own_converter!r} "
    found = problem.runner.remember(key + problem.rectifier.deck.text({}), compute)
    best, baseline = json.loads(found["json"].item())
    return best, baseline
