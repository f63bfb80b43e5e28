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
from link.storage.intake import Intake
from link.storage.ledger import POLICIES
from link.storage.store import Store, Supply

MOST_ANTENNA_PAIRS = 300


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

    @functools.cached_property
    def intake(self) -> Intake:
        return Intake(
            supply=self.supply,
            slot_s=self.slot_s,
            harvest_share=self.link.harvest_share,
            rectifiers=self.link.rectifiers,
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


def arrivals_at(relay: StoringRelay, source: Channels, input_w: float, volts: Array) -> Arrivals:
    """Harvest and decoding over `source`. The rectifiers' `volts` are brought up to date."""
    link = relay.link
    snr, rf_w = first_hop(link, source, input_w)
    useful = {
        user: link.amplify_factor(user, snr * link.relay_noise_w)
        if link.forwarding == "amplify"
        else snr >= link.needed_snr(user)
        for user in link.users
    }
    wanted = np.any(list(useful.values()), axis=0)
    return Arrivals(*relay.intake.offered(rf_w, volts), useful, np.asarray(wanted))


def settled_volts(relay: StoringRelay, source: Channels, input_w: float) -> Array:
    """The rectifiers' voltages after `source` has repeated for ever."""
    return relay.intake.settled_volts(first_hop(relay.link, source, input_w)[1])
