"""The relay slot by slot, on the energy in its store."""

import copy
import itertools
import math
from collections.abc import Sequence

import numpy as np

from link.checks import require_count, require_positive
from link.fading.power import Array
from link.relay.monte_carlo import user_snrs
from link.relay.outage import User
from link.relay.storing import Arrivals, StoringRelay, arrivals_at, settled_volts
from link.relay.tuning import best_transmit_w
from link.storage import ledger
from link.storage.bursts import Drawdown, Failures
from link.storage.fading import CHUNK, HopFading
from link.storage.ledger import ENERGIES, POLICIES

FEWEST_SLOTS, MOST_SLOTS = 100, 10**10
WARM_UP_SLOTS = CHUNK
_SLIGHT = 0.01


class SlotRun:
    """What happens at one input power under one policy. Its totals leave out the warm-up."""

    def __init__(
        self, relay: StoringRelay, policy: str, transmit_w: float, slots: int, traced: int
    ) -> None:
        self._terms, self._traced, self._slots = relay.terms(policy, transmit_w), traced, slots
        self._policy, self._users = policy, relay.link.users
        self.transmit_w = math.nan if policy == "spend-at-once" else transmit_w
        store, cold = relay.store, relay.supply.cold
        initial_j = store.reserve_j if store.initial_j is None else store.initial_j
        running = not cold or initial_j >= store.capacitance_f * cold.start_v**2 / 2
        self._state = np.array([initial_j - store.reserve_j, running], dtype=float)
        self._slots_run, self._coherent_slots = 0, relay.coherent_slots
        self._has_filled, self._has_run = False, running
        self.first_sent_slot = math.nan
        """From the very start, counting from 1."""
        self.from_empty_slots = math.nan
        """As `first_sent_slot`, had the store opened with nothing in it."""
        self._from_empty = np.array([-store.reserve_j, not cold], dtype=float)
        self.restart()

    def restart(self) -> None:
        """Count from here on, with the store as it stands."""
        self._opened_cold, self._opened_fresh = not self._has_run, not self._has_filled
        self._drawdown = Drawdown() if self._policy == "accumulate" else None
        self.failures = {user: Failures(self._slots) for user in self._users}
        self.energy_j = dict.fromkeys(("steady", "settled", *ENERGIES, "stored"), 0.0)
        """What the curve offers, that less its settling, the ledger, and its balance."""
        self.silent_slots = self.cold_slots = self._dry_slots = 0
        self.trace: dict[str, np.ndarray] = {}
        """The first slots' `rectifier_w`, `stored_j`, `sent_w`, `failed_far` and `failed_near`."""

    @property
    def ends_cold(self) -> bool:
        return not self._state[1]

    @property
    def warm_up_too_short(self) -> bool:
        """Whether the totals would differ notably had the store opened as it closed.

        A store that has been full has forgotten its start. In another, the charge that it gained
        would have made up for as much of what it lacked.
        """
        slot_j = self._terms.send_j + self._terms.awake_j
        lacked_j = self.energy_j["battery"] + self._dry_slots * slot_j * bool(self._drawdown)
        is_short = self._opened_fresh and 0 < _SLIGHT * lacked_j < self.energy_j["stored"]
        return is_short or (self._opened_cold and self._has_run)

    def interval(self, user: User, confidence: float = 0.95) -> tuple[float, float]:
        """Of `user`'s outage. It allows for the channels' memory and the store's."""
        terms, short_j = self._terms, self._drawdown.shortfall if self._drawdown else 0.0
        episode_slots = short_j / (terms.send_j + terms.awake_j)
        return self.failures[user].interval(
            self._coherent_slots, confidence, episode_slots=episode_slots
        )

    def spend(self, relay: StoringRelay, arrivals: Arrivals, counted: bool) -> Array:
        """The power sent in each slot of a chunk."""
        before_j = self._state[0]
        sent_j, levels_j, energies, cold_slots = ledger.run_slots(
            self._terms,
            self._state,
            arrivals.offered_j,
            arrivals.wanted,
            arrivals.log_power,
            relay.intake.tables.cold_a,
        )
        sent_w, sends = sent_j * relay.watts_per_joule, sent_j > 0
        if math.isnan(self.first_sent_slot) and sends.any():
            self.first_sent_slot = self._slots_run + int(sends.argmax()) + 1
        if math.isnan(self.from_empty_slots):
            chunk = (
                arrivals.offered_j,
                arrivals.wanted,
                arrivals.log_power,
                relay.intake.tables.cold_a,
            )
            starts = ledger.run_slots(self._terms, self._from_empty, *chunk)[0] > 0
            if starts.any():
                self.from_empty_slots = self._slots_run + int(starts.argmax()) + 1
        self._slots_run += len(sent_j)
        self._has_filled |= bool(energies[ENERGIES.index("spilled")] > 0)
        self._has_run |= cold_slots < len(sent_j)
        if counted:
            offers = arrivals.steady_j, arrivals.offered_j.sum()
            added = (*offers, *energies, self._state[0] - before_j)
            for name, joules in zip(self.energy_j, added, strict=True):
                self.energy_j[name] += float(joules)
            self.silent_slots += len(sends) - int(np.count_nonzero(sends))
            self._dry_slots += int(np.count_nonzero(arrivals.wanted & ~sends))
            self.cold_slots += cold_slots
            if self._drawdown:
                self._drawdown.add(levels_j)
            if self._traced:
                self._keep("rectifier_w", np.exp(arrivals.log_power.max(axis=1)))
                self._keep("stored_j", levels_j + relay.store.reserve_j)
                self._keep("sent_w", sent_w)
        return sent_w

    def count(self, user: User, failed: np.ndarray) -> None:
        self.failures[user].add(failed)
        if self._traced:
            self._keep(f"failed_{user}", failed)

    def _keep(self, name: str, values: np.ndarray) -> None:
        self.trace[name] = np.append(self.trace.get(name, values[:0]), values)[: self._traced]


