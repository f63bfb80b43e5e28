import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import rice

import cosim
import netlists
from cosim.designing.converter import size_converter
from cosim.search.ranges import Range
from netlists.sizing import free_parameters
from studies.cli import main
from tests.netlists.plain_transient import plain_transient

POINT = {"frequency_hz": 900e6, "input_dbm": -12}
INPUT_W = 10**-4.2
USERS_DECK = """* a doubler with a poor match
.param lm=25n cm=0.9p q=80 f0=900meg rs=20
.subckt mine rf out ref
Lm rf a {lm}
Rm a b {6.2832*f0*lm/q}
Cm b ref {cm}
Cs b c 10p
D1 ref c d
D2 c out d
Cout out ref 10p
.ends
.model d D(IS=5e-6 RS={rs} N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4)
"""
SHUNT_DECK = """* a shunt diode, whose coil resonates with it near the second harmonic
.param lm=4n
.subckt shunt rf out ref
Cblock rf x 20p
Lm x a {lm}
Rm a b {2.57e8*lm}
D1 ref b d
Lchoke b out 1u
Cout out ref 20p
.ends
.model d D(IS=3e-6 RS=25 N=1.06 CJO=0.18p VJ=0.35 M=0.5 BV=3.8 IBV=3e-4)
"""


@pytest.fixture
def deck(tmp_path):
    (tmp_path / "mine.cir").write_text(USERS_DECK)
    return tmp_path / "mine.cir"


@pytest.mark.parametrize(
    ("name", "target"), [("tg-dickson", 0.54), ("doubler", 0.61), ("cross-coupled", 0.77)]
)
def test_designs_reach_their_targets_in_a_plain_transient(name, target, tmp_path):
    design = cosim.design(name, inductor_q=80, vary="l_match,c_match", **POINT)
    (tmp_path / "design.cir").write_text(design.text)
    plain = plain_transient(
        tmp_path / "design.cir",
        design.subckt,
        input_dbm=-12,
        load_ohm=design.bench.load_ohm,
        cycles=2200,
    )
    assert plain["output_w"] / INPUT_W >= target
    assert plain["output_w"] / INPUT_W == pytest.approx(design.pce, rel=5e-3)
    assert design.stress <= 1


def test_the_tuned_bridge_passes_82_percent_within_its_ratings():
    row = cosim.harvest(
        "tuned-bridge", load_ohm=netlists.BUILT_IN["tuned-bridge"].load_ohm, **POINT
    ).iloc[0]
    assert row["pce"] > 0.82
    assert row["stress"] <= 1


def test_the_tuned_bridge_holds_on_the_reference_cards(outside_data, tmp_path):
    own = netlists.load_deck("tuned-bridge").text({})
    text = re.sub(r"^\.model .*\n(\+.*\n)*", "", own, flags=re.M).replace("mos_lp", "mos")
    (tmp_path / "ptm.cir").write_text(f'{text}.include "{outside_data}/models/ptm_45nm_lp.pm"\n')
    assert cosim.harvest(tmp_path / "ptm.cir", load_ohm=14.3e3, **POINT)["pce"].item() > 0.82


def test_a_users_deck_beats_a_grid_search_and_keeps_its_physics(deck):
    design = cosim.design(deck, **POINT)
    assert set(design.varied) == {"load_ohm", "lm", "cm"}
    grid = {"lm": np.linspace(50e-9, 90e-9, 9), "cm": np.linspace(0.1e-12, 0.4e-12, 13)}
    best = cosim.harvest(deck, parameters=grid, load_ohm=[1e4, 2e4, 4e4], **POINT)["pce"].max()
    assert best <= design.pce < best + 0.02


def test_a_start_on_a_harmonics_resonance_is_left(deck):
    deck.write_text(SHUNT_DECK)
    point = {"frequency_hz": 2.45e9, "input_dbm": -10, "engine": "hb"}
    design = cosim.design(deck, **point)
    grid = {"lm": np.linspace(26e-9, 38e-9, 7)}
    assert design.pce >= cosim.harvest(deck, parameters=grid, load_ohm=5e3, **point)["pce"].max()
    assert not design.warnings
    assert "still reflected" in cosim.design(deck, vary="lm=1e-9:8e-9", **point).warnings[-1]


def test_a_foundrys_figures_are_not_designed(deck):
    """A MiM capacitor's size is the designer's, and its capacitance for each area is not."""
    cell = ".subckt mim a b w=1 l={side}\n.param c={density*w*l}\nC1 a b {c}\n.ends\n"
    figures = ".param nominal=2f density={1.1*nominal} side=30 wide=20\n"
    deck.write_text(USERS_DECK.replace("D1 ref c d", "D1 ref c d\nX9 out ref mim w={wide}"))
    deck.write_text(deck.read_text() + figures + cell)
    for _ in range(2):  # The saved deck holds the PDK's lines among the designer's.
        loaded = netlists.load_deck(deck)
        free, held = free_parameters(loaded, {})
        assert (set(free), held[-1]) == ({"lm", "cm", "side", "wide"}, "nominal")
        deck.write_text(loaded.text({}))


