"""One element's statement as it is being read, and what every kind's reader needs."""

import difflib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from netlists.errors import InputError
from netlists.loader.definitions import Guard, ModelFamily, Subcircuit
from netlists.loader.expressions import (
    Expression,
    names,
    parse,
)
from netlists.loader.models import KINDS_OF
from netlists.loader.parts import Part, both, times
from netlists.loader.statements import Statement
from netlists.syntax import GROUP, assignment_pairs, plain_name

WORD = re.compile(rf"{GROUP}|[^\s(),]+")
_INERT_FLAG = re.compile(r"(?: (?:noiseless|uic|nojacob|\*\*floating))+(?= |$)")
_HEAT = "temp dtemp tc1 tc2"
_TAKES = {
    "r": f"{_HEAT} tce l w scale", "c": f"{_HEAT} l w scale", "l": f"{_HEAT} nt scale", "b": _HEAT,
    "d": "area pj w l lm lp wm wp temp dtemp", "q": "area areab areac temp dtemp",
    "j": "area temp dtemp", "z": "area l w temp dtemp", "t": "z0 f td nl", "u": "l n", "y": "len",
    "m": "l w nf ad as pd ps nrd nrs sa sb sd sca scb scc sc delvto delvt0 mulu0 temp dtemp min "
    "geo geomod rgeomod rbodymod rgatemod trnqsmod acnqsmod nqsmod rbdb rbsb rbpb rbps rbpd "
    "xgw ngcon",
}  # fmt: skip
_SYNONYMS = {"zo": "z0", "perim": "pj", "resistance": "r", "capacitance": "c", "cap": "c"}
# The power of `.options scale` that each size takes.
_SIZES = dict.fromkeys(("l", "w", "pd", "ps", "sa", "sb", "sd", "pj", "lm", "lp", "wm", "wp"), 1)
_SIZES |= dict.fromkeys(("ad", "as", "area"), 2)


def _settings_last(text: str) -> str:
    """A source's level and waveform may stand among its `name=value` settings, or be written so."""
    *start, rest = text.split(" ", 3)
    rest = re.sub(r"\b(dc|sine?|pulse)=", r"\1 ", rest)
    rest = re.sub(rf"\bac=(?:{GROUP}|\S)+", "ac 1", rest)
    # An RF port of ngspice has its Z0 in series, in every analysis.
    rest, is_port = re.subn(r"\bportnum[ =]\d+", "", rest)
    if is_port:
        rest = re.sub(r"\bz0[ =]", "rser=", rest if "z0" in rest else f"{rest} z0 50")
    setting = re.compile(rf"\b(?:rser|cpar|m)=(?:{GROUP}|\S)+")
    return " ".join([*start, *setting.sub("", rest).split(), *setting.findall(rest)])


