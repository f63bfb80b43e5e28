"""A lattice's periodic states, solved at every fourth voltage and wherever the current bends.

The columns are close enough for a breakdown. Elsewhere a quintic through far fewer is as good, and
its difference from a cubic says where that is.
"""

import contextlib
import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from netlists.harmonic.devices import NotApplicableError
from netlists.steady.bench import ConvergenceError

_STRIDES = (4, 2)
# Of the known columns in a quintic. Only one lies ahead, where no waveform goes and solvers fail.
_BEHIND, _AHEAD = 5, 1
_TOLERANCE = 3e-4
"""Of the current, plus what doubling the voltage would change it by."""


@functools.cache
def _weights(place: float, first: int, count: int) -> NDArray[np.float64]:
    """Lagrange's at `place`, for a polynomial through `count` of the known columns from `first`."""
    used = range(first, first + count)
    return np.array(
        [
            math.prod((place - b) / (a - b) for b in used if b != a) * (a in used)
            for a in range(_BEHIND + _AHEAD)
        ]
    )


class Columns:
    """`solve` gives the current and the stress at a row and a column.

    The columns are `step` apart in the logarithm of a high voltage. All are solved unless
    `interpolates`, which pays only where whole columns are asked for.
    """

    def __init__(
        self,
        solve: Callable[[int, int], tuple[float, float]],
        shape: tuple[int, int],
        step: float,
        interpolates: bool,
    ) -> None:
        self._solve, self._step = solve, step
        self._strides = _STRIDES if interpolates else ()
        self._values, self._made = np.full((2, *shape), np.nan), np.zeros(shape, bool)

    def at(self, rows: NDArray[np.intp], column: int) -> NDArray[np.float64]:
        """The currents over the stresses at rising `rows`; NaN where there is no periodic state."""
        missing = rows[~self._made[rows, column]]
        self._made[missing, column] = True
        for stride in self._strides:
            if missing.size and column % stride:
                missing = self._interpolate(missing, column, stride)
        for row in missing.tolist():
            with contextlib.suppress(ConvergenceError, NotApplicableError):
                self._values[:, row, column] = self._solve(row, column)
        return self._values[:, rows, column]

    def _interpolate(self, rows: NDArray[np.intp], column: int, stride: int) -> NDArray[np.intp]:
        """Fill the nodes that the columns `stride` apart settle, and return the other rows."""
        left, count = column // stride, _BEHIND + _AHEAD
        first = max(left + 1 - _BEHIND, 0)
        if (first + count) * stride > self._made.shape[1]:
            return rows
        known = np.stack([self.at(rows, (first + k) * stride) for k in range(count)], axis=-1)
        place, left = column / stride - first, left - first
        quintic, amps = known @ _weights(place, 0, count), known[0]
        cubic_a, quartic_a = (
            amps @ _weights(place, min(max(left - 1, 0), count - used), used) for used in (4, 5)
        )
        # At a knee the last two terms may cancel, so each counts by its size.
        error_a = np.abs(quintic[0] - quartic_a) + np.abs(quartic_a - cubic_a)
        rises_a = np.abs(np.diff(amps[:, max(left - 1, 0) : left + 2]))
        slope_a = rises_a.min(axis=1) / (stride * self._step)
        holds = error_a <= _TOLERANCE * (np.abs(quintic[0]) + slope_a)
        self._values[:, rows[holds], column] = quintic[:, holds]
        return rows[~holds]
