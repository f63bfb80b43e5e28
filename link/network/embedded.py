"""The embedded 802.11 model: fading, retries, contention, hidden terminals and finite queues."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from link.checks import require_count
from link.errors import SimulationError
from link.network import contention, radio
from link.network.channel import GROUP, PAIR
from link.network.model import Array, Performance, Wifi, checked_layout
from link.network.station import Mac


@dataclass(frozen=True)
class Congestion:
    """How hard a network is to model."""

    uavs: int
    surviving_share: float
    """The total throughput, over what the UAVs would get if each had the channel to itself."""
    hidden_rivals: float
    """For a frame that the relay senses, the mean number of other such UAVs that do not."""

    @property
    def has_hidden(self) -> bool:
        return self.hidden_rivals >= 0.1

    @property
    def is_in_range(self) -> bool:
        """Whether the embedded model can be trusted to 10 %.

        Where many hidden UAVs overload the channel, few frames survive, and small errors in their
        overlap decide the total. In crowds the equations have several solutions.
        """
        if self.uavs > 100:
            return self.surviving_share >= 0.95
        return self.uavs < 20 or self.surviving_share >= 0.55 or not self.has_hidden


@dataclass(frozen=True)
class EmbeddedNetwork:
    """Long-run means from a fixed point. Nothing is drawn, so equal calls give equal results."""

    wifi: Wifi = field(default_factory=Wifi)
    groups: int = 12
    """With more UAVs than this, neighbours share one view of the channel, so cost stays linear."""

    def __post_init__(self) -> None:
        require_count(200, groups=self.groups)

    def evaluate(self, uavs_m: ArrayLike, relays_m: ArrayLike) -> Performance:
        """What UAVs at `uavs_m` (n, 3) get from one relay, at each of `relays_m` (m, 3) in turn."""
        uavs, relays = checked_layout(uavs_m, relays_m)
        wifi = self.wifi
        mac = Mac(
            radio.airtime_s(radio.data_bytes(wifi), wifi.rate_bps),
            radio.airtime_s(radio.ACK_BYTES, radio.ack_rate_bps(wifi)),
            wifi.packets_per_s,
            int(wifi.attempts),
            int(wifi.queue_packets),
        )
        rssi_dbm = wifi.rssi_dbm(cdist(relays, uavs))
        of_uav = _nearest_leader(uavs, self.groups)
        groups, pairs = _records(wifi, uavs, of_uav)
        solved = contention.solve(
            mac, radio.chances(wifi), groups, pairs, of_uav, _level(wifi, rssi_dbm)
        )
        if np.isnan(solved).any():
            raise SimulationError(
                f"the embedded model does not settle for {len(uavs)} UAVs on so overloaded a "
                "channel: lower load_bps, allow more attempts, or use ns-3"
            )
        loss, delay_s = solved[:, 1], solved[:, 2]
        return Performance(rssi_dbm, wifi.load_bps * (1 - loss), loss, delay_s)

    def congestion(self, uavs_m: ArrayLike, relay_m: ArrayLike) -> Congestion:
        """Of UAVs at `uavs_m` (n, 3) that send to a relay at `relay_m` (3,)."""
        (uavs, relay), wifi = checked_layout(uavs_m, relay_m), self.wifi

        def sensed(distance_m: Array) -> Array:
            level = _level(wifi, wifi.rssi_dbm(distance_m))
            return np.interp(level, np.arange(radio.LEVELS), radio.chances(wifi).sensed)

        together_bps = self.evaluate(uavs, relay).throughput_bps.sum()
        alone_bps = self.evaluate(relay, uavs).throughput_bps.sum()  # A link is the same both ways.
        heard = sensed(cdist(relay, uavs)[0])
        hidden = heard @ (1 - sensed(cdist(uavs, uavs))) @ heard / max(heard.sum(), 1e-300)
        share = together_bps / alone_bps if alone_bps > 1 else 1.0
        return Congestion(len(uavs), float(share), float(hidden))


def _records(wifi: Wifi, uavs: Array, of_uav: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups and their pairs, with what does not depend on the relay."""
    count = of_uav.max() + 1
    belongs, same = of_uav == np.arange(count)[:, None], np.eye(count)
    members = belongs.sum(axis=1)
    others = members - same
    centres = belongs @ uavs / members[:, None]
    spread = belongs @ np.square(uavs - centres[of_uav]).sum(axis=1) / members
    # The mean square distance between two different UAVs, of two groups or of one.
    square = cdist(centres, centres, "sqeuclidean") + spread + spread[:, None]
    level = _level(wifi, wifi.rssi_dbm(np.sqrt(square * members / np.maximum(others, 1))))

    tables = radio.chances(wifi)
    groups, pairs = np.zeros(count, GROUP), np.zeros((count, count), PAIR)
    pairs["others"] = others
    pairs["senses"] = np.interp(level, np.arange(radio.LEVELS), tables.sensed)
    pairs["decodes"] = np.interp(level, np.arange(radio.LEVELS), tables.decoded)
    nearest = np.rint(level).astype(int)
    senders = others[:, :, None] * (others[:, None, :] - same).clip(0)
    found = (senders * tables.found[nearest[:, :, None], nearest[:, None, :]]).sum(axis=(1, 2))
    heard = np.einsum("ijk,ij,ik->i", senders, pairs["senses"], pairs["senses"])
    groups["members"], groups["finds_preamble"] = members, found / np.maximum(heard, found + 1e-9)
    return groups, pairs


def _level(wifi: Wifi, rssi_dbm: Array) -> Array:
    """Where a mean power lies in the tables of `radio.Chances`."""
    level = (rssi_dbm - wifi.sensitivity_dbm - radio.LOWEST_DB) / radio.STEP_DB
    return level.clip(0, radio.LEVELS - 2)


def _nearest_leader(uavs: Array, most: int) -> np.ndarray:
    """Each UAV's group. The next leader is the UAV farthest from any so far (Gonzalez, 1985)."""
    if len(uavs) <= most:
        return np.arange(len(uavs))
    first = np.square(uavs - uavs.mean(axis=0)).sum(axis=1).argmax()
    distance, group = np.square(uavs - uavs[first]).sum(axis=1), np.zeros(len(uavs), np.int64)
    for index in range(1, most):
        to_leader = np.square(uavs - uavs[distance.argmax()]).sum(axis=1)
        group[to_leader < distance] = index
        distance = np.minimum(distance, to_leader)
    return group
