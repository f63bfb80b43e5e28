"""Quick curves of a circuit with other values, to steer a search. No result is read from them.

Each curve is a few powers solved by harmonic balance, with no check by ngspice. Designing a boost
converter takes a second, so the surrogate scales one that was designed for a similar circuit.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.interpolate import pchip_interpolate

from cosim.building.chain import Chain, design_converter
from cosim.building.harvester import ScenarioHarvester, scenario_chain
from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier
from cosim.circuits.slopes import ParameterSlopes, inwards, slope_step
from cosim.converters.base import Converter, Harvested
from cosim.converters.design import make_converter, needs_best_point
from cosim.converters.kinds import BOOSTS
from cosim.errors import SIMULATION_ERRORS
from cosim.harvesters.curve import HarvestCurve
from cosim.optimising.keys import PARAMETER, changes_harvester, circuit_ranges
from cosim.optimising.linearised import Linearised, distinct, softened
from cosim.runner import Runner
from cosim.scenarios.model import Scenario
from cosim.search.ranges import Array, Range, Values
from link.units import dbm_to_w, from_db, w_to_dbm
from netlists.circuit import Circuit
from netlists.sizing import changes_tables
from netlists.steady.bench import Bench, OperatingPoint, SteadyStateSolver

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
_RUNGS, _MOST_RUNGS = (1, 122), 12
"""The ladder of loads runs from 1 Ω to 100 MΩ, and is climbed so many rungs at a time."""
_LINK_STEP, _HARVESTER_STEP = 1e-5, 2e-3
_MOST_SOLVED = 400


def _differenced(
    terms: Callable[[Values], Array], values: Values, axis: Range, here: Array
) -> Array:
    """A link's key needs no solver. Any other has the solver's noise to rise above."""
    place = axis.place(value := values[axis.name])

    def at(other: float) -> Array:
        return here if other == place else terms(values | {axis.name: axis.value(other)})

    low, high = place, place + inwards(axis, value, _LINK_STEP)
    if changes_harvester(axis.name):
        low, high = max(place - _HARVESTER_STEP, 0), min(place + _HARVESTER_STEP, 1)
    return (at(high) - at(low)) / (high - low)


class SurrogateModel:
    """Quick curves of scenarios that differ from `scenario` in numbers only."""

    def __init__(self, scenario: Scenario, rectifier: Rectifier, runner: Runner) -> None:
        self._scenario, self._runner = scenario, replace(runner, progress=None)
        self._base = functools.lru_cache(8)(self._base_at)
        self._rectifier, self._circuit = rectifier, functools.lru_cache(8)(self._circuit_for)
        self.sizes = set(circuit_ranges(scenario, rectifier)) if rectifier.built_in else set()
        """The parameters that a built-in chooses by itself for each count of stages."""
        self._converters: dict[object, Converter] = {}
        self._rungs = {0.0: round(math.log(1e4) / _LOAD_STEP)}
        chain = self.chain(scenario)
        bench = replace(chain.bench(chain.design_input_w), load_ohm=1e4)
        engine = Engine("auto", self._runner)
        engine.prepare([bench])
        self._engine = engine.for_trials(bench)
        self.is_quick, self._follow = self._engine.is_quick([bench]), self._engine.solver()
        self.stand_in: SteadyStateSolver | None = None
        """While slopes are taken, what answers in place of the solver."""
        self._is_held = False
        """Whether it answers only near the loads that were solved."""
        self._solved: dict[Bench, OperatingPoint] = {}
        self._slopes_of: dict[float, ParameterSlopes] = {}
        self._has_tables: dict[str, bool] = {}

    def _solve(self, bench: Bench) -> OperatingPoint:
        return self.stand_in(bench) if self.stand_in else self._solve_once(bench)

    def _solve_once(self, bench: Bench) -> OperatingPoint:
        if (point := self._solved.get(bench)) is None:
            if len(self._solved) > _MOST_SOLVED:
                self._solved.clear()
            point = self._solved[bench] = self._follow(bench)
        return point

    @contextlib.contextmanager
    def _standing_in(self, solve: SteadyStateSolver, is_held: bool = True) -> Iterator[None]:
        self.stand_in, self._is_held = solve, is_held
        try:
            yield
        finally:
            self.stand_in, self._is_held = None, False

    def _linearised(
        self, benches: Sequence[Bench], values: Values, axes: Sequence[Range]
    ) -> Linearised | None:
        """In the places of `axes`, which are parameters of the deck."""
        carrier_hz, own, steps = benches[0].frequency_hz, benches[0].circuit.parameters, {}
        for axis in axes:
            name, value = axis.name.removeprefix(PARAMETER), values[axis.name]
            if name not in self._has_tables:
                moved = {name: axis.value(axis.place(value) + inwards(axis, value, 0.01))}
                self._has_tables[name] = changes_tables(self._rectifier.deck, own, moved)
            steps[name] = slope_step(axis, value, self._has_tables[name])
        if carrier_hz not in self._slopes_of:
            self._slopes_of = {
                carrier_hz: ParameterSlopes(self._engine, self._rectifier.deck.circuit)
            }
        benches = [softened(bench, self._solve_once(bench)) for bench in benches]
        adjoints = [*map(self._follow.adjoint, benches)]
        slopes = self._slopes_of[carrier_hz](adjoints, own, {n: s for n, (s, _) in steps.items()})
        if slopes is None:
            return None
        per_place = [*(value / place for value, place in steps.values()), 1]
        return Linearised(benches, [*map(self._solve_once, benches)], slopes * per_place)

    def slopes(
        self, terms: Callable[[Values], Array], values: Values, axes: Sequence[Range]
    ) -> Array | None:
        """Those of `terms`, a function of this model, in the places of `axes`.

        The shape is (terms, axes). There are none where only differences serve.
        """
        asked: list[Bench] = []

        def noted(bench: Bench) -> OperatingPoint:
            asked.append(bench)
            return self._solve_once(bench)

        # Where a converter tracks the best load, that moves with the curvature, and not the slope.
        if not self.is_quick or self._scenario.harvester.tracking:
            return None
        with self._standing_in(noted, is_held=False):
            terms(values)
        own = [a for a in axes if a.name.startswith(PARAMETER) and not a.choices]
        if not asked or not (linear := self._linearised(distinct(asked), values, own)):
            return None
        with self._standing_in(linear.solver(self._solve_once)):
            here = terms(values)
            found = np.zeros((len(here), len(axes)))
            for i, axis in enumerate(axes):
                if axis not in own and not axis.choices:
                    found[:, i] = _differenced(terms, values, axis, here)
        for i, axis in enumerate(own):
            with self._standing_in(linear.solver(self._solve_once, i, step := linear.step(i))):
                found[:, axes.index(axis)] = (terms(values) - here) / step
        return found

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

    def _best(self, chain: Chain, offset_db: float = 0.0) -> OperatingPoint:
        """The top of a parabola through three loads, with none of `best_point`'s jitter.

        They are rungs of one ladder, and the last circuit's serve while the top is near them.
        """
        input_w = chain.design_input_w * float(from_db(offset_db))
        bench = replace(chain.bench(input_w), smoothed=True)

        @functools.cache
        def at(rung: int) -> OperatingPoint:
            return self._solve(replace(bench, load_ohm=math.exp(rung * _LOAD_STEP)))

        tried = set()
        while True:
            tried.add(rung := self._rungs.setdefault(offset_db, self._rungs[0]))
            low, middle, high = (math.log(max(at(rung + n).output_w, 1e-300)) for n in (-1, 0, 1))
            rise, bend = (high - low) / 2, 2 * middle - low - high
            away = rise / max(bend, abs(rise) / _MOST_RUNGS, 1e-12)
            following = int(np.clip(rung + round(away), *_RUNGS))
            if abs(away) < 0.7 or following in tried or self._is_held:
                break
            self._rungs[offset_db] = following
        away = min(max(away, -1), 1)
        output_w, load_ohm = np.exp(
            [middle + rise * away - bend * away**2 / 2, (rung + away) * _LOAD_STEP]
        )
        volts = math.copysign(math.sqrt(output_w * load_ohm), at(rung).output_v)
        return replace(at(rung), output_v=volts, output_a=volts / load_ohm, output_w=output_w)

    def converter(self, chain: Chain, usual: bool = False) -> Converter:
        """The converter designed for `chain`, or else for a usual rectifier."""
        is_own = isinstance(chain.own_converter, Circuit)
        if chain.converter not in BOOSTS and not is_own:
            best = self._best(chain) if needs_best_point(chain) else None
            return make_converter(chain, best, self._runner)
        key = tuple(getattr(chain, name) for name in _HARDWARE) if usual or is_own else chain
        if key not in self._converters:
            if usual or is_own:
                self._converters[key] = make_converter(
                    chain, None if is_own else _USUAL, self._runner
                )
            else:  # Just as the final simulation will, which then finds it made.
                self._converters[key] = design_converter(chain, self._engine)
        return self._converters[key]

    def _scaled(self, chain: Chain, like: Converter) -> Converter:
        if chain.converter not in BOOSTS:
            return self.converter(chain)
        return like.scaled(functools.partial(self._best, chain), chain)

    def points(
        self, scenario: Scenario, input_dbm: Sequence[float], like: Converter
    ) -> tuple[list[Harvested], Converter]:
        """The chain at rising powers, up to the first that the solver fails at after the lowest."""
        chain = self.chain(scenario)
        converter, found = self._scaled(chain, like), []
        for input_w in dbm_to_w(input_dbm).tolist():
            try:
                found.append(converter.harvest(self._solve, chain.bench(input_w)))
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
