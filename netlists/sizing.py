"""Large-signal matching and sizing: a deck's parameters and its load, for the most DC power."""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from netlists.loader.deck import Deck
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint

LOAD = "load_ohm"
USUAL_TRIALS = 500
"""About how many benches a search solves."""
_DIFFERENCE = 1e-3
_STRESS_MARGIN = 0.998
_USER_RANGE = 30.0


@dataclass(frozen=True)
class Size:
    """A value to choose. The search is in its logarithm, or linear below `knee` to reach zero."""

    start: float
    lowest: float
    highest: float
    knee: float = 0.0

    def __post_init__(self) -> None:
        if not (0 <= self.lowest < self.highest < math.inf and self.lowest + self.knee > 0):
            raise ValueError(
                f"a range must rise from above 0, got {self.lowest:g}:{self.highest:g}"
            )

    def encode(self, value: float) -> float:
        return math.log(min(max(value, self.lowest), self.highest) + self.knee)

    def decode(self, x: float) -> float:
        return max(math.exp(x) - self.knee * (1 + 1e-9), 0.0)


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


Follow = Callable[[Bench], OperatingPoint]
"""A solver for benches that come one at a time, each much like the last."""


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


def optimise(
    deck: Deck, goal: Goal, sizes: Mapping[str, Size], fixed: Mapping[str, float], follow: Follow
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
            pce, stress = score(goal, [follow(b) for b in benches_of(deck, goal, values_at(x))])
            return np.array([-math.log(max(pce, 1e-20)), _STRESS_MARGIN - stress])
        return np.array([50.0, -1.0])

    def merit(x: np.ndarray) -> float:
        loss, margin = costs(tuple(x))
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
    x = np.array([size.encode(size.start) for size in sizes.values()])
    ratings = {
        "type": "ineq",
        "fun": lambda x: costs(tuple(x))[1],
        "jac": lambda x: slopes(x)[1].copy(),
    }
    # A resonance is narrow, so each round stays within a box, and the next starts where it ends.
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
    values = {n: float(f"{v:.5g}") if n in sizes else v for n, v in values_at(x).items()}
    return Sized(values, *score(goal, [follow(b) for b in benches_of(deck, goal, values)]))


def around(value: float) -> Size:
    """The range that a user's parameter gets unless one is given."""
    return Size(value, value / _USER_RANGE, value * _USER_RANGE)


def literal_values(deck: Deck) -> dict[str, float]:
    """The deck's parameters that are plain numbers and not formulas."""
    texts = {name: text.strip("{}") for name, text in deck.parameters.items()}
    return {
        n: float(text) for n, text in texts.items() if re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", text)
    }


def component_sizes(deck: Deck, given: Mapping[str, float]) -> dict[str, Size]:
    """The parameters that size an inductor, a capacitor or a transistor's width, and no model.

    One that changes only resistors, such as a Q, is a fact about the parts and not a choice.
    """
    base = deck.circuit(given)
    sizes = {}
    for name, value in literal_values(deck).items():
        if value <= 0 or name in given:
            continue
        try:
            other = deck.circuit({**given, name: value * 1.01})
        except ValueError:  # A count, on which the circuit's wiring depends.
            continue
        changed = [(a, b) for a, b in zip(base.elements, other.elements, strict=False) if a != b]
        lengths = [re.findall(r"\b(?:l|nf)=\S+", e.rest) for pair in changed for e in pair]
        physics_kept = other.models == base.models and lengths[::2] == lengths[1::2]
        if physics_kept and any(element.kind in "lcm" for element, _ in changed):
            sizes[name] = around(value)
    return sizes
