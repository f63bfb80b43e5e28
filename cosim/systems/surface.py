"""A node that is powered by way of a reflecting surface, with quantised or noisy phases."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from cosim.errors import INPUT_ERRORS
from cosim.harvesters.base import Array, Harvester
from cosim.outages.model import Sampling
from cosim.outages.sampled import SampledOutage, interval_columns
from cosim.scenarios.fading import ArrayKeys, RicianK
from cosim.scenarios.one_hop import NodeSection, OneHopScenario
from cosim.scenarios.sections import KeyProblem
from cosim.scenarios.values import LossDb, Positive
from cosim.wording import quantity
from link.budget import free_space_loss_db
from link.fading.law import Fading, Gains
from link.fading.rician import RAYLEIGH, Rician
from link.systems.surface import MOST_BITS, MOST_NOISE_DEG, PhaseError, margins, surface_gain
from link.systems.system import System
from link.units import to_db

_ELEMENT_DBI = 10 * math.log10(math.pi)
"""The gain of an aperture half a wavelength square."""


class SurfaceSection(NodeSection, ArrayKeys):
    """The reflecting surface, and the hop from it to the node, whose length is `distance_m`."""

    antennas: Literal[1] = Field(default=1, exclude=True)
    rician_k: RicianK = 0.0
    """The Rician K-factor from each element to the node, linear. 0 is Rayleigh fading."""
    elements: Annotated[int, Field(ge=1, le=1024)] = 16
    """The number of elements N."""
    phase_bits: Annotated[int, Field(ge=0, le=MOST_BITS)] | None = None
    """The resolution of the phases, which are rounded to 2^bits levels. 0 leaves them random. By
    default they are exact."""
    phase_noise_deg: Annotated[float, Field(ge=0, le=MOST_NOISE_DEG)] = 0.0
    """The standard deviation of a further, normal error in each phase, in degrees."""
    source_distance_m: Positive = 2.0
    """The distance in metres from the source to the surface, through free space."""
    source_rician_k: RicianK | None = None
    """The K-factor from the source to each element. By default that hop fades as the hop from the
    surface does."""
    direct_loss_db: Annotated[float, Field(ge=-60, le=300)] | None = None
    """The loss in dB of a Rayleigh path that misses the surface, beyond the loss of the input
    power. The surface aligns its phases with that path. By default there is none."""
    reflection_loss_db: LossDb = 0.0
    """The loss of each element in reflection, in dB."""
    needed_w: Positive = 1e-6
    """The DC power that the node needs in every block, in watts."""

    def incoming_law(self) -> Fading:
        return self.fast_law() if self.source_rician_k is None else Rician(self.source_rician_k)


@dataclass(frozen=True, eq=False)
class SurfaceOutage(SampledOutage):
    keys: SurfaceSection

    input_meaning = (
        "the RF power that the surface would bring the node without fading or phase error"
    )
    metrics = {"mean_harvested_w": "Mean DC power (W)"}  # noqa: RUF012
    logarithmic_metrics = ("mean_harvested_w",)
    metrics_name = "harvest"
    metrics_caption = "What the node harvests on average."

    def label(self, user: str) -> str:
        return "the node"

    def other_columns(
        self, harvester: Harvester, input_dbm: Array, outage: Mapping[str, Array]
    ) -> dict[str, Array]:
        columns = interval_columns({"mean_harvested_w": self.means(harvester, input_dbm)["node"]})
        return {name: self.keys.needed_w * values for name, values in columns.items()}

    def findings(self, harvester: Harvester, table: pd.DataFrame) -> Iterator[str]:
        keys = self.keys
        if keys.correlation:
            return
        fading = keys.elements, keys.incoming_law(), keys.fast_law()
        gain = surface_gain(
            *fading, phase_bits=keys.phase_bits, phase_noise_deg=keys.phase_noise_deg
        )
        cost_db = to_db(surface_gain(*fading) / gain)
        yield (
            f"The {keys.elements} elements bring {gain:.5g} times the mean power of one "
            f"({to_db(gain):.1f} dB)."
            + f" Their phase errors cost {cost_db:.2f} dB."
            * bool(cost_db)
        )


class SurfaceScenario(OneHopScenario):
    """A node that harvests what a reconfigurable intelligent surface (RIS) turns towards it.

    The N elements are half a wavelength square, face both ends, and lie in the far field. The input
    power is what would arrive without fading or phase errors, so it already holds the factor N². To
    see what more elements buy, give `surface.distance_m` and `source.power_dbm`, and sweep
    `surface.elements`. `outage.csv` also has `mean_harvested_w`.
    """

    receiver_section = "surface"
    writes = "harvest"

    system: Literal["surface"] = "surface"
    surface: SurfaceSection = SurfaceSection()

    def _caught_db(self) -> float:
        """The share of the source's EIRP that falls on the surface."""
        keys = self.surface
        loss_db = free_space_loss_db(keys.source_distance_m, self.frequency_hz)
        return float(to_db(keys.elements)) + _ELEMENT_DBI - loss_db

    @model_validator(mode="after")
    def _is_in_the_far_field(self) -> Self:
        try:
            caught_db = self._caught_db()
        except INPUT_ERRORS as error:
            raise KeyProblem("surface.source_distance_m", f"is too short: {error}") from None
        if caught_db > -3:
            cause = "is too short: so large a surface would catch over half of the source's power"
            raise KeyProblem("surface.source_distance_m", cause)
        return self

    @property
    def _gains_db(self) -> float:
        sent_db = (
            float(to_db(self.surface.elements)) + _ELEMENT_DBI - self.surface.reflection_loss_db
        )
        return super()._gains_db + self._caught_db() + sent_db

    def first_hop_keys(self) -> list[str]:
        return [
            *super().first_hop_keys(),
            "surface.source_distance_m",
            "surface.reflection_loss_db",
        ]

    def range_assumption(self) -> str:
        return (
            f"{super().range_assumption()} They are from the surface, which faces the source "
            f"across {self.surface.source_distance_m:g} m of free space. Its elements are half a "
            "wavelength square."
        )

    def build_model(self, sampling: Sampling) -> SurfaceOutage:
        keys, shape = self.surface, (self.surface.elements,)
        own: dict[str, Any] = {}
        if keys.phase_bits is not None or keys.phase_noise_deg:
            own["errors"] = Gains(PhaseError(keys.phase_bits, keys.phase_noise_deg), shape)
        if keys.direct_loss_db is not None:
            own |= {"direct": Gains(RAYLEIGH), "direct_gain": 10 ** (-keys.direct_loss_db / 10)}
        incoming, outgoing = (
            keys.gains(law, shape) for law in (keys.incoming_law(), self.hop().law)
        )
        system = System(
            margins, incoming=incoming, outgoing=outgoing, needed_w=keys.needed_w, **own
        )
        return SurfaceOutage(system, sampling, keys)

    def describe(self) -> str:
        return f"A {self.surface.elements}-element reflecting surface's node"

    def system_assumptions(self) -> Iterator[str]:
        keys = self.surface
        yield f"The node has no store, and needs {quantity(keys.needed_w, 'W')} in every block."
        yield "The surface knows the channels, turns each path into phase, and draws no power."
        if keys.phase_bits is not None:
            yield "An element's rounding error is uniform over its step, and new in every block."
        yield "Shadowing and blockage act on the way from the surface, on all its elements alike."


SCENARIO = SurfaceScenario
