"""Kriging: a smooth response between the points at which it is known, and where it is least sure.

With distances well under the length of its Gaussian kernel, it acts as a polynomial that takes
terms in the order of their size. So a direction that is short costs few points.
"""

import numpy as np

from cosim.search.ranges import Array

_NOISE = 1e-4
"""Of a known value, as a share of what the response does over the kernel's length of 1."""


def _kernel(one: Array, other: Array) -> Array:
    squares = (one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T
    return np.exp(-squares / 2)


def _whitened(known: Array, wanted: Array) -> tuple[np.ndarray, np.ndarray]:
    """The Cholesky factor of the known points' kernel, and the wanted ones in its terms."""
    lower = np.linalg.cholesky(_kernel(known, known) + _NOISE**2 * np.eye(len(known)))
    return lower, np.linalg.solve(lower, _kernel(known, wanted))


def predicted(known: Array, values: Array, wanted: Array) -> Array:
    """The rows of `values` at the points `wanted`. Points have the shape (count, coordinates)."""
    lower, basis = _whitened(known, wanted)
    return basis.T @ np.linalg.solve(lower, values)


def least_sure(known: Array, wanted: Array, most: int, down_to: float = 0.0) -> list[int]:
    """The points of `wanted` to learn next, each the least sure once those before it are known.

    It stops early where no standard deviation is above `down_to`.
    """
    basis, chosen = _whitened(known, wanted)[1], list[int]()
    variance = 1 - (basis**2).sum(axis=0)
    while len(chosen) < min(most, len(wanted)) and variance.max() > down_to**2 - 1e-12:
        chosen.append(at := int(variance.argmax()))
        row = _kernel(wanted[[at]], wanted)[0] - basis[:, at] @ basis
        basis = np.vstack([basis, row / np.sqrt(max(variance[at], 0) + _NOISE**2)])
        variance -= basis[-1] ** 2
        variance[at] = -np.inf
    return chosen
