"""The axes that a figure is drawn on, and its legend."""

import contextlib
import contextvars
import math
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from cosim.errors import InputError

COLUMN_WIDTH_IN = 3.5
ROW_HEIGHT_IN = 2.8
Panels = NDArray[Any]
"""A flat array of `Axes`, in reading order."""
GivenAxes = Axes | Sequence[Axes] | NDArray[Any] | None

_WIDEST_SCALED_IN = 10.0
_is_detached = contextvars.ContextVar("is_detached", default=False)
_own_figures: "weakref.WeakSet[Any]" = weakref.WeakSet()


@contextlib.contextmanager
def detached() -> Iterator[None]:
    """Within it, new figures are unknown to pyplot, so they need no backend and no closing."""
    token = _is_detached.set(True)
    try:
        yield
    finally:
        _is_detached.reset(token)


def blank(width_in: float, height_in: float) -> Figure:
    """An empty figure of exactly that size."""
    if _is_detached.get():
        return Figure((width_in, height_in), layout="constrained")
    import matplotlib.pyplot

    return matplotlib.pyplot.figure(figsize=(width_in, height_in), layout="constrained")


def _scaled(width_in: float, height_in: float) -> Figure:
    """A figure of that size in the paper style, and in proportion to `figure.figsize` otherwise."""
    across, down = np.divide(
        matplotlib.rcParams["figure.figsize"], (COLUMN_WIDTH_IN, ROW_HEIGHT_IN)
    ).tolist()
    widest_in = max(_WIDEST_SCALED_IN, across * COLUMN_WIDTH_IN)
    shrink = min(1.0, widest_in / (across * width_in))
    figure = blank(shrink * across * width_in, shrink * down * height_in)
    _own_figures.add(figure)
    return figure


def is_own(ax: Axes) -> bool:
    """Whether a function here made the figure, and so may arrange it."""
    return ax.figure in _own_figures


def given_or_new(ax: Axes | None, height_in: float = ROW_HEIGHT_IN, wide: bool = False) -> Axes:
    """`ax`, or else those of a new figure."""
    return several(ax, 1, row_height_in=height_in, wide=wide)[0]


def several(
    axes: GivenAxes,
    count: int,
    *,
    across: int = 2,
    row_height_in: float = ROW_HEIGHT_IN,
    sharey: bool = False,
    wide: bool = False,
) -> Panels:
    """The first `count` of `axes`, or else the panels of a new figure, `across` to a row."""
    if axes is None:
        across = min(across, count)
        rows, columns = math.ceil(count / across), 2 if wide or across > 1 else 1
        figure = _scaled(columns * COLUMN_WIDTH_IN, rows * row_height_in)
        made = np.ravel(figure.subplots(rows, across, sharey=sharey, squeeze=False))
        for spare in made[count:]:
            spare.remove()
        return made[:count]
    given = np.ravel(np.array(axes, dtype=object))
    if strange := [one for one in given if not isinstance(one, Axes)]:
        raise InputError(
            f"the axes must be matplotlib Axes, as from plt.subplots(), got {strange[0]!r:.60}"
        )
    if len(given) < count:
        raise InputError(
            f"this figure has {count} panels, so it needs {count} axes, got {len(given)}"
        )
    return given[:count]


def _fitting_columns(figure: Any, labels: Sequence[str]) -> int:
    """How many columns give the fewest rows of `labels` that fit across the figure."""
    em_in = FontProperties(size=matplotlib.rcParams["legend.fontsize"]).get_size_in_points() / 72
    lengths = np.array([len(label) for label in labels])
    for rows in range(1, len(labels)):
        columns = np.array_split(lengths, math.ceil(len(labels) / rows))
        if em_in * sum(0.5 * column.max() + 4 for column in columns) <= figure.get_figwidth():
            return len(columns)
    return 1


def _is_key(handle: Any) -> bool:
    return isinstance(handle, Line2D) and not np.size(handle.get_xdata())


def _entries(panels: Iterable[Axes]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for ax in panels:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    # A line without points explains the others, and so follows them.
    return dict(sorted(entries.items(), key=lambda entry: _is_key(entry[1])))


def shared_legend(figure: Any, panels: Iterable[Axes], title: str | None = None) -> None:
    """One legend above the figure, for everything that has a label in `panels`."""
    if entries := _entries(panels):
        figure.legend(
            list(entries.values()),
            list(entries),
            loc="outside upper center",
            ncols=_fitting_columns(figure, list(entries)),
            columnspacing=1.2,
            title=title,
            title_fontsize=matplotlib.rcParams["legend.fontsize"],
        )


def legend(panels: Sequence[Axes] | Panels, title: str | None = None) -> None:
    """Name all that has a label: above a figure that was made here, or else in the first panel."""
    if is_own(first := panels[0]):
        first.figure.legends.clear()
        shared_legend(first.figure, panels, title)
    elif entries := _entries(panels):
        first.legend(list(entries.values()), list(entries), title=title)
