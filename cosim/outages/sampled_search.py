"""The input power that a target needs, where outage is known only by sampling."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cosim.outages.search import DEEPEST_FLOOR, Array, Cause, Floor, OutageSearch
from link.outage.estimate import Estimate

_SCAN_STEP_DB = 3.0
_SCAN_PRECISION = 0.4
_SCAN_BELOW_TARGET = 10.0
_FINEST_DB = 0.01
_STRAIGHT_OVER = 4.0
"""Between two outages within this ratio, the logarithm of outage is taken as straight in dB."""
_INNER_POINTS = 3


@dataclass(frozen=True, kw_only=True)
class SampledSearch(OutageSearch):
    """A rough scan brackets each crossing, and precise estimates then close in on it."""

    sample: Callable[[Array, float, float], Estimate]
    """Outage at some powers in dBm, to a precision, and down to a lowest value."""
    precision: float
    _scans: dict[float, Estimate] = field(default_factory=dict)
    _edges: dict[float, list[Array]] = field(default_factory=dict)

    @property
    def _grid(self) -> Array:
        grid = np.arange(self.highest_dbm, self.lowest_dbm, -_SCAN_STEP_DB)
        return np.unique(np.append(grid, np.minimum(self.marks_dbm, self.highest_dbm)))

    def _scan_to(self, lowest: float) -> Estimate:
        if min(self._scans, default=1.0) > lowest:
            self._scans[lowest] = self.sample(self._grid, _SCAN_PRECISION, lowest)
        return self._scans[min(self._scans)]

    def _crossings(self, target: float) -> list[Array]:
        """The first two powers at which outage passes `target`, each with its interval's ends."""
        if target in self._edges:
            return self._edges[target]
        grid, scan = self._grid, self._scan_to(target / _SCAN_BELOW_TARGET)
        outage = scan.value.copy()
        if (unsure := (scan.low <= target) & (target <= scan.high) & (outage > 0)).any():
            outage[unsure] = self._precisely(grid[unsure], target).value
        meets = outage <= target
        # A target that is met where the search starts may be met anywhere below.
        edges = [np.array([grid[0], math.nan, grid[0]])] * bool(meets[0])
        # On a floor at the target itself, noise alone crosses it again.
        is_lost = np.maximum.accumulate(meets) & (scan.low > target) & ~meets
        if not meets[0] and meets.any():
            first = meets.argmax()
            edges.append(self._crossing(grid[first - 1], grid[first], target))
        if is_lost.any():
            last = np.flatnonzero(meets[: is_lost.argmax()])[-1]
            edges.append(self._crossing(grid[last + 1], grid[last], target))
        if edges and scan.high.min() > target:
            # A run that saw no failure may still be too short to show that the target is met.
            best_dbm = grid[[len(grid) - 1 - outage[::-1].argmin()]]
            if self._precisely(best_dbm, target).high[0] > target:
                edges[0][2] = math.nan
        self._edges[target] = edges
        return edges

    def _precisely(self, input_dbm: Array, target: float) -> Estimate:
        return self.sample(input_dbm, self.precision, target / _SCAN_BELOW_TARGET)

    def _crossing(self, failing_dbm: float, meeting_dbm: float, target: float) -> Array:
        """Between a power that misses `target` and one that meets it, which may be the lower."""
        while True:
            input_dbm = np.linspace(failing_dbm, meeting_dbm, _INNER_POINTS + 2)
            found = self._precisely(input_dbm, target)
            meets = np.r_[False, found.value[1:-1] <= target, True]
            pair = meets.argmax() - np.array([1, 0])
            (failing_dbm, meeting_dbm), (higher, lower) = input_dbm[pair], found.value[pair]
            if higher < _STRAIGHT_OVER * lower or abs(meeting_dbm - failing_dbm) < _FINEST_DB:
                break
        # A line through all the points about the target averages their errors.
        about = np.abs(np.log(np.maximum(found.value, 1e-300) / target)) < math.log(_STRAIGHT_OVER)
        if about.sum() < 2 or not np.ptp(found.value[about]):
            return np.array([meeting_dbm, *sorted([failing_dbm, meeting_dbm])])
        slope, offset = np.polyfit(input_dbm[about], np.log(found.value[about] / target), 1)
        reach = sorted([input_dbm[0], input_dbm[-1]])
        root_dbm = float(np.clip(-offset / slope, *reach))
        # The powers of one call may share their draws, so their errors do not average out.
        error = np.log(found.high[about] / found.value[about]).mean()
        half_db = error / abs(slope)
        return np.array([root_dbm, root_dbm - half_db, root_dbm + half_db])

    def window_dbm(self, target: float) -> tuple[float, float]:
        first, last, *_ = *(float(edge[0]) for edge in self._crossings(target)), math.nan, math.nan
        return first, last

    def interval_dbm(self, target: float) -> tuple[float, float]:
        edges = self._crossings(target)
        return (float(edges[0][1]), float(edges[0][2])) if edges else (math.nan, math.nan)

    def least(self) -> Floor | None:
        grid, scan = self._grid, self._scan_to(DEEPEST_FLOOR)
        if scan.value.min() < DEEPEST_FLOOR:
            return None
        # The least of many noisy values is too low, so it is estimated afresh.
        is_falling = scan.low[-1] > _STRAIGHT_OVER**0.5 * scan.high.min()
        at_dbm = grid[[int(scan.value.argmin()) if is_falling else -1]]
        cause: Cause = "falls" if is_falling else "saturates"
        outage = float(self.sample(at_dbm, self.precision, DEEPEST_FLOOR / 10).value[0])
        return Floor(cause=cause, outage=outage, input_dbm=float(at_dbm[0])) if outage else None

    def has_levelled(self) -> bool:
        input_dbm = self.highest_dbm - np.array([6.0, 0.0])
        before, last = self.sample(input_dbm, min(self.precision, 0.1), DEEPEST_FLOOR / 10).value
        return bool(last > 0.7 * before)
