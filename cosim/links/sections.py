"""Tables of keys that several kinds of link share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from cosim.errors import InputError
from cosim.links.keys import AnyCase, AsList, Choice, Decibels
from cosim.scenarios.fading import ALWAYS_CLEAR, NLOS_KEYS, ChannelKeys, NakagamiM
from cosim.scenarios.reading import KeyProblem, Section
from cosim.scenarios.values import Positive
from link.channels.amplifier import Rapp
from link.channels.multipath import PROFILES, DelayProfile
from link.channels.profiles import TDL_PATHS
from link.fading.law import Fading
from link.fading.nakagami import Nakagami
from link.fading.rician import RAYLEIGH, Rician
from link.receivers.detectors import check_detector
from link.waveforms.pulses import RootRaisedCosine

Antennas = Annotated[int, Field(ge=1, le=8)]
Correlation = Annotated[float, Field(ge=-1, le=1)]
BlockSymbols = Annotated[int, Field(ge=1, le=2**16)]
MAX_PATHS = 256
FlatModel = Literal["awgn", "rayleigh", "rician", "nakagami", "measured"]
FLAT_CHANNELS: tuple[str, ...] = get_args(FlatModel)
FADED = FLAT_CHANNELS[1:]


class FadingSection(Choice, ChannelKeys):
    """Flat fading, with perfect CSI at the receiver. A key of one model implies that model."""

    only_with: ClassVar = {
        "rician_k": ("rician",),
        "nakagami_m": ("nakagami",),
        **dict.fromkeys(("gains_table", "gains_columns", "gains_rows"), ("measured",)),
        **dict.fromkeys(("block_symbols", "shadowing_db", "los_probability", *NLOS_KEYS), FADED),
    }
    implied_by: ClassVar = {
        "rician_k": "rician",
        "nakagami_m": "nakagami",
        "gains_table": "measured",
    }

    model: Annotated[FlatModel, AnyCase] = "awgn"
    """The fading law. ``"measured"`` takes its gains from `gains_table`."""
    rician_k: Annotated[float, Field(ge=0, le=1e4)] = 10.0
    """The Rician K-factor, as a ratio."""
    nakagami_m: NakagamiM = 2.0
    """The shape parameter of Nakagami fading, where 1 is Rayleigh."""
    block_symbols: BlockSymbols = 1
    """The coherence time of block fading, in symbols. Shadowing and blockage are also drawn for
    each block. With `doppler_per_symbol` it is the length of a trace, 1024 by default.
    """

    def idle_keys(self) -> dict[str, str]:
        idle = dict.fromkeys(NLOS_KEYS * (self.los_probability == 1), ALWAYS_CLEAR)
        return super().idle_keys() | idle

    @model_validator(mode="after")
    def _has_its_table(self) -> Self:
        if self.model == "measured" and self.gains_table is None:
            raise KeyProblem("model", '= "measured" needs channel.gains_table')
        return self

    def fading(self) -> Fading | None:
        laws: dict[str, Fading] = {
            "rayleigh": RAYLEIGH,
            "rician": Rician(self.rician_k),
            "nakagami": Nakagami(self.nakagami_m),
        }
        clear = self.measured() or laws.get(self.model)
        return clear and self.around(clear)


class ProfileSection(Choice):
    """`[channel]` for a tapped delay line. Put `channel.taps` in the kind's `path_keys`."""

    only_with: ClassVar = {
        "delay_spread_s": tuple(TDL_PATHS),
        **dict.fromkeys(("taps", "delays_s", "powers_db", "los_power_db"), ("taps",)),
        **dict.fromkeys(("taps_columns", "taps_rows"), ("taps",)),
    }
    implied_by: ClassVar = dict.fromkeys(("taps", "delays_s", "powers_db"), "taps")
    models: ClassVar[tuple[str, ...]] = (*PROFILES, "taps")

    model: Annotated[str, AnyCase] = "tdl-a"
    """``"tdl-a"`` to ``"tdl-e"`` (3GPP TR 38.901), ``"epa"``, ``"eva"`` or ``"etu"`` (TS 36.104),
    ``"rayleigh"`` (one path), ``"awgn"``, or ``"taps"`` for your own paths.
    """
    delay_spread_s: Annotated[float, Field(gt=0, le=1)] = 300e-9
    """The RMS delay spread of a TDL profile."""
    taps: str | None = None
    """A table of up to 256 Rayleigh paths, with the units in its headers: `delay_ns` (or s, ms,
    µs), and `power_db` or `power_linear`. The powers are scaled to a sum of 1.
    """
    taps_columns: dict[str, str | int | list[str | int]] | None = None
    """Which columns of that table hold the delay and the power, where its headers do not say."""
    taps_rows: dict[str, str | float] | None = None
    """Which rows of that table to use, as a value for each named column."""
    delays_s: Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], AsList] = ()
    """The delays of your own Rayleigh paths, in place of `taps`."""
    powers_db: Annotated[tuple[Annotated[float, Field(ge=-300, le=300)], ...], AsList] = ()
    """The relative power of each of `delays_s`."""
    los_power_db: Annotated[float, Field(ge=-300, le=300)] | None = None
    """The power of a line of sight, on the scale of your paths. Without it there is none."""

    @classmethod
    def displaced_by(cls, changes: Mapping[str, object]) -> list[str]:
        if "model" in changes or not changes.keys() & cls.implied_by.keys():
            return super().displaced_by(changes)
        rivals = (
            ["delays_s", "powers_db"]
            if "taps" in changes
            else ["taps", "taps_columns", "taps_rows"]
        )
        return ["model", *rivals, *cls.unused_keys("taps")]

    @field_validator("model")
    @classmethod
    def _known_model(cls, model: str) -> str:
        if model not in cls.models:
            raise InputError(f"must be one of {', '.join(cls.models)}, got {model[:60]!r}")
        return model

    @model_validator(mode="after")
    def _one_source_of_taps(self) -> Self:
        if self.model == "taps" and (self.taps is None) != bool(self.delays_s or self.powers_db):
            raise KeyProblem(
                "taps", "or else delays_s with powers_db must give the paths: give one"
            )
        if len(self.delays_s) != len(self.powers_db):
            counts = f"{len(self.powers_db)} for {len(self.delays_s)}"
            raise KeyProblem("powers_db", f"must have a power for each of delays_s, got {counts}")
        if len(self.delays_s) > MAX_PATHS:
            raise KeyProblem("delays_s", f"has more than the limit of {MAX_PATHS} paths")
        return self

    def profile(self) -> DelayProfile:
        if self.model != "taps":
            spread_s = self.delay_spread_s if self.model in TDL_PATHS else None
            return DelayProfile.standard(self.model, spread_s)
        if self.taps is None:
            return DelayProfile(self.delays_s, self.powers_db, self.los_power_db)
        from cosim.links.taps import read_taps

        paths = read_taps(Path(self.taps), MAX_PATHS, self.taps_columns, self.taps_rows)
        return DelayProfile(*paths, self.los_power_db)


