"""The power at which a relay that accumulates should send.

More power loses fewer messages to the second hop, and leaves the store empty more often.
"""

from collections.abc import Sequence

import numpy as np

from link.fading.power import Array
from link.relay.storing import Arrivals, StoringRelay, arrivals_at, settled_volts
from link.storage import ledger
from link.storage.fading import CHUNK, HopFading

_TRIAL_CHUNKS = 3
_ROOMY = 50
_FEWEST_HELD = 10
_MOST_COHERENT_SLOTS = 50
_LOADS = np.array([0.15, 0.3, 0.45, 0.6, 0.72, 0.82, 0.9, 0.95, 0.98, 1.0, 1.15])
"""The powers tried, over the one that spends the mean harvest."""
_EVERY_POWER_W = np.geomspace(1e-25, 1e15, 4001)


def _haste(relay: StoringRelay) -> float:
    """How much faster a trial's fading is, so that the trial sees enough of it."""
    return max(1.0, relay.coherent_slots / _MOST_COHERENT_SLOTS)


def _smaller(terms: ledger.Terms, factor: float) -> ledger.Terms:
    """A store that fills, drains and leaks `factor` times as fast, and still holds many slots."""
    slot_j = terms.send_j + terms.awake_j + terms.sleep_j
    factor = max(1.0, min(factor, terms.full_j / (_FEWEST_HELD * slot_j)))
    sizes = ("reserve_j", "full_j", "capacitance_f", "charged_f", "stop_j")
    smaller: dict = {name: getattr(terms, name) / factor for name in sizes}
    return terms._replace(**smaller, leaked_share=min(factor * terms.leaked_share, 1.0))


def _unserved(relay: StoringRelay, trial: list[Arrivals], transmit_w: float) -> float:
    """The share of the slots with something to forward in which it is not sent."""
    terms = _smaller(relay.terms("accumulate", transmit_w), _haste(relay))
    if terms.full_j > _ROOMY * (terms.send_j + terms.awake_j + terms.sleep_j):
        # Half the store runs empty often enough to show a risk that a short trial would miss.
        terms = terms._replace(full_j=terms.full_j / 2)
    cold_a, state = relay.intake.tables.cold_a, np.array([0.0, 1.0])
    sent = [
        ledger.run_slots(terms, state, one.offered_j, one.wanted, one.log_power, cold_a)[0]
        for one in trial
    ]
    # The first chunk warms the store up.
    wanted = sum(np.count_nonzero(one.wanted) for one in trial[1:])
    return 1 - sum(map(np.count_nonzero, sent[1:])) / max(wanted, 1)


def _best(relay: StoringRelay, trial: list[Arrivals]) -> float:
    link, terms = relay.link, relay.terms("accumulate", 0.0)
    wanted = np.mean([one.wanted.mean() for one in trial])
    mean_j = terms.charge_efficiency * np.mean([one.offered_j.mean() for one in trial])
    if not (wanted and mean_j > 0):
        return relay.transmit_w
    useful = {user: np.mean([one.useful[user].mean() for one in trial]) for user in link.users}
    # A user whose message never reaches the relay would make every power look alike.
    useful = {user: share for user, share in useful.items() if share}

    def fails(sent_w: Array) -> Array:
        shares = {u: x / wanted if link.forwarding == "amplify" else 1 for u, x in useful.items()}
        return np.max([link.sent_outage(user, x * sent_w) for user, x in shares.items()], axis=0)

    # A starved relay does best with the power that delivers most for a joule.
    cost_j = terms.awake_j + wanted * _EVERY_POWER_W / relay.watts_per_joule
    thrifty_w = _EVERY_POWER_W[np.argmax(np.maximum(1 - fails(_EVERY_POWER_W) - 1e-9, 0) / cost_j)]
    own_j = terms.sleep_j + terms.awake_j
    most_j = min((mean_j - own_j) / wanted, terms.full_j - own_j)
    tried_w = np.append(_LOADS * most_j * relay.watts_per_joule, thrifty_w)
    if (full_w := 0.99 * (terms.full_j - own_j) * relay.watts_per_joule) > 0:
        tried_w = np.minimum(tried_w, full_w)
    tried_w = tried_w[tried_w > 0]
    unserved = np.array([_unserved(relay, trial, sent_w) for sent_w in tried_w])
    return float(tried_w[np.argmin(unserved + (1 - unserved) * fails(tried_w))])


def best_transmit_w(
    relay: StoringRelay, input_w: Sequence[float], rng: np.random.Generator
) -> list[float]:
    """At each input power, the best of a dozen powers for the worse user, over a trial run."""
    fading = HopFading(relay.link.relay, 1, relay.motion.faster(_haste(relay)), rng)
    sources = [fading.next(CHUNK) for _ in range(_TRIAL_CHUNKS)]
    volts = [settled_volts(relay, sources[0], mean_w) for mean_w in input_w]
    return [
        _best(relay, [arrivals_at(relay, source, mean_w, own_v) for source in sources])
        for mean_w, own_v in zip(input_w, volts, strict=True)
    ]
