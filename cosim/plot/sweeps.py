"""The figures of a sweep: outage and the system's other measures, against power or distance."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from cosim.errors import InputError
from cosim.outages.model import NOTABLE_SHARE, Chart, OutageModel
from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.charts import ROW_HEIGHT_IN, chart
from cosim.plot.checks import is_a, require
from cosim.plot.curves import outage
from cosim.plot.harvesters import model_styles, named_style
from cosim.plot.panels import (
    LINE_STYLES,
    LOWEST_OUTAGE,
    MEAN_POWER,
    OVERSTRESS,
    colour,
    ink,
    literal,
    outage_axis,
    restyled,
    shade,
    shortened,
    size,
    width,
)
from cosim.sweeping.checks import FEWEST_FAILURES, overstressed_spans_dbm
from cosim.wording import capitalised, quantity

if TYPE_CHECKING:
    from cosim.sweeping.analysis import SweepAnalysis
    from cosim.sweeping.comparison import Comparison
    from cosim.sweeping.grid import GridAnalysis


_MOST_LINES = 7


def _source_axis(ax: Axes, analysis: "SweepAnalysis") -> None:
    if (loss_db := analysis.scenario.source_loss_db) is not None:
        ax.tick_params(top=False)
        shifts: Any = (lambda dbm: dbm + loss_db, lambda dbm: dbm - loss_db)
        ax.secondary_xaxis("top", functions=shifts).set_xlabel("Source power (dBm)")


def user_panels(axes: GivenAxes, titles: list[str]) -> Panels:
    """A panel of outage against power for each user."""
    across = 3 if len(titles) == 3 else 2
    panels = several(axes, len(titles), across=across, row_height_in=ROW_HEIGHT_IN, sharey=True)
    for ax, title in zip(panels, titles, strict=True):
        ax.set(title=literal(title), xlabel=MEAN_POWER)
        ax.xaxis.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 4, 5, 10]))
    for ax in panels[:: across if axes is None else 1]:
        ax.set_ylabel("Outage probability")
    return panels


def _curves(analysis: "SweepAnalysis", input_dbm: np.ndarray) -> dict[str, pd.DataFrame]:
    """Each model's outage: at `input_dbm` where it is exact, and else at the swept powers."""
    kind = analysis.harvester.kind
    if not analysis.model.is_exact:
        swept = {str(k): rows for k, rows in analysis.comparison.groupby("model", sort=False)}
        return {k: v.sort_values("input_dbm") for k, v in (swept | {kind: analysis.outage}).items()}
    return {
        name: pd.DataFrame({"input_dbm": input_dbm} | analysis.model.outage_columns(one, input_dbm))
        for name, one in ({kind: analysis.harvester} | analysis.simple_models).items()
    }


def _monte_carlo(ax: Axes, check: pd.DataFrame, user: str) -> None:
    seen = check[(check.user == user) & (check.failures >= FEWEST_FAILURES)]
    bars = [seen.outage - seen.outage_low, seen.outage_high - seen.outage]
    dots: dict[str, Any] = {"fmt": "o", "color": ink(), "markerfacecolor": ax.get_facecolor()}
    dots |= {"markersize": size(0.8), "markeredgewidth": width(0.55), "elinewidth": width(0.55)}
    label = "Monte Carlo, 95 %"
    ax.errorbar(seen.input_dbm, seen.outage, bars, label=label, capsize=1.5, zorder=4, **dots)


def _against_power(analysis: "SweepAnalysis", axes: GivenAxes) -> Panels:
    model, swept, styles = analysis.model, analysis.outage.input_dbm, model_styles(analysis)
    panels = user_panels(axes, [model.title(user) for user in model.users])
    margin_db = 0 if swept.max() > swept.min() else 5
    input_dbm = np.linspace(swept.min() - margin_db, swept.max() + margin_db, 121)
    fine_dbm = np.linspace(input_dbm[0], input_dbm[-1], 1000 if model.is_quick else 121)
    shares = model.exposure(analysis.harvester, fine_dbm)
    outside = shares["below_curve_probability"] + shares["above_curve_probability"]
    stressed = overstressed_spans_dbm(model, analysis.harvester, input_dbm[0], input_dbm[-1])
    curves = _curves(analysis, input_dbm)
    own = curves.pop(analysis.harvester.kind)
    lowest = min(
        LOWEST_OUTAGE,
        analysis.required.target_outage.min() / 10,
        max(own[model.columns].max().min() / 1e3, 1e-30),
    )
    if not model.is_exact:
        lowest = max(min(lowest, own[model.columns].where(lambda v: v > 0).min().min() / 2), 1e-12)

    for ax, user in zip(panels, model.users, strict=True):
        column, marker = model.column(user), "." * (len(own) < 8)
        ax.semilogy(own.input_dbm, own[column].clip(lower=1e-99), marker=marker, **styles["own"])
        if f"{column}_low" in own:
            ends = own[f"{column}_low"].clip(lower=1e-99), own[f"{column}_high"]
            ax.fill_between(own.input_dbm, *ends, color=colour(0), alpha=0.25, linewidth=0)
        for name, rows in curves.items():
            ax.plot(rows.input_dbm, rows[column].clip(lower=1e-99), **styles[name])
        if len(analysis.monte_carlo):
            _monte_carlo(ax, analysis.monte_carlo, user)
        share = f"in over {100 * NOTABLE_SHARE:g} % of blocks"
        for start_dbm, end_dbm in stressed:
            ax.axvspan(start_dbm, end_dbm, label=f"Over-stressed {share}", **OVERSTRESS)
        grey = {"color": "0.5", "alpha": 0.13, "linewidth": 0}
        shade(ax, fine_dbm, outside > NOTABLE_SHARE, f"Extrapolated {share}", grey)
        ax.set(xlim=input_dbm[[0, -1]], ylim=(lowest, 1.5))
        ax.yaxis.set_minor_locator(ticker.NullLocator())
        _source_axis(ax, analysis)
    legend(panels)
    return panels


