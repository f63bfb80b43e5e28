"""The reports of `cosim harvest` and `cosim surface`."""

import numpy as np
import pandas as pd

from cosim.circuits.conditions import condition_columns, describe, swept_columns
from cosim.circuits.current_surface import Surface
from cosim.errors import InputError
from link.units import w_to_dbm
from netlists.linear.touchstone import touchstone_text
from studies.frame.report import Picture, Report, Table, quantity
from studies.frame.run import Run

MOST_TOUCHSTONE_FILES = 500
_MOST_REPORTED_ROWS = 500
_FORMATS = {"pce": ".2%", "pce_absorbed": ".2%", "stress": ".2f", "s11_db": ".1f", "load_ohm": "g"}
DEFINITIONS = [
    "input_dbm is the power available from the source. pce is the DC output power over it, so it "
    "counts mismatch as loss; pce_absorbed is the output over the power that enters the port.",
    "stress is the highest peak voltage of any device over its rating. Above 1, the model still "
    "gives a number but the part may not survive.",
    "s11_db is the power reflected at the carrier, against the source's own impedance.",
]


def _note_limits(run: Run, frame: pd.DataFrame) -> str:
    """Warn of the deck's slips and of over-stress, and say which engine did the work."""
    run.warnings += frame.attrs["warnings"]
    if "load_ohm" in frame and frame["output_v"].iloc[frame["pce"].argmax()] < 0:
        run.warnings.append("the output is negative; if that is a surprise, check the ports' order")
    if len(stressed := frame[frame["stress"] > 1]):
        run.warnings.append(
            f"a device is past its voltage rating in {len(stressed)} of {len(frame)} rows, from "
            f"{stressed['input_dbm'].min():g} dBm, by up to {stressed['stress'].max():.2f} times"
        )
    names = {"hb": "harmonic balance", "ngspice": "ngspice's transient"}
    counts = frame["engine"].value_counts()
    return (
        "Rows made: " + ", ".join(f"{n} by {names[str(name)]}" for name, n in counts.items()) + "."
    )


def report_harvest(run: Run, name: str, frame: pd.DataFrame, drawing: Picture | None) -> None:
    swept = swept_columns(frame)
    fixed = {
        column: frame[column].iloc[0] for column in condition_columns(frame) if column not in swept
    }
    best = frame.iloc[frame["pce"].argmax()]
    where = f", at {describe({column: best[column] for column in swept})}" if swept else ""
    output = f"{quantity(best['output_w'], 'W')} at {quantity(best['output_v'], 'V')}"
    peak = f"Peak PCE {best['pce']:.1%}: {output}{where}."
    columns = [
        *(swept or ["input_dbm"]),
        "output_v",
        "output_w",
        "pce",
        *(column for column in frame if str(column).endswith("alone_w")),
        "s11_db",
        "stress",
        "engine",
    ]
    if "alone_w" in frame:
        apart_w = best.filter(like="alone_w").sum()
        peak += (
            f" That is over all the carriers, which one at a time give {quantity(apart_w, 'W')}."
        )
    run.summary += [Table(frame[columns].iloc[:: 1 + len(frame) // 1000], formats=_FORMATS), peak]
    run.report = Report(f"Steady state of {name}", describe(fixed))
    caption = "Efficiency, output voltage, reflection and device stress in the steady state."
    run.report.section("Result", peak, run.plot("harvest", "harvest", frame, caption), drawing)
    rows = frame.drop(columns=list(fixed) if swept else []).head(_MOST_REPORTED_ROWS)
    caption = f"{len(rows)} of the {len(frame)} rows of harvest.csv"
    run.report.section(
        "Rows",
        [*DEFINITIONS, _note_limits(run, frame)],
        Table(rows, caption, _FORMATS, len(rows) > 15),
    )


def add_touchstone(run: Run, frame: pd.DataFrame) -> pd.DataFrame:
    """Write a file for each combination other than frequency, and name it in a new column."""
    others = [name for name in condition_columns(frame) if name != "frequency_hz"]
    groups = frame.groupby(others, sort=False)
    if len(groups) > MOST_TOUCHSTONE_FILES:
        raise InputError(
            f"--touchstone would write {len(groups)} files; the limit is {MOST_TOUCHSTONE_FILES}"
        )
    names = (
        [f"impedance_{n + 1}.s1p" for n in range(len(groups))]
        if len(groups) > 1
        else ["impedance.s1p"]
    )
    for name, (_, rows) in zip(names, groups, strict=True):
        z_ohm = rows["z_in_real_ohm"] + 1j * rows["z_in_imag_ohm"]
        comment = " ".join(f"{column}={rows[column].iloc[0]:g}" for column in others)
        text = touchstone_text(rows["frequency_hz"], z_ohm, f"Large-signal input at {comment}")
        run.files[name] = text.encode()
    return frame.assign(touchstone=np.array(names)[groups.ngroup()])


def report_surface(run: Run, name: str, surface: Surface) -> None:
    input_dbm = w_to_dbm(surface.input_w)
    best_v, best_w = surface.best(surface.input_w)
    with np.errstate(divide="ignore", invalid="ignore"):
        best = pd.DataFrame(
            {
                "input_dbm": input_dbm,
                "output_v": best_v,
                "output_w": best_w,
                "pce": best_w / surface.input_w,
                "load_ohm": best_v**2 / best_w,
            }
        )
    table = Table(
        best, "The maximum-power points, as in best_load.csv", _FORMATS | {"load_ohm": ".4g"}
    )
    run.csv("surface.csv", surface.table)
    run.csv("best_load.csv", best)
    run.summary.append(table)
    run.report = Report(
        f"Current surface of {name}", quantity(surface.table["frequency_hz"].iloc[0], "Hz")
    )
    caption = "DC current with the output held at each voltage, and the efficiency that follows."
    run.report.section("Result", run.plot("surface", "surface", surface, caption), table)
    run.report.section("Notes", [*DEFINITIONS, _note_limits(run, surface.table)])
