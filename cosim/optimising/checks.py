"""Keys that it makes no sense to vary, and reasons to doubt an optimum."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cosim.errors import INPUT_ERRORS, InputError
from cosim.optimising import goals
from cosim.optimising.harvesters import Harvesters
from cosim.optimising.keys import PARAMETER, STAGES, changes_harvester, key_schema
from cosim.outages.doubts import exposure_warnings
from cosim.outages.model import NOTABLE_SHARE
from cosim.scenarios.model import Scenario
from cosim.search.ranges import Range, Values
from cosim.sweeping.curves import harvester_warnings

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier

TIME_SHARES = ("relay.harvest_fraction", "relay.transmit_share", "pilot_share")
_NO_PART_IN_OUTAGE = ("source.eirp_dbm", "block_s", "harvester.settle_s")


def _has_threshold(scenario: Scenario) -> bool:
    """Whether some user's need is an SINR, which does not rise as the time to send shrinks."""
    users = [getattr(scenario, user) for user in scenario.relay_link().users]
    return any(
        user.rate_bps_hz is None and (user.threshold_db, scenario.threshold_db) != (None, None)
        for user in users
    )


def _depends_on_frequency(scenario: Scenario) -> bool:
    hops = (scenario.relay, scenario.far, scenario.near)
    is_formula = scenario.harvester.model in ("linear", "logistic")
    return not is_formula or any(hop.distance_m is not None for hop in hops)


def searched_objective(
    scenario: Scenario, axes: Sequence[Range], objective: goals.Objective
) -> goals.Objective:
    """At fixed rates, most throughput is least mean outage, which keeps its digits near zero."""
    moves_rates = any(
        axis.name.endswith(("rate_bps_hz", "threshold_db"))
        or (axis.name in TIME_SHARES and _has_threshold(scenario))
        for axis in axes
    )
    return "mean" if objective == "throughput" and not moves_rates else objective


def check_effects(
    scenario: Scenario,
    axes: Sequence[Range],
    own: Values,
    objective: goals.Objective,
    rectifier: "Rectifier | None",
) -> None:
    """Refuse a range that the scenario does not allow, and a key that would change nothing."""

    def changed(values: Values) -> Scenario:
        try:
            return scenario.with_overrides(values)
        except INPUT_ERRORS as error:
            raise InputError(f"cannot vary: {str(error).removeprefix('override: ')}") from None

    if {"relay.harvest_fraction", "relay.power_split"} <= own.keys():
        raise InputError(
            "cannot vary relay.harvest_fraction with relay.power_split: a relay switches in time "
            "or splits its power. Run each, and compare"
        )
    start = changed(own)
    if start.harvester.model != scenario.harvester.model:
        raise InputError(
            f"cannot vary a key of the {start.harvester.model} harvester: this scenario's is a "
            f"{scenario.harvester.model} one"
        )
    if objective == "near" and "near" not in start.relay_link().users:
        raise InputError('there is no near user with access = "single"')
    for axis in axes:
        _check_range(axis, key_schema(start, axis.name))
        if axis.name in TIME_SHARES and objective != "throughput" and _has_threshold(start):
            raise InputError(
                f"varying {axis.name} needs rate_bps_hz in place of threshold_db: at a fixed "
                "threshold, time is free. Give a rate, or optimise the throughput"
            )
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
        is_idle = axis.name not in start.keys_in_force() or axis.name in _NO_PART_IN_OUTAGE
        is_idle |= axis.name == "harvester.design_input_dbm" and bool(start.harvester.load_ohm)
        is_idle |= axis.name == "frequency_hz" and not _depends_on_frequency(start)
        if is_idle:
            raise InputError(f"{axis.name} has no effect on this scenario's outage")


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
    for axis in axes:
        schema, places = key_schema(scenario, axis.name), table[axis.name].map(axis.place)
        natural = [schema.get("minimum", 0), schema.get("maximum")]
        if axis.name == STAGES:
            natural.append(1)
        for end, rows in ((axis.low, places < 1e-4), (axis.high, places > 1 - 1e-4)):
            if rows.any() and end not in natural:
                name = axis.name.removeprefix(PARAMETER)
                where = f" in {rows.sum()} rows" * (len(table) > 1)
                yield (
                    f"{name} ends at {end:g}{where}, the end of its range: {name}=low:high gives "
                    "another."
                )


def doubts(
    given: Scenario,
    table: pd.DataFrame,
    scenarios: Sequence[Scenario],
    axes: Sequence[Range],
    harvesters: Harvesters,
    within_ratings: bool,
) -> Iterator[str]:
    """The warnings of `Optimum`."""
    yield from max(([*harvester_warnings(one, harvesters(one))] for one in scenarios), key=len)
    if given.harvester.converter == "boost" != scenarios[0].harvester.converter:
        yield (
            "Varying the load puts it in the boost converter's place. To keep the converter and "
            "choose the load that it presents, vary harvester.design_input_dbm."
        )
    hopeless = table[["outage_far", "outage_near"]].min(axis=1) > goals.HOPELESS
    if hopeless.any():
        yield (
            f"At {hopeless.sum()} of {len(table)} powers the link nearly always fails, whatever "
            "the values: those rows' values mean little."
        )
    yield from _at_ends(given, table[~hopeless], axes)
    yield from exposure_warnings(table, given.outage_model().columns, "optimum.csv")
    if within_ratings and (table.overstress_probability > NOTABLE_SHARE).any():
        yield (
            "No values in range keep those points within the ratings, so their optimum ignores the "
            "ratings. The simulation does not model damage."
        )
