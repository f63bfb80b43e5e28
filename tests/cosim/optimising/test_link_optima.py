import itertools
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import cosim
import studies
from cosim.optimising.optimum import optimise
from cosim.search.minimax import Score, Search
from cosim.search.ranges import Range, spread, values_at

ALPHA, SHARE, SPLIT = "relay.harvest_fraction", "relay.far_power_share", "relay.power_split"
# The quadrature's tolerance is 2e-6 a panel.
SLACK = 1 + 1e-5


def scenario(**keys):
    overrides = {name.replace("__", "."): value for name, value in keys.items()}
    linear = {} if "harvester.table" in overrides else {"harvester.efficiency": 0.5}
    return cosim.Scenario().with_overrides(linear | {"sweep.input_dbm": -22} | overrides)


def worse(frame):
    return frame[["outage_far", "outage_near"]].max(axis=1).to_numpy()


def grid_least(given, **axes):
    """The least worse outage at each power, by `cosim.sweep` at every combination."""
    points = (dict(zip(axes, at, strict=True)) for at in itertools.product(*axes.values()))
    return np.min([worse(cosim.sweep(given.with_overrides(point))) for point in points], axis=0)


@pytest.fixture
def two_peaks(tmp_path):
    path = tmp_path / "peaks.csv"
    path.write_text("input_dbm,pce\n-40,0\n-30,0.02\n-24,0.5\n-20,0.01\n-14,0\n-9,0.05\n-4,0\n")
    return path


def test_the_harvest_fraction_needs_the_least_power_in_closed_form():
    """With one user and a perfect first hop, outage rises with (2^(R/τ) - 1) · τ / α."""

    def needed(alpha):
        sending = (1 - alpha) / 2
        return (2 ** (0.35 / sending) - 1) * sending / alpha

    expected = minimize_scalar(needed, bounds=(0.05, 0.95), options={"xatol": 1e-9})
    found = optimise(scenario(access="single", sweep__input_dbm=[-26, -20]), ALPHA).table
    assert found[ALPHA].to_numpy() == pytest.approx(expected.x, abs=2e-4)
    gain_db = 10 * math.log10(needed(0.3) / expected.fun)
    assert found.gain_db.to_numpy() == pytest.approx(gain_db, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "key", "value", "throughput"),
    [("time-switching", ALPHA, 0.2835, 0.6200), ("power-splitting", SPLIT, 0.629, 0.7128)],
)
def test_the_optima_of_nasir_et_al(name, key, value, throughput):
    path = Path(studies.__file__).parent / "scenarios" / f"nasir-{name}.toml"
    found = optimise(cosim.Scenario.from_file(path), key, objective="throughput").table
    assert len(found) == 1
    assert found[key][0] == pytest.approx(value, abs=1e-3)
    assert found.throughput_bps_hz[0] == pytest.approx(throughput, abs=1e-4)


def test_each_row_is_its_own_sweep_and_beats_a_grid_from_plateau_to_tiny_outage():
    given = scenario(sweep__input_dbm=[-8, -37, -25, 0], relay__rician_k=40, near__rician_k=40)
    found = optimise(given, [ALPHA, SHARE], jobs=1)
    table = found.table
    assert list(table)[:5] == ["input_dbm", ALPHA, SHARE, "outage_far", "outage_near"]
    assert table.input_dbm.tolist() == [-8, -37, -25, 0]
    assert worse(table)[1] > 0.99 and 0 < worse(table)[3] < 1e-20
    for index, one in enumerate(found.scenarios):
        assert (one.relay.harvest_fraction, one.relay.far_power_share) == tuple(
            table.loc[index, [ALPHA, SHARE]]
        )
        swept = cosim.sweep(one)
        pd.testing.assert_frame_equal(table.loc[[index], swept.columns].set_axis([0]), swept)
    axes = {ALPHA: np.linspace(0.3, 0.7, 11), SHARE: np.linspace(0.6, 0.98, 20)}
    assert np.all(worse(table) <= grid_least(given, **axes) * SLACK)
    assert table.outage_far[2] == pytest.approx(table.outage_near[2], rel=1e-3)


