"""Lists of numbers as people type them: `a,b,c` or `first:last:step`."""

import math
import re
from decimal import Decimal, InvalidOperation

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cosim.errors import INPUT_ERRORS, InputError
from netlists.syntax import number as spice_number

MAX_LIST_LENGTH = 100_000

Values = ArrayLike | str
"""A number, several, or a list as the command line takes it."""


LEVELS = re.compile(r"([_-]db[mi]?|temperature[_-]c)$")
"""The names of decibels and temperatures, which no factor scales: `1mW` is not 0.001 dBm."""


def _prefixed(word: str) -> str:
    """A number with one of SPICE's suffixes, in plain digits; any other word as it is."""
    word = re.sub(r"\s", "", word).translate({0xB5: "u", 0x3BC: "u", 0x3A9: "ohm", 0x2126: "ohm"})
    word = re.sub(r"(?<=[\d.])(?:[Mm](?=(?i:hz)$)|M(?=(?i:ohms?)$))", "meg", word)
    if re.fullmatch(r"[-+\d.]+[MF]", word):
        meant = "milli, and mega is meg" if word[-1] == "M" else "femto, and farads need no unit"
        raise InputError(f"{word!r} is ambiguous: in SPICE that suffix is {meant}")
    try:
        return f"{spice_number(re.sub(r'(?<=[0-9.][um])m$', '', word.lower())):.15g}"
    except INPUT_ERRORS:
        return word


def _number(word: str, text: str, prefixes: bool) -> Decimal:
    digits = word.replace("−", "-").strip()
    if prefixes and re.search(r"[^-+\d.eE_]", digits):
        digits = _prefixed(digits)
    try:
        if math.isfinite(number := Decimal(digits)):
            return number
    except (InvalidOperation, ValueError):
        pass
    raise InputError(
        f"{word.strip()[:40]!r} in {text[:80]!r} is not a finite number: a list is a,b,c or "
        "first:last:step, in "
        + ("numbers such as 900e6, 10k or 12n" if prefixes else "plain numbers such as -12.5")
    )


def _span(part: str, text: str, room: int, prefixes: bool) -> list[float]:
    # In decimal arithmetic, so that 0:0.3:0.1 holds 0.3 and not 0.30000000000000004.
    numbers = [_number(word, text, prefixes) for word in part.split(":")]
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


def parse_list(text: str, *, prefixes: bool = False) -> NDArray[np.float64]:
    """The numbers of `a,b,c`, of `first:last:step`, or of several ranges joined by commas.

    Parameters
    ----------
    text : str
        The list, of up to 100,000 values. Both ends of a range are included, so its last step may
        be a short one.
    prefixes : bool
        Whether a number may be written as in a SPICE deck, such as `12n`, `4k7` or `2.45GHz`.

    Returns
    -------
    ndarray, shape (values,)
        In the order written.

    Examples
    --------
    >>> import cosim
    >>> cosim.parse_list("-30:-20:4,0").tolist()
    [-30.0, -26.0, -22.0, -20.0, 0.0]
    >>> cosim.parse_list("4k7,900MHz", prefixes=True).tolist()
    [4700.0, 900000000.0]
    """
    values: list[float] = []
    for part in text.strip().strip("[]").rstrip(", ").split(","):
        values += _span(part, text, MAX_LIST_LENGTH - len(values), prefixes)
    return np.array(values)


def as_values(name: str, values: Values) -> list[float]:
    """The numbers of `values`, with `name` in any complaint. Text may have SI prefixes."""
    try:
        if isinstance(values, str):
            values = parse_list(values, prefixes=not LEVELS.search(name))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    try:
        numbers = np.ravel(values).astype(float)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if not numbers.size or not np.isfinite(numbers).all():
        raise InputError(f"{name} needs at least one number, and only finite ones")
    return numbers.tolist()


def as_value(name: str, value: Values) -> float:
    """As `as_values`, where one number is wanted."""
    number, *others = as_values(name, value)
    if others:
        raise InputError(f"{name} takes one number, got {value!r}")
    return number
