"""A rectifier's test bench, and what a solver measures on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from netlists.circuit import Circuit


@dataclass(frozen=True, kw_only=True)
class Bench:
    """A sine source on the port `rf`, and a load on the port `out`.

    The load is `load_ohm` in series with a DC source of `load_v`: a plain resistor when `load_v`
    is 0, and an output held at `load_v` when `load_ohm` is 0.
    """

    circuit: Circuit
    frequency_hz: float
    input_w: float
    """Power available from the source."""
    load_ohm: float
    load_v: float = 0.0
    source_ohm: complex = 50.0
    temperature_c: float = 27.0

    def __post_init__(self) -> None:
        for name, value in [
            ("frequency_hz", self.frequency_hz),
            ("the input power", self.input_w),
            ("the source resistance", self.source_ohm.real),
        ]:
            if not 0 < value < math.inf:
                raise ValueError(f"{name} must be positive and finite, got {value:g}")
        if not 0 <= self.load_ohm < math.inf:
            raise ValueError(f"load_ohm must be finite and not negative, got {self.load_ohm:g}")
        if not math.isfinite(self.load_v + self.source_ohm.imag):
            raise ValueError("the load voltage and the source reactance must be finite")
        if not -273.15 < self.temperature_c < 1000:
            raise ValueError(f"temperature_c must be -273 to 1000, got {self.temperature_c:g}")


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    """Means over one cycle of the periodic steady state."""

    output_v: float
    output_a: float
    output_w: float
    absorbed_w: float
    """Power that enters the port `rf`."""
    z_in_ohm: complex
    """Voltage over current at `rf`, at the fundamental."""
    ripple_v: float
    """Peak to peak at `out`."""
    stress: float
    """The highest peak voltage of any device over its rating: above 1 is over-stress."""
    engine: str


Solve = Callable[[Sequence[Bench]], list[OperatingPoint]]
"""A solver: one converged point for each bench, or a `RuntimeError`."""
