"""The small pieces of SPICE syntax: numbers and `name=value` lists. All text is in lower case."""

import re
from collections.abc import Mapping

from netlists.errors import InputError

_SCALES = {
    "t": 1e12, "g": 1e9, "meg": 1e6, "k": 1e3, "": 1.0, "mil": 25.4e-6, "m": 1e-3, "u": 1e-6,
    "n": 1e-9, "p": 1e-12, "f": 1e-15,
}  # fmt: skip
_SUFFIX = re.compile(
    r"(meg|mil|[tgkmunpf]|)(ohms?|r|f|h|v|a|s|hz|m|w|ev|sec|farads?|henry|volts?|)"
)
_RKM = re.compile(r"(\d+)(meg|[tgkmunpfr])(\d+)(ohms?|f|h|)")
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(\w*)")
# A number in running text. The arguments of v() and i() are names, however much they look like one.
_IN_TEXT = re.compile(r"\b[vi]\([^()]*\)|(?<![\w.])((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?\w*)(?![\w.])")
_GROUPED = re.compile(r"\{[^{}]*\}|'[^']*'|\"[^\"]*\"")
_NAME_EQUALS = re.compile(r"(?<![\w.])([a-z_]\w*)=(?!=)")


def number(text: str) -> float:
    """The value of `56nh`, `1meg` or `4k7`, or an `InputError`."""
    if rkm := _RKM.fullmatch(text):
        text = f"{rkm[1]}.{rkm[3]}{rkm[2]}"
    if not (parts := _NUMBER.fullmatch(text)):
        raise InputError(f"`{text}` is not a number")
    if not (suffix := _SUFFIX.fullmatch(parts[2])):
        raise InputError(
            f"`{text}` has the unknown suffix `{parts[2]}` (SPICE knows f p n u m k meg g t)"
        )
    return float(parts[1]) * _SCALES[suffix[1]]


def plain_numbers(text: str) -> str:
    """`text` with its numbers free of suffixes, which simulators and versions read differently."""

    def replace(match: re.Match[str]) -> str:
        return f"{number(match[1]):.15g}" if match[1] else match[0]

    return _IN_TEXT.sub(replace, text)


def split_assignments(text: str) -> tuple[str, dict[str, str]]:
    """What stands before the first `name=`, and the value of each name; the last one given wins."""
    head, pairs = assignment_pairs(text)
    return head, dict(pairs)


def assignment_pairs(text: str) -> tuple[str, list[tuple[str, str]]]:
    """As `split_assignments`, but keeping a name that is given twice."""
    masked = _GROUPED.sub(lambda match: "#" * len(match[0]), text)
    names = list(_NAME_EQUALS.finditer(masked))
    starts = [name.start() for name in names] + [len(text)]
    pairs = [
        (name[1], text[name.end() : end].strip(" ,"))
        for name, end in zip(names, starts[1:], strict=True)
    ]
    return text[: starts[0]].strip(), pairs


def join_assignments(head: str, values: Mapping[str, object]) -> str:
    """The inverse of `split_assignments`."""
    return " ".join([head, *(f"{name}={value}" for name, value in values.items())]).strip()


def split_model(text: str) -> tuple[str, str, str]:
    """The name, the kind and the parameters of a `.model` card, without their brackets."""
    if not (match := re.fullmatch(r"\.model (\S+) (\w+) ?(.*)", text)):
        raise InputError("a .model needs a name and a type")
    name, kind, rest = match.groups()
    if rest.startswith("("):
        rest = "".join(rest[1:].rsplit(")", 1)) if rest.count(")") >= rest.count("(") else rest[1:]
    return name, kind, rest.strip()
