"""The modem of spatial modulation: one antenna sends at a time, and its number carries bits."""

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
    """A channel use carries the antenna's number in binary, then a symbol of `modem`.

    One antenna makes it an ordinary modem, with maximal-ratio combining. A channel has the shape
    (..., rx, antennas, n or 1), as for `apply_channel`.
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
        return self.antennas.bit_length() - 1 + self.modem.bits_per_symbol

    def to_labels(self, bits: ArrayLike) -> WideLabels:
        """Bits (..., n · bits_per_use) as labels (..., n)."""
        return bits_to_labels(bits, self.bits_per_use, np.uint16)

    def to_bits(self, labels: ArrayLike) -> Labels:
        """Labels (..., n) as bits (..., n · bits_per_use)."""
        return labels_to_bits(labels, self.bits_per_use)

    def modulate(self, bits: ArrayLike) -> Samples:
        """Bits (..., n · bits_per_use) as what each antenna sends, shape (..., antennas, n)."""
        antenna, symbol = np.divmod(self.to_labels(bits)[..., None, :], len(self.modem.points))
        return self.modem.points[symbol] * (antenna == np.arange(self.antennas)[:, None])

    def stack(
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
        """Maximum-likelihood bits (..., n · bits_per_use) from samples (..., rx, n)."""
        channel, received, batch = self.stack(channel, received)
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
        """ln P(0)/P(1) for each bit that `detect` gives. Exact ones level off beyond about ±70."""
        require_positive(noise_variance=noise_variance)
        channel, received, batch = self.stack(channel, received)
        uses, weight = received.shape[-1], 1 / float(noise_variance)
        planes = np.empty((len(received), self.bits_per_use, uses), np.float32)
        for own, gains, samples in zip(planes, channel, received, strict=True):
            soft_planes(gains, samples, self.modem.points, weight, bool(max_log), own)
        return planes.swapaxes(1, 2).reshape(*batch, uses * self.bits_per_use)
