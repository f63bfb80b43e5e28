"""Quick curves of a circuit with other values, to steer a search. No result is read from them.

A sketch solves a few powers by harmonic balance, with no check by ngspice. Designing a boost
converter takes a second, so a sketch scales one that was designed for a similar circuit.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import pchip_interpolate

from cosim.chain import Chain
from cosim.circuits.engine import Engine
from cosim.circuits.loads import Converter, FixedTiming, Harvested, best_point, make_converter
from cosim.circuits.rectifier import Rectifier
from cosim.curve import HarvestCurve
from cosim.errors import SIMULATION_ERRORS, InputError
from cosim.harvesters.build import ScenarioHarvester, scenario_chain
from cosim.harvesters.formulas import Array
from cosim.optimising.keys import circuit_ranges
from cosim.runner import Runner
from cosim.scenarios.model import Scenario
from link.units import dbm_to_w, w_to_dbm
from netlists.circuit import Circuit
from netlists.converter.boost import CONTROLLER_W
from netlists.converter.fixed import BoostTable
from netlists.steady.bench import Bench, OperatingPoint

_CHAIN_KEYS = ("load_ohm", "output_v", "inductor_h", "controller_w", "temperature_c")
_FINE_STEP_DB = 0.2
_USUAL = OperatingPoint(
    output_v=0.7, output_a=5e-5, output_w=35e-6, absorbed_w=60e-6, z_in_ohm=50, ripple_v=0,
    stress=0, engine="",
)  # fmt: skip
_LOAD_STEP = 0.15
_SECANTS = 6


class SurrogateModel:
    """Sketches of scenarios that differ from `scenario` in numbers only."""

    def __init__(self, scenario: Scenario, rectifier: Rectifier, runner: Runner) -> None:
        self._scenario, self._runner = scenario, replace(runner, progress=None)
        self._base = functools.lru_cache(8)(self._base_at)
        self._rectifier, self._circuit = rectifier, functools.lru_cache(8)(self._circuit_for)
        self.sizes = set(circuit_ranges(scenario, rectifier)) if rectifier.built_in else set()
        """The parameters that a built-in chooses by itself for each count of stages."""
        self._best = functools.lru_cache(8)(self._best_point)
        self._loads: dict[float, tuple[float, float]] = {}
        self._converters: dict[object, Converter] = {}
        chain, self._load_ohm = self.chain(scenario), 1e4
        bench = replace(chain.bench(chain.design_input_w), load_ohm=self._load_ohm)
        engine = Engine("auto", self._runner)
        engine.prepare([bench])
        engine = engine.for_trials(bench)
        self.is_quick, self._follow = engine.is_quick([bench]), engine.solver()

    def _base_at(self, frequency_hz: float) -> Chain:
        scenario = self._scenario.with_overrides({"frequency_hz": frequency_hz})
        return scenario_chain(scenario, self._runner)[1]

    def _circuit_for(self, frequency_hz: float, items: tuple[tuple[str, float], ...]) -> Circuit:
        return self._rectifier.circuit(frequency_hz, dict(items))

    def chain(self, scenario: Scenario) -> Chain:
        """As `scenario_chain`, without reading and matching the circuit again."""
        keys, base = scenario.harvester, self._base(scenario.frequency_hz)
        changes = {name: getattr(keys, name) for name in _CHAIN_KEYS}
        changes |= {"converter": keys.converter} if isinstance(keys.converter, float) else {}
        changes |= {} if keys.antenna else {"source_ohm": keys.source_ohm}
        circuit = self._circuit(scenario.frequency_hz, tuple(keys.parameters.items()))
        design_w = float(dbm_to_w(keys.design_input_dbm))
        return replace(base, circuit=circuit, design_input_w=design_w, **changes)

    def _best_point(self, chain: Chain) -> OperatingPoint:
        """A parabola through three loads, which has none of the jitter that `best_point` leaves.

        The last circuit's best load serves as the middle one while the peak is near it.
        """
        bench = replace(chain.bench(chain.design_input_w), smoothed=True)

        def at(steps: float) -> OperatingPoint:
            load_ohm = self._load_ohm * math.exp(steps * _LOAD_STEP)
            return self._follow(replace(bench, load_ohm=load_ohm))

        for is_last in (False, True):
            low, middle, high = (at(steps).output_w for steps in (-1, 0, 1))
            bend = 2 * middle - low - high
            if (is_near := abs(high - low) < bend) or is_last:
                break
            self._load_ohm = best_point(self._follow, bench)[0].load_ohm
        self._load_ohm *= math.exp(_LOAD_STEP * (high - low) / (2 * bend)) if is_near else 1
        return at(0)

    def converter(self, chain: Chain, usual: bool = False) -> Converter:
        """The converter designed for `chain`, or else for a usual rectifier."""
        is_own = isinstance(chain.own_converter, Circuit)
        if chain.converter != "boost" and not is_own:
            best = None if chain.load_ohm is not None else self._best(chain)
            return make_converter(chain, best, self._runner)
        key = (chain.output_v, chain.inductor_h) if usual or is_own else chain
        if key not in self._converters:
            best = None if is_own else _USUAL if usual else self._best(chain)
            self._converters[key] = make_converter(chain, best, self._runner)
        return self._converters[key]

    def _scaled(self, chain: Chain, like: Converter) -> Converter:
        """A boost converter's flows follow its pulse rate, and V / (output - V)."""
        if chain.converter != "boost":
            return self.converter(chain)
        if not (isinstance(like, FixedTiming) and isinstance(table := like.table, BoostTable)):
            return like
        best = self._best(chain)
        design = {"design_v": best.output_v, "design_w": best.output_v * best.output_a}
        if min(design.values()) <= 0 or best.output_v >= chain.output_v:
            raise InputError("no boost converter suits this rectifier")
        like_v, like_w, top_v = like.settings["design_v"], like.settings["design_w"], chain.output_v
        by_odds = best.output_v / (top_v - best.output_v) * (top_v - like_v) / like_v
        by_v = by_odds / (1 + (by_odds - 1) * np.minimum(table.grid_v / top_v, 1))
        by_a = best.output_a * like_v / like_w
        controller_w = CONTROLLER_W if chain.controller_w is None else chain.controller_w
        table = replace(
            table,
            grid_v=table.grid_v * by_v,
            current_a=table.current_a * by_a,
            conduction_w=table.conduction_w * by_v * by_a,
            gate_drive_w=table.gate_drive_w * design["design_w"] / like_w,
            controller_w=np.full_like(table.grid_v, controller_w),
        )
        return FixedTiming(table, like.settings | design)

    def _harvest(self, converter: Converter, bench: Bench) -> Harvested:
        """As `converter.harvest`, but by secants from the last circuit's load if that is near."""
        if isinstance(converter, FixedTiming) and bench.input_w in self._loads:
            (log_ohm, slope), last = self._loads.pop(bench.input_w), None
            for _ in range(_SECANTS):
                loaded = replace(bench, load_ohm=math.exp(log_ohm), smoothed=True)
                point = self._follow(loaded)
                volts = max(point.output_v, 0.0)
                surplus = (point.output_a - float(converter.table.input_a(volts))) * loaded.load_ohm
                if last and surplus != last[1]:
                    slope = (surplus - last[1]) / (log_ohm - last[0])
                if abs(step := -surplus / slope) < 2e-4:
                    self._loads[bench.input_w] = log_ohm + step, slope
                    output_w = max(float(converter.table.output_w(volts)), 0.0)
                    return Harvested(loaded, point, output_w, 0.0)
                if abs(step) > 1:
                    break
                last, log_ohm = (log_ohm, surplus), log_ohm + step
        found = converter.harvest(self._follow, bench)
        if found.settle_s:  # Otherwise the converter is idle, and no load stands for it.
            self._loads[bench.input_w] = math.log(found.bench.load_ohm), -found.point.output_v
        return found

    def points(
        self, scenario: Scenario, input_dbm: Sequence[float], like: Converter
    ) -> tuple[list[Harvested], Converter]:
        """The chain at rising powers, up to the first that the solver fails at after the lowest."""
        chain = self.chain(scenario)
        converter, found = self._scaled(chain, like), []
        for input_w in dbm_to_w(input_dbm).tolist():
            try:
                found.append(self._harvest(converter, chain.bench(input_w)))
            except SIMULATION_ERRORS:
                if len(found) < 2:
                    raise
                break
        return found, converter

    def harvester(
        self, scenario: Scenario, input_dbm: Sequence[float], like: Converter
    ) -> ScenarioHarvester:
        """The curve through these powers.

        The rectifier's state is smooth in the power and is interpolated. The converter's output,
        which has a corner where it cuts in, follows from that.
        """
        found, converter = self.points(scenario, input_dbm, like)
        solved_dbm = w_to_dbm([one.bench.input_w for one in found])
        states = [(p.output_v, p.output_v * p.output_a, p.stress) for p in (h.point for h in found)]
        count = math.ceil(np.ptp(solved_dbm) / _FINE_STEP_DB) + 1
        fine_dbm = np.linspace(solved_dbm[0], solved_dbm[-1], count)
        logs = np.log(np.maximum(np.abs(states), 1e-30))
        volts, watts, stress = np.exp(pchip_interpolate(solved_dbm, logs, fine_dbm)).T
        output_w = _delivered_w(converter, volts * np.sign(states[-1][0]), watts)
        curve = HarvestCurve(input_w=dbm_to_w(fine_dbm), output_w=np.clip(output_w, 0, watts))
        samples = {"input_w": curve.input_w, "output_w": curve.output_w, "stress": stress}
        return ScenarioHarvester(name="sketch", model=curve, samples=samples)


def _delivered_w(converter: Converter, volts: Array, watts: Array) -> Array:
    if not isinstance(converter, FixedTiming):
        return np.vectorize(converter.output_w, otypes="d")(volts, watts)  # type: ignore[attr-defined]
    if isinstance(converter.table, BoostTable):
        return converter.table.output_w(np.maximum(volts, 0))
    return np.vectorize(converter.table.output_w, otypes="d")(np.maximum(volts, 0))
