"""What every converter does: agree with the rectifier on a DC voltage, and pass some power on.

A converter has a large input capacitor, so the rectifier's output has no ripple at the carrier.
Each search starts afresh, so a point does not depend on the one before it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cosim.circuits.loads import Loaded, storage_f
from cosim.converters.chain import Chain
from netlists.steady.bench import Bench, OperatingPoint, SteadyStateSolver, is_silent

BestAt = Callable[[float], OperatingPoint]
"""The rectifier's best point at so many decibels from the design power."""


@dataclass(frozen=True)
class Harvested:
    """The steady state of rectifier and converter at one power."""

    bench: Bench
    point: OperatingPoint
    net_w: float
    """Into the store, less all that the converter draws from it."""
    sampling_stress: float = 0.0
    """The stress while the converter leaves its input open, if it ever does."""
    settle_s: float = 0.0

    @property
    def output_w(self) -> float:
        return max(self.net_w, 0.0)

    @property
    def rectified_w(self) -> float:
        """Negative where the converter pumps its store back into the rectifier."""
        return self.point.output_v * self.point.output_a

    @property
    def stress(self) -> float:
        return max(self.point.stress, self.sampling_stress)


class Converter:
    """A subclass defines `harvest` and `net_w`."""

    settings: dict[str, float]
    """What was chosen for it. They tell one converter of a chain from another."""

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        """The chain's steady state at the power of `bench`."""
        raise NotImplementedError

    def net_w(self, input_v: ArrayLike, input_w: ArrayLike) -> np.ndarray:
        """The net power into the store, at points where it agrees with a rectifier."""
        raise NotImplementedError

    @property
    def idle_w(self) -> float:
        """About what it draws with no RF. A simulated curve has the exact figure."""
        return max(0.0, -float(self.net_w(0.0, 0.0)))

    def flow_w(self, harvested: Harvested) -> dict[str, float]:
        """Where its input goes, by the shares of `netlists.power_flow`."""
        controller_w = self.settings.get("controller_w", 0.0)
        lost_w = harvested.rectified_w - harvested.net_w - controller_w
        return {"conduction": lost_w, "controller": controller_w, "delivered": harvested.net_w}

    def scaled(self, best_at: BestAt, chain: Chain) -> "Converter":
        """A quick guess at the converter of a like `chain` with that `best` point, for a search."""
        return self

    def with_settling(self, solve: SteadyStateSolver, harvested: Harvested) -> Harvested:
        """The time constant is that of a linear source with the same short-circuit current."""
        bench = harvested.bench
        # Far below a transistor's threshold, a transient resolves neither the voltage nor that.
        if harvested.net_w <= 0 or is_silent(bench, harvested.point):
            return harvested
        short_a = abs(solve(replace(bench, load_ohm=0.0, load_v=0.0)).output_a)
        farad = storage_f(bench.circuit) + self.settings.get("input_capacitor_f", 0.0)
        charge_c = farad * abs(harvested.point.output_v)
        return replace(harvested, settle_s=4 * charge_c / short_a if short_a else 0.0)

    def _at(self, loaded: Loaded, sampling_stress: float = 0.0) -> Harvested:
        bench, point = loaded
        net_w = float(self.net_w(point.output_v, point.output_v * point.output_a))
        return Harvested(bench, point, net_w, sampling_stress)
