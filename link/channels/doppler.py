"""Fading that changes in time, with Clarke and Jakes's spectrum.

A process is a sum of sinusoids, with one angle of arrival from each equal arc of the circle. Where
it is oversampled, the sum is taken only at Chebyshev nodes, and polynomials interpolate
between them to the rounding error of single precision.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from link.channels.profiles import LOS_DOPPLER_SHARE
from link.checks import require_count, require_within
from link.kernels import Samples, Singles, f32, inlined, kernel, phasor
from link.noise import complex_normal

_LONGEST_SEGMENT = 4096
_SEGMENT_CYCLES = 1.3
_INTERPOLATION_ERROR = 1e-6


Doubles = NDArray[np.float64]
_LANES = 32
_NODES_A_PASS = 8


@inlined
def _phasors(shifts: Doubles, cycles: float, cosines: Singles, sines: Singles) -> None:
    for i in range(shifts.size):
        turns = shifts[i] * cycles
        cosines[i], sines[i] = phasor(f32(turns - np.rint(turns)))


@kernel
def _sum_sinusoids(
    amplitudes: Samples, arcs: Singles, level: bool, starts: Doubles, offsets: Doubles, out: Samples
) -> None:
    """Fill out (processes, starts · offsets) from (groups, sinusoids, _LANES).

    A sinusoid at start + offset is the product of its values at each, which saves most sines.
    """
    groups, sinusoids, _ = amplitudes.shape
    shift = np.empty((sinusoids, _LANES))
    real, imag = np.empty((sinusoids, _LANES), f32), np.empty((sinusoids, _LANES), f32)
    cosine = np.empty((offsets.size, sinusoids, _LANES), f32)
    sine = np.empty((offsets.size, sinusoids, _LANES), f32)
    sum_real, sum_imag = np.empty(_LANES, f32), np.empty(_LANES, f32)
    arc, share = f32(1 / sinusoids), f32(1 / math.sqrt(sinusoids))
    for group in range(groups):
        for s in range(sinusoids):
            for p in range(_LANES):
                shift[s, p] = phasor((f32(s) + arcs[group, s, p]) * arc - f32(0.5))[0]
        for q in range(offsets.size):
            _phasors(shift.reshape(-1), offsets[q], cosine[q].reshape(-1), sine[q].reshape(-1))
        for k in range(starts.size):
            _phasors(shift.reshape(-1), starts[k], real.reshape(-1), imag.reshape(-1))
            own, x, y = amplitudes[group].reshape(-1), real.reshape(-1), imag.reshape(-1)
            for i in range(own.size):
                a, b = own[i].real, own[i].imag
                scale = share / f32(math.sqrt(a * a + b * b)) if level else share
                x[i], y[i] = scale * (a * x[i] - b * y[i]), scale * (a * y[i] + b * x[i])
            for q in range(offsets.size):
                for p in range(_LANES):
                    sum_real[p], sum_imag[p] = 0, 0
                for s in range(sinusoids):
                    for p in range(_LANES):
                        sum_real[p] += real[s, p] * cosine[q, s, p] - imag[s, p] * sine[q, s, p]
                        sum_imag[p] += real[s, p] * sine[q, s, p] + imag[s, p] * cosine[q, s, p]
                for p in range(min(_LANES, len(out) - group * _LANES)):
                    out[group * _LANES + p, k * offsets.size + q] = complex(
                        sum_real[p], sum_imag[p]
                    )


@kernel
def interpolate(values: Samples, weights: Singles, out: Samples) -> None:
    """Fill out (rows, steps) from values (rows, segments, nodes) and weights (nodes, length)."""
    rows, segments, nodes = values.shape
    length = weights.shape[1]
    for row in range(rows):
        for segment in range(segments):
            part = out[row, segment * length : (segment + 1) * length]
            for q in range(0, nodes, _NODES_A_PASS):
                v, w = values[row, segment, q:], weights[q:]
                # A tuple stays in registers. Past the last node the weights are zero.
                last = v.size - 1
                held = (
                    v[0], v[min(1, last)], v[min(2, last)], v[min(3, last)],
                    v[min(4, last)], v[min(5, last)], v[min(6, last)], v[min(7, last)],
                )  # fmt: skip
                for n in range(part.size):
                    real, imag = (part[n].real, part[n].imag) if q else (f32(0), f32(0))
                    for k in range(_NODES_A_PASS):
                        real += w[k, n] * held[k].real
                        imag += w[k, n] * held[k].imag
                    part[n] = complex(real, imag)


@dataclass(frozen=True)
class Sampling:
    """When to evaluate a process, in Doppler cycles, and how to fill in the other steps."""

    steps: int
    starts: Doubles
    offsets: Doubles
    weights: Singles | None = None

    @property
    def cycles(self) -> Doubles:
        """Every offset from every start."""
        return (self.starts[:, None] + self.offsets).ravel()

    def fill(self, values: Samples) -> Samples:
        """Values at `cycles`, on the last axis, as values at every step."""
        values = np.ascontiguousarray(values)
        if self.weights is None:
            return values[..., : self.steps]
        nodes = values.reshape(-1, self.starts.size, self.offsets.size)
        filled = np.empty((len(nodes), self.steps), np.complex64)
        interpolate(nodes, self.weights, filled)
        return filled.reshape(*values.shape[:-1], self.steps)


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
        length = min(math.ceil(math.sqrt(steps)), 32) if steps > 16 else steps
        step = float(doppler_per_step)
        return Sampling(
            steps,
            np.arange(0, steps, length, dtype=float) * step,
            np.arange(length, dtype=float) * step,
        )
    x = chebyshev.chebpts1(nodes)
    weights = chebyshev.chebval(
        np.linspace(-1, 1, length), chebyshev.chebfit(x, np.eye(nodes), nodes - 1)
    )
    starts, offsets = length * np.arange(float(segments)), (x + 1) * (length - 1) / 2
    weights = np.pad(weights, [(0, -nodes % _NODES_A_PASS), (0, 0)]).astype(f32, order="C")
    return Sampling(steps, starts * doppler_per_step, offsets * doppler_per_step, weights)


def scatter(
    count: int, times: Sampling, rng: np.random.Generator, sinusoids: int, *, level: bool
) -> Samples:
    """`count` Rayleigh processes at `times.cycles`: shape (count, times).

    Gaussian amplitudes make the gain exactly Rayleigh over many draws. With `level` they are equal
    instead, so that each long trace has unit power by itself.
    """
    require_count(4096, sinusoids=sinusoids)
    out = np.empty((count, times.starts.size * times.offsets.size), np.complex64)
    shape = (-(-count // _LANES), sinusoids, _LANES)
    amplitudes, arcs = complex_normal(shape, rng), rng.random(shape, f32)
    _sum_sinusoids(amplitudes, arcs, level, times.starts, times.offsets, out)
    return out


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
    r"""Draw time-varying fading gains with Clarke and Jakes's Doppler spectrum.

    The scattered part of each trace has the autocorrelation

    .. math:: R(k) = J_0(2\pi f_D T k)

    so that the coherence time is about :math:`0.4 / (f_D T)` steps. A line-of-sight component has
    0.7 of the maximum Doppler shift, as in 3GPP TR 38.901.

    Parameters
    ----------
    processes : int
        The number of independent traces.
    steps : int
        The length of each trace.
    doppler_per_step : float
        The maximum Doppler shift times the duration of a step, :math:`f_D T`.
    rng : numpy.random.Generator
        The source of the random draws.
    rician_k : float, default 0
        The Rician K-factor, as a ratio. 0 gives Rayleigh fading.
    sinusoids : int, default 64
        The number of sinusoids in a trace. A predictor that remembers more Doppler cycles than this
        can resolve them, and will look better than it is.
    ergodic : bool, default True
        If true, each long trace has unit power by itself, and deep fades are rarer than Rayleigh's
        by about ``1 / (2 * sinusoids)``. If false, the gains are exactly Rayleigh over many traces.

    Returns
    -------
    ndarray of complex64, shape (processes, steps)
        Gains of unit mean power.

    Notes
    -----
    A trace is a sum of sinusoids, with one angle of arrival from each equal arc of the circle.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> rng = np.random.default_rng(0)
    >>> link.jakes(2, 1000, 0.01, rng).shape
    (2, 1000)
    """
    require_count(2**31, processes=processes)
    require_within(0, np.inf, rician_k=rician_k)
    times = sampling(steps, doppler_per_step)
    gains = scatter(processes, times, rng, sinusoids, level=ergodic)
    if rician_k:
        gains += math.sqrt(rician_k) * ray(processes, times, rng)
        gains /= math.sqrt(1 + rician_k)
    return times.fill(gains)
