"""Large-signal matching and sizing: a deck's parameters and its load, for the most DC power."""

import contextlib
import functools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from netlists.circuit import GROUND, OUT, RF, Circuit, Element
from netlists.errors import InputError
from netlists.loader.deck import Deck
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint, SteadyStateSolver

LOAD = "load_ohm"
MATCHED = 0.8
"""A design that absorbs a smaller share of the available power may be on the wrong peak."""
_RESTARTS = 3
_SCAN_STEP = 0.2
_DIFFERENCE = 1e-3
_STRESS_MARGIN = 0.998
_USER_RANGE = 30.0
_PARASITIC = re.compile(
    r"[lc]?_?(pkg|pack|pad|par(?!allel)|stray|lead|bond|wire|via|esl|esd|pin|self|j)|c_?coil"
    r"|f(req.*|_?0|c|rf)?$|omega|w_?0$|q|.*_(pkg|package|pad|par|parasitic|stray)\d*$"
)


@dataclass(frozen=True)
class Size:
    """A value to choose. The search is in its logarithm, or linear below `knee` to reach zero."""

    start: float
    lowest: float
    highest: float
    knee: float = 0.0

    def __post_init__(self) -> None:
        if not (0 <= self.lowest < self.highest < math.inf and self.lowest + self.knee > 0):
            raise InputError(
                f"a range must rise from above 0, got {self.lowest:g}:{self.highest:g}"
            )

    def encode(self, value: float) -> float:
        return math.log(min(max(value, self.lowest), self.highest) + self.knee)

    def decode(self, x: float) -> float:
        return max(math.exp(x) - self.knee * (1 + 1e-9), 0.0)

    def rounded(self, value: float) -> float:
        """To five digits, or to zero where that is in range and all but reached."""
        return 0.0 if value < 0.005 * self.knee and not self.lowest else float(f"{value:.5g}")


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The mean DC power over some input powers, with no device over-stressed."""

    bench: Bench
    """The source and the temperature. Its circuit, power and load are replaced."""
    input_w: tuple[float, ...]
    weights: tuple[float, ...]
    stress_w: float | None
    """The input power at which stress is judged; none to ignore it."""
    within_ratings: bool = True


@dataclass(frozen=True)
class Sized:
    values: dict[str, float]
    """Every size, the load among them."""
    pce: float
    stress: float


def benches_of(deck: Deck, goal: Goal, values: Mapping[str, float]) -> list[Bench]:
    """A bench for each power of the goal, then one for `stress_w` if that is another."""
    parameters = {name: value for name, value in values.items() if name != LOAD}
    bench = replace(goal.bench, circuit=deck.circuit(parameters), load_ohm=values[LOAD])
    powers_w = dict.fromkeys([*goal.input_w, goal.stress_w or goal.input_w[0]])
    return [replace(bench, input_w=power_w) for power_w in powers_w]


def score(goal: Goal, points: Sequence[OperatingPoint]) -> tuple[float, float]:
    """The mean PCE, without the ripple's power, and the stress of the points of `benches_of`."""
    output_w = [point.output_v * point.output_a for point in points[: len(goal.input_w)]]
    pce = np.dot(goal.weights, output_w) / np.dot(goal.weights, goal.input_w)
    at = goal.input_w.index(goal.stress_w) if goal.stress_w in goal.input_w else -1
    return float(pce), points[at].stress


def absorbed_share(goal: Goal, points: Sequence[OperatingPoint]) -> float:
    """The mean power that enters the circuit, over that available."""
    absorbed_w = [point.absorbed_w for point in points[: len(goal.input_w)]]
    return float(np.dot(goal.weights, absorbed_w) / np.dot(goal.weights, goal.input_w))


