"""The frequencies and powers that one circuit must serve, as a goal to size it for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from cosim.circuits.sizing import Efficiency, Goal
from cosim.errors import InputError
from cosim.search.ranges import Array
from netlists.steady.bench import Bench

Objective = Literal["worst", "mean", "outage"]
MOST_CONDITIONS = 200
STRESSED_SHARE = 0.01
_FADING_NODES = 7


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """Each frequency at each power. They are the first benches of `goal`."""

    goal: Goal
    weights: Array
    """From the PCE of each bench of the goal to that of each condition."""
    stressed: Sequence[int]
    """For each condition, the bench in which its stress is judged."""
    outage: Callable[[Array], Array] | None = None
    """From the PCE of each bench to the worst user's outage in each condition."""

    def __len__(self) -> int:
        return len(self.weights)


def checked_objective(name: str) -> Objective:
    for objective in get_args(Objective):
        if objective == name.lower():
            return objective
    raise InputError(f"objective must be one of {', '.join(get_args(Objective))}, got {name!r}")


def _fading(rician_k: float, antennas: int) -> tuple[Array, Array]:
    """Gains and their weights in a mean over the best antenna's. The last is passed by 1 %."""
    from link.fading.rician import Rician

    if not (0 <= rician_k <= 1e4 and 1 <= antennas <= 64):
        raise InputError("rician_k must be from 0 to 10,000, and antennas from 1 to 64")
    # Gauss's rule in the square root of the tail's probability, where the output is smooth.
    roots, weights = np.polynomial.legendre.leggauss(_FADING_NODES)
    roots, law = (1 - roots) / 2, Rician(rician_k).power(best_of=antennas)
    gains = np.array([law.quantile(1 - share) for share in (*roots**2, STRESSED_SHARE)])
    return gains, np.append(weights * roots, 0.0)


def middle_powers(grid: Sequence[Sequence[Bench]]) -> tuple[int, ...]:
    """In a grid by frequency and rising power, the places of each frequency's middle power."""
    count = len(grid[0])
    return tuple(row * count + (count - 1) // 2 for row in range(len(grid)))


def by_efficiency(
    grid: Sequence[Sequence[Bench]], objective: Objective, rician_k: float | None, antennas: int
) -> Conditions:
    """For the worst or the mean PCE. Under fading, each is the mean output over the mean input."""
    benches = [bench for row in grid for bench in row]
    count = len(benches)
    weights, stressed = np.eye(count), list(range(count))
    if rician_k is not None:
        gains, shares = _fading(rician_k, antennas)
        benches += [replace(b, input_w=b.input_w * g) for b in benches for g in gains.tolist()]
        weights = np.hstack([0 * weights, np.kron(weights, shares * gains / (shares @ gains))])
        stressed = [count + len(gains) * (i + 1) - 1 for i in range(count)]
    sums = weights if objective == "worst" else weights.mean(axis=0, keepdims=True)
    goal = Goal(
        benches=tuple(benches),
        costs=Efficiency(tuple(map(tuple, sums.tolist()))),
        rated=tuple(stressed),
        tuning=middle_powers(grid),
    )
    return Conditions(goal=goal, weights=weights, stressed=stressed)
