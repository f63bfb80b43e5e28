"""A `Chart` as a figure: a panel of lines, or a map, for each of its columns."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from cosim.outages.model import Chart
from studies.frame.figures import COLUMN_WIDTH_IN, new_figure
from studies.frame.panels import LOWEST_OUTAGE, axis_scale, outage_axis, shared_legend

_DASHES = {-1: "solid", -2: "dashed", -3: "dotted", -4: "dashdot", -5: "solid"}
"""The contours, by the outage's power of ten."""
_LINE_STYLES = ("-", "--", "-.", ":")
_LABELS = {"input_dbm": "Mean input power (dBm)", "source_dbm": "Source power (dBm)"}


def panels_for(count: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    """A figure of that many panels, two to a row."""
    rows = math.ceil(count / 2)
    figure, panels = new_figure(min(count, 2), rows, row_height_in=3.1, sharey=sharey)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _label(chart: Chart, column: str) -> str:
    return chart.labels.get(column) or _LABELS.get(column, column)


def _scale(chart: Chart, column: str) -> str:
    return "log" if column in chart.logarithmic else axis_scale(chart.table[column])


def _outages(chart: Chart) -> np.ndarray:
    return chart.table[[name for name in chart.panels if name.startswith("outage")]].to_numpy()


def _lines(axes: Axes, chart: Chart, column: str) -> None:
    table, is_outage = chart.table, column.startswith("outage")
    is_named = chart.by is not None and not pd.api.types.is_numeric_dtype(table[chart.by])
    groups: Any = table.groupby(chart.by, sort=not is_named) if chart.by else [(None, table)]
    for index, (value, rows) in enumerate(groups):
        rows = rows.sort_values(chart.x, kind="stable")
        label = f" {value!s}" if is_named else chart.by and f"{chart.by} = {value:g}"
        style = _LINE_STYLES[index % len(_LINE_STYLES)] if is_named else "-"
        values = rows[column].clip(lower=1e-99) if is_outage else rows[column]
        (line,) = axes.plot(
            rows[chart.x], values, style, marker="." * (len(rows) < 15), label=label
        )
        if f"{column}_low" in rows:
            ends = rows[f"{column}_low"].clip(lower=1e-99), rows[f"{column}_high"]
            axes.fill_between(rows[chart.x], *ends, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set(xscale=_scale(chart, chart.x), xlabel=_label(chart, chart.x))
    axes.set_ylabel(_label(chart, column))
    if is_outage:
        outage_axis(axes, _outages(chart))
    elif column in chart.logarithmic and table[column].between(0, np.inf, "neither").any():
        axes.set_yscale("log")
    elif not table[column].min() < 0:
        # A column may be empty, as the time to a first packet that never comes is.
        top = axes.dataLim.ymax
        axes.set_ylim(0, 1.05 * top if 0 < top < np.inf else 1)


def _ink(background: np.ndarray) -> str:
    """Black or white, whichever shows on an RGB colour."""
    return "k" if background[:3] @ (0.299, 0.587, 0.114) > 0.45 else "w"


def _map(figure: Figure, axes: Axes, chart: Chart, y: str, column: str) -> None:
    table = chart.table.pivot_table(index=y, columns=chart.x, values=column, dropna=False)
    places, style = (table.columns, table.index), dict[str, Any](rasterized=True)
    if is_outage := column.startswith("outage"):
        lowest = min(max(_outages(chart).min(), LOWEST_OUTAGE), 0.1)
        table, style = table.clip(lower=1e-99), style | {"norm": LogNorm(lowest, 1, clip=True)}
    axes.grid(False)
    axes.set(xscale=_scale(chart, chart.x), yscale=_scale(chart, y))
    mesh = axes.pcolormesh(*places, table, cmap="viridis_r" if is_outage else "viridis", **style)
    bar = figure.colorbar(mesh, ax=axes, label=_label(chart, column))
    levels = [p for p in sorted(_DASHES) if table.min(axis=None) < 10**p < table.max(axis=None)]
    if is_outage and levels:
        # Contours crowd where outage is steep, so the colour bar names them.
        inks = [_ink(mesh.to_rgba(np.array([10.0**power]))[0]) for power in levels]
        dashes = [_DASHES[power] for power in levels]
        axes.contour(
            *places, np.log10(table), levels, colors=inks, linestyles=dashes, linewidths=0.9
        )
        for power, ink, dash in zip(levels, inks, dashes, strict=True):
            bar.ax.axhline(10.0**power, color=ink, linestyle=dash, linewidth=0.9)
    if chart.marks:
        axes.plot(*zip(*chart.marks, strict=True), "^", color="r", markersize=3)
        axes.set_aspect("equal")
    axes.set(xlabel=_label(chart, chart.x), ylabel=_label(chart, y))
    axes.set(xlim=table.columns[[0, -1]], ylim=table.index[[0, -1]])


def chart_figure(chart: Chart) -> Figure:
    figure, panels = panels_for(len(chart.panels))
    if chart.marks:
        figure.set_figwidth(2 * COLUMN_WIDTH_IN)
    for axes, column in zip(panels, chart.panels, strict=True):
        if chart.y is None:
            _lines(axes, chart, column)
        else:
            _map(figure, axes, chart, chart.y, column)
    shared_legend(figure, panels)
    return figure
