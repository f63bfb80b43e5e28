"""Telling an efficiency in percent from a fraction."""

import numpy as np

from cosim.tables.table import Table


def doubt_percent(table: Table, name: str, *, passes_one_percent: bool) -> None:
    """For an efficiency that no other column can check.

    `passes_one_percent` says that any working device would do so somewhere in this table.
    """
    unit, header, column = table.units[name], table.headers[name], table.columns[name]
    values = table.values[name].where(np.isfinite)
    percent, fraction = column.named("percent"), column.named("fraction")
    if unit == "" and values.max() > 1:
        cause = f"more power comes out than goes in on line {values.idxmax()}"
        table.doubt(f"{cause}, unless {header!r} is in percent", percent, header)
    elif unit == "" and not passes_one_percent:
        table.doubt(
            f"at such low powers {header!r} may be in percent or a fraction", fraction, header
        )
    elif unit == "percent" and passes_one_percent and values.max() <= 0.01:
        cause = f"{header!r} never passes 1 percent, so it may be a fraction (or else is {percent})"
        table.doubt(cause, fraction, header)
