"""The figures of a sweep: the harvester's curve, and outage against input power."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.outages.model import NOTABLE_SHARE, Chart
from cosim.sweeping.analysis import SweepAnalysis
from cosim.sweeping.checks import overstressed_spans_dbm
from link.units import dbm_to_w, to_db, w_to_dbm
from studies.frame.figures import new_figure
from studies.frame.panels import LOWEST_OUTAGE, shared_legend, shortened
from studies.sweep.charts import chart_figure, panels_for

FEWEST_FAILURES = 3
_OWN: dict[str, Any] = {"color": "C0", "linewidth": 1.7, "zorder": 3}
_SIMPLE: dict[str, dict[str, Any]] = {
    "linear": {"color": "C1", "linestyle": "--", "label": "Linear at peak efficiency"},
    "logistic": {"color": "C2", "linestyle": "-.", "label": "Logistic fit"},
}
_OVERSTRESS: dict[str, Any] = {"color": "#fbe6e3", "linewidth": 0, "zorder": 0}


def _own_label(analysis: SweepAnalysis) -> str:
    keys, name = analysis.scenario.harvester, analysis.harvester.name
    name = shortened(name)
    label = {"circuit": f"Circuit: {name}", "table": f"Table: {name}"}.get(analysis.harvester.kind)
    return (label or name.capitalize()) + (" (upper bound)" if keys.tracking else "")


def _source_axis(axes: Axes, analysis: SweepAnalysis) -> None:
    if (loss_db := analysis.scenario.source_loss_db) is not None:
        axes.tick_params(top=False)
        shifts: Any = (lambda dbm: dbm + loss_db, lambda dbm: dbm - loss_db)
        axes.secondary_xaxis("top", functions=shifts).set_xlabel("Source power (dBm)")


def _shade(axes: Axes, x: np.ndarray, where: np.ndarray, label: str, style: dict[str, Any]) -> None:
    if where.any():
        transform = axes.get_xaxis_transform()
        axes.fill_between(x, 0, 1, where=where.tolist(), transform=transform, label=label, **style)


def harvester_figure(analysis: SweepAnalysis) -> Figure:
    """DC output and efficiency against RF power, beside the simple models."""
    harvester, fit = analysis.harvester, analysis.logistic_fit
    swept = analysis.outage.input_dbm + to_db(analysis.model.feed_gain)
    marks = [swept.min() - 10, swept.max() + 10]
    marks += [fit.low_dbm - 2, fit.high_dbm + 2] if fit else []
    marks += [w_to_dbm(harvester.span_w[1])] if harvester.span_w else []
    input_dbm = np.linspace(min(marks), max(marks), 600)
    input_w = dbm_to_w(input_dbm)

    figure, (output, efficiency) = new_figure(2, row_height_in=3.0)

    def draw(x_dbm: np.ndarray, output_w: np.ndarray, **style: Any) -> None:
        # Zero output leaves by the bottom of the plot.
        output.plot(x_dbm, w_to_dbm(np.maximum(output_w, 1e-40)), **style)
        efficiency.plot(x_dbm, 100 * output_w / dbm_to_w(x_dbm), **style)

    own_w = harvester(input_w)
    draw(input_dbm, own_w, label=_own_label(analysis), **_OWN)
    for name, model in analysis.simple_models.items():
        draw(input_dbm, model(input_w), **_SIMPLE[name])
    sample_dbm = w_to_dbm(harvester.breaks_w)
    if harvester.kind == "table":
        dots = {"linestyle": "", "marker": "o", "markersize": 1.5, "color": "k", "zorder": 4}
        draw(sample_dbm, harvester(harvester.breaks_w), label="Measured", **dots)
    elif harvester.rectifier_w and analysis.scenario.harvester.converter is not None:
        alone = {"color": "0.35", "linestyle": ":", "linewidth": 1}
        draw(
            sample_dbm,
            harvester.rectifier_w(harvester.breaks_w),
            label="Before the converter",
            **alone,
        )

    overstressed = np.searchsorted(harvester.overstress_edges_w(), input_w) % 2 == 1
    for axes in (output, efficiency):
        if fit:
            band: dict[str, Any] = {"color": "C2", "alpha": 0.1, "linewidth": 0}
            axes.axvspan(fit.low_dbm, fit.high_dbm, label="Powers that decide outage", **band)
        _shade(axes, input_dbm, overstressed, "Devices over-stressed", _OVERSTRESS)
        axes.set(xlabel="Available RF power (dBm)", xlim=input_dbm[[0, -1]])
    top_dbm = min(input_dbm[-1], w_to_dbm(own_w.max()) + 15) if own_w.any() else input_dbm[-1]
    output.set(ylabel="DC output (dBm)", ylim=(min(input_dbm[0] - 20, top_dbm - 30), top_dbm))
    efficiency.set(ylabel="Power conversion efficiency (%)", ylim=(0, None))
    shared_legend(figure, [output])
    return figure


def _curves(analysis: SweepAnalysis, input_dbm: np.ndarray) -> dict[str, pd.DataFrame]:
    """Each model's outage: at `input_dbm` where it is exact, and else at the swept powers."""
    kind = analysis.harvester.kind
    if not analysis.model.is_exact:
        swept = {str(k): rows for k, rows in analysis.comparison.groupby("model", sort=False)}
        return {k: v.sort_values("input_dbm") for k, v in (swept | {kind: analysis.outage}).items()}
    return {
        name: pd.DataFrame({"input_dbm": input_dbm} | analysis.model.outage_columns(one, input_dbm))
        for name, one in ({kind: analysis.harvester} | analysis.simple_models).items()
    }


