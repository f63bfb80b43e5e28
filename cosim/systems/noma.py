"""Cooperative NOMA: ordered users, the strongest of which relays on the power that it harvests."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from cosim.harvesters.base import Harvester
from cosim.outages.model import Sampling
from cosim.outages.rated import RatedOutage
from cosim.scenarios.one_hop import NodeSection, OneHopScenario
from cosim.scenarios.receivers import ReceiverScenario
from cosim.scenarios.sections import KeyProblem
from cosim.scenarios.users import PerUser, for_each, listed_users
from cosim.scenarios.values import Efficiency, LossDb, Rate, Share, ShareOrNone, any_case
from cosim.wording import percent, series
from link.fading.law import Gains
from link.fading.slow import Independent, SlowFading
from link.systems.noma import Superposed, margins
from link.systems.system import System
from link.units import from_db

_SHARE_RATIO = 4.0
"""By default each user has this many times the power of the next stronger."""


class NomaSection(NodeSection):
    """The users, their messages and their links. Every link has the same law of fading."""

    antennas: Literal[1] = Field(default=1, exclude=True)
    users: Annotated[int, Field(ge=2, le=8)] = 2
    """The number of users K. User 1 is the weakest, and user K relays. A list in another key sets
    it too."""
    power_shares: PerUser[Share] | None = None
    """Each user's share of the power, from the weakest user to the strongest. They add up to 1, and
    with two users the first will do. By default each is four times the next."""
    rate_bps_hz: PerUser[Rate] = 0.35
    """The rate over the whole block in bit/s/Hz: one for all users, or a list with one for each."""
    ordering: Annotated[Literal["mean", "instant"], BeforeValidator(any_case)] = "mean"
    """How the users are ordered. With "mean" the order is fixed. With "instant", user k is the one
    with the k-th weakest signal from the source in each block."""
    direct_link: bool = True
    """Whether the weaker users hear the source too."""
    direct_loss_db: PerUser[LossDb] = 75.0
    """The loss in dB from the source to a weaker user, beyond the loss to user K: one for all, or a
    list with one for each."""
    relay_loss_db: PerUser[LossDb] = 65.0
    """The loss in dB from user K to a weaker user: one for all, or a list with one for each."""
    power_split: Share = 0.9
    """The share of its received power that user K harvests."""
    adaptive_split: bool = False
    """Whether user K harvests all that its decoder can spare in each block, in place of
    `power_split`."""
    pa_efficiency: Efficiency = 1.0
    """The efficiency of user K's power amplifier."""
    sic_residual: ShareOrNone = 0.0
    """The share of a message's power that successive interference cancellation (SIC) leaves."""
    evm: ShareOrNone = 0.0
    """The hardware's distortion as an error vector magnitude (0.1 is 10 %), for both ends of a link
    together."""

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        weaker = listed_users(given, "direct_loss_db", "relay_loss_db")
        users = listed_users(given, "power_shares", "rate_bps_hz") or (weaker and weaker + 1)
        return super().implied(given) | ({"users": users} if users else {})

    def idle_keys(self) -> dict[str, str]:
        idle = super().idle_keys()
        if not self.direct_link:
            idle |= dict.fromkeys(("direct_loss_db", "ordering"), "without a direct link")
        return idle | ({"power_split": "with adaptive_split"} if self.adaptive_split else {})

    @model_validator(mode="after")
    def _lists_fit(self) -> Self:
        self.signal(), self.gains_of("direct_loss_db"), self.gains_of("relay_loss_db")
        return self

    def gains_of(self, key: str) -> np.ndarray:
        return 1 / from_db(for_each(self, key, self.users - 1, "weaker users"))

    def signal(self) -> Superposed:
        if isinstance(shares := self.power_shares, float) and self.users == 2:
            shares = (shares, 1 - shares)
        elif shares is None:
            weights = _SHARE_RATIO ** -np.arange(self.users)
            shares = tuple((weights / weights.sum()).tolist())
        if (
            not isinstance(shares, tuple)
            or len(shares) != self.users
            or abs(sum(shares) - 1) > 1e-6
        ):
            raise KeyProblem("power_shares", f"must be {self.users} shares that add up to 1")
        # Each message has half of the block.
        rates = for_each(self, "rate_bps_hz", self.users)
        return Superposed(
            power_shares=shares,
            needed_sinrs=tuple(4**rate - 1 for rate in rates),
            sic_residual=self.sic_residual,
            evm=self.evm,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class NomaOutage(RatedOutage):
    input_meaning = "the mean RF power available at the relaying user"

    def findings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        yield f"User 1 is the weakest. User {len(self.users)} harvests, and relays to the rest."
        if (lost := np.flatnonzero(np.isinf(self.system.parameters["signal"].needed_snrs()))).size:
            yield (
                f"No power lets the message of user {series([str(k + 1) for k in lost])} be "
                "decoded: the other messages, what cancellation leaves and the hardware's "
                "distortion are too strong. Give it more of noma.power_shares, or a lower rate."
            )


class NomaScenario(OneHopScenario, ReceiverScenario):
    r"""Cooperative NOMA, in which the strongest of K users relays on the power that it harvests.

    The source sends to all users for half of a block. If user K decodes the others' messages, it
    spends its harvest on relaying them in the other half, in the same proportions. The input power
    is user K's. At the SNR γ, with the power shares a and the SIC residual ε, message k has

    .. math::

        \mathrm{SINR}_k = \frac{a_k \gamma}
        {(\sum_{i>k} a_i + \epsilon \sum_{i<k} a_i + \mathrm{EVM}^2) \gamma + 1}.

    A user must decode its own message and all the earlier ones, and adds each one's SINRs from the
    two halves.
    """

    receiver_section = "noma"
    writes = "throughput"

    system: Literal["noma"] = "noma"
    noma: NomaSection = NomaSection()

    def build_model(self, sampling: Sampling) -> NomaOutage:
        keys, law = self.noma, self.hop().law
        law = Independent(law) if isinstance(law, SlowFading) else law
        system = System(
            margins,
            direct=Gains(law, keys.users),
            relayed=Gains(law, keys.users - 1),
            signal=keys.signal(),
            direct_gains=(*keys.gains_of("direct_loss_db") * keys.direct_link, 1.0),
            relayed_gains=tuple(keys.gains_of("relay_loss_db") * keys.pa_efficiency),
            noise_w=self.noise_w,
            antenna_noise_w=self.antenna_noise_w,
            power_split=None if keys.adaptive_split else keys.power_split,
            ordered_by_gain=keys.ordering == "instant",
        )
        rates = {f"user{k + 1}": r for k, r in enumerate(for_each(keys, "rate_bps_hz", keys.users))}
        return NomaOutage(system, sampling, rates_bps_hz=rates, harvest_share=0.5)

    def describe(self) -> str:
        return f"A cooperative NOMA downlink to {self.noma.users} users"

    def system_assumptions(self) -> Iterator[str]:
        keys = self.noma
        split = (
            "all that its decoder can spare" if keys.adaptive_split else percent(keys.power_split)
        )
        yield (
            f"The source sends for half of a block, and the strongest user harvests {split}. "
            "If it decodes the others' messages, it spends that on relaying them in the other half."
        )
        if keys.direct_link:
            yield "A weaker user adds the SINRs of the two halves, message by message."
        yield (
            f"Cancellation leaves {percent(keys.sic_residual)} of a message, and the hardware's "
            f"distortion is noise with an EVM of {percent(keys.evm)}."
        )
        yield "Channels are known. Every link has the same law of fading, and fades by itself."


SCENARIO = NomaScenario
