"""Start-up against the ngspice program, run from cold on the user's own file."""

import math
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cosim
import netlists
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.startup import transient
from netlists.startup.envelope import follow_envelope
from netlists.startup.rise import Rise

MODEL = ".model dd d is=5e-6 n=1.05 rs=20 cjo=0.14p vj=0.34 m=0.4 bv=4 ibv=1e-4"
MATCH = "Lm rf a 40n\nRm a b 3\n"
DOUBLER = MATCH + "C1 b p 10p\nD1 ref p dd\nD2 p {top} dd\n"
DECKS = {
    "doubler": DOUBLER.format(top="out") + "Co out ref 50p m=2",
    "negative": MATCH + "C1 b p 10p\nD1 p ref dd\nD2 out p dd\nCo out ref 40p ic=1",
    "slow stages": MATCH
    + "C1 b p 30p\nD1 ref p dd\nD2 p s dd\nC2 s ref 30p\n"
    + "C3 p q 30p\nD3 s q dd\nD4 q out dd\nC4 out s 10p",
    "resistor filter": DOUBLER.format(top="s") + "Cs s ref 20p\nRf s out 2k\nCo out ref 50p",
    "ringing choke": DOUBLER.format(top="s") + "Cs s ref 5p\nLf s out 2m\nCo out ref 20p",
    "transformer": "L1 rf a 20n\nR1 a ref 1\nL2 b ref 80n\nK1 L1 L2 0.8\nD1 b out dd\n"
    + "Co out ref 100p",
    "stub": DOUBLER.format(top="out")
    + "Co out ref 100p\nT1 out ref end ref z0=50 td=0.25n\n"
    + "Re end ref 1meg",
}


def write_deck(folder, body):
    path = folder / "deck.cir"
    path.write_text(f"* deck\n.subckt deck rf out ref\n{body}\n.ends deck\n{MODEL}\n")
    return path


def plain_times(deck, input_dbm, load_ohm, stop_s, steps=160):
    """Rise and settling times of the cycle means, by code that the product does not share."""
    period_s, amplitude_v = 1 / 900e6, math.sqrt(0.4 * 10 ** (input_dbm / 10))
    cycles = int(stop_s / period_s)
    (deck.parent / "bench.cir").write_text(
        f"* bench\n.include deck.cir\nVs s 0 sin(0 {amplitude_v} 900meg)\nRs s rf 50\n"
        f"X1 rf out 0 deck\nRl out 0 {load_ohm}\n.save v(out)\n.control\nset num_threads=1\n"
        f"tran {period_s / steps} {stop_s} 0 {period_s / steps}\n"
        "write raw v(out)\nquit\n.endc\n.end\n"
    )
    subprocess.run(["ngspice", "-b", "bench.cir"], cwd=deck.parent, check=True, capture_output=True)
    data = (deck.parent / "raw").read_bytes().partition(b"Binary:\n")[2]
    time_s, wave_v = np.frombuffer(data).reshape(-1, 2).T
    means = (
        np.interp(np.arange(cycles * 40) * period_s / 40, time_s, wave_v).reshape(-1, 40).mean(1)
    )
    share = means / means[-1]
    outside = np.flatnonzero(abs(share - 1) > 0.02)
    return np.argmax(share > 0.9) * period_s, (outside[-1] + 1) * period_s


def settle(deck, input_dbm=-10, load_ohm=3e3, **settings):
    at = {"frequency_hz": 900e6, "input_dbm": input_dbm, "load_ohm": load_ohm}
    return cosim.settle(deck, **at, **settings).iloc[0]


