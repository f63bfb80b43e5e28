"""The mean of a function of received power over fading, for many mean powers at once.

In the logarithm of received power the function is the same for every mean power, and only the
density shifts. So neighbouring mean powers share one adaptive mesh, and the function, which is the
costly and awkward part, is evaluated once for all of them.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from link.errors import InputError, SimulationError
from link.fading.law import Fading
from link.fading.power import NEGLIGIBLE, Array, GainLaw, MixedLaw

TOLERANCE = 2e-6
"""The most that one panel's error estimate may be of the whole integral."""
_DEGREE = 12
_SPLIT = np.linspace(0, 1, 5)
_PANEL_SPREADS = 2.5
_NARROWEST = 1e-13
_MOST_POWERS = 64
_MOST_PANELS = 200_000
_PANELS_AT_ONCE = 512
_CACHED = 15_000
"""So many densities are taken at once, since larger arrays fall out of the processor's cache."""


def _clenshaw_curtis() -> tuple[Array, Array]:
    """Nodes on [0, 1], and columns that give the integral and the last two Chebyshev terms.

    The nodes include both ends, so a step or a spike at a panel's edge cannot hide. Two terms
    estimate the error because either alone vanishes for a kink in the wrong place.
    """
    nodes = np.polynomial.chebyshev.chebpts2(_DEGREE + 1)
    to_terms = np.linalg.inv(np.polynomial.chebyshev.chebvander(nodes, _DEGREE))
    weights = 1 / (1 - np.arange(0, _DEGREE + 1, 2) ** 2) @ to_terms[::2]
    return (nodes + 1) / 2, np.column_stack([weights, to_terms[-2], to_terms[-1]])


_NODES, _RULES = _clenshaw_curtis()


def fading_mean(
    function: Callable[[Array], Array],
    law: Fading | GainLaw | MixedLaw,
    mean_w: ArrayLike,
    *,
    breaks_w: ArrayLike = (),
    above_w: float = 0.0,
) -> Array:
    r"""Average a function of the received power over fading, by quadrature.

    For the power gain g and each mean power P, this is

    .. math::

        \mathrm{E}[F(P g)] = \int_0^\infty F(P g) f(g) \, dg.

    Parameters
    ----------
    function : callable
        F, which maps a one-dimensional array of received powers, in watts, to finite values.
    law : Fading, GainLaw or MixedLaw
        The fading, or the distribution of its power gain.
    mean_w : array_like, shape (...)
        The mean received powers P, in watts. Any other unit, such as a linear SNR, does as well.
    breaks_w : array_like
        Powers at which `function` may have a kink, a jump or a narrow peak. Kinks and jumps are
        found without it, but a peak much narrower than the fading's spread is not.
    above_w : float
        The power below which the function counts as zero.

    Returns
    -------
    ndarray, shape (...)
        The means. One under 1e-100 is taken as 0.

    Notes
    -----
    In the logarithm of received power only the density depends on P, so neighbouring mean powers
    share one adaptive Clenshaw–Curtis mesh. A panel is split until its error estimate is under 2e-6
    of the whole integral.

    Examples
    --------
    The ergodic capacity of Rayleigh fading at an SNR of 20 dB:

    >>> import numpy as np
    >>> import link
    >>> round(float(link.fading_mean(lambda snr: np.log2(1 + snr), link.RAYLEIGH, 100)), 3)
    5.884
    """
    mean_w = np.asarray(mean_w, dtype=float)
    if not np.all((mean_w > 0) & (mean_w < np.inf)):
        raise InputError("the mean received power must be positive and finite")
    if isinstance(law, Fading):
        law = law.power()
    if isinstance(law, MixedLaw):
        terms = (
            p * fading_mean(function, part, by * mean_w, breaks_w=breaks_w, above_w=above_w)
            for p, by, part in law.parts
        )
        return np.asarray(sum(terms))
    log_mean, inverse = np.unique(np.log(mean_w).ravel(), return_inverse=True)
    breaks_w = np.asarray(breaks_w, dtype=float)
    log_breaks = np.log(breaks_w[breaks_w > 0])
    log_above = np.log(above_w) if above_w > 0 else -np.inf
    deepest, highest = law.log_support

    means = np.zeros(len(log_mean))
    first = 0
    while first < len(log_mean):
        overlapping = int(np.searchsorted(log_mean, log_mean[first] + highest - deepest))
        group = slice(first, min(first + _MOST_POWERS, overlapping))
        low = max(log_mean[first] + deepest, log_above)
        high = log_mean[group][-1] + highest
        if low < high:
            count = int((high - low) / (_PANEL_SPREADS * law.spread)) + 1
            inside = log_breaks[(log_breaks > low) & (log_breaks < high)]
            edges = np.union1d(np.linspace(low, high, count + 1), inside)
            means[group] = _integrate(function, law, log_mean[group], edges)
        first = group.stop
    return means[inverse].reshape(mean_w.shape)


def _integrate(
    function: Callable[[Array], Array], law: GainLaw, log_mean: Array, edges: Array
) -> Array:
    def estimate(start: Array, width: Array) -> Array:
        """Each panel's integral and error, with shape (panels, 2, mean powers)."""
        log_power = start[:, None] + width[:, None] * _NODES
        parts = np.split(log_power, range(_PANELS_AT_ONCE, len(start), _PANELS_AT_ONCE))
        values = np.concatenate([np.reshape(function(np.exp(p.ravel())), p.shape) for p in parts])
        if not np.all(np.isfinite(values)):
            bad_w = np.exp(log_power[~np.isfinite(values)][0])
            raise InputError(f"the function to average is not finite at {bad_w:.3g} W")
        result = np.zeros((len(start), 2, len(log_mean)))
        counted, size = np.flatnonzero(values.any(axis=1)), _CACHED // len(_NODES) // len(log_mean)
        for part in np.split(counted, range(size, len(counted), size)):
            density = law.log_density(log_power[part, :, None] - log_mean)
            # The floor keeps `exp` off its slow path, and far below anything that counts.
            np.exp(np.maximum(density, -350, out=density), out=density)
            terms = (_RULES.T * (values[part] * width[part, None])[:, None]) @ density
            result[part, 0] = terms[:, 0]
            result[part, 1] = np.abs(terms[:, 1]) + np.abs(terms[:, 2])
        return result

    start, width = edges[:-1], np.diff(edges)
    panels = estimate(start, width)
    while True:
        # Every panel is judged again each time, because the total can fall as a spike is resolved.
        total, size = panels[:, 0].sum(axis=0), np.abs(panels[:, 0]).sum(axis=0)
        rough = (panels[:, 1] > TOLERANCE * size + NEGLIGIBLE).any(axis=1) & (width > _NARROWEST)
        if not rough.any():
            return np.where(size > NEGLIGIBLE, total, 0)
        if len(start) > _MOST_PANELS + len(edges):
            raise SimulationError(
                "the integral over fading does not converge: the curve is too rough"
            )
        new_start = (start[rough, None] + width[rough, None] * _SPLIT[:-1]).ravel()
        new_width = np.repeat(width[rough] * _SPLIT[1], len(_SPLIT) - 1)
        panels = np.concatenate([panels[~rough], estimate(new_start, new_width)])
        start = np.concatenate([start[~rough], new_start])
        width = np.concatenate([width[~rough], new_width])
