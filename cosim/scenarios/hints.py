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
    """An optimiser finds whatever a model gives away for nothing. These keep it from that."""

    example: str = "harvester.load_ohm"
    """A key that is worth varying."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Those to search unless others are given."""
    assumptions: Mapping[str, Assumption] = field(default_factory=dict)
    """A search passes one only where the user's own value or range does."""
    unopposed: Mapping[str, str] = field(default_factory=dict)
    """The keys that nothing in the model pays for, each with what it needs to be varied."""
    unopposed_in_outage: Mapping[str, str] = field(default_factory=dict)
    """Those that only the throughput pays for."""
