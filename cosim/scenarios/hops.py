"""The keys of the source, the relay and the users, and the channels that they describe."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cosim.errors import InputError
from cosim.scenarios.reading import KeyProblem, Section
from cosim.scenarios.values import Efficiency, LevelDbm, Rate, Share, ThresholdDb, any_case
from link.budget import free_space_loss_db
from link.fading.hops import MAX_SHADOWING_DB, State
from link.fading.power import MAX_RICIAN_K
from link.relay.protocol import Combining, Forwarding

FREE_SPACE = "free-space"
AIRBORNE_M = 10.0
"""From this height up, a hop's other end counts as a second UAV."""
NLOS_KEYS = ("nlos_loss_db", "nlos_shadowing_db")
PROTOCOL_KEYS = {"time-switching": "harvest_fraction", "power-splitting": "power_split"}
LossDb = Annotated[float, Field(ge=0, le=300)]
GainDbi = Annotated[float, Field(ge=-60, le=80)]
Length = Annotated[float, Field(ge=0, le=1e5)]
ShadowingDb = Annotated[float, Field(ge=0, le=MAX_SHADOWING_DB)]


class SourceSection(Section):
    eirp_dbm: LevelDbm = 36.0
    power_dbm: LevelDbm | None = None
    antenna_gain_dbi: GainDbi = 0.0
    height_m: Length = 0.0


class HopSection(Section):
    """A receiver, and the channel that leads to it."""

    antennas: Annotated[int, Field(ge=1, le=256)] = 2
    rician_k: Annotated[float, Field(ge=0, le=MAX_RICIAN_K)] = 10.0
    distance_m: Length | None = None
    """Over the ground, from the sender."""
    height_m: Length = 0.0
    antenna_gain_dbi: GainDbi = 0.0
    environment: Annotated[str, BeforeValidator(any_case)] = FREE_SPACE
    k_from_elevation: bool = False
    shadowing_db: ShadowingDb | None = None
    nlos_shadowing_db: ShadowingDb | None = None
    los_probability: Efficiency = 1.0
    nlos_loss_db: LossDb = 20.0

    @model_validator(mode="after")
    def _keys_have_an_effect(self) -> Self:
        if self.distance_m is None:
            self.refuse(("environment",), "needs distance_m in the same section")
        if self.environment == FREE_SPACE:
            self.refuse(("k_from_elevation",), "needs an environment")
        else:
            self.refuse(("los_probability", "nlos_loss_db"), "follows from environment: give one")
        if self.k_from_elevation:
            self.refuse(("rician_k",), "conflicts with k_from_elevation: give one")
        return self

    def channel(
        self, ground_m: float, air_m: float, frequency_hz: float
    ) -> tuple[float, tuple[State, ...]]:
        """The loss between isotropic antennas in the best state, and the states.

        `air_m` is the relay's height and `ground_m` the other end's. With no distance, no loss.
        """
        if self.distance_m is None and self.los_probability == 1 and not self.shadowing_db:
            return 0.0, ()
        if self.environment != FREE_SPACE:
            loss_db, states = self._modelled(ground_m, air_m, frequency_hz)
        else:
            loss_db, states = 0.0, [State(probability=self.los_probability, rician_k=self.rician_k)]
            if (blocked := 1 - self.los_probability) > 0:
                states += [State(probability=blocked, extra_loss_db=self.nlos_loss_db, rician_k=0)]
            if self.distance_m is not None:
                length_m = abs(complex(self.distance_m, air_m - ground_m))
                loss_db = free_space_loss_db(length_m, frequency_hz)
        nlos_db = self.shadowing_db if self.nlos_shadowing_db is None else self.nlos_shadowing_db
        states = [
            state if given_db is None else replace(state, shadowing_db=given_db)
            for state, given_db in zip(states, (self.shadowing_db, nlos_db), strict=False)
        ]
        return loss_db, () if states == [State(rician_k=self.rician_k)] else tuple(states)

    def _modelled(
        self, ground_m: float, air_m: float, frequency_hz: float
    ) -> tuple[float, list[State]]:
        from link.channels import uav

        name, standards = self.environment, uav.TR36777_LIMITS_M
        names = [FREE_SPACE, *uav.ENVIRONMENTS]
        names += standards if isinstance(self, RelaySection) else []
        if name not in names:
            raise InputError(f"environment must be one of {', '.join(names)}, got {name!r}")
        if air_m <= 0:
            raise InputError("an environment needs relay.height_m")
        place: dict[str, Any] = {"height_m": air_m, "ground_distance_m": self.distance_m}
        if name in standards:
            if ground_m not in (0, standards[name][0]):
                raise InputError(
                    f"{name} has a mast of {standards[name][0]} m: remove source.height_m"
                )
            found = uav.tr36777(name, frequency_hz=frequency_hz, **place)
        elif ground_m >= AIRBORNE_M:
            found = uav.air_to_air(
                name, other_height_m=ground_m, frequency_hz=frequency_hz, **place
            )
        elif air_m <= ground_m:
            raise InputError(f"relay.height_m must be above the terminal's {ground_m:g} m")
        else:
            place["height_m"] = air_m - ground_m
            found = uav.al_hourani(name, frequency_hz=frequency_hz, **place)
        return found[0].path_loss_db, [
            State(
                probability=state.probability,
                extra_loss_db=state.path_loss_db - found[0].path_loss_db,
                shadowing_db=state.shadowing_db,
                rician_k=self.rician_k
                if state.line_of_sight and not self.k_from_elevation
                else state.rician_k,
            )
            for state in found
        ]


class RelaySection(HopSection):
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

    @model_validator(mode="before")
    @classmethod
    def _split_implies_protocol(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and "power_split" in data:
            return {"protocol": "power-splitting", **data}
        return data

    @property
    def shares(self) -> dict[str, float]:
        """`harvest_fraction` and `power_split`, of which the other protocol's is 0."""
        own = PROTOCOL_KEYS[self.protocol]
        return {key: getattr(self, key) * (key == own) for key in PROTOCOL_KEYS.values()}


class UserSection(HopSection):
    path_loss_db: LossDb | None = 70.0
    """None where `distance_m` is given."""
    rate_bps_hz: Rate | None = None
    threshold_db: ThresholdDb | None = None

    @model_validator(mode="before")
    @classmethod
    def _distance_replaces_default_loss(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("distance_m") is not None:
            return {"path_loss_db": None, **data}
        return data

    @model_validator(mode="after")
    def _one_of_each_pair(self) -> Self:
        if (self.path_loss_db is None) == (self.distance_m is None):
            raise KeyProblem("distance_m", "and path_loss_db both set the loss: give one")
        if self.rate_bps_hz is not None and self.threshold_db is not None:
            raise KeyProblem("threshold_db", "and rate_bps_hz both set the SINR needed: give one")
        if self.distance_m is None:
            self.refuse(("height_m", "antenna_gain_dbi"), "needs distance_m in the same section")
        return self


class NearSection(UserSection):
    path_loss_db: LossDb | None = 60.0
