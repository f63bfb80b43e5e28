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
    """A channel with intersymbol interference. Its taps are a symbol apart, at unit energy."""

    only_with: ClassVar = {"response": ("custom",)}
    implied_by: ClassVar = {"response": "custom"}

    model: Annotated[str, AnyCase] = "proakis-b"
    """``"proakis-a"``, ``"proakis-b"``, ``"proakis-c"``, ``"complex-multipath"``, ``"awgn"``, or
    ``"custom"``, which `response` implies.
    """
    response: ComplexList = ()
    """Your own taps, on any scale, such as ``[0.3, "0.8-0.2j"]``."""
    distortion: ComplexList = ()
    """The coefficients of v², v³ and so on, which are added to the sample v after the echoes."""
    rician_k: Annotated[float, Field(ge=0, le=1e4)] | None = None
    """The K-factor with which each tap fades about its value. Without it the channel is fixed."""
    doppler_per_symbol: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The maximum Doppler shift of that fading, times the symbol period."""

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
    """The equaliser and its training.

    The keys from `taps` on are parameters of `learning.make_equaliser`, which gives their defaults.
    One that the named equaliser lacks is refused.
    """

    name: Annotated[str, AnyCase] = "mmse"
    """A name that `learning.make_equaliser` takes, or ``"informed"`` for Viterbi detection on the
    true channel. An equaliser that cannot find its training symbols in the noise guesses.
    """
    training_symbols: int = 5000
    """The known symbols to train on, from 32 to 200,000."""
    payload_symbols: int = 2000
    """The data symbols in a frame, on a fading channel. Each frame trains anew, which is slow for a
    neural network.
    """
    seed: Annotated[int, Field(ge=0)] | None = None
    """Fixes the training and, on a fixed channel, its block. Otherwise they follow ``--seed``."""
    taps: int | None = None
    """The length of the filter, or of a learned model's window."""
    feedback: int | Literal["all"] | None = None
    """The past decisions fed back. ``"all"`` means all that interfere."""
    step: float | None = None
    """The step size of LMS, NLMS or CMA."""
    forgetting: float | None = None
    """The forgetting factor of RLS."""
    passes: int | None = None
    """An adaptive filter's passes over the training block."""
    track: bool = False
    """Whether an adaptive filter keeps adapting to its own decisions."""
    max_branches: int | None = None
    """The size of a sequence detector's trellis."""
    refine: int | None = None
    """How often ``"neural-viterbi"`` corrects its branches from its own decisions."""
    hidden: int | Annotated[tuple[int, ...], AsList] | None = None
    """The units in each layer of the MLP, or the cells of the LSTM."""
    steps: int | None = None
    """The gradient steps of the MLP or LSTM."""
    learning_rate: float | None = None
    """The learning rate of those steps."""
    weight_decay: float | None = None
    """The weight decay of those steps."""
    centres: int | None = None
    """The Gaussian units of the RBF network or the SVM."""
    width: float | None = None
    """The standard deviation of those units, over that of the inputs."""
    penalty: float | None = None
    """The penalty on the squared weights of the RBF, SVM, FLANN or polynomial equaliser."""
    expansion: Annotated[str, AnyCase] | None = None
    """The FLANN's functions: ``"trigonometric"``, ``"legendre"`` or ``"chebyshev"``."""
    order: int | None = None
    """The number of those functions for each input."""
    degree: int | None = None
    """The degree of the polynomial equaliser."""
    spread: int | None = None
    """How many places apart the inputs in one of its products may be."""

    def parameters(self) -> dict[str, Any]:
        shared = {"name", "training_symbols", "payload_symbols"}
        given = self.model_dump(exclude=shared, exclude_defaults=True)
        return given | ({"feedback": True} if self.feedback == "all" else {})


class EqualisedStop(StopSection):
    """When the count at each point ends. ``bits`` needs no table name in ``--set``."""

    max_bits: Bits = 10**7


class EqualisedFile(LinkFile):
    """An uncoded single carrier through intersymbol interference, to a trained equaliser.

    ``--equaliser``, any key of ``[equaliser]``, or one of these channels implies this kind.
    """

    title = "Equalised single carrier"
    ebn0_definition = (
        "Eb is the mean energy of a data bit as received, echoes and distortion included. Training "
        "symbols are not charged. On a fixed channel, each point is one trained equaliser's rate."
    )
    selected_by = ("equaliser", "channel.response", "channel.distortion")
    selected_by_channels = tuple(ISI_TAPS)

    modulation: Modulation = "qpsk"
    """The constellation: one of `link.MODULATIONS`, such as ``"16qam"``."""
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
