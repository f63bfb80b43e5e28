"""A rectifier from inside: waveforms, spectra, Smith charts and the map of load and power."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.plot.axes import given_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cosim.circuits.inside import Inside

_MOST_SIGNALS = 6
_MOST_CURVES = 7
_HARMONICS = 8
_CONDITIONS = {"input_dbm": (1, "dBm"), "frequency_hz": (1e-6, "MHz"), "load_ohm": (1, "Ω")}


def _chosen(inside: "Inside", signals: str | Sequence[str] | None) -> list[pd.Series]:
    if signals is None:
        signals = [name for name in inside.usual if name[0] == "v"][:_MOST_SIGNALS]
    return [inside.wave(name) for name in ([signals] if isinstance(signals, str) else signals)]


def _unit(waves: Sequence[pd.Series]) -> tuple[str, dict[str, float]]:
    """An axis's unit, and the factor for voltages and for currents."""
    units = dict.fromkeys({"v": "V", "i": "mA"}[str(wave.name)[0]] for wave in waves)
    return ", ".join(units), {"v": 1.0, "i": 1e3}


def waveforms(
    inside: "Inside", signals: str | Sequence[str] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw signals through one cycle.

    Parameters
    ----------
    inside : Inside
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
        ax.plot(1e9 * wave.index, factors[str(wave.name)[0]] * wave, label=str(wave.name))
    ax.set(xlabel="Time (ns)", ylabel=f"Signal ({unit})")
    ax.legend(ncols=2, fontsize="small", frameon=True, edgecolor="none")
    return ax


def spectrum(
    inside: "Inside", signals: str | Sequence[str] | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the peak amplitude of signals at DC and each harmonic. See `waveforms`."""
    waves, ax = _chosen(inside, signals), given_or_new(ax)
    (unit, factors), harmonics = _unit(waves), np.arange(_HARMONICS + 1)
    width = 0.8 / len(waves)
    for i, wave in enumerate(waves):
        lines = np.abs(np.fft.rfft(wave, norm="forward")[harmonics]) * np.where(harmonics, 2, 1)
        heights = factors[str(wave.name)[0]] * lines
        ax.bar(harmonics - 0.4 + (i + 0.5) * width, heights, width, label=str(wave.name), log=True)
    highest = ax.get_ylim()[1]
    ax.set(xlabel="Harmonic", ylabel=f"Amplitude ({unit})", xticks=harmonics)
    ax.set_ylim(max(ax.get_ylim()[0], 1e-6 * highest), highest)
    ax.legend(ncols=2, fontsize="small", frameon=True, edgecolor="none")
    return ax


def _reflections(table: pd.DataFrame, stem: str) -> np.ndarray:
    if f"{stem}_real_ohm" not in table:
        raise InputError(f"the table must have the columns {stem}_real_ohm and {stem}_imag_ohm")
    z_ohm = table[f"{stem}_real_ohm"].to_numpy() + 1j * table[f"{stem}_imag_ohm"].to_numpy()
    return (z_ohm - 50) / (z_ohm + 50)


def _chart(ax: "Axes | None") -> "Axes":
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


def smith(table: pd.DataFrame, ax: "Axes | None" = None, *, along: str | None = None) -> "Axes":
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

    def said(name: str, value: float) -> str:
        factor, unit = _CONDITIONS.get(name, (1, name))
        return f"{factor * value:.4g} {unit}"

    _reflections(table, "z_in")
    conditions = [
        str(c) for c in table if c in (*_CONDITIONS, "temperature_c") or "param_" in str(c)
    ]
    along = along or max(conditions, key=lambda name: table[name].nunique())
    others = [name for name in conditions if name != along and table[name].nunique() > 1]
    curves = [rows for _, rows in table.groupby(others)] if others else [table]
    ax = _chart(ax)
    for i in np.unique(np.linspace(0, len(curves) - 1, _MOST_CURVES).round().astype(int)):
        rows = curves[i].sort_values(along)
        s11, label = _reflections(rows, "z_in"), ", ".join(said(n, rows[n].iloc[0]) for n in others)
        (line,) = ax.plot(s11.real, s11.imag, ".-", markersize=2, label=label or None)
        for end in {0, len(rows) - 1} if i == 0 else ():
            text = said(along, rows[along].iloc[end])
            ax.annotate(text, (s11[end].real, s11[end].imag), size="small", color=line.get_color())
    if others:
        ax.legend(fontsize="small", loc="lower left")
    return ax


def source_pull(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw contours of PCE in per cent over the source's impedance, from `cosim.source_pull`."""
    s11, percent, ax = _reflections(table, "source"), 100 * table["pce"].to_numpy(), _chart(ax)
    if len(table) < 4:
        raise InputError("contours need at least four impedances")
    ax.clabel(ax.tricontour(s11.real, s11.imag, percent, levels=6, linewidths=1), fontsize="small")
    best = percent.argmax()
    z_ohm = complex(*table[["source_real_ohm", "source_imag_ohm"]].iloc[best])
    ax.plot(
        s11[best].real,
        s11[best].imag,
        "+",
        color="C1",
        label=f"{percent[best]:.1f} % at {z_ohm:.3g} Ω",
    )
    ax.legend(fontsize="small", loc="lower left")
    return ax


def load_map(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw PCE over power and load, and the best load at each power, from `cosim.harvest`."""
    axes = ["load_ohm", "input_dbm"]
    if (
        not {*axes, "pce"} <= set(table)
        or table.duplicated(axes).any()
        or table[axes].nunique().min() < 2
    ):
        raise InputError("the table must sweep input_dbm and load_ohm, and nothing else")
    percent, ax = 100 * table.set_index(axes)["pce"].unstack(), given_or_new(ax)
    filled = ax.contourf(percent.columns, percent.index, percent, levels=12, cmap="Blues")
    ax.plot(percent.columns, percent.idxmax(), color="C1", label="Best load")
    ax.set(xlabel="Available input power (dBm)", ylabel="Load (Ω)", yscale="log")
    ax.legend(fontsize="small")
    ax.figure.colorbar(filled, ax=ax, label="PCE (%)")
    return ax
