"""What every back end of the network shares: its settings, its question and its answer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.brief import brief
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
    """An 802.11g ad hoc network on channel 1, in which every UAV sends UDP packets to the relay."""

    transmit_dbm: float = 20.0
    load_bps: float = 500e3
    """Payload that each UAV offers, in packets at Poisson times."""
    rate_bps: float = 54e6
    """The bit rate of data frames, one of `RATES_BPS`."""
    packet_bytes: int = 1000
    """UDP payload."""
    queue_packets: int = 50
    """The most that a UAV holds, with the one being sent."""
    attempts: int = 7
    """Transmissions of a packet before it is given up."""
    path_loss_exponent: float = 2.0
    """Beyond the first metre, which is free space."""
    nakagami_m: float = 3.0
    """Fading, drawn afresh for each frame and receiver: 1 is Rayleigh, and 100 next to none."""
    noise_figure_db: float = 7.0
    sensitivity_dbm: float = -82.0
    """A weaker frame is neither received nor deferred to."""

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
        return float(w_to_dbm(thermal_noise_w(BANDWIDTH_HZ, self.noise_figure_db)))

    @property
    def packets_per_s(self) -> float:
        return self.load_bps / (8 * self.packet_bytes)

    def rssi_dbm(self, distance_m: ArrayLike) -> Array:
        """Mean received power between isotropic antennas; within a metre, that at a metre."""
        beyond_db = 10 * self.path_loss_exponent * np.log10(np.maximum(distance_m, 1.0))
        return self.transmit_dbm - free_space_loss_db(1.0, CARRIER_HZ) - beyond_db


@dataclass(frozen=True)
class Performance:
    """Arrays of shape (relay positions, UAVs)."""

    rssi_dbm: Array
    """Mean power at the relay, over the fading."""
    throughput_bps: Array
    """Payload that reaches the relay."""
    loss: Array
    """The share of packets that never do, for a full queue or too many attempts."""
    delay_s: Array
    """Mean time from entering the queue to reaching the relay, of the packets that do."""

    __repr__ = brief


class Network(Protocol):
    def evaluate(self, uavs_m: ArrayLike, relays_m: ArrayLike) -> Performance:
        """What UAVs at `uavs_m` (n, 3) get from one relay, at each of `relays_m` (m, 3) in turn."""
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
