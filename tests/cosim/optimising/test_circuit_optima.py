from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cosim
from cosim.circuits.rectifier import Rectifier
from cosim.optimising import designs
from cosim.optimising.circuits import Candidate, CircuitProblem
from cosim.optimising.goals import Goal
from cosim.optimising.keys import DESIGN_POWER, own_values, parse_vary
from cosim.optimising.optimum import optimise
from cosim.optimising.peaks import Peaks
from cosim.optimising.surrogate import SurrogateModel
from cosim.search.minimax import Score
from cosim.search.ranges import point_of, values_at
from cosim.sweeping.curves import harvester_for

DECK = """* A doubler whose match is far out of tune
.param lm=25n
.subckt mine rf out ref
Lm rf a {lm}
Rm a b 3.64
Cm b ref 0.358p
Cs b c 10p
D1 ref c SMS7630
D2 c out SMS7630
Cout out ref 10p
.ends mine
.model SMS7630 D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4 TT=1e-11 EG=0.69 XTI=2)
"""
NO_PARAMETERS = str(Path(__file__).parents[2] / "cases/rectifiers/doubler_lmatch.cir")
LM, LOAD, ALPHA = "harvester.parameters.lm", "harvester.load_ohm", "relay.harvest_fraction"
BOOSTED = {"harvester.circuit": "doubler", "harvester.engine": "hb", "sweep.input_dbm": -17}


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    path = tmp_path_factory.mktemp("deck") / "mine.cir"
    path.write_text(DECK)
    keys = {"circuit": str(path), "load_ohm": 1e4, "engine": "hb"}
    return cosim.Scenario.model_validate({"harvester": keys, "sweep": {"input_dbm": -17}})


def worse(frame):
    return frame[["outage_far", "outage_near"]].max(axis=1)


def test_a_joint_optimum_is_its_own_sweep_and_beats_a_grid_and_the_circuit_of_peak_pce(mine):
    found = optimise(mine, f"lm,{ALPHA}", jobs=1)
    table, (best,) = found.table, found.scenarios
    swept = cosim.sweep(best)
    pd.testing.assert_frame_equal(table[swept.columns], swept)

    lm_h = table[LM][0] * np.array([0.7, 0.97, 1.03, 1.4])
    axes = {f"sweep.{LM}": lm_h, f"sweep.{ALPHA}": "0.4:0.7:0.02"}
    assert worse(table)[0] <= worse(cosim.sweep(mine.with_overrides(axes))).min()
    assert worse(table)[0] < worse(found.baseline)[0] and table.gain_db[0] > 0

    designed = cosim.design(
        mine.harvester.circuit, frequency_hz=900e6, input_dbm=-17, load_ohm=1e4, engine="hb"
    )
    assert found.baseline[LM][0] == pytest.approx(designed.parameters["lm"], rel=0.005)
    assert found.baseline[ALPHA][0] == pytest.approx(table[ALPHA][0], abs=0.01)
    assert found.sensitivity.sketched.tolist() == (found.sensitivity.key == LM).tolist()


def test_the_ratings_hold_unless_waived(mine):
    strong = mine.with_overrides({LM: 51.5e-9, "sweep.input_dbm": -5})
    kept, waived = (optimise(strong, LOAD, within_ratings=rated) for rated in (True, False))
    assert 0.008 < kept.table.overstress_probability[0] <= 0.01 and not kept.warnings
    assert kept.baseline.overstress_probability[0] <= 0.01
    assert waived.table.overstress_probability[0] > 0.1
    assert worse(waived.table)[0] < worse(kept.table)[0]
    assert any("over-stressed" in warning for warning in waived.warnings)


