"""Modulated carriers: their envelopes, what a rectifier makes of them, and chosen multisines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cosim.errors import InputError
from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.checks import require, require_columns
from cosim.plot.panels import (
    LINE_STYLES,
    colour,
    ink,
    literal,
    rule,
    share_drawn,
    width,
)
from cosim.wording import quantity
from link.units import to_db

if TYPE_CHECKING:
    from cosim.waveforms.design import MultisineDesign
    from link.waveforms.envelopes import Envelope

_MOST_CURVES = 8
_SHOWN_LENGTH = 16
_CONDITIONS = {
    "input_dbm": ("Mean available power", "dBm"),
    "load_ohm": ("Load", "Ω"),
    "output_f": ("Added capacitor", "F"),
    "held_v": ("Held voltage", "V"),
}


def swept_columns(table: pd.DataFrame) -> list[str]:
    """The power, and the other conditions that vary."""
    names = table.filter(list(_CONDITIONS)).columns
    return [name for name in names if name == "input_dbm" or table[name].nunique() > 1]


def waveform_gain(table: pd.DataFrame, axes: GivenAxes = None) -> Panels:
    """Draw PCE under each waveform, and its gain over an unmodulated carrier of the same power.

    The condition with the most values runs along the axis. Of more than eight curves the first
    eight are drawn, and the legend says so.

    Parameters
    ----------
    table : DataFrame
        From `cosim.harvest_waveform`, or `waveform.csv`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        PCE in per cent, and the gain in decibels.
    """
    require_columns(table, "cosim.harvest_waveform", ["waveform", "input_dbm", "pce", "gain_db"])
    swept = swept_columns(table)
    along = max(swept, key=lambda name: table[name].nunique())
    others = [name for name in swept if name != along and table[name].nunique() > 1]
    curves = [rows for _, rows in table.groupby(["waveform", *others], sort=False)]
    efficiency, gain = panels = several(axes, 2)
    for index, rows in enumerate(curves[:_MOST_CURVES]):
        rows, first = rows.sort_values(along), rows.iloc[0]
        parts = [
            f"{first[name]:g} dBm"
            if name == "input_dbm"
            else quantity(first[name], _CONDITIONS[name][1])
            for name in others
        ]
        style = {"marker": ".", "linestyle": LINE_STYLES[index // 4]}
        label = ", ".join([literal(first.waveform), *parts])
        (line,) = efficiency.plot(rows[along], 100 * rows["pce"], label=label, **style)
        gain.plot(rows[along], rows["gain_db"], color=line.get_color(), **style)
    gain.axhline(0, **rule())
    for ax, title in ((efficiency, "PCE (%)"), (gain, "Gain over a tone (dB)")):
        ax.set(xlabel="{} ({})".format(*_CONDITIONS[along]), ylabel=title)
        if along != "input_dbm" and (positive := table[along][table[along] > 0]).size > 1:
            ax.set_xscale("symlog", linthresh=positive.min())
    legend(panels, title=share_drawn(_MOST_CURVES, len(curves)))
    return panels


def envelope_table(waveforms: "Sequence[Envelope]") -> pd.DataFrame:
    """The rows of `envelopes.csv`: the `x` and `y` of each `waveform` in each `panel`."""
    levels_db, times, rows = (
        np.arange(-10, 20.1, 0.1).round(1),
        np.linspace(0, _SHOWN_LENGTH, 400),
        [],
    )
    for envelope in waveforms[:_MOST_CURVES]:
        require(envelope, "cosim.waveform", "Envelope")
        fine = envelope.resolved(4096)
        bandwidth_hz = envelope.bandwidth_hz or _SHOWN_LENGTH * fine.sample_rate_hz / 8
        at = fine.powers.argmax() + (times - _SHOWN_LENGTH / 2) / bandwidth_hz * fine.sample_rate_hz
        powers = np.interp(at, np.arange(len(fine.powers)), fine.powers, period=len(fine.powers))
        below = np.searchsorted(np.sort(to_db(fine.powers)), levels_db + 1e-9)
        shares = 1 - below / len(fine.powers)
        for panel, x, y in (("time", times, powers), ("ccdf", levels_db, shares)):
            rows.append(pd.DataFrame({"waveform": envelope.name, "panel": panel, "x": x, "y": y}))
    return pd.concat(rows)


def envelopes(
    waveforms: "Envelope | Sequence[Envelope] | pd.DataFrame", axes: GivenAxes = None
) -> Panels:
    """Draw each waveform's power around its highest peak, and the CCDF of that power.

    Parameters
    ----------
    waveforms : Envelope, sequence of Envelope or DataFrame
        From `cosim.waveform`; the first eight are drawn. Or the table of `envelopes.csv`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The power over its mean in time, and the share of the time that it is above each level.
    """
    table: Any = waveforms
    if not isinstance(table, pd.DataFrame):
        table = envelope_table(table if isinstance(table, list | tuple) and table else [table])
    require_columns(table, "cosim waveform, as envelopes.csv,", ["waveform", "panel", "x", "y"])
    in_time, tail = panels = several(axes, 2)
    # Two waveforms may share a name, so each is known by where its rows in time start.
    is_time = (table.panel == "time").to_numpy()
    for _, rows in table.groupby(np.cumsum(is_time & ~np.append(False, is_time[:-1]))):
        time, ccdf = rows[rows.panel == "time"], rows[rows.panel == "ccdf"]
        (line,) = in_time.plot(
            time.x, time.y, linewidth=width(0.7), label=literal(rows.waveform.iloc[0])
        )
        tail.semilogy(ccdf.x, ccdf.y, color=line.get_color())
    in_time.set(xlabel="Time × bandwidth", ylabel="Power over its mean")
    tail.set(xlabel="Level over the mean (dB)", ylabel="Share of time above", ylim=(1e-4, 1.5))
    tail.set_xlim(-10, min(table.x[(table.panel == "ccdf") & (table.y > 0)].max() + 1, 20))
    legend(panels)
    return panels


def _gains(ax: Axes, table: pd.DataFrame) -> None:
    for index, (name, rows) in enumerate(table.groupby("waveform", sort=False)):
        rows = rows.sort_values("input_dbm")
        # Open marks of several shapes, since two waveforms are often the same.
        marks: dict[str, Any] = {"marker": "osx+"[index % 4], "markerfacecolor": "none"}
        ax.plot(rows.input_dbm, rows.gain_db, label=literal(name), **marks, **_look(index))
    ax.set(xlabel="Power sent (dBm)", ylabel="Over the best tone (dB)", xmargin=0.05)


def _look(index: int) -> dict[str, Any]:
    return {"linestyle": ("-", ":", "--", "-.")[index % 4], "color": colour(index)}


def multisine_gain(design: "MultisineDesign | pd.DataFrame", ax: Axes | None = None) -> Axes:
    """Draw the DC output of a chosen multisine and of its rivals, over that of the best tone.

    Parameters
    ----------
    design : MultisineDesign or DataFrame
        From `cosim.design_multisine`, or its `table`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require(design, "cosim.design_multisine", "MultisineDesign", "DataFrame")
    table = design if isinstance(design, pd.DataFrame) else design.table
    require_columns(table, "cosim.design_multisine", ["waveform", "input_dbm", "gain_db"])
    _gains(ax := given_or_new(ax), table)
    legend([ax])
    return ax


