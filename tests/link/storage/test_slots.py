"""The relay in time, against the quadrature, a Markov chain, a plain loop and closed forms."""

import dataclasses
import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.special import j0
from scipy.stats import binom, ncx2

from link.fading.slow import State
from link.relay.hover import hover_power_w
from link.relay.outage import Hop, RelayLink, UserHop
from link.relay.slots import simulate_slots
from link.relay.storing import StoringRelay
from link.storage.bursts import LENGTHS, Failures
from link.storage.fading import CHUNK, HopFading, Motion, scatter_chunks
from link.storage.ledger import POLICIES
from link.storage.store import COLD_LEVELS, ColdStart, Settling, Store, Supply

SURE = 1 - 1e-6
SLOT_S = 0.01


def threshold(rf_w):
    return 0.6 * np.maximum(rf_w - 2e-6, 0)


def make_relay(link=None, *, antennas=2, k=3.0, states=(), error=0.0, **changes):
    hop = {"antennas": antennas, "rician_k": k, "states": states, "error_variance": error}
    keys = {
        "relay": Hop(**hop),
        "far": UserHop(path_loss_db=0, sinr_threshold=1, **hop),
        "near": UserHop(path_loss_db=-6, sinr_threshold=1, **hop),
        "noise_w": 1e-6,
        "harvest_fraction": 0.3,
        "transmit_share": 0.5,
        "far_power_share": 0.8,
    }
    own = {"supply": Supply(harvest=threshold), "slot_s": SLOT_S, "transmit_w": 4e-6}
    return StoringRelay(link=RelayLink(**keys | (link or {})), **own | changes)


def fly(relay, policy, input_w=1e-5, slots=60_000, seed=0, traced=0):
    rng = np.random.default_rng(seed)
    return simulate_slots(relay, [input_w], [policy], slots=slots, rng=rng, traced=traced)[0][0]


BLOCKED = (
    State(probability=0.7, rician_k=3, shadowing_db=3),
    State(probability=0.3, rician_k=0, extra_loss_db=5),
)


@pytest.mark.parametrize("motion", [Motion(), Motion(doppler_per_slot=0.08, shadowing_slots=5)])
@pytest.mark.parametrize(
    ("link", "hops"),
    [
        ({"circuit_power_w": 5e-7, "pa_efficiency": 0.7}, {}),
        ({"access": "orthogonal", "combining": "dc"}, {}),
        ({"harvest_fraction": 0, "power_split": 0.7, "forwarding": "amplify"}, {"k": 10}),
        ({"sic_residual": 0.03}, {"states": BLOCKED}),
        ({}, {"error": lambda snr: 1 / (1 + 4 * snr)}),
    ],
)
def test_with_ideal_parts_it_is_the_quadrature(link, hops, motion):
    relay = make_relay(link, motion=motion, **hops)
    for user, tally in fly(relay, "spend-at-once", 6e-6, 200_000).failures.items():
        low, high = tally.interval(relay.coherent_slots, SURE)
        assert low < relay.link.outage(user, threshold, 6e-6, breaks_w=[2e-6]) < high < 1.4 * low


def test_accumulation_follows_a_markov_chain():
    levels, full_j, send_j, awake_j, mean_j = 600, 6e-8, 1.4e-8, 3.5e-9, 1.5e-8
    relay = make_relay(
        {"circuit_power_w": 5e-7, "noise_w": 1e-30},
        antennas=1,
        k=0,
        supply=Supply(harvest=lambda rf_w: 0.5 * rf_w),
        store=Store(full_j=full_j),
    )
    level_j, step_j = np.linspace(0, full_j, levels + 1, retstep=True)
    sends = level_j >= send_j + awake_j - step_j / 4
    after_j = level_j - sends * (send_j + awake_j)
    bounds_j = np.concatenate([[-np.inf], level_j[:-1] + step_j / 2, [np.inf]])
    moves = np.diff(-np.expm1(-np.maximum(bounds_j - after_j[:, None], 0) / mean_j))
    steady = np.full(levels + 1, 1 / (levels + 1))
    for _ in range(300):
        steady = steady @ moves
    low, high = fly(relay, "accumulate", slots=400_000).failures["far"].interval(1, SURE)
    assert low - 1 / levels < steady[~sends].sum() < high + 1 / levels < low + 0.02


