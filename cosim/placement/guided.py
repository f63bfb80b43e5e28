"""Surrogate-assisted search: swarms search two GRNNs, and the network model checks their finds.

The surrogate of a relay at p is T(p) = η(p) · Σ g(|p − uᵢ|), over the UAVs at uᵢ.

1. The link GRNN g has learned one UAV's throughput against distance, from 103 single links.
2. A third of the evaluations go to positions that it favours, and to those beside the UAVs, where a
   strong frame survives collisions and throughput has peaks a few metres wide.
3. In each of eight rounds, a second GRNN learns η, the share that contention leaves, from all the
   positions so far. Its inputs are p, Σ g, the part of that sum that would remain at 1.4 times the
   distances, and how unequal those are. Swarms of 10 fly 10 generations on T, in shrinking boxes
   about the best positions, and the network model evaluates what each finds.
4. The best position evaluated is the answer.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from cosim.placement.airspace import Airspace
from cosim.placement.bat import Floats, Optimiser
from cosim.placement.evaluator import Evaluator, distinct_best
from cosim.placement.surrogate import LinkSurrogate
from learning.placement.regression import KernelRegression

_CANDIDATES = 2048
_OFFLINE_SWARMS = 16
_VISITS = 512
_WIDE_SHARE, _VISIT_SHARE = 0.22, 0.13
"""Of the evaluations: those spread over the promising places at first, and beside the UAVs."""
_NEAR_SCALE = 16
_STRETCH = 1.4
"""A link that would still deliver at this many times its length counts as sure."""
_ROUNDS = ((0.2, 24), (0.2, 18), (0.16, 13), (0.13, 9), (0.1, 6), (0.07, 4), (0.04, 2), (0.015, 1))
"""For each, the width of a swarm's box as a share of the link's range, and the peaks followed."""
_TUNED_ROUNDS, _VALIDATION_SAMPLES = (0, 2, 4), 128
"""The rounds in which bandwidths are cross-validated, and on how many of the positions."""


def _contrast(uavs_m: Floats, points_m: Floats) -> Floats:
    """How unequal the UAVs' distances are, from 0 to 1. A much nearer one wins its collisions."""
    roots = np.sqrt(cdist(uavs_m, points_m) + 1)
    return 1 - 1 / (roots.mean(axis=0) * (1 / roots).mean(axis=0))


@dataclass(frozen=True, eq=False)
class ThroughputSurrogate:
    """The throughput that the surrogates expect at each position."""

    airspace: Airspace
    link: LinkSurrogate
    contention: KernelRegression | None = None

    def __call__(self, points_m: Floats) -> Floats:
        points, allowed = self.airspace.repair(points_m)
        values = self.link.total_bps(self.airspace.uavs_m, points)
        if self.contention is not None:
            values *= self.contention.predict_unchecked(self._features(points, values))
        values[~allowed] = -np.inf
        return values

    def _features(self, points_m: Floats, alone_bps: Floats) -> Floats:
        uavs = self.airspace.uavs_m
        # UAVs near the end of their range retry, and are the first to lose out on a busy channel.
        sure = self.link.total_bps(_STRETCH * uavs, _STRETCH * points_m) / (alone_bps + 1)
        return np.column_stack([points_m, alone_bps, _contrast(uavs, points_m), sure])

    def refitted(self, evaluator: Evaluator, retune: bool) -> "ThroughputSurrogate":
        """With the share that survives contention learned from all that `evaluator` has seen."""
        alone = self.link.total_bps(self.airspace.uavs_m, evaluator.points_m)
        heard = alone > 0.01 * alone.max(initial=0)
        if heard.sum() < 2:
            return self
        features = self._features(evaluator.points_m, alone)[heard]
        bandwidth = self.contention.bandwidth_ if self.contention and not retune else "per-feature"
        grnn = KernelRegression(bandwidth, _VALIDATION_SAMPLES)
        grnn.fit(features, evaluator.values_bps[heard] / alone[heard])
        return ThroughputSurrogate(self.airspace, self.link, grnn)


class FlatSurrogate(ThroughputSurrogate):
    """The GRNNs taken out: every allowed position promises the same, and nothing is learned."""

    def __call__(self, points_m: Floats) -> Floats:
        return np.where(self.airspace.repair(points_m)[1], 1.0, -np.inf)

    def refitted(self, evaluator: Evaluator, retune: bool) -> ThroughputSurrogate:
        return self


def candidate_points(airspace: Airspace, range_m: float, rng: np.random.Generator) -> Floats:
    """Allowed points: half anywhere, and half around the UAVs, however far apart those are."""
    lower, upper = airspace.bounds(range_m)
    uavs, half = airspace.uavs_m, _CANDIDATES // 2
    offsets = rng.standard_normal((half, 3)) * range_m / 2 * rng.random((half, 1))
    around = uavs[np.arange(half) % len(uavs)] + offsets
    points = np.concatenate([rng.uniform(lower, upper, (half, 3)), around])
    points, allowed = airspace.repair(points)
    return points[allowed]


