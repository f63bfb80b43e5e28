"""The sensor against energy balances, closed forms and a plain loop in small steps."""

import numba
import numpy as np
import pytest

import cosim
from cosim.building.off_steady import OffSteady
from link.storage.duty_cycle import Node, Walk, follow
from link.storage.fading import scatter_chunks
from link.storage.store import COLD_LEVELS, ColdStart
from link.units import dbm_to_w, w_to_dbm
from netlists.variation import Spread

STEADY = {"sensor.rician_k": 1e9}
NO_LEAK = {"storage.leakage_ohm": 1e18}


def sweep(input_dbm, *changes):
    keys = {"system": "sensor", "harvester.efficiency": 0.5, "sweep.input_dbm": input_dbm}
    return cosim.sweep(
        cosim.Scenario().with_overrides(keys | {k: v for c in changes for k, v in c.items()})
    )


@pytest.mark.parametrize("interval_s", [None, 1e-2, 2.0, 600.0])
@pytest.mark.parametrize("capacitance_f", [2e-6, 0.1])
def test_a_steady_carrier_meets_its_energy_balance(interval_s, capacitance_f):
    keys = {"sensor.sleep_power_w": 2e-7, "storage.capacitance_f": capacitance_f}
    keys |= {"sensor.interval_s": interval_s, "storage.on_v": 3.0}
    table = sweep([-30, -24, -15, 5], STEADY, NO_LEAK, keys)
    harvested_w = 0.5 * dbm_to_w(table.input_dbm)
    rate = np.minimum((harvested_w - 2e-7) / 5e-6, 1 / (interval_s or 1e-99))
    np.testing.assert_allclose(table.packets_per_hour, 3600 * rate, rtol=2e-3)
    np.testing.assert_allclose(table.outage, 1 - rate * interval_s if interval_s else 0, atol=2e-3)
    np.testing.assert_allclose(table.first_packet_s, capacitance_f * 4.5 / harvested_w, rtol=1e-3)


def test_a_leak_slows_the_first_packet_and_can_forbid_it():
    table = sweep([-30, -20], STEADY, {"storage.leakage_ohm": 5e6, "storage.on_v": 4})
    assert table.outage.tolist() == [1, 0] and np.isnan(table.first_packet_s[0])
    assert table.first_packet_s[1] == pytest.approx(-2.5 * np.log(1 - 16 / (5e-6 * 5e6)), 1e-3)


def test_a_cold_start_is_paid_for():
    cold = {"storage.start_v": 1.5, "storage.cold_efficiency": 0.1, "storage.on_v": 4}
    table = sweep([-20], STEADY, NO_LEAK, cold)
    cold_s = 1e-6 * 1.5 / (0.1 * 5e-6 / 1.5)
    assert table.first_packet_s[0] == pytest.approx(cold_s + 0.5e-6 * (16 - 1.5**2) / 5e-6, 1e-3)


def test_fast_fading_counts_by_its_mean_and_slow_fading_by_its_law():
    keys = {"sensor.rician_k": 0, "sensor.interval_s": 1, "storage.capacitance_f": 1e-5}
    fast = sweep([-23, -19], NO_LEAK, keys, {"storage.doppler_hz": 1e4})
    np.testing.assert_allclose(fast.outage, [1 - 0.5 * dbm_to_w(-23) / 5e-6, 0], atol=2e-3)
    slow = sweep([-20, -5], NO_LEAK, keys, {"storage.doppler_hz": 1e-9})
    # The mean of max(0, 1 - g / x) for an exponential gain g.
    x = 5e-6 / (0.5 * dbm_to_w(slow.input_dbm))
    half = (slow.outage_high - slow.outage_low) / 2
    assert (abs(slow.outage - (1 + np.expm1(-x) / x)) < 3 * half).all()
    assert (half < 0.11 * slow.outage).all()


