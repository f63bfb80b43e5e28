"""What a user says about a table that does not speak for itself."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.tables.quantities import squeeze

ColumnChoices = Mapping[str, str | int | Sequence[str | int]]
RowChoices = Mapping[str, str | float]


@dataclass(frozen=True)
class Choices:
    columns: ColumnChoices | None = field(default=None, hash=False)
    """Headers, or column numbers from 1, under a name that gives the quantity and its unit:
    `{"output_uw": "Channel 2"}`. Those under `ignore` have no bearing on the result."""
    rows: RowChoices | None = field(default=None, hash=False)
    """Only the rows with this value under each header. `line` takes ranges such as `"2:8,12:20"`,
    and `sheet` a workbook's sheet."""
    options: tuple[str, str] = ("--column", "--rows")
    """How the user gives the two: as options of a command, or as keys of a file."""

    def headers(self, name: str) -> list[str]:
        """The headers given for `name`."""
        given = (self.columns or {}).get(name, ())
        return [str(header) for header in ([given] if isinstance(given, str | int) else given)]

    def select(self, rows: pd.DataFrame, path: Path) -> pd.DataFrame:
        """The chosen ones of a table's rows of text."""
        headers = list(rows.columns)
        for header, wanted in (self.rows or {}).items():
            is_column = squeeze(header) in map(squeeze, headers)
            text = as_text(wanted)
            if header == "sheet" and not is_column and path.suffix.lower().startswith(".xls"):
                continue
            if header == "line" and not is_column:
                keep, known = _within(rows.index, text), f"{rows.index[0]} to {rows.index[-1]}"
            else:
                cells = rows.iloc[:, places_of(header, headers, path)[0]]
                texts = pd.Series([text, *cells]).str.lower()
                numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
                keep = ((texts == texts[0]) | (numbers == numbers[0])).to_numpy()[1:]
                known = ", ".join(cells.unique()[:12])
            if not keep.any():
                raise InputError(f"{path} has no row with {header} = {text}: it has {known}")
            rows = rows[keep]
        return rows

    def naming(self, pairs: Iterable[tuple[str, str]]) -> str:
        """The option that adds these names and headers to those given already."""
        new = list(pairs)
        taken = {header for _, header in new}
        old = [(n, h) for n in self.columns or {} for h in self.headers(n) if h not in taken]
        return _spell(self.options[0], old + new)

    def choosing(self, header: str, value: str) -> str:
        """The option that adds a choice of rows to those given already."""
        rows = {**(self.rows or {}), header: value}
        return _spell(self.options[1], [(name, as_text(value)) for name, value in rows.items()])


def as_text(value: str | float) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def places_of(header: str, headers: list[str], path: Path, *, every: bool = False) -> list[int]:
    """Where the header or the column number that the user gave is."""
    places = [p for p, own in enumerate(headers) if own == header] or [
        p for p, own in enumerate(headers) if squeeze(own) == squeeze(header)
    ]
    if not places and header.isdecimal() and 0 < int(header) <= len(headers):
        return [int(header) - 1]
    if not places:
        raise InputError(f"{path} has no column {header!r}: it has {', '.join(headers)}")
    if len(places) > 1 and not every:
        numbers = " or ".join(str(place + 1) for place in places)
        raise InputError(f"{path} has several columns {header!r}: give its number, {numbers}")
    return places


def _within(numbers: pd.Index, ranges: str) -> np.ndarray:
    keep = np.zeros(len(numbers), bool)
    for part in ranges.replace(" ", "").split(","):
        if not (found := re.fullmatch(r"(\d+)(:(\d*))?", part)):
            raise InputError(f"lines are chosen as in 2:8,12:20, got {ranges!r}")
        last = float(found[3] or "inf") if found[2] else int(found[1])
        keep |= (numbers >= int(found[1])) & (numbers <= last)
    return keep


def spans(chosen: Iterable[int], among: pd.Index | None = None) -> str:
    """Line numbers as `2:8,12`. Lines that are not `among` the rows make no gap."""
    numbers = np.array(list(chosen))
    ranks = numbers if among is None else among.get_indexer(pd.Index(numbers))
    runs = np.split(numbers, np.flatnonzero(np.diff(ranks) != 1) + 1)
    return ",".join(f"{run[0]}" + f":{run[-1]}" * (len(run) > 1) for run in runs if len(run))


def lines(chosen: pd.Index) -> str:
    runs = spans(chosen).replace(":", " to ").split(",")
    listed = ", ".join(runs[:12]) + ", …" * (len(runs) > 12)
    return f"line {listed}" if len(chosen) == 1 else f"{len(chosen):,} rows, on lines {listed}"


def _spell(option: str, pairs: Sequence[tuple[str, str]]) -> str:
    if option.startswith("--"):
        return " ".join(f"{option} {shlex.quote(f'{name}={value}')}" for name, value in pairs)
    entries = []
    for name in dict(pairs):
        values = [value for other, value in pairs if other == name]
        key = name if re.fullmatch(r"\w+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
        entries.append(
            f"{key} = {json.dumps(values if values[1:] else values[0], ensure_ascii=False)}"
        )
    return f"{option} = {{ {', '.join(entries)} }}"
