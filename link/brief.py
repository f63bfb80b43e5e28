"""Short views of results that hold tables and arrays: a `repr`, and a table for notebooks."""

import dataclasses
import html
from collections.abc import Collection, Mapping
from typing import Any

_MOST_CHARACTERS = 40
_MOST_ROWS, _MOST_COLUMNS = 8, 12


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


def _fields(result: Any) -> dict[str, Any]:
    names = getattr(result, "_fields", None) or [one.name for one in dataclasses.fields(result)]
    return {name: getattr(result, name) for name in names if name[0] != "_"}


def brief(result: Any) -> str:
    """The `__repr__` of a dataclass or named tuple. It leaves things out, so it is no cache key."""
    shown = (f"{name}={_outline(value)}" for name, value in _fields(result).items())
    return f"{type(result).__name__}({', '.join(shown)})"


def _is_empty(value: Any) -> bool:
    is_collection = isinstance(value, Mapping | list | tuple | str)
    return value is None or (not value if is_collection else getattr(value, "size", 1) == 0)


def _is_table(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "to_html") and not _is_empty(value)


def _cell(name: str, value: Any, is_first_table: bool) -> str:
    outline = html.escape(_outline(value))
    if _is_table(value):
        # pandas escapes the cells and the headers.
        rows = value.to_html(
            max_rows=_MOST_ROWS, max_cols=_MOST_COLUMNS, border=0, float_format="{:.4g}".format
        )
        return f"<details{' open' * is_first_table}><summary>{outline}</summary>{rows}</details>"
    if name == "warnings" and value:
        return "<br>".join(html.escape(str(text)) for text in value[:_MOST_ROWS]) + (
            f"<br>and {len(value) - _MOST_ROWS} more" * (len(value) > _MOST_ROWS)
        )
    return outline


def brief_html(result: Any) -> str:
    """The `_repr_html_` to match: a row for each field that is not empty, with its tables' ends."""
    fields, left = _fields(result), 'style="text-align: left; vertical-align: top"'
    first = next((name for name, value in fields.items() if _is_table(value)), None)
    rows = "".join(
        f"<tr><th {left}>{name}</th><td {left}>{_cell(name, value, name == first)}</td></tr>"
        for name, value in fields.items()
        if not _is_empty(value)
    )
    # The classes keep MathJax from reading a user's dollars.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><strong>{html.escape(type(result).__name__)}'
        f"</strong><table>{rows}</table></div>"
    )
