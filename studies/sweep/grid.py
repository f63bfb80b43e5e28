"""The report of a sweep over other keys than the input power."""

from typing import Any

from cosim.sweeping.grid import GridAnalysis
from cosim.wording import percent
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.sweep import findings
from studies.sweep.report import circuit_picture, record, settings_table


def _best_points(analysis: GridAnalysis) -> list[str]:
    frame = analysis.outage

    def where(row: Any) -> str:
        return " and ".join(f"{name} = {frame[name][row]:g}" for name in analysis.axes)

    worse, users = frame[analysis.model.columns].max(axis=1), analysis.model.users
    throughput = frame.get("throughput_bps_hz")
    if worse.min() > 0.999 and (throughput is None or throughput.max() < 1e-3):
        return ["At every point, some user is almost always in outage."]
    whose = "The worse user's outage" if users[1:] else "Outage"
    best = [f"{whose} is least, {percent(worse.min())}, at {where(worse.idxmin())}."]
    if throughput is not None:
        peak = f"{throughput.max():.3g} bit/s/Hz, with {where(throughput.idxmax())}"
        best.append(f"Throughput peaks, at {peak}.")
    return best


def present_grid(analysis: GridAnalysis, run: Run) -> None:
    """Give `run` the tables, figures, report and summary of `analysis`."""
    frame, names = analysis.outage, analysis.axes
    record(run, analysis.scenario, analysis.harvesters, analysis.warnings, analysis.monte_carlo)
    run.csv("outage.csv", frame)
    model = analysis.model
    pictures = [run.plot("outage", "sweep", analysis, "Each user's outage.")]
    if model.metrics:
        pictures.append(
            run.plot(model.metrics_name, "metrics", analysis, model.metrics_caption, ["outage.csv"])
        )
    best, check = _best_points(analysis), findings.check(analysis.monte_carlo)

    run.report = report = Report(
        f"Outage against {' and '.join(names)}",
        f"{analysis.scenario.describe()} powered by {analysis.harvesters[0].name}",
    )
    report.section("Findings", best, check)
    report.section(
        "Outage",
        *pictures,
        Table(frame.head(1000), "The values, as in outage.csv (up to 1,000 rows)", folded=True),
    )
    if len(analysis.harvesters) == 1:
        report.section("Harvester", circuit_picture(analysis.scenario, analysis.harvesters[0], run))
    report.section(
        "What is assumed ideal",
        list(findings.assumptions(analysis.scenario, analysis.harvesters[0])),
    )
    report.section("Scenario", settings_table(run.settings, "Every key in force"))
    shown = frame[[*names, *model.columns, *list(model.metrics)[:1]]]
    run.summary += [Table(shown), *best, *filter(None, [check])]
