"""Both engines against plain transients, closed forms and each other."""

import csv
import gc
import math
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.constants import Boltzmann, elementary_charge
from scipy.optimize import brentq
from scipy.special import i0

import netlists
from netlists.formulas import OPERATIONS
from netlists.harmonic.behavioural import STEPS, Formula
from netlists.harmonic.devices import NotApplicableError
from netlists.harmonic.kernels import run_program
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.steady import cycles, shooting
from netlists.steady.bench import ConvergenceError, between, disagreement
from netlists.steady.shooting import find_orbit, shoot
from tests.netlists.plain_transient import plain_transient

RECTIFIERS = Path(__file__).parents[1] / "cases" / "rectifiers"
REFERENCES = list(csv.DictReader((RECTIFIERS / "references.csv").read_text().splitlines()))
MODELS = f"""
.model sms D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4 BV=2 IBV=1e-4 TT=1e-11)
.include "{netlists.BUILT_IN["doubler"].path.parents[1] / "models" / "cmos45_hp.lib"}"
"""
DOUBLER = "Cs b c 10p; D1 ref c sms; D2 c out sms; Co out ref 100p"
MATCH = "L1 a b 50n; Cm b ref 0.3p"
FET = "l=45n w=20u nf=10 ad=1p as=1.2p pd=21u ps=25.2u"
BALANCE = HarmonicBalance()


def balance(bench):
    return Continuation(BALANCE).solve(bench)


def bench_of(circuit, input_dbm, load_ohm, frequency_hz=900e6, **more):
    input_w = 1e-3 * 10 ** (input_dbm / 10)
    return netlists.Bench(
        circuit=circuit, frequency_hz=frequency_hz, input_w=input_w, load_ohm=load_ohm, **more
    )


@pytest.fixture
def circuit_of(tmp_path):
    def load(body):
        lines = "\n".join(line.strip() for line in body.split(";"))
        (tmp_path / "deck.cir").write_text(
            f"* test\n.subckt dut rf out ref\n{lines}\n.ends{MODELS}"
        )
        return netlists.load_circuit(tmp_path / "deck.cir")

    return load


@pytest.mark.parametrize("solve", [shoot, balance])
@pytest.mark.parametrize("row", REFERENCES, ids=lambda row: f"{row['circuit']}{row['input_dbm']}")
def test_references(row, solve, request, tmp_path):
    path = RECTIFIERS / row["circuit"]
    if "../../data" in (text := path.read_text()):
        path = tmp_path / path.name
        path.write_text(text.replace("../../data", str(request.getfixturevalue("outside_data"))))
    point = solve(
        bench_of(netlists.load_circuit(path), float(row["input_dbm"]), float(row["load_ohm"]))
    )
    for name in ("output_v", "output_w", "absorbed_w"):
        assert getattr(point, name) == pytest.approx(float(row[name]), rel=1e-3)


@pytest.mark.parametrize("solve", [shoot, balance])
@pytest.mark.parametrize(("input_dbm", "temperature_c"), [(-60, 27), (-30, -40), (-15, 85)])
def test_a_peak_detector_follows_the_bessel_law(circuit_of, solve, input_dbm, temperature_c):
    """A diode that barely loads its source holds I_s·(I₀(A/V_t)·exp(-V/V_t) - 1) = V/R."""
    model = f".model ideal D(IS=1e-8 TNOM={temperature_c})"
    circuit = circuit_of(f"D1 rf out ideal; Co out ref 1u; {model}")
    bench = bench_of(circuit, input_dbm, 1e7, temperature_c=temperature_c)
    thermal_v = Boltzmann * (temperature_c + 273.15) / elementary_charge
    gain = i0(bench.amplitude_v / thermal_v)
    expected_v = brentq(
        lambda v: 1e-8 * (gain * math.exp(-v / thermal_v) - 1) - v / 1e7, 0, 1, xtol=1e-15
    )
    assert solve(bench).output_v == pytest.approx(expected_v, rel=2e-3)


