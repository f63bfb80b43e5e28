import numpy as np
import pytest
from scipy.stats import ncx2

import cosim
from cosim.systems.relay.outage import RelayOutage

LINEAR = {"harvester.efficiency": 0.5}


def scenario(*changes):
    return cosim.Scenario().with_overrides({k: v for keys in changes for k, v in keys.items()})


@pytest.fixture
def table(tmp_path):
    def table(pce_by_dbm):
        rows = "".join(f"{dbm},{pce}\n" for dbm, pce in pce_by_dbm.items())
        (tmp_path / "t.csv").write_text(f"input_dbm,pce\n{rows}")
        return {"harvester.table": tmp_path / "t.csv"}

    return table


def test_required_powers_meet_their_targets_even_outside_the_sweep(table):
    keys = table({-40: 0, -30: 0.05, -12: 0.5, 0: 0.02, 6: 0, 10: 0})
    analysis = cosim.analyse_sweep(scenario(keys, {"sweep.input_dbm": "-40,-39"}), blocks=0)
    for row in analysis.required.query("model == 'table'").itertuples():
        ends = {"sweep.input_dbm": [row.input_dbm, row.lost_above_dbm]}
        outage = cosim.sweep(scenario(keys, ends))[f"outage_{row.user}"]
        np.testing.assert_allclose(outage, row.target_outage, rtol=1e-3)
    dense = cosim.sweep(scenario(keys, {"sweep.input_dbm": "-20:0:0.02"}))
    assert analysis.floors["far"].cause == "falls"
    assert analysis.floors["far"].outage == pytest.approx(dense.outage_far.min(), rel=1e-3, abs=0)
    assert (analysis.required.query("model == 'linear'").error_db < 0).all()


def test_a_window_narrower_than_the_scan_is_found(table):
    keys = table({-30: 0, -12.6: 0, -12.4: 0.5, -12.2: 0, 0: 0})
    analysis = cosim.analyse_sweep(scenario(keys, {"relay.rician_k": 1e6}), blocks=0)
    own = analysis.required.query("model == 'table'")
    assert own.input_dbm.between(-12.6, -12.4).all()
    assert own.lost_above_dbm.between(-12.4, -12.2).all()


def test_simple_models_are_exact_for_a_table_of_constant_efficiency(table):
    analysis = cosim.analyse_sweep(scenario(table({-80: 0.5, 30: 0.5})), blocks=20_000)
    np.testing.assert_allclose(analysis.required.query("model == 'linear'").error_db, 0, atol=1e-3)
    np.testing.assert_allclose(analysis.required.error_db, 0, atol=0.05)
    assert analysis.monte_carlo.agrees.all()
    assert analysis.warnings == ()


def test_a_saturation_floor_is_the_second_hop_at_full_output():
    keys = {"harvester": {"saturation_w": 2e-6, "knee_w": 5e-6, "steepness_per_w": 4e5}}
    analysis = cosim.analyse_sweep(scenario(keys), blocks=0)
    gain_needed = 1e-13 / 0.6 * 1e7 / (2e-6 * 0.3 / 0.35)
    assert analysis.floors["far"].cause == "saturates"
    assert analysis.floors["far"].outage == pytest.approx(
        ncx2.cdf(22 * gain_needed, 2, 20) ** 4, 1e-4
    )
    assert analysis.required.query("model == 'logistic' and user == 'far'").input_dbm.isna().any()


def test_hopeless_links_name_their_cause(table):
    def cause(*keys):
        return cosim.analyse_sweep(scenario(*keys), blocks=100).floors["far"].cause

    assert cause(LINEAR, {"threshold_db": 7}) == "interference"
    assert cause(table({-30: 0.1, 0: 0.5}), {"relay.circuit_power_w": 1}) == "starved"
    assert cause(table({-30: 0, 0: 0})) == "starved"
    assert cosim.analyse_sweep(scenario(LINEAR), blocks=0).floors == {"far": None, "near": None}


@pytest.mark.parametrize(("block_s", "warns"), [(1e-5, True), (1e-3, False)])
def test_a_short_harvest_time_is_warned_of(block_s, warns):
    keys = {"block_s": block_s, "harvester.settle_s": 5e-6}
    warnings = cosim.analyse_sweep(scenario(LINEAR, keys), blocks=0).warnings
    assert any("too short" in warning for warning in warnings) == warns


