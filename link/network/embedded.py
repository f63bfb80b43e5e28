"""The embedded 802.11 model: fading, retries, contention, hidden terminals and finite queues."""

from __future__ import annotations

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
    r"""An analytical model of the 802.11 DCF, with fading, hidden terminals and finite queues.

    It solves for the steady state in which every UAV's attempt rate agrees with the channel that
    all the attempts make. Its constants are the standard's, and none is fitted. Nothing is drawn at
    random, so equal calls give equal results. `congestion` says whether it can be trusted on a
    given network.

    Parameters
    ----------
    wifi : Wifi, optional
        The network's settings and each UAV's load.
    groups : int, default 12
        With more UAVs than this, neighbours share one view of the channel, but keep their own link,
        retries and queue. The cost is then linear in the number of UAVs.

    Notes
    -----
    The model has these parts:

    - **Frames** have ERP-OFDM durations, and the 20 µs slot of an ad hoc network. Their error rate
      is the union bound of the convolutional code, averaged over the fading.
    - **Backoff** stage k has the weight :math:`p^k`, for a failure probability :math:`p`, and a
      contention window of :math:`16 \cdot 2^k - 1` slots, up to 1023. As in ns-3, a dropped packet
      leaves the window as it is, and the next failure resets it.
    - **Carrier sensing** succeeds with a probability for each pair of UAVs. Frames of total load
      :math:`u` leave a UAV free for :math:`(1 - eu)^{1/e}` of the time, where :math:`e` is the
      share of them that exclude each other. A frame that is detected and not decoded costs an EIFS.
    - **Collisions** happen in the same slot, or with a hidden UAV before or during the frame, and
      again when both retry. The stronger frame may be captured, unless the relay has locked on to
      the other.
    - **Short-term unfairness** arises because a backlogged UAV with a small window keeps its hidden
      rivals' windows large. The odds of a collision therefore depend on the backoff stage: they
      follow the rivals' attempt rate, which to first order falls as the UAV's own rises.
    - **The queue** is M/G/1 with finite room, from two moments of the service time.

    Total throughput was compared with ns-3 on 29 networks that helped to choose the equations
    (``pytest -s tests/link/network/test_ns3.py``). The worst differences were 5.1 % for 1, 3 or 10
    UAVs at 50 to 520 m, lightly loaded to saturated (19 networks); 3.3 % for up to 50 UAVs at
    unequal distances, with other rates, fading and queues (6); 0.8 % with hidden terminals in two
    light swarms or an overloaded ring (2); and 8.5 % with two saturated swarms or a saturated pair
    that are hidden (2). The manual gives the comparison on networks that were held out.

    Its limits are these:

    - Where many hidden UAVs overload the channel, few frames survive, so a small error in their
      overlap is a large one in throughput, of either sign. ns-3 also defers to the summed power of
      weak frames, which the model takes one at a time. A few saturated hidden UAVs can be
      understated by somewhat more than 10 %.
    - In such networks the iteration may stop at its limit of 400 rounds, and each UAV's share is
      less certain than the total. If the total still swings by a tenth, it starts again with
      smaller steps, and then raises `SimulationError`.
    - Near capacity, a quiet and a congested state can both exist. The model gives the congested
      one, which lasts. A short simulation from empty queues may show the other, and less delay.
    - The comparison with ns-3 goes up to 50 UAVs. Well beyond 100, if some are hidden, the
      equations have several solutions: throughput can jump with position, and be wrong by a large
      factor.
    - Propagation delay is ignored. Beyond about 3 km, real acknowledgements come too late.

    References
    ----------
    - IEEE Std 802.11-2020, clauses 10, 17 and 18.

    Examples
    --------
    >>> import link
    >>> seen = link.EmbeddedNetwork().evaluate([[0, 0, 100]], [[100, 0, 100], [900, 0, 100]])
    >>> seen.loss.round(1).tolist()
    [[0.0], [1.0]]
    """

    wifi: Wifi = field(default_factory=Wifi)
    groups: int = 12

    def __post_init__(self) -> None:
        require_count(200, groups=self.groups)

    def evaluate(self, uavs_m: ArrayLike, relays_m: ArrayLike) -> Performance:
        """Give each UAV's throughput, loss and delay at each position of the relay.

        Parameters
        ----------
        uavs_m : array_like, shape (n, 3)
            The positions of 1 to 2,000 UAVs, in metres.
        relays_m : array_like, shape (m, 3) or (3,)
            Candidate positions of the one relay, in metres. Each is evaluated by itself.

        Returns
        -------
        Performance
            Long-run means. The first call compiles the model.
        """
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
        """Measure a network's congestion, and say whether the model can be trusted on it.

        It cannot be with 20 to 100 UAVs if contention takes over 45 % of what the links would carry
        alone and a frame has 0.1 or more hidden rivals on average. Nor can it with over 100 UAVs if
        contention takes over 5 %.

        Parameters
        ----------
        uavs_m : array_like, shape (n, 3)
            The positions of the UAVs, in metres.
        relay_m : array_like, shape (3,)
            The position of the relay, in metres.

        Returns
        -------
        Congestion
            `is_in_range` is the verdict. `surviving_share` is the total throughput over that
            without contention, and `hidden_rivals` the mean number of UAVs that are hidden from a
            frame's sender and are sensed by the relay.

        Notes
        -----
        The first rule was chosen on 160 random networks that were also run in ns-3. It takes in all
        eight of them that have 25 or more UAVs and lose over 45 % of their packets, which is where
        the errors above 10 % lie.
        """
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
