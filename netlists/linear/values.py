"""The one number that describes a linear element, at a temperature."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netlists.circuit import GROUND, Circuit, Element
from netlists.errors import InputError
from netlists.spice import session
from netlists.syntax import number, split_assignments


@functools.lru_cache(4096)
def _plain(kind: str, rest: str) -> float | None:
    """The value of an element that is given as a number, with at most a multiplier."""
    head, given = split_assignments(rest)
    words = head.split()
    try:
        value, count = number(words[-1]), number(given.get("m", "1"))
    except (InputError, IndexError):
        return None
    if given.keys() - {"m", "ic"} or (kind in "rcleg" and len(words) > 1):
        return None
    if kind in "vi" and words[:-1] not in ([], ["dc"]):
        return None
    if kind == "r":
        return count / value if value else None
    return value / count if kind == "l" else value * count if kind in "cgfi" else value


@functools.lru_cache(64)
def _measured(
    elements: tuple[Element, ...], definitions: tuple[str, ...], temperature_c: float
) -> dict[Element, float]:
    """From ngspice, for elements with a model or a temperature law. Each is set on its own."""
    cards = [*definitions, f".options temp={temperature_c:.15g}"]
    for i, element in enumerate(elements):
        nodes = (f"n{i}", GROUND, f"n{i}", GROUND)[: len(element.nodes)]
        drive = f"ibench_{i} 0 n{i} 0 ac 1" if element.kind in "lv" else f"vbench_{i} n{i} 0 1 ac 1"
        cards += [replace(element, nodes=nodes).card, drive]
    _, still, moving = session.run(cards, ["op", f"ac lin 1 {0.5 / np.pi} {0.5 / np.pi}"])
    values = {}
    for i, element in enumerate(elements):
        name, sign = (f"n{i}", 1) if element.kind in "lv" else (f"vbench_{i}#branch", -1)
        found = moving.vectors[name].imag if element.kind in "lc" else still.vectors[name].real
        values[element] = sign * float(found[0])
    return values


def element_values(
    circuit: Circuit, elements: Sequence[Element], temperature_c: float
) -> list[float]:
    """Each element's conductance, capacitance, inductance, coupling, gain or DC value."""
    values = [_plain(element.kind, element.rest) for element in elements]
    others = tuple(e for e, value in zip(elements, values, strict=True) if value is None)
    models = (model.card for model in circuit.models if model.kind in ("r", "res", "c", "l"))
    measured = _measured(others, (*circuit.options, *models), temperature_c) if others else {}
    return [measured[e] if v is None else v for e, v in zip(elements, values, strict=True)]
