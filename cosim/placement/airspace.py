"""Where the relay may be: inside a box, within its reach, and clear of every UAV."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from cosim.errors import InputError
from cosim.placement.bat import Floats
from link.checks import require_positive, require_within
from link.kernels import inlined, kernel

_MARGIN_SHARE = 0.4
_SLACK_M = 1e-6  # More than the rounding of any coordinate that the network accepts.


@dataclass(frozen=True, eq=False)
class Airspace:
    """The region in which the relay may be, as `Limits.airspace` gives it.

    Attributes
    ----------
    uavs_m : ndarray, shape (UAVs, 3)
        The positions of the UAVs.
    lower_m, upper_m : ndarray, shape (3,)
        The corners of the allowed box, which may be infinite. Equal heights make the search
        two-dimensional.
    separation_m : float
        The least distance from any UAV.
    start_m : ndarray, shape (3,)
        Where the relay starts.
    reach_m : float
        How far it can fly from there.
    """

    uavs_m: Floats
    lower_m: Floats
    upper_m: Floats
    separation_m: float
    start_m: Floats = field(default_factory=lambda: np.zeros(3))
    reach_m: float = math.inf

    def bounds(self, range_m: float) -> tuple[Floats, Floats]:
        """Give the corners of the part worth searching, for a link that is dead at `range_m`.

        :meta private:
        """
        margin_m = _MARGIN_SHARE * range_m + 2 * self.separation_m
        held = self.uavs_m if self.reach_m == math.inf else np.vstack([self.uavs_m, self.start_m])
        corners = np.array([held.min(axis=0) - margin_m, held.max(axis=0) + margin_m])
        corners = np.clip(corners, self.start_m - self.reach_m, self.start_m + self.reach_m)
        lower, upper = np.clip(corners, self.lower_m, self.upper_m)
        return lower, upper

    def repair(self, points_m: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Move each of `points_m` (m, 3) to an allowed place near it, and say if one was found.

        :meta private:
        """
        points = np.array(points_m, dtype=float, order="C", ndmin=2)
        box = np.array([self.lower_m, self.upper_m, self.start_m], dtype=float)
        uavs = np.array(self.uavs_m.T, dtype=float, order="C")
        return points, _repair(points, uavs, box, float(self.separation_m), float(self.reach_m))

    def nearest(self, point_m: Floats) -> Floats | None:
        """Find an allowed position near a point, even in a crowd.

        Parameters
        ----------
        point_m : ndarray, shape (3,)
            The wanted position, in metres.

        Returns
        -------
        ndarray of shape (3,), or None
            The point itself if it is allowed, and None if no allowed position was found.
        """
        turns = np.arange(512)
        spiral = self.separation_m * turns / 16 * np.exp(2.4j * turns)
        points, allowed = self.repair(
            point_m + np.column_stack([spiral.real, spiral.imag, 0 * turns])
        )
        points = points[allowed]
        return points[np.linalg.norm(points - point_m, axis=1).argmin()] if len(points) else None


@inlined
def _square(points: Floats, row: int, x: float, y: float, z: float) -> float:
    return (points[row, 0] - x) ** 2 + (points[row, 1] - y) ** 2 + (points[row, 2] - z) ** 2


@inlined
def _push(points: Floats, row: int, uavs: Floats, uav: int, separation_m: float) -> None:
    """Level and straight away from a UAV, to the collision distance."""
    dx, dy = points[row, 0] - uavs[0, uav], points[row, 1] - uavs[1, uav]
    level = math.hypot(dx, dy)
    dx, dy = (dx / level, dy / level) if level > 0 else (1.0, 0.0)
    needed = math.sqrt(max(separation_m**2 - (points[row, 2] - uavs[2, uav]) ** 2, 0.0)) + _SLACK_M
    points[row, 0], points[row, 1] = uavs[0, uav] + dx * needed, uavs[1, uav] + dy * needed


