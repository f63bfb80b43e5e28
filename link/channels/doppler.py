"""Fading that changes in time, with Clarke and Jakes's spectrum.

A process is a sum of sinusoids, with one angle of arrival from each equal arc of the circle. Where
it is oversampled, the sum is taken only at Chebyshev nodes, and a matrix product interpolates
between them to the rounding error of single precision.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from link.channels.profiles import LOS_DOPPLER_SHARE
from link.kernels import Samples, Singles, f32, kernel, phasor, require_count, require_within
from link.noise import complex_normal

_LONGEST_SEGMENT = 4096
_SEGMENT_CYCLES = 2.6
_INTERPOLATION_ERROR = 1e-6


@kernel
def _sum_sinusoids(
    amplitudes: Samples, arcs: Singles, level: bool, cycles: NDArray[np.float64], out: Samples
) -> None:
    """Fill out (times, processes) from (sinusoids, processes), at times in Doppler `cycles`."""
    sinusoids, count = amplitudes.shape
    shift = np.empty(count)
    real, imag = np.empty(count, f32), np.empty(count, f32)
    arc, share = f32(1 / sinusoids), f32(1 / math.sqrt(sinusoids))
    for s in range(sinusoids):
        for p in range(count):
            shift[p] = phasor((f32(s) + arcs[s, p]) * arc - f32(0.5))[0]
        for p in range(count):
            a, b = amplitudes[s, p].real, amplitudes[s, p].imag
            scale = share / f32(math.sqrt(a * a + b * b)) if level else share
            real[p], imag[p] = a * scale, b * scale
        for t in range(cycles.size):
            now = cycles[t]
            for p in range(count):
                turns = shift[p] * now
                cosine, sine = phasor(f32(turns - np.rint(turns)))
                a, b = real[p], imag[p]
                out[t, p] += complex(a * cosine - b * sine, a * sine + b * cosine)


@dataclass(frozen=True)
class Sampling:
    """The times at which to evaluate a process, in Doppler cycles, and how to fill in the rest."""

    steps: int
    cycles: NDArray[np.float64]
    weights: Singles | None = None

    def fill(self, values: Samples) -> Samples:
        """Values at `cycles`, on the last axis, as values at every step."""
        values = np.ascontiguousarray(values)
        if self.weights is None:
            return values
        filled = values.view(np.float32).reshape(-1, len(self.weights)) @ self.weights
        return filled.view(np.complex64).reshape(*values.shape[:-1], -1)[..., : self.steps]


@lru_cache(maxsize=16)
def sampling(steps: int, doppler_per_step: float) -> Sampling:
    """The cheaper way to sample `steps` values: directly, or from nodes in equal segments."""
    require_count(2**31, steps=steps)
    require_within(0, np.inf, doppler_per_step=doppler_per_step)
    segments = math.ceil(max(steps * doppler_per_step / _SEGMENT_CYCLES, steps / _LONGEST_SEGMENT))
    length = math.ceil(steps / segments)
    # With n nodes, exp(jwx) on [-1, 1] is interpolated within 2·(w/2)^n / n!.
    half_phase = math.pi * doppler_per_step * (length - 1)
    nodes = 1
    while 2 * (half_phase / 2) ** nodes / math.factorial(nodes) > _INTERPOLATION_ERROR:
        nodes += 1
    if 2 * nodes > length and nodes > 1:
        return Sampling(steps, np.arange(steps) * float(doppler_per_step))
    x = chebyshev.chebpts1(nodes)
    weights = chebyshev.chebval(
        np.linspace(-1, 1, length), chebyshev.chebfit(x, np.eye(nodes), nodes - 1)
    )
    times = length * np.arange(segments)[:, None] + (x + 1) * (length - 1) / 2
    return Sampling(
        steps, times.ravel() * doppler_per_step, np.kron(weights, np.eye(2)).astype(f32)
    )


def scatter(
    count: int, times: Sampling, rng: np.random.Generator, sinusoids: int, *, level: bool
) -> Samples:
    """`count` Rayleigh processes at `times.cycles`: shape (count, times).

    Gaussian amplitudes make the gain exactly Rayleigh over many draws. With `level` they are equal
    instead, so that each long trace has unit power by itself.
    """
    require_count(4096, sinusoids=sinusoids)
    padded = -(-count // 16) * 16  # whole vectors: a scalar remainder costs more than spare lanes
    out = np.zeros((times.cycles.size, padded), np.complex64)
    shape = (sinusoids, padded)
    _sum_sinusoids(complex_normal(shape, rng), rng.random(shape, f32), level, times.cycles, out)
    return out.T[:count]


def ray(count: int, times: Sampling, rng: np.random.Generator) -> Samples:
    """`count` line-of-sight rays of random phase at `times.cycles`: shape (count, times)."""
    start = np.exp(2j * np.pi * rng.random((count, 1))).astype(np.complex64)
    return start * np.exp(2j * np.pi * LOS_DOPPLER_SHARE * times.cycles).astype(np.complex64)


def jakes(
    processes: int,
    steps: int,
    doppler_per_step: float,
    rng: np.random.Generator,
    *,
    rician_k: float = 0.0,
    sinusoids: int = 64,
    ergodic: bool = True,
) -> Samples:
    """Independent traces of unit power, shape (processes, steps).

    `doppler_per_step` is the maximum Doppler shift times the step. The scatter's autocorrelation is
    J0(2π · doppler_per_step · lag). A Rician ray has 0.7 of the maximum shift, as in TR 38.901.
    If `ergodic`, each long trace has unit power by itself, and deep fades are rarer than Rayleigh's
    by about 1 / (2 · sinusoids); if not, gains are exactly Rayleigh over many traces. A predictor
    that remembers more Doppler cycles than there are sinusoids can resolve them.
    """
    require_count(2**31, processes=processes)
    require_within(0, np.inf, rician_k=rician_k)
    times = sampling(steps, doppler_per_step)
    gains = scatter(processes, times, rng, sinusoids, level=ergodic)
    if rician_k:
        gains = (gains + math.sqrt(rician_k) * ray(processes, times, rng)) / math.sqrt(1 + rician_k)
    return times.fill(gains)
