"""A bench that plain ngspice runs from cold, so that anyone can check a steady state."""

import math
from collections.abc import Sequence

import numpy as np

from netlists.circuit import GROUND, OUT
from netlists.linear.parts import parts_of
from netlists.steady.bench import Bench
from netlists.steady.shooting import find_orbit

_STEPS = 300
_TIME_CONSTANTS = 9


def plain_bench(bench: Bench, file: str, subckt: str, nodes: Sequence[str]) -> str:
    """A deck that includes `file`, and prints `output_v` and `pce` once it has settled."""
    orbit = find_orbit(bench)
    point, decays = orbit.point, 1 - np.abs(orbit.multipliers)
    # What never decays is a charge trapped between capacitors, and it needs no time.
    cycles = math.ceil(_TIME_CONSTANTS / decays[decays > 1e-9].min(initial=1)) + 500
    step_s, end_s = 1 / bench.frequency_hz / _STEPS, cycles / bench.frequency_hz
    window = f"from={end_s - 8 / bench.frequency_hz:.12g} to={end_s:.12g}"
    own = [f".include {file}", f"xbench {' '.join(nodes)} {subckt}"]
    if parts_of(bench.circuit):
        own = [f"* ngspice cannot run all of {file}, so this has lumped twins for those parts"]
        own += [*bench.circuit.definitions, *(element.card for element in bench.plain_elements)]
    lines = [
        f"* {bench}: expect {point.output_v:.5g} V",
        *own,
        *bench.cards(),
        *(element.card for element in bench.lumped_parts(_STEPS)),
        # A floating source, or an antenna that is open, may leave nodes with no path at DC.
        *[".options rshunt=1e12"] * (bench.circuit.rf_return != GROUND or bool(bench.parts)),
        f".save v({OUT})",
        f".tran {step_s:.12g} {end_s:.12g} {end_s - 9 / bench.frequency_hz:.12g} {step_s:.12g}",
        f".meas tran output_v avg v({OUT}) {window}",
        f".meas tran pce param='output_v*output_v/{bench.load_ohm * bench.input_w:.12g}'",
        ".end",
    ]
    return "\n".join([*lines, ""])