@pytest.mark.parametrize("solve", [shoot, balance])
@pytest.mark.parametrize("source_ohm", [50, 20 + 70j, 120 - 45j])
def test_a_linear_input_has_its_textbook_impedance_and_mismatch(circuit_of, solve, source_ohm):
    circuit = circuit_of(
        "L1 rf a 5n; R1 a ref 30; D1 a out off; Co out ref 1p; .model off D(IS=1e-20)"
    )
    point = solve(bench := bench_of(circuit, -20, 1e3, source_ohm=source_ohm))
    z_ohm = 30 + 2j * math.pi * 900e6 * 5e-9
    assert point.z_in_ohm == pytest.approx(z_ohm, rel=1e-4)
    share = 4 * source_ohm.real * z_ohm.real / abs(source_ohm + z_ohm) ** 2
    assert point.absorbed_w == pytest.approx(share * bench.input_w, rel=1e-4)


TOPOLOGIES = {
    "stub": f"T1 rf ref a ref z0=50 td=0.2n; T2 a ref end ref z0=70 f=900meg nl=0.1;"
    f"{MATCH}; {DOUBLER}",
    "long line": f"T1 rf ref a ref z0=75 td=3.3n; {MATCH}; {DOUBLER}",
    "lines at DC": "L1 rf b 50n; Cm b ref .35p; Cs b c 10p; D1 ref c sms; D2 c o sms;"
    "Co out ref 100p; T1 o ref end ref z0=50 f=900meg; T2 o ref out ref z0=50 td=0.27n",
    "coupled": f"L1 rf ref 10n; L2 b ref 60n; K1 L1 L2 0.7; Cm b ref 0.4p; {DOUBLER}",
    "controlled": f"E1 x ref rf ref 5; Vs x b 0; F1 rf ref Vs 5; G1 out ref out ref 1u; {DOUBLER}",
    "series capacitors": f"C1 rf m 5p; C2 m a 5p; {MATCH}; {DOUBLER}",
    "choke": f"C1 rf a 100n; {MATCH}; D1 ref b sms; L2 b out 10u; Co out ref 100u",
    "bridge": "L1 rf ref 100n; L2 p n 1600n; K1 L1 L2 .999; D1 p out sms; D2 n out sms;"
    "D3 ref p sms; D4 ref n sms; Co out ref 1n",
    "negative": "L1 rf b 50n; Cs b c 10p; D1 c ref sms 2; D2 out c sms m=2; Co out ref 100p",
    "no capacitor": "D1 rf out sms",
    "biased": f"V1 x ref 0.1 ac 1; R1 x c 20k; R0 rf a 1; {MATCH}; {DOUBLER}",
    "grounded bodies": f"L1 rf b 87n; R1 b ref 20k; Cs b c 2p; Cm b ref .3p; Co out ref 1n;"
    f"M1 ref ref c ref nmos_hp {FET}; M2 c c out ref nmos_hp {FET}",
    "one finger": "L1 rf b 87n; R1 b ref 20k; Cs b c 2p; Cm b ref .3p; Co out ref 1n;"
    "M1 ref ref c ref nmos_hp l=45n w=20u; M2 out out c out pmos_hp l=45n w=20u",
}


@pytest.mark.parametrize("name", TOPOLOGIES)
def test_the_engines_agree_on_other_topologies(circuit_of, name):
    circuit = circuit_of(TOPOLOGIES[name])
    points = [(3, 300), (-50, 1e4), (-12, 1e6)]
    for input_dbm, load_ohm in points[: 1 if "line" in name else 3]:  # Lossless lines ring long.
        bench = bench_of(circuit, input_dbm, load_ohm)
        assert disagreement(bench, shoot(bench), balance(bench)) < 2.5e-3


