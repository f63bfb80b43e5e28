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


def _draw_gains(hop: Hop, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    scattered = rng.standard_normal((*shape, hop.antennas, 2)).view(complex)[..., 0] / np.sqrt(2)
    channel = (np.sqrt(hop.rician_k) + scattered) / np.sqrt(hop.rician_k + 1)
    return channel.real**2 + channel.imag**2


def _decodes(link: RelayLink, user: User, received_w: Array) -> NDArray[np.bool_]:
    """Whether a receiver gets `user`'s message: the far one first, under the near one's signal."""
    far_w = link.far_power_share * received_w
    near_w = received_w - far_w
    decoded = far_w / (near_w + link.noise_w) >= link.far.sinr_threshold
    if user == "near":
        decoded &= near_w / link.noise_w >= link.near.sinr_threshold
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
        source = _draw_gains(link.relay, (count,), rng).max(axis=1)
        to_far = _draw_gains(link.far, (count, antennas), rng).max(axis=2)
        to_near = _draw_gains(link.near, (count, antennas), rng).max(axis=2)
        chosen = np.arange(count), to_far.argmax(axis=1)
        gains = {
            "far": to_far[chosen] * 10 ** (-link.far.path_loss_db / 10),
            "near": to_near[chosen] * 10 ** (-link.near.path_loss_db / 10),
        }
        for index, mean_w in np.ndenumerate(input_w):
            received_w = mean_w * source
            # Energies are per second of block.
            awake = 1 - link.harvest_fraction
            energy_j = link.harvest_fraction * harvest(received_w) - awake * link.circuit_power_w
            sent_w = link.pa_efficiency * np.maximum(energy_j, 0) / (awake * link.transmit_share)
            for user in USERS:
                at_relay = _decodes(link, user, received_w)
                at_user = _decodes(link, user, sent_w * gains[user])
                failures[user][index] += count - np.count_nonzero(at_relay & at_user)
    return {user: OutageCount(failures[user], blocks) for user in USERS}