def test_shares_of_blocks_follow_the_rayleigh_law():
    input_w = np.array([1e-6, 1e-5, 1e-4, 1e-3, 1e-2])
    samples = {"input_w": input_w, "stress": np.array([0.5, 1.5, 0.5, 0.5, 1.5])}
    harvester = cosim.ScenarioHarvester(name="", model=None, samples=samples)
    link = scenario({"relay.rician_k": 0, "relay.antennas": 1}).relay_link()
    mean_w = np.array([1e-5, 1e-3])
    shares = RelayOutage(link).exposure(harvester, np.array([-20.0, 0.0]))
    beyond = [np.exp(-(10**exponent) / mean_w) for exponent in (-5.5, -4.5, -2.5, -6, -2)]
    expected = [beyond[0] - beyond[1] + beyond[2], 1 - beyond[3], beyond[4]]
    np.testing.assert_allclose(list(shares.values()), expected, rtol=1e-3, atol=1e-15)


def test_sweep_itself_warns_of_a_short_harvest_time():
    with pytest.warns(UserWarning, match="too short"):
        cosim.sweep(scenario(LINEAR, {"block_s": 1e-5, "harvester.settle_s": 5e-6}))


def test_a_circuit_is_simulated_once_for_any_link(cases):
    keys = {"harvester": {"circuit": cases / "rectifiers" / "halfwave.cir", "load_ohm": 1e4}}
    stages = []
    analysis = cosim.analyse_sweep(
        scenario(keys, {"block_s": 1e-9}), blocks=20_000, progress=lambda *at: stages.append(at[0])
    )
    assert any("Simulating" in stage for stage in stages)
    assert analysis.monte_carlo.agrees.all()
    assert any("too short" in warning for warning in analysis.warnings)
    samples = analysis.harvester.samples
    np.testing.assert_allclose(samples["output_w"], samples["rectified_v"] ** 2 / 1e4, rtol=1e-2)

    stages.clear()
    other = scenario(keys, {"relay.rician_k": 0, "relay.antennas": 8, "far.path_loss_db": 90})
    cosim.sweep(other, progress=lambda *at: stages.append(at[0]))
    assert stages == []


def test_a_swept_distance_takes_the_input_from_the_eirp():
    keys = {"source.eirp_dbm": 33, "sweep.relay.distance_m": [4, 8], "relay.antenna_gain_dbi": 2}
    table = cosim.sweep(scenario(LINEAR, keys))
    friis_dbm = 35 - 20 * np.log10(4 * np.pi * np.array([4, 8]) * 900e6 / 299_792_458)
    np.testing.assert_allclose(table.input_dbm, friis_dbm)
    alone = cosim.sweep(scenario(LINEAR, {"sweep.input_dbm": friis_dbm}))
    np.testing.assert_allclose(table.outage_far, alone.outage_far, rtol=1e-6)
    eirp = cosim.sweep(scenario(LINEAR, {"relay.distance_m": 4, "sweep.source.eirp_dbm": "31,35"}))
    np.testing.assert_allclose(eirp.input_dbm, friis_dbm[0] - np.array([4, 0]))


@pytest.mark.parametrize(
    ("key", "others"),
    [
        ("relay.distance_m", {"sweep.input_dbm": -15}),
        ("source.eirp_dbm", {}),
        ("source.eirp_dbm", {"relay.distance_m": 5, "source.power_dbm": 30}),
        ("source.antenna_gain_dbi", {"relay.distance_m": 5}),
        ("relay.antenna_gain_dbi", {}),
        ("relay.far_time_share", {}),
        ("sic_residual", {"access": "orthogonal"}),
        ("doppler_per_symbol", {}),
        ("block_s", {}),
    ],
)
def test_a_key_that_would_give_a_flat_line_is_refused(key, others):
    values = [0.4, 0.5] if key != "relay.distance_m" else [4, 8]
    with pytest.raises(ValueError, match=f"sweep.{key} has no effect"):
        cosim.sweep(scenario(LINEAR, others, {f"sweep.{key}": values}))


def test_a_line_that_turns_out_flat_is_warned_of():
    with pytest.warns(UserWarning, match="same at every value of frequency_hz"):
        cosim.sweep(scenario(LINEAR, {"sweep.frequency_hz": [9e8, 2e9]}))


@pytest.mark.parametrize(("last_pce", "cause"), [(2e-3, None), (2e-4, "saturates")])
def test_a_curve_that_ends_while_it_rises_shows_no_floor(table, last_pce, cause):
    keys = table(
        {-30: 1e-4, -10: 2e-3}
        | {dbm: 2e-3 * (last_pce / 2e-3) ** (1 + dbm / 10) for dbm in range(-9, 1)}
    )
    analysis = cosim.analyse_sweep(scenario(keys, {"far.path_loss_db": 60}), blocks=0)
    assert getattr(analysis.floors["far"], "cause", None) == cause


@pytest.mark.parametrize("targets", [0.01, "0.01", np.array([0.01])])
def test_targets_take_every_form_of_a_list(targets):
    analysis = cosim.analyse_sweep(scenario(LINEAR), targets=targets, blocks=0, jobs=1)
    assert set(analysis.required.target_outage) == {0.01}
