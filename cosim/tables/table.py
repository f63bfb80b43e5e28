"""A table's quantities in SI units, and the refusal of all that is in doubt about them."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.tables.cells import read_cells
from cosim.tables.choices import Choices, lines, places_of, spans
from cosim.tables.numbers import Numbers, decimal_mark, is_number, to_numbers
from cosim.tables.quantities import Column, has_word, squeeze

AGREEMENT = 0.05
"""How far two columns that give one quantity may differ, beyond the rounding of their cells."""
_NEGLIGIBLE = 1e-4
_SUMMARY = re.compile(
    r"(?:grand |sub)?(?:totals?|sum|mean|average|avg|max(?:imum)?|min(?:imum)?|centroid"
    r"|summe|gesamt|mittelwert|moyenne):?",
    re.I,
)
Reading = tuple[pd.Series, pd.Series]
"""Values, and how far the rounding of their cells may have moved them."""


class Table:
    """The quantities of `columns` that a file has. Every frame has the line numbers as its index.

    Nothing is refused for being missing or in doubt until `check`, so that a reader can first
    settle what it can. `read_table` does both.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[Column],
        choices: Choices | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        mark: str | None = None,
    ) -> None:
        self.path, self.choices = path, choices or Choices()
        self.columns = {column.name: column for column in columns}
        self.warnings: list[str] = []
        self.stand_ins: dict[str, str] = {}
        """For a quantity that is needed, the option that can give it in a column's place."""
        self._doubts: dict[str, tuple[str, str]] = {}
        labels = labels or {}
        self._named = self._chosen_names(labels)
        cells = read_cells(path, functools.cache(self._recognise), self.choices)
        self.remarks = {} if self.ignores("titles") else cells.remarks
        """Titles and comments, by line."""
        self._all = rows = self.choices.select(cells.rows, path)
        self._headers = list(rows.columns)
        taken = {
            place: name
            for name in self.choices.columns or {}
            for header in self.choices.headers(name)
            if name != "ignore" or header.lower() not in ("titles", "repeats")
            for place in places_of(header, self._headers, path, every=name == "ignore")
        }
        free = [place for place in range(len(self._headers)) if place not in taken]
        found = {name: self._find(column, taken, free) for name, column in self.columns.items()}
        used = {place for matches in found.values() for place, unit in matches if unit is not None}
        label_places = {
            name: [place for place in taken if taken[place] == name]
            or [p for p in free if p not in used and re.fullmatch(stems, squeeze(self._headers[p]))]
            for name, stems in labels.items()
        }
        rows = self._without_summaries(rows, [0, *itertools.chain(*label_places.values())])
        self.labels = {name: rows.iloc[:, at] for name, at in label_places.items() if at}
        """For each label that the table has, the text of the columns that give it."""
        self.values, self.rounding = pd.DataFrame(index=rows.index), pd.DataFrame(index=rows.index)
        """In SI units; NaN for an empty cell, and infinite for a meter's overflow."""
        self.headers: dict[str, str] = {}
        self.units: dict[str, str | None] = {}
        """As each header gives it: `""` for none, and None where the cells or the user do."""
        self._unitless: dict[str, tuple[int, Numbers]] = {}
        read = [rows.iloc[:, place] for place in sorted(used)]
        mark = mark or (decimal_mark(pd.concat(read), cells.separator, path) if read else ".")
        for name, matches in found.items():
            used |= self._read(
                self.columns[name], matches, rows, mark, is_named=name in self._named.values()
            )
        used.update(*label_places.values())
        self._rows = rows
        self._ignored_places = [place for place, name in taken.items() if name == "ignore"]
        self._other_places = [p for p in free if p not in used and any(rows.iloc[:, p].tolist())]

    @property
    def others(self) -> pd.DataFrame:
        """The text of the columns that are neither understood, ignored nor empty."""
        return self._rows.iloc[:, self._other_places]

    @property
    def ignored(self) -> pd.DataFrame:
        """The text of the columns that the user has set aside."""
        return self._rows.iloc[:, self._ignored_places]

    def ignores(self, word: str) -> bool:
        """Whether the user has waived the check on `titles` or on `repeats`."""
        return word in map(str.lower, self.choices.headers("ignore"))

    def _chosen_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        """The quantity that each of the user's names stands for."""
        named = {}
        for name in (self.choices.columns or {}).keys() - {"ignore", *labels}:
            owners = [c.name for c in self.columns.values() if c.unit_of(name) is not None]
            if not owners:
                known = ", ".join([*(c.named() for c in self.columns.values()), *labels, "ignore"])
                raise InputError(f"{name!r} is not one of the columns {known}, in any known unit")
            named[name] = owners[0]
        return named

    def _recognise(self, header: str) -> int:
        chosen = (h for name in self._named for h in self.choices.headers(name) if not h.isdigit())
        if squeeze(header) in map(squeeze, chosen):
            return 3
        columns = self.columns.values()
        units = {c.unit_of(header, loose=loose) for c in columns for loose in (False, True)} - {
            None
        }
        return 2 + any(units) if units else any(column.is_stem(header) for column in columns)

    def _find(
        self, column: Column, taken: Mapping[int, str], free: Sequence[int]
    ) -> list[tuple[int, str | None]]:
        """The places of a quantity's columns, with their units; None for a header without one."""
        tiers: list[list[tuple[int, str | None]]] = [
            [(p, column.unit_of(n)) for p, n in taken.items() if self._named.get(n) == column.name],
            [(p, column.unit_of(self._headers[p])) for p in free],
            [(p, column.unit_of(self._headers[p], loose=True)) for p in free],
        ]
        for tier in tiers:
            if found := [(place, unit) for place, unit in tier if unit is not None]:
                return list(found)
        bare = [place for place in free if column.is_stem(self._headers[place])]
        return [(place, None) for place in bare[:1]]

    def _without_summaries(self, rows: pd.DataFrame, places: Sequence[int]) -> pd.DataFrame:
        summary = np.zeros(len(rows), bool)
        for place in set(places):
            cells = rows.iloc[:, place]
            summary |= cells.isin(
                [cell for cell in cells.unique() if _SUMMARY.fullmatch(cell)]
            ).to_numpy()
        if not summary.any() or 2 * summary.sum() > len(rows):
            return rows
        self.report_left_out(pd.Series(summary, rows.index), "as totals or means")
        return rows[~summary]

    def _read(
        self,
        column: Column,
        matches: Sequence[tuple[int, str | None]],
        rows: pd.DataFrame,
        mark: str,
        *,
        is_named: bool,
    ) -> set[int]:
        """Take a quantity from its columns. Returns the places of those that are understood."""
        readings: dict[str, Reading] = {}
        for place, unit in matches:
            cells, header = rows.iloc[:, place], self._headers[place]
            try:
                own_mark = mark if unit is not None else decimal_mark(cells, ",", self.path)
                numbers = to_numbers(cells, column.units, unit, own_mark, self.path)
            except InputError:
                if unit is not None:
                    raise
                return set()  # Such as "Output: on", which only looks like the quantity.
            if numbers.values.isna().all():
                continue
            if unit is None and not numbers.has_unit:
                self._unitless[column.name] = place, numbers
                return set()
            if [other for _, other in matches].count(unit) > 1 and readings:
                first = next(iter(readings))
                if not numbers.values.equals(readings[first][0]):
                    self.doubt(
                        f"{first!r} and {header!r} could each be {column.name}",
                        column.named(unit),
                        first if first != header else str(matches[0][0] + 1),
                    )
                continue
            readings[header] = numbers.values, numbers.rounding
            self.headers.setdefault(column.name, header)
            in_cells = any(
                cell[-1:] == "%" or cell[-1:].isalpha()
                for cell in cells[numbers.values.notna()][:1]
            )
            self.units.setdefault(column.name, None if is_named or in_cells else unit)
        if readings:
            self.values[column.name], self.rounding[column.name] = self.agreed(readings)
        return {place for place, _ in matches}

    def agreed(self, readings: Mapping[str, Reading]) -> Reading:
        """One quantity from the several columns, or products of them, that must all give it.

        Each row takes the first reading that it has, unless that is coarse and another is finer.
        """
        (first, (values, rounding)), *rest = readings.items()
        sources = pd.Series(first, values.index)
        for header, (other, other_rounding) in rest:
            finite = np.isfinite(values) & np.isfinite(other)
            size = values.abs().clip(lower=other.abs()).where(finite)
            allowed = AGREEMENT * size + rounding + other_rounding + _NEGLIGIBLE * size.max()
            if (differ := (values - other).abs() > allowed).any():
                line = ((values - other).abs() / allowed).where(differ).idxmax()
                ratio = abs(other[line] / values[line]) if values[line] else np.inf
                self.refuse(
                    f"line {line}: {sources[line]!r} and {header!r} contradict each other, by "
                    f"a factor of {ratio:.3g}. Correct a unit, or set one aside, as in "
                    + self.choices.naming([("ignore", header.split(" with ")[0])])
                )
            is_finer = finite & (rounding > 0.01 * size) & (other_rounding < rounding / 2)
            take = (values.isna() & other.notna()) | np.isinf(other) | is_finer
            values, rounding = values.mask(take, other), rounding.mask(take, other_rounding)
            sources = sources.mask(take, header)
        return values, rounding

    def settle_unit(self, name: str, expected: pd.Series) -> None:
        """Give a quantity whose header has no unit the one in which it is what `expected` says."""
        if name in self._unitless:
            place, (values, rounding, _) = self._unitless[name]
        elif self.units.get(name) == "":
            place, values, rounding = None, self.values[name], self.rounding[name]
        else:
            return
        ratio = (expected / values).where(lambda ratios: np.isfinite(ratios)).median()
        for factor in self.columns[name].units.values():
            if not callable(factor) and 1 / 3 < ratio / factor < 3:
                self.values[name], self.rounding[name] = values * factor, rounding * factor
                self.units[name] = None
                if place is not None:
                    self.headers[name] = self._headers[place]
                    self._other_places.remove(place)
                return

    def doubt(self, cause: str, name: str, header: str) -> None:
        """Add to what `check` refuses. Giving `header` the `name` would settle it."""
        self._doubts.setdefault(header, (cause, name))

    def check(self, *needs: Sequence[str], alters: str = "") -> None:
        """Refuse, all at once, what is missing or in doubt.

        Each of `needs` lists ways to give one thing, such as `["output_w", "output_v load_ohm"]`.
        `alters` matches the words of a header that shows that the values are not what they seem.
        """
        for ways in needs:
            lacking = [[name for name in way.split() if name not in self.values] for way in ways]
            if all(lacking):
                self._ask_for(ways, lacking)
        for header, cells in self.others.items():
            header, texts = str(header), [c for c in cells.unique()[:50] if is_number(c)]
            for column in self.columns.values():
                if column.signs and column.name not in self.headers:
                    if column.has_stem(header):
                        self._ask_unit(column, header)
                    elif any(has_word(text, column.signs) for text in (header, *texts)):
                        name = column.named(_ending(header, column))
                        self.doubt(
                            f"{header!r} ({cells.iloc[0]}) may be {column.name}", name, header
                        )
            if has_word(header, alters):
                cause = (
                    f"{header!r} may change what the other columns mean, and is not applied to them"
                )
                self.doubt(cause, "ignore", header)
        if self._doubts:
            causes = "; ".join(dict.fromkeys(cause for cause, _ in self._doubts.values() if cause))
            pairs = [(name, header.strip()) for header, (_, name) in self._doubts.items() if name]
            unknown = ", ".join(self.others.columns[:12])
            if all(map(str.isdecimal, self._headers)):
                unknown = "it has no header, so its columns go by their numbers"
            option = (
                f". Say what the columns are, each in its true unit, as in "
                f"{self.choices.naming(pairs)}. The name ignore sets a column aside"
            )
            self.refuse(
                causes + f". Not understood: {unknown}" * bool(unknown) + option * bool(pairs)
            )

    def _ask_unit(self, column: Column, header: str) -> None:
        units = ", ".join(unit for unit in column.units if 0 < len(unit) < 7)
        self.doubt(f"the unit of {header!r} is not known ({units})", column.named(), header)

    def _ask_for(self, ways: Sequence[str], lacking: Sequence[Sequence[str]]) -> None:
        """Doubts for the way that the unknown headers come nearest to."""

        def candidates(name: str) -> list[str]:
            spare = [header for header in self.others.columns if header not in self._doubts]
            return [header for header in spare if self.columns[name].has_stem(header)]

        def distance(way: int) -> tuple[int, int]:
            unseen = sum(not candidates(name) for name in lacking[way])
            return unseen, unseen - len(ways[way].split())

        spelt = [" with ".join(self.columns[name].named() for name in way.split()) for way in ways]
        for name in lacking[min(range(len(ways)), key=distance)]:
            column = self.columns[name]
            if named := candidates(name):
                self._ask_unit(column, named[0])
                continue
            spare = [header for header in self._anonymous() if header not in self._doubts]
            header = max(
                spare,
                key=lambda h: bool(_ending(h, column)),
                default="HEADER" + " " * len(self._doubts),
            )
            cause = f"it has no column {', or '.join(spelt)}"
            if name in self.stand_ins:
                cause = (
                    f"it has no column {column.name}: give its value with {self.stand_ins[name]}"
                )
                self.doubt(cause, "", name)
            else:
                self.doubt(cause, column.named(_ending(header, column)), header)

    def _anonymous(self) -> Iterator[str]:
        """The headers, or else the numbers, of numeric columns that look like no quantity."""
        for place in self._other_places:
            header = self._headers[place]
            is_known = any(column.has_stem(header) for column in self.columns.values())
            if not is_known and any(map(is_number, self._rows.iloc[:20, place])):
                yield header if self._headers.count(header) == 1 else str(place + 1)

    def refuse(self, cause: str) -> NoReturn:
        raise InputError(f"{self.path}{', ' if cause.startswith('line') else ': '}{cause}")

    def refuse_rows(self, faults: Mapping[str, pd.Series]) -> None:
        """Refuse the first of `faults` that any row has, and show how to do without those rows."""
        for cause, at_fault in faults.items():
            if at_fault.any():
                kept = self._all.index.difference(at_fault.index[at_fault])
                option = self.choices.choosing("line", spans(kept, self._all.index))
                can_omit = int(at_fault.sum()) <= min(5, len(kept) / 2)
                self.refuse(
                    f"line {at_fault.idxmax()}: {cause}" + f". To leave it out: {option}" * can_omit
                )

    def require_cells(self) -> None:
        """Drop the rows without any value, and refuse any other empty cell or overflow."""
        self.keep(self.values.notna().any(axis=1))
        if self.values.empty:
            self.refuse("it has no rows of numbers")
        for name, values in self.values.items():
            self.refuse_rows(
                {
                    f"{name} is empty": values.isna(),
                    f"{name} is a meter's overflow": np.isinf(values),
                }
            )

    def report_left_out(self, rows: pd.Series, why: str) -> None:
        if rows.any():
            self.warnings.append(f"{self.path.name}: left out {why}: {lines(rows.index[rows])}.")

    def keep(self, rows: pd.Series, why: str = "") -> None:
        """Go on with only these rows. Given `why`, a warning names the others."""
        if why:
            self.report_left_out(~rows, why)
        self.values, self.rounding, self._rows = (
            self.values[rows],
            self.rounding[rows],
            self._rows[rows],
        )
        self.labels = {name: cells[rows] for name, cells in self.labels.items()}


def _ending(header: str, column: Column) -> str | None:
    """The unit of `column` that is the last word of `header`, if any."""
    last = squeeze(re.split(r"[\s_(\[/,]+", header.strip(")] "))[-1])
    return last if last and last in column.units else None


def read_table(
    path: Path,
    columns: Sequence[Column],
    choices: Choices | None = None,
    *,
    needs: Sequence[Sequence[str]] = (),
    labels: Mapping[str, str] | None = None,
    alters: str = "",
) -> Table:
    """A `Table` that has passed its `check`, and has a number in every cell of its `values`.

    `labels` gives the stems of the columns of text that the reader understands, by their names.
    """
    table = Table(path, columns, choices, labels=labels)
    table.check(*needs, alters=alters)
    table.require_cells()
    return table
