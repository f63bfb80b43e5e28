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
    kind: Annotated[Kind, BeforeValidator(any_case)] = "tone"
    bandwidth_hz: Annotated[float, Field(ge=1e-3, le=1e11)] | None = None
    """From the lowest frequency to the highest. By default the link's, or else 1 MHz."""
    tones: Annotated[int, Field(ge=2, le=1024)] = 8
    phases: Annotated[Literal["aligned", "random", "schroeder"], BeforeValidator(any_case)] = (
        "aligned"
    )
    subcarriers: Annotated[int, Field(ge=2, le=8192)] = 64
    modulation: Annotated[str, BeforeValidator(any_case)] = "qpsk"
    roll_off: Annotated[float, Field(ge=0, le=1)] = 0.25
    antennas: Annotated[int, Field(ge=2, le=256)] = 4
    seed: Annotated[int, Field(ge=0)] = 0
    recording: PathText | None = None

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
