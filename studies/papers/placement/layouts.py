"""Families of layouts, easy and awkward, on which to try a placement method."""

from collections.abc import Callable

import numpy as np

from cosim.placement.bat import Floats
from link.checks import require_choice

Draw = Callable[[int, np.random.Generator], Floats]
"""Level positions (UAVs, 2), in units of the layout's size."""


def _clustered(count: int, rng: np.random.Generator) -> Floats:
    centres = rng.uniform(0, 1.3, (rng.integers(2, 6), 2))
    spread = rng.uniform(0.01, 0.12)
    return rng.choice(centres, count) + rng.normal(0, spread, (count, 2))


def _lopsided(count: int, rng: np.random.Generator) -> Floats:
    """A group, and a third as many stragglers far to one side."""
    points = rng.normal(0, rng.uniform(0.03, 0.15), (count, 2))
    stragglers = max(1, round(count / 4))
    points[:stragglers] += rng.uniform([1, -0.5], [3, 0.5], (stragglers, 2))
    return points


def _ring(count: int, rng: np.random.Generator) -> Floats:
    angles = rng.uniform(0, 2 * np.pi, count)
    return rng.uniform(0.4, 0.7) * np.column_stack([np.cos(angles), np.sin(angles)])


FAMILIES: dict[str, Draw] = {
    "uniform": lambda count, rng: rng.random((count, 2)),
    "clustered": _clustered,
    "lopsided": _lopsided,
    "collinear": lambda count, rng: rng.random((count, 1)) * rng.normal(0, 1.3, 2),
    "coincident": lambda count, rng: rng.choice(rng.random((rng.integers(1, 4), 2)), count),
    "ring": _ring,
    "far-flung": lambda count, rng: rng.random((count, 2)) * 10 ** rng.uniform(0.4, 1.5),
    "offset": lambda count, rng: rng.random((count, 2)) + np.array([500, 5000]),
}


def draw_layout(
    family: str, count: int, rng: np.random.Generator, *, size_m: float = 1000, level: bool = True
) -> Floats:
    """Positions (count, 3): 100 m high if `level`, and else up to `size_m` / 4 above that."""
    require_choice(FAMILIES, family=family)
    points = size_m * FAMILIES[family](count, rng)
    heights = np.full(count, 100.0) if level else 100 + rng.uniform(0, size_m / 4, count)
    same = np.unique(points, axis=0, return_inverse=True)[1]  # Coincident UAVs stay so.
    return np.column_stack([points, heights[same]])
