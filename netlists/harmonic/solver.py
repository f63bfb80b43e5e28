"""The harmonic-balance engine: continuation along a sweep, with as many harmonics as it needs."""

import functools
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from netlists.circuit import Element
from netlists.harmonic import kernels, newton, spectrum
from netlists.harmonic.behavioural import Formula
from netlists.harmonic.devices import Device, NotApplicableError, Placement, split
from netlists.harmonic.families import relative
from netlists.harmonic.kernels import Problem
from netlists.harmonic.network import Equations, Network, choose_ports
from netlists.harmonic.tables import are_smooth, family_samples, tabulate
from netlists.harmonic.widths import ladders
from netlists.spice.session import SpiceError, Vectors
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint, disagreement, point_of
from netlists.steady.carriers import mixes

Remember = Callable[[str, Callable[[], Vectors]], Vectors]
"""Returns the arrays stored under a key, computing and storing them if there are none."""
Trail = list[tuple[float, np.ndarray]]
"""The last source amplitudes, each with a spectrum."""

# The result with more harmonics is the one returned, and it is several times closer.
_HARMONIC_TOLERANCE = 1e-3
# Newton's tolerances: for the result, for the solution that it is only compared with, and for
# both where they differ.
_FINE = 2e-5
_ROUGH = 1e-4
_FINEST = 1e-6
_QUICK_STEPS = 3
# How far up `spectrum.ORDERS` a network is first solved, and a search from rest goes.
_USUAL_LEVEL = {1: 4, 2: 2, 3: 1, 4: 1}
# A device's own RC is kept to first order, which holds while it is this small a phase.
_LARGEST_LAG_RAD = 0.012
_SMALL_SIGNAL_V = 0.002


@dataclass(frozen=True)
class System:
    """A bench's devices and its linear network, at any power and without its load."""

    devices: newton.Devices
    equations: Equations
    network: Network
    on_ladders: bool
    """Whether widths that follow a parameter are made from the tables of other widths."""


class Solution(NamedTuple):
    """A steady state in the terms in which it was found."""

    system: System
    loaded: Network
    problem: Problem
    root: newton.Root


