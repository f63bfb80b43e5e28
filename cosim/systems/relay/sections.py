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
    faces_a_mast = True

    protocol: Annotated[Literal["time-switching", "power-splitting"], BeforeValidator(any_case)] = (
        "time-switching"
    )
    harvest_fraction: Share = 0.3
    power_split: Share = 0.5
    forwarding: Annotated[Forwarding, BeforeValidator(any_case)] = "decode"
    combining: Annotated[Combining, BeforeValidator(any_case)] = "selection"
    transmit_share: Efficiency = 0.5
    far_power_share: Share = 0.8
    far_time_share: Share = 0.5
    pa_efficiency: Efficiency = 1.0
    circuit_power_w: Annotated[float, Field(ge=0)] = 0.0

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
    alternatives = (
        *HopSection.alternatives,
        Alternatives("distance_m", "path_loss_db", "the loss"),
        RATE_OR_THRESHOLD,
    )

    path_loss_db: LossDb | None = 70.0
    """None where `distance_m` is given."""
    rate_bps_hz: Rate | None = None
    threshold_db: ThresholdDb | None = None

    def idle_keys(self) -> dict[str, str]:
        placed = ("height_m", "antenna_gain_dbi") if self.distance_m is None else ()
        return super().idle_keys() | dict.fromkeys(placed, "needs distance_m in its section")

    @model_validator(mode="after")
    def _has_a_loss(self) -> Self:
        if self.path_loss_db is None and self.distance_m is None:
            raise KeyProblem("distance_m", "or path_loss_db must set the loss: give one")
        return self


class NearSection(UserSection):
    path_loss_db: LossDb | None = 60.0
