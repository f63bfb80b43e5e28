"""Whether one delay, carrier offset and gain hold over a whole run of known symbols.

Where they do not, the errors measure the receiver's failure to follow, and say nothing of the link.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from link.errors import InputError
from link.waveforms.modems import Modem

_LEAST_SYMBOLS = 32
_LOST = 0.5
"""A change of gain by this share, or of phase by 29°."""
_DEVIATIONS = 5.5
_MOST_EXCESS = 0.06
"""The share by which wander may raise the error's power: 0.25 dB."""
_CAUSES = (
    "If samples were lost or the radio was retuned, declare that in the SigMF captures. If the "
    "clocks drift or the channel fades, give fewer known symbols, or correct the symbol rate"
)


def _mean(values: NDArray, width: int) -> NDArray:
    return uniform_filter1d(values, width)[width // 2 : len(values) - (width - 1) // 2]


def require_lock(heard: NDArray, expected: NDArray, first: int = 0) -> None:
    """Refuse a run in part of which `heard` is not `expected` and noise.

    `first` is the number of its first symbol.
    """
    heard, expected = np.asarray(heard, complex), np.asarray(expected, complex)
    errors, power = heard - expected, np.abs(expected) ** 2
    # Long enough for a loss to stand well out of the noise.
    width = max(_LEAST_SYMBOLS, int(100 * np.mean(np.abs(errors) ** 2) / power.mean()))
    if len(heard) < 2 * (width := min(width, max(len(heard) // 4, _LEAST_SYMBOLS))):
        return
    energy = np.maximum(_mean(power, width), 1e-30)
    change = np.abs(_mean(errors * expected.conj(), width)) / energy
    noise = np.maximum(_mean(np.abs(errors) ** 2, width) - change**2 * energy, 0)
    lost = (change > _LOST) & (change**2 * energy * width > _DEVIATIONS**2 / 2 * noise)
    if lost.any():
        gains = _mean(heard * expected.conj(), width) / energy
        moved = np.abs(gains - gains[0]) > _LOST * max(abs(gains[0]), 1)
        symbol = first + int((moved if moved.any() else lost).argmax()) + width // 2
        raise InputError(f"the lock on the known symbols is lost near symbol {symbol:,}. {_CAUSES}")


def require_steady(heard: NDArray, known: NDArray, modem: Modem) -> None:
    """Refuse a run whose errors come largely from a wandering phase, gain or timing."""
    heard, known = np.asarray(heard, complex), np.asarray(known, complex)
    errors = heard - known
    width = max(4 * _LEAST_SYMBOLS, len(known) // 256)
    if (blocks := len(known) // width) < 2:
        return
    # A late sample holds some of the next symbol, and less of the last.
    causes = np.stack([known, np.roll(known, -1) - np.roll(known, 1)], axis=-1)
    causes = causes[: blocks * width].reshape(blocks, width, 2)
    errors = errors[: blocks * width].reshape(blocks, width, 1)
    sizes = np.linalg.pinv(causes) @ errors
    wander = causes @ (sizes - sizes.mean(axis=0))
    rest = np.mean(np.abs(errors - wander) ** 2)
    if np.mean(np.abs(wander) ** 2) < (_MOST_EXCESS + 2 / width) * rest:
        return
    sent = modem.decide(causes[..., 0].ravel())
    wrong, wrong_if_followed = (
        np.count_nonzero(modem.decide((causes[..., :1] + e).ravel()) != sent)
        for e in (errors, errors - wander)
    )
    if wrong > 1.5 * wrong_if_followed + 10:
        raise InputError(
            f"the lock on the known symbols does not hold: {wrong:,} of them are wrong, but only "
            f"{wrong_if_followed:,} if the phase, gain and timing are followed. {_CAUSES}"
        )