@pytest.mark.parametrize("policy", POLICIES)
def test_each_policy_follows_a_plain_loop(policy):
    store = Store(
        full_j=9e-8, reserve_j=2e-8, initial_j=5e-8, leakage_per_s=2, charge_efficiency=0.8
    )
    relay = make_relay(
        {"circuit_power_w": 3e-7, "noise_w": 3e-6, "pa_efficiency": 0.9},
        store=store,
        sleep_power_w=1e-7,
        motion=Motion(doppler_per_slot=0.02),
    )
    flight = fly(relay, policy, slots=3000, traced=3000)
    held, battery, sent_w, send = 5e-8, 0.0, [], 4e-6 * 0.35 * SLOT_S / 0.9
    sleep, awake = 1e-7 * SLOT_S, 3e-7 * 0.7 * SLOT_S
    for rf_w in flight.trace["rectifier_w"]:
        held = min(held * np.exp(-2 * SLOT_S) + 0.8 * 0.3 * SLOT_S * threshold(rf_w), 9e-8)
        spare, decoded = max(held - 2e-8, 0), rf_w >= 3e-6 / 0.6
        if policy == "spend-at-once":
            sent, held = max(spare - sleep - awake, 0), held - spare
        elif policy == "accumulate" and spare < sleep + awake + send:
            sent, held = 0, held - min(sleep, spare)
        else:
            sent = send * decoded
            held -= sleep + awake + sent
            battery, held = battery + max(2e-8 - held, 0), max(held, 2e-8)
        sent_w.append(0.9 * sent / (0.35 * SLOT_S))
    np.testing.assert_allclose(flight.trace["sent_w"], sent_w, rtol=1e-4, atol=1e-9)
    assert flight.energy_j["battery"] == pytest.approx(battery, rel=1e-4, abs=1e-18)
    assert 0 < flight.silent_slots == sent_w.count(0) < 3000


@settings(max_examples=12)
@given(
    policy=st.sampled_from(POLICIES),
    input_w=st.floats(1e-6, 1e-3),
    initial_v=st.floats(0, 3),
    leakage_per_s=st.floats(0, 30),
    hold_s=st.floats(0, 1),
    combining=st.sampled_from(["selection", "dc"]),
)
def test_energy_is_conserved(policy, input_w, initial_v, leakage_per_s, hold_s, combining):
    farads, slots = 1e-7, 500
    store = Store(
        capacitance_f=farads,
        full_j=farads * 9 / 2,
        reserve_j=farads / 2,
        initial_j=farads * initial_v**2 / 2,
        leakage_per_s=leakage_per_s,
        charge_efficiency=0.9,
    )
    supply = Supply(
        harvest=threshold,
        settling=Settling(
            time_constant_s=lambda w: 0 * w + 2e-3,
            steady_v=lambda w: np.sqrt(threshold(w)),
            hold_s=hold_s,
        ),
        cold=ColdStart(
            start_v=1.2, stop_v=1.1, current_a=lambda w: np.outer(w, np.full(COLD_LEVELS, 0.1))
        ),
    )
    link = {"circuit_power_w": 1e-6, "combining": combining}
    relay = make_relay(link, store=store, supply=supply, sleep_power_w=2e-7)
    flight = fly(relay, policy, input_w, slots, traced=slots)
    joules, stored_j = flight.energy_j, flight.trace["stored_j"]
    sent_j = flight.trace["sent_w"].sum() * 0.35 * SLOT_S
    spent_j = sent_j + joules["electronics"] + joules["leaked"] + joules["spilled"]
    had_j = store.initial_j + joules["harvested"] + joules["battery"]
    assert spent_j + stored_j[-1] == pytest.approx(had_j, rel=1e-9, abs=1e-20)
    assert joules["stored"] == pytest.approx(stored_j[-1] - store.initial_j, abs=1e-20)
    assert min(value for name, value in joules.items() if name != "stored") >= 0
    assert joules["settled"] <= joules["steady"] * (1 + 1e-6)
    assert stored_j.min() >= -1e-20 and stored_j.max() <= store.full_j * (1 + 1e-12)