def test_a_power_split_keeps_to_the_ratings_and_a_time_share_says_that_it_cannot(mine):
    strong = mine.with_overrides({LM: 51.5e-9, "sweep.input_dbm": -5})
    split, share = (optimise(strong, key) for key in ("relay.power_split", ALPHA))
    assert split.table.overstress_probability[0] == pytest.approx(0.01, rel=1e-3)
    assert split.table.overstress_probability[0] <= 0.01 and not split.warnings
    assert 0.4 < share.table[ALPHA][0] < 0.7
    assert any("No values in range" in warning for warning in share.warnings)


def test_a_boost_converter_scaled_from_2_db_away_is_close_to_the_one_designed(mine):
    keys = {LM: 51.5e-9, "harvester.converter": "boost", "harvester.design_input_dbm": -17}
    scenario = mine.with_overrides(keys)
    surrogate = SurrogateModel(scenario, Rectifier(scenario.harvester.circuit), cosim.Runner())
    chain, powers_dbm = surrogate.chain(scenario), [-19, -17, -14, -11]
    other = surrogate.chain(scenario.with_overrides({"harvester.design_input_dbm": -15}))
    scaled, designed = (
        [point.output_w for point in surrogate.points(scenario, powers_dbm, like)[0]]
        for like in (surrogate.converter(other), surrogate.converter(chain))
    )
    assert scaled == pytest.approx(designed, rel=0.05)


@pytest.mark.parametrize(
    "keys",
    [{"converter": "boost"}, {"converter": 0.8, "voc_share": 0.7}, {"converter": 0.9}],
    ids=["boost", "share of the open circuit", "best resistor"],
)
def test_slopes_through_a_converter_equal_differences_of_whole_solves(keys):
    given = cosim.Scenario().with_overrides({"harvester": {"circuit": "doubler", **keys}})
    rectifier, powers_dbm = Rectifier("doubler"), [-20, -15, -8, -2]
    axes = parse_vary("l_match,c_match,harvester.design_input_dbm", given, rectifier)
    values = own_values(axes, given, rectifier)
    values["harvester.parameters.l_match"] *= 1.03  # Off the peak, where nothing would slope.
    surrogate = SurrogateModel(given, rectifier, cosim.Runner())
    like = surrogate.converter(surrogate.chain(given), usual=True)

    def terms(at):
        found = surrogate.points(given.with_overrides(at), powers_dbm, like)[0]
        return np.log([[one.output_w, one.point.stress] for one in found]).ravel()

    slopes, x = surrogate.slopes(terms, values, axes), point_of(axes, values)
    # A longer step would straddle the kink at which the boost converter's floor meets its least.
    for column, step in zip(slopes.T, 5e-4 * np.eye(len(axes)), strict=True):
        expected = (terms(values_at(axes, x + step)) - terms(values_at(axes, x - step))) / 1e-3
        # The best load is a parabola's top, whose slope changes by some 5 % from rung to rung.
        assert column == pytest.approx(expected, rel=0.08, abs=0.04 * np.abs(expected).max() + 1e-9)
    assert np.abs(slopes[:, 0]).max() > 1


def test_joint_optima_do_not_depend_on_the_cores(mine):
    near = mine.with_overrides({LM: 50e-9})
    for powers, vary in ((-17, f"lm,{ALPHA}"), ([-17, -15], "lm")):
        one, two = (optimise(near, vary, input_dbm=powers, jobs=n, cache=False) for n in (1, 2))
        for name in ("table", "baseline", "sensitivity"):
            pd.testing.assert_frame_equal(getattr(one, name), getattr(two, name), check_exact=True)


def test_another_stage_count_starts_from_its_own_match():
    given, rectifier = (
        cosim.Scenario().with_overrides(["harvester.circuit=doubler"]),
        Rectifier("doubler"),
    )
    axes = parse_vary("l_match,stages", given, rectifier)
    start = given.with_overrides(own_values(axes, given, rectifier))
    problem = CircuitProblem(
        scenario=start, given=given, axes=axes, rectifier=rectifier, runner=cosim.Runner(),
        goal=Goal(),
    )  # fmt: skip
    l_match = problem.own({"harvester.parameters.stages": 2})["harvester.parameters.l_match"]
    assert l_match == rectifier.parameters(900e6, {"stages": 2})["l_match"]
    assert l_match != start.harvester.parameters["l_match"]


