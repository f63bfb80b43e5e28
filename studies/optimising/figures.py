"""The figures of an optimum: against its baseline, its values, and its sensitivities."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.optimising.goals import HOPELESS, user_weights
from cosim.optimising.keys import MODEL, PARAMETER
from cosim.optimising.optimum import Optimum
from cosim.outages.model import NOTABLE_SHARE, OutageModel
from cosim.plot.axes import shared_legend
from cosim.plot.panels import outage_axis, shortened
from cosim.sweeping.curves import scenario_table
from cosim.wording import capitalised
from link.units import dbm_to_w, to_db
from studies.frame.figures import new_figure

_SPAN_DB = np.linspace(-8, 8, 65)
_MOST_BARS = 12
_LEAST_SPAN = 0.1
_LEAST_GAIN_DB = 0.1
_LINES = ("C0-", "C1--")
_POWERS = {"source_dbm": "Source power (dBm)", "input_dbm": "Mean input power (dBm)"}


def short(name: str) -> str:
    """A key as users may type it."""
    return name.removeprefix(PARAMETER).removeprefix(MODEL)


def model_of(optimum: Optimum) -> OutageModel:
    return optimum.pair[0][0].outage_model()


def measure_name(optimum: Optimum) -> str:
    """What the objective is, as it stands in a sentence."""
    model, objective = model_of(optimum), optimum.objective
    if objective in model.users:
        return f"outage of {model.label(objective)}"
    if objective == "outage":
        return ["outage", "worse user's outage", "worst user's outage"][
            min(len(model.users), 3) - 1
        ]
    return "mean outage" if objective == "mean" else "throughput"


def measure(optimum: Optimum, frame: pd.DataFrame) -> pd.Series:
    """The objective's value in each row of a table of outages."""
    model = model_of(optimum)
    if optimum.objective in model.users:
        return frame[model.column(optimum.objective)]
    if optimum.objective == "throughput":
        return frame.throughput_bps_hz
    if optimum.objective == "mean":
        weights = user_weights(model)
        return frame[[*map(model.column, model.users)]] @ (weights / weights.sum())
    return frame[model.columns].max(axis=1)


def labels(optimum: Optimum) -> tuple[str, str]:
    """What the optimum and its baseline are called."""
    return "Optimum", "Designed for peak PCE" if optimum.is_joint else "As given"


def held_designs(optimum: Optimum) -> pd.DataFrame:
    """The reference row's two designs at other powers, with their harvesters' efficiency."""
    frames = []
    for label, (scenario, harvester) in zip(labels(optimum), optimum.pair, strict=True):
        powers_dbm = np.clip(scenario.sweep.input_dbm[0] + _SPAN_DB, -200, 100)
        swept = scenario.with_overrides({"sweep.input_dbm": powers_dbm})
        frame = scenario_table(swept, harvester).assign(design=label)
        frame["rectifier_dbm"] = powers_dbm + to_db(scenario.outage_model().feed_gain)
        rectifier_w = dbm_to_w(frame.rectifier_dbm)
        frames.append(frame.assign(pce=harvester(rectifier_w) / rectifier_w))
    return pd.concat(frames, ignore_index=True)


def _plot_measure(axes: Axes, optimum: Optimum, frames: list[pd.DataFrame], x: str) -> None:
    for frame, label, line in zip(frames, labels(optimum), _LINES, strict=True):
        values = measure(optimum, frame).clip(lower=1e-99)
        axes.plot(frame[x], values, line, label=label, marker="o" * (len(frame) < 8))
        if (stressed := frame.overstress_probability > NOTABLE_SHARE).any():
            style: dict = {"linewidth": 5, "alpha": 0.2, "solid_capstyle": "butt", "zorder": 1}
            axes.plot(frame[x], values.where(stressed), "r", label="Over-stressed", **style)
    if optimum.objective != "throughput":
        outage_axis(axes, np.concatenate([measure(optimum, one) for one in frames]), lowest=1e-12)
    unit = " (bit/s/Hz)" * (optimum.objective == "throughput")
    axes.set(xlabel=_POWERS.get(x, x), ylabel=capitalised(measure_name(optimum)) + unit)