@kernel
def _repair(
    points: Floats, uavs: Floats, box: Floats, separation_m: float, reach_m: float
) -> NDArray[np.bool_]:
    """`box` holds the lower corner, the upper one and the start."""
    allowed = np.zeros(len(points), np.bool_)
    for row in range(len(points)):
        for _ in range(4):
            for axis in range(3):
                points[row, axis] = min(max(points[row, axis], box[0, axis]), box[1, axis])
            flown = math.sqrt(_square(points, row, box[2, 0], box[2, 1], box[2, 2]))
            if flown > reach_m:
                share = max(reach_m - _SLACK_M, 0.0) / flown
                for axis in range(3):
                    points[row, axis] = box[2, axis] + (points[row, axis] - box[2, axis]) * share
                continue
            too_near = -1
            for uav in range(uavs.shape[1]):
                if _square(points, row, uavs[0, uav], uavs[1, uav], uavs[2, uav]) < separation_m**2:
                    too_near = uav
            if too_near < 0:
                allowed[row] = True
                break
            _push(points, row, uavs, too_near, separation_m)
    return allowed


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The constraints on a relay's position and flight, for `cosim.place`.

    Parameters
    ----------
    separation_m : float, default 5
        The collision distance, which is the nearest that the relay may come to a UAV.
    speed_m_s : float, default 20
        Its top speed.
    start_m : sequence of float, optional
        Its first (x, y) or (x, y, z). By default it starts at the UAVs' centroid or, on tracks, at
        its best place.
    within_s : float, default inf
        The time that it has to reach its place among stationary UAVs.
    area_m : sequence of float, optional
        The least x, greatest x, least y and greatest y. By default it may be anywhere.
    height_m : sequence of float, optional
        One height, which makes the search two-dimensional, or the lowest and the highest. By
        default it is the span of the UAVs' heights.
    """

    separation_m: float = 5.0
    speed_m_s: float = 20.0
    start_m: Sequence[float] | None = None
    within_s: float = math.inf
    area_m: Sequence[float] | None = None
    height_m: Sequence[float] | None = None

    def __post_init__(self) -> None:
        require_within(0, 1e6, separation_m=self.separation_m)
        require_positive(speed_m_s=self.speed_m_s, within_s=min(self.within_s, 1.0))
        for name, sizes, form in (
            ("start_m", (2, 3), "x,y or x,y,z"),
            ("area_m", (4,), "least x, greatest x, least y, greatest y"),
            ("height_m", (1, 2), "one height, or the lowest and then the highest"),
        ):
            if (given := getattr(self, name)) is None:
                continue
            values = np.array(given, dtype=float, ndmin=1)
            fits = values.ndim == 1 and len(values) in sizes and np.all(np.abs(values) < 1e8)
            if not fits or (name != "start_m" and np.any(values[1::2] < values[::2])):
                raise InputError(f"{name} must be {form}, got {values.tolist()}")

    def airspace(self, uavs_m: Floats) -> Airspace:
        """Give the region that these limits allow among some UAVs.

        Parameters
        ----------
        uavs_m : ndarray, shape (n, 3)
            The positions of the UAVs, in metres.

        Returns
        -------
        Airspace
        """
        heights = np.ravel(uavs_m[:, 2] if self.height_m is None else self.height_m)
        area = [-np.inf, np.inf] * 2 if self.area_m is None else self.area_m
        lower, upper = np.reshape([*area, heights.min(), heights.max()], (3, 2)).T.astype(float)
        anywhere = Airspace(uavs_m, lower, upper, self.separation_m)
        start = np.clip(uavs_m.mean(axis=0), lower, upper)
        if self.start_m is not None:
            start[: len(self.start_m)] = self.start_m
        elif (clear := anywhere.nearest(start)) is not None:
            start = clear
        return replace(anywhere, start_m=start, reach_m=self.speed_m_s * self.within_s)
