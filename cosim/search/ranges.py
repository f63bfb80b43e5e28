"""The values to choose, as the sides of a box whose coordinates run from 0 to 1."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cosim.errors import InputError

Array = NDArray[np.float64]
Values = dict[str, float]
"""By the name of each range."""
USUAL_FACTOR = 30.0
"""How far either way from its own value a number is varied, unless a range is given."""
MOST_CHOICES = 1000
_FEW = 8
_AT_AN_END = 1e-9


@dataclass(frozen=True, kw_only=True)
class Range:
    """A value to choose, and how its span is laid out between 0 and 1."""

    name: str
    low: float
    high: float
    scale: Literal["linear", "log", "logit"] = "linear"
    knee: float = 0.0
    """Below this a logarithmic scale turns linear, so that it can reach zero."""
    choices: tuple[float, ...] = ()
    """If given, the only values allowed, rising from `low` to `high`."""
    series: str = ""
    """The preferred values, such as `E24`, that `choices` are. Values between them can be tried."""

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise InputError(f"the range of {self.name} must rise, got {self.low:g}:{self.high:g}")

    @classmethod
    def around(cls, name: str, value: float) -> "Range":
        """The usual range of a positive value."""
        return cls(name=name, low=value / USUAL_FACTOR, high=value * USUAL_FACTOR, scale="log")

    @classmethod
    def among(cls, name: str, choices: Sequence[float]) -> "Range":
        """These rising values, and no others."""
        if not 2 <= len(choices) <= MOST_CHOICES:
            raise InputError(f"the range of {name} must hold 2 to {MOST_CHOICES:,} of its values")
        return cls(name=name, low=choices[0], high=choices[-1], choices=tuple(choices))

    def clip(self, value: float) -> float:
        """The nearest value that is allowed."""
        return self.value(self.place(value)) if self.choices else self._inside(value)

    def _inside(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def warp(self, value: float) -> float:
        """The value on the range's own scale, such as its logarithm."""
        value = self._inside(value)
        if self.scale == "linear":
            return value
        return math.log(value + self.knee if self.scale == "log" else value / (1 - value))

    def unwarp(self, warped: float) -> float:
        """The inverse of `warp`."""
        if self.scale == "linear":
            return warped
        grown = math.exp(warped)
        return self._inside(grown - self.knee if self.scale == "log" else grown / (1 + grown))

    @property
    def width(self) -> float:
        """The span on the range's own scale."""
        return self.warp(self.high) - self.warp(self.low)

    def value(self, place: float) -> float:
        if self.choices:
            return self.choices[round(min(max(place, 0), 1) * (len(self.choices) - 1))]
        if not _AT_AN_END < place < 1 - _AT_AN_END:
            return float(self.low if place < 0.5 else self.high)
        return self.unwarp(float(self.warp(self.low) * (1 - place) + self.warp(self.high) * place))

    def place(self, value: float) -> float:
        if self.choices:
            return int(np.abs(np.subtract(self.choices, value)).argmin()) / (len(self.choices) - 1)
        return (self.warp(value) - self.warp(self.low)) / self.width

    def stepped(self, value: float, steps: int) -> float:
        """The choice so many above `value`, or else the last in that direction."""
        return self.value(self.place(value) + steps / (len(self.choices) - 1))

    def rounded(self, value: float, digits: int) -> float:
        """To so many significant digits, or to zero where that is in range and all but reached."""
        if isinstance(value, int):
            return value
        is_gone = digits < 10 and not self.low and value < 0.005 * self.knee
        return 0.0 if is_gone else float(f"{value:.{digits}g}")


def values_at(ranges: Sequence[Range], x: Array, digits: int = 17) -> Values:
    """Each range's value by name, to so many significant digits."""
    places = zip(ranges, x.tolist(), strict=True)
    return {one.name: one.rounded(one.value(place), digits) for one, place in places}


def point_of(ranges: Sequence[Range], values: Values) -> Array:
    """The inverse of `values_at`."""
    return np.array([one.place(values[one.name]) for one in ranges])


def step_through(
    ranges: Sequence[Range], values: Values, merit: Callable[[Values], tuple[float, Values]]
) -> Values:
    """Walk along each range of choices while that helps, in growing strides if it has many.

    `merit` may improve the other values, and returns them too.
    """
    stepped = [one for one in ranges if one.choices]
    best, moved = (merit(values), True) if stepped else ((0.0, values), False)
    while moved:
        moved = False
        for one, stride in itertools.product(stepped, (1, -1)):
            while (value := one.stepped(best[1][one.name], stride)) != best[1][one.name]:
                if not (trial := merit(best[1] | {one.name: value}))[0] < best[0] - 1e-9:
                    break
                best, stride, moved = trial, stride * (1 + (len(one.choices) > _FEW)), True
    return best[1]


def spread(ranges: Sequence[Range], count: int, *, ordered: bool = False) -> Array:
    """At least `count` points that fill the box evenly. They are the same in every run.

    If they are `ordered`, each run of them fills it too.
    """
    from scipy.stats import qmc

    power = math.ceil(math.log2(count))
    points = qmc.Sobol(len(ranges), scramble=False).random_base2(power) + 2.0 ** (-power - 1)
    for column, one in enumerate(ranges):
        if one.choices:
            points[:, column] = [one.place(one.value(place)) for place in points[:, column]]
    return points if ordered else np.unique(points, axis=0)
