"""The throughput that a relay would get anywhere in a level plane."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.placement.analysis import AXES, Placement
from link.network.embedded import EmbeddedNetwork

_MOST_CELLS, _MOST_LINKS = 61, 120_000


def throughput_map(relays: Mapping[str, Placement]) -> pd.DataFrame:
    """By the embedded model: through the first relay, over all tracks, at the last time."""
    first = next(iter(relays.values()))
    if first.wifi is None:
        raise InputError("a throughput map needs the 802.11 settings, and this network has no wifi")
    uavs = first.fleet.positions_m
    points = np.vstack([uavs.reshape(-1, 3), *(each.table[AXES] for each in relays.values())])[
        :, :2
    ]
    size_m = np.ptp(points, axis=0)
    half_m = 0.56 * np.maximum(size_m, max(0.6 * size_m.max(), 200))
    middle = points.min(axis=0) + size_m / 2
    cells = int(np.clip(np.sqrt(_MOST_LINKS / uavs.shape[1]), 9, _MOST_CELLS))
    x_m, y_m = np.linspace(middle - half_m, middle + half_m, cells).T
    grid = np.stack(np.meshgrid(x_m, y_m, first.table.z_m.iloc[-1]), axis=-1).reshape(-1, 3)
    throughput_bps = EmbeddedNetwork(first.wifi).evaluate(uavs[-1], grid).throughput_bps.sum(axis=1)
    return pd.DataFrame(grid, columns=AXES).assign(throughput_bps=throughput_bps)
