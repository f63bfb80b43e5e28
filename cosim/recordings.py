"""SigMF recordings, in and out."""

from __future__ import annotations

import io
import itertools
import json
import lzma
import os
import re
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

import netlists
from cosim.errors import InputError
from link.brief import brief, brief_html

MAX_SAMPLES = 2**27
MAX_SEGMENTS = 1000
EXTENSION = {"name": "cosim", "version": "1.0.0", "optional": True}
_ARCHIVE = re.compile(r"\.sigmf(\.(gz|xz|zip))?$", re.IGNORECASE)
_DATATYPE = re.compile(r"[cr]((f32|f64|[iu]16|[iu]32)_[lb]e|[iu]8(_[lb]e)?)")
_DAMAGE = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


class Recording(NamedTuple):
    """The contents of a SigMF recording, as `cosim.read_recording` gives them.

    Attributes
    ----------
    samples : ndarray of complex64, shape (n,) or (channels, n)
        Integer samples are scaled to ±1. Those of a real recording have no imaginary part.
    sample_rate_hz : float or None
        None if the file gives none.
    carrier_hz : float or None
        None if the file gives none, or if it changes between captures.
    annotations : tuple of dict
        As in the file, with each ``core:sample_start`` an index into `samples`.
    """

    samples: NDArray[np.complex64]
    sample_rate_hz: float | None
    carrier_hz: float | None
    annotations: tuple[dict[str, Any], ...]

    def __repr__(self) -> str:
        return brief(self)

    def _repr_html_(self) -> str:
        return brief_html(self)


class Segment(NamedTuple):
    """Samples that were taken without a break or a retune."""

    start: int
    stop: int
    lost: int | None = 0
    """How many samples are missing before it; None if that is not known, or if it was retuned."""


def recording_files(path: str | os.PathLike[str]) -> tuple[Path, ...]:
    """The archive, or the metadata and data files, that `path` or its stem stands for."""
    path = Path(path)
    if _ARCHIVE.search(path.name):
        return (path,)
    stem = re.sub(r"\.sigmf-(meta|data)$", "", str(path))
    meta, archive = Path(f"{stem}.sigmf-meta"), Path(f"{stem}.sigmf")
    if not meta.is_file():
        if stem == str(path) and archive.is_file():
            return (archive,)
        raise InputError(f"{path} is not a SigMF recording: there is no {meta.name}")
    name = _metadata(meta)["global"].get("core:dataset")
    if name is not None and (not isinstance(name, str) or Path(name).name != name):
        raise InputError(f"{meta}: core:dataset must be the name of a file in the same folder")
    return meta, meta.with_name(name) if name else Path(f"{stem}.sigmf-data")


def _metadata(path: Path) -> dict[str, Any]:
    try:
        metadata = json.loads(netlists.read_text(path).lstrip("\ufeff"))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    if not (isinstance(metadata, dict) and isinstance(metadata.get("global"), dict)):
        raise InputError(f'{path} is not SigMF metadata: it has no "global" object')
    return {"captures": [], "annotations": [], **metadata}


def _require_datatype(datatype: Any) -> None:
    if not _DATATYPE.fullmatch(str(datatype)):
        raise InputError(f"core:datatype must be like cf32_le, ci16_le or cu8, got {datatype!r}")


def _open(files: tuple[Path, ...], skip_checksum: bool) -> Any:
    import sigmf

    if len(files) == 1:
        handle = sigmf.fromarchive(files[0], skip_checksum=skip_checksum)
        _require_datatype(handle.get_global_field("core:datatype"))
        return handle
    metadata = _metadata(files[0])
    _require_datatype(metadata["global"].get("core:datatype"))
    return sigmf.SigMFFile(metadata, data_file=files[1], skip_checksum=skip_checksum)


def is_complex(path: str | os.PathLike[str]) -> bool:
    """Whether a readable recording holds I and Q, even if Q is zero throughout."""
    return _open(recording_files(path), True).get_global_field("core:datatype").startswith("c")


def _lost(
    before: Mapping[str, Any], capture: Mapping[str, Any], rate_hz: float | None
) -> int | None:
    """The samples that are missing between the start of one capture and that of the next."""
    if capture.get("core:frequency", before.get("core:frequency")) != before.get("core:frequency"):
        return None
    kept = capture["core:sample_start"] - before["core:sample_start"]
    if "core:global_index" in capture:
        first = before.get("core:global_index", before["core:sample_start"])
        lost = capture["core:global_index"] - first - kept
    elif rate_hz and "core:datetime" in before and "core:datetime" in capture:
        times = [np.datetime64(c["core:datetime"].rstrip("Z"), "ns") for c in (before, capture)]
        lost = (times[1] - times[0]) / np.timedelta64(1, "s") * rate_hz - kept
        decimals = max(
            len(c["core:datetime"].rstrip("Z").partition(".")[2]) for c in (before, capture)
        )
        lost = lost if abs(lost) > 10.0**-decimals * rate_hz else 0
    else:
        lost = 0
    return round(lost) if round(lost) >= 0 else None


