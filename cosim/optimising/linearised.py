"""A rectifier near the points at which it was solved, from the adjoint of each.

A converter chooses its loads by rules of its own, which have no adjoint. So it is run again on this
stand-in for each parameter, which needs no other circuit and no other steady state.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cosim.search.ranges import Array
from netlists.steady.bench import Bench, OperatingPoint, SteadyStateSolver

_SAME_LOAD = 0.03
_SOFT_OHM = 30.0
_CHANGE = 2e-3
"""The most that a step changes any current: far above a converter's tolerances, and yet linear."""


def _drive(bench: Bench) -> tuple[object, ...]:
    return bench.circuit, bench.input_w, bench.frequency_hz, bench.source_ohm, bench.temperature_c


def _apart(one: Bench, other: Bench) -> float:
    """How unlike two loads are."""
    volts = abs(one.load_v - other.load_v) / (abs(one.load_v) + abs(other.load_v) + 1e-12)
    return abs(math.log(max(one.load_ohm, _SOFT_OHM) / max(other.load_ohm, _SOFT_OHM))) + 2 * volts


def distinct(benches: Sequence[Bench]) -> list[Bench]:
    """Of those with nearly the same load at one drive, the last."""
    kept: dict[object, list[Bench]] = defaultdict(list)
    for bench in reversed(benches):
        if all(_apart(bench, other) > _SAME_LOAD for other in kept[_drive(bench)]):
            kept[_drive(bench)].append(bench)
    return [bench for alike in kept.values() for bench in alike][::-1]


def softened(bench: Bench, point: OperatingPoint) -> Bench:
    """A held output as one behind a smoothed resistor, in which a slope is then one at DC alone."""
    if bench.load_ohm >= _SOFT_OHM:
        return bench
    load_v = point.output_v - _SOFT_OHM * point.output_a
    return replace(bench, load_ohm=_SOFT_OHM, load_v=load_v, smoothed=True)


class Linearised:
    """`slopes` are those of `Gradients.slopes` at the `points` of `benches`."""

    def __init__(
        self, benches: Sequence[Bench], points: Sequence[OperatingPoint], slopes: Array
    ) -> None:
        self._benches, self._points = benches, points
        self._by_drive: dict[object, list[int]] = defaultdict(list)
        for i, bench in enumerate(benches):
            self._by_drive[_drive(bench)].append(i)
        volts, amps = np.array([(p.output_v, p.output_a or 1e-30) for p in points]).T
        # Along a load line V = load_v + load_ohm·I, the power changes by (V + load_ohm·I)·δI.
        lever_v = volts + amps * [bench.load_ohm for bench in benches]
        self._slopes = slopes.copy()
        self._slopes[:, 0, -1] -= amps**2
        self._slopes[:, 0] /= np.where(lever_v, lever_v, np.inf)[:, None]
        # A change in the load's resistance acts as one of its voltage.
        self._slopes[:, :, -1] /= amps[:, None]
        # A current that is about to stop is not judged against itself.
        size_a = np.maximum(np.abs(amps), np.abs(self._slopes[:, 0, -1] * volts) / 10)
        self._rates = np.abs(self._slopes[:, 0, :-1] / size_a[:, None]).max(axis=0)

    def step(self, parameter: int) -> float:
        """A step in a parameter that suits `solver`."""
        return _CHANGE / (self._rates[parameter] + 1e-30)

    def solver(
        self, otherwise: SteadyStateSolver, parameter: int = 0, step: float = 0.0
    ) -> Callable[[Bench], OperatingPoint]:
        """With one parameter moved by `step`. `otherwise` serves at any other drive."""

        def solve(bench: Bench) -> OperatingPoint:
            if not (near := self._by_drive.get(_drive(bench))):
                return otherwise(bench)
            at = min(near, key=lambda i: _apart(bench, self._benches[i]))
            own, point, slopes = self._benches[at], self._points[at], self._slopes[at]
            moved_a, moved_stress = (slopes[:, parameter] * step).tolist()
            by_a, by_stress = slopes[:, -1].tolist()
            more_ohm = bench.load_ohm - own.load_ohm
            more_v = more_ohm * (point.output_a + moved_a) + bench.load_v - own.load_v
            more_v /= 1 - more_ohm * by_a
            amps = point.output_a + moved_a + by_a * more_v
            volts = point.output_v + own.load_ohm * (amps - point.output_a) + more_v
            stress = point.stress + moved_stress + by_stress * more_v
            return replace(
                point, output_v=volts, output_a=amps, output_w=volts * amps, stress=stress
            )

        return solve
