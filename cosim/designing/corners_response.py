"""The curves of many parts from those of a few: a response surface that tests itself as it grows.

Parts are placed by what their deviations do to the rectifier. However many components there are,
they move the match in only a few ways, so a few dozen simulated parts surround all the others.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cosim.building.chain import Chain, ChainCurve, harvesting
from cosim.cache import Arrays
from cosim.circuits.engine import CHECKED_STRESS, Engine
from cosim.converters.base import Converter
from cosim.designing.corners_parts import Part
from cosim.designing.corners_shapes import Shapes
from cosim.harvesters.base import Array
from cosim.runner import Runner
from cosim.search import kriging
from link.units import dbm_to_w, w_to_dbm
from netlists import variation
from netlists.steady.bench import Bench
from netlists.variation import LIMIT_SIGMA, Deviation, Spread

_LARGEST_MISS_DB = 0.03
"""The surface is kept once it predicts its hardest parts this well, before it has seen them."""
_FIRST_PARTS = 16
_SURE = 1e-3
_TESTED = 4
_PROBES_DB = (0, 7, 15)
"""Above the knee of the curve: where it is measured what each deviation does."""
_ALIKE = 0.5
_LEAST_PER_KELVIN = 2e-3


@dataclass(frozen=True, kw_only=True)
class Response:
    """How the nominal chain's curve answers to a part's deviations and temperature."""

    chain: Chain
    converter: Converter
    spread: Spread
    nominal: ChainCurve
    engine: Engine
    """Its points are not checked."""

    @functools.cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.nominal)

    def _bench(self, part: Part) -> Bench:
        chain = part.chain(self.chain, self.spread)
        return chain.bench(chain.design_input_w)

    def _change(self, part: Part) -> Array:
        """As `Shapes.change`, simulated."""
        chain = part.chain(self.chain, self.spread)

        def simulate() -> Arrays:
            return {"change": self.shapes.change(harvesting(chain, self.converter, self.engine))}

        key = f"change from {self.chain.key} to {chain.circuit!r} at {chain.temperature_c!r} "
        key += f"{self.engine.name} {self.converter.settings} {self.shapes.knots_dbm.tolist()}"
        return self.engine.runner.remember(key, simulate)["change"]

    def _changes(self, parts: Sequence[Part], runner: Runner) -> list[Array]:
        is_quick = bool(parts) and self.engine.prepare([*map(self._bench, parts)])
        return runner.map(self._change, parts, "Simulating parts", forked=is_quick)

    @functools.cached_property
    def _probes(self) -> list[Bench]:
        nominal, solve = self.nominal, self.engine.solver()
        sound = nominal.input_w[(nominal.stress <= CHECKED_STRESS) & (nominal.output_w > 0)]
        top_dbm = float(w_to_dbm(sound.max(initial=nominal.input_w[0])))
        powers_dbm = np.unique(np.minimum(self.shapes.middle_dbm + np.array(_PROBES_DB), top_dbm))
        benches = map(self.chain.bench, dbm_to_w(powers_dbm).tolist())
        return [self.converter.harvest(solve, bench).bench for bench in benches]

    def _effects(self, parts: Sequence[Part]) -> Array:
        """What each part changes in the reflection, the output and the stress, at a few loads."""
        probes = self._probes
        solvers = [self.engine.solver() for _ in probes]

        def figures(like: Bench) -> list[float]:
            found = []
            for solve, probe in zip(solvers, probes, strict=True):
                bench = replace(probe, circuit=like.circuit, temperature_c=like.temperature_c)
                point, source_ohm = solve(bench), bench.carrier_ohm
                gamma = (point.z_in_ohm - source_ohm.conjugate()) / (point.z_in_ohm + source_ohm)
                sizes = np.log(np.abs([point.output_v, point.stress]) + 1e-9)
                found += [gamma.real, gamma.imag, *sizes]
            return found

        benches = [*map(self._bench, parts)]
        self.engine.prepare(benches)
        own = figures(probes[0])
        return np.subtract([*map(figures, benches)], own) / math.sqrt(len(probes))

    def covers(self, temperatures_c: Sequence[float]) -> list[float]:
        """Those at which the rectifier is still much like this one."""
        effects = self._effects([Part("", "corner", c, Deviation()) for c in temperatures_c])
        pairs = zip(temperatures_c, np.linalg.norm(effects, axis=1), strict=True)
        return [c for c, size in pairs if size < _ALIKE or c == self.chain.temperature_c]

    def _places(self, parts: Sequence[Part]) -> Array:
        """Coordinates in which parts that behave alike lie close together."""
        circuit, own_c = self.chain.circuit, self.chain.temperature_c
        components = [e.name for e in variation.toleranced(circuit, self.spread)]
        factors = variation.process_factors(circuit, self.spread)
        kelvin = np.array([part.temperature_c for part in parts]) - own_c
        farthest_k = float(kelvin[np.abs(kelvin).argmax()])
        moves = [Deviation(components={name: LIMIT_SIGMA}) for name in components]
        moves += [Deviation(process={name: LIMIT_SIGMA}) for name in factors]
        probes = [Part("", "corner", own_c, move) for move in moves]
        effects = self._effects([*probes, Part("", "corner", own_c + farthest_k, Deviation())])
        *by_factor, by_heat = np.linalg.norm(effects[len(components) :], axis=1)
        sigmas = np.array(
            [
                [part.deviation.components.get(name, 0.0) for name in components]
                + [part.deviation.process.get(name, 0.0) for name in factors]
                for part in parts
            ]
        )
        of_components, of_process = np.hsplit(sigmas / LIMIT_SIGMA, [len(components)])
        per_kelvin = max(by_heat / (abs(farthest_k) or 1), _LEAST_PER_KELVIN)
        return np.column_stack(
            [
                of_components @ effects[: len(components)],
                of_process * by_factor,
                kelvin * per_kelvin,
            ]
        )

    def changes(
        self, parts: Sequence[Part], runner: Runner, gap_db: Callable[[Array, Array], float]
    ) -> tuple[Array, np.ndarray, float]:
        """Each part's change, whether it was simulated, and the surface's last miss by `gap_db`.

        Every named corner is simulated.
        """
        drawn = [i for i, part in enumerate(parts) if part.kind == "drawn"]
        if len(drawn) <= _FIRST_PARTS:
            return np.array(self._changes(parts, runner)), np.ones(len(parts), bool), 0.0
        # The first parts to learn from have the corners' devices, and so need few new tables.
        own = Part("", "nominal", self.chain.temperature_c, Deviation())
        heats_c = [own.temperature_c, *(f(p.temperature_c for p in parts) for f in (min, max))]
        everyone = [*parts, *(_rounded(parts[i], heats_c) for i in drawn), own]
        places, known = self._places(everyone), {len(everyone) - 1: np.zeros(self.shapes.size)}

        def learn(indices: list[int]) -> None:
            found = self._changes([everyone[i] for i in indices], runner)
            known.update(zip(indices, found, strict=True))

        def least_sure(given: list[int], among: list[int], most: int, sure: float = 0) -> list[int]:
            return [among[i] for i in kriging.least_sure(places[given], places[among], most, sure)]

        def predicted(given: list[int], indices: list[int]) -> Array:
            values = np.array([known[i] for i in given])
            return kriging.predicted(places[given], values, places[indices])

        named, rounded = [*range(drawn[0])], [*range(len(parts), len(everyone) - 1)]
        learn(named + least_sure([*known, *named], rounded, _FIRST_PARTS, _SURE))
        count, miss_db = _TESTED, math.inf
        while miss_db > _LARGEST_MISS_DB and (left := [i for i in drawn if i not in known]):
            learn(least_sure([*known], left, count))
            # Each of the last few was the least sure of all parts, given those before it.
            order = [*known]
            miss_db = max(
                gap_db(known[order[-n]], predicted(order[:-n], [order[-n]])[0])
                for n in range(1, min(_TESTED, len(left)) + 1)
            )
            count = max(_TESTED, len(known) // 4)
        found = predicted([*known], [*range(len(parts))])
        simulated = [i for i in known if i < len(parts)]
        found[simulated] = [known[i] for i in simulated]
        is_simulated = np.isin(np.arange(len(parts)), simulated)
        return found, is_simulated, 0.0 if is_simulated.all() else miss_db


def _rounded(part: Part, temperatures_c: Sequence[float]) -> Part:
    """The part with its process at the nominal or a limit, at the nearest of `temperatures_c`."""
    process = {
        name: math.copysign(LIMIT_SIGMA, sigma) * (abs(sigma) >= LIMIT_SIGMA / 2) + 0.0
        for name, sigma in part.deviation.process.items()
    }
    heat_c = min(temperatures_c, key=lambda one: abs(one - part.temperature_c))
    return replace(part, temperature_c=heat_c, deviation=replace(part.deviation, process=process))
