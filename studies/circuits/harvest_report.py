"""The reports of `cosim harvest` and `cosim surface`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cosim.circuits.current_surface import Surface
from cosim.circuits.sweeps import PARAMETER_PREFIX
from cosim.errors import InputError
from link.units import w_to_dbm
from netlists.linear.touchstone import touchstone_text
from studies.frame.figures import new_figure
from studies.frame.panels import evenly_picked
from studies.frame.report import Picture, Report, Table, quantity
from studies.frame.run import Run

MOST_TOUCHSTONE_FILES = 500
_MOST_CURVES = 7
_MOST_REPORTED_ROWS = 500
# Each condition's name on an axis, its unit, and the factor from the table's unit to the axis's.
_CONDITIONS = {
    "input_dbm": ("Available input power (dBm)", "dBm", 1.0),
    "frequency_hz": ("Frequency (MHz)", "Hz", 1e-6),
    "load_ohm": ("Load (Ω)", "Ω", 1.0),
    "temperature_c": ("Temperature (°C)", "°C", 1.0),
}
_FORMATS = {"pce": ".2%", "pce_absorbed": ".2%", "stress": ".2f", "s11_db": ".1f", "load_ohm": "g"}
DEFINITIONS = [
    "input_dbm is the power available from the source. pce is the DC output power over it, so it "
    "counts mismatch as loss; pce_absorbed is the output over the power that enters the port.",
    "stress is the highest peak voltage of any device over its rating. Above 1, the model still "
    "gives a number but the part may not survive.",
    "s11_db is the power reflected at the carrier, against the source's own impedance.",
]


def _conditions(frame: pd.DataFrame) -> list[str]:
    return [
        name for name in frame.columns if name in _CONDITIONS or name.startswith(PARAMETER_PREFIX)
    ]


def _describe(values: dict[str, float]) -> str:
    def one(name: str, value: float) -> str:
        if name not in _CONDITIONS:
            return f"{name.removeprefix(PARAMETER_PREFIX)} = {value:g}"
        unit = _CONDITIONS[name][1]
        return quantity(value, unit) if unit in ("Hz", "Ω") else f"{value:g} {unit}"

    return ", ".join(one(name, value) for name, value in values.items())


def _figure(frame: pd.DataFrame, swept: list[str]) -> tuple[Figure, str]:
    """Against the condition with the most values, with a curve for each combination of the rest."""
    along = max(swept, key=lambda name: frame[name].nunique(), default="input_dbm")
    others = [name for name in swept if name != along]
    curves = list(frame.groupby(others, sort=False)) if others else [((), frame)]
    shown = evenly_picked(len(curves), _MOST_CURVES)
    label, _, factor = _CONDITIONS.get(along, (along.removeprefix(PARAMETER_PREFIX), "", 1.0))
    figure, axes = new_figure(2, 2, row_height_in=2.3)
    panels = [
        ("pce", 100, "PCE (%)"),
        ("output_v", 1, "Output (V)"),
        ("s11_db", 1, "S11 (dB)"),
        ("stress", 1, "Peak voltage / rating"),
    ]
    for panel, (column, scale, title) in zip(axes, panels, strict=True):
        for key, rows in (curves[i] for i in shown):
            rows = rows.sort_values(along)
            name = _describe(dict(zip(others, key, strict=True)))  # type: ignore[arg-type]
            panel.plot(
                factor * rows[along],
                scale * rows[column],
                ".-" if len(rows) < 25 else "-",
                label=name,
            )
        panel.set(xlabel=label, ylabel=title)
        if frame[along].min() > 0 and frame[along].max() > 30 * frame[along].min():
            panel.set_xscale("log")
    axes[-1].axhline(1, color="0.3", linestyle=":", linewidth=0.8)
    if others:
        figure.legend(
            handles=axes[0].lines, loc="outside upper center", ncols=2 if len(others) > 1 else 4
        )
    caption = "Efficiency, output voltage, reflection and device stress in the steady state."
    return figure, caption + (
        f" {len(shown)} of {len(curves)} curves are drawn." * (len(shown) < len(curves))
    )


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
    swept = [column for column in _conditions(frame) if frame[column].nunique() > 1]
    fixed = {column: frame[column].iloc[0] for column in _conditions(frame) if column not in swept}
    best = frame.iloc[frame["pce"].argmax()]
    where = f", at {_describe({column: best[column] for column in swept})}" if swept else ""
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
    run.report = Report(f"Steady state of {name}", _describe(fixed))
    run.report.section("Result", peak, run.figure("harvest", *_figure(frame, swept)), drawing)
    rows = frame.drop(columns=list(fixed) if swept else []).head(_MOST_REPORTED_ROWS)
    caption = f"{len(rows)} of the {len(frame)} rows of harvest.csv"
    run.report.section(
        "Rows",
        [*DEFINITIONS, _note_limits(run, frame)],
        Table(rows, caption, _FORMATS, len(rows) > 15),
    )


def add_touchstone(run: Run, frame: pd.DataFrame) -> pd.DataFrame:
    """Write a file for each combination other than frequency, and name it in a new column."""
    others = [name for name in _conditions(frame) if name != "frequency_hz"]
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
    input_dbm, volts, amps = w_to_dbm(surface.input_w), surface.grid_v, surface.grid_a
    best_v, best_w = surface.best(surface.input_w)
    figure, (curves, plane) = new_figure(2)
    for i in evenly_picked(len(input_dbm), 6)[::-1]:
        curves.plot(volts[i], 1e6 * amps[i], label=f"{input_dbm[i]:.4g} dBm")
    curves.set(xlabel="Output (V)", ylabel="DC current (µA)")
    if volts[-1, -1] > 0:
        curves.set_ylim(0, 1.05e6 * np.abs(amps[volts * amps >= 0]).max(initial=1e-12))
    figure.legend(handles=curves.lines, loc="outside upper center", ncols=6)
    pce = 100 * np.maximum(amps * volts / surface.input_w[:, None], 0)
    powers_dbm = np.broadcast_to(input_dbm[:, None], volts.shape)
    filled = plane.contourf(powers_dbm, volts, pce, levels=12, cmap="Blues")
    plane.plot(input_dbm, best_v, color="C1", label="Maximum power")
    plane.set(xlabel="Available input power (dBm)", ylabel="Output (V)")
    plane.legend(loc="upper left")
    figure.colorbar(filled, label="PCE (%)")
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
    run.report.section("Result", run.figure("surface", figure, caption), table)
    run.report.section("Notes", [*DEFINITIONS, _note_limits(run, surface.table)])
