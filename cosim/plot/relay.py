"""The relay's own figures: its slots in time, and its outage with each channel estimator."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cosim.plot.axes import GivenAxes, Panels, legend, several
from cosim.plot.checks import require
from cosim.plot.panels import (
    MEAN_POWER,
    axis_scale,
    colour,
    ink,
    outage_axis,
    positive_axis,
    width,
)
from cosim.plot.sweeps import rivals
from link.storage.ledger import POLICIES
from link.units import w_to_dbm

if TYPE_CHECKING:
    from cosim.systems.relay.slots.analysis import SlotAnalysis
    from cosim.tracking.comparison import EstimatorComparison


def rows_at(frame: pd.DataFrame, where: dict[str, float], free: str = "") -> pd.DataFrame:
    """The rows with the values in `where`, but any of `free`."""
    for name, value in where.items():
        frame = frame if name == free else frame[frame[name] == value]
    return frame


def _line_of(analysis: "SlotAnalysis") -> tuple[str, pd.DataFrame]:
    """The swept key with the most values, and the rows along it through the point shown."""
    sweep, where, table = analysis.scenario.sweep, dict(analysis.shown), analysis.table
    axes = {"input_dbm": sweep.input_dbm, **sweep.other_axes}
    x = max(axes, key=lambda name: len(axes[name]))
    if x != "input_dbm":
        # The input may follow from the other keys, so it is its rank among the powers that stays.
        rank = table.groupby([*sweep.other_axes, "policy"]).cumcount()
        table = table[rank == rank[rows_at(table, where).index[0]]]
        del where["input_dbm"]
    return x, rows_at(table, where, x).sort_values(x, kind="stable")


def _policies(frame: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    for index, policy in enumerate(POLICIES):
        if len(rows := frame[frame.policy == policy]):
            label = policy.capitalize().replace("-at-", " at ")
            marker = "os^"[index] * (len(rows) < 8)
            yield rows, {"color": colour(index), "label": label, "marker": marker}


def _along(axes: Axes, frame: pd.DataFrame, x: str, ylabel: str) -> None:
    xlabel = MEAN_POWER if x == "input_dbm" else x
    axes.set(xlabel=xlabel, xscale=axis_scale(frame[x]), ylabel=ylabel)
    axes.update_datalim(np.column_stack([frame[x], frame[x]]), updatey=False)
    axes.margins(x=0.04 * (frame[x].nunique() < 8))
    if axes.get_xscale() == "linear":
        axes.locator_params("x", nbins=6)


def _positive_line(axes: Axes, x: pd.Series, y: pd.Series, **style: Any) -> None:
    axes.plot(x, y.where((y > 0) & (y < np.inf)), **style)


def slots(analysis: "SlotAnalysis", axes: GivenAxes = None) -> Panels:
    """Draw each user's outage under each energy policy, beside that of a relay with no store.

    The swept key with the most values runs along the axis, through the point `analysis.shown`.

    Parameters
    ----------
    analysis : SlotAnalysis
        From `cosim.analyse_slots`.
    axes : array of matplotlib.axes.Axes, optional
        One for each user. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    require(analysis, "cosim.analyse_slots", "SlotAnalysis")
    (x, frame), users = _line_of(analysis), analysis.relay.link.users
    panels = several(axes, len(users), row_height_in=3.2, sharey=True)
    for ax, user in zip(panels, users, strict=True):
        column = f"outage_{user}"
        for rows, style in _policies(frame):
            ax.plot(rows[x], rows[column].where(rows[column] > 0), **style)
            low, high = rows[f"{column}_low"].clip(lower=1e-99), rows[f"{column}_high"]
            if style["marker"]:
                ax.vlines(rows[x], low, high, color=style["color"], linewidth=width(0.6))
            else:
                ax.fill_between(rows[x], low, high, color=style["color"], alpha=0.2, linewidth=0)
        block = rows[f"quadrature_{user}"].clip(lower=1e-99)
        ax.plot(
            rows[x], block, ":" + "x" * (len(rows) < 8), color=ink(), label="Quadrature, no store"
        )
        _along(ax, frame, x, "Outage probability" * (user == "far"))
        ax.set(title=f"{user.capitalize()} user")
    outages = frame.filter(regex=f"^(outage|quadrature)_({'|'.join(users)})(_high)?$").to_numpy()
    outage_axis(panels[0], outages, lowest=1 / analysis.slots)
    legend(panels)
    return panels


