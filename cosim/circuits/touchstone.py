"""One-port Touchstone files, through scikit-rf: an antenna in, an input impedance out."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim.errors import InputError
from netlists.text import read_text


def antenna_impedance_ohm(path: str | Path, frequency_hz: ArrayLike) -> NDArray[np.complex128]:
    """The impedance of a one-port at frequencies within its file, interpolated in S11."""
    import skrf

    path, frequency_hz = Path(path), np.asarray(frequency_hz, dtype=float)
    # Given a path, scikit-rf would first try to unpickle the file.
    text = io.StringIO(read_text(path), newline=None)
    text.name = path.name
    if re.search(r"^\s*#[^!\n]*\b[ygh]\b", text.getvalue(), re.I | re.M):
        raise InputError(
            f"{path} holds admittances, which scikit-rf may misread; save it as S or Z"
        )
    antenna = skrf.Network()
    try:
        antenna.read_touchstone(text)
    except (ValueError, IndexError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{path} is not a whole Touchstone file: it needs the suffix .s1p, a line such as "
            "`# MHz S RI R 50`, and three numbers on each line after it"
        ) from None
    if not len(antenna.f) or antenna.nports != 1 or np.any(np.diff(antenna.f) <= 0):
        raise InputError(f"{path} must hold one port, at frequencies that rise")
    low_hz, high_hz = antenna.f[[0, -1]]
    if np.any(
        outside := (frequency_hz < low_hz * (1 - 1e-9)) | (frequency_hz > high_hz * (1 + 1e-9))
    ):
        raise InputError(
            f"{path} covers {low_hz / 1e6:g} to {high_hz / 1e6:g} MHz, and not "
            f"{frequency_hz[outside].flat[0] / 1e6:g} MHz"
        )
    antenna.renormalize(50)
    s11 = np.interp(frequency_hz, antenna.f, antenna.s[:, 0, 0])
    if not np.all(np.abs(s11) < 1):
        raise InputError(
            f"{path} has |S11| of 1 or more, so it is no antenna that can deliver power"
        )
    return 50 * (1 + s11) / (1 - s11)


def source_impedance_ohm(
    source: complex | str | Path, frequency_hz: float | Sequence[float]
) -> list[complex]:
    """`source` itself at each frequency, or the impedance of the Touchstone file that it names."""
    frequencies = np.atleast_1d(frequency_hz)
    if isinstance(source, str | Path):
        return antenna_impedance_ohm(source, frequencies).tolist()
    return [complex(source)] * len(frequencies)


def touchstone_text(frequency_hz: ArrayLike, z_ohm: ArrayLike, comment: str = "") -> str:
    """A `.s1p` file of an impedance, referred to 50 ohm."""
    import skrf

    frequency_hz, first = np.unique(frequency_hz, return_index=True)
    z_ohm = np.asarray(z_ohm)[first].reshape(-1, 1, 1)
    frequency = skrf.Frequency.from_f(frequency_hz, unit="Hz")
    network = skrf.Network(frequency=frequency, z=z_ohm, z0=50, name="rectifier")
    network.comments = " ".join(comment.split())
    return network.write_touchstone(return_string=True, skrf_comment=False)
