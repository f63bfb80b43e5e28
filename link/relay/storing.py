"""A relay with a store, and what each chunk of its first hop brings it."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from link.checks import require_choice, require_positive, require_within
from link.errors import InputError
from link.fading.blocks import Channels
from link.fading.power import Array
from link.relay.monte_carlo import first_hop
from link.relay.outage import RelayLink, User
from link.storage import ledger
from link.storage.fading import Motion
from link.storage.ledger import LOG_POWERS, POLICIES
from link.storage.store import Sampling, Store, Supply

MOST_ANTENNA_PAIRS = 300
_LOAD_STEPS = 4096


@dataclass(frozen=True, kw_only=True)
class StoringRelay:
    """A relay that carries energy from one slot, which is a block of `link`, to the next."""

    link: RelayLink
    supply: Supply
    slot_s: float
    transmit_w: float
    """What it sends with, unless it spends at once."""
    tuned: bool = False
    """Whether, when it accumulates, it sends with what suits each input power instead."""
    store: Store = field(default_factory=Store)
    motion: Motion = field(default_factory=Motion)
    sleep_power_w: float = 0.0
    """Drawn at all times, beside the link's `circuit_power_w`."""

    def __post_init__(self) -> None:
        require_positive(slot_s=self.slot_s, transmit_w=self.transmit_w)
        require_within(0, math.inf, sleep_power_w=self.sleep_power_w)
        if self.supply.cold:
            require_positive(capacitance_f=self.store.capacitance_f)
        link = self.link
        pairs = link.relay.antennas * (1 + sum(getattr(link, u).antennas for u in link.users))
        if pairs > MOST_ANTENNA_PAIRS:
            raise InputError(
                f"the hops have {pairs} pairs of antennas, past the limit of {MOST_ANTENNA_PAIRS}"
            )

    @property
    def coherent_slots(self) -> float:
        """About how many slots count as one independent draw of the channels."""
        hops = (self.link.relay, self.link.far, self.link.near)
        return self.motion.coherent_slots(any(hop.states for hop in hops))

    @property
    def watts_per_joule(self) -> float:
        """The power sent, for each joule that the amplifier gets in a slot."""
        return self.link.pa_efficiency / (self.link.send_share * self.slot_s)

    def terms(self, policy: str, transmit_w: float) -> ledger.Terms:
        require_choice(POLICIES, policy=policy)
        link, store, cold = self.link, self.store, self.supply.cold
        values = {
            "reserve_j": store.reserve_j,
            "full_j": store.full_j - store.reserve_j,
            "leaked_share": -math.expm1(-store.leakage_per_s * self.slot_s),
            "charge_efficiency": store.charge_efficiency,
            "sleep_j": self.sleep_power_w * self.slot_s,
            "awake_j": link.circuit_power_w * (1 - link.harvest_fraction) * self.slot_s,
            "send_j": transmit_w / self.watts_per_joule,
            "harvest_s": link.harvest_share * self.slot_s,
            "capacitance_f": store.capacitance_f,
            "charged_f": store.capacitance_f + link.rectifiers * (cold.input_f if cold else 0),
            "start_v": cold.start_v if cold else 0,
            "stop_j": store.capacitance_f * cold.stop_v**2 / 2 - store.reserve_j
            if cold
            else -math.inf,
        }
        return ledger.Terms(POLICIES.index(policy), **{k: float(v) for k, v in values.items()})

    def _cold_a(self, rf_w: Array) -> Array:
        """The currents that are left once the pause's leak has been made good."""
        if not (cold := self.supply.cold):
            return np.zeros((1, 1))
        amps = cold.current_a(rf_w) - np.multiply(cold.leak_a, 1 / self.link.harvest_share - 1)
        # A diode keeps a weak rectifier from draining what the others bring.
        return np.ascontiguousarray(np.maximum(amps, 0) if self.link.rectifiers > 1 else amps)

    @functools.cached_property
    def tables(self) -> ledger.Tables:
        supply, rf_w = self.supply, np.exp(LOG_POWERS)
        harvest_s = self.link.harvest_share * self.slot_s
        steady_j = harvest_s * (supply.harvest(rf_w) + supply.idle_w)
        if not np.all(np.isfinite(steady_j)):
            raise InputError("the harvester gave a DC power that is not finite")
        columns, load, top_v = [steady_j], np.empty(0), 1.0
        if (settling := supply.settling) and (volts := settling.steady_v(rf_w)).any():
            terms, top_v = settling.response(rf_w, harvest_s), float(volts.max())
            load_v = np.linspace(0, top_v, _LOAD_STEPS + 1)
            load = harvest_s * settling.conductance(load_v)
            kept = settling.kept_share(self.slot_s - harvest_s)
            columns += [*terms[:3], kept * terms[3], kept * terms[4]]
            # So that a settled rectifier gives just what its curve says.
            columns += [
                np.maximum(steady_j, 0) - np.interp(volts, load_v, load) * volts**2,
                volts**2,
            ]
        return ledger.Tables(
            np.column_stack(columns),
            load.reshape(-1, 1),
            _LOAD_STEPS / top_v,
            self._cold_a(rf_w[:: ledger.COLD_STRIDE]),
        )


