"""The correlation of noisy fading, estimated from a window of samples in three ways.

Each function takes samples (rows, n) and the share of each row that was really observed, and gives
the correlation (rows, lags + 1) with the noise in lag 0. Filled-in samples carry no noise, which
the share makes up for.
"""

import functools
from dataclasses import dataclass

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d
from scipy.special import j0

from link.kernels import Samples, Singles, f32
from link.prediction.streams import Gains, Reals

MOST_LAGS = 128
_DOPPLERS = np.geomspace(2e-4, 0.45, 120)
_SNRS = 10 ** (np.arange(-21, 55, 3) / 10)
_CLARKE = j0(2 * np.pi * _DOPPLERS[:, None] * np.arange(MOST_LAGS + 1))
_LEAST_NOISE = 1e-7
"""Of the power. It keeps the normal equations well-posed for samples without noise."""


@dataclass(frozen=True)
class _Window:
    """What Whittle's likelihood needs for one length of window, with bins pooled into bands."""

    taper: Singles
    size: int
    band_starts: np.ndarray
    independent: float
    """How many independent values the periodogram holds."""
    inverse: Singles
    """One over each model's expected periodogram, with shape (bands, models)."""
    log_weight: Singles
    """Each model's log prior, less its log determinant."""


def _pool(power: np.ndarray, starts: np.ndarray) -> np.ndarray:
    half = power.shape[-1] // 2
    folded = power[..., : half + 1].copy()
    folded[..., 1:half] += power[..., :half:-1]
    return np.add.reduceat(folded, starts, axis=-1)


@functools.cache
def _window(n: int) -> _Window:
    edge = np.minimum(np.arange(n) + 0.5, np.arange(n)[::-1] + 0.5) / (n / 10)
    taper = np.sin(np.pi / 2 * np.minimum(edge, 1)) ** 2
    taper /= np.linalg.norm(taper)
    size = 2 * scipy.fft.next_fast_len(n)
    starts = np.unique(np.append(0, np.geomspace(1, size / 2, 130)).astype(int) // 2 * 2)
    bins = _pool(np.ones(size), starts)
    # The expected periodogram has the taper's leakage in it, so short windows are not biased.
    lags = (
        j0(2 * np.pi * _DOPPLERS[:, None] * np.arange(n))
        * np.correlate(taper, taper, "full")[n - 1 :]
    )
    scatter = _pool(np.maximum(2 * scipy.fft.fft(lags, size).real - 1, 0), starts) / bins
    expected = (1 + scatter[:, None] * _SNRS[:, None]).reshape(-1, len(bins))
    independent = 1 / np.sum(taper**4)
    log_prior = np.repeat(-np.log1p((_DOPPLERS / 0.15) ** 2), len(_SNRS))
    log_weight = log_prior - np.log(expected) @ bins * independent / size
    inverse = np.ascontiguousarray(1 / (size * expected.T), f32)
    return _Window(taper.astype(f32), size, starts, independent, inverse, log_weight.astype(f32))


def _tapered(samples: Gains, window: _Window) -> tuple[Samples, Reals]:
    """The tapered samples scaled to unit energy, and the power that they had."""
    tapered = samples * window.taper
    power = np.square(tapered.view(float)).sum(axis=1)
    return (tapered * (1 / np.sqrt(power + 1e-300))[:, None]).astype(np.complex64), power


def _periodogram(tapered: Samples, window: _Window) -> Singles:
    spectrum = scipy.fft.fft(tapered, window.size)
    return spectrum.real**2 + spectrum.imag**2


def _scatter_and_noise(periodogram: Singles, window: _Window, lags: int) -> tuple[Reals, Reals]:
    """Posterior means of Clarke's correlation and the noise, over a grid of Doppler and SNR."""
    bands = _pool(periodogram, window.band_starts) + f32(1e-12)
    # Row by row, so that a link's rounding does not depend on its neighbours.
    noise = (bands[:, None] @ window.inverse)[:, 0]
    log_posterior = window.log_weight - f32(window.independent) * np.log(noise)
    log_posterior -= log_posterior.max(axis=1, keepdims=True)
    posterior = np.exp(np.maximum(log_posterior, f32(-40)))
    weighted = (posterior * noise / posterior.sum(axis=1, keepdims=True)).astype(float)
    powers = weighted.reshape(len(noise), len(_DOPPLERS), -1) @ _SNRS
    return powers @ _CLARKE[:, : lags + 1], weighted.sum(axis=1)


def _with_noise(signal: np.ndarray, noise: Reals, share: Reals, power: Reals) -> Gains:
    correlation = signal.astype(complex)
    correlation[:, 0] += noise / share + _LEAST_NOISE * (1 + signal[:, 0].real)
    return correlation * power[:, None]


def scatter(samples: Gains, share: Reals, lags: int) -> Gains:
    """For Rayleigh fading with Clarke's spectrum."""
    window = _window(samples.shape[1])
    tapered, power = _tapered(samples, window)
    signal, noise = _scatter_and_noise(_periodogram(tapered, window), window, lags)
    return _with_noise(signal, noise, share, power)


def scatter_and_ray(samples: Gains, share: Reals, lags: int) -> Gains:
    """For Rician fading, with the ray at the strongest frequency."""
    window = _window(samples.shape[1])
    tapered, power = _tapered(samples, window)
    periodogram = _periodogram(tapered, window)
    peak = periodogram.argmax(axis=1)[:, None]
    around = np.take_along_axis(periodogram, (peak + np.arange(-1, 2)) % window.size, axis=1)
    left, top, right = np.log(around + f32(1e-20)).T.astype(float)
    offset = (right - left) / np.maximum(4 * top - 2 * left - 2 * right, 1e-9)
    frequency = (peak + offset[:, None]) / window.size
    turns = frequency * np.arange(samples.shape[1])
    angle = (2 * np.pi * (turns - np.rint(turns))).astype(f32)
    ray = np.cos(angle) + 1j * np.sin(angle)
    amplitude = (tapered * ray.conj()).sum(axis=1, keepdims=True) / window.taper.sum()
    rest = _periodogram(tapered - amplitude * ray * window.taper, window)
    signal, noise = _scatter_and_noise(rest, window, lags)
    # The strongest of n bins of noise alone is about ln(n) times their mean.
    chance = noise[:, None] * np.log(samples.shape[1]) / window.taper.sum() ** 2
    ray_power = np.maximum(np.abs(amplitude) ** 2 - chance, 0)
    signal = signal + ray_power * np.exp(2j * np.pi * frequency * np.arange(lags + 1))
    return _with_noise(signal, noise, share, power)


def any_shape(samples: Gains, share: Reals, lags: int) -> Gains:
    """For any spectrum: the smoothed periodogram, wherever it stands out from the noise."""
    window = _window(samples.shape[1])
    tapered, power = _tapered(samples, window)
    width = 2 * int(np.sqrt(samples.shape[1]) / 4) + 1
    periodogram = _periodogram(tapered, window).astype(float)
    smooth = uniform_filter1d(periodogram, width, mode="wrap")
    values = max(1.0, width * window.independent / window.size)
    # The median of a mean of exponential values, by Wilson and Hilferty's approximation.
    noise = np.sort(smooth[:, ::4])[:, window.size // 8] / (1 - 1 / (9 * values)) ** 3
    noise = np.maximum(noise, 0)
    stands_out = smooth > noise[:, None] * (1 + 4 / np.sqrt(values))
    signal = scipy.fft.ihfft((smooth - noise[:, None]) * stands_out)[:, : lags + 1]
    return _with_noise(signal, noise, share, power)
