"""The keys of a hop, and the channel that they describe."""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from cosim.errors import InputError
from cosim.scenarios.fading import NLOS_KEYS, ChannelKeys, FadingSection, RicianK
from cosim.scenarios.sections import Alternatives
from cosim.scenarios.values import GainDbi, Length, any_case
from link.budget import path_loss_db, path_range_m
from link.channels.indoor import INDOOR_MODELS, indoor, indoor_range_m
from link.fading.power import Array
from link.fading.rician import RAYLEIGH, Rician
from link.fading.slow import State

FREE_SPACE = "free-space"
AIRBORNE_M = 10.0
"""From this height up, a hop's other end counts as a second UAV."""
FAST_KEYS = ("rician_k", "nakagami_m", "gains_table")


class HopSection(FadingSection):
    """A receiver, and the channel that leads to it."""

    alternatives: ClassVar[tuple[Alternatives, ...]] = (
        *FadingSection.alternatives,
        *(Alternatives("k_from_elevation", key, "the fading") for key in FAST_KEYS),
    )
    faces_a_mast: ClassVar[bool] = False
    """Whether the hop's other end can be a base station of 3GPP TR 36.777."""

    antennas: Annotated[int, Field(ge=1, le=256)] = 2
    """The number of antennas at this receiver, which decodes from the best one."""
    rician_k: RicianK = 10.0
    """The Rician K-factor with line of sight, linear. 0 is Rayleigh fading, and `inf` a steady
    carrier."""
    distance_m: Length | None = None
    """The distance over the ground from the sender, in metres. Each hop has its own, so moving a
    relay does not move its users."""
    height_m: Length = 0.0
    """The height of this receiver above the ground, in metres."""
    antenna_gain_dbi: GainDbi = 0.0
    """The gain of this receiver's antenna, in dBi. It counts in ranges, and on each of its hops
    that has a `distance_m`."""
    environment: Annotated[str, BeforeValidator(any_case)] = FREE_SPACE
    """The model of path loss. Besides "free-space", a UAV's hop takes "suburban", "urban",
    "dense-urban" or "high-rise-urban". These use `link.al_hourani` where the other end is lower
    than 10 m and `link.air_to_air` from there up, so results jump at that height. `[relay]` also
    takes "rma-av", "uma-av" and "umi-av" of `link.tr36777`, which have their own mast. Indoors,
    give a model of `link.indoor`, such as "inf-dh" or "office-nlos"."""
    path_loss_exponent: Annotated[float, Field(ge=1, le=8)] = 2.0
    """The path-loss exponent beyond the first metre, where there is no `environment`. 2 is free
    space."""
    k_from_elevation: bool = False
    """Whether the K-factor with line of sight comes from the `environment` and the elevation, in
    place of `rician_k`."""

    def idle_keys(self) -> dict[str, str]:
        # A scenario may sweep los_probability, so it judges the nlos keys itself.
        idle = ChannelKeys.idle_keys(self)
        if self.distance_m is None:
            placed = ("environment", "path_loss_exponent")
            idle |= dict.fromkeys(placed, "needs distance_m in its section")
        if self.environment == FREE_SPACE:
            return idle | {"k_from_elevation": "needs an environment"}
        cause = "beside environment, from which it follows"
        idle |= dict.fromkeys(("los_probability", "nlos_loss_db", "path_loss_exponent"), cause)
        if self.environment in INDOOR_MODELS:
            idle |= dict.fromkeys(("k_from_elevation", *NLOS_KEYS), "indoors")
            if len(INDOOR_MODELS[self.environment]) > 1:
                idle["rician_k"] = "without line of sight, where the fading is Rayleigh"
        return idle

    def channel(
        self, ground_m: float, air_m: float, frequency_hz: float
    ) -> tuple[float, tuple[State, ...]]:
        """The loss between isotropic antennas in the best state, and the states.

        `air_m` is the relay's height and `ground_m` the other end's. With no distance, no loss.
        With only the fading of `fast_law`, no states.
        """
        clear, length_m = self.fast_law(), math.hypot(self.distance_m or 0, air_m - ground_m)
        if self.environment == FREE_SPACE:
            loss_db, states = 0.0, self.states(clear)
            if self.distance_m is not None:
                loss_db = path_loss_db(length_m, frequency_hz, self.path_loss_exponent)
        elif self.environment in INDOOR_MODELS:
            loss_db, shadowing_db, is_clear = indoor(self.environment, length_m, frequency_hz)
            is_own = is_clear or self.nakagami_m or self.gains_table
            fading = clear if is_own else RAYLEIGH
            states = self.shadowed([State(shadowing_db=shadowing_db, fading=fading)])
        else:
            loss_db, modelled = self._modelled(ground_m, air_m, frequency_hz)
            states = self.shadowed(modelled)
        return loss_db, () if states == (State(fading=clear),) else states

    def range_m(self, loss_db: Array, frequency_hz: float) -> Array:
        """The distance at which the median loss has grown to that, as `range_basis` says."""
        if self.environment in INDOOR_MODELS:
            return indoor_range_m(self.environment, np.asarray(loss_db), frequency_hz)
        return path_range_m(loss_db, frequency_hz, self.path_loss_exponent)

    @property
    def range_basis(self) -> str:
        if self.environment in INDOOR_MODELS:
            return f"the median loss of {self.environment}"
        exponent = self.path_loss_exponent
        return "free space" if exponent == 2 else f"a path-loss exponent of {exponent:g} beyond 1 m"

    def _modelled(
        self, ground_m: float, air_m: float, frequency_hz: float
    ) -> tuple[float, list[State]]:
        from link.channels import uav

        name, standards = self.environment, uav.TR36777_LIMITS_M
        names = [FREE_SPACE, *uav.ENVIRONMENTS, *INDOOR_MODELS]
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
                fading=self.fast_law()
                if state.line_of_sight and not self.k_from_elevation
                else Rician(state.rician_k),
            )
            for state in found
        ]
