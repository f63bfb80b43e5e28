"""A rectifier's steady state: against its conditions, over its output voltage, and its losses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cosim.circuits.conditions import describe, swept_columns
from cosim.circuits.sweeps import PARAMETER_PREFIX
from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.checks import require, require_columns
from cosim.plot.panels import AVAILABLE_POWER, colour, evenly_picked, literal, rule, share_drawn
from link.units import w_to_dbm

if TYPE_CHECKING:
    from cosim.circuits.current_surface import Surface

_MOST_CURVES = 7
# Each column's name on an axis, and the factor from the table's unit to the axis's.
_AXES = {
    "input_dbm": (AVAILABLE_POWER, 1.0),
    "frequency_hz": ("Frequency (MHz)", 1e-6),
    "load_ohm": ("Load (Ω)", 1.0),
    "temperature_c": ("Temperature (°C)", 1.0),
    "pce": ("PCE (%)", 100.0),
    "pce_absorbed": ("PCE of the absorbed power (%)", 100.0),
    "output_v": ("Output (V)", 1.0),
    "output_w": ("Output (µW)", 1e6),
    "s11_db": ("S11 (dB)", 1.0),
    "stress": ("Peak voltage / rating", 1.0),
}
# From the bottom of the stack up: each share's name in a figure, and its colour.
_SHARES = {
    "delivered": ("Delivered", "#0072b2"),
    "ripple": ("Ripple", "#56b4e9"),
    "controller": ("Controller", "#000000"),
    "gate_drive": ("Gate drive", "#cc79a7"),
    "leakage": ("Leakage", "#e69f00"),
    "conduction": ("Conduction", "#d55e00"),
    "matching": ("Matching loss", "#009e73"),
    "reflected": ("Reflected", "#bbbbbb"),
}


def _axis(column: str) -> tuple[str, float]:
    return _AXES.get(column, (literal(column.removeprefix(PARAMETER_PREFIX)), 1.0))


def harvest(
    table: pd.DataFrame,
    axes: GivenAxes = None,
    *,
    columns: str | Sequence[str] = ("pce", "output_v", "s11_db", "stress"),
) -> Panels:
    """Draw a rectifier's efficiency, output voltage, reflection and device stress.

    The condition with the most values runs along the axis, and each combination of the others has
    a curve. Of more than seven curves, seven evenly spaced ones are drawn, and the legend says so.

    Parameters
    ----------
    table : DataFrame
        From `cosim.harvest`, or `harvest.csv`.
    axes : Axes or array of matplotlib.axes.Axes, optional
        One for each of `columns`. By default those of a new pyplot figure.
    columns : str or sequence of str
        What to draw, each in a panel of its own.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        In the order of `columns`. Efficiency is in per cent, and frequency in megahertz.
    """
    columns = [columns] if isinstance(columns, str) else list(columns)
    require_columns(table, "cosim.harvest", ["input_dbm", *columns])
    swept = swept_columns(table)
    along = max(swept, key=lambda name: table[name].nunique(), default="input_dbm")
    others = [name for name in swept if name != along]
    curves = [rows for _, rows in table.groupby(others, sort=False)] if others else [table]
    shown = [curves[i].sort_values(along) for i in evenly_picked(len(curves), _MOST_CURVES)]
    names = [literal(describe({n: rows[n].iloc[0] for n in others})) for rows in shown]
    panels = several(axes, len(columns), row_height_in=2.3 if columns[2:] else 2.8)
    x_label, x_factor = _axis(along)
    for ax, column in zip(panels, columns, strict=True):
        label, factor = _axis(column)
        for rows, name in zip(shown, names, strict=True):
            x, y = x_factor * rows[along].to_numpy(), factor * rows[column].to_numpy()
            ax.plot(x, y, marker="." * (len(rows) < 25), label=name)
        ax.set(xlabel=x_label, ylabel=label)
        if table[along].min() > 0 and table[along].max() > 30 * table[along].min():
            ax.set_xscale("log")
        if column == "stress":
            ax.axhline(1, **rule())
    legend(panels, title=share_drawn(len(shown), len(curves)))
    return panels


def surface(result: "Surface", axes: GivenAxes = None) -> Panels:
    """Draw a rectifier's DC current against its output voltage, and the efficiency that follows.

    Parameters
    ----------
    result : Surface
        From `cosim.surface`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The current in microamperes at up to six powers, and a map of PCE over power and voltage
        with the maximum-power points.
    """
    require(result, "cosim.surface", "Surface")
    input_dbm, volts, amps = w_to_dbm(result.input_w), result.grid_v, result.grid_a
    curves, plane = panels = several(axes, 2)
    for i in evenly_picked(len(input_dbm), 6)[::-1]:
        curves.plot(volts[i], 1e6 * amps[i], label=f"{input_dbm[i]:.4g} dBm")
    curves.set(xlabel="Output (V)", ylabel="DC current (µA)")
    if volts[-1, -1] > 0:
        curves.set_ylim(0, 1.05e6 * np.abs(amps[volts * amps >= 0]).max(initial=1e-12))
    legend([curves])
    pce = 100 * np.maximum(amps * volts / result.input_w[:, None], 0)
    powers_dbm = np.broadcast_to(input_dbm[:, None], volts.shape)
    filled = plane.contourf(powers_dbm, volts, pce, levels=12, cmap="Blues")
    plane.plot(input_dbm, result.best(result.input_w)[0], color=colour(1), label="Maximum power")
    plane.set(xlabel=AVAILABLE_POWER, ylabel="Output (V)")
    plane.legend(loc="upper left")
    plane.figure.colorbar(filled, ax=plane, label="PCE (%)")
    return panels


def losses(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw where the available power goes, as stacked shares against that power.

    Where a converter drains its store, the shares are of what the source and the store give.

    Parameters
    ----------
    table : DataFrame
        From `cosim.losses`, or `losses.csv`. Fewer than four powers are drawn as bars.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require_columns(table, "cosim.losses", ["input_dbm", "input_w", *(f"{s}_w" for s in _SHARES)])
    table, ax = (
        table.drop_duplicates("input_dbm").sort_values("input_dbm"),
        given_or_new(ax, wide=True),
    )
    input_dbm, below = table["input_dbm"], 0 * table["input_w"]
    given_w = table["input_w"] - table["delivered_w"].clip(upper=0)
    for share, (label, tint) in _SHARES.items():
        percent = 100 * table[f"{share}_w"].clip(lower=0) / given_w
        if not percent.any():
            continue
        if len(table) < 4:
            ax.bar(input_dbm.map("{:g}".format), percent, 0.6, below, label=label, color=tint)
        else:
            ax.fill_between(input_dbm, below, below + percent, label=label, color=tint, lw=0)
            ax.margins(x=0)
        below = below + percent
    ax.set(xlabel=AVAILABLE_POWER, ylabel="Share of available power (%)")
    ax.set_ylim(0, max(100, below.max()))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), reverse=True)
    return ax
