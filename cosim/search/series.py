"""The preferred values of IEC 60063, in which inductors, capacitors and resistors are sold."""

import math
from dataclasses import replace

from cosim.errors import InputError
from cosim.search.ranges import Range

_E24 = (
    10, 11, 12, 13, 15, 16, 18, 20, 22, 24, 27, 30, 33, 36, 39, 43, 47, 51, 56, 62, 68, 75, 82, 91,
)  # fmt: skip
# From E48 on, the values are the roots of ten to three digits.
_E96 = tuple(round(10 ** (1 + step / 96), 1) for step in range(96))
SERIES: dict[str, tuple[float, ...]]
SERIES = {"E3": _E24[::8], "E6": _E24[::4], "E12": _E24[::2], "E24": _E24}
SERIES |= {"E48": _E96[::2], "E96": _E96}


def preferred_values(series: str, low: float, high: float) -> list[float]:
    """The values of `series`, such as `E24`, from `low` to `high`. Both are positive."""
    if series.upper() not in SERIES:
        raise InputError(f"the series must be one of {', '.join(SERIES)}, got {series!r}")
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)))
    values = (float(f"{digits}e{power}") for power in powers for digits in SERIES[series.upper()])
    return [value for value in values if low * (1 - 1e-9) <= value <= high * (1 + 1e-9)]


def in_series(whole: Range, series: str, least: float = 0.0, unit: float = 1.0) -> Range:
    """`whole`, with only the values from `least` up that, times `unit`, are of `series`.

    Zero stays if it was in. A range that ends below `least` moves up to it.
    """
    if whole.low < 0:
        raise InputError(f"{whole.name} takes values of {series}, so its range starts at 0 or more")
    low = whole.low or (whole.knee or whole.high / 20) / 10
    parts = preferred_values(series, max(low, least) * unit, max(whole.high, 3 * least) * unit)
    choices = [0.0] * (not whole.low) + [float(f"{part / unit:.6g}") for part in parts]
    chosen = Range.among(whole.name, choices)
    return replace(chosen, scale="log", knee=0.0 if whole.low else low * 10, series=series.upper())
