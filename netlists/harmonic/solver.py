"""The harmonic-balance engine: continuation along a sweep, with as many harmonics as it needs."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.fft import irfft

from netlists.circuit import Element
from netlists.harmonic import newton
from netlists.harmonic.devices import Device, NotApplicableError, Placement, split
from netlists.harmonic.kernels import Problem
from netlists.harmonic.network import MOST_HARMONICS, Equations, Network, choose_ports
from netlists.harmonic.tables import tabulate
from netlists.spice.session import SpiceError, Vectors
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint, disagreement, measure

Remember = Callable[[str, Callable[[], Vectors]], Vectors]
"""Returns the arrays stored under a key, computing and storing them if there are none."""

# The result with twice the harmonics is the one returned, and it is several times closer.
_HARMONIC_TOLERANCE = 1e-3
# Newton's tolerances: for the result, and for the solution that it is only compared with.
_FINE = 2e-5
_ROUGH = 1e-4
_QUICK_STEPS = 3
_FEWEST_HARMONICS = 4
_USUAL_HARMONICS = 64
# A device's own RC is kept to first order, which holds while it is this small a phase.
_LARGEST_LAG_RAD = 0.012
_SMALL_SIGNAL_V = 0.002


@dataclass(frozen=True)
class System:
    """A bench's devices and its linear network, at any power and without its load."""

    devices: newton.Devices
    equations: Equations
    network: Network


@dataclass(frozen=True)
class Solution:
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
        self._system = functools.lru_cache(8)(self._build)

    def _table(self, device: Device, temperature_c: float) -> Vectors:
        key = f"table of {device!r} at {temperature_c!r}"
        try:
            return self._remember(key, lambda: tabulate(device, temperature_c))
        except SpiceError:
            return {}

    def junctions(self, bench: Bench) -> tuple[list[Placement], list[Element]]:
        """The devices as they are tabulated, and the resistors that are left to the network."""
        omega = 2 * math.pi * bench.frequency_hz
        placements, resistors = [], []
        for i, place in enumerate(split(bench.circuit)[1]):
            table = self.table(place.device, bench.temperature_c)
            if not table or omega * table["delay_s"] > _LARGEST_LAG_RAD:
                fault = "has too much gate or body resistance" if table else "cannot be tabulated"
                raise NotApplicableError(
                    f"a {place.device.models[0].name.upper()} device {fault} for harmonic balance; "
                    "use the engine auto or ngspice"
                )
            if (series_ohm := table["series_ohm"] / place.count) > 1e-9:
                ends = place.terminals[0], f"bench_d{i}"
                resistors.append(Element(f"rbench_d{i}", ends, f"{series_ohm:.15g}"))
                place = replace(place, terminals=(f"bench_d{i}",))
            placements.append(place)
        return placements, resistors

    def _build(self, bench: Bench, harmonics: int) -> System:
        placements, resistors = self.junctions(bench)
        ports, in_ports = choose_ports(placements)
        alike = defaultdict(list)
        for place, matrix in zip(placements, in_ports, strict=True):
            alike[place.device].append(
                place.device.polarity * np.array([matrix, place.count * matrix])
            )
        groups = [
            newton.Group(self.table(device, bench.temperature_c), *np.stack(matrices, axis=1))
            for device, matrices in alike.items()
        ]
        equations = Equations.of(bench, resistors, ports)
        network = equations.network(bench.frequency_hz * np.arange(harmonics + 1))
        return System(newton.Devices(groups), equations, network)

    def system(self, bench: Bench, harmonics: int = _USUAL_HARMONICS) -> System:
        return self._system(
            replace(bench, input_w=1.0, load_ohm=1.0, load_v=0.0, smoothed=False), harmonics
        )


def _linear_point(bench: Bench) -> OperatingPoint:
    """The point of a circuit that has no device, and so rectifies nothing."""
    network = Equations.of(bench, (), ()).network(bench.frequency_hz * np.arange(2))
    still, carrier = network.loaded(bench).response
    effects = [still[:, -2] + bench.load_v * still[:, -1], bench.amplitude_v / 2 * carrier[:, -3]]
    return measure(irfft(np.transpose(effects), 128, norm="forward"), "hb")


def _resized(v: np.ndarray, harmonics: int) -> np.ndarray:
    resized = np.zeros((len(v), harmonics + 1), complex)
    resized[:, : v.shape[1]] = v[:, : harmonics + 1]
    return resized


