"""A user's own fading law, from a SciPy distribution."""

import functools
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from link.errors import InputError, NoDensityError
from link.fading.law import NORMAL_GRID, Fading, interpolate
from link.fading.power import Array


class OwnFading(Fading):
    """Fading with a uniform phase, whose power or amplitude follows any SciPy distribution.

    Parameters
    ----------
    power, amplitude : frozen distribution of scipy.stats
        That of the power gain, or that of the amplitude: give one. It may be discrete, although
        quadrature then refuses it.
    normalise : bool
        Scale the gains to a mean power of 1, as every built-in law has.

    Examples
    --------
    >>> import scipy.stats
    >>> import link
    >>> link.OwnFading(amplitude=scipy.stats.weibull_min(2.5))
    OwnFading(amplitude=weibull_min(2.5))
    """

    def __init__(self, *, power: Any = None, amplitude: Any = None, normalise: bool = True) -> None:
        if (power is None) == (amplitude is None):
            raise InputError("OwnFading needs the distribution of either power or amplitude")
        self.distribution, self.exponent = (amplitude, 2) if power is None else (power, 1)
        if not all(hasattr(self.distribution, name) for name in ("ppf", "isf", "moment")):
            raise InputError(
                "OwnFading needs a frozen SciPy distribution such as scipy.stats.gamma(2), got "
                f"{type(self.distribution).__name__}. MeasuredFading takes samples"
            )
        if self.distribution.support()[0] < 0:
            raise InputError("the distribution of a power or an amplitude cannot reach below zero")
        self.scale = float(self.distribution.moment(self.exponent)) if normalise else 1.0
        if not 0 < self.scale < np.inf:
            raise InputError(f"the mean power is {self.scale}: give normalise=False")

    def __repr__(self) -> str:
        law = self.distribution
        name = getattr(getattr(law, "dist", law), "name", type(law).__name__)
        settings = [*map(str, getattr(law, "args", ()))]
        settings += [f"{key}={value}" for key, value in getattr(law, "kwds", {}).items()]
        return (
            f"OwnFading({('power', 'amplitude')[self.exponent - 1]}={name}({', '.join(settings)}))"
        )

    def log_density(self, log_gain: Array) -> Array:
        if not hasattr(self.distribution, "logpdf"):
            raise NoDensityError("quadrature needs a continuous fading law: sample a discrete one")
        log_value = (log_gain + np.log(self.scale)) / self.exponent
        return self.distribution.logpdf(np.exp(log_value)) + log_value

    @functools.cached_property
    def _values(self) -> Array:
        """The distribution's quantiles on `NORMAL_GRID`, each tail from its own end."""
        tails, law = ndtr(-np.abs(NORMAL_GRID)), self.distribution
        lower = NORMAL_GRID < 0
        with np.errstate(all="ignore"):
            values = np.append(law.ppf(tails[lower]), law.isf(tails[~lower]))
        # SciPy's last quantiles, beyond 1e-16, are often infinite or undefined.
        return np.maximum.accumulate(np.where(np.isfinite(values), values, 0).clip(0))

    def amplitude(self, normals: Array) -> Array:
        amplitudes = np.sqrt(self._values**self.exponent / self.scale)
        if hasattr(self.distribution, "logpdf"):
            return interpolate(amplitudes, normals)
        atoms, first = np.unique(self._values, return_index=True)
        bounds = ndtri(self.distribution.cdf(atoms[:-1]))
        return amplitudes[first][np.searchsorted(bounds, normals)]
