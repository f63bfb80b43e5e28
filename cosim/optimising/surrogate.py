"""Quick curves of a circuit with other values, to steer a search. No result is read from them.

Each curve is a few powers solved by harmonic balance, with no check by ngspice. Designing a boost
converter takes a second, so the surrogate scales one that was designed for a similar circuit.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import pchip_interpolate

from cosim.building.chain import Chain
from cosim.building.harvester import ScenarioHarvester, scenario_chain
from cosim.circuits.engine import Engine
from cosim.circuits.loads import best_point
from cosim.circuits.rectifier import Rectifier
from cosim.converters.base import Converter, Harvested
from cosim.converters.design import make_converter, needs_best_point
from cosim.converters.kinds import BOOSTS
from cosim.errors import SIMULATION_ERRORS
from cosim.harvesters.curve import HarvestCurve
from cosim.optimising.keys import circuit_ranges
from cosim.runner import Runner
from cosim.scenarios.model import Scenario
from link.units import dbm_to_w, w_to_dbm
from netlists.circuit import Circuit
from netlists.steady.bench import OperatingPoint

_HARDWARE = ("output_v", "inductor_h")
_CHAIN_KEYS = (
    *("load_ohm", "controller_w", "voc_share", "hold_v", "limit_v", "temperature_c"),
    *_HARDWARE,
)
_SLIGHT_PCE = 0.02
"""Efficiency is interpolated in its logarithm above this, and as it is below, where it may be 0."""
_FINE_STEP_DB = 0.2
_USUAL = OperatingPoint(
    output_v=0.7, output_a=5e-5, output_w=35e-6, absorbed_w=60e-6, z_in_ohm=50, ripple_v=0,
    stress=0, engine="",
)  # fmt: skip
_IDLE_INPUT_W = 1e-9
_LOAD_STEP = 0.15


class SurrogateModel:
    """Quick curves of scenarios that differ from `scenario` in numbers only."""

    def __init__(self, scenario: Scenario, rectifier: Rectifier, runner: Runner) -> None:
        self._scenario, self._runner = scenario, replace(runner, progress=None)
        self._base = functools.lru_cache(8)(self._base_at)
        self._rectifier, self._circuit = rectifier, functools.lru_cache(8)(self._circuit_for)
        self.sizes = set(circuit_ranges(scenario, rectifier)) if rectifier.built_in else set()
        """The parameters that a built-in chooses by itself for each count of stages."""
        self._best = functools.lru_cache(8)(self._best_point)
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
        changes |= {"source_ohm": keys.source_ohm} if keys.source_ohm and not keys.antenna else {}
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
        if chain.converter not in BOOSTS and not is_own:
            best = self._best(chain) if needs_best_point(chain) else None
            return make_converter(chain, best, self._runner)
        key = tuple(getattr(chain, name) for name in _HARDWARE) if usual or is_own else chain
        if key not in self._converters:
            best = None if is_own else _USUAL if usual else self._best(chain)
            solve = None if usual else self._follow
            self._converters[key] = make_converter(chain, best, self._runner, solve)
        return self._converters[key]

    def _scaled(self, chain: Chain, like: Converter) -> Converter:
        if chain.converter not in BOOSTS:
            return self.converter(chain)
        return like.scaled(self._best(chain), chain)

    def points(
        self, scenario: Scenario, input_dbm: Sequence[float], like: Converter
    ) -> tuple[list[Harvested], Converter]:
        """The chain at rising powers, up to the first that the solver fails at after the lowest."""
        chain = self.chain(scenario)
        converter, found = self._scaled(chain, like), []
        for input_w in dbm_to_w(input_dbm).tolist():
            try:
                found.append(converter.harvest(self._follow, chain.bench(input_w)))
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
        count = math.ceil(np.ptp(solved_dbm) / _FINE_STEP_DB) + 1
        fine_dbm = np.linspace(solved_dbm[0], solved_dbm[-1], count)
        logs = np.log(np.maximum([(abs(h.point.output_v), h.stress) for h in found], 1e-30))
        volts, stress = np.exp(pchip_interpolate(solved_dbm, logs, fine_dbm)).T
        pce = np.arcsinh([h.rectified_w / h.bench.input_w / _SLIGHT_PCE for h in found])
        input_w = dbm_to_w(fine_dbm)
        watts = input_w * _SLIGHT_PCE * np.sinh(pchip_interpolate(solved_dbm, pce, fine_dbm))
        net_w = np.minimum(converter.net_w(volts * np.sign(found[-1].point.output_v), watts), watts)
        if (idle_w := converter.idle_w) and input_w[0] > _IDLE_INPUT_W:
            # The curve's lowest sample gives the draw between harvests.
            input_w, stress = np.append(_IDLE_INPUT_W, input_w), np.append(0.0, stress)
            net_w = np.append(-idle_w, net_w)
        samples = {"input_w": input_w, "output_w": np.maximum(net_w, 0), "net_w": net_w}
        curve = HarvestCurve(**samples)
        return ScenarioHarvester(
            name="surrogate", model=curve, samples=samples | {"stress": stress}
        )