def design_figure(optimum: Optimum, held: pd.DataFrame) -> Figure:
    """The reference row's designs against power, and for circuits their efficiency."""
    figure, panels = new_figure(1 + optimum.is_joint, row_height_in=3.0)
    frames = [held[held.design == label] for label in labels(optimum)]
    _plot_measure(panels[0], optimum, frames, "input_dbm")
    panels[0].axvline(optimum.table.input_dbm[optimum.reference], color="0.4", linestyle=":")
    for axes in panels[1:]:
        for frame, line in zip(frames, _LINES, strict=True):
            axes.plot(frame.rectifier_dbm, 100 * frame.pce, line)
        axes.set(xlabel="Available RF power (dBm)", ylabel="Efficiency (%)", ylim=(0, None))
    shared_legend(figure, panels)
    return figure


def rows_figure(optimum: Optimum) -> Figure:
    """The optimum and baseline, the gain and each key's value, along the longest swept axis."""
    table, count = optimum.table, 2 + len(optimum.axes)
    power = "input_dbm" if optimum.pair[0][0].source.power_dbm is None else "source_dbm"
    swept = [power, *table.columns[: list(table).index("input_dbm")]]
    swept.remove(x := max(swept, key=lambda name: table[name].nunique()))
    swept = [name for name in swept if name != power or "source.power_dbm" not in table]
    rows = (table[swept] == table.loc[optimum.reference, swept]).all(axis=1)
    table, baseline = (one[rows].sort_values(x) for one in (table, optimum.baseline))
    figure, panels = new_figure(2, math.ceil(count / 2), row_height_in=2.4)
    _plot_measure(panels[0], optimum, [table, baseline], x)
    works = table[table[model_of(optimum).columns].min(axis=1) < HOPELESS]
    for axes, axis in zip(panels[1:], (None, *optimum.axes), strict=False):
        name = axis.name if axis else "gain_db"
        axes.plot(works[x], works[name], marker="o" * (len(works) < 8))
        axes.set(xlabel=panels[0].get_xlabel(), xlim=panels[0].get_xlim())
        axes.set_ylabel(shortened(short(name)) if axis else "Gain (dB)")
        # A value that hardly moves is drawn flat, and not as the search's last digits.
        middle, span = np.mean(limits := axes.get_ylim()), np.ptp(limits)
        if span < _LEAST_SPAN * abs(middle):
            axes.set_ylim(middle + _LEAST_SPAN * abs(middle) * np.array([-0.5, 0.5]))
    lowest_db, highest_db = panels[1].get_ylim()
    panels[1].set_ylim(min(0, lowest_db), max(1.1 * highest_db, _LEAST_GAIN_DB))
    for axes in panels[count:]:
        axes.set_visible(False)
    shared_legend(figure, panels[:1])
    return figure


def sensitivity_figure(sensitivity: pd.DataFrame) -> Figure:
    """What lowering and raising each of the costliest keys costs."""
    names = list(sensitivity.key.unique()[:_MOST_BARS])
    figure, (axes,) = new_figure(row_height_in=1.1 + 0.2 * len(names))
    rows = sensitivity[sensitivity.key.isin(names)]
    for raised, own in rows.groupby(rows.changed_to > rows.value):
        places = own.key.map(names.index) + (0.2 if raised else -0.2)
        axes.barh(places, own.cost_db, 0.4, label="Raised" if raised else "Lowered")
    axes.set_yticks(range(len(names)), [shortened(short(name)) for name in names])
    axes.set(xlabel="Cost in input power (dB)", ylim=(len(names) - 0.5, -0.5))
    axes.margins(x=0.05)
    axes.axvline(0, color="k", linewidth=0.6)
    axes.grid(axis="y")
    shared_legend(figure, [axes])
    return figure