@pytest.mark.parametrize("hold_s", [0, 0.02])
def test_settling_follows_the_circuit_s_equation(hold_s):
    settling = Settling(
        time_constant_s=lambda w: 0 * w + 2e-3,
        steady_v=lambda w: np.sqrt(threshold(w)),
        hold_s=hold_s,
    )
    supply = Supply(harvest=threshold, settling=settling)
    relay = make_relay(supply=supply, store=Store(initial_j=0))
    flight, volts, joules = fly(relay, "spend-at-once", slots=100, traced=30), 0.0, []
    for rf_w in flight.trace["rectifier_w"]:
        steady_v = np.sqrt(threshold(rf_w))
        rates = lambda _, y, to=steady_v: [(to - y[0]) / 2e-3, y[0] ** 2]  # noqa: E731
        volts, gained = solve_ivp(rates, (0, 3e-3), [volts, 0], rtol=1e-8, atol=1e-16).y[:, -1]
        volts *= np.exp(-7e-3 / hold_s) if hold_s else 0
        joules.append(gained)
    np.testing.assert_allclose(flight.trace["sent_w"] * 3.5e-3, joules, rtol=1e-3, atol=1e-13)


def test_a_cold_start_charges_the_store_as_a_linear_source_would():
    open_v, ohm, farads, leak_a = 1.5, 1e5, 1e-5, 3e-7
    amps = (open_v - np.linspace(0, 1.2, COLD_LEVELS)) / ohm
    cold = ColdStart(
        start_v=1.2,
        stop_v=1.1,
        current_a=lambda w: np.tile(amps, (len(w), 1)),
        input_f=farads / 2,
        leak_a=(leak_a,) * COLD_LEVELS,
    )
    store = Store(capacitance_f=farads, reserve_j=2 * farads, initial_j=0)
    relay = make_relay(supply=Supply(harvest=threshold, cold=cold), store=store)
    flight = fly(relay, "spend-at-once", slots=3000)
    final_v = open_v - ohm * leak_a * 0.7 / 0.3
    charging_s = -1.5 * farads * ohm * np.log(1 - 1.2 / final_v)
    assert flight.cold_slots == np.ceil(charging_s / 3e-3) < flight.first_sent_slot


def test_a_tuned_relay_accumulates_about_as_well_as_the_best_fixed_power():
    relay = make_relay(store=Store(full_j=2e-6), motion=Motion(doppler_per_slot=0.05))

    def worse(one, input_w):
        return max(
            tally.outage for tally in fly(one, "accumulate", input_w, 30_000).failures.values()
        )

    for input_w in (3e-6, 6e-6):
        fixed = [dataclasses.replace(relay, transmit_w=w) for w in np.geomspace(8e-7, 4e-6, 8)]
        best = min(worse(one, input_w) for one in fixed)
        assert worse(dataclasses.replace(relay, tuned=True), input_w) < 1.2 * best < 1.1


@pytest.mark.parametrize("doppler", [4e-4, 0.03, 0.8])
def test_the_scatter_has_jakes_s_correlation(doppler):
    chunks = scatter_chunks(16, doppler, np.random.default_rng(1))
    gains = np.hstack([next(chunks), next(chunks)])
    for lag in np.unique(np.rint(np.array([0, 0.1, 0.38, 0.6, 2]) / doppler).astype(int)):
        found = np.mean(gains[:, lag:] * gains[:, : gains.shape[1] - lag].conj())
        expected = j0(2 * np.pi * doppler * lag) * np.exp(-2j * np.pi * 0.7 * doppler * lag)
        assert abs(found - expected) < 5 / np.sqrt(gains.size * min(doppler, 0.5))


def test_bursts_last_as_long_as_rice_s_fades():
    doppler, level = 0.004, 0.3
    relay = make_relay(
        {"noise_w": 0.6 * level * 1e-5},
        antennas=1,
        k=0,
        transmit_w=1e6,
        motion=Motion(doppler_per_slot=doppler),
    )
    tally = fly(relay, "battery-assisted", slots=600_000).failures["far"]
    fade_slots = np.expm1(level) / (np.sqrt(2 * np.pi * level) * doppler)
    assert tally.mean_burst == pytest.approx(fade_slots, rel=5 / np.sqrt(tally.bursts.sum()))


