"""What follows the rectifier, and the DC voltage on which the two agree.

A converter has a large input capacitor, so the rectifier's output has no ripple. Each search starts
afresh, so a point does not depend on the one before it.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from cosim.errors import InputError
from cosim.runner import Runner
from netlists import converter as boost
from netlists.circuit import GROUND, Circuit
from netlists.converter.own import clock_s
from netlists.steady.bench import Bench, OperatingPoint, SteadyStateSolver

if TYPE_CHECKING:
    from cosim.chain import Chain
    from cosim.circuits.own_converter import SimulatedConverter

_OPEN_OHM = 1e9
_SHORT_OHM = 1.0
_USUAL_OHM = 1e4
_USUAL_V = 0.5
_IDLE_W = 1e-8
"""Less than this, at a voltage where the converter draws nothing, is no harvest."""
_INPUT_RIPPLE = 0.05
"""The share by which a pulse may lower the boost converter's input capacitor."""


@dataclass(frozen=True)
class Harvested:
    bench: Bench
    point: OperatingPoint
    output_w: float
    """Into the store. A converter that would drain the store is taken to be off."""
    settle_s: float


class Converter(Protocol):
    @property
    def settings(self) -> dict[str, float]: ...

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        """The chain's output at the power of `bench`."""
        ...


def open_circuit_v(solve: SteadyStateSolver, bench: Bench) -> float:
    return solve(replace(bench, load_ohm=_OPEN_OHM, load_v=0.0, smoothed=True)).output_v


def _loader(
    solve: SteadyStateSolver, bench: Bench
) -> Callable[[float], tuple[Bench, OperatingPoint]]:
    """The point for the logarithm of a load.

    A resistor never takes the output past open circuit, where a held one can set off oscillation.
    """

    @functools.cache
    def loaded(log_ohm: float) -> tuple[Bench, OperatingPoint]:
        one = replace(bench, load_ohm=math.exp(log_ohm), load_v=0.0, smoothed=True)
        return one, solve(one)

    return loaded


def best_point(
    solve: SteadyStateSolver,
    bench: Bench,
    worth: Callable[[float, float], float] = lambda _, watts: watts,
) -> tuple[Bench, OperatingPoint]:
    """The load at which `worth` of the voltage and the power is greatest."""
    from scipy.optimize import minimize_scalar

    loaded = _loader(solve, bench)

    def cost(log_ohm: float) -> float:
        point = loaded(log_ohm)[1]
        rectified_w = point.output_v * point.output_a
        # Where a converter gives the same at any load, the search still needs a slope.
        return -worth(point.output_v, rectified_w) - 1e-6 * rectified_w

    return loaded(
        minimize_scalar(
            cost, bounds=np.log([_SHORT_OHM, _OPEN_OHM / 10]), options={"xatol": 5e-3}
        ).x
    )


@functools.lru_cache(16)
def storage_f(circuit: Circuit) -> float:
    """The capacitors from any node to ground, taken as if each held the whole output voltage."""
    return sum(element.farad for element in circuit.elements if GROUND in element.nodes)


def _harvested(
    solve: SteadyStateSolver,
    at: tuple[Bench, OperatingPoint],
    output_w: float,
    input_f: float = 0.0,
) -> Harvested:
    """The time constant is that of a linear source with the same short-circuit current."""
    bench, point = at
    short_a = abs(solve(replace(bench, load_ohm=0.0, load_v=0.0)).output_a)
    charge_c = (storage_f(bench.circuit) + input_f) * abs(point.output_v)
    return Harvested(bench, point, max(output_w, 0.0), 4 * charge_c / short_a if short_a else 0.0)


@dataclass(frozen=True)
class Resistive:
    """A resistor, or a converter whose input acts as one."""

    load_ohm: float
    output_w: Callable[[float, float], float]
    smoothed: bool

    @property
    def settings(self) -> dict[str, float]:
        return {"load_ohm": self.load_ohm}

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        bench = replace(bench, load_ohm=self.load_ohm, smoothed=self.smoothed)
        point = solve(bench)
        output_w = self.output_w(point.output_v, point.output_v * point.output_a)
        return _harvested(solve, (bench, point), output_w)


@dataclass(frozen=True)
class IdealMppt:
    """A converter that always finds the voltage at which it delivers most."""

    output_w: Callable[[float, float], float]
    settings: dict[str, float]

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        bench, point = best_point(solve, bench, self.output_w)
        output_w = self.output_w(point.output_v, point.output_v * point.output_a)
        return _harvested(
            solve, (bench, point), output_w, self.settings.get("input_capacitor_f", 0)
        )