def _simulate(
    relay: StoringRelay,
    input_w: Sequence[float],
    runs: list[list[SlotRun]],
    slots: int,
    rngs: list[np.random.Generator],
    *,
    warms_stores: bool,
) -> None:
    """Take each input power's runs through the channels that `rngs` give."""
    link, (own_rng, *users_rngs) = relay.link, copy.deepcopy(rngs)
    first = HopFading(link.relay, 1, relay.motion, own_rng)
    second = {
        user: HopFading(getattr(link, user), link.relay.antennas, relay.motion, user_rng)
        for user, user_rng in zip(link.users, users_rngs, strict=True)
    }
    rows = [
        (mean_w, np.zeros(link.rectifiers), row)
        for mean_w, row in zip(input_w, runs, strict=True)
        if row
    ]
    if relay.store.initial_j is None:
        source = first.next(WARM_UP_SLOTS)
        for mean_w, volts, row in rows:
            volts[:] = settled_volts(relay, source, mean_w)
            arrivals = arrivals_at(relay, source, mean_w, volts)
            for run in row if warms_stores else ():
                run.spend(relay, arrivals, counted=False)
                run.restart()

    known = link.far.has_perfect_csi and link.near.has_perfect_csi
    for done in range(0, slots, CHUNK):
        count = min(CHUNK, slots - done)
        source, hops = first.next(count), {user: hop.next(count) for user, hop in second.items()}
        snrs_per_w = user_snrs(link, hops, np.ones(count)) if known else {}
        for mean_w, volts, row in rows:
            arrivals = arrivals_at(relay, source, mean_w, volts)
            for run in row:
                sent_w = run.spend(relay, arrivals, counted=True)
                snrs = {user: snr * sent_w for user, snr in snrs_per_w.items()}
                for user, snr in (snrs or user_snrs(link, hops, sent_w)).items():
                    run.count(user, snr * arrivals.useful[user] < link.needed_snr(user))


def simulate_slots(
    relay: StoringRelay,
    input_w: Sequence[float],
    policies: Sequence[str] = POLICIES,
    *,
    slots: int,
    rng: np.random.Generator,
    traced: int = 0,
) -> list[list[SlotRun]]:
    """A run of `slots` for each input power and policy, with a trace of the first `traced`.

    All see the same channels, so none depends on which others are asked for. Where the warm-up
    proves too short for a store, its run is made again, opening as it closed.
    """
    require_count(MOST_SLOTS, FEWEST_SLOTS, slots=slots)
    require_positive(input_w=input_w)
    trial_rng, *rngs = rng.spawn(2 + len(relay.link.users))
    sending_w = {policy: [relay.transmit_w] * len(input_w) for policy in policies}
    if relay.tuned and "accumulate" in policies:
        sending_w["accumulate"] = best_transmit_w(relay, input_w, trial_rng)
    runs = [
        [SlotRun(relay, policy, sending_w[policy][index], slots, traced) for policy in policies]
        for index in range(len(input_w))
    ]
    _simulate(relay, input_w, runs, slots, rngs, warms_stores=True)
    unsettled = [[run for run in row if run.warm_up_too_short] for row in runs]
    if relay.store.initial_j is None and any(unsettled):
        for run in itertools.chain(*unsettled):
            run.restart()
        _simulate(relay, input_w, unsettled, slots, rngs, warms_stores=False)
    return runs
