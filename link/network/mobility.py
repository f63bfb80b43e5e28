"""How UAVs move. Each model gives tracks of shape (steps, UAVs, 3), in metres.

They fly in the box from `low_m` to `high_m`, both (x, y, z). Where the two heights are equal, the
flight is two-dimensional.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_count, require_positive, require_within
from link.errors import InputError
from link.network.model import MOST_UAVS, Array

MOST_POINTS = 10_000_000


def _box(
    count: int, steps: int, step_s: float, low_m: ArrayLike, high_m: ArrayLike
) -> tuple[Array, Array]:
    """The box's lowest corner and its size."""
    require_count(MOST_UAVS, count=count)
    require_count(MOST_POINTS // count, steps=steps)
    require_positive(step_s=step_s)
    low, high = np.asarray(low_m, dtype=float), np.asarray(high_m, dtype=float)
    if not (low.shape == high.shape == (3,) and np.isfinite([low, high]).all()):
        raise InputError(f"low_m and high_m must be finite (x, y, z), got {low} and {high}")
    if np.any(high < low) or np.all(high == low):
        raise InputError(f"high_m must lie beyond low_m, got {high} and {low}")
    return low, high - low


def random_waypoint(
    count: int,
    steps: int,
    *,
    rng: np.random.Generator,
    step_s: float = 1.0,
    low_m: ArrayLike = (0, 0, 100),
    high_m: ArrayLike = (1000, 1000, 100),
    speed_m_s: float | tuple[float, float] = (5.0, 20.0),
    pause_s: float = 0.0,
) -> Array:
    """Draw UAV tracks from the random waypoint model.

    Each UAV flies straight to a uniformly drawn point, pauses, and repeats. The tracks begin in the
    steady state, so neither the density nor the mean speed drifts with time.

    Parameters
    ----------
    count : int
        The number of UAVs.
    steps : int
        The number of instants.
    rng : numpy.random.Generator
        The source of the random draws.
    step_s : float, default 1
        The time between instants.
    low_m, high_m : array_like, shape (3,), default (0, 0, 100) and (1000, 1000, 100)
        The corners of the box in which they fly. Equal heights make the flight two-dimensional.
    speed_m_s : float or pair of float, default (5, 20)
        The speed, or the limits between which each leg's speed is drawn uniformly.
    pause_s : float, default 0
        The pause at each waypoint.

    Returns
    -------
    ndarray, shape (steps, count, 3)
        The positions, in metres.
    """
    low, size = _box(count, steps, step_s, low_m, high_m)
    slowest, fastest = np.broadcast_to(speed_m_s, 2).tolist()
    require_positive(speed_m_s=slowest)
    require_within(slowest, np.inf, speed_m_s=fastest)
    require_within(0, np.inf, pause_s=pause_s)
    times_s = step_s * np.arange(steps)
    diagonal_m = float(np.linalg.norm(size))
    if times_s[-1] * count > MOST_POINTS * (diagonal_m / fastest + pause_s):
        raise InputError("the box is too small for so long a flight: it needs too many waypoints")

    def leg(start: Array) -> tuple[Array, float]:
        end = size * rng.random(3)
        return end, float(np.linalg.norm(end - start)) / rng.uniform(slowest, fastest)

    def track() -> Array:
        # A moment falls in a leg with a chance proportional to the leg's duration.
        while True:
            start = size * rng.random(3)
            end, flight_s = leg(start)
            elapsed_s = rng.uniform(0, diagonal_m / slowest + pause_s)
            if elapsed_s < flight_s + pause_s:
                break
        points, arrivals_s = [start], [-elapsed_s]
        while arrivals_s[-1] <= times_s[-1]:
            points += [end, end]
            arrivals_s += [arrivals_s[-1] + flight_s, arrivals_s[-1] + flight_s + pause_s]
            end, flight_s = leg(end)
        return np.transpose([np.interp(times_s, arrivals_s, x) for x in np.transpose(points)])

    return low + np.stack([track() for _ in range(count)], axis=1)


def gauss_markov(
    count: int,
    steps: int,
    *,
    rng: np.random.Generator,
    step_s: float = 1.0,
    low_m: ArrayLike = (0, 0, 100),
    high_m: ArrayLike = (1000, 1000, 100),
    speed_m_s: float = 12.0,
    speed_deviation_m_s: float = 3.0,
    heading_deviation_rad: float = 0.8,
    pitch_deviation_rad: float = 0.15,
    memory_s: float = 10.0,
) -> Array:
    r"""Draw UAV tracks from the Gauss-Markov mobility model.

    Speed, heading and pitch each deviate from their means by a stationary process with the
    autocorrelation :math:`e^{-t/\tau}`. Mean headings are uniform, the mean pitch is level, and
    UAVs rebound from the walls of the box.

    Parameters
    ----------
    count : int
        The number of UAVs.
    steps : int
        The number of instants.
    rng : numpy.random.Generator
        The source of the random draws.
    step_s : float, default 1
        The time between instants.
    low_m, high_m : array_like, shape (3,), default (0, 0, 100) and (1000, 1000, 100)
        The corners of the box in which they fly. Equal heights make the flight two-dimensional.
    speed_m_s, speed_deviation_m_s : float, default 12 and 3
        The mean and the standard deviation of the speed, which is held at 0 or above.
    heading_deviation_rad, pitch_deviation_rad : float, default 0.8 and 0.15
        The standard deviations of the heading and the pitch.
    memory_s : float, default 10
        The correlation time :math:`\tau`.

    Returns
    -------
    ndarray, shape (steps, count, 3)
        The positions, in metres.
    """
    low, size = _box(count, steps, step_s, low_m, high_m)
    require_positive(memory_s=memory_s)
    require_within(
        0,
        np.inf,
        speed_m_s=speed_m_s,
        speed_deviation_m_s=speed_deviation_m_s,
        heading_deviation_rad=heading_deviation_rad,
        pitch_deviation_rad=pitch_deviation_rad,
    )
    start, bearing = size * rng.random((count, 3)), rng.uniform(0, 2 * np.pi, count)
    kept = np.exp(-step_s / memory_s)
    wander = rng.standard_normal((steps, 3, count))
    for step in range(1, steps):
        wander[step] = kept * wander[step - 1] + np.sqrt(1 - kept**2) * wander[step]
    speed = np.maximum(speed_m_s + speed_deviation_m_s * wander[:, 0], 0)
    heading = bearing + heading_deviation_rad * wander[:, 1]
    pitch = pitch_deviation_rad * wander[:, 2] * (size[2] > 0)
    direction = [np.cos(heading) * np.cos(pitch), np.sin(heading) * np.cos(pitch), np.sin(pitch)]
    moves = step_s * speed[..., None] * np.stack(direction, axis=-1)
    free = start + np.cumsum(moves, axis=0) - moves
    # Folding a free flight into the box is the same as reflecting it at each wall.
    return low + size * (1 - np.abs(free / np.where(size > 0, size, 1) % 2 - 1))
