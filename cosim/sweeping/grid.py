"""Outage over any numeric keys of a scenario: a line for one, a map for two."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from cosim.building.harvester import build_harvester, simulated_reach_dbm
from cosim.errors import INPUT_ERRORS, InputError
from cosim.harvesters.base import OfPower
from cosim.harvesters.described import ScenarioHarvester, as_harvester
from cosim.outages.doubts import exposure_warnings
from cosim.outages.model import PRECISION, OutageModel, Sampling
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.axes import POWER_AXIS
from cosim.scenarios.model import Scenario, as_scenario
from cosim.scenarios.sections import IdleKey
from cosim.sweeping.checks import BLOCKS, DISAGREES, monte_carlo_check
from cosim.sweeping.curves import harvester_warnings, scenario_table
from link.brief import brief, brief_html
from link.systems.system import System

Kind = TypeVar("Kind", bound=Scenario)
MAX_LINKS = 20_000
MAX_ROWS = 1_000_000
MAX_CIRCUITS = 100
_MOST_TASKS = 100
_CHECKED_LINKS = 5
_CHECKED_POWERS = 4


@dataclass(frozen=True, kw_only=True)
class GridAnalysis:
    """All that `cosim sweep` reports of a sweep over other keys than the power.

    Attributes
    ----------
    scenario : Scenario
        What was computed.
    model : OutageModel
        The system at the first point.
    axes : tuple of str
        The one or two columns of `outage` that are swept through several values.
    outage : DataFrame
        The table of `cosim.sweep`, which leads with a column for each swept key.
    harvesters : tuple of ScenarioHarvester
        The different harvesters of the sweep.
    monte_carlo : DataFrame
        As in `SweepAnalysis`, at up to five settings, with a column for each swept key.
    warnings : tuple of str
        Reasons to doubt the results.
    """

    scenario: Scenario
    model: OutageModel
    axes: tuple[str, ...]
    outage: pd.DataFrame
    harvesters: tuple[ScenarioHarvester, ...]
    monte_carlo: pd.DataFrame
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html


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


def grid_points(scenario: Kind) -> Iterator[tuple[dict[str, float], Kind]]:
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
    band_hz = waveform.kind != "tone" and (waveform.bandwidth_hz or scenario.signal_bandwidth_hz)
    return f"{scenario.frequency_hz} {scenario.harvester!r} {waveform!r} {band_hz}"


def grid_harvesters(scenarios: Sequence[Scenario], runner: Runner) -> list[ScenarioHarvester]:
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


def _check_axes(scenario: Scenario, is_harvester_given: bool) -> None:
    """Refuse a key along which outage would be a flat line."""
    axes = [name for name, values in scenario.sweep.other_axes.items() if len(values) > 1]
    # A key may be idle at one value of another, and act at the next.
    ends = scenario.with_overrides({n: v[-1] for n, v in scenario.sweep.other_axes.items()})
    idle, idle_at_end = (one.keys_without_effect_on_outage() for one in (scenario, ends))
    for name in scenario.sweep.other_axes:
        section = name.partition(".")[0]
        if section in scenario.slot_sections:
            raise InputError(f"sweep.{name} has no effect on a sweep: run cosim slots")
        if is_harvester_given and section in ("harvester", "waveform"):
            raise InputError(f"sweep.{name} changes the harvester, so none can be given")
        if name in axes and name in idle and name in idle_at_end:
            raise IdleKey(f"sweep.{name}", idle[name])


def _flat_warnings(outage: pd.DataFrame, axes: list[str], results: list[str]) -> Iterator[str]:
    """The swept keys that turned out to change nothing."""
    for name in axes:
        others = [other for other in axes if other != name] or np.zeros(len(outage))
        if name in ("input_dbm", "source_dbm"):
            continue
        if (outage.groupby(others)[results].nunique() <= 1).all(axis=None):
            yield f"The results are the same at every value of {name}."


def _tables(
    scenarios: list[Scenario], harvesters: list[ScenarioHarvester], sampling: Sampling
) -> list[tuple[pd.DataFrame, list[str]]]:
    """Each scenario's rows and doubts."""
    quiet = replace(sampling, runner=replace(sampling.runner, jobs=1, progress=None))

    def table(scenario: Scenario, harvester: ScenarioHarvester) -> tuple[pd.DataFrame, list[str]]:
        rows = scenario_table(scenario, harvester, scenario.build_model(quiet))
        return rows, list(harvester_warnings(scenario, harvester))

    pairs, size = list(zip(scenarios, harvesters, strict=True)), len(scenarios) // _MOST_TASKS + 1
    parts = sampling.runner.map(
        lambda part: [table(*pair) for pair in part],
        [pairs[first : first + size] for first in range(0, len(pairs), size)],
        "Computing outage",
    )
    return [found for part in parts for found in part]


