"""Large-signal matching and sizing: a deck's parameters and its load, for the most DC power."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Literal

import numpy as np

from cosim.cache import Arrays
from cosim.circuits.engine import Engine
from cosim.circuits.parameters import Ranges, within
from cosim.circuits.slopes import ParameterSlopes, slope_step
from cosim.errors import INFEASIBLE_ERRORS
from cosim.search.minimax import PER_NEPER, Score, Search
from cosim.search.ranges import Array, Range, Values, point_of, spread, values_at
from cosim.search.rounding import choose_together, relaxed
from cosim.search.sampled import SampledSearch
from netlists.circuit import Circuit
from netlists.loader.deck import Deck
from netlists.sizing import LOAD, changes_devices, changes_tables
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint

Reach = Literal["near by", "along each", "all over"]
MATCHED = 0.8
"""A design that absorbs a smaller share of the available power may be on the wrong peak."""
DIGITS = 5
_LEAST_PCE = 1e-20
_STRESS_MARGIN = 1e-3
_LEAPS = 3
_SCAN_STEP = 0.2
_DRAWS_PER_PART = 48
_MOST_DRAWS = 512


@dataclass(frozen=True)
class Efficiency:
    """Costs that fall as weighted sums of the benches' efficiencies rise.

    Their logarithm is taken, since it still slopes where the match is far out of tune.
    """

    weights: tuple[tuple[float, ...], ...]
    """Shape (sums, benches). The least of the sums counts."""

    def __call__(self, pce: Array) -> Array:
        return -PER_NEPER * np.log(np.maximum(np.dot(self.weights, pce), _LEAST_PCE))


def _all_in_tune(pce: Array) -> Array:
    """A cost that gives up no bench for the sake of another."""
    return -PER_NEPER * np.log(np.maximum(pce, _LEAST_PCE)).mean(keepdims=True)


@dataclass(frozen=True, kw_only=True)
class Goal:
    """What a circuit is sized for."""

    benches: tuple[Bench, ...]
    """The sources, powers and temperatures. Their circuit and load are replaced."""
    costs: Callable[[Array], Array] = Efficiency(((1.0,),))
    """From each bench's PCE to the costs whose greatest is to be least. Its `repr` is its key."""
    rated: tuple[int, ...] = (0,)
    """The benches in which no device may pass its rating."""
    tuning: tuple[int, ...] = (0,)
    """A bench at each frequency, by which a match is looked for."""
    error: float = 0.0
    """The standard error of costs that are sampled."""
    is_cached: bool = True


def tuning_goal(goal: Goal) -> Goal:
    """A goal of few benches, which still slopes where the circuit is far from any use."""
    benches = tuple(goal.benches[i] for i in goal.tuning)
    return Goal(benches=benches, costs=_all_in_tune, rated=(), tuning=tuple(range(len(benches))))


@dataclass(frozen=True)
class Sized:
    values: Values
    """Those that were held and those that were chosen, the load among them."""
    merit: float
    """As `Score.merit`."""
    pce: list[float]
    """In each of the goal's benches."""
    stress: list[float]


def dc_efficiency(benches: Sequence[Bench], points: Sequence[OperatingPoint]) -> Array:
    pairs = zip(benches, points, strict=True)
    return np.array([point.output_v * point.output_a / bench.input_w for bench, point in pairs])


def fitted(benches: Sequence[Bench], circuit: Circuit, load_ohm: float) -> list[Bench]:
    """`benches`, each with this circuit and this load."""
    return [replace(bench, circuit=circuit, load_ohm=load_ohm) for bench in benches]


def circuit_of(deck: Deck, values: Mapping[str, float]) -> Circuit:
    """The circuit for values among which is the load."""
    return deck.circuit({name: value for name, value in values.items() if name != LOAD})