class HarmonicBalance:
    """The device tables and linear networks of the benches that were met last."""

    def __init__(self, remember: Remember = lambda _, compute: compute()) -> None:
        self._remember = remember
        self.table = functools.lru_cache(64)(self._table)
        self._families = functools.lru_cache(16)(self._family)
        self._are_smooth = functools.lru_cache(256)(self._smooth)
        self._system = functools.lru_cache(8)(self._build)

    def _table(self, device: Device | Formula, temperature_c: float) -> Vectors:
        if isinstance(device, Formula):
            return {"flow_knots": device.program()}

        def compute() -> Vectors:
            if (near := relative(device)) is None:
                return tabulate(device, temperature_c)
            return tabulate(device, temperature_c, self._families(near[0], temperature_c), near[1])

        return self._kept(f"table of {device!r} at {temperature_c!r}", compute)

    def _family(self, device: Device, temperature_c: float) -> Vectors:
        key = f"samples of {device!r} at {temperature_c!r}"
        return self._kept(key, lambda: family_samples(device, temperature_c))

    def _kept(self, key: str, compute: Callable[[], Vectors]) -> Vectors:
        """Empty where ngspice cannot sweep the device."""
        try:
            return self._remember(key, compute)
        except SpiceError:
            return {}

    def _smooth(self, rungs: tuple[Device, ...], temperature_c: float) -> bool:
        tables = [self.table(rung, temperature_c) for rung in rungs]
        return all(tables) and are_smooth(rungs, tables)

    def _on_ladders(self, bench: Bench) -> list[Placement]:
        """The devices, with those of `ladders` replaced by their rungs."""
        found, placements = ladders(bench.circuit), list[Placement]()
        for place in split(bench.circuit)[1]:
            ladder = found.get(place.device) if isinstance(place.device, Device) else None
            if ladder is None or not self._are_smooth(ladder.rungs, bench.temperature_c):
                placements.append(place)
                continue
            placements += [
                replace(place, device=rung, count=place.count * weight)
                for rung, weight in zip(*ladder, strict=True)
                if weight
            ]
        return placements

    def junctions(
        self, bench: Bench, on_ladders: bool = False
    ) -> tuple[list[Placement], list[Element]]:
        """The devices as they are tabulated, and the resistors that are left to the network."""
        omega = 2 * math.pi * max(bench.carriers_hz)
        placements: list[Placement] = []
        resistors: list[Element] = []
        for place in self._on_ladders(bench) if on_ladders else split(bench.circuit)[1]:
            if isinstance(place.device, Formula):
                placements.append(place)
                continue
            table = self.table(place.device, bench.temperature_c)
            if on_ladders and table and omega * table["delay_s"] > _LARGEST_LAG_RAD:
                return self.junctions(bench)  # A wider rung may lag where the device does not.
            if not table or omega * table["delay_s"] > _LARGEST_LAG_RAD:
                fault = "has too much gate or body resistance" if table else "cannot be tabulated"
                raise NotApplicableError(
                    f"a {place.device.models[0].name.upper()} device {fault} for harmonic balance; "
                    "use the engine auto or ngspice"
                )
            if (series_ohm := table["series_ohm"] / place.count) > 1e-9:
                ends = place.reads[0][0], f"bench_d{len(resistors)}"
                resistors.append(Element(f"r{ends[1]}", ends, f"{series_ohm:.15g}"))
                junction = ((ends[1], place.reads[0][1]),)
                place = replace(place, reads=junction, drives=junction)
            placements.append(place)
        return placements, resistors

    def _build(self, bench: Bench, order: int, given: tuple[str, ...]) -> System:
        placements, resistors = self.junctions(bench, bool(given))
        ports, in_ports = choose_ports(placements)
        alike = defaultdict(list)
        for place, matrix in zip(placements, in_ports, strict=True):
            alike[place.device].append(place.device.polarity * matrix)
        groups = [
            newton.Group(self.table(device, bench.temperature_c), *np.stack(matrices, axis=1))
            for device, matrices in alike.items()
        ]
        equations = Equations.of(bench, resistors, ports)
        network = equations.network(mixes(len(bench.carriers_hz), order) @ bench.carriers_hz)
        return System(newton.Devices(groups), equations, network, bool(given))

    def system(
        self,
        bench: Bench,
        order: int = spectrum.ORDERS[1][_USUAL_LEVEL[1]],
        on_ladders: bool = False,
    ) -> System:
        """With the network at every harmonic, or mix of the carriers, up to `order`."""
        tones = tuple(tone._replace(input_w=1.0) for tone in bench.tones)
        plain = replace(bench, input_w=1.0, tones=tones, load_ohm=1.0, load_v=0.0, smoothed=False)
        return self._system(plain, order, tuple(bench.circuit.parameters) if on_ladders else ())


def _unloaded(bench: Bench, response: np.ndarray, share: float, width: int) -> np.ndarray:
    amplitudes_v = np.array(bench.amplitudes_v)
    return kernels.unloaded(response, amplitudes_v, float(bench.load_v), share, width)


def _peaks(carriers: int, probes: np.ndarray) -> tuple[float, float]:
    if carriers > 1:
        return kernels.peaks(spectrum.waves(carriers, probes))
    butterflies = spectrum.butterflies(spectrum.peak_samples(probes.shape[1]))
    return kernels.peaks(kernels.synthesised(probes, len(probes), *butterflies))


def _point(
    figures: tuple[float, float, float, complex, complex], peaks: tuple[float, float] = (0.0, 0.0)
) -> OperatingPoint:
    return point_of(*figures, *peaks, "hb")


def _linear_point(bench: Bench) -> OperatingPoint:
    """The point of a circuit that has no device, and so rectifies nothing."""
    network = Equations.of(bench, (), ()).network(np.array([0, *bench.carriers_hz])).loaded(bench)
    width = len(network.response)
    effects = _unloaded(bench, network.response, 1.0, width)
    probes, figures = kernels.probed(network.response, effects, np.zeros((0, width), complex))
    return _point(figures, _peaks(width - 1, probes))


def _sum(width: int, one: np.ndarray, other: np.ndarray, weight: float) -> np.ndarray:
    return kernels.mixed(width, one, 1.0, other, weight, other, 0.0)


def _predict(trail: Trail, amplitude_v: float, width: int) -> np.ndarray:
    """The polynomial through the last spectra, as far back as they rise evenly to here."""
    (a, x), (b, y), (c, z) = trail[-1], trail[-2:][0], trail[-3:][0]
    of_y = of_z = 0.0
    if 0 < (ahead_v := amplitude_v - a) < 4 * (a - b):  # Newton's divided differences.
        bend = ahead_v * (amplitude_v - b) / (c - b) if ahead_v < 4 * (b - c) else 0.0
        of_y, of_z = (ahead_v - bend) / (b - a), bend and bend / (c - a)
    return kernels.mixed(width, x, 1 - of_y - of_z, y, of_y, z, of_z)


