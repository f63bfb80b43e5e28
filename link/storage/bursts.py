"""Failures that come in bursts: their lengths, and an interval that allows for them."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from link.kernels import kernel
from link.outage.estimate import clopper_pearson

BATCHES = 20
LENGTHS = np.unique(np.ceil(2 ** (np.arange(280) / 8)).astype(np.int64))
"""The shortest burst in each bin: every length up to 13, and then eight bins an octave."""
_FEW_BURSTS = 30
Counts = NDArray[np.int64]


@kernel
def _count(failed: NDArray[np.bool_], running: int, counts: Counts) -> tuple[int, int]:
    """Add the bursts that end to `counts`. Returns the one still running, and the longest."""
    ended, found = np.empty(len(failed) + 1, np.int64), 0
    for fails in failed:
        ended[found] = running
        found += (running > 0) & (not fails)
        running = (running + 1) * fails
    longest = running
    for length in ended[:found]:
        counts[length - 1 if length < 12 else np.searchsorted(LENGTHS, length, "right") - 1] += 1
        longest = max(longest, length)
    return running, longest


class Failures:
    """A tally of `slots` outcomes, which arrive in order, in memory that does not grow."""

    def __init__(self, slots: int) -> None:
        self.slots, self.longest = slots, 0
        self._edges = np.linspace(0, slots, BATCHES + 1).round().astype(np.int64)
        self._batches, self._ended = np.zeros(BATCHES, np.int64), np.zeros(len(LENGTHS), np.int64)
        self._seen = self._running = 0

    def add(self, failed: NDArray[np.bool_]) -> None:
        edges = (self._edges - self._seen).clip(0, len(failed))
        for batch in np.flatnonzero(np.diff(edges)):
            self._batches[batch] += np.count_nonzero(failed[edges[batch] : edges[batch + 1]])
        self._running, longest = _count(failed, self._running, self._ended)
        self._seen, self.longest = self._seen + len(failed), max(self.longest, longest)

    @property
    def outage(self) -> float:
        return int(self._batches.sum()) / self.slots

    @property
    def bursts(self) -> Counts:
        """How many fall in each bin of `LENGTHS`. One that the run's end cuts short counts too."""
        bins = np.arange(1, len(LENGTHS) + 1)
        return self._ended + (bins == np.searchsorted(LENGTHS, self._running, "right"))

    @property
    def mean_burst(self) -> float:
        """In slots; NaN if there was none."""
        return self._batches.sum() / count if (count := self.bursts.sum()) else np.nan

    def interval(
        self, coherent_slots: float, confidence: float = 0.95, *, episode_slots: float = 0
    ) -> tuple[float, float]:
        """Clopper and Pearson's, for as many independent slots as would give the batches' spread.

        A few bursts say little about that spread, and so do batches shorter than `coherent_slots`,
        which then count as one at most. Nor does it show rare episodes, which fail `episode_slots`
        on average, exponentially spread.
        """
        sizes = np.diff(self._edges)
        few = self.bursts.sum() < _FEW_BURSTS or sizes[0] < coherent_slots
        worth = self.slots / max(coherent_slots if few else 1, 2 * episode_slots)
        return batch_interval(self._batches, sizes, worth, confidence)[1:]


def batch_interval(
    failures: np.ndarray, sizes: np.ndarray, worth: float, confidence: float = 0.95
) -> tuple[float, float, float]:
    """The share that failed in `BATCHES` batches, and the interval of at most `worth` trials."""
    outage = min(float(failures.sum() / sizes.sum()), 1.0)
    if 0 < outage < 1 and (
        variance := np.sum((failures - outage * sizes) ** 2) / float(sizes.sum()) ** 2
    ):
        level = (1 + confidence) / 2
        doubt = (stdtrit(BATCHES - 1, level) / ndtri(level)) ** 2 * BATCHES / (BATCHES - 1)
        worth = min(worth, outage * (1 - outage) / (variance * doubt))
    counts = np.array([outage, 1 - outage]) * worth
    low, high = clopper_pearson(counts[0], counts[1], confidence)
    return outage, float(low), float(high)


class Drawdown:
    """How far a store falls below its highest level so far, which tells how it would run dry."""

    def __init__(self) -> None:
        self._peak, self._lowest, self._deepest = 0.0, np.inf, 0.0
        self._sums, self._slots = np.zeros(2), 0

    def add(self, levels: NDArray[np.float64]) -> None:
        depths = np.maximum(np.maximum.accumulate(levels), self._peak) - levels
        self._peak, self._lowest = depths[-1] + levels[-1], min(self._lowest, levels.min())
        self._deepest = max(self._deepest, depths.max())
        self._sums += depths.sum(), levels.sum()
        self._slots += len(levels)

    @property
    def shortfall(self) -> float:
        """What is missed in a dry spell; 0 if the store stayed far from one.

        A random walk that passes a level goes on by as much as its mean distance from the barrier
        that it keeps to.
        """
        return float(self._sums.min() / self._slots) if self._lowest < self._deepest else 0.0
