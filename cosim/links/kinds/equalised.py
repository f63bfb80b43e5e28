"""One carrier through intersymbol interference, with an equaliser."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cosim.errors import InputError
from cosim.links.keys import AnyCase, AsList, Bits, Choice, LinkFile, Modulation, Setup, StopSection
from cosim.links.sections import AmplifierSection, PulseSection
from cosim.runner import Runner
from cosim.scenarios.reading import KeyProblem, Section
from link.equalisers.channels import ISI_TAPS, IsiChannel
from link.simulation.theory import awgn_ber
from link.waveforms.modems import Modem

INFORMED = "informed"
_MODELS = (*ISI_TAPS, "awgn", "custom")


def _complex_numbers(value: Any) -> tuple[str, ...]:
    """Numbers such as 0.3 or "0.3-0.2j", kept as text as TOML and JSON have no complex type."""
    items = value.split(",") if isinstance(value, str) else value
    numbers = []
    for item in items if isinstance(items, list | tuple) else [items]:
        try:
            numbers.append(complex("".join(str(item).lower().replace("i", "j").split())))
        except ValueError:
            raise InputError(f'must be numbers like 0.3 or "0.3-0.2j", got {item!r:.60}') from None
    return tuple(str(number if number.imag else number.real).strip("()") for number in numbers)


ComplexList = Annotated[tuple[str, ...], BeforeValidator(_complex_numbers)]


class IsiSection(Choice):
    only_with: ClassVar = {"response": ("custom",)}
    implied_by: ClassVar = {"response": "custom"}

    model: Annotated[str, AnyCase] = "proakis-b"
    response: ComplexList = ()
    distortion: ComplexList = ()
    rician_k: Annotated[float, Field(ge=0, le=1e4)] | None = None
    doppler_per_symbol: Annotated[float, Field(ge=0, le=0.5)] = 0.0

    @classmethod
    def displaced_by(cls, changes: Mapping[str, Any]) -> list[str]:
        is_custom = "response" in changes and "model" not in changes
        return ["model"] if is_custom else super().displaced_by(changes)

    @field_validator("model")
    @classmethod
    def _known_model(cls, model: str) -> str:
        if model not in _MODELS:
            raise InputError(
                f"must be one of {', '.join(_MODELS)} with an equaliser, got {model[:60]!r}; "
                "channel.rician_k makes its taps fade"
            )
        return model

    @model_validator(mode="after")
    def _is_a_channel(self) -> Self:
        if self.model == "custom" and not self.response:
            raise KeyProblem("response", "must give the taps of a custom channel")
        self.channel()
        return self

    def channel(self, **transmitter: Any) -> IsiChannel:
        return IsiChannel(
            ISI_TAPS.get(self.model) or tuple(map(complex, self.response)) or (1,),
            distortion=tuple(map(complex, self.distortion)),
            rician_k=math.inf if self.rician_k is None else self.rician_k,
            doppler_per_symbol=self.doppler_per_symbol,
            **transmitter,
        )


class EqualiserSection(Section):
    """Keys after `payload_symbols` are the equaliser's own parameters."""

    name: Annotated[str, AnyCase] = "mmse"
    training_symbols: int = 5000
    payload_symbols: int = 2000
    seed: Annotated[int, Field(ge=0)] | None = None
    taps: int | None = None
    feedback: int | Literal["all"] | None = None
    step: float | None = None
    forgetting: float | None = None
    passes: int | None = None
    track: bool = False
    max_branches: int | None = None
    refine: int | None = None
    hidden: int | Annotated[tuple[int, ...], AsList] | None = None
    steps: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    centres: int | None = None
    width: float | None = None
    penalty: float | None = None
    expansion: Annotated[str, AnyCase] | None = None
    order: int | None = None
    degree: int | None = None
    spread: int | None = None

    def parameters(self) -> dict[str, Any]:
        shared = {"name", "training_symbols", "payload_symbols"}
        given = self.model_dump(exclude=shared, exclude_defaults=True)
        return given | ({"feedback": True} if self.feedback == "all" else {})


class EqualisedStop(StopSection):
    max_bits: Bits = 10**7


class EqualisedFile(LinkFile):
    title = "Equalised single carrier"
    ebn0_definition = (
        "Eb is the mean energy of a data bit as received, echoes and distortion included. Training "
        "symbols are not charged. On a fixed channel, each point is one trained equaliser's rate."
    )
    selected_by = ("equaliser", "channel.response", "channel.distortion")
    selected_by_channels = tuple(ISI_TAPS)

    modulation: Modulation = "qpsk"
    channel: IsiSection = IsiSection()
    pulse: PulseSection = PulseSection()
    amplifier: AmplifierSection = AmplifierSection()
    equaliser: EqualiserSection = EqualiserSection()
    stop: EqualisedStop = EqualisedStop()

    def build(self, runner: Runner) -> Setup:
        from cosim.links.equalised_link import EqualisedLink
        from learning.equalisers.factory import EQUALISERS, make_equaliser

        keys, modem, equaliser = self.equaliser, Modem(self.modulation), None
        if keys.name in EQUALISERS:
            equaliser = make_equaliser(keys.name, self.modulation, **keys.parameters())
        elif keys.name != INFORMED:
            names = ", ".join([*EQUALISERS, INFORMED])
            raise InputError(f"equaliser.name must be one of {names}, got {keys.name[:60]!r}")
        elif keys.parameters():
            raise InputError(f"{INFORMED} has no parameter {next(iter(keys.parameters()))!r}")
        channel = self.channel.channel(
            pulse=self.pulse.pulse(), amplifier=self.amplifier.amplifier()
        )
        if "payload_symbols" in keys.model_fields_set and not channel.fades:
            raise InputError("equaliser.payload_symbols has no effect without channel.rician_k")
        return Setup(
            lambda ebn0_db: EqualisedLink(
                modem=modem,
                ebn0_db=ebn0_db,
                channel=channel,
                equaliser=equaliser,
                training_symbols=keys.training_symbols,
                payload_symbols=keys.payload_symbols,
                training_seed=keys.seed,
            ),
            columns_at=lambda ebn0_db: {
                "equaliser": keys.name,
                "ber_awgn": float(awgn_ber(modem, modem.bits_per_symbol * 10 ** (ebn0_db / 10))),
            },
        )


KIND = EqualisedFile
