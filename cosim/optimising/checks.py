"""Keys that it makes no sense to vary, and reasons to doubt an optimum."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cosim.converters.kinds import BOOSTS
from cosim.errors import INPUT_ERRORS, InputError
from cosim.optimising import goals
from cosim.optimising.harvesters import Harvesters
from cosim.optimising.keys import PARAMETER, STAGES, changes_harvester, key_schema, load_keys
from cosim.outages.doubts import exposure_warnings
from cosim.outages.model import NOTABLE_SHARE
from cosim.outages.sampled import LOWEST_OUTAGE
from cosim.scenarios.model import Scenario
from cosim.search.ranges import Range, Values
from cosim.sweeping.curves import harvester_warnings

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier

_DESIGN_POWER = "harvester.design_input_dbm"


def searched_objective(scenario: Scenario, axes: Sequence[Range], objective: str) -> str:
    """At fixed rates, most throughput is least mean outage, which keeps its digits near zero."""
    if objective != "throughput":
        return objective
    rates = scenario.outage_model().rates_bps_hz or {}
    for axis in axes:
        for place in (0.3, 0.7, 1.0 * bool(axis.choices), 0.0 if axis.choices else 0.5):
            try:
                other = scenario.with_overrides({axis.name: axis.value(place)}).outage_model()
            except INPUT_ERRORS:
                continue
            theirs = other.rates_bps_hz or {}
            if theirs.keys() != rates.keys() or not np.allclose(
                [*theirs.values()], [*rates.values()], 1e-9, 0
            ):
                return objective
    return "mean"


def check_effects(
    scenario: Scenario,
    axes: Sequence[Range],
    own: Values,
    objective: str,
    rectifier: "Rectifier | None",
    has_own_harvester: bool,
) -> None:
    """Refuse a range that the scenario does not allow, and a key with no effect or no price."""
    if has_own_harvester and (
        keys := [n for n in own if n.startswith(("harvester.", "waveform."))]
    ):
        raise InputError(
            f"cannot vary {keys[0]}: the harvester is given as a function. To vary a harvester, "
            "name it in the scenario's [harvester]"
        )
    try:
        start = scenario.with_overrides(own)
    except INPUT_ERRORS as error:
        raise InputError(f"cannot vary: {str(error).removeprefix('override: ')}") from None
    if start.harvester.model != scenario.harvester.model:
        raise InputError(
            f"cannot vary a key of the {start.harvester.model} harvester: this scenario's is a "
            f"{scenario.harvester.model} one"
        )
    hints, in_force = start.search_hints(), start.keys_in_force()
    unopposed = {
        **hints.unopposed,
        **({} if objective == "throughput" else hints.unopposed_in_outage),
    }
    idle = start.keys_without_effect_on_outage()
    if start.harvester.converter not in BOOSTS and _DESIGN_POWER not in load_keys(start):
        idle[_DESIGN_POWER] = "where the converter or another key sets the load"
    is_formula = has_own_harvester or start.harvester.model in ("linear", "logistic")
    if is_formula and not any(name.endswith("distance_m") for name in in_force):
        idle["frequency_hz"] = "on this harvester, and no hop has a distance"
    for axis in axes:
        _check_range(axis, key_schema(start, axis.name))
        if axis.name in idle or axis.name not in in_force:
            cause = idle.get(axis.name, "on this scenario's outage")
            cause = f"and {cause}" if cause.startswith("needs") else cause
            raise InputError(f"cannot vary {axis.name}: it has no effect {cause}")
        if axis.name in unopposed:
            raise InputError(f"varying {axis.name} needs {unopposed[axis.name]}")
        if axis.name == "frequency_hz" and rectifier and rectifier.built_in:
            raise InputError(
                "a built-in is matched anew at each frequency_hz: vary that for a file of your "
                "own, such as the design.cir of cosim design"
            )
        shapes_waveform = axis.name == "bandwidth_hz" and start.waveform.bandwidth_hz is None
        if (changes_harvester(axis.name) or shapes_waveform) and start.waveform.kind != "tone":
            raise InputError(
                f"{axis.name} can be varied for a tone only, and not with waveform.kind = "
                f'"{start.waveform.kind}": step through it in [sweep], and vary the link\'s keys'
            )


def _check_range(axis: Range, schema: dict) -> None:
    for word, breaks in [
        ("minimum", np.less),
        ("exclusiveMinimum", np.less_equal),
        ("maximum", np.greater),
        ("exclusiveMaximum", np.greater_equal),
    ]:
        if word in schema and breaks([axis.low, axis.high], schema[word]).any():
            raise InputError(
                f"the range {axis.low:g}:{axis.high:g} of {axis.name} passes that key's limit of "
                f"{schema[word]:g}" + ", which is not allowed itself" * word.startswith("ex")
            )


def _at_ends(scenario: Scenario, table: pd.DataFrame, axes: Sequence[Range]) -> Iterator[str]:
    assumptions = scenario.search_hints().assumptions
    for axis in axes:
        schema, places = key_schema(scenario, axis.name), table[axis.name].map(axis.place)
        name, assumed = axis.name.removeprefix(PARAMETER), assumptions.get(axis.name)
        if assumed and (table[axis.name] > assumed.high).any():
            yield f"{name} is above {assumed.high:g}, as its range allows. That {assumed.beyond}."
            continue
        for end, rows in ((axis.low, places < 1e-4), (axis.high, places > 1 - 1e-4)):
            # A part may be left out, and one stage or antenna is the fewest.
            is_fewest = end == axis.low and (axis.name.startswith(PARAMETER) and not end)
            is_fewest |= end == 1 and (axis.name == STAGES or schema.get("type") == "integer")
            if is_fewest or not rows.any():
                continue
            where = f" in {rows.sum()} rows" * (len(table) > 1)
            if assumed and end == assumed.high:
                why = f"the most that a search takes by itself: more {assumed.beyond}"
            elif end in (schema.get("minimum"), schema.get("maximum")):
                why = "the limit of that key: the model charges too little for it to stop sooner"
            else:
                why = f"the end of its range: {name}=low:high gives another"
            yield f"{name} ends at {end:g}{where}, {why}."


def doubts(
    given: Scenario,
    table: pd.DataFrame,
    scenarios: Sequence[Scenario],
    axes: Sequence[Range],
    harvesters: Harvesters,
    goal: goals.Goal,
) -> Iterator[str]:
    """The warnings of `Optimum`."""
    model, first = goal.model(scenarios[0]), scenarios[0]
    yield from max(([*harvester_warnings(one, harvesters(one))] for one in scenarios), key=len)
    if first.harvester.load_ohm and first.harvester.converter != given.harvester.converter:
        yield (
            "Varying the load puts it in the converter's place. To keep the converter and choose "
            "the load that it presents, vary harvester.design_input_dbm."
        )
    hopeless = table[model.columns].min(axis=1) > goals.HOPELESS
    if hopeless.any():
        yield (
            f"At {hopeless.sum()} of {len(table)} powers the link nearly always fails, whatever "
            "the values: those rows' values mean little."
        )
    unseen = (table[model.columns].max(axis=1) < LOWEST_OUTAGE) & (not model.is_exact)
    if unseen.any():
        yield (
            f"At {unseen.sum()} of {len(table)} powers the outage is too rare for sampling to "
            "tell any values apart: those are good, but may not be the best."
        )
    yield from _at_ends(given, table[~hopeless & ~unseen], axes)
    yield from model.warnings(harvesters(first), table)
    yield from exposure_warnings(table, model.columns, "optimum.csv")
    if goal.within_ratings and (table.overstress_probability > NOTABLE_SHARE).any():
        yield (
            "No values in range keep those points within the ratings, so their optimum ignores the "
            "ratings. The simulation does not model damage."
        )
