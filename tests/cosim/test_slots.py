"""The relay in time, from a scenario."""

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.systems.relay.slots.analysis import analyse_slots, slots

LINEAR = cosim.Scenario().with_overrides({"harvester.efficiency": 0.5, "sweep.input_dbm": -23})
AT_ONCE = {"storage.policy": "spend-at-once"}
STEADY = AT_ONCE | {"relay.antennas": 1, "relay.rician_k": 1e9}


def table(changes, count=5000, scenario=LINEAR):
    found = analyse_slots(scenario.with_overrides(changes), slots=count, runner=cosim.Runner(1))
    return found.table


def test_ideal_parts_give_the_sweep_s_outage_whatever_the_jobs():
    keys = {
        "storage.kind": "ideal",
        "storage.fading": "independent",
        "sweep.input_dbm": "-26:-21:0.2",
    }
    scenario = LINEAR.with_overrides(keys | {"storage.policy": "spend-at-once"})
    found, exact = slots(scenario, slots=20_000, jobs=1), cosim.sweep(scenario).outage_far
    assert np.all(np.abs(found.outage_far - exact) < 5 * np.sqrt(exact * (1 - exact) / 20_000))
    np.testing.assert_allclose(found.quadrature_far, exact, rtol=1e-4)
    pd.testing.assert_frame_equal(found, slots(scenario, slots=20_000, jobs=2), check_exact=True)


@pytest.mark.parametrize("store", [{"storage.leakage_ohm": 1e7}, {"storage.capacity_j": 1e-7}])
def test_the_columns_balance(store):
    rows = table(store | {"harvester.settle_s": 2e-3, "relay.circuit_power_w": 1e-7})
    came = rows.steady_w - rows.settling_loss_w - rows.cold_loss_w + rows.battery_w
    went = rows[["amplifier_w", "electronics_w", "leaked_w", "spilled_w", "stored_w"]].sum(axis=1)
    np.testing.assert_allclose(came, went, rtol=1e-9)
    # A harvest of six time constants loses about one and a half of them.
    np.testing.assert_allclose(rows.settling_loss_w / rows.steady_w, 0.25, rtol=0.005)


def test_a_capacitor_leaks_through_its_resistor():
    keys = {"storage.leakage_ohm": 1e8, "sweep.input_dbm": -35}
    row = table(keys | {"storage.policy": "battery-assisted"}).iloc[0]
    assert row.battery_w > 0 and row.leaked_w == pytest.approx(1.8**2 / 1e8, rel=0.01)


def test_a_landed_relay_s_battery_life_follows_its_draw():
    keys = {"uav.hover_w": 0, "uav.battery_wh": 1e-3, "storage.kind": "ideal"}
    row = table(keys | STEADY | {"storage.policy": "battery-assisted", "storage.transmit_dbm": -20})
    radio_w, harvested_w = 0.35 * 1e-5, 0.3 * 0.5 * 10**-5.3
    assert row.life_s[0] == pytest.approx(3.6 / (radio_w - harvested_w), rel=1e-4)
    assert row.life_gained_s[0] == pytest.approx(row.life_s[0] - 3.6 / radio_w)


def test_an_assisted_relay_meets_its_target():
    keys = {"storage.policy": "battery-assisted", "storage.fading": "independent"}
    outage = table(keys | {"storage.target_outage": 0.1}, 20_000).outage_far[0]
    assert outage == pytest.approx(0.1, abs=5 * 0.3 / np.sqrt(20_000))


@pytest.mark.parametrize("policy", ["spend-at-once", "accumulate"])
def test_a_floor_above_the_target_stops_only_the_assisted_relay(policy):
    keys = {"csi_error": 0.2, "storage.kind": "ideal", "storage.fading": "independent"}
    row = table(keys | {"storage.policy": policy}).iloc[0]
    assert 0 < row.outage_far < row.quadrature_far + 5 * 0.5 / np.sqrt(5000) < 1


def test_a_hopeless_user_does_not_spoil_the_power_chosen_for_the_other():
    keys = {"storage.policy": "accumulate", "storage.kind": "ideal"}
    usual, hopeless = (table(keys | {"sic_residual": share}).iloc[0] for share in (0, 0.5))
    assert hopeless.outage_near == 1
    assert hopeless.transmit_dbm == pytest.approx(usual.transmit_dbm, abs=0.5)


def test_a_given_harvester_cannot_be_swept():
    scenario = LINEAR.with_overrides({"sweep.harvester.efficiency": [0.2, 0.8]})
    with pytest.raises(ValueError, match="changes the harvester"):
        analyse_slots(scenario, harvester=cosim.build_harvester(LINEAR, cosim.Runner(1)))


def test_a_cold_start_from_keys_takes_its_charge():
    keys = {"storage.start_v": 1.5, "storage.cold_efficiency": 0.2, "storage.initial_v": 0}
    row = table(STEADY | keys | {"storage.leakage_ohm": 1e15}).iloc[0]
    charging_s = 1e-6 * 1.5**2 / (0.2 * 0.5 * 10**-5.3)
    assert row.cold_share * 5000 == pytest.approx(charging_s / 3e-3, abs=1)


