"""Exhaustive search: the network model on a fine grid, and on finer ones about its best points.

The first grid steps by 1/32 of the link's range (26 m by default), or by 1/20 in three dimensions,
and also visits each UAV.
"""

import numpy as np

from cosim.errors import InputError
from cosim.placement.bat import Floats
from cosim.placement.evaluator import Evaluator, distinct_best

MOST_POINTS = 2_000_000
_STEPS_PER_RANGE = {False: 32, True: 20}
"""By whether the search is in three dimensions."""
_TILE = 8
"""The grid is laid in cubes of this many steps, wherever a UAV is in range."""
_PEAKS, _ZOOMS, _MOST_VISITS = 24, 12, 100
_WELL_SHORT = 0.97


def _lattice(*axes: Floats) -> Floats:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)


def _grid(evaluator: Evaluator, range_m: float, step_m: float) -> Floats:
    """Nodes at most `step_m` apart, on the box's faces too, less those far from every UAV."""
    lower, upper = evaluator.airspace.bounds(range_m)
    steps = np.ceil((upper - lower) / step_m)
    spacing = np.where(steps > 0, (upper - lower) / np.maximum(steps, 1), step_m)
    first, last = (
        np.clip((evaluator.airspace.uavs_m + side - lower) / spacing, 0, steps) // _TILE
        for side in (-range_m, range_m)
    )
    spans = np.unique(np.stack([first, last + 1], axis=-1), axis=0)
    tiles = np.unique(
        np.concatenate([_lattice(*(np.arange(*ends) for ends in span)) for span in spans]), axis=0
    )
    tile = _lattice(*(np.arange(min(_TILE, count + 1)) for count in steps))
    if len(tiles) * len(tile) > MOST_POINTS:
        raise InputError(
            f"exhaustive search would pass its limit of {MOST_POINTS:,} positions: use grnn-bat, "
            "or a smaller area"
        )
    nodes = (_TILE * tiles[:, None] + tile).reshape(-1, 3)
    return lower + spacing * nodes[np.all(nodes <= steps, axis=1)]


def _ceiling_bps(evaluator: Evaluator, points_m: Floats, range_m: float) -> Floats:
    """The most that each point could get: what each UAV would deliver alone, a little nearer."""
    distances_m = np.linspace(0, range_m, 257)
    alone = evaluator.network.evaluate(np.zeros((1, 3)), distances_m[:, None] * [1.0, 0.0, 0.0])
    most = np.maximum.accumulate(alone.throughput_bps[::-1, 0])[::-1]
    ceiling = np.zeros(len(points_m))
    for uav in evaluator.airspace.uavs_m:
        steps = np.linalg.norm(points_m - uav, axis=1) / distances_m[1]
        ceiling += most[np.minimum(steps, len(most) - 1).astype(int)]
    return ceiling


def search_exhaustively(evaluator: Evaluator, range_m: float) -> Floats | None:
    """The best position, for a link that is dead at `range_m`.

    A node is passed over only if it would fall well short of the best even without contention.
    """
    airspace = evaluator.airspace
    lower, upper = airspace.bounds(range_m)
    size_m = min(range_m, float(np.max(upper - lower)) or range_m)
    step_m = size_m / _STEPS_PER_RANGE[bool(upper[2] > lower[2])]
    around = _lattice(*(np.arange(-1.0, 2) if free else np.zeros(1) for free in upper > lower))
    # A strong frame survives a collision, which raises narrow peaks beside the UAVs.
    beside = (airspace.uavs_m[:_MOST_VISITS, None] + around * step_m / 3).reshape(-1, 3)
    nodes, allowed = airspace.repair(np.concatenate([_grid(evaluator, range_m, step_m), beside]))
    if not allowed.any():
        return None
    ceiling = _ceiling_bps(evaluator, nodes := nodes[allowed], range_m)
    for part in np.array_split(np.argsort(-ceiling), np.arange(1, 20) ** 3 * 256):
        evaluator(nodes[part[ceiling[part] >= _WELL_SHORT * evaluator.values_bps.max(initial=0)]])
    peaks = evaluator.points_m[
        distinct_best(evaluator.points_m, evaluator.values_bps, _PEAKS, step_m)
    ]
    for zoom in range(1, _ZOOMS + 1):
        trials = peaks[:, None] + around * step_m * 0.6**zoom
        values = evaluator(trials.reshape(-1, 3)).reshape(len(peaks), -1)
        peaks = airspace.repair(trials[np.arange(len(peaks)), values.argmax(axis=1)])[0]
        peaks = peaks[np.argsort(-values.max(axis=1))[: max(2, len(peaks) * 3 // 4)]]
    return evaluator.best_m()