@settings(max_examples=4)
@given(
    st.floats(0.05, 1.5), st.floats(50, 75), st.floats(45, 75), st.sampled_from([0, 3, 30]),
    st.sampled_from([0, 0.02]), st.sampled_from([ALPHA, SPLIT]),
)  # fmt: skip
def test_no_nearby_or_coarse_grid_point_is_better(rate, far_db, near_db, k, residual, key):
    given = scenario(
        rate_bps_hz=rate, far__path_loss_db=far_db, near__path_loss_db=near_db,
        relay__rician_k=k, sic_residual=residual, sweep__input_dbm=-12,
    )  # fmt: skip
    table = optimise(given, [key, SHARE]).table
    axes = {
        name: np.clip([0.1, 0.5, 0.9, *(table[name][0] + np.array([-3e-3, 0, 3e-3]))], 1e-4, 0.9999)
        for name in (key, SHARE)
    }
    assert worse(table) <= grid_least(given, **axes) * SLACK


def test_a_harvester_with_two_peaks_gives_the_higher_one(two_peaks):
    given = scenario(
        harvester__table=two_peaks, relay__rician_k=300, relay__power_split=0.9,
        far__path_loss_db=72, sweep__input_dbm=[-10, -13, -20],
    )  # fmt: skip
    table = optimise(given, SPLIT).table
    assert np.all(
        worse(table) <= grid_least(given, **{SPLIT: np.geomspace(0.005, 0.999, 60)}) * SLACK
    )
    assert table[SPLIT][0] > 0.9 and table[SPLIT][1] < 0.15


def test_a_narrow_window_in_a_plateau_is_found():
    """At this rate the far user is decoded only with over 98 % of the power."""
    given = scenario(rate_bps_hz=1.5, sweep__input_dbm=-5, near__path_loss_db=40)
    assert worse(cosim.sweep(given)) == 1
    found = optimise(given, [ALPHA, SHARE])
    axes = {ALPHA: np.linspace(0.1, 0.3, 5), SHARE: np.linspace(0.9, 0.999, 12)}
    assert worse(found.table) <= min(0.01, grid_least(given, **axes)[0] * SLACK)


def test_whole_numbers_and_given_steps_are_searched_with_the_rest(two_peaks):
    """More antennas push this harvester past its best power."""
    given = scenario(
        harvester__table=two_peaks, relay__rician_k=5, far__path_loss_db=62, sweep__input_dbm=-25
    )
    table = optimise(given, f"relay.antennas=1:12,{ALPHA}=0.2:0.8:0.1").table
    axes = {"relay.antennas": range(1, 13), ALPHA: np.arange(2, 9) / 10}
    assert worse(table) == pytest.approx(grid_least(given, **axes), rel=1e-9)
    assert table["relay.antennas"].dtype.kind == "i" and 1 < table["relay.antennas"][0] < 12


def test_throughput_chooses_the_rate():
    given = scenario()
    table = optimise(given, "rate_bps_hz", objective="throughput").table
    grid = cosim.sweep(given.with_overrides({"sweep.rate_bps_hz": "0.02:1:0.02"}))
    assert grid.throughput_bps_hz.max() <= table.throughput_bps_hz[0] < 2 * table.rate_bps_hz[0]


def test_a_row_for_each_source_power_and_other_swept_value():
    path = Path(studies.__file__).parent / "scenarios" / "height-map.toml"
    given = cosim.Scenario.from_file(path, {"sweep.far.distance_m": [80, 160]})
    given = given.with_overrides({"relay.k_from_elevation": False, "far.k_from_elevation": False})
    table = optimise(given, "relay.height_m=10:100").table
    assert table["far.distance_m"].tolist() == [80, 160] and set(table.source_dbm) == {30}
    grid = cosim.sweep(given)
    least = grid.assign(worse=worse(grid)).groupby("far.distance_m").worse.min()
    assert np.all(worse(table) <= least.to_numpy() * SLACK)


def test_a_linear_harvester_trades_efficiency_for_power_one_to_one():
    changes = optimise(scenario(), ALPHA).sensitivity.set_index("key")
    step_db = 10 * math.log10(1.05)
    assert changes.cost_db["harvester.efficiency"].tolist() == pytest.approx(
        [step_db, -step_db], abs=1e-3
    )
    assert changes.cost_db[ALPHA].between(0, step_db / 10).all()
    assert changes.index[0] == "relay.antennas" and "source.eirp_dbm" not in changes.index


