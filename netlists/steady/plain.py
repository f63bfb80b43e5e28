"""A bench that plain ngspice runs from cold, so that anyone can check a steady state."""

import math
from collections.abc import Sequence

from netlists.circuit import OUT
from netlists.loader.syntax import number
from netlists.steady.bench import Bench, OperatingPoint

_STEPS = 400
_TIME_CONSTANTS = 10


def plain_bench(
    bench: Bench, point: OperatingPoint, file: str, subckt: str, nodes: Sequence[str]
) -> str:
    """A deck that includes `file` and prints `output_v` and `pce`. `point` is the expected result.

    It runs for ten times the load's time constant with every capacitor, which errs on the long side.
    """
    values = (
        element.rest.partition(" ")[0] for element in bench.circuit.elements if element.kind == "c"
    )
    storage_f = sum(number(value) for value in values if value[0].isdigit())
    cycles = math.ceil(_TIME_CONSTANTS * bench.load_ohm * storage_f * bench.frequency_hz) + 500
    step_s, end_s = 1 / bench.frequency_hz / _STEPS, cycles / bench.frequency_hz
    window = f"from={end_s - 8 / bench.frequency_hz:.12g} to={end_s:.12g}"
    lines = [
        f"* {bench}: expect {point.output_v:.5g} V",
        f".include {file}",
        f"xbench {' '.join(nodes)} {subckt}",
        *bench.cards(),
        f".save v({OUT})",
        f".tran {step_s:.12g} {end_s:.12g} {end_s - 9 / bench.frequency_hz:.12g} {step_s:.12g}",
        f".meas tran output_v avg v({OUT}) {window}",
        f".meas tran pce param='output_v*output_v/{bench.load_ohm * bench.input_w:.12g}'",
        ".end",
    ]
    return "\n".join([*lines, ""])
