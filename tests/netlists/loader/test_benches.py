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
PAIR = "Cs b c 10p\nX1 0 out c pair\n.subckt pair 1 2 3\nD1 1 3 sms\nD2 3 2 sms\n.ends"
GATE = "Cg c fg 1p\nM1 c fg out 0 nm\n.model nm nmos"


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
        ("V1 s 0 dc=0 ac=1 sin(0 0.2 900meg)\nR1 s rf 50", 50, 1e-4),
        ("V1 rf 0 Rser=25 SIN=(0 0.2 900meg)", 25, 2e-4),
        ("V1 rf 0 dc 0 ac 1 sin(0 0.2 900meg) portnum 1 z0 25", 25, 2e-4),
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


def test_the_sources_resistor_may_lie_behind_its_reactance(load, output_v):
    wave, rest = "V1 s 0 SIN(0 0.2 900Meg)", (MATCH, PUMP, LOAD)
    behind = load(wave, "La s t 2n\nCa t u 90p\nRa u rf 20", *rest)
    beside = load(wave, "Ra s t 20\nLa t u 2n\nCa u rf 90p", *rest)
    assert (behind.bench.source_ohm, behind.bench.input_w) == (20, beside.bench.input_w)
    assert output_v(behind.circuit()) == pytest.approx(output_v(beside.circuit()), rel=2e-4)
    assert "the bench adds its own" in load(wave, "Cx s 0 1p\nLa s rf 2n", *rest).bench.parts


def test_sources_that_only_measure_are_left_out(load):
    plain = SOURCE, MATCH, PUMP, LOAD
    powers = "B1 p 0 V=v(out)*i(RL)\nB2 q 0 V=-v(s)*i(V1)\nR8 q qm 1k\nC8 qm 0 1n"
    deck = load(*plain, powers, "E3 eta 0 value={v(p)/v(qm)}", "B4 joules 0 V=idt(v(p))")
    assert deck.circuit() == load(*plain).circuit() and deck.bench.source_ohm == 50
    assert all(name in deck.bench.parts for name in ("B1", "B2", "C8", "E3", "B4"))
    for user in ("G1 out 0 half 0 1u", "B5 out 0 I=1u*v(half)", "D5 half c sms"):
        used = load(*plain, "B1 half 0 V=v(out)/2", user).circuit()
        assert "b.x1.b1" in [element.name for element in used.elements]


def test_what_is_put_after_the_end_is_left_out(load):
    circuit = load(SOURCE, MATCH, PUMP, LOAD, ".end", "C9 b 0 5p", "Old values: 3p").circuit()
    assert circuit == load(SOURCE, MATCH, PUMP, LOAD).circuit()
    assert "line 13: this comes after .end, and is left out" in circuit.warnings[-1]


def test_a_change_that_does_not_reach_the_circuit_is_warned_of(load):
    tuned = SOURCE.replace("900Meg", "{f}"), MATCH.replace("51.5n", "{46/f}"), ".param f=900meg"
    assert (
        "`f` is changed in the rectifier alone"
        in load(*tuned, PUMP, LOAD).circuit({"f": 1e9}).warnings[0]
    )
    altered = load(SOURCE, MATCH, PUMP, LOAD, ".control", "alter lm 9n", "set temp=85", ".endc")
    assert ["line 13: this command" in text for text in altered.circuit().warnings] == [True]


def test_an_editors_own_library_and_analyses_are_not_needed(load):
    plain = SOURCE, MATCH, PUMP, LOAD, ".ic v(out)=1"
    assert load(*plain, '.lib "nom.lib"', ".fft v(out)").circuit() == load(*plain).circuit()
    assert load(*plain, ".option temp 85").bench.temperature_c == 85


def test_a_stepped_source_or_load_has_no_default(load):
    deck = load(SOURCE.replace("0.2", "{a}"), MATCH, PUMP, "RL out 0 {r}", ".step param a 1 2 1")
    assert (deck.bench.input_w, deck.bench.load_ohm, deck.bench.frequency_hz) == (None, None, 9e8)


def test_the_load_is_found_beside_a_capacitor_with_a_series_resistance(load):
    pump = PUMP.replace("out 0 10p", "out 0 10p Rser=0.1").replace(" out ", " n004 ")
    assert load(SOURCE, MATCH, pump, "R7 n004 0 2k").bench.load_ohm == 2e3


def test_a_subcircuit_takes_no_power_from_a_source_that_it_does_not_use(load):
    inside = ".subckt r rf out gnd", MATCH, PUMP, ".ends"
    deck = load(SOURCE.replace("rf 50", "rf 300"), "X1 rf out 0 r", LOAD, *inside)
    assert (deck.bench.input_w, deck.bench.source_ohm, deck.bench.load_ohm) == (None, None, 1e4)
    assert "300 ohm" in deck.warnings[0]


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
    assert found_v == pytest.approx([found_v[0]] * len(decks), rel=2e-4)
    assert found_v[0] == pytest.approx(0.08315, rel=2e-3)  # A plain transient of 400 ns.


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        ((BRIDGE,), {"ports": ["in", "op", "on"]}, "four ports, as in --ports in,0,op,on"),
        ((".subckt r in op on", BRIDGE, ".ends"), {}, "four ports"),
        ((".subckt r rf out vdd gnd", MATCH, PUMP, ".ends"), {}, r"order rf\+, rf-"),
        ((MATCH, PAIR), {}, "a circuit around PAIR"),
        ((SOURCE, MATCH, PAIR), {}, "V1 is your own source, and no resistor"),
        ((SOURCE.replace("Meg", "MHz"), MATCH, PUMP, LOAD), {}, "900MHZ is millihertz"),
        ((SOURCE.replace(")", ") AC 1 pwr 1m"), MATCH, PUMP, LOAD), {}, "line 2: .*stray"),
        ((SOURCE, MATCH, PUMP, LOAD + " Cpar=1n"), {}, "RL must be a plain resistor"),
        ((SOURCE + " Lser=1n", MATCH, PUMP, LOAD), {}, "RS must be a plain resistor"),
        ((SOURCE, MATCH, PUMP, LOAD, "G1 out 0 c 0 1u abs=1"), {}, "no parameter `abs`"),
        ((SOURCE, MATCH, PUMP, LOAD, ".param a=1\n.end\n.param a=2"), {}, "again after .end"),
        ((SOURCE, MATCH, PUMP, LOAD, GATE, ".ic v(fg)=0.4"), {}, "floating gate `fg`"),
        ((SOURCE, MATCH, PUMP, LOAD, GATE.replace("1p", "1p ic=-.4")), {}, "floating gate `fg`"),
        ((".subckt r rf out 0", MATCH, PUMP, "V2 c b ac=1 sin(0 1 1k)\n.ends"), {}, "in time"),
        ((SOURCE, MATCH, PUMP, f"{LOAD} tc1=0.01"), {}, "must be a plain resistor"),
        ((SOURCE, MATCH, PUMP.replace("D1 0", "D1 ground"), LOAD), {}, "`ground` is a global"),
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
