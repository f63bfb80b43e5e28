"""The symbols that were sent, from a recording or a table."""

from pathlib import Path

import numpy as np

from cosim.errors import INPUT_ERRORS, InputError
from cosim.recordings import read_recording, recording_files
from cosim.tables import SUFFIXES, Choices, Column, read_table, refuse_several_series
from link.kernels import Labels
from link.waveforms.modems import Modem

_COLUMNS = [
    Column(name, stems, {"": 1})
    for name, stems in {
        "label": "labels?|symbollabel",
        "bit": "bits?",
        "real": "i|re|real|inphase",
        "imag": "q|im|imag|imaginary|quadrature",
    }.items()
]
# How far a typed point may be off, against the innermost radius.
_ROUNDING = 0.1


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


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


def _labels(name: str, values: np.ndarray, modem: Modem) -> Labels:
    if name == "bit":
        return modem.to_labels(values)
    if name != "label":
        return _nearest(values, modem)
    if not np.isin(values, np.arange(len(modem.points))).all():
        raise InputError(f"{modem.name} labels run from 0 to {len(modem.points) - 1}")
    return values.astype(np.uint8)


def read_symbols(path: Path, modem: Modem, choices: Choices | None = None) -> Labels:
    """Labels (streams, n), from SigMF points or from a table of `bit`, `label`, or `i` and `q`."""
    if not _is_table(path):
        if choices and (choices.columns or choices.rows):
            raise InputError(f"columns and rows can be chosen only in a table, which {path} is not")
        forms = {"points": read_recording(path).samples}
    else:
        table = read_table(path, _COLUMNS, choices, needs=[["bit", "label", "real"]])
        refuse_several_series(table, None)
        rows = table.values
        forms = {name: rows[name].to_numpy() for name in ("label", "bit") if name in rows}
        if "imag" in rows or not forms:  # Beside a label, `i` alone counts the rows.
            forms["points"] = np.asarray(rows.get("real", 0) + 1j * rows.get("imag", 0))
    try:
        (first, labels), *others = ((name, _labels(name, v, modem)) for name, v in forms.items())
    except INPUT_ERRORS as error:
        raise InputError(f"{path} cannot be the known symbols: {error}") from None
    for name, other in others:
        if not np.array_equal(labels, other):
            table.refuse(
                f"its {first} and its {name} are not the same {modem.name} symbols. Set one aside, "
                f"as in {table.choices.naming([('ignore', table.headers[first])])}"
            )
    return np.atleast_2d(labels)
