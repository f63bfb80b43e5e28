"""What the study's parts share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cosim
from cosim.harvesters.described import ScenarioHarvester
from cosim.outages.model import Chart
from studies.frame.figures import drawn
from studies.frame.report import Report
from studies.frame.run import Run

IDEAL, BUILT_IN, BOARD = "ideal", "built-in", "measured"
BOARD_NAME = "sms7630_915mhz"
Row = dict[str, Any]

FACTORY = {
    "source": {"eirp_dbm": 39, "antenna_gain_dbi": 6, "height_m": 8},
    "backscatter": {
        "environment": "inf-dh",
        "height_m": 1.5,
        "margin_db": 3 + 4 + 0.9,
        "shadowing_db": 0,
        "reply_share": 0,
        "loss_db": 6,
        "tag_sensitivity_dbm": -36,
        "reader_sensitivity_dbm": -106,
    },
    "hall": {"length_m": 120, "width_m": 60},
}
"""That of Kota et al., with their first device."""


@dataclass(frozen=True)
class Plan:
    run: Run
    report: Report
    harvesters: Mapping[str, ScenarioHarvester]
    quick: bool
    seed: int

    def model(self, **keys: Any) -> tuple[cosim.Scenario, Any]:
        """A scenario, and its outage model."""
        scenario, precision = cosim.Scenario(**keys), 0.2 if self.quick else 0.05
        return scenario, scenario.outage_model(
            precision=precision, seed=self.seed, runner=self.run.runner
        )

    def show(self, chart: Chart, *texts: str) -> None:
        self.run.csv(f"{chart.name}.csv", chart.table)
        picture = self.run.figure(chart.name, drawn(cosim.plot.chart, chart), chart.caption)
        self.report.section(chart.heading, *texts, picture)


def row(system: str, figure: str, values: Mapping[Any, float]) -> Row:
    """A row of `changes.csv`, with a value for each harvester."""
    return {"system": system, "figure": figure, **values}
