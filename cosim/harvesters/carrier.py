"""The carrier of a bench table that has no column for it."""

import re

import numpy as np
import pandas as pd

from cosim.tables import FREQUENCY, Table
from cosim.tables.quantities import has_word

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
            start = index[np.searchsorted(index, line) % len(index)]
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
