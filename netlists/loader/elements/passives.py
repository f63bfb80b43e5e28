"""Resistors, capacitors, inductors, couplings and lossless lines, with LTspice's parasitics."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from netlists.errors import InputError
from netlists.loader import behavioural
from netlists.loader.definitions import ModelFamily
from netlists.loader.elements.line import Line, scaled, undefined, with_model
from netlists.loader.expressions import (
    Expression,
    formula,
    signals,
    substitute,
)
from netlists.loader.parts import VALUE, Part, in_parallel, times
from netlists.syntax import GROUP, plain_name

_PARASITICS = ("rser", "lser", "rlshunt", "rpar", "cpar")


def heated(line: Line, part: Part, value: Expression, card: dict[str, Expression]) -> Expression:
    """`value` with the temperature coefficients of the part, or else of its model."""
    known: dict[str, Expression] = {"tc1": 0.0, "tc2": 0.0, "tce": 0.0, "scale": 1.0}
    known["tnom"] = line.owner.settings.options.get("tnom", 27.0)
    if part.model:
        known |= line.borrowed({key: card[key] for key in card.keys() & known}, part.model.owner)
    known |= part.values | {"heat": behavioural.own_temperature_c(part)}
    value = times(value, known["scale"])
    if known["tc1"] == known["tc2"] == known["tce"] == 0:
        return value
    law = "1.01**(tce*(heat-tnom))" if known["tce"] else "1+(tc1+tc2*(heat-tnom))*(heat-tnom)"
    return "*", value, formula(law, list(known), *known.values())


def passive(line: Line) -> Iterator[Part]:
    what, kind = "two nodes and a value", line.kind
    if len(line.words) < 2:
        raise InputError(f"{line.label} needs {what}")
    rest = re.findall(rf"(?:{GROUP}|\S)+", line.after(2))
    models = [word for word in rest[:1] + rest[-1:] if line.owner.find_model(word)]
    if (
        not models
        and len(rest) == 2
        and re.fullmatch(r"[a-z]\w{2,}", rest[0])
        and rest[1][0] not in "+-*/"
    ):
        raise undefined(line, "model", rest[0], line.owner.settings.model_names)
    text = " ".join(word for word in rest if word not in models)

    def read(family: ModelFamily | None, card: dict[str, Expression]) -> list[Part]:
        special = line.take(*{"c": ["q"], "l": ["flux"]}.get(kind, []))
        named = line.take(kind)
        if bool(text) + bool(named) + bool(special) > 1:
            raise InputError(f"{line.label} is given its value twice")
        value = line.formula(text) if text else next(iter((named | special).values()), None)
        part = replace(line.part(2, what), model=family)
        if value is None and family is None:
            raise InputError(f"{line.label} needs {what}")
        if value is None:
            return with_parasitics(line, scaled(part, line.owner), lambda part: [part])
        value = times(value, card.get("factor", 1.0))
        is_constant = not special and not signals(value)
        if family or not is_constant:  # Beside a value, a model adds only its temperature law.
            value = heated(line, part, value, card)
            part = replace(part, model=None, values={} if is_constant else part.values)
        if is_constant:
            kept = {key: tree for key, tree in part.values.items() if key not in ("l", "w")}
            part = replace(part, values={VALUE: value, **kept})
            return with_parasitics(line, part, lambda part: [part])

        def as_sources(part: Part) -> list[Part]:
            if kind == "c" and special:  # LTspice calls the capacitor's voltage `x`.
                across = "v", *part.nodes
                return behavioural.charge(
                    part, substitute(value, lambda n: across if n == "x" else n)
                )
            if kind == "l":
                return behavioural.inductor(part, value, is_flux=bool(special))
            return (behavioural.resistor if kind == "r" else behavioural.capacitor)(part, value)

        return with_parasitics(line, part, as_sources)

    yield from with_model(line, models[0], read) if models else read(None, {})


def with_parasitics(line: Line, part: Part, expand: Callable[[Part], list[Part]]) -> list[Part]:
    """The part's `m` in parallel, each with LTspice's `Rser`, `Lser`, `RLshunt`, `Rpar` and `Cpar`.

    A parasitic of 0 is LTspice's way to say that there is none, even for `Rpar`.
    """
    count = line.take("m").get("m", 1.0)
    sizes = {key: size for key, size in line.take(*_PARASITICS).items() if size != 0}
    inner, minus = part.nodes
    added, series = [], None
    for key, size in sizes.items():
        nodes = part.nodes
        if key in ("rser", "lser"):
            nodes = series = inner, (inner := f"{part.name}__{key}")
        elif key == "rlshunt":
            if "lser" not in sizes:
                continue
            nodes = series or nodes
        extra = behavioural.helper(part, key, nodes, value=size)
        may_vanish = key in ("rpar", "rlshunt") and not isinstance(size, float)
        added.append(extra.only_if(("!=", size, 0.0)) if may_vanish else extra)
    own = expand(replace(part, nodes=(inner, minus)))
    # What a behavioural part adds works on nodes of its own, so only its last one is multiplied.
    if own[-1].kind == "b" and "v" in own[-1].values and part.kind == "l" and count != 1:
        raise InputError(f"{line.label} follows a signal, and so cannot have M")
    last = [in_parallel(p, count) if set(p.nodes[:2]) == {inner, minus} else p for p in own]
    return [*(in_parallel(extra, count) for extra in added), *last]


def coupling(line: Line) -> Iterator[Part]:
    """One K for each pair of windings."""
    named = line.take("k")
    coils = line.words if named else line.words[:-1]
    if len(coils) < 2 or any(coil[0] != "l" for coil in coils):
        raise InputError(f"{line.label} needs two inductors or more, and a coupling with no core")
    part = replace(line.part(0), values={VALUE: named.get("k") or line.formula(line.words[-1])})
    for n, pair in enumerate(pairs := list(itertools.combinations(map(plain_name, coils), 2))):
        yield replace(part, name=part.name + f"_{n}" * (len(pairs) > 1), senses=pair)


def lossless_line(line: Line) -> list[Part]:
    part = line.part(4)
    if line.words[4:] or "z0" not in part.values or not part.values.keys() & {"td", "f"}:
        raise InputError(f"{line.label} needs four nodes, Z0, and TD or F")
    values = part.values
    delay_s = values.get("td") or ("/", values.get("nl", 0.25), values.get("f", 0.0))
    part = replace(part, values={"z0": values["z0"], "td": delay_s})
    return [in_parallel(part, line.take("m").get("m", 1.0))]
