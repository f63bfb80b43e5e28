"""A rectifier and its converter from cold."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cosim.plot.axes import GivenAxes, Panels, legend, several
from cosim.plot.checks import require
from cosim.plot.panels import (
    AVAILABLE_POWER,
    colour,
    evenly_picked,
    ink,
    positive_axis,
    rule,
    share_drawn,
)

if TYPE_CHECKING:
    from cosim.startup.settling import StartUp

_MOST_CURVES = 6


def _time_axis(axes: Axes, longest_s: float) -> float:
    """Label the axis, and return the factor from seconds to its unit."""
    thousands = int(np.clip(math.floor(math.log10(longest_s) / 3), -3, 0))
    axes.set_xlabel(f"Time ({['s', 'ms', 'µs', 'ns'][-thousands]})")
    return 1000.0**-thousands


def _draw(
    axes: Axes, waves: pd.DataFrame, shown: list, column: str, label: str, scale: float = 1
) -> None:
    waves = waves[waves["input_dbm"].isin(shown)]
    factor = _time_axis(axes, waves["time_s"].max())
    for dbm, rows in waves.groupby("input_dbm"):
        tint = colour(shown.index(dbm))
        axes.plot(factor * rows["time_s"], scale * rows[column], color=tint, label=f"{dbm:g} dBm")
    axes.set_ylabel(label)
    ends_s = waves.groupby("input_dbm")["time_s"].max()
    if ends_s.max() > 20 * ends_s.min():
        axes.set(xscale="log", xlim=(factor * ends_s.min() / 100, factor * ends_s.max()))


def settling(result: "StartUp", axes: GivenAxes = None) -> Panels:
    """Draw the output voltage as it rises from cold, at up to six input powers.

    Parameters
    ----------
    result : StartUp
        From `cosim.simulate_start_up`.
    axes : array of matplotlib.axes.Axes, optional
        One for a rectifier at one power, two at several or with a converter, and four with a
        converter whose pulses were simulated. By default those of a new pyplot figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        A rectifier's output, and its rise and settling times against power. With a converter: the
        store, with a dotted line where switching starts, the rectifier's output, and then the
        inductor's current and the store's ripple in the last pulse.
    """
    require(result, "cosim.simulate_start_up", "StartUp")
    powers_dbm = np.unique(result.table["input_dbm"])
    shown = powers_dbm[evenly_picked(len(powers_dbm), _MOST_CURVES)].tolist()
    if not result.converter:
        panels = several(axes, min(len(powers_dbm), 2))
        _draw(panels[0], result.waveforms, shown, "output_v", "Output (V)")
        for ax in panels[1:]:
            table = result.table.sort_values("input_dbm")
            for column, label, line in [
                ("settle_s", "Within 2 %", ".-"),
                ("rise90_s", "To 90 %", ".--"),
            ]:
                ax.plot(table["input_dbm"], table[column], line, color=ink(), label=label)
            ax.set(xlabel=AVAILABLE_POWER, ylabel="Time (s)")
            positive_axis(ax)
            ax.legend()
    else:
        pulses = result.pulses
        pulsed = "time_s" in pulses and pulses["input_dbm"].isin(shown).any()
        panels = several(axes, 4 if pulsed else 2, row_height_in=2.4)
        _draw(panels[0], result.waveforms, shown, "output_v", "Store (V)")
        _draw(panels[1], result.waveforms, shown, "rectified_v", "Rectifier output (V)")
        panels[0].axhline(result.converter["start_v"], **rule())
        if pulsed:
            _draw(panels[2], pulses, shown, "inductor_a", "Inductor current (mA)", 1e3)
            steps = pulses.groupby("input_dbm")["output_v"].transform(lambda v: v - v.iloc[0])
            _draw(panels[3], pulses.assign(step=steps), shown, "step", "Store ripple (mV)", 1e3)
    legend(panels[:1], title=share_drawn(len(shown), len(powers_dbm)))
    return panels
