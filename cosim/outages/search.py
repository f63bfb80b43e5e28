"""The input power that a target outage needs, and the floor under which no power takes it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import scipy  # It imports `optimize` on first use, which a cached sweep never comes to.
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Curve = Callable[[Array], Array]
"""Outage against the mean input power in dBm."""
Cause = Literal["interference", "starved", "falls", "saturates", "estimation"]

HIGHEST_SEARCHED_DBM = 40.0
BEYOND_CURVE = 1e-6
"""The share of blocks that may pass a simulated curve's end unheeded."""
NO_FLOOR_BELOW = 1e-80
DEEPEST_FLOOR = 1e-9
"""Where outage is sampled, a floor is looked for down to this."""
_SCAN_STEP_DB = 1.0
_TOLERANCE_DB = 1e-4
_AROUND_DB = np.array([-0.02, 0, 0.02])


def _joined(grid: Array, outage: Array, more_grid: Array, more: Array) -> tuple[Array, Array]:
    order = np.argsort(both := np.append(grid, more_grid))
    return both[order], np.append(outage, more)[order]


@dataclass(frozen=True, kw_only=True)
class Floor:
    """An outage floor: the least outage that any input power gives.

    Where outage is sampled, floors are looked for down to 1e-9.

    Attributes
    ----------
    cause : {"interference", "starved", "falls", "saturates", "estimation"}
        In that order: interference grows with the signal; the harvest never suffices; the
        harvester's output falls at high power; its output levels off; or the channel estimate's
        error does not vanish.
    outage : float
        The outage probability at the floor.
    input_dbm : float
        The mean input power at which outage is least, in dBm.
    """

    cause: Cause
    outage: float
    input_dbm: float

    def because(self, cause: Cause) -> Self:
        """The same floor with another cause.

        :meta private:
        """
        return replace(self, cause=cause)


@dataclass(frozen=True)
class OutageSearch:
    """The search for the input powers at which one user meets a target outage.

    It scans in steps of 1 dB and then finds each root, so its results do not depend on a sweep's
    steps.

    Attributes
    ----------
    curve : callable
        The outage against an array of mean input powers in dBm.
    lowest_dbm, highest_dbm : float
        The ends of the search, in dBm.
    marks_dbm : sequence of float
        Powers that the scan must not step over.
    known : tuple of (sequence of float, sequence of float)
        Powers in dBm and the outage there, which replace the scan's steps near them.
    """

    curve: Curve
    lowest_dbm: float
    highest_dbm: float
    marks_dbm: Sequence[float] = ()
    known: tuple[ArrayLike, ArrayLike] = ((), ())

    def _log_at(self, input_dbm: float) -> float:
        return math.log(max(float(self.curve(np.array([input_dbm]))[0]), 1e-300))

    @functools.cached_property
    def _steps(self) -> tuple[Array, Array]:
        known_dbm, known = np.asarray(self.known, dtype=float)
        grid = np.arange(self.highest_dbm, self.lowest_dbm, -_SCAN_STEP_DB)
        grid = grid[(np.abs(grid[:, None] - known_dbm) > _SCAN_STEP_DB / 2).all(axis=1)]
        grid = np.setdiff1d(
            np.append(grid, np.minimum(self.marks_dbm, self.highest_dbm)), known_dbm
        )
        return _joined(known_dbm, known, grid, self.curve(grid) if len(grid) else grid)

    @functools.cached_property
    def _minimum(self) -> Callable[[float, float], tuple[float, float]]:
        @functools.cache
        def between(*bounds: float) -> tuple[float, float]:
            best = scipy.optimize.minimize_scalar(
                self._log_at, bounds=bounds, options={"xatol": 0.01}
            )
            return best.x, math.exp(best.fun)

        return between

    def _scan(self, above: float = NO_FLOOR_BELOW) -> tuple[Array, Array]:
        """Outage on a grid, with the minima put in of those dips that stay `above` an outage."""
        grid, outage = self._steps
        before, here, after = outage[:-2], outage[1:-1], outage[2:]
        dips = (here <= np.minimum(before, after)) & (here < 0.99 * np.maximum(before, after))
        found = [self._minimum(grid[i], grid[i + 2]) for i in np.flatnonzero(dips & (here > above))]
        return _joined(grid, outage, *np.reshape(found, (-1, 2)).T)

    def window_dbm(self, target: float) -> tuple[float, float]:
        """Return the span of input powers over which a target is met.

        Parameters
        ----------
        target : float
            The outage probability to meet.

        Returns
        -------
        first_dbm, last_dbm : float
            The least power that meets it, and the next at which it is lost again. Either is NaN if
            the search does not come to it.
        """
        grid, outage = self._scan(target)
        edges = [float(grid[0])] * bool(outage[0] <= target)
        for i in np.flatnonzero(np.diff(outage <= target))[: 2 - len(edges)]:
            near = slice(max(i - 1, 0), i + 3)
            edge = self._interpolated_root(grid[near], outage[near], target)
            is_found = grid[i] - _TOLERANCE_DB <= edge <= grid[i + 1] + _TOLERANCE_DB
            edges.append(edge if is_found else self._root(grid[i], grid[i + 1], target))
        first, last, *_ = *edges, math.nan, math.nan
        return first, last

    def interval_dbm(self, target: float) -> tuple[float, float]:
        """Return the 95 % interval of the least input power that meets a target.

        Parameters
        ----------
        target : float
            The outage probability to meet.

        Returns
        -------
        low_dbm, high_dbm : float
            They are equal where the outage is exact.
        """
        return (self.window_dbm(target)[0],) * 2

    def _interpolated_root(self, grid: Array, outage: Array, target: float) -> float:
        """From one more call of the curve; NaN unless it is smooth enough for that to do."""
        with np.errstate(all="ignore"):
            misses = np.log(outage / target)
            weights = (1 / (1 - misses[:, None] / misses)).prod(
                1, where=~np.eye(len(grid), dtype=bool)
            )
            if not grid[0] <= (guess_dbm := grid @ weights) <= grid[-1]:
                return math.nan
            low, middle, high = np.log(self.curve(guess_dbm + _AROUND_DB) / target)
            slope, bend = (high - low) / (2 * _AROUND_DB[-1]), low - 2 * middle + high
            is_straight = low * high < 0 and abs(bend / slope) < _TOLERANCE_DB
            return float(guess_dbm - middle / slope) if is_straight else math.nan

    def _root(self, low_dbm: float, high_dbm: float, target: float) -> float:
        # A shade wider, since a grid point on the target itself may now round to the other side.
        ends = low_dbm - _TOLERANCE_DB, high_dbm + _TOLERANCE_DB
        miss = functools.cache(lambda input_dbm: self._log_at(input_dbm) - math.log(target))
        if miss(ends[0]) * miss(ends[1]) > 0:
            return min(ends, key=lambda end: abs(miss(end)))
        return float(scipy.optimize.brentq(miss, *ends, xtol=_TOLERANCE_DB))

    def least(self) -> Floor | None:
        """Return the least outage found as a `Floor`, or None if it is negligible.
        `OutageModel.floor` finds its cause."""
        grid, outage = self._scan()
        least = float(outage.min())
        if least < NO_FLOOR_BELOW:
            return None
        cause: Cause = "falls" if outage[-1] > 1.1 * least else "saturates"
        return Floor(cause=cause, outage=least, input_dbm=float(grid[outage.argmin()]))

    def has_levelled(self) -> bool:
        """Whether the last 5 dB of the search lower the outage by under a fifth."""
        grid, outage = self._scan()
        return bool(outage[-1] > 0.8 * np.interp(grid[-1] - 5, grid, outage))
