"""Channel estimates from an OFDM frame's pilots, with their error variance.

An estimator is built once for a grid and a noise variance. It then turns received frames
(..., rx, symbols, fft_size) into gains (..., rx, tx, n) at the grid's n data elements.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import j0

from link.channels.multipath import Multipath
from link.channels.profiles import LOS_DOPPLER_SHARE
from link.checks import require_positive, require_within
from link.errors import InputError
from link.kernels import Samples, Singles, as_samples, kernel
from link.waveforms.ofdm import Indices, OfdmGrid

_NEGLIGIBLE_POWER = 1e-10


class ChannelEstimator(Protocol):
    """The protocol of an estimator that gets CSI from the pilots of an OFDM frame.

    `LeastSquares` and `Lmmse` follow it.

    Attributes
    ----------
    error_variance : ndarray, shape (tx, n)
        The variance of the estimate's error at each of the grid's n data elements.
    loading : float
        The diagonal loading that an LMMSE detector adds to the noise variance, to allow for the
        estimation errors of all streams.
    """

    error_variance: NDArray[np.float64]

    loading: float

    def estimate(self, frames: ArrayLike) -> Samples:
        """Estimate the channel at the data elements of received frames.

        Parameters
        ----------
        frames : array_like, shape (..., rx, symbols, fft_size)
            The received resource elements, as from `OfdmGrid.demodulate`.

        Returns
        -------
        ndarray of complex64, shape (..., rx, tx, n)
            The gain at each of the grid's n data elements.
        """
        ...


def _pilots_of(grid: OfdmGrid, antenna: int) -> tuple[Indices, Samples]:
    """Where an antenna's pilots lie, and their reciprocals."""
    places = np.flatnonzero(grid.layout == antenna)
    if not places.size:
        raise InputError(f"the grid has no pilot for antenna {antenna}")
    return places, 1 / grid.pilots[antenna, places]


def _line(known: Indices, wanted: Indices) -> tuple[Indices, NDArray[np.float64]]:
    """The two known points that give each wanted one by a straight line, and their weights."""
    high = np.searchsorted(known, wanted).clip(1, None).clip(None, len(known) - 1)
    low = np.maximum(high - 1, 0)
    share = (wanted - known[low]) / np.maximum(known[high] - known[low], 1) * (high > low)
    return np.array([low, high]), np.array([1 - share, share])


Step = tuple[NDArray[np.uint32], Singles]


@kernel
def _blend(values: Samples, sources: NDArray[np.uint32], weights: Singles, out: Samples) -> None:
    for n in range(out.size):
        low, high = values[sources[0, n]], values[sources[1, n]]
        u, v = weights[0, n], weights[1, n]
        out[n] = complex(u * low.real + v * high.real, u * low.imag + v * high.imag)


@kernel
def _through_pilots(
    frames: Samples, places: Indices, reciprocals: Samples, across: Step, along: Step, out: Samples
) -> None:
    pilots, lines = np.empty_like(reciprocals), np.empty(across[0].shape[1], np.complex64)
    for b in range(len(frames)):
        for n in range(places.size):
            pilots[n] = frames[b, places[n]] * reciprocals[n]
        _blend(pilots, across[0], across[1], lines)
        _blend(lines, along[0], along[1], out[b])


class LeastSquares:
    """Least-squares channel estimation at the pilots, with linear interpolation.

    Each received pilot is divided by its known value. The results are interpolated over frequency
    and then over time, and extrapolated past the outermost pilots.

    Parameters
    ----------
    grid : OfdmGrid
        The frame's layout, with pilots for every antenna.
    noise_variance : float
        The noise variance on a resource element.

    Attributes
    ----------
    error_variance : ndarray, shape (tx, n)
        The error at each data element that is due to noise. It leaves out the interpolation's own
        error, which depends on the channel.
    loading : float
        See `ChannelEstimator`.
    """

    def __init__(self, grid: OfdmGrid, noise_variance: float) -> None:
        require_within(0, np.inf, noise_variance=noise_variance)
        self._grid = grid
        symbol, subcarrier = np.divmod(grid.data_at, grid.fft_size)
        places, reciprocals, across, along = [], [], [], []
        pilots = lines = 0
        for antenna in range(grid.antennas):
            own, reciprocal = _pilots_of(grid, antenna)
            places.append(own)
            reciprocals.append(reciprocal)
            rows, columns = np.divmod(own, grid.fft_size)
            sources, weights = _line(np.unique(rows), symbol)
            along.append(((lines + sources) * grid.fft_size + subcarrier, weights))
            for row in np.unique(rows):
                sources, weights = _line(columns[rows == row], np.arange(grid.fft_size))
                across.append((pilots + sources, weights))
                pilots, lines = pilots + int(np.sum(rows == row)), lines + 1
        self._places, self._reciprocals = np.concatenate(places), np.concatenate(reciprocals)
        self._steps = [
            (np.hstack(sources).astype(np.uint32), np.hstack(weights).astype(np.float32))
            for sources, weights in (zip(*step, strict=True) for step in (across, along))
        ]
        # Each step joins two values whose noises are independent.
        variance = np.full(pilots, noise_variance / grid.pilot_energy)
        for step_sources, step_weights in self._steps:
            variance = np.sum(variance[step_sources] * step_weights**2, axis=0)
        self.error_variance = variance.reshape(grid.antennas, -1)
        self.loading = grid.antennas * noise_variance / grid.pilot_energy

    def estimate(self, frames: ArrayLike) -> Samples:
        """Estimate the channel at the data elements of received frames.

        Parameters
        ----------
        frames : array_like, shape (..., rx, symbols, fft_size)
            The received resource elements.

        Returns
        -------
        ndarray of complex64, shape (..., rx, tx, n)
        """
        flat = self._grid.flatten(frames)
        rows, (across, along) = flat.reshape(-1, flat.shape[-1]), self._steps
        gains = np.empty((len(rows), self.error_variance.size), np.complex64)
        _through_pilots(rows, self._places, self._reciprocals, across, along, gains)
        return gains.reshape(flat.shape[:-1] + self.error_variance.shape)