@accepts_runner
def analyse_grid(
    scenario: Scenario | System,
    *,
    harvester: OfPower | None = None,
    blocks: int = BLOCKS,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> GridAnalysis:
    """Compute outage at every combination of the values in `[sweep]`, and check a few.

    A key that cannot move the outage is refused, and one that turns out to change nothing gets a
    warning. The powers needed and the simple models are left out.

    Parameters
    ----------
    scenario : Scenario or System
        What to compute, with up to two swept axes.
    harvester : callable, optional
        Any function from RF watts to DC watts, in place of the scenario's `[harvester]`.
    blocks : int
        The number of fading blocks in the Monte Carlo check. 0 leaves it out.
    precision : float
        The relative half-width of each 95 % interval, where outage is sampled.
    seed : int
        The seed of that sampling, and of the check.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    GridAnalysis

    Examples
    --------
    >>> import cosim
    >>> sweep = {"input_dbm": [-24, -20], "relay.antennas": [1, 2, 4]}
    >>> scenario = cosim.Scenario(harvester={"efficiency": 0.5}, sweep=sweep)
    >>> cosim.analyse_grid(scenario, blocks=0, jobs=1).axes
    ('relay.antennas', 'input_dbm')
    """
    scenario, runner = as_scenario(scenario), Runner(jobs, cache, progress)
    sampling, rng = Sampling(precision, seed, runner), np.random.default_rng(seed)
    points, scenarios = map(list, zip(*grid_points(scenario), strict=True))
    _check_axes(scenario, harvester is not None)
    if harvester is None:
        harvesters = grid_harvesters(scenarios, runner)
    else:
        harvesters = [as_harvester(harvester)] * len(scenarios)
    tables, doubts = zip(*_tables(scenarios, harvesters, sampling), strict=True)
    warnings = dict.fromkeys(itertools.chain(*doubts))
    checks, model = [], scenarios[0].build_model(sampling)
    for at in np.unique(np.linspace(0, len(points) - 1, _CHECKED_LINKS).round().astype(int)):
        rows = tables[at].iloc[:: math.ceil(len(tables[at]) / _CHECKED_POWERS)]
        check = monte_carlo_check(
            scenarios[at].build_model(sampling), harvesters[at], rows, blocks, rng, runner
        )
        checks += [check.assign(**points[at])] * bool(len(check))

    powers = len(scenario.sweep.input_dbm)
    keys = pd.DataFrame(points).loc[np.repeat(range(len(points)), powers)].reset_index(drop=True)
    outage = pd.concat([keys, pd.concat(tables, ignore_index=True)], axis=1)
    warnings |= dict.fromkeys(exposure_warnings(outage, model.columns))
    warnings |= dict.fromkeys(model.warnings(harvesters[0], outage))
    if not all(check.agrees.all() for check in checks):
        warnings[DISAGREES] = None
    axes = [name for name in points[0] if keys[name].nunique() > 1]
    if len(set(scenario.sweep.input_dbm)) > 1:
        axes.append("source_dbm" if POWER_AXIS in scenario.sweep.axes else "input_dbm")
    warnings |= dict.fromkeys(_flat_warnings(outage, axes, [*model.columns, *model.metrics]))
    return GridAnalysis(
        scenario=scenario,
        model=model,
        axes=tuple(axes or list(points[0])[:1]),
        outage=outage,
        harvesters=tuple({id(harvester): harvester for harvester in harvesters}.values()),
        monte_carlo=pd.concat(checks, ignore_index=True) if checks else pd.DataFrame(),
        warnings=tuple(warnings),
    )
