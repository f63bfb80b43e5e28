"""Outage curves."""

import itertools
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from cosim.errors import InputError
from cosim.plot.axes import given_or_new
from cosim.plot.checks import is_a
from cosim.plot.panels import LINE_STYLES, MEAN_POWER, literal, restyled, size, whole_ticks

_MARKERS = ".s^Dv"


def _outage_columns(table: pd.DataFrame) -> list[str]:
    named = [str(name) for name in table if f"{name}_".startswith("outage_")]
    ends = {name + end for name in named for end in ("_low", "_high")}
    return [name for name in named if name not in ends]


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _without_colour(index: int, points: int, is_dash_free: bool) -> dict[str, Any]:
    """What tells a setting's lines from the others' when all have one colour."""
    if is_dash_free and index < len(LINE_STYLES):
        return {"linestyle": LINE_STYLES[index]}
    if not (marker := index % len(_MARKERS)):
        return {}
    return {"marker": _MARKERS[marker], "markersize": size(0.8), "markevery": 1 + points // 30}


def outage(
    table: pd.DataFrame, ax: Axes | None = None, *, x: str | None = None, **style: Any
) -> Axes:
    """Draw each outage in a table on a logarithmic axis, with its interval as a band.

    Parameters
    ----------
    table : DataFrame
        From `cosim.outage`, `cosim.sweep` or `outage.csv`. Each setting of the columns that stand
        before the first outage, such as a swept parameter or `harvester`, gets its own line.
        The result of `cosim.analyse_sweep`, `analyse_grid` or `compare_harvesters` stands for its
        `outage` table.
    ax : matplotlib.axes.Axes, optional
        By default those of a new pyplot figure.
    x : str, optional
        The column along the axis: by default `input_dbm` or, if that does not vary, what does.
    **style
        Any keyword of `Axes.plot`, such as `color`. A `label` goes before each line's own. In one
        colour, the settings differ by their dashes or markers instead.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import pandas as pd, cosim
    >>> table = pd.DataFrame({"input_dbm": [-20, -10, 0], "outage_node": [0.5, 0.05, 0.005]})
    >>> cosim.plot.outage(table, color="k").get_ylabel()
    'Outage probability'
    """
    if is_a(table, "SweepAnalysis", "GridAnalysis", "Comparison"):
        table = table.outage  # type: ignore[assignment]
    if not (columns := _outage_columns(table) if isinstance(table, pd.DataFrame) else []):
        raise InputError(
            "the table must be a DataFrame with a column outage or outage_NAME, as cosim.outage "
            "and cosim.sweep return"
        )
    leading = list(table.columns[: list(table).index(columns[0])])
    varied = [name for name in leading if table[name].nunique() > 1]
    # Where the input follows from a swept key, such as the distance, that key is the axis.
    if varied[1:] and not table.duplicated(varied[:-1]).any():
        varied.pop()
    x = x or ("input_dbm" if "input_dbm" in varied or not varied else varied[-1])
    if x not in table:
        raise InputError(f"the table has no column {x}: choose from {', '.join(map(str, table))}")
    ax = given_or_new(ax)
    by, prefix = [name for name in varied if name != x], style.pop("label", None)
    groups: Any = table.groupby(by, sort=False) if by else [((), table)]
    style = restyled({}, style)
    is_dash_free = not columns[1:] and "linestyle" not in style
    for index, (values, rows) in enumerate(groups):
        rows, colour = rows.sort_values(x), dict[str, Any]()
        look = _without_colour(index, len(rows), is_dash_free) if by and "color" in style else {}
        setting = [f"{name} = {_shown(value)}" for name, value in zip(by, values, strict=True)]
        for column, line_style in zip(columns, itertools.cycle(LINE_STYLES)):
            user = column.removeprefix("outage_") if columns[1:] or not (by or prefix) else None
            names = [literal(name) for name in (user, *setting) if name]
            label = ", ".join([prefix, *names] if prefix else names)
            own = {"label": label, "linestyle": line_style, "marker": "." * (len(rows) < 30)}
            seen = rows[column].where(rows[column] > 0)
            (line,) = ax.plot(rows[x], seen, **restyled(own | look | colour, style))
            colour = {"color": line.get_color()} if by else {}
            if f"{column}_low" in rows and f"{column}_high" in rows:
                ends = (rows[column + end].where(seen.notna()) for end in ("_low", "_high"))
                ax.fill_between(rows[x], *ends, color=line.get_color(), alpha=0.2, linewidth=0)
    if (table[columns] > 0).any(axis=None):
        ax.set_yscale("log")
    ax.set_xlabel(MEAN_POWER if x == "input_dbm" else literal(x))
    if x == "input_dbm":
        whole_ticks(ax)
    ax.set_ylabel("Outage probability")
    ax.legend()
    return ax
