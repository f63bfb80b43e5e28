"""A user's own system gets all that the relay gets."""

import os
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cosim
import link
from cosim.outages import sampled
from cosim.outages.fingerprint import fingerprint
from link.units import dbm_to_w, w_to_dbm
from studies.cli import main
from studies.sweep.options import _run_file

RAYLEIGH = link.Gains(link.RAYLEIGH)
HALF = cosim.harvester(efficiency=0.5)


def node(input_w, harvest, *, h, needed_w=1e-6):
    return {"node": harvest(input_w * abs(h) ** 2) / needed_w}


NODE = cosim.System(node, h=RAYLEIGH)


def exact(input_dbm, needed_w=1e-6, efficiency=0.5):
    return -np.expm1(-needed_w / efficiency / dbm_to_w(input_dbm))


def assert_within(table, column, expected):
    """An interval at 95 %, made three times as wide, misses once in 1e8."""
    half = (table[f"{column}_high"] - table[f"{column}_low"]) / 2
    assert (abs(table[column] - expected) <= 3 * half + 1e-12).all(), (table, expected)


def relay(input_w, harvest, *, first, far, near):
    received_w = input_w * (abs(first) ** 2).max(axis=1)
    sent_w = harvest(received_w) * 0.3 / 0.35
    gains = (abs(far) ** 2).max(axis=2)  # By sending antenna; the far user's best one sends.
    at_far = sent_w * 1e-7 * gains.max(axis=1)
    at_near = sent_w * 1e-6 * (abs(near) ** 2).max(axis=1)
    needed_far_w, needed_near_w = 1e-13 / (0.8 - 0.2), 1e-13 / 0.2
    return {
        "far": np.minimum(received_w, at_far) / needed_far_w,
        "near": np.minimum(received_w, at_near) / needed_near_w,
    }


def test_the_relay_in_ten_lines_agrees_with_its_quadrature():
    law = link.Rician(10)
    system = cosim.System(
        relay, first=link.Gains(law, 2), far=link.Gains(law, (2, 2)), near=link.Gains(law, 2)
    )
    harvest = cosim.harvester(saturation_w=4e-5, knee_w=2e-5, steepness_per_w=8e4)
    table = cosim.outage(system, harvest, input_dbm="-22,-19,-16,-13")
    scenario = cosim.Scenario(sweep={"input_dbm": table.input_dbm.tolist()})
    quadrature = cosim.sweep(scenario, harvester=harvest)
    for user in ("far", "near"):
        assert_within(table, f"outage_{user}", quadrature[f"outage_{user}"])


def test_any_function_takes_the_place_of_a_scenarios_harvester():
    scenario = cosim.Scenario(sweep={"input_dbm": "-20,-15", "relay.antennas": [1, 2]})
    pd.testing.assert_frame_equal(
        cosim.sweep(scenario, harvester=lambda rf_w: rf_w / 2),
        cosim.sweep(scenario.with_overrides({"harvester.efficiency": 0.5})),
    )
    with pytest.raises(ValueError, match="changes the harvester"):
        cosim.sweep(scenario.with_overrides({"sweep.harvester.efficiency": 0.2}), harvester=HALF)


def test_a_list_sweeps_a_parameter_from_python_and_in_a_scenario():
    table = cosim.outage(NODE, HALF, "-20,-10", needed_w=[1e-6, 4e-6])
    assert list(table) == ["needed_w", "input_dbm"] + [
        f"outage_node{end}" for end in ("", "_low", "_high")
    ]
    assert_within(table, "outage_node", exact(table.input_dbm, table.needed_w))
    scenario = cosim.Scenario(system=NODE).with_overrides(
        ["sweep.input_dbm=-20,-10", "sweep.needed_w=1e-6,4e-6"]
    )
    swept = cosim.sweep(scenario, harvester=HALF)
    assert swept.outage_node.equals(table.outage_node)
    with pytest.raises(ValueError, match=r"Did you mean model\.needed_w"):
        scenario.with_overrides({"model.neded_w": 1})
    axes = cosim.plot.outage(table, ax=Figure().subplots())
    assert [line.get_label() for line in axes.lines] == ["needed_w = 1e-06", "needed_w = 4e-06"]
    assert axes.get_yscale() == "log" and len(axes.collections) == 2


def test_a_mean_is_not_clipped():
    table = cosim.mean(NODE, HALF, input_dbm=-10)
    assert list(table) == ["input_dbm", "node", "node_low", "node_high"]
    assert_within(table, "node", 50)