def rivals(
    table: pd.DataFrame,
    by: str,
    titles: Mapping[str, str],
    axes: GivenAxes = None,
    *,
    along: tuple[str, str] = ("input_dbm", MEAN_POWER),
    lowest: float = LOWEST_OUTAGE,
) -> Panels:
    """A panel for each outage in `titles`, with a line for each value of `by`.

    `along` is the column on the horizontal axis, and its label.
    """
    panels, (x, x_label) = user_panels(axes, list(titles.values())), along
    for ax, column in zip(panels, titles, strict=True):
        for index, (name, rows) in enumerate(table.groupby(by, sort=False)):
            rows, style = rows.sort_values(x), named_style(index, str(name))
            ax.plot(rows[x], rows[column].clip(lower=1e-99), marker="o" * (len(rows) < 8), **style)
        ax.set_xlabel(x_label)
        outage_axis(ax, table[list(titles)].to_numpy(), lowest)
    legend(panels)
    return panels


def grid_chart(table: pd.DataFrame, names: tuple[str, ...], labels: Mapping[str, str]) -> Chart:
    """A panel for each column in `labels`: lines, or a map where both axes have many values."""
    fewest_first = sorted(names, key=lambda name: table[name].nunique())
    axes: dict[str, Any] = {"x": fewest_first[-1], "by": fewest_first[0] if names[1:] else None}
    if axes["by"] and table[axes["by"]].nunique() > _MOST_LINES:
        axes = {"x": names[1], "y": names[0]}
    return Chart(table=table, panels=tuple(labels), labels=labels, **axes)


def sweep(analysis: "SweepAnalysis | GridAnalysis | Comparison", axes: GivenAxes = None) -> Panels:
    """Draw each user's outage in a panel of its own, as `cosim sweep` reports it.

    A sweep against power shows the harvester beside its linear and logistic models and the Monte
    Carlo check, and shades the powers at which the devices are over-stressed or the curve is
    extrapolated. A grid shows lines, or a map where both of its keys have over seven values. A
    comparison has a line for each harvester.

    Parameters
    ----------
    analysis : SweepAnalysis, GridAnalysis or Comparison
        From `cosim.analyse_sweep`, `cosim.analyse_grid` or `cosim.compare_harvesters`. For the
        table that `cosim.sweep` returns, use `cosim.plot.outage`.
    axes : array of matplotlib.axes.Axes, optional
        One for each user. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        In the order of `analysis.model.users`.
    """
    if isinstance(analysis, pd.DataFrame):
        raise InputError(
            "this figure takes the result of cosim.analyse_sweep; cosim.plot.outage draws a table"
        )
    sources = "cosim.analyse_sweep, analyse_grid or compare_harvesters"
    require(analysis, sources, "SweepAnalysis", "GridAnalysis", "Comparison")
    found: Any = analysis
    model: OutageModel = found.model
    if is_a(found, "SweepAnalysis"):
        return _against_power(found, axes)
    if is_a(found, "Comparison"):
        titles = {model.column(user): model.title(user) for user in model.users}
        return rivals(found.outage, "harvester", titles, axes)
    labels = {model.column(u): capitalised(f"outage of {model.label(u)}") for u in model.users}
    return chart(grid_chart(found.outage, found.axes, labels), axes)


