"""Measured fading, from a table of received levels or of complex gains."""

import functools
import json
from pathlib import Path

from cosim.errors import InputError
from cosim.tables.choices import Choices, ColumnChoices, RowChoices
from cosim.tables.quantities import POWER, Column
from cosim.tables.series import refuse_several_series
from cosim.tables.table import read_table
from link.fading.measured import MeasuredFading
from link.units import from_db

FEWEST_GAINS = 100
_COLUMNS = (
    Column(
        "power_linear",
        "(?:received|rx|channel)?(?:powers?|levels?|(?:gains?|s21|h|snr)(?=(?:in)?db))|rssi?|prx",
        {"db": from_db, **POWER, "linear": 1, "lin": 1},
    ),
    Column("real", "(?:h|gain|s21)?(?:real|re)|i|(?:real|re)(?:h|s21)", {"": 1}),
    Column("imaginary", "(?:h|gain|s21)?(?:imaginary|imag|im)|q|(?:imag|im)(?:h|s21)", {"": 1}),
)
# Levels at several distances or sending powers hold more than the fading.
_ALTERS = r"distance|range|loss|tx|transmit"


def read_gains(
    path: Path, columns: ColumnChoices | None = None, rows: RowChoices | None = None
) -> MeasuredFading:
    """The law of a column such as `rssi_dbm` or `gain_db`, or of `real` and `imag`."""
    if not path.is_file():
        raise InputError(f"the table of gains {path} is not there")
    stamp = (stat := path.stat()).st_mtime_ns, stat.st_size
    return _read(path, stamp, json.dumps([columns, rows]))


@functools.lru_cache(maxsize=8)
def _read(path: Path, stamp: tuple[int, int], chosen: str) -> MeasuredFading:
    """Kept until the file changes, since a search builds its scenario again for every trial."""
    columns, rows = json.loads(chosen)
    choices = Choices(columns, rows, ("gains_columns", "gains_rows"))
    table = read_table(path, _COLUMNS, choices, needs=[["power_linear", "real"]], alters=_ALTERS)
    refuse_several_series(table, None)
    values = table.values
    if len(values) < FEWEST_GAINS:
        table.refuse(
            f"measured fading needs at least {FEWEST_GAINS} rows, and it has {len(values)}"
        )
    if "real" in values and "imaginary" in values:
        return MeasuredFading((values["real"] + 1j * values["imaginary"]).to_numpy())
    if "power_linear" not in values:
        table.refuse("it has a real part and no imaginary one")
    table.refuse_rows({"a linear power cannot be negative": values["power_linear"] < 0})
    return MeasuredFading(power=values["power_linear"].to_numpy())
