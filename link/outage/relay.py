"""A time-switching, decode-and-forward relay that serves two users on harvested power."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from link.outage.estimates import Curve, decoded_mean, decoding_failure
from link.outage.gains import Array, GainLaw, MixedLaw
from link.outage.hops import Hop, UserHop
from link.outage.quadrature import fading_mean

__all__ = ["USERS", "Harvest", "Hop", "RelayLink", "User", "UserHop", "sinr_threshold"]

Harvest = Callable[[Array], Array]
"""DC power against the RF power available, both in watts, element by element."""
User = Literal["far", "near"]
USERS: tuple[User, User] = ("far", "near")


def sinr_threshold(rate_bps_hz: float, time_share: float) -> float:
    """The SINR at which `time_share` of a block carries `rate_bps_hz` over the whole of it."""
    exponent = math.log(2) * rate_bps_hz / time_share
    return math.expm1(exponent) if exponent < 700 else math.inf


@dataclass(frozen=True, kw_only=True)
class RelayLink:
    """Source to relay to two users, under independent block fading with antenna selection.

    The relay harvests for `harvest_fraction` of a block on its best antenna, and spends that energy
    in `transmit_share` of the rest, from the antenna that suits the far user.
    Under orthogonal access the users take turns on both hops, each with all the power and with the
    antenna that suits it.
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
    access: Literal["noma", "orthogonal"] = "noma"
    far_time_share: float = 0.5
    """The far user's turn under orthogonal access."""
    sic_residual: float = 0.0
    """The share of the far user's power that cancellation leaves behind."""
    pilot_share: float = 0.0
    """The share of the sending time that carries pilots, at the data's power."""

    def __post_init__(self) -> None:
        for name in ("harvest_fraction", "far_power_share", "far_time_share"):
            if not 0 < getattr(self, name) < 1:
                raise ValueError(f"{name} must be between 0 and 1, got {getattr(self, name)}")
        for name in ("transmit_share", "pa_efficiency"):
            if not 0 < getattr(self, name) <= 1:
                raise ValueError(f"{name} must be above 0 and at most 1, got {getattr(self, name)}")
        for name in ("sic_residual", "pilot_share"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be from 0 to under 1, got {getattr(self, name)}")
        if self.access not in ("noma", "orthogonal"):
            raise ValueError(f'access must be "noma" or "orthogonal", got {self.access!r}')
        if not min(self.noise_w, self.far.sinr_threshold, self.near.sinr_threshold) > 0:
            raise ValueError("noise_w and each sinr_threshold must be positive")
        if not self.circuit_power_w >= 0:
            raise ValueError(f"circuit_power_w must not be negative, got {self.circuit_power_w}")

    @functools.cached_property
    def relay_gain(self) -> GainLaw | MixedLaw:
        """The law of the gain at the relay's best antenna."""
        return self.relay.gain()

    def _senders(self, user: User) -> int:
        return self.relay.antennas if user == "far" or self.access == "orthogonal" else 1

    @functools.cached_property
    def _second_hops(self) -> dict[User, Curve]:
        """Each user's probability of failing, against its mean SNR."""

        def failure(user: User, hop: UserHop) -> Curve:
            needed_snr = self.needed_snr(user)
            if not hop.is_known:
                return decoding_failure(hop, hop.antennas * self._senders(user), needed_snr)
            law = hop.gain(self._senders(user))
            return lambda snr: law.cdf(needed_snr / snr)

        return {user: failure(user, getattr(self, user)) for user in USERS}

    def needed_snr(self, user: User) -> float:
        """The SNR that decodes `user`'s message; infinite if interference forbids it."""
        if self.access == "orthogonal":
            turn = self.far_time_share if user == "far" else 1 - self.far_time_share
            return sinr_threshold(
                math.log1p(getattr(self, user).sinr_threshold) / math.log(2), turn
            )

        def needed(threshold: float, wanted: float, unwanted: float) -> float:
            margin = wanted - unwanted * threshold
            return threshold / margin if margin > 0 else math.inf

        far, near = self.far_power_share, 1 - self.far_power_share
        snr = needed(self.far.sinr_threshold, far, near)
        if user == "near":
            snr = max(snr, needed(self.near.sinr_threshold, near, self.sic_residual * far))
        return snr

    def sensitivity_w(self, user: User) -> float:
        """The received power that decodes `user`'s message on a known channel."""
        return self.needed_snr(user) * self.noise_w

    def rate_bps_hz(self, user: User) -> float:
        """What `user` receives, over a whole block, when it is not in outage."""
        data_share = (1 - self.harvest_fraction) * self.transmit_share * (1 - self.pilot_share)
        return data_share * math.log1p(getattr(self, user).sinr_threshold) / math.log(2)

    def transmit_power_w(self, harvested_w: ArrayLike) -> Array:
        """What the relay sends with, in a block in which its harvester delivers `harvested_w`."""
        rest = 1 - self.harvest_fraction
        spare_w = self.harvest_fraction * np.asarray(harvested_w) - rest * self.circuit_power_w
        return np.maximum(spare_w, 0) * (self.pa_efficiency / (rest * self.transmit_share))

    def second_hop_outage(self, user: User, harvested_w: ArrayLike) -> Array:
        """The probability that `user` cannot decode a relay that has harvested `harvested_w`."""
        if not np.all(np.isfinite(harvested_w)):
            raise ValueError("the harvester gave a DC power that is not a finite number")
        snr_per_w = 10 ** (-getattr(self, user).path_loss_db / 10) / self.noise_w
        with np.errstate(divide="ignore", over="ignore"):
            return self._second_hops[user](snr_per_w * self.transmit_power_w(harvested_w))

    def first_hop_outage(self, user: User, input_w: ArrayLike) -> Array:
        """The probability that the relay cannot decode `user`'s message."""
        snr = np.asarray(input_w) / self.noise_w
        if self.relay.is_known:
            return self.relay_gain.cdf(self.needed_snr(user) / snr)
        return self._first_hops[user](snr)

    @functools.cached_property
    def _first_hops(self) -> dict[User, Curve]:
        hop = self.relay
        return {user: decoding_failure(hop, hop.antennas, self.needed_snr(user)) for user in USERS}

    def received_share(
        self, side: Literal["below", "above"], level_w: float, input_w: ArrayLike
    ) -> Array:
        """The share of blocks in which the harvester's power is on that side of `level_w`."""
        input_w = np.asarray(input_w, dtype=float)
        if self.relay.is_known:
            law = self.relay_gain
            return (law.cdf if side == "below" else law.survival)(level_w / input_w)
        return decoded_mean(
            lambda received_w: 1.0 * ((received_w < level_w) == (side == "below")),
            self.relay,
            noise_w=self.noise_w,
            needed_snr=0,
            breaks_w=[level_w * (1 - 1e-12), level_w * (1 + 1e-12)],
        )(input_w)

    def outage_curve(self, user: User, harvest: Harvest, *, breaks_w: ArrayLike = ()) -> Curve:
        """`outage` as a function of the input power alone, whose calls share their work."""

        def fails(received_w: Array) -> Array:
            return self.second_hop_outage(user, harvest(received_w))

        later: Curve
        if self.relay.is_known:
            above_w = self.sensitivity_w(user)
            later = functools.partial(
                fading_mean, fails, self.relay_gain, breaks_w=breaks_w, above_w=above_w
            )
        else:
            needed = self.needed_snr(user)
            later = decoded_mean(
                fails, self.relay, noise_w=self.noise_w, needed_snr=needed, breaks_w=breaks_w
            )
        return lambda input_w: np.minimum(later(input_w) + self.first_hop_outage(user, input_w), 1)

    def outage(
        self, user: User, harvest: Harvest, input_w: ArrayLike, *, breaks_w: ArrayLike = ()
    ) -> Array:
        """The probability that the relay or `user` fails to decode that user's message.

        Parameters
        ----------
        harvest
            It sees each faded power, and need be neither smooth nor monotonic.
        input_w : array_like, shape (...)
            Mean RF power available at each relay antenna, before a state's loss and shadowing.
        breaks_w : array_like
            The RF powers at which the pieces of `harvest` join, such as a table's samples.

        Returns
        -------
        ndarray, shape (...)
            A sum of failure terms, so that a small value keeps its relative accuracy.
        """
        return self.outage_curve(user, harvest, breaks_w=breaks_w)(np.asarray(input_w, dtype=float))
