"""A few cycles of ngspice's transient from a chosen state: the map that shooting solves."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from netlists.circuit import Element
from netlists.spice import session
from netlists.steady.bench import LOAD_CURRENT, Bench, OperatingPoint, measure, probes

State = NDArray[np.float64]

# A capacitor of lower reactance is a short either way, and a larger one only buries its slow
# drift in rounding error.
_LEAST_REACTANCE_OHM = 0.005


def transient_options(bench: Bench) -> str:
    """The trapezoidal rule in equal steps, with tolerances that follow the drive."""
    return (
        ".options method=trap trtol=1e9 chgtol=1e-6 itl4=60 reltol=1e-6 "
        f"vntol={1e-7 * bench.amplitude_v:.3g} abstol={1e-8 * bench.amplitude_v:.3g}"
    )


def resample(vectors: session.Vectors, times_s: np.ndarray) -> session.Vectors:
    """A transient's vectors at `times_s`. An aborted run ends early, and is refused."""
    if vectors["time"][-1] < times_s.max():
        raise session.SpiceError("ngspice stopped before the end of the transient")
    return {name: np.interp(times_s, vectors["time"], wave) for name, wave in vectors.items()}


def _bounded(element: Element, frequency_hz: float) -> str:
    value, _, rest = element.rest.partition(" ")
    largest_f = 1 / (2 * math.pi * frequency_hz * _LEAST_REACTANCE_OHM)
    if element.kind == "c" and re.fullmatch(r"[\d.e+-]+", value) and float(value) > largest_f:
        return replace(element, rest=f"{largest_f:.6g} {rest}").card
    return element.card


@dataclass(frozen=True)
class Cycle:
    """The last cycle of a run."""

    start: State
    drift: State
    """The state at its end less the state at its start: zero in the steady state."""
    restart: State
    """The state at the source's zero phase, from which a run would carry on."""
    peak: State
    point: OperatingPoint
    vectors: session.Vectors


class CycleMap:
    """Runs a bench from given node voltages and inductor currents."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        circuit = bench.circuit
        elements = [_bounded(element, bench.frequency_hz) for element in circuit.elements]
        cards = [*circuit.definitions, transient_options(bench), *elements, *bench.cards()]
        self._inductors = {card.split()[0]: card for card in cards if card[0] == "l"}
        self._cards = [card for card in cards if card[0] != "l"]
        # Only nodes that can hold charge need a starting voltage.
        nodes = {n for e in circuit.elements if e.kind not in "rlkvibefgh" for n in e.nodes}
        nodes |= {card.split()[1] for card in bench.cards() if card[0] == "c"}
        self._nodes = sorted(nodes - {"0"})
        self.names = [*self._nodes, *(f"{name}#branch" for name in self._inductors)]
        self.is_voltage = np.arange(len(self.names)) < len(self._nodes)
        self.runs = 0

    def cards(self, state: State) -> list[str]:
        """The deck that starts in `state` when run with `uic`."""
        voltages_v, currents_a = np.split(state, [len(self._nodes)])
        return [
            *self._cards,
            *(
                f"{card} ic={i:.17g}"
                for card, i in zip(self._inductors.values(), currents_a, strict=True)
            ),
            *(f".ic v({node})={v:.17g}" for node, v in zip(self._nodes, voltages_v, strict=True)),
        ]

    def run(self, state: State, steps: int, lead_cycles: int) -> Cycle:
        """The cycle that follows `lead_cycles` from `state`, at `steps` points a cycle."""
        self.runs += 1
        period_s = 1 / self.bench.frequency_hz
        step_s = period_s / steps
        lead_s = lead_cycles * period_s
        end_s = lead_s + period_s + 2.5 * step_s
        command = f"tran {step_s:.17g} {end_s:.17g} 0 {step_s:.17g} uic"
        vectors = session.analyse(self.cards(state), command)
        # Sampling on ngspice's own grid keeps interpolation error out of the drift.
        first_s = vectors["time"][
            min(np.searchsorted(vectors["time"], lead_s), len(vectors["time"]) - 1)
        ]
        times_s = np.append(max(first_s, lead_s) + step_s * np.arange(steps + 1), lead_s + period_s)
        sampled = resample(vectors, times_s)
        states = np.array([sampled[name] for name in self.names]).reshape(-1, steps + 2)
        if not np.isfinite(states).all():
            raise session.SpiceError("ngspice returned values that are not finite")
        cycle = {name: wave[:steps] for name, wave in sampled.items()}
        return Cycle(
            start=states[:, 0],
            drift=states[:, steps] - states[:, 0],
            restart=states[:, -1],
            peak=np.abs(states).max(axis=1),
            point=measure(probes(self.bench.circuit, cycle, cycle[LOAD_CURRENT]), "ngspice"),
            vectors=cycle,
        )