def test_a_store_that_nothing_charges_harvests_exactly_nothing():
    assert not table({"storage.start_v": 3, "storage.cold_efficiency": 0}).harvested_w.any()


def test_a_circuit_s_cold_start_follows_the_start_up_of_the_whole_chain():
    powers = [-15, -12, -8]
    keys = {"harvester.circuit": "doubler", "sweep.input_dbm": powers, "storage.initial_v": 0}
    keys |= {"relay.power_split": 0.9999, "relay.transmit_share": 1, "block_s": 3e-4}
    rows = table(STEADY | keys, 1000, cosim.Scenario())
    chain = cosim.settle("doubler", frequency_hz=900e6, input_dbm=powers, converter="boost", jobs=1)
    assert rows.ends_cold.tolist() == chain.switching_s.isna().tolist() == [True, False, False]
    np.testing.assert_allclose(0.3 * rows.cold_share[1:], chain.switching_s[1:], rtol=0.1)


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"storage.empty_v": 6}, "empty_v must be below full_v"),
        ({"storage.initial_v": 6}, "initial_v must be at most"),
        ({"storage.kind": "battery", "storage.capacitance_f": 1}, "has no effect"),
        ({"storage.start_v": 1}, "cold_efficiency both"),
        ({"uav.hover_w": 9, "uav.mass_kg": 2}, "give one"),
        ({"threshold_db": 9}, "^no power brings"),
        ({"sweep.threshold_db": [0, 9]}, "^at threshold_db = 9: no power brings"),
        ({"storage.doppler_hz": 1e4}, "faster fading is independent"),
        ({"relay.antennas": 100}, "past the limit"),
    ],
)
def test_bad_keys_are_refused(changes, phrase):
    with pytest.raises(ValueError, match=phrase):
        table(changes)


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"storage.doppler_hz": 0.01, "storage.policy": "spend-at-once"}, "too short"),
        ({"storage.initial_j": 0.1, "storage.transmit_dbm": -20}, "opening charge"),
        ({"storage.capacitance_f": 1e-12, "storage.transmit_dbm": -20}, "never sends"),
        (AT_ONCE | {"harvester.settle_s": 1.0}, "settling takes over"),
        (AT_ONCE | {"storage.start_v": 3, "storage.cold_efficiency": 0.1}, "stopped in every slot"),
    ],
)
def test_doubts_are_told(changes, phrase):
    with pytest.warns(UserWarning, match=phrase):
        slots(LINEAR.with_overrides(changes), slots=5000, jobs=1)


DRAWING = cosim.as_harvester(lambda rf_w: 0.5 * rf_w - 2e-7, name="drawing")


def test_a_converter_s_draw_is_paid_for_the_whole_slot():
    found = analyse_slots(LINEAR.with_overrides(STEADY), slots=1000, harvester=DRAWING).table.iloc[
        0
    ]
    assert found.idle_draw_w == 2e-7
    assert found.harvested_w == pytest.approx(0.3 * 0.5 * 10**-5.3 - 2e-7, rel=1e-3)
    assert found.harvested_w == pytest.approx(0.3 * DRAWING.over_share(0.3)(10**-5.3), rel=1e-3)


def test_a_converter_drains_the_store_until_it_is_empty_and_no_further():
    keys = {"sweep.input_dbm": -60, "storage.initial_v": 1, "storage.leakage_ohm": 1e15}
    found = analyse_slots(LINEAR.with_overrides(STEADY | keys), slots=1000, harvester=DRAWING)
    stored_j = found.trace.stored_j
    assert stored_j[99] == pytest.approx(0.5e-6 - 2e-7 + 0.15e-9, rel=1e-4)
    assert stored_j.iloc[-1] == pytest.approx(0, abs=1e-20)
    assert found.table.harvested_w[0] == pytest.approx(-0.5e-6 / 10)


def test_every_row_says_whether_and_when_it_starts_from_empty():
    keys = {"storage.start_v": 1.5, "storage.cold_efficiency": 0.2, "storage.leakage_ohm": 1e15}
    harvest_w = 0.5 * 10**-5.3
    cold_s = 1e-6 * 1.5**2 / (0.2 * harvest_w)
    running_s = 1e-6 * (1.8**2 - 1.5**2) / 2 / harvest_w
    row = table(STEADY | keys).iloc[0]
    assert row.starts_from_empty and row.cold_share == 0
    assert row.from_empty_s == pytest.approx((cold_s + running_s) / 0.3, abs=0.02)

    stuck = LINEAR.with_overrides(keys | {"storage.cold_efficiency": 0, "sweep.input_dbm": -18})
    with pytest.warns(UserWarning, match="In 2 of 3 rows, the relay runs only because"):
        rows = slots(stuck, slots=50_000, jobs=1)
    assert rows.starts_from_empty.tolist() == [False, False, True]
    assert rows.outage_far.max() < 0.1 and rows.from_empty_s[:2].isna().all()
