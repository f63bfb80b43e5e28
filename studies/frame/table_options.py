"""The options that say what a table's columns are, and which of its rows count."""

from typing import Annotated, Any

import typer

from cosim.errors import InputError

Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=HEADER",
        help="Name a table's column by its header or number, or set it aside: ignore=HEADER.",
    ),
]
Rows = Annotated[
    list[str] | None,
    typer.Option(metavar="HEADER=VALUE", help="Use only these rows, such as run=A or line=2:40."),
]


def _pairs(option: str, texts: list[str] | None) -> list[list[str]]:
    pairs = [[part.strip() for part in text.split("=", 1)] for text in texts or ()]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError(f"{option} takes two words joined by =, got {' '.join(texts or ())!r}")
    return pairs


def table_keywords(columns: list[str] | None, rows: list[str] | None) -> dict[str, Any]:
    """The keywords `columns` and `rows` of a reader."""
    named: dict[str, list[str]] = {}
    for name, header in _pairs("--column", columns):
        named.setdefault(name, []).append(header)
    chosen = _pairs("--rows", rows)
    if len(dict(chosen)) < len(chosen):
        raise InputError(f"--rows takes one value for each header, got {' '.join(rows or ())!r}")
    return {"columns": named, "rows": dict(chosen)}