def test_parasitics_are_not_designed_away(deck):
    packaged = ".subckt part a k\nL1 a x {la}\nD1 x k d\nC1 a k {ca}\n.ends\n"
    text = USERS_DECK.replace("D1 ref c d", "X1 ref c part\nCp c ref {cpad}\nCw c ref {1m/f0}")
    deck.write_text(f"{text}.param la=2n ca=0.08p cpad=0.1p\n{packaged}")
    design = cosim.design(deck, engine="hb", **POINT)
    assert set(design.varied) == {"load_ohm", "lm", "cm"}
    assert "f0, la, ca, cpad" in " ".join(design.warnings)


def test_a_stage_that_gains_next_to_nothing_is_not_added():
    design = cosim.design("tg-dickson", frequency_hz=845e6, input_dbm=-12, engine="hb")
    assert design.parameters["stages"] == 1
    assert design.trials["pce"].tolist() == pytest.approx([design.pce] * 2, rel=5e-3)


def test_a_capacitor_that_is_all_but_gone_is_left_out():
    size = Range(name="c", low=0, high=1e-10, scale="log", knee=1e-14)
    assert [size.rounded(f, 5) for f in (1e-17, 1.234567e-15)] == [0, 1.2346e-15]


def test_a_negative_output_is_named_as_why_there_is_no_converter():
    with pytest.raises(ValueError, match="needs a positive input"):
        size_converter(-0.6, 2e-5)


def test_ratings_hold_at_high_power_by_more_stages_or_a_lower_load():
    point = POINT | {"input_dbm": 0}
    free = cosim.design(
        "doubler", parameters={"stages": 1}, load_ohm=1e4, within_ratings=False, **point
    )
    assert free.stress > 1
    assert "voltage rating" in free.warnings[-1]
    design = cosim.design("doubler", **point)
    assert design.stress <= 1
    assert design.parameters["stages"] > 1
    assert design.pce > design.trials["pce"][0] > free.pce


def test_a_design_for_fading_has_the_best_mean_output(deck, tmp_path):
    point = POINT | {"input_dbm": -10}
    designs = [cosim.design(deck, rician_k=k, within_ratings=False, **point) for k in (None, 0.0)]
    gains = rice.ppf((np.arange(600) + 0.5) / 600, 0) ** 2 / 2
    means = []
    for design in designs:
        (tmp_path / "design.cir").write_text(design.text)
        input_dbm = -10 + 10 * np.log10(gains)
        frame = cosim.harvest(
            tmp_path / "design.cir",
            frequency_hz=900e6,
            input_dbm=input_dbm,
            load_ohm=design.bench.load_ohm,
        )
        means.append(frame["output_w"].mean() / 1e-4)
    assert designs[1].pce == pytest.approx(means[1], rel=0.01)
    assert means[1] > 1.01 * means[0]


def test_the_command_writes_decks_that_run(tmp_path):
    with pytest.raises(SystemExit) as stopped:
        main(
            [
                "design",
                "half-wave",
                "--frequency-hz=2.4e9",
                "--input-dbm=-10",
                "--inductor-h=1e-4",
                "--out",
                str(tmp_path),
            ]
        )
    assert stopped.value.code == 0
    row = pd.read_csv(tmp_path / "design.csv").iloc[0]
    printed = subprocess.run(
        ["ngspice", "-b", "bench.cir"], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    assert float(re.search(r"^pce\s*=\s*(\S+)", printed, re.M)[1]) == pytest.approx(
        row["pce"], rel=5e-3
    )
    assert (tmp_path / "schematic.png").exists()

    # The converter, read back as anyone's would be, gives what its pulse model said.
    from cosim.converters.own import SimulatedConverter, read_converter

    simulated = SimulatedConverter(read_converter(tmp_path / "converter.cir"), 5.0, cosim.Runner())
    efficiency = pd.read_csv(tmp_path / "converter.csv")["efficiency"][0]
    assert simulated.input_a(row["output_v"]) == pytest.approx(
        row["output_w"] / row["output_v"], rel=0.02
    )
    assert simulated.output_w(row["output_v"]) == pytest.approx(
        efficiency * row["output_w"], rel=0.02
    )


@pytest.mark.parametrize(
    "name", ["tg-dickson", "dickson", "greinacher", "cross-coupled", "tuned-bridge"]
)
def test_schematics_show_the_values_in_force(name):
    values = {"l_match": 12.3e-9, "stages": 3}
    axes = cosim.plot.schematic(name, Figure().subplots(), parameters=values)
    assert "12.3 nH" in [text.get_text() for text in axes.texts]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"vary": "lmm"}, "did you mean lm"),
        ({"vary": "lm=5:1"}, "must rise"),
        ({"vary": "lm=1n:5x"}, "not a finite number"),
        ({"vary": "lm=1n:9n:E13"}, "must be one of E3"),
        ({"objective": "best"}, "objective must be"),
        ({"frequency_hz": "1meg:1g:1meg"}, "at most 200"),
        ({"vary": "lm", "parameters": {"lm": 1e-8}}, "both set and varied"),
        ({"inductor_q": 0}, "inductor_q must be positive"),
        ({"load_ohm": -5}, "load_ohm must be"),
    ],
)
def test_bad_requests_are_refused(deck, settings, cause):
    with pytest.raises(ValueError, match=cause):
        cosim.design(deck, **POINT | settings)
