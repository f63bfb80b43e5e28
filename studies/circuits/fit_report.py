"""The report of `cosim fit`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.designing.fitting import Fit
from cosim.designing.fitting_search import LOOSEST_FACTOR, TOLERATED_RISE
from cosim.plot.panels import evenly_picked
from studies.frame.figures import new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run

ERROR_FORMATS = dict.fromkeys(("rms_points", "mean_points", "worst_points"), ".2f")
_SIDES = {False: ("Fitted", "0.6"), True: ("Held out", "C1")}
_MOST_CURVES = 4


def _best_load_panel(axes: Axes, table: pd.DataFrame) -> None:
    """At each power, the row with the highest measured PCE."""
    whole = table.groupby("frequency_hz").held_out.all()
    carriers_hz = whole.index[whole] if whole.any() else whole.index
    for hz in carriers_hz[evenly_picked(len(carriers_hz), _MOST_CURVES)]:
        rows = table[table.frequency_hz == hz]
        rows = rows.loc[rows.groupby("input_dbm").measured_pce.idxmax()]
        (line,) = axes.plot(rows.input_dbm, 100 * rows.simulated_pce, label=f"{hz / 1e6:g} MHz")
        axes.plot(rows.input_dbm, 100 * rows.measured_pce, ".", color=line.get_color(), ms=2.5)
    title = (
        "Held out: measured (dots) and simulated"
        if whole.any()
        else "Measured (dots) and simulated"
    )
    axes.set(title=title, xlabel="Available input power (dBm)", ylabel="PCE at the best load (%)")
    axes.legend()


def fit_figure(table: pd.DataFrame) -> Figure:
    """Curves at the best load, simulated against measured, and the error by power and frequency."""
    figure, (curves, parity, by_power, by_frequency) = new_figure(2, 2, row_height_in=2.6)
    for axes in (curves, parity, by_power, by_frequency):
        axes.set_xmargin(0.05)
    _best_load_panel(curves, table)
    for held_out, rows in table.groupby("held_out"):
        label, colour = _SIDES[bool(held_out)]
        dots: dict = {"linestyle": "", "marker": ".", "color": colour, "rasterized": True}
        dots["markersize"] = 1.5 if len(table) > 500 else 4
        parity.plot(100 * rows.measured_pce, 100 * rows.simulated_pce, label=label, **dots)
        by_power.plot(rows.input_dbm, rows.error_points, **dots)
        rms = np.sqrt((rows.error_points**2).groupby(rows.frequency_hz / 1e6).mean())
        by_frequency.plot(rms, "o", color=colour)
    parity.axline((0, 0), slope=1, color="k", linewidth=0.6)
    parity.set(xlabel="Measured PCE (%)", ylabel="Simulated PCE (%)")
    parity.legend(markerscale=4 if len(table) > 500 else 1)
    by_power.set(xlabel="Available input power (dBm)", ylabel="Simulated less measured (points)")
    by_frequency.set(xlabel="Frequency (MHz)", ylabel="RMS error (points)")
    by_frequency.set_ylim(0, 1.1 * by_frequency.get_ylim()[1])
    return figure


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
        run.figure("fit", fit_figure(found.table), "The fitted deck beside the measurements."),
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
