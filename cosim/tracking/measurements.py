"""A measured channel, from a NumPy, CSV or SigMF file, as evenly spaced traces."""

from __future__ import annotations

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.recordings import read_recording, read_segments, recording_files
from cosim.tables import TIME, Choices, Column, Table, refuse_several_series
from cosim.tables.choices import ColumnChoices, RowChoices
from cosim.tables.complex_gains import GAIN_COLUMNS, GAIN_FORMS, complex_gains
from learning.tracking.tracker import MOST_FIT_SAMPLES
from link.brief import brief, brief_html
from link.prediction.outliers import remove_phase_jumps
from link.prediction.streams import Gains, Reals, as_gains

_COLUMNS = (
    *GAIN_COLUMNS,
    Column("time_s", "t|time|timestamp", {**TIME, "": 1}, signs="time|timestamp|epoch|utc"),
    Column("step", "step|sample|index|packet|n", {"": 1}),
)
_LINK = r"(link|antenna|subcarrier|rx|tx|channel|ch)(id|index|no)?"
_USUAL_KEYS = ("csi", "observed", "h", "gains")
_INDEX_KEY = "subcarrier_index"
_TIME_KEYS = ("timestamp_s", "time_s")


@dataclass(frozen=True)
class MeasuredChannel:
    """The result of `cosim.read_channel`.

    Attributes
    ----------
    samples : ndarray of complex, shape (links, steps)
        Evenly spaced channel estimates, with NaN for a lost one.
    files : tuple of Path
        The files that were read.
    warnings : tuple of str
        What was doubtful in them, such as uneven times or a phase that jumps.
    """

    samples: Gains
    files: tuple[Path, ...]
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html


def _require_size(count: float, path: Path) -> None:
    if count > MOST_FIT_SAMPLES:
        raise InputError(f"{path} has more than the limit of {MOST_FIT_SAMPLES:,} samples")


def _slots(times: Reals, path: Path, warnings: list[str]) -> np.ndarray:
    """The step of each of some ascending times. A gap of several intervals holds lost samples."""
    if len(times) < 2:
        return np.zeros(len(times), int)
    if not np.all(np.diff(times) > 0):
        raise InputError(f"{path}: the times must rise from each sample to the next")
    gaps = np.diff(times) / np.median(np.diff(times))
    steps = np.maximum(np.rint(gaps), 1)
    _require_size(steps.sum(), path)
    if (uneven := np.mean(np.abs(gaps - steps) > 0.25)) > 0.02:
        warnings.append(f"{uneven:.0%} of the intervals are uneven, and were rounded to steps.")
    return np.append(0, np.cumsum(steps)).astype(int)


def _from_table(path: Path, choices: Choices, warnings: list[str]) -> Gains:
    table = Table(path, _COLUMNS, choices, labels={"link": _LINK})
    table.check(GAIN_FORMS)
    warnings += table.warnings
    # An overflow is a lost sample.
    values, gains = table.values.where(np.isfinite), complex_gains(table)
    labels = table.labels.get("link", values[[]])
    names = pd.Series(["\n".join(row) for row in labels.to_numpy()], index=values.index)
    links = pd.factorize(names)[0]
    clock = next((values[name] for name in ("time_s", "step") if name in values), None)
    refuse_several_series(table, clock, [names], merged_as="link")
    if clock is None:
        slots = names.groupby(links).cumcount().to_numpy()
    else:
        if clock.isna().any():
            raise InputError(f"{path}, line {clock.isna().idxmax()}: the time is missing")
        repeated = pd.DataFrame({"link": links, "time": clock}).duplicated()
        if repeated.any():
            raise InputError(
                f"{path}, line {repeated.idxmax()}: the time has come before. "
                f"Name the column of links, as in {choices.naming([('link', 'HEADER')])}"
            )
        # Links that are sampled in turn share hardly a time, so each keeps its own clock.
        clocks = links * (clock.nunique() > 0.95 * len(clock))
        slots = np.empty(len(clock), int)
        for rows in clock.groupby(clocks).indices.values():
            times, order = np.unique(clock.to_numpy()[rows], return_inverse=True)
            slots[rows] = _slots(times, path, warnings)[order]
        del warnings[len(table.warnings) + 1 :]
    _require_size((links.max() + 1) * (slots.max() + 1), path)
    samples = np.full((links.max() + 1, slots.max() + 1), np.nan, complex)
    samples[links, slots] = gains
    return samples


