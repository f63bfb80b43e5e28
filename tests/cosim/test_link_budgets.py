"""Scenarios by geometry, sweeps over any key, and comparisons of harvesters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import cosim
import studies
from cosim.building.harvester import simulated_reach_dbm
from cosim.sweeping.comparison import compare_harvesters
from cosim.sweeping.grid import analyse_grid

LINEAR = {"harvester.efficiency": 0.5}
EXAMPLES = Path(studies.__file__).parent / "scenarios"
BUDGET = {
    "frequency_hz": 1e9,
    "bandwidth_hz": 1e6,
    "noise_figure_db": 7,
    "source": {"power_dbm": 40, "antenna_gain_dbi": 10},
    "relay": {"height_m": 30, "distance_m": 40, "antenna_gain_dbi": 2},
    "far": {"distance_m": 40, "height_m": 30, "antenna_gain_dbi": 1},
}


def scenario(*changes):
    result = cosim.Scenario()
    for keys in changes:
        result = result.with_overrides(keys)
    return result


def test_a_link_budget_equals_its_losses_worked_by_hand():
    given_db = {"noise_dbm": -173.975 + 60 + 7, "far.path_loss_db": 32.448 + 32.041 - 3}
    given_db["sweep.input_dbm"] = 52 - 32.448 - 33.979
    by_hand, budget = (cosim.sweep(scenario(LINEAR, keys)) for keys in (given_db, BUDGET))
    pd.testing.assert_frame_equal(budget[by_hand.columns], by_hand, rtol=5e-3, atol=0)
    row = budget.iloc[0]
    assert row.source_dbm == pytest.approx(40)
    assert row.throughput_bps == pytest.approx(0.35e6 * (2 - row.outage_far - row.outage_near))
    assert row.bits_per_source_j == pytest.approx(row.throughput_bps / (10 * (0.3 + 0.35)))


def test_an_environment_gives_the_standards_states():
    keys = {"height_m": 100, "distance_m": 300, "environment": "UMi-AV", "nlos_shadowing_db": 5}
    clear, blocked = scenario({"frequency_hz": 2.6e9, "relay": keys}).relay_link().relay.states
    assert clear.probability == pytest.approx(0.77117, abs=1e-5)
    assert (clear.shadowing_db, blocked.shadowing_db) == (2, 5)
    assert (clear.rician_k, blocked.rician_k, clear.extra_loss_db) == (10, 0, 0)


@pytest.mark.parametrize("height_m", [0, 1.5, 9.9])
def test_a_terminal_near_the_ground_keeps_the_ground_model(height_m):
    far = {"distance_m": 50, "height_m": height_m, "environment": "urban"}
    link = scenario({"relay.height_m": 50 + height_m, "far": far}).relay_link()
    # Al-Hourani's urban sigmoid at 45°, and 1 dB over free space.
    clear = 1 / (1 + 9.61 * np.exp(-0.16 * (45 - 9.61)))
    assert link.far.states[0].probability == pytest.approx(clear)
    assert link.far.path_loss_db == pytest.approx(31.533 + 36.990 + 1, abs=2e-3)


def test_a_terminal_from_ten_metres_up_is_airborne():
    far = {"distance_m": 50, "height_m": 10, "environment": "urban"}
    link = scenario({"relay.height_m": 60, "far": far}).relay_link()
    assert link.far.path_loss_db == pytest.approx(31.533 + 36.990, abs=2e-3)


def test_rates_pilots_and_turns_set_the_snr_needed():
    keys = {"pilot_share": 0.2, "far.rate_bps_hz": 0.56, "near.threshold_db": 0}
    link = scenario(keys, {"access": "Orthogonal"}).relay_link()
    assert link.far.sinr_threshold == pytest.approx(3)  # 0.56 bit/s/Hz in 28 % of a block.
    assert [link.needed_snr(user) for user in ("far", "near")] == pytest.approx([15, 3])
    assert [link.rate_bps_hz(user) for user in ("far", "near")] == pytest.approx([0.56, 0.28])


def test_an_estimators_function_stands_for_the_scenarios_keys():
    links = (
        scenario({"pilot_symbols": 2}).relay_link(),
        scenario().relay_link(lambda s: 1 / (1 + 2 * s)),
    )
    first, second = (link.second_hop_outage("far", 3e-6) for link in links)
    assert first == second > scenario().relay_link().second_hop_outage("far", 3e-6)


def test_a_constant_estimation_error_gives_the_floor_of_the_closed_form():
    keys = {hop: {"antennas": 1, "rician_k": 0} for hop in ("relay", "far", "near")}
    analysis = cosim.analyse_sweep(scenario(LINEAR, keys, {"csi_error": 0.01}), blocks=20_000)
    assert analysis.floors["far"].cause == "estimation"
    exact = 1 - np.exp(-2 * 0.01 / 0.99 / 0.6)
    assert analysis.floors["far"].outage == pytest.approx(exact, rel=1e-4)
    assert analysis.monte_carlo.agrees.all()


@pytest.mark.parametrize("csi_error", [0, 0.1])
def test_the_curve_reaches_as_far_as_shadowing_and_the_rest_is_reported(csi_error):
    # With one antenna there is no selection, so an estimate leaves the shares as they are.
    keys = {"relay.rician_k": 0, "relay.antennas": 1, "csi_error": csi_error}
    shadowed = scenario(keys, {"relay.shadowing_db": 6})
    assert (simulated_reach_dbm(scenario(keys)), simulated_reach_dbm(shadowed)) == (10, 30)
    samples = {"input_w": np.array([1e-6, 1e-2])}
    harvester = cosim.ScenarioHarvester(name="", model=None, samples=samples)
    shares = shadowed.outage_model().exposure(harvester, np.array([-10.0]))
    z = np.linspace(-9, 9, 1801)
    beyond = np.exp(-np.outer([1e-2, 1e2], 10 ** (-0.6 * z))) @ norm.pdf(z) / 100
    found = [1 - shares["below_curve_probability"][0], shares["above_curve_probability"][0]]
    np.testing.assert_allclose(found, beyond, rtol=1e-4)


@pytest.mark.parametrize(
    ("key", "values", "base"),
    [
        ("relay.antennas", [1, 3], {}),
        ("threshold_db", [-3, 1], {"rate_bps_hz": 0.2}),
        ("harvester.efficiency", [0.2, 0.9], {}),
        ("far.distance_m", [20, 90], {"far.path_loss_db": 80}),
        ("relay.height_m", [10, 60], BUDGET),
        ("near.shadowing_db", [0, 4], {}),
        ("far.los_probability", [1, 0.5], {"far": {"los_probability": 0.9, "nlos_loss_db": 6}}),
    ],
)
def test_an_axis_gives_what_each_value_gives_alone(key, values, base):
    base = scenario(LINEAR, {"sweep.input_dbm": "-20,-15"}, base)
    swept = base.with_overrides({f"sweep.{key}": values})
    assert swept.with_overrides({}) == swept == cosim.Scenario.model_validate(swept.model_dump())
    alone = pd.concat(
        [cosim.sweep(base.with_overrides({key: v})) for v in values], ignore_index=True
    )
    table = cosim.sweep(swept)
    assert table.pop(key).unique().tolist() == values
    pd.testing.assert_frame_equal(table, alone)


@settings(max_examples=8)
@given(st.floats(10, 150), st.sampled_from(["suburban", "urban", "high-rise-urban"]))
def test_a_map_with_every_impairment_agrees_with_the_monte_carlo(height_m, environment):
    place = {"environment": environment, "shadowing_db": 3, "k_from_elevation": True}
    keys = {"relay": place | {"height_m": height_m}, "far": place, "sic_residual": 0.02}
    axes = {"sweep": {"source.power_dbm": [25, 45], "far.distance_m": [30, 200]}}
    grid = analyse_grid(scenario(LINEAR, BUDGET, keys, axes), blocks=20_000)
    assert grid.axes == ("far.distance_m", "source_dbm")
    assert grid.outage.source_dbm.tolist() == [25, 45, 25, 45]
    assert len(grid.monte_carlo) == 8 and grid.monte_carlo.agrees.all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("noise_dbm = -90\nbandwidth_hz = 1e6", "line 2: bandwidth_hz and noise_dbm"),
        ("noise_figure_db = 3", "needs bandwidth_hz"),
        ("csi_error = 0.1\npilot_symbols = 2", "give one"),
        ("[far]\npath_loss_db = 70\ndistance_m = 5", "line 3: far.distance_m and path_loss_db"),
        ("[far]\nrate_bps_hz = 1\nthreshold_db = 0", "give one"),
        ("[far]\nenvironment = 'urban'", "line 2: .* needs distance_m"),
        ("[far]\ndistance_m = 9\nenvironment = 'urban'", "needs relay.height_m"),
        ("[far]\ndistance_m = 9\nenvironment = 'uma-av'", "must be one of free-space, suburban"),
        ("[far]\ndistance_m = 0", "within a wavelength"),
        ("[relay]\nnlos_loss_db = 9", "line 2: relay.nlos_loss_db has no effect"),
        ("[far]\nnlos_shadowing_db = 4", "line 2: far.nlos_shadowing_db has no effect"),
        ("relay.height_m=2\n[far]\nheight_m=3\ndistance_m=9\nenvironment='urban'", "be above"),
        ("[relay]\nheight_m = 9", "line 2: relay.height_m has no effect"),
        ("[source]\npower_dbm = 30", "line 2: source.power_dbm needs relay.distance_m"),
        ("relay.distance_m = 9\nsource.power_dbm = 30\nsweep.input_dbm = -9", "give one"),
        ("[sweep]\nrelay.antenas = [1, 2]", r"line 2: .* mean relay.antennas\?"),
        ("[sweep]\nrelay.antennas = 'many'", "line 2: sweep.relay.antennas is not a list"),
        ("[sweep]\nrelay.antennas = [1, 2]\nfar.antennas = [1, 2]", "more than two axes"),
        ("[sweep]\nrelay.antennas = [1, 0]", "at relay.antennas = 0: relay.antennas must"),
        ("[sweep]\nnoise_dbm = '-100:0:0.002'", "past the limit"),
        ("[harvester]\nantenna = 'a.s1p'\nsource_ohm = 75", "give one"),
        ("[harvester]\nconverter = 'a.csv'\noutput_v = 3", "no effect"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        cosim.sweep(cosim.Scenario.from_file(tmp_path / "s.toml"))


@pytest.mark.parametrize("name", ["urban", "height-map", "imperfect"])
def test_the_keys_in_force_rebuild_each_example(name):
    example = cosim.Scenario.from_file(EXAMPLES / f"{name}.toml")
    assert scenario(example.keys_in_force()) == example


def test_half_the_efficiency_is_a_gap_of_3_db(tmp_path):
    for name, pce in [("a", 0.6), ("b", 0.3)]:
        (tmp_path / f"{name}.csv").write_text(f"input_dbm,pce\n-80,{pce}\n30,{pce}\n")
    result = compare_harvesters(scenario(), [tmp_path / "a.csv", tmp_path / "b.csv"], blocks=5000)
    np.testing.assert_allclose(result.gaps.gap_db, [0] * 6 + [10 * np.log10(2)] * 6, atol=1e-3)
    assert result.outage.harvester.unique().tolist() == ["a.csv", "b.csv"]
    assert result.monte_carlo.agrees.all() and not result.warnings
    alone = compare_harvesters(
        scenario({"harvester.efficiency": 0.3}), [tmp_path / "b.csv"], blocks=0
    )
    np.testing.assert_allclose(alone.gaps.gap_db, 0, atol=1e-3)


def test_a_converters_table_and_an_antennas_file_equal_their_constants(tmp_path, cases):
    (tmp_path / "boost.csv").write_text("input_w,efficiency\n1e-30,0.8\n10,0.8\n")
    (tmp_path / "patch.s1p").write_text("# MHz S RI R 50\n800 0.2 0\n1000 0.2 0\n")
    deck = (cases / "rectifiers" / "halfwave.cir").as_posix()
    text = f"[harvester]\ncircuit = '{deck}'\nload_ohm = 1e4\n"
    text += "antenna_harmonics = 'extend'\n"
    (tmp_path / "s.toml").write_text(text + "converter = 'boost.csv'\nantenna = 'patch.s1p'")
    files = cosim.Scenario.from_file(tmp_path / "s.toml")
    constants = files.with_overrides({"harvester.converter": 0.8, "harvester.source_ohm": 75})
    own, plain = (cosim.build_harvester(one, cosim.Runner(1)) for one in (files, constants))
    assert {path.name for path in own.files} == {"halfwave.cir", "boost.csv", "patch.s1p"}
    input_w = np.geomspace(1e-6, 1e-2, 9)
    np.testing.assert_allclose(
        own.model.dc_power_w(input_w), plain.model.dc_power_w(input_w), rtol=2e-3
    )
