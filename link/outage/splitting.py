"""Multilevel splitting: a population of draws, carried through rarer and rarer levels.

At each level the survivors are copied, and then moved by Markov steps that keep their law. The
descendants of different first draws are nearly independent, which gives the variance.

References
----------
.. [1] S.-K. Au and J. L. Beck, Probabilistic Engineering Mechanics 16(4), 2001.
.. [2] H. P. Chan and T. L. Lai, Annals of Statistics 41(6), 2013.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from link.fading.power import Array
from link.outage.margin import Margins, Mask, fails, standard_normals

SURVIVING = 0.3
"""The share of a population that a level aims to keep."""
_MOVES = 4
"""For each factor of e by which the population has to grow back."""
_ACCEPTED = 0.38
_STEP_SPREAD = 0.3
"""Of the logarithm of the step between draws, whose failure regions differ in width."""
_TURNS_PER_STEP = 0.5
_LEAST_SHARED = 0.05


class Level(NamedTuple):
    """The draws whose margin at `power_w` is under `threshold`."""

    power_w: float
    threshold: float = 1.0


@dataclass
class Population:
    """Draws from a region, each of which stands for `weight` of probability."""

    draws: Array
    family: NDArray[np.intp]
    """Which of the first draws each descends from."""
    weight: float

    def __len__(self) -> int:
        return len(self.family)

    @property
    def probability(self) -> float:
        return self.weight * len(self)

    def where(self, kept: Mask | NDArray[np.intp]) -> "Population":
        index = np.flatnonzero(kept) if kept.dtype == bool else kept
        return Population(self.draws.take(index, axis=1), self.family[index], self.weight)

    def family_terms(self, roots: int) -> Array:
        """Independent terms, one for each of `roots` first draws, whose mean is `probability`."""
        return np.bincount(self.family).astype(float) * (self.weight * roots)


Found = Iterator[tuple[float, Population]]
"""Powers, each with draws that fail at it."""


class Ladder(ABC):
    """Levels of `guide`, on which lie the draws that fail at some of `powers_w`, in their order."""

    nested = False

    def __init__(self, guide: Margins, powers_w: Array, rng: np.random.Generator) -> None:
        self.guide, self.powers_w, self.rng = guide, powers_w, rng
        self.levels: list[Level] = []
        self.serving: dict[float, int] = {}
        """For each power that is reached, the index of its level."""
        self.bound = 1.0
        """On the outage at the powers that are not reached."""
        self._steps: dict[int, float] = {}
        self._shifted: set[int] = set()
        """Levels that hold draws which the level before does not."""

    @abstractmethod
    def explore(self, size: int, lowest: float) -> Found:
        """Find the levels with a population of `size`, down to a probability of `lowest`."""

    @abstractmethod
    def claims(self, draws: Array, power_w: float) -> Mask:
        """Which failing draws are of the kind that this ladder leads to."""

    def failing(self, population: Population, power_w: float) -> Population:
        """Those of the population of a power's level that fail at that power."""
        return population

    def repeat(self, size: int, last_w: float) -> Found:
        """`explore` again from new draws, on the same levels, as far as the power `last_w`."""
        population = self.roots(size)
        for index, level in enumerate(self.levels[: self.serving[last_w] + 1]):
            if 0 < len(population) < 0.7 * size or (population and index - 1 in self._shifted):
                population = self.renewed(population, index - 1, size)
            population = population.where(self.inside(population.draws, level))
            for power_w in (power_w for power_w, at in self.serving.items() if at == index):
                yield power_w, self.failing(population, power_w)

    def roots(self, size: int) -> Population:
        return Population(self.guide.draw(size, self.rng), np.arange(size), 1 / size)

    def inside(self, draws: Array, level: Level) -> Mask:
        return fails(self.guide.at(draws, level.power_w), level.threshold)

    def renewed(self, population: Population, index: int, size: int) -> Population:
        """The population of level `index`, copied up to `size` and moved about in that level."""
        count, learns = len(population), index not in self._steps
        copies = (np.arange(size) + self.rng.random()) * (count / size)
        renewed = population.where(copies.astype(np.intp))
        renewed.weight *= count / size
        step = self._steps.get(index, self._steps.get(index - 1, 0.7))
        for _ in range(round(_MOVES * min(max(math.log(size / count), 0.4), 3))):
            accepted = self._move(renewed.draws, self.levels[index], step)
            if learns:
                step = min(step * math.exp(2.5 * (accepted - _ACCEPTED)), 2.0)
        self._steps[index] = step
        if index and not self.nested and (learns or index in self._shifted):
            # Where levels are not nested, P(B) = P(A)·P(B | A) / P(A | B).
            shared = self.inside(renewed.draws, self.levels[index - 1]).mean()
            if shared < 1:
                self._shifted.add(index)
                renewed.weight /= max(shared, _LEAST_SHARED)
        return renewed

    def _move(self, draws: Array, level: Level, step: float) -> float:
        """One preconditioned Crank-Nicolson step for each draw, in place; the share accepted."""
        accepted, normals, rng = 0, self.guide.normals, self.rng
        for start in range(0, draws.shape[1], self.guide.at_once):
            here = draws[:, start : start + self.guide.at_once]
            count = here.shape[1]
            steps = np.minimum(step * np.exp(_STEP_SPREAD * rng.standard_normal(count)), 1)
            there = np.empty(here.shape)
            np.multiply(standard_normals((normals, count), rng), steps, out=there[:normals])
            there[:normals] += here[:normals] * np.sqrt(1 - steps**2)
            turns = rng.random(out=there[normals:])
            turns -= 0.5
            turns *= _TURNS_PER_STEP * steps
            turns += here[normals:]
            inside = self.inside(there, level)
            here[...] = np.where(inside, there, here)
            accepted += int(np.count_nonzero(inside))
        return accepted / draws.shape[1]
