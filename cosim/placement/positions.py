"""Reading where the UAVs are: one layout, or their tracks in time."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cosim.errors import InputError
from cosim.placement.bat import Floats
from cosim.tables import AmbiguousMarkError, Choices, Column, Table, Units, refuse_several_series
from cosim.tables.choices import ColumnChoices, RowChoices
from cosim.tables.quantities import has_word
from link.checks import require_count, require_positive
from link.network.model import MOST_UAVS

MOST_STEPS = 20_000
_NO_NETWORK_M = 20e3
"""UAVs that are mostly this far from their middle are no network."""
LENGTH: Units = {
    **dict.fromkeys(("m", "", "metres", "meters", "metre", "meter"), 1),
    **{"km": 1e3, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048, "feet": 0.3048},
}
TIME = Column(
    "time_s",
    "t|time|timestamp|elapsed(?:time)?",
    {**dict.fromkeys(("s", "", "sec", "seconds"), 1), "ms": 1e-3, "us": 1e-6, "min": 60},
    signs="time|timestamp|epoch|utc|millis|micros|step|frame",
)
_NAME = r"(?=.)(?:uav|drone|node|vehicle|track)?(?:id|name|no|number|label|index)?"
_HEIGHT = r"alt|altitude|height|elev|elevation|agl|amsl|down|^z|^h(?= .*m)"
_OTHER_UNITS = r"[kcm]m|ft|feet|kilomet\w+|miles?|yards?|deg|degrees"
_LEAST_SPREAD_M = 2.0
"""Coordinates without a unit that all lie closer than this are degrees or kilometres."""
_LATEST_S = 1e11
"""A time without a unit that is later than this counts milliseconds or less since 1970."""


def coordinates(owner: str = "(?:uav|drone)?", prefix: str = "") -> list[Column]:
    """The three axes of a position, whose headers start with the pattern `owner`."""
    axes = {"x": "x|east(?:ing)?", "y": "y|north(?:ing)?", "z": "z|up|height|alt(?:itude)?"}
    word = "(?:pos(?:ition)?|coord(?:inate)?)?"
    return [
        Column(
            f"{prefix}{axis}_m",
            f"{owner}{word}(?:{stems}){word}",
            LENGTH,
            signs=_HEIGHT * (axis == "z" and not prefix),
        )
        for axis, stems in axes.items()
    ]


@dataclass(frozen=True, eq=False)
class Fleet:
    """The mission UAVs at one time or at several."""

    positions_m: Floats
    """Shape (steps, UAVs, 3)."""
    times_s: Floats
    names: Sequence[str]
    has_heights: bool = True
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def from_array(cls, positions_m: ArrayLike, step_s: float | None = None) -> "Fleet":
        """From (UAVs, 2 or 3), or (steps, UAVs, 2 or 3) at intervals of `step_s`, by default 1."""
        points = np.array(positions_m, dtype=float, ndmin=3)
        if points.ndim != 3 or points.shape[2] not in (2, 3):
            raise InputError(f"positions must have rows of x, y and perhaps z, got {points.shape}")
        require_positive(step_s=(step_s := 1.0 if step_s is None else step_s))
        padded = np.pad(points, [(0, 0), (0, 0), (0, 3 - points.shape[2])])
        names = [str(number + 1) for number in range(points.shape[1])]
        return cls(
            padded, np.arange(len(points), dtype=np.float64) * step_s, names, points.shape[2] == 3
        )

    def __post_init__(self) -> None:
        require_count(MOST_UAVS, UAVs=self.positions_m.shape[1])
        require_count(MOST_STEPS, steps=len(self.positions_m))
        if not np.all(np.abs(self.positions_m) < 1e8):
            raise InputError("positions must be finite and under 1e8 m")


def doubt_bare_units(table: Table) -> None:
    """A bare `x` is in metres and a bare `t` in seconds, unless the values say otherwise."""
    values = table.values.where(np.isfinite)
    level = [name for name in values.columns if re.search("[xy]_m$", name)]
    if level and 0 < (values[level].max() - values[level].min()).max() < _LEAST_SPREAD_M:
        bare = [name for name in level if table.units[name] == ""]
        headers = " and ".join(repr(table.headers[name]) for name in bare)
        for name in bare:
            cause = f"{headers} hardly differ, so they may be degrees or km and not metres"
            table.doubt(
                f"{cause} (latitude and longitude must be projected first)",
                name,
                table.headers[name],
            )
    lengths = [name for name in values.columns if re.search("[xyz]_m$", name)]
    naming = rf"(in|units?|coordinates|positions) ({_OTHER_UNITS})"
    said = [text for text in table.remarks.values() if has_word(text, naming)]
    said += [table.units[name] or "" for name in lengths]
    said += [cells.iloc[0] for h, cells in table.others.items() if has_word(str(h), r"units?")]
    if other := next((text for text in said if has_word(text, _OTHER_UNITS)), None):
        for name in (name for name in lengths if table.units[name] == ""):
            cause = f"the table says {other[:60]!r}, so a header without a unit may not be metres"
            table.doubt(cause, name, table.headers[name])
    if table.units.get("time_s") == "" and values.time_s.max() > _LATEST_S:
        table.doubt("the times are too large for seconds", "time_ms", table.headers["time_s"])


def _tracks(rows: pd.DataFrame, step_s: float | None, path: Path) -> Fleet:
    """Each UAV's rows joined by straight lines, at the times for which all are known."""
    rows = rows.drop_duplicates()
    if (twice := rows.duplicated(["uav", "time_s"])).any():
        raise InputError(
            f"{path}, line {twice.idxmax()}: this UAV is already elsewhere at this time"
        )
    require_count(MOST_UAVS, UAVs=rows.uav.nunique())
    tracks = {str(name): own.sort_values("time_s") for name, own in rows.groupby("uav", sort=False)}
    first = max(track.time_s.iloc[0] for track in tracks.values())
    last = min(track.time_s.iloc[-1] for track in tracks.values())
    if first > last:
        raise InputError(f"{path}: one UAV's track ends at {last:g} s, before another's starts")
    times_s = np.unique(rows.time_s[rows.time_s.between(first, last)])
    if step_s is None and len(times_s) > max(map(len, tracks.values())):
        step_s = float(np.median(np.concatenate([np.diff(t.time_s) for t in tracks.values()])))
    if step_s is not None:
        require_positive(step_s=step_s)
    count = len(times_s) if step_s is None else int((last - first) / step_s + 1e-6) + 1
    if count > MOST_STEPS:
        raise InputError(f"{path} has over the limit of {MOST_STEPS:,} steps: give a longer step_s")
    times_s = times_s if step_s is None else first + step_s * np.arange(count)
    points = [
        [np.interp(times_s, track.time_s, track[axis]) for axis in ("x_m", "y_m", "z_m")]
        for track in tracks.values()
    ]
    is_cut = (first, last) != (rows.time_s.min(), rows.time_s.max())
    warning = f"Only the time from {first:g} to {last:g} s, when every UAV has a track, is used."
    return Fleet(
        np.transpose(points, (2, 0, 1)).copy(), times_s, list(tracks), warnings=[warning] * is_cut
    )


