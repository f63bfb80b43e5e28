import numpy as np
import pytest
from scipy.stats import ncx2

import cosim
from cosim.outage.curves import exposure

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
    shares = exposure(link, harvester, np.array([-20.0, 0.0]))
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
