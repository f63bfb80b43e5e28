"""What every fading law can do, and `Gains`, an array of gains that follow one."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtri_exp

from link.errors import InputError, NoDensityError
from link.fading.power import Array, GainLaw, MixedLaw

Complex = NDArray[np.complexfloating]
Shape = tuple[int, ...]

MOST_GAINS = 4096
NEPERS_PER_DB = math.log(10) / 10
NORMAL_REACH = 12
"""Standard deviations to which gains are resolved; a probability of 2e-33 lies beyond."""
_STEPS = 256
NORMAL_GRID = np.arange(-NORMAL_REACH * _STEPS, NORMAL_REACH * _STEPS + 2) / _STEPS


class Variates(NamedTuple):
    """How many independent random numbers one draw of an array of gains takes.

    Attributes
    ----------
    normals : int
        The number of standard normal variables.
    phases : int
        The number of uniform phases.
    """

    normals: int
    phases: int


def polar(amplitude: Array, turns: Array) -> Complex:
    """`amplitude`·exp(2πj·`turns`). A phase needs only single precision, which is much faster."""
    angle = turns.astype(np.float32)
    angle *= np.float32(2 * np.pi)
    result = np.empty(angle.shape, complex)
    np.multiply(amplitude, np.cos(angle), out=result.real)
    np.multiply(amplitude, np.sin(angle, out=angle), out=result.imag)
    return result


def interpolate(table: Array, normals: Array) -> Array:
    """The function whose values on `NORMAL_GRID` are `table`, at `normals`."""
    place = np.minimum(np.maximum(normals, -NORMAL_REACH), NORMAL_REACH)
    place += NORMAL_REACH
    place *= _STEPS
    cell = place.astype(np.intp)
    place -= cell
    place *= (table[1:] - table[:-1]).take(cell, mode="clip")
    place += table.take(cell, mode="clip")
    return place


class Fading:
    """The base class of the laws of flat fading.

    A law describes a complex channel gain h, with a mean power of 1 before any shadowing or loss.
    It can `draw` gains, and it knows the distribution of their `power`. The same object serves a
    `System`, the relay's quadrature, a Doppler trace and a bit error rate.

    A new law with a uniform phase is a frozen dataclass that defines `log_density`. All else
    follows from that. A law that ties an array's gains together overrides `variates` and `gains`.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from math import lgamma
    >>> import numpy as np
    >>> import link
    >>> @dataclass(frozen=True)
    ... class Weibull(link.Fading):
    ...     shape: float
    ...
    ...     def log_density(self, log_gain):
    ...         x = self.shape * (log_gain + lgamma(1 + 1 / self.shape))
    ...         return x - np.exp(x)
    >>> round(float(Weibull(1.5).power().cdf(0.1)), 4)
    0.0268
    """

    def log_density(self, log_gain: Array) -> Array:
        """Return the logarithm of the density of the log power gain, up to a constant.

        Parameters
        ----------
        log_gain : ndarray, shape (...)
            Natural logarithms of the power gain.

        Returns
        -------
        ndarray, shape (...)
        """
        raise NoDensityError(f"{type(self).__name__} does not define log_density")

    def tabulate(self) -> GainLaw:
        """Return the distribution of one gain's power, as a `GainLaw`."""
        return GainLaw.around_peak(self.log_density)

    def __getstate__(self) -> dict[str, object]:
        # Without the tables, so that equal laws pickle alike, and small.
        kind = type(self)
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(kind, name, None), functools.cached_property)
        }

    def power(self, *, summed: int = 1, best_of: int = 1) -> GainLaw | MixedLaw:
        """Return the distribution of the power gain, after any combining or selection.

        It exists for every law but `Correlated`, measured snapshots of whole arrays, and laws that
        are discrete or end sharply. Those can only be sampled.

        Parameters
        ----------
        summed : int
            The number of antennas whose powers are added, as in maximal-ratio combining.
        best_of : int
            The number of such sums from which the greatest is selected.

        Returns
        -------
        GainLaw or MixedLaw

        Examples
        --------
        >>> import link
        >>> round(float(link.RAYLEIGH.power(best_of=2).cdf(0.1)), 5)
        0.00906
        """
        return self.summed_power(summed).best_of(best_of)

    def summed_power(self, count: int) -> GainLaw:
        """Return the distribution of the sum of independent power gains, as a `GainLaw`.

        Parameters
        ----------
        count : int
            The number of gains.

        Returns
        -------
        GainLaw
        """
        return self._power.summed(count)

    @functools.cached_property
    def _power(self) -> GainLaw:
        return self.tabulate()

    @functools.cached_property
    def _amplitudes(self) -> Array:
        return np.sqrt(self.summed_power(1).at_log_cdf(log_ndtr(NORMAL_GRID)))

    def amplitude(self, normals: Array) -> Array:
        """Return the amplitude at the quantile that each standard normal has in its own law.

        Parameters
        ----------
        normals : ndarray, shape (...)
            Values of a standard normal variable.

        Returns
        -------
        ndarray, shape (...)
        """
        return interpolate(self._amplitudes, normals)

    def variates(self, shape: Shape) -> Variates:
        """Return the `Variates` that `gains` needs for one array.

        Parameters
        ----------
        shape : tuple of int
            The shape of the array.

        Returns
        -------
        Variates
        """
        return Variates(math.prod(shape), math.prod(shape))

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        """Turn independent random numbers into arrays of gains.

        A deep fade is a very negative normal, so a sampler can aim at it without knowing the law.

        Parameters
        ----------
        normals : ndarray, shape (normals, draws)
            Standard normal variables, as many as `variates` says. Those of single gains come first,
            and those that the array shares last.
        turns : ndarray, shape (phases, draws)
            Phases in turns, uniform from 0 to 1.
        shape : tuple of int
            The shape of one array.

        Returns
        -------
        ndarray of complex, shape (..., draws)
            The leading axes are `shape`.
        """
        return polar(self.amplitude(normals), turns).reshape(*shape, -1)

    def from_scatter(self, scatter: Complex) -> Complex:
        """Turn Rayleigh gains, such as a Doppler trace, into gains of this law.

        Each gain keeps its phase and the quantile of its power, so the result rises and falls with
        the input. A Rician law adds its ray instead.

        Parameters
        ----------
        scatter : ndarray of complex, shape (..., draws)
            Rayleigh gains of unit mean power.

        Returns
        -------
        ndarray of complex, shape (..., draws)
        """
        power = np.square(scatter.real, dtype=float) + np.square(scatter.imag, dtype=float) + 1e-300
        scale = self.amplitude(-ndtri_exp(-power)) / np.sqrt(power)
        return (scatter * scale).astype(scatter.dtype)

    def draw(self, shape: Shape, rng: np.random.Generator) -> NDArray[np.complex64]:
        """Draw gains in single precision.

        Parameters
        ----------
        shape : tuple of int
            The last axis is of independent blocks, and the others are those of an antenna array.
            `Gains.draw` puts the blocks first instead.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        ndarray of complex64
        """
        *array, blocks = np.atleast_1d(shape).astype(int).tolist() or [1]
        normals, phases = self.variates(tuple(array))
        drawn = rng.standard_normal((normals, blocks)), rng.random((phases, blocks))
        return self.gains(*drawn, tuple(array)).astype(np.complex64).reshape(shape)


