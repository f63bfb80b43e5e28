"""What a deck's parameters do to its circuit, and so which of them a design may choose."""

import math
import re
from collections.abc import Mapping, Sequence

from netlists.circuit import GROUND, OUT, RF, Circuit, Element
from netlists.errors import InputError
from netlists.loader.deck import Deck
from netlists.syntax import number, split_assignments

LOAD = "load_ohm"
_DEVICES = "dmqjzb"
_LAYOUT = {"l", "w", "w1", "w2", "w3", "r", "ro", "angle", "z0", "td", "nl"}
"""What a board's designer draws, as against what the board is made of."""
_PARASITIC = re.compile(
    r"[lc]?_?(pkg|pack|pad|par(?!allel)|stray|lead|bond|wire|via|esl|esd|pin|self|j)|c_?coil"
    r"|f(req.*|_?0|c|rf)?$|omega|w_?0$|q|.*_(pkg|package|pad|par|parasitic|stray)\d*$"
)


def _changed(one: Circuit, other: Circuit) -> list[tuple[Element, Element]]:
    return [(a, b) for a, b in zip(one.elements, other.elements, strict=False) if a != b]


def changes_devices(deck: Deck, given: Mapping[str, float], change: Mapping[str, float]) -> bool:
    """Whether `change` reaches a model or a nonlinear device, and not just the linear network."""
    one, other = deck.circuit(given), deck.circuit({**given, **change})
    return one.models != other.models or any(e.kind in _DEVICES for e, _ in _changed(one, other))


def changes_tables(deck: Deck, given: Mapping[str, float], change: Mapping[str, float]) -> bool:
    """As `changes_devices`, but a device's multiplier `m=` needs no table of its own."""
    one, other = deck.circuit(given), deck.circuit({**given, **change})
    rests = [
        {re.sub(r"\bm=\S+", "", element.rest) for element in pair}
        for pair in _changed(one, other)
        if pair[0].kind in _DEVICES
    ]
    return one.models != other.models or any(len(pair) > 1 for pair in rests)


def _differing(pair: tuple[Element, Element]) -> set[str]:
    """The names of the assignments in which two elements differ."""
    one, other = (split_assignments(element.rest)[1] for element in pair)
    return {name for name in one if one[name] != other.get(name)}


def line_sizes(deck: Deck, given: Mapping[str, float], name: str) -> set[str]:
    """Which dimensions of printed or ideal lines `name` changes, such as `l`, `w` or `h`."""
    changed = _changed(deck.circuit(given), deck.circuit({**given, name: given[name] * 0.99}))
    return {size for pair in changed if pair[0].kind in "pt" for size in _differing(pair)}


def part_values(
    deck: Deck, given: Mapping[str, float], names: Sequence[str]
) -> dict[str, tuple[str, float]]:
    """Those of `names` that are the value of an inductor, a capacitor or a resistor.

    Each comes with that kind's letter and its unit, such as 1e-9 where the part is `{l1*1n}`.
    """
    base, found = deck.circuit(given), dict[str, tuple[str, float]]()
    for name in names:
        other = deck.circuit({**given, name: given[name] * 0.99})
        for pair in sorted(_changed(base, other), key=lambda pair: pair[0].kind):
            if pair[0].kind in "lcr":
                try:
                    before, after = (number(part.rest.partition(" ")[0]) for part in pair)
                except InputError:
                    continue
                unit = before / given[name]
                is_decimal = unit > 0 and abs(math.log10(unit) - round(math.log10(unit))) < 1e-6
                if is_decimal and math.isclose(after, 0.99 * before, rel_tol=1e-6):
                    found.setdefault(name, (pair[0].kind, unit))
    return found


def literal_values(deck: Deck) -> dict[str, float]:
    """The deck's parameters that are plain numbers and not formulas."""
    texts = {name: text.strip("{}") for name, text in deck.parameters.items()}
    return {
        n: float(text) for n, text in texts.items() if re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", text)
    }


def free_parameters(deck: Deck, given: Mapping[str, float]) -> tuple[dict[str, float], list[str]]:
    """The parameters that size an inductor, a capacitor, a line or a transistor; and those held.

    One that changes only resistors or models, such as a Q, is a fact about the parts and not a
    choice. So is a parasitic, which is held: it is named as one, or is in a diode's package.
    """
    base = deck.circuit(given)
    packages = _packages(base)
    sizes, held = {}, []
    for name, value in literal_values(deck).items():
        if value <= 0 or name in given:
            continue
        try:
            other = deck.circuit({**given, name: value * 1.01})
        except InputError:  # A count, on which the circuit's wiring depends.
            continue
        changed = _changed(base, other)
        lines = [_differing(pair) for pair in changed if pair[0].kind in "pt"]
        devices = [_differing(pair) for pair in changed if pair[0].kind not in "pt"]
        if other.models != base.models or any(one & {"l", "nf"} for one in devices):
            continue
        if any(one - _LAYOUT for one in lines):
            continue
        if not (sized := [e for e, _ in changed if e.kind in "lcmpt"]):
            continue
        if _PARASITIC.match(name) or all(_holder(e) in packages for e in sized):
            held.append(name)
        else:
            sizes[name] = value
    return sizes, held


def _holder(element: Element) -> str:
    """The subcircuit that holds an element; empty for the rectifier's own."""
    return element.label.rpartition(".")[0]


def _packages(circuit: Circuit) -> set[str]:
    """The subcircuits of one diode that meet the rest of the circuit at only two nodes."""
    found = set()
    for holder in {_holder(e) for e in circuit.elements if e.kind == "d"} - {""}:
        inside = [e for e in circuit.elements if _holder(e) == holder]
        outside = {n for e in circuit.elements if _holder(e) != holder for n in e.nodes}
        pins = {n for e in inside for n in e.nodes} & (outside | {RF, OUT, GROUND})
        if len(pins) == 2 and sum(e.kind == "d" for e in inside) == 1:
            found.add(holder)
    return found
