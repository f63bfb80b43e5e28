"""An antenna's impedance at the carrier."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from netlists.linear.antenna import Antenna


def source_impedance_ohm(
    source: complex | str | Path | Antenna, frequency_hz: float | Sequence[float]
) -> list[complex]:
    """`source` itself at each frequency, or the impedance of the Touchstone file that it names."""
    if isinstance(source, Antenna):
        return [source]  # type: ignore[list-item]
    source = Antenna(source) if isinstance(source, str | Path) else source
    at = source.impedance_ohm if isinstance(source, Antenna) else lambda _: complex(source)
    return [at(float(hz)) for hz in np.atleast_1d(frequency_hz)]
