"""`optimise` and `corners` on a user's own system, against its closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import k1

import cosim
import link
from cosim.search.minimax import Score
from cosim.search.ranges import Range, spread
from cosim.search.sampled import SampledSearch
from studies.cli import main

MODEL = """
import cosim, link

def harvest_then_send(input_w, harvest, *, down, up, Alpha=0.8, rate=1, noise_w=1e-9):
    sent_w = harvest(input_w * abs(down) ** 2) * Alpha / (1 - Alpha)
    return {"node": sent_w * abs(up) ** 2 / noise_w / (2 ** (rate / (1 - Alpha)) - 1)}

hop = link.Gains(link.RAYLEIGH)
system = cosim.System(harvest_then_send, down=hop, up=hop)
"""
exec(MODEL, DEFINED := {})
SYSTEM = DEFINED["system"]


def half(rf_w):
    return rf_w / 2


def needed(alpha, rate=1):
    return (2 ** (rate / (1 - alpha)) - 1) * (1 - alpha) / alpha


def exact(input_w, harvest=half, *, Alpha, rate=1, noise_w=1e-9):
    root = 2 * np.sqrt(needed(Alpha, rate) * noise_w / harvest(input_w))
    return 1 - root * k1(root)


BEST = minimize_scalar(needed, bounds=(0.05, 0.9), options={"xatol": 1e-9}).x


def test_an_exact_outage_gives_the_optimum_to_its_digits():
    system = cosim.System(SYSTEM.function, exact_outage=exact, **SYSTEM.gains)
    found = cosim.optimise(system, "alpha=0.01:0.95", harvester=half, input_dbm=[-30, -10])
    assert found.table["model.Alpha"].tolist() == pytest.approx([BEST] * 2, abs=1e-3)
    gain_db = 10 * np.log10(needed(0.8) / needed(BEST))
    assert found.table.gain_db.tolist() == pytest.approx([gain_db] * 2, abs=1e-2)


def test_a_sampled_optimum_is_within_its_precision_and_is_its_own_sweep():
    found = cosim.optimise(SYSTEM, "Alpha=0.01:0.95", harvester=half, input_dbm=10, jobs=1)
    row = found.table.iloc[0]
    assert exact(1e-2, Alpha=row["model.Alpha"]) < 1.05 * exact(1e-2, Alpha=BEST) < 2e-5
    swept = cosim.sweep(found.scenarios[0], harvester=half)
    pd.testing.assert_frame_equal(found.table[swept.columns], swept)
    # Each of two outages is within 10 %, which is 0.45 dB at this slope.
    assert row.gain_db == pytest.approx(10 * np.log10(needed(0.8) / needed(BEST)), abs=0.9)


@pytest.mark.parametrize("seed", range(3))
def test_the_sampled_search_finds_a_kink_beside_a_plateau_among_whole_numbers(seed):
    rng = np.random.default_rng(seed)
    axes = [Range(name="x", low=0, high=1), Range.among("n", range(1, 9))]

    def costs(x):
        return np.minimum(np.array([20, -30]) * (x[0] - 0.6) + 30 * (x[1] - 3 / 7) ** 2, 9)

    search = SampledSearch(axes, lambda x: Score(costs(x) + rng.normal(0, 0.05, 2), np.zeros(0)))
    assert costs(search.best(spread(axes, 24))).max() < 2 * 0.05


@pytest.mark.parametrize(
    ("vary", "options", "message"),
    [
        ("alpha", {}, "only you know"),
        ("alpah=0:1", {}, "Alpha"),
        ("harvester.load_ohm", {}, "given as a function"),
        ("alpha=0:1", {"objective": "throughput"}, "one of outage, node, mean, got"),
    ],
)
def test_what_only_the_user_can_say_is_asked_for(vary, options, message):
    with pytest.raises(ValueError, match=message):
        cosim.optimise(SYSTEM, vary, harvester=half, input_dbm=0, **options)


def test_a_fault_in_the_model_is_not_taken_for_a_bad_design():
    def faulty(input_w, harvest, *, h, share=0.5):
        return {"node": harvest(input_w * abs(h) ** 2) * 1e6 * [1][share > 0.7]}

    system = cosim.System(faulty, h=link.Gains(link.RAYLEIGH))
    with pytest.raises(Exception, match="index out of range"):
        cosim.optimise(system, "share=0:1", harvester=half, input_dbm=-20)


def test_corners_of_one_fading_node_follow_from_each_parts_sensitivity():
    """The node works above some RF power P, so its outage is 1 - exp(-P/mean)."""

    def node(input_w, harvest, *, h):
        return {"node": harvest(input_w * abs(h) ** 2) / 1e-6}

    doubler = cosim.harvester("doubler", load_ohm=2e4, engine="hb", highest_dbm=0)
    scenario = cosim.Scenario(system=cosim.System(node, h=link.Gains(link.RAYLEIGH)))
    found = cosim.corners(
        scenario.with_overrides({"sweep.input_dbm": [-20, -15]}),
        harvester=doubler,
        target_outage=0.1,
        temperature_c=27,
        parts=2,
        precision=0.05,
    )
    rf_w = np.geomspace(1e-6, 1e-4, 500)
    least_w = np.interp(1e-6, doubler(rf_w), rf_w)
    nominal = found.parts.iloc[0]
    assert nominal.needed_dbm == pytest.approx(30 + 10 * np.log10(-least_w / np.log(0.9)), abs=0.45)
    assert set(found.band.user) == {"node"} and found.yields["yield"].is_monotonic_increasing
    assert (found.parts.passed == (found.parts.needed_dbm <= -12)).all()
    with pytest.raises(ValueError, match="corners vary a circuit"):
        cosim.corners(scenario, harvester=half)


def test_the_command_takes_a_systems_file_and_its_scenario_gives_the_row(tmp_path):
    (tmp_path / "mine.py").write_text(f"{MODEL}\nharvest = lambda rf_w: rf_w / 2\n")
    system, out = ["--system", str(tmp_path / "mine.py"), "--precision=0.2"], tmp_path / "best"
    for command in (
        ["optimise", "--vary=alpha=0.1:0.9", "--set=sweep.input_dbm=-25", f"--out={out}"],
        ["sweep", str(out / "optimum.toml"), "--blocks=0", f"--out={tmp_path / 'again'}"],
    ):
        with pytest.raises(SystemExit) as stopped:
            main([*command, *system])
        assert stopped.value.code == 0
    best, again = pd.read_csv(out / "optimum.csv"), pd.read_csv(tmp_path / "again/outage.csv")
    assert best.outage_node.item() == again.outage_node.item()
    assert "relay" not in (out / "report.html").read_text().split("base64")[0]