def bursts(analysis: "SlotAnalysis", axes: GivenAxes = None) -> Panels:
    """Draw how long the far user's bursts of outage last under each energy policy.

    The swept key with the most values runs along the axis, through the point `analysis.shown`.

    Parameters
    ----------
    analysis : SlotAnalysis
        From `cosim.analyse_slots`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The mean length of a burst, and the distribution of their lengths at `analysis.shown`.
    """
    require(analysis, "cosim.analyse_slots", "SlotAnalysis")
    x, frame = _line_of(analysis)
    mean, tail = panels = several(axes, 2, row_height_in=3.0)
    for rows, style in _policies(frame):
        _positive_line(mean, rows[x], rows.mean_burst_far_s.where(rows.outage_far < 1), **style)
    positive_axis(mean)
    _along(mean, frame, x, "Mean burst of outage (s)")
    shown = rows_at(analysis.bursts, analysis.shown)
    for rows, style in _policies(shown[shown.user == "far"]):
        share = rows.bursts[::-1].cumsum()[::-1] / rows.bursts.sum()
        tail.loglog(rows.from_slots * analysis.relay.slot_s, share, **style | {"marker": "."})
    tail.set(xlabel="Length (s)", ylabel="Share of bursts at least this long")
    legend([mean])
    return panels


def battery(analysis: "SlotAnalysis", axes: GivenAxes = None) -> Panels:
    """Draw the harvested power beside the power to hover, and the battery life that it gains.

    The swept key with the most values runs along the axis, through the point `analysis.shown`.

    Parameters
    ----------
    analysis : SlotAnalysis
        From `cosim.analyse_slots`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The powers in watts, and the life gained in seconds.
    """
    require(analysis, "cosim.analyse_slots", "SlotAnalysis")
    x, frame = _line_of(analysis)
    power, life = panels = several(axes, 2, row_height_in=3.0)
    for rows, style in _policies(frame):
        _positive_line(life, rows[x], rows.life_gained_s, **style)
    lines = {"To hover": rows.hover_w, "Harvested": rows.harvested_w}
    if (rows.policy == POLICIES[-1]).all():
        lines["The radio's need"] = rows.amplifier_w + rows.electronics_w
    for (label, watts), dashes, marker in zip(lines.items(), (":", "-", "--"), "vox", strict=False):
        line = {"color": ink(), "linestyle": dashes, "marker": marker * (len(rows) < 8)}
        _positive_line(power, rows[x], watts, label=label, **line)
    power.legend(loc="upper left", bbox_to_anchor=(0, 0.92))
    positive_axis(power)
    positive_axis(life)
    _along(power, frame, x, "Mean power (W)")
    _along(life, frame, x, "Battery life gained (s)")
    legend([life])
    return panels


def slot_trace(analysis: "SlotAnalysis", axes: GivenAxes = None) -> Panels:
    """Draw the first slots in time, at the point `analysis.shown`.

    Parameters
    ----------
    analysis : SlotAnalysis
        From `cosim.analyse_slots`.
    axes : array of matplotlib.axes.Axes, optional
        Three. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The RF power at the rectifier, the usable energy in the store, and the slots in which the
        far user is in outage under each policy.
    """
    require(analysis, "cosim.analyse_slots", "SlotAnalysis")
    received, stored, failed = panels = several(axes, 3, across=1, row_height_in=1.5, wide=True)
    labels: list[str] = []
    for rows, style in _policies(analysis.trace):
        style |= {"marker": "", "linewidth": width(0.7)}
        stored.plot(
            rows.time_s,
            1e9 * (rows.stored_j - analysis.relay.store.reserve_j),
            **style,
        )
        at_s = rows.time_s[rows.failed_far]
        failed.vlines(
            at_s, len(labels) - 0.35, len(labels) + 0.35, style["color"], linewidth=width(0.55)
        )
        labels.append(style["label"])
    received.plot(rows.time_s, w_to_dbm(rows.rectifier_w), color=ink(), linewidth=width(0.55))
    received.set(ylabel="RF power (dBm)")
    stored.set(ylabel="Usable store (nJ)")
    failed.set(xlabel="Time (s)", ylabel="In outage", yticks=[], ylim=(len(labels) - 0.5, -0.5))
    for ax in panels:
        ax.set(xlim=(0, rows.time_s.max()))
    legend([stored])
    return panels


def estimators(comparison: "EstimatorComparison", axes: GivenAxes = None) -> Panels:
    """Draw each user's outage against input power, with a line for each channel estimator.

    Parameters
    ----------
    comparison : EstimatorComparison
        From `cosim.compare_estimators`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The far user's and the near user's.
    """
    require(comparison, "cosim.compare_estimators", "EstimatorComparison")
    titles = {"outage_far": "Far user", "outage_near": "Near user"}
    return rivals(comparison.outage, "estimator", titles, axes)
