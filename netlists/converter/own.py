"""A user's own converter, `.subckt NAME in out ref`, simulated between two stiff voltages."""

import re

import numpy as np

from netlists.circuit import GROUND, OUT, RF, Circuit
from netlists.converter.pulse import ABSTOL_A, OPTIONS
from netlists.errors import InputError
from netlists.spice.session import Vectors, analyse
from netlists.steady.bench import ConvergenceError
from netlists.syntax import number

_PERIODS = (2, 4, 16, 64, 256)
_TOLERANCE = 0.004


def clock_s(circuit: Circuit) -> tuple[float, float] | None:
    """The longest delay and period of its PULSE sources; none for a model that does not switch."""
    pulses = [re.search(r"pulse ?\(?([^)]*)", e.rest) for e in circuit.elements if e.kind in "vi"]
    times = [
        [number(word) for word in re.split(r"[ ,]+", pulse[1].strip())] for pulse in pulses if pulse
    ]
    if any(len(values) != 7 for values in times):
        raise InputError(
            f"each PULSE in {circuit.name} needs its seven values, the last being the period"
        )
    if not times:
        if any(element.kind == "l" for element in circuit.elements):
            raise InputError(
                f"{circuit.name} has an inductor but no PULSE source, so its period is unknown"
            )
        return None
    period_s = max(values[6] for values in times)
    if any(not v[6] > 0 or abs(period_s / v[6] - round(period_s / v[6])) > 1e-6 for v in times):
        raise InputError(f"the PULSE sources in {circuit.name} must repeat together")
    return max(values[2] for values in times), period_s


def _flows(circuit: Circuit, vectors: Vectors, output_v: float) -> np.ndarray:
    """The input current and the net output power, at each time point.

    Whatever an ideal source inside delivers, such as a gate's charge, is taken from the output.
    """
    net_w = output_v * vectors["vbench_out#branch"]
    for element in circuit.elements:
        if element.kind == "v":
            plus_v, minus_v = (0 if node == GROUND else vectors[node] for node in element.nodes)
            net_w = net_w - np.maximum((minus_v - plus_v) * vectors[f"{element.name}#branch"], 0)
    return np.array([-vectors["vbench_in#branch"], net_w])


def mean_flows(circuit: Circuit, input_v: float, output_v: float) -> np.ndarray:
    """The mean input current and the net power into the store, in the steady state."""
    cards = [
        *circuit.cards,
        f"{OPTIONS} abstol={ABSTOL_A}",
        f"vbench_in {RF} 0 {input_v}",
        f"vbench_out {OUT} 0 {output_v}",
    ]
    if (clock := clock_s(circuit)) is None:
        return _flows(circuit, analyse(cards, "op"), output_v)[:, 0]
    delay_s, period_s = clock
    means = np.full(2, np.nan)
    for periods in _PERIODS:
        end_s = delay_s + periods * period_s
        vectors = analyse(cards, f"tran {period_s / 1000} {end_s} 0 {period_s / 100}")
        time_s, flows = vectors["time"], _flows(circuit, vectors, output_v)
        totals = np.cumsum((flows[:, 1:] + flows[:, :-1]) / 2 * np.diff(time_s), axis=1)
        earlier = means
        means = (
            np.array(
                [total[-1] - np.interp(end_s - period_s, time_s[1:], total) for total in totals]
            )
            / period_s
        )
        change_w = np.abs((means - earlier) * [input_v, 1]).max()
        if change_w < _TOLERANCE * np.abs(means * [input_v, 1]).max() + 1e-10:
            return means
    raise ConvergenceError(
        f"{circuit.name} has not converged after {_PERIODS[-1]} periods at {input_v:.3g} V in"
    )
