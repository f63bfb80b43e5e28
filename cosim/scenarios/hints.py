"""What a system tells the optimiser about its keys."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Assumption(NamedTuple):
    """A key's highest value at which the model's assumptions hold."""

    high: float
    beyond: str
    """What a higher value means, such as `is full duplex`."""


@dataclass(frozen=True, kw_only=True)
class SearchHints:
    """What a system tells the optimiser about its keys, so that an optimum stays within the model.

    Attributes
    ----------
    example : str
        A key that is worth varying, which messages suggest.
    ranges : mapping of str to (float, float)
        Each key's range to search, unless the user gives one.
    assumptions : mapping of str to Assumption
        A key's highest value at which the model holds, and what a higher one means. A search passes
        it only where the user's own value or range does.
    unopposed : mapping of str to str
        The keys that cost nothing in the model, each with what it needs before it can be varied.
    unopposed_in_outage : mapping of str to str
        The same for the keys that cost throughput but not outage.
    """

    example: str = "harvester.load_ohm"
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    assumptions: Mapping[str, Assumption] = field(default_factory=dict)
    unopposed: Mapping[str, str] = field(default_factory=dict)
    unopposed_in_outage: Mapping[str, str] = field(default_factory=dict)
