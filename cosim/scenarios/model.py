"""The keys of a scenario, with their defaults and ranges."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, field_validator, model_validator

import netlists
from cosim.harvesters.formulas import LogisticHarvester
from cosim.lists import MAX_LIST_LENGTH, parse_list
from cosim.scenarios.reading import Document, KeyProblem, Section, Settings
from link.outage.gains import MAX_RICIAN_K
from link.outage.relay import Hop, RelayLink, UserHop, sinr_threshold
from link.units import dbm_to_w, from_db

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(gt=0, lt=1)]
Efficiency = Annotated[float, Field(gt=0, le=1)]
Antennas = Annotated[int, Field(ge=1, le=256)]
RicianK = Annotated[float, Field(ge=0, le=MAX_RICIAN_K)]
LossDb = Annotated[float, Field(ge=0, le=300)]
PathText = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, Path) else v)]

_BOOST_KEYS = ("output_v", "inductor_h", "controller_w")
MODEL_KEYS = {
    "circuit": (
        *("circuit", "subckt", "ports", "parameters", "converter", "load_ohm", *_BOOST_KEYS),
        *("design_input_dbm", "tracking", "engine", "temperature_c", "source_ohm"),
    ),
    "table": ("table", "table_columns", "table_rows", "load_ohm", "settle_s"),
    "linear": ("efficiency", "settle_s"),
    "logistic": ("saturation_w", "knee_w", "steepness_per_w", "settle_s"),
}
_REQUIRED_KEYS = {
    "table": ("table",),
    "linear": ("efficiency",),
    "logistic": ("saturation_w", "knee_w", "steepness_per_w"),
}


def _implied_model(keys: Iterable[str]) -> str | None:
    named = {"circuit": ("circuit",), **_REQUIRED_KEYS}
    return next((model for model, own in named.items() if set(own) & set(keys)), None)


class HarvesterSection(Section):
    model: Literal["circuit", "table", "linear", "logistic"] = "circuit"

    circuit: PathText = "tg-dickson"
    subckt: str | None = None
    ports: tuple[str, str, str] | None = None
    parameters: dict[str, float] = Field(default_factory=dict)
    converter: Literal["boost"] | float | None = "boost"
    """None where a resistor of `load_ohm` takes the converter's place."""
    load_ohm: Positive | None = None
    output_v: Positive = 5.0
    inductor_h: Positive = 100e-6
    controller_w: Annotated[float, Field(ge=0)] | None = None
    design_input_dbm: Annotated[float, Field(ge=-60, le=30)] = -12.0
    tracking: bool = False
    engine: Literal["auto", "ngspice", "hb"] = "auto"
    temperature_c: Annotated[float, Field(ge=-200, le=300)] = 27.0
    source_ohm: Positive = 50.0

    table: PathText | None = None
    table_columns: dict[str, str] = Field(default_factory=dict)
    table_rows: dict[str, str | float] = Field(default_factory=dict)

    efficiency: Efficiency | None = None

    saturation_w: Positive | None = None
    knee_w: Positive | None = None
    steepness_per_w: Positive | None = None

    settle_s: Positive | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_implied(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        resistor = {"converter": None} if data.get("load_ohm") is not None else {}
        return {"model": _implied_model(data) or "circuit", **resistor, **data}

    @field_validator("model", "engine", mode="before")
    @classmethod
    def _any_case(cls, word: Any) -> Any:
        return word.strip().lower() if isinstance(word, str) else word

    @field_validator("ports", mode="before")
    @classmethod
    def _three_ports(cls, ports: Any) -> Any:
        ports = ports.replace(",", " ").split() if isinstance(ports, str) else ports
        if not isinstance(ports, list | tuple):
            return ports
        if len(ports) != 3:
            raise ValueError("must name three ports: RF input, DC output and reference")
        return [str(port) for port in ports]

    @field_validator("converter", mode="before")
    @classmethod
    def _boost_or_efficiency(cls, value: Any) -> Any:
        if isinstance(value, str) and value.strip().lower() == "boost":
            return "boost"
        if value is None or (isinstance(value, int | float) and 0 < value <= 1):
            return value
        raise ValueError(f'must be "boost" or an efficiency above 0 and at most 1, got {value!r}')

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for key in _REQUIRED_KEYS.get(self.model, ()):
            if getattr(self, key) is None:
                raise KeyProblem("model", f'= "{self.model}" needs harvester.{key}')
        if self.model == "circuit" and self.load_ohm is not None:
            if self.converter == "boost":
                cause = 'conflicts with converter = "boost", which sets the load itself'
                raise KeyProblem("load_ohm", f"{cause}: remove one")
            if self.tracking:
                raise KeyProblem("load_ohm", "conflicts with tracking, which moves the load")
        if self.model == "circuit" and self.load_ohm is None and self.converter is None:
            raise KeyProblem("converter", "can be left out only where load_ohm takes its place")
        # A key left at its default misleads nobody; any other must have an effect.
        in_force = self.keys_in_force()
        for key, default in _HARVESTER_DEFAULTS.items():
            if key not in in_force and getattr(self, key) not in (default, None):
                cause = "converter" if key in MODEL_KEYS[self.model] else "model"
                setting = f"{cause} = {getattr(self, cause)!r}".replace("'", '"')
                raise KeyProblem(key, f"has no effect with {setting}: remove it, or change {cause}")
        if self.model == "logistic":
            try:
                LogisticHarvester(**{key: getattr(self, key) for key in _REQUIRED_KEYS["logistic"]})
            except ValueError as error:
                raise KeyProblem("saturation_w", f"is too high: {error}") from None
        return self

    def keys_in_force(self) -> list[str]:
        """The keys that the chosen model and converter use."""
        unused = () if self.converter == "boost" else _BOOST_KEYS
        return ["model", *(key for key in MODEL_KEYS[self.model] if key not in unused)]


_HARVESTER_DEFAULTS = dict(HarvesterSection.model_construct())


class RelaySection(Section):
    antennas: Antennas = 2
    rician_k: RicianK = 10.0
    harvest_fraction: Share = 0.3
    transmit_share: Efficiency = 0.5
    far_power_share: Share = 0.8
    pa_efficiency: Efficiency = 1.0
    circuit_power_w: Annotated[float, Field(ge=0)] = 0.0
    antenna_gain_dbi: Annotated[float, Field(ge=-60, le=80)] = 0.0


class UserSection(Section):
    antennas: Antennas = 2
    rician_k: RicianK = 10.0
    path_loss_db: LossDb = 70.0


class NearSection(UserSection):
    path_loss_db: LossDb = 60.0


class SourceSection(Section):
    eirp_dbm: Annotated[float, Field(ge=-100, le=150)] = 36.0


class SweepSection(Section):
    input_dbm: tuple[float, ...] = tuple(parse_list("-28:-8:0.5").tolist())

    @field_validator("input_dbm", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            return [value]
        value = parse_list(value) if isinstance(value, str) else value
        return value.tolist() if isinstance(value, np.ndarray) else value

    @field_validator("input_dbm")
    @classmethod
    def _in_range(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if not 0 < len(values) <= MAX_LIST_LENGTH:
            raise ValueError(f"must hold 1 to {MAX_LIST_LENGTH:,} values, got {len(values)}")
        if not -200 <= min(values) <= max(values) <= 100:
            raise ValueError("must lie between -200 and 100 dBm")
        return values

    @property
    def input_w(self) -> NDArray[np.float64]:
        return dbm_to_w(self.input_dbm)


class Scenario(Document):
    """A harvester, the link that it powers, and the input powers to try."""

    frequency_hz: Annotated[float, Field(ge=1e4, le=1e12)] = 900e6
    noise_dbm: Annotated[float, Field(ge=-300, le=100)] = -100.0
    rate_bps_hz: Annotated[float, Field(ge=1e-12, le=100)] | None = 0.35
    """None where `threshold_db` is given."""
    threshold_db: Annotated[float, Field(ge=-100, le=100)] | None = None
    block_s: Positive | None = None
    source: SourceSection = SourceSection()
    harvester: HarvesterSection = HarvesterSection()
    relay: RelaySection = RelaySection()
    far: UserSection = UserSection()
    near: NearSection = NearSection()
    sweep: SweepSection = SweepSection()

    @model_validator(mode="before")
    @classmethod
    def _threshold_replaces_default_rate(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("threshold_db") is not None:
            return {"rate_bps_hz": None, **data}
        return data

    @model_validator(mode="after")
    def _rate_or_threshold(self) -> Self:
        if (self.rate_bps_hz is None) == (self.threshold_db is None):
            raise KeyProblem("threshold_db", "and rate_bps_hz both set the SINR needed: give one")
        return self

    @classmethod
    def _anchor_paths(cls, settings: Settings, folder: Path) -> None:
        for key in (("harvester", "table"), ("harvester", "circuit")):
            if isinstance(name := settings.get(key), str):
                path = folder / Path(name.replace("\\", "/")).expanduser()
                # A bare word that names no file is left for the loader, which suggests a built-in.
                is_word = key[1] == "circuit" and not (path.suffix or "/" in name)
                if not (is_word and (not path.is_file() or name.lower() in netlists.BUILT_IN)):
                    settings[key] = str(path.absolute())

    @classmethod
    def _displace(cls, settings: Settings, changes: Settings) -> None:
        for new, old in (("threshold_db", "rate_bps_hz"), ("rate_bps_hz", "threshold_db")):
            if (new,) in changes:
                settings.pop((old,), None)
        old_keys = {key[1]: v for key, v in settings.items() if key[:-1] == ("harvester",)}
        new_keys = {key[1]: v for key, v in changes.items() if key[:-1] == ("harvester",)}
        model = str(new_keys.get("model") or _implied_model(new_keys)).lower()
        dropped: set[str] = set()
        if model in MODEL_KEYS:
            dropped = {"model", *_HARVESTER_DEFAULTS} - set(MODEL_KEYS[model])
            changes.setdefault(("harvester", "model"), model)
        if "load_ohm" in new_keys and old_keys.get("converter", "boost") == "boost":
            dropped |= {"converter", *_BOOST_KEYS}
        if "converter" in new_keys:
            dropped |= {"load_ohm"} if new_keys["converter"] == "boost" else set(_BOOST_KEYS)
        for key in list(settings):
            if key[0] == "harvester" and set(key[1:2]) & dropped:
                del settings[key]

    def keys_in_force(self) -> dict[str, Any]:
        """Every key that has an effect, defaults included, by its dotted name."""
        used = self.harvester.keys_in_force()
        return {
            ".".join(key): value
            for key, value in self.settings().items()
            if key[0] != "harvester" or key[1] in used
        }

    def relay_link(self) -> RelayLink:
        """The link, in the plain values that `link.outage` takes."""
        relay = self.relay
        if self.rate_bps_hz is not None:
            time_share = (1 - relay.harvest_fraction) * relay.transmit_share
            threshold = sinr_threshold(self.rate_bps_hz, time_share)
        elif self.threshold_db is not None:
            threshold = float(from_db(self.threshold_db))
        return RelayLink(
            relay=Hop(antennas=relay.antennas, rician_k=relay.rician_k),
            far=UserHop(**dict(self.far), sinr_threshold=threshold),
            near=UserHop(**dict(self.near), sinr_threshold=threshold),
            noise_w=float(dbm_to_w(self.noise_dbm)),
            harvest_fraction=relay.harvest_fraction,
            transmit_share=relay.transmit_share,
            far_power_share=relay.far_power_share,
            pa_efficiency=relay.pa_efficiency,
            circuit_power_w=relay.circuit_power_w,
        )
