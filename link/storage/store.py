"""What holds a node's energy, and what fills it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from link.checks import require_positive, require_within
from link.errors import InputError
from link.fading.power import Array
from link.systems.system import Harvest

COLD_LEVELS = 25
"""How many store voltages, evenly spaced from 0 to the start, describe a cold start."""


@dataclass(frozen=True, kw_only=True)
class Store:
    """By default an ideal one: unlimited, lossless and empty."""

    full_j: float = math.inf
    reserve_j: float = 0.0
    """The electronics cannot draw on this much, though it leaks."""
    initial_j: float | None = None
    """None asks for the long run: the store starts at its reserve, and warms up uncounted."""
    leakage_per_s: float = 0.0
    """The rate at which the energy decays."""
    charge_efficiency: float = 1.0
    capacitance_f: float = 0.0
    """Of a store that is a capacitor, which a cold start needs."""

    def __post_init__(self) -> None:
        require_within(0, math.inf, reserve_j=self.reserve_j, leakage_per_s=self.leakage_per_s)
        require_within(0, 1, charge_efficiency=self.charge_efficiency)
        if not self.reserve_j < self.full_j:
            raise InputError("a store must hold more when full than its reserve")
        require_within(0, self.full_j, initial_j=self.initial_j or 0.0)


@dataclass(frozen=True, kw_only=True)
class ColdStart:
    """A converter that its store, a capacitor, must power before it runs."""

    start_v: float
    stop_v: float
    current_a: Callable[[Array], Array]
    """Until it starts: from RF powers (n,) to the store's currents (n, COLD_LEVELS)."""
    input_f: float = 0.0
    """Each rectifier's own capacitance, which must be charged with the store."""
    leak_a: tuple[float, ...] = (0.0,) * COLD_LEVELS
    """What that and the controller lose between harvests, at each of the store's levels."""

    def __post_init__(self) -> None:
        require_positive(start_v=self.start_v)
        require_within(0, self.start_v, stop_v=self.stop_v)


@dataclass(frozen=True, kw_only=True)
class Settling:
    """A rectifier whose capacitor moves towards its steady voltage, and what that delivers."""

    time_constant_s: Callable[[Array], Array]
    """Against RF power."""
    steady_v: Callable[[Array], Array]
    """Against RF power."""
    conductance: Callable[[Array], Array] = np.ones_like
    """The power delivered over the square of the voltage, against the voltage."""
    hold_s: float = 0.0
    """The time constant with which the capacitor leaks between two harvests."""
    is_held: bool = False
    """Whether a converter holds the voltage. The capacitor then bridges no fade, and each harvest
    only makes good what it has leaked. `time_constant_s` is that from an empty one."""

    def after(self, pause_s: float) -> "Settling":
        """The same as a plain lag, for harvests that are `pause_s` apart."""
        if not self.is_held:
            return self
        leaked = 1 - self.kept_share(pause_s)
        return Settling(
            time_constant_s=lambda rf_w: leaked * self.time_constant_s(rf_w), steady_v=self.steady_v
        )

    def kept_share(self, pause_s: float) -> float:
        """The share of the voltage that outlasts a pause."""
        return math.exp(-pause_s / self.hold_s) if self.hold_s else float(pause_s == 0)

    def response(self, rf_w: Array, time_s: float) -> tuple[Array, ...]:
        """Polynomials in the opening voltage, for a harvest of `time_s`, from the lowest term.

        Three terms give the voltage's mean square, and two the closing voltage.
        """
        x = time_s / np.maximum(self.time_constant_s(rf_w), 1e-300 * time_s)
        volts, risen = self.steady_v(rf_w), -np.expm1(-x)
        from_empty = np.maximum(1 - (risen + risen**2 / 2) / x, 0)
        linear, square = risen**2 / x, (risen - risen**2 / 2) / x
        return from_empty * volts**2, linear * volts, square, risen * volts, 1 - risen


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """A charger that sets its input voltage from a sample, and keeps it while the power changes."""

    interval_s: float
    kept_share: Callable[[Array, Array], Array]
    """Of the RF power now and that at the sample: the harvest over that with a fresh sample."""


@dataclass(frozen=True, kw_only=True)
class Supply:
    """A harvester, with what it takes to get going."""

    harvest: Harvest
    """In its steady state, and net: negative where it draws more than it delivers."""
    settling: Settling | None = None
    """Of what RF brings, which is `harvest` plus `idle_w`."""
    cold: ColdStart | None = None
    sampling: Sampling | None = None

    @property
    def idle_w(self) -> float:
        """What the harvester draws while there is no RF, as between two harvests."""
        return max(0.0, -float(self.harvest(np.zeros(1))[0]))
