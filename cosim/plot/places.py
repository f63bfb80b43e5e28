"""Where a relay should be: maps of throughput and of outage, and a mission in time."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from cosim.errors import InputError
from cosim.outages.model import NOTABLE_SHARE
from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.checks import require
from cosim.plot.panels import (
    colour,
    literal,
    positive_axis,
    size,
    width,
)
from cosim.runner import Runner

if TYPE_CHECKING:
    from cosim.placement.analysis import Placement
    from cosim.systems.relay.placement import HarvestingPlacement

_MARKERS = {"centroid": "P", "fixed": "X", "roaming": "D"}
_LABELS = {"x_m": "x (m)", "y_m": "y (m)", "z_m": "Height (m)", "along_m": "From the source (m)"}


def _relays(result: Any) -> "Mapping[str, Placement]":
    relays = result if isinstance(result, Mapping) and result else {"Relay": result}
    for placed in relays.values():
        require(placed, "cosim.analyse_placement", "Placement")
    return relays


def _look(index: int, name: str) -> dict[str, Any]:
    return {
        "color": colour(index + 2 if index else 1),
        "zorder": 4 - min(index, 1),
        "label": literal(name),
    }


def placement(
    result: "Placement | Mapping[str, Placement]",
    ax: Axes | None = None,
    *,
    cells: pd.DataFrame | None = None,
) -> Axes:
    """Map the throughput of a relay anywhere at its height, under the UAVs and the places chosen.

    The map is the embedded network model's, at the last time. With 20 UAVs or more it is only a
    guide away from the relay.

    Parameters
    ----------
    result : Placement or dict of Placement
        From `cosim.analyse_placement`, or several for the same UAVs by name. The first is the one
        on show.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    cells : DataFrame, optional
        The table of `map.csv`. By default it is computed.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from cosim.placement.throughput_map import throughput_map

    relays = _relays(result)
    cells = throughput_map(relays) if cells is None else cells
    ax = given_or_new(ax, 0.8 + 2.3 * min(1.4, np.ptp(cells.y_m) / np.ptp(cells.x_m)))
    plane = cells.pivot(index="y_m", columns="x_m", values="throughput_bps") / 1e6
    levels = MaxNLocator(24).tick_values(0, max(plane.to_numpy().max(), 1e-3))
    filled = ax.contourf(plane.columns, plane.index, plane, levels, cmap="viridis")
    bar = ax.inset_axes((1.03, 0, 0.04, 1))
    ax.figure.colorbar(filled, cax=bar, label="Throughput (Mbit/s)", ticks=MaxNLocator(6))
    uavs = next(iter(relays.values())).fleet.positions_m
    edged: dict[str, Any] = {"markeredgecolor": "k", "markeredgewidth": width(0.4)}
    ax.plot(uavs[..., 0], uavs[..., 1], color="w", linewidth=width(0.3), alpha=0.5)
    ax.plot(*uavs[-1, :, :2].T, "o", color="w", label="UAVs", **edged)
    for index, (name, placed) in enumerate(relays.items()):
        ax.plot(
            placed.table.x_m,
            placed.table.y_m,
            linewidth=width(0.6 if index else 1.15),
            marker=_MARKERS.get(name, "*"),
            markevery=[-1],
            markersize=size(1.25 if name in _MARKERS else 2.75),
            **edged,
            **_look(index, name),
        )
    ax.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    ax.locator_params(axis="x", nbins=4)
    ax.grid(False)
    legend([ax])
    return ax


def mission(result: "Placement | Mapping[str, Placement]", axes: GivenAxes = None) -> Panels:
    """Draw the throughput and the delay in time, for a relay that follows moving UAVs.

    Parameters
    ----------
    result : Placement or dict of Placement
        From `cosim.analyse_placement`, or several for the same UAVs by name. The first is the one
        on show.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The throughput from all UAVs, and the mean delay of the packets that arrive.
    """
    relays = _relays(result)
    if any("time_s" not in placed.table for placed in relays.values()):
        raise InputError("these UAVs do not move, so there is no mission: use cosim.plot.placement")
    throughput, delay = panels = several(axes, 2)
    for index, (name, placed) in enumerate(relays.items()):
        rows = placed.table
        throughput.plot(rows.time_s, rows.throughput_bps / 1e6, **_look(index, name))
        delay.plot(rows.time_s, rows.delay_s * 1e3, **_look(index, name))
    throughput.set(xlabel="Time (s)", ylabel="Throughput (Mbit/s)", ylim=(0, None))
    delay.set(xlabel="Time (s)", ylabel="Mean delay (ms)")
    positive_axis(delay)
    legend(panels)
    return panels


