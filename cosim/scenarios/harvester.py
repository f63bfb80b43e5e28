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
    """The harvester: a simulated circuit, a table of measurements or a formula."""

    alternatives = (Alternatives("antenna", "source_ohm", "the source's impedance"),)

    model: Literal["circuit", "table", "linear", "logistic"] = "circuit"
    """What the harvester is made from. If it is left out, it follows from the other keys."""

    circuit: PathText = "tg-dickson"
    """The rectifier: a built-in's name or a SPICE file. It is simulated from -60 dBm to 10, 20 or
    30 dBm, whichever covers the sweep and its fading.
    """
    subckt: str | None = None
    """The subcircuit to use, where the file has several that could be the rectifier."""
    ports: tuple[str, ...] | None = None
    """The names of its RF input, DC output and reference, or of RF+, RF-, OUT+ and OUT-. They are
    needed only for a flat netlist or for ports in another order.
    """
    parameters: dict[str, float] = Field(default_factory=dict)
    """Values that replace the deck's own `.param` values, as in `{ c_out = 1e-9 }`."""
    converter: float | str | None = "boost"
    """What loads the rectifier and charges the store.

    `"boost"` is the simulated boost converter with pulse-skipping control, and `"timer"` has the
    same switches on a free-running timer. `"bq25504"`, `"bq25570"` and `"aem30940"` are commercial
    chargers. A number up to 1 is a constant efficiency, behind the rectifier's best load at
    `design_input_dbm`.

    A table gives `efficiency` or `output_w` against `input_w`, or against `input_v` and `input_a`.
    Its input is a fixed resistance unless another key says otherwise. Curves at several voltages
    are interpolated, and below the lowest voltage the converter is off. Below a curve's lowest
    power the loss is constant, and above its highest the output is.

    A SPICE file holds `.subckt NAME in out ref`, either clocked by its own PULSE sources or as an
    averaged model with no inductor. It runs between two stiff voltages until its means repeat
    within 0.4 %. What its own voltage sources deliver is subtracted from the output.
    """
    converter_columns: dict[str, str | int | list[str | int]] = Field(default_factory=dict)
    """The headers of the converter's table by quantity and unit, where they are not recognised."""
    converter_rows: dict[str, str | float] = Field(default_factory=dict)
    """Keeps only the rows of the converter's table that have this value under each header."""
    load_ohm: Positive | None = None
    """Alone, a resistor in the converter's place. With a converter given as an efficiency or a
    table, its input resistance. For a measured table, the load to choose, or the load that a
    voltage or current was measured at; by default the best load is taken at each power, which is an
    upper bound. Give at most one of `load_ohm`, `voc_share`, `hold_v` and `tracking`.
    """
    output_v: Positive = kinds.OUTPUT_V
    """The voltage of the store that the converter charges. The boost converter takes 1.2 to 6 V.
    The AEM30940 defaults to its highest, 4.5 V.
    """
    inductor_h: Positive = 100e-6
    """The inductor of `"boost"` or `"timer"`, from 10 nH to 100 mH."""
    controller_w: Annotated[float, Field(ge=0)] | None = None
    """The converter's quiescent power, which it draws at all times. By default 0.75 µW for
    `"boost"`, 0.5 µW for `"timer"`, a charger's own, and otherwise none.
    """
    voc_share: Share | None = None
    """Fractional open-circuit-voltage MPPT: the converter holds its input at this share of the
    rectifier's open-circuit voltage. A charger uses 0.5 by default. It also goes with `"boost"`, an
    efficiency or a converter's table.
    """
    hold_v: Positive | None = None
    """A fixed voltage at which the converter holds its input, which is left open if the rectifier
    cannot reach it. A measured table then needs several loads or voltages at each power.
    """
    limit_v: Positive | None = None
    """The input voltage above which `"boost"` pulses faster to protect the rectifier, at most 0.6
    of `output_v`. By default it is chosen from the devices' voltage ratings.
    """
    design_input_dbm: Annotated[float, Field(ge=-60, le=30)] = -12.0
    """The available RF power for which the converter's load and timing are set."""
    tracking: bool = False
    """Ideal maximum power point tracking (MPPT): the rectifier is at its best voltage at every
    power, at no cost. It gives an upper bound, for any converter but a SPICE file.
    """
    engine: Literal["auto", "ngspice", "hb"] = "auto"
    """The solver: harmonic balance (`"hb"`), shooting on ngspice's transient (`"ngspice"`), or
    harmonic balance with spot checks by ngspice (`"auto"`).
    """
    temperature_c: Annotated[float, Field(ge=-200, le=300)] = 27.0
    """The rectifier's temperature."""
    source_ohm: Positive | None = None
    """The antenna's resistance. By default that of the deck's own source, or else 50 Ω."""
    antenna: PathText | None = None
    """A one-port Touchstone file of the antenna, in place of `source_ohm`. The circuit's matching
    network is not changed for it.
    """
    antenna_dc: Termination | None = None
    """What the antenna is at DC: `"open"` for a dipole or a patch, `"short"` for a loop, a slot or
    an inverted F, or a resistance in ohms. By default the file's lowest rows decide.
    """
    antenna_harmonics: Termination | Literal["extend"] | None = None
    """What the antenna is beyond its file's band: `"open"`, `"short"`, a resistance in ohms, or
    `"extend"` to continue it as a series RL or a parallel RC. It is needed only if it changes the
    output by over 3 %, which is tested at `design_input_dbm` and 10 dB either side.
    """

    table: PathText | None = None
    """A table of measured output against input power. Rows within 0.1 % of `frequency_hz` are used,
    or two frequencies at most 5 % apart are interpolated. Efficiency is linear in dBm between rows.
    The output follows the square law below the table and is constant above it.
    """
    table_columns: dict[str, str | int | list[str | int]] = Field(default_factory=dict)
    """The table's headers by quantity and unit, where they are not recognised, as in `{ input_dbm =
    "Level", ignore = ["Band"] }`.
    """
    table_rows: dict[str, str | float] = Field(default_factory=dict)
    """Keeps only the rows with this value under each header, as in `{ board = "B" }`."""

    efficiency: Efficiency | None = None
    """The constant RF-to-DC efficiency of the linear model."""

    saturation_w: Positive | None = None
    """M, the highest output of the logistic model M (1 - exp(-a P)) / (1 + exp(-a (P - b))).
    Parameters that give more power out than in at any power are refused.
    """
    knee_w: Positive | None = None
    """b, the input power at which the logistic model is steepest."""
    steepness_per_w: Positive | None = None
    """a, the steepness of the logistic model."""

    settle_s: Positive | None = None
    """The settling time of a table or a formula. A circuit's is simulated."""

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
