"""What every fading law can do, and `Gains`, an array of gains that follow one."""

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
    """How many independent standard normals, and how many uniform phases, one draw takes."""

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
    """A law of complex channel gains, with E|h|² = 1 before any shadowing or loss.

    A new law with a uniform phase is a frozen dataclass that defines `log_density`. All else
    follows from that. A law that ties an array's gains together overrides `variates` and `gains`.
    """

    def log_density(self, log_gain: Array) -> Array:
        """The logarithm of the density of ln |h|², up to a constant."""
        raise NoDensityError(f"{type(self).__name__} does not define log_density")

    def tabulate(self) -> GainLaw:
        """The distribution of one gain's power."""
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
        """The distribution of the best of `best_of` sums, each of `summed` gains' powers."""
        return self.summed_power(summed).best_of(best_of)

    def summed_power(self, count: int) -> GainLaw:
        """The distribution of Σ|h|² over `count` independent gains."""
        return self._power.summed(count)

    @functools.cached_property
    def _power(self) -> GainLaw:
        return self.tabulate()

    @functools.cached_property
    def _amplitudes(self) -> Array:
        return np.sqrt(self.summed_power(1).at_log_cdf(log_ndtr(NORMAL_GRID)))

    def amplitude(self, normals: Array) -> Array:
        """|h| at the quantile that each standard normal has in its own law."""
        return interpolate(self._amplitudes, normals)

    def variates(self, shape: Shape) -> Variates:
        """What `gains` needs for one array of that shape."""
        return Variates(math.prod(shape), math.prod(shape))

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        """Arrays of gains (*shape, draws), from `variates` of them in each column.

        A deep fade is a very negative normal, so a sampler can aim at it without knowing the law.
        The normals of single gains come first, and those that the array shares last.
        """
        return polar(self.amplitude(normals), turns).reshape(*shape, -1)

    def from_scatter(self, scatter: Complex) -> Complex:
        """Gains of this law that rise, fall and turn with Rayleigh gains, such as a Doppler trace.

        Each keeps its phase and its power's quantile. The axes are (*shape, draws).
        """
        power = np.square(scatter.real, dtype=float) + np.square(scatter.imag, dtype=float) + 1e-300
        scale = self.amplitude(-ndtri_exp(-power)) / np.sqrt(power)
        return (scatter * scale).astype(scatter.dtype)

    def draw(self, shape: Shape, rng: np.random.Generator) -> NDArray[np.complex64]:
        """Gains in single precision. The last axis is of independent blocks, the rest an array."""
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
    """An array of complex channel gains that follow one fading law.

    Parameters
    ----------
    law : Fading
        Such as `RAYLEIGH`, `Rician(10)` or `Nakagami(2)`.
    shape : int or tuple of int
        Of one draw: a number of antennas or elements, or (receiving, sending). A system's function
        gets an array of shape (draws, *shape).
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
        """Independent arrays, with the shape (draws, *shape)."""
        normals, phases = self.law.variates(self.shape)
        return self.from_variates(
            rng.standard_normal((normals, draws)), rng.random((phases, draws))
        )

    def from_variates(self, normals: Array, turns: Array) -> Complex:
        """`Fading.gains` with the draws on the first axis.

        They stay adjacent in memory, so that a sum over a few antennas runs at full speed.
        """
        gains = self.law.gains(normals, turns, self.shape)
        return gains.transpose(-1, *range(len(self.shape)))
