"""The built-in boost converter with its control, averaged over its pulses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cosim.circuits.loads import Loaded, held_at, into_resistor, open_circuit
from cosim.converters.base import BestAt, Converter, Harvested
from cosim.converters.chain import Chain
from cosim.converters.fixed_timing import FixedTiming, scaled_table
from netlists.converter import BoostTable, SkippingBoost
from netlists.converter.skipping import HIGHEST_SHARE, INPUT_RIPPLE, SKIPPING_W
from netlists.steady.bench import Bench, SteadyStateSolver

SAMPLE_INTERVAL_S = 16.0
_SAMPLE_S = 0.256
"""With `voc_share` it leaves its input open for this long each time, as TI's chargers do."""
_AGREED = 3e-5
_MOST_STEPS = 20
_STRAIGHT = 0.9995
_FLOOR_DB = -8
# Over the best voltage at the design power: the lowest floor, and the lowest limit.
_LEAST_FLOOR, _LEAST_LIMIT = 0.3, 0.75


def floor_and_least_limit_v(best_at: BestAt, design_v: float) -> tuple[float, float]:
    """The floor is the best voltage well below the design power. No rating lowers a limit more."""
    floor_v = min(max(best_at(_FLOOR_DB).output_v, _LEAST_FLOOR * design_v), design_v)
    return floor_v, max(_LEAST_LIMIT * design_v, floor_v)


