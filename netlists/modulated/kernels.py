"""C dV/dt = I(P(t), V) - I_load(V), compiled, on a lattice of I that may have holes.

I is bicubic, so its mean over any samples of P is one weighted sum of the lattice's rows. A time
step is such a sum: `weights[step]`, from the row `firsts[step]` on.
"""

import math

import numpy as np
from numba import njit

from netlists.compiling import compiled

DONE, HOLE, STUCK = range(3)
_MOST_ITERATIONS = 300
_MERGED = 1e-11
_compiled = compiled(error_model="numpy")


@_compiled
def weigh(rows: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """`firsts` and `weights` for places `rows`, shared out in turn among `steps` steps.

    Rows go on below 0 as their mirror image about -1/2, since I is even in the amplitude.
    """
    alone = steps == len(rows)
    firsts = np.zeros(steps, np.int32)
    weights = np.zeros((steps, 4 if alone else int(rows.max()) + 3))
    for n, row in enumerate(rows):
        top, step = math.floor(row) - 1, n * steps // len(rows)
        if alone:
            firsts[step] = max(top, 0)
        x, a, b, c = row - top, row - top - 1, row - top - 2, row - top - 3
        for k, weight in enumerate((-a * b * c / 6, x * b * c / 2, -x * a * c / 2, x * a * b / 6)):
            weights[step, max(top + k, -1 - top - k) - firsts[step]] += weight * steps / len(rows)
    return firsts, weights


@njit(inline="always")
def _look_up(
    nodes: np.ndarray, first: int, weights: np.ndarray, step: int, column: float
) -> tuple[float, float]:
    """A step's value at a column, and its slope."""
    left = max(int(column) - 1, 0)
    y0 = y1 = y2 = y3 = 0.0
    for k in range(weights.shape[1]):
        weight = weights[step, k]
        if weight:
            y0 += weight * nodes[first + k, left]
            y1 += weight * nodes[first + k, left + 1]
            y2 += weight * nodes[first + k, left + 2]
            y3 += weight * nodes[first + k, left + 3]
    x, third = column - left, (y3 - 3 * y2 + 3 * y1 - y0) / 6
    inner = (y2 - 2 * y1 + y0) / 2 + (x - 2) * third
    middle = y1 - y0 + (x - 1) * inner
    return y0 + x * middle, middle + x * (inner + (x - 1) * third)


@_compiled
def look_up(
    nodes: np.ndarray, firsts: np.ndarray, weights: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Each step's value at its own column; NaN at a hole."""
    values = np.empty(len(firsts))
    for n in range(len(firsts)):
        values[n] = _look_up(nodes, firsts[n], weights, n, columns[n])[0]
    return values


@_compiled
def integrate(
    nodes_a: np.ndarray,
    load_a: np.ndarray,
    firsts: np.ndarray,
    weights: np.ndarray,
    column_step: float,
    rate_a: float,
    start: float,
    rise: float,
    first_step: int,
    path: np.ndarray,
    decays: np.ndarray,
) -> tuple[int, int, float]:
    """Fill `path` by second-order backward differences, from `start` after a step of `rise`.

    Voltages are in units of the lattice's scale, and v lies at the column asinh(v) / `column_step`.
    `load_a` is sampled evenly over the columns. `rate_a` charges the capacitor by one unit in a
    step. `decays` gets each step's length in time constants.

    It goes on from `first_step`, with `path` filled up to there. Where it meets what an earlier
    pass left in `path`, the rest of that stands.

    Returns `DONE`, `HOLE` or `STUCK`, with the step and the column at which it stopped.
    """
    per_column = (len(load_a) - 1) / nodes_a.shape[1]
    for n in range(max(first_step - 2, 0), first_step):
        start, rise = path[n], path[n] - start
    has_met = False
    for n in range(first_step, len(path)):
        v, low, high = max(start + min(rise, 0.1 * (1 + start)), 0.0), -np.inf, np.inf
        for _ in range(_MOST_ITERATIONS):
            root = math.sqrt(1 + v * v)
            column = math.log(v + root) / column_step
            if not column < nodes_a.shape[1] - 3:
                return STUCK, n, column
            current_a, slope_a = _look_up(nodes_a, firsts[n], weights, n, column)
            at = int(column * per_column)
            more_a = load_a[at + 1] - load_a[at]
            if math.isnan(current_a + more_a):
                return HOLE, n, column
            current_a -= load_a[at] + more_a * (column * per_column - at)
            conductance_a = max(more_a * per_column - slope_a, 0.0) / (column_step * root)
            surplus_a = current_a - rate_a * (1.5 * (v - start) - 0.5 * rise)
            low, high = (v, high) if surplus_a > 0 else (low, v)
            reach, stiffness_a = 0.1 * root, 1.5 * rate_a + conductance_a
            change = min(max(surplus_a / stiffness_a, -reach, -v), reach)
            v += change
            # What Newton's step leaves is its square, times the conductance's share of the slope.
            if abs(change) < reach and change**2 * conductance_a < 1e-6 * reach**2 * stiffness_a:
                break
            if not low < v < high:
                v = (low + high) / 2
                if high - low < 1e-6 * reach:
                    break
        else:
            return STUCK, n, column
        meets = abs(v - path[n]) < _MERGED * (1 + v)
        if meets and has_met:
            break
        start, rise, has_met = v, v - start, meets
        path[n], decays[n] = v, conductance_a / rate_a
    return DONE, 0, 0.0
