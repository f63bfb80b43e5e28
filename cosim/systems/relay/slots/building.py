"""From a scenario's `[storage]` and `[uav]` keys to the plain values of `link.storage`."""

import numpy as np
from scipy.optimize import brentq

from cosim.errors import InputError
from cosim.scenarios.supply import SLOT_S, motion_of, store_of
from cosim.systems.relay.scenario import RelayScenario
from link.relay.hover import hover_power_w
from link.relay.outage import RelayLink
from link.relay.storing import StoringRelay
from link.storage.store import Supply
from link.units import dbm_to_w

_SEARCHED_DBM = (-300.0, 300.0)
_UNNEEDED_W = 1e-3


def _transmit_w(scenario: RelayScenario, link: RelayLink) -> float:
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


def storing_relay(scenario: RelayScenario, supply: Supply) -> StoringRelay:
    """The scenario's relay, fed by `supply`."""
    keys, link, slot_s = scenario.storage, scenario.relay_link(), scenario.block_s or SLOT_S
    return StoringRelay(
        link=link,
        supply=supply,
        slot_s=slot_s,
        transmit_w=_transmit_w(scenario, link),
        tuned=keys.transmit_dbm is None,
        store=store_of(scenario.storage, scenario.harvester.store_v),
        motion=motion_of(keys, slot_s),
        sleep_power_w=keys.sleep_power_w,
    )


def hover_w(scenario: RelayScenario) -> float:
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
