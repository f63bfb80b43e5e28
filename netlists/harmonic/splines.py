"""Cubic splines through samples on a grid, in the form that `kernels.look_up` takes.

The kernel needs each B-spline as a polynomial on each interval, and the fit is made with the same
ones. Axis 0 has a corner at zero, where a MOSFET's ends swap roles.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_banded


def _knots(grid: np.ndarray) -> np.ndarray:
    """With not-a-knot ends."""
    return np.concatenate([[grid[0]] * 4, grid[2:-2], [grid[-1]] * 4])


def _polynomials(knots: np.ndarray) -> np.ndarray:
    """Shape (intervals, four B-splines, powers of the way from its edge): de Boor's recurrence."""
    around = np.lib.stride_tricks.sliding_window_view(knots[1:-1], 6)
    around = (around - around[:, 2:3])[:, :, None]
    found = np.zeros((len(around), 4, 4))
    found[:, 0, 0] = 1
    for degree in (1, 2, 3):
        left, right = around[:, 3 - degree : 3], around[:, 3 : 3 + degree]
        shares = found[:, :degree] / np.where(right > left, right - left, 1)
        raised = np.roll(shares, 1, axis=2)
        found[:, :degree] = right * shares - raised
        found[:, 1 : degree + 1] += raised - left * shares
    return found


def _basis(knots: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which four B-splines count at each point, and their values there."""
    first = np.searchsorted(knots[4:-4], points, side="right")
    powers = np.vander(points - knots[first + 3], 4, increasing=True)
    return first[:, None] + np.arange(4), np.einsum(
        "nip,np->ni", _polynomials(knots)[first], powers
    )


def _fit(grid: np.ndarray, values: np.ndarray, has_corner: bool) -> tuple[np.ndarray, np.ndarray]:
    """Knots, and coefficients for each column of `values`."""
    if has_corner:
        zero = int(np.abs(grid).argmin())
        low, high = (_fit(grid[s], values[s], False) for s in (np.s_[: zero + 1], np.s_[zero:]))
        return np.append(low[0], high[0][4:]), np.vstack([low[1], high[1]])
    columns, weights = _basis(knots := _knots(grid), grid)
    bands = np.zeros((7, len(grid)))
    bands[3 + np.arange(len(grid))[:, None] - columns, columns] = weights
    return knots, solve_banded((3, 3), bands, values, check_finite=False)


def _along(
    grid: np.ndarray, values: np.ndarray, axis: int, points: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The knots of one axis, and the coefficients along it or else the values at `points`."""
    values = np.moveaxis(values, axis, 0)
    lines = values.reshape(len(grid), -1)
    # For very many lines, a product with the result for unit vectors is several times as fast.
    is_many = lines.shape[1] > 2 * len(grid)
    knots, found = _fit(grid, np.eye(len(grid)) if is_many else lines, axis == 0)
    if points is not None:
        columns, weights = _basis(knots, points)
        found = np.einsum("ni,nil->nl", weights, found[columns])
    found = found @ lines if is_many else found
    return knots, np.moveaxis(found.reshape(-1, *values.shape[1:]), 0, axis)


def resampled(grid: np.ndarray, values: np.ndarray, axis: int, points: np.ndarray) -> np.ndarray:
    """`values` at other points along one axis."""
    return _along(grid, values, axis, points)[1]


def spline(axes: Sequence[np.ndarray], values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots and the coefficients. There are always three axes; an unused one has one entry.

    A row of the knots has the intervals' edges in its first 17th, and then their `_polynomials`.
    """
    room = max(map(len, axes))
    packed = np.zeros((3, 17 * room))
    for axis, grid in enumerate(axes):
        knots, values = _along(grid, values, axis)
        polynomials = _polynomials(knots).ravel()
        packed[axis, : len(knots) - 6] = knots[3:-3]
        packed[axis, room : room + len(polynomials)] = polynomials
    shape = (*values.shape[: len(axes)], 1, 1)[:3]
    return packed, np.ascontiguousarray(values.reshape(*shape, -1))
