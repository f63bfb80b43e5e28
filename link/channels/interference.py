"""Recorded samples as an interferer, or in place of Gaussian noise."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_within
from link.errors import InputError
from link.kernels import Samples, as_samples


class Interference:
    """Recorded samples, used as an interferer or in place of the Gaussian noise.

    The recording is played in a loop, from a random place in each trial. An error rate's interval
    therefore holds for this one recording.

    Parameters
    ----------
    samples : array_like, shape (n,)
        Complex samples at the receiver's own rate, on any scale.
    sir_db : float, optional
        The ratio of the mean signal and interference powers at each antenna, silences included. If
        it is given, the samples are one interferer that reaches the antennas in random phases, on
        top of the noise. If not, they replace the noise, and each antenna has its own stretch of
        them.
    """

    def __init__(self, samples: ArrayLike, sir_db: float | None = None) -> None:
        require_within(-100, 100, sir_db=sir_db or 0)
        samples = as_samples(samples).ravel()
        power = float(np.sum(np.abs(samples) ** 2, dtype=float)) / max(samples.size, 1)
        if not 0 < power < math.inf:
            raise InputError("interference needs finite samples that are not all zero")
        self.samples, self.sir_db = samples / np.float32(math.sqrt(power)), sir_db

    def powers(self, signal_power: float, noise_variance: float) -> tuple[float, float]:
        """Give the powers of the recording and of the Gaussian noise at an antenna.

        Parameters
        ----------
        signal_power, noise_variance : float
            The link's mean signal power and its N0, in the same unit.

        Returns
        -------
        recording_power, noise_power : float
        """
        if self.sir_db is None:
            return noise_variance, 0.0
        return signal_power * 10 ** (-self.sir_db / 10), noise_variance

    def draw(self, shape: tuple[int, int, int], power: float, rng: np.random.Generator) -> Samples:
        """Draw stretches of the recording.

        Parameters
        ----------
        shape : tuple of three int
            The numbers of trials, antennas and samples.
        power : float
            The mean power to which the recording is scaled.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        ndarray of complex64, shape (trials, antennas, samples)
        """
        trials, antennas, length = shape
        places = (trials, antennas if self.sir_db is None else 1, 1)
        at = rng.integers(self.samples.size, size=places) + np.arange(length)
        gains = math.sqrt(power) * np.exp(2j * np.pi * rng.random((trials, antennas, 1)))
        return self.samples.take(at, mode="wrap") * gains.astype(np.complex64)
