"""Uncoded spatial modulation, with maximum-likelihood detection."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import model_validator

from cosim.links.keys import LinkFile, Modulation, Setup
from cosim.links.sections import Antennas, FadingSection
from cosim.runner import Runner
from cosim.scenarios.reading import KeyProblem, Section
from link.waveforms.modems import Modem

if TYPE_CHECKING:
    from link.codes.dvbs2 import Dvbs2Code


class SpatialSection(Section):
    """The antennas; see `link.SpatialModem`. These keys need no table name in ``--set``."""

    tx_antennas: Literal[1, 2, 4, 8] = 2
    """The transmit antennas. More than one makes Rayleigh fading the default channel."""
    rx_antennas: Antennas = 2
    """The receive antennas."""


class SpatialFile(LinkFile):
    """Uncoded spatial modulation, which `link.SpatialLink` simulates.

    Any key of ``[spatial]`` implies this kind, unless there is a ``[code]`` too.
    """

    title = "Spatial modulation"
    ebn0_definition = (
        "Eb is the mean energy that one data bit brings to one receive antenna, the bits of the "
        "antenna's number included. N0 is the noise density at that antenna."
    )
    selected_by: ClassVar[tuple[str, ...]] = ("spatial",)
    shorthands: ClassVar = {name: f"spatial.{name}" for name in SpatialSection.model_fields}

    modulation: Modulation = "qpsk"
    """The constellation: one of `link.MODULATIONS`, such as ``"16qam"``."""
    channel: FadingSection = FadingSection()
    spatial: SpatialSection = SpatialSection()

    @model_validator(mode="before")
    @classmethod
    def _antennas_imply_fading(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(channel := data.get("channel", {}), dict):
            table, default = data.get("spatial"), cls.model_fields["spatial"].default.tx_antennas
            senders = table.get("tx_antennas", default) if isinstance(table, dict) else default
            if senders != 1 and channel.keys() <= {"block_symbols"}:
                return data | {"channel": {"model": "rayleigh", **channel}}
        return data

    @model_validator(mode="after")
    def _antennas_need_fading(self) -> Self:
        if self.spatial.tx_antennas > 1 and self.channel.model == "awgn":
            problem = 'is "awgn", in which the antennas cannot be told apart: choose a fading'
            raise KeyProblem("channel.model", problem)
        return self

    def _code(self) -> "Dvbs2Code | None":
        return None

    def build(self, runner: Runner) -> Setup:
        from link.spatial.links import SpatialLink
        from link.spatial.modem import SpatialModem

        return Setup(
            lambda ebn0_db: SpatialLink(
                modem=SpatialModem(Modem(self.modulation), self.spatial.tx_antennas),
                ebn0_db=ebn0_db,
                fading=self.channel.fading(),
                rx_antennas=self.spatial.rx_antennas,
                block_symbols=self.channel.block_symbols,
                code=self._code(),
            )
        )


KIND = SpatialFile
