"""Ways of writing one circuit that must not change it, and formulas against ngspice and Python."""

import dataclasses
import math

import numpy as np
import pytest

import netlists
from netlists.crosscheck import FlatteningError, check_flattening
from netlists.loader import expressions, flatten
from netlists.spice import session

MODEL = ".model sms D(IS=5e-6 RS=20 N=1.05 CJO=0.14p VJ=0.34 M=0.4)"
PLAIN = [
    ("l", "rf", "a", 51.5e-9), ("r", "a", "b", 3.64), ("c", "b", "ref", 0.358e-12),
    ("c", "b", "c", 10e-12), ("d", "ref", "c", 1.0), ("d", "c", "out", 1.0),
    ("c", "out", "ref", 10e-12), ("g", "out", "ref", 1e-6), ("b", "c", "ref", 2e-6),
]  # fmt: skip
ODD_NAMES = ["gnd", "vdd", "0x", "00", "1e3", "time", "temper", "sms", "n+", "a.b", "value", "on"]
PARAMETERS = ["w", "l", "r", "c", "e", "k", "min", "area", "is"]


def card(name, kind, plus, minus, value):
    forms = {
        "d": f"sms area={value}", "g": f"{plus} {minus} {value}",
        "b": f"i=v({plus},{minus})*{value}",
    }  # fmt: skip
    return f"{kind}{name} {plus} {minus} {forms.get(kind, value)}"


def disguised(rng):
    """The circuit, with each part wrapped, split by `m=` and given by parameters, at random."""
    definitions = []

    def wrapped(kind, plus, minus, value, depth):
        """One line for a part whose value is the formula `value`."""
        name = len(definitions)
        definitions.append("")
        if not depth:
            return card(name, kind, plus, minus, f"{{{value}}}")
        pins, (own, local) = rng.choice(ODD_NAMES, 2, False), rng.choice(PARAMETERS, 2, False)
        count, factor = rng.choice([1, 2, 3, 0.5]), rng.integers(2, 9)
        each = f"{own}*{count}" if kind in "rl" else f"{own}/{count}"
        definitions[name] = "\n".join(
            [
                f".subckt s{name} {pins[0]} {pins[1]} {own}=77",
                f".param {local}={{{factor}*{each}}}",
                wrapped(kind, *pins, f"{local}/{factor}", depth - 1),
                ".ends",
            ]
        )
        return f"x{name} {plus} {minus} s{name} {own}={{{value}}}" + f" m={count}" * int(count != 1)

    inner = rng.choice([name for name in ODD_NAMES if name != "gnd"], 5, False)
    nodes = dict(zip(["a", "b", "c", "rf", "out"], inner, strict=True)) | {"ref": "gnd"}
    body = [
        wrapped(kind, nodes[plus], nodes[minus], f"top{i}", rng.integers(4))
        for i, (kind, plus, minus, _) in enumerate(PLAIN)
    ]
    lines = [f".subckt rect {nodes['rf']} {nodes['out']} gnd", *body, ".ends", *definitions, MODEL]
    lines += [f".param top{i}={part[3]}" for i, part in enumerate(PLAIN)]
    lines += [f".param {name}=1234" for name in PARAMETERS]
    return "\n".join(["* disguised", *lines]), [nodes["rf"], nodes["out"], "gnd"]


@pytest.fixture(scope="module")
def plain_v(tmp_path_factory, output_v):
    path = tmp_path_factory.mktemp("plain") / "plain.cir"
    cards = [card(i, *part) for i, part in enumerate(PLAIN)]
    path.write_text("\n".join(["*", ".subckt rect rf out ref", *cards, ".ends", MODEL]))
    return output_v(netlists.load_circuit(path))


@pytest.mark.parametrize("seed", range(12))
def test_wrapping_splitting_and_renaming_change_nothing(seed, save, output_v, plain_v):
    text, ports = disguised(np.random.default_rng(seed))
    deck = netlists.load_deck(save(text), subckt="rect", ports=ports)
    assert output_v(deck.circuit()) == pytest.approx(plain_v, rel=2e-4)
    again = netlists.load_deck(save(deck.text({})), subckt="rect")
    assert output_v(again.circuit()) == pytest.approx(plain_v, rel=2e-4)


