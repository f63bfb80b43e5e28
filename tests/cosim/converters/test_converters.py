"""The default chain's promises, the chargers, and what every command says of one converter."""

import functools
import warnings

import numpy as np
import pytest

import cosim
from cosim.errors import InputError
from link.units import dbm_to_w

BENCH = {"frequency_hz": 900e6, "jobs": 1}
STILL = {"relay.antennas": 1, "relay.rician_k": 1e9, "storage.policy": "spend-at-once"}


def scenario(**keys):
    keys = {"harvester.circuit": "doubler"} | {f"harvester.{k}": v for k, v in keys.items()}
    return cosim.Scenario().with_overrides(keys)


@functools.cache
def doubler(**keys):
    return cosim.harvester(scenario(**keys), highest_dbm=10, jobs=1)


def slot_row(changes, slots=2000, **keys):
    with warnings.catch_warnings(action="ignore"):
        found = cosim.slots(scenario(**keys).with_overrides(changes), slots=slots, jobs=1)
    return found.iloc[0]


def test_the_default_meets_its_targets_within_its_ratings_and_near_ideal_tracking():
    def needs(**changes):
        analysis = cosim.analyse_sweep(cosim.Scenario(harvester=changes), blocks=1000, jobs=1)
        return analysis, analysis.required.query("model == 'circuit'").set_index("target_outage")

    (analysis, own), (_, tracked) = needs(), needs(tracking=True)
    assert not analysis.warnings and not analysis.harvester.overstress_edges_w().size
    excess_db = own.input_dbm[0.01].to_numpy() - tracked.input_dbm[0.01].to_numpy()
    assert np.all((excess_db > 0) & (excess_db < 1))


@pytest.mark.parametrize("keys", [{}, {"converter": "timer"}, {"converter": "bq25570"}])
def test_the_curve_before_the_converter_rises_steadily(keys):
    samples = doubler(**keys).samples
    volts = samples["rectified_v"][samples["rectified_w"] > 1e-9]
    assert np.all(np.diff(volts) > -0.02 * volts[1:])
    assert np.all(np.diff(samples["rectified_w"]) > -1e-12)
    np.testing.assert_array_equal(samples["output_w"], np.maximum(samples["net_w"], 0))


def test_above_its_limit_s_reach_the_converter_runs_flat_out():
    harvest = cosim.harvester("doubler", limit_v=0.35, highest_dbm=20, jobs=1)
    volts, watts = harvest.samples["rectified_v"], harvest.samples["net_w"]
    assert harvest.rectifier_v(1e-4) == pytest.approx(0.35, rel=0.05) and volts[-1] > 0.5
    assert np.all(np.diff(watts) >= 0)
    assert np.abs(np.diff(np.log(watts[watts > 1e-5]))).max() < 0.3


@pytest.mark.parametrize(
    "keys",
    [{}, {"converter": "bq25504"}, {"converter": 0.8, "hold_v": 0.5, "controller_w": 1e-6}],
    ids=["boost", "charger", "efficiency"],
)
def test_sweep_losses_settle_and_slots_agree_on_the_net_power(keys):
    powers_dbm, harvest = [-30, -14], doubler(**keys)
    net_w, keys = harvest.net_power_w(dbm_to_w(powers_dbm)), {"converter": "boost"} | keys
    assert net_w[0] == pytest.approx(-harvest.idle_w) and net_w[0] < -5e-7
    budget = cosim.losses("doubler", input_dbm=powers_dbm, **keys, **BENCH)
    np.testing.assert_allclose(budget.delivered_w, net_w, rtol=0.01)

    found = cosim.simulate_start_up(
        "doubler", input_dbm=powers_dbm, store_f=1e-4, precharge_v=4.9, sensitivity=False,
        **keys, **BENCH,
    )  # fmt: skip
    np.testing.assert_allclose(found.table.net_w, net_w, rtol=0.01)
    assert found.table.state.tolist() == ["drains the store", "starts"]
    rising = found.waveforms.query("input_dbm == -14")
    taken_s = np.diff(np.interp([4.95, 5], rising.output_v, rising.time_s))[0]
    assert 1e-4 * (25 - 4.95**2) / 2 / taken_s == pytest.approx(net_w[1], rel=0.02)

    row = slot_row(STILL | {"sweep.input_dbm": -14, "storage.settling": False}, **keys)
    assert row.harvested_w == pytest.approx(0.3 * net_w[1] - 0.7 * harvest.idle_w, rel=1e-3)


def test_a_held_input_loses_only_the_charge_that_leaks_between_harvests():
    harvest, input_w = doubler(), dbm_to_w(-20)
    row = slot_row(STILL | {"sweep.input_dbm": -20, "storage.hold_s": 2, "storage.kind": "ideal"})
    charge_c = harvest.settings["input_capacitor_f"] * harvest.rectifier_v(input_w)
    joules_a_coulomb = (harvest(input_w) + harvest.idle_w) / harvest.rectifier_w(input_w)
    joules_a_coulomb *= harvest.rectifier_v(input_w)
    lost_j = joules_a_coulomb * charge_c * -np.expm1(-0.007 / 2)
    assert row.settling_loss_w == pytest.approx(lost_j / 0.01, rel=0.01)