def test_a_window_its_floor_and_over_stress_follow_the_closed_forms():
    low_w, high_w = 2e-6, 2e-3
    window = cosim.as_harvester(
        lambda rf_w: rf_w / 2 * (rf_w < high_w), device_stress=lambda rf_w: rf_w / 1e-4
    )
    scenario = cosim.Scenario(system=NODE, sweep={"input_dbm": "-20,-14,-8"})
    found = cosim.analyse_sweep(scenario, harvester=window, targets=[0.05], blocks=20_000)

    def outage(input_dbm):
        return exact(input_dbm) + np.exp(-high_w / dbm_to_w(input_dbm))

    own, linear, *_ = (row for row in found.required.itertuples())
    assert outage(np.array([own.input_dbm, own.lost_above_dbm])) == pytest.approx(0.05, rel=0.2)
    assert own.input_dbm_low < own.input_dbm < own.input_dbm_high < own.input_dbm + 1
    assert linear.input_dbm == pytest.approx(w_to_dbm(-low_w / np.log(0.95)), abs=0.7)
    floor = found.floors["node"]
    assert floor.cause == "falls" and floor.outage == pytest.approx(outage(floor.input_dbm), 0.2)
    stressed = np.exp(-1e-4 / dbm_to_w(found.outage.input_dbm))
    np.testing.assert_allclose(found.outage.overstress_probability, stressed, atol=0.005)
    assert found.monte_carlo.agrees.all()


def test_over_stress_follows_a_rectifier_that_another_one_feeds():
    def chained(input_w, harvest, *, h):
        return harvest(1e3 * harvest(input_w * abs(h) ** 2)) / 1e-9

    square = cosim.as_harvester(lambda w: w * np.minimum(w, 1), device_stress=lambda w: w / 1e-3)
    table = cosim.outage(cosim.System(chained, h=RAYLEIGH), square, [-4, 0])
    np.testing.assert_allclose(
        table.overstress_probability, np.exp(-1e-3 / dbm_to_w([-4, 0])), atol=0.005
    )


def test_half_the_efficiency_is_a_gap_of_3_db_with_an_exact_outage():
    def closed_form(input_w, harvest, needed_w):
        return {"node": -np.expm1(-needed_w / harvest(input_w))}

    system = cosim.System(node, h=RAYLEIGH, exact_outage=closed_form)
    found = cosim.compare_harvesters(system, {"a": HALF, "b": lambda w: w / 4}, blocks=5000)
    np.testing.assert_allclose(found.gaps.gap_db, [0] * 3 + [10 * np.log10(2)] * 3, atol=1e-3)
    assert found.monte_carlo.agrees.all()
    needed = cosim.required_power(system, HALF, 1e-6).input_dbm[0]
    assert exact(needed) == pytest.approx(1e-6, rel=1e-3)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


MODEL = """
import numpy as np
import cosim, link
import limits
SCALE = {scale}

def tag(input_w, harvest, *, h, needed_w=1e-6):
    \"\"\"A tag behind one Rayleigh hop.\"\"\"
    loss = float(open({data!r}).read())
    return {{"tag": limits.clipped(SCALE * harvest(input_w * abs(h) ** 2) / needed_w / loss)}}

system = cosim.System(tag, h=link.Gains(link.RAYLEIGH))
harvest = lambda rf_w: rf_w / 2
"""
LIMITS = "def clipped(margin):\n    return margin * (margin < {top})\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def write(scale=1, loss=1, top="1e30"):
        (tmp_path / "loss.txt").write_text(str(loss))
        (tmp_path / "limits.py").write_text(LIMITS.format(top=top))
        (tmp_path / "tag.py").write_text(MODEL.format(scale=scale, data=str(tmp_path / "loss.txt")))
        return str(tmp_path / "tag.py")

    yield write
    sys.modules.pop("limits", None)


def test_the_cache_follows_every_edit(write, monkeypatch):
    calls, estimate = [], sampled.estimate_outage
    monkeypatch.setattr(
        sampled, "estimate_outage", lambda *a, **k: calls.append(1) or estimate(*a, **k)
    )
    # The last edit changes nothing that trial draws could show.
    for count, edit in enumerate([{}, {"scale": 2}, {"loss": 2}, {"top": "2e30"}], 1):
        for _ in range(2):
            defined = _run_file(Path(write(**edit)))
            cosim.outage(defined["system"], defined["harvest"], -20)
        assert len(calls) == count


def test_the_key_follows_closures_objects_and_the_environment(monkeypatch):
    class Settings:
        def __init__(self, top):
            self.top = np.array([top])

    def key(held):
        def model(input_w, harvest, *, h):
            return abs(h) * float(os.environ["GAIN"]) * (held is not None)

        return fingerprint(cosim.System(model, h=RAYLEIGH), HALF, np.array([1e-5]))

    monkeypatch.setenv("GAIN", "1")
    first = key(Settings(1))
    assert first is not None and first == key(Settings(1)) != key(Settings(2))
    monkeypatch.setenv("GAIN", "2")
    assert key(Settings(1)) != first
    assert key(threading.Lock()) is None


