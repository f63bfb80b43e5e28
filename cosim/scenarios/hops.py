"""The keys of a hop, and the channel that they describe."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from cosim.errors import InputError
from cosim.scenarios.sections import Alternatives, Section
from cosim.scenarios.values import Efficiency, GainDbi, Length, LossDb, any_case
from link.budget import free_space_loss_db
from link.fading.power import MAX_RICIAN_K
from link.fading.slow import MAX_SHADOWING_DB, State

FREE_SPACE = "free-space"
AIRBORNE_M = 10.0
"""From this height up, a hop's other end counts as a second UAV."""
NLOS_KEYS = ("nlos_loss_db", "nlos_shadowing_db")
ShadowingDb = Annotated[float, Field(ge=0, le=MAX_SHADOWING_DB)]


class HopSection(Section):
    """A receiver, and the channel that leads to it."""

    alternatives: ClassVar[tuple[Alternatives, ...]] = (
        Alternatives("k_from_elevation", "rician_k", "the fading"),
    )
    faces_a_mast: ClassVar[bool] = False
    """Whether the hop's other end can be a base station of 3GPP TR 36.777."""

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

    def idle_keys(self) -> dict[str, str]:
        idle = {"environment": "needs distance_m in its section"} if self.distance_m is None else {}
        if self.environment == FREE_SPACE:
            return idle | {"k_from_elevation": "needs an environment"}
        cause = "beside environment, from which it follows"
        return idle | dict.fromkeys(("los_probability", "nlos_loss_db"), cause)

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
        names += standards if self.faces_a_mast else []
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