@dataclass(frozen=True, kw_only=True, eq=False)
class Skipping(Converter):
    """`circuit`, whose pulses are those of `table`."""

    circuit: SkippingBoost
    table: BoostTable
    """With one pulse in each period, from just below the floor to just above the limit."""
    input_f: float
    """The converter's input capacitor and the rectifier's own."""
    flat_out: Callable[[], FixedTiming] | None
    """The converter above its limit, which takes long to simulate. None holds the limit anyhow."""
    is_rated: bool
    """Whether a device's rating or the user set the limit, and not the rectifier's best point."""
    settings: dict[str, float]

    def _inside_v(self, mean_v: ArrayLike) -> np.ndarray:
        return np.minimum(np.maximum(mean_v, self.table.grid_v[0]), self.table.grid_v[-1])

    def _pulse_v(self, mean_v: ArrayLike) -> np.ndarray:
        """The stiff input that gives the same pulse as a capacitor at this mean voltage."""
        volts, high_v = self._inside_v(mean_v), self.table.grid_v[-1]
        drop_v = self.table.input_a(volts) * self.circuit.boost.period_s / self.input_f
        return np.minimum(volts + drop_v / 6, high_v)

    def _line_ohm(self, mean_v: ArrayLike) -> np.ndarray:
        """The input resistance with one pulse in each period."""
        pulse_v = self._pulse_v(mean_v)
        return self._inside_v(mean_v) ** 2 / (pulse_v * self.table.input_a(pulse_v))

    def _drop_v(self, mean_v: ArrayLike) -> np.ndarray:
        """What one pulse takes from the input capacitor."""
        return mean_v / self._line_ohm(mean_v) * self.circuit.boost.period_s / self.input_f

    def input_a(self, mean_v: float) -> float:
        """The mean current, as the thresholds and the ripple make it."""
        drop_v = self._drop_v(max(mean_v, 1e-9))
        pulses = self.circuit.pulses_a_period(mean_v + drop_v / 2, drop_v)
        return float(pulses * mean_v / self._line_ohm(mean_v))

    def follows(self, duration_s: float) -> bool:
        """Whether its input follows an envelope that repeats so seldom, instead of smoothing it.

        One that samples is taken to hold its input through any envelope.
        """
        return duration_s > self.circuit.boost.period_s and "voc_share" not in self.settings

    def controlled(self, open_v: float) -> SkippingBoost:
        """The circuit with its thresholds as they are after a sample of `open_v`."""
        if not (share := self.settings.get("voc_share")):
            return self.circuit
        level_v = share * open_v + float(self._drop_v(max(share * open_v, 1e-9))) / 2
        level_v = min(max(level_v, self.circuit.floor_v), self.circuit.limit_v)
        return replace(self.circuit, floor_v=level_v, limit_v=level_v)

    def harvest(self, solve: SteadyStateSolver, bench: Bench) -> Harvested:
        circuit, opened = self.circuit, None
        if "voc_share" in self.settings:
            opened = open_circuit(solve, bench)
            circuit = self.controlled(opened[1].output_v)
        stress = opened[1].stress if opened else 0.0
        is_one_level = circuit.floor_v == circuit.limit_v
        loaded = self._on_line(solve, bench, circuit)
        if loaded[1].output_v < circuit.floor_v:
            opened = opened or open_circuit(solve, bench)
            if (open_v := opened[1].output_v) <= circuit.floor_v:
                return Harvested(*opened, float(self.net_w(open_v, 0.0)))
            look_s = circuit.tick_s if is_one_level else circuit.boost.period_s
            return self._at(self._at_floor(solve, bench, circuit.floor_v, look_s, open_v), stress)
        drop_v = float(self._drop_v(circuit.limit_v))
        if loaded[1].output_v <= circuit.limit_v - drop_v / 2:
            return self._at(loaded, stress)
        slope_ohm = circuit.tick_s / self.input_f / 2
        loaded = held_at(solve, bench, circuit.limit_v - drop_v / 2, slope_ohm)
        if loaded[1].output_v > circuit.limit_v and self.flat_out:
            return replace(self.flat_out().harvest(solve, bench), sampling_stress=stress)
        if not is_one_level:
            # The period's own pulse comes whatever the others have left, and so dips lower.
            pulses = max(float(self._line_ohm(circuit.limit_v)) / loaded[0].load_ohm, 1.0)
            dip_v = drop_v / 2 * (1 - pulses**-2) / pulses
            loaded = held_at(solve, bench, circuit.limit_v - drop_v / 2 - dip_v, slope_ohm)
        return self._at(loaded, stress)

    def _on_line(self, solve: SteadyStateSolver, bench: Bench, circuit: SkippingBoost) -> Loaded:
        """With one pulse in each period. That load hardly changes with the voltage."""
        load_ohm = float(self._line_ohm(circuit.floor_v))
        for _ in range(_MOST_STEPS):
            loaded = into_resistor(solve, bench, load_ohm)
            volts = min(max(loaded[1].output_v, circuit.floor_v), circuit.limit_v)
            before_ohm, load_ohm = load_ohm, float(self._line_ohm(volts))
            if abs(load_ohm / before_ohm - 1) < _AGREED or loaded[1].output_v > 1.2 * volts:
                break
        return loaded

    def _at_floor(
        self, solve: SteadyStateSolver, bench: Bench, level_v: float, look_s: float, open_v: float
    ) -> Loaded:
        """The input falls from `level_v` with each pulse, and overshoots it between two looks."""
        half_v = float(self._drop_v(level_v)) / 2
        loaded = held_at(solve, bench, level_v - half_v, look_s / self.input_f / 2)
        # Near the open circuit it creeps up to the threshold, which takes longer than a ramp.
        swing = half_v / (open_v - level_v + half_v)
        if (slowing := swing / math.atanh(min(swing, 1 - 1e-12))) > _STRAIGHT:
            return loaded
        volts = open_v - (open_v - loaded[1].output_v) * slowing
        return into_resistor(solve, bench, volts / max(loaded[1].output_a * slowing, 1e-15))

    @property
    def _on_share(self) -> float:
        return 1 - _SAMPLE_S / SAMPLE_INTERVAL_S * ("voc_share" in self.settings)

    def net_w(self, input_v: ArrayLike, input_w: ArrayLike) -> np.ndarray:
        pulse_v = self._pulse_v(input_v)
        lost_w = self.table.losses_w(pulse_v)
        lost = (lost_w["conduction"] + lost_w["gate_drive"]) / pulse_v / self.table.input_a(pulse_v)
        gross_w = self._on_share * (1 - lost) * np.maximum(input_w, 0)
        return gross_w - lost_w["leakage"] - lost_w["controller"]

    def flow_w(self, harvested: Harvested) -> dict[str, float]:
        from netlists.startup.switching import converter_flow

        volts = harvested.point.output_v
        if volts > self.circuit.limit_v and self.flat_out:
            return self.flat_out().flow_w(harvested)
        pulse_v = float(self._pulse_v(volts))
        flow = converter_flow(self.circuit.boost, pulse_v)
        standing_w = flow["controller"] + flow["leakage"]
        pulses = self._on_share * harvested.rectified_w / pulse_v / self.table.input_a(pulse_v)
        flow |= {name: float(pulses * flow[name]) for name in ("conduction", "gate_drive")}
        flow["conduction"] += (1 - self._on_share) * harvested.rectified_w
        return flow | {"delivered": float(pulses * (flow["delivered"] + standing_w)) - standing_w}

    def scaled(self, best_at: BestAt, chain: Chain) -> Converter:
        best = best_at(0)
        design = {"design_v": best.output_v, "design_w": best.output_v * best.output_a}
        by_v, by_w = (design[name] / self.settings[name] for name in design)
        by_siemens, circuit = by_w / by_v**2, self.circuit
        if chain.hold_v:
            floor_v = limit_v = chain.hold_v / (1 - INPUT_RIPPLE / 2)
        else:
            floor_v, least_v = floor_and_least_limit_v(best_at, best.output_v)
            like_v = circuit.limit_v * (1 if self.is_rated else by_v)
            limit_v = chain.limit_v or max(like_v, least_v)
        limit_v = min(limit_v, HIGHEST_SHARE * circuit.boost.output_v)
        levels = {"floor_v": min(floor_v, limit_v), "limit_v": limit_v}
        by_v = levels["floor_v"] / circuit.floor_v
        controller_w = SKIPPING_W if chain.controller_w is None else chain.controller_w
        by_w, shares = (
            by_siemens * by_v**2,
            {"voc_share": chain.voc_share} if chain.voc_share else {},
        )
        return replace(
            self,
            table=scaled_table(self.table, self.settings, "floor_v", by_v, by_w, controller_w),
            circuit=replace(circuit, floor_v=levels["floor_v"], limit_v=limit_v),
            input_f=self.input_f * by_siemens,
            flat_out=None,
            settings=self.settings | design | levels | shares,
        )
