"""The designer's own bench: four ports, its own source and load, and the antenna as measured."""

import numpy as np
import pandas as pd
import pytest

import cosim
import netlists
from cosim.errors import InputError
from studies.cli import main

DIODE = ".model d D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4)"
DOUBLER = "L1 rf a 51.5n; R1 a b 3.64; C1 b ref .358p; C2 b c 10p; D1 ref c d; D2 c out d"
SERIES = "L1 rf b 68n; C1 b ref .3p; D1 b out d"
POINT = {"frequency_hz": 900e6, "input_dbm": -12, "load_ohm": 1e4}


@pytest.fixture
def deck(tmp_path):
    def write(body, ports="rf out ref"):
        lines = [f".subckt dut {ports}", *body.split("; "), "Co out ref 10p", ".ends", DIODE]
        (path := tmp_path / f"deck{len(list(tmp_path.iterdir()))}.cir").write_text(
            "\n".join(["* test", *lines])
        )
        return path

    return write


@pytest.fixture
def narrow(tmp_path):
    (path := tmp_path / "narrow.s1p").write_text("# MHz S RI\n800 0.1 0\n1000 0.1 0\n")
    return path


def pce(circuit, **more):
    return cosim.harvest(circuit, jobs=1, **POINT | {"engine": "hb"} | more)["pce"].to_numpy()


@pytest.mark.parametrize("engine", ["hb", "ngspice"])
@pytest.mark.parametrize(
    "feed",
    [
        "Cp rfp rf 1u; Cn rfn ref 1u",  # No path at DC.
        "Lp rfp rfn 100u; Ls rf ref 100u; K1 Lp Ls 1",  # No path at all.
    ],
)
def test_a_floating_source_feeds_what_a_grounded_one_does(deck, feed, engine):
    floating = deck(f"{feed}; {DOUBLER}", "rfp rfn out ref")
    assert pce(floating, engine=engine) == pytest.approx(pce(deck(DOUBLER)), rel=1e-3)


def test_every_analysis_takes_four_ports(deck):
    balanced = "L1 rfp p 30n; L2 rfn n 30n; Ct p n .3p; C1 p x 2p; C2 n y 2p"
    bridge = deck(f"{balanced}; D1 ref x d; D2 x out d; D3 ref y d; D4 y out d", "rfp rfn out ref")
    point = POINT | {"jobs": 1}
    expected = cosim.harvest(bridge, **point).iloc[0]
    budget = cosim.losses(bridge, **point).iloc[0]
    assert (budget["pce"], budget["accounted"]) == pytest.approx((expected["pce"], 1), rel=3e-3)
    rises_s = [
        cosim.settle(bridge, engine=engine, **point)["rise90_s"][0] for engine in ("hb", "ngspice")
    ]
    assert rises_s[0] == pytest.approx(rises_s[1], rel=0.02)
    tone = cosim.harvest_waveform(bridge, "tone", **point)
    assert tone["pce"][0] == pytest.approx(expected["pce"], rel=0.01)


def test_a_deck_with_its_own_bench_needs_no_option(tmp_path, deck, capsys):
    bench = "V1 s 0 SIN(0 0.2 900Meg); Rs s rf 75; Co out 0 10p; Rl out 0 8k; .tran 1p 1u"
    lines = f"* whole; {DOUBLER.replace('ref', '0')}; {bench}; {DIODE}".split("; ")
    (whole := tmp_path / "whole.cir").write_text("\n".join(lines))
    with pytest.raises(SystemExit, match="0"):
        main(["harvest", str(whole), "--jobs=1", f"--out={tmp_path / 'out'}"])
    assert "V1" in capsys.readouterr().out
    input_dbm = 10 * np.log10(0.2**2 / 8 / 75) + 30
    expected = pce(deck(DOUBLER), input_dbm=input_dbm, load_ohm=8e3, source=75)
    assert pd.read_csv(tmp_path / "out" / "harvest.csv")["pce"][0] == pytest.approx(expected, 1e-4)
    with pytest.raises(InputError, match="give load_ohm"):
        cosim.harvest(deck(DOUBLER), frequency_hz=900e6, input_dbm=-12)