class Sizer:
    """Trials of one deck for one goal."""

    def __init__(self, deck: Deck, goal: Goal, engine: Engine) -> None:
        self._deck, self._goal, self._engine = deck, goal, engine
        # Each bench starts from its own solution at the trial before.
        self._solvers = [engine.solver() for _ in goal.benches]
        self._circuit = functools.lru_cache(64)(lambda items: circuit_of(deck, dict(items)))
        self._solved = functools.lru_cache(4096)(self._solve)
        self._is_passive, self._has_tables = {LOAD: True}, {LOAD: False}
        self._slopes_of = ParameterSlopes(engine, deck.circuit)

    def benches(self, values: Values) -> list[Bench]:
        parameters = tuple(item for item in values.items() if item[0] != LOAD)
        return fitted(self._goal.benches, self._circuit(parameters), values[LOAD])

    def _solve(self, items: tuple[tuple[str, float], ...]) -> list[OperatingPoint] | None:
        try:
            benches = self.benches(dict(items))
            return [solve(bench) for solve, bench in zip(self._solvers, benches, strict=True)]
        except INFEASIBLE_ERRORS:
            return None

    def points(self, values: Values) -> list[OperatingPoint] | None:
        """None where the values make no circuit, or one with no steady state."""
        return self._solved(tuple(values.items()))

    def score(self, values: Values) -> Score | None:
        if (points := self.points(values)) is None:
            return None
        stress = np.array([max(points[i].stress, 1e-9) for i in self._goal.rated])
        pce = dc_efficiency(self._goal.benches, points)
        return Score(self._goal.costs(pce), np.log(stress) + _STRESS_MARGIN)

    def _moved(self, one: Range, values: Values) -> tuple[Deck, Values, Values]:
        parameters = {name: value for name, value in values.items() if name != LOAD}
        place = one.place(values[one.name])
        return (
            self._deck,
            parameters,
            {one.name: one.value(place + (0.01 if place < 0.5 else -0.01))},
        )

    def is_passive(self, one: Range, values: Values) -> bool:
        """Whether a range leaves the devices as they are."""
        if one.name not in self._is_passive:
            self._is_passive[one.name] = not changes_devices(*self._moved(one, values))
        return self._is_passive[one.name]

    def _needs_tables(self, one: Range, values: Values) -> bool:
        if one.name not in self._has_tables:
            self._has_tables[one.name] = changes_tables(*self._moved(one, values))
        return self._has_tables[one.name]

    def _slopes(self, ranges: Sequence[Range], held: Values, x: Array) -> Array | None:
        """Those of the costs and the excesses, from each bench's adjoint."""
        values, goal = held | values_at(ranges, x), self._goal
        free = [i for i, one in enumerate(ranges) if not one.choices]
        if (points := self.points(values)) is None or not self._engine.is_quick(goal.benches[:1]):
            return None
        steps, per_place = {}, []
        for one in (ranges[i] for i in free):
            steps[one.name], step = slope_step(
                one, values[one.name], self._needs_tables(one, values)
            )
            per_place.append(steps[one.name] / step)
        parameters = {name: value for name, value in values.items() if name != LOAD}
        order = [*(name for name in steps if name != LOAD), LOAD]
        try:
            pairs = zip(self._solvers, self.benches(values), strict=True)
            found = self._slopes_of(
                [solver.adjoint(bench) for solver, bench in pairs],
                parameters,
                {n: steps[n] for n in order[:-1]},
            )
        except INFEASIBLE_ERRORS:
            return None
        if found is None:
            return None
        power_w, stress = np.moveaxis(found[..., [*map(order.index, steps)]] * per_place, 1, 0)
        pce, rated = dc_efficiency(goal.benches, points), list(goal.rated)
        nudges = 1e-5 * np.maximum(pce, _LEAST_PCE)
        costs = goal.costs(pce)
        by_pce = np.transpose([goal.costs(pce + nudge) - costs for nudge in np.diag(nudges)])
        input_w = np.array([bench.input_w for bench in goal.benches])
        stresses = np.array([max(point.stress, 1e-9) for point in points])
        slopes = np.zeros((len(costs) + len(rated), len(ranges)))
        slopes[:, free] = np.vstack(
            [by_pce / nudges / input_w @ power_w, (stress / stresses[:, None])[rated]]
        )
        return slopes

    def search(self, ranges: Sequence[Range], held: Values) -> Search:
        if error := self._goal.error:
            return SampledSearch(
                ranges, lambda x: self.score(held | values_at(ranges, x)), error=error, scale=0.15
            )
        return Search(
            ranges,
            lambda x: self.score(held | values_at(ranges, x)),
            noisy=True,
            slopes=functools.partial(self._slopes, ranges, held),
        )

    def is_mismatched(self, values: Values) -> bool:
        """Unless the ratings are what holds the power back."""
        if (points := self.points(values)) is None:
            return True
        goal = self._goal
        if any(abs(points[i].stress - 1) < 0.012 for i in goal.rated):
            return False
        return any(points[i].absorbed_w < MATCHED * goal.benches[i].input_w for i in goal.tuning)


def _along_each(x: Array, ranges: Sequence[Range], moving: Sequence[int]) -> list[Array]:
    """Points all along each of some ranges, with the others as they are in `x`."""
    return [
        np.where(np.arange(len(x)) == i, place, x)
        for i in moving
        for step in [_SCAN_STEP / ranges[i].width if ranges[i].scale == "log" else 0.05]
        for place in np.arange(0, 1, step)
        if abs(place - x[i]) > step
    ]


