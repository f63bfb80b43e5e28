"""What every way of sending bits on a block of subcarriers has in common."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from link.errors import InputError
from link.kernels import Labels, Samples, Singles, as_samples

MOST_SUBCARRIERS = 8192
# Small enough for the processor's cache.
_VALUES_AT_ONCE = 2**13


class Scheme(ABC):
    """A transmitter of unit mean power, and its receiver. Nothing else passes between the two."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The bits and the subcarriers of one symbol."""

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
        """The subcarriers (..., subcarriers), in FFT order, that carry `bits` (..., bits)."""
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
        """The bits (..., bits) in `received` = `channel` · subcarriers + noise (..., subcarriers).

        `channel` is each subcarrier's complex gain, broadcast against `received`. `noise_variance`
        is E|n|² on a subcarrier: one for all symbols, or one for each.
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
