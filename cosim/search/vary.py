"""The syntax of `--vary`, which is the same in every command."""

import math
import re
from collections.abc import Sequence

from cosim.errors import InputError
from cosim.lists import LEVELS, as_value, as_values
from cosim.search.ranges import MOST_CHOICES, Range
from cosim.search.series import in_series

Vary = str | Sequence[str]
"""Items separated by commas: `name`, `name=low:high`, `name=first:last:step` or
`name=low:high:E24`."""
MOST_VARIED = 24
_SERIES = re.compile(r"e\d+", re.IGNORECASE)


def split_items(vary: Vary) -> list[tuple[str, str]]:
    """Each item's name, and what follows its `=`."""
    text = vary if isinstance(vary, str) else ",".join(vary)
    items = [item.partition("=") for item in text.split(",") if item.strip()]
    return [(name.strip(), span.strip()) for name, _, span in items]


def check_count(count: int, example: str) -> None:
    """Refuse to vary nothing, or more than a search can cope with."""
    if not 0 < count <= MOST_VARIED:
        raise InputError(f"name 1 to {MOST_VARIED} values to vary, such as {example}; got {count}")


def between(name: str, low: float, high: float, *, whole: bool = False) -> Range:
    """From `low` to `high`: in ratios unless it is signed, in decibels or in degrees."""
    linear = Range(name=name, low=low, high=high)
    if whole:
        return Range.among(name, range(math.ceil(low), math.floor(high) + 1)[: MOST_CHOICES + 1])
    if low < 0 or LEVELS.search(name):
        return linear
    return Range(name=name, low=low, high=high, scale="log", knee=0.0 if low else high / 20)


def parse_span(name: str, span: str, *, whole: bool = False) -> Range:
    """The range that follows `name=`. With `whole`, it holds whole numbers only."""
    words = [word.strip() for word in span.split(":")]
    if len(words) not in (2, 3):
        raise InputError(
            f"a range is {name}=low:high, first:last:step or low:high:E24, got {span!r}"
        )
    if len(words) == 3 and not _SERIES.fullmatch(words[2]):
        values = sorted(as_values(name, span))
        is_whole = whole and all(value % 1 == 0 for value in values)
        return Range.among(name, [int(value) for value in values] if is_whole else values)
    found = between(name, as_value(name, words[0]), as_value(name, words[1]), whole=whole)
    return in_series(found, words[2]) if words[2:] else found