def _climb(
    surrogate: ThroughputSurrogate,
    centres_m: Floats,
    width_m: Floats | float,
    optimiser: Optimiser,
    rng: np.random.Generator,
) -> Floats:
    """The surrogate's best point in a box about each centre."""
    box = surrogate.airspace.lower_m, surrogate.airspace.upper_m
    lower, upper = np.clip([centres_m - width_m / 2, centres_m + width_m / 2], *box)
    return optimiser.maximise(surrogate, lower, upper, rng).points


def search_offline(
    airspace: Airspace, link: LinkSurrogate, optimiser: Optimiser, rng: np.random.Generator
) -> Floats | None:
    """The paper's form: the best position by the link surrogate alone, which nothing checks."""
    surrogate, points = (
        ThroughputSurrogate(airspace, link),
        candidate_points(airspace, link.range_m, rng),
    )
    if not len(points):
        return None
    width_m = link.range_m / 3
    centres = points[distinct_best(points, surrogate(points), _OFFLINE_SWARMS, width_m / 2)]
    found = np.concatenate([centres, _climb(surrogate, centres, width_m, optimiser, rng)])
    return airspace.repair(found[surrogate(found).argmax()])[0][0]


def _spread(points_m: Floats, values: Floats, count: int) -> Floats:
    """Points far from each other, and the denser the more that they promise."""
    weights = (values / values.max(initial=1e-300)) ** 2
    gaps, chosen = np.full(len(points_m), 1e30), np.empty(min(count, len(points_m)), np.intp)
    for turn in range(len(chosen)):
        chosen[turn] = (gaps * weights).argmax()
        offsets = points_m - points_m[chosen[turn]]
        gaps = np.minimum(gaps, np.einsum("ij,ij->i", offsets, offsets) ** 0.25)
    return points_m[chosen]


def _initial_design(
    evaluator: Evaluator,
    surrogate: ThroughputSurrogate,
    points_m: Floats,
    evaluations: int,
    rng: np.random.Generator,
) -> None:
    """Ask about the promising places at large, and about those right beside the UAVs."""
    uavs, separation_m = evaluator.airspace.uavs_m, evaluator.airspace.separation_m
    offsets = rng.standard_normal((_VISITS, 3)) * separation_m * rng.uniform(0, 2, (_VISITS, 1))
    beside, allowed = evaluator.airspace.repair(uavs[np.arange(_VISITS) % len(uavs)] + offsets)
    beside = beside[allowed]
    merit = surrogate(beside) * (1 + _contrast(uavs, beside))
    visits = _spread(beside, merit, min(len(uavs), round(_VISIT_SHARE * evaluations)))
    wide = _spread(points_m, surrogate(points_m), round(_WIDE_SHARE * evaluations))
    evaluator(np.concatenate([wide, visits]))


def search_guided(
    evaluator: Evaluator,
    surrogate: ThroughputSurrogate,
    optimiser: Optimiser,
    evaluations: int,
    rng: np.random.Generator,
) -> Floats | None:
    """The best of at most `evaluations` positions that `surrogate` proposes to `evaluator`."""
    airspace, link = evaluator.airspace, surrogate.link
    points = candidate_points(airspace, link.range_m, rng)
    if not len(points):
        return None
    _initial_design(evaluator, surrogate, points, evaluations, rng)
    scale_m = min(link.range_m, 2 * airspace.reach_m)
    for done, (share, peaks) in enumerate(_ROUNDS):
        swarms = (evaluations - len(evaluator.points_m)) // (len(_ROUNDS) - done)
        surrogate = surrogate.refitted(evaluator, done in _TUNED_ROUNDS)
        # Beside a UAV, throughput changes over the distance to it and not over the link's range.
        nearest_m = cdist(evaluator.points_m, airspace.uavs_m).min(axis=1)
        fine_m = share * np.minimum(scale_m, _NEAR_SCALE * (nearest_m + 1))
        best = distinct_best(evaluator.points_m, evaluator.values_bps, peaks, fine_m)
        turns, rows = np.arange(swarms) // len(best), np.resize(best, swarms)
        widths_m = np.where(turns % 3 == 2, share * scale_m, fine_m[rows])[:, None]
        # Each peak has one box about it. The others lie beside it, and so find something new.
        shifts = rng.uniform(-1, 1, (swarms, 3)) * (turns > 0)[:, None]
        evaluator(
            _climb(
                surrogate, evaluator.points_m[rows] + shifts * widths_m, widths_m, optimiser, rng
            )
        )
    return evaluator.best_m()
