"""Independent, behavioural and controlled sources, in each dialect's forms."""

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from netlists.errors import InputError
from netlists.loader import behavioural
from netlists.loader.elements.by_frequency import laplace
from netlists.loader.elements.line import WORD, Line
from netlists.loader.elements.passives import heated, with_parasitics
from netlists.loader.expressions import (
    Expression,
    interpolation,
    signals,
    total,
)
from netlists.loader.parts import VALUE, Part, in_parallel, times
from netlists.syntax import GROUP, plain_name


def independent_source(line: Line) -> list[Part]:
    part = line.part(2, "two nodes")
    text = re.sub(r"\bac\b(?: (?:[\d.+-]\S*|\{[^{}]*\})){0,2}", "", line.after(2))
    values: dict[str, Expression] = {}
    if wave := re.search(r"\b(sine?|pulse)\b ?(?:\((.*)\)|(.*))", text):
        around = f"{text[: wave.start()]} {text[wave.end() :]}".strip(" ,")
        if around.removeprefix("dc"):
            line.formula(around.removeprefix("dc").strip())  # Only a DC level may stand there.
        arguments = re.findall(rf"(?:{GROUP}|[^\s,])+", wave[2] or wave[3] or "")
        values = {
            wave[1].removesuffix("e") if wave[1] == "sine" else wave[1]: (
                "list",
                *map(line.formula, arguments),
            )
        }
    elif re.search(r"\b(pwl|exp|sffm|am|trnoise|trrandom|wavefile|external)\b", line.text):
        raise InputError(f"{line.label} is a source that varies in time, and no sine or PULSE")
    elif text := text.strip().removeprefix("dc").strip():
        values = {VALUE: line.formula(text)}
    if signals(values.get(VALUE, 0.0)):
        return with_parasitics(
            line, part, lambda p: behavioural.source(p, line.kind, values[VALUE])
        )
    return with_parasitics(line, replace(part, values=values or {VALUE: 0.0}), lambda p: [p])


def b_source(line: Line) -> list[Part]:
    if _is_laplace(line):
        return [laplace(line)]
    part, laws = line.part(2, "two nodes"), line.take("v", "i", "r")
    if len(laws) != 1 or line.words[2:]:
        raise InputError(f"{line.label} needs two nodes, and one of V=, I= and R=")
    ((quantity, tree),) = laws.items()
    tree = heated(line, part, tree, {})
    if quantity == "r":
        quantity, tree = "i", ("/", ("v", *part.nodes), tree)
    return with_parasitics(line, part, lambda part: behavioural.source(part, quantity, tree))


def _is_laplace(line: Line) -> bool:
    if found := re.search(r" (freq|chebyshev)\b[ ={(]", line.text):
        raise InputError(
            f"{line.label} is a {found[1].upper()} source, which is not supported; give it as a "
            "Touchstone part, or as a LAPLACE formula"
        )
    return bool(re.search(r" laplace\b[ ={(]", line.text))


def _polynomial(controls: Sequence[Expression], coefficients: Sequence[Expression]) -> Expression:
    """SPICE2's POLY, in which a lone coefficient of one variable is its gain."""
    if len(controls) == len(coefficients) == 1:
        coefficients = [0.0, *coefficients]
    products = itertools.chain.from_iterable(
        itertools.combinations_with_replacement(controls, order) for order in itertools.count()
    )
    pairs = [pair for pair in zip(coefficients, products, strict=False) if pair[0] != 0]
    return total([functools.reduce(times, factors, first) for first, factors in pairs] or [0.0])


def controlled_source(line: Line) -> list[Part]:
    if _is_laplace(line):
        return [laplace(line)]
    part, by_voltage = line.part(2, "two nodes"), line.kind in "eg"
    width = 2 if by_voltage else 1
    words = [word for word in line.words[2:] if word not in ("vcvs", "vccs", "cccs", "ccvs")]
    rest = line.after(2, line.text)

    def control(names: Sequence[str]) -> Expression:
        return "v" if by_voltage else "i", *map(plain_name, names)

    def numbers(text: str) -> list[Expression]:
        return [line.formula(word) for word in WORD.findall(text)]

    if table := re.fullmatch(rf"table ?({GROUP}|\S+?\))[ =]*(.*)|(.*) table[ =]*(.*)", rest):
        line.given = {}
        x = line.formula(table[1]) if table[1] else control(WORD.findall(table[3]))
        if len(points := numbers(table[2] or table[4] or "")) % 2 or not points:
            raise InputError(f"the table of {line.label} needs pairs of values")
        tree = interpolation(x, points, extrapolate=False)
    elif laws := line.take(VALUE, "vol", "cur"):
        tree = next(iter(laws.values()))
    elif words[:1] == [VALUE] and (len(words) != 3 or re.match(r"value ?[{'(]", rest)):
        tree = line.formula(line.after(3))
    elif words[:1] == ["poly"] and words[1:] and words[1].isdigit():
        end = 2 + width * int(words[1])
        if not 2 < end < len(words):
            raise InputError(f"the POLY of {line.label} needs its controls and coefficients")
        controls = [control(words[i : i + width]) for i in range(2, end, width)]
        tree = _polynomial(controls, [line.formula(word) for word in words[end:]])
    elif len(words) == width + 1 or (len(words) == width and "gain" in line.given):
        gain = line.take("gain").get("gain") or line.formula(words[width])
        if signals(gain):
            tree = "*", gain, control(words[:width])
        else:
            sensed = tuple(map(plain_name, words[:width]))
            nodes, senses = (part.nodes + sensed, ()) if by_voltage else (part.nodes, sensed)
            part = replace(part, nodes=nodes, senses=senses, values={VALUE: gain})
            return [in_parallel(part, line.take("m").get("m", 1.0))]
    else:
        raise InputError(f"{line.label} is in no form that is known: a gain, VALUE, POLY or TABLE")
    quantity = "v" if line.kind in "eh" else "i"
    return with_parasitics(line, part, lambda part: behavioural.source(part, quantity, tree))
