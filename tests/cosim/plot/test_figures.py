"""What is on the axes is what is in the result."""

import dataclasses
import types

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.constants import speed_of_light

import cosim
from cosim import plot
from cosim.plot.axes import detached

HALF = {"harvester.efficiency": 0.5}


@pytest.fixture(autouse=True)
def _without_pyplot():
    with detached():
        yield


def scenario(**keys):
    return cosim.Scenario().with_overrides(HALF | {k.replace("__", "."): keys[k] for k in keys})


def line(ax, label):
    (found,) = [one for one in ax.lines if one.get_label() == label]
    return np.asarray(found.get_xydata(), float)


def assert_drawn(points, x, y):
    np.testing.assert_allclose(points, np.column_stack([x, y]), rtol=1e-6)


def names(ax):
    legend = ax.get_legend() or ax.figure.legends[0]
    return [text.get_text() for text in legend.get_texts()]


def result(kind, **fields):
    """One with only the fields that a figure reads."""
    return kind(**{one.name: None for one in dataclasses.fields(kind)} | fields)


@pytest.fixture(scope="module")
def relay():
    return cosim.analyse_sweep(scenario(sweep__input_dbm="-28:-16:2"), blocks=2000, jobs=1)


def test_a_sweep_draws_each_users_outage_and_the_counted_one(relay):
    table, check = relay.outage, relay.monte_carlo
    for ax, user in zip(plot.sweep(relay), ["far", "near"], strict=True):
        assert ax.get_title() == f"{user.capitalize()} user" and ax.get_yscale() == "log"
        assert_drawn(ax.lines[0].get_xydata()[::20], table.input_dbm, table[f"outage_{user}"])
        seen = check[(check.user == user) & (check.failures >= 3)]
        assert_drawn(ax.containers[0].lines[0].get_xydata(), seen.input_dbm, seen.outage)
    assert_drawn(line(plot.outage(relay), "near"), table.input_dbm, table.outage_near)
    assert_drawn(line(plot.metrics(relay)[0], "NOMA"), table.input_dbm, table.throughput_bps_hz)


@pytest.mark.parametrize("users", [["a"], ["a", "b"]])
@pytest.mark.parametrize("style", [{"color": "k"}, {"c": "k", "ls": "--"}])
def test_lines_of_one_colour_can_be_told_apart(users, style):
    table = pd.DataFrame({"rate": np.repeat(np.arange(5), 2), "input_dbm": [-26, -11] * 5})
    ax = plot.outage(table.assign(**{f"outage_{user}": 0.1 for user in users}), **style)
    looks = {(one.get_linestyle(), one.get_marker()) for one in ax.lines}
    assert len(looks) == (5 if "ls" in style else 5 * len(users))
    assert not (ax.get_xticks() % 1).any()


def test_a_small_power_has_its_prefix_in_the_label():
    region = pd.DataFrame({"protocol": "a", "rate_bps_hz": [0, 1], "dc_power_w": [16e-6, 0]})
    ax = plot.rate_energy(region)
    assert ax.get_ylabel() == "Net DC power (µW)" and ax.yaxis.get_major_formatter()(4e-6) == "4"
    plot.rate_energy(region.assign(dc_power_w=[8, 0]), ax).figure.draw_without_rendering()
    assert ax.get_ylabel() == "Net DC power (W)" and ax.yaxis.get_major_formatter()(4) == "4"


def test_distance_is_that_of_friis_and_the_ranges_are_marked(relay):
    ax, keys, table = plot.distance(relay, label="Mine"), relay.scenario, relay.outage[::-1]
    gain_db = keys.eirp_dbm + keys.relay.antenna_gain_dbi - table.input_dbm
    friis_m = speed_of_light / keys.frequency_hz / (4 * np.pi) * 10 ** (gain_db / 20)
    assert_drawn(line(ax, "Mine, far"), friis_m, table.outage_far)
    needs = relay.required[relay.required.user == "far"].sort_values("target_outage")
    assert_drawn(ax.lines[2].get_xydata(), needs.range_m, needs.target_outage)
    other = plot.distance(relay, y="throughput_bps_hz")
    assert_drawn(other.lines[0].get_xydata(), friis_m, table.throughput_bps_hz)
    with pytest.raises(ValueError, match=r"y must be one of .*outage_far"):
        plot.distance(relay, y="outage")


