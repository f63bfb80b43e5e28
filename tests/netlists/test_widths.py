"""Widths that a parameter sets are made from a ladder of tables."""

import numpy as np
import pytest

import cosim
import netlists
from netlists.harmonic import solver
from netlists.harmonic.widths import ladders
from netlists.steady.bench import disagreement
from netlists.steady.shooting import shoot

DECK = """* a doubler of two MOSFETs, whose junctions do not scale with their width
.model nch nmos level=54 version=4.8 toxe=2n vth0=0.25 k3=20 w0=1u dwg=2n rsh=8 cjs=1m cjsws=0.2n
.subckt rect rf out ref w=20u l=0.13u lm=60n gain=1
L1 rf a {lm}
R1 a b 5
Cp b ref 0.3p
C1 b c 2p
M1 ref ref c ref nch w={gain*w} l={l} ad={w*0.3u} as={w*0.3u} pd={w+9u} ps={w+9u} nrd={0.2u/w}
M2 c c out c nch w={gain*w} l={l} ad={w*0.3u} as={w*0.3u} pd={w+9u} ps={w+9u} nrd={0.2u/w}
Co out ref 10p
.ends
"""
AT = {"frequency_hz": 900e6, "load_ohm": 2e4}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "rect.cir").write_text(DECK)
    return tmp_path / "rect.cir"


@pytest.fixture
def tabulated(monkeypatch):
    devices, tabulate = [], solver.tabulate
    monkeypatch.setattr(solver, "tabulate", lambda *a: devices.append(a[0]) or tabulate(*a))
    return devices


def test_a_sweep_of_widths_takes_few_tables_and_agrees_with_ngspice(path, tabulated):
    widths = np.linspace(12e-6, 40e-6, 60)
    table = cosim.harvest(
        path, input_dbm=-12, parameters={"w": widths}, engine="hb", cache=False, jobs=1, **AT
    )
    assert len(tabulated) <= 2 * 8  # Two devices, and the rungs from 6 to 160 µm.
    for i in np.random.default_rng(0).choice(len(widths), 3, replace=False):
        circuit = netlists.load_circuit(path, parameters={"w": widths[i]})
        true = shoot(netlists.Bench(circuit=circuit, input_w=1e-3 * 10**-1.2, **AT))
        assert table.output_w[i] == pytest.approx(true.output_w, rel=0.0025)


def test_a_search_over_a_width_takes_few_tables(path, tabulated):
    found = cosim.design(
        path, frequency_hz=900e6, input_dbm=-12, vary="w=10u:40u,lm", cache=False, jobs=1
    )
    assert len(tabulated) <= 2 * (9 + 3)  # And the first two and the last width tried.
    assert found.pce > 0.1


def test_a_ladder_gives_what_the_widths_own_table_does(path):
    balance, deck = solver.HarmonicBalance(), netlists.load_deck(path)
    for width_m in np.random.default_rng(1).uniform(15e-6, 25e-6, 3):
        exact, laddered = solver.Continuation(balance), solver.Continuation(balance, 0, 0)
        for input_w in (1e-6, 3e-5, 3e-4):
            bench = netlists.Bench(circuit=deck.circuit({"w": width_m}), input_w=input_w, **AT)
            assert 0 < disagreement(bench, exact.solve(bench), laddered.solve(bench)) < 1e-3


@pytest.mark.parametrize("given", [{"lm": 50e-9}, {"l": 0.2e-6}, {"w": 17e-6, "gain": 1.3}])
def test_there_is_no_ladder_unless_one_parameter_sets_the_width(path, given):
    assert ladders(netlists.load_circuit(path, parameters={"w": 17e-6}))
    assert not ladders(netlists.load_circuit(path, parameters=given))