@pytest.mark.parametrize("name", DECKS)
def test_the_envelope_gives_the_times_of_a_plain_transient(name, tmp_path):
    deck = write_deck(tmp_path, DECKS[name].replace(" td=0.25n", " td=0.25n rel=1e9"))
    circuit, balance = netlists.load_circuit(deck), HarmonicBalance(cosim.Runner().remember)
    bench = netlists.Bench(circuit=circuit, frequency_hz=900e6, input_w=1e-4, load_ohm=3e3)
    rise = follow_envelope(bench, balance, Continuation(balance).solve(bench).output_v)
    assert (rise.final_v < 0) == (name == "negative")
    expected = plain_times(deck, -10, 3e3, 2.2 * rise.settle_s)
    assert (rise.rise90_s, rise.settle_s) == pytest.approx(expected, rel=0.02)


def test_a_slow_start_passes_the_error_check(tmp_path):
    row = settle(write_deck(tmp_path, DOUBLER.format(top="out") + "Co out ref 1n"))
    assert row["method"] == "envelope"
    assert 0 < row["estimated_error"] < 0.01


def test_a_start_of_few_cycles_fails_the_error_check_and_gets_a_transient(tmp_path):
    deck = write_deck(tmp_path, DOUBLER.format(top="out") + "Co out ref 10p")
    row = settle(deck, 3)
    assert row["method"] == "transient"
    expected = plain_times(deck, 3, 3e3, 5 * row["settle_s"], steps=400)
    # The oracle counts whole cycles.
    assert (row["rise90_s"], row["settle_s"]) == pytest.approx(expected, abs=0.7 / 900e6)


@pytest.mark.parametrize(
    ("engine", "method"), [("auto", "envelope"), ("ngspice", "scaled transient")]
)
def test_a_behavioural_deck_with_a_huge_capacitor_follows_its_time_constant(
    engine, method, tmp_path
):
    # The mean of v² is A²/8 on a matched port, so this is a current source into R and C.
    body = "Rin rf ref 50\nB1 ref out i=1e-3*v(rf,ref)^2\nCo out ref 1u"
    row = settle(write_deck(tmp_path, body), 0, 200, engine=engine)
    assert row["method"] == method
    assert row["output_v"] == pytest.approx(1e-3 * 0.05 * 200, rel=2e-3)
    expected = 200e-6 * math.log(10), 200e-6 * math.log(50)
    assert (row["rise90_s"], row["settle_s"]) == pytest.approx(expected, rel=0.02)


def test_a_transient_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(transient, "MOST_STEPS", 1e5)
    with pytest.raises(RuntimeError, match="too many for a full transient"):
        settle(write_deck(tmp_path, DECKS["doubler"]), engine="ngspice")


def test_the_work_hardly_grows_with_the_capacitor_while_the_times_follow_it():
    balance, rises = HarmonicBalance(), []
    for farad in (1e-7, 1e-2):
        circuit = netlists.load_circuit("doubler", parameters={"c_out": farad})
        bench = netlists.Bench(circuit=circuit, frequency_hz=900e6, input_w=1e-4, load_ohm=1e4)
        rises.append(follow_envelope(bench, balance, Continuation(balance).solve(bench).output_v))
    assert rises[1].settle_s / rises[0].settle_s == pytest.approx(1e5, rel=5e-3)
    assert len(rises[1].time_s) < 1.5 * len(rises[0].time_s)


@given(st.floats(1e-9, 1e3), st.floats(1e-3, 10), st.sampled_from([-1, 1]))
def test_the_times_of_an_exponential(tau_s, final_v, sign):
    time_s = np.linspace(0, 8 * tau_s, 2000)
    output_v = -sign * final_v * np.expm1(-time_s / tau_s)
    rise = Rise(time_s=time_s, output_v=output_v, final_v=sign * final_v, method="")
    assert (rise.rise90_s, rise.settle_s) == pytest.approx(tau_s * np.log([10, 50]), rel=1e-4)


def test_an_overshoot_settles_when_it_last_enters_the_band():
    rise = Rise(time_s=np.arange(4.0), output_v=np.array([0, 1, 1.04, 1]), final_v=1, method="")
    assert (rise.rise90_s, rise.settle_s) == pytest.approx((0.9, 2.5))