def test_an_unknown_dc_path_is_refused_only_where_it_counts(deck, narrow):
    assert pce(deck(DOUBLER), source=narrow) == pytest.approx(pce(deck(DOUBLER), source=550 / 9))
    with pytest.raises(InputError, match="--antenna-dc"):
        pce(deck(SERIES), source=narrow)
    assert pce(deck(SERIES), source=netlists.Antenna(narrow, dc="open")) < 1e-9
    choked = deck(f"{SERIES}; Lchoke rf ref 10u")
    shorted = pce(deck(SERIES), source=netlists.Antenna(narrow, dc="short"))
    assert shorted == pytest.approx(pce(choked, source=narrow), rel=3e-3)


def test_unknown_harmonics_are_refused_only_where_they_count(deck, narrow):
    bare = deck("C1 rf b 10p; D1 ref b d; D2 b out d")
    with pytest.raises(InputError, match="--antenna-harmonics"):
        pce(bare, source=narrow, input_dbm=5, load_ohm=200)
    extended = netlists.Antenna(narrow, harmonics="extend")
    assert pce(bare, source=extended, load_ohm=200) == pce(bare, source=550 / 9, load_ohm=200)


def test_start_up_sees_the_antenna_in_both_engines(deck, narrow):
    shunt = deck("L1 rf b 68n; R1 b ref 20k; C1 b ref .3p; D1 ref b d; L2 b out 1u; C2 out ref 30p")
    point = POINT | {"source": netlists.Antenna(narrow, dc="open"), "jobs": 1}
    quick, plain = (cosim.settle(shunt, engine=engine, **point) for engine in ("hb", "ngspice"))
    assert quick["rise90_s"][0] == pytest.approx(plain["rise90_s"][0], rel=0.02)


@pytest.mark.parametrize("engine", ["hb", "ngspice"])
def test_ripple_is_not_harvested(tmp_path, engine):
    (divider := tmp_path / "divider.cir").write_text("* x\n.subckt d a b c\nR1 a b 1\n.ends")
    assert abs(pce(divider, load_ohm=50, engine=engine)) < 1e-15


def test_a_frequency_sweep_of_a_built_in_shows_one_circuit():
    swept = pce("doubler", frequency_hz="700e6:1100e6:200e6")
    assert swept == pytest.approx(pce("doubler", frequency_hz="700e6:1100e6:200e6", match_hz=9e8))
    assert swept[1] > 1.5 * max(swept[0], swept[2])
    with pytest.raises(InputError, match="frequencies to match"):
        pce("doubler", frequency_hz="700e6:1100e6:1e6", match_hz="each")
    with pytest.raises(InputError, match="frequencies together"):
        pce("doubler", frequency_hz="700e6:1100e6:1e4")


def test_a_built_in_warns_of_its_frequency_only_if_the_user_changed_it():
    board = cosim.Rectifier("board")
    assert not board.circuit(2.4e9).warnings
    (warning,) = board.circuit(900e6, {"Frequency": 2.4e9}).warnings
    assert "`frequency` is changed in the rectifier alone" in warning


def test_a_scenario_takes_four_ports_and_the_antennas_keys(deck, narrow):
    keys = {"frequency_hz": 900e6, "load_ohm": 1e4, "jobs": 1, "engine": "hb"}
    swapped = deck(f"Cp p rf 1n; Cn n ref 1n; {DOUBLER}", "out ref p n")
    harvest = cosim.harvester(swapped, ports="p,n,out,ref", **keys)
    assert harvest(10**-4.2) / 10**-4.2 == pytest.approx(pce(deck(DOUBLER)), rel=0.01)
    with pytest.raises(InputError, match="antenna_dc"):
        cosim.harvester(deck(SERIES), antenna=str(narrow), **keys)
    beyond = {"antenna_dc": "Short", "antenna_harmonics": "extend"}
    shorted = cosim.harvester(deck(SERIES), antenna=str(narrow), **beyond, **keys)
    expected = pce(deck(SERIES), source=netlists.Antenna(narrow, dc="short"))
    assert shorted(10**-4.2) / 10**-4.2 == pytest.approx(expected, rel=0.01)
    with pytest.raises(InputError, match="without an antenna"):
        cosim.harvester(deck(SERIES), antenna_dc="open", **keys)
