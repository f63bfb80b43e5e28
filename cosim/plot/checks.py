"""Refusing a result of the wrong kind, with the name of the function that gives the right one."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from cosim.errors import InputError

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier


def is_a(result: object, *kinds: str) -> bool:
    """By the class's name, since importing some result classes takes seconds."""
    return any(kind.__name__ in kinds for kind in type(result).__mro__)


def require(result: object, source: str, *kinds: str) -> None:
    if not is_a(result, *kinds):
        raise InputError(
            f"this figure takes the {' or '.join(kinds)} that {source} returns, "
            f"got {type(result).__name__}"
        )


def require_columns(table: Any, source: str, columns: Iterable[str]) -> None:
    require(table, source, pd.DataFrame.__name__)
    if missing := [name for name in columns if name not in table]:
        raise InputError(
            f"this figure takes the table that {source} returns, and this one has no column "
            + ", ".join(missing)
        )
    if not len(table):
        raise InputError("the table has no rows to draw")


def has_schematic(rectifier: "Rectifier") -> bool:
    """Every built-in has one but the board, whose lines are its layout."""
    return rectifier.built_in is not None and rectifier.built_in.file != "board"