def test_a_stage_count_whose_first_round_ends_just_past_the_ratings_still_competes(monkeypatch):
    given = cosim.Scenario().with_overrides(["harvester.circuit=doubler"])
    rectifier, stages = Rectifier("doubler"), "harvester.parameters.stages"
    problem = CircuitProblem(
        scenario=given, given=given, axes=parse_vary("stages=1:2", given, rectifier),
        rectifier=rectifier, runner=cosim.Runner(), goal=Goal(),
    )  # fmt: skip

    def made(values, _is_near=False, cost=-5.0, excess=-1.0):
        score = Score(np.array([cost]), np.array([excess]))
        return Candidate(float(score.merit()), score.penalised_cost(), values, None, None)

    def refine(candidate, rounds, others=()):
        excess = 0.003 if candidate.values[stages] == 2 and rounds[0].reach == 1 else -0.001
        return [candidate, made(candidate.values, True, -7.0 - candidate.values[stages], excess)]

    for name, stand_in in {"candidate": made, "refine": refine, "own": dict}.items():
        monkeypatch.setattr(problem, name, stand_in)
    best = designs._best(designs._candidates(problem, {stages: 1}))
    assert (best.values[stages], best.merit) == (2, -9)


def test_a_links_key_is_chosen_on_the_waveforms_own_curve(mine):
    keys = {LM: 51.5e-9, "waveform.kind": "two-tone", "relay.circuit_power_w": 1e-6}
    given = mine.with_overrides(keys)
    found = optimise(given, ALPHA, jobs=1)
    swept = cosim.sweep(found.scenarios[0])
    pd.testing.assert_frame_equal(found.table[swept.columns], swept)
    grid = cosim.sweep(given.with_overrides({f"sweep.{ALPHA}": "0.3:0.7:0.005"}))
    assert worse(swept)[0] <= (1 + 1e-5) * worse(grid).min()


def test_another_count_of_transistor_stages_is_sketched_without_a_match_of_its_own(monkeypatch):
    given, rectifier = cosim.Scenario(), Rectifier("tg-dickson")
    axes, stages = parse_vary("circuit,stages", given, rectifier), "harvester.parameters.stages"
    own = own_values(axes, given, rectifier)
    problem = CircuitProblem(
        scenario=given.with_overrides(own), given=given, axes=axes, rectifier=rectifier,
        runner=cosim.Runner(), goal=Goal(),
    )  # fmt: skip
    monkeypatch.setattr(Rectifier, "sized", lambda *_: pytest.fail("It was matched."))
    scaled = problem.restaged(own, {stages: 2})
    parameters = problem.surrogate.chain(given.with_overrides(scaled)).circuit.parameters
    assert dict(parameters)["stages"] == 2
    assert dict(parameters)["w_n"] == pytest.approx(own["harvester.parameters.w_n"] / 2)


@pytest.mark.parametrize(
    ("keys", "load"),
    [
        ({"converter": "bq25570"}, []),
        ({"converter": 0.8, "voc_share": 0.8}, ["harvester.voc_share"]),
        ({"converter": "timer"}, ["harvester.design_input_dbm"]),
    ],
)
def test_the_circuit_includes_whichever_key_sets_its_converters_load(keys, load):
    scenario = cosim.Scenario().with_overrides({"harvester": {"circuit": "doubler", **keys}})
    assert [one.name for one in parse_vary("circuit", scenario, Rectifier("doubler"))][3:] == load
    if "harvester.design_input_dbm" not in load:
        with pytest.raises(ValueError, match="no effect"):
            optimise(scenario, "harvester.design_input_dbm")