class Continuation:
    """Solves benches one after another, each from the solution before it.

    `first_level` is the place in `spectrum.ORDERS` at which it starts. After it has met
    `exact_circuits` sets of devices, it takes the widths of any others from `ladders`.
    """

    def __init__(
        self, engine: HarmonicBalance, first_level: int = 0, exact_circuits: int = sys.maxsize
    ) -> None:
        self._engine, self._first_level = engine, first_level
        self._exact_circuits, self._exact = exact_circuits, set[frozenset[Device | Formula]]()
        self._setting: tuple[object, ...] = ()
        self._trail: Trail = []
        self._carriers = self._level = self._reach = 0
        self._changes: Trail = []
        """What twice the harmonics added to each solution."""
        self._slopes: newton.FactorisedJacobian | None = None
        self.solution: Solution | None = None
        """The last one found; none for a circuit without devices."""

    def _prepare(self, bench: Bench) -> None:
        if len(carriers_hz := bench.carriers_hz) != self._carriers:
            self._carriers, self._level, self._trail = len(carriers_hz), 0, []
            self._reach = _USUAL_LEVEL[self._carriers]
        setting = (
            bench.circuit, carriers_hz, bench.source_ohm, bench.temperature_c,
            bench.load_ohm, bench.smoothed, self._reach,
        )  # fmt: skip
        if setting != self._setting:
            devices = frozenset(place.device for place in split(bench.circuit)[1])
            if len(self._exact) < self._exact_circuits:
                self._exact.add(devices)
            orders = spectrum.ORDERS[self._carriers][: self._reach + 1]
            system = self._engine.system(bench, orders[-1], devices not in self._exact)
            self._widths = [len(mixes(self._carriers, order)) for order in orders]
            self._omega = tuple(2 * math.pi * hz for hz in carriers_hz)
            self._devices, self._ports = system.devices, system.network.ports
            self._system, self._loaded = system, system.network.loaded(bench)
            self._response = self._loaded.response
            self._z_ohm = np.ascontiguousarray(-self._response[:, : self._ports, : self._ports])
            self._setting, self._slopes = setting, None
            self._trail = [last for last in self._trail[-1:] if len(last[1]) == self._ports]

    def _problem(self, effects: np.ndarray) -> Problem:
        return newton.pose(self._devices, self._z_ohm, self._omega, effects[: self._ports])

    def _root(
        self,
        problem: Problem,
        v: np.ndarray,
        tolerance: float,
        slopes: newton.FactorisedJacobian | None,
    ) -> newton.Root | None:
        if self._carriers == 1:
            return newton.solve(self._devices, problem, v, tolerance, slopes)
        if problem.synthesis.size and (
            root := newton.solve(self._devices, problem, v, tolerance, slopes, jacobians=3)
        ):
            return root
        from netlists.harmonic import krylov

        return krylov.solve(self._devices, problem, v, tolerance)

    def _advance(self, bench: Bench, amplitude_v: float) -> newton.Root | None:
        share, width = amplitude_v / bench.amplitudes_v[0], self._widths[self._level]
        problem = self._problem(_unloaded(bench, self._response, share, width))
        # The last point's slopes serve while they converge in a few steps.
        slopes, self._slopes = self._slopes, None
        if slopes and not slopes.coupled < width <= slopes.width:
            slopes = None
        if root := self._root(problem, _predict(self._trail, amplitude_v, width), _ROUGH, slopes):
            self._slopes = root.slopes if root.steps <= _QUICK_STEPS else None
            self._trail = [*self._trail[-2:], (amplitude_v, root.v)]
        return root

    def _ramp(self, bench: Bench) -> newton.Root | None:
        """Raise the source to its amplitude, in steps that shrink where Newton's method fails."""
        ratio, self._changes, self._slopes = 4.0, [], None
        first_v = _SMALL_SIGNAL_V / (
            (sum(bench.amplitudes_v) + 0.1 * abs(bench.load_v)) / bench.amplitude_v
        )
        while ratio > 1.01:
            amplitude_v = min(max(self._trail[-1][0] * ratio, first_v), bench.amplitude_v)
            if root := self._advance(bench, amplitude_v):
                if amplitude_v == bench.amplitude_v:
                    return root
                ratio = min(ratio**1.5, 4.0)
            elif self._trail[-1][0] == 0:
                break
            else:
                ratio = min(ratio, amplitude_v / self._trail[-1][0]) ** 0.4
        return None

    def _from_rest(self, bench: Bench, level: int) -> newton.Root | None:
        """With too few harmonics the equations may have no root, so more are tried in turn."""
        while level <= _USUAL_LEVEL[self._carriers]:
            self._level, self._trail = level, [(0.0, np.zeros((self._ports, 1), complex))]
            if root := self._ramp(bench):
                return root
            level += 1
        return None

    def _compared(
        self, bench: Bench, effects: np.ndarray, root: newton.Root, fewer: newton.Root
    ) -> tuple[OperatingPoint, float]:
        """The point of `root`, and how many tolerances it lies from that with `fewer` harmonics."""
        probes, figures = kernels.probed(self._response, effects, root.current_a)
        point = _point(figures, _peaks(self._carriers, probes))
        figures = kernels.probed(self._response, effects, fewer.current_a)[1]
        error = disagreement(bench, point, _point(figures))
        return point, error / (_HARMONIC_TOLERANCE * min(self._carriers, 3))

    def _finished(self, effects: np.ndarray, root: newton.Root) -> newton.Root:
        problem = self._problem(effects[:, : root.v.shape[1]])
        return self._root(problem, root.v, _FINEST, root.slopes) or root

    def phasors(self, bench: Bench, names: Sequence[str]) -> np.ndarray:
        """The spectra of the last `solution`'s node voltages and branch currents, by name."""
        assert self.solution
        equations, root = self.solution.system.equations, self.solution.root
        (ports, width), unknowns = root.v.shape, equations.nodal.unit_vectors()
        rows = np.array([unknowns[name] for name in names])
        network = equations.network(self.solution.loaded.frequency_hz[:width], rows).loaded(bench)
        response = np.ascontiguousarray(network.response[:, -len(rows) :])
        drawn = np.einsum("kab,bk->ak", response[:, :, :ports], root.current_a)
        return _unloaded(bench, response, 1.0, width) + drawn

    def solve(self, bench: Bench) -> OperatingPoint:
        """The operating point, or a `ConvergenceError` or `NotApplicableError`."""
        try:
            return self._solve(bench)
        except ConvergenceError:
            self._trail = []
            raise

    def _solve(self, bench: Bench) -> OperatingPoint:
        if not ((self._setting and bench.circuit is self._setting[0]) or split(bench.circuit)[1]):
            self.solution = None
            return _linear_point(bench)
        self._prepare(bench)
        amplitude_v = bench.amplitudes_v[0]
        last_v = self._trail[-1][0] if self._trail else math.inf
        if 0.5 < amplitude_v / last_v < 2:
            root = self._advance(bench, amplitude_v) or self._from_rest(bench, self._level)
        else:
            root = self._ramp(bench) if last_v < amplitude_v else None
            root = root or self._from_rest(bench, self._first_level)
        last_level = len(spectrum.ORDERS[self._carriers]) - 1
        while root and (level := self._level + 1) <= last_level:
            if level > self._reach:
                self._reach = last_level if self._carriers == 1 else level
                self._prepare(bench)
            effects = _unloaded(bench, self._response, 1.0, width := self._widths[level])
            fewer, rough = root, root.v
            if self._changes and self._changes[-1][1].shape == (len(rough), width):
                guess = _sum(width, rough, _predict(self._changes, amplitude_v, width), 1.0)
            else:
                guess, self._changes = _sum(width, rough, rough, 0.0), []
            problem = self._problem(effects)
            root = self._root(problem, guess, _FINE, root.slopes)
            if not root:
                root = self._from_rest(bench, level)
                continue
            self._changes = [*self._changes[-2:], (amplitude_v, _sum(width, root.v, rough, -1.0))]
            point, error = self._compared(bench, effects, root, fewer)
            if 1 <= error < 30 and self._carriers == 1:
                # What Newton's method left undone must not pass for a lack of harmonics.
                root, fewer = self._finished(effects, root), self._finished(effects, fewer)
                point, error = self._compared(bench, effects, root, fewer)
            if error < 1:
                if root.outside:
                    raise ConvergenceError(
                        f"{bench} drives a device off its table, far past its rating"
                    )
                self.solution = Solution(self._system, self._loaded, problem, root)
                return point
            self._level = level
            self._trail[-1] = (amplitude_v, root.v)
        raise ConvergenceError(f"harmonic balance did not converge for {bench}")
