"""Telling the rectifier from its author's bench, and wiring its ports."""

import pytest

import netlists
from netlists.circuit import RF_RETURN

MODEL = ".model sms D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4)"
MATCH = "Lm rf a 51.5n\nRm a b 3.64\nCm b 0 0.358p"
PUMP = "Cs b c 10p\nD1 0 c sms\nD2 c out sms\nCout out 0 10p"
BRIDGE = "Lm in b 51.5n\nD1 b op sms\nD2 0 op sms\nD3 on b sms\nD4 on 0 sms\nCo op on 10p"
SOURCE = "V1 s 0 SIN(0 0.2 900Meg)\nRs s rf 50"
LOAD = "RL out 0 10k"


@pytest.fixture
def load(save):
    return lambda *lines, **options: netlists.load_deck(
        save("\n".join(["Title of my bench", *lines, MODEL, ".tran 1p 1u", ".end"])), **options
    )


@pytest.mark.parametrize(
    ("source", "ohm", "power_w"),
    [
        (SOURCE, 50, 1e-4),
        ("V1 rf 0 SINE(0 {2*a} {f}) AC 1 Rser=25\n.param a=0.1 f=0.9g", 25, 2e-4),
        ("V1 s 0 dc 0 ac 1 sin 0 0.2 900meg\nVm s t 0\nR1 rf t 50", 50, 1e-4),
        ("V1 rf s sin(0,0.2,900e6)\nR1 s GND 50", 50, 1e-4),
        ("I1 0 rf SIN(0 4m 900meg)\nRp rf 0 50", 50, 1e-4),
        ("V1 rf 0 SIN(0 0.2 900meg)", None, None),
    ],
)
def test_a_flat_bench_gives_its_rectifier_and_its_values(load, source, ohm, power_w):
    deck = load(source, MATCH, PUMP, LOAD, ".temp 40")
    assert deck.circuit() == load(".subckt r rf out 0", MATCH, PUMP, ".ends").circuit()
    bench = deck.bench
    assert (bench.frequency_hz, bench.load_ohm, bench.temperature_c) == (9e8, 1e4, 40)
    assert (bench.source_ohm, bench.input_w) == (ohm, pytest.approx(power_w))
    assert f"{source[:2]}" in bench.parts and "RL as the load" in bench.parts
    assert deck.circuit().warnings == ()


def test_a_stepped_source_or_load_has_no_default(load):
    deck = load(SOURCE.replace("0.2", "{a}"), MATCH, PUMP, "RL out 0 {r}", ".step param a 1 2 1")
    assert (deck.bench.input_w, deck.bench.load_ohm, deck.bench.frequency_hz) == (None, None, 9e8)


def test_the_load_is_found_beside_a_capacitor_with_a_series_resistance(load):
    pump = PUMP.replace("out 0 10p", "out 0 10p Rser=0.1").replace(" out ", " n004 ")
    assert load(SOURCE, MATCH, pump, "R7 n004 0 2k").bench.load_ohm == 2e3


def test_a_match_outside_the_subcircuit_is_part_of_the_rectifier(load, output_v):
    parts = SOURCE, MATCH, "X1 b out 0 pump", LOAD, ".subckt pump b out gnd", PUMP, ".ends"
    whole_v = output_v(load(SOURCE, MATCH, PUMP, LOAD).circuit())
    assert output_v(load(*parts).circuit()) == pytest.approx(whole_v, rel=1e-6)
    assert any("outside" in text for text in load(*parts, subckt="pump").circuit().warnings)


def test_the_benchs_call_gives_the_ports_order_and_the_values(load, output_v):
    inside = MATCH.replace("51.5n", "{lm}"), PUMP, ".ends"
    whole_v = output_v(load(SOURCE, MATCH, PUMP, LOAD).circuit())
    for call, header in [("out 0 rf r", "lm=51.5n"), ("out 0 rf r lm=51.5n", "lm=1n")]:
        deck = load(SOURCE, f"X1 {call}", LOAD, f".subckt r out gnd rf {header}", *inside)
        assert output_v(deck.circuit()) == pytest.approx(whole_v, rel=1e-6)


def test_a_floating_output_is_one_circuit_however_it_is_given(load, save, output_v):
    decks = [
        load(BRIDGE, ports=["in", "0", "op", "on"]),
        load("V1 in 0 SIN(0 1 1g) Rser=50", BRIDGE, "Rload op on 1k"),
        load(".subckt r in gnd op on", BRIDGE, ".ends"),
        load(".subckt r in op on", BRIDGE, ".ends", ports=["in", "0", "op", "on"]),
        load(".subckt r p n op on", BRIDGE.replace(" 0 ", " n ").replace(" in ", " p "), ".ends"),
    ]
    decks.append(netlists.load_deck(save(decks[0].text({}))))
    assert {deck.circuit().rf_return for deck in decks} == {RF_RETURN}
    found_v = [output_v(deck.circuit()) for deck in decks]
    assert found_v == pytest.approx([found_v[0]] * len(decks), rel=2e-4) and found_v[0] > 0.1


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        ((BRIDGE,), {"ports": ["in", "op", "on"]}, "four ports, as in --ports in,0,op,on"),
        ((".subckt r in op on", BRIDGE, ".ends"), {}, "four ports"),
        ((".subckt r rf out vdd gnd", MATCH, PUMP, ".ends"), {}, r"order rf\+, rf-"),
        ((SOURCE, MATCH, PUMP), {}, "V1 is your own source, and no resistor"),
        ((SOURCE, MATCH, PUMP, "R1 out 0 1k", "R2 out 0 2k"), {}, "either of R1 and R2"),
        ((SOURCE, MATCH, "RL b y 9\nCx b y 1f\nD1 y n sms\nC1 n 0 1p\nR2 n 0 5k"), {}, "RL and R2"),
        ((SOURCE, "V2 b 0 SIN(0 1 1g)", MATCH, PUMP, LOAD), {}, "V1 and V2 are both"),
        ((SOURCE.replace("(0 ", "(1 "), MATCH, PUMP, LOAD), {}, "DC offset"),
        ((SOURCE, MATCH, PUMP, LOAD), {"ports": ["b", "out", "0"]}, "V1 looks like your own"),
    ],
)
def test_an_unclear_bench_is_refused(load, lines, options, cause):
    with pytest.raises(ValueError, match=cause):
        load(*lines, **options).circuit()


def test_a_formula_of_the_temperature_survives_a_corner_and_keys_the_cache(load):
    def circuit(slope):
        return load(
            SOURCE, MATCH.replace("3.64", f"{{4+{slope}*(temper-27)}}"), PUMP, LOAD
        ).circuit()

    from netlists.variation import Deviation, vary

    assert circuit(0.1).cards == circuit(0.2).cards and circuit(0.1) != circuit(0.2)
    varied = vary(circuit(0.1), netlists.Spread(), Deviation(components={"r.x1.rm": 3.0}))
    bench = netlists.Bench(
        circuit=varied, frequency_hz=1e9, input_w=1, load_ohm=1, temperature_c=87
    )
    assert float(bench.circuit.elements[1].rest) == pytest.approx(10 * 1.05)
