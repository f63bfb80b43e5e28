"""What every way of sending bits on a block of subcarriers has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from link.errors import InputError
from link.kernels import Labels, Samples, Singles, as_samples

MOST_SUBCARRIERS = 8192
# Small enough for the processor's cache.
_VALUES_AT_ONCE = 2**13


class Scheme(ABC):
    """The base class of an OFDM transmitter and receiver whose PAPR is to be compared.

    The transmitter has unit mean power, and the receiver gets no side information.
    `cosim.classical_schemes` gives the classical ones, and `cosim.compare_papr` measures any. To
    add one, subclass this and define `shape`, ``_encode(bits)`` and ``_decode(received, channel,
    noise)``. Both methods get checked arrays with a row for each symbol, and `noise` is a column of
    variances.
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of bits and of subcarriers in one OFDM symbol."""

    @abstractmethod
    def _encode(self, bits: Labels) -> Samples:
        """`encode`, for a few checked rows."""

    @abstractmethod
    def _decode(self, received: Samples, channel: Samples, noise: Singles) -> Labels:
        """`decode`, for a few checked rows. `noise` is a column."""

    def _spans(self, rows: int) -> list[slice]:
        step = max(1, _VALUES_AT_ONCE // self.shape[1])
        return [slice(first, first + step) for first in range(0, rows, step)]

    def encode(self, bits: ArrayLike) -> Samples:
        """Map bits to the subcarriers of OFDM symbols.

        Parameters
        ----------
        bits : array_like, shape (..., bits)
            Zeros and ones, with one symbol on the last axis.

        Returns
        -------
        ndarray of complex64, shape (..., subcarriers)
            The subcarriers in FFT order, at unit mean power.
        """
        bits, (width, count) = np.asarray(bits), self.shape
        if bits.shape[-1:] != (width,):
            raise InputError(f"bits must have shape (n, {width}), got {bits.shape}")
        if np.any((bits != 0) & (bits != 1)):
            raise InputError("bits must be 0 or 1")
        rows = bits.reshape(-1, width).astype(np.uint8)
        sent = np.empty((len(rows), count), np.complex64)
        for span in self._spans(len(rows)):
            sent[span] = self._encode(rows[span])
        return sent.reshape(*bits.shape[:-1], count)

    def decode(self, received: ArrayLike, channel: ArrayLike, noise_variance: ArrayLike) -> Labels:
        """Recover the bits from received subcarriers, given the CSI.

        Parameters
        ----------
        received : array_like, shape (..., subcarriers)
            Each subcarrier times its gain, plus noise.
        channel : array_like
            Each subcarrier's complex gain, broadcast against `received`.
        noise_variance : float or array_like, shape (...)
            The noise variance on a subcarrier: one for all symbols, or one for each.

        Returns
        -------
        ndarray of uint8, shape (..., bits)
        """
        received, (width, count) = as_samples(received), self.shape
        if received.shape[-1:] != (count,):
            raise InputError(f"received must have shape (n, {count}), got {received.shape}")
        rows = received.reshape(-1, count)
        gains = _fitted("channel", as_samples(channel), received.shape).reshape(-1, count)
        noise = np.asarray(noise_variance, np.float32)
        if noise.shape == (*received.shape[:-1], 1):
            noise = noise[..., 0]
        noise = _fitted("noise_variance", noise, received.shape[:-1]).reshape(-1, 1)
        if not (np.isfinite(rows).all() and np.isfinite(gains).all()):
            raise InputError("received and channel must be finite")
        if not np.all((noise >= 0) & (noise < np.inf)):
            raise InputError("noise_variance must be finite and not negative")
        bits = np.empty((len(rows), width), np.uint8)
        for span in self._spans(len(rows)):
            # Path loss must not take the receivers' single precision out of its range.
            size = np.abs(gains[span]).max(axis=1, keepdims=True)
            size[size == 0] = 1
            scaled_noise = np.clip(noise[span] / size.astype(float) ** 2, 1e-12, 1e12)
            bits[span] = self._decode(
                rows[span] / size, gains[span] / size, scaled_noise.astype(np.float32)
            )
        return bits.reshape(*received.shape[:-1], width)


def _fitted(name: str, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(f"{name} of shape {values.shape} does not fit {shape}") from None
