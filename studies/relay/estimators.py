"""The figure and table that compare channel estimators on one relay link."""

from cosim import plot
from cosim.sweeping.analysis import SweepAnalysis
from cosim.tracking.comparison import EstimatorComparison, compare_estimators
from cosim.wording import percent
from studies.frame.figures import drawn
from studies.frame.report import Picture, Table
from studies.frame.run import Run


def show_estimators(comparison: EstimatorComparison, run: Run) -> tuple[Table, Picture]:
    """Write the comparison's files, and return its table and figure for a report."""
    outage, required = comparison.outage, comparison.required
    run.csv("estimators.csv", required)
    run.csv("estimator_outage.csv", outage)
    figure = drawn(plot.estimators, comparison)

    targets = required.target_outage.map(percent).str.replace(" ", "")
    needs = required.assign(need=required.user + " " + targets)
    table = needs.pivot(index="estimator", columns="need", values="input_dbm")
    table = table.loc[needs.estimator.unique(), needs.need.unique()].reset_index()
    caption = "The mean input power, in dBm, that each estimator needs; a dash where none suffices."
    return (
        Table(table, caption, dict.fromkeys(needs.need, ".2f")),
        run.figure(
            "estimators",
            figure,
            "Outage with each estimator, all on the same pilots.",
            ["estimator_outage.csv"],
        ),
    )


def estimator_section(analysis: SweepAnalysis, run: Run) -> tuple[str, Table, Picture]:
    """A section for a sweep's report: every estimator on its link."""
    targets = analysis.required.target_outage.unique().tolist()
    compared = compare_estimators(
        analysis.scenario, harvester=analysis.harvester, targets=targets, **run.runner.keywords
    )
    return "Channel estimators", *show_estimators(compared, run)
