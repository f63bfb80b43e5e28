"""A rectifier under the loads that converters present: all of them behind a large capacitor."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from netlists.circuit import GROUND, Circuit
from netlists.steady.bench import Bench, OperatingPoint, SteadyStateSolver

OPEN_OHM = 1e9
SHORT_OHM = 1.0
Loaded = tuple[Bench, OperatingPoint]


def into_resistor(solve: SteadyStateSolver, bench: Bench, load_ohm: float) -> Loaded:
    """A resistor never takes the output past open circuit, where a bridge may oscillate."""
    loaded = replace(bench, load_ohm=min(load_ohm, OPEN_OHM), load_v=0.0, smoothed=True)
    return loaded, solve(loaded)


def open_circuit(solve: SteadyStateSolver, bench: Bench) -> Loaded:
    return into_resistor(solve, bench, OPEN_OHM)


def open_circuit_v(solve: SteadyStateSolver, bench: Bench) -> float:
    return open_circuit(solve, bench)[1].output_v


def held_at(
    solve: SteadyStateSolver, bench: Bench, volts: float, behind_ohm: float = 0.0
) -> Loaded:
    """Held at `volts`, below the open circuit's. The bench is the resistor that does the same."""
    point = solve(replace(bench, load_ohm=behind_ohm, load_v=volts, smoothed=behind_ohm > 0))
    load_ohm = point.output_v / max(point.output_a, 1e-30)
    load_ohm = min(max(load_ohm, 1e-3), OPEN_OHM)
    return replace(bench, load_ohm=load_ohm, load_v=0.0, smoothed=True), point


def best_point(
    solve: SteadyStateSolver,
    bench: Bench,
    worth: Callable[[float, float], float] = lambda _, watts: watts,
) -> Loaded:
    """The load at which `worth` of the voltage and the power is greatest."""
    from scipy.optimize import minimize_scalar

    @functools.cache
    def loaded(log_ohm: float) -> Loaded:
        return into_resistor(solve, bench, math.exp(log_ohm))

    def cost(log_ohm: float) -> float:
        point = loaded(log_ohm)[1]
        rectified_w = point.output_v * point.output_a
        # Where a converter gives the same at any load, the search still needs a slope.
        return -worth(point.output_v, rectified_w) - 1e-6 * rectified_w

    bounds = np.log([SHORT_OHM, OPEN_OHM / 10])
    return loaded(minimize_scalar(cost, bounds=bounds, options={"xatol": 5e-3}).x)


@functools.lru_cache(16)
def storage_f(circuit: Circuit) -> float:
    """The capacitors from any node to ground, taken as if each held the whole output voltage."""
    return sum(element.farad for element in circuit.elements if GROUND in element.nodes)
