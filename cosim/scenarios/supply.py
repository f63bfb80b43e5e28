"""From the `[storage]` keys to a store, its supply by a harvester, and the speed of fading."""

import functools
import math

import numpy as np
from scipy.constants import day

from cosim.errors import InputError
from cosim.harvesters.base import Array, Harvester
from cosim.scenarios.storage import StorageSection
from link.storage.fading import Motion
from link.storage.store import COLD_LEVELS, ColdStart, Settling, Store, Supply

SLOT_S = 0.01
"""Where the scenario has no `block_s`."""
_TIME_CONSTANTS = 4
"""A settling time, to within 2 %, is this many."""
_STOP_SHARE = 11 / 12
"""A converter stops at this share of its starting voltage, as the built-in one does."""
_HOLDING = {"floor_v", "hold_v", "voc_share"}
"""A converter with any of these settings holds its input."""
_LOST_TIME_CONSTANTS = 1.5
"""What a long harvest loses by starting from an empty capacitor."""


def _gross_w(harvester: Harvester, rf_w: Array) -> Array:
    """What RF brings: the output before the draw that goes on without it."""
    return np.maximum(harvester.net_power_w(rf_w) + harvester.idle_w, 0.0)


def _settling(harvester: Harvester, hold_s: float | None) -> Settling | None:
    if (settling_s := harvester.settling_s) is None:
        return None
    gross_w = functools.partial(_gross_w, harvester)
    if hold_s is None:
        hold_s = harvester.hold_s() if harvester.hold_s else 0.0
    lag = functools.partial(
        Settling,
        time_constant_s=lambda rf_w: settling_s(rf_w) / _TIME_CONSTANTS,
        steady_v=lambda rf_w: np.sqrt(gross_w(rf_w)),
        hold_s=hold_s,
    )
    rectifier_v, rectifier_w, settings = (
        harvester.rectifier_v,
        harvester.rectifier_w,
        harvester.settings,
    )
    if not (rectifier_v and rectifier_w):
        return lag()
    if _HOLDING & settings.keys():

        def charging_s(rf_w: Array) -> Array:
            # The boost converter passes on whatever is above its floor, so only the rest leaks.
            volts = np.minimum(rectifier_v(rf_w), settings.get("floor_v", math.inf))
            charge_c = settings.get("input_capacitor_f", 0.0) * volts
            amps = np.maximum(rectifier_w(rf_w), 1e-30) / np.maximum(rectifier_v(rf_w), 1e-30)
            return charge_c / amps / _LOST_TIME_CONSTANTS

        return lag(time_constant_s=charging_s, is_held=True)
    volts = np.abs(rectifier_v(harvester.breaks_w))
    order, siemens = volts.argsort(), gross_w(harvester.breaks_w) / np.maximum(volts, 1e-30) ** 2
    return lag(
        conductance=lambda at_v: np.interp(at_v, volts[order], siemens[order]),
        steady_v=lambda rf_w: np.abs(rectifier_v(rf_w)),
    )


def _cold_start(harvester: Harvester, keys: StorageSection) -> ColdStart | None:
    if keys.start_v is None:
        cold_start = harvester.cold_start if keys.kind == "capacitor" else None
        return cold_start(keys.capacitance_f) if cold_start else None
    if not keys.start_v:
        return None
    per_v = (keys.cold_efficiency or 0) / keys.start_v

    def current_a(rf_w: Array) -> Array:
        return np.outer(harvester(rf_w), np.full(COLD_LEVELS, per_v))

    return ColdStart(start_v=keys.start_v, stop_v=_STOP_SHARE * keys.start_v, current_a=current_a)


def supply_of(harvester: Harvester, keys: StorageSection) -> Supply:
    """`harvester` under a scenario's `[storage]` keys. A circuit may need simulating for it."""
    return Supply(
        harvest=harvester.net_power_w,
        settling=_settling(harvester, keys.hold_s) if keys.settling else None,
        cold=_cold_start(harvester, keys),
        sampling=harvester.sampling() if harvester.sampling else None,
    )


def store_of(keys: StorageSection, output_v: float) -> Store:
    """The store that `keys` describe. By default it is full at the converter's `output_v`."""
    if keys.kind == "ideal":
        return Store()
    if keys.kind == "battery":
        return Store(
            full_j=keys.capacity_j,
            initial_j=keys.initial_j,
            leakage_per_s=-math.log1p(-keys.self_discharge_per_day) / day,
            charge_efficiency=keys.charge_efficiency,
        )

    full_v = output_v if keys.full_v is None else keys.full_v
    if keys.empty_v >= full_v:
        raise InputError(
            f"storage.empty_v must be below full_v, {full_v:g} V, got {keys.empty_v:g}"
        )
    for key in ("initial_v", "start_v", "on_v"):
        if (volts := getattr(keys, key) or 0) > full_v:
            raise InputError(f"storage.{key} must be at most full_v, {full_v:g} V, got {volts:g}")

    def joules(volts: float) -> float:
        return keys.capacitance_f * volts**2 / 2

    return Store(
        capacitance_f=keys.capacitance_f,
        full_j=joules(full_v),
        reserve_j=joules(keys.empty_v),
        initial_j=None if keys.initial_v is None else joules(keys.initial_v),
        leakage_per_s=2 / (keys.leakage_ohm * keys.capacitance_f),
    )


def motion_of(keys: StorageSection, slot_s: float) -> Motion:
    """How fast the channels change, in slots."""
    if keys.fading == "independent":
        return Motion()
    return Motion(
        doppler_per_slot=keys.doppler_hz * slot_s, shadowing_slots=keys.shadowing_s / slot_s
    )
