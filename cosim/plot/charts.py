"""A system's own charts: a panel of lines, or a map, for each column of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import FuncFormatter, ScalarFormatter

from cosim.errors import InputError
from cosim.outages.model import Chart
from cosim.plot.axes import GivenAxes, Panels, legend, several
from cosim.plot.checks import is_a, require, require_columns
from cosim.plot.panels import (
    LINE_STYLES,
    LOWEST_OUTAGE,
    MEAN_POWER,
    axis_scale,
    literal,
    outage_axis,
    prefixed_unit,
    size,
)

if TYPE_CHECKING:
    from cosim.sweeping.analysis import SweepAnalysis

ROW_HEIGHT_IN = 3.1
_DASHES = {-1: "solid", -2: "dashed", -3: "dotted", -4: "dashdot", -5: "solid"}
"""The contours, by the outage's power of ten."""
_LABELS = {
    "input_dbm": MEAN_POWER,
    "source_dbm": "Source power (dBm)",
    "rate_bps_hz": "Rate (bit/s/Hz)",
    "dc_power_w": "Net DC power (W)",
    "x_m": "x (m)",
    "y_m": "y (m)",
    "outage_read": "Probability of no read",
}


def _label(chart: Chart, column: str) -> str:
    return literal(chart.labels.get(column) or _LABELS.get(column, column))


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
        label = literal(value) if is_named else chart.by and literal(f"{chart.by} = {value:g}")
        style = LINE_STYLES[index % len(LINE_STYLES)] if is_named else "-"
        values = rows[column].clip(lower=1e-99) if is_outage else rows[column]
        marker = "." * (len(rows) < 15)
        if len(rows) == 1:  # A line of no length would not show, least of all on the frame.
            style, marker = "", "o"
            axes.set_xmargin(0.03)
        (line,) = axes.plot(rows[chart.x], values, linestyle=style, marker=marker, label=label)
        if f"{column}_low" in rows:
            ends = rows[f"{column}_low"].clip(lower=1e-99), rows[f"{column}_high"]
            axes.fill_between(rows[chart.x], *ends, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set(xscale=_scale(chart, chart.x), xlabel=_label(chart, chart.x))
    axes.set_ylabel(_label(chart, column))
    if axes.get_xscale() == "linear":
        axes.locator_params("x", nbins=7)
    if is_outage:
        outage_axis(axes, _outages(chart))
    elif column in chart.logarithmic and table[column].between(0, np.inf, "neither").any():
        axes.set_yscale("log")
    elif not table[column].min() < 0:
        # A column may be empty, as the time to a first packet that never comes is.
        top = axes.dataLim.ymax
        axes.set_ylim(0, 1.05 * top if 0 < top < np.inf else 1)
        if 0 < top < 1e-3:
            prefixed_unit(axes, top)
        elif isinstance(axes.yaxis.get_major_formatter(), FuncFormatter):
            # An earlier result on these axes was small, and the label has lost its prefix.
            axes.yaxis.set_major_formatter(ScalarFormatter())


def _ink_on(background: np.ndarray) -> str:
    """Black or white, whichever shows on an RGB colour."""
    return "k" if background[:3] @ (0.299, 0.587, 0.114) > 0.45 else "w"


def _is_floor(chart: Chart) -> bool:
    return bool(chart.marks) or (chart.x, chart.y) == ("x_m", "y_m")


def _is_long_floor(chart: Chart) -> bool:
    if not (chart.y and _is_floor(chart)):
        return False
    return bool(np.ptp(chart.table[chart.x]) > 1.5 * np.ptp(chart.table[chart.y]))


def _map(axes: Axes, chart: Chart, y: str, column: str) -> None:
    table = chart.table.pivot_table(index=y, columns=chart.x, values=column, dropna=False)
    places, style = (table.columns, table.index), dict[str, Any](rasterized=True)
    if is_outage := column.startswith("outage"):
        lowest = min(max(_outages(chart).min(), LOWEST_OUTAGE), 0.1)
        table, style = table.clip(lower=1e-99), style | {"norm": LogNorm(lowest, 1, clip=True)}
    axes.grid(False)
    axes.set(xscale=_scale(chart, chart.x), yscale=_scale(chart, y))
    mesh = axes.pcolormesh(*places, table, cmap="viridis_r" if is_outage else "viridis", **style)
    # A floor is drawn to scale, and an inset bar keeps to its height.
    place: dict[str, Any] = {"ax": axes}
    if _is_floor(chart):
        place["cax"] = axes.inset_axes((1.03, 0, 0.03, 1))
        axes.set_aspect("equal")
    bar = axes.figure.colorbar(mesh, label=_label(chart, column), **place)
    levels = [p for p in sorted(_DASHES) if table.min(axis=None) < 10**p < table.max(axis=None)]
    if is_outage and levels:
        # Contours crowd where outage is steep, so the colour bar names them.
        inks = [_ink_on(mesh.to_rgba(np.array([10.0**power]))[0]) for power in levels]
        dashes = [_DASHES[power] for power in levels]
        axes.contour(
            *places, np.log10(table), levels, colors=inks, linestyles=dashes, linewidths=0.9
        )
        for power, ink, dash in zip(levels, inks, dashes, strict=True):
            bar.ax.axhline(10.0**power, color=ink, linestyle=dash, linewidth=0.9)
    if chart.marks:
        label = "Reader" if column == "outage_read" else None
        axes.plot(*zip(*chart.marks, strict=True), "^r", markersize=size(0.8), label=label)
    axes.set(xlabel=_label(chart, chart.x), ylabel=_label(chart, y))
    axes.set(xlim=table.columns[[0, -1]], ylim=table.index[[0, -1]])


def _named(analysis: "SweepAnalysis", name: str | None) -> Chart:
    names = []
    for one in analysis.model.charts(analysis.harvester, analysis.outage):
        if one.panels and name in (None, one.name):
            return one
        names += [one.name] * bool(one.panels)
    others = f"it has {', '.join(names)}" if names else "it has none"
    raise InputError(f"this sweep's system has no chart{f' {name}' * bool(name)}: {others}")


def chart(
    source: "Chart | SweepAnalysis", axes: GivenAxes = None, *, name: str | None = None
) -> Panels:
    """Draw one of a system's own charts, as lines or as a map.

    Parameters
    ----------
    source : Chart or SweepAnalysis
        A chart, or the result of `cosim.analyse_sweep`.
    axes : array of matplotlib.axes.Axes, optional
        One for each of the chart's `panels`. By default those of a new pyplot figure.
    name : str, optional
        Which of the sweep's charts: `"region"` for SWIPT, `"allocation"` for a wireless-powered
        network, and `"reflection"` or `"coverage"` for backscatter. By default its first.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    require(source, "cosim.analyse_sweep", "SweepAnalysis", "Chart")
    own = source if isinstance(source, Chart) else _named(source, name)
    if not own.panels:
        raise InputError("this chart is a table: its panels name no column to draw")
    require_columns(own.table, "its system", filter(None, [own.x, own.y, own.by, *own.panels]))
    panels = several(axes, len(own.panels), row_height_in=ROW_HEIGHT_IN, wide=_is_long_floor(own))
    for ax, column in zip(panels, own.panels, strict=True):
        if own.y is None:
            _lines(ax, own, column)
        else:
            _map(ax, own, own.y, column)
    legend(panels)
    return panels


def rate_energy(source: "SweepAnalysis | pd.DataFrame", ax: Axes | None = None) -> Axes:
    """Draw the rate-energy region of each SWIPT receiver: the mean DC power against the mean rate.

    Parameters
    ----------
    source : SweepAnalysis or DataFrame
        From `cosim.analyse_sweep` for the system `"swipt"`, whose `swipt.region_dbm` sets the
        input power. Or the table of `region.csv`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if is_a(source, "SweepAnalysis"):
        return chart(source, ax, name="region")[0]  # type: ignore[arg-type]
    require(source, "cosim.analyse_sweep", "SweepAnalysis", "DataFrame")
    region = Chart(table=source, x="rate_bps_hz", by="protocol", panels=("dc_power_w",))  # type: ignore[arg-type]
    return chart(region, ax)[0]


def coverage(
    source: "pd.DataFrame | SweepAnalysis",
    ax: Axes | None = None,
    *,
    readers: Sequence[tuple[float, float]] | None = None,
) -> Axes:
    """Map the probability that no reader reads a backscatter tag, over the floor of a hall.

    Parameters
    ----------
    source : DataFrame or SweepAnalysis
        From `cosim.coverage`, or from `cosim.analyse_sweep` for a scenario with a `[hall]`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    readers : sequence of (float, float), optional
        The places to mark, in metres, such as `scenario.hall.readers()`. By default a sweep's
        readers are marked, and a table has no marks.

    Returns
    -------
    matplotlib.axes.Axes
        Drawn to scale. The colour bar names the contours, which are at powers of ten.
    """
    if isinstance(source, pd.DataFrame):
        require_columns(source, "cosim.coverage", ("x_m", "y_m", "outage_read"))
        own = Chart(table=source, x="x_m", y="y_m", panels=("outage_read",))
    else:
        require(source, "cosim.coverage or cosim.analyse_sweep", "DataFrame", "SweepAnalysis")
        own = _named(source, "coverage")
    if readers is not None:
        own = replace(own, marks=tuple((x_m, y_m) for x_m, y_m in readers))
    return chart(own, ax)[0]