def test_shadowing_and_line_of_sight_persist():
    states = tuple(dataclasses.replace(state, rician_k=1e9) for state in BLOCKED)
    hop = Hop(antennas=1, rician_k=0, states=states)
    fading = HopFading(hop, 1, Motion(shadowing_slots=8), np.random.default_rng(2))
    loss_db = -10 * np.log10(np.hstack([fading.next(CHUNK).slow_gain for _ in range(4)]))
    blocked = np.isclose(loss_db, 5, rtol=0, atol=1e-9)
    error = 5 * np.sqrt(16 / len(blocked))
    assert blocked.mean() == pytest.approx(0.3, abs=error / 2)
    assert np.corrcoef(blocked[8:], blocked[:-8])[0, 1] == pytest.approx(1 / np.e, abs=error)
    clear = ~blocked[8:] & ~blocked[:-8]
    shadows = loss_db[8:][clear], loss_db[:-8][clear]
    assert np.corrcoef(*shadows)[0, 1] == pytest.approx(1 / np.e, abs=error)


@given(st.lists(st.integers(0, 70), min_size=1, max_size=12), st.integers(1, 50))
@settings(max_examples=40)
def test_bursts_are_counted_across_chunks(runs, size):
    failed = np.concatenate([np.full(n, i % 2 == 0) for i, n in enumerate([*runs, 30])])
    tally = Failures(len(failed))
    for first in range(0, len(failed), size):
        tally.add(failed[first : first + size])
    lengths = [len(list(run)) for fails, run in itertools.groupby(failed) if fails]
    assert tally.bursts[:-1].tolist() == np.histogram(lengths, LENGTHS)[0].tolist()
    assert (tally.longest, tally.outage) == (max(lengths, default=0), failed.mean())


@pytest.mark.parametrize("level", [0.02, 0.4])
def test_the_interval_covers_the_truth_under_correlation(level):
    runs, slots, doppler, k = 240, CHUNK // 2, 0.01, 3
    gains = next(scatter_chunks(runs // 2, doppler, np.random.default_rng(4))).reshape(runs, slots)
    truth, covered = ncx2(2, 2 * k).cdf(2 * (k + 1) * level), 0
    for failed in np.abs(gains + np.float32(np.sqrt(k))) ** 2 < level * (k + 1):
        tally = Failures(slots)
        tally.add(failed)
        low, high = tally.interval(0.5 / doppler)
        covered += low <= truth <= high
    assert covered >= binom.ppf(1e-4, runs, 0.95)


def test_memory_does_not_grow_and_a_flight_does_not_depend_on_the_others():
    relay, peaks = make_relay(motion=Motion(doppler_per_slot=1e-3), tuned=True), []
    alone = fly(relay, "accumulate")
    for slots in (3 * CHUNK, 15 * CHUNK):
        tracemalloc.start()
        fly(relay, "spend-at-once", slots=slots)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    among = simulate_slots(relay, [3e-6, 1e-5], slots=60_000, rng=np.random.default_rng(0))
    assert among[1][1].energy_j == alone.energy_j


def test_hover_power_is_the_energy_of_the_wake():
    keys = {"rotors": 4, "rotor_diameter_m": 0.24, "efficiency": 0.5, "air_kg_per_m3": 1.2}
    wake_m_s = 14.0
    flow_kg_s = 1.2 * np.pi * 0.24**2 * wake_m_s / 2
    found_w = hover_power_w(mass_kg=flow_kg_s * wake_m_s / 9.80665, **keys)
    assert found_w == pytest.approx(flow_kg_s * wake_m_s**2 / 2 / 0.5)


def test_the_interval_allows_for_a_store_that_seldom_runs_dry():
    relay = make_relay(
        {"noise_w": 1e-30},
        antennas=1,
        k=0,
        supply=Supply(harvest=lambda rf_w: 0.5 * rf_w),
        transmit_w=3.9e-6,
        store=Store(full_j=3e-6, initial_j=3e-6),
        motion=Motion(doppler_per_slot=0.05),
    )
    flights = [fly(relay, "accumulate", slots=20_000, seed=seed) for seed in range(60)]
    outages = np.array([flight.failures["far"].outage for flight in flights])
    assert np.mean(outages == 0) > 0.1 and outages.mean() > 3e-3
    covered = [low <= outages.mean() <= high for low, high in (f.interval("far") for f in flights)]
    assert sum(covered) >= binom.ppf(1e-4, 60, 0.95)
