"""Two users in one symbol: superposition, and successive interference cancellation (SIC)."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from link.errors import InputError
from link.kernels import Labels, Samples, as_samples
from link.waveforms.modems import MODULATIONS, QPSK, Modem


@dataclass(frozen=True)
class Superposition:
    """√a·far + √(1 − a)·near, of unit mean energy, with a = `far_power_share`."""

    far: Modem = QPSK
    near: Modem = QPSK
    far_power_share: float = 0.8

    def __post_init__(self) -> None:
        if not 0 < self.far_power_share < 1:
            raise InputError(f"far_power_share must be between 0 and 1, got {self.far_power_share}")

    @property
    def amplitudes(self) -> tuple[float, float]:
        """Of the far and the near user's symbols."""
        return math.sqrt(self.far_power_share), math.sqrt(1 - self.far_power_share)

    def map(self, far_labels: ArrayLike, near_labels: ArrayLike) -> Samples:
        """The symbols that carry both users' labels."""
        far, near = self.amplitudes
        return far * self.far.map(far_labels) + near * self.near.map(near_labels)

    def decide_far(self, symbols: ArrayLike) -> Labels:
        """The far user's labels from equalised symbols, with the near user's taken for noise."""
        return self.far.decide(as_samples(symbols) * (1 / self.amplitudes[0]))

    def decide(self, symbols: ArrayLike) -> tuple[Labels, Labels]:
        """Far and near labels. The far *decision* is what is subtracted, so errors propagate."""
        far, near = self.amplitudes
        far_labels = self.decide_far(symbols)
        rest = as_samples(symbols) - far * self.far.map(far_labels)
        return far_labels, self.near.decide(rest * (1 / near))

    def orthogonal_modems(self) -> tuple[Modem, Modem]:
        """The modems that give the far and near users the same rates in half of the time each."""
        by_bits = {bits: name for name, bits in MODULATIONS.items()}
        needed = [2 * modem.bits_per_symbol for modem in (self.far, self.near)]
        if max(needed) not in by_bits:
            raise InputError(f"orthogonal access would need {max(needed)} bits a symbol, above 8")
        return Modem(by_bits[needed[0]]), Modem(by_bits[needed[1]])
