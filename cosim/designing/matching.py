"""A match for a rectifier that has none: each family of network is sized, and the best is kept.

The rectifier's large-signal impedance comes from a source that follows its conjugate. Every network
is first fitted to that as a linear problem, and the best of each family then on the whole circuit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cosim.circuits.engine import Engine
from cosim.circuits.parameters import Ranges, in_standard_values
from cosim.circuits.sizing import Goal, Sized, Sizer, circuit_of, size_circuit, tuning_goal
from cosim.designing.networks import Network, Parts, networks
from cosim.errors import INFEASIBLE_ERRORS
from cosim.search.minimax import PER_NEPER, Score, Search
from cosim.search.ranges import Array, Values, spread, values_at
from netlists.loader.deck import Deck
from netlists.sizing import LOAD

_LOADS_OHM = (300.0, 1e3, 3e3, 1e4, 3e4, 1e5)
_PULLS = 5
_DRAWS = 2048
_SIZED_IN_FULL = 2
_MATCH_LOSS = 0.8
"""About the share of the available power that a match hands on."""


@dataclass(frozen=True)
class Trial:
    """One circuit that was sized."""

    deck: Deck
    ranges: Ranges
    sized: Sized
    network: Network | None = None


def _source_pull(
    deck: Deck, goal: Goal, values: Values, loads_ohm: Sequence[float], engine: Engine
) -> tuple[float, np.ndarray] | None:
    """The best load, and the rectifier's impedance at each frequency when it is matched."""
    circuit, found = circuit_of(deck, values), []
    for load_ohm in loads_ohm:
        points = []
        try:
            for first in (goal.benches[i] for i in goal.tuning):
                solve, z_ohm = engine.solver(), 1e3 + 0j
                bench = replace(first, circuit=circuit, input_w=_MATCH_LOSS * first.input_w)
                for _ in range(_PULLS):
                    point = solve(replace(bench, load_ohm=load_ohm, source_ohm=z_ohm))
                    z_ohm = complex(max(point.z_in_ohm.real, 0.1), -point.z_in_ohm.imag)
                points.append(point)
        except INFEASIBLE_ERRORS:
            continue
        worth = sum(
            np.log(max(p.output_v * p.output_a, 1e-30) / max(p.stress, 1) ** 4) for p in points
        )
        found.append((worth, load_ohm, np.array([point.z_in_ohm for point in points])))
    return max(found, key=lambda one: one[0])[1:] if found else None


def _linear_fit(network: Network, goal: Goal, z_ohm: np.ndarray) -> Values:
    """The values that hand most power to fixed impedances."""
    benches, ranges = [goal.benches[i] for i in goal.tuning], list(network.ranges().values())
    carriers_hz = np.array([bench.frequency_hz for bench in benches])
    source_ohm = np.array([bench.carrier_ohm for bench in benches])
    z_ohm = np.maximum(z_ohm.real, 0.1) + 1j * z_ohm.imag

    def costs(x: Array) -> Array:
        values = {r.name: r.low * (r.high / r.low) ** at for r, at in zip(ranges, x.T, strict=True)}
        return -PER_NEPER * np.log(network.gain(values, carriers_hz, source_ohm, z_ohm))

    search, points = Search(ranges, lambda x: Score(costs(x), np.zeros(0))), spread(ranges, _DRAWS)
    starts = points[costs(points).max(axis=1).argsort()[: 2 * len(benches)]]
    return values_at(ranges, min(map(search.climb, starts), key=search.merit), 6)


def propose(
    bare: Trial,
    goal: Goal,
    held: Mapping[str, float],
    families: Sequence[str],
    parts: Parts,
    series: str | None,
    engine: Engine,
) -> list[Trial]:
    """The best network of each family, in front of the rectifier of `bare`."""
    values, prefix = bare.sized.values, "match"
    while any(name.startswith(prefix) for name in bare.deck.parameters):
        prefix = f"new_{prefix}"
    loads_ohm = [held[LOAD]] if LOAD in held else [bare.ranges[LOAD].clip(r) for r in _LOADS_OHM]
    if (pulled := _source_pull(bare.deck, goal, values, loads_ohm, engine)) is None:
        return []
    values = values | {LOAD: pulled[0]}
    inner = {name: value for name, value in values.items() if name != LOAD}

    def first_try(network: Network) -> tuple[float, Deck, Values]:
        fit = _linear_fit(network, goal, pulled[1])
        deck = network.before(bare.deck, inner, fit)
        start = {n: v for n, v in values.items() if n == LOAD or n in deck.parameters} | fit
        score = Sizer(deck, tuning_goal(goal), engine).score(start)
        return np.inf if score is None else float(score.merit()), deck, start

    def sized(network: Network, deck: Deck, start: Values) -> Trial:
        own = in_standard_values(deck, network.ranges(), {}, series) if series else network.ranges()
        ranges = {name: one for name, one in bare.ranges.items() if name in start} | own
        kept = {name: value for name, value in start.items() if name not in ranges}
        return Trial(
            deck,
            ranges,
            size_circuit(deck, goal, ranges, start, kept, engine, reach="near by"),
            network,
        )

    def best_of(family: str) -> Trial | None:
        tried = [(*first_try(one), one) for one in networks(family, parts, prefix)]
        ranked = sorted((one for one in tried if one[0] < np.inf), key=lambda one: one[0])
        found = [sized(network, deck, start) for _, deck, start, network in ranked[:_SIZED_IN_FULL]]
        return min(found, key=lambda trial: trial.sized.merit, default=None)

    return [trial for trial in engine.runner.drive(best_of, families, "Trying matches") if trial]
