"""A channel's delay, length and response, from known symbols."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from link.equalisers.filters import Signal, excerpt, windows
from link.errors import InputError

LEAST_SYMBOLS = 32
REACH = 24
"""Echoes are sought this many symbols either side of the strongest path."""
# In noise variances, of which an idle tap explains 1 on average: what a tap must explain to count,
# and what the response must gain for each symbol by which it grows.
_SIGNIFICANT, _TAP_PRICE = 7.0, 3.0
_NOISE_FLOOR = 1e-7
# Symbols tell the taps apart unless they make a tap this many times noisier than random ones do.
_MOST_INFLATION = 1e3
# In a shorter block than this, a usable signal can correlate as weakly as chance does.
_JUDGED_SYMBOLS = 200
# Unrelated samples pass this margin over their expected peak about once in e⁵ = 150 blocks.
_CHANCE_MARGIN = 5.0


class NoSignal(InputError):
    """The samples resemble the known symbols no more than noise would."""


@dataclass(frozen=True)
class Response:
    """received[n] ≈ offset + Σ taps[k] · sent[n − delay − k]."""

    taps: Signal
    delay: int
    offset: complex
    noise_variance: float
    """Of all that the taps leave unexplained, distortion included."""


def strongest_lag(received: NDArray, sent: NDArray) -> int:
    """The lag at which `received` most resembles `sent`, among those that overlap by half."""
    size = 1 << (len(received) + len(sent)).bit_length()
    spectra = np.fft.fft(received - received.mean(), size) * np.fft.fft(sent, size).conj()
    lags = np.arange(-(len(sent) // 2), len(received) - min(len(sent), len(received)) // 2)
    return int(lags[np.abs(np.fft.ifft(spectra)[lags]).argmax()])


def whole_rows(count: int, delay: int, length: int) -> slice:
    """The samples, of `count`, that depend only on symbols within the block."""
    return slice(max(0, delay + length - 1), count + min(0, delay))


def _regress(
    received: Signal, sent: Signal, delay: int, length: int
) -> tuple[Response, NDArray, bool]:
    """The least-squares response, each tap's power over its variance, and whether it is unique."""
    rows = whole_rows(len(sent), delay, length)
    wanted = received[rows]
    inputs = np.column_stack([windows(sent, length, -delay)[rows], np.ones(len(wanted))])
    gram = inputs.conj().T @ inputs
    inverse = np.linalg.inv(gram + 1e-9 * gram[0, 0] * np.eye(length + 1))
    solved = inverse @ (wanted.conj() @ inputs).conj()
    variance = np.sum(np.abs(wanted - inputs @ solved) ** 2) / max(1, len(wanted) - length - 1)
    variance = max(variance, _NOISE_FLOOR * np.mean(np.abs(received) ** 2))
    strength = np.abs(solved) ** 2 / (variance * inverse.diagonal().real)
    is_unique = bool(np.max((inverse.diagonal() * gram.diagonal()).real) < _MOST_INFLATION)
    return Response(solved[:-1], delay, solved[-1], float(variance)), strength[:-1], is_unique


def _require_signal(received: Signal, sent: Signal, lag: int) -> None:
    if len(sent) < _JUDGED_SYMBOLS:
        return
    match = np.vdot(excerpt(sent, -lag, len(sent)), received - received.mean())
    chance = len(sent) * received.var() * np.mean(np.abs(sent) ** 2)
    if abs(match) ** 2 < chance * (np.log(len(sent)) + _CHANCE_MARGIN):
        raise NoSignal(
            f"the symbols sent were not found in the samples within ±{len(sent) // 2} symbols: "
            "check that they belong together, at one sample a symbol and with no carrier offset"
        )


def require_training_block(received: NDArray, sent: NDArray) -> None:
    if received.shape != sent.shape or sent.ndim != 1 or len(sent) < LEAST_SYMBOLS:
        raise InputError(
            f"training needs one sample for each of at least {LEAST_SYMBOLS} symbols, "
            f"got {received.size} samples for {sent.size} symbols"
        )


def identify(received: NDArray, sent: NDArray) -> Response:
    """The shortest response that holds every tap that stands out of the noise.

    The delay may have either sign, and be up to half of the block. Symbols that repeat show only
    the echoes within half of their period.
    """
    received, sent = np.asarray(received, complex), np.asarray(sent, complex)
    require_training_block(received, sent)
    peak = strongest_lag(received, sent)
    _require_signal(received, sent, peak)
    for reach in range(min(REACH, (len(sent) - abs(peak)) // 10), 0, -1):
        _, strength, is_unique = _regress(received, sent, peak - reach, 2 * reach + 1)
        if is_unique:
            break
    else:
        raise InputError("sent repeats too soon to tell the channel's echoes apart")
    strength[strength < _SIGNIFICANT] = 0
    before, after = (
        int(np.argmax(np.append(0, np.cumsum(side - _TAP_PRICE))))
        for side in (strength[:reach][::-1], strength[reach + 1 :])
    )
    return _regress(received, sent, peak - before, before + 1 + after)[0]
