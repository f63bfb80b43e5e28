"""Random symbols and Gaussian noise, drawn many lanes at a time.

Each call seeds 128 SFC64 generators from the caller's `rng`. One 64-bit word makes one complex
Gaussian by Box and Muller's transform: 42 bits for the power and 22 for the phase. Both tails of
the power, strong noise and deep fades, are thus resolved to a probability of 2e-13.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_within
from link.kernels import Labels, Samples, f32, inlined, kernel, phasor

Words = NDArray[np.uint64]
u64 = np.uint64
LANES = 128
CHUNK = 8 * LANES
_ONE, _ROOT_HALF = np.array([1, np.sqrt(0.5)]).view(u64)


def new_stream(rng: np.random.Generator) -> Words:
    """The generators' four state words, lane by lane, then room for a chunk of their output."""
    stream = np.empty(4 * LANES + CHUNK, u64)
    stream[: 4 * LANES] = rng.integers(2**64, size=4 * LANES, dtype=u64)
    return stream


@kernel
def next_words(stream: Words, count: int) -> Words:
    """At least `count` fresh words, CHUNK at most, valid until the next call."""
    for row in range(min((count + LANES - 1) // LANES, CHUNK // LANES)):
        for i in range(LANES):
            b, c, counter = stream[LANES + i], stream[2 * LANES + i], stream[3 * LANES + i]
            word = stream[i] + b + counter
            stream[i] = b ^ (b >> u64(11))
            stream[LANES + i] = c + (c << u64(3))
            stream[2 * LANES + i] = ((c << u64(24)) | (c >> u64(40))) + word
            stream[3 * LANES + i] = counter + u64(1)
            stream[(4 + row) * LANES + i] = word
    return stream[4 * LANES :]


@inlined
def _gaussian(word: np.uint64) -> tuple[np.float32, np.float32]:
    """The complex Gaussian of unit variance that `word` stands for."""
    uniform = u64(((word >> u64(22)) << u64(10)) | u64(512) | _ONE).view(np.float64) - 1.0
    # Split into 2^exponent · (1 + rest) in double precision, so that `rest` is exact near zero.
    shifted = np.float64(uniform).view(u64) + (_ONE - _ROOT_HALF)
    exponent = f32(np.int32(np.int32(shifted >> u64(52)) - 1023))
    rest = f32(u64((shifted & u64(2**52 - 1)) + _ROOT_HALF).view(np.float64) - 1.0)
    s = rest / (f32(2) + rest)
    ss = s * s
    series = f32(2) + ss * (f32(2 / 3) + ss * (f32(2 / 5) + ss * (f32(2 / 7) + ss * f32(2 / 9))))
    radius = f32(math.sqrt(exponent * f32(-math.log(2)) - s * series))
    cosine, sine = phasor(f32(np.int32(word << u64(10))) * f32(2.0**-32))
    return radius * cosine, radius * sine


@kernel
def add_noise(stream: Words, samples: Samples, deviation: float) -> None:
    """Add noise of variance `deviation`² to the flat array `samples`, in place."""
    scale = f32(deviation)
    for start in range(0, samples.size, CHUNK):
        part = samples[start : start + CHUNK]
        words = next_words(stream, part.size)
        for i in range(part.size):
            real, imag = _gaussian(words[i])
            part[i] += complex(scale * real, scale * imag)


@kernel
def fill_labels(stream: Words, labels: Labels, order: int) -> None:
    """Fill the flat array `labels` with uniform draws below `order`, a power of two."""
    for start in range(0, labels.size, 8 * CHUNK):
        part = labels[start : start + 8 * CHUNK]
        octets = next_words(stream, (part.size + 7) // 8).view(np.uint8)
        for i in range(part.size):
            part[i] = octets[i] & (order - 1)


def noise_variance_at(ebn0_db: float, bits_per_symbol: int) -> float:
    """N0 for symbols of unit energy."""
    require_within(-100, 100, ebn0_db=ebn0_db)
    return 10 ** (-ebn0_db / 10) / bits_per_symbol


def add_awgn(
    signal: ArrayLike, noise_variance: float, rng: np.random.Generator, *, overwrite: bool = False
) -> Samples:
    """Add circular complex Gaussian noise to a signal.

    Parameters
    ----------
    signal : array_like, shape (...)
        The complex samples.
    noise_variance : float
        The mean noise power :math:`E|n|^2` of a sample. Half of it lies in each real dimension.
    rng : numpy.random.Generator
        The source of the random draws.
    overwrite : bool, default False
        Change `signal` in place, if it is a contiguous complex64 array.

    Returns
    -------
    ndarray of complex64, shape (...)
        The noisy samples.

    Notes
    -----
    Both tails of the noise power are resolved to a probability of 2e-13.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> rng = np.random.default_rng(0)
    >>> noisy = link.add_awgn(np.ones(100_000), 0.5, rng)
    >>> print(f"{np.var(noisy):.1f}")
    0.5
    """
    require_within(0, np.inf, noise_variance=noise_variance)
    noisy = np.array(signal, np.complex64, order="C", copy=None if overwrite else True)
    add_noise(new_stream(rng), noisy.reshape(-1), math.sqrt(noise_variance))
    return noisy


def complex_normal(shape: int | tuple[int, ...], rng: np.random.Generator) -> Samples:
    """Draw circular complex Gaussian samples of zero mean and unit variance.

    Parameters
    ----------
    shape : int or tuple of int
        The shape of the result.
    rng : numpy.random.Generator
        The source of the random draws.

    Returns
    -------
    ndarray of complex64
        Independent samples, which also serve as Rayleigh fading gains.
    """
    return add_awgn(np.zeros(shape, np.complex64), 1.0, rng, overwrite=True)
