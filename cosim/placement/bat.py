"""The bat algorithm (X.-S. Yang, NICSO 2010, arXiv:1004.4170), for many swarms at once.

With x* the best position, A a bat's loudness, r its pulse rate and U a uniform draw:

- Fly: v += (x* − x)·f, and try x + v. This attracts, as Yang's own code does. The sign in his
  paper, and niapy's, repel.
- Walk: if U > r, try x* + 0.2·ε·mean(A)·width instead, with ε uniform on [−1, 1].
- Accept: move if it is no worse and U < A (niapy 2.7.1 has U > A). Only then is A multiplied by α,
  and r set to r₀(1 − exp(−γt)).

A swarm moves all at once, so that a generation is one call of the objective.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from link.checks import require_count, require_positive, require_within
from link.kernels import kernel

Floats = NDArray[np.float64]
Objective = Callable[[Floats], Floats]
"""The values to maximise, shape (m,), of points (m, dimensions)."""


@dataclass(frozen=True)
class Optimum:
    """The best that each swarm found."""

    points: Floats
    """Shape (swarms, dimensions)."""
    history: Floats
    """The best value at the start and after each generation: (generations + 1, swarms)."""


class Optimiser(Protocol):
    def maximise(
        self, objective: Objective, lower: Floats, upper: Floats, rng: np.random.Generator
    ) -> Optimum:
        """Search with one swarm in each box from `lower` to `upper`, both (swarms, dimensions)."""
        ...


@dataclass(frozen=True)
class RandomSearch:
    """The best of `draws` uniform points in each box: what a swarm must beat to be of any use."""

    draws: int

    def maximise(
        self, objective: Objective, lower: Floats, upper: Floats, rng: np.random.Generator
    ) -> Optimum:
        lower, upper = np.atleast_2d(lower), np.atleast_2d(upper)
        swarms, dimensions = lower.shape
        points = rng.uniform(lower[:, None], upper[:, None], (swarms, self.draws, dimensions))
        values = objective(points.reshape(-1, dimensions)).reshape(swarms, self.draws)
        return Optimum(points[np.arange(swarms), values.argmax(axis=1)], values.max(axis=1)[None])


@dataclass(frozen=True, kw_only=True)
class Bat:
    """Loudness and pulse rate are the placement paper's; the others are Yang's."""

    population: int = 20
    generations: int = 1000
    loudness: float = 0.5
    pulse_rate: float = 0.7
    max_frequency: float = 2.0
    """Frequencies are uniform from 0 to this."""
    alpha: float = 0.9
    gamma: float = 0.9
    walk_share: float = 0.2
    """A walk's longest step at a mean loudness of 1, as a share of the box."""

    def __post_init__(self) -> None:
        require_count(100_000, population=self.population, generations=self.generations)
        require_within(0, 1, loudness=self.loudness, pulse_rate=self.pulse_rate, alpha=self.alpha)
        require_positive(
            max_frequency=self.max_frequency, gamma=self.gamma, walk_share=self.walk_share
        )

    def maximise(
        self, objective: Objective, lower: Floats, upper: Floats, rng: np.random.Generator
    ) -> Optimum:
        box = np.array([np.atleast_2d(lower), np.atleast_2d(upper)], dtype=float)
        swarms, dimensions = box.shape[1:]
        shape = (swarms, self.population)
        positions = rng.uniform(box[0][:, None], box[1][:, None], (*shape, dimensions))
        velocities, trials = np.zeros_like(positions), np.empty_like(positions)
        values = np.array(objective(positions.reshape(-1, dimensions)), float).reshape(shape)
        best, best_values = positions[np.arange(swarms), values.argmax(axis=1)], values.max(axis=1)
        calls = np.array([np.full(shape, self.loudness), np.full(shape, self.pulse_rate)], float)
        history = [best_values.copy()]
        for generation in range(1, self.generations + 1):
            draws = rng.random((*shape, 3 + dimensions))
            steps = float(self.max_frequency), float(self.walk_share)
            _fly(positions, velocities, calls, best, box, draws, *steps, trials)
            found = np.array(objective(trials.reshape(-1, dimensions)), float).reshape(shape)
            changes = float(self.alpha), self.pulse_rate * (1 - np.e ** (-self.gamma * generation))
            _accept(trials, found, draws, *changes, positions, values, calls, best, best_values)
            history.append(best_values.copy())
        return Optimum(best, np.array(history))


@kernel
def _fly(
    positions: Floats,
    velocities: Floats,
    calls: Floats,
    best: Floats,
    box: Floats,
    draws: Floats,
    max_frequency: float,
    walk_share: float,
    trials: Floats,
) -> None:
    """Fill `trials`. `calls` holds loudnesses, then pulse rates."""
    for swarm in range(len(positions)):
        stride = walk_share * calls[0, swarm].mean()
        for bat in range(positions.shape[1]):
            draw = draws[swarm, bat]
            for axis in range(positions.shape[2]):
                low, high, here = (
                    box[0, swarm, axis],
                    box[1, swarm, axis],
                    positions[swarm, bat, axis],
                )
                velocities[swarm, bat, axis] += (best[swarm, axis] - here) * max_frequency * draw[0]
                trial = here + velocities[swarm, bat, axis]
                if draw[1] > calls[1, swarm, bat]:
                    trial = best[swarm, axis] + (2 * draw[3 + axis] - 1) * stride * (high - low)
                trials[swarm, bat, axis] = min(max(trial, low), high)


@kernel
def _accept(
    trials: Floats,
    found: Floats,
    draws: Floats,
    alpha: float,
    pulse_rate: float,
    positions: Floats,
    values: Floats,
    calls: Floats,
    best: Floats,
    best_values: Floats,
) -> None:
    for swarm in range(len(positions)):
        for bat in range(positions.shape[1]):
            value = found[swarm, bat]
            moves = value >= values[swarm, bat] and draws[swarm, bat, 2] < calls[0, swarm, bat]
            leads = value > best_values[swarm]
            for axis in range(positions.shape[2]):
                if moves:
                    positions[swarm, bat, axis] = trials[swarm, bat, axis]
                if leads:
                    best[swarm, axis] = trials[swarm, bat, axis]
            if moves:
                values[swarm, bat] = value
                calls[0, swarm, bat] *= alpha
                calls[1, swarm, bat] = pulse_rate
            if leads:
                best_values[swarm] = value
