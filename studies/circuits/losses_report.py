"""The report of `cosim losses`, whose table and figure `cosim validate` shows too."""

import pandas as pd

from cosim import plot
from netlists.power_flow import SHARES
from studies.frame.figures import drawn
from studies.frame.report import Picture, Report, Table, quantity
from studies.frame.run import Run

DEFINITIONS = [
    "reflected: the power wave that returns to the source, with the harmonics that leave the port.",
    "matching: RF power lost in the deck's resistors and lossy lines.",
    "conduction: lost in diodes and transistors while forward-biased, in resistors at DC, and in "
    "the converter's inductor and switches.",
    "leakage: lost in diodes and transistors while reverse-biased, breakdown included, and in the "
    "converter's switches at rest.",
    "gate_drive: lost in charging transistors' capacitances, and drawn by the converter's drivers.",
    "bias: taken by sources inside the deck. It is negative where they supply power.",
    "ripple: what the carrier's ripple leaves in the load, which is no DC power.",
    "accounted: what the shares take over what the source and a drained store give. No share is a "
    "remainder, but for the conduction of a converter that is not built in.",
]


def shares_table(frame: pd.DataFrame, caption: str, first: str = "input_dbm") -> Table:
    """Each share that is not zero throughout, over the available power."""
    shares = {s: frame[f"{s}_w"] / frame["input_w"] for s in SHARES if frame[f"{s}_w"].any()}
    table = pd.DataFrame({first: frame[first], **shares, "accounted": frame["accounted"]})
    return Table(table, caption, dict.fromkeys([*shares, "accounted"], ".1%"))


def stacked_figure(run: Run, frame: pd.DataFrame) -> Picture:
    return run.figure("losses", drawn(plot.losses, frame), "Where the available power goes.")


def report_losses(run: Run, name: str, frame: pd.DataFrame) -> None:
    run.warnings += frame.attrs["warnings"]
    run.read(frame.attrs["files"])
    run.csv("losses.csv", frame)
    table = shares_table(frame, "Shares of the available power; losses.csv has them in watts")
    run.summary.append(table)
    notes, load = list(DEFINITIONS), f"the converter {run.settings['converter']}"
    if "converter_loss_w" not in frame:
        load = quantity(run.settings["load_ohm"], "Ω")
    elif len(draining := frame[frame["delivered_w"] < 0]):
        notes.append(
            f"In {len(draining)} of {len(frame)} rows the converter drains the store, so the power "
            "delivered is negative. The figure's shares are then of what source and store give."
        )
    carrier = quantity(run.settings["frequency_hz"], "Hz")
    run.report = Report(f"Power budget of {name}", f"{carrier}, into {load}")
    run.report.section("Result", stacked_figure(run, frame), table)
    run.report.section("Notes", notes)