def _scatter_m(table: Table) -> float:
    """The median distance from a UAV to the middle of those at the same time."""
    rows = table.values.reindex(columns=["time_s", "x_m", "y_m"], fill_value=0.0)
    offsets = rows[["x_m", "y_m"]] - rows.groupby("time_s").transform("median")
    return float(np.nanmedian(np.linalg.norm(offsets, axis=1)))


def _read(path: Path, choices: Choices) -> Table:
    """`120,125` has a decimal mark if thousands would make no sense."""
    read = functools.partial(Table, path, [*coordinates(), TIME], choices, labels={"uav": _NAME})
    try:
        return read()
    except AmbiguousMarkError:
        near, far = sorted((read(mark=mark) for mark in ".,"), key=_scatter_m)
        if not _scatter_m(near) < _NO_NETWORK_M < _scatter_m(far):
            raise
    near.warnings.append(
        f"The numbers in {path} are read with three decimals: in thousands, the UAVs would be "
        f"about {_scatter_m(far) / 1e3:.0f} km from their middle."
    )
    return near


def read_fleet(
    path: str | Path,
    step_s: float | None = None,
    *,
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
) -> Fleet:
    """A table of `x_m, y_m[, z_m]`, a row for each UAV; with `time_s` and `uav`, of their tracks.

    Without `z_m`, all are at a height of 0. Tracks are resampled every `step_s`, if it is given or
    the UAVs' times differ. `columns` and `rows` are as in `read_measurements`.
    """
    table = _read(Path(path), Choices(columns, rows))
    if "x_m" not in table.values and any(has_word(h, "lat|latitude") for h in table.others.columns):
        table.refuse("give x_m and y_m in metres, such as UTM's, and not latitude and longitude")
    doubt_bare_units(table)
    table.check(["x_m"], ["y_m"])
    table.require_cells()
    fleet = _fleet(table, step_s)
    return replace(fleet, warnings=table.warnings + fleet.warnings)


def _fleet(table: Table, step_s: float | None) -> Fleet:
    rows = table.values.reindex(columns=["x_m", "y_m", "z_m", "time_s"], fill_value=0.0)
    path = table.path
    # A column that says whose names they are has fewer values than one that counts the rows.
    labels = [cells for _, cells in table.labels.get("uav", pd.DataFrame()).items()]
    names = min(labels, key=lambda cells: cells.nunique(), default=None)
    counts = rows.time_s.value_counts()
    is_regular = counts.nunique() == 1 and counts.iloc[0] > 1  # As many rows at every time.
    is_layout = names is not None and names.is_unique and not is_regular
    if rows.time_s.nunique() > 1 and not is_layout:
        if names is None or names.is_unique:
            if not is_regular:
                raise InputError(
                    f"{path} has times, so it needs a column uav to say whose they are"
                )
            names = rows.groupby("time_s").cumcount() + 1
        elif (empty := names == "").any():
            raise InputError(f"{path}, line {empty.idxmax()}: the UAV's name is empty")
        refuse_several_series(table, rows.time_s, [names])
        return _tracks(rows.assign(uav=names), step_s, path)
    fleet = Fleet.from_array(table.values.drop(columns="time_s", errors="ignore"))
    if names is None or not names[names != ""].is_unique:
        refuse_several_series(table, None)
    if names is None:
        return fleet
    if (again := names.duplicated() & (names != "")).any():
        table.refuse(
            f"line {again.idxmax()}: the name {names[again].iloc[0]!r} has come before. Give each "
            "row a time_s, or count every row as a UAV with "
            + table.choices.naming([("ignore", str(names.name))])
        )
    if len(counts) > 1:
        fleet.warnings.append(f"{path} names each UAV once, so its times are ignored.")
    return replace(fleet, names=[name or f"line {line}" for line, name in names.items()])
