"""MIMO-OFDM over a tapped delay line."""

import math
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from cosim.errors import INPUT_ERRORS
from cosim.links.interference import InterferenceSection
from cosim.links.keys import AnyCase, AsList, LinkFile, Modulation, Setup
from cosim.links.sections import AmplifierSection, Correlation, MimoSection, ProfileSection
from cosim.runner import Runner
from cosim.scenarios.reading import KeyProblem, Section
from cosim.scenarios.values import Positive
from link.channels.multipath import DelayProfile, Multipath
from link.noise import noise_variance_at
from link.simulation.ofdm import OfdmLink
from link.waveforms.modems import Modem
from link.waveforms.ofdm import OfdmGrid

_ONE_PATH = {
    "awgn": DelayProfile((0,), (-300,), los_power_db=0),
    "rayleigh": DelayProfile((0,), (0,)),
}
Count = Annotated[int, Field(ge=0, le=2**15)]


class OfdmChannel(ProfileSection):
    """The multipath channel, drawn anew for each frame. A key of one model implies that model."""

    models: ClassVar = (*ProfileSection.models, *_ONE_PATH)
    only_with: ClassVar = ProfileSection.only_with | dict.fromkeys(
        ("doppler_hz", "tx_correlation", "rx_correlation"), (*ProfileSection.models, "rayleigh")
    )

    doppler_hz: Annotated[float, Field(ge=0)] = 0.0
    """The maximum Doppler shift. At 0 the channel is constant over a frame."""
    tx_correlation: Correlation = 0.0
    """The correlation of neighbouring transmit antennas."""
    rx_correlation: Correlation = 0.0
    """The correlation of neighbouring receive antennas."""

    def multipath(self) -> Multipath:
        return Multipath(
            _ONE_PATH.get(self.model) or self.profile(),
            self.doppler_hz,
            rx_correlation=self.rx_correlation,
            tx_correlation=self.tx_correlation,
        )


class OfdmSection(Section):
    """The frame (`link.OfdmGrid`) and receiver. These keys need no table name in ``--set``."""

    fft_size: Annotated[Count, Field(ge=1)] = 256
    """The number of subcarriers, guards included."""
    prefix: Count = 30
    """The length of the cyclic prefix, in samples."""
    symbols: Annotated[Count, Field(ge=1)] = 10
    """The OFDM symbols in a frame."""
    spacing_hz: Positive = 15e3
    """The subcarrier spacing."""
    pilot_symbols: Annotated[tuple[Count, ...], AsList] = (2, 7)
    """The symbols that carry pilots, counted from 0."""
    pilot_spacing: Annotated[Count, Field(ge=1)] | None = None
    """The subcarriers between one antenna's pilots. By default, the number of transmit antennas."""
    guards: Annotated[tuple[Count, Count], AsList] = (0, 0)
    """The empty subcarriers at the lower and the upper edge."""
    dc_null: bool = False
    """Leave the centre subcarrier empty."""
    pattern: tuple[tuple[Annotated[int, Field(ge=-2, le=7)], ...], ...] | None = None
    """Any layout, in place of the previous four keys. It has a row for each symbol, whose entries
    are an antenna's number for its pilot, -1 for data, or -2 for nothing.
    """
    estimator: Annotated[Literal["ls", "lmmse", "perfect"], AnyCase] = "ls"
    """How the receiver gets its CSI: `link.LeastSquares`, `link.Lmmse`, or perfectly."""
    domain: Annotated[Literal["frequency", "time"], AnyCase] = "frequency"
    """Where the channel is applied. Only ``"time"`` has the interference that Doppler and echoes
    beyond the prefix cause; a warning says when that matters.
    """

    @model_validator(mode="after")
    def _pattern_stands_alone(self) -> Self:
        if self.pattern is None:
            return self
        for key in ("pilot_symbols", "pilot_spacing", "guards", "dc_null"):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise KeyProblem(key, "has no effect beside pattern: remove one")
        if [len(row) for row in self.pattern] != [self.fft_size] * self.symbols:
            shape = f"symbols = {self.symbols} rows of fft_size = {self.fft_size} numbers"
            raise KeyProblem("pattern", f"must have {shape}")
        return self

    def grid(self, antennas: int) -> OfdmGrid:
        return OfdmGrid(antennas=antennas, **self.model_dump(exclude={"estimator", "domain"}))


