import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import netlists
from netlists import variation
from netlists.circuit import OUT, RF, Circuit, Element, Model
from netlists.spice import session
from netlists.syntax import number
from netlists.variation import Deviation, Spread


def drawn_a(circuit, volts):
    cards = [*circuit.cards, f"vtest {RF} 0 {volts}"]
    return -session.run(cards, ["op"])[1].vectors["vtest#branch"][0]


def transistor(kind, card):
    element = Element("m1", (RF, RF, "0", "0"), "card l=1e-5 w=1e-5")
    return Circuit(name="one", elements=(element,), models=(Model("card", kind, card),))


CARDS = [
    "level=1 vto={v} kp=1e-4",
    "level=1 vto={v}",
    "level=3 vto={v} tox=1e-8",
    *(f"level=49 version={version} vth0={{v}} u0=0.03 tox=1e-8" for version in (3.1, 3.2, 3.3)),
    *(f"level=54 version={version} vth0={{v}} toxe=1e-8" for version in (4.5, 4.6, 4.7, 4.8)),
]


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize(("kind", "sign"), [("nmos", 1), ("pmos", -1)])
def test_a_fast_transistor_acts_as_a_lower_threshold_and_a_higher_mobility(card, kind, sign):
    circuit, fast = transistor(kind, card.format(v=0.5 * sign)), Deviation(process={kind: 3})
    lowered = variation.vary(circuit, Spread(threshold_v=0.05, mobility=0), fast)
    by_card = transistor(kind, card.format(v=0.45 * sign))
    nominal_a = drawn_a(circuit, sign)
    assert drawn_a(lowered, sign) / nominal_a > 1.1
    assert drawn_a(lowered, sign) == pytest.approx(drawn_a(by_card, sign), rel=2e-3)
    # A long channel's current is nearly proportional to its mobility.
    quicker = variation.vary(circuit, Spread(threshold_v=0, mobility=0.1), fast)
    assert drawn_a(quicker, sign) / nominal_a == pytest.approx(1.1, abs=0.01)
    other = Deviation(process={"pmos" if kind == "nmos" else "nmos": 3})
    assert variation.vary(circuit, Spread(), other) == circuit


def test_a_shift_adds_to_the_one_that_a_deck_has():
    circuit = transistor("nmos", "level=54")
    element = Element("m1", circuit.elements[0].nodes, "card delvt0=0.01 mulu0=2")
    circuit = Circuit(name="one", elements=(element,), models=circuit.models)
    slow = variation.vary(circuit, Spread(), Deviation(process={"nmos": -3}))
    assert slow.elements[0].rest == "card delvt0=0.04 mulu0=1.8"


def test_a_model_that_cannot_be_shifted_is_refused():
    with pytest.raises(ValueError, match=r"CARD \(level 44\) cannot be shifted"):
        variation.vary(transistor("nmos", "level=44"), Spread(), Deviation(process={"nmos": 1}))


def test_a_diode_follows_the_shockley_law_with_its_shifted_parameters():
    diode = Model("card", "d", "js=1e-6 rs=50 cj0=1e-13")
    circuit = Circuit(name="one", elements=(Element("d1", (RF, "0"), "card"),), models=(diode,))
    process = {"diode_is": 3, "diode_rs": -3, "diode_cjo": 1.5}
    varied = variation.vary(circuit, Spread(), Deviation(process=process))
    current_a = drawn_a(varied, 0.4)
    assert 0.025865 * np.log1p(current_a / 1.3e-6) + 40 * current_a == pytest.approx(0.4, rel=1e-3)
    assert number(varied.models[0].parameters["cj0"]) == pytest.approx(1.075e-13, abs=0)


@pytest.mark.parametrize("rest", ["1000", "r=1000", "sheet l=1e-5 w=1e-6", "2000 m=2"])
def test_a_resistor_scales_however_its_value_is_given(rest):
    elements = (Element("r1", (RF, "0"), rest), Element("r2", (OUT, "0"), "1"))
    circuit = Circuit(name="one", elements=elements, models=(Model("sheet", "r", "rsh=100"),))
    varied = variation.vary(circuit, Spread(resistor=0.1), Deviation(components={"r1": 3}))
    assert drawn_a(varied, 1) == pytest.approx(1 / 1100)


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_drawn_values_stay_within_their_tolerance_and_ignore_other_spreads(cases, seed):
    circuit = netlists.load_circuit(cases / "rectifiers/doubler_lmatch.cir")
    spread, limits = Spread(), {"l": 0.02, "c": 0.05, "r": 0.05}
    deviation = variation.draw(circuit, spread, np.random.default_rng(seed))
    for before, after in zip(
        circuit.elements, variation.vary(circuit, spread, deviation).elements, strict=True
    ):
        if before.kind in limits:
            assert (
                0 < abs(number(after.rest) / number(before.rest) - 1) < limits[before.kind] + 1e-9
            )
    fewer = variation.draw(circuit, Spread(inductor=0, diode_is=0), np.random.default_rng(seed))
    assert fewer.components.items() < deviation.components.items()
    assert fewer.process.items() < deviation.process.items()
