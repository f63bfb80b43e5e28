"""Reading numeric columns from CSV files as instruments, spreadsheets and people write them."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import netlists
from cosim.errors import InputError
from link.units import dbm_to_w

MAX_ROWS = 1_000_000
_MOST_TITLE_ROWS = 200
_SEPARATORS = (";", "\t", ",", "|", " ")
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "—"}
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)")  # But not a spreadsheet's #DIV/0!
_NUMBER = re.compile(r"([+-]?[\d.,]*\d[\d.,]*(?:e[+-]?\d+)?)(\D*)")

Units = Mapping[str, float | Callable[[np.ndarray], np.ndarray]]
"""For each unit in lower case, the factor or function that gives SI. `""` allows a bare header."""
POWER: Units = {
    "dbm": dbm_to_w,
    "dbw": lambda dbw: dbm_to_w(dbw + 30),
    **{"w": 1, "mw": 1e-3, "uw": 1e-6, "nw": 1e-9, "pw": 1e-12},
}
FREQUENCY: Units = {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
RESISTANCE: Units = {"ohm": 1, "ohms": 1, "kohm": 1e3, "kohms": 1e3, "megohm": 1e6}
VOLTAGE: Units = {"v": 1, "mv": 1e-3}
RATIO: Units = {"": 1, "fraction": 1, "percent": 0.01, "pct": 0.01}


class AmbiguousMarkError(InputError):
    """Nothing in a table says whether `1,234` is over a thousand or under two."""


@dataclass(frozen=True, eq=False)
class Column:
    """A quantity to look for. Its header is one of its stems followed by one of its units."""

    name: str
    """Its name in the result, which ends in its SI unit: `input_w`."""
    stems: str
    """A regular expression for the header without its unit, case, spaces or punctuation."""
    units: Units

    def unit_of(self, header: str) -> str | None:
        """The unit in which `header` gives this quantity, if it does."""
        pattern = f"(?:{self.stems})(?:in)?(?P<unit>{'|'.join(self.units)})"
        found = re.fullmatch(pattern, _squeeze(header))
        return found["unit"] if found else None

    def has_stem(self, header: str) -> bool:
        """Whether `header` names this quantity with no unit, or with any at all in brackets."""
        return bool(re.fullmatch(self.stems, _squeeze(re.split(r"[(\[]", header)[0])))


@dataclass(frozen=True)
class TableFile:
    """A table's rows. Both frames have the line numbers in the file as their index."""

    values: pd.DataFrame
    """The columns that were found, in SI units; NaN for an empty cell."""
    others: pd.DataFrame
    """The other columns as text, by their headers."""


