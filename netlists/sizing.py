"""What a deck's parameters do to its circuit, and so which of them a design may choose."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from netlists.circuit import GROUND, OUT, RF, Circuit, Element, Model
from netlists.errors import InputError
from netlists.linear.parts import formula_form, immittance
from netlists.loader.deck import Deck
from netlists.syntax import number, split_assignments

LOAD = "load_ohm"
_DEVICES = "dmqjzb"
_LAYOUT = {"l", "w", "w1", "w2", "w3", "r", "ro", "angle", "z0", "td", "nl"}
"""What a board's designer draws, as against what the board is made of."""
_PARASITIC = re.compile(
    r"[lc]?_?(pkg|pack|pad|par(?!allel)|stray|lead|bond|wire|via|esl|esd|pin|self|j)|c_?coil"
    r"|f(req.*|_?0|c|rf)?$|omega|q|.*_(pkg|package|pad|par|parasitic|stray)\d*$"
)
_ANGULAR = ("w0", "w_0")
"""A frequency, unless it is a line's or a transistor's width."""
_LINE_MODELS = ("ltra", "txl")
# A formula is told for a coil or a capacitor at these frequencies, below any resonance.
_PROBES_HZ = np.array([2e6, 1e7])


def _changed(one: Circuit, other: Circuit) -> list[tuple[Element, Element]]:
    return [(a, b) for a, b in zip(one.elements, other.elements, strict=False) if a != b]


def _device_models(circuit: Circuit) -> list[Model]:
    return [model for model in circuit.models if model.kind not in _LINE_MODELS]


def changes_devices(deck: Deck, given: Mapping[str, float], change: Mapping[str, float]) -> bool:
    """Whether `change` reaches a model or a nonlinear device, and not just the linear network."""
    one, other = deck.circuit(given), deck.circuit({**given, **change})
    kinds = {element.kind for element, _ in _changed(one, other)}
    return _device_models(one) != _device_models(other) or not kinds.isdisjoint(_DEVICES)


def changes_tables(deck: Deck, given: Mapping[str, float], change: Mapping[str, float]) -> bool:
    """As `changes_devices`, but a device's multiplier `m=` needs no table of its own."""
    one, other = deck.circuit(given), deck.circuit({**given, **change})
    rests = [
        {re.sub(r"\bm=\S+", "", element.rest) for element in pair}
        for pair in _changed(one, other)
        if pair[0].kind in _DEVICES
    ]
    return _device_models(one) != _device_models(other) or any(len(pair) > 1 for pair in rests)


def _differing(pair: tuple[Element, Element] | tuple[Model, Model]) -> set[str]:
    """The names of the assignments in which two elements, or two models, differ."""
    one, other = (split_assignments(element.rest)[1] for element in pair)
    return {name for name in one if one[name] != other.get(name)}


def _line_changes(one: Circuit, other: Circuit) -> set[str]:
    lines = [p for p in _changed(one, other) if p[0].kind in "pty" and not formula_form(p[0])]
    cards = [p for p in zip(one.models, other.models, strict=False) if p[0].kind in _LINE_MODELS]
    keys = {key for pair in lines for key in _differing(pair)}
    keys |= {key if key in ("len", "length") else "rlgc" for p in cards for key in _differing(p)}
    return {"l" if key in ("len", "length") else key for key in keys}


def line_sizes(deck: Deck, given: Mapping[str, float], name: str) -> set[str]:
    """Which dimensions of printed, lossy or ideal lines `name` changes, such as `l` or `h`."""
    return _line_changes(deck.circuit(given), deck.circuit({**given, name: given[name] * 0.99}))


def _kind(element: Element) -> str:
    """Its letter, which is `r`, `l` or `c` for one whose value follows `hertz` too."""
    return form if (form := formula_form(element)) in ("r", "l", "c") else element.kind


def _part_value(pair: tuple[Element, Element], value: float) -> tuple[str, float] | None:
    """The kind and the unit of a part whose value is a parameter, which fell by 1 % from `value`.

    The part may also be twice or half the parameter, as in the two arms of a balanced match.
    """
    if formula_form(pair[0]):
        (before, is_admittance), (after, _) = (immittance(e, _PROBES_HZ) for e in pair)
        with np.errstate(all="ignore"):
            changes = np.array([before - after, 1 / before - 1 / after]).imag
        low, high = (changes / (2 * math.pi * _PROBES_HZ * 0.01 * value)).T
        units = np.where(np.isclose(low, high, rtol=0.01, atol=0), low, 0)
        options, slack = list(zip("cl" if is_admittance else "lc", units, strict=True)), 0.02
    elif pair[0].kind in "lcr":
        try:
            first, second = (number(part.rest.partition(" ")[0]) for part in pair)
        except InputError:
            return None
        if not math.isclose(second, 0.99 * first, rel_tol=1e-6):
            return None
        options, slack = [(pair[0].kind, first / value)], 1e-6
    else:
        return None
    for kind, unit in options:
        if 0 < unit < math.inf:
            decimal = 10.0 ** round(math.log10(unit))
            for plain in (decimal, decimal / 2, decimal * 2)[: 1 if kind == "r" else 3]:
                if math.isclose(unit, plain, rel_tol=slack):
                    return kind, plain
    return None


def part_values(
    deck: Deck, given: Mapping[str, float], names: Sequence[str]
) -> dict[str, tuple[str, float]]:
    """Those of `names` that are the value of an inductor, a capacitor or a resistor.

    Each comes with that kind's letter and its unit, such as 1e-9 where the part is `{l1*1n}`.
    """
    base, found = deck.circuit(given), dict[str, tuple[str, float]]()
    for name in names:
        changed = _changed(base, deck.circuit({**given, name: given[name] * 0.99}))
        if parts := [part for pair in changed if (part := _part_value(pair, given[name]))]:
            found[name] = min(parts, key=lambda part: (part[0], not f"{part[1]:e}".startswith("1")))
    return found


def sizes_lumped_part(deck: Deck, given: Mapping[str, float], name: str) -> bool:
    """Whether `name` changes a coil or a capacitor, and no line or device that it belongs to."""
    one, other = deck.circuit(given), deck.circuit({**given, name: given[name] * 0.99})
    kinds = {_kind(element) for element, _ in _changed(one, other)}
    return bool(kinds & set("lcp")) and kinds <= set("lcpr") and not _line_changes(one, other)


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
    A PDK's own figures are held too.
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
        changed, lines = _changed(base, other), _line_changes(base, other)
        devices = [_differing(pair) for pair in changed if pair[0].kind not in "pty"]
        if _device_models(other) != _device_models(base) or lines - _LAYOUT:
            continue
        if any(one & {"l", "nf"} for one in devices):
            continue
        # Of a formula's parameters, only a coil's or a capacitor's value is a choice.
        sized = [
            pair[0]
            for pair in changed
            if pair[0].kind in "lcm"
            or (formula_form(pair[0]) and _part_value(pair[::-1], value * 1.01))
        ]
        if not (sized or lines):
            continue
        is_width = any(key[0] == "w" for key in lines) or any(
            "w" in one or "m" in one for one in devices
        )
        is_packaged = not lines and all(_holder(e) in packages for e in sized)
        is_fact = is_packaged or name in deck.process_parameters
        if _PARASITIC.match(name) or (name in _ANGULAR and not is_width) or is_fact:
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
