"""`cosim.optimise`: the best values of a scenario's keys at each of its input powers."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from cosim import lists
from cosim.building.harvester import ScenarioHarvester, simulated_reach_dbm, with_own_circuit
from cosim.errors import INPUT_ERRORS, InputError
from cosim.harvesters.base import OfPower
from cosim.harvesters.described import as_harvester
from cosim.optimising import goals
from cosim.optimising.checks import check_effects, doubts, searched_objective
from cosim.optimising.harvesters import Harvesters
from cosim.optimising.keys import changes_harvester, own_values, parse_vary
from cosim.optimising.links import LinkProblem
from cosim.optimising.sensitivity import sensitivities
from cosim.outages.model import PRECISION
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.axes import POWER_AXIS
from cosim.scenarios.model import Scenario, as_scenario
from cosim.search.ranges import Range, Values, spread, values_at
from cosim.search.vary import Vary
from cosim.sweeping.curves import scenario_table
from cosim.sweeping.grid import MAX_CIRCUITS, grid_points
from link.brief import brief
from link.systems.system import System

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier
    from cosim.optimising.circuits import CircuitProblem

MAX_ROWS = 5000
_POWERS_AT_ONCE = 48
_SAMPLED_POWERS_AT_ONCE = 12
_USUAL_OUTAGE = 0.01


@dataclass(frozen=True, kw_only=True)
class Optimum:
    """The best values at each input power. Every figure is `cosim.sweep`'s for those values."""

    table: pd.DataFrame
    """As `optimum.csv`: `input_dbm`, the varied keys, the columns of `cosim.sweep`, and `gain_db`:
    how much less input power this design needs than the baseline, to do equally well."""
    baseline: pd.DataFrame
    """The same for the circuit of peak PCE with its own best link or, where no key of a circuit is
    varied, for the scenario as it was given."""
    scenarios: tuple[Scenario, ...]
    """For each row, the scenario that gives it."""
    reference: int
    """The row whose worse outage is nearest 1 %."""
    sensitivity: pd.DataFrame
    """At the reference row, the figures with each `key` `changed_to` 5 % less or more (25 % where
    outage is sampled), and the `cost_db` of that in input power. The costliest key comes first. A
    circuit's keys are `sketched`: simulated at fewer powers, with no check by ngspice."""
    pair: tuple[tuple[Scenario, ScenarioHarvester], tuple[Scenario, ScenarioHarvester]]
    """The reference row's optimum and baseline, with their harvesters."""
    axes: tuple[Range, ...]
    objective: str
    is_joint: bool
    """Whether keys of a circuit were varied."""
    warnings: tuple[str, ...]

    __repr__ = brief


class _Row(NamedTuple):
    swept: Values
    start: Scenario
    given: Scenario


def _powers(scenario: Scenario) -> list[Values]:
    """The override that leaves each of the scenario's powers alone."""
    if (source_dbm := scenario.source.power_dbm) is None:
        return [{"sweep.input_dbm": dbm} for dbm in scenario.sweep.input_dbm]
    return [{POWER_AXIS: dbm} for dbm in scenario.sweep.axes.get(POWER_AXIS, (source_dbm,))]


def _groups(scenario: Scenario, own: Values, most: int, at_once: int) -> list[list[_Row]]:
    """A row for each power and each value of other swept keys. A group differs in power only."""
    start = scenario.with_overrides(own)
    unswept = {n: v for n, v in own.items() if n in scenario.sweep.axes or n == POWER_AXIS}
    powers = _powers(start)
    if (rows := len(powers) * math.prod(map(len, start.sweep.other_axes.values()))) > most:
        raise InputError(f"the scenario asks for {rows:,} optima, past the limit of {most:,}")
    start, given = start.with_overrides(powers[0]), scenario.with_overrides(unswept | powers[0])
    return [
        [
            _Row(swept, start.with_overrides(swept | power), given.with_overrides(swept | power))
            for power in powers[first : first + at_once]
        ]
        for swept, _ in grid_points(start)
        for first in range(0, len(powers), at_once)
    ]


def _widest(rows: Sequence[_Row], axes: Sequence[Range]) -> Iterator[Scenario]:
    """The strongest row, with values all over the ranges."""
    yield (strongest := max((row.start for row in rows), key=lambda one: one.sweep.input_dbm))
    for x in spread(axes, 32):
        try:
            yield strongest.with_overrides(values_at(axes, x))
        except INPUT_ERRORS:
            continue


def _optimise_links(
    groups: list[list[_Row]],
    axes: Sequence[Range],
    own: Values,
    harvesters: Harvesters,
    goal: goals.Goal,
) -> list[Values]:
    is_rebuilt = any(changes_harvester(axis.name) for axis in axes)

    def task(rows: list[_Row]) -> tuple[LinkProblem, list[float]]:
        first = rows[0].start
        is_simulated = first.harvester.model == "circuit" and not harvesters.given
        widest = max(_widest(rows, axes), key=simulated_reach_dbm) if is_simulated else first
        harvester = harvesters(widest)
        source = harvesters if is_rebuilt else lambda _: harvester
        offsets_db = [row.start.sweep.input_dbm[0] - first.sweep.input_dbm[0] for row in rows]
        return LinkProblem(scenario=first, axes=axes, harvester_for=source, goal=goal), offsets_db

    # Building a harvester may read the user's files, so that search stays on this machine.
    run = harvesters.runner.drive if is_rebuilt else harvesters.runner.map
    found = run(lambda one: one[0].solve(own, one[1]), [*map(task, groups)], "Searching")
    return list(itertools.chain(*found))


