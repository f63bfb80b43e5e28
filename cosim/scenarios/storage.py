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
    """The store between the harvester and the radio, and how fast the channel changes.

    A sensor and `cosim slots` read it. A sweep of the relay does not.
    """

    alternatives = (Alternatives("transmit_dbm", "target_outage", "the power to send with"),)

    policy: Annotated[
        Literal["all", "spend-at-once", "accumulate", "battery-assisted"], BeforeValidator(any_case)
    ] = "all"
    """How the relay spends its energy. "spend-at-once" sends with all that it has. "accumulate"
    sleeps until it can pay for a slot at a fixed power. "battery-assisted" sends at a fixed power,
    and the UAV's battery pays what the store lacks. "all" runs the three."""
    transmit_dbm: LevelDbm | None = None
    """The power in dBm with which the relay sends, unless it spends at once. By default an assisted
    relay takes the least that meets `target_outage`, and one that accumulates takes the best of a
    dozen powers for the worse user."""
    target_outage: Annotated[float, Field(ge=1e-12, le=0.9)] = 1e-3
    """The outage that each second hop of an assisted relay must meet, where there is no
    `transmit_dbm`. A target under the hop's floor is refused."""
    sleep_power_w: NotNegative = 0.0
    """What the relay draws at all times while the store can pay, in watts."""
    settling: bool = True
    """Whether the rectifier takes time to settle after each change of its input."""
    hold_s: NotNegative | None = None
    """The time constant in seconds with which the rectifier's capacitor leaks between harvests. By
    default it is simulated for a circuit, and 0 for any other harvester."""

    fading: Annotated[Literal["jakes", "independent"], BeforeValidator(any_case)] = "jakes"
    """"jakes" gives fading with Clarke and Jakes's Doppler spectrum. "independent" draws it anew in
    every slot of `block_s`."""
    doppler_hz: Positive = 3.0
    """The greatest Doppler shift on every hop, in hertz, which sets the coherence time. The default
    is 1 m/s at 900 MHz. For a sensor, a tiny value gives the mean over places where nothing moves.
    """
    shadowing_s: Positive = 2.0
    """The correlation time of shadowing and of line of sight, in seconds."""

    kind: Annotated[Literal["capacitor", "battery", "ideal"], BeforeValidator(any_case)] = (
        "capacitor"
    )
    """The kind of store. An "ideal" one is unlimited and lossless. Left out, it follows from the
    other keys."""
    capacitance_f: Annotated[float, Field(ge=1e-15, le=1e4)] = 1e-6
    """The capacitor's capacitance, in farads."""
    leakage_ohm: Annotated[float, Field(ge=1)] = 500e6
    """The resistance in ohms through which the capacitor leaks."""
    full_v: Volts | None = None
    """The capacitor's highest voltage. By default it is `harvester.output_v`."""
    empty_v: Volts = 1.8
    """The voltage below which the radio draws nothing, although the capacitor still leaks. Keep it
    above the voltage at which the converter stops."""
    on_v: Volts | None = None
    """The voltage at which a sensor starts. It stops at `empty_v`. By default it starts with enough
    for one packet."""
    initial_v: Volts | None = None
    """The capacitor's voltage at the start, from which every slot is then counted. 0 is a cold
    start. Without it, results are for the long run."""
    start_v: Volts | None = None
    """The store's voltage from which the converter runs, with `cold_efficiency`. It stops at 11/12
    of this. By default the boost converter and the chargers have their own cold start, and any
    other harvester works from 0 V."""
    cold_efficiency: Annotated[float, Field(ge=0, le=1)] | None = None
    """The efficiency of a cold start. Until it reaches `start_v`, the store charges with the
    current `cold_efficiency` × harvest / `start_v`."""

    capacity_j: Annotated[float, Field(gt=0, le=1e6)] = 0.1
    """The part of a battery's energy that can be used, in joules."""
    self_discharge_per_day: ShareOrNone = 1e-3
    """The share of its energy that a battery loses in a day."""
    charge_efficiency: Efficiency = 0.9
    """The share of the energy put into a battery that it keeps."""
    initial_j: NotNegative | None = None
    """A battery's energy at the start, in joules, from which every slot is then counted. Without
    it, results are for the long run."""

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
    """The UAV that carries the relay, for the battery life that `cosim slots` reports.

    By momentum theory, a mass m hovers on rotors of total area A, in air of density ρ, with the
    power (m·g)^1.5 / (`hover_efficiency` · √(2·ρ·A)).
    """

    alternatives = tuple(Alternatives(key, "hover_w", "the power to hover") for key in _ROTOR_KEYS)

    battery_wh: Positive = 80.0
    """The energy of the UAV's battery, in watt-hours."""
    hover_w: NotNegative | None = None
    """The power to hover in watts, in place of the keys of the mass and the rotors. Give 0 for a
    relay that has landed."""
    mass_kg: Annotated[float, Field(gt=0, le=1e5)] = 1.4
    """The UAV's whole mass, in kilograms."""
    rotors: Annotated[int, Field(ge=1, le=64)] = 4
    """The number of rotors."""
    rotor_diameter_m: Annotated[float, Field(ge=1e-3, le=100)] = 0.24
    """The diameter of each rotor, in metres."""
    hover_efficiency: Efficiency = 0.5
    """The rotors' figure of merit times the drive's efficiency."""
    air_kg_per_m3: Positive = 1.225
    """The density of the air, in kg/m³. The default is that at sea level."""

    def idle_keys(self) -> dict[str, str]:
        return {} if self.hover_w is None else dict.fromkeys(_ROTOR_KEYS, "with hover_w")