def _squeeze(text: str) -> str:
    text = re.sub(r"M(?=\s*(Ω|Ω|[Oo]hm))", "meg", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    for symbol, word in (("μ", "u"), ("ω", "ohm"), ("%", "percent"), ("η", "eta")):
        text = text.replace(symbol, word)
    return re.sub(r"[\W_]", "", text)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _match(
    headers: list[str], columns: Sequence[Column], named: Mapping[str, str]
) -> dict[Column, list[tuple[int, str]]]:
    """For each column that `headers` give, the positions and units in which they do."""
    by_name = {_squeeze(header): name for name, header in named.items()}
    names = [by_name.get(_squeeze(header)) for header in headers]
    matches = {}
    for column in columns:
        is_named = any(column.unit_of(name) is not None for name in named)
        labels = [
            (name or "") if is_named else "" if name else header
            for name, header in zip(names, headers, strict=True)
        ]
        units = [(place, column.unit_of(label)) for place, label in enumerate(labels)]
        if found := [(place, unit) for place, unit in units if unit is not None]:
            matches[column] = found
    return matches


def _with_units(
    headers: list[str], units: list[str], columns: Sequence[Column], named: Mapping[str, str]
) -> list[str]:
    """`headers` with the row of `units` below them, less any unit that a header already has."""
    pairs = list(itertools.zip_longest(headers, units, fillvalue=""))
    joined = [" ".join(pair).strip() for pair in pairs]
    needed = {place for found in _match(joined, columns, named).values() for place, _ in found}
    for column, found in _match(headers, columns, named).items():
        for place, own in found:
            # A unit that contradicts its header stays, so that the row does not pass for units.
            unit = _squeeze(pairs[place][1])
            if unit and column.units.get(unit) != column.units[own]:
                needed.add(place)
            elif own:  # Joined, x_m and m would read as millimetres.
                needed.discard(place)
    return [joined[i] if i in needed else header or unit for i, (header, unit) in enumerate(pairs)]


def _find_header(
    text: str, columns: Sequence[Column], named: Mapping[str, str]
) -> tuple[str, int, list[str]]:
    """The separator, last line and cells of the header: the first row that names most columns."""
    best_score, best = (0, 0), (",", 0, [""])
    start = "\n".join(text[:200_000].splitlines()[:_MOST_TITLE_ROWS])
    for separator in _SEPARATORS:
        above: list[str] = []
        for line, cells in _rows(start, separator):
            options = [cells]
            if not re.search(r"\d", "".join(cells)):  # Units may have a row of their own.
                options.append(_with_units(above, cells, columns, named))
            for headers in options:
                with_units = [u for m in _match(headers, columns, named).values() for _, u in m]
                score = (len(with_units), sum(map(bool, with_units)))
                extends_best = best[2] is above and headers is not cells
                if score > best_score or (score == best_score and extends_best):
                    best_score, best = score, (separator, line, headers)
            above = cells
    return best


def _decimal_mark(cells: pd.Series, separator: str, path: Path) -> str:
    """The decimal mark of a whole table. `1,000` alone does not tell."""
    marks: dict[str, int] = {}
    unsure = None
    for line, cell in zip(cells.index, cells, strict=True):
        if not (found := re.findall("[.,]", cell)):
            continue
        if re.match(r"[+-]?[1-9]\d{0,2}[.,]\d{3}(?![\d.,e])", cell):
            if found == [","] or separator == ";":
                unsure = unsure or (line, cell)
        elif len(found) > 1 and len(set(found)) == 1:
            marks.setdefault("," if found[0] == "." else ".", line)
        else:
            marks.setdefault(found[-1], line)
    if len(marks) == 2:
        raise InputError(
            f"{path} has a decimal point on line {marks['.']} and a decimal comma on line "
            f"{marks[',']}: use one of them throughout"
        )
    if unsure and not marks:
        raise AmbiguousMarkError(
            f"{path}, line {unsure[0]}: {unsure[1]} may have a decimal mark or a thousands "
            "separator: save the table without thousands separators, or with another digit"
        )
    return next(iter(marks), ".")


def _to_si(cells: pd.Series, column: Column, unit: str, mark: str, path: Path) -> np.ndarray:
    grouping = "." if mark == "," else ","
    numbers, units = np.full(len(cells), np.nan), np.full(len(cells), unit, dtype=object)
    for row, (line, cell) in enumerate(cells.items()):
        if cell in _MISSING:
            continue
        found = _NUMBER.fullmatch(cell)
        try:
            if not found or (found[2] and _squeeze(found[2]) not in set(column.units) - {""}):
                raise ValueError
            digits = re.sub(rf"(?<=\d)[{grouping}](?=\d{{3}}(\D|$))", "", found[1])
            numbers[row] = float(digits.replace(mark, "."))
            units[row] = _squeeze(found[2]) or unit
            if not math.isfinite(numbers[row]):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {line}: {cell[:40]!r} under {cells.name!r} is not a number"
            ) from None
    for name in set(units):
        convert, rows = column.units[name], units == name
        with np.errstate(over="ignore"):
            numbers[rows] = convert(numbers[rows]) if callable(convert) else numbers[rows] * convert
    return numbers