class Continuation:
    """Solves benches one after another, each from the solution before it."""

    def __init__(self, engine: HarmonicBalance) -> None:
        self._engine = engine
        self._setting: tuple[object, ...] = ()
        self._trail: list[tuple[float, np.ndarray]] = []
        """The last source amplitudes and their solutions."""
        self._harmonics = _FEWEST_HARMONICS
        self._reach = _USUAL_HARMONICS
        self._change = np.zeros(0)
        self._slopes: newton.Slopes | None = None
        self.solution: Solution | None = None
        """The last one found; none for a circuit without devices."""

    def _prepare(self, bench: Bench) -> None:
        setting = (
            bench.circuit, bench.frequency_hz, bench.source_ohm, bench.temperature_c,
            bench.load_ohm, bench.smoothed, self._reach,
        )  # fmt: skip
        if setting != self._setting:
            system = self._engine.system(bench, self._reach)
            self._devices, self._ports = system.devices, system.network.ports
            self._system, self._loaded = system, system.network.loaded(bench)
            self._response = self._loaded.response
            self._z_ohm = np.ascontiguousarray(-self._response[:, : self._ports, : self._ports])
            self._setting, self._slopes = setting, None
            self._trail = [last for last in self._trail[-1:] if len(last[1]) == self._ports]

    def _unloaded(self, bench: Bench, amplitude_v: float, harmonics: int) -> np.ndarray:
        """Every effect while the devices draw nothing, shape (effects, harmonics + 1)."""
        effects = np.zeros((self._response.shape[1], harmonics + 1), complex)
        # A held output rises with the source, as it would if the rectifier were charging it.
        load_v = bench.load_v * amplitude_v / bench.amplitude_v
        effects[:, 0] = self._response[0, :, -2] + load_v * self._response[0, :, -1]
        effects[:, 1] = amplitude_v / 2 * self._response[1, :, -3]
        return effects

    def _problem(self, bench: Bench, effects: np.ndarray) -> Problem:
        omega = 2 * math.pi * bench.frequency_hz
        return newton.pose(self._devices, self._z_ohm, omega, effects[: self._ports])

    def _predict(self, amplitude_v: float) -> np.ndarray:
        """The polynomial through the last solutions, as far back as they rise evenly to here."""
        known = [self._trail[-1]]
        for earlier_v, root in self._trail[-2::-1]:
            ahead_v, behind_v = amplitude_v - known[0][0], known[-1][0] - earlier_v
            if root.shape != known[0][1].shape or not 0 < ahead_v < 4 * behind_v:
                break
            known.append((earlier_v, root))
        weights = [
            math.prod((amplitude_v - b) / (a - b) for b, _ in known if b != a) for a, _ in known
        ]
        guess = np.array([root for _, root in known]).transpose(1, 2, 0) @ np.array(weights)
        return _resized(guess, self._harmonics)

    def _advance(self, bench: Bench, amplitude_v: float) -> newton.Root | None:
        problem = self._problem(bench, self._unloaded(bench, amplitude_v, self._harmonics))
        # The last point's slopes serve while they converge in a few steps.
        slopes, self._slopes = self._slopes, None
        if slopes and slopes.coupled > self._harmonics:
            slopes = None
        if root := newton.solve(self._devices, problem, self._predict(amplitude_v), _ROUGH, slopes):
            self._slopes = root.slopes if root.steps <= _QUICK_STEPS else None
            self._trail = [*self._trail[-2:], (amplitude_v, root.v)]
        return root

    def _ramp(self, bench: Bench) -> newton.Root | None:
        """Raise the source to its amplitude, in steps that shrink where Newton's method fails."""
        ratio, self._change, self._slopes = 4.0, np.zeros(0), None
        first_v = _SMALL_SIGNAL_V / (1 + 0.1 * abs(bench.load_v) / bench.amplitude_v)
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

    def _from_rest(self, bench: Bench, harmonics: int) -> newton.Root | None:
        """With too few harmonics the equations may have no root, so more are tried in turn."""
        while harmonics <= _USUAL_HARMONICS:
            self._harmonics, self._trail = harmonics, [(0.0, np.zeros((self._ports, 1), complex))]
            if root := self._ramp(bench):
                return root
            harmonics *= 2
        return None

    def _point(self, root: newton.Root, effects: np.ndarray) -> OperatingPoint:
        ports, width = root.v.shape
        drawn = np.einsum("kab,bk->ak", self._response[:width, ports:, :ports], root.current_a)
        waves = irfft(effects[ports:, :width] + drawn, max(128, 4 * (width - 1)), norm="forward")
        return measure(waves, "hb")

    def solve(self, bench: Bench) -> OperatingPoint:
        """The operating point, or a `ConvergenceError` or `NotApplicableError`."""
        try:
            with np.errstate(all="ignore"):  # A step that overflows is simply not taken.
                return self._solve(bench)
        except ConvergenceError:
            self._trail = []
            raise

    def _solve(self, bench: Bench) -> OperatingPoint:
        if not split(bench.circuit)[1]:
            self.solution = None
            return _linear_point(bench)
        self._prepare(bench)
        amplitude_v = bench.amplitude_v
        last_v = self._trail[-1][0] if self._trail else math.inf
        if 0.5 < amplitude_v / last_v < 2:
            root = self._advance(bench, amplitude_v) or self._from_rest(bench, self._harmonics)
        else:
            root = self._ramp(bench) if last_v < amplitude_v else None
            root = root or self._from_rest(bench, _FEWEST_HARMONICS)
        while root and (harmonics := 2 * self._harmonics) <= MOST_HARMONICS:
            if harmonics > self._reach:
                self._reach = MOST_HARMONICS
                self._prepare(bench)
            effects = self._unloaded(bench, amplitude_v, harmonics)
            coarse, rough = self._point(root, effects), _resized(root.v, harmonics)
            # What the added harmonics changed at the last point, they will nearly change here.
            guess = rough + self._change if self._change.shape == rough.shape else rough
            problem = self._problem(bench, effects)
            root = newton.solve(self._devices, problem, guess, _FINE, root.slopes)
            if not root:
                root = self._from_rest(bench, harmonics)
                continue
            self._change, point = root.v - rough, self._point(root, effects)
            if disagreement(bench, point, coarse) < _HARMONIC_TOLERANCE:
                if root.outside:
                    raise ConvergenceError(
                        f"{bench} drives a device off its table, far past its rating"
                    )
                self.solution = Solution(self._system, self._loaded, problem, root)
                return point
            self._harmonics = harmonics
            self._trail[-1] = (amplitude_v, root.v)
        raise ConvergenceError(f"harmonic balance did not converge for {bench}")