def _panel(axes: Axes, rows: pd.DataFrame, x: str, y: str, model: str, norm: LogNorm) -> Any:
    outage, stressed = (
        rows.pivot(index=y, columns=x, values=column)
        for column in (f"outage_{model}", "overstress_probability")
    )
    places = outage.columns, outage.index
    mesh = axes.pcolormesh(
        *places, outage.clip(lower=norm.vmin), cmap="viridis_r", norm=norm, rasterized=True
    )
    if (stressed > NOTABLE_SHARE).any(axis=None):
        logs, levels = np.log10(stressed.clip(lower=1e-12)), [math.log10(NOTABLE_SHARE), 1]
        area = axes.contourf(*places, logs, levels, colors=["#ffffff70"], hatches=["////"])
        area.set_edgecolor("0.3")
        area.set_linewidth(0)
        axes.fill([], [], color="0.3", fill=False, hatch="////", label="Over-stressed", linewidth=0)
    axes.grid(False)
    axes.set(xlim=outage.columns[[0, -1]], ylim=(outage.index[0] * (y != "z_m"), outage.index[-1]))
    return mesh


def relay_map(
    result: "HarvestingPlacement", axes: GivenAxes = None, *, survey: pd.DataFrame | None = None
) -> Panels:
    """Map the worse user's outage wherever a harvesting relay might hover.

    Parameters
    ----------
    result : HarvestingPlacement
        From `cosim.place_harvesting_relay`.
    axes : array of matplotlib.axes.Axes, optional
        Four: half as many for a linear harvester, and half as many at a fixed height. By default
        those of a new pyplot figure.
    survey : DataFrame, optional
        The table of `harvesting_map.csv`. By default it is computed, at 25 by 25 places in each
        plane.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The level plane at the best height, by the harvester and by its linear model, and then the
        upright plane through the source and the best place. Marks are projected onto each plane.
    """
    from cosim.systems.relay.planes import section, survey_planes

    require(result, "cosim.place_harvesting_relay", "HarvestingPlacement")
    survey = survey_planes(result, Runner(), 25) if survey is None else survey
    models, planes = list(result.harvesters), list(survey.plane.unique())
    panels = several(axes, len(models) * len(planes), across=len(models), row_height_in=2.7)
    origin, ahead = section(result)
    source, *users = result.site.nodes.values()
    chosen = result.table[["x_m", "y_m", "z_m"]].to_numpy()
    marks: list[tuple] = [("Source", "s", "w", [source]), ("Users", "^", "w", users)]
    marks += [
        ("Best place", "*", colour(1), chosen[:1]),
        ("Linear model's", "X", colour(3), chosen[1:]),
    ]
    edged = {"markeredgecolor": "k", "markeredgewidth": width(0.45), "clip_on": False, "zorder": 5}
    for column, model in enumerate(models):
        own = list(panels[column :: len(models)])
        norm = LogNorm(np.clip(survey[f"outage_{model}"].min(), 1e-12, 0.1), 1)
        for ax, plane in zip(own, planes, strict=True):
            x, y = ("x_m", "y_m") if plane == "level" else ("along_m", "z_m")
            mesh = _panel(ax, survey[survey.plane == plane], x, y, model, norm)
            for label, marker, tint, places in marks:
                if len(at := np.array(places)):
                    side = (at[:, :2] - origin) @ ahead, at[:, 2]
                    shown, points = (
                        at[:, :2].T if plane == "level" else side,
                        size(2.5 if marker == "*" else 1.5),
                    )
                    ax.plot(*shown, marker, color=tint, label=label, markersize=points, **edged)
            ax.set(xlabel=_LABELS[x], ylabel=_LABELS[y])
        own[0].set_aspect("equal")
        own[0].set_title(f"{model.capitalize()} model, at {chosen[0, 2]:.0f} m")
        own[0].figure.colorbar(mesh, ax=own, label="Worse user's outage", aspect=20 * len(planes))
    legend(panels)
    return panels
