"""Fading across an array: correlated antennas, and the direction of a ray."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_positive, require_within
from link.errors import InputError, NoDensityError
from link.fading.law import Complex, Fading, Shape, Variates, require_law
from link.fading.power import Array, GainLaw
from link.fading.rician import RAYLEIGH
from link.fading.slow import SlowFading

Matrix = tuple[tuple[complex, ...], ...]


def exponential_correlation(antennas: int, neighbours: float) -> NDArray[np.float64]:
    r"""Return the correlation matrix :math:`R_{ij} = \rho^{|i - j|}` of a line of antennas.

    Parameters
    ----------
    antennas : int
        The number of antennas.
    neighbours : float
        The correlation ρ of neighbouring antennas, from -1 to 1.

    Returns
    -------
    ndarray, shape (antennas, antennas)
    """
    require_within(-1, 1, correlation=neighbours)
    index = np.arange(antennas)
    return float(neighbours) ** np.abs(index[:, None] - index)


def eigenmodes(correlation: ArrayLike, antennas: int) -> tuple[Array, np.ndarray]:
    """The amplitudes and the vectors of a correlation matrix, or of that of `neighbours`."""
    matrix = np.asarray(correlation)
    if matrix.ndim == 0:
        matrix = exponential_correlation(antennas, float(matrix))
    if matrix.shape != (antennas, antennas) or not np.allclose(matrix, matrix.conj().T):
        raise InputError(f"the correlation must be a Hermitian {antennas} × {antennas} matrix")
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -1e-6 or not np.allclose(matrix.diagonal(), 1):
        raise InputError("the correlation must be positive semidefinite, with ones on its diagonal")
    return np.sqrt(values.clip(0)), vectors


@functools.lru_cache(maxsize=32)
def _mixing(correlation: float | Matrix, antennas: int) -> np.ndarray:
    amplitudes, vectors = eigenmodes(correlation, antennas)
    return vectors * amplitudes


@functools.lru_cache(maxsize=64)
def _steering(angles_deg: tuple[float, ...], spacing_wavelengths: float, shape: Shape) -> Complex:
    turns = np.zeros(shape)
    axes = _last_axes(shape, len(angles_deg), "angles")
    for axis, angle_deg in zip(axes, angles_deg, strict=True):
        turns += np.indices(shape, sparse=True)[axis] * math.sin(math.radians(angle_deg))
    return np.exp(-2j * np.pi * spacing_wavelengths * turns)


def _require_fast(law: Fading, outer: Fading) -> None:
    require_law(law)
    if isinstance(law, SlowFading):
        name = type(outer).__name__
        raise InputError(f"put shadowing and mixtures outside, as in Shadowed({name}(...), 6)")


def _last_axes(shape: Shape, count: int, what: str) -> range:
    if count > len(shape):
        raise InputError(f"{count} {what} need as many axes of antennas, got the shape {shape}")
    return range(len(shape) - count, len(shape))


@dataclass(frozen=True, init=False)
class Correlated(Fading):
    """A fading law on antennas whose scatter is correlated, by the Kronecker model.

    With two axes, independent Rayleigh gains W become :math:`R_1^{1/2} W (R_2^{1/2})^T`. Each gain
    keeps its own law. For Rayleigh and Rician fading the correlation is that of the scattered
    parts. Any other law follows the correlated Rayleigh gains, quantile by quantile. This law can
    be sampled, but not integrated by quadrature.

    Parameters
    ----------
    law : Fading
        The fast fading. Put `Shadowed` and `Mixture` outside this law.
    *correlations : float or array_like
        One for each of the array's last axes: a Hermitian matrix R, or the correlation ρ of
        neighbours in a line, as for `exponential_correlation`.

    Examples
    --------
    >>> import link
    >>> mimo = link.Gains(link.Correlated(link.RAYLEIGH, 0.3, 0.7), (2, 4))
    """

    law: Fading
    correlations: tuple[float | Matrix, ...]

    def __init__(self, law: Fading, *correlations: ArrayLike) -> None:
        _require_fast(law, self)
        if not correlations:
            raise InputError("Correlated needs a correlation for at least one axis")
        arrays = [np.asarray(correlation) for correlation in correlations]
        for array in arrays:
            eigenmodes(array, len(array) if array.ndim else 2)
        object.__setattr__(self, "law", law)
        held = tuple(tuple(map(tuple, a.tolist())) if a.ndim else float(a) for a in arrays)
        object.__setattr__(self, "correlations", held)

    def summed_power(self, count: int) -> GainLaw:
        raise NoDensityError("quadrature needs independent antennas: sample correlated ones")

    def variates(self, shape: Shape) -> Variates:
        self.from_scatter(np.ones((*shape, 1), complex))
        return RAYLEIGH.variates(shape)

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        return self.from_scatter(RAYLEIGH.gains(normals, turns, shape))

    def from_scatter(self, scatter: Complex) -> Complex:
        shape = scatter.shape
        axes = _last_axes(shape[:-1], len(self.correlations), "correlations")
        for axis, correlation in zip(axes, self.correlations, strict=True):
            mixing = _mixing(correlation, shape[axis]).astype(scatter.dtype)
            scatter = mixing @ scatter.reshape(math.prod(shape[:axis]), shape[axis], -1)
        return self.law.from_scatter(scatter.reshape(shape))


@dataclass(frozen=True, init=False)
class Steered(Fading):
    r"""A fading law as uniform linear arrays see it from a direction off broadside.

    Antenna n is turned by :math:`e^{-2 \pi j n d \sin\theta}`, which points a Rician ray and
    correlated scatter.

    Parameters
    ----------
    law : Fading
        The fast fading. Put `Shadowed` and `Mixture` outside this law.
    *angles_deg : float
        The angle θ for each of the array's last axes, from -90 to 90 degrees.
    spacing_wavelengths : float
        The spacing d of neighbouring antennas, in wavelengths.
    """

    law: Fading
    angles_deg: tuple[float, ...]
    spacing_wavelengths: float

    def __init__(self, law: Fading, *angles_deg: float, spacing_wavelengths: float = 0.5) -> None:
        _require_fast(law, self)
        require_positive(spacing_wavelengths=spacing_wavelengths)
        if not angles_deg:
            raise InputError("Steered needs an angle for at least one axis")
        for angle_deg in angles_deg:
            require_within(-90, 90, angle_deg=angle_deg)
        object.__setattr__(self, "law", law)
        object.__setattr__(self, "angles_deg", tuple(map(float, angles_deg)))
        object.__setattr__(self, "spacing_wavelengths", spacing_wavelengths)

    def steering(self, shape: Shape) -> Complex:
        """Return the steering vector: the complex factor on each gain of an array.

        Parameters
        ----------
        shape : tuple of int
            The shape of the array, and of the result.

        Returns
        -------
        ndarray of complex
        """
        return _steering(self.angles_deg, self.spacing_wavelengths, shape).copy()

    def summed_power(self, count: int) -> GainLaw:
        return self.law.summed_power(count)

    def variates(self, shape: Shape) -> Variates:
        self.steering(shape)
        return self.law.variates(shape)

    def gains(self, normals: Array, turns: Array, shape: Shape) -> Complex:
        return self.law.gains(normals, turns, shape) * self.steering(shape)[..., None]

    def from_scatter(self, scatter: Complex) -> Complex:
        steering = self.steering(scatter.shape[:-1]).astype(scatter.dtype)
        return self.law.from_scatter(scatter) * steering[..., None]
