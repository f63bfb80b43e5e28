"""The relay's outage by drawing channels, with none of the quadrature's formulas."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.errors import InputError
from link.fading.blocks import Channels, plain_rayleigh
from link.fading.power import Array
from link.outage.estimate import clopper_pearson
from link.relay.outage import Harvest, RelayLink, User

_GAINS_AT_ONCE = 2**17


@dataclass(frozen=True)
class OutageCount:
    """The outages counted in a Monte Carlo simulation, as `simulate_outage` returns them.

    Attributes
    ----------
    failures : ndarray of int, shape (...)
        The number of blocks in outage at each input power.
    blocks : int
        The number of blocks simulated at each.
    """

    failures: NDArray[np.int64]
    blocks: int

    @property
    def outage(self) -> Array:
        """The share of blocks that failed, at each input power."""
        return self.failures / self.blocks

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        """Return Clopper and Pearson's exact interval, which holds even if no block failed.

        Parameters
        ----------
        confidence : float
            The probability that the interval covers the outage.

        Returns
        -------
        low, high : ndarray, shape (...)
        """
        return clopper_pearson(self.failures, self.blocks - self.failures, confidence)


def first_hop(link: RelayLink, source: Channels, mean_w: float) -> tuple[Array, Array]:
    """The relay's SNR (blocks,), and the RF power at its rectifiers (blocks, rectifiers)."""
    kept = 1 - link.power_split
    noise_w = kept * link.antenna_noise_w + (link.noise_w - link.antenna_noise_w)
    snr, gain = source.detection_snrs(np.asarray(kept * mean_w / noise_w))
    if link.combines:
        gain = source.slow_gain[:, None] * source.gain[:, 0]
        gain = gain.sum(axis=1, keepdims=True) if link.combining == "rf" else gain
    return snr[:, 0], (link.power_split or 1) * mean_w * gain


def _decodes(link: RelayLink, user: User, snr: Array) -> NDArray[np.bool_]:
    """Whether a receiver gets `user`'s message: the far one first, under the near one's signal."""
    if link.access == "single":
        return snr >= link.far.sinr_threshold
    if link.access == "orthogonal":
        turn = {"far": link.far_time_share, "near": 1 - link.far_time_share}[user]
        return turn * np.log1p(snr) >= np.log1p(getattr(link, user).sinr_threshold)
    far = link.far_power_share * snr
    near = snr - far
    decoded = far / (near + 1) >= link.far.sinr_threshold
    if user == "near":
        decoded &= near / (link.sic_residual * far + 1) >= link.near.sinr_threshold
    return decoded


def user_snrs(link: RelayLink, hops: dict[User, Channels], sent_w: Array) -> dict[User, Array]:
    """Each user's SNR on the second hop, block by block."""
    result = {}
    for user in link.users:
        loss = 10 ** (getattr(link, user).path_loss_db / 10)
        snrs, _ = hops[user].detection_snrs(sent_w / loss / link.noise_w)
        if user == "far" or link.access == "orthogonal":
            sender = snrs.argmax(axis=1)
        result[user] = snrs[np.arange(len(snrs)), sender]
    return result


def _served(link: RelayLink, user: User, relay_snr: Array, snr: Array) -> NDArray[np.bool_]:
    if link.forwarding == "amplify":
        return _decodes(link, user, relay_snr * snr / (relay_snr + snr + 1))
    return _decodes(link, user, relay_snr) & _decodes(link, user, snr)


def simulate_outage(
    link: RelayLink, harvest: Harvest, input_w: ArrayLike, *, blocks: int, rng: np.random.Generator
) -> dict[User, OutageCount]:
    """Count each user's outages behind a relay by Monte Carlo.

    It draws the states, the shadowing, the complex channels and their estimates, and applies the
    SINRs directly. It shares no formula with `RelayLink.outage`, and so checks it. Its memory does
    not grow with `blocks`.

    Parameters
    ----------
    link : RelayLink
        The relay and its users.
    harvest : callable
        A function from an array of RF watts to DC watts.
    input_w : array_like, shape (...)
        The mean RF powers available at each relay antenna, in watts. All see the same channels, so
        one count does not depend on which others are asked for.
    blocks : int
        The number of independent fading blocks.
    rng : numpy.random.Generator
        The source of randomness.

    Returns
    -------
    dict of str to OutageCount
        The counts of "far" and, unless access is single, of "near".
    """
    if blocks < 1:
        raise InputError(f"blocks must be at least 1, got {blocks}")
    input_w = np.asarray(input_w, dtype=float)
    failures = {user: np.zeros(input_w.shape, dtype=np.int64) for user in link.users}
    antennas = link.relay.antennas
    batch = max(1, _GAINS_AT_ONCE // (antennas * (1 + link.far.antennas + link.near.antennas)))
    for done in range(0, blocks, batch):
        count = min(batch, blocks - done)
        source = Channels.independent(link.relay, count, 1, rng, plain_rayleigh)
        hops = {
            u: Channels.independent(getattr(link, u), count, antennas, rng, plain_rayleigh)
            for u in link.users
        }
        # A sampled curve is read five times as fast in order, which all powers nearly share.
        order = np.argsort(first_hop(link, source, 1.0)[1], axis=None)
        is_linear = all(hop.pilot_noise is None for hop in hops.values())
        per_watt = user_snrs(link, hops, np.ones(count)) if is_linear else None
        for index, mean_w in np.ndenumerate(input_w):
            relay_snr, rf_w = first_hop(link, source, mean_w)
            each_w = np.empty(rf_w.size)
            each_w[order] = harvest(rf_w.ravel()[order])
            harvested_w = each_w.reshape(rf_w.shape).sum(axis=1)
            # Energies are per second of block. A splitter harvests for as long as the relay sends.
            awake = 1 - link.harvest_fraction
            fed = link.transmit_share if link.power_split else link.harvest_fraction
            energy_j = fed * harvested_w - awake * link.circuit_power_w
            sent_w = link.pa_efficiency * np.maximum(energy_j, 0) / (awake * link.transmit_share)
            if per_watt is None:
                snrs = user_snrs(link, hops, sent_w)
            else:
                snrs = {user: sent_w * snr for user, snr in per_watt.items()}
            for user, snr in snrs.items():
                served = _served(link, user, relay_snr, snr)
                failures[user][index] += count - np.count_nonzero(served)
    return {user: OutageCount(failures[user], blocks) for user in link.users}
