"""Calls of subcircuits: X lines."""

import re
from collections.abc import Iterator
from dataclasses import replace

from netlists.errors import InputError
from netlists.loader.definitions import positional
from netlists.loader.elements.by_frequency import MICROSTRIP, microstrip
from netlists.loader.elements.line import Line, for_each_branch, undefined
from netlists.loader.expressions import (
    Expression,
    substitute,
)
from netlists.loader.parts import Part
from netlists.syntax import GROUP, plain_name

# A schematic's symbol gives these to every device, whether or not its subcircuit takes them.
_LAYOUT_NOTES = {"mult", "mf", "vm"}


def call(line: Line) -> Iterator[Part]:
    *nodes, name = [word for word in positional(line.statement)[1:] if word != "/"] or [""]
    if not (found := line.owner.find_subcircuit(name)):
        if name not in MICROSTRIP:
            raise undefined(line, "subcircuit", name, line.owner.settings.subcircuit_names)
        yield microstrip(line, name, nodes)
        return

    def read(branch: int) -> list[Part]:
        called = found[branch][1]
        if len(nodes) != len(called.ports):
            raise InputError(
                f"{name.upper()} has {len(called.ports)} ports, but {len(nodes)} nodes are given"
            )
        texts, line.given = line.given, {}
        if unknown := texts.keys() - called.parameters.keys() - {"m"} - _LAYOUT_NOTES:
            raise InputError(f"{name.upper()} has no parameter `{min(unknown)}`")
        values = _arguments(line, {key: line.formula(text, "x") for key, text in texts.items()})
        for key in texts.keys() & _LAYOUT_NOTES - called.parameters.keys():
            if values.pop(key) not in (1, values.get("m")):  # xschem repeats M in them.
                raise InputError(f"{name.upper()} has no parameter `{key}`; for copies, give M")
        # ngspice drops an M that a subcircuit declares and never uses, as GF180's do.
        uses_m = "m" in called.parameters and any(
            re.search(
                r"(?<![\w.])m\b(?!=[^=])",
                text.partition("=")[2] + " ".join(re.findall(GROUP, text)),
            )
            for text in called.texts()
        )
        copies = 1.0 if uses_m else values.pop("m", 1.0)
        part = Part(line.statement, plain_name(line.label.lower()), tuple(map(plain_name, nodes)))
        return [replace(part, values=values, subcircuit=called, copies=copies)]

    owner = found[0][1].parent
    assert owner
    yield from for_each_branch(line, name, found, owner, read)


def _arguments(line: Line, values: dict[str, Expression]) -> dict[str, Expression]:
    """A call's values in its caller's terms. In ngspice one may use another, as in xschem."""
    simulator = "ngspice" if "int((nf+" in line.text else line.owner.settings.simulator

    def resolved(key: str, users: tuple[str, ...]) -> Expression:
        def leaf(name: Expression) -> Expression:
            if not isinstance(name, str) or name not in values or name in (key, *users):
                return name
            sibling = resolved(name, (key, *users))
            return sibling if simulator or sibling == name else ("sibling", sibling, name)

        return substitute(values[key], leaf)

    return values if simulator == "ltspice" else {key: resolved(key, ()) for key in values}
