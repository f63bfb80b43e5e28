"""A few cycles of ngspice's transient from a chosen state: the map that shooting solves."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from netlists.circuit import BY_FREQUENCY, GROUND, Element
from netlists.linear.lumped import incident_waves, lumped
from netlists.linear.scattering import REFERENCE_OHM
from netlists.spice import session
from netlists.steady.bench import (
    LOAD_CURRENT,
    Bench,
    ConvergenceError,
    OperatingPoint,
    between,
    measure,
    probes,
)
from netlists.steady.carriers import mixes, shared_period
from netlists.steady.inner_nodes import with_junction_nodes
from netlists.steady.trapped import drains

State = NDArray[np.float64]

# About a hundred times what a usual point takes.
_STEP_BUDGET = 1e6
_MOST_CUTS = 6
_SOURCE_KINDS = "befgh"
_FIRST_HARMONICS = 4
_PART_TOLERANCE = 4e-4


class BudgetError(Exception):
    """A search has used all the time steps that one point may take."""


def transient_options(bench: Bench) -> str:
    """The trapezoidal rule in equal steps, with tolerances that follow the drive."""
    return (
        ".options method=trap trtol=1e9 chgtol=1e-6 itl4=60 reltol=1e-6 "
        f"vntol={1e-7 * bench.amplitude_v:.3g} abstol={1e-8 * bench.amplitude_v:.3g}"
    )


def _resampled(vectors: session.Vectors, times_s: np.ndarray) -> np.ndarray:
    """Shape (vectors, *times). An aborted run ends early, and is refused."""
    known_s = vectors["time"]
    if known_s[-1] < times_s.max():
        raise session.SpiceError("ngspice stopped before the end of the transient")
    place = np.interp(times_s, known_s, np.arange(len(known_s)))
    before = np.minimum(place.astype(int), len(known_s) - 2)
    waves = np.array(list(vectors.values()))
    earlier = waves[:, before]
    return earlier + (place - before) * (waves[:, before + 1] - earlier)


def resample(vectors: session.Vectors, times_s: np.ndarray) -> session.Vectors:
    """A transient's vectors at `times_s`."""
    return dict(zip(vectors, _resampled(vectors, times_s), strict=True))


