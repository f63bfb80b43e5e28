"""A bench table's carrier: finding it where no column gives it, and choosing among several."""

import re

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.tables import FREQUENCY, Table
from cosim.tables.quantities import has_word

SAME_FREQUENCY = 1e-3
WIDEST_FREQUENCY_GAP = 0.05
"""A match is narrow, so measurements further apart than this say nothing of what lies between."""
_NUMBER = r"(\d+(?:[.,]\d+)?(?:e\+?\d+)?)"
_STATED = re.compile(
    rf"(?<![\d.,]){_NUMBER}[\s_]*([mg]hz)"
    rf"|(?:freq\w*?|carrier|\bfc)[\W_]*([kmg]?hz)?[\W_]+{_NUMBER}(?![\d.,]*\s*[kmg]hz)"
)
_NOT_THE_CARRIER = re.compile(
    r"\b([rv]?bw|bandwidth|span|step|spacing|rate|ref\w*|clock|offset)"
    r"[\W_]*([kmg]?hz)?\W*[\d.,e+]+\s*([kmg]?hz)?"
)
_LOWEST_HZ = 1e5
_HAS_UNIT = re.compile(r"[(\[%°]|[_ /]([cvawsm]|[munpk][vawsfh]|db[mi]?|k?ohm)$", re.I)
_NO_FREQUENCY = (
    r"pce|eff\w*|eta|gamma|v?swr|q|stages|tones|"
    "id|no|run|date|year|time|humidity|rh|averages?|avg|n|count|samples|stress|version|rev"
)


def _stated_hz(text: str) -> set[float]:
    found = _STATED.findall(_NOT_THE_CARRIER.sub("", text.lower()))
    factors = {unit: factor for unit, factor in FREQUENCY.items() if not callable(factor)}
    return {
        float((number or number_after).replace(",", ".")) * factors[unit or unit_before or "hz"]
        for number, unit, unit_before, number_after in found
    }


def find_carrier(table: Table, harmless: str) -> None:
    """Take `frequency_hz` from the titles, or else doubt any constant that may be it.

    A header with one of the words `harmless` is known to be something else.
    """
    index = table.values.index
    by_start: dict[int, set[float]] = {}
    for line, text in table.remarks.items():
        if stated := _stated_hz(text):
            # The titles above one block of rows speak together, and those at the end for all.
            start = index[int(np.searchsorted(index, line)) % len(index)]
            if len(block := by_start.get(start, set()) | stated) > 1 or min(block) < _LOWEST_HZ:
                cause = f"line {line} ({text[:60]!r}) leaves the frequency unclear"
                table.doubt(f"{cause}: give it a column", "ignore", "titles")
            by_start[start] = block
    if by_start:
        starts = pd.Series({start: min(block) for start, block in by_start.items()})
        table.values["frequency_hz"] = starts.reindex(index).ffill()
        return
    for name, cells in table.others.items():
        header, first = str(name), cells.iloc[0]
        if any(column.has_stem(header) for column in table.columns.values()):
            continue
        is_bare = not (_HAS_UNIT.search(header) or has_word(header, f"{harmless}|{_NO_FREQUENCY}"))
        is_number = re.fullmatch(rf"(?![01]([.,]0*)?$){_NUMBER}[MG]?", first)
        if cells.nunique() == 1 and ((is_bare and is_number) or _stated_hz(first)):
            cause = f"{header!r} is {first} throughout, and may be the frequency"
            table.doubt(cause, "frequency_mhz", header)
        elif len(stated := set().union(*map(_stated_hz, cells.unique()[:50]))) == 1:
            table.values["frequency_hz"], table.headers["frequency_hz"] = stated.pop(), header
        elif stated:
            note = next(filter(_stated_hz, cells.unique()))
            table.doubt(
                f"{header!r} says {note[:60]!r}, which may be the carrier", "ignore", header
            )


def frequency_weights(
    measured_hz: np.ndarray, wanted_hz: float, table: Table
) -> dict[float, float]:
    """The measured frequency to use, or the two around `wanted_hz`, each with its weight."""
    nearest_hz = measured_hz[np.abs(measured_hz - wanted_hz).argmin()]
    if abs(nearest_hz / wanted_hz - 1) <= SAME_FREQUENCY:
        return {nearest_hz: 1.0}
    if 0 < (above := int(np.searchsorted(measured_hz, wanted_hz))) < len(measured_hz):
        low_hz, high_hz = measured_hz[above - 1 : above + 1]
        if high_hz - low_hz <= WIDEST_FREQUENCY_GAP * wanted_hz:
            share = (wanted_hz - low_hz) / (high_hz - low_hz)
            return {low_hz: 1 - share, high_hz: share}
    source = repr(table.headers["frequency_hz"]) if "frequency_hz" in table.headers else "its title"
    waiver = table.choices.naming([("ignore", table.headers.get("frequency_hz", "titles"))])
    raise InputError(
        f"{table.path} has no rows at or closely around {wanted_hz / 1e6:g} MHz. By {source} its "
        f"nearest frequency is {nearest_hz / 1e6:g} MHz: set frequency_hz = {nearest_hz / 1e6:g}e6 "
        f"to use that. If that is not the carrier, give {waiver}"
    )
