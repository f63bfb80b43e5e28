"""The channels that the shipped tracker learns from.

All are Gaussian processes, so there is no generator's quirk to learn. Most have Clarke's spectrum;
the rest have other spectra, or change abruptly, or are real-valued.
"""

import numpy as np

from link.prediction.clarke import Clarke, observe, traces_of
from link.prediction.streams import Gains

KINDS = {"clarke": 0.64, "other spectrum": 0.18, "change": 0.15, "real": 0.03}


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _doppler(rng: np.random.Generator) -> float:
    return _log_uniform(*((1.5e-3, 0.1) if rng.random() < 0.8 else (2e-4, 0.35)), rng)


def _clarke(steps: int, rng: np.random.Generator) -> Gains:
    rician_k = _log_uniform(0.3, 100, rng) if rng.random() < 0.5 else 0.0
    ray_share = np.cos(np.pi * rng.random()) if rng.random() < 0.7 else 0.0
    return Clarke(_doppler(rng), rician_k, ray_share).draw(1, steps, rng)[0]


def _other_spectrum(steps: int, rng: np.random.Generator) -> Gains:
    """Up to three clusters: bell-shaped, flat, or with the long tails of a first-order process."""
    frequencies, doppler = np.fft.fftfreq(8 * steps), _doppler(rng)
    powers = np.zeros(frequencies.size)
    for _ in range(rng.integers(1, 4)):
        width = max(doppler * _log_uniform(0.03, 1, rng), 1 / frequencies.size)
        square = ((frequencies - doppler * rng.uniform(-1, 1)) / width) ** 2
        shape = (np.exp(-square), square < 1, 1 / (1 + square))[rng.integers(3)]
        powers += rng.exponential() * shape / shape.sum()
    return traces_of(powers / powers.sum(), 1, steps, rng)[0]


def draw_gains(kind: str, steps: int, rng: np.random.Generator) -> Gains:
    """One trace of about unit power, of one of `KINDS`."""
    if kind == "other spectrum":
        return _other_spectrum(steps, rng)
    gains = _clarke(steps, rng)
    if kind == "change":
        cut = int(rng.uniform(0.1, 0.8) * steps)
        gains[cut:] = _clarke(steps - cut, rng) * 10 ** rng.normal(0, 0.2)
    return np.sqrt(2) * gains.real + 0j if kind == "real" else gains


def _lost(steps: int, rng: np.random.Generator) -> np.ndarray:
    pattern = rng.choice(
        ["none", "some", "most", "bursts", "pilots"], p=[0.45, 0.3, 0.05, 0.1, 0.1]
    )
    if pattern == "pilots":
        return np.arange(steps) % rng.integers(2, 11) > 0
    if pattern == "bursts":
        length = int(_log_uniform(3, 150, rng))
        return np.repeat(rng.random(steps // length + 1) < rng.uniform(0.05, 0.3), length)[:steps]
    share = {"none": 0, "some": rng.uniform(0.02, 0.35), "most": rng.uniform(0.35, 0.85)}[pattern]
    return rng.random(steps) < share


def draw_training_set(links: int, steps: int, rng: np.random.Generator) -> tuple[Gains, Gains]:
    """Observations and true gains, each (links, steps), with new conditions for every link."""
    observed, gains = np.empty((2, links, steps), complex)
    for link, kind in enumerate(rng.choice(list(KINDS), links, p=list(KINDS.values()))):
        gains[link] = draw_gains(kind, steps, rng)
        snr_db = rng.uniform(-13, 23) if rng.random() < 0.9 else rng.uniform(23, 45)
        noisy = observe(gains[link], snr_db, rng)
        observed[link] = np.where(
            _lost(steps, rng), np.nan, noisy.real if kind == "real" else noisy
        )
    return observed, gains
