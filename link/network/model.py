"""What every back end of the network shares: its settings, its question and its answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.brief import brief, brief_html
from link.budget import free_space_loss_db, thermal_noise_w
from link.checks import require_count, require_within
from link.errors import InputError
from link.units import w_to_dbm

Array = NDArray[np.float64]
RATES_BPS = (6e6, 9e6, 12e6, 18e6, 24e6, 36e6, 48e6, 54e6)
CARRIER_HZ = 2.412e9
BANDWIDTH_HZ = 20e6
MOST_UAVS = 2000


@dataclass(frozen=True, kw_only=True)
class Wifi:
    """The settings of an 802.11g ad hoc network, in which every UAV sends UDP to one relay.

    The carrier is 2.412 GHz, and the antennas are isotropic. With the defaults, a lone UAV loses
    next to nothing up to 350 m and most of its packets at 600 m, and UAVs more than about 1.2 km
    apart are hidden from each other.

    Parameters
    ----------
    transmit_dbm : float, default 20
        The transmit power of every node.
    load_bps : float, default 500e3
        The payload that each UAV offers, in packets that arrive as a Poisson process.
    rate_bps : float, default 54e6
        The fixed bit rate of data frames: 6, 9, 12, 18, 24, 36, 48 or 54 Mbit/s.
    packet_bytes : int, default 1000
        The UDP payload of a packet.
    queue_packets : int, default 50
        The most packets that a UAV holds, including the one being sent.
    attempts : int, default 7
        The retry limit: the transmissions of a packet before it is dropped.
    path_loss_exponent : float, default 2
        The exponent beyond the first metre, which is free space.
    nakagami_m : float, default 3
        The fading, drawn afresh for each frame and receiver. 1 is Rayleigh, and 100 next to none.
    noise_figure_db : float, default 7
        The noise figure of every receiver.
    sensitivity_dbm : float, default -82
        The threshold both for receiving a frame and for carrier sensing.
    """

    transmit_dbm: float = 20.0
    load_bps: float = 500e3
    rate_bps: float = 54e6
    packet_bytes: int = 1000
    queue_packets: int = 50
    attempts: int = 7
    path_loss_exponent: float = 2.0
    nakagami_m: float = 3.0
    noise_figure_db: float = 7.0
    sensitivity_dbm: float = -82.0

    def __post_init__(self) -> None:
        if self.rate_bps not in RATES_BPS:
            rates = ", ".join(f"{rate / 1e6:g}e6" for rate in RATES_BPS)
            raise InputError(f"rate_bps must be one of {rates}, got {self.rate_bps}")
        require_within(-20, 40, transmit_dbm=self.transmit_dbm)
        require_within(1e3, 100e6, load_bps=self.load_bps)
        require_count(2268, 32, packet_bytes=self.packet_bytes)
        require_count(10_000, queue_packets=self.queue_packets)
        require_count(16, attempts=self.attempts)
        require_within(1.5, 6, path_loss_exponent=self.path_loss_exponent)
        require_within(0.5, 100, nakagami_m=self.nakagami_m)
        require_within(0, 20, noise_figure_db=self.noise_figure_db)
        # Nearer the noise, finding a preamble would depend on the SNR and not on the level.
        require_within(self.noise_dbm + 4, -62, sensitivity_dbm=self.sensitivity_dbm)

    @property
    def noise_dbm(self) -> float:
        """The receiver's noise power in 20 MHz."""
        return float(w_to_dbm(thermal_noise_w(BANDWIDTH_HZ, self.noise_figure_db)))

    @property
    def packets_per_s(self) -> float:
        """The mean rate at which each UAV offers packets."""
        return self.load_bps / (8 * self.packet_bytes)

    def rssi_dbm(self, distance_m: ArrayLike) -> Array:
        """Give the mean received power at a distance, by the log-distance law.

        Parameters
        ----------
        distance_m : array_like, shape (...)
            The distance between the antennas. Less than a metre counts as a metre.

        Returns
        -------
        ndarray, shape (...)
            The power in dBm.
        """
        beyond_db = 10 * self.path_loss_exponent * np.log10(np.maximum(distance_m, 1.0))
        return self.transmit_dbm - free_space_loss_db(1.0, CARRIER_HZ) - beyond_db


@dataclass(frozen=True)
class Performance:
    """What each UAV gets from the network, at each position of the relay.

    Attributes
    ----------
    rssi_dbm : ndarray, shape (positions, UAVs)
        The UAV's power at the relay, averaged over the fading.
    throughput_bps : ndarray, shape (positions, UAVs)
        The payload that reaches the relay.
    loss : ndarray, shape (positions, UAVs)
        The share of packets that are dropped, at a full queue or at the retry limit.
    delay_s : ndarray, shape (positions, UAVs)
        The mean time from entering the queue to reaching the relay, of the packets that do.
    """

    rssi_dbm: Array
    throughput_bps: Array
    loss: Array
    delay_s: Array

    __repr__ = brief
    _repr_html_ = brief_html


class Network(Protocol):
    """The protocol of a network model, which `EmbeddedNetwork` and `Ns3Network` follow."""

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
        """
        ...


def checked_layout(uavs_m: ArrayLike, relays_m: ArrayLike) -> tuple[Array, Array]:
    """The arguments of `Network.evaluate` as arrays. A single position may have shape (3,)."""
    uavs, relays = (np.array(each, dtype=float, ndmin=2, order="C") for each in (uavs_m, relays_m))
    for name, points in (("uavs_m", uavs), ("relays_m", relays)):
        if points.shape[1:] != (3,):
            raise InputError(f"{name} must have rows of x, y and z, got shape {points.shape}")
        if not np.all(np.abs(points) < 1e9):
            raise InputError(f"{name} must be finite and under 1e9 m")
    if not 1 <= len(uavs) <= MOST_UAVS:
        raise InputError(f"there must be 1 to {MOST_UAVS} UAVs, got {len(uavs)}")
    return uavs, relays
