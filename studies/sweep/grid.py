"""The figures and report of a sweep over other keys than the input power."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from cosim.outage.grid import GridAnalysis
from link.relay.outage import USERS
from studies.frame.figures import new_figure
from studies.frame.panels import LOWEST_OUTAGE, axis_scale, outage_axis, shared_legend
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.sweep import findings
from studies.sweep.report import circuit_picture, record, settings_table

_MOST_LINES = 7
_DASHES = {-1: "solid", -2: "dashed", -3: "dotted", -4: "dashdot", -5: "solid"}
"""The contours, by the outage's power of ten."""
_LABELS = {
    "input_dbm": "Mean input power (dBm)",
    "source_dbm": "Source power (dBm)",
    "throughput_bps_hz": "Throughput (bit/s/Hz)",
    "bps_hz_per_input_w": "Energy efficiency (bit/s/Hz per input watt)",
    "bits_per_source_j": "Energy efficiency (bits per source joule)",
    **{f"outage_{user}": f"{user.capitalize()} user's outage" for user in USERS},
}


def _lines(axes: Axes, frame: pd.DataFrame, x: str, by: str | None, column: str) -> None:
    for value, rows in frame.sort_values(x).groupby(by) if by else [(0, frame.sort_values(x))]:
        label = f"{by} = {value:g}" if by else None
        axes.plot(
            rows[x], rows[column].clip(lower=1e-99), marker="." * (len(rows) < 15), label=label
        )
    axes.set(xscale=axis_scale(frame[x]), xlabel=_LABELS.get(x, x), ylabel=_LABELS[column])


def _ink(background: np.ndarray) -> str:
    """Black or white, whichever shows on an RGB colour."""
    return "k" if background[:3] @ (0.299, 0.587, 0.114) > 0.45 else "w"


def _map(figure: Figure, axes: Axes, frame: pd.DataFrame, x: str, y: str, column: str) -> None:
    table = frame.pivot_table(index=y, columns=x, values=column)
    places, style = (table.columns, table.index), dict[str, Any](rasterized=True)
    if is_outage := column.startswith("outage"):
        lowest = min(max(frame[["outage_far", "outage_near"]].to_numpy().min(), LOWEST_OUTAGE), 0.1)
        table, style = table.clip(lower=1e-99), style | {"norm": LogNorm(lowest, 1, clip=True)}
    axes.grid(False)
    axes.set(xscale=axis_scale(frame[x]), yscale=axis_scale(frame[y]))
    mesh = axes.pcolormesh(*places, table, cmap="viridis_r" if is_outage else "viridis", **style)
    bar = figure.colorbar(mesh, ax=axes, label=_LABELS[column])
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
    axes.set(xlabel=_LABELS.get(x, x), ylabel=_LABELS.get(y, y))
    axes.set(xlim=table.columns[[0, -1]], ylim=table.index[[0, -1]])


def grid_figure(frame: pd.DataFrame, names: tuple[str, ...], columns: list[str]) -> Figure:
    """A panel for each of `columns`: lines, or a map where both axes have many values."""
    figure, panels = new_figure(len(columns), row_height_in=3.1)
    fewest_first = sorted(names, key=lambda name: frame[name].nunique())
    by = fewest_first[0] if len(names) > 1 else None
    for axes, column in zip(panels, columns, strict=True):
        if by and frame[by].nunique() > _MOST_LINES:
            _map(figure, axes, frame, names[1], names[0], column)
            continue
        _lines(axes, frame, fewest_first[-1], by, column)
        if column.startswith("outage"):
            outage_axis(axes, frame[columns].to_numpy())
    shared_legend(figure, panels)
    return figure


def _best_points(analysis: GridAnalysis) -> list[str]:
    frame = analysis.outage

    def where(row: Any) -> str:
        return " and ".join(f"{name} = {frame[name][row]:g}" for name in analysis.axes)

    worse, throughput = frame[["outage_far", "outage_near"]].max(axis=1), frame.throughput_bps_hz
    if worse.min() > 0.999 and throughput.max() < 1e-3:
        return ["Every user is almost always in outage, at every point."]
    return [
        f"The worse user's outage is least, {findings.percent(worse.min())}, at "
        f"{where(worse.idxmin())}.",
        f"Throughput peaks, at {throughput.max():.3g} bit/s/Hz, with {where(throughput.idxmax())}.",
    ]


def present_grid(analysis: GridAnalysis, run: Run) -> None:
    """Give `run` the tables, figures, report and summary of `analysis`."""
    frame, names = analysis.outage, analysis.axes
    record(run, analysis.scenario, analysis.harvesters, analysis.warnings, analysis.monte_carlo)
    run.csv("outage.csv", frame)
    outages = [f"outage_{user}" for user in analysis.scenario.relay_link().users]
    efficiency = "bits_per_source_j" if "bits_per_source_j" in frame else "bps_hz_per_input_w"
    outage = grid_figure(frame, names, outages)
    throughput = grid_figure(frame, names, ["throughput_bps_hz", efficiency])
    best, check = _best_points(analysis), findings.check(analysis.monte_carlo)

    run.report = report = Report(
        f"Outage against {' and '.join(names)}",
        f"{findings.relay_name(analysis.scenario)} powered by {analysis.harvesters[0].name}",
    )
    report.section("Findings", best, check)
    report.section(
        "Outage",
        run.figure("outage", outage, "Each user's outage."),
        run.figure("throughput", throughput, "What the users receive, and what that costs."),
        Table(frame.head(1000), "The values, as in outage.csv (up to 1,000 rows)", folded=True),
    )
    if len(analysis.harvesters) == 1:
        report.section("Harvester", circuit_picture(analysis.scenario, run))
    report.section("What is assumed ideal", list(findings.assumptions(analysis.scenario)))
    report.section("Scenario", settings_table(run.settings, "Every key in force"))
    shown = frame[[*names, *outages, "throughput_bps_hz"]]
    run.summary += [Table(shown), *best, *filter(None, [check])]
