"""The mean current of a rectifier whose held output may set it oscillating.

Above open circuit the output feeds the rectifier, and cross-coupled transistors behind a resonant
match are then an oscillator. There is no periodic state to solve for, but there is a mean.
"""

import contextlib
from dataclasses import replace

import numpy as np

from netlists.modulated.capacitors import refitted
from netlists.spice import session
from netlists.startup.transient import smallest_short_f, transient_cards
from netlists.steady.bench import (
    LOAD_CURRENT,
    Bench,
    ConvergenceError,
    OperatingPoint,
    measure,
    probes,
)
from netlists.steady.cycles import resample
from netlists.steady.shooting import shoot

_STEPS = 128
_CYCLES = (150, 600, 2400)
_TOLERANCE = 0.02
_WATCHED_CYCLES = 30
_REPEATS = 0.05


def averaged(bench: Bench) -> OperatingPoint:
    """The state that `bench` reaches from rest. If it oscillates, `output_a` and `stress` hold."""
    bench = replace(bench, circuit=refitted(bench.circuit, 0, smallest_short_f(bench)))
    step_s = 1 / bench.frequency_hz / _STEPS
    for cycles in _CYCLES:
        command = f"tran {step_s:.17g} {(cycles * _STEPS + 2) * step_s:.17g} 0 {step_s:.17g} uic"
        vectors = session.analyse(transient_cards(bench, bench.cards(), _STEPS), command)
        late = resample(vectors, step_s * np.arange(cycles * _STEPS // 3, cycles * _STEPS))
        waves = probes(bench.circuit, late, late[LOAD_CURRENT])
        cycles_a = waves[1].reshape(-1, _STEPS)[-_WATCHED_CYCLES:]
        if np.ptp(cycles_a, axis=0).max() < _REPEATS * np.ptp(cycles_a):
            # No oscillation is there to hurry the inner capacitors, which may be far from settled.
            with contextlib.suppress(ConvergenceError):
                return shoot(bench)
        halves = waves[3].reshape(2, -1)
        earlier_a, later_a = np.average(halves, axis=1, weights=np.hanning(halves.shape[1]))
        usual_a = bench.input_w / max(abs(bench.load_v), bench.amplitude_v)
        if abs(later_a - earlier_a) < _TOLERANCE * (abs(later_a) + 0.1 * usual_a):
            point = measure(waves[:, -_STEPS:], "ngspice")
            return replace(point, output_a=later_a, stress=waves[4:].max(initial=0))
    raise ConvergenceError(f"{bench} has no steady mean current")