class OfdmFile(LinkFile):
    """Uncoded MIMO-OFDM over multipath, which `link.OfdmLink` simulates.

    An ``[ofdm]`` table or a multipath channel implies this kind.
    """

    title = "OFDM"
    ebn0_definition = (
        "Eb is the mean energy that one data bit brings to one receive antenna on its subcarrier, "
        "over the fading and before any amplifier compresses it. The energy of prefix and pilots "
        "is not charged. N0 is the noise density at that antenna."
    )
    selected_by = ("ofdm",)
    selected_by_channels = ProfileSection.models
    shorthands: ClassVar = {
        **{name: f"mimo.{name}" for name in MimoSection.model_fields},
        **{name: f"ofdm.{name}" for name in OfdmSection.model_fields},
    }
    path_keys = ("channel.taps", "interference.recording")

    modulation: Modulation = "qpsk"
    """The constellation: one of `link.MODULATIONS`, such as ``"16qam"``."""
    channel: OfdmChannel = OfdmChannel()
    ofdm: OfdmSection = OfdmSection()
    mimo: MimoSection = MimoSection()
    amplifier: AmplifierSection = AmplifierSection()
    interference: InterferenceSection = InterferenceSection()

    @model_validator(mode="after")
    def _antennas_fit(self) -> Self:
        self.mimo.check_correlation(self.channel)
        try:
            self.ofdm.grid(self.mimo.tx_antennas)
        except INPUT_ERRORS as error:
            raise KeyProblem("ofdm", f"is wrong: {error}") from None
        return self

    @property
    def sample_rate_hz(self) -> float:
        return self.ofdm.fft_size * self.ofdm.spacing_hz

    def build(self, runner: Runner) -> Setup:
        grid, channel = self.ofdm.grid(self.mimo.tx_antennas), self.channel.multipath()
        interference, files = self.interference.load(grid.sample_rate_hz)

        def link_at(ebn0_db: float) -> OfdmLink:
            return OfdmLink(
                modem=Modem(self.modulation),
                ebn0_db=ebn0_db,
                channel=channel,
                grid=grid,
                rx_antennas=self.mimo.rx_antennas,
                detector=self.mimo.detector,
                estimator=self.ofdm.estimator,
                domain=self.ofdm.domain,
                amplifier=self.amplifier.amplifier(),
                interference=interference,
            )

        overhead_db = link_at(0).overhead_db

        def columns_at(ebn0_db: float) -> dict[str, Any]:
            return {"ebn0_with_overhead_db": ebn0_db + overhead_db}

        taps = (Path(self.channel.taps),) if self.channel.taps else ()
        return Setup(link_at, taps + files, self._warnings(grid, channel), columns_at)

    def _warnings(self, grid: OfdmGrid, channel: Multipath) -> tuple[str, ...]:
        """What one gain an element leaves out, where it comes to more than 5 % of the noise."""
        if self.ofdm.domain == "time":
            return ()
        noise = noise_variance_at(max(self.points()), Modem(self.modulation).bits_per_symbol)
        delays_s, amplitudes = channel.profile.paths
        late = ((delays_s * grid.sample_rate_hz - grid.prefix) / grid.fft_size).clip(0, 1)
        leaks = {
            "Echoes outlast the prefix": amplitudes**2 @ (late * (2 - late)),
            "Doppler spreads the subcarriers": (math.pi * channel.doppler_hz / grid.spacing_hz) ** 2
            / 6,
        }
        return tuple(
            f"{cause}, which adds interference at {10 * math.log10(min(leak, 1)):.0f} dB. The "
            'frequency domain leaves that out: set ofdm.domain = "time".'
            for cause, leak in leaks.items()
            if leak * self.mimo.tx_antennas > 0.05 * noise
        )


KIND = OfdmFile