@dataclass(frozen=True)
class FixedTiming:
    """A switching converter as designed, whatever the power."""

    table: "boost.BoostTable | SimulatedConverter"
    settings: dict[str, float]

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        from scipy.optimize import brentq

        loaded = _loader(solve, bench)

        def surplus_a(log_ohm: float) -> float:
            point = loaded(log_ohm)[1]
            return point.output_a - float(self.table.input_a(max(point.output_v, 0.0)))

        design_v, design_w = self.settings.get("design_v"), self.settings.get("design_w")
        here = math.log(design_v**2 / design_w if design_v and design_w else _USUAL_OHM)
        step = math.copysign(0.5, surplus_a(here))
        while surplus_a(here + step) * step > 0:
            here, step = here + step, math.copysign(min(2 * abs(step), 1.5), step)
            one, point = loaded(here)
            is_idle = surplus_a(here) >= point.output_a and point.output_w < _IDLE_W
            if is_idle or not _SHORT_OHM < one.load_ohm < _OPEN_OHM / 10:
                return Harvested(one, point, 0.0, 0.0)
        found = loaded(brentq(surplus_a, here, here + step, xtol=1e-4))
        output_w = float(self.table.output_w(max(found[1].output_v, 0.0)))
        return _harvested(solve, found, output_w, self.settings["input_capacitor_f"])


def make_converter(chain: "Chain", best: OperatingPoint | None, runner: Runner) -> Converter:
    """The converter of `chain`, set where it needs setting to draw the rectifier's `best`."""
    own = chain.own_converter
    if isinstance(own, Circuit):
        from cosim.circuits.own_converter import SimulatedConverter

        simulated = SimulatedConverter(own, chain.output_v, runner)
        period_s = (clock_s(own) or (0, 0))[1]
        drawn_s = max(simulated.input_a(volts) / volts for volts in (_USUAL_V, 2 * _USUAL_V))
        input_f = max(drawn_s, 0) * period_s / _INPUT_RIPPLE
        return FixedTiming(simulated, {"output_v": chain.output_v, "input_capacitor_f": input_f})

    def delivered_w(volts: float, watts: float) -> float:
        return own.output_w(volts, watts) if own else float(str(chain.converter)) * watts

    if best is None:
        assert chain.load_ohm is not None
        return Resistive(chain.load_ohm, delivered_w, smoothed=False)
    design_v, design_w = best.output_v, best.output_v * best.output_a
    if design_w <= 1e-9 * chain.design_input_w or design_v < 0:
        raise InputError(
            f"{chain.circuit.name} gives {design_v:.3g} V and {design_w:.3g} W at the design "
            "power, which no converter can use; check its ports, its diodes and the frequency"
        )
    if chain.converter != "boost":
        if chain.tracking:
            return IdealMppt(delivered_w, {})
        return Resistive(design_v**2 / design_w, delivered_w, smoothed=True)

    designed, table = boost_for(design_v, design_w, chain, runner)
    settings = {"design_v": design_v, "design_w": design_w, **asdict(designed)}
    settings["input_capacitor_f"] = design_w * designed.period_s / design_v**2 / _INPUT_RIPPLE
    if not chain.tracking:
        return FixedTiming(table, settings)
    key = f"tracking {designed!r} {boost.deck_text()}"
    arrays = runner.remember(key, lambda: _arrays(boost.characterise_tracking(designed, table)))
    bound = boost.TrackingTable(least_ohm=float(arrays.pop("least_ohm")), **arrays)
    return IdealMppt(lambda volts, watts: float(bound.output_w(max(volts, 0), watts)), settings)


def _arrays(
    record: "boost.Boost | boost.BoostTable | boost.TrackingTable",
) -> dict[str, np.ndarray]:
    return {name: np.asarray(value) for name, value in asdict(record).items()}


def boost_for(
    input_v: float, input_w: float, chain: "Chain", runner: Runner
) -> "tuple[boost.Boost, boost.BoostTable]":
    """The converter that draws `input_w` at `input_v`, and its table."""
    point = input_v, input_w
    controller_w = boost.CONTROLLER_W if chain.controller_w is None else chain.controller_w
    wanted = {
        "output_v": chain.output_v,
        "inductor_h": chain.inductor_h,
        "controller_w": controller_w,
    }
    key = f"boost {point} {wanted} {boost.deck_text()}"
    fields = runner.remember(key, lambda: _arrays(boost.design_boost(*point, **wanted)))
    designed = boost.Boost(**{name: float(value) for name, value in fields.items()})
    table = runner.remember(f"table of {key}", lambda: _arrays(boost.characterise_boost(designed)))
    return designed, boost.BoostTable(**table)
