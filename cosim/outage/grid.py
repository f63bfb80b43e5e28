"""Outage over any numeric keys of a scenario: a line for one, a map for two."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cosim.errors import INPUT_ERRORS, InputError
from cosim.harvesters.build import ScenarioHarvester, build_harvester, simulated_reach_dbm
from cosim.outage.analysis import BLOCKS, DISAGREES, NOTABLE_SHARE, monte_carlo_check
from cosim.outage.curves import harvester_warnings, scenario_table
from cosim.runner import Runner
from cosim.scenarios.axes import POWER_AXIS
from cosim.scenarios.model import Scenario
from cosim.scenarios.storage import SLOT_SECTIONS

MAX_LINKS = 20_000
MAX_ROWS = 1_000_000
MAX_CIRCUITS = 100
_MOST_TASKS = 100
_CHECKED_LINKS = 5
_CHECKED_POWERS = 4


@dataclass(frozen=True, kw_only=True)
class GridAnalysis:
    scenario: Scenario
    axes: tuple[str, ...]
    """The columns of `outage` that are swept through more than one value; at most two."""
    outage: pd.DataFrame
    """As `sweep` returns it."""
    harvesters: tuple[ScenarioHarvester, ...]
    monte_carlo: pd.DataFrame
    """As in `SweepAnalysis`, at a few points, with a column for each swept key."""
    warnings: tuple[str, ...]


@contextlib.contextmanager
def faults_at(point: dict[str, float]) -> Iterator[None]:
    """Say at which of the swept values an `InputError` arose."""
    try:
        yield
    except INPUT_ERRORS as error:
        if not point:
            raise
        where = ", ".join(f"{name} = {value:g}" for name, value in point.items())
        raise InputError(f"at {where}: {str(error).removeprefix('override: ')}") from None


def grid_points(scenario: Scenario) -> Iterator[tuple[dict[str, float], Scenario]]:
    """Each combination of the swept keys other than the power, and its scenario."""
    axes = scenario.sweep.other_axes
    links = math.prod(map(len, axes.values()))
    if links > MAX_LINKS or links * len(scenario.sweep.input_dbm) > MAX_ROWS:
        raise InputError(
            f"the sweep has {links:,} settings at {len(scenario.sweep.input_dbm):,} powers, past "
            f"the limit of {MAX_LINKS:,} settings or {MAX_ROWS:,} rows"
        )
    for values in itertools.product(*axes.values()):
        point = dict(zip(axes, values, strict=True))
        with faults_at(point):
            yield point, scenario.with_overrides(point)


def _harvester_key(scenario: Scenario) -> str:
    waveform = scenario.waveform
    band_hz = None if waveform.kind == "tone" else waveform.bandwidth_hz or scenario.bandwidth_hz
    return f"{scenario.frequency_hz} {scenario.harvester!r} {waveform!r} {band_hz}"


def grid_harvesters(scenarios: list[Scenario], runner: Runner) -> list[ScenarioHarvester]:
    """Each scenario's harvester. Those that differ only in their link share the widest curve."""
    keys = [_harvester_key(one) for one in scenarios]
    groups: dict[str, list[Scenario]] = {}
    for key, one in zip(keys, scenarios, strict=True):
        groups.setdefault(key, []).append(one)
    simulated = scenarios[0].harvester.model == "circuit"
    if simulated and len(groups) > MAX_CIRCUITS:
        raise InputError(f"the sweep has {len(groups)} circuits, past the limit of {MAX_CIRCUITS}")
    widest = [max(g, key=simulated_reach_dbm) if simulated else g[0] for g in groups.values()]
    found = runner.drive(lambda one: build_harvester(one, runner), widest)
    built = dict(zip(groups, found, strict=True))
    return [built[key] for key in keys]


def _tables(
    scenarios: list[Scenario], harvesters: list[ScenarioHarvester], runner: Runner
) -> list[pd.DataFrame]:
    pairs, size = list(zip(scenarios, harvesters, strict=True)), len(scenarios) // _MOST_TASKS + 1
    parts = runner.map(
        lambda part: [scenario_table(*pair) for pair in part],
        [pairs[first : first + size] for first in range(0, len(pairs), size)],
        "Computing outage",
    )
    return [table for part in parts for table in part]


def exposure_warnings(outage: pd.DataFrame, name: str = "outage.csv") -> Iterator[str]:
    """Over-stress and extrapolation in the rows of the file `name`."""
    # Where the link nearly always fails, what the curve does below its end changes nothing.
    least = outage[["outage_far", "outage_near"]].min(axis=1)
    for rows, doubt in [
        (
            outage.overstress_probability > NOTABLE_SHARE,
            f"devices are over-stressed in over {100 * NOTABLE_SHARE:g} % of blocks",
        ),
        (
            (outage.above_curve_probability > NOTABLE_SHARE)
            | ((outage.below_curve_probability > 0.1 * least) & least.between(1e-30, 0.9)),
            "outage rests partly on powers outside the harvester's curve",
        ),
    ]:
        if rows.any():
            yield f"At {rows.sum()} of {len(outage)} points, {doubt}: see {name}."


def analyse_grid(
    scenario: Scenario, *, blocks: int = BLOCKS, seed: int = 0, runner: Runner | None = None
) -> GridAnalysis:
    """Outage at every combination of the values in `[sweep]`, and a Monte Carlo check of a few."""
    runner, rng = runner or Runner(), np.random.default_rng(seed)
    for name in scenario.sweep.other_axes:
        if name.partition(".")[0] in SLOT_SECTIONS:
            raise InputError(f"sweep.{name} has no effect on a sweep: run cosim slots")
    points, scenarios = map(list, zip(*grid_points(scenario), strict=True))
    harvesters = grid_harvesters(scenarios, runner)
    checked = np.linspace(0, len(points) - 1, _CHECKED_LINKS).round() if blocks else ()
    tables, checks = _tables(scenarios, harvesters, runner), []
    warnings: dict[str, None] = {}
    for index, (point, one, harvester, table) in enumerate(
        zip(points, scenarios, harvesters, tables, strict=True)
    ):
        warnings |= dict.fromkeys(harvester_warnings(one, harvester))
        if index in checked:
            rows = table.iloc[:: math.ceil(len(table) / _CHECKED_POWERS)]
            check = monte_carlo_check(one.relay_link(), harvester, rows, blocks, rng)
            checks.append(check.assign(**point))

    powers = len(scenario.sweep.input_dbm)
    keys = pd.DataFrame(points).loc[np.repeat(range(len(points)), powers)].reset_index(drop=True)
    outage = pd.concat([keys, pd.concat(tables, ignore_index=True)], axis=1)
    warnings |= dict.fromkeys(exposure_warnings(outage))
    if not all(check.agrees.all() for check in checks):
        warnings[DISAGREES] = None
    axes = [name for name in points[0] if keys[name].nunique() > 1]
    if len(set(scenario.sweep.input_dbm)) > 1:
        axes.append("source_dbm" if POWER_AXIS in scenario.sweep.axes else "input_dbm")
    return GridAnalysis(
        scenario=scenario,
        axes=tuple(axes or list(points[0])[:1]),
        outage=outage,
        harvesters=tuple({id(harvester): harvester for harvester in harvesters}.values()),
        monte_carlo=pd.concat(checks, ignore_index=True) if checks else pd.DataFrame(),
        warnings=tuple(warnings),
    )
