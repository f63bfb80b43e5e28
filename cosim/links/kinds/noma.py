"""A far and a near user on one carrier, or in turns at the same rates and power."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cosim.errors import INPUT_ERRORS
from cosim.links.keys import AnyCase, Decibels, LinkFile, Modulation, Setup
from cosim.links.sections import Antennas, FadingSection
from cosim.runner import Runner
from cosim.scenarios.reading import KeyProblem, Section
from link.simulation.noma import AccessComparison, NomaLink
from link.waveforms.modems import Modem
from link.waveforms.noma import Superposition


class NomaSection(Section):
    """The two users. These keys need no table name in ``--set``."""

    near_modulation: Modulation | None = None
    """The near user's constellation. By default it is the far user's, `modulation`."""
    far_power_share: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """The far user's share of the transmit power."""
    near_gain_db: Decibels = 10.0
    """How much more power the near user receives."""
    rx_antennas: Antennas = 1
    """Each user selects the best of this many antennas."""
    access: Annotated[Literal["noma", "orthogonal", "both"], AnyCase] = "noma"
    """Superposition with SIC, time division at the same power and rates, or both side by side."""


class NomaFile(LinkFile):
    """A downlink to a far and a near user, which `link.NomaLink` simulates.

    Any key of ``[noma]`` implies this kind.
    """

    title = "NOMA"
    ebn0_definition = (
        "Eb is the mean energy of a whole symbol at one antenna of the far user, divided by the "
        "bits that it carries for both users. N0 is the noise density there. The near user gets "
        "near_gain_db more. Orthogonal access sends the same power and bits, so it has the same Eb."
    )
    selected_by = ("noma",)
    shorthands: ClassVar = {name: f"noma.{name}" for name in NomaSection.model_fields}

    modulation: Modulation = "qpsk"
    """The far user's constellation, one of `link.MODULATIONS`."""
    channel: FadingSection = FadingSection()
    noma: NomaSection = NomaSection()

    @model_validator(mode="after")
    def _baseline_exists(self) -> Self:
        try:
            if self.noma.access != "noma":
                self.superposition().orthogonal_modems()
        except INPUT_ERRORS as error:
            raise KeyProblem("noma.access", f"cannot be used: {error}") from None
        return self

    def superposition(self) -> Superposition:
        near = self.noma.near_modulation or self.modulation
        return Superposition(Modem(self.modulation), Modem(near), self.noma.far_power_share)

    def build(self, runner: Runner) -> Setup:
        def link_at(ebn0_db: float) -> Any:
            link = NomaLink(
                superposition=self.superposition(),
                ebn0_db=ebn0_db,
                near_gain_db=self.noma.near_gain_db,
                fading=self.channel.fading(),
                rx_antennas=self.noma.rx_antennas,
                block_symbols=self.channel.block_symbols,
                orthogonal=self.noma.access == "orthogonal",
            )
            return AccessComparison(link) if self.noma.access == "both" else link

        superposed = self.noma.access != "orthogonal"
        return Setup(link_at, warnings=overlap_warning(self.superposition()) if superposed else ())


def overlap_warning(superposition: Superposition) -> tuple[str, ...]:
    """Says so if the near user's symbols push the far user's over a decision boundary."""
    far, near = (np.arange(len(m.points)) for m in (superposition.far, superposition.near))
    if np.all(superposition.decide_far(superposition.map(far[:, None], near)) == far[:, None]):
        return ()
    return (
        f"At far_power_share = {superposition.far_power_share:g} the constellations overlap, "
        "so errors remain even without noise: give the far user more of the power.",
    )


KIND = NomaFile