def _factor(rows: NDArray) -> NDArray[np.complex128]:
    """As few rows as have the same Gram matrix, to within _NEGLIGIBLE_POWER of its trace."""
    _, values, vectors = np.linalg.svd(rows.astype(complex), full_matrices=False)
    return (values[:, None] * vectors)[values**2 > _NEGLIGIBLE_POWER * np.sum(values**2)]


class Lmmse:
    r"""LMMSE (Wiener) channel estimation, jointly over time and frequency.

    .. math:: \hat h = R_{dp} \left(R_{pp} + \frac{N_0}{E_p} I\right)^{-1} \hat h_\mathrm{LS}

    The covariances between data and pilots, :math:`R_{dp}`, and among the pilots, :math:`R_{pp}`,
    follow from the delay profile and the Doppler shift. :math:`E_p` is a pilot's energy. Each pair
    of antennas is estimated by itself.

    Parameters
    ----------
    grid : OfdmGrid
        The frame's layout, with pilots for every antenna.
    noise_variance : float
        The noise variance :math:`N_0` on a resource element.
    channel : Multipath
        The statistics that the estimator assumes.
    response : ndarray, shape (paths, fft_size), optional
        Each path's frequency response, in place of the profile's own.

    Attributes
    ----------
    error_variance : ndarray, shape (tx, n)
        The mean-square error at each data element, if the assumed statistics are true.
    loading : float
        See `ChannelEstimator`.

    Notes
    -----
    The filter works in the few dimensions that the channel spans, so a large grid costs little.
    """

    def __init__(
        self,
        grid: OfdmGrid,
        noise_variance: float,
        channel: Multipath,
        response: Samples | None = None,
    ) -> None:
        require_positive(noise_variance=noise_variance)
        self._grid = grid
        if response is None:
            response = channel.profile.frequency_response(grid.frequencies_hz)
        phases = 2 * np.pi * channel.doppler_hz * grid.symbol_s * np.arange(grid.symbols)
        values, vectors = np.linalg.eigh(j0(phases[:, None] - phases))
        in_time = _factor(np.sqrt(values.clip(0))[:, None] * vectors.T)
        scattered = len(channel.profile.delays_s)
        # The channel is c @ basis, for uncorrelated c of unit variance.
        basis = np.vstack(
            [
                np.kron(in_time, _factor(response[:scattered])),
                np.kron(np.exp(1j * LOS_DOPPLER_SHARE * phases), response[scattered:]),
            ]
        )
        strengths = np.sum(np.abs(basis) ** 2, axis=1)
        basis = basis[strengths > _NEGLIGIBLE_POWER * strengths.sum()]
        noise, wanted = noise_variance / grid.pilot_energy, basis[:, grid.data_at]
        self._basis, self._filters, errors = as_samples(wanted), [], []
        for antenna in range(grid.antennas):
            places, reciprocals = _pilots_of(grid, antenna)
            seen = basis[:, places]
            inverse = np.linalg.inv(seen @ seen.conj().T + noise * np.eye(len(basis)))
            self._filters.append(
                (places, as_samples(reciprocals[:, None] * seen.conj().T @ inverse))
            )
            errors.append(noise * np.sum(wanted.conj() * (inverse @ wanted), axis=0).real)
        self.error_variance = np.array(errors)
        self.loading = float(self.error_variance.mean(axis=1).sum())

    def estimate(self, frames: ArrayLike) -> Samples:
        """Estimate the channel at the data elements of received frames.

        Parameters
        ----------
        frames : array_like, shape (..., rx, symbols, fft_size)
            The received resource elements.

        Returns
        -------
        ndarray of complex64, shape (..., rx, tx, n)
        """
        flat = self._grid.flatten(frames)
        rows = flat.reshape(-1, flat.shape[-1])
        weights = np.stack([rows.take(places, -1) @ gain for places, gain in self._filters], 1)
        gains = weights.reshape(-1, len(self._basis)) @ self._basis
        return gains.reshape(flat.shape[:-1] + self.error_variance.shape)
