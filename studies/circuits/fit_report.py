"""The report of `cosim fit`."""

from cosim import plot
from cosim.designing.fitting import Fit
from cosim.designing.fitting_search import LOOSEST_FACTOR, TOLERATED_RISE
from studies.frame.figures import drawn
from studies.frame.report import Report, Table
from studies.frame.run import Run

ERROR_FORMATS = dict.fromkeys(("rms_points", "mean_points", "worst_points"), ".2f")


def _findings(found: Fit) -> list[str]:
    rms = found.errors.set_index("rows").rms_points
    lines = [f"Held out: {found.held_out}."]
    if "held out" in rms:
        at_target = rms.get("held out, at_target = 1")
        lines.append(
            f"The deck predicts those rows within {rms['held out']:.2f} points of PCE (RMS)"
            + (
                "."
                if at_target is None
                else f", and those with at_target = 1 within {at_target:.2f}."
            )
        )
    if loose := found.parameters.parameter[~found.parameters.determined].tolist():
        lines.append(
            f"The data do not determine {', '.join(loose)}: do not quote the fitted values as "
            "the board's own."
        )
    return lines


def report_fit(run: Run, found: Fit, source: str) -> None:
    """Add `fitted.cir`, the tables, the figure and the report to `run`."""
    run.warnings += found.warnings
    run.files["fitted.cir"] = found.deck_text.encode(errors="replace")
    run.csv("fit.csv", found.table)
    run.csv("errors.csv", found.errors)
    run.csv("parameters.csv", found.parameters)
    errors = Table(found.errors, "Simulated less measured, in points of PCE", ERROR_FORMATS)
    findings = _findings(found)
    run.report = Report(f"{found.name} fitted to {source}")
    run.report.section(
        "Result",
        findings,
        errors,
        run.figure("fit", drawn(plot.fit, found), "The fitted deck beside the measurements."),
    )
    run.report.section(
        "Parameters",
        Table(found.parameters),
        "From low to high is how far a value can move, with the others refitted, before the RMS "
        f"error rises by {100 * TOLERATED_RISE:g} %, judged by the slopes at the fit. It is "
        f"determined if that is within a factor of {LOOSEST_FACTOR:g} and it is inside its range.",
    )
    run.summary += [Table(found.parameters[["parameter", "start", "fitted", "note"]]), errors]
    run.summary += findings
