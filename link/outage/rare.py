"""One margin's rare outage, by importance sampling and splitting, each where it is sound.

Importance sampling is fast and finds a way to fail that splitting loses, but it cannot tell by
itself that it has missed one. A first pass of splitting checks it: those failing draws that the
sampler would seldom make have large weights. If there are such draws, a limit on the weight cuts
the outage in two. Importance sampling estimates the part under the limit, where its interval is
sound because its terms are bounded, and splitting estimates the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from link.fading.power import Array
from link.outage.design_points import DesignPointSearch
from link.outage.estimate import STANDARD_ERRORS, Tally
from link.outage.ladders import MarginLadder, PowerLadder
from link.outage.margin import Margins, fails
from link.outage.mixture import Layout
from link.outage.sampler import Sampler
from link.outage.splitting import Found, Ladder, Population

AIM = 0.93
"""Intervals are planned this much narrower than is asked."""
_UNSEEN = 1.4
"""The factor on importance sampling's variance for the rare large weights that a run lacks."""
_FIRST_PASS = 1000
_SEEDS = 48
_RELATIVES = 6
"""About how many draws of a population are worth one independent draw."""
_NEGLIGIBLE_SHARE = 1e-3
_FITTING_DRAWS, _COMPONENT_DRAWS, _FEWEST_ROUNDS, _MOST_ROUNDS = 2000, 20, 3, 7
_WELL_FITTED = 15.0
"""The relative variance of one draw at which fitting stops."""
_FEWEST_DRAWS = 4000
_WELL_COVERED = 60.0
"""The most that the relative variance of one draw may be, for the weights to go unlimited."""
_WEIGHT_LIMIT = 300.0
"""Over the outage."""
_SPLIT_VARIATES = 2**19
_WORK = 1.6e9
"""The most variates to evaluate for a precision of 0.1; a draw counts as 40 more than it has."""


@dataclass
class _Point:
    """What is known of the outage at one power."""

    power_w: float
    found: dict[int, Population] = field(default_factory=dict)
    """By the first pass of each ladder that got here."""
    bound: float = 1.0
    sampler: Sampler | None = None
    limit: float = math.inf
    rough: float = 0.0
    sampled: Tally = field(default_factory=Tally)
    over_limit: Tally = field(default_factory=Tally)
    split: dict[int, Tally] = field(default_factory=dict)
    """Each ladder's estimate of the outage whose weight is over the limit."""
    repeated: set[int] = field(default_factory=set)

    def split_variance(self, ladder: int) -> float:
        tally = self.split[ladder]
        # A first pass has too few families for their spread to be believed.
        return max(tally.variance, (0.5 * tally.mean) ** 2 * (ladder not in self.repeated))

    @property
    def outage(self) -> float:
        return self.sampled.mean + sum(tally.mean for tally in self.split.values())

    @property
    def variance(self) -> float:
        return _UNSEEN * self.sampled.variance + sum(map(self.split_variance, self.split))

    def interval(self) -> tuple[float, float]:
        error = STANDARD_ERRORS * math.sqrt(self.variance) / self.outage
        # A wide interval is skewed, since what has not been seen can only add.
        high = self.outage * (1 + error + 3 * error**4)
        # Weights over the limit are left to splitting, unless they show that it has missed some.
        doubt = STANDARD_ERRORS * math.sqrt(self.over_limit.variance)
        if self.sampled.mean + self.over_limit.mean - 1.5 * doubt > high:
            high += self.over_limit.mean + doubt
        return self.outage * max(1 - error, 0), min(high, 1)