def _from_recording(path: Path) -> Gains:
    samples, parts, lost = np.atleast_2d(read_recording(path).samples), [], 0
    for segment in read_segments(path):
        if segment.lost is None:
            raise InputError(f"{path} is retuned or starts anew at sample {segment.start:,}")
        _require_size((lost := lost + segment.lost) * len(samples), path)
        parts += [
            np.full((len(samples), segment.lost), np.nan),
            samples[:, segment.start : segment.stop],
        ]
    return np.hstack(parts)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            if sum(item.file_size for item in loaded.zip.infolist()) <= 64 * MOST_FIT_SAMPLES:
                return {name: np.asarray(loaded[name]) for name in loaded.files}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path} is not a NumPy file of plain arrays, or is damaged") from None
    raise InputError(f"{path} has more than the limit of {MOST_FIT_SAMPLES:,} samples")


def _from_numpy(path: Path, key: str | None) -> tuple[np.ndarray, Reals | None, Reals | None]:
    """The channel, and its times and its subcarriers' indices where the file has them."""
    arrays = _read_arrays(path)
    rest = [name for name in arrays if name not in (*_TIME_KEYS, _INDEX_KEY)]
    found = [key] if key else [name for name in rest if np.iscomplexobj(arrays[name])] or rest
    if len(found) > 1:
        found = [name for name in found if name.lower() in _USUAL_KEYS]
    if len(found) != 1 or found[0] not in arrays:
        raise InputError(f"{path} holds {', '.join(arrays) or 'nothing'}: name the channel's key")
    times = next((arrays[name].ravel() for name in _TIME_KEYS if name in arrays), None)
    times, indices = (
        None if values is None else as_gains(values).real
        for values in (times, arrays.get(_INDEX_KEY))
    )
    return arrays[found[0]], times, indices


def _axis(axis: int, samples: np.ndarray, what: str) -> int:
    if not -samples.ndim <= axis < samples.ndim:
        raise InputError(f"the {what} is {axis}, but the channel has shape {samples.shape}")
    return axis % samples.ndim


def _lag_one(samples: np.ndarray) -> float:
    """The size of the correlation between neighbouring steps, over all links."""
    products = np.nansum(samples[:, 1:] * samples[:, :-1].conj(), axis=1)
    return float(np.abs(products).sum() / (np.nansum(np.abs(samples) ** 2) + 1e-300))


