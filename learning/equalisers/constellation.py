"""Recognises a modem's points among a user's symbols, however they are turned or scaled."""

import numpy as np
from numpy.typing import NDArray

from link.errors import InputError
from link.kernels import Labels
from link.waveforms.modems import Modem

# Wide enough for points typed with three decimals, and far inside the spacing of 256-QAM.
_TOLERANCE = 5e-3
# Among this many random symbols for each point, half of the points are never missing by chance.
_SYMBOLS_A_POINT = 8


def recognise(sent: NDArray, modem: Modem) -> tuple[Labels, NDArray]:
    """The labels of `sent`, and the constellation by label, with the very values that `sent` has.

    Of the rotations that fit, the smallest is taken, so the modem's own points keep their labels.
    """
    values, where = np.unique(sent.astype(np.result_type(sent, np.complex64)), return_inverse=True)
    if len(values) < 2:
        raise InputError("sent repeats one symbol, which says nothing about the channel")
    points, outermost = modem.points.astype(complex), complex(values[np.abs(values).argmax()])
    # Trying the outermost points first finds the scale of a set that holds them.
    factors = sorted(
        outermost / points,
        key=lambda f: (abs(f - 1) > _TOLERANCE, round(abs(f / outermost), 4), _turn(f)),
    )
    for factor in factors:
        labels = modem.decide(values / factor)
        if np.abs(values / factor - points[labels]).max() < _TOLERANCE:
            is_part = 2 * len(values) <= len(points) <= len(sent) / _SYMBOLS_A_POINT
            if is_part and abs(factor - 1) > _TOLERANCE:
                raise InputError(
                    f"sent holds only {len(values)} of the {len(points)} points of {modem.name}, "
                    "so the others cannot be placed: name the modulation used, or give a preamble "
                    "as the modem's own points"
                )
            constellation = (points * factor).astype(values.dtype)
            constellation[labels] = values
            return labels[where], constellation
    raise InputError(
        f"sent must hold {modem.name} constellation points, which may be rotated or scaled, but "
        f"its {len(values)} distinct values do not: name the modulation used, and map bits or "
        "labels to points first"
    )


def _turn(factor: complex) -> float:
    """The size of a rotation, with ties going to the clockwise one."""
    return abs(np.angle(factor) + _TOLERANCE)
