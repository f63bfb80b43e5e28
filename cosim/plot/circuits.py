"""A rectifier from inside: waveforms, spectra, Smith charts and the map of load and power."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cosim.circuits.conditions import condition_columns, describe
from cosim.errors import InputError
from cosim.plot.axes import given_or_new
from cosim.plot.checks import require, require_columns
from cosim.plot.panels import (
    AVAILABLE_POWER,
    colour,
    evenly_picked,
    literal,
    share_drawn,
    size,
    width,
)

if TYPE_CHECKING:
    from cosim.circuits.inside import Inspection

_MOST_SIGNALS = 6
_MOST_CURVES = 7
_HARMONICS = 8


def _chosen(inside: "Inspection", signals: str | Sequence[str] | None) -> list[pd.Series]:
    require(inside, "cosim.inspect", "Inspection")
    if signals is None:
        signals = [name for name in inside.default_signals if name[0] == "v"][:_MOST_SIGNALS]
    return [inside.wave(name) for name in ([signals] if isinstance(signals, str) else signals)]


def _unit(waves: Sequence[pd.Series]) -> tuple[str, dict[str, float]]:
    """An axis's unit, and the factor for voltages and for currents."""
    units = dict.fromkeys({"v": "V", "i": "mA"}[str(wave.name)[0]] for wave in waves)
    return ", ".join(units), {"v": 1.0, "i": 1e3}


def _legend_above(ax: Axes, count: int) -> None:
    """Inside the panel, in room that is made for it over the signals."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim()))
    top = high + (high - low) * (0.03 + 0.09 * math.ceil(count / 2))
    ax.set_ylim(None, float(scale.inverted().transform(np.array([top]))[0]))
    ax.legend(ncols=2, fontsize="small", loc="upper center")


def waveforms(
    inside: "Inspection", signals: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw signals through one cycle.

    Parameters
    ----------
    inside : Inspection
        From `cosim.inspect`.
    signals : str or list of str, optional
        Such as `v(out)`, `v(a,b)` or `i(d1)`. By default the ports' and the devices' voltages.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    waves, ax = _chosen(inside, signals), given_or_new(ax)
    unit, factors = _unit(waves)
    for wave in waves:
        ax.plot(1e9 * wave.index, factors[str(wave.name)[0]] * wave, label=literal(wave.name))
    ax.set(xlabel="Time (ns)", ylabel=f"Signal ({unit})")
    _legend_above(ax, len(waves))
    return ax


def spectrum(
    inside: "Inspection", signals: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the peak amplitude of signals at DC and at the first eight harmonics.

    Parameters
    ----------
    inside : Inspection
        From `cosim.inspect`.
    signals : str or list of str, optional
        Such as `v(out)`, `v(a,b)` or `i(d1)`. By default the ports' and the devices' voltages.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        Voltages are in volts, and currents in milliamperes.
    """
    waves, ax = _chosen(inside, signals), given_or_new(ax)
    (unit, factors), harmonics = _unit(waves), np.arange(_HARMONICS + 1)
    bar = 0.8 / len(waves)
    for i, wave in enumerate(waves):
        lines = np.abs(np.fft.rfft(wave, norm="forward")[harmonics]) * np.where(harmonics, 2, 1)
        heights = factors[str(wave.name)[0]] * lines
        ax.bar(harmonics - 0.4 + (i + 0.5) * bar, heights, bar, label=literal(wave.name), log=True)
    highest = ax.get_ylim()[1]
    ax.set(xlabel="Harmonic", ylabel=f"Amplitude ({unit})", xticks=harmonics)
    ax.set_ylim(max(ax.get_ylim()[0], 1e-6 * highest), highest)
    _legend_above(ax, len(waves))
    return ax


def _reflections(table: pd.DataFrame, stem: str) -> np.ndarray:
    source = "cosim.harvest" if stem == "z_in" else "cosim.source_pull"
    require_columns(table, source, [f"{stem}_real_ohm", f"{stem}_imag_ohm"])
    z_ohm = table[f"{stem}_real_ohm"].to_numpy() + 1j * table[f"{stem}_imag_ohm"].to_numpy()
    return (z_ohm - 50) / (z_ohm + 50)


