"""The `[harvester]` section of a scenario."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

import netlists
from cosim.converters import kinds
from cosim.converters.kinds import TABLE_SUFFIXES
from cosim.converters.kinds import names_a_file as names_a_file
from cosim.errors import INPUT_ERRORS, InputError
from cosim.harvesters.formulas import LogisticHarvester
from cosim.scenarios.reading import Settings, anchored
from cosim.scenarios.sections import Alternatives, Key, KeyProblem, Section
from cosim.scenarios.values import Efficiency, PathText, Positive, Share, any_case

_ANTENNA_KEYS = ("antenna_dc", "antenna_harmonics")
_TRACKERS = ("tracking", "voc_share", "hold_v")
SYSTEM_CHOSEN_KEYS = ("circuit", "converter")
"""A system may have defaults of its own for these."""
MODEL_KEYS = {
    "circuit": (
        *("circuit", "subckt", "ports", "parameters", "converter", "load_ohm", *kinds.SETTINGS),
        *("design_input_dbm", "tracking", "engine", "temperature_c", "source_ohm", "antenna"),
        *_ANTENNA_KEYS,
    ),
    "table": ("table", "table_columns", "table_rows", "load_ohm", "hold_v", "settle_s"),
    "linear": ("efficiency", "settle_s"),
    "logistic": ("saturation_w", "knee_w", "steepness_per_w", "settle_s"),
}
_REQUIRED_KEYS = {
    "table": ("table",),
    "linear": ("efficiency",),
    "logistic": ("saturation_w", "knee_w", "steepness_per_w"),
}
Termination = Literal["open", "short"] | Annotated[float, Field(ge=0)]


class HarvesterSection(Section):
    alternatives = (Alternatives("antenna", "source_ohm", "the source's impedance"),)

    model: Literal["circuit", "table", "linear", "logistic"] = "circuit"

    circuit: PathText = "tg-dickson"
    subckt: str | None = None
    ports: tuple[str, ...] | None = None
    parameters: dict[str, float] = Field(default_factory=dict)
    converter: float | str | None = "boost"
    """A built-in converter's or a charger's name, an efficiency or a file; None for a resistor."""
    converter_columns: dict[str, str | int | list[str | int]] = Field(default_factory=dict)
    converter_rows: dict[str, str | float] = Field(default_factory=dict)
    load_ohm: Positive | None = None
    output_v: Positive = kinds.OUTPUT_V
    inductor_h: Positive = 100e-6
    controller_w: Annotated[float, Field(ge=0)] | None = None
    voc_share: Share | None = None
    hold_v: Positive | None = None
    limit_v: Positive | None = None
    design_input_dbm: Annotated[float, Field(ge=-60, le=30)] = -12.0
    tracking: bool = False
    engine: Literal["auto", "ngspice", "hb"] = "auto"
    temperature_c: Annotated[float, Field(ge=-200, le=300)] = 27.0
    source_ohm: Positive | None = None
    """By default that of the deck's own source, or else 50."""
    antenna: PathText | None = None
    antenna_dc: Termination | None = None
    antenna_harmonics: Termination | Literal["extend"] | None = None

    table: PathText | None = None
    table_columns: dict[str, str | int | list[str | int]] = Field(default_factory=dict)
    table_rows: dict[str, str | float] = Field(default_factory=dict)

    efficiency: Efficiency | None = None

    saturation_w: Positive | None = None
    knee_w: Positive | None = None
    steepness_per_w: Positive | None = None

    settle_s: Positive | None = None

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        named = {"circuit": ("circuit",), **_REQUIRED_KEYS}
        models = [model for model, own in named.items() if set(own) & set(given)]
        return {"model": models[0]} if models else {}

    def idle_keys(self) -> dict[str, str]:
        others = type(self).model_fields.keys() - {"model", *MODEL_KEYS[self.model]}
        converter = f"with converter = {self.converter!r}".replace("'", '"')
        unused = kinds.unused_with(self.converter) if self.model == "circuit" else ()
        idle = dict.fromkeys(unused, converter)
        idle |= {} if self.antenna else dict.fromkeys(_ANTENNA_KEYS, "without an antenna")
        return idle | dict.fromkeys(sorted(others), f'with model = "{self.model}"')

    @model_validator(mode="before")
    @classmethod
    def _resistor_replaces_converter(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("load_ohm") is not None:
            return {"converter": None, **data}
        return data

    @model_validator(mode="before")
    @classmethod
    def _antenna_replaces_usual_source(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("antenna") and data.get("source_ohm") == 50:
            return {key: value for key, value in data.items() if key != "source_ohm"}
        return data

    @field_validator("model", "engine", *_ANTENNA_KEYS, mode="before")
    @classmethod
    def _any_case(cls, word: Any) -> Any:
        return any_case(word)

    @field_validator("ports", mode="before")
    @classmethod
    def _three_or_four_ports(cls, ports: Any) -> Any:
        ports = ports.replace(",", " ").split() if isinstance(ports, str) else ports
        if not isinstance(ports, list | tuple):
            return ports
        if len(ports) not in (3, 4):
            raise InputError(
                "must name RF input, DC output and reference, or RF+, RF-, OUT+ and OUT-"
            )
        return [str(port) for port in ports]

    @field_validator("converter", mode="before")
    @classmethod
    def _known_converter(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else kinds.parse_converter(value)

    @property
    def store_v(self) -> float:
        """The voltage to which the converter charges its store."""
        return kinds.store_v(self.converter, self.output_v)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for key in _REQUIRED_KEYS.get(self.model, ()):
            if getattr(self, key) is None:
                raise KeyProblem("model", f'= "{self.model}" needs harvester.{key}')
        if self.model == "circuit" and (problem := kinds.conflict(self)):
            raise KeyProblem(*problem)
        if self.model == "circuit" and self.load_ohm is None and self.converter is None:
            raise KeyProblem("converter", "can be left out only where load_ohm takes its place")
        if self.model == "table" and self.hold_v and self.load_ohm:
            raise KeyProblem("hold_v", "and load_ohm each set the load: give one")
        if self.model == "logistic":
            try:
                LogisticHarvester(**{key: getattr(self, key) for key in _REQUIRED_KEYS["logistic"]})
            except INPUT_ERRORS as error:
                raise KeyProblem("saturation_w", f"is too high: {error}") from None
        return self


def source_key(source: str | os.PathLike[str]) -> str:
    """The key that takes a built-in's name or a file: `table` or `circuit`."""
    return "table" if Path(source).suffix.lower() in TABLE_SUFFIXES else "circuit"


def anchor_harvester(settings: Settings, folder: Path) -> None:
    """Read the harvester's file names from `folder`."""
    for key in ("table", "circuit", "antenna", "converter"):
        name = settings.get(("harvester", key))
        if key == "converter" and isinstance(name, Path):
            name = str(name)
        if isinstance(name, str) and (key != "converter" or names_a_file(name)):
            path = anchored(name, folder)
            # A bare word that names no file is left for the loader, which suggests a built-in.
            is_word = key == "circuit" and not (path.suffix or "/" in name)
            if not (is_word and (not path.is_file() or name.lower() in netlists.BUILT_IN)):
                settings["harvester", key] = str(path)


def displaced_load(settings: Settings, changes: Settings) -> list[Key]:
    """An override that sets the rectifier's load displaces whatever else sets it."""
    converter: Key = ("harvester", "converter")
    resistor: Key = ("harvester", "load_ohm")
    trackers: list[Key] = [("harvester", key) for key in _TRACKERS]
    displaced = trackers * any(changes.get(key) for key in trackers)
    if str(any_case(changes.get(converter))) in kinds.NAMES or names_a_file(changes.get(converter)):
        return [resistor, *displaced]
    sets_load = str(any_case(settings.get(converter))) in kinds.NAMES
    return [converter] * (resistor in changes and sets_load) + displaced
