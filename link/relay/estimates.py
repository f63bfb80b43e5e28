"""A hop whose antennas are selected, and whose signal is detected, on a noisy channel estimate.

For a channel h of mean power 1, pilots give y = h + n, and the estimate is the best multiple of y.
Its error has the variance e = v / (1 + v), where v is that of n. The error counts as noise, so at
the mean SNR s the SNR of detection is s |estimate|² / (s e + 1).
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chndtr, i0e, ndtr

from link.errors import InputError
from link.fading.hops import Hop
from link.fading.law import NEPERS_PER_DB
from link.fading.power import NEGLIGIBLE, Array, log_normal_gain, rician_gain
from link.fading.quadrature import fading_mean
from link.fading.slow import State

Curve = Callable[[Array], Array]

_SHADOW_REACH = 8.5
"""In standard deviations; 1e-17 of the probability lies beyond."""
_MOST_SHADOW_POINTS = 4000
_DEEPEST_FADE = 1e-30
_NOISE_REACH = 6.5
_NEARLY_NORMAL_K = 1e6


def pilot_error(symbols: float) -> Curve:
    """Return the error variance of an MMSE channel estimate from pilots, as a function of the SNR.

    With n pilots at the linear SNR s, the variance over the channel's mean power is :math:`1 / (1 +
    n s)`.

    Parameters
    ----------
    symbols : float
        The number n of pilot symbols for each antenna.

    Returns
    -------
    callable
        A function of the SNR, for a `Hop`'s `error_variance`.

    Examples
    --------
    >>> import link
    >>> link.pilot_error(4)(1.0)
    0.2
    """
    if not symbols > 0:
        raise InputError(f"the number of pilot symbols must be positive, got {symbols}")
    return lambda snr: 1 / (1 + symbols * snr)


@dataclass(frozen=True)
class _Lattice:
    """A costly function of a positive number, kept at those powers of `exp(step)` that are used."""

    function: Curve
    step: float
    _known: dict[int, float] = field(default_factory=dict)

    def at(self, index: np.ndarray) -> Array:
        wanted, inverse = np.unique(index, return_inverse=True)
        if new := [i for i in wanted.tolist() if i not in self._known]:
            values = self.function(np.exp(self.step * np.array(new)))
            self._known.update(zip(new, values.tolist(), strict=True))
        return np.array([self._known[i] for i in wanted.tolist()])[inverse].reshape(index.shape)

    def interpolate(self, x: Array) -> Array:
        """A cubic through the logarithms of the four nearest values."""
        cell, t = np.divmod(np.log(x) / self.step, 1)
        near = np.maximum(self.at(np.add.outer(np.arange(-1, 3), cell.astype(int))), NEGLIGIBLE)
        a, b, c, d = np.log(near)
        bend = t * (t - 1) / 6 * ((2 - t) * (a - 2 * b + c) + (1 + t) * (b - 2 * c + d))
        return np.exp(np.minimum(b + t * (c - b) + bend, 0)) * (near[1] > NEGLIGIBLE)

    def average(self, x: Array, sigma: float) -> Array:
        """The mean over a log-normal factor, by the trapezoid rule."""
        reach = math.ceil(_SHADOW_REACH * sigma / self.step)
        if 2 * reach > _MOST_SHADOW_POINTS:
            raise InputError(
                "the first hop's rician_k is too high for its shadowing to be averaged under "
                "channel estimation or combining: keep it under 1,000"
            )
        place = np.log(x)[..., None] / self.step
        index = np.rint(place).astype(int) + np.arange(-reach, reach + 1)
        weight = np.exp(-0.5 * ((index - place) * self.step / sigma) ** 2)
        return (weight * self.at(index)).sum(axis=-1) / weight.sum(axis=-1)


def _require_rician(hop: Hop) -> None:
    if any(state.fading for state in hop.every_state):
        raise InputError("the outage under channel estimation needs Rayleigh or Rician fading")


def _observed(k: float, error: Array, snr: Array, needed_snr: float) -> tuple[Array, Array, Array]:
    """The variance of n, that of y about its mean, and the |y|² that decoding takes."""
    noise = error / (1 - error)
    return noise, 1 / (k + 1) + noise, needed_snr * (error + 1 / snr) / (1 - error) ** 2


def _below(k: float, scatter: Array, level: Array) -> Array:
    """The probability that one antenna's |y|² is under `level`."""
    direct, scaled = np.broadcast_arrays(k / (k + 1) / scatter, level / scatter)
    steady = direct > _NEARLY_NORMAL_K
    exact = chndtr(2 * np.minimum(scaled, 1e3 * _NEARLY_NORMAL_K), 2, 2 * direct * ~steady)
    return np.where(steady, ndtr(math.sqrt(2) * (np.sqrt(scaled) - np.sqrt(direct + 0.5))), exact)


def decoding_failure(hop: Hop, count: int, needed_snr: float) -> Curve:
    """Against the mean SNR, the probability that the best of `count` estimates cannot decode."""
    _require_rician(hop)

    def in_state(state: State) -> Curve:
        def unshadowed(snr: Array) -> Array:
            _, scatter, level = _observed(state.rician_k, hop.error_at(snr), snr, needed_snr)
            return _below(state.rician_k, scatter, level) ** count

        if not (sigma := NEPERS_PER_DB * state.shadowing_db):
            return unshadowed
        law = log_normal_gain(sigma)
        return _Lattice(lambda snr: fading_mean(unshadowed, law, snr), sigma / 8).interpolate

    parts = [(state, in_state(state)) for state in hop.every_state]

    def failure(snr: Array) -> Array:
        if math.isinf(needed_snr):
            return np.ones(np.shape(snr))
        snr = np.clip(snr, 1e-60, 1e60)
        return np.minimum(sum(s.probability * part(snr * s.median_gain) for s, part in parts), 1)

    return failure


@functools.cache
def _gauss_rule(antennas: int) -> tuple[Array, Array]:
    # The more rivals, the more sharply an antenna's chance of being chosen rises.
    nodes, weights = np.polynomial.legendre.leggauss(24 + 10 * int(math.log2(antennas)))
    return (nodes + 1) / 2, weights / 2


def _chosen_and_decodes(hop: Hop, k: float, snr: float, needed_snr: float) -> Curve:
    """Against its true gain, the probability that one antenna has the best estimate and decodes."""
    at = np.array(snr)
    noise, scatter, level = map(float, _observed(k, hop.error_at(at), at, needed_snr))
    noise = max(noise, 1e-24)
    power = 1 + noise
    rival = rician_gain(min(k / (k + 1) / scatter, k))
    nodes, weights = _gauss_rule(hop.antennas)

    def probability(gain: Array) -> Array:
        # Amplitudes are in units of the noise's, and `offset` is that of y less that of h.
        true = np.sqrt(gain / noise)[:, None]
        low = np.maximum(math.sqrt(level / noise) - true, -_NOISE_REACH)
        width = np.hypot(np.maximum(low, 0), _NOISE_REACH) - low
        offset = low + width * nodes
        seen = true + offset
        density = 2 * seen * np.exp(-(offset**2)) * i0e(2 * seen * true)
        if hop.antennas > 1:
            density *= rival.cdf(seen**2 * (noise / power)) ** (hop.antennas - 1)
        return density @ weights * width[:, 0]

    return probability


def decoded_mean(
    function: Curve, hop: Hop, *, noise_w: float, needed_snr: float, breaks_w: ArrayLike = ()
) -> Curve:
    """Against the mean power, the mean of `function` of the true power on the selected antenna.

    Blocks in which that antenna cannot decode count as zero.
    """
    _require_rician(hop)

    def unshadowed(state: State) -> tuple[Curve, float]:
        law = rician_gain(state.rician_k)
        deepest = law.quantile(_DEEPEST_FADE)

        def at(mean_w: float) -> float:
            chosen = _chosen_and_decodes(hop, state.rician_k, mean_w / noise_w, needed_snr)

            def weighted(received_w: Array) -> Array:
                values = np.array(function(received_w), dtype=float)
                counts = values > NEGLIGIBLE
                values[counts] *= chosen(received_w[counts] / mean_w)
                return values * counts

            mean = fading_mean(weighted, law, mean_w, breaks_w=breaks_w, above_w=mean_w * deepest)
            return hop.antennas * float(mean)

        return np.vectorize(at, otypes=[float]), law.spread / (1.7 + math.log(hop.antennas))

    if math.isinf(needed_snr):
        return lambda mean_w: np.zeros(mean_w.shape)
    return slow_mean(hop, unshadowed)


def slow_mean(hop: Hop, unshadowed: Callable[[State], tuple[Curve, float]]) -> Curve:
    """Against the mean power, the mean of a costly probability over states and shadowing.

    `unshadowed` gives a state's curve, and the step in log power that resolves it.
    """

    def in_state(state: State) -> Curve:
        curve, step = unshadowed(state)
        if not (sigma := NEPERS_PER_DB * state.shadowing_db):
            return curve
        return functools.partial(_Lattice(curve, min(0.7 * sigma, step)).average, sigma=sigma)

    parts = [(state, in_state(state)) for state in hop.every_state]

    def mean(mean_w: Array) -> Array:
        if not np.all((mean_w > 0) & (mean_w < np.inf)):
            raise InputError("the mean received power must be positive and finite")
        return np.minimum(sum(s.probability * part(mean_w * s.median_gain) for s, part in parts), 1)

    return mean