def outage_figure(analysis: SweepAnalysis) -> Figure:
    """Each user's outage, beside the simple models' and the Monte Carlo check."""
    model, swept = analysis.model, analysis.outage.input_dbm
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

    figure, panels = panels_for(len(model.users), sharey=True)
    for axes, user in zip(panels, model.users, strict=True):
        column = model.column(user)
        line = {**_OWN, "label": _own_label(analysis), "marker": "." * (len(own) < 8)}
        axes.semilogy(own.input_dbm, own[column].clip(lower=1e-99), **line)
        if f"{column}_low" in own:
            ends = own[f"{column}_low"].clip(lower=1e-99), own[f"{column}_high"]
            axes.fill_between(own.input_dbm, *ends, color="C0", alpha=0.25, linewidth=0)
        for name, rows in curves.items():
            axes.plot(rows.input_dbm, rows[column].clip(lower=1e-99), **_SIMPLE[name])
        if len(check := analysis.monte_carlo):
            seen = check[(check.user == user) & (check.failures >= FEWEST_FAILURES)]
            bars = [seen.outage - seen.outage_low, seen.outage_high - seen.outage]
            dots: dict[str, Any] = {"fmt": "o", "color": "k", "markerfacecolor": "w", "zorder": 4}
            dots |= {"markersize": 3.2, "markeredgewidth": 0.7, "elinewidth": 0.7, "capsize": 1.5}
            axes.errorbar(seen.input_dbm, seen.outage, bars, label="Monte Carlo, 95 %", **dots)
        share = f"in over {100 * NOTABLE_SHARE:g} % of blocks"
        for start_dbm, end_dbm in stressed:
            axes.axvspan(start_dbm, end_dbm, label=f"Over-stressed {share}", **_OVERSTRESS)
        grey = {"color": "0.5", "alpha": 0.13, "linewidth": 0}
        _shade(axes, fine_dbm, outside > NOTABLE_SHARE, f"Extrapolated {share}", grey)
        axes.set(
            title=model.title(user),
            xlabel="Mean input power (dBm)",
        )
        axes.set(xlim=input_dbm[[0, -1]], ylim=(lowest, 1.5))
        axes.xaxis.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 4, 5, 10]))
        axes.yaxis.set_minor_locator(ticker.NullLocator())
        _source_axis(axes, analysis)
    for axes in panels[::2]:
        axes.set_ylabel("Outage probability")
    shared_legend(figure, panels)
    return figure


def metrics_figure(analysis: SweepAnalysis) -> Figure:
    """What else the system achieves, such as throughput, beside its rival's."""
    model, table, by = analysis.model, analysis.outage, None
    if (rival := analysis.scenario.rival()) and analysis.other_access is not None:
        both = {rival.own_label: table, rival.label: analysis.other_access}
        table, by = pd.concat(dict(sorted(both.items())), names=["line"]).reset_index(0), "line"
    figure = chart_figure(
        Chart(
            table=table,
            x="input_dbm",
            panels=tuple(model.metrics),
            by=by,
            labels=model.metrics,
            logarithmic=model.logarithmic_metrics,
        )
    )
    for axes in list(figure.axes):
        _source_axis(axes, analysis)
    return figure
