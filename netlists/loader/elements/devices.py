"""Diodes, transistors, switches and the other elements that need a model."""

import re
from collections.abc import Iterator
from dataclasses import replace

from netlists.errors import InputError
from netlists.loader import behavioural
from netlists.loader.definitions import ModelFamily
from netlists.loader.elements.line import Line, scaled, undefined, with_model
from netlists.loader.expressions import (
    Expression,
)
from netlists.loader.parts import Part, in_parallel, times

NODES_BEFORE_MODEL = {
    "d": (2,), "m": (4, 3, 5, 6, 7), "q": (4, 3), "j": (3,), "z": (3,), "s": (4,), "w": (3,),
    "o": (4,), "u": (3,), "y": (4,),
}  # fmt: skip


def device(line: Line) -> Iterator[Part]:
    kind, counts = line.kind, NODES_BEFORE_MODEL[line.kind]
    line.given = {key: re.sub(r" (off|on)$", "", text) for key, text in line.given.items()}
    words = line.words = [word.strip("[]") if kind == "q" else word for word in line.words]
    if "thermal" in words[3:] or any(text.endswith(" thermal") for text in line.given.values()):
        raise InputError(
            f"{line.label} has a thermal pin, and self-heating is not simulated; remove the pin "
            "and the word THERMAL"
        )
    if len(words) <= min(counts):
        raise InputError(f"{line.label} needs {counts[0]} nodes and a model")
    count = next((n for n in counts if n < len(words) and line.owner.find_model(words[n])), None)
    if count is None:
        name = words[-1] if kind in "mq" else words[counts[0]]
        visible = [name for level in line.owner.outwards() if level.parent for name in level.models]
        raise undefined(line, "model", name, visible + line.owner.settings.model_names)
    flags = tuple(word for word in words[count + 1 :] if word in ("on", "off") and kind in "sw")
    if extra := [word for word in words[count + 1 :] if word not in ("on", "off")]:
        if extra[1:] or kind not in "dqjz" or "area" in line.given:
            raise InputError(f"{line.label} has a stray `{extra[-1]}` after its model")
        line.given["area"] = extra[0]

    def read(family: ModelFamily, card: dict[str, Expression]) -> Iterator[Part]:
        part = replace(line.part(count), model=family, flags=flags)
        part = in_parallel(part, line.take("m").get("m", 1.0))
        if kind == "m":
            part = _mosfet(line, part, card)
        elif kind == "q" and count == 3:
            part = replace(part, nodes=(*part.nodes, "0"))
        elif kind == "w":
            part = replace(part, nodes=part.nodes[:2], senses=part.nodes[2:])
        elif kind == "d" and card.get("level") == 3:
            part = _geometric_diode(line, part, card)
        if "isr" not in family.cards[0].contents.for_parts:
            yield part
            return
        tnom_c = line.owner.settings.options.get("tnom", 27.0)
        yield from behavioural.recombination(part, line.borrowed(card, family.owner), tnom_c)

    yield from with_model(line, words[count], read)


def _geometric_diode(line: Line, part: Part, card: dict[str, Expression]) -> Part:
    """A level-3 diode, whose AREA and PJ take `.options scale` in ngspice 39 and not in later ones.

    sky130 has both conventions. They lie 1e12 apart, so only one leaves a real capacitance.
    """
    assert part.model
    own = {key: card[key] for key in card.keys() & {"area", "pj", "cjo", "cjsw"}}
    own = line.borrowed(own, part.model.owner)
    has_sides = part.values.keys() >= {"l", "w"}
    given = {key: own[key] for key in ("area", "pj") if key in own and not has_sides} | part.values
    values = scaled(replace(part, values=given), line.owner).values
    for size, capacitance, least_f in [("area", "cjo", 1e-20), ("pj", "cjsw", 1e-18)]:
        if values.get(size) != given.get(size) and own.get(capacitance, 0) != 0:
            is_real = ">", times(values[size], own[capacitance]), least_f
            values[size] = "?", is_real, values[size], given[size]
    return replace(part, values=values)


def _mosfet(line: Line, part: Part, card: dict[str, Expression]) -> Part:
    assert part.model
    contents, nodes = part.model.cards[0].contents, part.nodes
    if contents.kind == "vdmos":  # LTspice gives it a body, tied to the source.
        if nodes[3:] not in ((), (nodes[2],)):
            raise InputError(f"{line.label} is a VDMOS, which has a drain, a gate and a source")
        return replace(part, nodes=nodes[:3])
    if len(nodes) != 4 and (len(nodes) < 4 or card.get("level", 1) in (1, 2, 3, 8, 14, 49, 54)):
        raise InputError(f"{line.label} needs a drain, a gate, a source and a body")
    part = scaled(part, line.owner)
    return replace(part, values=contents.for_parts | part.values)
