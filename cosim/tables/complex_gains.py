"""Complex gains in a table, as real and imaginary parts or as magnitude and phase."""

import numpy as np
import pandas as pd

from cosim.tables.quantities import Column
from cosim.tables.table import Table

_GAIN = "(?:h|csi|gain|channel|s21)?"
GAIN_COLUMNS = (
    Column("real", f"{_GAIN}(?:re|real|realpart|i|inphase){_GAIN}", {"": 1}),
    Column("imag", f"{_GAIN}(?:im|imag|imaginary|imaginarypart|q|quadrature){_GAIN}", {"": 1}),
    Column(
        "magnitude",
        f"{_GAIN}(?:mag|magnitude|abs|amplitude){_GAIN}",
        {"": 1, "linear": 1, "db": lambda db: 10 ** (db / 20)},
        loose_stems="s21(?=db)",
    ),
    Column(
        "phase_rad",
        f"{_GAIN}(?:phase|angle|arg){_GAIN}",
        {"deg": np.pi / 180, "rad": 1, "radians": 1, "degrees": np.pi / 180},
        loose_stems="s21",
    ),
)
GAIN_FORMS = ["real imag", "magnitude phase_rad"]


def complex_gains(table: Table) -> pd.Series:
    """Of a table with one of `GAIN_FORMS`; NaN for an empty cell or an overflow."""
    values, rounding, headers = table.values.where(np.isfinite), table.rounding, table.headers
    forms = {}
    if {"real", "imag"} <= set(values):
        parts = values["real"] + 1j * values["imag"], rounding["real"] + rounding["imag"]
        forms[f"{headers['real']} with {headers['imag']}"] = parts
    if {"magnitude", "phase_rad"} <= set(values):
        cause = "a magnitude is negative: if it is in dB, name it magnitude_db"
        table.refuse_rows({cause: values.magnitude < 0})
        polar = values.magnitude * np.exp(1j * values.phase_rad)
        error = rounding.magnitude + values.magnitude * rounding.phase_rad
        forms[f"{headers['phase_rad']} with {headers['magnitude']}"] = polar, error
    return table.agreed(forms)[0]