class Line:
    """A statement being read. Each parameter is taken once, and one left over is refused."""

    def __init__(self, statement: Statement, owner: Subcircuit) -> None:
        self.statement, self.owner = statement, owner
        self.text = _INERT_FLAG.sub("", statement.text)
        self.label = self.text.split()[0].upper()
        self.kind = self.text[0]
        if self.kind in "vi":
            self.text = _settings_last(self.text)
        self.head, pairs = assignment_pairs(self.text)
        self.words = [word[0] for word in WORD.finditer(self.head)][1:]
        self.given: dict[str, str] = {}
        for key, text in pairs:
            key = key if self.kind == "x" else _SYNONYMS.get(key, key)
            if self.given.setdefault(key, text) != text:
                raise InputError(f"{key.upper()} is given twice")

    def after(self, count: int, text: str | None = None) -> str:
        """What stands behind the name and `count` more words."""
        text = self.head if text is None else text
        end = list(WORD.finditer(text))[count].end()
        return re.sub(r"^ ?\)?[ ,]*", "", text[end:])

    def formula(self, text: str, key: str = "") -> Expression:
        reading = self.owner.reading_of(text)
        if key in ("cpar", "lser") or (self.kind in "cl" and key in ("", self.kind)):
            reading = replace(reading, bare_a="atto")
        elif self.kind in "ibgf":
            reading = replace(reading, bare_a="ampere")
        if self.kind in "eg" and not reading.pwr:  # PSpice's form.
            reading = replace(reading, pwr="magnitude")
        return parse(text, reading)

    def take(self, *keys: str) -> dict[str, Expression]:
        return {key: self.formula(self.given.pop(key), key) for key in keys if key in self.given}

    def part(self, count: int, what: str = "") -> Part:
        """The part with its `count` nodes, and the parameters that its kind takes."""
        if len(self.words) < count or any(word[0] in "{'\"" for word in self.words[:count]):
            raise InputError(f"{self.label} needs {what or f'{count} nodes'}")
        if self.kind in "rclb" and "tc" in self.given:  # PSpice's TC=a,b.
            self.given |= zip(("tc1", "tc2"), WORD.findall(self.given.pop("tc")), strict=False)
        values = self.take(*_TAKES.get(self.kind, "").split())
        values = {key: value for key, value in values.items() if (key, value) != ("dtemp", 0)}
        nodes = tuple(plain_name(word) for word in self.words[:count])
        return Part(self.statement, plain_name(self.label.lower()), nodes, values)

    def borrowed(self, values: dict[str, Expression], owner: Subcircuit) -> dict[str, Expression]:
        """Formulas of `owner`'s for use here, where none of their names may mean another thing."""
        inner = itertools.takewhile(lambda level: level is not owner, self.owner.outwards())
        hidden = {name for level in inner for name in level.parameters}
        if clash := hidden & {name for value in values.values() for name in names(value)}:
            raise InputError(
                f"the parameter `{min(clash)}` hides one that the definition used by {self.label} "
                "depends on; rename it"
            )
        return values

    def branches(
        self, found: Sequence[tuple[Guard, object]], owner: Subcircuit
    ) -> list[Expression]:
        return list(
            self.borrowed(
                {str(i): owner.condition(g) for i, (g, _) in enumerate(found)}, owner
            ).values()
        )


def undefined(line: Line, what: str, name: str, known: Sequence[str]) -> InputError:
    """The error for a missing definition, with a likely reason or with what there is."""
    if mark := line.owner.settings.encrypted:
        hint = f"{mark.file.name} is encrypted, so ngspice cannot read it"
    else:
        shown = known if len(known) <= 12 else difflib.get_close_matches(name, known, 6, 0)
        more = f", and {len(known) - len(shown)} more" if len(shown) < len(known) else ""
        hint = (
            f"the {what}s found are {', '.join(shown).upper()}{more}"
            if known
            else f"no {what} was found"
        )
    return InputError(f"the {what} {name.upper()} is not defined; {hint}")


def for_each_branch(
    line: Line,
    name: str,
    found: Sequence[tuple[Guard, object]],
    owner: Subcircuit,
    read: Callable[[int], Iterator[Part] | list[Part]],
) -> Iterator[Part]:
    """The parts for each `.if` branch that defines `name`, and a fault where none does."""
    given = line.given
    none_holds: Expression = 1.0
    for i, condition in enumerate(line.branches(found, owner)):
        line.given = dict(given)
        yield from (part.only_if(condition) for part in read(i))
        none_holds = both(none_holds, ("==", condition, 0.0))
    if all(guard for guard, _ in found):
        fault = line.statement.error(f"{name.upper()} is defined only in an .if that does not hold")
        yield Part(line.statement, line.label.lower(), condition=none_holds, fault=fault)


def with_model(
    line: Line,
    name: str,
    read: Callable[[ModelFamily, dict[str, Expression]], Iterator[Part] | list[Part]],
) -> Iterator[Part]:
    """`read` gets the model, and all its card's parameters."""
    found = line.owner.find_model(name)

    def checked(branch: int) -> Iterator[Part] | list[Part]:
        family = found[branch][1]
        contents = family.cards[0].contents
        if contents.kind not in KINDS_OF[line.kind]:
            raise InputError(f"{line.label} cannot use {name.upper()}, of the type {contents.kind}")
        return read(family, contents.values | line.borrowed(contents.for_parts, family.owner))

    return for_each_branch(line, name, found, found[0][1].owner, checked)


def scaled(part: Part, owner: Subcircuit) -> Part:
    """`.options scale`, applied here because ngspice's versions differ on what it covers."""
    scale = owner.settings.options.get("scale", 1.0)
    values = {k: times(v, scale ** _SIZES.get(k, 0)) for k, v in part.values.items()}
    return replace(part, values=values)