def test_a_narrow_basin_is_found_at_the_best_whole_number(tmp_path):
    path = tmp_path / "dip.csv"
    path.write_text(
        "input_dbm,pce\n-30,0.01\n-25,0.1\n-20,0.45\n-17,0.1\n-14,0.05\n-10,0.6\n0,0.3\n"
    )
    given = scenario(harvester__table=str(path), sweep__input_dbm=[-28, -19, -15, -5])
    found = optimise(given, [SPLIT, "relay.antennas"]).table
    least = grid_least(given, **{SPLIT: np.linspace(0.01, 0.99, 40), "relay.antennas": [8]})
    assert (worse(found) <= SLACK * least).all()


def test_a_value_at_the_end_of_its_range_is_that_end():
    axis = Range(name="c", low=0, high=1e-12, scale="log", knee=5e-14)
    assert [axis.value(1e-12), axis.value(1 - 1e-12)] == [0, 1e-12]


def test_an_optimum_at_the_end_of_a_given_range_is_pointed_out():
    found = optimise(scenario(), f"{ALPHA}=0.1:0.2,relay.pa_efficiency")
    assert found.table[[ALPHA, "relay.pa_efficiency"]].iloc[0].tolist() == [0.2, 1]
    assert "end of its range" in found.warnings[0] and "limit of that key" in found.warnings[1]


@pytest.mark.parametrize(
    ("span", "own", "share", "warning"),
    [("", 0.5, 0.5, "most that a search"), ("=0.1:1", 0.5, 1, "above 0.5"), ("", 0.8, 1, "above")],
)
def test_full_duplex_is_only_ever_the_users_choice(span, own, share, warning):
    found = optimise(scenario(relay__transmit_share=own), f"relay.transmit_share{span}")
    assert found.table["relay.transmit_share"].item() == share
    assert warning in found.warnings[0] and "full duplex" in found.warnings[0]
    assert (found.table.gain_db.item() == 0) == (share == own)


def test_the_harvest_stays_long_enough_for_a_steady_state():
    given = scenario(harvester__settle_s=1e-3)
    free, timed = (
        optimise(one, ALPHA) for one in (given, given.with_overrides({"block_s": 0.016}))
    )
    assert free.table[ALPHA].item() < 0.6
    assert timed.table[ALPHA].item() == pytest.approx(10 * 1e-3 / 0.016, rel=1e-4)
    assert not any("too short" in warning for warning in timed.warnings)


@pytest.mark.parametrize(
    ("vary", "keys", "message"),
    [
        (ALPHA, {"threshold_db": 0}, "needs rate_bps_hz"),
        ("relay.transmit_share", {"near__threshold_db": 0}, "time is free"),
        ("relay.harvest_fracton", {}, "Did you mean relay.harvest_fraction"),
        ("access", {}, "not a number"),
        ("sweep.input_dbm", {}, "its own optimum"),
        ("relay.far_time_share", {}, "no effect"),
        ("source.eirp_dbm", {}, "no effect"),
        ("harvester.load_ohm", {}, "no effect"),
        ("frequency_hz", {}, "no effect"),
        ("pilot_share", {"pilot_share": 0.1}, "needs an estimator"),
        ("pilot_symbols", {"pilot_symbols": 4}, "take no time"),
        ("match", {}, "needs a circuit"),
        ("", {}, "name 1 to"),
        (f"{ALPHA}=0.9:0.1", {}, "must rise"),
        (f"{ALPHA}=0.1:1.5", {}, "passes that key's limit of 1"),
        (f"{ALPHA}=half", {}, "low:high"),
        (f"{ALPHA},{SPLIT}", {}, "cannot vary"),
        ("relay.circuit_power_w", {}, "no usual range"),
        (ALPHA, {"sweep__input_dbm": "-30:30:0.01"}, "past the limit of 5,000"),
    ],
)
def test_what_cannot_be_varied_is_refused_by_name(vary, keys, message):
    with pytest.raises(ValueError, match=message):
        optimise(scenario(**keys), vary)


def test_the_search_finds_a_corner_on_a_limit_in_the_deeper_basin():
    axes = [Range(name=name, low=-4, high=4) for name in "xy"]

    def score(place):
        x, y = values_at(axes, place).values()
        if x > 3.5:
            return None
        basins = min((x + 2) ** 2 + 1, 30 * (x - 2) ** 2)
        return Score(np.array([basins + y, basins - 3 * y]), np.array([x - 1.9]))

    best = Search(axes, score).best(spread(axes, 128))
    assert list(values_at(axes, best).values()) == pytest.approx([1.9, 0], abs=1e-4)
