"""The likeliest ways to fail, found without regard to how the system fails at other powers.

Splitting follows the way that is commonest at low power, and loses one that takes over later, such
as a floor. So gains are also faded, or boosted, outright: singly, by rows, by arrays and in random
sets. Those trials that fail are then relaxed until they only just do.
"""

import itertools
from typing import Literal

import numpy as np
from scipy.special import log_ndtr

from link.fading.power import Array
from link.outage.margin import Margins, Mask, fails
from link.outage.mixture import MOST_CORNER_GAINS, Layout

_TRIALS, _TRIAL_VARIATES = 3000, 2**21
_MOST_SETS = 600
_RELAXED = 160
_PRUNINGS, _HALVINGS, _TRADES = 8, 5, 6
_MIRRORED, _MOST_MIRRORS, _SWAPS, _SWAP_ROUNDS = 12, 200, 400, 5
_ENDS: tuple[Literal["left", "right"], ...] = ("left", "right")
_DISTINCT = 1.0
"""Design points closer than this many standard deviations count as one."""
_NEGLIGIBLE_SHARE = 1e-4


class DesignPointSearch:
    """Trial fades of one system, to be tried at each of its powers."""

    def __init__(
        self, margin: Margins, layout: Layout, lowest: float, rng: np.random.Generator
    ) -> None:
        self._margin, self._block, self._rng = margin, layout.block, rng
        self._sets = _natural_sets(margin, rng)
        reach = np.sqrt(-2 * np.log(lowest)) + 1
        count = min(_TRIALS, _TRIAL_VARIATES // margin.variates)
        chosen = self._some_rows(count)
        # Mostly fades. Interferers and overload fail by a boost, alone or with a fade elsewhere.
        boosted = self._some_rows(count) | (rng.random(count) < 0.5)
        boosted &= rng.random(count) < 0.4
        depth = reach * rng.uniform(0.5, 1.3, count)
        depth /= np.maximum(chosen.sum(axis=0), 1) ** rng.uniform(0.2, 0.5, count)
        normals = np.where(boosted, depth, -depth) * chosen * rng.lognormal(0, 0.15, chosen.shape)
        normals = normals.clip(-reach, reach)[:, np.argsort(_squared_norm(normals))]
        whole = np.hstack([-reach * self._sets, reach * self._sets])
        self._trials = margin.with_phases(np.hstack([whole, normals]), rng)
        # Trials that last failed, and all led to nothing that matters beside an outage this high.
        self._barren, self._barren_from = np.zeros(self._trials.shape[1], bool), 0.0

    def _some_rows(self, count: int) -> Mask:
        """Random sets of normals: natural ones, unions of those, and scattered ones."""
        rng, (rows, sets) = self._rng, self._sets.shape
        natural = self._sets[:, rng.integers(sets, size=count)]
        for share in (0.5, 0.25):
            natural |= self._sets[:, rng.integers(sets, size=count)] & (rng.random(count) < share)
        scattered = rng.random((rows, count), np.float32) < rows ** -rng.random(count)
        return np.where(rng.random(count) < 0.5, natural, scattered)

    def find(self, power_w: float, known: Array, outage: float) -> Array:
        """The normals (normals, points) of distinct ways to fail that may matter beside `outage`.

        `known` draws, which fail at this power, are relaxed along with the trials.
        """
        normals = self._margin.normals
        hits = fails(self._margin.at(self._trials, power_w))
        is_new = hits & ~self._barren
        has_receded = hits.sum() < self._barren.sum() and not is_new.any()
        if has_receded and not known.size and outage >= self._barren_from:
            return known[:normals]
        failing = self._trials[:, hits]
        failing = _one_of_each_pattern(failing, normals)[:, : _RELAXED + self._sets.shape[1]]
        draws = np.hstack([failing, known])
        if not draws.size:
            return draws[:normals]
        self._relax(draws, power_w)
        draws = draws[:, np.argsort(_squared_norm(draws[:normals]))]
        # A way to fail is at most as likely as the half-space that its design point bounds.
        most = log_ndtr(-np.sqrt(_squared_norm(draws[:normals])))
        draws = draws[:, most >= np.log(_NEGLIGIBLE_SHARE * outage)]
        if not draws.size:
            self._barren, self._barren_from = hits, outage
        points = np.hstack([draws[:normals], self._mirrored(draws, power_w)])
        squares = _squared_norm(points)
        close = squares[:, None] + squares - 2 * points.T @ points < _DISTINCT**2
        kept = np.ones(len(squares), bool)
        for index in range(len(kept)):
            if kept[index]:
                kept[index + 1 :] &= ~close[index, index + 1 :]
        return points[:, kept]

    def _mirrored(self, draws: Array, power_w: float) -> Array:
        """More design points, by swapping two gains of an array, for systems that are symmetric."""
        normals, rng, block = self._margin.normals, self._rng, self._block
        corners = draws[:, np.count_nonzero(draws[:normals], axis=0) <= MOST_CORNER_GAINS]
        found = _one_of_each_pattern(corners, normals)[:, :_MIRRORED]
        first, columns = found.shape[1], np.arange(_SWAPS)
        if first < 2:
            return found[:normals, :0]
        for _ in range(_SWAP_ROUNDS):
            count = found.shape[1]
            trials = found[:, rng.integers(count, size=_SWAPS)]
            here = (np.abs(trials[:normals]) * rng.random((normals, _SWAPS))).argmax(axis=0)
            there = rng.integers(*(np.searchsorted(block, block[here], end) for end in _ENDS))
            trials[[here, there], columns] = trials[[there, here], columns]
            trials = trials[:, fails(self._margin.at(trials, power_w))]
            found = _one_of_each_pattern(np.hstack([found, trials]), normals)
            found = found[:, : first + _MOST_MIRRORS]
            if found.shape[1] in (count, first + _MOST_MIRRORS):
                break
        return found[:normals, first:]

    def _relax(self, draws: Array, power_w: float) -> None:
        """Bring draws nearer to the median gains, in place, as long as they still fail."""
        rng, count = self._rng, draws.shape[1]
        normals = draws[: self._margin.normals]

        def attempt(moved: Array) -> Mask:
            trial = np.vstack([moved, draws[len(normals) :]])
            still = fails(self._margin.at(trial, power_w))
            normals[...] = np.where(still, moved, normals)
            return still

        attempt(normals * (np.abs(normals) > 2))
        attempt(np.minimum(normals, 0))
        for _ in range(_PRUNINGS):
            attempt(normals * (self._some_rows(count) ^ (rng.random(count) < 0.7)))
        for halving in range(_HALVINGS):
            attempt(normals * 0.5**0.5**halving)
        for _ in range(_TRADES):
            attempt(normals * np.where(self._some_rows(count), rng.uniform(0.5, 1, count), 1))


def _one_of_each_pattern(draws: Array, normals: int) -> Array:
    """The first of each set of draws that fade, and boost, the same gains."""
    patterns = np.sin(np.arange(1.0, normals + 1) ** 2) @ np.sign(draws[:normals])
    return draws[:, np.sort(np.unique(patterns.round(9), return_index=True)[1])]


def _squared_norm(normals: Array) -> Array:
    return np.einsum("ij,ij->j", normals, normals)


def _natural_sets(margin: Margins, rng: np.random.Generator) -> Mask:
    """Columns that pick out each normal, each row and column of an array, each array, and all."""
    sets = {tuple(range(margin.normals))}
    for block in itertools.chain(*margin.blocks()):
        members = block.ravel().tolist()
        sets |= {tuple(members), *((row,) for row in members)}
        for axis in range(block.ndim):
            sets |= {tuple(part.flat) for part in np.moveaxis(block, axis, 0)[..., None]}
    ordered = sorted(sorted(sets), key=lambda rows: (-len(rows), rng.random()))[:_MOST_SETS]
    chosen = np.zeros((margin.normals, len(ordered)), bool)
    for column, rows in enumerate(reversed(ordered)):
        chosen[rows, column] = True
    return chosen
