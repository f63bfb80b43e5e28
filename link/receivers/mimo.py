"""Combining and linear detection over many antennas, and capacity.

A channel has shape (..., rx, tx, n) and what is received (..., rx, n), for n channel uses. A
channel that holds still may have 1 for n. Streams have unit mean energy.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.channels.antennas import stack_channel
from link.checks import require_within
from link.errors import InputError
from link.kernels import Samples, Singles, as_samples, f32, inlined, kernel

_LANES = 128
_TINY = f32(1e-30)


class Equalised(NamedTuple):
    """The output of a linear detector, which `Modem.llr` takes as its two arguments.

    Attributes
    ----------
    symbols : ndarray of complex64, shape (..., streams, n)
        Unbiased estimates of the symbols.
    noise_variance : ndarray of float32, shape (..., streams, n)
        The variance of the noise and interference on each, which is one over its SINR.
    """

    symbols: Samples
    noise_variance: Singles


@inlined
def _at(column: int, row: int, rows: int) -> np.uint64:
    """Where an entry's real parts start in the work array; its imaginary parts follow."""
    return np.uint64((column * rows + row) * 2 * _LANES)


@kernel
def _equalise(
    channel: Samples, received: Samples, loading: float, noise: float, out: Samples, spread: Singles
) -> None:
    """Solve (HᴴH + loading·I)x = Hᴴy for _LANES uses at a time, and take out the bias.

    Modified Gram–Schmidt runs on the columns of [H y; I 0], with the lower rows weighted by
    `loading`. That leaves −x under y and the inverse's factor under H, and does not square the
    condition number as the normal equations would.
    """
    batches, rx, tx, uses = channel.shape
    rows, lanes, load = rx + tx, np.uint64(_LANES), f32(loading)
    work = np.zeros((tx + 1) * rows * 2 * _LANES, f32)
    inverse = np.empty((tx, _LANES), f32)
    scale, re, im = np.empty(_LANES, f32), np.empty(_LANES, f32), np.empty(_LANES, f32)
    for b in range(batches):
        for start in range(0, uses, _LANES):
            first, count = np.uint64(start), np.uint64(min(_LANES, uses - start))
            for j in range(tx + 1):
                for r in range(rx):
                    p = _at(j, r, rows)
                    source = channel[b, r, j] if j < tx else received[b, r]
                    for n in range(count):
                        value = source[first + n]
                        work[p + n], work[p + lanes + n] = value.real, value.imag
                for r in range(min(j + 1, tx)):
                    p = _at(j, rx + r, rows)
                    for n in range(lanes):
                        work[p + n], work[p + lanes + n] = f32(r == j), 0
            for j in range(tx):
                for n in range(lanes):
                    scale[n], inverse[j, n] = _TINY, 0
                for r in range(rx + j + 1):
                    p, weight = _at(j, r, rows), f32(1) if r < rx else load
                    for n in range(lanes):
                        scale[n] += weight * (work[p + n] ** 2 + work[p + lanes + n] ** 2)
                for n in range(lanes):
                    scale[n] = f32(1) / scale[n]
                for r in range(j + 1):
                    p = _at(j, rx + r, rows)
                    for n in range(lanes):
                        inverse[r, n] += scale[n] * (work[p + n] ** 2 + work[p + lanes + n] ** 2)
                for k in range(j + 1, tx + 1):
                    for n in range(lanes):
                        re[n], im[n] = 0, 0
                    for r in range(rx + j if load > 0 else rx):
                        p, q, weight = _at(j, r, rows), _at(k, r, rows), f32(1) if r < rx else load
                        for n in range(lanes):
                            x, y = work[p + n], work[p + lanes + n]
                            u, v, w = work[q + n], work[q + lanes + n], weight * scale[n]
                            re[n] += w * (x * u + y * v)
                            im[n] += w * (x * v - y * u)
                    for r in range(0 if j < tx - 1 else rx, rx + j + 1):
                        p, q = _at(j, r, rows), _at(k, r, rows)
                        for n in range(lanes):
                            x, y, u, v = work[p + n], work[p + lanes + n], re[n], im[n]
                            work[q + n] -= x * u - y * v
                            work[q + lanes + n] -= x * v + y * u
            for t in range(tx):
                p = _at(tx, rx + t, rows)
                for n in range(count):
                    gain = f32(-1) / max(f32(1) - load * inverse[t, n], f32(1e-7))
                    spread[b, t, first + n] = f32(-noise) * gain * inverse[t, n]
                    out[b, t, first + n] = complex(work[p + n] * gain, work[p + lanes + n] * gain)


