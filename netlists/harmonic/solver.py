"""The harmonic-balance engine: continuation along a sweep, with as many harmonics as it needs."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.fft import irfft

from netlists.harmonic import newton
from netlists.harmonic.devices import Device, NotApplicableError, split
from netlists.harmonic.network import MOST_HARMONICS, Network, choose_ports, measure_network
from netlists.harmonic.tables import tabulate
from netlists.spice.session import SpiceError, Vectors
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint, disagreement, measure

Remember = Callable[[str, Callable[[], Vectors]], Vectors]
"""Returns the arrays stored under a key, computing and storing them if there are none."""

# The result with twice the harmonics is the one returned, and it is several times closer.
_HARMONIC_TOLERANCE = 1e-3
_FEWEST_HARMONICS = 4
_USUAL_HARMONICS = 64
# A device's own RC is kept to first order, which holds while it is this small a phase.
_LARGEST_LAG_RAD = 0.005
_SMALL_SIGNAL_V = 0.002


@dataclass(frozen=True)
class _System:
    groups: list[newton.Group]
    network: Network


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

    def _build(self, bench: Bench, harmonics: int) -> _System:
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
                resistors.append(f"rbench_d{i} {place.terminals[0]} bench_d{i} {series_ohm:.15g}")
                place = replace(place, terminals=(f"bench_d{i}",))
            placements.append(place)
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
        try:
            network = measure_network(bench, resistors, ports, harmonics)
        except SpiceError as error:
            raise NotApplicableError(f"the linear network is singular ({error})") from None
        return _System(groups, network)

    def system(self, bench: Bench, harmonics: int) -> _System:
        return self._system(
            replace(bench, input_w=1.0, load_ohm=1.0, load_v=0.0, smoothed=False), harmonics
        )


class Continuation:
    """Solves benches one after another, each from the solution before it."""

    def __init__(self, engine: HarmonicBalance) -> None:
        self._engine = engine
        self._setting: tuple[object, ...] = ()
        self._inverse: newton.Inverse | None = None
        self._trail: list[tuple[float, np.ndarray]] = []
        """The last source amplitudes and their solutions."""
        self._harmonics = _FEWEST_HARMONICS
        self._reach = _USUAL_HARMONICS

    def _prepare(self, bench: Bench) -> None:
        setting = (
            bench.circuit, bench.frequency_hz, bench.source_ohm, bench.temperature_c,
            bench.load_ohm, bench.smoothed, self._reach,
        )  # fmt: skip
        if setting != self._setting:
            system = self._engine.system(bench, self._reach)
            response, ports = system.network.loaded(bench).response, system.network.ports
            z_ohm = np.ascontiguousarray(-response[:, :ports, :ports])
            self._equations = newton.Equations(
                system.groups, z_ohm, 2 * math.pi * bench.frequency_hz
            )
            self._response, self._setting, self._inverse = response, setting, None
            self._trail = [last for last in self._trail[-1:] if len(last[1]) == ports]

    def _unloaded(self, amplitude_v: float, load_v: float) -> np.ndarray:
        """Every effect while the devices draw nothing, shape (effects, harmonics)."""
        effects = np.zeros(self._response.shape[1::-1], complex)
        effects[:, 0] = self._response[0, :, -2] + load_v * self._response[0, :, -1]
        effects[:, 1] = amplitude_v / 2 * self._response[1, :, -3]
        return effects

    def _root(self, guess: np.ndarray, harmonics: int, effects: np.ndarray) -> np.ndarray | None:
        v = np.zeros((len(guess), harmonics + 1), complex)
        v[:, : guess.shape[1]] = guess[:, : harmonics + 1]
        if self._inverse and self._inverse.coupled > harmonics:
            self._inverse = None
        try:
            found = newton.solve(self._equations, v, effects[: len(v)], self._inverse)
        except np.linalg.LinAlgError:
            found = None
        root, self._inverse = found or (None, None)
        return root

    def _advance(self, amplitude_v: float, load_v: float) -> bool:
        """Step to `amplitude_v` along the line through the last two solutions."""
        (_, guess), *earlier = reversed(self._trail)
        if earlier and earlier[0][1].shape == guess.shape:
            before_v, last_v = (amplitude for amplitude, _ in self._trail)
            if before_v < last_v < amplitude_v < last_v + 4 * (last_v - before_v):
                guess = guess + (guess - earlier[0][1]) * (
                    (amplitude_v - last_v) / (last_v - before_v)
                )
        self._inverse = None
        root = self._root(guess, self._harmonics, self._unloaded(amplitude_v, load_v))
        if root is not None:
            self._trail = [self._trail[-1], (amplitude_v, root)]
        return root is not None

    def _ramp(self, bench: Bench) -> None:
        """Raise the source to its amplitude, in steps that shrink where Newton's method fails."""
        ratio = 4.0
        while ratio > 1.002:
            amplitude_v = min(max(self._trail[-1][0] * ratio, _SMALL_SIGNAL_V), bench.amplitude_v)
            if self._advance(amplitude_v, bench.load_v):
                if amplitude_v == bench.amplitude_v:
                    return
                ratio = min(ratio**1.5, 4.0)
            elif self._trail[-1][0] == 0:
                break
            else:
                ratio = min(ratio, amplitude_v / self._trail[-1][0]) ** 0.4
        raise ConvergenceError(f"harmonic balance did not converge for {bench}")

    def _point(self, effects: np.ndarray) -> OperatingPoint:
        current_a = self._equations.current_a
        ports, width = current_a.shape
        drawn = np.einsum("kab,bk->ak", self._response[:width, ports:, :ports], current_a)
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
        self._prepare(bench)
        near = bool(self._trail) and 0.5 < bench.amplitude_v / self._trail[-1][0] < 2
        if not (near and self._advance(bench.amplitude_v, bench.load_v)):
            if near or not self._trail or self._trail[-1][0] > bench.amplitude_v:
                self._harmonics = _FEWEST_HARMONICS
                self._trail = [(0.0, np.zeros((self._equations.ports, 1), complex))]
            self._ramp(bench)
        effects = self._unloaded(bench.amplitude_v, bench.load_v)
        point, v = self._point(effects), self._trail[-1][1]
        while (harmonics := 2 * self._harmonics) <= MOST_HARMONICS:
            if harmonics > self._reach:
                self._reach = MOST_HARMONICS
                self._prepare(bench)
                effects = self._unloaded(bench.amplitude_v, bench.load_v)
            if (finer := self._root(v, harmonics, effects)) is None:
                raise ConvergenceError(f"harmonic balance did not converge for {bench}")
            coarse, point, v = point, self._point(effects), finer
            if disagreement(bench, point, coarse) < _HARMONIC_TOLERANCE:
                if self._equations.outside:
                    raise ConvergenceError(
                        f"{bench} drives a device far past its rating, off its table"
                    )
                return point
            self._harmonics = harmonics
            self._trail[-1] = (bench.amplitude_v, v)
        raise ConvergenceError(f"{bench} needs more than {MOST_HARMONICS} harmonics")
