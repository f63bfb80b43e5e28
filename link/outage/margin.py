"""A system's margin as a function of independent variates, which is all that the samplers see.

A set of draws is an array (variates, draws). Its first rows are standard normals, and the rest are
phases in turns.
"""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from link.errors import InputError
from link.fading.law import Complex
from link.fading.power import Array
from link.systems.system import Harvest, System
from link.units import w_to_dbm

Mask = NDArray[np.bool_]

_VARIATES_AT_ONCE = 2**16
"""So that the margin's arrays stay in the processor's cache."""
_FEWEST_AT_ONCE = 256


def standard_normals(shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """By Box and Muller's transform, which is twice as fast in NumPy as its own normals."""
    count = shape[0] * shape[1]
    radius = rng.random((count + 1) // 2)
    np.log(np.subtract(1, radius, out=radius), out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    angle = rng.random(len(radius), np.float32)
    angle *= np.float32(2 * np.pi)
    both = np.empty((2, len(radius)))
    np.multiply(radius, np.cos(angle), out=both[0])
    np.multiply(radius, np.sin(angle, out=angle), out=both[1])
    return both.ravel()[:count].reshape(shape)


def fails(margins: Array, level: float = 1.0) -> Mask:
    """Whether each margin is under `level`. NaN is, so that a search for outages comes upon it."""
    return ~(margins >= level)


def chosen_margins(
    system: System, harvest: Harvest, powers_w: Array, wanted: Collection[str] | None
) -> dict[str, int]:
    """The `wanted` margins, by default all, each with its place among the system's."""
    ordered = np.unique(powers_w)
    names = system.margin_names(np.unique(ordered[[0, len(ordered) // 2, -1]]), harvest)
    wanted = names if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"{system.name} has no margin {unknown[0]!r}: it has {', '.join(names)}")
    return {name: names.index(name) for name in wanted}


class Margins:
    """Some of a system's margins on one harvester."""

    def __init__(self, system: System, harvest: Harvest, names: Sequence[str]) -> None:
        self.system, self.harvest, self.names = system, harvest, names
        counts = np.array([g.law.variates(g.shape) for g in system.gains.values()], int)
        ends = np.cumsum([(0, 0), *counts], axis=0)
        self.normals, self.phases = map(int, ends[-1])
        self.variates = self.normals + self.phases
        self._rows = {
            name: (slice(*ends[i : i + 2, 0]), slice(*(self.normals + ends[i : i + 2, 1])))
            for i, name in enumerate(system.gains)
        }
        self.at_once = max(_VARIATES_AT_ONCE // max(self.variates, 8), _FEWEST_AT_ONCE)
        self.evaluations = 0

    def blocks(self) -> list[list[NDArray[np.intp]]]:
        """For each array of gains, the rows of normals that play one role, in the array's shape."""
        found = []
        for name, gains in self.system.gains.items():
            rows, size = np.r_[self._rows[name][0]], int(np.prod(gains.shape))
            own = len(rows) // size * size
            found.append([*rows[:own].reshape(-1, *gains.shape or (1,)), *rows[own:, None]])
        return found

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws under the system's own laws."""
        return self.with_phases(standard_normals((self.normals, count), rng), rng)

    def with_phases(self, normals: Array, rng: np.random.Generator) -> Array:
        """Draws with these normals, and random phases."""
        draws = np.empty((self.variates, normals.shape[1]))
        draws[: self.normals] = normals
        rng.random(out=draws[self.normals :])
        return draws

    def gains(self, draws: Array) -> dict[str, Complex]:
        """The gains that `draws` stand for."""
        return {
            name: self.system.gains[name].from_variates(draws[normals], draws[phases])
            for name, (normals, phases) in self._rows.items()
        }

    def table(self, draws: Array, powers_w: Sequence[float] | Array) -> Array:
        """The margins, with the shape (margins, powers, draws)."""
        count = draws.shape[1]
        values = np.empty((len(self.names), len(powers_w), count))
        for start in range(0, count, self.at_once):
            part = slice(start, start + self.at_once)
            gains = self.gains(draws[:, part])
            for index, power_w in enumerate(powers_w):
                values[:, index, part] = self.of_gains(gains, power_w)
        self.evaluations += count * len(powers_w)
        return values

    def at(self, draws: Array, power_w: float) -> Array:
        """The first margin of each draw."""
        return self.table(draws, [power_w])[0, 0]

    def of_gains(self, gains: dict[str, Complex], power_w: float) -> Array:
        """The margins, with the shape (margins, draws)."""
        try:
            found = self.system.margins(power_w, self.harvest, gains)
        except np.linalg.LinAlgError:
            # A search goes into fades so deep that one draw's matrix is singular to rounding.
            if (count := len(next(iter(gains.values())))) == 1:
                return np.full((len(self.names), 1), np.nan)
            halves = (slice(count // 2), slice(count // 2, None))
            parts = ({name: gain[half] for name, gain in gains.items()} for half in halves)
            return np.hstack([self.of_gains(part, power_w) for part in parts])
        return np.array([found[name] for name in self.names])

    def refuse_nan(self, margins: Array, power_w: float, name: str | None = None) -> None:
        """Refuse draws that count towards a result and have no margin."""
        if np.isnan(margins).any():
            raise InputError(
                f"the margin {name or self.names[0]!r} of {self.system.name} is NaN in some draws "
                f"at {w_to_dbm(power_w):.4g} dBm, so it is unknown whether the link works in them. "
                "Look for 0/0, 0·inf or the root of a negative number where nothing is harvested"
            )
