"""The network model as a search sees it: a value for each position, and a record of all asked."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim.placement.airspace import Airspace
from cosim.placement.bat import Floats
from cosim.runner import Runner
from link.network.model import Network

Indices = NDArray[np.intp]
_MOST_LINKS_A_CALL = 20_000
_TIE_BPS_PER_DB = 1e-6


def _score(network: Network, uavs_m: Floats, relays_m: Floats) -> Floats:
    found = network.evaluate(uavs_m, relays_m)
    weakest_dbm = np.fmax(found.rssi_dbm.min(axis=1), -300)
    return found.throughput_bps.sum(axis=1) + _TIE_BPS_PER_DB * weakest_dbm


@dataclass(eq=False)
class Evaluator:
    network: Network
    airspace: Airspace
    runner: Runner = field(default_factory=lambda: Runner(jobs=1))
    points_m: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """Every position that the network model was asked about, in order."""
    values_bps: Floats = field(default_factory=lambda: np.empty(0))

    def __call__(self, points_m: Floats) -> Floats:
        """The total throughput at each point, once repaired; -inf where it cannot be.

        Where the throughputs are equal, the stronger weakest link wins.
        """
        points, allowed = self.airspace.repair(points_m)
        rows, values = np.flatnonzero(allowed), np.full(len(points), -np.inf)
        score = partial(_score, self.network, self.airspace.uavs_m)
        parts = -(-len(rows) * len(self.airspace.uavs_m) // _MOST_LINKS_A_CALL)
        if parts == 1:
            values[rows] = score(points[rows])
        elif parts:
            batches = np.array_split(points[rows], parts)
            values[rows] = np.concatenate(self.runner.map(score, batches, "Searching"))
        self.points_m = np.concatenate([self.points_m, points[rows]])
        self.values_bps = np.concatenate([self.values_bps, values[rows]])
        return values

    def best_m(self) -> Floats | None:
        """The best position so far, if any was allowed."""
        return self.points_m[self.values_bps.argmax()] if len(self.points_m) else None


def distinct_best(points_m: Floats, values: Floats, count: int, apart_m: ArrayLike) -> Indices:
    """The rows of up to `count` of the best points, none within `apart_m` of a better one."""
    values, radii_m = values.copy(), np.broadcast_to(np.asarray(apart_m), values.shape)
    chosen: list[int] = []
    while len(chosen) < count and values.max(initial=-np.inf) > -np.inf:
        chosen.append(row := int(values.argmax()))
        offsets = points_m - points_m[row]
        values[np.einsum("ij,ij->i", offsets, offsets) <= radii_m[row] ** 2] = -np.inf
    return np.array(chosen, dtype=np.intp)