def metrics(analysis: "SweepAnalysis | GridAnalysis", axes: GivenAxes = None) -> Panels:
    """Draw what a system achieves besides outage, such as throughput or packets an hour.

    A relay's throughput under NOMA is drawn beside that under orthogonal access.

    Parameters
    ----------
    analysis : SweepAnalysis or GridAnalysis
        From `cosim.analyse_sweep` or `cosim.analyse_grid`.
    axes : array of matplotlib.axes.Axes, optional
        One for each of `analysis.model.metrics`. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    require(analysis, "cosim.analyse_sweep or analyse_grid", "SweepAnalysis", "GridAnalysis")
    found: Any = analysis
    model, table, by = found.model, found.outage, None
    if not model.metrics:
        raise InputError("this system gives nothing but outage: draw that with cosim.plot.sweep")
    if is_a(found, "GridAnalysis"):
        return chart(grid_chart(table, found.axes, model.metrics), axes)
    if (rival := found.scenario.rival()) and found.other_access is not None:
        both = {rival.own_label: table, rival.label: found.other_access}
        table, by = pd.concat(dict(sorted(both.items())), names=["line"]).reset_index(0), "line"
    own = Chart(
        table=table,
        panels=tuple(model.metrics),
        by=by,
        labels=model.metrics,
        logarithmic=model.logarithmic_metrics,
    )
    for ax in (panels := chart(own, axes)):
        _source_axis(ax, found)
    return panels


def _ranged(found: Any) -> list[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each harvester's name, its rows with their `distance_m`, and its ranges."""
    if is_a(found, "SweepAnalysis"):
        ranges = found.required[found.required.model == found.harvester.kind]
        parts = [(found.harvester.name, found.outage, ranges)]
    else:
        rows, gaps = found.outage, found.gaps
        parts = [
            (name, rows[rows.harvester == name], gaps[gaps.harvester == name])
            for name in found.harvesters
        ]
    ranged = []
    for name, rows, ranges in parts:
        rows = rows.assign(distance_m=found.scenario.range_m(rows.input_dbm.to_numpy()))
        if not len(rows := rows[rows.distance_m > 0].sort_values("distance_m")):
            raise InputError(
                "no swept power corresponds to a distance: the scenario fixes the distance, or "
                "source.eirp_dbm cannot give these powers in the far field"
            )
        ranged.append((name, rows, ranges[ranges.range_m > 0]))
    return ranged


def _mark_ranges(ax: Axes, ranges: pd.DataFrame, tint: Any) -> None:
    """A sensor's outage can fall to 0 between two swept powers, so the marks are joined too."""
    ranges = ranges.sort_values("target_outage")
    marks = {"color": tint, "markersize": size(1.1), "linewidth": width(0.65)}
    ax.plot(ranges.range_m, ranges.target_outage, "o:", **marks)
    beside: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "size": "small"}
    for place in zip(ranges.range_m, ranges.target_outage, strict=True):
        ax.annotate(quantity(place[0], "m"), place, (-5, 1), color=tint, **beside)


def distance(
    analysis: "SweepAnalysis | Comparison",
    ax: Axes | None = None,
    *,
    y: str | None = None,
    **style: Any,
) -> Axes:
    """Draw outage against the distance from the source, and mark the range at each target.

    Each swept power becomes the distance at which `source.eirp_dbm` gives it, by the scenario's own
    path loss, as for the column `range_m`. Powers that no distance gives are left out.

    Parameters
    ----------
    analysis : SweepAnalysis or Comparison
        From `cosim.analyse_sweep` or `cosim.compare_harvesters`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    y : str, optional
        A column of `analysis.outage` to draw in place of outage, such as `"packets_per_hour"`.
    **style
        Any keyword of `Axes.plot`, such as `color` or `label`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require(analysis, "cosim.analyse_sweep or compare_harvesters", "SweepAnalysis", "Comparison")
    model, ranged = analysis.model, _ranged(analysis)
    if y is not None and y not in analysis.outage:
        raise InputError(f"y must be one of {', '.join(analysis.outage.columns)}, got {y!r}")
    ax = given_or_new(ax)
    for index, (name, rows, ranges) in enumerate(ranged):
        is_named = y is not None or len(ranged) > 1 or len(model.users) == 1
        own: dict[str, Any] = {"label": shortened(name)} if is_named else {}
        if y is not None:
            own |= {"linestyle": LINE_STYLES[index % 3], "marker": "." * (len(rows) < 30)}
            ax.plot(rows.distance_m, rows[y], **restyled(own, style))
            continue
        columns = [c + end for c in model.columns for end in ("", "_low", "_high")]
        outage(rows.filter(["distance_m", *columns]), ax, x="distance_m", **restyled(own, style))
        for user, line in zip(model.users, ax.lines[-len(model.users) :], strict=True):
            _mark_ranges(ax, ranges[ranges.user == user], line.get_color())
    farthest_m = max(rows.distance_m.max() for _, rows, _ in ranged)
    ax.set_xlim(0, 1.05 * max(farthest_m, ax.dataLim.xmax))
    ax.set_xlabel("Distance from the source (m)")
    if y is None:
        if ax.get_yscale() == "log":
            marked = pd.concat([ranges.target_outage for *_, ranges in ranged]).tolist()
            lowest = min([LOWEST_OUTAGE, *(target / 3 for target in marked)])
            ax.set_ylim(min(max(ax.dataLim.minposy / 3, lowest), 0.05), 1.5)
        ax.legend(loc="upper left")
        return ax
    ax.set_ylabel(literal(model.metrics.get(y, y)))
    if y in model.logarithmic_metrics and (analysis.outage[y] > 0).any():
        ax.set_yscale("log")
    elif ax.dataLim.ymin >= 0 and 0 < ax.dataLim.ymax < np.inf:
        ax.set_ylim(0, 1.05 * ax.dataLim.ymax)
    ax.legend()
    return ax
