"""A channel that does not fade."""

from dataclasses import dataclass

import numpy as np

from link.fading.law import Complex, Fading, Shape, Variates
from link.fading.power import MAX_RICIAN_K, Array, GainLaw, rician_gain


@dataclass(frozen=True)
class Steady(Fading):
    """A gain of exactly 1. Quadrature takes it as the steadiest Rician law, within 0.001 dB."""

    def summed_power(self, count: int) -> GainLaw:
        return rician_gain(MAX_RICIAN_K).times(count)

    def variates(self, shape: Shape) -> Variates:
        return Variates(0, 0)

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        return np.ones((*shape, normals.shape[1]), complex)

    def from_scatter(self, scatter: Complex) -> Complex:
        return np.ones_like(scatter)


STEADY = Steady()
"""A channel that does not fade: its gain is exactly 1."""
