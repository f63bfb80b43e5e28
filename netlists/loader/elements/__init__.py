"""Element lines as LTspice, PSpice, HSPICE, KiCad, xschem and vendors write them, as `Part`s.

Only the forms read here reach ngspice. Any other is refused by name.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from netlists.errors import InputError
from netlists.loader import behavioural
from netlists.loader.definitions import Guard as Guard
from netlists.loader.definitions import ModelFamily as ModelFamily
from netlists.loader.definitions import Subcircuit, positional
from netlists.loader.elements import by_frequency
from netlists.loader.elements.calls import call
from netlists.loader.elements.devices import NODES_BEFORE_MODEL, device
from netlists.loader.elements.line import Line
from netlists.loader.elements.passives import coupling, lossless_line, passive
from netlists.loader.elements.sources import b_source, controlled_source, independent_source
from netlists.loader.expressions import Expression as Expression
from netlists.loader.expressions import formula as formula
from netlists.loader.expressions import interpolation as interpolation
from netlists.loader.expressions import names as names
from netlists.loader.expressions import parse as parse
from netlists.loader.expressions import signals as signals
from netlists.loader.expressions import substitute as substitute
from netlists.loader.expressions import total as total
from netlists.loader.models import CATALOGUE, KINDS_OF, UNJOINED, VERILOG_A
from netlists.loader.parts import VALUE as VALUE
from netlists.loader.parts import Part
from netlists.loader.parts import both as both
from netlists.loader.parts import in_parallel as in_parallel
from netlists.loader.parts import times as times
from netlists.loader.statements import Statement
from netlists.syntax import GROUP as GROUP
from netlists.syntax import assignment_pairs as assignment_pairs
from netlists.syntax import plain_name as plain_name

# Initial states are the solvers' to set, and the rest are noise, step control and AC analysis.
_INERT = CATALOGUE | {
    "ic", "icvds", "icvgs", "icvbe", "icvce", "ac", "noisy", "noise", "bv_max", "tripdv", "tripdt",
    "window", "nfft", "mtol",
}  # fmt: skip
_READERS: dict[str, Callable[[Line], Iterator[Part] | list[Part]]] = {
    **dict.fromkeys("rcl", passive),
    **dict.fromkeys("vi", independent_source),
    **dict.fromkeys("efgh", controlled_source),
    **dict.fromkeys(NODES_BEFORE_MODEL, device),
    "b": b_source,
    "k": coupling,
    "t": lossless_line,
    "x": call,
}


def parts_of(subcircuit: Subcircuit) -> list[Part]:
    """Its elements. One that cannot be read is a part with a `fault`."""
    if subcircuit.parts is not None:
        return subcircuit.parts
    parts = []
    for guard, statement in subcircuit.lines:
        try:
            with statement.blamed():
                read = _read(statement, subcircuit)
        except InputError as error:
            read = [Part(statement, statement.keyword, fault=error)]
        parts += [part.only_if(subcircuit.condition(guard)) for part in read]
    subcircuit.parts = behavioural.with_ammeters(by_frequency.with_own_currents(parts, subcircuit))
    return subcircuit.parts


def _read(statement: Statement, owner: Subcircuit) -> list[Part]:
    keyword = statement.keyword
    if keyword == ".encrypted":
        raise InputError("this model is encrypted, so ngspice cannot read it; ask for a plain one")
    if keyword[0] == ".":
        raise InputError(f"{keyword[:20]} is not supported in a circuit")
    if re.match(r"\w+=", statement.text):
        raise InputError(UNJOINED[1:-1])
    if odd := re.search(r"[`\x00-\x1f]", statement.text):
        raise InputError(f"the character {odd[0]!r} has no meaning in a netlist")
    if keyword[0] == "n" and len(words := positional(statement)) > 2:
        raise InputError(f"{words[0].upper()} ({words[-1]}) {VERILOG_A}")
    line = Line(_as_its_definition(statement, owner), owner)
    if line.kind not in _READERS or not line.words:
        raise InputError(f"`{statement.text[:40]}` is not an element that can be simulated here")
    reader = by_frequency.touchstone if by_frequency.is_touchstone(line) else _READERS[line.kind]
    parts = list(reader(line))
    inert = _INERT | ({"v", "type"} if line.kind in "rcl" else set())
    inert |= {"rel", "abs"} if line.kind == "t" else set()  # On a source, ABS rectifies.
    if unknown := [key for key in line.given if key not in inert]:
        raise InputError(f"{line.label} has no parameter `{unknown[0]}` that ngspice would act on")
    return parts


def _as_its_definition(statement: Statement, owner: Subcircuit) -> Statement:
    """A device line that names a subcircuit as a call, and the reverse.

    Magic writes a diode either way, and sky130's two libraries define it in different ways.
    """
    kind, name = statement.keyword[0], ["", *positional(statement)][-1]
    if kind not in "xdrcmq" or bool(called := owner.find_subcircuit(name)) == (kind == "x"):
        return statement
    models = owner.find_model(name)
    if kind == "x" and models:
        own = models[0][1].cards[0].contents.kind
        letter = next(letter for letter, kinds in KINDS_OF.items() if own in kinds)
        return replace(statement, written=letter + statement.text)
    if called and not models and len(positional(statement)) == len(called[0][1].ports) + 2:
        has_perimeter = "perim" in called[0][1].parameters
        text = statement.text.replace(" pj=", " perim=") if has_perimeter else statement.text
        return replace(statement, written=f"x{text}")
    return statement
