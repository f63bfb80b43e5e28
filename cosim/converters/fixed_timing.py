"""A switching converter that runs as it was timed, whatever the power."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from cosim.circuits.loads import OPEN_OHM, SHORT_OHM, Loaded
from cosim.converters.base import BestAt, Converter, Harvested
from cosim.converters.chain import Chain
from cosim.converters.own import SimulatedConverter
from cosim.errors import InputError
from netlists.converter import CONTROLLER_W, Boost, BoostTable
from netlists.steady.bench import Bench, SteadyStateSolver

USUAL_V = 0.5
_LOWEST_V = 0.01
_AGREED = 1e-5
"""In the logarithm of the load."""
_LONGEST_STEP = 3.0


@dataclass(frozen=True)
class FixedTiming(Converter):
    """It senses nothing. So at a low input it may pump its store back into the rectifier."""

    table: BoostTable | SimulatedConverter
    settings: dict[str, float]
    lowest_v: float = 0.0
    """Its input is known to be above this, and the table need not go lower."""

    @functools.cached_property
    def _rest_v(self) -> float:
        """The input voltage at which it draws nothing, and to which it lifts an unfed input."""
        if self.lowest_v:
            return 0.0
        volts = self.settings.get("design_v", USUAL_V)
        factor = 0.5 if self.table.input_a(volts) >= 0 else 1.5
        while (self.table.input_a(volts * factor) >= 0) == (factor < 1):
            if not _LOWEST_V < (volts := volts * factor) < self.settings["output_v"]:
                return 0.0
        return brentq(self.table.input_a, volts, volts * factor, xtol=1e-14)

    def _chord(self, volts: float) -> float:
        """The logarithm of the resistance from `_rest_v` to the converter's current at `volts`."""
        volts = max(volts, self.lowest_v)
        volts += 1e-6 * (abs(volts - self._rest_v) < 5e-7)
        siemens = float(self.table.input_a(volts)) / (volts - self._rest_v)
        return -math.log(min(max(siemens, 1 / OPEN_OHM), 1 / SHORT_OHM))

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        """The load is a resistor to `_rest_v`, which is much like the converter, and is refined."""

        @functools.cache
        def loaded(log_ohm: float) -> Loaded:
            one = replace(bench, load_ohm=math.exp(log_ohm), load_v=self._rest_v, smoothed=True)
            return one, solve(one)

        def gap(log_ohm: float) -> float:
            return self._chord(loaded(log_ohm)[1].output_v) - log_ohm

        here = self._chord(self.settings.get("design_v", USUAL_V))
        while abs(gap(here)) > _AGREED:
            there = here + float(np.clip(1.5 * gap(here), -_LONGEST_STEP, _LONGEST_STEP))
            there = float(np.clip(there, math.log(SHORT_OHM), math.log(OPEN_OHM)))
            if gap(here) * gap(there) < 0:
                return self._at(loaded(brentq(gap, here, there, xtol=_AGREED)))
            here = there
        return self._at(loaded(here))

    def net_w(self, input_v: ArrayLike, input_w: ArrayLike) -> np.ndarray:
        volts = np.maximum(input_v, self.lowest_v)
        if isinstance(self.table, BoostTable):
            return self.table.output_w(volts)
        return np.vectorize(self.table.output_w, otypes="d")(volts)

    @property
    def idle_w(self) -> float:
        return max(0.0, -float(self.net_w(self._rest_v, 0.0)))

    def flow_w(self, harvested: Harvested) -> dict[str, float]:
        from netlists.startup.switching import PULSED_SHARE, converter_flow

        if not isinstance(self.table, BoostTable):
            return super().flow_w(harvested)
        boost, volts = Boost.from_settings(self.settings), harvested.point.output_v
        # Those are of a stiff input, so the voltage is that at which one draws as much.
        sag = boost.on_s**2 / (2 * boost.inductor_h * self.settings["input_capacitor_f"])
        drop_v = harvested.point.output_a * boost.period_s / self.settings["input_capacitor_f"]
        is_pulsed = not self.lowest_v and volts < PULSED_SHARE * boost.output_v
        flow = converter_flow(boost, volts + is_pulsed * (drop_v / 2 - sag * volts / 3))
        # Ripple also changes the current that is left for a diode to finish.
        flow["conduction"] += flow["delivered"] - harvested.net_w
        return flow | {"delivered": harvested.net_w}

    def scaled(self, best_at: BestAt, chain: Chain) -> Converter:
        if not isinstance(self.table, BoostTable):
            return self
        best = best_at(0)
        design = {"design_v": best.output_v, "design_w": best.output_v * best.output_a}
        by_v, by_w = (design[name] / self.settings[name] for name in design)
        controller_w = CONTROLLER_W if chain.controller_w is None else chain.controller_w
        table = scaled_table(self.table, self.settings, "design_v", by_v, by_w, controller_w)
        return FixedTiming(table, self.settings | design)


def scaled_table(
    table: BoostTable,
    settings: dict[str, float],
    timed_at: str,
    by_v: float,
    by_w: float,
    controller_w: float,
) -> BoostTable:
    """The table of a converter timed for other multiples of the voltage `timed_at` and its power.

    A boost converter's flows follow its pulse rate, and V / (output - V). Conduction loses a share
    that goes as the peak current over V, and the gates one that goes as its inverse square. At the
    best peak current, both therefore go as V^(-2/3).
    """
    like_v, top_v = settings[timed_at], settings["output_v"]
    if min(by_v, by_w) <= 0 or by_v * like_v >= top_v:
        raise InputError("no boost converter suits this rectifier")
    by_odds = by_v * (top_v - like_v) / (top_v - by_v * like_v)
    stretch = by_odds / (1 + (by_odds - 1) * np.minimum(table.grid_v / top_v, 1))
    by_lost_w = by_w * by_v ** (-2 / 3)
    return replace(
        table,
        grid_v=table.grid_v * stretch,
        current_a=table.current_a * by_w / by_v,
        conduction_w=table.conduction_w * stretch * by_lost_w / by_v,
        gate_drive_w=table.gate_drive_w * by_lost_w,
        controller_w=np.full_like(table.grid_v, controller_w),
    )
