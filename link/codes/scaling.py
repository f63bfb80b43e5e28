"""The scale of a frame's LLRs, found from the LLRs themselves.

Belief propagation needs true LLRs, and a byte holds only a narrow range of them. A true LLR states
how much information its bit carries, so there is one factor at which a frame claims just the
information that its code needs. At the code's threshold that factor is 1 for true LLRs of any
distribution. A better frame is scaled down, which it can afford, and so never saturates.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.kernels import kernel

# A prime, so that every bit of a symbol is sampled.
_STRIDE = 17
# A double's exponent and three more bits make eight bins to the octave.
_BIN_SHIFT = 49
_INFINITE_BIN = 2047 * 8
_STEPS_PER_OCTAVE, _LOWEST_OCTAVE, _HIGHEST_OCTAVE = 32, -8, 5


def information_bits(llr: ArrayLike) -> NDArray[np.float64]:
    """What a true LLR tells of its bit: 1 less the entropy that is left."""
    size = np.minimum(np.abs(llr), 100.0)
    return 1 - (np.log1p(np.exp(-size)) + size / (1 + np.exp(size))) / np.log(2)


_INFORMATION = information_bits(
    2.0 ** np.arange(_LOWEST_OCTAVE, _HIGHEST_OCTAVE, 1 / _STEPS_PER_OCTAVE)
)
_BIN_OCTAVES = np.log2(1 + (np.arange(8) + 0.5) / 8)


@kernel
def scale_for(llr: NDArray[np.floating], information: float) -> float:
    """The factor at which the mean of `information_bits` over a frame is `information`.

    Where zeros or infinities put that out of reach, it is the nearest factor worth trying.
    """
    sample = np.abs(llr[::_STRIDE].astype(np.float64))
    counts = np.zeros(_INFINITE_BIN + 1, np.uint16)
    first, last = _INFINITE_BIN, 0
    for word in sample.view(np.int64):
        own = min(word >> _BIN_SHIFT, _INFINITE_BIN)
        counts[own] += 1
        if 0 < own < _INFINITE_BIN:
            first, last = min(first, own), max(last, own)
    if first > last:
        return 1.0
    bins = first + np.flatnonzero(counts[first : last + 1])
    octaves = (bins >> 3) - 1023 + _BIN_OCTAVES[bins & 7]
    wanted = information * sample.size - counts[_INFINITE_BIN]

    low, high = -octaves[-1], _HIGHEST_OCTAVE - octaves[0]
    while high - low > 1 / _STEPS_PER_OCTAVE:
        middle, total = (low + high) / 2, 0.0
        for i in range(bins.size):
            step = int((octaves[i] + middle - _LOWEST_OCTAVE) * _STEPS_PER_OCTAVE + 0.5)
            total += counts[bins[i]] * _INFORMATION[min(max(step, 0), _INFORMATION.size - 1)]
        low, high = (middle, high) if total < wanted else (low, middle)
    return math.pow(2.0, min((low + high) / 2, 1000.0))
