"""The options that say what a table's columns are, and which of its rows count."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cosim.errors import InputError
from studies.frame import circuit_options as shared

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier
    from studies.frame.run import Run

CircuitOrTable = Annotated[
    str,
    typer.Argument(
        metavar="RECTIFIER",
        help="A built-in's name, a SPICE file, or a table with several loads or voltages.",
    ),
]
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


def open_circuit_or_table(
    run: "Run", name: str, conditions: dict[str, Any], **bench: Any
) -> "tuple[Rectifier | Path, dict[str, Any], Any]":
    """The rectifier or the table's path, `conditions` with a deck's own filled in, and the source.

    `bench` holds `subckt`, `ports` and the options of `choose_source`. A table takes none.
    """
    from cosim.waveforms.tabled import is_table

    if not is_table(name):
        rectifier = shared.open_rectifier(run, name, bench.pop("subckt"), bench.pop("ports"))
        source = shared.choose_source(run, rectifier, **bench)
        return rectifier, shared.conditions(rectifier, **conditions), source
    for key, value in bench.items():
        if value is not None:
            raise InputError(f"--{key.replace('_', '-')} has no effect on a measured table")
    if conditions["frequency_hz"] is None or conditions["input_dbm"] is None:
        raise InputError("a measured table needs --frequency-hz and --input-dbm")
    run.settings["table"] = name
    return Path(name), conditions, None
