"""Rician fading, and Rayleigh fading as its case without a ray."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from link.checks import require_within
from link.fading.law import Complex, Fading, Shape, Variates, polar
from link.fading.power import MAX_RICIAN_K, Array, GainLaw, rician_gain, summed_gain

_ROWS, _COLUMNS_PER_SIGMA, _PHASE_REACH = 256, 48, 10


@dataclass(frozen=True)
class Rician(Fading):
    r"""Rician fading: a line-of-sight ray and scatter, of mean power 1 together.

    .. math::

        h = \sqrt{\frac{K}{K + 1}} + \sqrt{\frac{1}{K + 1}} \, w, \qquad w \sim \mathcal{CN}(0, 1).

    The ray has phase zero at every antenna, as between broadside arrays far apart. `Steered` turns
    it.

    Parameters
    ----------
    k : float
        The K-factor: the ray's power over the scatter's, linear, up to 1e9. 0 is Rayleigh fading.
    """

    k: float = 0.0

    def __post_init__(self) -> None:
        require_within(0, MAX_RICIAN_K, rician_k=self.k)

    def power(self, *, summed: int = 1, best_of: int = 1) -> GainLaw:
        return _best_sum(self.k, summed, best_of)

    def summed_power(self, count: int) -> GainLaw:
        return rician_gain(self.k) if count == 1 else summed_gain(self.k, count)

    def variates(self, shape: Shape) -> Variates:
        return Variates(2 * math.prod(shape), 0) if self.k else super().variates(shape)

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        if not self.k:
            return super().gains(normals, turns, shape)
        strengths, angles = normals.reshape(2, math.prod(shape), -1)
        amplitude = self.amplitude(strengths)
        turns = _von_mises_turns(2 * math.sqrt(self.k * (self.k + 1)) * amplitude, angles)
        return polar(amplitude, turns).reshape(*shape, -1)

    def from_scatter(self, scatter: Complex) -> Complex:
        return (scatter + math.sqrt(self.k)) * (1 + self.k) ** -0.5 if self.k else scatter

    def draw(self, shape: Shape, rng: np.random.Generator) -> NDArray[np.complex64]:
        from link.noise import add_awgn

        ray = np.full(shape, math.sqrt(self.k / (self.k + 1)), np.complex64)
        return add_awgn(ray, 1 / (self.k + 1), rng, overwrite=True)


RAYLEIGH = Rician(0.0)
"""Rayleigh fading, which is ``Rician(0)``. Its power gain is exponential, with a mean of 1."""


@functools.lru_cache(maxsize=64)
def _best_sum(k: float, summed: int, best_of: int) -> GainLaw:
    """Kept with the tables that it builds, since searches make the same link many times."""
    return Rician(k).summed_power(summed).best_of(best_of)


@functools.cache
def _von_mises_table() -> Array:
    """The phase in turns over s, against s = (1 + concentration)^-½ and a positive normal."""
    normals = np.arange(_PHASE_REACH * _COLUMNS_PER_SIGMA + 2) / _COLUMNS_PER_SIGMA
    rows = [normals]
    for s in np.minimum(np.arange(1, _ROWS + 2) / _ROWS, 1):
        angles = np.linspace(min(np.pi, (_PHASE_REACH + 4) * s * np.pi / 2), 0, 1001)
        density = np.exp((s**-2 - 1) * (np.cos(angles) - 1))
        beyond = np.append(1e-300, np.cumsum(density[1:] + density[:-1]))
        rows.append(np.interp(-normals, ndtri(beyond / (2 * beyond[-1])), angles) / s)
    return np.array(rows) / (2 * np.pi)


def _von_mises_turns(concentration: Array, normals: Array) -> Array:
    """The phase of a Rician gain of known amplitude, at the quantile of each normal."""
    table, s = _von_mises_table(), 1 / np.sqrt(1 + concentration)
    down, across = s * _ROWS, np.minimum(np.abs(normals), _PHASE_REACH) * _COLUMNS_PER_SIGMA
    row, column = down.astype(np.intp), across.astype(np.intp)
    down -= row
    across -= column
    cell = row * table.shape[1] + column
    here, right, below, both = (
        table.ravel()[offset:].take(cell, mode="clip")
        for offset in (0, 1, table.shape[1], table.shape[1] + 1)
    )
    here += across * (right - here)
    below += across * (both - below)
    return np.copysign((here + down * (below - here)) * s, normals)
