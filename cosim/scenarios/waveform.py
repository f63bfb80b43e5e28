"""The `[waveform]` section of a scenario: the signal that the harvester receives."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cosim.scenarios.reading import KeyProblem, Section, Settings, anchored
from cosim.scenarios.values import PathText, any_case

Kind = Literal["tone", "two-tone", "multisine", "ofdm", "single-carrier", "spatial", "recording"]
_DATA_KEYS = ("bandwidth_hz", "modulation", "seed")
KIND_KEYS = {
    "tone": (),
    "two-tone": ("bandwidth_hz",),
    "multisine": ("bandwidth_hz", "tones", "phases", "seed"),
    "ofdm": (*_DATA_KEYS, "subcarriers"),
    "single-carrier": (*_DATA_KEYS, "roll_off"),
    "spatial": (*_DATA_KEYS, "roll_off", "antennas"),
    "recording": ("recording",),
}


class WaveformSection(Section):
    """The signal that the harvester receives.

    It changes the harvester's curve only: the fading stays flat, and the receivers' thresholds stay
    as they are. The converter is set for the waveform's best load at the design power, and its
    input capacitor is part of the output filter; a converter given as an efficiency has an infinite
    one. A linear harvester is indifferent to the waveform. A logistic one, or a table with one
    load, describes only an unmodulated carrier and is refused.
    """

    kind: Annotated[Kind, BeforeValidator(any_case)] = "tone"
    """The modulation. `"tone"` is an unmodulated carrier. In `"spatial"`, for spatial modulation,
    each symbol has its antenna's Rayleigh gain, drawn for 128 blocks of equal mean power. `waveform
    = "ofdm"` is short for `waveform.kind = "ofdm"`.
    """
    bandwidth_hz: Annotated[float, Field(ge=1e-3, le=1e11)] | None = None
    """The span from the lowest frequency to the highest. By default the link's, or else 1 MHz."""
    tones: Annotated[int, Field(ge=2, le=1024)] = 8
    """The number of a multisine's equal, evenly spaced tones."""
    phases: Annotated[Literal["aligned", "random", "schroeder"], BeforeValidator(any_case)] = (
        "aligned"
    )
    """A multisine's phases. `"aligned"` gives the highest PAPR, and `"schroeder"` a low one."""
    subcarriers: Annotated[int, Field(ge=2, le=8192)] = 64
    """The number of OFDM subcarriers."""
    modulation: Annotated[str, BeforeValidator(any_case)] = "qpsk"
    """The constellation of an OFDM, single-carrier or spatial signal."""
    roll_off: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The roll-off of the root-raised-cosine pulse of a single-carrier or spatial signal."""
    antennas: Annotated[int, Field(ge=2, le=256)] = 4
    """The number of transmit antennas in spatial modulation."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Seeds the data symbols, or a multisine's random phases."""
    recording: PathText | None = None
    """A SigMF file of one complex channel with its sample rate, centred on the carrier."""

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        return {} if given.get("recording") is None else {"kind": "recording"}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.kind == "recording" and self.recording is None:
            raise KeyProblem("kind", '= "recording" needs waveform.recording, a SigMF file')
        return self

    def idle_keys(self) -> dict[str, str]:
        idle = type(self).model_fields.keys() - {"kind", *KIND_KEYS[self.kind]}
        return dict.fromkeys(sorted(idle), f'with kind = "{self.kind}"')


def anchor_waveform(settings: Settings, folder: Path) -> None:
    """Read `waveform = "ofdm"` as its kind, and a recording's path from `folder`."""
    if isinstance(settings.get(("waveform",)), str):
        settings["waveform", "kind"] = settings.pop(("waveform",))
    if isinstance(name := settings.get(("waveform", "recording")), str | Path):
        settings["waveform", "recording"] = str(anchored(name, folder))
