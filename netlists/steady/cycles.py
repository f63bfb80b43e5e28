"""A few cycles of ngspice's transient from a chosen state: the map that shooting solves."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from netlists.circuit import GROUND, Element
from netlists.spice import session
from netlists.steady.bench import LOAD_CURRENT, Bench, OperatingPoint, measure, probes
from netlists.steady.lines import Line

State = NDArray[np.float64]

# About a hundred times what a usual point takes.
_STEP_BUDGET = 1.5e6
_SOURCE_KINDS = "befgh"


class BudgetError(Exception):
    """A search has used all the time steps that one point may take."""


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


def _bounded(elements: tuple[Element, ...], largest_f: float) -> list[Element]:
    """The elements with huge capacitors cut down, whose slow drift would be lost in rounding.

    One that a controlled source drives is left alone: in a macro-model a farad is just a number.
    """
    driven = {node for e in elements if e.kind in _SOURCE_KINDS for node in e.nodes[:2]} - {GROUND}
    bounded = []
    for element in elements:
        value, _, rest = element.rest.partition(" ")
        plain = element.kind == "c" and re.fullmatch(r"[\d.e+-]+", value)
        if plain and float(value) > largest_f and driven.isdisjoint(element.nodes):
            element = replace(element, rest=f"{largest_f:.6g} {rest}")
        bounded.append(element)
    return bounded


@dataclass(frozen=True)
class Cycle:
    """The last cycle of a run."""

    start: State
    drift: State
    """The state at its end less the state at its start: zero in the steady state."""
    ringing: State
    """The drift of the very last cycle, with no mean taken."""
    restart: State
    """The state at the source's zero phase, from which a run would carry on."""
    peak: State
    point: OperatingPoint
    vectors: session.Vectors


class CycleMap:
    """Runs a bench from given node voltages, inductor currents and waves on its lines."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        elements = _bounded(bench.circuit.elements, bench.short_f)
        self._lines = [Line(e, bench.frequency_hz) for e in elements if e.kind == "t"]
        cards = [*bench.circuit.definitions, transient_options(bench), *bench.cards()]
        cards += [element.card for element in elements if element.kind != "t"]
        self._inductors = [card for card in cards if card[0] == "l"]
        self._cards = [card for card in cards if card[0] != "l"]
        # Only nodes that can hold charge need a starting voltage.
        nodes = {n for e in elements if e.kind not in f"rlkvit{_SOURCE_KINDS}" for n in e.nodes}
        nodes |= {card.split()[1] for card in bench.cards() if card[0] == "c"}
        self._nodes = sorted(nodes - {GROUND})
        self._names = [*self._nodes, *(f"{card.split()[0]}#branch" for card in self._inductors)]
        self.size = len(self._names) + Line.size * len(self._lines)
        self.is_voltage = np.ones(self.size, bool)
        self.is_voltage[len(self._nodes) : len(self._names)] = False
        self._steps_left = _STEP_BUDGET * max(1, self.size / 20)

    def _deck(self, state: State) -> list[str]:
        voltages_v, currents_a, waves_v = np.split(state, [len(self._nodes), len(self._names)])
        lines = zip(self._lines, waves_v.reshape(-1, Line.size), strict=True)
        return [
            *self._cards,
            *(card for line, own_v in lines for card in line.cards(own_v)),
            *(f"{card} ic={i:.17g}" for card, i in zip(self._inductors, currents_a, strict=True)),
            *(f".ic v({node})={v:.17g}" for node, v in zip(self._nodes, voltages_v, strict=True)),
        ]

    def run(self, state: State, steps: int, lead_cycles: int) -> Cycle:
        """The cycle that follows `lead_cycles` from `state`, at `steps` points a cycle.

        After a long lead it is a weighted mean of the last cycles. That keeps what repeats, and
        drops the ringing of a lossless part, which would take thousands of cycles to die.
        """
        period_s = 1 / self.bench.frequency_hz
        weights = np.hanning(3 * lead_cycles // 4 + 2 + (lead_cycles < 2))[1:-1]
        weights /= weights.sum()
        # A line's state is read from a whole cycle, once its sources and first echoes have faded.
        longest = max((line.delay_s / period_s for line in self._lines), default=-1)
        lead_cycles += max(0, math.ceil(longest + 0.55) + 6 * round(longest))
        self._steps_left -= steps * (lead_cycles + 1)
        if self._steps_left < 0:
            raise BudgetError
        step_s, lead_s = period_s / steps, lead_cycles * period_s
        command = f"tran {step_s:.17g} {lead_s + period_s + 2.5 * step_s:.17g} 0 {step_s:.17g} uic"
        vectors = session.analyse(self._deck(state), command)

        def mean_at(times_s: np.ndarray) -> session.Vectors:
            earlier_s = period_s * np.arange(len(weights))[:, None]
            return {name: weights @ w for name, w in resample(vectors, times_s - earlier_s).items()}

        # Sampling on ngspice's own grid keeps interpolation error out of the drift.
        first_s = vectors["time"][vectors["time"] >= lead_s].min(initial=lead_s + step_s)
        times_s = np.append(first_s + step_s * np.arange(steps + 1), lead_s + period_s)
        sampled = mean_at(times_s)
        states = np.array([sampled[name] for name in self._names]).reshape(-1, steps + 2)
        if not np.isfinite(states).all():
            raise session.SpiceError("ngspice returned values that are not finite")
        cycle = {name: wave[:steps] for name, wave in sampled.items()} | {"time": times_s[:steps]}
        before_v = after_v = np.zeros(0)
        if self._lines:
            before_v, after_v = (
                np.concatenate([line.state(one) for line in self._lines])
                for one in (mean_at(times_s[:steps] - period_s) | {"time": cycle["time"]}, cycle)
            )
        ends = resample(vectors, times_s[[0, steps]])
        return Cycle(
            start=np.append(states[:, 0], before_v),
            drift=np.append(states[:, steps] - states[:, 0], after_v - before_v),
            ringing=np.append([np.diff(ends[name]) for name in self._names], after_v - before_v),
            restart=np.append(states[:, -1], after_v),
            peak=np.append(np.abs(states).max(axis=1), np.abs(after_v)),
            point=measure(probes(self.bench.circuit, cycle, cycle[LOAD_CURRENT]), "ngspice"),
            vectors=cycle,
        )
