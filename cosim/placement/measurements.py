"""A link surrogate from a user's measurements."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from cosim.placement.positions import LENGTH, coordinates, doubt_bare_units
from cosim.placement.surrogate import LinkSurrogate
from cosim.tables import Choices, Column, Table, refuse_several_series
from cosim.tables.choices import ColumnChoices, RowChoices
from learning.placement.regression import KernelRegression

_RATE = {
    f"{prefix}{unit}": factor
    for prefix, factor in (("m", 1e6), ("", 1), ("k", 1e3), ("g", 1e9))
    for unit in ("bps", "bits")
}
_COLUMNS = [
    Column("distance_m", "distance|range", LENGTH),
    Column("throughput_bps", "throughput|goodput", _RATE),
    *coordinates(),
    *coordinates("relay", "relay_"),
]
_OPTIONS = ("--measurements-column", "--measurements-rows")
_PLANE = "x_m y_m relay_x_m relay_y_m"


def learn_link(
    path: str | Path, *, columns: ColumnChoices | None = None, rows: RowChoices | None = None
) -> LinkSurrogate:
    """Fit a model of throughput against distance to measurements, for `cosim.place`.

    The model is a `learning.GRNN`. Cross-validation leaves out each flight in turn or, without that
    column, each distance.

    Parameters
    ----------
    path : str or Path
        A table of `throughput_bps` at three distances or more. It gives `distance_m`, or else the
        positions `x_m`, `y_m`, `relay_x_m` and `relay_y_m`, optionally with `z_m` and `relay_z_m`.
        It may also have a column `flight`.
    columns, rows : mapping, optional
        Which columns and rows of a table to use, as in `read_measurements`.

    Returns
    -------
    LinkSurrogate
    """
    labels = {"flight": "(flight|run).*"}
    table = Table(Path(path), _COLUMNS, Choices(columns, rows, _OPTIONS), labels=labels)
    has_heights = not {"z_m", "relay_z_m"}.isdisjoint(table.values)
    if "distance_m" not in table.values:
        doubt_bare_units(table)
    # A capital B is a byte, which no header's unit tells once its case is gone.
    header = table.headers["throughput_bps"] if table.units.get("throughput_bps") else ""
    if re.search(r"[kKMG_( \[]B(ps|/s)", header):
        table.doubt(f"{header!r} may count bytes, and must count bits", "throughput_mbps", header)
    table.check(["throughput_bps"], ["distance_m", _PLANE + " z_m relay_z_m" * has_heights])
    table.require_cells()
    values = table.values
    if "distance_m" not in values:
        axes = ["x_m", "y_m", "z_m"][: 2 + has_heights]
        offsets_m = values[axes].to_numpy() - values[[f"relay_{axis}" for axis in axes]].to_numpy()
        values["distance_m"] = np.linalg.norm(offsets_m, axis=1)
    table.refuse_rows({f"{n} is negative": values[n] < 0 for n in ("distance_m", "throughput_bps")})
    refuse_several_series(table, values.distance_m)
    if values.distance_m.nunique() < 3 or not values.throughput_bps.any():
        table.refuse("it needs three distances or more, and some throughput")
    flights = table.labels.get("flight", values[["distance_m"]]).iloc[:, 0]
    groups = flights if flights.nunique() > 1 else values.distance_m
    distances_m = values[["distance_m"]].to_numpy()
    return LinkSurrogate(KernelRegression().fit(distances_m, values.throughput_bps, groups=groups))
