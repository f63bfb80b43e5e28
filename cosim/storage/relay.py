"""From a scenario's `[storage]` and `[uav]` keys to the plain values of `link.storage`."""

import math

import numpy as np
from scipy.constants import day
from scipy.optimize import brentq

from cosim.errors import InputError
from cosim.scenarios.model import Scenario
from link.relay.outage import RelayLink
from link.storage.fading import Motion
from link.storage.hover import hover_power_w
from link.storage.relay import StoringRelay
from link.storage.store import Store, Supply
from link.units import dbm_to_w

SLOT_S = 0.01
"""Where the scenario has no `block_s`."""
_SEARCHED_DBM = (-300.0, 300.0)
_UNNEEDED_W = 1e-3


def _store(scenario: Scenario) -> Store:
    keys = scenario.storage
    if keys.kind == "ideal":
        return Store()
    if keys.kind == "battery":
        return Store(
            full_j=keys.capacity_j,
            initial_j=keys.initial_j,
            leakage_per_s=-math.log1p(-keys.self_discharge_per_day) / day,
            charge_efficiency=keys.charge_efficiency,
        )

    full_v = scenario.harvester.output_v if keys.full_v is None else keys.full_v
    if keys.empty_v >= full_v:
        raise InputError(
            f"storage.empty_v must be below full_v, {full_v:g} V, got {keys.empty_v:g}"
        )
    for key in ("initial_v", "start_v"):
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


def _transmit_w(scenario: Scenario, link: RelayLink) -> float:
    """The power given, or the least at which each second hop meets the target."""
    keys = scenario.storage
    if keys.transmit_dbm is not None:
        return float(dbm_to_w(keys.transmit_dbm))

    def excess(dbm: float) -> float:
        worst = max(link.sent_outage(user, dbm_to_w([dbm]))[0] for user in link.users)
        return float(np.log(max(worst, 1e-300) / keys.target_outage))

    if excess(_SEARCHED_DBM[1]) > 0:
        if keys.policy in ("spend-at-once", "accumulate"):  # They choose their own power.
            return _UNNEEDED_W
        raise InputError(
            f"no power brings each second hop's outage down to storage.target_outage = "
            f"{keys.target_outage:g}: cosim sweep gives the floor's cause. Raise the target, "
            "give storage.transmit_dbm, or choose a storage.policy that has no battery"
        )
    return float(dbm_to_w(brentq(excess, *_SEARCHED_DBM, xtol=1e-6)))


def storing_relay(scenario: Scenario, supply: Supply) -> StoringRelay:
    """The scenario's relay, fed by `supply`."""
    keys, link, slot_s = scenario.storage, scenario.relay_link(), scenario.block_s or SLOT_S
    motion = Motion()
    if keys.fading == "jakes":
        motion = Motion(
            doppler_per_slot=keys.doppler_hz * slot_s, shadowing_slots=keys.shadowing_s / slot_s
        )
    return StoringRelay(
        link=link,
        supply=supply,
        slot_s=slot_s,
        transmit_w=_transmit_w(scenario, link),
        tuned=keys.transmit_dbm is None,
        store=_store(scenario),
        motion=motion,
        sleep_power_w=keys.sleep_power_w,
    )


def hover_w(scenario: Scenario) -> float:
    """What the UAV draws from its battery to stay aloft."""
    keys = scenario.uav
    if keys.hover_w is not None:
        return keys.hover_w
    return hover_power_w(
        mass_kg=keys.mass_kg,
        rotors=keys.rotors,
        rotor_diameter_m=keys.rotor_diameter_m,
        efficiency=keys.hover_efficiency,
        air_kg_per_m3=keys.air_kg_per_m3,
    )