@functools.cache
def _cycle_weights(lead_cycles: int) -> np.ndarray:
    weights = np.hanning(3 * lead_cycles // 4 + 2 + (lead_cycles < 2))[1:-1]
    return weights / weights.sum()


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
    vectors: session.Vectors
    bench: Bench
    carrier_cycles: int

    @functools.cached_property
    def point(self) -> OperatingPoint:
        waves = probes(self.bench.circuit, self.vectors, self.vectors[LOAD_CURRENT])
        return measure(waves, "ngspice", self.carrier_cycles)


class CycleMap:
    """Runs a bench from given node voltages and inductor currents.

    ngspice has no way to set the waves on a line, so lines and the other parts that are given by
    frequency run as lumped networks that are exact at `harmonics`. With several carriers, a cycle
    is the period that they share, and steps are counted for the highest carrier.
    """

    def __init__(
        self, bench: Bench, harmonics: Sequence[int] = (), dc_delay_rad: float = np.inf
    ) -> None:
        if (counts := shared_period(bench.carriers_hz)) is None:
            raise ConvergenceError(
                f"ngspice cannot solve {bench}: it needs carriers that share a short period, and "
                "that are in no simple ratio such as 2:1. Harmonic balance has no such limit"
            )
        self.bench, self._counts, self.dc_delay_rad = bench, counts, dc_delay_rad
        self.length, self._base_hz = max(counts), bench.frequency_hz / counts[0]
        lines = mixes(len(counts), _FIRST_HARMONICS if len(counts) == 1 else 2) @ counts
        self.harmonics = sorted({*harmonics, *np.abs(lines).tolist()})
        circuit = with_junction_nodes(bench.circuit, bench.temperature_c)
        elements = _bounded(circuit.elements, bench.short_f)
        elements = [element for element in elements if element.kind not in f"t{BY_FREQUENCY}"]
        self._parts = bench.joined_parts(lines=True)
        self._elements = elements
        self._lumped = functools.cache(self._lump)
        cards = [*circuit.definitions, transient_options(bench), *bench.cards()]
        cards += [element.card for element in elements]
        self._inductors = [card for card in cards if card[0] == "l"]
        self._cards = [card for card in cards if card[0] != "l"]
        # Only nodes that can hold charge need a starting voltage.
        nodes = {n for e in elements if e.kind not in f"rlkvi{_SOURCE_KINDS}" for n in e.nodes}
        for card in (*bench.cards(), *self._lumped(0)):
            nodes.update(card.split()[1:3] if card[0] == "c" else ())
        self._nodes = sorted(nodes - {GROUND})
        self._names = [*self._nodes, *(f"{card.split()[0]}#branch" for card in self._inductors)]
        self.size = len(self._names)
        self.is_voltage = np.arange(self.size) < len(self._nodes)
        self.steps_left = _STEP_BUDGET * max(1, self.size / 20) * max(1, self.length / 10)

    def periods(self, carrier_cycles: int) -> int:
        """The cycles of this map that hold so many of the highest carrier."""
        return -(-carrier_cycles // self.length)

    def _lump(self, steps: int) -> list[str]:
        step_s = 1 / self._base_hz / steps if steps else 0.0
        twins = [
            e
            for part in self._parts
            for e in lumped(part, self.harmonics, self._base_hz, step_s, self.dc_delay_rad)
        ]
        return [e.card for e in (*twins, *drains(self.bench, self._elements, self._parts, twins))]

    def harmonics_missed(self, cycle: Cycle) -> list[int]:
        """Where else the parts must be exact, by the power that their error moves in `cycle`."""
        samples = len(cycle.vectors["time"])
        frequency_hz = self._base_hz * np.arange(3 * samples // 8)
        error_w = np.zeros(len(frequency_hz))
        for part in self._parts:
            volts = np.array([between(cycle.vectors, *port) for port in part.ports])
            a, v = np.fft.rfft([incident_waves(part, cycle.vectors), volts], norm="forward")[
                ..., : len(error_w)
            ]
            missed = (part.scattering(frequency_hz) @ a.T[:, :, None])[:, :, 0].T - (v - a)
            error_w += 4 * np.abs((a * missed).sum(axis=0)) / REFERENCE_OHM
        allowed_w = _PART_TOLERANCE * (
            abs(cycle.point.output_w) + 0.02 * abs(cycle.point.absorbed_w)
        )
        error_w[self.harmonics] = 0
        if error_w.sum() <= allowed_w + 1e-30:
            return []
        rising = np.argsort(error_w)
        return rising[np.cumsum(error_w[rising]) > allowed_w / 2][::-1].tolist()

    def carried_over(self, other: "CycleMap", state: State) -> State:
        """A state of `other`, which differs only in its parts' harmonics, as one of this map."""
        known = dict(zip(other._names, state, strict=True))
        return np.array([known.get(name, 0.0) for name in self._names])

    def _deck(self, state: State, steps: int) -> list[str]:
        values = state.tolist()
        voltages_v, currents_a = values[: len(self._nodes)], values[len(self._nodes) :]
        return [
            *self._cards,
            *self._lumped(steps),
            *(f"{card} ic={i:.17g}" for card, i in zip(self._inductors, currents_a, strict=True)),
            *(f".ic v({node})={v:.17g}" for node, v in zip(self._nodes, voltages_v, strict=True)),
        ]

    def run(self, state: State, steps: int, lead_cycles: int) -> Cycle:
        """The cycle that follows `lead_cycles` from `state`, at `steps` points a cycle.

        After a long lead it is a weighted mean of the last cycles. That keeps what repeats, and
        drops the ringing of a lossless part, which would take thousands of cycles to die.
        """
        period_s, steps = 1 / self._base_hz, steps * self.length
        weights = _cycle_weights(lead_cycles)
        if self.steps_left < steps * (lead_cycles + 1):
            raise BudgetError
        step_s, lead_s = period_s / steps, lead_cycles * period_s
        command = f"tran {step_s:.17g} {lead_s + period_s + 3.5 * step_s:.17g} 0 {step_s:.17g} uic"
        # Where a device's equations have no solution, ngspice creeps on in ever shorter steps.
        limit = f"stop after {_MOST_CUTS * steps * (lead_cycles + 2)}"
        vectors = session.run(self._deck(state, steps), [limit, command])[-1].vectors
        self.steps_left -= len(vectors["time"])
        # Sampling on ngspice's own grid keeps interpolation error out of the drift.
        first_s = vectors["time"][vectors["time"] >= lead_s].min(initial=lead_s + step_s)
        times_s = np.append(first_s + step_s * np.arange(steps + 2), lead_s + period_s)
        cycles = _resampled(vectors, times_s - period_s * np.arange(len(weights))[:, None])
        sampled, places = weights @ cycles, {name: i for i, name in enumerate(vectors)}
        states = sampled[rows := [places[name] for name in self._names]]
        if not np.isfinite(states).all():
            raise session.SpiceError("ngspice returned values that are not finite")
        cycle = dict(zip(vectors, sampled[:, :steps], strict=True)) | {"time": times_s[:steps]}
        # Under the trapezoidal rule a milliohm beside a small capacitor swings from step to step,
        # and hardly fades. The mean of two steps leaves that out.
        start, end = ((states[:, n] + states[:, n + 1]) / 2 for n in (0, steps))
        return Cycle(
            start=start,
            drift=end - start,
            ringing=cycles[rows, 0, steps] - cycles[rows, 0, 0],
            restart=states[:, -1],
            peak=np.abs(states).max(axis=1),
            vectors=cycle,
            bench=self.bench,
            carrier_cycles=self._counts[0],
        )
