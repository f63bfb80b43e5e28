"""The files and the report of `cosim curve`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cosim.exporting.curve import CurveFits
from cosim.wording import quantity
from link.units import to_db
from studies.frame.figures import new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run

_FORMATS = {"rms_db": ".2f", "worst_db": "+.2f", "worst_at_dbm": "g", "peak_pce": ".3g"}
_SHOWN_STEPS = 3000


def _figure(fits: CurveFits) -> Figure:
    figure, (efficiency, error) = new_figure(2)
    dbm, input_w, output_w = (fits.table[name] for name in ("input_dbm", "input_w", "output_w"))
    efficiency.plot(dbm, 100 * fits.table.pce, color="0.75", linewidth=3.5, label="harvester")
    for index, row in enumerate(fits.errors[1:].to_dict("records")):
        fitted_w = fits.formulas[row["formula"]](input_w)
        style: dict = {
            "color": f"C{index}",
            "linewidth": 1,
            "linestyle": "-" if row["is_physical"] else ":",
        }
        label = row["formula"] + ", more out than in" * (not row["is_physical"])
        efficiency.plot(dbm, 100 * fitted_w / input_w, label=label.replace("$", r"\$"), **style)
        error.plot(dbm, to_db(fitted_w / output_w.where(output_w > 0)), **style)
    reach_db = float(np.clip(1.5 * fits.errors.worst_db[1:].abs().median(), 0.1, 10))
    efficiency.set(xlabel="Available power (dBm)", ylabel="Efficiency (%)")
    efficiency.set_ylim(0, min(efficiency.get_ylim()[1], 150))
    error.set(
        xlabel="Available power (dBm)", ylabel="Over the harvester (dB)", ylim=(-reach_db, reach_db)
    )
    figure.legend(handles=efficiency.lines, loc="outside upper center", ncols=4)
    return figure


def report_curve(run: Run, fits: CurveFits, notes: Sequence[str]) -> None:
    run.warnings += fits.warnings
    run.csv("curve.csv", fits.table)
    run.csv("formulas.csv", fits.errors)
    run.files |= {
        "harvester_curve.py": fits.python.encode(),
        "harvester_curve.m": fits.matlab.encode(),
    }
    errors = Table(
        fits.errors.drop(columns=["equation", "coefficients"]),
        "Each formula over the harvester",
        _FORMATS,
    )
    run.summary.append(errors)
    run.report = Report(f"{fits.name} as formulas")
    run.report.section(
        "Fits",
        "Each formula is fitted by least squares in decibels, with the same weight at every power. "
        "Its errors hold over this range only.",
        list(notes),
        errors,
        run.figure("curve", _figure(fits), "The harvester, its formulas and their errors."),
    )
    run.report.section(
        "Coefficients",
        "P is the available RF power in watts. A polynomial's highest power comes first. "
        "harvester_curve.py and harvester_curve.m have every digit.",
        Table(fits.errors[["formula", "equation", "coefficients"]][1:]),
    )


def report_trace(run: Run, trace: pd.DataFrame) -> None:
    run.warnings += trace.attrs["warnings"]
    run.csv("trace.csv", trace)
    bare = trace[["time_s", "output_w"]].to_csv(
        sep=" ", header=False, index=False, lineterminator="\n"
    )
    run.files["trace.txt"] = bare.encode()
    figure, (panel,) = new_figure()
    shown = trace[:_SHOWN_STEPS]
    for name, label in (("input_w", "RF in"), ("output_w", "DC out")):
        panel.plot(shown.time_s, 1e6 * shown[name], linewidth=0.7, label=label)
    panel.set(xlabel="Time (s)", ylabel="Power (µW)")
    panel.legend()
    rf, dc = (quantity(trace[name].mean(), "W") for name in ("input_w", "output_w"))
    means = f"The trace's {len(trace):,} steps have a mean of {rf} in and {dc} out."
    run.summary.append(means)
    assert run.report is not None
    run.report.section("Trace", means, run.figure("trace", figure, "The start of trace.csv."))