def multisine(
    design: "MultisineDesign", axes: GivenAxes = None, *, input_dbm: float | None = None
) -> Panels:
    """Draw a chosen multisine beside its rivals, and the channel that it was chosen for.

    Parameters
    ----------
    design : MultisineDesign
        From `cosim.design_multisine`.
    axes : array of matplotlib.axes.Axes, optional
        Four. By default those of a new pyplot figure.
    input_dbm : float, optional
        Which of the design's powers the last two panels show. By default it is the one at which the
        chosen waveform leads by the most.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The gains of `cosim.plot.multisine_gain`, the channel at each tone, each tone's share of the
        power sent, and the received power through one period.
    """
    from cosim.waveforms.leads import lead_db

    require(design, "cosim.design_multisine", "MultisineDesign")
    table = design.table
    dbm = lead_db(table).fillna(0).idxmax() if input_dbm is None else input_dbm
    if not len(rows := table.index[table.input_dbm == dbm]):
        raise InputError(f"input_dbm must be one of {table.input_dbm.unique().tolist()}, got {dbm}")
    gain, channel, shares, in_time = panels = several(axes, 4, row_height_in=2.3)
    _gains(gain, table)
    offsets_mhz = (design.frequencies_hz - design.frequencies_hz.mean()) / 1e6
    channel.plot(offsets_mhz, to_db(np.sum(np.abs(design.channel) ** 2, axis=1)), ".-", color=ink())
    channel.set(xlabel="From the carrier (MHz)", ylabel="Channel with its beam (dB)", xmargin=0.05)
    for index, row in enumerate(rows[: table.waveform.nunique()]):
        sent = np.sum(np.abs(design.weights[row]) ** 2, axis=1)
        shares.plot(offsets_mhz, sent, marker=".", **_look(index))
        received = np.fft.fftshift(np.fft.ifft(design.received[row], 512, norm="forward"))
        in_time.plot(
            np.linspace(-0.5, 0.5, 512, endpoint=False), np.abs(received) ** 2, **_look(index)
        )
    shares.set(xlabel="From the carrier (MHz)", ylabel="Share of the power sent", xmargin=0.05)
    in_time.set(xlabel="Time × tone spacing", ylabel="Received over sent power")
    legend(panels)
    return panels
