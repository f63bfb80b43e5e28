"""A reflecting surface whose elements turn their paths into phase, as well as they can."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from link.checks import require_count, require_within
from link.fading.law import NORMAL_GRID, Complex, Fading, Shape, Variates, interpolate, polar
from link.fading.power import Array
from link.fading.rician import RAYLEIGH
from link.systems.system import Harvest

MOST_BITS, MOST_NOISE_DEG = 8, 180.0


@dataclass(frozen=True)
class PhaseError(Fading):
    """A factor of size 1: an element's error from rounding its phase, and from normal noise."""

    bits: int | None = None
    noise_deg: float = 0.0

    def __post_init__(self) -> None:
        require_count(MOST_BITS, 0, phase_bits=self.bits or 0)
        require_within(0, MOST_NOISE_DEG, phase_noise_deg=self.noise_deg)

    @property
    def _step_turns(self) -> float:
        return 0.0 if self.bits is None else 2.0**-self.bits

    @property
    def mean(self) -> float:
        """Of the factor, which is real."""
        return float(np.sinc(self._step_turns) * np.exp(-(math.radians(self.noise_deg) ** 2) / 2))

    @functools.cached_property
    def _turns(self) -> Array:
        """The error's quantiles on `NORMAL_GRID`."""
        step, noise = self._step_turns, self.noise_deg / 360
        if noise < 1e-3 * step or not step:
            return step * (ndtr(NORMAL_GRID) - 0.5) + noise * NORMAL_GRID * (not step)
        turns = np.linspace(-step / 2 - 13 * noise, 0, 4000)
        ends = (turns + np.array([[step], [-step]]) / 2) / noise
        integrals = ends * ndtr(ends) + np.exp(-(ends**2) / 2) / math.sqrt(2 * math.pi)
        normals = ndtri((integrals[0] - integrals[1]) * noise / step)
        return np.copysign(np.interp(-abs(NORMAL_GRID), normals, turns), NORMAL_GRID)

    def variates(self, shape: Shape) -> Variates:
        return Variates(math.prod(shape), 0)

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        return polar(np.ones(1), interpolate(self._turns, normals)).reshape(*shape, -1)


def margins(
    input_w: float,
    harvest: Harvest,
    *,
    incoming: Complex,
    outgoing: Complex,
    needed_w: float,
    errors: Complex | None = None,
    direct: Complex | None = None,
    direct_gain: float = 0.0,
) -> dict[str, Array]:
    """The node's harvest over its need. `input_w` would arrive without fading or error."""
    paths = abs(incoming) * abs(outgoing)
    field = (paths if errors is None else paths * errors).mean(axis=1)
    if direct is not None:
        field = field + math.sqrt(direct_gain) * abs(direct)
    return {"node": harvest(input_w * abs(field) ** 2) / needed_w}


def surface_gain(
    elements: int,
    incoming: Fading = RAYLEIGH,
    outgoing: Fading = RAYLEIGH,
    *,
    phase_bits: int | None = None,
    phase_noise_deg: float = 0.0,
) -> float:
    r"""Return the mean power through a reflecting surface, over that through one of its elements.

    With the gains a and b to and from an element, and its phase error φ, this is

    .. math::

        N + N (N - 1) \left(\mathrm{E}|a| \, \mathrm{E}|b| \, \mathrm{E}\, e^{j \varphi}\right)^2,

    which is N + N(N − 1)π²/16 for Rayleigh fading and exact phases.

    Parameters
    ----------
    elements : int
        The number of elements N.
    incoming, outgoing : Fading
        The fast fading to and from each element, independent between elements.
    phase_bits : int, optional
        The resolution of the phases, which are rounded to 2^bits levels. 0 leaves them random. By
        default they are exact.
    phase_noise_deg : float
        The standard deviation of a further, normal error in each phase, in degrees.

    Returns
    -------
    float
        The linear power gain.

    Examples
    --------
    >>> import link
    >>> round(link.surface_gain(16)), round(link.surface_gain(16, phase_bits=1))
    (164, 76)
    """
    require_count(10**7, elements=elements)
    coherence = PhaseError(phase_bits, phase_noise_deg).mean
    for law in (incoming, outgoing):
        power = law.summed_power(1)
        coherence *= power.smooth_mean(np.sqrt) / math.sqrt(power.smooth_mean(np.asarray))
    return elements + elements * (elements - 1) * coherence**2
