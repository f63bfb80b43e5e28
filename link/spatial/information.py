"""The mutual information of spatial modulation over y = √γ·H·x + w, with noise of variance 1.

The integrals over the noise use a fixed Sobol sequence, so results are repeatable, and smooth in
the channel and the SNR. They depend on H through HᴴH alone.
"""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import entr, ndtri, softmax

from link.errors import InputError
from link.kernels import Samples, as_samples
from link.spatial.detection import WideLabels, mean_moments
from link.spatial.modem import SpatialModem

Array = NDArray[np.float64]
# Beyond these single precision overflows, and nothing changes any more.
_LOWEST_DB, _HIGHEST_DB = -200.0, 100.0


def check_channels(h: ArrayLike, snr_db: ArrayLike) -> tuple[NDArray[np.complex128], Array]:
    """Matrices (..., rx, tx) and SNRs (...), checked and broadcast against each other."""
    if np.iscomplexobj(snr_db):
        raise InputError("snr_db must be real")
    h, snr_db = np.asarray(h, np.complex128), np.asarray(snr_db, np.float64)
    if h.ndim < 2 or not min(h.shape[-2:]):
        raise InputError(f"h must have shape (n, rx, tx), got {h.shape}")
    if not np.isfinite(h).all() or np.isnan(snr_db).any():
        raise InputError("h must be finite, and snr_db must not be NaN")
    try:
        batch = np.broadcast_shapes(h.shape[:-2], snr_db.shape)
    except ValueError:
        raise InputError(f"h {h.shape} needs an SNR for each matrix, got {snr_db.shape}") from None
    return np.broadcast_to(h, (*batch, *h.shape[-2:])), np.broadcast_to(snr_db, batch)


def _reduced(
    h: ArrayLike, snr_db: ArrayLike, modem: SpatialModem
) -> tuple[Samples, tuple[int, ...]]:
    """Triangular channels (count, min(rx, tx), tx, 1) with the same information, and the batch."""
    h, snr_db = check_channels(h, snr_db)
    if h.shape[-1] != modem.antennas:
        raise InputError(f"h must have shape (n, rx, {modem.antennas}), got {h.shape}")
    size = np.maximum(np.abs(h).max(axis=(-2, -1), keepdims=True), 1e-300)
    level_db = np.clip(snr_db[..., None, None] + 20 * np.log10(size), _LOWEST_DB, _HIGHEST_DB)
    triangle = np.asarray(np.linalg.qr(h / size * 10 ** (level_db / 20), "r"))
    triangle *= np.exp(-1j * np.angle(triangle.diagonal(0, -2, -1)))[..., None]
    return as_samples(triangle.reshape(-1, *triangle.shape[-2:], 1)), snr_db.shape


@functools.lru_cache(maxsize=64)
def _probe(modem: SpatialModem, receivers: int) -> tuple[WideLabels, Samples]:
    """Labels and noise to average over. A quadrant of the constellation stands for the others."""
    from scipy.stats import qmc

    order = len(modem.modem.points)
    quadrant = np.arange(order // (2 if modem.modem.name in ("bpsk", "8qam") else 4))
    labels = (order * np.arange(modem.antennas)[:, None] + quadrant).astype(np.uint16).ravel()
    count = min(8192, 1024 * max(2, labels.size))
    cube = qmc.Sobol(2 * receivers, scramble=False).random(count) + 0.5 / count
    noise = np.ascontiguousarray(ndtri(cube) * np.sqrt(0.5)).view(np.complex128).T
    return labels.repeat(count // labels.size), as_samples(noise)


def information_moments(h: ArrayLike, snr_db: ArrayLike, modem: SpatialModem) -> Array:
    """The means of u, u² and u³, shape (..., 3), where u is `information_bits` of a bit's LLR.

    Behind a random interleaver a decoder sees nothing of a channel but the distribution of u.
    """
    channels, batch = _reduced(h, snr_db, modem)
    labels, noise = _probe(modem, channels.shape[1])
    moments = mean_moments(channels, labels, noise, modem.modem.points, modem.bits_per_use)
    return moments.clip(0, 1).reshape(*batch, 3)


def mutual_information(
    h: ArrayLike, snr_db: ArrayLike, modem: SpatialModem, *, bitwise: bool = False
) -> Array:
    r"""Give the mutual information of spatial modulation with equally likely inputs.

    The channel is :math:`y = \sqrt{\gamma} H x + w`, with symbols and noise of unit variance.

    Parameters
    ----------
    h : array_like, shape (..., rx, tx)
        The channel matrices.
    snr_db : array_like, shape (...)
        :math:`\gamma` in dB, broadcast against the matrices.
    modem : SpatialModem
        The constellation, with `tx` antennas.
    bitwise : bool, default False
        Give the BICM capacity instead: the sum of each bit's own mutual information, which is the
        most that a binary code behind an interleaver can carry.

    Returns
    -------
    ndarray, shape (...)
        Bits per channel use.

    Notes
    -----
    The integral over the noise uses a fixed Sobol sequence, so the result is repeatable, and smooth
    in the channel and the SNR.
    """
    if bitwise:
        return modem.bits_per_use * information_moments(h, snr_db, modem)[..., 0]
    channels, batch = _reduced(h, snr_db, modem)
    labels, noise = _probe(modem, channels.shape[1])
    entropy = np.empty(len(channels))
    for i, channel in enumerate(channels.astype(np.complex128)):
        images = (channel * modem.modem.points).reshape(len(channel), -1)
        scores = 2 * (images.conj().T @ (images[:, labels] + noise)).real
        scores -= np.sum(np.abs(images) ** 2, axis=0)[:, None]
        entropy[i] = entr(softmax(scores, axis=0)).sum(axis=0).mean()
    return np.maximum(modem.bits_per_use - entropy / np.log(2), 0).reshape(batch)