def _linear(channel: ArrayLike, received: ArrayLike, noise: float, loading: float) -> Equalised:
    require_within(0, np.inf, noise_variance=noise)
    channel, received, batch = stack_channel(channel, received, -3)
    count, rx, tx, uses = channel.shape
    if loading == 0 and rx < tx:
        raise InputError(f"zero forcing cannot separate {tx} streams with {rx} receive antennas")
    symbols, spread = np.empty((count, tx, uses), np.complex64), np.empty((count, tx, uses), f32)
    _equalise(channel, received, float(loading), float(noise), symbols, spread)
    return Equalised(symbols.reshape(*batch, tx, uses), spread.reshape(*batch, tx, uses))


def zero_forcing(channel: ArrayLike, received: ArrayLike, noise_variance: float) -> Equalised:
    r"""Separate spatial streams by zero forcing.

    .. math:: \hat x = (H^H H)^{-1} H^H y

    There must be at least as many receive antennas as streams.

    Parameters
    ----------
    channel : array_like, shape (..., rx, tx, n)
        The complex gains at each of n channel uses. The last axis may be 1 for a constant channel.
    received : array_like, shape (..., rx, n)
        The samples at each receive antenna.
    noise_variance : float
        The variance of the complex noise at each antenna, for symbols of unit energy.

    Returns
    -------
    Equalised
        The symbols and their noise variance, each of shape (..., tx, n).
    """
    return _linear(channel, received, noise_variance, 0.0)


def lmmse(channel: ArrayLike, received: ArrayLike, noise_variance: float) -> Equalised:
    r"""Separate spatial streams by the linear minimum mean-square error (LMMSE) detector.

    .. math:: G = (H^H H + N_0 I)^{-1} H^H, \qquad \hat x_i = (G y)_i / (G H)_{ii}

    The division removes the bias, so that the usual decision thresholds apply.

    Parameters
    ----------
    channel : array_like, shape (..., rx, tx, n)
        The complex gains at each of n channel uses. The last axis may be 1 for a constant channel.
    received : array_like, shape (..., rx, n)
        The samples at each receive antenna.
    noise_variance : float
        The variance of the complex noise at each antenna, for symbols of unit energy.

    Returns
    -------
    Equalised
        The symbols and the variance of their noise and interference, each of shape (..., tx, n).

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> rng = np.random.default_rng(0)
    >>> modem, channel = link.Modem("16qam"), link.complex_normal((3, 2, 100), rng)
    >>> bits = rng.integers(0, 2, (2, 400))
    >>> received = link.add_awgn(link.apply_channel(channel, modem.modulate(bits)), 1e-4, rng)
    >>> llr = modem.llr(*link.lmmse(channel, received, 1e-4))
    >>> np.array_equal(llr < 0, bits)
    True
    """
    return _linear(channel, received, noise_variance, noise_variance)


def _one_stream(channel: ArrayLike) -> ArrayLike:
    if np.shape(channel)[-2:-1] != (1,):
        raise InputError(f"combining needs a channel (..., rx, 1, n), got {np.shape(channel)}")
    return channel


