"""Tables as instruments, spreadsheets and people write them.

One rule serves every reader: what could change a table's meaning is understood, or is named in a
refusal that shows the option to give.
"""

from cosim.tables.cells import SUFFIXES
from cosim.tables.choices import Choices
from cosim.tables.numbers import AmbiguousMarkError
from cosim.tables.quantities import (
    CURRENT,
    FREQUENCY,
    POWER,
    RATIO,
    RESISTANCE,
    TIME,
    VOLTAGE,
    Column,
    Units,
)
from cosim.tables.series import alike, refuse_several_series, refuse_two_curves, to_levels
from cosim.tables.table import Table, read_table

__all__ = [
    "CURRENT",
    "FREQUENCY",
    "POWER",
    "RATIO",
    "RESISTANCE",
    "SUFFIXES",
    "TIME",
    "VOLTAGE",
    "AmbiguousMarkError",
    "Choices",
    "Column",
    "Table",
    "Units",
    "alike",
    "read_table",
    "refuse_several_series",
    "refuse_two_curves",
    "to_levels",
]