def test_the_check_sees_a_fault_in_any_element(save):
    text, ports = disguised(np.random.default_rng(1))
    circuit = netlists.load_circuit(save(text), subckt="rect", ports=ports)
    assert len(circuit.elements) == len(PLAIN)
    for element in circuit.elements:
        twice = dataclasses.replace(element, name=f"{element.name}_again")
        faulty = dataclasses.replace(circuit, elements=(*circuit.elements, twice))
        origin = dataclasses.replace(circuit.origin, netlist=faulty.netlist_digest)
        faulty = dataclasses.replace(faulty, origin=origin)
        bench = netlists.Bench(circuit=faulty, frequency_hz=9e8, input_w=1e-4, load_ohm=1e4)
        with pytest.raises(FlatteningError, match="off in its"):
            check_flattening(bench)


def test_a_sweep_stops_at_a_fault_in_flattening(cases, monkeypatch):
    import cosim

    monkeypatch.setattr(flatten, "among_copies", lambda part, count: part)
    with pytest.raises(FlatteningError):
        cosim.harvest(
            cases / "as-written" / "nested_m.cir",
            frequency_hz=9e8,
            input_dbm="-20:-5:1",
            load_ohm=1e4,
            cache=False,
        )


def random_formula(rng, depth):
    """The same formula for SPICE and for Python, whose own parser then gives its value."""
    if not depth:
        return (rng.choice(["x", "y", "2", "0.5", "3"]),) * 2
    (a, pa), (b, pb), (c, pc) = (random_formula(rng, rng.integers(depth)) for _ in range(3))
    forms = [
        *((f"{a}{sign}{b}", f"{pa}{sign}{pb}") for sign in "+-*"),
        (f"({a})/(1+abs({b}))", f"({pa})/(1+abs({pb}))"),
        (f"(-({a})**2)", f"(-({pa})**2)"),
        (f"({a})**3", f"({pa})**3"),
        (f"(({a})>({b})+0.01?{c}:{a})", f"(({pc}) if ({pa})>({pb})+0.01 else ({pa}))"),
        (f"int({a}+0.01)", f"math.trunc({pa}+0.01)"),
        (f"limit({a},{b},{c})", f"sorted([{pa},{pb},{pc}])[1]"),
        (f"uramp({a})", f"max({pa},0)"),
        (f"pwrs({a},1.5)", f"math.copysign(abs({pa})**1.5,{pa})"),
        (f"atan2({a},0.1+abs({b}))", f"math.atan2({pa},0.1+abs({pb}))"),
        (f"table({a},-1,2,0,1,3,7)", f"np.interp({pa},[-1,0,3],[2,1,7])"),
        (f"tanh({a})*log(1+abs({b}))", f"math.tanh({pa})*math.log(1+abs({pb}))"),
    ]
    return forms[rng.integers(len(forms))]


def test_formulas_agree_with_python_and_with_ngspice_in_both_its_evaluators():
    rng, values = np.random.default_rng(0), {"x": -1.3, "y": 0.7}
    cards, expected = [".param x=-1.3 y=0.7", "vx x 0 -1.3", "vy y 0 0.7"], []
    for i in range(150):
        text, python = random_formula(rng, 3)
        expected.append(eval(python, {"math": math, "np": np, **values}))
        tree = expressions.parse(text, expressions.Reading("ltspice"))
        assert expressions.simplify(tree, values.get, print) == pytest.approx(expected[-1])
        of_nodes = expressions.simplify(tree, lambda name: ("v", name, "0"), print)
        cards += [f"v{i} p{i} 0 {{{expressions.write(tree)}}}"]
        cards += [f"b{i} b{i} 0 v={expressions.write(of_nodes, behavioural=True)}"]
    found = session.analyse([*cards, ".options reltol=1e-9"], "op")
    for prefix in "pb":
        got = [found[f"{prefix}{i}"][0] for i in range(150)]
        assert got == pytest.approx(expected, rel=1e-6, abs=1e-8)