def _table(rows: list[_Row], values: list[Values], tables: list[pd.DataFrame]) -> pd.DataFrame:
    figures = pd.concat(tables, ignore_index=True)
    swept, varied = pd.DataFrame([row.swept for row in rows]), pd.DataFrame(values)
    return pd.concat([swept, figures.iloc[:, :1], varied, figures.iloc[:, 1:]], axis=1)


@accepts_runner
def optimise(
    scenario: Scenario | System,
    vary: Vary,
    *,
    harvester: OfPower | None = None,
    input_dbm: lists.Values | None = None,
    objective: str = "outage",
    within_ratings: bool = True,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Optimum:
    """Choose keys of the link and the circuit together, at each of the scenario's input powers.

    Parameters
    ----------
    scenario : Scenario or System
        A system alone takes the default scenario's harvester and powers.
    vary : str or sequence of str
        Each is `key`, `key=low:high`, `key=first:last:step` or `key=low:high:E24`. A circuit's
        `.param`, and a parameter of your own system, may go by its own name. `match` is a
        built-in's match, and `circuit` is all that `cosim.design` would size, with the load.
    harvester : callable, optional
        Any function from RF watts to DC watts, in place of the scenario's `[harvester]`.
    input_dbm : float, sequence or str, optional
        In place of the scenario's `sweep.input_dbm`.
    objective : str
        `outage`, the worst user's; one user's name; `mean`, weighted by rate; or `throughput`.
    within_ratings : bool
        Keep every device within its voltage rating in 99 % of blocks, wherever any values can.
    precision, seed
        For a system that is sampled, as in `sweep`. The search has draws of its own.

    Returns
    -------
    Optimum
    """
    runner = Runner(jobs, cache, progress)
    scenario, harvester = with_own_circuit(as_scenario(scenario), harvester)
    if input_dbm is not None:
        scenario = scenario.with_overrides({"sweep.input_dbm": input_dbm})
    model = scenario.outage_model(precision=precision, seed=seed)
    name = goals.checked_objective(objective, model)
    aim = goals.Goal(objective=name, within_ratings=within_ratings, precision=precision, seed=seed)
    keys = scenario.harvester
    harvesters = Harvesters(runner, None if harvester is None else as_harvester(harvester))
    rectifier: Rectifier | None = None
    if keys.model == "circuit" and harvester is None:
        from cosim.circuits import rectifier as circuits

        rectifier = circuits.Rectifier(
            keys.circuit, subckt=keys.subckt, ports=keys.ports, runner=runner
        )
    axes = parse_vary(vary, scenario, rectifier)
    own = own_values(axes, scenario, rectifier)
    check_effects(scenario, axes, own, name, rectifier, harvester is not None)
    is_joint = rectifier is not None and any(changes_harvester(axis.name) for axis in axes)
    at_once = _POWERS_AT_ONCE if model.is_exact else _SAMPLED_POWERS_AT_ONCE
    groups = _groups(scenario, own, MAX_CIRCUITS if is_joint else MAX_ROWS, at_once)
    rows = list(itertools.chain(*groups))
    goal = replace(aim, objective=searched_objective(rows[0].start, axes, name))
    if not is_joint:  # A model that fails as it is given is the user's to mend.
        goal.costs(
            goal.model(rows[0].start),
            harvesters(rows[0].start),
            np.array(rows[0].start.sweep.input_dbm),
        )

    def circuit_problem(row: _Row) -> "CircuitProblem":
        from cosim.optimising.circuits import CircuitProblem

        assert rectifier is not None
        return CircuitProblem(
            scenario=row.start,
            given=row.given,
            axes=axes,
            rectifier=rectifier,
            runner=runner,
            goal=goal,
        )

    if is_joint:
        from cosim.optimising.designs import joint_design

        found = runner.drive(
            lambda row: joint_design(circuit_problem(row), harvesters), rows, "Designing"
        )
        best, others = map(list, zip(*found, strict=True))
        bases = [row.start.with_overrides(v) for row, v in zip(rows, others, strict=True)]
    else:
        best, bases = _optimise_links(groups, axes, own, harvesters, goal), [r.given for r in rows]
        others = [{key: base.keys_in_force().get(key) for key in own} for base in bases]
    scenarios = [row.start.with_overrides(values) for row, values in zip(rows, best, strict=True)]

    def figures(one: Scenario) -> pd.DataFrame:
        own_model = one.outage_model(
            precision=precision, seed=seed, runner=replace(runner, progress=None)
        )
        return scenario_table(one, harvesters(one), own_model)

    table, baseline = (
        _table(rows, values, [*map(figures, each)])
        for values, each in ((best, scenarios), (others, bases))
    )
    table["gain_db"] = [
        aim.gain_db(*(aim.cost_curve(one, harvesters(one)) for one in pair))
        for pair in zip(scenarios, bases, strict=True)
    ]
    worse = table[model.columns].max(axis=1).to_numpy()
    at = int(np.abs(goals.log_odds(worse) - goals.log_odds(_USUAL_OUTAGE)).argmin())
    runner.report("Changing each key", 0)
    circuit = circuit_problem(rows[at]) if is_joint else None
    return Optimum(
        table=table,
        baseline=baseline,
        scenarios=tuple(scenarios),
        reference=at,
        sensitivity=sensitivities(aim, scenarios[at], best[at], axes, harvesters, circuit),
        pair=((scenarios[at], harvesters(scenarios[at])), (bases[at], harvesters(bases[at]))),
        axes=tuple(axes),
        objective=name,
        is_joint=is_joint,
        warnings=tuple(doubts(scenario, table, scenarios, axes, harvesters, aim)),
    )
