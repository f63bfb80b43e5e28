"""Converters known by their efficiency, which differ in the load that they present."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cosim.circuits.loads import best_point, held_at, open_circuit
from cosim.converters.base import Converter, Harvested
from netlists.steady.bench import Bench, SteadyStateSolver


@dataclass(frozen=True, kw_only=True)
class Averaged(Converter):
    delivered_w: Callable[[float, float], float]
    """Of the input's voltage and power: the net output."""
    settings: dict[str, float]

    def net_w(self, input_v: ArrayLike, input_w: ArrayLike) -> np.ndarray:
        return np.vectorize(self.delivered_w, otypes="d")(input_v, input_w)


@dataclass(frozen=True, kw_only=True)
class Resistive(Averaged):
    """A resistor, or a converter whose input acts as one."""

    smoothed: bool

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        bench = replace(bench, load_ohm=self.settings["load_ohm"], smoothed=self.smoothed)
        return self._at((bench, solve(bench)))


@dataclass(frozen=True, kw_only=True)
class IdealMppt(Averaged):
    """A converter that always finds the voltage at which it delivers most."""

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        return self._at(best_point(solve, bench, self.delivered_w))


@dataclass(frozen=True, kw_only=True)
class Holding(Averaged):
    """A converter that holds its input at `hold_v`, or at `voc_share` of the open circuit's."""

    input_v: tuple[float, float] = (0.0, math.inf)
    """It is off below the first, and holds its input at the second rather than above it."""

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        opened, share = open_circuit(solve, bench), self.settings.get("voc_share")
        open_v = opened[1].output_v
        volts = min(share * open_v if share else self.settings["hold_v"], self.input_v[1])
        if not self.input_v[0] <= volts < open_v:
            return Harvested(*opened, self.delivered_w(0.0, 0.0))
        return self._at(held_at(solve, bench, volts), opened[1].stress if share else 0.0)
