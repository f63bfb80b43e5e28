"""The table, maps and report section of a harvesting relay's placement."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cosim import plot
from cosim.outages.model import NOTABLE_SHARE
from cosim.scenarios.model import Scenario
from cosim.systems.relay.placement import HarvestingPlacement, place_harvesting_relay
from cosim.systems.relay.planes import survey_planes
from cosim.wording import percent
from studies.frame.figures import drawn
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.optimising.scenario_file import scenario_text

EXAMPLE_NODES: dict[str, Any] = {"source": (0, 0), "far": (150, 20), "near": (120, -30)}
_ENVIRONMENTS = ("suburban", "urban", "dense-urban")
_HEADERS = {
    "chosen_by": "Model",
    "x_m": "x (m)",
    "y_m": "y (m)",
    "z_m": "z (m)",
    "promised": "Promised",
    "outage": "Outage",
    "misplaced_m": "Off (m)",
    "extra_source_db": "Cost (dB)",
}
_FORMATS = {header: ".1f" if "(" in header else ".3g" for header in _HEADERS.values()}


def example_scenario(environment: str = "suburban") -> Scenario:
    """The default harvester and relay, under a 10 W source that points 12 dBi at it."""
    hop = {"distance_m": 100, "environment": environment}
    return Scenario.model_validate(
        {
            "bandwidth_hz": 200e3,
            "noise_figure_db": 5,
            "source": {"power_dbm": 40, "antenna_gain_dbi": 12},
            "relay": hop | {"height_m": 50, "antenna_gain_dbi": 3},
            "far": hop,
            "near": hop,
        }
    )


def findings(placement: HarvestingPlacement) -> Iterator[str]:
    """Where to hover, and what the linear model's choice would cost."""
    best, *others = placement.table.to_dict("records")
    yield (
        f"The relay does best at ({best['x_m']:.1f}, {best['y_m']:.1f}) m and {best['z_m']:.1f} m "
        f"up, where it receives {best['input_dbm']:.1f} dBm and the worse user's outage is "
        f"{percent(best['outage'])}."
    )
    if math.isclose(best["overstress_probability"], NOTABLE_SHARE, rel_tol=0.01):
        yield "The devices' voltage ratings keep it from flying any nearer to the source."
    for row in others:
        cure = f"The source needs {row['extra_source_db']:.1f} dB more to make up for that."
        yield (
            f"A linear harvester at the same peak efficiency puts it {row['misplaced_m']:.1f} m "
            f"away, and promises an outage of {percent(row['promised'])}; the relay would get "
            f"{percent(row['outage'])}. "
        ) + ("No source power makes up for that." if np.isnan(row["extra_source_db"]) else cure)
    if not others:
        yield "The harvester is linear, so there is no simpler model to compare it with."


def _readable(frame: pd.DataFrame, caption: str) -> Table:
    columns = [name for name in ("environment", *_HEADERS) if name in frame]
    names = _HEADERS | {"environment": "Environment"}
    return Table(frame[columns].rename(columns=names), caption, _FORMATS)


def present(placement: HarvestingPlacement, run: Run, report: Report, quick: bool = False) -> None:
    """Add the placement's files to `run`, a section to `report`, and lines to the summary."""
    site, own = placement.site, next(iter(placement.harvesters.values()))
    run.read(own.files)
    run.warnings += placement.warnings
    limits = {"heights_m": site.heights_m, "keep_away_m": site.keep_away_m}
    run.settings["harvesting_relay"] = {**site.nodes, **limits} | placement.scenario.keys_in_force()
    survey = survey_planes(placement, run.runner, 25 if quick else 51)
    run.csv("harvesting_placement.csv", placement.table)
    run.csv("harvesting_map.csv", survey)
    run.files["harvesting_placement.toml"] = scenario_text(placement.scenario).encode()
    lines = list(findings(placement))
    table = _readable(
        placement.table,
        f"Each model's place, the worse user's outage that it promises, and that with {own.name}.",
    )
    report.section(
        "A relay that harvests its power",
        f"The source sends {site.source_dbm:g} dBm with {site.scenario.source.antenna_gain_dbi:g} "
        f"dBi towards the relay, which hovers from {site.heights_m[0]:g} to {site.heights_m[1]:g} "
        f"m up, and at least {site.keep_away_m:g} m from the source and the users. Both models "
        "keep to the same limits. `cosim sweep harvesting_placement.toml` gives the best place's "
        "figures.",
        lines,
        table,
        run.figure(
            "harvesting_map",
            drawn(plot.relay_map, placement, survey=survey),
            "The worse user's outage at the best height, and in the upright plane through the "
            "source and the best place. Marks are projected onto each plane.",
        ),
    )
    run.summary += [table, *lines]


def study(run: Run, report: Report, quick: bool) -> HarvestingPlacement:
    """Place the default relay in a suburb and, unless the run is quick, in two cities."""
    runner = run.runner
    placements = {
        name: place_harvesting_relay(
            example_scenario(name),
            **EXAMPLE_NODES,
            jobs=runner.jobs,
            cache=runner.cache,
            progress=runner.progress,
        )
        for name in _ENVIRONMENTS[: 1 if quick else None]
    }
    present(first := placements[_ENVIRONMENTS[0]], run, report, quick)
    if not quick:
        frame = pd.concat([one.table.assign(environment=n) for n, one in placements.items()])
        run.csv("harvesting_environments.csv", frame)
        caption = "The same source and users. How far the linear model errs depends on the site."
        report.section("The harvesting relay in other environments", _readable(frame, caption))
    return first
