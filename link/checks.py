"""Checks of arguments, each of which names the one at fault in an InputError."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from link.errors import InputError


def require_positive(**values: ArrayLike) -> None:
    """Refuse any argument that is not above zero and finite throughout."""
    for name, value in values.items():
        if not np.all(np.greater(value, 0) & np.isfinite(value)):
            raise InputError(f"{name} must be positive and finite, got {value!s}")


def require_within(low: float, high: float, **values: float) -> None:
    """Refuse any argument that is not finite and from `low` to `high`."""
    for name, value in values.items():
        if not (low <= value <= high and abs(value) < np.inf):
            raise InputError(f"{name} must be finite and from {low:g} to {high:g}, got {value}")


def require_count(most: int, least: int = 1, **values: int) -> None:
    """Refuse any argument that is not a whole number from `least` to `most`."""
    for name, value in values.items():
        if not (isinstance(value, int | np.integer) and least <= value <= most):
            raise InputError(f"{name} must be a whole number from {least} to {most:,}, got {value}")


def require_choice(choices: Collection[str], **values: str) -> None:
    """Refuse any argument that is not among `choices`."""
    for name, value in values.items():
        if value not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, got {value!r}")
