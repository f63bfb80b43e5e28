"""The long run's figures, where the store or the rectifier is slower than the warm-up."""

import numpy as np
import pytest

from link.relay.outage import Hop, RelayLink, UserHop
from link.relay.slots import simulate_slots
from link.relay.storing import StoringRelay
from link.relay.tuning import best_transmit_w
from link.storage.bursts import Failures
from link.storage.fading import CHUNK, Motion
from link.storage.store import COLD_LEVELS, ColdStart, Settling, Store, Supply

INPUT_W = 1e-5
# With Rayleigh fading, half of the input is harvested for 0.3 of a slot and sent in 0.35 of it.
AFFORDED_W = 0.5 * INPUT_W * 0.3 / 0.35


def make_relay(slot_s=1e-6, *, noise_w=1e-30, settling=None, cold=None, **changes):
    user = UserHop(antennas=1, rician_k=0, path_loss_db=0, sinr_threshold=1)
    link = RelayLink(
        relay=Hop(antennas=1, rician_k=0), far=user, near=user, noise_w=noise_w,
        harvest_fraction=0.3, transmit_share=0.5, far_power_share=0.8,
    )  # fmt: skip
    supply = Supply(harvest=lambda rf_w: 0.5 * rf_w, settling=settling, cold=cold)
    own = {"link": link, "supply": supply, "slot_s": slot_s, "transmit_w": AFFORDED_W}
    return StoringRelay(**own | changes)


def fly(relay, policy, slots, seed=0):
    rng = np.random.default_rng(seed)
    return simulate_slots(relay, [INPUT_W], [policy], slots=slots, rng=rng)[0][0]


def test_a_rectifier_slower_than_the_warm_up_is_counted_in_its_steady_state():
    settling = Settling(
        time_constant_s=lambda rf_w: np.full(rf_w.shape, 0.1),
        steady_v=lambda rf_w: np.sqrt(0.5 * rf_w),
        hold_s=np.inf,
    )
    energy_j = fly(make_relay(settling=settling), "spend-at-once", 100_000).energy_j
    # It holds the mean of a Rayleigh amplitude, whose square the warm-up gives to 0.6 %.
    assert energy_j["settled"] / energy_j["steady"] == pytest.approx(np.pi / 4, rel=0.03)


@pytest.mark.parametrize("policy", ["accumulate", "battery-assisted"])
def test_an_unlimited_store_that_gains_over_the_run_is_never_short(policy):
    relay = make_relay(transmit_w=0.9 * AFFORDED_W, motion=Motion(doppler_per_slot=1e-4))
    slots, gaining = 8 * CHUNK, 0
    for seed in range(12):
        flight = fly(relay, policy, slots, seed)
        if (
            flight.energy_j["harvested"]
            > 1.01 * slots * relay.terms(policy, relay.transmit_w).send_j
        ):
            gaining += 1
            assert flight.failures["far"].outage == flight.energy_j["battery"] == 0
    assert gaining > 3


def test_a_cold_start_longer_than_the_warm_up_is_not_counted_in_the_long_run():
    # 1 µA for 0.3 ms a slot takes 30 µF to 1 V in 100,000 slots.
    cold = ColdStart(
        start_v=2, stop_v=0.5, current_a=lambda rf_w: np.full((len(rf_w), COLD_LEVELS), 1e-6)
    )
    store = Store(capacitance_f=3e-5, reserve_j=1.5e-5, full_j=1e-4)
    relay = make_relay(1e-3, cold=cold, store=store, transmit_w=0.05 * AFFORDED_W)
    flight = fly(relay, "accumulate", 150_000)
    assert flight.cold_slots == 0 and not flight.ends_cold


def test_the_power_to_accumulate_for_does_not_depend_on_how_finely_time_is_cut():
    def chosen_w(slot_s):
        motion, store = Motion(doppler_per_slot=3 * slot_s), Store(full_j=1e-5)
        relay = make_relay(slot_s, noise_w=1e-8, motion=motion, store=store)
        return [best_transmit_w(relay, [INPUT_W], np.random.default_rng(n))[0] for n in range(4)]

    # The powers tried there are up to 20 % apart.
    assert chosen_w(1e-6) == pytest.approx([np.mean(chosen_w(1e-2))] * 4, rel=0.2)


def test_many_bursts_within_a_few_coherence_times_do_not_narrow_the_interval():
    tally = Failures(10_000)
    tally.add(np.arange(10_000) % 10 == 0)
    low, high = tally.interval(2000)
    assert low < 0.01 and high > 0.5
