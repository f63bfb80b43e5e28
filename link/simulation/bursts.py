"""A stretch of a link's signals, to be kept and decided later."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from link.brief import brief, brief_html
from link.kernels import Labels, Samples
from link.simulation.counts import Counts
from link.waveforms.modems import Modem


@dataclass(frozen=True)
class Burst:
    """A stretch of a link's signals, which can be stored and detected later.

    Attributes
    ----------
    labels : ndarray of uint8, shape (streams, symbols)
        The data that were sent.
    transmitted : ndarray of complex64, shape (tx, samples)
        What each transmit antenna sent.
    received : ndarray of complex64, shape (rx, samples)
        What each receive antenna got, with noise.
    gains : ndarray of complex64, shape (rx * tx, symbols), or None
        The CSI that the receiver is given, with the transmit antenna running fastest.
    noise_rise_db : float
        How far interference raises the noise level that the receiver assumes.
    """

    labels: Labels
    transmitted: Samples
    received: Samples
    gains: Samples | None
    noise_rise_db: float = 0.0

    __repr__ = brief
    _repr_html_ = brief_html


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