def require_law(law: object) -> None:
    """Refuse anything but a fading law."""
    if not isinstance(law, Fading):
        raise InputError(
            f"a fading law such as link.RAYLEIGH or link.Nakagami(2) is needed, got {law!r}. "
            "link.OwnFading takes a SciPy distribution, and link.MeasuredFading samples"
        )


@dataclass(frozen=True, init=False)
class Gains:
    """An array of complex channel gains that follow one fading law: a random input of a `System`.

    Parameters
    ----------
    law : Fading
        The law, such as `RAYLEIGH`, ``Rician(10)`` or ``Nakagami(2)``.
    shape : int or tuple of int
        The shape of one draw, of up to 4,096 gains: a number of antennas or elements, or
        (receiving, sending). By default it is one gain. A system's function gets an array with the
        draws on a further, first axis.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> link.Gains(link.Nakagami(2), 4).draw(1000, np.random.default_rng(0)).shape
    (1000, 4)
    """

    law: Fading
    shape: Shape

    def __init__(self, law: Fading, shape: int | Shape = ()) -> None:
        require_law(law)
        sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        if not all(isinstance(size, int | np.integer) and size >= 1 for size in sizes):
            raise InputError(f"a shape must be whole numbers of at least 1, got {shape!r}")
        if math.prod(sizes) > MOST_GAINS:
            raise InputError(f"an array holds at most {MOST_GAINS:,} gains, got the shape {shape}")
        object.__setattr__(self, "law", law)
        object.__setattr__(self, "shape", tuple(map(int, sizes)))
        law.variates(self.shape)

    def draw(self, draws: int, rng: np.random.Generator) -> Complex:
        """Draw independent arrays.

        Parameters
        ----------
        draws : int
            The number of fading blocks.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        ndarray of complex, shape (draws, ...)
            The trailing axes are `shape`.
        """
        normals, phases = self.law.variates(self.shape)
        return self.from_variates(
            rng.standard_normal((normals, draws)), rng.random((phases, draws))
        )

    def from_variates(self, normals: Array, turns: Array) -> Complex:
        """Return `Fading.gains` with the draws on the first axis.

        The draws stay adjacent in memory, so that a sum over a few antennas runs at full speed.

        Parameters
        ----------
        normals, turns : ndarray, shape (variates, draws)
            As for `Fading.gains`.

        :meta private:
        """
        gains = self.law.gains(normals, turns, self.shape)
        return gains.transpose(-1, *range(len(self.shape)))
