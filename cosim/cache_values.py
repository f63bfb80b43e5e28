"""Caching what is more than arrays: tables, containers and the product's own dataclasses."""

import dataclasses
import functools
import importlib
import json
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cosim.cache import Arrays
from cosim.cache_keys import is_own, key_of
from cosim.runner import Runner

Value = TypeVar("Value")


class _NotKept(Exception):
    """Part of a value has no form in JSON."""


def _encoded(value: Any) -> Any:
    """Each list starts with the kind of thing that it stands for."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        return ["array", value.tolist(), value.dtype.str, value.shape]
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return [type(value).__name__, *map(_encoded, value)]
    if type(value) is dict:
        return ["dict", *map(_encoded, value.items())]
    if isinstance(value, pd.DataFrame) and value.columns.is_unique:
        columns = {name: (column.tolist(), str(column.dtype)) for name, column in value.items()}
        index = None if value.index.equals(pd.RangeIndex(len(value))) else value.index.tolist()
        return ["table", *map(_encoded, (columns, index, value.attrs))]
    if dataclasses.is_dataclass(kind := type(value)) and is_own(kind.__module__):
        fields = {
            one.name: getattr(value, one.name) for one in dataclasses.fields(kind) if one.init
        }
        return ["object", kind.__module__, kind.__name__, _encoded(fields)]
    raise _NotKept


def _decoded(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, *parts = value
    if kind == "array":
        return np.array(parts[0], parts[1]).reshape(parts[2])[()]
    parts = list(map(_decoded, parts))
    if kind == "table":
        columns, index, attrs = parts
        table = pd.DataFrame({k: pd.Series(v, index, dtype) for k, (v, dtype) in columns.items()})
        table.attrs = attrs
        return table
    if kind == "object":
        # An entry is data: all that it can have made is one of the product's dataclasses.
        found = getattr(importlib.import_module(parts[0]), parts[1]) if is_own(parts[0]) else None
        if not (isinstance(found, type) and dataclasses.is_dataclass(found)):
            raise _NotKept
        return found(**parts[2])
    return {"list": list, "tuple": tuple, "dict": dict}[kind](parts)


def remembered(runner: Runner | None, compute: Callable[[], Value], *given: Any) -> Value:
    """`compute()`, which depends on `given` alone. It is cached unless they hold a user's code."""
    if not (runner and runner.cache and (mark := key_of(given, follow_users=False))):
        return compute()
    once = functools.cache(compute)

    def entry() -> Arrays:
        return {"json": np.frombuffer(json.dumps(_encoded(once())).encode(), np.uint8)}

    try:
        kept = runner.remember(f"{compute.__module__} {compute.__qualname__} {mark}", entry)
        return _decoded(json.loads(kept["json"].tobytes()))
    except _NotKept:
        return once()