def test_groups_and_short_names_stand_for_keys():
    scenario, rectifier = cosim.Scenario(), Rectifier("tg-dickson")
    axes = parse_vary("circuit, W_N=1e-5:1e-4, stages", scenario, rectifier)
    by_name = {axis.name.removeprefix("harvester.parameters."): axis for axis in axes}
    assert list(by_name) == [
        *("l_match", "c_match", "c_in", "w_n", "w_p", "harvester.design_input_dbm", "stages")
    ]
    assert (by_name["w_n"].low, by_name["w_n"].high) == (1e-5, 1e-4)
    assert by_name["stages"].choices == tuple(range(1, 9))


@pytest.mark.parametrize(
    ("vary", "keys", "message"),
    [
        ("l_mtch", {}, "The circuit's .params are"),
        ("harvester.parameters.l_mtch", {}, "did you mean l_match"),
        ("harvester.efficiency", {}, "this scenario's is a circuit"),
        ("frequency_hz", {}, "matched anew"),
        ("match", {"waveform.kind": "ofdm"}, "for a tone only"),
        ("bandwidth_hz=1e5:1e7", {"waveform.kind": "ofdm"}, "for a tone only"),
        ("lm", {"harvester.circuit": NO_PARAMETERS}, "has no .param"),
        ("match", {"harvester.circuit": NO_PARAMETERS}, "has no .param"),
        ("match", {"sweep.input_dbm": "-30:0:0.1"}, "past the limit of 100"),
    ],
)
def test_what_cannot_be_varied_in_a_circuit_is_refused(vary, keys, message):
    with pytest.raises(ValueError, match=message):
        optimise(cosim.Scenario().with_overrides(keys), vary)


def problem_of(keys):
    given, rectifier = cosim.Scenario().with_overrides(BOOSTED | keys), Rectifier("doubler")
    return CircuitProblem(
        scenario=given, given=given, axes=parse_vary(DESIGN_POWER, given, rectifier),
        rectifier=rectifier, runner=cosim.Runner(), goal=Goal(),
    )  # fmt: skip


@pytest.mark.parametrize("converter", ["boost", "timer"])
def test_a_scaled_converter_delivers_what_one_designed_anew_does(converter):
    """Its losses did not fall with its voltage, so the search set it for too low a power."""
    problem = problem_of({"harvester.converter": converter})
    surrogate = problem.surrogate
    low, high = (problem.scenario.with_overrides({DESIGN_POWER: dbm}) for dbm in (-18, -13))
    scaled, own = (
        surrogate.points(high, [-16, -13], surrogate.converter(surrogate.chain(like)))[0]
        for like in (low, high)
    )
    for guess, true in zip(scaled, own, strict=True):
        assert guess.net_w == pytest.approx(true.net_w, abs=0.02 * true.bench.input_w)


def test_the_design_power_beats_a_grid_over_both_ways_of_working():
    given = cosim.Scenario().with_overrides(BOOSTED | {"harvester.circuit": "tg-dickson"})
    found = optimise(given, DESIGN_POWER, jobs=1)
    grid = [given.with_overrides({DESIGN_POWER: dbm}) for dbm in (-13, -9)]
    assert worse(found.table)[0] <= min(worse(cosim.sweep(one))[0] for one in grid)
    peak = given.with_overrides({DESIGN_POWER: found.baseline[DESIGN_POWER][0]})
    peak_w, *others_w = (
        harvester_for(one, None, cosim.Runner())(10**-4.7) for one in (peak, *grid)
    )
    assert peak_w > 0.995 * max(others_w)


def test_a_timer_that_pumps_its_store_back_is_only_a_poor_design():
    problem = problem_of({"harvester.converter": "timer", "sweep.input_dbm": -30})
    search = Peaks(problem)._search({DESIGN_POWER: -30}, usual=True)
    poor, good = (point_of(problem.smooth, {DESIGN_POWER: dbm}) for dbm in (-5, -28))
    assert search.merit(good) <= search.merit(poor) < np.inf