def read_channel(
    path: str | Path,
    *,
    key: str | None = None,
    time_axis: int | None = None,
    reference_axis: int | None = None,
    subcarrier_axis: int | None = None,
    magnitude: bool = False,
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
) -> MeasuredChannel:
    """Read measured CSI as evenly spaced traces, for `cosim.track`.

    Times are rounded to steps of the median interval, and gaps become lost samples. Without times,
    write a lost sample as NaN, since empty rows are skipped. Links that share hardly any time, such
    as antennas sampled in turn, each count steps from their own first sample.

    Parameters
    ----------
    path : str or Path
        A file of up to 2,000,000 samples, in one of these formats:

        - ``.npz`` or ``.npy``: an array of any shape, and optionally the arrays `timestamp_s` and
          `subcarrier_index`.
        - A table with the columns `real` and `imag`, or `magnitude` and `phase_deg` or `phase_rad`,
          and optionally `link`, and `time_s` or `step`.
        - SigMF, with a channel estimate in each sample and a link in each channel. Samples that its
          captures declare lost are lost samples.
    key : str, optional
        The channel's array in an ``.npz`` file, where it is not clear which that is.
    time_axis : int, optional
        That array's time axis. By default it is the one as long as `timestamp_s`, or the longest.
    reference_axis : int, optional
        An axis of antennas that share a phase error. The first antenna's phase is taken off the
        others, and that antenna is dropped. In a table or in SigMF, the links are axis 0.
    subcarrier_axis : int, optional
        An axis of subcarriers. Each packet's common phase and timing offset are removed, by
        matching it to the packets before, so the channel is known up to a phase and a delay. The
        subcarriers are evenly spaced, unless the file has `subcarrier_index`.
    magnitude : bool, default False
        Discard the phase.
    columns, rows : mapping, optional
        Which columns and rows of a table to use, as in `read_measurements`.

    Returns
    -------
    MeasuredChannel
    """
    path, times, indices = Path(path), None, None
    files: tuple[Path, ...] = (path,)
    warnings: list[str] = []
    raw: np.ndarray
    is_numpy = path.suffix.lower() in (".npz", ".npy")
    if not is_numpy and (key is not None or time_axis is not None):
        raise InputError(f"a key and a time axis apply only to NumPy files, which {path} is not")
    if (columns or rows) and (is_numpy or ".sigmf" in path.name.lower()):
        raise InputError(f"columns and rows can be chosen only in a table, which {path} is not")
    if ".sigmf" in path.name.lower():
        raw, files = _from_recording(path), recording_files(path)
    elif not path.is_file():
        raise InputError(f"{path} is not a file")
    elif is_numpy:
        raw, times, indices = _from_numpy(path, key)
    else:
        raw = _from_table(path, Choices(columns, rows), warnings)
    _require_size(raw.size, path)
    if raw.dtype.kind not in "iufc" or not raw.ndim or not raw.size or np.isinf(raw).any():
        raise InputError(f"{path} must hold an array of numbers, none of them infinite")
    samples = as_gains(raw)

    if time_axis is None and is_numpy:
        length = max(samples.shape) if times is None else len(times)
        if samples.shape.count(length) != 1:
            raise InputError(f"{path}: name the time axis of the shape {samples.shape}")
        time_axis = samples.shape.index(length)
    time_axis = _axis(-1 if time_axis is None else time_axis, samples, "time axis")
    if reference_axis is not None:
        axis = _axis(reference_axis, samples, "reference axis")
        if axis == time_axis or samples.shape[axis] < 2:
            raise InputError(f"axis {axis} of {samples.shape} is not one of two or more antennas")
        reference, others = np.split(samples, [1], axis)
        samples = np.where(reference == 0, np.nan, others * np.exp(-1j * np.angle(reference)))
    if subcarrier_axis is not None:
        axes = _axis(subcarrier_axis, samples, "subcarrier axis"), time_axis
        if axes[0] == time_axis:
            raise InputError(f"axis {time_axis} of {samples.shape} is time, and not subcarriers")
        steady = remove_phase_jumps(np.moveaxis(samples, axes, (-2, -1)), indices)
        samples = np.moveaxis(steady, (-2, -1), axes)
    samples = np.moveaxis(samples, time_axis, -1).reshape(-1, samples.shape[time_axis])

    if times is not None:
        if len(times) != samples.shape[1]:
            raise InputError(f"{path} has {len(times)} times for {samples.shape[1]} steps")
        slots = _slots(times, path, warnings)
        _require_size(len(samples) * (slots[-1] + 1), path)
        spaced = np.full((len(samples), slots[-1] + 1), np.nan, complex)
        spaced[:, slots] = samples
        samples = spaced
    if np.isnan(samples).all():
        raise InputError(f"{path} has no sample whose parts are all there")
    if magnitude:
        samples = np.abs(samples) + 0j
    elif _lag_one(samples) < 0.5 and _lag_one(np.abs(samples)) > 0.92:  # Noise alone gives π/4.
        warnings.append(
            "The phase jumps from step to step while the magnitude holds, so there is little to "
            "track. Name an axis of subcarriers or a reference axis of antennas, or track the "
            "magnitude."
        )
    return MeasuredChannel(samples, files, tuple(warnings))