def test_a_comparison_and_a_grid_have_a_line_for_each_case():
    sources = {"good": lambda w: w / 2, "poor": lambda w: w / 8}
    compared = cosim.compare_harvesters(scenario(sweep__input_dbm="-20,-16"), sources, blocks=0)
    rows = compared.outage[compared.outage.harvester == "poor"]
    assert_drawn(line(plot.sweep(compared)[1], "poor"), rows.input_dbm, rows.outage_near)
    assert line(plot.efficiency(compared), "poor")[:, 1] == pytest.approx(12.5)
    assert line(plot.distance(compared), "poor, far")[::-1, 1] == pytest.approx(rows.outage_far)
    swept = HALF | {"sweep.input_dbm": "-24,-22,-20", "sweep.relay.antennas": "1,2"}
    grid = cosim.analyse_grid(cosim.Scenario().with_overrides(swept), blocks=0, jobs=1)
    rows = grid.outage[grid.outage["relay.antennas"] == 2]
    assert_drawn(line(plot.sweep(grid)[0], "relay.antennas = 2"), rows.input_dbm, rows.outage_far)


def test_any_function_is_a_harvester_and_over_stress_is_shaded():
    own = cosim.as_harvester(lambda w: w / 10, device_stress=lambda w: w / 1e-4)
    output, pce = plot.harvester(own, input_dbm="-30:0:0.5")
    assert_drawn(output.lines[0].get_xydata(), x := np.arange(-30, 0.1, 0.5), x - 10)
    assert pce.lines[0].get_ydata() == pytest.approx(10)
    assert pce.collections[0].get_paths()[0].vertices[:, 0].min() == pytest.approx(-10, abs=0.51)


def test_a_region_and_a_hall_are_drawn_from_a_sweep_or_a_table():
    keys = {"system": "swipt", "sweep__input_dbm": -10}
    found = cosim.analyse_sweep(scenario(**keys), targets=[0.1], blocks=0, precision=1, jobs=1)
    table = found.model.regions(found.harvester, -10)
    rows = table[table.protocol == "time-switching"].sort_values("rate_bps_hz")
    for source in (found, table):
        ax = plot.rate_energy(source)
        assert_drawn(line(ax, "time-switching"), rows.rate_bps_hz, rows.dc_power_w)
        assert ax.lines[-1].get_marker() == "o"  # The ideal receiver is a single point.
    with pytest.raises(ValueError, match="no chart coverage: it has region"):
        plot.coverage(found)
    floor = pd.DataFrame({"x_m": [0, 1, 0, 1], "y_m": [0, 0, 2, 2]})
    ax = plot.coverage(floor.assign(outage_read=[0.2, 0.3, 0.4, 0.5]), readers=[(1, 2)])
    assert ax.collections[0].get_array().tolist() == [[0.2, 0.3], [0.4, 0.5]]
    assert ax.lines[0].get_xydata().tolist() == [[1, 2]] and ax.get_aspect() == 1
    assert names(ax) == ["Reader"]


def test_a_harvest_runs_along_its_longest_axis_and_says_what_it_leaves_out():
    hz, dbm = np.meshgrid(np.arange(800, 910, 10) * 1e6, np.arange(-18, 0, 2.0))
    table = pd.DataFrame({"frequency_hz": hz.ravel(), "input_dbm": dbm.ravel()})
    table = table.assign(pce=table.frequency_hz / 2e9 + table.input_dbm / 100)
    (ax,) = plot.harvest(table, Figure().subplots(), columns="pce")
    assert_drawn(line(ax, "-2 dBm"), hz[0] / 1e6, hz[0] / 2e7 - 2)
    assert ax.get_legend().get_title().get_text() == "7 of 9 curves"
    z = table.assign(z_in_real_ohm=50.0, z_in_imag_ohm=100.0)
    assert line(plot.smith(z), "-2 dBm") == pytest.approx(0.5)
    with pytest.raises(ValueError, match="along must be one of"):
        plot.smith(z, along="pce")


def test_losses_stack_to_the_available_power():
    others = ["ripple_w", "controller_w", "gate_drive_w", "leakage_w", "matching_w"]
    watts = {"input_w": 4, "delivered_w": 2, "conduction_w": 1.5, "reflected_w": 0.5}
    ax = plot.losses(pd.DataFrame({"input_dbm": [0]} | watts | dict.fromkeys(others, 0)))
    stack = [(bar.get_y(), bar.get_height()) for bar in ax.patches]
    assert stack == [(0, 50), (50, 37.5), (87.5, 12.5)]
    assert names(ax) == ["Reflected", "Conduction", "Delivered"]


