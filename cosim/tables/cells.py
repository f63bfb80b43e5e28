"""From a text file or a workbook to a header and rows of cells."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import netlists
from cosim.errors import InputError
from cosim.tables.choices import Choices, as_text
from cosim.tables.numbers import is_number

MAX_ROWS = 1_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *WORKBOOK_SUFFIXES)
_MOST_WORKBOOK_BYTES = 2**28
_MOST_TITLE_ROWS = 200
_ALIGNED = "  "
_SEPARATORS = (";", "\t", ",", "|", _ALIGNED, " ")
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$)|//|[!%*](?!$)")  # But not a spreadsheet's #DIV/0!
_NUMBERS = re.compile(r"[-+\d.,;|eE\s]*")
_RULE = re.compile(r"[-=:+_ ]{4,}")

Row = tuple[int, list[str]]
Recognise = Callable[[str], int]
"""How well a header is understood: 0 not at all, 1 without a unit, 2 in the unit that a bare
header has, and 3 with its unit."""


@dataclass(frozen=True)
class Cells:
    rows: pd.DataFrame
    """Text by line number and header. Without a header, the columns are `1`, `2` and so on."""
    remarks: dict[int, str]
    """The titles, comments and repeated headers, by line."""
    separator: str


def _split(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None)
    if separator == _ALIGNED:
        rows: Iterable[Row] = (
            (number, re.split(r"\s{2,}|\t", line.strip())) for number, line in enumerate(lines, 1)
        )
    else:
        if separator == " ":  # A unit in brackets belongs to the word before it.
            lines = io.StringIO(re.sub(r"[ \t]+(?=[(\[])", "\xa0", text).replace("\t", " "), None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = ((reader.line_num, [c.strip().replace("\xa0", " ") for c in row]) for row in reader)
    return (row for row in rows if any(row[1]))


def _sheets(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    def text(cell: "openpyxl.cell.Cell") -> str:
        # A cell that shows 12 % holds 0.12, whatever its header says.
        if isinstance(cell.value, int | float) and re.search(r'(?<![\\"])%', cell.number_format):
            return f"{100 * cell.value:.15g}%"
        return "" if cell.value is None else str(cell.value).strip()

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(item.file_size for item in archive.infolist()) > _MOST_WORKBOOK_BYTES:
                raise InputError(f"it holds over the limit of {_MOST_WORKBOOK_BYTES // 2**20} MiB")
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = enumerate(([text(cell) for cell in row] for row in sheet.iter_rows()), 1)
                sheets[sheet.title] = [row for row in rows if any(row[1])]
            return sheets
    except Exception as error:  # The library lets through whatever a damaged file happens to raise.
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None


def _with_units(headers: list[str], units: list[str], recognise: Recognise) -> list[str]:
    """`headers` with the row of `units` below them, less any unit that a header already has."""
    joined = []
    for header, unit in itertools.zip_longest(headers, units, fillvalue=""):
        letters = re.sub(r"[\W_]", "", unit.replace("%", "percent")).lower().removesuffix("s")
        ending = re.split(r"[\W_]+", header.replace("%", "percent").strip(")] ").lower())[-1]
        is_repeated = recognise(header) == 3 and ending.removesuffix("s") in (letters, "ω")
        joined.append(header if is_repeated else f"{header} {unit}".strip())
    return joined


def _header(rows: list[Row], recognise: Recognise) -> tuple[tuple[int, ...], int, list[str]]:
    """The score, last line and cells of the first row that names most quantities.

    Failing that, the header is what stands above the first row of numbers.
    """
    best: tuple[tuple[int, ...], int, list[str]] = ((0, 0, 0), 0, [])
    above: list[str] = []
    for line, cells in rows:
        numbers = sum(map(is_number, cells))
        options = [cells]
        if above and not re.search(r"\d", "".join(cells)):  # Units may have a row of their own.
            options.append(_with_units(above, cells, recognise))
        for headers in options:
            marks = [mark for h in headers if not _NUMBERS.fullmatch(h) and (mark := recognise(h))]
            score = (sum(marks), len(marks), 0)
            extends = best[2] is above and headers is not cells
            if len(marks) > (numbers > 0) and (score > best[0] or (score == best[0] and extends)):
                best = score, line, headers
        above = cells
    numeric = [
        place
        for place, (_, cells) in enumerate(rows)
        if 2 * sum(map(is_number, cells)) > sum(map(bool, cells)) and not _COMMENT.match(cells[0])
    ]
    if any(best[0]) or not numeric:
        return best
    # Of two separators, the right one splits more rows into numbers.
    several = [place for place in numeric if sum(map(bool, rows[place][1])) > 1]
    plain = [place for place in several if not re.search("[a-df-z]", "".join(rows[place][1]), re.I)]
    first = (plain or several or numeric)[0]
    line, cells = rows[first]
    above = rows[first - 1][1] if first else []
    is_header = len(above) == len(cells) and all(
        h for h, c in zip(above[1:], cells[1:], strict=True) if c
    )
    return (0, 0, 1 + len(several)), line - 1, above if is_header else []


def _locate(
    path: Path, recognise: Recognise, choices: Choices
) -> tuple[str, int, list[str], Iterable[Row], str]:
    """The separator, the header's last line and its cells, all rows, and a sheet's name."""
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        text = netlists.read_text(path).lstrip("\ufeff")
        if text.count("\n") > MAX_ROWS:
            raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
        start = "\n".join(text[:200_000].splitlines()[:_MOST_TITLE_ROWS])
        found = {sep: _header(list(_split(start, sep)), recognise) for sep in _SEPARATORS}
        separator = max(found, key=lambda sep: found[sep][0])
        return separator, *found[separator][1:], _split(text, separator), ""
    sheets = _sheets(path)
    found = {name: _header(rows[:_MOST_TITLE_ROWS], recognise) for name, rows in sheets.items()}
    most = max(score[0] for score, _, _ in found.values())
    names = [name for name, (score, _, _) in found.items() if any(score) and 2 * score[0] >= most]
    if (wanted := (choices.rows or {}).get("sheet")) is not None:
        wanted = as_text(wanted)
        if not (names := [name for name in sheets if name.lower() == wanted.lower()]):
            raise InputError(f"{path} has no sheet {wanted!r}: it has {', '.join(sheets)}")
    if len(names) > 1:
        raise InputError(
            f"{path} has a table on each of the sheets {', '.join(names)}. Choose one, as in "
            f"{choices.choosing('sheet', names[0])}"
        )
    name = names[0] if names else next(iter(sheets))
    return ",", *found[name][1:], sheets[name], name


def read_cells(path: Path, recognise: Recognise, choices: Choices) -> Cells:
    """The rows of a table, whatever its separator, titles and comments."""
    try:
        separator, header_line, headers, all_rows, sheet = _locate(path, recognise, choices)
        listed = list(all_rows)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV table: {error}") from None
    written = [cells for line, cells in listed[:_MOST_TITLE_ROWS] if line <= header_line][-2:]
    if separator.startswith(" ") and headers[:1] in (["#"], ["%"], ["!"]):
        headers = headers[1:]
    if separator == " " and headers and not headers[-1]:
        headers = headers[:-1]
    width = len(headers) or max(
        (len(cells) for line, cells in listed if line > header_line), default=0
    )
    starts_with_name = bool(headers) and not recognise(headers[0])
    rows: dict[int, list[str]] = {}
    remarks, numbered = {0: sheet} if sheet else {}, []
    for line, cells in listed:
        if starts_with_name and re.fullmatch(r"#\d+", cells[0]) and any(cells[1:]):
            numbered.append(line)
        elif line <= header_line or cells in written or _COMMENT.match(cells[0]):
            remarks[line] = " ".join(cells).strip()
            continue
        if _RULE.fullmatch("".join(cells)):
            continue
        if separator == _ALIGNED and len(cells) < width:  # A wide number leaves only one space.
            cells = " ".join(cells).split()
        rows[line] = cells
    # Remarks may follow the last row, which is the last to hold a number.
    while rows and not any(map(is_number, rows[next(reversed(rows))])):
        line, cells = rows.popitem()
        remarks[line] = " ".join(cells).strip()
    if 0 < len(numbered) < len(rows):
        raise InputError(
            f"{path}, line {numbered[0]}: the # may be part of a name, or may mark a comment: "
            "remove it, or put a space after it"
        )
    if not rows or not width:
        if headers:
            raise InputError(
                f"{path} has no rows of numbers below its header on line {header_line}"
            )
        raise InputError(f"{path} has no header that is understood, and no rows of numbers")
    needed = max((place + 1 for place, h in enumerate(headers) if recognise(h)), default=width)
    filled = needed
    if separator.startswith(" "):  # An empty cell leaves no mark, and shifts those after it.
        first = list(itertools.islice(rows.values(), _MOST_TITLE_ROWS))
        for place in range(needed, width):
            if 2 * sum(is_number(cells[place]) for cells in first if cells[place:]) > len(first):
                filled = place + 1
    for line, cells in list(rows.items()):
        if needed > 1 and not any(cells[1:]) and not re.fullmatch(r"[-−+\d.,eE ]+(dBm)?", cells[0]):
            remarks[line] = rows.pop(line)[0]  # The heading of a block.
        elif any(cells[width:]) or (separator.startswith(" ") and len(cells) < filled):
            hint = ". A decimal comma needs quotes, or another separator"
            hint = ". Write - in an empty cell" if len(cells) < width else hint
            raise InputError(f"{path}, line {line}: {len(cells)} cells under {width} headers{hint}")
        elif len(cells) != width:
            rows[line] = (cells + [""] * width)[:width]
    names = [(headers[i] if headers else "") or str(i + 1) for i in range(width)]
    frame = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=object)
    return Cells(frame, dict(sorted(remarks.items())), separator)
