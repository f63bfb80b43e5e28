"""Fading that repeats measured gains."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtr

from link.errors import InputError, NoDensityError
from link.fading.law import NEPERS_PER_DB, Complex, Fading, Shape, Variates, polar
from link.fading.power import Array, GainLaw

SMOOTHING_DB = 0.25
"""The log-normal spread that quadrature gives each sample."""
_DEEPEST = 1e-12


class MeasuredFading(Fading):
    """Fading that repeats measured gains: each block has one of them, all equally likely.

    Nothing rarer than one sample is known, so an outage under 1/samples comes out as zero. Fit a
    law, such as `Nakagami`, to look further. Quadrature spreads each sample by 0.25 dB.

    Parameters
    ----------
    gains : array_like of complex, shape (samples, ...), optional
        Complex amplitude gains. With one axis, an array's gains are drawn independently. With more,
        each sample is a snapshot of a whole array, which keeps its correlation, but has no Doppler
        trace and no quadrature.
    power : array_like of float, shape (samples, ...), optional
        Linear powers, in place of `gains`. Their phases are then uniform.
    normalise : bool
        Scale the gains to a mean power of 1, which removes the measurement's path loss.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> rssi_dbm = np.array([-61.0, -58.5, -70.2, -63.1])
    >>> law = link.MeasuredFading(power=10 ** (rssi_dbm / 10))
    """

    def __init__(
        self,
        gains: ArrayLike | None = None,
        *,
        power: ArrayLike | None = None,
        normalise: bool = True,
    ) -> None:
        if (gains is None) == (power is None):
            raise InputError("MeasuredFading needs either complex gains or power")
        samples = np.asarray(power if gains is None else gains)
        self.has_phases = gains is not None
        if samples.dtype.kind not in ("c" if self.has_phases else "fiu"):
            raise InputError(
                "gains must be complex and power real: for amplitudes a, give power=a**2"
            )
        if samples.ndim == 0 or len(samples) < 2 or not np.all(np.isfinite(samples)):
            raise InputError("measured fading needs at least two samples, all finite")
        if not self.has_phases and samples.min() < 0:
            raise InputError("power must be linear, not in dB: it has negative values")
        samples = samples.astype(complex) if self.has_phases else np.sqrt(samples.astype(float))
        totals = (np.abs(samples) ** 2).reshape(len(samples), -1).mean(axis=1)
        if not totals.any():
            raise InputError("every measured gain is zero")
        # Weakest first, so that a deep fade is a very negative normal.
        self.samples = samples[np.argsort(totals)] / (np.sqrt(totals.mean()) if normalise else 1)

    def __repr__(self) -> str:
        return f"MeasuredFading(<samples of shape {self.samples.shape}>)"

    def _pick(self, normals: Array) -> np.ndarray:
        return self.samples.take((ndtr(normals) * len(self.samples)).astype(int), 0, mode="clip")

    def amplitude(self, normals: Array) -> Array:
        if self.samples.ndim > 1:
            raise InputError("snapshots of an array can only be drawn, block by block")
        return np.abs(self._pick(normals))

    def variates(self, shape: Shape) -> Variates:
        if self.samples.ndim > 1 and self.samples.shape[1:] != shape:
            raise InputError(f"the snapshots have the shape {self.samples.shape[1:]}, not {shape}")
        count = math.prod(shape)
        return Variates(count if self.samples.ndim == 1 else 1, 0 if self.has_phases else count)

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        whole = self.samples.ndim > 1
        picked = np.moveaxis(self._pick(normals[0]), 0, -1) if whole else self._pick(normals)
        picked = picked.reshape(*shape, -1)
        return picked if self.has_phases else polar(picked, turns.reshape(picked.shape))

    def summed_power(self, count: int) -> GainLaw:
        if self.samples.ndim > 1:
            raise NoDensityError("quadrature needs independent antennas: sample the snapshots")
        return super().summed_power(count)

    def tabulate(self) -> GainLaw:
        powers, sigma = np.abs(self.samples) ** 2, NEPERS_PER_DB * SMOOTHING_DB
        places = np.log(np.maximum(powers, _DEEPEST * powers.max())) / (sigma / 2)
        bins, counts = np.unique(np.rint(places), return_counts=True)
        grid = np.arange(bins[0] - 50, bins[-1] + 50, 1 / 8)
        log_density = logsumexp(-((grid[:, None] - bins) ** 2) / 8, axis=1, b=counts)
        return GainLaw.from_samples(grid * sigma / 2, log_density, sigma)
