"""Reading a data sheet's table of a converter's efficiency."""

from pathlib import Path

import pandas as pd

from cosim import tables
from cosim.tables import Choices, Column, Table
from cosim.tables.efficiency import doubt_percent

OPTIONS = ("harvester.converter_columns", "harvester.converter_rows")
_COLUMNS = [
    Column(
        "input_v",
        "input|inputvoltage|vin(dc)?|v|vsrc|vsource",
        tables.VOLTAGE,
        signs=r"vin\w*|v in|^(?!.*(out|stor|bat|sup))\w* ?(m?v|volt\w*)",
    ),
    Column("input_w", "input|inputpower|pin|p", tables.POWER),
    Column("input_a", "input|inputcurrent|iin|i|isrc", tables.CURRENT),
    Column("output_w", "output|outputpower|pout", tables.POWER),
    Column("efficiency", "efficiency|eff|eta", tables.RATIO),
]
_DELIVERED = [
    Column("output_v", "output|outputvoltage|v(out|stor|bat)", tables.VOLTAGE),
    Column("output_a", "output|outputcurrent|i(out|load|stor|bat)", tables.CURRENT),
]
_SAME_OUTPUT = 0.1


def _with_output_current(path: Path, choices: Choices) -> Table:
    """The table, with the power that its output's voltage and current give, if it has both."""
    table = Table(path, [*_COLUMNS, *_DELIVERED], choices)
    rows, rounding, headers = table.values, table.rounding, table.headers
    if not {"output_v", "output_a"} <= set(rows):
        return Table(path, _COLUMNS, choices)  # A voltage alone may still tell series apart.
    if rows.output_v.max() > (1 + _SAME_OUTPUT) * rows.output_v.min():
        table.refuse(
            f"it holds a series for each {headers['output_v']}. Choose one, as in "
            + choices.choosing(headers["output_v"], f"{rows.output_v.iloc[0]:g}")
        )
    powers = {headers["output_w"]: (rows.output_w, rounding.output_w)} if "output_w" in rows else {}
    product = f"{headers['output_a']} with {headers['output_v']}"
    powers[product] = rows.output_v * rows.output_a, rows.output_v * rounding.output_a
    rows["output_w"], rounding["output_w"] = table.agreed(powers)
    headers.setdefault("output_w", product)
    return table


def read_efficiency(path: Path, choices: Choices | None = None) -> pd.DataFrame:
    """`input_w` and `efficiency` at each `input_v`, which is 0 if the table has none."""
    table = _with_output_current(path, choices or Choices(options=OPTIONS))
    rows, rounding, headers = table.values, table.rounding, table.headers
    if {"input_v", "input_a"} <= set(rows):
        powers = {headers["input_w"]: (rows.input_w, rounding.input_w)} if "input_w" in rows else {}
        product = rows.input_v * rows.input_a, rows.input_v * rounding.input_a
        powers[f"{headers['input_a']} with {headers['input_v']}"] = product
        rows["input_w"] = table.agreed(powers)[0]
    if {"input_w", "output_w"} <= set(rows):
        ratios = {
            headers["output_w"]: (rows.output_w / rows.input_w, rounding.output_w / rows.input_w)
        }
        table.settle_unit("efficiency", rows.output_w / rows.input_w)
        if "efficiency" in rows:
            ratios = {headers["efficiency"]: (rows.efficiency, rounding.efficiency)} | ratios
        rows["efficiency"] = table.agreed(ratios)[0]
    elif "efficiency" in rows:
        doubt_percent(table, "efficiency", passes_one_percent=True)
    table.check(["input_w", "input_v input_a"], ["efficiency", "output_w"])
    table.values = rows.reindex(columns=["input_v", "input_w", "efficiency"], fill_value=0.0)
    table.keep(rows.notna().any(axis=1))
    table.require_cells()
    rows = table.values
    tables.refuse_several_series(table, rows.input_w, [rows.input_v])
    repeats = rows.drop_duplicates().duplicated(["input_v", "input_w"])
    table.refuse_rows(
        {
            "efficiency must be from 0 to 100 %": ~rows.efficiency.between(0, 1),
            "the input power must be positive": rows.input_w <= 0,
            "the input voltage must not be negative": rows.input_v < 0,
            "this point has two efficiencies": repeats,
        }
    )
    tables.refuse_two_curves(table, tables.to_levels(rows.input_w), rows.efficiency, [rows.input_v])
    if rows.groupby("input_v").input_w.nunique().min() < 2:
        table.refuse("it needs at least two powers at each input voltage")
    return rows