def _all_over(start: Array, ranges: Sequence[Range], moving: Sequence[int]) -> Array:
    """Points that fill the box of some ranges, most of them drawn in towards `start`."""
    unit = spread([ranges[i] for i in moving], min(_DRAWS_PER_PART * len(moving), _MOST_DRAWS))
    reach = np.resize([0.25, 0.5, 1.0], len(unit))[:, None]
    points = np.tile(start, (len(unit), 1))
    points[:, moving] += reach * (unit - start[moving])
    return points


def _other_matches(
    tuner: Sizer, ranges: Sequence[Range], held: Values, start: Array, x: Array, wide: bool
) -> list[Array]:
    """Peaks elsewhere than at `x`, the highest first. A harmonic's resonance is a peak too."""
    search, values = tuner.search(ranges, held), held | values_at(ranges, x)
    moving = [
        i
        for i, one in enumerate(ranges)
        if not one.choices and one.name != LOAD and tuner.is_passive(one, values)
    ]
    found = [x]
    for _ in range(_LEAPS):
        leap = min(_along_each(x, ranges, moving), key=search.penalised_cost, default=x)
        if search.penalised_cost(leap) > search.penalised_cost(x) - 0.01:
            break
        found.append(x := search.climb(leap))
        if not tuner.is_mismatched(held | values_at(ranges, x)):
            return [x]
    if wide and len(moving) > 1:
        starts = sorted(_all_over(start, ranges, moving), key=search.penalised_cost)
        trials = [search.climb(one, 0.3, 12) for one in starts[: 2 + len(moving)]]
        found += [search.climb(one) for one in sorted(trials, key=search.merit)[:3]]
    return sorted(found[1:], key=search.merit)[:3]


def _size(
    deck: Deck,
    goal: Goal,
    ranges: Ranges,
    start: Values,
    held: Values,
    engine: Engine,
    reach: Reach,
) -> Sized:
    sizer, smooth = Sizer(deck, goal, engine), relaxed(list(ranges.values()))
    first = within({one.name: one for one in smooth}, start)
    held, begin = held | first, point_of(smooth, first)
    sizer.benches(held)  # Values that make no circuit at all are refused, and not searched from.
    is_quick = engine.is_quick(goal.benches[:1])
    tuner, search = sizer, sizer.search(smooth, held)
    if len(goal.benches) > 1:
        tuner = Sizer(deck, tuning_goal(goal), engine)
    found = [tuner.search(smooth, held).descend(begin)]
    if reach != "near by" and tuner.is_mismatched(held | values_at(smooth, found[0])):
        found += _other_matches(
            tuner, smooth, held, begin, found[0], reach == "all over" and is_quick
        )
    if tuner is not sizer:
        found = [search.descend(x) for x in found]
    values = held | values_at(smooth, min(found, key=search.merit))
    if any(one.series for one in ranges.values()):
        values = choose_together(
            sizer.search, list(ranges.values()), values, thorough=is_quick and not goal.error
        )
    values |= {name: one.rounded(values[name], DIGITS) for name, one in ranges.items()}
    if (score := sizer.score(values)) is None:
        raise ConvergenceError(f"no values of {deck.name} that were tried have a steady state")
    points = sizer.points(values) or []
    pce = dc_efficiency(goal.benches, points).tolist()
    return Sized(values, float(score.merit()), pce, [point.stress for point in points])


def size_circuit(
    deck: Deck,
    goal: Goal,
    ranges: Ranges,
    start: Mapping[str, float],
    held: Mapping[str, float],
    engine: Engine,
    *,
    reach: Reach = "all over",
) -> Sized:
    """The best values of `ranges`, from `start`. The load is among those or the ones `held`.

    Where much of the power is still reflected, `reach` says where else it looks. Its points are
    unchecked.
    """
    start = {name: start[name] for name in ranges if name in start}

    def compute() -> Arrays:
        engine.runner.report(f"Sizing {deck.name}", 0)
        sized = _size(deck, goal, ranges, dict(start), dict(held), engine, reach)
        return {"json": np.array(json.dumps(astuple(sized)))}

    key = f"sized {engine.name} {deck.text({})} {goal!r} {ranges!r} {start} {held} {reach}"
    found = engine.runner.remember(key, compute) if goal.is_cached else compute()
    return Sized(*json.loads(found["json"].item()))