def read_segments(path: str | os.PathLike[str]) -> tuple[Segment, ...]:
    """The unbroken parts of a readable recording, by what its captures declare."""
    handle = _open(recording_files(path), True)
    first, total = handle.get_global_field("core:offset", 0), handle.sample_count
    breaks: dict[int, int | None] = {0: 0}
    try:
        captures = sorted(handle.get_captures(), key=lambda capture: capture["core:sample_start"])
        for before, capture in itertools.pairwise(captures):
            lost = _lost(before, capture, handle.get_global_field("core:sample_rate"))
            if lost != 0 and 0 < (start := capture["core:sample_start"] - first) < total:
                breaks[int(start)] = lost
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read: its captures are malformed ({error})") from None
    if len(breaks) > MAX_SEGMENTS:
        raise InputError(f"{path} has more than the limit of {MAX_SEGMENTS:,} segments")
    return tuple(map(Segment, breaks, [*list(breaks)[1:], total], breaks.values()))


def _read(handle: Any, start: int, count: int | None) -> Recording:
    captures, total = handle.get_captures(), handle.sample_count
    headers = [capture.get("core:header_bytes", 0) for capture in captures]
    if any(headers[1:]) or (any(headers) and not handle.get_global_field("core:dataset")):
        raise InputError("core:header_bytes can be skipped only at the start of a core:dataset")
    count = total - start if count is None else count
    if not 0 <= start < start + count <= total:
        raise InputError(f"it has {total:,} samples, so {count:,} cannot be read from {start:,} on")
    if count * handle.num_channels > MAX_SAMPLES:
        raise InputError(f"it has more than the limit of {MAX_SAMPLES:,} samples: take a part")
    samples = np.ascontiguousarray(handle.read_samples(start, count).T, np.complex64)
    if not np.isfinite(samples).all():
        raise InputError("some samples are not finite numbers: is core:datatype right?")
    rate_hz = handle.get_global_field("core:sample_rate")
    if rate_hz is not None and not 0 < (rate_hz := float(rate_hz)) < np.inf:
        raise InputError(f"core:sample_rate must be positive, got {rate_hz}")
    carriers = {float(c["core:frequency"]) for c in captures if "core:frequency" in c}
    first = start + handle.get_global_field("core:offset", 0)
    annotations = tuple(
        {**note, "core:sample_start": note["core:sample_start"] - first}
        for note in handle.get_annotations()
    )
    return Recording(samples, rate_hz, carriers.pop() if len(carriers) == 1 else None, annotations)


def read_recording(
    path: str | os.PathLike[str], *, start: int = 0, count: int | None = None
) -> Recording:
    """Read the samples and metadata of a SigMF recording, in any of the format's datatypes.

    Parameters
    ----------
    path : str or path-like
        A ``.sigmf`` archive, which may be compressed (``.gz``, ``.xz`` or ``.zip``), or either file
        of a pair, or their common stem.
    start : int, default 0
        The first sample to read.
    count : int, optional
        How many samples to read. By default it reads all the rest, and verifies the checksum. The
        limit is 134,217,728 at a time, over all channels.

    Returns
    -------
    Recording
    """
    from sigmf.error import SigMFError

    files = recording_files(path)
    for file in files:
        if not (file.is_file() and file.stat().st_size):
            raise InputError(f"{file} {'is empty' if file.is_file() else 'does not exist'}")
        if count is None and file.stat().st_size > 17 * MAX_SAMPLES:  # Before it is hashed.
            raise InputError(f"{file} has more than the limit of {MAX_SAMPLES:,} samples")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Data source does not contain an integer")
            return _read(_open(files, skip_checksum=count is not None), start, count)
    except Exception as error:
        # The library lets through whatever malformed metadata happens to raise.
        is_plain = isinstance(error, (SigMFError, ValueError, UserWarning, *_DAMAGE))
        if isinstance(error, MemoryError):
            raise
        cause = str(error).partition("\n")[0]
        cause = cause if is_plain else f"its metadata is malformed ({cause})"
        raise InputError(f"{files[0]} cannot be read: {cause}") from None


def recording_archive(
    name: str,
    samples: ArrayLike,
    *,
    sample_rate_hz: float | None = None,
    carrier_hz: float | None = None,
    description: str = "",
    notes: Mapping[str, Any] | None = None,
) -> bytes:
    """The bytes of `name`.sigmf, with samples (n,) or (channels, n) as `cf32_le`.

    `notes` go into one annotation over all samples, each key with `cosim:` before it.
    """
    import sigmf

    samples = np.atleast_2d(np.asarray(samples, "<c8"))
    if samples.ndim != 2 or not samples.size:
        raise InputError(f"samples must be (n,) or (channels, n), got {samples.shape}")
    about = {
        "core:datatype": "cf32_le",
        "core:num_channels": len(samples),
        "core:description": description,
        "core:recorder": "swipt-cosim",
        "core:extensions": [EXTENSION],
    }
    handle = sigmf.SigMFFile(
        global_info=about | ({"core:sample_rate": sample_rate_hz} if sample_rate_hz else {})
    )
    handle.set_data_file(data_buffer=io.BytesIO(samples.T.tobytes()))
    handle.add_capture(0, {"core:frequency": carrier_hz} if carrier_hz else {})
    if notes:
        handle.add_annotation(0, samples.shape[1], {f"cosim:{k}": v for k, v in notes.items()})
    archive = io.BytesIO()
    archive.name = f"{name}.sigmf"  # The library names the members after the file.
    handle.archive(fileobj=archive)
    return archive.getvalue()
