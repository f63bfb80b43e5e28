"""What an energy-harvesting relay does with a block: its shares of time and power, and its SNRs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from link.errors import InputError
from link.fading.hops import Hop, UserHop
from link.fading.power import Array, rician_gain

User = Literal["far", "near"]
USERS: tuple[User, User] = ("far", "near")
Access = Literal["noma", "orthogonal", "single"]
Forwarding = Literal["decode", "amplify"]
Combining = Literal["selection", "dc", "rf"]
MAX_COMBINED_ANTENNAS = 16
MAX_COMBINED_K = 1000.0


def sinr_threshold(rate_bps_hz: float, time_share: float) -> float:
    r"""Return the SINR at which a share τ of a block carries the rate R, at Shannon's capacity.

    .. math::

        \gamma = 2^{R / \tau} - 1

    Parameters
    ----------
    rate_bps_hz : float
        The rate R over the whole block, in bit/s/Hz.
    time_share : float
        The share τ of the block in which the message is sent.

    Returns
    -------
    float
        The linear SINR.

    Examples
    --------
    >>> import link
    >>> round(link.sinr_threshold(1.0, 0.5), 6)
    3.0
    """
    exponent = math.log(2) * rate_bps_hz / time_share
    return math.expm1(exponent) if exponent < 700 else math.inf


@dataclass(frozen=True, kw_only=True)
class RelayProtocol:
    """A relay's shares of time and power, and the SNRs that they need. `RelayLink` has the
    fields."""

    relay: Hop
    far: UserHop
    near: UserHop
    noise_w: float
    harvest_fraction: float
    transmit_share: float
    far_power_share: float
    pa_efficiency: float = 1.0
    circuit_power_w: float = 0.0
    access: Access = "noma"
    far_time_share: float = 0.5
    sic_residual: float = 0.0
    pilot_share: float = 0.0
    power_split: float = 0.0
    antenna_noise_w: float = 0.0
    forwarding: Forwarding = "decode"
    combining: Combining = "selection"

    def __post_init__(self) -> None:
        if self.power_split and self.harvest_fraction:
            raise InputError("power_split takes the place of harvest_fraction, which must be 0")
        harvested = "power_split" if self.power_split else "harvest_fraction"
        for name in (harvested, "far_power_share", "far_time_share"):
            if not 0 < getattr(self, name) < 1:
                raise InputError(f"{name} must be between 0 and 1, got {getattr(self, name)}")
        for name in ("transmit_share", "pa_efficiency"):
            if not 0 < getattr(self, name) <= 1:
                raise InputError(f"{name} must be above 0 and at most 1, got {getattr(self, name)}")
        for name in ("sic_residual", "pilot_share"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} must be from 0 to under 1, got {getattr(self, name)}")
        choices = {"access": Access, "forwarding": Forwarding, "combining": Combining}
        for name, kind in choices.items():
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name} must be {' or '.join(get_args(kind))}, got {value!r}")
        if not min(self.noise_w, self.far.sinr_threshold, self.near.sinr_threshold) > 0:
            raise InputError("noise_w and each sinr_threshold must be positive")
        if not self.circuit_power_w >= 0:
            raise InputError(f"circuit_power_w must not be negative, got {self.circuit_power_w}")
        if not 0 <= self.antenna_noise_w <= self.noise_w:
            raise InputError("antenna_noise_w is a part of noise_w, so it must be from 0 to that")
        self._check_combination()

    def _check_combination(self) -> None:
        if self.access == "single" and self.near != self.far:
            raise InputError("single access has one user: give its hop as both far and near")
        known = (
            self.relay.has_perfect_csi and self.far.has_perfect_csi and self.near.has_perfect_csi
        )
        if self.forwarding == "amplify" and not known:
            raise InputError("amplify-and-forward is modelled only on known channels")
        if not self.combines:
            return
        if not self.relay.has_perfect_csi:
            raise InputError("harvesting on all antennas is modelled only on a known channel")
        spread = min(state.law.summed_power(1).spread for state in self.relay.every_state)
        too_steady = spread < rician_gain(MAX_COMBINED_K).spread
        if self.relay.antennas > MAX_COMBINED_ANTENNAS or too_steady:
            raise InputError(
                f"combining takes up to {MAX_COMBINED_ANTENNAS} antennas, and fading no steadier "
                f"than a rician_k of {MAX_COMBINED_K:g} or a nakagami_m of about half that"
            )

    @property
    def users(self) -> tuple[User, ...]:
        """The users that are served: "far" and, unless access is single, "near"."""
        return USERS[:1] if self.access == "single" else USERS

    @property
    def combines(self) -> bool:
        """Whether more than one antenna is harvested."""
        return self.combining != "selection" and self.relay.antennas > 1

    @property
    def rectifiers(self) -> int:
        """The number of rectifiers, which is one except under DC combining."""
        return self.relay.antennas if self.combining == "dc" else 1

    @property
    def is_basic(self) -> bool:
        """Whether this is a time-switching, decode-and-forward relay for two users, with
        selection."""
        varied = self.power_split or self.combines or self.forwarding == "amplify"
        return not (varied or self.access == "single")

    @property
    def send_share(self) -> float:
        """The share of a block in which the relay sends."""
        return (1 - self.harvest_fraction) * self.transmit_share

    @property
    def harvest_share(self) -> float:
        """The share of a block in which the harvester is fed."""
        return self.send_share if self.power_split else self.harvest_fraction

    @property
    def feed_share(self) -> float:
        """The share of an antenna's power that the harvester gets while it is fed."""
        return self.power_split or 1.0

    @property
    def feed_gain(self) -> float:
        """A rectifier's RF power over an antenna's, where all antennas receive the same."""
        return self.feed_share * (self.relay.antennas if self.combining == "rf" else 1)

    @property
    def relay_noise_w(self) -> float:
        """The noise of the relay's receiver, referred to its antenna through any splitter."""
        own_w = self.noise_w - self.antenna_noise_w
        return self.noise_w + own_w * self.power_split / (1 - self.power_split)

    def selects_sender(self, user: User) -> bool:
        """Return whether the relay selects its transmit antenna for a user.

        Parameters
        ----------
        user : {"far", "near"}
            The user. Under NOMA the antenna is selected for the far one only.

        Returns
        -------
        bool
        """
        return user == "far" or self.access != "noma"

    def needed_snr(self, user: User) -> float:
        """Return the linear SNR at which a receiver decodes a user's message.

        Parameters
        ----------
        user : {"far", "near"}
            The user. Under NOMA the near one must decode the far one's message first.

        Returns
        -------
        float
            It is infinite if interference forbids decoding.
        """
        if self.access == "single":
            return self.far.sinr_threshold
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
        """Return the received power in watts at which the relay decodes, with perfect CSI.

        Parameters
        ----------
        user : {"far", "near"}
            The user whose message it decodes.

        Returns
        -------
        float
        """
        return self.needed_snr(user) * self.relay_noise_w

    def amplify_factor(self, user: User, received_w: Array) -> Array:
        """Return the factor that makes amplify-and-forward an equivalent decode-and-forward hop.

        With the hops' SNRs γ₁ and γ₂, the user's SNR is γ₁γ₂ / (γ₁ + γ₂ + 1). That reaches the
        threshold t exactly when γ₂ times the factor (γ₁ − t) / (γ₁ + 1) does.

        Parameters
        ----------
        user : {"far", "near"}
            The user whose threshold applies.
        received_w : ndarray, shape (...)
            The power at the relay's best antenna, in watts.

        Returns
        -------
        ndarray, shape (...)
        """
        spare_w = np.maximum(received_w - self.sensitivity_w(user), 0)
        return spare_w / (received_w + self.relay_noise_w)

    def rate_bps_hz(self, user: User) -> float:
        """Return the rate in bit/s/Hz, over a whole block, of a user that is not in outage.

        Parameters
        ----------
        user : {"far", "near"}
            The user.

        Returns
        -------
        float
        """
        data_share = self.send_share * (1 - self.pilot_share)
        return data_share * math.log1p(getattr(self, user).sinr_threshold) / math.log(2)

    def throughput_bps_hz(self, outage: Mapping[User, ArrayLike]) -> Array:
        """Return the sum over the users of rate × (1 − outage), in bit/s/Hz.

        Parameters
        ----------
        outage : mapping of str to array_like
            Each user's outage probability.

        Returns
        -------
        ndarray
        """
        rates = {user: np.nan_to_num(self.rate_bps_hz(user), posinf=0) for user in self.users}
        return np.sum([rate * np.subtract(1, outage[u]) for u, rate in rates.items()], axis=0)

    def transmit_power_w(self, harvested_w: ArrayLike) -> Array:
        """Return the power in watts with which the relay sends in a block.

        Parameters
        ----------
        harvested_w : array_like
            The DC power that its harvester delivers while it is fed, in watts.

        Returns
        -------
        ndarray
        """
        rest = 1 - self.harvest_fraction
        spare_w = self.harvest_share * np.asarray(harvested_w) - rest * self.circuit_power_w
        return np.maximum(spare_w, 0) * (self.pa_efficiency / self.send_share)
