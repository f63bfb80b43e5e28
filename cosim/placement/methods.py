"""The ways to place a relay among UAVs that stand still, by name."""

import functools
from dataclasses import dataclass

import numpy as np

from cosim.placement.airspace import Airspace
from cosim.placement.bat import Bat, Floats, Optimiser, RandomSearch
from cosim.placement.evaluator import Evaluator
from cosim.placement.exhaustive import search_exhaustively
from cosim.placement.guided import FlatSurrogate, ThroughputSurrogate, search_guided, search_offline
from cosim.placement.surrogate import LinkSurrogate
from cosim.runner import Runner
from link.checks import require_choice, require_count
from link.network.model import Network

OPTIMISERS = ("bat", "pso", "genetic", "cuckoo")
BASELINES = ("centroid", "fixed")
METHODS = (
    *(f"grnn-{name}" for name in OPTIMISERS),
    "grnn-random",
    "grnn-offline",
    "sampling",
    *OPTIMISERS,
    "exhaustive",
    *BASELINES,
)
EVALUATIONS = 80
_SWARM_SIZE = 10
_GENERATIONS = 10
"""On the surrogate, in each round. The paper times ten."""


def make_optimiser(name: str, population: int, generations: int) -> Optimiser:
    if name == "bat":
        return Bat(population=population, generations=generations)
    if name == "random":
        return RandomSearch(population * (generations + 1))
    from cosim.placement.swarms import Niapy

    return Niapy(name, population, generations)


@dataclass(frozen=True, eq=False)
class Found:
    position_m: Floats | None
    """None if the airspace has no room."""
    values_bps: Floats
    """What the network model said of each position that it was asked about, in order."""


@dataclass(frozen=True, eq=False)
class Placer:
    """A method with all that it keeps from one layout to the next."""

    network: Network
    method: str = "grnn-bat"
    evaluations: int = EVALUATIONS
    """The most positions that the network model is asked about, unless exhaustively."""
    given_link: LinkSurrogate | None = None

    def __post_init__(self) -> None:
        require_choice(METHODS, method=self.method)
        require_count(10_000, 24, evaluations=self.evaluations)

    @functools.cached_property
    def link(self) -> LinkSurrogate:
        return self.given_link or LinkSurrogate.train(self.network)

    def find(
        self, airspace: Airspace, rng: np.random.Generator, runner: Runner | None = None
    ) -> Found:
        evaluator = Evaluator(self.network, airspace, runner or Runner(jobs=1))
        return Found(self._search(evaluator, rng), evaluator.values_bps)

    def _search(self, evaluator: Evaluator, rng: np.random.Generator) -> Floats | None:
        airspace, name = evaluator.airspace, self.method.removeprefix("grnn-")
        if name == "fixed":
            return airspace.start_m
        if name == "centroid":
            return airspace.nearest(airspace.uavs_m.mean(axis=0))
        if name == "exhaustive":
            return search_exhaustively(evaluator, self.link.range_m)
        if name == "offline":
            return search_offline(airspace, self.link, Bat(generations=30), rng)
        if name == "sampling":
            flat = FlatSurrogate(airspace, self.link)
            return search_guided(evaluator, flat, RandomSearch(1), self.evaluations, rng)
        if name != self.method:
            optimiser = make_optimiser(name, _SWARM_SIZE, _GENERATIONS)
            surrogate = ThroughputSurrogate(airspace, self.link)
            return search_guided(evaluator, surrogate, optimiser, self.evaluations, rng)
        optimiser = make_optimiser(name, _SWARM_SIZE, self.evaluations // _SWARM_SIZE - 1)
        optimiser.maximise(evaluator, *airspace.bounds(0.0), rng)
        return evaluator.best_m()
