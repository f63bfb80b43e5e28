"""A link surrogate from a user's measurements."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.placement.bat import Floats
from cosim.placement.positions import LENGTH, check_cells, coordinates, without_summaries
from cosim.placement.surrogate import LinkSurrogate
from cosim.tables import Column, read_table
from learning.placement.regression import KernelRegression

_RATE = {
    f"{prefix}{unit}": factor
    for prefix, factor in (("", 1), ("k", 1e3), ("m", 1e6), ("g", 1e9))
    for unit in ("bps", "bits")
}
_COLUMNS = [
    Column("distance_m", "distance|range", LENGTH),
    Column("throughput_bps", "throughput|goodput", _RATE),
    *coordinates(),
    *coordinates("relay", "relay_"),
]


def _distances_m(rows: pd.DataFrame, path: Path) -> Floats:
    if "distance_m" in rows:
        return rows.distance_m.to_numpy()
    axes = ["x_m", "y_m"] + ["z_m"] * ("z_m" in rows or "relay_z_m" in rows)
    relay = [f"relay_{axis}" for axis in axes]
    if missing := [name for name in axes + relay if name not in rows]:
        raise InputError(f"{path} needs the column distance_m, or else {', '.join(missing)}")
    return np.linalg.norm(rows[axes].to_numpy() - rows[relay].to_numpy(), axis=1)


def learn_link(path: str | Path) -> LinkSurrogate:
    """From a CSV of `throughput_bps` and `distance_m`, or the positions of UAV and relay.

    Cross-validation leaves out each value of the column `flight` in turn, or else each distance.
    """
    table = without_summaries(read_table(path := Path(path), _COLUMNS))
    check_cells(table, _COLUMNS, path)
    if "throughput_bps" not in table.values:
        raise InputError(f"{path} has no column throughput_bps")
    rows = table.values.assign(distance_m=_distances_m(table.values, path))
    for name in ("distance_m", "throughput_bps"):
        if (negative := rows[name] < 0).any():
            raise InputError(f"{path}, line {negative.idxmax()}: {name} is negative")
    if rows.distance_m.nunique() < 3 or not rows.throughput_bps.any():
        raise InputError(f"{path} needs three distances or more, and some throughput")
    flights = [
        cells for header, cells in table.others.items() if re.match(r"(?i)flight|run", str(header))
    ]
    groups = flights[0] if flights and flights[0].nunique() > 1 else rows.distance_m
    distances_m = rows[["distance_m"]].to_numpy()
    return LinkSurrogate(KernelRegression().fit(distances_m, rows.throughput_bps, groups=groups))
