"""A hop's channels, block by block: the one place where hops are drawn."""

from collections.abc import Callable
from typing import Self

import numpy as np

from link.fading.hops import Hop
from link.fading.law import Complex
from link.fading.power import Array
from link.fading.slow import in_states

Draw = Callable[[tuple[int, ...], np.random.Generator], Complex]


def _power(channel: Complex) -> Array:
    return channel.real**2 + channel.imag**2


def _rayleigh(shape: tuple[int, ...], rng: np.random.Generator) -> Complex:
    # Imported late: it loads numba, which exact outage does without.
    from link.noise import complex_normal

    return complex_normal(shape, rng)


def plain_rayleigh(shape: tuple[int, ...], rng: np.random.Generator) -> Complex:
    """By NumPy, which draws ten million gains in the time that numba takes to load."""
    parts = rng.standard_normal((*shape, 2), np.float32)
    parts *= np.float32(0.5**0.5)
    return parts.view(np.complex64)[..., 0]


class Channels:
    """One hop's draws, with the axes (blocks, sending antennas, receiving antennas)."""

    def __init__(
        self,
        hop: Hop,
        scatter: Complex,
        slow: tuple[Array, Array] | None,
        rng: np.random.Generator,
        draw: Draw = _rayleigh,
    ) -> None:
        """From Rayleigh gains (senders, receivers, blocks) and, if the hop has states, `slow`.

        That is a uniform and a standard normal for each block, as `in_states` takes them.
        """
        if slow is None:
            channel, self.slow_gain = hop.law.from_scatter(scatter), np.ones(scatter.shape[-1])
        else:
            channel, self.slow_gain = in_states(hop.states, scatter, *slow)
        self.hop, self.channel = hop, channel.transpose(2, 0, 1)
        self.gain = _power(self.channel)
        self.pilot_noise = None if hop.has_perfect_csi else draw(self.channel.shape, rng)
        self._best = self.gain.max(axis=2)

    @classmethod
    def independent(
        cls, hop: Hop, blocks: int, senders: int, rng: np.random.Generator, draw: Draw = _rayleigh
    ) -> Self:
        """With a fresh state, shadowing and fading in every block."""
        slow = (rng.random(blocks), rng.standard_normal(blocks)) if hop.states else None
        return cls(hop, draw((senders, hop.antennas, blocks), rng), slow, rng, draw)

    @property
    def best_gain(self) -> Array:
        """In each block, the power gain of the best pair of antennas, with its shadowing."""
        return self.slow_gain * self._best.max(axis=1)

    def detection_snrs(self, snr: Array) -> tuple[Array, Array]:
        """For each sender, the SNR of detection at the chosen antenna, and that one's true gain."""
        snr = (snr * self.slow_gain)[:, None]
        if self.pilot_noise is None:
            return snr * self._best, self.slow_gain[:, None] * self._best
        error = self.hop.error_at(np.maximum(snr, 1e-60))[..., None]
        observed = self.channel + np.sqrt(error / (1 - error)) * self.pilot_noise
        estimated = _power((1 - error) * observed)
        chosen = estimated.argmax(axis=2, keepdims=True)
        true = np.take_along_axis(self.gain, chosen, axis=2)[..., 0]
        detected = snr * estimated.max(axis=2) / (snr * error[..., 0] + 1)
        return detected, self.slow_gain[:, None] * true