def test_a_fit_shows_the_best_load_of_the_frequency_that_was_held_out():
    table = pd.DataFrame(
        [(9e8, -10, 0.5, 0.5, False), (8e8, -10, 0.2, 0.24, True), (8e8, -10, 0.4, 0.37, True)],
        columns=["frequency_hz", "input_dbm", "measured_pce", "simulated_pce", "held_out"],
    )
    curves, parity, _, rms = plot.fit(
        result(cosim.Fit, table=table.assign(error_points=[0, 4, -3]))
    )
    assert [one.get_ydata().tolist() for one in curves.lines] == [[37], [40]]
    assert_drawn(line(parity, "Held out"), [20, 40], [24, 37])
    assert_drawn(rms.lines[1].get_xydata(), [800], [12.5**0.5])


def test_corners_draw_the_band_the_target_and_the_yield():
    outages = {"nominal": 0.1, "low": 0.05, "high": 0.2, "best_corner": 0.01, "worst_corner": 0.4}
    band = pd.DataFrame({"user": ["far", "near"], "input_dbm": -9})
    yields = pd.DataFrame({"input_dbm": [-9], "yield": 0.8, "yield_low": 0.7, "yield_high": 0.9})
    found = result(
        cosim.Corners,
        scenario=scenario(),
        band=band.assign(**{f"outage_{k}": [v, v / 2] for k, v in outages.items()}),
        yields=yields,
        input_dbm=-9,
        target_outage=0.03,
    )
    near = plot.corners(found)[1]
    assert [float(one.get_ydata()[0]) for one in near.lines] == [0.05, 0.005, 0.2, 0.03]
    assert_drawn(line(plot.part_yield(found), "Yield"), [-9], [80])


def test_settling_is_drawn_in_a_unit_that_suits_it():
    waves = pd.DataFrame({"input_dbm": [-9, -9, -5, -5], "time_s": [0, 2e-6] * 2})
    table = pd.DataFrame({"input_dbm": [-9, -5], "settle_s": [2e-6, 1e-6], "rise90_s": 5e-7})
    output, times = plot.settling(
        cosim.StartUp(table=table, waveforms=waves.assign(output_v=[0, 1, 0, 3]))
    )
    assert output.get_xlabel() == "Time (µs)"
    assert_drawn(line(output, "-5 dBm"), [0, 2], [0, 3])
    assert_drawn(line(times, "Within 2 %"), [-9, -5], [2e-6, 1e-6])


def test_formulas_are_drawn_beside_the_harvester():
    pce, error = plot.curve(cosim.fit_curve(lambda w: 0.3 * w, "-20:-10:1"))
    assert line(pce, "harvester")[:, 1] == pytest.approx(30)
    assert line(pce, "linear")[:, 1] == pytest.approx(30)
    assert error.lines[0].get_ydata() == pytest.approx(0, abs=1e-6)
    trace = pd.DataFrame({"time_s": [0, 1, 2], "input_w": 4e-6, "output_w": 1e-6})
    assert_drawn(line(plot.power_trace(trace, steps=2), "DC out"), [0, 1], [1, 1])


def test_two_tones_peak_at_twice_their_mean_and_follow_the_arcsine_law():
    in_time, tail = plot.envelopes([cosim.waveform("two-tone")] * 2)
    assert len(in_time.lines) == 2
    assert in_time.lines[0].get_ydata().max() == pytest.approx(2, rel=0.01)
    level_db, share = tail.lines[0].get_xydata()[:120].T
    assert share == pytest.approx(np.arccos(10 ** (level_db / 10) - 1) / np.pi, abs=0.01)
    table = pd.DataFrame({"waveform": "a", "input_dbm": [-5, -9], "pce": 0.4, "gain_db": [1, 2]})
    assert_drawn(plot.waveform_gain(table)[1].lines[0].get_xydata(), [-9, -5], [2, 1])
    assert_drawn(line(plot.multisine_gain(table), "a"), [-9, -5], [2, 1])


def test_error_rates_overlay_and_no_errors_give_an_upper_limit():
    table = cosim.ber(overrides={"sweep.ebn0_db": "0,3,30", "stop.bits": 2000}, jobs=1)
    ax = plot.ber(table, label="first")
    assert_drawn(ax.containers[0].lines[0].get_xydata(), [0, 3], table.ber[:2])
    (limit,) = [one for one in ax.lines if one.get_marker() == "v" and len(one.get_xdata())]
    assert_drawn(limit.get_xydata(), [30], table.ber_high[2:])
    lowest = ax.get_ylim()[0]
    plot.ber(table[:1], ax, label="second", ls="--")
    assert ax.get_ylim()[0] == lowest and ax.containers[1].lines[0].get_linestyle() == "--"
    assert names(ax) == ["first", "second", "Theory", "Upper limit"]
    assert len({bars.lines[0].get_color() for bars in ax.containers}) == 2