@numba.njit
def plain_loop(node, power_w, step_s):
    """Packets sent and reports missed, by Euler's steps."""
    energy, is_on, sent, missed = node.on_j, True, 0, 0
    every = round(node.interval_s / step_s)
    for step, watts in enumerate(power_w):
        is_due = every == 0 or step % every == 0
        if is_due and is_on and energy >= node.empty_j + node.packet_j * (1 - 1e-9):
            energy, sent = energy - node.packet_j, sent + 1
        else:
            missed += is_due
        energy += (watts - node.sleep_w * is_on - node.leakage_per_s * energy) * step_s
        energy = min(max(energy, 0.0), node.full_j)
        is_on = energy >= (node.empty_j if is_on else node.on_j)
    return sent, missed


@pytest.mark.parametrize("interval_s", [0.0, 0.25, 1.0])
@pytest.mark.parametrize("window_s", [1.0, 50.0])
def test_the_events_agree_with_small_steps(interval_s, window_s):
    rng, count = np.random.default_rng(1), int(2000 / window_s)
    for sleep_w, leakage, on_j in rng.uniform([-1, -0.1, 2.1], [3, 0.1, 6], (8, 3)).clip(0):
        node = Node(1.0, interval_s, sleep_w, 1.0, on_j, 6.0, leakage, 0.0, 0.0, 0.0, 0.0)
        power_w, state = rng.exponential(2.0, count) - 0.1, np.array([on_j, 1, 1, 0])
        fed = np.r_[0, np.cumsum(power_w)], np.zeros((count, 1)), np.zeros((1, 1))
        sent, missed, _ = follow(
            node, state, Walk(window_s, 1, np.zeros(1, int)), (0, count), *fed
        ).sum(1)
        expected, _ = plain_loop(node, power_w.repeat(int(window_s * 1000)), 1e-3)
        assert sent == pytest.approx(expected, rel=0.02, abs=5)
        assert not interval_s or sent + missed == pytest.approx(2000 / interval_s, abs=1.01)


def test_fading_as_slow_as_the_store_agrees_with_small_steps():
    keys = {"sensor": {"rician_k": 0, "interval_s": 1, "sleep_power_w": 1e-6}, "storage.on_v": 4}
    table = sweep([-17], keys, {"storage.doppler_hz": 0.1})
    chunks = scatter_chunks(1, 0.1 / 8, np.random.default_rng(5))
    power_w = 0.5 * dbm_to_w(-17) * abs(np.concatenate([next(chunks)[0] for _ in range(8)])) ** 2
    node = Node(5e-6, 1.0, 1e-6, 1.62e-6, 8e-6, 12.5e-6, 2 / 500, 0.0, 0.0, 0.0, 0.0)
    sent, missed = plain_loop(node, power_w.astype(float), 1 / 8)
    # Each of the two runs has some 3,000 Doppler cycles, and so an error of 2 %.
    assert table.outage[0] == pytest.approx(missed / (sent + missed), rel=0.1)


def test_the_power_needed_is_that_of_the_balance_and_gives_the_range():
    keys = {"sensor": {"interval_s": 10, "rician_k": 1e9}, "harvester.efficiency": 0.5} | NO_LEAK
    scenario = cosim.Scenario().with_overrides(keys | {"sweep.input_dbm": -20})
    row = cosim.analyse_sweep(scenario, targets=[0.1]).required.iloc[0]
    assert row.input_dbm == pytest.approx(w_to_dbm(0.9e-6), abs=0.05)
    assert row.range_m == pytest.approx(0.0265 * 10 ** ((36 - row.input_dbm) / 20), rel=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sensor.packet_j": 1e-3}, "store holds only"),
        ({"storage.on_v": 1}, "above empty_v"),
        ({"storage.on_v": 6}, "at most full_v"),
        ({"storage.policy": "accumulate"}, "has no effect"),
        ({"far.antennas": 4}, "not a known key"),
        ({"system": "relay", "storage.on_v": 3}, "on_v has no effect"),
    ],
)
def test_faults_are_named(keys, message):
    with pytest.raises(ValueError, match=message):
        sweep([-20], keys)


