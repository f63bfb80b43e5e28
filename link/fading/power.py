"""Distributions of a channel's power gain, tabulated in logarithms so that tails stay exact."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln, hyp0f1, i0e, ive, logsumexp

from link.errors import InputError, NoDensityError

Array = NDArray[np.float64]

NEGLIGIBLE = 1e-100
"""The probability that lies beyond a table. Results hold their relative accuracy above 1e-80."""
MAX_RICIAN_K = 1e9
_STEPS_PER_SPREAD = 16
_WIDEST_LOG_GAIN = 40.0
_MOST_SPREADS = 1e4
# Past this many standard deviations a normal law holds a negligible probability.
_NORMAL_REACH = 22
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(3)


@dataclass(frozen=True)
class _EvenCurve:
    """Local cubics through evenly spaced samples, continued by a straight line at each end."""

    start: float
    step: float
    samples: Array

    @functools.cached_property
    def _coefficients(self) -> tuple[Array, Array, Array, Array]:
        rise = np.diff(self.samples)
        bend = np.diff(rise)
        square, cube = np.zeros((2, len(rise)))
        square[1:-1] = bend[:-1] / 2
        cube[1:-1] = np.diff(bend) / 6
        return cube, square, rise - square - cube, self.samples

    def __call__(self, x: Array) -> Array:
        place = (x - self.start) * (1 / self.step)
        cell = np.minimum(np.maximum(place, 0), len(self.samples) - 2).astype(np.intp)
        place -= cell
        value = self._coefficients[0].take(cell, mode="clip")
        for coefficient in self._coefficients[1:]:
            value *= place
            value += coefficient.take(cell, mode="clip")
        return value


def _log(gain: ArrayLike) -> Array:
    return np.log(np.minimum(np.maximum(gain, 1e-300), 1e300))


def _log_odds(log_probability: Array) -> Array:
    return log_probability - np.log(-np.expm1(log_probability))


@dataclass(frozen=True)
class GainLaw:
    """The distribution of a power gain g, as `Fading.power` returns it.

    It is tabulated in logarithms, so probabilities keep their relative accuracy down to 1e-80.

    Attributes
    ----------
    log_density : callable
        The logarithm of the density of ln g, as a function of ln g.
    log_cdf : callable
        The logarithm of the distribution function, as a function of ln g.
    spread : float
        The scale in ln g on which the density changes.

    Examples
    --------
    >>> import link
    >>> law = link.RAYLEIGH.power()
    >>> round(law.quantile(0.5), 3), round(float(law.summed(2).cdf(1.0)), 3)
    (0.693, 0.264)
    """

    log_density: _EvenCurve
    log_cdf: _EvenCurve
    spread: float

    @classmethod
    def from_density(
        cls, log_density: Callable[[Array], Array], lowest: float, highest: float, spread: float
    ) -> Self:
        """Tabulate any smooth law, and return it.

        Parameters
        ----------
        log_density : callable
            The logarithm of the density of ln g, up to a constant.
        lowest, highest : float
            The ends of the table in ln g. Below `lowest` the density must be a power of g or
            negligible, and above `highest` negligible.
        spread : float
            The scale in ln g on which the density changes.

        Returns
        -------
        GainLaw
        """
        step = spread / _STEPS_PER_SPREAD
        grid = lowest + step * np.arange(np.ceil((highest - lowest) / step) + 1)
        at_grid = log_density(grid)
        inside = log_density(grid[:-1, None] + step * (1 + _GAUSS_NODES) / 2)
        cells = np.exp(inside) @ _GAUSS_WEIGHTS * step / 2
        below, above = np.exp(at_grid[[0, -1]]) * step / (at_grid[[1, -2]] - at_grid[[0, -1]])
        # Each tail is summed from its own end, so that a small probability keeps its digits.
        lower = np.cumsum(np.append(below, cells))
        upper = np.cumsum(np.append(above, cells[::-1]))[::-1]
        return cls(
            _EvenCurve(lowest, step, at_grid - np.log(lower[-1])),
            _EvenCurve(lowest, step, -np.log1p(upper / lower)),
            spread,
        )

    @classmethod
    def around_peak(cls, log_density: Callable[[Array], Array]) -> Self:
        """Return `from_density` for a law of mean near 1, whose ends and spread are found here.

        Parameters
        ----------
        log_density : callable
            The logarithm of the density of ln g, up to a constant.

        Returns
        -------
        GainLaw
        """
        grid = np.sinh(np.linspace(-1, 1, 4001) * np.arcsinh(_WIDEST_LOG_GAIN / 1e-5)) * 1e-5
        with np.errstate(all="ignore"):
            values = np.nan_to_num(log_density(grid), nan=-np.inf, neginf=-np.inf)
        peak = values.max()
        first, last = np.flatnonzero(values > peak + np.log(NEGLIGIBLE))[[0, -1]]
        if not np.all(np.isfinite(values[first : last + 1])) or values[last] > peak - 40:
            raise NoDensityError("quadrature needs a fading law whose density has no sharp end")
        near_peak = grid[values > peak - 0.5]
        spread = min(1.0, float(np.ptp(near_peak)) / 2)
        return cls.from_density(lambda x: log_density(x) - peak, grid[first], grid[last], spread)

    @classmethod
    def from_samples(cls, grid: Array, log_density: Array, spread: float) -> Self:
        """Return the law with a tabulated density, less its negligible ends.

        Parameters
        ----------
        grid : ndarray, shape (n,)
            Evenly spaced values of ln g.
        log_density : ndarray, shape (n,)
            The logarithm of the density there, up to a constant.
        spread : float
            The scale in ln g on which the density changes.

        Returns
        -------
        GainLaw
        """
        peak = log_density.max()
        first, last = np.flatnonzero(log_density > peak + np.log(NEGLIGIBLE) - 20)[[0, -1]]
        curve = _EvenCurve(grid[0], grid[1] - grid[0], log_density - peak)
        return cls.from_density(curve, grid[first], grid[last], spread)

    def plus(self, other: GainLaw) -> GainLaw:
        """Return the law of the sum of this gain and an independent one.

        Parameters
        ----------
        other : GainLaw
            The law of the other gain.

        Returns
        -------
        GainLaw
        """
        spread = min(self.spread, other.spread) / np.sqrt(2)
        (low, high), (other_low, other_high) = self.log_support, other.log_support
        lowest = max(np.logaddexp(low, other_low), -_WIDEST_LOG_GAIN)
        grid = np.arange(lowest, np.logaddexp(high, other_high), spread / _STEPS_PER_SPREAD)
        # The trapezoid rule in the logarithm of the two gains' ratio, whose Jacobian is 1.
        ratio = np.arange(max(low - other_high, -50), min(high - other_low, 50), spread / 3)
        values = logsumexp(
            self.log_density(grid[:, None] - np.logaddexp(0, -ratio))
            + other.log_density(grid[:, None] - np.logaddexp(0, ratio)),
            axis=1,
        )
        return self.from_samples(grid, values, spread)

    def summed(self, count: int) -> GainLaw:
        """Return the law of the sum of independent gains, as in maximal-ratio combining.

        Parameters
        ----------
        count : int
            The number of gains.

        Returns
        -------
        GainLaw
        """
        if count == 1:
            return self
        half = self.summed(count // 2)
        return half.plus(half).plus(self) if count % 2 else half.plus(half)

    def best_of(self, count: int) -> GainLaw:
        """Return the law of the greatest of independent gains, as in antenna selection.

        Parameters
        ----------
        count : int
            The number of gains.

        Returns
        -------
        GainLaw
        """
        start, step, log_cdf = self.log_cdf.start, self.log_cdf.step, self.log_cdf.samples
        log_density = np.log(count) + (count - 1) * log_cdf + self.log_density.samples
        return GainLaw(
            _EvenCurve(start, step, log_density),
            _EvenCurve(start, step, count * log_cdf),
            self.spread,
        )

    def shadowed(self, sigma: float) -> GainLaw:
        """Return the law of this gain under log-normal shadowing of median 1.

        Parameters
        ----------
        sigma : float
            The standard deviation of the shadowing's natural logarithm: 0.2303 times that in dB.

        Returns
        -------
        GainLaw
        """
        if sigma < 1e-6 * self.spread:
            return self
        table, reach = self.log_density, _NORMAL_REACH * sigma
        low, high = self.log_support
        # Far enough down, a power of g stays that power under shadowing.
        slope = (table.samples[1] - table.samples[0]) / table.step
        lowest = max(low - reach, table.start - slope * sigma**2 - 8 * sigma)
        spread = float(np.hypot(self.spread, sigma))
        step = spread / _STEPS_PER_SPREAD
        grid = np.arange(lowest, high + reach, step)[:, None]
        # The trapezoid rule, over where both the gain and the factor have any probability.
        width, fine = min(2 * reach, high - low), min(1.5 * table.step, 0.8 * sigma)
        nodes = np.clip(grid - reach, low, high - width) + np.arange(0, width, fine)
        values = logsumexp(table(nodes) - 0.5 * ((grid - nodes) / sigma) ** 2, axis=1)
        return self.from_samples(grid[:, 0], values, spread)

    def cdf(self, gain: ArrayLike) -> Array:
        """Return the probability of a smaller gain, with the shape of `gain`.

        Parameters
        ----------
        gain : array_like
            Linear power gains, which may be zero or infinite.

        Returns
        -------
        ndarray
        """
        return np.exp(np.minimum(self.log_cdf(_log(gain)), 0)) * np.greater(gain, 0)

    def survival(self, gain: ArrayLike) -> Array:
        """Return the probability of a greater gain: ``1 - cdf``, without its loss of digits.

        Parameters
        ----------
        gain : array_like
            Linear power gains.

        Returns
        -------
        ndarray
        """
        log_survival = np.log(-np.expm1(self.log_cdf.samples))
        curve = _EvenCurve(self.log_cdf.start, self.log_cdf.step, log_survival)
        return np.exp(np.minimum(curve(_log(gain)), 0))

    def at_log_cdf(self, log_probability: Array) -> Array:
        """Return the linear gains at which the logarithm of `cdf` has the given values.

        Parameters
        ----------
        log_probability : ndarray
            Natural logarithms of probabilities.

        Returns
        -------
        ndarray
        """
        (odds, places), wanted = self._fine_odds, _log_odds(log_probability)
        place = np.interp(wanted, odds, places)
        place += np.minimum(wanted - odds[0], 0) * places[1] / (odds[1] - odds[0])
        return np.exp(self.log_cdf.start + self.log_cdf.step * place)

    @functools.cached_property
    def _fine_odds(self) -> tuple[Array, Array]:
        """The log odds are nearly straight in both tails, where the probability is not."""
        odds = _log_odds(self.log_cdf.samples)
        places = np.arange(0, len(odds) - 1, 0.25)
        return _EvenCurve(0, 1, odds)(places), places

    def quantile(self, probability: float) -> float:
        """Return the linear gain at which `cdf` has a given value.

        Parameters
        ----------
        probability : float
            That value, between 0 and 1.

        Returns
        -------
        float
        """
        return float(self.at_log_cdf(np.minimum(np.log(probability), -NEGLIGIBLE)))

    def smooth_mean(self, function: Callable[[Array], Array]) -> float:
        """Return the mean of a smooth function of the gain, by the trapezoid rule.

        Parameters
        ----------
        function : callable
            Maps an array of linear gains to values. For one with kinks or steps, use `fading_mean`.

        Returns
        -------
        float
        """
        table = self.log_density
        below = max(0, int((table.start - self.log_support[0]) / table.step))
        log_gain = table.start + table.step * np.arange(-below, len(table.samples))
        return float(table.step * np.exp(table(log_gain)) @ function(np.exp(log_gain)))

    def times(self, factor: float) -> GainLaw:
        """Return the law of a multiple of this gain.

        Parameters
        ----------
        factor : float
            The linear factor.

        Returns
        -------
        GainLaw
        """
        start = self.log_cdf.start + np.log(factor)
        moved = (replace(curve, start=start) for curve in (self.log_density, self.log_cdf))
        return GainLaw(next(moved), next(moved), self.spread)

    @functools.cached_property
    def log_support(self) -> tuple[float, float]:
        """The values of ln g between which all but a negligible probability lies."""
        curve = self.log_cdf
        highest = curve.start + curve.step * (len(curve.samples) - 1)
        return float(np.log(self.quantile(NEGLIGIBLE))), highest


@dataclass(frozen=True)
class MixedLaw:
    """The distribution of a power gain that follows one of several laws, as under blockage.

    Its methods `log_density`, `cdf`, `survival`, `quantile` and `smooth_mean` are those of a
    `GainLaw`.

    Attributes
    ----------
    parts : tuple of (float, float, GainLaw)
        Each part's probability, the linear factor on its gain, and its law.
    """

    parts: tuple[tuple[float, float, GainLaw], ...]

    def log_density(self, log_gain: Array) -> Array:
        """As `GainLaw.log_density`.

        :meta private:
        """
        terms = [np.log(p) + law.log_density(log_gain - np.log(by)) for p, by, law in self.parts]
        return logsumexp(terms, axis=0)

    def cdf(self, gain: ArrayLike) -> Array:
        """As `GainLaw.cdf`.

        :meta private:
        """
        return np.minimum(sum(p * law.cdf(np.divide(gain, by)) for p, by, law in self.parts), 1)

    def survival(self, gain: ArrayLike) -> Array:
        """As `GainLaw.survival`.

        :meta private:
        """
        terms = (p * law.survival(np.divide(gain, by)) for p, by, law in self.parts)
        return np.minimum(sum(terms), 1)

    def smooth_mean(self, function: Callable[[Array], Array]) -> float:
        """As `GainLaw.smooth_mean`.

        :meta private:
        """
        return sum(p * law.times(by).smooth_mean(function) for p, by, law in self.parts)

    def merged(self) -> GainLaw:
        """Return the same distribution as one `GainLaw`."""
        spread = min(law.spread for _, _, law in self.parts)
        ends = [np.add(law.log_support, np.log(by)) for _, by, law in self.parts]
        low = max(np.min(ends), min(np.log(by) for _, by, _ in self.parts) - 2 * _WIDEST_LOG_GAIN)
        if (np.max(ends) - low) / spread > _MOST_SPREADS:
            raise NoDensityError("quadrature cannot join states of such different spread")
        grid = np.arange(low, np.max(ends), spread / _STEPS_PER_SPREAD)
        return GainLaw.from_samples(grid, self.log_density(grid), spread)

    @classmethod
    def scaled(cls, law: GainLaw | MixedLaw, factor: float) -> Self:
        """Return the law of a multiple of a gain.

        Parameters
        ----------
        law : GainLaw or MixedLaw
            The law of the gain.
        factor : float
            The linear factor.

        Returns
        -------
        MixedLaw
        """
        parts = law.parts if isinstance(law, MixedLaw) else ((1.0, 1.0, law),)
        return cls(tuple((p, factor * by, part) for p, by, part in parts))

    def quantile(self, probability: float) -> float:
        """As `GainLaw.quantile`.

        :meta private:
        """
        # It lies among the parts' own quantiles.
        own = [by * law.quantile(probability) for _, by, law in self.parts]
        gains = np.geomspace(min(own), max(own), 4000)
        return float(np.interp(_log(probability), _log(self.cdf(gains)), gains))


def log_normal_gain(sigma: float) -> GainLaw:
    """The gain whose natural logarithm is N(0, `sigma`²)."""
    reach = _NORMAL_REACH * sigma
    return GainLaw.from_density(lambda x: -0.5 * (x / sigma) ** 2, -reach, reach, sigma)


@functools.lru_cache(maxsize=64)
def rician_gain(k: float) -> GainLaw:
    r"""Return the distribution of the power gain under Rician fading, with a mean of 1.

    .. math::

        f(g) = (K + 1) \, e^{-K - (K + 1) g} \, I_0\left(2 \sqrt{K (K + 1) g}\right)

    Parameters
    ----------
    k : float
        The K-factor, linear, up to 1e9. 0 is Rayleigh fading.

    Returns
    -------
    GainLaw
    """
    if not 0 <= k <= MAX_RICIAN_K:
        raise InputError(f"rician_k must be between 0 and {MAX_RICIAN_K:g}, got {k}")
    direct = np.sqrt(k)

    def log_density(log_gain: Array) -> Array:
        amplitude = np.sqrt(k + 1) * np.exp(log_gain / 2)
        return log_gain - (amplitude - direct) ** 2 + np.log(i0e(2 * direct * amplitude))

    # Amplitudes are in units of the scattered part's. Under `deepest` the density is flat in g.
    reach = np.sqrt(-np.log(NEGLIGIBLE)) + 1
    deepest = np.sqrt(1e-10 / (k + 1))
    ends = np.array([max(direct - reach, deepest), direct + reach])
    lowest, highest = np.log(ends**2 / (k + 1))
    return GainLaw.from_density(log_density, lowest, highest, spread=np.sqrt(2 / (k + 2)))


@functools.lru_cache(maxsize=64)
def summed_gain(k: float, count: int) -> GainLaw:
    """The sum of `count` independent Rician power gains: a noncentral chi-squared law."""
    direct, order = np.sqrt(count * k), count - 1

    def log_density(log_gain: Array) -> Array:
        amplitude = np.sqrt(k + 1) * np.exp(log_gain / 2)
        z = 2 * direct * amplitude
        small, large = np.minimum(z, 1), np.maximum(z, 1)
        series = np.log(hyp0f1(count, small**2 / 4)) - small - gammaln(count)
        bessel = np.where(z < 1, series, np.log(ive(order, large)) - order * np.log(large / 2))
        return 2 * count * np.log(amplitude) - (amplitude - direct) ** 2 + bessel

    spread = np.sqrt(2 / (k + 2) / count)
    grid = np.log(count) + np.arange(-250 / count - 25 * spread, 25 * min(spread, 0.3), spread / 4)
    values = log_density(grid)
    lowest, highest = grid[values > values.max() + np.log(NEGLIGIBLE)][[0, -1]]
    return GainLaw.from_density(log_density, lowest, highest, spread)