def _read_cells(
    path: Path, columns: Sequence[Column], named: Mapping[str, str]
) -> tuple[str, pd.DataFrame]:
    """The separator, and the text of the rows below the header."""
    text = netlists.read_text(path).lstrip("\ufeff")
    if text.count("\n") > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
    separator, header_line, headers = _find_header(text, columns, named)
    if not header_line:
        first = text.strip().partition("\n")[0].strip()[:100]
        wanted = ", ".join(column.name for column in columns)
        raise InputError(f"{path} has no header that names any of {wanted}; it starts {first!r}")
    if separator == " " and headers[0] == "#":
        headers = headers[1:]
    starts_with_name = all(
        p for found in _match(headers, columns, named).values() for p, _ in found
    )
    rows, numbered = {}, []
    for line, cells in _rows(text, separator):
        if line <= header_line or cells == headers:
            continue
        if starts_with_name and re.fullmatch(r"#\d+", cells[0]) and any(cells[1:]):
            numbered.append(line)
        elif _COMMENT.match(cells[0]):
            continue
        if any(cells[len(headers) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(headers)} headers. A decimal "
                "comma needs quotes, or another separator"
            )
        rows[line] = (cells + [""] * len(headers))[: len(headers)]
    # Remarks may follow the last row, which is the last to hold a number.
    while rows and not any(_NUMBER.fullmatch(_tidy(cell)) for cell in rows[next(reversed(rows))]):
        rows.popitem()
    if 0 < len(numbered) < len(rows):
        raise InputError(
            f"{path}, line {numbered[0]}: the # may be part of a name, or may mark a comment: "
            "remove it, or put a space after it"
        )
    if not rows:
        raise InputError(f"{path} has no rows of numbers below its header on line {header_line}")
    return separator, pd.DataFrame(list(rows.values()), index=list(rows), columns=headers)


def _tidy(cell: str) -> str:
    return re.sub(r"[\s'’]", "", cell).replace("−", "-").replace("–", "-").lower()


def read_table(
    path: Path,
    columns: Sequence[Column],
    named: Mapping[str, str] | None = None,
    mark: str | None = None,
) -> TableFile:
    """The `columns` that a CSV file has, whatever its separator, decimal mark and title rows.

    `named` gives the headers that do not speak for themselves, under a name that says the quantity
    and its unit: `{"output_uw": "Channel 2"}`. `mark` is the decimal mark, if it is known.
    """
    named = named or {}
    for name in named:
        if all(column.unit_of(name) is None for column in columns):
            known = ", ".join(column.name for column in columns)
            raise InputError(f"{name!r} is not one of the columns {known}, in any known unit")
    try:
        separator, cells = _read_cells(path, columns, named)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV table: {error}") from None
    headers = list(cells.columns)
    for header in named.values():
        if _squeeze(header) not in map(_squeeze, headers):
            raise InputError(f"{path} has no column {header!r}: it has {', '.join(headers)}")

    matches = _match(headers, columns, named)
    for column, found in matches.items():
        # One quantity in two units is common, and either will do. In one unit, they are rivals.
        if len({unit for _, unit in found}) < len(found):
            rivals = " and ".join(repr(headers[place]) for place, _ in found)
            raise InputError(f"{path}: {rivals} could each be {column.name}: name the one to use")
    chosen = {column: cells.iloc[:, found[0][0]].map(_tidy) for column, found in matches.items()}
    mark = mark or _decimal_mark(pd.concat(chosen.values()), separator, path)
    values = {
        column.name: _to_si(text, column, matches[column][0][1], mark, path)
        for column, text in chosen.items()
    }
    used = {place for found in matches.values() for place, _ in found}
    others = cells.iloc[:, [place for place in range(len(headers)) if place not in used]]
    return TableFile(pd.DataFrame(values, index=cells.index), others)