def optimise(
    deck: Deck,
    goal: Goal,
    sizes: Mapping[str, Size],
    fixed: Mapping[str, float],
    follow: SteadyStateSolver,
) -> Sized:
    """The best values of `sizes` near their starts, with the parameters `fixed` held.

    The load is `LOAD` in either. The logarithm of the PCE is climbed, since it still slopes where
    the match is far out of tune. Values come back rounded to five digits.
    """
    from scipy.optimize import minimize

    limited = goal.stress_w is not None and goal.within_ratings

    def values_at(x: Iterable[float]) -> dict[str, float]:
        return {**fixed, **{n: s.decode(v) for (n, s), v in zip(sizes.items(), x, strict=True)}}

    @functools.lru_cache(256)
    def costs(x: tuple[float, ...]) -> np.ndarray:
        with contextlib.suppress(ConvergenceError):
            points = [follow(bench) for bench in benches_of(deck, goal, values_at(x))]
            pce, stress = score(goal, points)
            loss = -math.log(max(pce, 1e-20))
            return np.array([loss, _STRESS_MARGIN - stress, absorbed_share(goal, points)])
        return np.array([50.0, -1.0, 0.0])

    def merit(x: np.ndarray) -> float:
        loss, margin, _ = costs(tuple(x))
        return -loss + (30 * min(margin + 1e-3, 0) if limited else 0)

    def slopes(x: np.ndarray) -> np.ndarray:
        columns = []
        for step in _DIFFERENCE * np.eye(len(x)):
            low, high = np.clip([x - step, x + step], *bounds.T)
            columns.append((costs(tuple(high)) - costs(tuple(low))) / (high - low).sum())
        return np.transpose(columns)

    bounds = np.array(
        [[size.encode(size.lowest), size.encode(size.highest)] for size in sizes.values()]
    )
    ratings = {
        "type": "ineq",
        "fun": lambda x: costs(tuple(x))[1],
        "jac": lambda x: slopes(x)[1].copy(),
    }

    def climb(x: np.ndarray) -> np.ndarray:
        # A resonance is narrow, so each round stays within a box, and the next starts at its end.
        for reach in (0.4, *[1.0] * 12):
            box = np.clip(np.transpose([x - reach, x + reach]), bounds[:, :1], bounds[:, 1:])
            before = x
            x = minimize(
                lambda x: costs(tuple(x))[0],
                x,
                jac=lambda x: slopes(x)[0].copy(),
                method="SLSQP",
                bounds=box,
                constraints=[ratings] if limited else [],
                options={"maxiter": 40, "ftol": 1e-5},
            ).x
            gain = merit(x) - merit(before)
            x = x if gain > 0 else before
            if gain < 2e-4 and reach == 1:
                break
        return x

    def is_mismatched(x: np.ndarray) -> bool:
        """Unless the ratings are what holds the power back."""
        _, margin, absorbed = costs(tuple(x))
        return absorbed < MATCHED and not (limited and abs(margin) < 0.01)

    x = climb(np.array([size.encode(size.start) for size in sizes.values()]))
    # A harmonic's resonance is a peak too. From there, look along each axis for a higher one.
    for _ in range(_RESTARTS):
        if not is_mismatched(x):
            break
        elsewhere = [
            np.where(np.arange(len(x)) == axis, value, x)
            for axis, name in enumerate(sizes)
            if _tunes(deck, values_at(x), name)
            for value in np.arange(bounds[axis, 0], bounds[axis, 1], _SCAN_STEP)
            if abs(value - x[axis]) > _SCAN_STEP
        ]
        leap = max(elsewhere, key=merit, default=x)
        if merit(leap) <= merit(x) + 1e-3:
            break
        x = climb(leap)
    values = {n: sizes[n].rounded(v) if n in sizes else v for n, v in values_at(x).items()}
    return Sized(values, *score(goal, [follow(b) for b in benches_of(deck, goal, values)]))


def _tunes(deck: Deck, values: Mapping[str, float], name: str) -> bool:
    """Whether `name` changes passive parts alone. Each new device would need a table of its own."""
    if name == LOAD:
        return False
    own = {n: value for n, value in values.items() if n != LOAD}
    one, other = deck.circuit(own), deck.circuit(own | {name: 0.99 * own[name]})
    changed = set(one.elements) ^ set(other.elements)
    return one.models == other.models and all(element.kind in "rlckt" for element in changed)


def around(value: float) -> Size:
    """The range that a user's parameter gets unless one is given."""
    return Size(value, value / _USER_RANGE, value * _USER_RANGE)


def literal_values(deck: Deck) -> dict[str, float]:
    """The deck's parameters that are plain numbers and not formulas."""
    texts = {name: text.strip("{}") for name, text in deck.parameters.items()}
    return {
        n: float(text) for n, text in texts.items() if re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", text)
    }


def component_sizes(deck: Deck, given: Mapping[str, float]) -> tuple[dict[str, Size], list[str]]:
    """The parameters that size an inductor, a capacitor or a transistor's width; and those held.

    One that changes only resistors or models, such as a Q, is a fact about the parts and not a
    choice. So is a parasitic, which is held: it is named as one, or is in a diode's package.
    """
    base = deck.circuit(given)
    packages = _packages(base)
    sizes, held = {}, []
    for name, value in literal_values(deck).items():
        if value <= 0 or name in given:
            continue
        try:
            other = deck.circuit({**given, name: value * 1.01})
        except InputError:  # A count, on which the circuit's wiring depends.
            continue
        changed = [(a, b) for a, b in zip(base.elements, other.elements, strict=False) if a != b]
        lengths = [re.findall(r"\b(?:l|nf)=\S+", e.rest) for pair in changed for e in pair]
        physics_kept = other.models == base.models and lengths[::2] == lengths[1::2]
        if not physics_kept or not (sized := [e for e, _ in changed if e.kind in "lcm"]):
            continue
        if _PARASITIC.match(name) or all(_holder(e) in packages for e in sized):
            held.append(name)
        else:
            sizes[name] = around(value)
    return sizes, held


def _holder(element: Element) -> str:
    """The subcircuit that holds an element; empty for the rectifier's own."""
    return element.label.rpartition(".")[0]


def _packages(circuit: Circuit) -> set[str]:
    """The subcircuits of one diode that meet the rest of the circuit at only two nodes."""
    found = set()
    for holder in {_holder(e) for e in circuit.elements if e.kind == "d"} - {""}:
        inside = [e for e in circuit.elements if _holder(e) == holder]
        outside = {n for e in circuit.elements if _holder(e) != holder for n in e.nodes}
        pins = {n for e in inside for n in e.nodes} & (outside | {RF, OUT, GROUND})
        if len(pins) == 2 and sum(e.kind == "d" for e in inside) == 1:
            found.add(holder)
    return found
