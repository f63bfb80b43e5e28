"""The adjoint's slopes against differences of whole steady states."""

from pathlib import Path

import numpy as np
import pytest

import cosim
import studies
from cosim.designing.gradients import gradients
from netlists import load_deck
from netlists.harmonic.adjoint import Adjoint
from netlists.harmonic.gradients import Gradients
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.sizing import free_parameters
from netlists.steady.bench import Bench

DECK = """* a doubler with a part of each kind
.param l1=40n l2=30n k=0.3 c1=0.3p r1=4 td=30p z0=70 count=1.5 bias=0.02 q=60
.subckt rect rf out ref
T1 rf ref t ref z0={z0} td={td}
L1 t a {l1}
R1 a b {r1+5.6e9*l1/q}
C1 b ref {c1}
L2 x ref {l2}
Rx x ref 300
K1 L1 L2 {k}
Cs b c 10p
Vbias low ref {bias}
D1 low c sms m={count}
D2 c out sms
Cout out ref 10p
.ends
.model sms D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4 TT=1e-11)
"""
OWN = {"l1": 40e-9, "l2": 30e-9, "k": 0.3, "c1": 3e-13, "r1": 4, "td": 3e-11, "z0": 70}
OWN |= {"count": 1.5, "bias": 0.02, "q": 60}
BALANCE = HarmonicBalance()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "rect.cir").write_text(DECK)
    return tmp_path / "rect.cir"


def adjoint(deck, values, load_ohm, **setting):
    bench = Bench(circuit=deck.circuit(values), load_ohm=load_ohm, **setting)
    (solver := Continuation(BALANCE)).solve(bench)
    return Adjoint(bench, solver.solution)


def check(deck, values, load_ohm, **setting):
    """Each slope in a logarithm is within 1e-4 of the largest that its figure has."""
    own, slopes_of = adjoint(deck, values, load_ohm, **setting), Gradients(BALANCE, deck.circuit)
    steps = {name: 1e-7 * value for name, value in values.items()}
    differences = []
    for name in [*values, "load"]:
        up, down = (
            adjoint(
                deck,
                {n: v * (1 + step * (n == name)) for n, v in values.items()},
                load_ohm * (1 + step * (name == "load")),
                **setting,
            ).figures
            for step in (1e-4, -1e-4)
        )
        differences.append((up - down) / 2e-4)
    differences = np.transpose(differences)
    for _ in ("alone", "in groups"):
        slopes = slopes_of.slopes([own], values, steps)[0] * [*values.values(), load_ohm]
        errors = np.abs(slopes - differences) / np.abs(differences).max(axis=1, keepdims=True)
        assert errors.max() < 1e-4


@pytest.mark.parametrize("seed", range(6))
def test_slopes_agree_with_differences(path, seed):
    rng = np.random.default_rng(seed)
    check(
        load_deck(path),
        {name: value * np.exp(rng.normal(0, 0.25)) for name, value in OWN.items()},
        10 ** rng.uniform(3, 4.7),
        frequency_hz=rng.uniform(0.7e9, 1.2e9),
        input_w=10 ** rng.uniform(-6, -3.3),
        source_ohm=complex(rng.uniform(20, 80), rng.normal(0, 30)),
        smoothed=bool(seed % 2),
        load_v=0.05 * (seed % 3),
    )


def test_slopes_of_a_transistor_rectifier_agree_with_differences():
    values = {"l_match": 80e-9, "c_match": 0.12e-12, "w_n": 150e-6, "w_p": 12e-6}
    check(load_deck("tg-dickson"), values, 2e4, frequency_hz=9e8, input_w=6e-5)


def test_slopes_of_printed_lines_agree_with_differences():
    deck = load_deck(Path(studies.__file__).parent / "scenarios" / "boards" / "dual-band.cir")
    check(deck, free_parameters(deck, {})[0], 8e3, frequency_hz=2.45e9, input_w=3e-5)


def test_parameters_of_different_parts_share_one_circuit(path):
    deck, made = load_deck(path), []
    values = {name: OWN[name] for name in ("l1", "c1", "td", "z0", "r1")}
    slopes_of = Gradients(BALANCE, lambda at: made.append(at) or deck.circuit(at))
    own = [adjoint(deck, values, 1e4, frequency_hz=9e8, input_w=1e-4)]
    for _ in range(2):
        slopes_of.slopes(own, values, {name: 1e-7 * value for name, value in values.items()})
    assert len(made) == len(values) + 2


def test_the_table_agrees_with_differences_of_transients(path):
    at = {"frequency_hz": 9e8, "input_dbm": -12, "load_ohm": 1e4}
    found = gradients(path, vary="c1", **at).set_index("parameter")
    pce = cosim.harvest(path, parameters={"c1": [2.97e-13, 3.03e-13]}, engine="ngspice", **at).pce
    assert found.pce_slope["c1"] == pytest.approx(np.diff(pce)[0] / 6e-15, rel=0.02)
    assert found.pce["load_ohm"] == pytest.approx(pce.mean(), rel=0.005)
