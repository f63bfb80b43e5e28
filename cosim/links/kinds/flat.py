"""One carrier over flat fading."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from cosim.links.interference import InterferenceSection
from cosim.links.keys import LinkFile, Modulation, Setup
from cosim.links.sections import (
    FADED,
    AmplifierSection,
    Correlation,
    FadingSection,
    MimoSection,
    PulseSection,
)
from cosim.runner import Runner
from cosim.scenarios.reading import KeyProblem
from cosim.scenarios.values import Positive
from link.simulation.flat import FlatLink
from link.waveforms.modems import Modem

_TRACE_SYMBOLS = 1024


class FlatChannel(FadingSection):
    """Flat fading, with perfect CSI at the receiver. A key of one model implies that model."""

    only_with: ClassVar = FadingSection.only_with | dict.fromkeys(
        ("doppler_per_symbol", "tx_correlation", "rx_correlation"), FADED
    )

    doppler_per_symbol: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The maximum Doppler shift times the symbol period. At 0 a gain holds over its block."""
    tx_correlation: Correlation = 0.0
    """The correlation of neighbouring transmit antennas."""
    rx_correlation: Correlation = 0.0
    """The correlation of neighbouring receive antennas."""

    @model_validator(mode="before")
    @classmethod
    def _doppler_needs_a_trace(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("doppler_per_symbol"):
            return {"block_symbols": _TRACE_SYMBOLS, **data}
        return data


class FlatFile(LinkFile):
    """An uncoded single carrier over flat fading, which `link.FlatLink` simulates.

    This is the kind of a link whose keys imply no other. With Alamouti's code, the two antennas
    share the energy of a bit.
    """

    title = "Single carrier"
    ebn0_definition = (
        "Eb is the mean energy that one data bit brings to one receive antenna, over the fading "
        "and before any amplifier compresses it. N0 is the noise density at that antenna."
    )
    shorthands: ClassVar = {name: f"mimo.{name}" for name in MimoSection.model_fields}
    path_keys = ("interference.recording",)

    modulation: Modulation = "qpsk"
    """The constellation: one of `link.MODULATIONS`, such as ``"16qam"``."""
    symbol_rate_hz: Positive | None = None
    """The symbol rate, which relates the link to recordings. Without it, none is resampled."""
    channel: FlatChannel = FlatChannel()
    mimo: MimoSection = MimoSection()
    pulse: PulseSection = PulseSection()
    amplifier: AmplifierSection = AmplifierSection()
    interference: InterferenceSection = InterferenceSection()

    @model_validator(mode="after")
    def _antennas_fit_the_channel(self) -> Self:
        self.mimo.check_correlation(self.channel)
        streams = 1 if self.mimo.detector == "alamouti" else self.mimo.tx_antennas
        if streams > 1 and self.channel.model == "awgn":
            problem = f'is "awgn", in which {streams} streams cannot be told apart: choose a fading'
            raise KeyProblem("channel.model", problem)
        return self

    @property
    def sample_rate_hz(self) -> float | None:
        pulse = self.pulse.pulse()
        return self.symbol_rate_hz and self.symbol_rate_hz * (
            pulse.samples_per_symbol if pulse else 1
        )

    def build(self, runner: Runner) -> Setup:
        channel, pulse = self.channel, self.pulse.pulse()
        interference, files = self.interference.load(self.sample_rate_hz, pulse)
        return Setup(
            lambda ebn0_db: FlatLink(
                modem=Modem(self.modulation),
                ebn0_db=ebn0_db,
                fading=channel.fading(),
                **dict(self.mimo),
                block_symbols=channel.block_symbols,
                doppler_per_symbol=channel.doppler_per_symbol,
                tx_correlation=channel.tx_correlation,
                rx_correlation=channel.rx_correlation,
                pulse=pulse,
                amplifier=self.amplifier.amplifier(),
                interference=interference,
            ),
            files,
        )


KIND = FlatFile
