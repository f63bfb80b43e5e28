"""An optimum against its baseline, its values, and its sensitivities."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cosim.errors import InputError
from cosim.optimising.goals import HOPELESS
from cosim.optimising.measures import held_designs, labels, measure, measure_name, model_of, short
from cosim.optimising.optimum import Optimum
from cosim.outages.model import NOTABLE_SHARE
from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.checks import require
from cosim.plot.panels import (
    LINE_STYLES,
    MEAN_POWER,
    colour,
    ink,
    literal,
    outage_axis,
    rule,
    shortened,
    width,
)
from cosim.wording import capitalised

_MOST_BARS = 12
_LEAST_SPAN = 0.1
_LEAST_GAIN_DB = 0.1
_POWERS = {"source_dbm": "Source power (dBm)", "input_dbm": MEAN_POWER}


def _measure(ax: Axes, result: Optimum, frames: list[pd.DataFrame], x: str) -> None:
    for index, (frame, label) in enumerate(zip(frames, labels(result), strict=True)):
        values, marker = measure(result, frame).clip(lower=1e-99), "o" * (len(frame) < 8)
        ax.plot(
            frame[x], values, LINE_STYLES[index], color=colour(index), label=label, marker=marker
        )
        if (stressed := frame.overstress_probability > NOTABLE_SHARE).any():
            style: dict = {
                "linewidth": width(4),
                "alpha": 0.2,
                "solid_capstyle": "butt",
                "zorder": 1,
            }
            ax.plot(frame[x], values.where(stressed), "r", label="Over-stressed", **style)
    if result.objective != "throughput":
        outage_axis(ax, np.concatenate([measure(result, one) for one in frames]), lowest=1e-12)
    unit = " (bit/s/Hz)" * (result.objective == "throughput")
    ax.set(
        xlabel=_POWERS.get(x, literal(x)), ylabel=literal(capitalised(measure_name(result))) + unit
    )


def optimum_designs(
    result: Optimum, axes: GivenAxes = None, *, held: pd.DataFrame | None = None
) -> Panels:
    """Draw one row's optimum and its baseline, each held as it is while the input power changes.

    Parameters
    ----------
    result : Optimum
        From `cosim.optimise`.
    axes : array of matplotlib.axes.Axes, optional
        One, or two where the circuit was optimised too. By default those of a new pyplot figure.
    held : DataFrame, optional
        The table of `designs.csv`. By default it is computed, for 8 dB either way.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The objective, with a dotted line at the power of the row `result.reference`, and then the
        efficiency of the two circuits.
    """
    require(result, "cosim.optimise", "Optimum")
    panels = several(axes, 1 + result.is_joint, row_height_in=3.0)
    held = held_designs(result) if held is None else held
    frames = [held[held.design == label] for label in labels(result)]
    _measure(panels[0], result, frames, "input_dbm")
    panels[0].axvline(result.table.input_dbm[result.reference], **rule())
    for ax in panels[1:]:
        for index, frame in enumerate(frames):
            ax.plot(frame.rectifier_dbm, 100 * frame.pce, LINE_STYLES[index], color=colour(index))
        ax.set(xlabel="Available RF power (dBm)", ylabel="Efficiency (%)", ylim=(0, None))
    legend(panels)
    return panels


def optimum(result: Optimum, axes: GivenAxes = None) -> Panels:
    """Draw the optimum of each row beside its baseline, along the swept key with the most values.

    Parameters
    ----------
    result : Optimum
        From `cosim.optimise`.
    axes : array of matplotlib.axes.Axes, optional
        Two, and one more for each key that was varied. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The objective, the gain over the baseline in decibels, and the best value of each key.
        Values are left out where the link nearly always fails.
    """
    require(result, "cosim.optimise", "Optimum")
    table = result.table
    power = "input_dbm" if result.pair[0][0].source.power_dbm is None else "source_dbm"
    swept = [power, *table.columns[: list(table).index("input_dbm")]]
    swept.remove(x := max(swept, key=lambda name: table[name].nunique()))
    swept = [name for name in swept if name != power or "source.power_dbm" not in table]
    rows = (table[swept] == table.loc[result.reference, swept]).all(axis=1)
    table, baseline = (one[rows].sort_values(x) for one in (table, result.baseline))
    count = 2 + len(result.axes)
    panels = several(axes, count, across=3 if count == 3 else 2, row_height_in=2.4)
    _measure(panels[0], result, [table, baseline], x)
    works = table[table[model_of(result).columns].min(axis=1) < HOPELESS]
    for ax, axis in zip(panels[1:], (None, *result.axes), strict=True):
        name = axis.name if axis else "gain_db"
        ax.plot(works[x], works[name], marker="o" * (len(works) < 8))
        ax.set(xlabel=panels[0].get_xlabel(), xlim=panels[0].get_xlim())
        ax.set_ylabel(shortened(short(name)) if axis else "Gain (dB)")
        # A value that hardly moves is drawn flat, and not as the search's last digits.
        middle, span = np.mean(limits := ax.get_ylim()), np.ptp(limits)
        if span < _LEAST_SPAN * abs(middle):
            ax.set_ylim(middle + _LEAST_SPAN * abs(middle) * np.array([-0.5, 0.5]))
    lowest_db, highest_db = panels[1].get_ylim()
    panels[1].set_ylim(min(0, lowest_db), max(1.1 * highest_db, _LEAST_GAIN_DB))
    legend(panels)
    return panels


def sensitivity(result: Optimum, ax: Axes | None = None) -> Axes:
    """Draw what lowering and raising each key costs in input power, for the twelve costliest.

    A bar is missing past a key's limit, and where no power makes up for the change.

    Parameters
    ----------
    result : Optimum
        From `cosim.optimise`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    require(result, "cosim.optimise", "Optimum")
    if not len(table := result.sensitivity):
        raise InputError("this optimum has no sensitivities to draw")
    names = list(table.key.unique()[:_MOST_BARS])
    ax, rows = given_or_new(ax, 1.1 + 0.2 * len(names)), table[table.key.isin(names)]
    for raised, own in rows.groupby(rows.changed_to > rows.value):
        places = own.key.map(names.index) + (0.2 if raised else -0.2)
        ax.barh(places, own.cost_db, 0.4, label="Raised" if raised else "Lowered")
    ax.set_yticks(range(len(names)), [shortened(short(name)) for name in names])
    ax.set(xlabel="Cost in input power (dB)", ylim=(len(names) - 0.5, -0.5))
    ax.margins(x=0.05)
    ax.axvline(0, color=ink(), linewidth=width(0.45))
    ax.grid(False, axis="y")
    legend([ax])
    return ax