@pytest.mark.parametrize(
    "body",
    [
        "L1 rf b 40n; Cm b ref .7p; Cs b c 2p; Q1 ref ref c q; Q2 c c out q; Co out ref 2p;"
        ".model q npn(is=1e-7 cje=.05p cjc=.02p rb=10)",
        "L1 rf b 40n; Cm b ref .7p; Cs b c 2p; Co out ref 2p; B1 ref c i=1u*(exp(v(ref,c)/.03)-1);"
        "B2 c out i=1u*(exp(v(c,out)/.03)-1); G1 out ref TABLE {v(out)} = (-1,-9u) (5,45u)",
        "L1 rf b 50n; Cs b c 2p; D1 ref c sms; D2 c out sms; Co out ref 2p;"
        "R1 out ref R={2e4*(1+v(out)**2)}; C1 b ref C={0.3p*(1+0.1*v(out))}",
        "L1 rf b 40n; Cm b ref .7p; Cs b c 2p; Q1 c c ref q; Q2 out out c q; Co out ref 2p;"
        ".model q pnp(is=1e-7 cje=.05p cjc=.02p)",
        "L1 rf b 50n; Cs b c 2p; D1 ref c sms; Vs c e 0; D2 e out sms; Co out ref 2p;"
        "C1 b ref Q={.3p*tanh(v(b))}; B1 x ref v=i(Vs)*200*v(b); R1 x out 9k",
    ],
    ids=["bipolar", "behavioural", "nonlinear parts", "plain bipolar", "charge and current"],
)
def test_other_devices_follow_a_plain_transient(circuit_of, tmp_path, body):
    bench = bench_of(circuit_of(body), -10, 5e3)
    if "rb=10" in body:
        with pytest.raises(NotApplicableError, match="does not cover"):
            balance(bench)
    else:
        assert disagreement(bench, balance(bench), shoot(bench)) < 5e-4
    plain = plain_transient(
        tmp_path / "deck.cir", "dut", input_dbm=-10, load_ohm=5e3, cycles=250, steps=400
    )
    assert shoot(bench).output_v == pytest.approx(plain["output_v"], rel=1.5e-3)


