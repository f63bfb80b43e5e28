"""Correlation between antennas, and y = Hx."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from link.errors import InputError
from link.fading.arrays import eigenmodes, exponential_correlation
from link.kernels import Samples, as_samples, kernel


@lru_cache(maxsize=16)
def _exponential_root(neighbours: float, antennas: int) -> Samples:
    return _root(exponential_correlation(antennas, neighbours), antennas)


def _root(correlation: ArrayLike, antennas: int) -> Samples:
    if np.ndim(correlation) == 0:
        return _exponential_root(float(np.asarray(correlation)), antennas)
    amplitudes, vectors = eigenmodes(correlation, antennas)
    return as_samples(vectors * amplitudes @ vectors.conj().T)


def correlate_antennas(channel: ArrayLike, *, rx: ArrayLike = 0, tx: ArrayLike = 0) -> Samples:
    r"""Correlate the gains of a MIMO channel by the Kronecker model.

    .. math:: E[h_{ab} h_{cd}^*] = R^\mathrm{rx}_{ac} R^\mathrm{tx}_{bd}

    Parameters
    ----------
    channel : array_like, shape (..., rx, tx, n)
        Independent gains of zero mean and unit variance.
    rx, tx : float or array_like, default 0
        The correlation matrix at each end. A number is the correlation of neighbouring antennas, as
        in `exponential_correlation`.

    Returns
    -------
    ndarray of complex64, shape (..., rx, tx, n)
    """
    channel = as_samples(channel)
    *batch, receivers, senders, _ = channel.shape
    if np.ndim(tx) or tx != 0:
        channel = _root(tx, senders) @ channel
    if np.ndim(rx) or rx != 0:
        rows = _root(rx, receivers) @ channel.reshape(*batch, receivers, -1)
        channel = rows.reshape(channel.shape)
    return channel


def stack_channel(
    channel: ArrayLike, signal: ArrayLike, side: int
) -> tuple[Samples, Samples, tuple[int, ...]]:
    """A channel (..., rx, tx, n) and a signal at its `side` (-3: rx, -2: tx), for a kernel.

    Returns both with exactly one leading axis, and the leading shape that they broadcast to.
    """
    channel, signal = np.asarray(channel), np.asarray(signal)
    if channel.ndim < 3 or signal.ndim < 2 or channel.shape[side] != signal.shape[-2]:
        raise InputError(
            f"a channel (..., rx, tx, n) of shape {channel.shape} does not fit a signal "
            f"(..., {'rx' if side == -3 else 'tx'}, n) of shape {signal.shape}"
        )
    batch, uses = channel.shape[:-3], signal.shape[-1]
    if (batch, channel.shape[-1]) != (signal.shape[:-2], uses):
        batch = np.broadcast_shapes(batch, signal.shape[:-2])
        channel = np.broadcast_to(channel, (*batch, *channel.shape[-3:-1], uses))
        signal = np.broadcast_to(signal, (*batch, *signal.shape[-2:]))
    count = math.prod(batch)
    return (
        as_samples(channel).reshape(count, *channel.shape[-3:]),
        as_samples(signal).reshape(count, *signal.shape[-2:]),
        batch,
    )


@kernel
def convolve(taps: Samples, sent: Samples, received: Samples) -> None:
    """Add taps (batch, rx, tx, lags, n) times sent (batch, tx, ≤ n), delayed, to `received`."""
    batches, receivers, senders, lags, length = taps.shape
    for b in range(batches):
        for r in range(receivers):
            for t in range(senders):
                for lag in range(lags):
                    gain, out, x = taps[b, r, t, lag, lag:], received[b, r, lag:], sent[b, t]
                    for n in range(min(x.size, length - lag)):
                        out[n] += gain[n] * x[n]


def apply_channel(channel: ArrayLike, signal: ArrayLike) -> Samples:
    """Send a signal through a flat MIMO channel, :math:`y = Hx`, without noise.

    Parameters
    ----------
    channel : array_like, shape (..., rx, tx, n)
        The complex gains at each of n channel uses. The last axis may be 1 for a constant channel.
    signal : array_like, shape (..., tx, n)
        What each transmit antenna sends.

    Returns
    -------
    ndarray of complex64, shape (..., rx, n)
        What each receive antenna gets.
    """
    channel, signal, batch = stack_channel(channel, signal, -2)
    count, receivers, senders, uses = channel.shape
    received = np.zeros((count, receivers, uses), np.complex64)
    convolve(channel.reshape(count, receivers, senders, 1, uses), signal, received)
    return received.reshape(*batch, receivers, uses)
