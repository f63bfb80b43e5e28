"""Peaks cut by repeated clipping: in every subcarrier, or in a few that are kept for it."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from link.checks import require_count, require_within
from link.errors import InputError
from link.kernels import Labels, Samples, Singles
from link.papr.linear import Ofdm, zero_force
from link.papr.peaks import in_band, mean_power, oversample, power
from link.papr.scheme import Scheme
from link.waveforms.modems import Modem

_CALIBRATION_VALUES = 2**17
_DOUBLED = {1: "qpsk", 2: "16qam", 3: "64qam", 4: "256qam"}
# Near the least BER for QPSK beside 16-QAM under Rayleigh fading.
_DOUBLED_POWER = 3.0
_MASKS_TRIED = 256


@dataclass(frozen=True, kw_only=True)
class _Clipping(Scheme):
    """Clip at `clip_db` over the unclipped mean power, at 4× oversampling, and filter; repeat."""

    base: Ofdm = field(default_factory=Ofdm)
    clip_db: float = 4.0
    iterations: int = 8

    def __post_init__(self) -> None:
        require_within(-20, 30, clip_db=self.clip_db)
        require_count(1000, iterations=self.iterations)

    @property
    def shape(self) -> tuple[int, int]:
        return self.base.shape

    @abstractmethod
    def _shaped(self, bits: Labels) -> Samples:
        """The subcarriers, before their power is set."""

    def _excess(self, subcarriers: Samples) -> Samples:
        """What clipping would remove from each subcarrier."""
        level, envelope = np.float32(10 ** (self.clip_db / 20)), oversample(subcarriers)
        envelope *= 1 - level / np.maximum(np.abs(envelope), level)
        return in_band(envelope, self.shape[1])

    @cached_property
    def _calibration(self) -> tuple[Labels, Samples, np.float32]:
        """Fixed random bits, their shaped subcarriers, and the scale that gives unit power.

        Both ends can work this out in advance.
        """
        rows = max(256, _CALIBRATION_VALUES // self.shape[1])
        bits = np.random.default_rng(0).integers(0, 2, (rows, self.shape[0]), np.uint8)
        shaped = np.concatenate([self._shaped(bits[span]) for span in self._spans(rows)])
        return bits, shaped, np.float32(mean_power(shaped) ** -0.5)

    def _encode(self, bits: Labels) -> Samples:
        return self._shaped(bits) * self._calibration[2]


@dataclass(frozen=True, kw_only=True)
class Clipped(_Clipping):
    """Clipping and filtering of plain or DFT-spread OFDM.

    Each round takes away `overshoot` times what was clipped, which converges sooner above 1, and
    gives the symbol its power back. With `levelled`, all symbols are then scaled to the same peak.
    The receiver is linear, and knows each subcarrier's Bussgang gain and distortion.
    """

    overshoot: float = 1.0
    levelled: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(0, 2, overshoot=self.overshoot)

    def _shaped(self, bits: Labels) -> Samples:
        subcarriers = self.base._encode(bits)
        own = power(subcarriers).sum(axis=1, keepdims=True)
        for _ in range(self.iterations):
            subcarriers -= np.float32(self.overshoot) * self._excess(subcarriers)
            subcarriers *= np.sqrt(own / power(subcarriers).sum(axis=1, keepdims=True))
        if self.levelled:
            subcarriers /= np.abs(oversample(subcarriers)).max(axis=1, keepdims=True)
        return subcarriers

    @cached_property
    def _bussgang(self) -> tuple[Samples, Singles]:
        bits, shaped, scale = self._calibration
        clean, sent = self.base.encode(bits), shaped * scale
        gain = (sent * clean.conj()).mean(axis=0) / power(clean).mean(axis=0)
        return gain, power(sent - gain * clean).mean(axis=0)

    def _decode(self, received: Samples, channel: Samples, noise: Singles) -> Labels:
        gain, distortion = self._bussgang
        return self.base._decode(received, channel * gain, noise + power(channel) * distortion)


@dataclass(frozen=True, kw_only=True)
class ToneReservation(_Clipping):
    """`reserved` subcarriers carry no data, and cancel the peaks of the rest.

    The data rate stays that of `base`: as many other subcarriers carry twice the bits, at three
    times the power. The reserved ones' power comes out of the same budget.
    """

    clip_db: float = 5.5
    iterations: int = 16
    reserved: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count(self.base.subcarriers // 2, reserved=self.reserved)
        if type(self.base) is not Ofdm or self.base.modem.bits_per_symbol not in _DOUBLED:
            raise InputError("tone reservation takes plain OFDM with at most 4 bits a subcarrier")

    @cached_property
    def mask(self) -> np.ndarray:
        """Which subcarriers are reserved: of many random sets, that with the lowest sidelobe."""
        first = np.arange(self.base.subcarriers) < self.reserved
        masks = np.random.default_rng(0).permuted(np.tile(first, (_MASKS_TRIED, 1)), axis=1)
        return masks[np.abs(np.fft.ifft(masks))[:, 1:].max(axis=1).argmin()]

    @cached_property
    def _groups(self) -> list[tuple[Modem, np.ndarray, np.float32]]:
        """The modem, subcarriers and amplitude of the doubled points, then of the others."""
        free = np.flatnonzero(~self.mask)
        doubled = free[np.arange(self.reserved) * len(free) // self.reserved]
        others = np.setdiff1d(free, doubled)
        unit = np.sqrt(len(self.mask) / (len(others) + _DOUBLED_POWER * len(doubled)), dtype="f4")
        wide = Modem(_DOUBLED[self.base.modem.bits_per_symbol])
        return [(wide, doubled, unit * _DOUBLED_POWER**0.5), (self.base.modem, others, unit)]

    def _shaped(self, bits: Labels) -> Samples:
        subcarriers = np.zeros((len(bits), self.base.subcarriers), np.complex64)
        shares = np.split(bits, [2 * self.reserved * self.base.modem.bits_per_symbol], axis=1)
        for (modem, places, amplitude), share in zip(self._groups, shares, strict=True):
            subcarriers[:, places] = amplitude * modem.modulate(share)
        # Of a clipped peak, the reserved tones hold only their share: the step makes up for that.
        step = self.mask * np.float32(len(self.mask) / self.reserved)
        for _ in range(self.iterations):
            subcarriers -= step * self._excess(subcarriers)
        return subcarriers

    def _decode(self, received: Samples, channel: Samples, noise: Singles) -> Labels:
        points = zero_force(received, channel * self._calibration[2])
        shares = [modem.demodulate(points[:, at] / size) for modem, at, size in self._groups]
        return np.concatenate(shares, axis=1)
