"""What a small change in each key does to an optimum."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from cosim.errors import INFEASIBLE_ERRORS
from cosim.harvesters.build import ScenarioHarvester
from cosim.optimising import goals
from cosim.optimising.keys import changes_harvester, key_schema
from cosim.scenarios.axes import POWER_AXIS
from cosim.scenarios.model import Scenario
from cosim.search.ranges import Range, Values
from cosim.sweeping.curves import scenario_table
from link.units import to_db

if TYPE_CHECKING:
    from cosim.optimising.circuits import CircuitProblem

CHANGE = 1.05
"""The factor by which each key is raised and lowered. A whole number moves by one."""
COLUMNS = ["key", "value", "changed_to", "outage_far", "outage_near", "throughput_bps_hz"]
COLUMNS += ["overstress_probability", "cost_db", "sketched"]
HarvesterFor = Callable[[Scenario], ScenarioHarvester]


def _neighbours(scenario: Scenario, name: str, value: float) -> tuple[float, float]:
    if key_schema(scenario, name).get("type") == "integer":
        return value - 1, value + 1
    if re.search(r"_db[mi]?$", name):
        return value - float(to_db(CHANGE)), value + float(to_db(CHANGE))
    return value / CHANGE, value * CHANGE


def _rows(
    objective: goals.Objective, scenario: Scenario, keys: Values, harvester_for: HarvesterFor
) -> Iterator[dict]:
    own = goals.cost_curve(objective, scenario, harvester_for(scenario))
    for name, value in keys.items():
        for changed in _neighbours(scenario, name, value):
            try:
                other = scenario.with_overrides({name: changed})
                harvester = harvester_for(other)
            except INFEASIBLE_ERRORS:  # Past the key's limits, or the solver's.
                continue
            curve = goals.cost_curve(objective, other, harvester)
            if curve(0) != own(0) and changed != value:
                row = {"key": name, "value": value, "changed_to": changed}
                row["cost_db"] = goals.gain_db(objective, own, curve)
                yield row | scenario_table(other, harvester).iloc[0].to_dict() | {"cost": curve(0)}


def sensitivities(
    objective: goals.Objective,
    scenario: Scenario,
    values: Values,
    axes: Sequence[Range],
    harvester_for: HarvesterFor,
    circuit: "CircuitProblem | None",
) -> pd.DataFrame:
    """The rows of `Optimum.sensitivity`, for an optimum `scenario` that has one input power."""
    in_force = scenario.keys_in_force() | {"sweep.input_dbm": scenario.sweep.input_dbm[0]}
    keys = {name: value for name, value in in_force.items() if key_schema(scenario, name)}
    keys |= {} if POWER_AXIS in keys else {"sweep.input_dbm": in_force["sweep.input_dbm"]}
    # A table is for its own frequencies, and a circuit would have to be simulated for each key.
    is_formula = scenario.harvester.model in ("linear", "logistic")
    exact = {n: v for n, v in keys.items() if is_formula or not changes_harvester(n)}
    exact |= {} if circuit else values
    rows = [row | {"sketched": False} for row in _rows(objective, scenario, exact, harvester_for)]
    if circuit:
        parts = {a.name: values[a.name] for a in axes if a.name not in exact and not a.choices}
        like = circuit.surrogate.converter(circuit.surrogate.chain(scenario))
        sketched = _rows(objective, scenario, parts, lambda one: circuit.fine_sketch(one, like))
        rows += [row | {"sketched": True} for row in sketched]
    frame = pd.DataFrame(rows, columns=[*COLUMNS, "cost"])
    worst = frame.groupby("key")["cost"].transform("max")
    return frame.loc[worst.sort_values(ascending=False, kind="stable").index, COLUMNS].reset_index(
        drop=True
    )
