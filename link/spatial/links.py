"""Spatial modulation from end to end: uncoded, or with a DVB-S2 code behind an interleaver."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from link.checks import require_count, require_within
from link.codes.dvbs2 import Dvbs2Code
from link.codes.interleaver import Interleaver
from link.errors import InputError
from link.fading.law import Fading
from link.kernels import Labels, Samples, Singles, kernel
from link.noise import Words, add_noise, fill_labels, new_stream
from link.simulation.counts import Counts, count_differences, count_errors
from link.simulation.monte_carlo import ONLY_USER, whole_trials
from link.spatial.detection import WideLabels, add_signal, detect_labels, soft_planes
from link.spatial.modem import SpatialModem

_TRIAL_USES = 256
_BATCH_USES = 2**14
_FRAMES_IN_A_BATCH = 4


@functools.cache
def _wiring(frame_bits: int, width: int) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """The coded bit at each place of the planes (width, uses), and the place of each coded bit.

    Where the last channel use has room to spare, it repeats bits that the receiver ignores.
    """
    interleaver, uses = Interleaver(frame_bits), -(-frame_bits // width)
    use, plane = np.divmod(interleaver.places, width)
    sources = np.resize(interleaver.order, (uses, width)).T
    return np.ascontiguousarray(sources, np.uint16), (plane * uses + use).astype(np.uint16)


@kernel
def _pack(coded: Labels, sources: NDArray[np.uint16]) -> WideLabels:
    labels = np.zeros(sources.shape[1], np.uint16)
    for plane in range(len(sources)):
        for n in range(labels.size):
            labels[n] = 2 * labels[n] + coded[sources[plane, n]]
    return labels


@kernel
def _unpack(planes: Singles, places: NDArray[np.uint16]) -> Singles:
    llr = np.empty(places.size, np.float32)
    for i in range(places.size):
        llr[i] = planes[places[i]]
    return llr


def _through(
    modem: SpatialModem, channel: Samples, labels: WideLabels, noise_variance: float, stream: Words
) -> Samples:
    received = np.zeros((len(channel), labels.size), np.complex64)
    add_noise(stream, received.reshape(-1), math.sqrt(noise_variance))
    add_signal(channel, labels, modem.modem.points, received)
    return received


def send_frame(
    code: Dvbs2Code, modem: SpatialModem, channel: Samples, noise_variance: float, stream: Words
) -> tuple[Labels, Labels]:
    """A random message, and what is decoded of it beyond `channel`, shape (rx, tx, uses or 1)."""
    sources, places = _wiring(code.frame_bits, modem.bits_per_use)
    if channel.shape[1:] not in ((modem.antennas, 1), (modem.antennas, sources.shape[1])):
        raise InputError(f"a channel of shape {channel.shape} does not fit {modem}")
    message, planes = np.empty(code.k, np.uint8), np.empty(sources.shape, np.float32)
    fill_labels(stream, message, 2)
    received = _through(
        modem, channel, _pack(code.encode(message), sources), noise_variance, stream
    )
    soft_planes(channel, received, modem.modem.points, 1 / noise_variance, False, planes)
    return message, code.decode(_unpack(planes.reshape(-1), places))


def frame_errors(
    code: Dvbs2Code, modem: SpatialModem, channel: Samples, snr_db: float, stream: Words
) -> int:
    """The wrong message bits of one frame."""
    return count_differences(*send_frame(code, modem, channel, 10 ** (-snr_db / 10), stream))


@dataclass(frozen=True, kw_only=True)
class SpatialLink:
    """Spatial modulation over flat fading with perfect CSI, uncoded or with a DVB-S2 code.

    Parameters
    ----------
    modem : SpatialModem
        The constellation and the number of transmit antennas.
    ebn0_db : float
        The mean energy of a message bit at each receive antenna, over the noise density there.
    fading : Fading, optional
        The law of each gain. By default all gains are 1, which allows only one transmit antenna.
    rx_antennas : int, default 1
        Up to 8.
    block_symbols : int, default 1
        The coherence time of block fading, in channel uses. Each coded frame starts a new block.
    code : Dvbs2Code, optional
        With a code, frames are interleaved and decoded from exact LLRs, and each is one trial of
        the count. Without one, detection is by maximum likelihood.
    """

    modem: SpatialModem
    ebn0_db: float
    fading: Fading | None = None
    rx_antennas: int = 1
    block_symbols: int = 1
    code: Dvbs2Code | None = None

    def __post_init__(self) -> None:
        require_within(-100, 100, ebn0_db=self.ebn0_db)
        require_count(8, rx_antennas=self.rx_antennas)
        require_count(2**16, block_symbols=self.block_symbols)
        if self.fading is None and self.modem.antennas > 1:
            raise InputError("antennas cannot be told apart without fading: all gains are 1")

    @property
    def _uses(self) -> int:
        """Channel uses in a trial."""
        if self.code:
            return -(-self.code.frame_bits // self.modem.bits_per_use)
        return whole_trials(self.block_symbols, _TRIAL_USES)

    @property
    def _trial_bits(self) -> int:
        return self.code.k if self.code else self._uses * self.modem.bits_per_use

    @property
    def noise_variance(self) -> float:
        """The noise variance N0 at each receive antenna, for symbols of unit energy."""
        return 10 ** (-self.ebn0_db / 10) * self._uses / self._trial_bits

    @property
    def batch_bits(self) -> int:
        """The bits for each user in a batch that is efficient to run and small in memory."""
        trials = _FRAMES_IN_A_BATCH if self.code else -(-_BATCH_USES // self._uses)
        return trials * self._trial_bits

    def _channel(self, uses: int, rng: np.random.Generator) -> Samples:
        if self.fading is None:
            return np.ones((self.rx_antennas, 1, 1), np.complex64)
        blocks = -(-uses // self.block_symbols)
        gains = self.fading.draw((self.rx_antennas, self.modem.antennas, blocks), rng)
        if blocks in (1, uses):
            return gains
        return gains.take(np.arange(uses) // self.block_symbols, axis=-1)

    def run(self, bits: int, rng: np.random.Generator) -> dict[str, Counts]:
        """Send random data, and count the errors. `simulate` calls this for each batch.

        Parameters
        ----------
        bits : int
            The exact number of bits to count for each user.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        dict of str to Counts
            Each user's errors, by independent trial.
        """
        modem, noise, stream = self.modem, self.noise_variance, new_stream(rng)
        trials = -(-bits // self._trial_bits)
        if self.code:
            frames = [
                send_frame(self.code, modem, self._channel(self._uses, rng), noise, stream)
                for _ in range(trials)
            ]
            sent, decided = map(np.array, zip(*frames, strict=True))
            return {ONLY_USER: count_errors(sent, decided, 1, bits, self.code.k)}
        labels = rng.integers(2**modem.bits_per_use, size=trials * self._uses, dtype=np.uint16)
        channel = self._channel(labels.size, rng)
        received = _through(modem, channel, labels, noise, stream)
        detected = detect_labels(channel, received, modem.modem.points)
        sent, decided = (modem.to_bits(x.reshape(trials, -1)) for x in (labels, detected))
        burst = modem.bits_per_use * self.block_symbols
        return {ONLY_USER: count_errors(sent, decided, 1, bits, burst)}

    def theory(self) -> dict[str, float]:
        """Return an empty dictionary, since no exact bit error rate is known."""
        return {}
