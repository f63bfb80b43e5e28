"""The symbols that were sent, from a recording or a table."""

from pathlib import Path

import numpy as np

from cosim.errors import INPUT_ERRORS, InputError
from cosim.recordings import read_recording, recording_files
from cosim.tables import Column, read_table
from link.kernels import Labels
from link.waveforms.modems import Modem

_COLUMNS = [
    Column(name, stems, {"": 1})
    for name, stems in {
        "label": "labels?",
        "bit": "bits?",
        "real": "i|re|real|inphase",
        "imag": "q|im|imag|imaginary|quadrature",
    }.items()
]
# How far a typed point may be off, against the innermost radius.
_ROUNDING = 0.1


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt")


def symbol_files(path: Path) -> tuple[Path, ...]:
    """The files that `read_symbols` reads."""
    return (path,) if _is_table(path) else recording_files(path)


def _nearest(points: np.ndarray, modem: Modem) -> Labels:
    """The labels of a constellation's points, on any scale."""
    # The innermost point that was sent is one of the constellation's few radii.
    inner = np.abs(points).min()
    for radius in np.unique(np.abs(modem.points).round(6)) if inner else ():
        scaled = points * (radius / inner)
        labels = modem.decide(scaled)
        if np.abs(modem.map(labels) - scaled).max() < _ROUNDING * np.abs(modem.points).min():
            return labels
    raise InputError(f"they are not the points of {modem.name}")


def read_symbols(path: Path, modem: Modem) -> Labels:
    """Labels (streams, n), from SigMF points or from a table of `bit`, `label`, or `i` and `q`."""
    if not _is_table(path):
        columns = {"point": read_recording(path).samples}
    else:
        rows = read_table(path, _COLUMNS).values
        if (gaps := rows.isna().any(axis=1)).any():
            raise InputError(f"{path}, line {gaps.idxmax()}: a symbol is missing")
        columns = {str(name): rows[name].to_numpy() for name in rows}
    try:
        if "label" in columns:
            if not np.isin(columns["label"], np.arange(len(modem.points))).all():
                raise InputError(f"{modem.name} labels run from 0 to {len(modem.points) - 1}")
            labels = columns["label"].astype(np.uint8)
        elif "bit" in columns:
            labels = modem.to_labels(columns["bit"])
        else:
            points = columns.get("point", columns.get("real", 0) + 1j * columns.get("imag", 0))
            labels = _nearest(np.asarray(points), modem)
    except INPUT_ERRORS as error:
        raise InputError(f"{path} cannot be the known symbols: {error}") from None
    return np.atleast_2d(labels)
