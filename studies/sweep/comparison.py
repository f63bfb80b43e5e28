"""The figures and report of `cosim sweep --compare`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from cosim.sweeping.comparison import Comparison
from cosim.wording import percent
from link.units import dbm_to_w
from studies.frame.figures import new_figure
from studies.frame.panels import outage_axis, shared_legend, shortened
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.sweep import findings
from studies.sweep.charts import panels_for
from studies.sweep.report import record, settings_table


def _style(index: int, name: str) -> dict[str, Any]:
    # The legend would leave out a label that starts with an underscore.
    label = f" {shortened(name)}"
    return {"color": f"C{index}", "linestyle": ["-", "--", "-."][index % 3], "label": label}


def _outage_figure(comparison: Comparison) -> Figure:
    frame, model = comparison.outage, comparison.model
    figure, panels = panels_for(len(model.users), sharey=True)
    for axes, user in zip(panels, model.users, strict=True):
        for index, name in enumerate(comparison.harvesters):
            rows = frame[frame.harvester == name].sort_values("input_dbm")
            outage, marker = rows[model.column(user)].clip(lower=1e-99), "o" * (len(rows) < 8)
            axes.plot(rows.input_dbm, outage, marker=marker, **_style(index, name))
        axes.set(
            title=model.title(user),
            xlabel="Mean input power (dBm)",
        )
        outage_axis(axes, frame[model.columns].to_numpy())
    panels[0].set_ylabel("Outage probability")
    shared_legend(figure, panels)
    return figure


def _efficiency_figure(comparison: Comparison) -> Figure:
    figure, (axes,) = new_figure(row_height_in=3.2)
    swept = comparison.outage.input_dbm
    input_dbm = np.linspace(swept.min() - 10, swept.max() + 10, 400)
    input_w = dbm_to_w(input_dbm)
    for index, (name, harvester) in enumerate(comparison.harvesters.items()):
        pce = harvester(input_w) / input_w
        axes.plot(input_dbm, 100 * pce, **_style(index, name))
    axes.set(xlabel="Available RF power (dBm)", ylabel="Efficiency (%)", ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _verdicts(comparison: Comparison) -> Iterator[str]:
    (first, *others), gaps = comparison.harvesters, comparison.gaps
    for name in others:
        if len(known := gaps.gap_db[gaps.harvester == name].dropna()):
            yield f"{name} needs {known.min():+.2f} to {known.max():+.2f} dB against {first}."
    for name in comparison.harvesters:
        if len(missed := gaps[(gaps.harvester == name) & gaps.input_dbm.isna()]):
            easiest = missed.sort_values("target_outage").iloc[-1]
            target = percent(easiest.target_outage)
            whom = comparison.model.label(easiest.user)
            yield f"With {name}, no power searched brings {whom} to {target}."


def present_comparison(comparison: Comparison, run: Run) -> None:
    """Give `run` the tables, figures, report and summary of `comparison`."""
    gaps, harvesters = comparison.gaps, comparison.harvesters
    record(
        run, comparison.scenario, harvesters.values(), comparison.warnings, comparison.monte_carlo
    )
    run.settings = {k: v for k, v in run.settings.items() if not k.startswith("harvester.")}
    for name, scenario in comparison.scenarios.items():
        own = scenario.keys_in_force().items()
        run.settings |= {f"{name}: {k}": v for k, v in own if k.startswith("harvester.")}
    run.csv("outage.csv", comparison.outage)
    run.csv("gaps.csv", gaps)

    headers = {"harvester": "Harvester", "user": "User", "target_outage": "Outage"}
    headers |= {"input_dbm": "Input (dBm)", "gap_db": "Gap (dB)", "range_m": "Range (m)"}
    shown = gaps.assign(target_outage=gaps.target_outage.map(percent))
    table = Table(
        shown[list(headers)].rename(columns=headers),
        "The mean input power that each outage needs, and its excess over the first harvester's.",
        {"Input (dBm)": ".2f", "Gap (dB)": "+.2f", "Range (m)": ".1f"},
    )
    verdicts, check = list(_verdicts(comparison)), findings.check(comparison.monte_carlo)
    run.report = report = Report(
        "Harvesters compared",
        f"{comparison.scenario.describe()} powered by {', '.join(harvesters)}",
    )
    report.section("Findings", verdicts, table)
    caption = f"Outage against {comparison.model.input_meaning}."
    report.section("Outage", run.figure("outage", _outage_figure(comparison), caption), check)
    caption = "Usable DC output over the RF power available."
    report.section("Harvesters", run.figure("harvester", _efficiency_figure(comparison), caption))
    assumed = [line for one in comparison.scenarios.values() for line in findings.assumptions(one)]
    report.section("What is assumed ideal", list(dict.fromkeys(assumed)))
    report.section("Scenario", settings_table(run.settings, "Every key in force"))
    first = Table(table.frame[table.frame.User == comparison.model.users[0]], formats=table.formats)
    run.summary += [first, *verdicts, *filter(None, [check])]
