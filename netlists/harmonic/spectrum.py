"""Where the waveforms are sampled, for one carrier or several.

A device has no memory, so with several carriers it needs only to be sampled evenly over their
phases. A rank-1 lattice does that with few samples, and gives each mix one bin of a plain DFT.
"""

import functools
import itertools

import numpy as np

from netlists.steady.carriers import mixes

_SAMPLES_PER_HARMONIC = 4
# With several carriers, no mix of up to this many times the order is taken for DC.
_ALIAS_ORDERS = {2: 3.0, 3: 2.5, 4: 2.1}
WIDE = 70
"""With several carriers and more lines than this, FFTs take the place of matrices."""
ORDERS = {
    1: (4, 8, 16, 32, 64, 128, 256),
    2: (3, 5, 7, 10, 14, 20, 28, 40, 56),
    3: (3, 5, 7, 10, 13, 17),
    4: (3, 5, 7, 9, 11),
}
"""The orders of mixing that are tried in turn, by the number of carriers."""


@functools.cache
def lattice(carriers: int, order: int) -> tuple[int, np.ndarray]:
    """The number of samples, and each line's bin. The first carrier's is bin 1."""
    lines = mixes(carriers, order)
    if carriers == 1:
        return _SAMPLES_PER_HARMONIC * order, lines[:, 0].copy()
    reach = int(_ALIAS_ORDERS[carriers] * order)
    if carriers == 2:  # Diamonds tile the plane.
        radius = (reach + 1) // 2
        return _binned(lines, 2 * radius * (radius + 1) + 1, np.array([1, 2 * radius + 1]))
    from scipy.fft import next_fast_len

    aliases = mixes(carriers, reach)[1:]
    for samples in (next_fast_len(int(3 * len(lines) * 1.1**n)) for n in itertools.count()):
        tried = np.unique(np.linspace(2, samples // 2, 600).astype(int))
        strides = tried[:, None] ** np.arange(carriers) % samples
        for some in np.array_split(aliases, 32):
            strides = strides[(strides @ some.T % samples).all(axis=1)]
        if len(strides):
            return _binned(lines, samples, strides[0])
    raise AssertionError


def _binned(lines: np.ndarray, samples: int, strides: np.ndarray) -> tuple[int, np.ndarray]:
    return samples, (lines @ strides + samples // 2) % samples - samples // 2


@functools.cache
def order_of(carriers: int, width: int) -> int:
    """The order whose spectrum has `width` lines, DC included."""
    if carriers == 1:
        return width - 1
    return next(order for order in itertools.count() if len(mixes(carriers, order)) >= width)


@functools.cache
def transforms(carriers: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bins and the Fourier matrices, which have no lines where FFTs take their place."""
    samples, bins = lattice(carriers, order_of(carriers, width))
    if carriers == 1 or width > WIDE:
        return bins, np.zeros((0, samples)), np.zeros((samples, 0))
    turns = np.exp(-2j * np.pi * (np.outer(np.arange(samples), bins) % samples) / samples)
    sides = np.repeat(np.where(bins, 2, 1), 2)
    return bins, np.ascontiguousarray((turns.view(float) * sides).T), turns.view(float) / samples


@functools.cache
def butterflies(samples: int) -> tuple[np.ndarray, np.ndarray]:
    """What the kernels' FFT takes: each stage's turns in a row, and the bit-reversed order."""
    stages = samples.bit_length() - 1
    assert samples == 2**stages
    turns = [np.exp(-1j * np.pi * np.arange(2**n) / 2**n) for n in range(stages)]
    return np.concatenate([[0], *turns]), np.arange(samples).reshape([2] * stages).T.ravel()


def peak_samples(width: int) -> int:
    """Enough samples of one carrier's waves to show their peaks."""
    return max(128, _SAMPLES_PER_HARMONIC * (width - 1))


def waves(carriers: int, phasors: np.ndarray) -> np.ndarray:
    """Samples of each row's spectrum of several carriers, dense enough to show its peaks."""
    width = phasors.shape[1]
    samples, bins = lattice(
        carriers, max(order_of(carriers, width), ORDERS[carriers][5 - carriers])
    )
    return sampled(phasors, bins[:width], samples)


def sampled(phasors: np.ndarray, bins: np.ndarray, samples: int) -> np.ndarray:
    """The waves whose lines lie at `bins`."""
    spectrum = np.zeros((len(phasors), samples // 2 + 1), complex)
    spectrum[:, np.abs(bins)] = np.where(bins < 0, phasors.conj(), phasors)
    return np.fft.irfft(spectrum, samples, norm="forward")


def analysed(samples: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """The inverse of `sampled`."""
    lines = np.fft.rfft(samples, norm="forward")[:, np.abs(bins)]
    return np.where(bins < 0, lines.conj(), lines)
