"""The small pieces of SPICE syntax: numbers and `name=value` lists. All text is in lower case."""

import re
from collections.abc import Mapping

from netlists.errors import InputError

_SCALES = {
    "t": 1e12, "g": 1e9, "meg": 1e6, "k": 1e3, "": 1.0, "mil": 25.4e-6, "m": 1e-3, "u": 1e-6,
    "n": 1e-9, "p": 1e-12, "f": 1e-15, "a": 1e-18,
}  # fmt: skip
_SUFFIX = re.compile(
    r"(meg|mil|[tgkmunpf]|a(?=[fh]$)|)"
    r"(ohms?|r|f|h|v|a|s|hz|m|w|ev|sec|farads?|henry|henries|volts?|amps?|)"
)
_RKM = re.compile(r"(\d+)(meg|[tgkmunpfr])(\d+)(ohms?|f|h|)")
_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(\w*)")
GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}|'[^']*'|\"[^\"]*\""
"""A formula in braces or quotes."""
_GROUPED = re.compile(GROUP)
# ngspice looks for these anywhere in a line.
_KEYWORDS = {"temper", "time", "hertz", "table", "value", "poly", "vol", "cur", "freq", "thermal"}
_NAME_EQUALS = re.compile(r"(?<![\w.])([a-z_]\w*)=(?!=)")


def number(text: str) -> float:
    """The value of `56nh`, `1meg` or `4k7`, or an `InputError`. A bare `a` is amperes."""
    if rkm := _RKM.fullmatch(text):
        text = f"{rkm[1]}.{rkm[3]}{rkm[2]}"
    if not (parts := _NUMBER.fullmatch(text)):
        raise InputError(f"`{text}` is not a number")
    if not (suffix := _SUFFIX.fullmatch(parts[2])):
        raise InputError(
            f"`{text}` has the unknown suffix `{parts[2]}` (SPICE knows f p n u m k meg g t)"
        )
    return float(f"{float(parts[1]) * _SCALES[suffix[1]]:.15g}") if suffix[1] else float(parts[1])


def plain_name(name: str) -> str:
    """A node's, part's or model's name in the characters that ngspice takes anywhere."""
    if name in _KEYWORDS:
        return f"{name}__"
    return re.sub(r"[^a-z0-9_]", lambda match: f"_x{ord(match[0]):x}_", name)


def written_name(name: str) -> str:
    """The inverse of `plain_name`, for messages."""
    return re.sub(r"_x([0-9a-f]{2,5})_", lambda match: chr(int(match[1], 16)), name)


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
    if not (match := re.fullmatch(r"\.model (\S+) (\w+)[ ,]?(.*)", text)):
        raise InputError("a .model needs a name and a type")
    name, kind, rest = match.groups()
    if rest.startswith("("):
        rest = "".join(rest[1:].rsplit(")", 1)) if rest.count(")") >= rest.count("(") else rest[1:]
    return name, kind, rest.strip()
