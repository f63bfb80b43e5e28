"""A harvester's curve from a table of measurements."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cosim import tables
from cosim.curve import HarvestCurve
from cosim.errors import InputError
from cosim.tables import Column
from link.units import dbm_to_w, w_to_dbm

COLUMNS = (
    Column(
        "input_w",
        "(mean)?(p|power)?(rf|in|input|rfin|rfinput|inputrf|available|avail|incident)(power)?",
        tables.POWER,
    ),
    Column(
        "output_w",
        "(mean)?(p|power)?(dc|out|output|dcout|dcoutput|outputdc|harvested)(power)?",
        tables.POWER,
    ),
    Column("pce", "pce|eta|eff|(rf(to)?dc|(power)?conversion)?efficiency", tables.RATIO),
    Column("frequency_hz", "f|freq|frequency", tables.FREQUENCY),
    Column("load_ohm", "load|rl|rload|loadresistance|resistance", tables.RESISTANCE),
    Column("output_v", "vout|vdc|(output|out|dc)(voltage)?|voltage", tables.VOLTAGE),
)
SAME_FREQUENCY = 1e-3
WIDEST_FREQUENCY_GAP = 0.05
"""A match is narrow, so measurements further apart than this say nothing of what lies between."""
SAME_LOAD = 0.01


@dataclass(frozen=True, kw_only=True)
class MeasuredCurve(HarvestCurve):
    notes: tuple[str, ...] = ()
    """The choices that were made in reducing the table to one curve."""
    warnings: tuple[str, ...] = ()


def read_measurements(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    rows: Mapping[str, str | float] | None = None,
) -> pd.DataFrame:
    """A table's complete rows, by line: `input_w`, `output_w` and any of the other `COLUMNS`.

    `columns` names headers, as in `tables.read_table`. `rows` keeps only the rows that have the
    given value under each given header.
    """
    table = tables.read_table(path, COLUMNS, columns)
    frame = _select(table, rows or {}, path)
    if "output_w" in frame:
        given = "output_w"
    elif "pce" in frame:
        given = "pce"
    else:
        given = "output_v" if "load_ohm" in frame else "output_w"
    if "input_w" not in frame or given not in frame:
        raise InputError(
            f"{path} needs the columns input_dbm and output_w or pce, in those or other units. "
            f"Not understood: {', '.join(table.others.columns) or 'none'}. Name them in harvester."
            'table_columns, as in { input_dbm = "Level", output_uw = "DC" }, or with --column'
        )
    for header in table.others.columns:
        for column in COLUMNS[3:5]:
            if column.name not in frame and column.has_stem(header):
                raise InputError(
                    f"{path}: the unit of {header!r} is not known. Name it in harvester."
                    f'table_columns, as in {{ {column.name} = "{header}" }}, or with --column'
                )
    if given == "pce":
        frame["output_w"] = frame.pce * frame.input_w
    elif given == "output_v":
        frame["output_w"] = frame.output_v**2 / frame.load_ohm

    frame = frame.dropna(subset=["input_w", "output_w"])
    frame = frame[(frame.input_w != 0) | (frame.output_w != 0)]
    hint = "; if it is in percent, head the column pce_percent" if given == "pce" else ""
    faults = {
        "the input power is not positive and finite": ~frame.input_w.between(1e-30, 1e30),
        "the output is negative": frame.output_w < 0,
        f"more power comes out than goes in{hint}": frame.output_w > frame.input_w * (1 + 1e-9),
    }
    for name in {"frequency_hz", "load_ohm"} & set(frame):
        faults[f"{name} is missing or not positive"] = ~(frame[name] > 0)
    for fault, at_fault in faults.items():
        if at_fault.any():
            raise InputError(f"{path}, line {at_fault.idxmax()}: {fault}")
    if frame.empty:
        raise InputError(f"{path} has no row with both an input and an output")
    _refuse_mixed_series(frame, table.others, path)
    return frame


def _select(table: tables.TableFile, rows: Mapping[str, str | float], path: Path) -> pd.DataFrame:
    keep = pd.Series(True, index=table.values.index)
    headers = {header.lower(): place for place, header in enumerate(table.others.columns)}
    for header, wanted in rows.items():
        if header.lower() not in headers:
            known = ", ".join(table.others.columns) or "no column"
            raise InputError(f"{path}: rows cannot be chosen by {header!r}, only by {known}")
        cells = table.others.iloc[:, headers[header.lower()]]
        if isinstance(wanted, str):
            keep &= cells.str.lower() == wanted.lower()
        else:
            keep &= pd.to_numeric(cells.str.replace(",", "."), errors="coerce") == wanted
        if not keep.any():
            found = ", ".join(cells.unique()[:12])
            raise InputError(f"{path} has no row with {header} = {wanted}: it has {found}")
    return table.values[keep].copy()


def _refuse_mixed_series(frame: pd.DataFrame, others: pd.DataFrame, path: Path) -> None:
    """Curves of several boards or waveforms, told apart by a label, must not merge into one."""
    for header, column in others.loc[frame.index].items():
        if header == "engine" or not column.str.match(r"[^\W\d]").all():
            continue
        spans = frame.input_w.groupby(column).agg(["min", "max", "count"])
        if len(spans) > 1 and spans["count"].min() >= 3 and spans["min"].max() < spans["max"].min():
            settings = frame.filter(["frequency_hz", "load_ohm"]).assign(all=0)
            if column.groupby([settings[name] for name in settings]).nunique().max() > 1:
                raise InputError(
                    f"{path} holds a curve for each {header} ({', '.join(spans.index[:6])}). "
                    "Choose "
                    f'one, as in harvester.table_rows = {{ {header} = "{spans.index[0]}" }}'
                )


def measured_curve(
    path: Path,
    *,
    frequency_hz: float,
    load_ohm: float | None = None,
    columns: Mapping[str, str] | None = None,
    rows: Mapping[str, str | float] | None = None,
) -> MeasuredCurve:
    """The curve at `frequency_hz` into `load_ohm`, or into the best load at each power."""
    frame = read_measurements(path, columns=columns, rows=rows)
    # The same level, written in another unit or reached by another sum, is one sample.
    frame["level_dbm"] = w_to_dbm(frame.input_w).round(6)
    frame["pce"] = (frame.output_w / frame.input_w).clip(upper=1)
    notes: list[str] = []
    warnings: list[str] = []

    if "frequency_hz" in frame:
        weights = _frequency_weights(np.unique(frame.frequency_hz), frequency_hz, path)
        parts = [(frame[frame.frequency_hz == hz], weight) for hz, weight in weights.items()]
        used = " and ".join(f"{hz / 1e6:g} MHz" for hz in weights)
        notes.append(f"The table's rows at {used} are used.")
        if len(weights) > 1:
            warnings.append(
                f"{path.name} has no rows at {frequency_hz / 1e6:g} MHz, so the curve is "
                f"interpolated between {used}."
            )
    else:
        parts = [(frame, 1.0)]
        notes.append("The table names no frequency, and is taken to hold at the scenario's.")
    if load_ohm is not None:
        curves = [_at_load(part, load_ohm, path, warnings) for part, _ in parts]
        notes.append(f"The load is {load_ohm:g} Ω.")
    else:
        curves = [_at_best_load(part) for part, _ in parts]
        if "load_ohm" in frame and frame.load_ohm.nunique() > 1:
            notes.append(
                "The best measured load is taken at each power, as by an ideal power tracker: "
                "an upper bound for any fixed load."
            )
        elif any(part.level_dbm.duplicated().any() for part, _ in parts):
            warnings.append(f"{path.name} repeats input powers; the highest output is taken.")

    aligned = _align(curves).dropna()
    if len(aligned) < 2:
        raise InputError(f"{path} needs at least two input powers at this frequency and load")
    input_w = dbm_to_w(aligned.index)
    pce = aligned.to_numpy() @ np.array([weight for _, weight in parts])
    return MeasuredCurve(
        input_w=input_w,
        output_w=pce * input_w,
        notes=tuple(notes),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _frequency_weights(measured_hz: np.ndarray, wanted_hz: float, path: Path) -> dict[float, float]:
    nearest_hz = measured_hz[np.abs(measured_hz - wanted_hz).argmin()]
    if abs(nearest_hz / wanted_hz - 1) <= SAME_FREQUENCY:
        return {nearest_hz: 1.0}
    if 0 < (above := int(np.searchsorted(measured_hz, wanted_hz))) < len(measured_hz):
        low_hz, high_hz = measured_hz[above - 1 : above + 1]
        if high_hz - low_hz <= WIDEST_FREQUENCY_GAP * wanted_hz:
            share = (wanted_hz - low_hz) / (high_hz - low_hz)
            return {low_hz: 1 - share, high_hz: share}
    raise InputError(
        f"{path} has no rows at or closely around {wanted_hz / 1e6:g} MHz. Its nearest frequency "
        f"is {nearest_hz / 1e6:g} MHz: set frequency_hz = {nearest_hz / 1e6:g}e6 to use that"
    )


def _align(curves: list[pd.Series]) -> pd.DataFrame:
    """Efficiency curves on all of their levels, each interpolated within its own range."""
    joined = pd.concat(curves, axis=1, ignore_index=True).sort_index()
    return joined.interpolate(method="index", limit_area="inside")


def _at_best_load(frame: pd.DataFrame) -> pd.Series:
    # Fixed loads may each have their own power steps; a steered load has no curve of its own.
    if "load_ohm" in frame and frame.groupby("load_ohm").level_dbm.nunique().min() > 1:
        curves = [rows.groupby("level_dbm").pce.max() for _, rows in frame.groupby("load_ohm")]
        return _align(curves).max(axis=1)
    return frame.groupby("level_dbm").pce.max()


def _at_load(frame: pd.DataFrame, load_ohm: float, path: Path, warnings: list[str]) -> pd.Series:
    if "load_ohm" not in frame:
        raise InputError(f"{path} has no load column, so load_ohm cannot choose among its rows")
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
