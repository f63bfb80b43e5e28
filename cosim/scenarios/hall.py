"""The `[hall]` section: a floor with readers on it, and the map of what they cover."""

import math
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from cosim.harvesters.base import Array
from cosim.scenarios.sections import Alternatives, KeyProblem, Section

MAX_READERS = 1000
Side = Annotated[float, Field(ge=0.1, le=1e4)]


class HallSection(Section):
    """A floor with readers on it, for the map of where a tag can be read."""

    alternatives = (Alternatives("readers_m", "spacing_m", "the readers' places"),)

    length_m: Side | None = None
    """The hall's length in metres. With it, a sweep maps the hall."""
    width_m: Side | None = None
    """The hall's width in metres. By default it is the length."""
    spacing_m: Side = 20.0
    """The spacing in metres of a square grid of readers, centred in the hall at
    `source.height_m`."""
    readers_m: tuple[tuple[float, float], ...] | None = None
    """Up to 1,000 pairs ``[x, y]`` in metres from a corner, in place of the grid of readers."""
    points: Annotated[int, Field(ge=4, le=2_000_000)] = 20_000
    """The least number of places on the map."""

    def idle_keys(self) -> dict[str, str]:
        others = [key for key in type(self).model_fields if key != "length_m"]
        return dict.fromkeys(others * (self.length_m is None), "needs hall.length_m")

    @model_validator(mode="after")
    def _few_readers(self) -> Self:
        count = math.prod(self._counts) if self.readers_m is None else len(self.readers_m)
        if not 0 < count <= MAX_READERS:
            key = "spacing_m" if self.readers_m is None else "readers_m"
            raise KeyProblem(key, f"must give 1 to {MAX_READERS:,} readers, not {count:,}")
        return self

    @property
    def sides_m(self) -> tuple[float, float]:
        return self.length_m or 0.0, self.width_m or self.length_m or 0.0

    @property
    def _counts(self) -> list[int]:
        return [max(1, round(side_m / self.spacing_m)) for side_m in self.sides_m]

    def readers(self) -> tuple[tuple[float, float], ...]:
        xs, ys = (
            (side_m / 2 + self.spacing_m * (np.arange(count) - (count - 1) / 2)).tolist()
            for side_m, count in zip(self.sides_m, self._counts, strict=True)
        )
        return self.readers_m or tuple((x, y) for x in xs for y in ys)


def coverage_table(
    hall: HallSection, rise_m: float, distance_m: Array, input_dbm: Array, outage: Array
) -> pd.DataFrame:
    """At the centre of each cell of the floor: the nearest reader's input, and all readers' outage.

    The last three arguments tabulate one reader, `rise_m` above the tags. Closer than the table
    reaches, its end holds; past it, a reader fails.
    """
    step_m, order = math.sqrt(math.prod(hall.sides_m) / hall.points), np.argsort(distance_m)
    counts = [max(2, math.ceil(side_m / step_m - 1e-9)) for side_m in hall.sides_m]
    xs, ys = (
        (np.arange(n) + 0.5) * side_m / n for side_m, n in zip(hall.sides_m, counts, strict=True)
    )
    x_m, y_m = (values.ravel() for values in np.meshgrid(xs, ys))
    log_squares, log_outage = (
        2 * np.log(distance_m[order]),
        np.log(np.maximum(outage[order], 1e-300)),
    )
    nearest, total = np.full(x_m.shape, np.inf), np.zeros(x_m.shape)
    for x, y in hall.readers():
        log_square = np.log((x_m - x) ** 2 + (y_m - y) ** 2 + rise_m**2 + 1e-12)
        nearest = np.minimum(nearest, log_square)
        total += np.interp(log_square, log_squares, log_outage, right=0.0)
    mean_dbm = np.interp(nearest, log_squares, input_dbm[order], right=math.nan)
    return pd.DataFrame(
        {
            "x_m": x_m.round(4),
            "y_m": y_m.round(4),
            "input_dbm": mean_dbm.round(3),
            "outage_read": np.exp(total),
        }
    )
