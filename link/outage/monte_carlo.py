"""The relay's outage by drawing channels, with none of the quadrature's formulas."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from link.outage.gains import Array
from link.outage.relay import USERS, Harvest, Hop, RelayLink, User

_GAINS_AT_ONCE = 2**17


@dataclass(frozen=True)
class OutageCount:
    """How many of `blocks` failed, at each input power."""

    failures: NDArray[np.int64]
    blocks: int

    @property
    def outage(self) -> Array:
        return self.failures / self.blocks

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        """Clopper and Pearson's exact interval, which holds where no failure was seen too."""
        tail, failures, successes = (1 - confidence) / 2, self.failures, self.blocks - self.failures
        low = np.where(failures > 0, betaincinv(failures, successes + 1, tail), 0)
        high = np.where(successes > 0, 1 - betaincinv(successes, failures + 1, tail), 1)
        return low, high


def _normal(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.complex128]:
    return rng.standard_normal((*shape, 2)).view(complex)[..., 0] / np.sqrt(2)


def _power(channel: NDArray[np.complex128]) -> Array:
    return channel.real**2 + channel.imag**2


class _Channels:
    """One hop's draws, with the axes (blocks, sending antennas, receiving antennas)."""

    def __init__(self, hop: Hop, blocks: int, senders: int, rng: np.random.Generator) -> None:
        self.hop, shape = hop, (blocks, senders, hop.antennas)
        k, self.slow_gain = np.array(hop.rician_k), np.ones(blocks)
        if hop.states:
            table = np.array([(s.rician_k, s.extra_loss_db, s.shadowing_db) for s in hop.states])
            drawn = rng.choice(table, blocks, p=[state.probability for state in hop.states])
            k = drawn[:, 0, None, None]
            self.slow_gain = 10 ** (-rng.normal(drawn[:, 1], drawn[:, 2]) / 10)
        self.channel = (np.sqrt(k) + _normal(shape, rng)) / np.sqrt(k + 1)
        self.gain = _power(self.channel)
        self.pilot_noise = None if hop.is_known else _normal(shape, rng)
        self._best = self.gain.max(axis=2)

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


def _decodes(link: RelayLink, user: User, snr: Array) -> NDArray[np.bool_]:
    """Whether a receiver gets `user`'s message: the far one first, under the near one's signal."""
    if link.access == "orthogonal":
        turn = {"far": link.far_time_share, "near": 1 - link.far_time_share}[user]
        return turn * np.log1p(snr) >= np.log1p(getattr(link, user).sinr_threshold)
    far = link.far_power_share * snr
    near = snr - far
    decoded = far / (near + 1) >= link.far.sinr_threshold
    if user == "near":
        decoded &= near / (link.sic_residual * far + 1) >= link.near.sinr_threshold
    return decoded


def simulate_outage(
    link: RelayLink, harvest: Harvest, input_w: ArrayLike, *, blocks: int, rng: np.random.Generator
) -> dict[User, OutageCount]:
    """Count each user's outages over `blocks` fading blocks, in memory that does not grow.

    Every power in `input_w` sees the same channels, so its count does not depend on the others.
    """
    if blocks < 1:
        raise ValueError(f"blocks must be at least 1, got {blocks}")
    input_w = np.asarray(input_w, dtype=float)
    failures = {user: np.zeros(input_w.shape, dtype=np.int64) for user in USERS}
    antennas = link.relay.antennas
    batch = max(1, _GAINS_AT_ONCE // (antennas * (1 + link.far.antennas + link.near.antennas)))
    for done in range(0, blocks, batch):
        count = min(batch, blocks - done)
        source = _Channels(link.relay, count, 1, rng)
        hops = {user: _Channels(getattr(link, user), count, antennas, rng) for user in USERS}
        for index, mean_w in np.ndenumerate(input_w):
            relay_snr, gain = (
                column[:, 0] for column in source.detection_snrs(mean_w / link.noise_w)
            )
            # Energies are per second of block.
            awake = 1 - link.harvest_fraction
            energy_j = link.harvest_fraction * harvest(mean_w * gain) - awake * link.circuit_power_w
            sent_w = link.pa_efficiency * np.maximum(energy_j, 0) / (awake * link.transmit_share)
            for user in USERS:
                loss = 10 ** (getattr(link, user).path_loss_db / 10)
                snrs, _ = hops[user].detection_snrs(sent_w / loss / link.noise_w)
                if user == "far" or link.access == "orthogonal":
                    sender = snrs.argmax(axis=1)
                at_user = _decodes(link, user, snrs[np.arange(count), sender])
                at_relay = _decodes(link, user, relay_snr)
                failures[user][index] += count - np.count_nonzero(at_relay & at_user)
    return {user: OutageCount(failures[user], blocks) for user in USERS}
