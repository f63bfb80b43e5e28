"""What the scenarios share in which one hop leads from the source to one node."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from cosim.errors import INPUT_ERRORS, InputError
from cosim.harvesters.base import Array
from cosim.scenarios.axes import POWER_AXIS
from cosim.scenarios.fading import FadingSection
from cosim.scenarios.hops import FREE_SPACE, HopSection
from cosim.scenarios.model import Scenario
from cosim.scenarios.sections import KeyProblem
from cosim.scenarios.values import any_case
from link.channels.indoor import INDOOR_MODELS
from link.fading.hops import Hop

_ANY_DISTANCE_M = 10.0


def _on_the_ground(name: str) -> str:
    if name not in (names := [FREE_SPACE, *INDOOR_MODELS]):
        raise InputError(f"must be one of {', '.join(names)}, got {name[:60]!r}")
    return name


class NodeSection(HopSection):
    """A node and its channel. The law of path loss gives ranges even where it has no distance."""

    antennas: Annotated[int, Field(ge=1, le=16)] = 1
    """The number of antennas at the node."""
    environment: Annotated[str, BeforeValidator(any_case), AfterValidator(_on_the_ground)] = (
        FREE_SPACE
    )
    """The model of path loss and shadowing, which also gives the ranges: "free-space", or a model
    of `link.indoor` ("inf-los", "inf-sl", "inf-dl", "inf-sh", "inf-dh", "office-los" or
    "office-nlos"). Without line of sight the fading is Rayleigh, unless `nakagami_m` or
    `gains_table` is given."""
    k_from_elevation: Literal[False] = Field(default=False, exclude=True)
    margin_db: Annotated[float, Field(ge=0, le=100)] = 0.0
    """A further loss on the path in dB, such as that of polarisation."""

    def idle_keys(self) -> dict[str, str]:
        placed = self.model_copy(update={"distance_m": _ANY_DISTANCE_M})
        return FadingSection.idle_keys(self) | HopSection.idle_keys(placed)


class OneHopScenario(Scenario):
    @property
    def node(self) -> NodeSection:
        return getattr(self, str(self.receiver_section))

    @property
    def _gains_db(self) -> float:
        """What the node's side adds to the path."""
        return self.node.antenna_gain_dbi - self.node.margin_db

    def hop(self) -> Hop:
        """The node's fading, with its shadowing."""
        keys = self.node.model_copy(update={"distance_m": _ANY_DISTANCE_M})
        states = keys.channel(0, 0, self.frequency_hz)[1]
        return Hop(antennas=keys.antennas, fading=keys.fast_law(), states=states)

    @property
    def source_loss_db(self) -> float | None:
        if self.node.distance_m is None:
            return None
        try:
            loss_db = self.node.channel(self.source.height_m, self.node.height_m, self.frequency_hz)
        except INPUT_ERRORS as error:
            raise KeyProblem(str(self.receiver_section), f"has no channel: {error}") from None
        return loss_db[0] - self.source.antenna_gain_dbi - self._gains_db

    def first_hop_keys(self) -> list[str]:
        return [*super().first_hop_keys(), f"{self.receiver_section}.margin_db"]

    @property
    def eirp_dbm(self) -> float:
        if self.source.power_dbm is None or POWER_AXIS in self.sweep.axes:
            return self.source.eirp_dbm
        return self.source.power_dbm + self.source.antenna_gain_dbi

    def range_m(self, input_dbm: Array) -> Array:
        return self.node.range_m(self.eirp_dbm + self._gains_db - input_dbm, self.frequency_hz)

    def range_assumption(self) -> str:
        keys = self.node
        return (
            f"Ranges are straight-line distances for {keys.range_basis}, with a margin of "
            f"{keys.margin_db:g} dB and a {keys.antenna_gain_dbi:g} dBi antenna."
        )
