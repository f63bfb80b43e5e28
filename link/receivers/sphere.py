"""Exact maximum-likelihood detection by sphere decoding."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.channels.antennas import stack_channel
from link.errors import InputError, SimulationError
from link.kernels import Labels, Samples, Singles, f32, inlined, kernel
from link.waveforms.modems import Modem

_VISITED = np.int32(0x7F7FFFFF)
_MOST_UNRESOLVED_BITS = 16
_NODES_A_SYMBOL, _SPARE_NODES = 10**5, 10**8
Doubles = NDArray[np.complex128]


@inlined
def _triangulate(columns: Doubles, upper: Doubles, order: NDArray[np.int64]) -> None:
    """Sorted QR of [H y], one column a row, so that the search starts at the strongest stream.

    Row i of `upper` gets R's row over its diagonal, by original column, with the squared diagonal
    in its own column.
    """
    tx, rx = order.size, columns.shape[1]
    for i in range(tx):
        weakest, least = i, np.inf
        for j in range(i, tx):
            power = 0.0
            for r in range(rx):
                power += columns[order[j], r].real ** 2 + columns[order[j], r].imag ** 2
            if power < least:
                weakest, least = j, power
        order[i], order[weakest] = order[weakest], order[i]
        own = order[i]
        upper[i, own] = least
        scale = 1 / least if least > 1e-24 else 0.0
        for j in range(i + 1, tx + 1):
            other = order[j] if j < tx else tx
            share = 0j
            for r in range(rx):
                share += columns[own, r].conjugate() * columns[other, r]
            share *= scale
            upper[i, other] = share
            for r in range(rx):
                columns[other, r] -= share * columns[own, r]


@kernel
def _search(channel: Samples, received: Samples, real: Singles, imag: Singles, out: Labels) -> bool:
    """Depth first, nearest child first (Schnorr and Euchner). False if it gave up."""
    batches, rx, tx, uses = channel.shape
    columns, upper = np.empty((tx + 1, rx), np.complex128), np.empty((tx, tx + 1), np.complex128)
    order, path = np.arange(tx), np.zeros(tx, np.int64)
    costs, centres = np.zeros(tx + 1), np.empty(tx, np.complex128)
    # A distance's last byte is replaced by its label, so one vector minimum finds the next child.
    keys = np.empty((tx, real.size), np.int32)
    budget = _SPARE_NODES
    for b in range(batches):
        for n in range(uses):
            for r in range(rx):
                columns[tx, r] = received[b, r, n]
                for t in range(tx):
                    columns[t, r] = channel[b, r, t, n]
            _triangulate(columns, upper, order)
            level, radius, fresh = tx - 1, np.inf, True
            budget += _NODES_A_SYMBOL
            while level < tx:
                budget -= 1
                if budget < 0:
                    return False
                if fresh:
                    centre = upper[level, tx]
                    for j in range(level + 1, tx):
                        centre -= upper[level, order[j]] * complex(real[path[j]], imag[path[j]])
                    centres[level], x, y = centre, f32(centre.real), f32(centre.imag)
                    for m in range(real.size):
                        distance = f32((x - real[m]) ** 2 + (y - imag[m]) ** 2)
                        keys[level, m] = (distance.view(np.int32) & -256) | m
                key = _VISITED
                for m in range(real.size):
                    key = min(key, keys[level, m])
                m = int(key & (real.size - 1))
                keys[level, m] = _VISITED
                miss = centres[level] - complex(real[m], imag[m])
                power = upper[level, order[level]].real
                cost = costs[level + 1] + power * (miss.real**2 + miss.imag**2)
                path[level], fresh = m, False
                if key == _VISITED or not cost < radius:
                    level += 1
                elif level > 0:
                    costs[level], fresh = cost, True
                    level -= 1
                else:
                    radius, level = cost, 1
                    for t in range(tx):
                        out[b, order[t], n] = path[t]
    return True


def maximum_likelihood(channel: ArrayLike, received: ArrayLike, modem: Modem) -> Labels:
    r"""Detect spatial streams by maximum likelihood, with an exact sphere decoder.

    .. math:: \hat x = \arg\min_x \| y - Hx \|^2

    Parameters
    ----------
    channel : array_like, shape (..., rx, tx, n)
        The complex gains at each of n channel uses. The last axis may be 1 for a constant channel.
    received : array_like, shape (..., rx, n)
        The samples at each receive antenna.
    modem : Modem
        The constellation of every stream.

    Returns
    -------
    ndarray of uint8, shape (..., tx, n)
        The labels, which `Modem.to_bits` turns into bits.

    Raises
    ------
    SimulationError
        If the search takes over 100,000 tree nodes a symbol on average, as it can with many streams
        of a large constellation in heavy noise. It never returns a guess.

    Notes
    -----
    The search is Schnorr and Euchner's, on a sorted QR decomposition.
    """
    channel, received, batch = stack_channel(channel, received, -3)
    count, rx, tx, uses = channel.shape
    if (tx - rx) * modem.bits_per_symbol > _MOST_UNRESOLVED_BITS:
        raise InputError(
            f"{tx} streams of {modem.name} on {rx} receive antennas leave more than "
            f"2^{_MOST_UNRESOLVED_BITS} candidates to try for each symbol"
        )
    if not math.isfinite(abs(channel.sum() + received.sum())):
        raise InputError("the channel and the received samples must be finite")
    labels = np.zeros((count, tx, uses), np.uint8)
    if not _search(channel, received, modem.points.real.copy(), modem.points.imag.copy(), labels):
        raise SimulationError(
            f"maximum likelihood for {tx} streams of {modem.name} takes too long in this much "
            "noise: raise the SNR or use lmmse"
        )
    return labels.reshape(*batch, tx, uses)
