"""Sending the lowest-peaked of several phase-turned copies of a symbol.

No side information is sent, and none is assumed: the receiver takes the copy whose constellation
fits best, so the data rate is plain OFDM's, and a wrong guess shows in the BER.
"""

import itertools
from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from link.checks import require_count
from link.errors import InputError
from link.kernels import Labels, Samples, Singles
from link.papr.linear import Ofdm, zero_force
from link.papr.peaks import oversample, power
from link.papr.scheme import Scheme


@dataclass(frozen=True, kw_only=True)
class _Selection(Scheme):
    base: Ofdm = field(default_factory=Ofdm)

    def __post_init__(self) -> None:
        if type(self.base) is not Ofdm:
            raise InputError("base must be plain OFDM")

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape

    @abstractmethod
    def _turns(self) -> np.ndarray:
        """Each candidate's phase on each subcarrier, in whole turns."""

    @cached_property
    def patterns(self) -> Samples:
        """The factors (candidates, subcarriers) among which the transmitter chooses."""
        return np.exp(2j * np.pi * self._turns()).astype(np.complex64)

    def _encode(self, bits: Labels) -> Samples:
        points = self.base._encode(bits)
        peaks = [power(oversample(points * pattern)).max(axis=1) for pattern in self.patterns]
        return points * self.patterns[np.argmin(peaks, axis=0)]

    def _decode(self, received: Samples, channel: Samples, noise: Singles) -> Labels:
        modem, seen, gains = self.base.modem, zero_force(received, channel), power(channel)

        def misfit(points: Samples) -> Singles:
            return (gains * power(points - modem.map(modem.decide(points)))).sum(axis=1)

        chosen = np.argmin([misfit(seen * back) for back in self.patterns.conj()], axis=0)
        return modem.demodulate(seen * self.patterns[chosen].conj())


@dataclass(frozen=True, kw_only=True)
class SelectedMapping(_Selection):
    """Each of the `candidates` but the first turns every subcarrier by a fixed random phase."""

    candidates: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count(1024, candidates=self.candidates)

    def _turns(self) -> np.ndarray:
        turns = np.random.default_rng(0).random((self.candidates, self.base.subcarriers))
        turns[0] = 0
        return turns


@dataclass(frozen=True, kw_only=True)
class PartialTransmitSequences(_Selection):
    """Each of `blocks` scattered sets of subcarriers but the first is turned by 0°, 120° or 240°.

    All the combinations are tried. Unlike quarter turns, thirds leave a mark on the constellation.
    """

    blocks: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count(min(7, self.base.subcarriers), blocks=self.blocks)

    def _turns(self) -> np.ndarray:
        block = np.random.default_rng(0).permutation(self.base.subcarriers) % self.blocks
        choices = itertools.product([0], *[range(3)] * (self.blocks - 1))
        return np.array(list(choices))[:, block] / 3
