"""A time-switching, decode-and-forward relay that serves two NOMA users on harvested power."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from link.outage.gains import Array, GainLaw, rician_gain
from link.outage.quadrature import fading_mean

Harvest = Callable[[Array], Array]
"""DC power against the RF power available, both in watts, element by element."""
User = Literal["far", "near"]
USERS: tuple[User, User] = ("far", "near")


def sinr_threshold(rate_bps_hz: float, time_share: float) -> float:
    """The SINR at which `time_share` of a block carries `rate_bps_hz` over the whole of it."""
    exponent = math.log(2) * rate_bps_hz / time_share
    return math.expm1(exponent) if exponent < 700 else math.inf


@dataclass(frozen=True, kw_only=True)
class Hop:
    """A channel's fading, and how many antennas its receiver selects from."""

    antennas: int
    rician_k: float
    """Linear; 0 is Rayleigh."""

    def __post_init__(self) -> None:
        if not self.antennas >= 1:
            raise ValueError(f"antennas must be at least 1, got {self.antennas}")

    def gain(self, transmit_antennas: int = 1) -> GainLaw:
        """The law of the best gain, where the sender too selects from `transmit_antennas`."""
        return rician_gain(self.rician_k).best_of(self.antennas * transmit_antennas)


@dataclass(frozen=True, kw_only=True)
class UserHop(Hop):
    """The channel from the relay to a user, and what that user's message needs."""

    path_loss_db: float
    sinr_threshold: float
    """Linear."""


@dataclass(frozen=True, kw_only=True)
class RelayLink:
    """Source to relay to two users, under independent block fading with antenna selection.

    The relay harvests for `harvest_fraction` of a block on its best antenna, and spends that energy
    in `transmit_share` of the rest, from the antenna that suits the far user.
    """

    relay: Hop
    far: UserHop
    near: UserHop
    noise_w: float
    harvest_fraction: float
    transmit_share: float
    far_power_share: float
    pa_efficiency: float = 1.0
    circuit_power_w: float = 0.0

    def __post_init__(self) -> None:
        for name in ("harvest_fraction", "far_power_share"):
            if not 0 < getattr(self, name) < 1:
                raise ValueError(f"{name} must be between 0 and 1, got {getattr(self, name)}")
        for name in ("transmit_share", "pa_efficiency"):
            if not 0 < getattr(self, name) <= 1:
                raise ValueError(f"{name} must be above 0 and at most 1, got {getattr(self, name)}")
        if not min(self.noise_w, self.far.sinr_threshold, self.near.sinr_threshold) > 0:
            raise ValueError("noise_w and each sinr_threshold must be positive")
        if not self.circuit_power_w >= 0:
            raise ValueError(f"circuit_power_w must not be negative, got {self.circuit_power_w}")

    @functools.cached_property
    def relay_gain(self) -> GainLaw:
        """The law of the gain at the relay's best antenna."""
        return self.relay.gain()

    @functools.cached_property
    def _user_gains(self) -> dict[User, GainLaw]:
        return {"far": self.far.gain(self.relay.antennas), "near": self.near.gain()}

    def sensitivity_w(self, user: User) -> float:
        """The received power that decodes `user`'s message; infinite if interference forbids it."""
        near_share = 1 - self.far_power_share
        margin = self.far_power_share - near_share * self.far.sinr_threshold
        snr = self.far.sinr_threshold / margin if margin > 0 else math.inf
        if user == "near":
            snr = max(snr, self.near.sinr_threshold / near_share)
        return snr * self.noise_w

    def transmit_power_w(self, harvested_w: ArrayLike) -> Array:
        """What the relay sends with, in a block in which its harvester delivers `harvested_w`."""
        rest = 1 - self.harvest_fraction
        spare_w = self.harvest_fraction * np.asarray(harvested_w) - rest * self.circuit_power_w
        return np.maximum(spare_w, 0) * (self.pa_efficiency / (rest * self.transmit_share))

    def second_hop_outage(self, user: User, harvested_w: ArrayLike) -> Array:
        """The probability that `user` cannot decode a relay that has harvested `harvested_w`."""
        if not np.all(np.isfinite(harvested_w)):
            raise ValueError("the harvester gave a DC power that is not a finite number")
        needed_w = self.sensitivity_w(user) * 10 ** (getattr(self, user).path_loss_db / 10)
        with np.errstate(divide="ignore", over="ignore"):
            return self._user_gains[user].cdf(needed_w / self.transmit_power_w(harvested_w))

    def outage(
        self, user: User, harvest: Harvest, input_w: ArrayLike, *, breaks_w: ArrayLike = ()
    ) -> Array:
        """The probability that the relay or `user` fails to decode that user's message.

        Parameters
        ----------
        harvest
            It sees each faded power, and need be neither smooth nor monotonic.
        input_w : array_like, shape (...)
            Mean RF power available at each relay antenna.
        breaks_w : array_like
            The RF powers at which the pieces of `harvest` join, such as a table's samples.

        Returns
        -------
        ndarray, shape (...)
            A sum of failure terms, so that a small value keeps its relative accuracy.
        """
        sensitivity_w = self.sensitivity_w(user)
        second_hop = fading_mean(
            lambda received_w: self.second_hop_outage(user, harvest(received_w)),
            self.relay_gain,
            input_w,
            breaks_w=breaks_w,
            above_w=sensitivity_w,
        )
        return np.minimum(self.relay_gain.cdf(sensitivity_w / np.asarray(input_w)) + second_hop, 1)