def maximal_ratio(channel: ArrayLike, received: ArrayLike, noise_variance: float) -> Equalised:
    r"""Combine the receive antennas by maximal-ratio combining (MRC).

    .. math:: \hat x = h^H y \,/\, h^H h

    Parameters
    ----------
    channel : array_like, shape (..., rx, 1, n)
        The complex gains from the one transmit antenna. The last axis may be 1 for a constant
        channel.
    received : array_like, shape (..., rx, n)
        The samples at each receive antenna.
    noise_variance : float
        The variance of the complex noise at each antenna, for symbols of unit energy.

    Returns
    -------
    Equalised
        The symbols and their noise variance, each of shape (..., 1, n).
    """
    return zero_forcing(_one_stream(channel), received, noise_variance)


@inlined
def _either(first: bool, a: complex, b: complex) -> complex:
    """A choice made part by part, which vectorises where a choice of complex numbers does not."""
    return complex(a.real if first else b.real, a.imag if first else b.imag)


@kernel
def _strongest(channel: Samples, received: Samples, gains: Samples, samples: Samples) -> None:
    for b in range(channel.shape[0]):
        for r in range(channel.shape[1]):
            for n in range(channel.shape[3]):
                new, old = channel[b, r, 0, n], gains[b, n]
                better = new.real**2 + new.imag**2 > old.real**2 + old.imag**2
                sample, kept = received[b, r, n], samples[b, n]
                gains[b, n], samples[b, n] = (
                    _either(better, new, old),
                    _either(better, sample, kept),
                )


def selection(channel: ArrayLike, received: ArrayLike, noise_variance: float) -> Equalised:
    """Use only the strongest receive antenna at each channel use (selection combining).

    Parameters
    ----------
    channel : array_like, shape (..., rx, 1, n)
        The complex gains from the one transmit antenna. The last axis may be 1 for a constant
        channel.
    received : array_like, shape (..., rx, n)
        The samples at each receive antenna.
    noise_variance : float
        The variance of the complex noise at each antenna, for symbols of unit energy.

    Returns
    -------
    Equalised
        The symbols and their noise variance, each of shape (..., 1, n).
    """
    channel, received, batch = stack_channel(_one_stream(channel), received, -3)
    gains, samples = np.zeros((2, len(channel), channel.shape[-1]), np.complex64)
    _strongest(channel, received, gains, samples)
    return zero_forcing(
        gains.reshape(*batch, 1, 1, -1), samples.reshape(*batch, 1, -1), noise_variance
    )


