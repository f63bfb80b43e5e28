"""Nakagami-m fading."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from link.checks import require_within
from link.fading.law import Fading, Shape
from link.fading.power import Array, GainLaw

NAKAGAMI_M = (0.5, 1e4)


@dataclass(frozen=True)
class Nakagami(Fading):
    r"""Nakagami-m fading, with a uniform phase.

    The power gain g has a gamma distribution of mean 1:

    .. math::

        f(g) = \frac{m^m g^{m - 1}}{\Gamma(m)} e^{-m g}.

    Parameters
    ----------
    m : float
        The shape, from 0.5 to 10,000. 1 is Rayleigh fading, and more is milder fading.

    Examples
    --------
    >>> import link
    >>> round(float(link.Nakagami(2).power().cdf(0.1)), 4)  # a fade of 10 dB or more
    0.0175
    """

    m: float

    def __post_init__(self) -> None:
        require_within(*NAKAGAMI_M, nakagami_m=self.m)

    def summed_power(self, count: int) -> GainLaw:
        return _gamma_gain(self.m, count)

    def draw(self, shape: Shape, rng: np.random.Generator) -> NDArray[np.complex64]:
        from link.noise import complex_normal

        gains = complex_normal(shape, rng)
        power = rng.standard_gamma(self.m, shape).astype(np.float32) / np.float32(self.m)
        return gains * (np.sqrt(power) / np.abs(gains))


@functools.lru_cache(maxsize=64)
def _gamma_gain(m: float, count: int) -> GainLaw:
    def log_density(log_gain: Array) -> Array:
        return m * count * (log_gain - np.expm1(log_gain))

    return GainLaw.around_peak(log_density).times(count)
