"""A `repr` for results that hold tables and arrays: their shapes, not their numbers."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

_MOST_CHARACTERS = 40


def _outline(value: Any) -> str:
    kind = type(value).__name__
    if isinstance(shape := getattr(value, "shape", None), tuple) and shape:
        return f"<{kind} {' × '.join(map(str, shape))}>"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, Mapping | list | tuple | set) and not _is_small(value):
        return f"<{kind} of {len(value)}>"
    if len(text := repr(value)) <= _MOST_CHARACTERS and "\n" not in text:
        return text
    return f"{text[:_MOST_CHARACTERS]}…" if isinstance(value, str) else f"<{kind}>"


def _is_small(values: Collection[Any]) -> bool:
    return len(values) <= 8 and len(repr(values)) <= _MOST_CHARACTERS


def brief(result: Any) -> str:
    """The `__repr__` of a dataclass or named tuple. It leaves things out, so it is no cache key."""
    names = getattr(result, "_fields", None) or [one.name for one in dataclasses.fields(result)]
    shown = (f"{name}={_outline(getattr(result, name))}" for name in names if name[0] != "_")
    return f"{type(result).__name__}({', '.join(shown)})"