@kernel
def _pair_up(symbols: Samples, sent: Samples) -> None:
    half = f32(math.sqrt(0.5))
    for b in range(len(symbols)):
        for n in range(symbols.shape[1] // 2):
            x, y = half * symbols[b, 2 * n], half * symbols[b, 2 * n + 1]
            sent[b, 0, 2 * n], sent[b, 0, 2 * n + 1] = x, complex(-y.real, y.imag)
            sent[b, 1, 2 * n], sent[b, 1, 2 * n + 1] = y, complex(x.real, -x.imag)


@kernel
def _stack_pairs(channel: Samples, received: Samples, stacked: Samples, heard: Samples) -> None:
    """Each pair of uses as one use of twice the receive antennas."""
    half, (batches, rx, _) = f32(math.sqrt(0.5)), received.shape
    for b in range(batches):
        for r in range(rx):
            for t in range(2):
                gains, sign = channel[b, r, t], half if t else -half
                first, second = stacked[b, r, t], stacked[b, rx + r, 1 - t]
                for n in range(first.size):
                    g, h = gains[2 * n], gains[2 * n + 1]
                    first[n] = complex(half * g.real, half * g.imag)
                    second[n] = complex(sign * h.real, -sign * h.imag)
            for n in range(heard.shape[2]):
                heard[b, r, n] = received[b, r, 2 * n]
                heard[b, rx + r, n] = received[b, r, 2 * n + 1].conjugate()


def alamouti_encode(symbols: ArrayLike) -> Samples:
    r"""Encode pairs of symbols with Alamouti's space-time block code.

    With a row for each antenna and a column for each channel use, a pair is sent as

    .. math:: \frac{1}{\sqrt 2} \begin{pmatrix} x_1 & -x_2^* \\ x_2 & x_1^* \end{pmatrix}

    Parameters
    ----------
    symbols : array_like, shape (..., n)
        An even number of symbols.

    Returns
    -------
    ndarray of complex64, shape (..., 2, n)
        What the two antennas send. They share the power of one.
    """
    symbols = as_samples(symbols)
    if symbols.shape[-1] % 2:
        raise InputError(f"Alamouti's code takes symbols in pairs, got {symbols.shape[-1]}")
    sent = np.empty((*symbols.shape[:-1], 2, symbols.shape[-1]), np.complex64)
    rows, uses = math.prod(symbols.shape[:-1]), symbols.shape[-1]
    _pair_up(symbols.reshape(rows, uses), sent.reshape(rows, 2, uses))
    return sent


def alamouti_combine(channel: ArrayLike, received: ArrayLike, noise_variance: float) -> Equalised:
    """Recover the symbols that `alamouti_encode` sent.

    Each pair is solved by zero forcing, which is Alamouti's combiner if the channel holds over the
    pair, and still removes the crosstalk if it does not.

    Parameters
    ----------
    channel : array_like, shape (..., rx, 2, n)
        The complex gains. The last axis may be 1 for a constant channel.
    received : array_like, shape (..., rx, n)
        The samples at each receive antenna.
    noise_variance : float
        The variance of the complex noise at each antenna, for symbols of unit energy.

    Returns
    -------
    Equalised
        The symbols and their noise variance, each of shape (..., 1, n).
    """
    channel, received, batch = stack_channel(channel, received, -3)
    if channel.shape[-2] != 2 or channel.shape[-1] % 2:
        raise InputError("Alamouti's code needs two transmit antennas and an even number of uses")
    count, rx, uses = received.shape
    stacked = np.empty((count, 2 * rx, 2, uses // 2), np.complex64)
    heard = np.empty((count, 2 * rx, uses // 2), np.complex64)
    _stack_pairs(channel, received, stacked, heard)
    pairs = zero_forcing(stacked, heard, noise_variance)
    return Equalised._make(np.stack([x[:, 0], x[:, 1]], -1).reshape(*batch, 1, -1) for x in pairs)


def capacity_bps_hz(
    channel: ArrayLike, snr: float, *, water_filling: bool = False
) -> NDArray[np.float64]:
    r"""Give the Shannon capacity of each MIMO channel matrix.

    .. math:: C = \sum_i \log_2 (1 + p_i \sigma_i^2)

    Here :math:`\sigma_i` are the singular values of the matrix, and :math:`p_i` the power on each
    mode over the noise.

    Parameters
    ----------
    channel : array_like, shape (..., rx, tx, n)
        The complex gains of n matrices.
    snr : float
        The total transmit power over the noise power, as a ratio.
    water_filling : bool, default False
        Allocate the power by water-filling, which needs CSI at the transmitter. Otherwise each
        antenna sends ``snr / tx``.

    Returns
    -------
    ndarray, shape (..., n)
        The capacity in bit/s/Hz.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> link.capacity_bps_hz(np.eye(2)[..., None], snr=6).round(6).tolist()
    [4.0]
    """
    require_within(0, np.inf, snr=snr)
    matrices = np.moveaxis(np.asarray(channel, complex), -1, -3)
    gains = np.linalg.svd(matrices, compute_uv=False) ** 2
    powers = np.asarray(snr / matrices.shape[-1])
    if water_filling:
        floors = 1 / np.maximum(gains, 1e-100)
        levels = (snr + floors.cumsum(-1)) / np.arange(1, gains.shape[-1] + 1)
        powers = np.maximum(levels.min(-1, keepdims=True) - floors, 0)
    return np.log1p(powers * gains).sum(-1) / np.log(2)
