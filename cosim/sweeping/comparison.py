"""Several harvesters on one link: their outage, and the gaps between the powers that they need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.building.harvester import build_harvester
from cosim.errors import InputError
from cosim.harvesters.base import OfPower
from cosim.harvesters.described import ScenarioHarvester, as_harvester
from cosim.outages.doubts import required_warnings
from cosim.outages.model import PRECISION, OutageModel
from cosim.outages.required import TARGETS, checked_targets
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.harvester import source_key
from cosim.scenarios.model import Scenario, as_scenario
from cosim.scenarios.reading import nest
from cosim.sweeping.analysis import needs_of
from cosim.sweeping.checks import BLOCKS, DISAGREES, monte_carlo_check
from cosim.sweeping.curves import harvester_warnings, scenario_table
from link.brief import brief, brief_html
from link.systems.system import System

Source = str | Path | OfPower
MAX_HARVESTERS = 14
_OF_ONE_DECK = ("subckt", "ports", "parameters")


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Several harvesters in one system, as `compare_harvesters` returns them.

    Attributes
    ----------
    scenario : Scenario
        The scenario as it was given.
    model : OutageModel
        Its system.
    scenarios : dict of str to Scenario
        The scenario of each harvester that was built from keys, by its label.
    harvesters : dict of str to ScenarioHarvester
        Each harvester, by its label.
    outage : DataFrame
        The table of `cosim.sweep` for each `harvester`.
    gaps : DataFrame
        As in `gaps.csv`: the columns of `SweepAnalysis.required` for each `harvester`, with
        `gap_db`, the input power that it needs beyond the first one.
    monte_carlo : DataFrame
        As in `SweepAnalysis`, for each `harvester`.
    warnings : tuple of str
        Reasons to doubt the results.
    """

    scenario: Scenario
    model: OutageModel
    scenarios: dict[str, Scenario]
    harvesters: dict[str, ScenarioHarvester]
    outage: pd.DataFrame
    gaps: pd.DataFrame
    monte_carlo: pd.DataFrame
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html


def _with_harvester(scenario: Scenario, source: str) -> Scenario:
    changed = scenario.with_overrides({f"harvester.{source_key(source)}": source})
    if changed.harvester.circuit == scenario.harvester.circuit:
        return changed
    # These keys describe the scenario's own deck, and no other.
    kept = {
        key: value
        for key, value in changed.settings(exclude_defaults=True).items()
        if not (key[0] == "harvester" and key[1] in _OF_ONE_DECK)
    }
    return Scenario.model_validate(nest(kept))


def _labelled(sources: Sequence[Source] | Mapping[str, Source]) -> dict[str, Source]:
    if isinstance(sources, Mapping):
        return dict(sources)
    unique = list(dict.fromkeys(one if callable(one) else str(one) for one in sources))
    names = [as_harvester(one).name if callable(one) else one for one in unique]
    short = [Path(name).name for name in names]
    numbered = [f"{name} {number}" for number, name in enumerate(names, 1)]
    labels = next(each for each in (short, names, numbered) if len(set(each)) == len(unique))
    return dict(zip(labels, unique, strict=True))


@accepts_runner
def compare_harvesters(
    scenario: Scenario | System,
    sources: Sequence[Source] | Mapping[str, Source],
    *,
    harvester: OfPower | None = None,
    targets: Sequence[float] = TARGETS,
    blocks: int = BLOCKS,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Comparison:
    """Put each of several harvesters in the place of the scenario's, and compare their outage.

    Circuits keep the scenario's converter and bench, while a table counts as usable output. To
    compare a circuit with a bare measured rectifier, set `harvester.converter = 1`.

    Parameters
    ----------
    scenario : Scenario or System
        The system to power. It may sweep only the power.
    sources : sequence or mapping
        Up to 14 built-in rectifiers, SPICE files, tables or functions. In a mapping each has its
        label. A single one is compared with the scenario's own harvester.
    harvester : callable, optional
        What a single source is compared with, in place of the scenario's `[harvester]`.
    targets : sequence of float
        The outage probabilities at which to compare the input powers needed.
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
    Comparison

    Examples
    --------
    >>> import cosim
    >>> sources = {"half": lambda rf_w: rf_w / 2, "quarter": lambda rf_w: rf_w / 4}
    >>> found = cosim.compare_harvesters(cosim.Scenario(), sources, targets=[0.1], blocks=0, jobs=1)
    >>> found.gaps.gap_db.round(1).tolist()
    [0.0, 0.0, 3.0, 3.0]
    """
    scenario, targets = as_scenario(scenario), checked_targets(targets)
    runner, labelled = Runner(jobs, cache, progress), _labelled(sources)
    if not 0 < len(labelled) <= MAX_HARVESTERS:
        raise InputError(
            f"a comparison takes 1 to {MAX_HARVESTERS} harvesters, got {len(labelled)}"
        )
    if axes := scenario.sweep.other_axes:
        raise InputError(f"harvesters are compared against power alone: remove sweep.{min(axes)}")
    chosen: dict[str, Scenario | OfPower] = {}
    if len(labelled) == 1:
        chosen["scenario"] = scenario if harvester is None else harvester
    for label, source in labelled.items():
        chosen[label] = source if callable(source) else _with_harvester(scenario, str(source))
    scenarios = {label: one for label, one in chosen.items() if isinstance(one, Scenario)}
    # Tables first, since a fault in one shows at once.
    order = sorted(scenarios, key=lambda label: scenarios[label].harvester.model == "circuit")
    found = runner.drive(lambda label: build_harvester(scenarios[label], runner), order)
    built = dict(zip(order, found, strict=True))
    built = {k: built[k] if isinstance(v, Scenario) else as_harvester(v) for k, v in chosen.items()}
    model = scenario.outage_model(precision=precision, seed=seed, runner=runner)

    def analyse(label: str) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        one = built[label]
        rows = scenario_table(scenario, one, model)
        needs = needs_of(scenario, model, one, targets)
        rng = np.random.default_rng(seed)
        return rows, needs, monte_carlo_check(model, one, rows, blocks, rng, runner)

    results = zip(*runner.map(analyse, list(built), "Computing outage"), strict=True)
    outage, needs, checks = (dict(zip(built, frames, strict=True)) for frames in results)
    warnings = []
    for label, one in built.items():
        gap_db = needs[label].input_dbm - next(iter(needs.values())).input_dbm
        needs[label].insert(3, "gap_db", gap_db)
        doubts = [*harvester_warnings(scenario, one), *model.warnings(one, outage[label])]
        doubts += required_warnings(one, needs[label])
        doubts += [DISAGREES] * bool(len(checks[label]) and not checks[label].agrees.all())
        warnings += [f"{label}: {doubt}" for doubt in doubts]
    keys = [one.harvester for one in scenarios.values()]
    if any(k.model == "table" for k in keys) and any(
        k.model == "circuit" and k.converter not in (None, 1) for k in keys
    ):
        warnings.append(
            "The circuits pay for a converter, and a table counts as usable output. If it is of a "
            "bare rectifier, set harvester.converter = 1 to compare like with like."
        )

    def stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(frames, names=["harvester"]).reset_index(level=0).reset_index(drop=True)

    return Comparison(
        scenario=scenario,
        model=model,
        scenarios=scenarios,
        harvesters=built,
        outage=stacked(outage),
        gaps=stacked(needs),
        monte_carlo=stacked(checks),
        warnings=tuple(warnings),
    )
