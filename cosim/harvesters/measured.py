"""A harvester's curve from a table of measurements."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.harvesters.carrier import SAME_FREQUENCY, frequency_weights
from cosim.harvesters.curve import HarvestCurve
from cosim.harvesters.measured_surface import MeasuredSurface, measured_surface
from cosim.harvesters.readings import TABLE_OPTIONS, read_bench
from cosim.tables import Choices, Table, alike
from cosim.tables.choices import ColumnChoices, RowChoices
from link.brief import brief, brief_html
from link.units import dbm_to_w, w_to_dbm

SAME_LOAD = 0.01
_VISIBLE_PCE = 0.05
"""A reading under the noise floor counts as zero where the square law would give more than this."""


@dataclass(frozen=True, kw_only=True)
class MeasuredCurve(HarvestCurve):
    """A `HarvestCurve` that `measured_curve` made from a table of measurements.

    Attributes
    ----------
    input_w, output_w : ndarray, shape (samples,)
        The available RF power and the DC power, in watts.
    net_w : ndarray, shape (samples,), or None
        The signed net power, where the table has that column, as ``harvester.csv`` does.
    notes : tuple of str
        The choices that were made in reducing the table to one curve.
    warnings : tuple of str
        The rows that were left out, and what was interpolated.
    current_a : callable or None
        ``current_a(rf_w, output_v)``, where the table has several loads or voltages at each power.
    """

    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    current_a: MeasuredSurface | None = None

    __repr__ = brief
    _repr_html_ = brief_html


def measured_curve(
    path: Path,
    *,
    frequency_hz: float,
    load_ohm: float | None = None,
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
) -> MeasuredCurve:
    """A harvester's curve at one frequency, from a table of measurements.

    Parameters
    ----------
    path : str or Path
        A CSV or text file, or an Excel workbook. `read_measurements` describes its columns.
    frequency_hz : float
        The carrier. Rows within 0.1 % of it are used. Between two measured frequencies that are at
        most 5 % apart the efficiency is interpolated, with a warning, and any other frequency is
        refused. A table that states no frequency is taken to hold at this one.
    load_ohm : float, optional
        The load to choose. Between measured loads the efficiency is interpolated, with a warning.
        For a table with only a voltage or a current, it says what the load was. By default the best
        load is taken at each power, as by ideal MPPT, which is an upper bound for any fixed load.
    columns, rows : mapping, optional
        The columns and rows to use, as in `read_measurements`.

    Returns
    -------
    MeasuredCurve
        A callable from RF watts to DC watts, with ``notes`` on the choices made and ``warnings``
        that name the rows left out.
    """
    path = Path(path)
    table = read_bench(path, Choices(columns, rows, TABLE_OPTIONS), load_ohm)
    notes: list[str] = []
    warnings = table.warnings
    parts = rows_at_frequency(table, frequency_hz, notes)
    if load_ohm is not None:
        curves = [_at_load(part, load_ohm, path, warnings) for part, _ in parts]
        notes.append(f"The load is {load_ohm:g} Ω.")
    else:
        curves = [_at_best_load(part) for part, _ in parts]
        if any(part.level_dbm.duplicated().any() for part, _ in parts):
            notes.append(
                "The best measured load is taken at each power, as by an ideal power tracker: "
                "an upper bound for any fixed load."
            )

    aligned = _align(curves).dropna()
    if len(aligned) < 2:
        raise InputError(f"{path} needs at least two input powers at this frequency and load")
    input_w = dbm_to_w(aligned.index)
    pce = aligned.to_numpy() @ np.array([weight for _, weight in parts])
    if len(table.others.columns):
        notes.append(f"Columns that are not used: {', '.join(table.others.columns)}.")
    curve = MeasuredCurve(
        input_w=input_w,
        output_w=pce * input_w,
        current_a=measured_surface(table, frequency_hz),
        notes=tuple(notes),
        warnings=tuple(dict.fromkeys(warnings)),
    )
    if "net_w" in table.values and len(parts) == 1:  # As in the `harvester.csv` of a sweep.
        drain_w = parts[0][0].groupby("level_dbm").net_w.max().reindex(aligned.index).clip(upper=0)
        curve = replace(curve, net_w=curve.output_w + drain_w.fillna(0).to_numpy())
    silent = table.values.query("under_noise and input_w < 0.999 * @input_w[0]")
    if "frequency_hz" in silent:
        silent = silent[(silent.frequency_hz / frequency_hz - 1).abs() <= SAME_FREQUENCY]
    if curve.dc_power_w(silent_w := silent.input_w.max()) > _VISIBLE_PCE * silent_w:
        output_w = np.r_[0, curve.output_w]
        return replace(curve, input_w=np.r_[silent_w, input_w], output_w=output_w, net_w=None)
    return curve


def rows_at_frequency(
    table: Table, frequency_hz: float, notes: list[str]
) -> list[tuple[pd.DataFrame, float]]:
    """The rows at a frequency, or at the two around it, each with its weight.

    They gain `level_dbm` and `pce`, and repeated readings become their mean.
    """
    frame = table.values[~table.values.under_noise]
    # The same level, written in another unit or reached by another sum, is one sample.
    frame = frame.assign(
        level_dbm=w_to_dbm(frame.input_w).round(6),
        pce=(frame.output_w / frame.input_w).clip(upper=1),
    )
    if "load_ohm" in frame and "load_ohm" not in table.headers:
        frame["load_ohm"] = alike(frame.load_ohm, SAME_LOAD)
    keys = [frame[name] for name in ("series", "level_dbm", "load_ohm") if name in frame]
    if frame.groupby(keys, dropna=False).ngroups < len(frame):
        notes.append("Repeated readings are averaged.")
        frame = frame.groupby([key.to_numpy() for key in keys], dropna=False).mean()
        frame = frame.reset_index(drop=True).assign(level_dbm=lambda rows: rows.level_dbm.round(6))
    if "frequency_hz" not in frame:
        notes.append("The table names no frequency, and is taken to hold at the scenario's.")
        return [(frame, 1.0)]
    measured_hz = alike(frame.frequency_hz, SAME_FREQUENCY / 10)
    weights = frequency_weights(np.unique(measured_hz), frequency_hz, table)
    used = " and ".join(f"{hz / 1e6:g} MHz" for hz in weights)
    notes.append(f"The table's rows at {used} are used.")
    if len(weights) > 1:
        table.warnings.append(
            f"{table.path.name} has no rows at {frequency_hz / 1e6:g} MHz, so the curve is "
            f"interpolated between {used}."
        )
    return [(frame[measured_hz == hz], weight) for hz, weight in weights.items()]


def _align(curves: list[pd.Series]) -> pd.DataFrame:
    """Efficiency curves on all of their levels, each interpolated within its own range."""
    joined = pd.concat(curves, axis=1, ignore_index=True).sort_index()
    return joined.interpolate(method="index", limit_area="inside")


def _at_best_load(frame: pd.DataFrame) -> pd.Series:
    # Fixed loads may each have their own power steps; a steered load has no curve of its own.
    is_fixed = "load_ohm" in frame and frame.load_ohm.notna().all()
    if is_fixed and frame.groupby("load_ohm").level_dbm.nunique().min() > 1:
        curves = [rows.groupby("level_dbm").pce.max() for _, rows in frame.groupby("load_ohm")]
        return _align(curves).max(axis=1)
    return frame.groupby("level_dbm").pce.max()


def _at_load(frame: pd.DataFrame, load_ohm: float, path: Path, warnings: list[str]) -> pd.Series:
    if "load_ohm" not in frame:
        raise InputError(f"{path} has no load column, so load_ohm cannot choose among its rows")
    frame = frame.dropna(subset="load_ohm")
    frame = frame.assign(offset=np.log(frame.load_ohm / load_ohm))
    nearest = frame.offset.abs().min()
    exact = frame[frame.offset.abs() == nearest].groupby("level_dbm").pce.max()
    if nearest <= SAME_LOAD and frame.groupby("load_ohm").level_dbm.nunique().min() > 1:
        return exact
    pce = {}
    for level_dbm, rows in frame.groupby("level_dbm"):
        by_load = rows.groupby("offset").pce.max()
        if by_load.index[0] <= SAME_LOAD and by_load.index[-1] >= -SAME_LOAD:
            pce[level_dbm] = np.interp(0, by_load.index, by_load)
    if len(pce) < 2:
        raise InputError(
            f"{path} has no curve at or around {load_ohm:g} Ω: its loads run from "
            f"{frame.load_ohm.min():g} to {frame.load_ohm.max():g} Ω"
        )
    warnings.append(
        f"{path.name} has no sweep into {load_ohm:g} Ω, so the curve is interpolated between the "
        "neighbouring loads at each power."
    )
    return pd.Series(pce)
