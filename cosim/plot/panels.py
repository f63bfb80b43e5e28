"""What many figures share: colours and widths from `rcParams`, safe text, and axis scales."""

import functools
import math
import re
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

LOWEST_OUTAGE = 1e-6
MEAN_POWER = "Mean input power (dBm)"
AVAILABLE_POWER = "Available input power (dBm)"
LINE_STYLES = ("-", "--", "-.", ":")
OVERSTRESS: dict[str, Any] = {"color": "#e4321b", "alpha": 0.12, "linewidth": 0, "zorder": 0}


def colour(index: int) -> str:
    """That colour of the cycle now. `C0` would change with the style in force when it is shown."""
    return to_hex(f"C{index}")


def ink() -> Any:
    """The colour of text, which shows on the background of any style."""
    return matplotlib.rcParams["text.color"]


def width(factor: float) -> float:
    """A multiple of the width of an ordinary line."""
    return factor * matplotlib.rcParams["lines.linewidth"]


def size(factor: float) -> float:
    """A multiple of the size of an ordinary marker."""
    return factor * matplotlib.rcParams["lines.markersize"]


def rule() -> dict[str, Any]:
    """The style of a line that marks a level."""
    return {"color": ink(), "alpha": 0.7, "linestyle": ":", "linewidth": width(0.65)}


def restyled(own: dict[str, Any], style: dict[str, Any]) -> dict[str, Any]:
    """`style` wins, also under matplotlib's short names such as `ls`."""
    return own | normalize_kwargs(style, Line2D)


def literal(name: object) -> str:
    """A user's name as text that is shown as it is.

    Dollars would start a formula, and a legend leaves out a label that starts with an underscore.
    """
    text = str(name).replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else str(name)
    return f" {text}" if text.startswith("_") else text


def shortened(name: str) -> str:
    """A user's name that fits in a legend, as `literal` text."""
    return literal(name if len(name) <= 32 else f"{name[:31]}…")


def outage_axis(axes: Axes, outages: np.ndarray, lowest: float = LOWEST_OUTAGE) -> None:
    """Make the vertical axis logarithmic, over as much of `outages` as is of use."""
    lowest = max(outages.min() / 2, min(lowest, outages.max() / 1e3), 1e-30)
    highest = min(max(3 * outages.max(), 20 * lowest), 1.5)
    axes.set(yscale="log", ylim=(min(lowest, 0.09), highest))
    axes.yaxis.set_minor_locator(ticker.NullLocator())


def whole_ticks(axes: Axes) -> None:
    """Keep steps of 2.5 off a horizontal axis of decibels, unless its ticks were chosen."""
    if type(locator := axes.xaxis.get_major_locator()) is ticker.AutoLocator:
        locator.set_params(steps=[1, 2, 5, 10])


def _in_units(unit: float, value: float, _: object) -> str:
    return f"{value / unit:g}"


def prefixed_unit(axes: Axes, top: float) -> None:
    """Show small values up to `top` in the label's unit with an SI prefix, as in "Power (µW)"."""
    if not (found := re.fullmatch(r"(.*)\(([WJVAs])\)", axes.get_ylabel())):
        axes.yaxis.set_major_formatter(ticker.EngFormatter())
        return
    power = max(3 * math.floor(math.log10(top) / 3), -24)
    axes.set_ylabel(f"{found[1]}({ticker.EngFormatter.ENG_PREFIXES[power]}{found[2]})")
    axes.yaxis.set_major_formatter(ticker.FuncFormatter(functools.partial(_in_units, 10.0**power)))


def axis_scale(values: pd.Series) -> str:
    """Logarithmic for values that are spaced in ratios."""
    steps = np.diff(np.unique(values))
    spaced_in_ratios = values.min() > 0 and len(steps) > 1 and steps[-1] > 8 * steps[0]
    return "log" if spaced_in_ratios else "linear"


def positive_axis(axes: Axes) -> None:
    """Scale the vertical axis to its lines: logarithmic if they span a decade, and else from 0."""
    values = np.concatenate(
        [np.empty(0), *(np.asarray(line.get_ydata(), float) for line in axes.lines)]
    )
    if not (values := values[(values > 0) & (values < np.inf)]).size:
        return
    if values.max() > 10 * values.min():
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.1 * values.max())
        if values.max() < 1e-3:
            axes.yaxis.set_major_formatter(ticker.EngFormatter())


def shade(axes: Axes, x: np.ndarray, where: np.ndarray, label: str, style: dict[str, Any]) -> None:
    """Tint the panel's whole height over the stretches of `x` that `where` picks."""
    if where.any():
        transform = axes.get_xaxis_transform()
        axes.fill_between(x, 0, 1, where=where.tolist(), transform=transform, label=label, **style)


def evenly_picked(count: int, most: int) -> np.ndarray:
    """The indices of up to `most` of `count` things, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int))


def share_drawn(drawn: int, count: int) -> str | None:
    """A legend's title, where curves were left out."""
    return f"{drawn} of {count} curves" if drawn < count else None
