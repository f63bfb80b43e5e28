"""A harvester as the field's formulas, and its output in time."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cosim.plot.axes import GivenAxes, Panels, given_or_new, legend, several
from cosim.plot.checks import require, require_columns
from cosim.plot.panels import (
    AVAILABLE_POWER,
    colour,
    literal,
    width,
)
from link.units import to_db

if TYPE_CHECKING:
    from cosim.exporting.curve import CurveFits


def curve(fits: "CurveFits", axes: GivenAxes = None) -> Panels:
    """Draw a harvester's efficiency beside that of each formula fitted to it, and their errors.

    A formula that somewhere gives more power than it takes is dotted.

    Parameters
    ----------
    fits : CurveFits
        From `cosim.fit_curve`.
    axes : array of matplotlib.axes.Axes, optional
        Two. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The efficiency in per cent, and each formula's output over the harvester's in decibels.
    """
    require(fits, "cosim.fit_curve", "CurveFits")
    efficiency, error = panels = several(axes, 2)
    dbm, input_w, output_w = (fits.table[name] for name in ("input_dbm", "input_w", "output_w"))
    efficiency.plot(
        dbm, 100 * fits.table.pce, color="0.75", linewidth=width(2.7), label="harvester"
    )
    for index, row in enumerate(fits.errors[1:].to_dict("records")):
        fitted_w = fits.formulas[row["formula"]](input_w)
        style = {"color": colour(index), "linewidth": width(0.8)}
        style["linestyle"] = "-" if row["is_physical"] else ":"
        label = literal(row["formula"]) + ", more out than in" * (not row["is_physical"])
        efficiency.plot(dbm, 100 * fitted_w / input_w, label=label, **style)
        error.plot(dbm, to_db(fitted_w / output_w.where(output_w > 0)), **style)
    reach_db = float(np.clip(1.5 * fits.errors.worst_db[1:].abs().median(), 0.1, 10))
    efficiency.set(xlabel=AVAILABLE_POWER, ylabel="Efficiency (%)")
    efficiency.set_ylim(0, min(efficiency.get_ylim()[1], 150))
    error.set(xlabel=AVAILABLE_POWER, ylabel="Over the harvester (dB)", ylim=(-reach_db, reach_db))
    legend(panels)
    return panels


def power_trace(table: pd.DataFrame, ax: Axes | None = None, *, steps: int = 3000) -> Axes:
    """Draw a harvester's RF input and DC output in time.

    Parameters
    ----------
    table : DataFrame
        From `cosim.power_trace`, or `trace.csv`.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    steps : int
        How many rows to draw, from the start.

    Returns
    -------
    matplotlib.axes.Axes
        Power is in microwatts.
    """
    require_columns(table, "cosim.power_trace", ["time_s", "input_w", "output_w"])
    ax, shown = given_or_new(ax), table[:steps]
    for name, label in (("input_w", "RF in"), ("output_w", "DC out")):
        ax.plot(shown.time_s, 1e6 * shown[name], linewidth=width(0.55), label=label)
    ax.set(xlabel="Time (s)", ylabel="Power (µW)")
    legend([ax])
    return ax
