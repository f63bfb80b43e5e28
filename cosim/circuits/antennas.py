"""The test of whether a result hangs on what an antenna's file leaves out."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosim.circuits.engine import Engine
from cosim.errors import SIMULATION_ERRORS, InputError
from netlists.linear.antenna import Antenna
from netlists.steady.bench import Bench

LARGEST_SWAY = 0.03
"""How far an open or a short, in place of what is assumed, may move the output power."""
_NEGLIGIBLE_PCE = 1e-4
_TESTED_POINTS = 3
_USUAL_LOAD_OHM = 1e4
# What lies beyond this harmonic carries too little power to be worth the test.
_HIGHEST_HARMONIC = 7
_ADVICE = {
    "dc": "DC path. Give --antenna-dc (antenna_dc in a scenario, dc in netlists.Antenna): open for "
    "a dipole or a patch, short for a loop, a slot or an inverted F, or its resistance",
    "harmonics": "impedance at the harmonics. Measure it further up, or give --antenna-harmonics "
    "(antenna_harmonics in a scenario, harmonics in netlists.Antenna): open, short, a resistance, "
    "or extend to continue it as R and L, or R and C",
}


def _unknowns(antenna: Antenna, carriers_hz: Sequence[float]) -> list[str]:
    reaches = antenna.data.covers(np.array([_HIGHEST_HARMONIC * max(carriers_hz)]))[0]
    known = {
        "dc": antenna.knows_dc(carriers_hz[0]),
        "harmonics": reaches or antenna.harmonics is not None,
    }
    return [name for name, is_known in known.items() if not is_known]


def _outputs_w(bench: Bench, unknown: str, engine: Engine) -> list[float]:
    """As assumed, with an open circuit in the unknown's place, and with a short."""
    antenna = bench.source_ohm
    assert isinstance(antenna, Antenna)

    def solve() -> dict[str, np.ndarray]:
        solver = engine.solver(5 * _TESTED_POINTS)
        outputs_w = [solver(bench).output_w] * 3
        for i, word in enumerate(("open", "short"), 1):
            other = replace(antenna, **{unknown: word})  # type: ignore[arg-type]
            with contextlib.suppress(*SIMULATION_ERRORS):
                outputs_w[i] = solver(replace(bench, source_ohm=other)).output_w
        return {"output_w": np.array(outputs_w)}

    return engine.runner.remember(f"{unknown} {engine.name} {bench!r}", solve)["output_w"].tolist()


def check_antenna(benches: Sequence[Bench], engine: Engine) -> None:
    """Refuse `benches` if their output hangs on what their antenna's file does not reach.

    The ends and the middle of the sweep are tested. An output that is held gets a resistor for it.
    """
    if not isinstance(antenna := benches[0].source_ohm, Antenna):
        return
    path = sorted(benches, key=lambda bench: (bench.input_w, bench.frequency_hz))
    for i in np.unique(np.linspace(0, len(path) - 1, _TESTED_POINTS).round().astype(int)):
        bench = (
            path[i] if path[i].load_ohm else replace(path[i], load_ohm=_USUAL_LOAD_OHM, load_v=0)
        )
        for unknown in _unknowns(antenna, bench.carriers_hz):
            assumed, opened, shorted = np.divide(_outputs_w(bench, unknown, engine), bench.total_w)
            sway = max(abs(opened - assumed), abs(shorted - assumed))
            if sway > LARGEST_SWAY * (assumed + _NEGLIGIBLE_PCE):
                raise InputError(
                    f"{antenna.path} covers {antenna.data.band}, and {bench} has a PCE of "
                    f"{abs(opened):.2%} with an open circuit and {abs(shorted):.2%} with a short "
                    f"as the antenna's {_ADVICE[unknown]}"
                )
