"""Recorded samples as an interferer, or in place of Gaussian noise."""

import math

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_within
from link.errors import InputError
from link.kernels import Samples, as_samples


class Interference:
    """`samples` at the receiver's own rate, played in a loop from a random place in each trial.

    With `sir_db`, the ratio of mean powers at each antenna, they are one interferer that reaches
    the antennas in random phases, on top of the noise. Without, they are the noise, and each
    antenna has its own stretch of them.
    """

    def __init__(self, samples: ArrayLike, sir_db: float | None = None) -> None:
        require_within(-100, 100, sir_db=sir_db or 0)
        samples = as_samples(samples).ravel()
        power = float(np.sum(np.abs(samples) ** 2, dtype=float)) / max(samples.size, 1)
        if not 0 < power < math.inf:
            raise InputError("interference needs finite samples that are not all zero")
        self.samples, self.sir_db = samples / np.float32(math.sqrt(power)), sir_db

    def powers(self, signal_power: float, noise_variance: float) -> tuple[float, float]:
        """The mean power of the recording, and that of the Gaussian noise beside it."""
        if self.sir_db is None:
            return noise_variance, 0.0
        return signal_power * 10 ** (-self.sir_db / 10), noise_variance

    def draw(self, shape: tuple[int, int, int], power: float, rng: np.random.Generator) -> Samples:
        """Stretches of mean `power`, for `shape` = (trials, antennas, samples)."""
        trials, antennas, length = shape
        places = (trials, antennas if self.sir_db is None else 1, 1)
        at = rng.integers(self.samples.size, size=places) + np.arange(length)
        gains = math.sqrt(power) * np.exp(2j * np.pi * rng.random((trials, antennas, 1)))
        return self.samples.take(at, mode="wrap") * gains.astype(np.complex64)
