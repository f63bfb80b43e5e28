"""One circuit for several conditions, in standard values, with a proposed match or by outage."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cosim
import link
import studies
from cosim.search.series import preferred_values
from studies.cli import main
from tests.netlists.plain_transient import plain_transient

BOARDS = Path(studies.__file__).parent / "scenarios" / "boards"
MODEL = ".model d D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4)\n"
DOUBLER = "Cs b c 10p\nD1 ref c d\nD2 c out d\nCout out ref 10p\n.ends\n" + MODEL
MATCHED = f"""* a doubler with an L match
.param lm=25n cm=0.9p
.subckt mine rf out ref
Lm rf a {{lm}}
Rm a b {{7e7*lm}}
Cm b ref {{cm}}
{DOUBLER}"""
BARE = f"* a doubler with no match\n.subckt bare b out ref\n{DOUBLER}"
QUICK = {"engine": "hb", "jobs": 1}


@pytest.fixture
def deck(tmp_path):
    (tmp_path / "mine.cir").write_text(MATCHED)
    return tmp_path / "mine.cir"


def test_the_series_are_those_of_the_standard():
    assert preferred_values("e12", 1, 9) == [
        1,
        1.2,
        1.5,
        1.8,
        2.2,
        2.7,
        3.3,
        3.9,
        4.7,
        5.6,
        6.8,
        8.2,
    ]
    assert preferred_values("E24", 2.5e-9, 4.4e-9) == [2.7e-9, 3e-9, 3.3e-9, 3.6e-9, 3.9e-9, 4.3e-9]
    assert preferred_values("E96", 950, 1060) == [953, 976, 1000, 1020, 1050]


def test_standard_values_are_the_best_of_all(deck):
    at = {"frequency_hz": 900e6, "input_dbm": -12, "load_ohm": 1e4} | QUICK
    standard = cosim.design(deck, series="E12", **at)
    grid = {
        "lm": preferred_values("E12", 2e-8, 1.2e-7),
        "cm": preferred_values("E12", 1e-13, 2e-12),
    }
    every = cosim.harvest(deck, parameters=grid, **at).set_index(["param_lm", "param_cm"]).pce
    assert tuple(standard.parameters.values()) == every.idxmax()


@pytest.mark.parametrize(("objective", "summary"), [("worst", "min"), ("mean", "mean")])
def test_one_circuit_for_a_band_and_two_powers_beats_a_grid(deck, objective, summary):
    at = {"frequency_hz": "868MHz,915MHz", "input_dbm": [-20, -12], "load_ohm": 1e4} | QUICK
    found = cosim.design(deck, objective=objective, **at)
    around = {n: v * np.array([0.7, 0.98, 1, 1.02, 1.4]) for n, v in found.parameters.items()}
    every = cosim.harvest(deck, parameters=around, **at).groupby(["param_lm", "param_cm"]).pce
    assert found.pce == pytest.approx(every.agg(summary).max(), rel=1e-3)
    assert len(found.table()) == 4


def test_a_deck_with_no_match_gets_one_that_a_plain_transient_confirms(deck, tmp_path):
    by_hand = cosim.design(deck, frequency_hz=900e6, input_dbm=-12, **QUICK)
    deck.write_text(BARE)
    found = cosim.design(deck, frequency_hz=900e6, input_dbm=-12, **QUICK)
    assert [text.split()[0] for text in found.trials.match] == ["none", "l", "pi", "t", "stub"]
    assert found.pce > 0.99 * by_hand.pce > 5 * found.trials.pce[0]
    (tmp_path / "design.cir").write_text(found.text)
    plain = plain_transient(
        tmp_path / "design.cir",
        found.subckt,
        input_dbm=-12,
        load_ohm=found.bench.load_ohm,
        cycles=2200,
    )
    assert plain["output_w"] / 10**-4.2 == pytest.approx(found.pce, rel=0.005)


def test_a_design_by_outage_has_the_least_outage_of_its_neighbours(deck):
    def node(input_w, harvest, *, h):
        return {"node": harvest(input_w * abs(h) ** 2) / 1e-6}

    def exact(input_w, harvest):
        rf_w = np.geomspace(1e-7, 1e-3, 2000)
        return -np.expm1(-np.exp(np.interp(0, np.log(harvest(rf_w) * 1e6), np.log(rf_w))) / input_w)

    system = cosim.System(node, exact_outage=exact, h=link.Gains(link.RAYLEIGH))
    at = {"frequency_hz": 900e6, "input_dbm": -14} | QUICK
    found = cosim.design(deck, scenario=system, within_ratings=False, **at)

    def outage(design, lm=1, load=1):
        parameters = design.parameters | {"lm": lm * design.parameters["lm"]}
        sweep = at | {"input_dbm": "-30:-18:1", "load_ohm": load * design.bench.load_ohm}
        rows = cosim.harvest(deck, parameters=parameters, **sweep)
        return -np.expm1(
            -(10 ** ((np.interp(0, np.log(rows.output_w * 1e6), rows.input_dbm) + 14) / 10))
        )

    assert found.conditions.outage.item() == pytest.approx(outage(found), rel=0.01)
    others = [outage(found, *by) for by in itertools.product((0.97, 1.03), (0.7, 1.4))]
    assert outage(found) < min(*others, 0.97 * outage(cosim.design(deck, **at)))


def test_the_command_sizes_lines_and_leaves_the_board_alone(tmp_path):
    text = (BOARDS / "microstrip.cir").read_text().replace("h=0.8m er=4.3", "h={thick} er={eps}")
    (tmp_path / "board.cir").write_text(f"{text}.param thick=0.8m eps=4.3\n")
    options = "--frequency-hz=2.4g,2.5GHz --input-dbm=-10 --load-ohm=3k --no-converter --engine=hb"
    with pytest.raises(SystemExit, match="0"):
        main(["design", str(tmp_path / "board.cir"), *options.split(), f"--out={tmp_path}/out"])
    rows = pd.read_csv(tmp_path / "out/design.csv")
    assert {"stub", "w_stub", "line", "w_line"} <= set(rows) and not {"thick", "eps"} & set(rows)
    assert rows.pce.min() > 0.35 and rows.w_line.min() >= 0.2e-3


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"series": "E13"}, "one of E3"),
        ({"match": "pie"}, "match must be"),
        ({"substrate": {"h": "1m"}}, "for a proposed stub"),
        ({"match": "stub", "substrate": {"eps": 3}}, "no 'eps'"),
        ({"objective": "outage", "rician_k": 0}, "from the scenario"),
        ({"objective": "mean", "scenario": cosim.Scenario()}, "no effect"),
        ({"inductor_q": 50}, "no .param `q`"),
    ],
)
def test_bad_requests_are_refused(deck, settings, cause):
    with pytest.raises(ValueError, match=cause):
        cosim.design(deck, frequency_hz=900e6, input_dbm=-12, **settings)


def written(tmp_path, parameters, front):
    lines = ["* mine", f".param {parameters}", ".subckt mine rf out ref", *front.split("; ")]
    (tmp_path / "own.cir").write_text("\n".join([*lines, DOUBLER]))
    return tmp_path / "own.cir"


@pytest.mark.parametrize(
    ("own", "coil", "unit"),
    [
        ("33n", "L1 rf a {lm}; R1 a b {2*pi*hertz*lm/qq}", 1),
        ("33n", "L1 rf a {lm*(1+hertz/1e13/qq)}; R1 a b {2*pi*hertz*lm/qq}", 1),
        ("33", "G1 rf b LAPLACE {V(rf,b)} = {1/((s+abs(s)/qq)*lm*1n)}", 1e-9),
        ("66n", "L1 rf a {lm/2}; R1 a b {2*pi*hertz*lm/2/qq}", 0.5),
    ],
)
def test_a_coil_is_chosen_in_standard_values_however_it_is_written(tmp_path, own, coil, unit):
    at = {"frequency_hz": 900e6, "input_dbm": -12, "load_ohm": 1e4, "series": "E12"} | QUICK
    deck = written(tmp_path, f"lm={own} cm=1f qq=80", f"{coil}; Cm b ref {{cm}}")
    found = cosim.design(deck, **at)
    assert set(found.varied) == {"lm", "cm"} and not found.match
    assert (found.parameters["lm"] * unit, found.parameters["cm"]) == pytest.approx(
        (56e-9, 0.27e-12), rel=1e-9, abs=0
    )


def test_a_value_that_cannot_be_standard_is_named(tmp_path):
    deck = written(tmp_path, "xl=200", "L1 rf b {xl/(2*pi*900meg)}")
    found = cosim.design(deck, frequency_hz=900e6, input_dbm=-12, series="E24", **QUICK)
    assert any("not in E24" in warning and "xl" in warning for warning in found.warnings)


def test_a_lossy_lines_length_and_a_width_called_w0_are_chosen(tmp_path):
    deck = written(
        tmp_path,
        "len=5m loss=150 w0=1m",
        "X1 rf ref mlsc w={w0} l=3m h=.8m er=4.3; O1 rf ref b ref fr4; "
        ".model fr4 ltra r={loss} l=600n c=60p len={len}",
    )
    at = {"frequency_hz": 2.45e9, "input_dbm": -10} | QUICK
    found = cosim.design(deck, **at)
    assert set(found.varied) == {"len", "w0", "load_ohm"}
    scan = cosim.harvest(
        deck,
        load_ohm=found.bench.load_ohm,
        parameters={"w0": found.parameters["w0"], "len": np.linspace(1e-3, 30e-3, 30)},
        **at,
    )
    assert found.pce > scan.pce.max() - 1e-3
