"""From the text of cells to numbers: decimal marks, units, prefixes and a meter's overflow."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.tables.quantities import Units, squeeze

_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "—"}
_OVERFLOW = re.compile(r"[+-]?(o\.?l\.?|ovld|ovl|ovf|over(load|flow|range)?|inf(inity)?|∞|open)")
# Counters that ran out. SCPI's 9.9e37 and 9.91e37, and levels such as -999 dBm, go by their size.
_FULL_SCALES = (2**31 - 1, 2**31, 2**32 - 1)
_LARGEST, _LARGEST_DB = 1e30, 900
_NUMBER = re.compile(r"([+-]?[\d.,]*\d[\d.,]*)(?:[eE]([+-]?\d{1,4}))?(\D*)")
_LETTER_AS_MARK = re.compile(r"(\d+)([RrkKM])(\d+)(\D*)")  # 4k7
_TIDY = str.maketrans("−–－．，", "---.,", " \t\n\xa0\u202f\u2009'’")


class AmbiguousMarkError(InputError):
    """Nothing in a table says whether `1,234` is over a thousand or under two."""


class Numbers(NamedTuple):
    values: pd.Series
    """In SI units; NaN for an empty cell, and infinite for an overflow."""
    rounding: pd.Series
    """Half of each cell's last digit."""
    has_unit: bool
    """Whether the header or the cells give a unit. If not, the values are as written."""


def is_number(cell: str) -> bool:
    """Whether a cell starts with a number, and has at most a unit after it."""
    found = _NUMBER.fullmatch(cell.translate(_TIDY))
    return bool((found and len(found[3]) < 7) or _LETTER_AS_MARK.fullmatch(cell))


def decimal_mark(cells: pd.Series, separator: str, path: Path) -> str:
    """The decimal mark of a whole table. `1,000` alone does not tell."""
    if separator != ";" and not re.search(r",|\.\d+\.", "\n".join(cells.tolist())):
        return "."
    marks: dict[str, int] = {}
    unsure = None
    cells = cells.drop_duplicates()
    for line, cell in zip(cells.index, cells.tolist(), strict=True):
        if not (found := re.findall("[.,]", cell)) or not is_number(cell):
            continue
        if re.match(r"[+-]?[1-9]\d{0,2}[.,]\d{3}(?![\d.,eE])", cell.translate(_TIDY)):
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


def to_numbers(cells: pd.Series, units: Units, unit: str | None, mark: str, path: Path) -> Numbers:
    """A column whose header gives `unit`, if any. A cell's own unit or prefix comes first."""
    grouping = re.compile(rf"(?<=\d)[{'.' if mark == ',' else ','}](?=\d{{3}}(\D|$))")
    base = next((name for name, factor in units.items() if name and factor == 1), "")

    @functools.cache
    def own_unit(suffix: str) -> str | None:
        if not re.fullmatch(r"([^\W\d_]|[%°/])+", suffix):
            return None
        if base == "ohm" and suffix in "Rr":
            return base
        is_prefix = len(suffix) == 1 or suffix.lower() == "meg"
        options = [squeeze(suffix), squeeze(suffix + base) * is_prefix]
        return next((option for option in options if option and option in units), None)

    def parse(cell: str) -> tuple[float, float, str | None]:
        cell = _LETTER_AS_MARK.sub(rf"\1{mark}\3\2\4", cell.translate(_TIDY))
        if found := _NUMBER.fullmatch(cell):
            digits, exponent = grouping.sub("", found[1]).replace(mark, "."), int(found[2] or 0)
            if re.fullmatch(r"[+-]?\d*\.?\d*", digits) and (not found[3] or own_unit(found[3])):
                half = float(f"0.5e{exponent - len(digits.partition('.')[2])}")
                return float(f"{digits}e{exponent}"), half, found[3] and own_unit(found[3])
        if cell.lower() in _MISSING or _OVERFLOW.fullmatch(cell.lower()):
            return np.nan if cell.lower() in _MISSING else np.inf, 0.0, None
        line = cells.index[codes == len(parsed)][0]
        raise InputError(f"{path}, line {line}: {cell[:40]!r} under {cells.name!r} is not a number")

    codes, texts = pd.factorize(cells)
    parsed: list[tuple[float, float, str | None]] = []
    for text in texts.tolist():
        parsed.append(parse(text))
    values, halves = (np.array([entry[place] for entry in parsed]) for place in (0, 1))
    own = np.array([entry[2] for entry in parsed], dtype=object)
    values[np.isin(np.abs(values), _FULL_SCALES) | (np.abs(values) > _LARGEST)] = np.inf
    # Programs trim trailing zeros, so a cell is as exact as the column's digits or decimals allow.
    if (written := np.isfinite(values) & (values != 0)).any():
        relative = (halves[written] / np.abs(values[written])).min()
        halves = np.fmin(halves, np.maximum(halves[written].min(), 10 * relative * np.abs(values)))
    in_cells = set(own) - {"", None}
    if not unit and "" in own and (in_cells & {"percent"}):
        line = cells.index[(own == "")[codes]][0]
        raise InputError(
            f"{path}, line {line}: some cells under {cells.name!r} have a % and some not"
        )
    if unit is None and in_cells and not any(callable(units[name]) for name in in_cells):
        unit = base if cells.str.fullmatch(r"[\d., ]*([kKM]\d*)?").all() else None  # 470 and 10k
    has_unit = bool(unit) or (bool(in_cells) and ("" not in own or unit is not None))
    own[own == ""] = unit
    for name in set(own) - {None}:
        convert, at = units[name], own == name
        if callable(convert):
            values[at & (np.abs(values) > _LARGEST_DB)] = np.inf
            values[at], halves[at] = (
                convert(values[at]),
                convert(values[at] + halves[at].clip(0, 9)),
            )
            halves[at] -= np.where(np.isfinite(values[at]), values[at], 0)
        else:
            values[at], halves[at] = values[at] * convert, halves[at] * convert
    return Numbers(
        pd.Series(values[codes], cells.index), pd.Series(abs(halves[codes]), cells.index), has_unit
    )
