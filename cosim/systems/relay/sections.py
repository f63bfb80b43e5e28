"""The keys of the relay and of its users."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cosim.scenarios.hops import HopSection
from cosim.scenarios.sections import Alternatives, KeyProblem
from cosim.scenarios.values import Efficiency, LossDb, Rate, Share, ThresholdDb, any_case
from link.relay.protocol import Combining, Forwarding

PROTOCOL_KEYS = {"time-switching": "harvest_fraction", "power-splitting": "power_split"}
RATE_OR_THRESHOLD = Alternatives("threshold_db", "rate_bps_hz", "the SINR needed")


class RelaySection(HopSection):
    """The relay's protocol, and the hop from the source to the relay."""

    faces_a_mast = True

    protocol: Annotated[Literal["time-switching", "power-splitting"], BeforeValidator(any_case)] = (
        "time-switching"
    )
    """How the relay parts the signal between its harvester and its receiver. Giving `power_split`
    implies "power-splitting"."""
    harvest_fraction: Share = 0.3
    """The share α of a block that is spent harvesting, under time switching."""
    power_split: Share = 0.5
    """The share ρ of the received power that is harvested, under power splitting."""
    forwarding: Annotated[Forwarding, BeforeValidator(any_case)] = "decode"
    """Decode-and-forward, or amplify-and-forward with a gain that follows each block's channel.
    Amplifying needs perfect CSI."""
    combining: Annotated[Combining, BeforeValidator(any_case)] = "selection"
    """How the antennas feed the harvester. "selection" takes the best one, "dc" gives each a
    rectifier and a converter, and "rf" adds their signals in phase, without loss, for one
    rectifier. Data always comes from the best antenna. The last two need perfect CSI, and take up
    to 16 antennas and a K-factor of 1,000."""
    transmit_share: Efficiency = 0.5
    """The share of the time outside `harvest_fraction` in which the relay sends. It listens for as
    long, so a half-duplex relay has at most 0.5."""
    far_power_share: Share = 0.8
    """The far user's share of the power under NOMA. The near user gets the rest."""
    far_time_share: Share = 0.5
    """The far user's share of the time under orthogonal access."""
    pa_efficiency: Efficiency = 1.0
    """The efficiency of the relay's power amplifier."""
    circuit_power_w: Annotated[float, Field(ge=0)] = 0.0
    """What the relay's electronics draw outside the harvest time, in watts. Under power splitting
    they draw it always."""

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        named = [name for name, key in PROTOCOL_KEYS.items() if key in given]
        return super().implied(given) | ({"protocol": named[-1]} if named else {})

    def idle_keys(self) -> dict[str, str]:
        others = [key for name, key in PROTOCOL_KEYS.items() if name != self.protocol]
        cause = f'with relay.protocol = "{self.protocol}"'
        return super().idle_keys() | dict.fromkeys(others, cause)

    @property
    def shares(self) -> dict[str, float]:
        """`harvest_fraction` and `power_split`, of which the other protocol's is 0."""
        own = PROTOCOL_KEYS[self.protocol]
        return {key: getattr(self, key) * (key == own) for key in PROTOCOL_KEYS.values()}


class UserSection(HopSection):
    """A user, and the hop from the relay to that user."""

    alternatives = (
        *HopSection.alternatives,
        Alternatives("distance_m", "path_loss_db", "the loss"),
        RATE_OR_THRESHOLD,
    )

    path_loss_db: LossDb | None = 70.0
    """The path loss from the relay in dB, antenna gains included. `distance_m` takes its place."""
    rate_bps_hz: Rate | None = None
    """This user's own rate in bit/s/Hz, in place of the scenario's."""
    threshold_db: ThresholdDb | None = None
    """This user's own SINR threshold in dB, in place of the scenario's rate or threshold."""

    def idle_keys(self) -> dict[str, str]:
        placed = ("height_m", "antenna_gain_dbi") if self.distance_m is None else ()
        return super().idle_keys() | dict.fromkeys(placed, "needs distance_m in its section")

    @model_validator(mode="after")
    def _has_a_loss(self) -> Self:
        if self.path_loss_db is None and self.distance_m is None:
            raise KeyProblem("distance_m", "or path_loss_db must set the loss: give one")
        return self


class NearSection(UserSection):
    """The near user, who cancels the far user's message first, and the hop to it from the relay."""

    path_loss_db: LossDb | None = 60.0
    """The path loss from the relay in dB, antenna gains included. `distance_m` takes its place."""
