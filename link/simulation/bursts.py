"""A stretch of a link's signals, to be kept and decided later."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from link.brief import brief
from link.kernels import Labels, Samples
from link.simulation.counts import Counts
from link.waveforms.modems import Modem


@dataclass(frozen=True)
class Burst:
    """Each array has a row for each stream, antenna or pair of antennas."""

    labels: Labels
    transmitted: Samples
    received: Samples
    gains: Samples | None
    """What the receiver is told of the channel: (rx · tx, symbols), with tx running fastest."""
    noise_rise_db: float = 0.0
    """How far interference raises the noise that the receiver assumes."""

    __repr__ = brief


@runtime_checkable
class Recordable(Protocol):
    """A link whose samples can be written out and read back."""

    @property
    def modem(self) -> Modem: ...

    def burst(self, rng: np.random.Generator) -> Burst:
        """About a batch of the link's signals."""
        ...

    def score(self, labels: Labels, received: Samples, gains: Samples | None) -> Counts:
        """The errors that the link's receiver makes on a burst."""
        ...