def test_symbols_and_predictions_are_where_they_belong():
    dots, points = plot.constellation([1 + 2j], points="qpsk").lines
    assert dots.get_xydata().tolist() == [[1, 2]]
    assert np.abs(points.get_xydata()) == pytest.approx(0.5**0.5)
    observed = np.array([np.zeros(5), 1j * np.arange(5)])
    fit = type("TrackingFit", (types.SimpleNamespace,), {})  # The class itself needs torch.
    _, imaginary = plot.tracking(fit(observed=observed, predicted=observed + 1j, first_test_step=3))
    assert_drawn(line(imaginary, "Predicted"), [3, 4], [3, 4])
    assert_drawn(line(imaginary, "Measured"), [3, 4], [3, 4])


def test_schemes_keep_their_own_rows_and_styles():
    columns = ["papr_db", "ccdf", "snr_db", "ber", "backoff_db", "out_of_band_db"]
    columns += ["offset_bandwidths", "density_db"]
    table = pd.DataFrame(np.arange(1, 17).reshape(2, 8), columns=columns).assign(scheme=["a", "b"])
    compared = cosim.PaprComparison(*[table] * 5)
    panels = [*plot.papr(compared, styles={"b": {"ls": ":"}}), *plot.amplifier(compared)]
    drawn = [line(ax, "b")[0].tolist() for ax in panels]
    assert drawn == [[9, 10], [11, 12], [13, 12], [13, 14], [15, 16]]
    assert panels[1].lines[1].get_linestyle() == ":"


def test_an_optimum_is_drawn_beside_its_baseline():
    found = cosim.optimise(scenario(sweep__input_dbm="-24,-20"), "relay.harvest_fraction", jobs=1)
    objective, gain, value = plot.optimum(found)
    for label, rows in (("Optimum", found.table), ("As given", found.baseline)):
        worse = rows[["outage_far", "outage_near"]].max(axis=1)
        assert_drawn(line(objective, label), rows.input_dbm, worse)
        held = dict(line(plot.optimum_designs(found)[0], label).tolist())
        assert held[rows.input_dbm[found.reference]] == pytest.approx(worse[found.reference])
    assert_drawn(gain.lines[0].get_xydata(), [-24, -20], found.table.gain_db)
    assert_drawn(value.lines[0].get_xydata(), [-24, -20], found.table["relay.harvest_fraction"])
    widths = [bar.get_width() for bar in plot.sensitivity(found).patches]
    assert np.nanmax(widths) == pytest.approx(found.sensitivity.cost_db.max())


def test_slots_are_drawn_by_policy():
    found = cosim.analyse_slots(scenario(sweep__input_dbm="-28,-26"), slots=2000, jobs=1)
    rows = found.table[found.table.policy == "spend-at-once"]
    for ax, column in [
        (plot.slots(found)[0], "outage_far"),
        (plot.bursts(found)[0], "mean_burst_far_s"),
    ]:
        assert_drawn(line(ax, "Spend at once"), rows.input_dbm, rows[column])
    assert line(plot.battery(found)[0], "To hover")[:, 1] == pytest.approx(rows.hover_w)
    trace = found.trace[found.trace.policy == "spend-at-once"]
    assert len(plot.slot_trace(found)[2].collections[0].get_segments()) == trace.failed_far.sum()


def test_a_placement_is_mapped_with_the_network_that_placed_it():
    import link

    network = link.EmbeddedNetwork(link.Wifi(load_bps=1e5))
    placed = cosim.analyse_placement([[0, 0], [80, 20]], method="centroid", network=network, jobs=1)
    ax = plot.placement(placed)
    assert_drawn(line(ax, "Relay"), [40], [10])
    assert ax.collections[0].zmax == pytest.approx(0.2, rel=0.01)
    with pytest.raises(ValueError, match="do not move"):
        plot.mission(placed)


def test_each_estimator_has_a_line_for_each_user():
    table = pd.DataFrame({"estimator": ["a", "b"], "input_dbm": -9, "outage_far": [0.1, 0.2]})
    far, near = plot.estimators(
        result(cosim.EstimatorComparison, outage=table.assign(outage_near=0.3))
    )
    assert_drawn(line(far, "b"), [-9], [0.2])
    assert_drawn(line(near, "a"), [-9], [0.3])
