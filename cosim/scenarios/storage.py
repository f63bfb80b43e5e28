"""The `[storage]` and `[uav]` sections of a scenario, for a sensor and for `cosim slots`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from cosim.scenarios.sections import Alternatives, KeyProblem, Section
from cosim.scenarios.values import (
    Efficiency,
    LevelDbm,
    NotNegative,
    Positive,
    ShareOrNone,
    any_case,
)

SLOT_SECTIONS = ("storage", "uav")
Volts = Annotated[float, Field(ge=0, le=1e3)]
_KIND_KEYS = {
    "capacitor": (
        *("capacitance_f", "leakage_ohm", "full_v", "empty_v", "initial_v", "on_v"),
        *("start_v", "cold_efficiency"),
    ),
    "battery": ("capacity_j", "self_discharge_per_day", "charge_efficiency", "initial_j"),
    "ideal": (),
}
_ROTOR_KEYS = ("mass_kg", "rotors", "rotor_diameter_m", "hover_efficiency", "air_kg_per_m3")


class StorageSection(Section):
    alternatives = (Alternatives("transmit_dbm", "target_outage", "the power to send with"),)

    policy: Annotated[
        Literal["all", "spend-at-once", "accumulate", "battery-assisted"], BeforeValidator(any_case)
    ] = "all"
    transmit_dbm: LevelDbm | None = None
    """What the relay sends with, unless it spends at once."""
    target_outage: Annotated[float, Field(ge=1e-12, le=0.9)] = 1e-3
    """Without `transmit_dbm`, an assisted relay's second hops fail at most this often."""
    sleep_power_w: NotNegative = 0.0
    settling: bool = True
    hold_s: NotNegative | None = None
    """How long the rectifier's capacitor keeps its charge; by default a circuit's own, or 0."""

    fading: Annotated[Literal["jakes", "independent"], BeforeValidator(any_case)] = "jakes"
    doppler_hz: Positive = 3.0
    shadowing_s: Positive = 2.0

    kind: Annotated[Literal["capacitor", "battery", "ideal"], BeforeValidator(any_case)] = (
        "capacitor"
    )
    capacitance_f: Annotated[float, Field(ge=1e-15, le=1e4)] = 1e-6
    leakage_ohm: Annotated[float, Field(ge=1)] = 500e6
    full_v: Volts | None = None
    """By default the converter's `output_v`."""
    empty_v: Volts = 1.8
    on_v: Volts | None = None
    """A sensor starts here, and stops at `empty_v`."""
    initial_v: Volts | None = None
    start_v: Volts | None = None
    cold_efficiency: Annotated[float, Field(ge=0, le=1)] | None = None

    capacity_j: Annotated[float, Field(gt=0, le=1e6)] = 0.1
    self_discharge_per_day: ShareOrNone = 1e-3
    charge_efficiency: Efficiency = 0.9
    initial_j: NotNegative | None = None

    @classmethod
    def implied(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        kinds = [kind for kind, own in _KIND_KEYS.items() if set(own) & set(given)]
        return {"kind": kinds[0]} if kinds else {}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.start_v is None) != (self.cold_efficiency is None):
            given = "start_v" if self.cold_efficiency is None else "cold_efficiency"
            raise KeyProblem(given, "describes a cold start: give start_v and cold_efficiency both")
        if self.on_v is not None and self.on_v <= self.empty_v:
            raise KeyProblem("on_v", f"must be above empty_v, {self.empty_v:g} V")
        if (self.initial_j or 0) > self.capacity_j:
            raise KeyProblem("initial_j", f"must be at most capacity_j, {self.capacity_j:g}")
        return self

    def idle_keys(self) -> dict[str, str]:
        others = [key for kind, keys in _KIND_KEYS.items() if kind != self.kind for key in keys]
        idle = dict.fromkeys(others, f'with kind = "{self.kind}"')
        if not self.settling:
            idle["hold_s"] = "with settling = false"
        if self.fading == "independent":
            idle |= dict.fromkeys(("doppler_hz", "shadowing_s"), 'with fading = "independent"')
        return idle


class UavSection(Section):
    alternatives = tuple(Alternatives(key, "hover_w", "the power to hover") for key in _ROTOR_KEYS)

    battery_wh: Positive = 80.0
    hover_w: NotNegative | None = None
    """In place of the rotors' keys; 0 for a relay that has landed."""
    mass_kg: Annotated[float, Field(gt=0, le=1e5)] = 1.4
    rotors: Annotated[int, Field(ge=1, le=64)] = 4
    rotor_diameter_m: Annotated[float, Field(ge=1e-3, le=100)] = 0.24
    hover_efficiency: Efficiency = 0.5
    air_kg_per_m3: Positive = 1.225

    def idle_keys(self) -> dict[str, str]:
        return {} if self.hover_w is None else dict.fromkeys(_ROTOR_KEYS, "with hover_w")