@pytest.mark.parametrize("seed", range(16))
def test_random_circuits_agree_and_balance_their_energy(seed):
    rng = np.random.default_rng(seed)

    def spread(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    name = ["doubler", "greinacher-hsms285x", "tg-dickson", "doubler-hsms282x"][seed % 4]
    frequency_hz = spread(1e8, 3e9)
    omega, reactance_ohm = 2 * math.pi * frequency_hz, spread(50, 500)
    sizes = {"frequency": frequency_hz, "stages": int(rng.integers(1, 4)), "q": spread(20, 200)}
    sizes |= {"l_match": reactance_ohm / omega, "c_match": spread(0.2, 1) / (omega * reactance_ohm)}
    sizes |= {"c_pump": spread(1e-12, 1e-9), "c_out": spread(1e-11, 1e-6)}
    circuit = netlists.load_circuit(name, parameters=sizes)
    bench = bench_of(circuit, rng.uniform(-45, 10), spread(300, 1e6), frequency_hz)
    orbit = find_orbit(bench)
    assert disagreement(bench, orbit.point, balance(bench)) < 2.5e-3

    # What enters the port is spent in the coil or passed on, and the rectifier passes on less.
    waves = orbit.cycle.vectors
    coil_a = waves["l.x1.xmatch.lmatch#branch"]
    coil_w = np.mean(coil_a**2) * reactance_ohm / sizes["q"]
    passed_w = np.mean(coil_a * between(waves, "x1.drive", "0"))
    assert coil_w + passed_w == pytest.approx(orbit.point.absorbed_w, rel=5e-3)
    assert 0 < orbit.point.output_w < passed_w < bench.input_w


def test_a_held_output_gives_the_current_of_the_resistor_that_has_that_voltage():
    circuit = netlists.load_circuit("doubler", parameters={"c_out": 1e-9})
    loaded = shoot(bench := bench_of(circuit, -12, 1e4))
    held = replace(bench, load_ohm=0, load_v=loaded.output_v)
    for solve in (shoot, balance):
        assert solve(held).output_a == pytest.approx(loaded.output_v / 1e4, rel=1e-3)


def test_both_engines_put_the_same_capacitor_across_a_smoothed_load():
    bench = bench_of(netlists.load_circuit("doubler-hsms282x"), -12, 1e4, smoothed=True)
    plain, point = shoot(replace(bench, smoothed=False)), shoot(bench)
    assert point.ripple_v < plain.ripple_v / 10
    assert balance(bench).ripple_v == pytest.approx(point.ripple_v, rel=0.02)
    assert disagreement(bench, point, balance(bench)) < 3e-4


def test_stress_is_the_peak_reverse_voltage_over_the_breakdown_voltage(circuit_of):
    circuit = circuit_of("D1 rf out d; Co out ref 1n; .model d D(IS=1e-9 BV=10)")
    for solve in (shoot, balance):
        point = solve(bench := bench_of(circuit, 10, 1e7))
        assert point.stress == pytest.approx((bench.amplitude_v + point.output_v) / 10, rel=2e-3)


def test_a_circuit_that_oscillates_gives_no_point(circuit_of, monkeypatch):
    monkeypatch.setattr(cycles, "_STEP_BUDGET", 1e5)
    tank = "L2 t ref 77n; C2 t ref 3p; B1 t ref i=-5m*v(t)+20m*v(t)*v(t)*v(t); C3 t b .1p"
    with pytest.raises(ConvergenceError, match=r"dut at -20 dBm.* it oscillates"):
        shoot(bench_of(circuit_of(f"L1 rf b 50n; {tank}; {DOUBLER}"), -20, 1e4))


@pytest.mark.parametrize("name", ["tg-dickson", "doubler", "cross-coupled"])
def test_built_ins_run_in_plain_ngspice(name):
    entry = netlists.BUILT_IN[name]
    circuit = netlists.load_circuit(name)
    plain = plain_transient(entry.path, circuit.name, input_dbm=-12, load_ohm=2e3, cycles=500)
    assert shoot(bench_of(circuit, -12, 2e3)).output_w == pytest.approx(plain["output_w"], rel=5e-3)


@pytest.mark.parametrize("delay", ["5p", "0.01p"])
def test_a_line_shorter_than_a_time_step_is_its_inductance_and_capacitance(circuit_of, delay):
    line = f"T1 a ref b ref z0=50 td={delay}"
    twin = f"Ca a ref {{{delay}/100}}; La a b {{{delay}*50}}; Cb b ref {{{delay}/100}}"
    found, expected = (
        shoot(bench_of(circuit_of(f"L1 rf a 50n; Cm b ref .3p; {own}; {DOUBLER}"), -12, 1e4))
        for own in (line, twin)
    )
    assert found.output_w == pytest.approx(expected.output_w, rel=1e-3)


def test_lines_agree_with_ngspices_own(circuit_of, tmp_path):
    lines = "T1 rf ref a ref z0=70 td=0.2n; T2 a ref end ref z0=50 td=0.03n"
    circuit = circuit_of(f"{lines}; Cs a c 2p; D1 ref c sms; D2 c out sms; Co out ref 2p")
    plain = plain_transient(tmp_path / "deck.cir", "dut", input_dbm=5, load_ohm=1e3, cycles=40)
    for solve in (shoot, balance):
        assert solve(bench_of(circuit, 5, 1e3)).output_v == pytest.approx(plain["output_v"], 2e-3)


@pytest.mark.parametrize("input_dbm", [20, 30])
def test_a_diode_with_transit_time_restarts_under_a_large_current(circuit_of, input_dbm):
    bench = bench_of(circuit_of(f"L1 rf b 0.3n; {DOUBLER}"), input_dbm, 1e4, 24e9)
    assert disagreement(bench, shoot(bench), balance(bench)) < 1e-3


def test_meyers_capacitances_give_an_answer_or_take_the_blame(circuit_of, tmp_path, monkeypatch):
    monkeypatch.setattr(cycles, "_STEP_BUDGET", 6e4)
    circuit = circuit_of(
        "L1 rf a 51n; R1 a b 4; Cm b ref .3p; Cs b c 2p; M1 ref ref c ref n w=200u l=.5u;"
        "M2 c c out ref n w=200u l=.5u; Co out ref 2p; .model n nmos level=3 tox=9n vto=.4 gamma=.5"
    )
    plain = plain_transient(tmp_path / "deck.cir", "dut", input_dbm=-5, load_ohm=1e4, cycles=200)
    assert shoot(bench_of(circuit, -5, 1e4)).output_v == pytest.approx(plain["output_v"], rel=5e-3)
    monkeypatch.setattr(shooting, "_MOST_STEPS", 128)
    with pytest.raises(ConvergenceError, match="M1, M2 have gate capacitances"):
        shoot(bench_of(circuit, -12, 1e4))


@pytest.mark.parametrize("step", STEPS[2:])
def test_a_programs_step_is_numpys_function(step):
    count = 3 if step == "?" else 2 if STEPS.index(step) < 19 and step != "exp" else 1
    volts = np.random.default_rng(0).choice([-2.5, -0.4, 0.3, 1.0, 3.0], (1, count, 60))
    volts[0, 0, 0] = 0.0
    found = np.empty_like(volts)
    run_program(Formula((step, *map(str, range(count)))).program(), volts, found)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found[0, 0], OPERATIONS[step](*volts[0]), rtol=1e-12)
    assert set(STEPS[2:]) == set(OPERATIONS)