def test_another_system_displaces_the_relays_keys_and_slots_refuses_it():
    relay = cosim.Scenario().with_overrides({"far.antennas": 4, "harvester.efficiency": 0.3})
    sensor = relay.with_overrides({"system": "Sensor"})
    assert (sensor.system, sensor.harvester.efficiency) == ("sensor", 0.3)
    assert cosim.Scenario.model_validate(sensor.model_dump()) == sensor == sensor.with_overrides({})
    with pytest.raises(ValueError, match='cosim slots is for system = "relay"'):
        cosim.slots(sensor)


def test_shadowing_that_stands_still_gives_the_mean_over_places():
    keys = {"sensor": {"interval_s": 2, "shadowing_db": 6}, "storage.shadowing_s": 1e6}
    table = sweep([-20, -14], NO_LEAK, keys)
    z = np.linspace(-8, 8, 2001)
    income = 0.5 * dbm_to_w(table.input_dbm.to_numpy()[:, None] + 6 * z) / 2.5e-6
    exact = np.maximum(0, 1 - income) @ np.exp(-(z**2) / 2) * 0.008 / np.sqrt(2 * np.pi)
    np.testing.assert_allclose(table.outage, exact, rtol=0.05)


def test_the_default_harvester_is_the_systems_own_and_a_choice_outlives_a_change_of_system():
    def chosen(*changes):
        scenario = cosim.Scenario()
        for change in changes:
            scenario = scenario.with_overrides(change.split())
        return scenario.harvester.circuit, scenario.harvester.converter

    assert chosen("system=sensor") == ("doubler", "boost")
    assert chosen("system=backscatter", "harvester.temperature_c=50") == ("doubler", 1)
    assert chosen("system=sensor", "system=relay") == ("tg-dickson", "boost")
    usual = "harvester.circuit=tg-dickson harvester.converter=boost"
    for system in ("system=sensor", "system=backscatter"):
        assert chosen(usual, system) == chosen(system, usual, "block_s=1")
        assert chosen(usual, system) == ("tg-dickson", "boost")
    assert chosen(usual, "system=backscatter harvester.load_ohm=1e4")[1] is None
    assert chosen(usual, "system=sensor harvester.efficiency=0.5") == ("doubler", "boost")


def test_an_infinite_k_is_a_steady_carrier():
    assert sweep([-20], {"sensor.rician_k": np.inf}).equals(sweep([-20], STEADY))


def test_a_packet_too_large_for_the_store_names_the_key():
    with pytest.raises(ValueError, match=r"raise storage\.capacitance_f"):
        sweep([-20], {"sensor.packet_j": 1e-3})


@pytest.mark.parametrize("interval_s", [None, 1e-3])
def test_a_node_that_cannot_start_says_so_however_much_it_is_asked_to_send(interval_s):
    cold = {"storage.start_v": 1.5, "storage.cold_efficiency": 0, "sensor.interval_s": interval_s}
    with pytest.warns(UserWarning, match="At 1 of 2 points .* never starts from an empty store"):
        assert sweep([-50, -20], cold).outage.tolist() == [1, 1]


def test_corners_count_the_cold_start_as_a_sweep_does(monkeypatch):
    def current_a(rf_w):
        return np.outer(1e-6 * (rf_w > dbm_to_w(-15)), np.ones(COLD_LEVELS))

    cold = ColdStart(start_v=1.7, stop_v=1.6, current_a=current_a)
    monkeypatch.setattr(OffSteady, "cold_start", lambda self, store_f: cold)
    keys = {"system": "sensor", "harvester.converter": "bq25504", "harvester.hold_v": 0.3}
    keys |= STEADY | {"storage.settling": False, "sweep.input_dbm": -19}
    scenario, none = cosim.Scenario().with_overrides(keys), dict.fromkeys(vars(Spread()), 0.0)
    found = cosim.corners(scenario, parts=1, spread=none, temperature_c=27, input_dbm=-19, jobs=1)
    # It would run on -19 dBm. A cold start's current is tabulated in steps of under 1 dB.
    assert not found.parts.passed.any() and (abs(found.parts.needed_dbm + 15) < 1).all()
    assert "never starts from an empty store" in " ".join(found.warnings)
