"""The report of `cosim sweep --compare`."""

from collections.abc import Iterator

from cosim.sweeping.comparison import Comparison
from cosim.wording import percent
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.sweep import findings
from studies.sweep.report import record, settings_table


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
    report.section("Outage", run.plot("outage", "sweep", comparison, caption), check)
    caption = "Usable DC output over the RF power available."
    report.section("Harvesters", run.plot("harvester", "efficiency", comparison, caption))
    assumed = [line for one in comparison.scenarios.values() for line in findings.assumptions(one)]
    report.section("What is assumed ideal", list(dict.fromkeys(assumed)))
    report.section("Scenario", settings_table(run.settings, "Every key in force"))
    first = Table(table.frame[table.frame.User == comparison.model.users[0]], formats=table.formats)
    run.summary += [first, *verdicts, *filter(None, [check])]
