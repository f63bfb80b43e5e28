"""The modem of spatial modulation: one antenna sends at a time, and its number carries bits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from link.channels.antennas import stack_channel
from link.checks import require_positive
from link.errors import InputError
from link.kernels import Labels, Samples, Singles
from link.spatial.detection import WideLabels, detect_labels, soft_planes
from link.waveforms.modems import QPSK, Modem, bits_to_labels, labels_to_bits

ANTENNA_COUNTS = (1, 2, 4, 8)


@dataclass(frozen=True)
class SpatialModem:
    """Spatial modulation: one antenna sends at a time, and its index carries bits.

    A channel use carries the antenna's index in binary, and then the bits of a symbol. With one
    antenna this is an ordinary modem with maximal-ratio combining.

    Parameters
    ----------
    modem : Modem or str, default QPSK
        The constellation that the active antenna sends.
    antennas : {1, 2, 4, 8}, default 2
        The number of transmit antennas.

    Examples
    --------
    >>> import link
    >>> link.SpatialModem(link.Modem("bpsk"), antennas=2).modulate([1, 0]).real.tolist()
    [[0.0], [1.0]]
    """

    modem: Modem = QPSK
    antennas: int = 2

    def __post_init__(self) -> None:
        if isinstance(self.modem, str):
            object.__setattr__(self, "modem", Modem(self.modem))
        if self.antennas not in ANTENNA_COUNTS:
            raise InputError(f"spatial modulation needs 1, 2, 4 or 8 antennas, got {self.antennas}")
        object.__setattr__(self, "antennas", int(self.antennas))

    @property
    def bits_per_use(self) -> int:
        """The bits in a channel use: those of the antenna's index and those of the symbol."""
        return self.antennas.bit_length() - 1 + self.modem.bits_per_symbol

    def to_labels(self, bits: ArrayLike) -> WideLabels:
        """Pack bits into one integer for each channel use.

        Parameters
        ----------
        bits : array_like, shape (..., n * bits_per_use)
            Zeros and ones.

        Returns
        -------
        ndarray of uint16, shape (..., n)
        """
        return bits_to_labels(bits, self.bits_per_use, np.uint16)

    def to_bits(self, labels: ArrayLike) -> Labels:
        """Unpack the labels that `to_labels` gives.

        Parameters
        ----------
        labels : array_like of int, shape (..., n)
            One label for each channel use.

        Returns
        -------
        ndarray of uint8, shape (..., n * bits_per_use)
        """
        return labels_to_bits(labels, self.bits_per_use)

    def modulate(self, bits: ArrayLike) -> Samples:
        """Map bits to what each antenna sends.

        Parameters
        ----------
        bits : array_like, shape (..., n * bits_per_use)
            Zeros and ones.

        Returns
        -------
        ndarray of complex64, shape (..., antennas, n)
        """
        antenna, symbol = np.divmod(self.to_labels(bits)[..., None, :], len(self.modem.points))
        return self.modem.points[symbol] * (antenna == np.arange(self.antennas)[:, None])

    def _stack(
        self, channel: ArrayLike, received: ArrayLike
    ) -> tuple[Samples, Samples, tuple[int, ...]]:
        """As `stack_channel`, but a channel that holds throughout keeps its last axis of 1."""
        if np.ndim(channel) < 3 or np.shape(channel)[-2] != self.antennas:
            raise InputError(
                f"the channel must have shape (..., rx, {self.antennas}, n or 1), "
                f"got {np.shape(channel)}"
            )
        if not (np.isfinite(channel).all() and np.isfinite(received).all()):
            raise InputError("the channel and the received samples must be finite")
        stacked, received, batch = stack_channel(channel, received, -3)
        return stacked[..., :1].copy() if np.shape(channel)[-1] == 1 else stacked, received, batch

    def detect(self, channel: ArrayLike, received: ArrayLike) -> Labels:
        """Detect the antenna and the symbol jointly, by maximum likelihood.

        Parameters
        ----------
        channel : array_like, shape (..., rx, tx, n)
            The complex gains at each of n channel uses. The last axis may be 1 for a constant
            channel.
        received : array_like, shape (..., rx, n)
            The samples at each receive antenna.

        Returns
        -------
        ndarray of uint8, shape (..., n * bits_per_use)
            The bits.
        """
        channel, received, batch = self._stack(channel, received)
        labels = np.empty((len(received), received.shape[-1]), np.uint16)
        for own, gains, samples in zip(labels, channel, received, strict=True):
            own[:] = detect_labels(gains, samples, self.modem.points)
        return self.to_bits(labels.reshape(*batch, received.shape[-1]))

    def llr(
        self,
        channel: ArrayLike,
        received: ArrayLike,
        noise_variance: float,
        *,
        max_log: bool = False,
    ) -> Singles:
        """Give the log-likelihood ratio ln P(0)/P(1) of each bit.

        Parameters
        ----------
        channel : array_like, shape (..., rx, tx, n)
            The complex gains at each of n channel uses. The last axis may be 1 for a constant
            channel.
        received : array_like, shape (..., rx, n)
            The samples at each receive antenna.
        noise_variance : float
            The variance of the complex noise at each antenna, for symbols of unit energy.
        max_log : bool, default False
            Use the max-log approximation, which keeps only the largest term of each sum.

        Returns
        -------
        ndarray of float32, shape (..., n * bits_per_use)
            In the order of `detect`. Exact LLRs level off beyond about ±70.
        """
        require_positive(noise_variance=noise_variance)
        channel, received, batch = self._stack(channel, received)
        uses, weight = received.shape[-1], 1 / float(noise_variance)
        planes = np.empty((len(received), self.bits_per_use, uses), np.float32)
        for own, gains, samples in zip(planes, channel, received, strict=True):
            soft_planes(gains, samples, self.modem.points, weight, bool(max_log), own)
        return planes.swapaxes(1, 2).reshape(*batch, uses * self.bits_per_use)
