"""Diodes with their series resistance drawn out, so that a run can set the junction's voltage.

ngspice starts a junction at the voltage across the whole diode. Under a large current that is far
too much, and with a transit time the charge that goes with it is astronomical.
"""

import functools
from dataclasses import replace

from netlists.circuit import GROUND, Circuit, Element
from netlists.spice import session
from netlists.syntax import number

_TEST_A = 1.0


@functools.lru_cache(256)
def _series_ohm(rest: str, definitions: tuple[str, ...], temperature_c: float) -> float:
    cards = [*definitions, Element("d1", ("a", GROUND), rest).card, f"i1 0 a {_TEST_A}"]
    cards += [f".options temp={temperature_c:.15g} reltol=1e-9", ".save all @d1[vd]"]
    found = session.analyse(cards, "op", ["a", "@d1[vd]"])
    return float(found["a"][0] - found["@d1[vd]"][0]) / _TEST_A


def with_junction_nodes(circuit: Circuit, temperature_c: float) -> Circuit:
    """The same circuit, with a node at the junction of each diode that stores charge in transit."""
    elements, bare = [], {}
    for element in circuit.elements:
        model = circuit.models_of(element)[0] if element.kind == "d" else None
        if model and all(number(model.parameters.get(name, "0")) for name in ("tt", "rs")):
            ohm = _series_ohm(element.rest, (*circuit.options, model.card), temperature_c)
            name, inner = f"bench_{model.name}", f"bench_{element.name}"
            bare[name] = replace(model, name=name, rest=f"{model.rest} rs=0")
            elements.append(Element(f"r{inner}", (element.nodes[0], inner), f"{ohm:.12g}"))
            element = Element(element.name, (inner, *element.nodes[1:]), f"bench_{element.rest}")
        elements.append(element)
    return replace(circuit, elements=tuple(elements), models=(*circuit.models, *bare.values()))
