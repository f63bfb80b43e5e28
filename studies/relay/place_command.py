"""`cosim place --scenario`: the harvesting relay, among the three nodes of a positions file."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cosim.errors import InputError
from cosim.placement.airspace import Limits
from cosim.placement.positions import Fleet
from cosim.scenarios.model import Scenario
from cosim.systems.relay.placement import HEIGHTS_M, place_harvesting_relay
from studies.frame.report import Report
from studies.frame.run import Run
from studies.relay.placement import present

_NODES = ["source", "far", "near"]


def place_powered(
    run: Run, fleet: Fleet, limits: Limits, scenario_file: Path, overrides: Sequence[str]
) -> None:
    if fleet.positions_m.shape[:2] != (1, len(_NODES)):
        raise InputError("with --scenario, the positions are three rows: source, far and near")
    scenario = Scenario.from_file(scenario_file, overrides)
    run.read([scenario_file])
    names = [name.lower() for name in fleet.names]
    points = fleet.positions_m[0, :, : 2 + fleet.has_heights].tolist()
    nodes: dict[str, Any] = dict(
        zip(names if set(names) == set(_NODES) else _NODES, points, strict=True)
    )
    heights_m = limits.height_m or HEIGHTS_M
    placed = place_harvesting_relay(
        scenario,
        **nodes,
        heights_m=(heights_m[0], heights_m[-1]),
        keep_away_m=limits.separation_m,
        jobs=run.runner.jobs,
        cache=run.runner.cache,
        progress=run.runner.progress,
    )
    best = placed.table.head(1)
    if scenario.signal_bandwidth_hz is None:
        run.warnings.append("throughput_bps is empty, because the scenario has no bandwidth_hz.")
    throughput_bps = best.throughput_bps_hz * (scenario.signal_bandwidth_hz or math.nan)
    columns = ["x_m", "y_m", "z_m", "throughput_bps", "outage_far", "outage_near"]
    run.csv("placement.csv", best.assign(throughput_bps=throughput_bps)[columns])
    run.report = Report("Placing a harvesting relay", scenario_file.name)
    present(placed, run, run.report)
