"""A DVB-S2 code behind an interleaver, from one antenna or by spatial modulation."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from cosim.links.keys import Points, SweepSection
from cosim.links.kinds.spatial import SpatialFile, SpatialSection
from cosim.links.sections import Antennas
from cosim.scenarios.reading import Section

if TYPE_CHECKING:
    from link.codes.dvbs2 import Dvbs2Code


class CodeSection(Section):
    """The code; see `link.Dvbs2Code`."""

    rate: str | float = "1/2"
    """The standard's name for the code rate, such as ``"3/4"``, or that number."""
    frame_bits: Literal[64800, 16200] = 64800
    """The length of a normal or a short frame."""
    iterations: Annotated[int, Field(ge=1, le=10_000)] = 50
    """The most iterations of the layered LDPC decoder."""
    bch: bool = True
    """Whether the outer BCH code is used."""

    @model_validator(mode="after")
    def _is_in_the_standard(self) -> Self:
        # The default table is made for every link file, which need not wait for the decoder.
        if self.model_fields_set:
            self.code()
        return self

    def code(self) -> "Dvbs2Code":
        from link.codes.dvbs2 import Dvbs2Code

        return Dvbs2Code(**dict(self))


class OneAntenna(SpatialSection):
    """The antennas. With several at the transmitter, the link uses spatial modulation."""

    tx_antennas: Literal[1, 2, 4, 8] = 1
    rx_antennas: Antennas = 1


class FineSweep(SweepSection):
    """The points at which errors are counted."""

    ebn0_db: Points = tuple(step / 2 for step in range(13))


class CodedFile(SpatialFile):
    """An interleaved DVB-S2 code, which `link.SpatialLink` simulates.

    Any key of ``[code]`` implies this kind. Each frame is one trial of the count, and starts a new
    fading block.
    """

    title = "DVB-S2 code"
    ebn0_definition = (
        "Eb is the mean energy that one message bit brings to one receive antenna, with its share "
        "of the BCH and LDPC parity. N0 is the noise density at that antenna."
    )
    selected_by = ("code",)
    shorthands: ClassVar = SpatialFile.shorthands | {"code": "code.rate"}

    sweep: FineSweep = FineSweep()
    spatial: OneAntenna = OneAntenna()
    code: CodeSection = CodeSection()

    def _code(self) -> "Dvbs2Code":
        return self.code.code()


KIND = CodedFile