def test_a_charger_follows_its_figures():
    bare, charger = doubler(converter=1, voc_share=0.5), doubler(converter="bq25570")
    volts, watts = bare.rectifier_v(1e-4), bare(1e-4)
    expected_w = (1 - 0.256 / 16) * 0.95 * volts / (volts + 0.1) * watts - 488e-9 * 5
    assert charger(1e-4) == pytest.approx(expected_w, rel=5e-3)
    # Half of the open circuit is under its 100 mV.
    assert bare(1.5e-6) > 0 and charger.net_power_w(1.5e-6) == pytest.approx(-488e-9 * 5)
    # The rectifier is unloaded during a sample, which is what stresses it.
    opened = cosim.harvest("doubler", input_dbm=-10, load_ohm=1e9, **BENCH).stress[0]
    assert charger.device_stress(1e-4) == pytest.approx(opened, rel=0.01)
    assert scenario(converter="AEM30940").harvester.store_v == 4.5


@pytest.mark.parametrize(
    ("name", "volts", "watts"), [("bq25504", 0.6, 15e-6), ("aem30940", 0.38, 3e-6)]
)
def test_a_charger_starts_from_its_least_voltage_and_power(name, volts, watts):
    least = cosim.simulate_start_up("doubler", input_dbm=-10, converter=name, **BENCH).sensitivity
    cold_dbm = least.input_dbm[0]
    held = cosim.harvest("doubler", input_dbm=cold_dbm, held_v=volts, **BENCH)
    assert volts * held.output_a[0] == pytest.approx(watts, rel=0.01)
    chain = cosim.settle("doubler", input_dbm=[cold_dbm - 0.3, -10], converter=name, **BENCH)
    assert chain.state.tolist() == ["never switches", "starts"]

    always = STILL | {
        "relay.power_split": 0.9999,
        "relay.transmit_share": 1,
        "storage.empty_v": 1.78,
    }
    weak, strong = (
        slot_row(always | {"sweep.input_dbm": dbm}, converter=name) for dbm in (cold_dbm - 0.3, -10)
    )
    assert not weak.starts_from_empty
    assert strong.from_empty_s == pytest.approx(chain.switching_s[1], rel=0.05)


def test_an_old_sample_costs_harvest_only_where_the_channel_fades():
    keys = {"sweep.input_dbm": -15, "storage.settling": False, "storage.kind": "ideal"}
    harvest = doubler(converter="aem30940")
    still = slot_row(STILL | keys, converter="aem30940")
    assert still.steady_w + still.idle_draw_w == pytest.approx(
        0.3 * (harvest(dbm_to_w(-15)) + harvest.idle_w), rel=1e-3
    )

    # With independent Rayleigh slots, the sample and the power are two independent draws.
    fading = STILL | keys | {"relay.rician_k": 0, "storage.fading": "independent"}
    row = slot_row(fading, 100_000, converter="aem30940")
    now_w, sampled_w = dbm_to_w(-15) * np.random.default_rng(0).exponential(size=(2, 20_000))
    now_w, sampled_w = now_w.clip(1e-6, 1e-3), sampled_w.clip(1e-6, 1e-3)
    bare = doubler(converter=1, voc_share=0.5)
    volts, open_v = bare.rectifier_v(sampled_w), 2 * bare.rectifier_v(now_w)
    amps = harvest.current_a(now_w, np.minimum(volts, 0.98 * open_v)) * (volts < open_v)
    stale_w = np.mean((1 - 0.005 / 0.33) * 0.95 * volts**2 / (volts + 0.1) * amps * (volts > 0.05))
    fresh_w = np.mean(harvest.net_power_w(now_w) + harvest.idle_w)
    assert stale_w < 0.8 * fresh_w
    # One slot in 33 is fresh. Some 3,000 samples leave a spread of about 1 %.
    expected_w = 0.3 * (32 * stale_w + fresh_w) / 33
    assert row.steady_w + row.idle_draw_w == pytest.approx(expected_w, rel=0.05)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"converter": "bq25505"}, 'must be "boost", "timer", "bq25504"'),
        ({"converter": "timer", "voc_share": 0.5}, "voc_share has no effect"),
        ({"converter": "bq25570", "inductor_h": 1e-5}, "inductor_h has no effect"),
        ({"converter": "aem30940", "voc_share": 0.7}, "one of 0.5, 0.65, 0.8"),
        ({"converter": "bq25504", "output_v": 1.8}, "from 2.5 to 5.25 V"),
        ({"converter": "bq25504", "hold_v": 0.1}, "from 0.13 to 3 V"),
        ({"converter": "boost", "voc_share": 80}, "voc_share must be"),
        ({"converter": "boost", "voc_share": 0.5, "hold_v": 0.4}, "conflicts with hold_v"),
        ({"converter": "boost", "limit_v": 4}, "no more than 0.6 of its output"),
    ],
)
def test_settings_that_cannot_be_met_are_refused_by_scenarios_and_commands(keys, cause):
    with pytest.raises(cosim.errors.INPUT_ERRORS, match=cause):
        cosim.harvester("doubler", **keys)
    with pytest.raises(cosim.errors.INPUT_ERRORS, match=cause):
        cosim.losses("doubler", input_dbm=-12, **keys, **BENCH)


def test_an_override_displaces_what_else_sets_the_load():
    sampled = scenario(converter="bq25570", voc_share=0.8)
    assert sampled.with_overrides({"harvester.hold_v": 0.4}).harvester.voc_share is None
    assert sampled.with_overrides({"harvester.converter": "timer"}).harvester.voc_share is None
    with pytest.raises(InputError, match="voc_share needs a converter"):
        cosim.settle("doubler", input_dbm=-12, load_ohm=1e4, voc_share=0.5, **BENCH)