@dataclass(frozen=True)
class Arrivals:
    """What one chunk of the first hop brings at one input power."""

    log_power: Array
    offered_j: Array
    steady_j: float
    useful: dict[User, np.ndarray]
    """The share of the relay's power that serves each user: 0 where the first hop fails."""
    wanted: np.ndarray


def _kept_share(relay: StoringRelay, sampling: Sampling, rf_w: Array) -> tuple[Array, float]:
    """What an old sample leaves of the harvest: in each slot of `rf_w`, and over all of them."""
    slots_a_sample = sampling.interval_s / relay.slot_s
    sampled = (np.arange(len(rf_w)) // slots_a_sample * slots_a_sample).round().astype(int)
    fresh_w = relay.supply.harvest(rf_w) + relay.supply.idle_w
    kept_w = (fresh_w * sampling.kept_share(rf_w, rf_w[sampled])).sum(axis=1)
    fresh_w = np.maximum(fresh_w.sum(axis=1), 1e-300)
    return kept_w / fresh_w, float(kept_w.sum() / fresh_w.sum())


def arrivals_at(relay: StoringRelay, source: Channels, input_w: float, volts: Array) -> Arrivals:
    """Harvest and decoding over `source`. The rectifiers' `volts` are brought up to date."""
    link = relay.link
    snr, rf_w = first_hop(link, source, input_w)
    with np.errstate(divide="ignore"):
        log_power = np.log(rf_w, order="C")
    useful = {
        user: link.useful_share(user, snr * link.relay_noise_w)
        if link.forwarding == "amplify"
        else snr >= link.needed_snr(user)
        for user in link.users
    }
    wanted = np.any(list(useful.values()), axis=0)
    offered_j, steady_j = ledger.harvest_slots(relay.tables, log_power, volts)
    if (sampling := relay.supply.sampling) and sampling.interval_s > relay.slot_s:
        each, overall = _kept_share(relay, sampling, rf_w)
        offered_j, steady_j = each * offered_j, overall * steady_j
    # The converters are on for the whole slot, and not only while they harvest.
    idle_j = link.rectifiers * relay.supply.idle_w * relay.slot_s
    offered_j -= idle_j
    steady_j -= idle_j * len(offered_j)
    return Arrivals(log_power, offered_j, steady_j, useful, np.asarray(wanted))


def settled_volts(relay: StoringRelay, source: Channels, input_w: float) -> Array:
    """The rectifiers' voltages after `source` has repeated for ever, however slow they are."""
    ends = np.outer([0.0, 1.0], np.ones(relay.link.rectifiers))
    for volts in ends if relay.supply.settling else ():
        arrivals_at(relay, source, input_w, volts)
    # The closing voltage is a straight line in the opening one.
    return ends[0] / np.maximum(1 - (ends[1] - ends[0]), 1e-12)