class MimoSection(Section):
    """The antennas and the detector. These keys need no table name in ``--set``."""

    tx_antennas: Antennas = 1
    """The transmit antennas. Each sends its own stream, except with ``"alamouti"``, which sets 2.
    """
    rx_antennas: Antennas = 1
    """The receive antennas."""
    detector: Annotated[str, AnyCase] = "lmmse"
    """``"lmmse"``, ``"zf"``, ``"ml"``, ``"mrc"``, ``"selection"`` or ``"alamouti"``."""

    @model_validator(mode="before")
    @classmethod
    def _alamouti_has_two_senders(cls, data: object) -> object:
        if isinstance(data, Mapping) and str(data.get("detector")).lower() == "alamouti":
            return {"tx_antennas": 2, **data}
        return data

    @model_validator(mode="after")
    def _detector_fits(self) -> Self:
        check_detector(self.detector, self.tx_antennas, self.rx_antennas)
        return self

    def check_correlation(self, channel: Section) -> None:
        """Refuse a correlation in `[channel]` at an end that has one antenna."""
        for end in ("tx", "rx"):
            if getattr(channel, f"{end}_correlation") and getattr(self, f"{end}_antennas") == 1:
                problem = f"has no effect with one antenna: set mimo.{end}_antennas"
                raise KeyProblem(f"channel.{end}_correlation", problem)


class PulseSection(Choice):
    """Pulse shaping and matched filtering; see `link.RootRaisedCosine`."""

    only_with: ClassVar = dict.fromkeys(("rolloff", "samples_per_symbol", "span_symbols"), ("rrc",))
    implied_by: ClassVar = dict.fromkeys(only_with, "rrc")

    model: Annotated[Literal["none", "rrc"], AnyCase] = "none"
    """A root-raised-cosine pulse, or none. Any other key of this table implies ``"rrc"``."""
    rolloff: Annotated[float, Field(ge=0, le=1)] = 0.35
    """The excess bandwidth."""
    samples_per_symbol: Annotated[int, Field(ge=1, le=64)] = 4
    """The oversampling factor, at least 1 plus the roll-off."""
    span_symbols: Annotated[int, Field(ge=1, le=1024)] = 16
    """The length at which the pulse is truncated."""

    @model_validator(mode="after")
    def _does_not_alias(self) -> Self:
        self.pulse()
        return self

    def pulse(self) -> RootRaisedCosine | None:
        if self.model == "none":
            return None
        return RootRaisedCosine(self.rolloff, self.samples_per_symbol, self.span_symbols)


class AmplifierSection(Choice):
    """The transmitter's power amplifier; see `link.Rapp`."""

    only_with: ClassVar = dict.fromkeys(("backoff_db", "smoothness"), ("rapp",))
    implied_by: ClassVar = dict.fromkeys(only_with, "rapp")

    model: Annotated[Literal["linear", "rapp"], AnyCase] = "linear"
    """The amplifier's law. Any other key of this table implies ``"rapp"``."""
    backoff_db: Decibels = 6.0
    """The input back-off: the saturation power over each antenna's mean power."""
    smoothness: Positive = 2.0
    """Rapp's exponent. A large one gives a hard limiter."""

    def amplifier(self) -> Rapp | None:
        return Rapp(self.backoff_db, self.smoothness) if self.model == "rapp" else None
