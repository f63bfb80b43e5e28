"""niapy's optimisers behind the interface of our bat algorithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cosim.errors import RunError
from cosim.placement.bat import Floats, Objective, Optimum
from link.checks import require_choice, require_count

try:
    from niapy.algorithms import basic
    from niapy.algorithms.basic.ga import tournament_selection
    from niapy.problems import Problem
    from niapy.task import Task
except ModuleNotFoundError:
    raise RunError('this needs niapy: run `pip install "swipt-cosim[swarm]"`') from None


def _breed(population: Any, index: int, rate: float, task: Task, rng: np.random.Generator) -> Any:
    """A whole step of a genetic algorithm: two tournaments, a blend, and a Gaussian mutation.

    niapy 2.7 discards what its selection and crossover return, and keeps only the mutation's.
    """
    first, second = (tournament_selection(population, index, 3, None, rng).x for _ in range(2))
    child = first + rng.uniform(-0.5, 1.5, task.dimension) * (second - first)
    return child + rng.normal(0, 0.1, task.dimension) * (rng.random(task.dimension) < rate)


# The search is in a unit cube. The swarm's constants are Clerc and Kennedy's.
_ALGORITHMS: dict[str, tuple[Any, dict[str, Any]]] = {
    "pso": (basic.ParticleSwarmAlgorithm, {"c1": 1.496, "c2": 1.496, "w": 0.7298}),
    "genetic": (basic.GeneticAlgorithm, {"mutation": _breed, "tournament_size": 3}),
    "cuckoo": (basic.CuckooSearch, {}),
    "niapy-bat": (basic.BatAlgorithm, {"loudness": 0.5, "pulse_rate": 0.7}),
}


class _UnitCube(Problem):
    def __init__(self, objective: Objective, lower: Floats, upper: Floats) -> None:
        super().__init__(len(lower), 0.0, 1.0)
        self.objective, self.corner, self.size = objective, lower, upper - lower
        self.points: list[Floats] = []
        self.values: list[float] = []

    def _evaluate(self, shares: Floats) -> float:
        self.points.append(self.corner + self.size * shares)
        self.values.append(float(self.objective(self.points[-1][None])[0]))
        return -self.values[-1]


@dataclass(frozen=True)
class Niapy:
    """A generation is `population` evaluations, whatever the algorithm calls one."""

    algorithm: str
    population: int = 20
    generations: int = 1000

    def __post_init__(self) -> None:
        require_choice(_ALGORITHMS, algorithm=self.algorithm)
        require_count(100_000, 3, population=self.population)
        require_count(100_000, generations=self.generations)

    def maximise(
        self, objective: Objective, lower: Floats, upper: Floats, rng: np.random.Generator
    ) -> Optimum:
        kind, settings = _ALGORITHMS[self.algorithm]
        points, histories = [], []
        for box in zip(np.atleast_2d(lower), np.atleast_2d(upper), strict=True):
            problem = _UnitCube(objective, *box)
            algorithm = kind(self.population, seed=rng.integers(2**63), **settings)
            algorithm.run(Task(problem, max_evals=self.population * (self.generations + 1)))
            if algorithm.bad_run():  # Outside the main thread, niapy keeps an exception to itself.
                raise algorithm.exception
            points.append(problem.points[int(np.argmax(problem.values))])
            best = np.maximum.accumulate(problem.values)
            histories.append(best[self.population - 1 :: self.population])
        return Optimum(np.array(points), np.transpose(histories))
