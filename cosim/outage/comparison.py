"""Several harvesters on one link: their outage, and the gaps between the powers that they need."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.harvesters.build import ScenarioHarvester, build_harvester
from cosim.outage.analysis import (
    BLOCKS,
    TARGETS,
    checked_targets,
    monte_carlo_check,
    required_powers,
    sweep_warnings,
)
from cosim.outage.curves import scenario_table
from cosim.outage.targets import OutageSearch
from cosim.runner import Runner
from cosim.scenarios.harvester import TABLE_SUFFIXES
from cosim.scenarios.model import Scenario
from cosim.scenarios.reading import nest

MAX_HARVESTERS = 14
_OF_ONE_DECK = ("subckt", "ports", "parameters")


@dataclass(frozen=True, kw_only=True)
class Comparison:
    scenario: Scenario
    scenarios: dict[str, Scenario]
    harvesters: dict[str, ScenarioHarvester]
    outage: pd.DataFrame
    """As `sweep` returns it, for each `harvester`."""
    gaps: pd.DataFrame
    """As `SweepAnalysis.required`, by `harvester`, with `gap_db`: the excess over the first."""
    monte_carlo: pd.DataFrame
    warnings: tuple[str, ...]


def _with_harvester(scenario: Scenario, source: str) -> Scenario:
    key = "table" if Path(source).suffix.lower() in TABLE_SUFFIXES else "circuit"
    changed = scenario.with_overrides({f"harvester.{key}": source})
    if changed.harvester.circuit == scenario.harvester.circuit:
        return changed
    # These keys describe the scenario's own deck, and no other.
    kept = {
        key: value
        for key, value in changed.settings(exclude_defaults=True).items()
        if not (key[0] == "harvester" and key[1] in _OF_ONE_DECK)
    }
    return Scenario.model_validate(nest(kept))


def compare_harvesters(
    scenario: Scenario,
    sources: Sequence[str | Path],
    *,
    targets: Sequence[float] = TARGETS,
    blocks: int = BLOCKS,
    seed: int = 0,
    runner: Runner | None = None,
) -> Comparison:
    """Put each built-in, SPICE file or table in the place of the scenario's harvester.

    A single source is compared with the scenario's own harvester. Circuits keep the scenario's
    converter and bench.
    """
    targets, runner = checked_targets(targets), runner or Runner()
    names = list(dict.fromkeys(map(str, sources)))
    if not 0 < len(names) <= MAX_HARVESTERS:
        raise InputError(f"a comparison takes 1 to {MAX_HARVESTERS} harvesters, got {len(names)}")
    if axes := scenario.sweep.other_axes:
        raise InputError(f"harvesters are compared against power alone: remove sweep.{min(axes)}")
    short = [Path(name).name for name in names]
    labels = short if len(set(short)) == len(names) else names
    scenarios = {"scenario": scenario} if len(names) == 1 else {}
    scenarios |= {k: _with_harvester(scenario, name) for k, name in zip(labels, names, strict=True)}
    # Tables first, since a fault in one shows at once.
    order = sorted(scenarios, key=lambda label: scenarios[label].harvester.model == "circuit")
    found = runner.drive(lambda label: build_harvester(scenarios[label], runner), order)
    built = dict(zip(order, found, strict=True))

    link, highest_dbm = scenario.relay_link(), max(scenario.sweep.input_dbm)
    outage, needs, checks, warnings = {}, {}, {}, []
    for done, (label, one) in enumerate(scenarios.items()):
        runner.report("Computing outage", done, len(scenarios))
        harvester, rng = built[label], np.random.default_rng(seed)
        outage[label] = scenario_table(one, harvester)
        searches = {user: OutageSearch(link, harvester, user, highest_dbm) for user in link.users}
        needs[label] = required_powers(one, label, searches, targets).drop(columns="model")
        gap_db = needs[label].input_dbm - next(iter(needs.values())).input_dbm
        needs[label].insert(3, "gap_db", gap_db)
        checks[label] = monte_carlo_check(link, harvester, outage[label], blocks, rng)
        doubts = sweep_warnings(one, harvester, needs[label], checks[label])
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
        scenarios=scenarios,
        harvesters={label: built[label] for label in scenarios},
        outage=stacked(outage),
        gaps=stacked(needs),
        monte_carlo=stacked(checks),
        warnings=tuple(warnings),
    )