def test_the_command_reports_in_the_systems_own_words(write, tmp_path):
    arguments = ["sweep", "--system", write(), "--set", "sweep.input_dbm=-24:-12:4"]
    arguments += ["--set", "needed_w=2e-6", "--targets", "0.1", "--blocks", "5000", "--jobs", "1"]
    assert run(*arguments, "--out", tmp_path / "out") == 0
    table = pd.read_csv(tmp_path / "out" / "outage.csv")
    assert_within(table, "outage_tag", exact(table.input_dbm, 2e-6))
    report = (tmp_path / "out" / "report.html").read_text()
    words = " ".join(part for part in report.split() if len(part) < 100).lower()
    assert "a tag behind one rayleigh hop" in words
    assert not any(word in words for word in ("relay", "far user", "uav", "tg-dickson"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ny = x / 0", r"own.py, line 2: ZeroDivisionError"),
        ("x = 1", "defines no system"),
        (
            """
            import cosim
            a = cosim.System(lambda input_w, harvest: input_w)
            b = a.with_parameters()
            """,
            "choose one",
        ),
    ],
)
def test_a_faulty_file_is_named(tmp_path, text, message, write, capsys):
    (tmp_path / "own.py").write_text(textwrap.dedent(text))
    assert run("sweep", "--system", tmp_path / "own.py", "--out", tmp_path / "out") == 2
    assert message in " ".join(capsys.readouterr().err.split())


def test_a_scenario_file_never_names_code(tmp_path):
    (tmp_path / "s.toml").write_text('system = "tag.py"')
    with pytest.raises(ValueError, match=r"line 1: system must be one of .* never runs code"):
        cosim.Scenario.from_file(tmp_path / "s.toml")


@pytest.mark.parametrize("estimate", [cosim.outage, cosim.mean])
def test_a_margin_may_not_take_the_column_of_anothers_interval(estimate):
    def rates(input_w, harvest, *, h):
        return {"rate": abs(h), "rate_low": 2 * abs(h)}

    with pytest.raises(ValueError, match=r"share the column \w*rate_low"):
        estimate(cosim.System(rates, h=RAYLEIGH), HALF, 0)


@pytest.mark.parametrize(("path_gain", "needed_w"), [(1e-6, 1e-6), (1.0, 1e-17)])
def test_the_power_needed_is_found_behind_a_path_loss_and_for_a_tiny_need(path_gain, needed_w):
    def placed(input_w, harvest, *, h):
        return node(input_w * path_gain, harvest, h=h, needed_w=needed_w)

    row = cosim.required_power(cosim.System(placed, h=RAYLEIGH), HALF, 0.01).iloc[0]
    exact_dbm = w_to_dbm(needed_w / 0.5 / path_gain / -np.log1p(-0.01))
    assert abs(row.input_dbm - exact_dbm) < 1.5 * (row.input_dbm_high - row.input_dbm_low) < 2


def test_a_target_that_every_power_meets_has_no_lower_end():
    system = cosim.System(lambda input_w, harvest, *, h: 1e4 * abs(h) ** 2, h=RAYLEIGH)
    with pytest.warns(UserWarning, match="lowest power searched"):
        assert np.isnan(cosim.required_power(system, HALF, 0.1).input_dbm_low[0])


def test_a_mean_past_the_end_of_a_table_is_doubted_at_the_callers_line(tmp_path):
    (tmp_path / "bench.csv").write_text("input_dbm,pce_percent\n-60,1\n-20,30\n-10,50\n")
    with pytest.warns(UserWarning, match=r"36\.\d % of the blocks .* above") as heard:
        table = cosim.mean(NODE, cosim.harvester(tmp_path / "bench.csv"), -10)
    assert list(table) == ["input_dbm", "node", "node_low", "node_high"]
    assert {one.filename for one in heard} == {__file__}


def test_a_harvester_that_works_in_place_leaves_its_input_alone():
    def halving(rf_w):
        rf_w *= 0.5
        return rf_w

    rf_w = np.array([2e-6])
    assert cosim.as_harvester(halving)(rf_w) == 1e-6 and rf_w == 2e-6


def test_a_harvester_with_ends_is_told_that_fading_passes_them():
    from scipy.interpolate import interp1d

    with pytest.raises(ValueError, match=r"fails at .* W .* past its ends"):
        cosim.outage(NODE, interp1d([1e-6, 1e-3], [1e-7, 5e-4]), -10)


@pytest.mark.parametrize("seed", [None, -1, 0.5, np.random.default_rng(0)])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(ValueError, match="seed must be a whole number"):
        cosim.outage(NODE, HALF, -10, seed=seed)


def test_a_weak_rectifier_below_the_table_is_doubted_beside_a_strong_one(tmp_path):
    def pair(input_w, harvest, *, h):
        dc_w = harvest(input_w * abs(h) ** 2 * [1, 1e-4])
        return {"strong": dc_w[:, 0] / 1e-6, "weak": dc_w[:, 1] / 1e-10}

    (tmp_path / "bench.csv").write_text("input_dbm,pce_percent\n-30,10\n-10,50\n20,50\n")
    (tmp_path / "bench.toml").write_text('[harvester]\ntable = "bench.csv"\n')
    system = cosim.System(pair, h=link.Gains(link.Nakagami(4), 2))
    harvest = cosim.harvester(tmp_path / "bench.toml")
    for estimate, wanted in ((cosim.outage, 0), (cosim.required_power, 0.01)):
        with pytest.warns(UserWarning) as heard:
            estimate(system, harvest, wanted)
        (doubt,) = [str(one.message) for one in heard]
        assert "100 % of blocks, “weak” lives on RF powers below" in doubt
