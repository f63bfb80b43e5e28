"""The default relay's outage when its source sends each waveform."""

import numpy as np
import pandas as pd

import cosim
from cosim.sweeping.curves import scenario_table
from studies.frame.figures import new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run

_TARGET = 0.01
_KINDS = ("tone", "two-tone", "multisine", "ofdm", "spatial")


def study(run: Run, report: Report, quick: bool, seed: int) -> None:
    base = cosim.Scenario().with_overrides({"sweep.input_dbm": "-26:-8:0.25"})
    if quick:
        base = base.with_overrides({"harvester.circuit": "doubler", "harvester.converter": 0.88})
    figure, (panel,) = new_figure()
    tables, needed_dbm = [], {}
    for kind in _KINDS[: 2 if quick else None]:
        drawn = {"waveform.seed": seed} if kind in ("ofdm", "spatial") else {}
        scenario = base.with_overrides({"waveform.kind": kind, **drawn})
        harvester = cosim.build_harvester(scenario, run.runner)
        tables.append(table := scenario_table(scenario, harvester).assign(waveform=kind))
        cosim.plot.outage(table[["input_dbm", "outage_far"]], panel, label=kind)
        search = scenario.outage_model().search(harvester, "far", table["input_dbm"].max())
        needed_dbm[kind] = search.window_dbm(_TARGET)[0]
    panel.set(ylabel="Far user's outage", ylim=(1e-5, 1.5))
    run.csv("outage.csv", pd.concat(tables))
    needs = pd.DataFrame({"waveform": list(needed_dbm), "input_dbm": list(needed_dbm.values())})
    needs["over_tone_db"] = np.subtract(needs["input_dbm"], needed_dbm["tone"])
    run.csv("required.csv", needs)
    formats = {"input_dbm": ".2f", "over_tone_db": "+.2f"}
    run.summary.append(shown := Table(needs, f"The power for {_TARGET:.0%} outage", formats))
    caption = (
        f"The default scenario with {base.harvester.circuit}, under waveforms 1 MHz wide. The "
        "converter is set for each waveform at the design power."
    )
    report.section("Outage", run.figure("outage", figure, caption), shown)
