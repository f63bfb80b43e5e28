"""The files and the report of `cosim curve`."""

from collections.abc import Sequence

import pandas as pd

from cosim import plot
from cosim.exporting.curve import CurveFits
from cosim.wording import quantity
from studies.frame.figures import drawn
from studies.frame.report import Report, Table
from studies.frame.run import Run

_FORMATS = {"rms_db": ".2f", "worst_db": "+.2f", "worst_at_dbm": "g", "peak_pce": ".3g"}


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
        run.figure(
            "curve", drawn(plot.curve, fits), "The harvester, its formulas and their errors."
        ),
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
    figure = drawn(plot.power_trace, trace)
    rf, dc = (quantity(trace[name].mean(), "W") for name in ("input_w", "output_w"))
    means = f"The trace's {len(trace):,} steps have a mean of {rf} in and {dc} out."
    run.summary.append(means)
    assert run.report is not None
    run.report.section("Trace", means, run.figure("trace", figure, "The start of trace.csv."))