class RareOutage:
    """The outage at neighbouring powers, ascending, at all of which it is rare."""

    def __init__(
        self,
        margin: Margins,
        powers_w: Array,
        *,
        precision: float,
        lowest: float,
        rng: np.random.Generator,
    ) -> None:
        self._margin, self._lowest, self._rng = margin, lowest, rng
        self._relative_variance = (AIM * precision / STANDARD_ERRORS) ** 2
        effort = max(1, 0.1 / precision) ** 2 * max(1, len(powers_w) / 21)
        self._budget = _WORK * effort / (margin.variates + 40)
        # What the first pass cannot see must stay small beside the precision.
        self._first = int(_FIRST_PASS * np.clip(0.1 / precision, 0.6, 10))
        self._points = {power_w: _Point(power_w) for power_w in powers_w}
        self._ladders: list[Ladder] = [
            MarginLadder(margin, powers_w, rng),
            PowerLadder(margin, powers_w, rng, rising=True),
            PowerLadder(margin, powers_w, rng, rising=False),
        ]
        self._layout = Layout(margin.blocks())
        self._search = DesignPointSearch(margin, self._layout, lowest, rng)

    def estimate(self) -> Iterator[tuple[float, float, float]]:
        """Each power's outage, and the ends of its interval."""
        self._first_pass()
        for point in self._points.values():
            self._fit(point)
        points = [point for point in self._points.values() if point.rough >= self._lowest / 4]
        for point in points:
            self._check(point)
            self._sample(point, _FEWEST_DRAWS)
        for ladder in range(len(self._ladders)):
            self._split(ladder, points)
        for point in self._points.values():
            if point.sampled.count:
                self._finish(point)
            if not (outage := point.outage):
                yield 0.0, 0.0, max(self._lowest, point.bound * (not point.rough))
                continue
            low, high = point.interval()
            if not point.found and point.variance > self._allowed(point):
                # The sampler did not settle, and no ladder can say what it has missed.
                high = max(high, point.bound)
            yield outage, low, high

    def _first_pass(self) -> None:
        passes = [list(ladder.explore(self._first, self._lowest / 30)) for ladder in self._ladders]
        for index, found in enumerate(passes):
            for power_w, population in self._shared_out(index, iter(found)):
                if population:
                    self._points[power_w].found[index] = population
        by_margin, rising, _ = self._ladders
        for point in self._points.values():
            point.bound = (rising if rising.levels else by_margin).bound
            point.rough = sum(population.probability for population in point.found.values())

    def _shared_out(self, index: int, found: Found) -> Found:
        """A ladder's own part of each outage: what it claims first, or what no other claims."""
        for power_w, population in found:
            serving = [i for i, ladder in enumerate(self._ladders) if power_w in ladder.serving]
            for other in serving[:-1]:
                if other <= index:
                    claimed = self._ladders[other].claims(population.draws, power_w)
                    population = population.where(claimed == (other == index))
            yield power_w, population

    def _fit(self, point: _Point) -> None:
        """Give `point` a sampler for every way to fail that has been found."""
        normals, found = self._margin.normals, point.found.values()
        seeds = [p.draws[:, self._rng.integers(len(p.family), size=_SEEDS)] for p in found]
        known = np.hstack([np.empty((self._margin.variates, 0)), *seeds])
        design = self._search.find(point.power_w, known, max(point.rough, self._lowest))
        if not (design.size or found):
            return
        halves = [_half(p) for p in found if p.probability > _NEGLIGIBLE_SHARE * point.rough]
        halves.sort(key=lambda half: -half.probability)
        failing_sets = [(half.draws[:normals], len(half) / _RELATIVES) for half in halves]
        point.sampler = Sampler.first(design, failing_sets, point.rough, self._layout)
        estimates = []
        for done in range(1, _MOST_ROUNDS + 1):
            count = _FITTING_DRAWS + _COMPONENT_DRAWS * len(point.sampler.mixture.shares)
            count = int(count * 1.5 ** max(done - _FEWEST_ROUNDS, -1))
            failing, weights = self._failures(point, count)
            estimates.append(float(weights.sum()) / count)
            if len(weights) < 10:
                break
            point.sampler = point.sampler.refitted(failing, weights)
            if done == 1 and halves:
                mixture = point.sampler.mixture
                mixture = mixture.without_redundant(failing, weights / count, len(halves))
                point.sampler = replace(point.sampler, mixture=mixture)
            is_fitted = weights @ weights < _WELL_FITTED * count * estimates[-1] ** 2
            is_hopeless = max(estimates) < max(0.1 * point.rough, 0.01 * self._lowest)
            if done >= _FEWEST_ROUNDS and (is_fitted or is_hopeless):
                break
        point.rough = max(point.rough, float(np.median(estimates[-3:])))

    def _failures(self, point: _Point, count: int) -> tuple[Array, Array]:
        """The normals and the weights of those of `count` draws from the sampler that fail."""
        assert point.sampler is not None
        normals = point.sampler.draw(count, self._rng)
        margins = self._margin.at(self._margin.with_phases(normals, self._rng), point.power_w)
        failing = np.flatnonzero(fails(margins))
        normals = normals.take(failing, axis=1)
        weights = point.sampler.weights(normals)
        if weights[np.isnan(margins[failing])].sum() > 1e-3 * count * max(
            point.rough, self._lowest
        ):
            self._margin.refuse_nan(margins, point.power_w)
        return normals, weights

    def _weights(self, point: _Point, population: Population) -> Array:
        assert point.sampler is not None
        return point.sampler.weights(population.draws[: self._margin.normals])

    def _check(self, point: _Point) -> None:
        """Limit the weights if the sampler misses part of what splitting found."""
        weights = {index: self._weights(point, found) for index, found in point.found.items()}
        squares = sum(point.found[index].weight * own.sum() for index, own in weights.items())
        if squares <= _WELL_COVERED * point.rough**2:
            return
        point.limit = _WEIGHT_LIMIT * point.rough
        for index, found in point.found.items():
            point.split[index] = Tally()
            self._count(point, index, found, self._first)

    def _count(self, point: _Point, ladder: int, population: Population, roots: int) -> None:
        missed = population.where(self._weights(point, population) > point.limit)
        self._margin.refuse_nan(
            self._margin.at(missed.draws[:, :256], point.power_w), point.power_w
        )
        point.split[ladder].add(missed.family_terms(roots), roots)

    def _sample(self, point: _Point, count: int) -> None:
        at_once = max(self._margin.at_once, 1000)
        for done in range(0, count, at_once):
            size = min(count - done, at_once)
            _, weights = self._failures(point, size)
            point.sampled.add(weights[weights <= point.limit], size)
            point.over_limit.add(weights[weights > point.limit], size)

    def _allowed(self, point: _Point) -> float:
        return self._relative_variance * (point.outage or point.rough) ** 2

    def _split(self, index: int, points: list[_Point]) -> None:
        """Repeat a ladder until the part of each outage that rests on it is known well enough."""
        ladder = self._ladders[index]
        points = [point for point in points if index in point.split]
        points.sort(key=lambda point: ladder.serving[point.power_w])
        most = max(_SPLIT_VARIATES // max(self._margin.variates, 32), 2 * _FIRST_PASS)

        def excess(point: _Point) -> float:
            share = point.split[index].mean / (point.outage or point.rough)
            return point.split_variance(index) / (np.clip(share, 0.5, 0.9) * self._allowed(point))

        last = ladder.guide.evaluations + self._budget
        while wanting := [point for point in points if excess(point) > 1]:
            if ladder.guide.evaluations > last:
                return
            needed = max(point.split[index].count * (excess(point) - 1) for point in wanting)
            size = int(np.clip(needed, 2 * _FIRST_PASS, most))
            found = ladder.repeat(size, wanting[-1].power_w)
            for power_w, population in self._shared_out(index, found):
                point = self._points[power_w]
                if index not in point.split:
                    continue
                if index not in point.repeated:
                    # The first pass decided that more was needed, so it would bias the rest.
                    point.split[index] = Tally()
                    point.repeated.add(index)
                self._count(point, index, population, size)

    def _finish(self, point: _Point) -> None:
        """Sample until the interval is narrow enough, or this power's work is spent."""
        most = self._budget / len(self._points)
        while point.variance > self._allowed(point) and point.sampled.count < most:
            own, allowed = _UNSEEN * point.sampled.variance, self._allowed(point)
            growth = own / max(allowed - (point.variance - own), 0.1 * allowed)
            if growth <= 1:
                return
            self._sample(point, int(point.sampled.count * np.clip(growth - 1, 0.25, 3)))


def _half(population: Population) -> Population:
    """Half of the families. The rest are kept out of a fit, so that they can show it up."""
    return population.where(np.unique(population.family, return_inverse=True)[1] % 2 == 0)
