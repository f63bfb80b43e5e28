"""The figures of the relay in time: outage, bursts, the battery, and a stretch of slots."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.plot.axes import shared_legend
from cosim.plot.panels import axis_scale, outage_axis
from cosim.systems.relay.slots.flights import SlotAnalysis
from link.storage.ledger import POLICIES
from link.units import w_to_dbm
from studies.frame.figures import new_figure


def rows_at(frame: pd.DataFrame, where: dict[str, float], free: str = "") -> pd.DataFrame:
    """The rows with the values in `where`, but any of `free`."""
    for name, value in where.items():
        frame = frame if name == free else frame[frame[name] == value]
    return frame


def line_of(analysis: SlotAnalysis) -> tuple[str, pd.DataFrame]:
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
            yield rows, {"color": f"C{index}", "label": label, "marker": marker}


def _along(axes: Axes, frame: pd.DataFrame, x: str, ylabel: str) -> None:
    xlabel = "Mean input power (dBm)" if x == "input_dbm" else x
    axes.set(xlabel=xlabel, xscale=axis_scale(frame[x]), ylabel=ylabel)
    axes.update_datalim(np.column_stack([frame[x], frame[x]]), updatey=False)
    axes.margins(x=0.04 * (frame[x].nunique() < 8))
    if axes.get_xscale() == "linear":
        axes.locator_params("x", nbins=6)


def _log_line(axes: Axes, x: pd.Series, y: pd.Series, **style: Any) -> None:
    """The axis becomes logarithmic once it has a value that it can show."""
    axes.plot(x, y := y.where((y > 0) & (y < np.inf)), **style)
    if y.notna().any():
        axes.set(yscale="log")


def outage_figure(analysis: SlotAnalysis) -> Figure:
    """Each user's outage under each policy, beside the quadrature's."""
    (x, frame), users = line_of(analysis), analysis.relay.link.users
    figure, panels = new_figure(len(users), row_height_in=3.2, sharey=True)
    for axes, user in zip(panels, users, strict=True):
        column = f"outage_{user}"
        for rows, style in _policies(frame):
            axes.plot(rows[x], rows[column].where(rows[column] > 0), **style)
            low, high = rows[f"{column}_low"].clip(lower=1e-99), rows[f"{column}_high"]
            if style["marker"]:
                axes.vlines(rows[x], low, high, color=style["color"], linewidth=0.8)
            else:
                axes.fill_between(rows[x], low, high, color=style["color"], alpha=0.2, linewidth=0)
        block = rows[f"quadrature_{user}"].clip(lower=1e-99)
        axes.plot(rows[x], block, "k:" + "x" * (len(rows) < 8), label="Quadrature, no store")
        _along(axes, frame, x, "Outage probability" * (user == "far"))
        axes.set(title=f"{user.capitalize()} user")
    outages = frame.filter(regex=f"^(outage|quadrature)_({'|'.join(users)})(_high)?$").to_numpy()
    outage_axis(panels[0], outages, lowest=1 / analysis.slots)
    shared_legend(figure, panels)
    return figure


def bursts_figure(analysis: SlotAnalysis) -> Figure:
    """The far user's mean burst, and how long its bursts are at one point."""
    x, frame = line_of(analysis)
    figure, (mean, tail) = new_figure(2, row_height_in=3.0)
    for rows, style in _policies(frame):
        _log_line(mean, rows[x], rows.mean_burst_far_s.where(rows.outage_far < 1), **style)
    _along(mean, frame, x, "Mean burst of outage (s)")
    bursts = rows_at(analysis.bursts, analysis.shown)
    for rows, style in _policies(bursts[bursts.user == "far"]):
        share = rows.bursts[::-1].cumsum()[::-1] / rows.bursts.sum()
        tail.loglog(rows.from_slots * analysis.relay.slot_s, share, **style | {"marker": "."})
    tail.set(xlabel="Length (s)", ylabel="Share of bursts at least this long")
    shared_legend(figure, [mean])
    return figure


def battery_figure(analysis: SlotAnalysis) -> Figure:
    """The harvest beside the power to hover, and the battery life that it gains."""
    x, frame = line_of(analysis)
    figure, (power, life) = new_figure(2, row_height_in=3.0)
    for rows, style in _policies(frame):
        _log_line(life, rows[x], rows.life_gained_s, **style)
    lines = {"To hover": rows.hover_w, "Harvested": rows.harvested_w}
    if (rows.policy == POLICIES[-1]).all():
        lines["The radio's need"] = rows.amplifier_w + rows.electronics_w
    for (label, watts), dashes, marker in zip(lines.items(), (":", "-", "--"), "vox", strict=False):
        line = {"color": "k", "linestyle": dashes, "marker": marker * (len(rows) < 8)}
        _log_line(power, rows[x], watts, label=label, **line)
    power.legend(loc="upper left", bbox_to_anchor=(0, 0.92))
    _along(power, frame, x, "Mean power (W)")
    _along(life, frame, x, "Battery life gained (s)")
    shared_legend(figure, [life])
    return figure


def trace_figure(analysis: SlotAnalysis) -> Figure:
    """The rectifier's input, the stored energy and the far user's failures, slot by slot."""
    figure, (received, stored, failed) = new_figure(1, 3, row_height_in=1.5)
    figure.set_figwidth(2 * figure.get_figwidth())
    labels: list[str] = []
    for rows, style in _policies(analysis.trace):
        style |= {"marker": "", "linewidth": 0.9}
        stored.plot(
            rows.time_s,
            1e9 * (rows.stored_j - analysis.relay.store.reserve_j),
            **style,
        )
        at_s = rows.time_s[rows.failed_far]
        failed.vlines(at_s, len(labels) - 0.35, len(labels) + 0.35, style["color"], linewidth=0.7)
        labels.append(style["label"])
    received.plot(rows.time_s, w_to_dbm(rows.rectifier_w), "k", linewidth=0.7)
    received.set(ylabel="RF power (dBm)")
    stored.set(ylabel="Usable store (nJ)")
    failed.set(xlabel="Time (s)", ylabel="In outage", yticks=[], ylim=(len(labels) - 0.5, -0.5))
    for axes in (received, stored, failed):
        axes.set(xlim=(0, rows.time_s.max()))
    shared_legend(figure, [stored])
    return figure
