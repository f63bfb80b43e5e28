"""Lists of numbers as people type them: `a,b,c` or `first:last:step`."""

import math
from decimal import Decimal, InvalidOperation

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim.errors import InputError

MAX_LIST_LENGTH = 100_000

Values = ArrayLike | str
"""A number, several, or a list as the command line takes it."""


def _number(word: str, text: str) -> Decimal:
    try:
        number = Decimal(word.replace("−", "-"))
        if math.isfinite(number):
            return number
    except (InvalidOperation, ValueError):
        pass
    raise InputError(
        f"{word.strip()[:40]!r} in {text[:80]!r} is not a finite number: a list is a,b,c or "
        "first:last:step, in plain numbers such as -12.5 or 900e6"
    )


def _span(part: str, text: str, room: int) -> list[float]:
    # In decimal arithmetic, so that 0:0.3:0.1 holds 0.3 and not 0.30000000000000004.
    numbers = [_number(word, text) for word in part.split(":")]
    if len(numbers) == 1:
        numbers += [numbers[0], Decimal(1)]
    if len(numbers) != 3:
        raise InputError(f"the range {part.strip()!r} must be first:last:step, such as -28:-8:0.5")
    first, last, step = numbers
    if float(step) == 0 or not (first == last or (last - first) / step >= 1):
        raise InputError(
            f"steps of {step} do not lead from {first} to {last}: a range is first:last:step"
        )
    # A step that was rounded when it was typed, such as 0.3333333, still lands on `last`.
    before_last = math.ceil((last - first) / step - Decimal("1e-4"))
    if before_last >= room:
        raise InputError(f"{text[:80]!r} has more than the limit of {MAX_LIST_LENGTH:,} values")
    return [float(first + index * step) for index in range(before_last)] + [float(last)]


def parse_list(text: str) -> NDArray[np.float64]:
    """The numbers of `a,b,c`, of `first:last:step`, or of several ranges joined by commas.

    Both ends of a range are included, so its last step may be a short one.
    """
    values: list[float] = []
    for part in text.strip().strip("[]").rstrip(", ").split(","):
        values += _span(part, text, MAX_LIST_LENGTH - len(values))
    return np.array(values)


def as_values(name: str, values: Values) -> list[float]:
    """The numbers of `values`, with `name` in any complaint."""
    try:
        numbers = parse_list(values) if isinstance(values, str) else np.ravel(values).astype(float)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if not numbers.size or not np.isfinite(numbers).all():
        raise InputError(f"{name} needs at least one number, and only finite ones")
    return numbers.tolist()
