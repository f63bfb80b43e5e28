"""Keys that hold one value for all users, or a list with one for each."""

from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from cosim.lists import parse_list
from cosim.scenarios.sections import KeyProblem, Section

Value = TypeVar("Value")


def _listed(value: Any) -> Any:
    values = parse_list(value) if isinstance(value, str) else value
    values = values.tolist() if isinstance(values, np.ndarray) else values
    return values[0] if isinstance(values, list | tuple) and len(values) == 1 else values


PerUser = Annotated[Value | tuple[Value, ...], BeforeValidator(_listed)]
Users = Annotated[int, Field(ge=1, le=16)]


def for_each(section: Section, key: str, count: int, whom: str = "users") -> tuple[float, ...]:
    """The values of a `PerUser` key."""
    values = getattr(section, key)
    if not isinstance(values, tuple):
        return (values,) * count
    if len(values) != count:
        raise KeyProblem(
            key, f"needs one value, or one for each of {count} {whom}: got {len(values)}"
        )
    return values


def listed_users(given: Any, *keys: str) -> int | None:
    """How many values the first of `keys` that is a list has."""
    lists = (_listed(given[key]) for key in keys if key in given)
    return next((len(values) for values in lists if isinstance(values, list | tuple)), None)
