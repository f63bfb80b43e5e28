"""What a small change in each key does to an optimum."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from cosim.building.harvester import ScenarioHarvester
from cosim.errors import INFEASIBLE_ERRORS
from cosim.optimising import goals
from cosim.optimising.harvesters import Harvesters
from cosim.optimising.keys import MODEL, changes_harvester, key_schema
from cosim.scenarios.axes import POWER_AXIS
from cosim.scenarios.model import Scenario
from cosim.search.ranges import Range, Values
from cosim.sweeping.curves import scenario_table
from link.units import to_db

if TYPE_CHECKING:
    from cosim.optimising.circuits import CircuitProblem

CHANGE = 1.05
"""The factor by which each key is raised and lowered. A whole number moves by one."""
SAMPLED_CHANGE = 1.25
"""The same where outage is sampled, in whose error a smaller change is lost."""
HarvesterFor = Callable[[Scenario], ScenarioHarvester]


def _neighbours(scenario: Scenario, name: str, value: float, change: float) -> tuple[float, float]:
    if isinstance(value, int) and key_schema(scenario, name).get("type") == "integer":
        return value - 1, value + 1
    if re.search(r"_db[mi]?$", name):
        return value - float(to_db(change)), value + float(to_db(change))
    return value / change, value * change


def _rows(
    goal: goals.Goal,
    scenario: Scenario,
    keys: Values,
    harvester_for: HarvesterFor,
    change: float,
    within: Mapping[str, Range],
) -> Iterator[dict]:
    own = goal.cost_curve(scenario, harvester_for(scenario))
    for name, value in keys.items():
        for changed in _neighbours(scenario, name, value, change):
            if name in within and not within[name].low <= changed <= within[name].high:
                continue
            try:
                other = scenario.with_overrides({name: changed})
                harvester = harvester_for(other)
                cost = (curve := goal.cost_curve(other, harvester))(0)
            except INFEASIBLE_ERRORS:  # Past the key's limits, or the solver's.
                continue
            if cost != own(0) and changed != value:
                row = {"key": name, "value": value, "changed_to": changed, "cost": cost}
                row["cost_db"] = goal.gain_db(own, curve)
                yield row | scenario_table(other, harvester, goal.model(other)).iloc[0].to_dict()


def sensitivities(
    goal: goals.Goal,
    scenario: Scenario,
    values: Values,
    axes: Sequence[Range],
    harvester_for: Harvesters,
    circuit: "CircuitProblem | None",
) -> pd.DataFrame:
    """The rows of `Optimum.sensitivity`, for an optimum `scenario` that has one input power."""
    model = goal.model(scenario)
    change = CHANGE if model.is_exact else SAMPLED_CHANGE
    goal = replace(goal, precision=goal.precision / 2)
    in_force = scenario.keys_in_force() | {"sweep.input_dbm": scenario.sweep.input_dbm[0]}
    keys = {name: value for name, value in in_force.items() if key_schema(scenario, name)}
    # A user's model is tried only between the values that the user gave for it.
    keys = {n: v for n, v in keys.items() if not n.startswith(MODEL) or n in values}
    keys |= {} if POWER_AXIS in keys else {"sweep.input_dbm": in_force["sweep.input_dbm"]}
    # A table is for its own frequencies, and a circuit would have to be simulated for each key.
    is_formula = scenario.harvester.model in ("linear", "logistic") and not harvester_for.given
    exact = {n: v for n, v in keys.items() if is_formula or not changes_harvester(n)}
    exact |= {} if circuit else values
    within = {axis.name: axis for axis in axes if axis.name.startswith(MODEL)}
    parts = {a.name: values[a.name] for a in axes if a.name not in exact and not a.choices}

    def rows_of(is_sketched: bool) -> list[dict]:
        found = _rows(goal, scenario, exact, harvester_for, change, within)
        if circuit and is_sketched:
            like = circuit.surrogate.converter(circuit.surrogate.chain(scenario))
            curve_for = functools.partial(circuit.fine_curve, like=like, coarser=2)
            found = _rows(goal, scenario, parts, curve_for, change, {})
        return [row | {"sketched": is_sketched} for row in found]

    kinds = [False, True] if circuit else [False]
    rows = [row for some in harvester_for.runner.drive(rows_of, kinds, forked=True) for row in some]
    columns = ["key", "value", "changed_to", *model.columns]
    columns += ["throughput_bps_hz"] * bool(model.rates_bps_hz)
    columns += ["overstress_probability", "cost_db", "sketched"]
    frame = pd.DataFrame(rows, columns=[*columns, "cost"])
    worst = frame.groupby("key")["cost"].transform("max")
    return frame.loc[worst.sort_values(ascending=False, kind="stable").index, columns].reset_index(
        drop=True
    )