def _chart(ax: Axes | None) -> Axes:
    """A Smith chart about 50 Ω, unless `ax` has one already."""
    from skrf.plotting import smith as draw

    ax = given_or_new(ax)
    if not ax.patches:
        draw(ax=ax)
        for circle in ax.patches:
            circle.set(edgecolor="0.8", linewidth=0.6)
        for ohm in (10, 25, 50, 100, 250):
            ax.text((ohm - 50) / (ohm + 50), 0.02, str(ohm), size="x-small", color="0.4")
        ax.set(aspect="equal", xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
        ax.set_axis_off()
    return ax


def _beyond(heading: complex) -> dict:
    """Where a curve's end is named: past that end, so that the curve does not cross the text."""
    right, up = heading.real >= 0, heading.imag > 0
    return {
        "xytext": (3 if right else -3, 3 if up else -3),
        "textcoords": "offset points",
        "ha": "left" if right else "right",
        "va": "bottom" if up else "top",
    }


def smith(table: pd.DataFrame, ax: Axes | None = None, *, along: str | None = None) -> Axes:
    """Draw the input impedance on a Smith chart about 50 Ω, with the ends of each curve named.

    Parameters
    ----------
    table : DataFrame
        From `cosim.harvest`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    along : {"input_dbm", "frequency_hz", "load_ohm"}, optional
        What changes along a curve: by default the one with the most values.

    Returns
    -------
    matplotlib.axes.Axes
    """
    _reflections(table, "z_in")
    if not (conditions := condition_columns(table)) or along not in (None, *conditions):
        raise InputError(f"along must be one of the table's conditions {conditions}, got {along}")
    along = along or max(conditions, key=lambda name: table[name].nunique())
    others = [name for name in conditions if name != along and table[name].nunique() > 1]
    curves = [rows for _, rows in table.groupby(others)] if others else [table]
    ax, shown = _chart(ax), evenly_picked(len(curves), _MOST_CURVES)
    for i in shown:
        rows = curves[i].sort_values(along)
        s11, label = _reflections(rows, "z_in"), describe({n: rows[n].iloc[0] for n in others})
        (line,) = ax.plot(s11.real, s11.imag, ".-", markersize=size(0.5), label=literal(label))
        for end in {0, len(rows) - 1} if i == 0 else ():
            text, at = describe({along: rows[along].iloc[end]}), (s11[end].real, s11[end].imag)
            beside = _beyond(s11[end] - s11[end - 1 if end else min(1, len(s11) - 1)])
            ax.annotate(literal(text), at, size="small", color=line.get_color(), **beside)
    if others:
        ax.legend(fontsize="small", loc="lower left", title=share_drawn(len(shown), len(curves)))
    return ax


def source_pull(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw contours of PCE in per cent over the source's impedance, on a Smith chart about 50 Ω.

    Parameters
    ----------
    table : DataFrame
        From `cosim.source_pull`, with at least four impedances.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        A cross marks the best impedance that was simulated.
    """
    s11, percent, ax = _reflections(table, "source"), 100 * table["pce"].to_numpy(), _chart(ax)
    if len(table) < 4:
        raise InputError("contours need at least four impedances")
    ax.clabel(
        ax.tricontour(s11.real, s11.imag, percent, levels=6, linewidths=width(0.8)),
        fontsize="small",
    )
    best = percent.argmax()
    z_ohm = complex(*table[["source_real_ohm", "source_imag_ohm"]].iloc[best])
    ax.plot(
        s11[best].real,
        s11[best].imag,
        "+",
        color=colour(1),
        label=f"{percent[best]:.1f} % at {z_ohm:.3g} Ω",
    )
    ax.legend(fontsize="small", loc="lower left")
    return ax


def load_map(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Map PCE over input power and load, and draw the best load at each power.

    Parameters
    ----------
    table : DataFrame
        From `cosim.harvest` with lists for `input_dbm` and `load_ohm`, and for nothing else.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    axes = ["load_ohm", "input_dbm"]
    require_columns(table, "cosim.harvest", [*axes, "pce"])
    if table.duplicated(axes).any() or table[axes].nunique().min() < 2:
        raise InputError("the table must sweep input_dbm and load_ohm, and nothing else")
    percent, ax = 100 * table.set_index(axes)["pce"].unstack(), given_or_new(ax)
    filled = ax.contourf(percent.columns, percent.index, percent, levels=12, cmap="Blues")
    ax.plot(percent.columns, percent.idxmax(), color=colour(1), label="Best load")
    ax.set(xlabel=AVAILABLE_POWER, ylabel="Load (Ω)", yscale="log")
    ax.legend(fontsize="small")
    ax.figure.colorbar(filled, ax=ax, label="PCE (%)")
    return ax