def test_a_band_that_is_not_driven_does_not_stop_the_search():
    """The node between its two diodes is held only by the difference of their leakages."""
    deck = Path(__file__).parents[2] / "studies" / "scenarios" / "boards" / "dual-band.cir"
    bench = bench_of(netlists.load_circuit(deck), -10, 7718, 2.45e9)
    assert disagreement(bench, shoot(bench), balance(bench)) < 1e-3


def test_newtons_own_error_does_not_add_harmonics_along_a_held_sweep():
    circuit, sweep = netlists.load_circuit("doubler"), Continuation(BALANCE)
    for input_dbm in np.arange(-30, -5, 1.33):
        for held_v in np.linspace(0, 1.5, 30):
            sweep.solve(bench_of(circuit, input_dbm, 0, load_v=held_v))
            assert sweep.solution.root.v.shape[1] <= 65


@pytest.mark.parametrize("coil_h", [60e-9, 76e-9, 100e-9])
def test_the_input_impedance_is_right_where_there_is_no_output(circuit_of, coil_h):
    """The search stopped while the match still rang, and gave a negative resistance."""
    body = f"L1 rf a {coil_h}; R1 a b 0.05; Cm b ref 0.3p; D1 b out dead; Co out ref 10p"
    bench = bench_of(circuit_of(f"{body}; .model dead D(IS=1e-22)"), -40, 2e4)
    omega = 2 * math.pi * bench.frequency_hz
    point = shoot(bench)
    assert point.z_in_ohm.real == pytest.approx(0.05, rel=0.02)
    assert point.z_in_ohm.imag == pytest.approx(omega * coil_h - 1 / (omega * 0.3e-12), abs=0.05)


def test_a_long_sweep_lets_its_first_circuits_go():
    """A cache kept the last 4,096, which is 300 MB for the smallest MOS rectifier."""
    deck = netlists.load_deck(netlists.BUILT_IN["doubler"].path)
    circuits = (deck.circuit({"c_out": n * 1e-12}) for n in range(10, 310))
    kept = [weakref.ref(bench_of(circuit, -10, 1e4).circuit) for circuit in circuits]
    gc.collect()
    assert kept[0]() is None
