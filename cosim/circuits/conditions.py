"""The columns of a steady-state table that say what was simulated, and their values in words."""

from collections.abc import Mapping

import pandas as pd

from cosim.circuits.sweeps import PARAMETER_PREFIX
from cosim.wording import quantity

UNITS = {"input_dbm": "dBm", "frequency_hz": "Hz", "load_ohm": "Ω", "temperature_c": "°C"}


def condition_columns(table: pd.DataFrame) -> list[str]:
    names = map(str, table.columns)
    return [name for name in names if name in UNITS or name.startswith(PARAMETER_PREFIX)]


def swept_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in condition_columns(table) if table[name].nunique() > 1]


def describe(values: Mapping[str, float]) -> str:
    """Such as `900 MHz, -10 dBm, stages = 2`."""

    def one(name: str, value: float) -> str:
        if (unit := UNITS.get(name)) is None:
            return f"{name.removeprefix(PARAMETER_PREFIX)} = {value:g}"
        return quantity(value, unit) if unit in ("Hz", "Ω") else f"{value:g} {unit}"

    return ", ".join(one(name, value) for name, value in values.items())
