"""Start-up of rectifier, converter and store together."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cosim.circuits.engine import Engine, SpotCheck
from cosim.circuits.loads import open_circuit_v, storage_f
from cosim.converters.base import Converter
from cosim.converters.chain import Chain
from cosim.converters.chargers import CHARGERS
from cosim.converters.kinds import BOOSTS
from cosim.converters.skipping import Skipping
from cosim.errors import InputError
from cosim.startup.energy_balance import charge_by_energy
from cosim.startup.sensitivity import Need, power_to_supply
from cosim.startup.setup import Setup
from netlists.converter import Boost
from netlists.startup.charging import START_V, Charger, Charging
from netlists.startup.rise import Rise
from netlists.startup.switching import Stage
from netlists.steady.bench import Bench, SteadyStateSolver

BATTERY_V = 3.7
"""One lithium cell."""
_CURVE_POINTS = 25
_MOST_RIPPLE = 0.1
_LEAST_GAIN_W = 1e-9
_MOST_STORE_F = 100.0


def _current_curve(setup: Setup, bench: Bench) -> tuple[Callable, Callable, float]:
    """The rectifier's DC current and stress against its output voltage, and its open circuit."""
    from scipy.interpolate import CubicSpline

    def sample(engine: Engine) -> list[SpotCheck]:
        solve = engine.solver()
        open_v = max(open_circuit_v(solve, bench), 1e-6)
        volts = open_v * np.sin(np.linspace(0, np.pi / 2, _CURVE_POINTS))
        held = [replace(bench, load_v=v) for v in volts.tolist()]
        return [SpotCheck(one, solve(one)) for one in held]

    def simulate() -> dict[str, np.ndarray]:
        solved = setup.engine.checked(sample, lambda solved: [solved[_CURVE_POINTS // 3]])
        rows = [(one.bench.load_v, one.point.output_a, one.point.stress) for one in solved]
        return dict(zip(("volts", "amps", "stress"), np.transpose(rows), strict=True))

    key = f"current curve {setup.engine.name} {bench!r}"
    found = setup.engine.runner.remember(key, simulate)
    volts, amps = found["volts"], found["amps"]
    spline = CubicSpline(volts, amps)
    slope_s = min((amps[-1] - amps[-3]) / (volts[-1] - volts[-3]), 0.0)

    def current_a(output_v: float) -> float:
        inside_v = min(max(output_v, 0.0), volts[-1])
        return float(spline(inside_v)) + slope_s * (output_v - inside_v)

    return current_a, lambda output_v: np.interp(output_v, volts, found["stress"]), volts[-1]


@dataclass(frozen=True, kw_only=True)
class WholeChain:
    """A converter between the rectifier of `setup` and a store, which may have a load."""

    setup: Setup
    chain: Chain
    converter: Converter
    store_f: float
    load_ohm: float
    precharge_v: float

    def __post_init__(self) -> None:
        top_v, settings = self.chain.output_v, self.converter.settings
        if not 0 <= self.precharge_v < top_v:
            raise InputError(
                f"precharge_v must be from 0 to below the output's {top_v:g} V, "
                f"got {self.precharge_v:g}"
            )
        if not 0 < self.store_f <= _MOST_STORE_F:
            raise InputError(f"store_f must be positive and at most 100 F, got {self.store_f:g}")
        pulse_j = settings.get("design_w", 0.0) * settings.get("period_s", 0.0)
        if self.store_f < (least_f := pulse_j / top_v**2 / _MOST_RIPPLE):
            raise InputError(
                f"one pulse would lift a store of {self.store_f:g} F by over a tenth of the "
                f"output; store_f must be at least {1.01 * least_f:.3g}"
            )

    @property
    def input_f(self) -> float:
        return self.converter.settings.get("input_capacitor_f", 0.0) + storage_f(self.chain.circuit)

    @functools.cached_property
    def _switched(self) -> Charger | None:
        """The built-in converter, which is followed pulse by pulse."""
        if self.chain.converter not in BOOSTS:
            return None
        boost = Boost.from_settings(self.converter.settings)
        return Charger(
            Stage(boost=boost, input_f=self.input_f, store_f=self.store_f), self.load_ohm
        )

    def charge(self, input_dbm: float) -> tuple[dict, pd.DataFrame, pd.DataFrame]:
        """One power's row of `settling.csv`, its waveforms, and its last pulse."""
        current_a, stress, open_v = _current_curve(self.setup, self.setup.at(input_dbm))
        steady, converter = self.setup.steady(self.converter, input_dbm), self.converter
        if self._switched:
            control = converter.controlled(open_v) if isinstance(converter, Skipping) else None
            found = self._switched.charge(current_a, self.precharge_v, control)
        else:
            found = charge_by_energy(
                self.chain,
                steady,
                current_a,
                controller_w=converter.settings.get("controller_w", 0.0),
                input_f=self.input_f,
                store_f=self.store_f,
                load_ohm=self.load_ohm,
                precharge_v=self.precharge_v,
            )
        final_v = self.chain.output_v if found.reached else float(found.store_v[-1])
        # The pulse that fills the store may overshoot it, which is ripple.
        store_v = np.minimum(found.store_v, final_v) if found.reached else found.store_v
        method = "averaged" if self._switched else "energy balance"
        rise = Rise(time_s=found.time_s, output_v=store_v, final_v=final_v, method=method)
        row = {
            "input_dbm": input_dbm,
            "output_v": final_v,
            "rise90_s": rise.rise90_s if found.reached else math.nan,
            "settle_s": rise.settle_s if found.reached else math.nan,
            "ripple_v": math.nan,
            "method": method,
            "state": _state(found),
            "switching_s": found.switching_s,
            "rectified_v": found.input_v[-1],
            "inductor_peak_a": math.nan,
            "inductor_highest_a": math.nan,
            "stress": max(float(stress(found.input_v).max()), steady.sampling_stress),
            "net_w": steady.net_w,
        }
        pulse = pd.DataFrame()
        if self._switched and not (math.isnan(found.switching_s) or found.stalled):
            pulse, cells = _last_pulse(self._switched.stage, found, final_v)
            row |= cells
        waves = pd.DataFrame(
            {"time_s": found.time_s, "output_v": found.store_v, "rectified_v": found.input_v}
        )
        if not found.reached:  # Keep what moves, not the ages after it.
            away_v = (waves - waves.iloc[-1]).abs().iloc[:, 1:].max(axis=1)
            moving_s = waves["time_s"][away_v > 0.01 * found.input_v.max()]
            waves = waves[waves["time_s"] <= 2 * moving_s.max()] if moving_s.any() else waves
        return row, waves, pulse

    @property
    def start_v(self) -> float:
        """The store's voltage from which the converter runs; 0 where that is not known."""
        chip = CHARGERS.get(str(self.chain.converter))
        return START_V if self._switched else chip.start_v if chip else 0.0

    def _surplus(self, solve: SteadyStateSolver, bench: Bench) -> tuple[float, SpotCheck]:
        """What a full store gains, over the RF power."""
        steady = self.converter.harvest(solve, bench)
        spare_w = steady.net_w - self.chain.output_v**2 / self.load_ohm - _LEAST_GAIN_W
        return spare_w / bench.input_w, SpotCheck(steady.bench, steady.point, _LEAST_GAIN_W)

    def _needs(self, precharge_v: float) -> tuple[list[tuple[float, float]], list[Need]]:
        converter, is_cold = self.converter, precharge_v < self.start_v
        if self._switched and "voc_share" not in converter.settings:
            control = converter.circuit if isinstance(converter, Skipping) else None
            return self._switched.needs(precharge_v, control), []
        if self._switched:
            return [self._switched.cold_need()] * is_cold, [self._surplus]
        if not (is_cold and (chip := CHARGERS.get(str(self.chain.converter)))):
            return [], [self._surplus]
        cold_w = max(chip.cold_w, chip.start_v**2 / self.load_ohm / chip.cold_efficiency)
        return [(chip.cold_v, cold_w / chip.cold_v)], [self._surplus]

    def sensitivity(self) -> pd.DataFrame:
        """The least power that fills the store: from cold, and from one that something charged."""
        cases = {0.0: "from cold, with no help"}
        if not self.start_v:
            cases = {0.0: "if the converter works from an empty store"}
        elif self.precharge_v >= self.start_v:
            cases[self.precharge_v] = f"from a store precharged to {self.precharge_v:g} V"
        if self.start_v and self.chain.output_v > BATTERY_V:
            cases[BATTERY_V] = f"from a store that a {BATTERY_V:g} V battery has precharged"

        def row(volts: float) -> dict:
            input_dbm, stress = power_to_supply(self.setup, *self._needs(volts))
            cells = {"precharge_v": volts, "input_dbm": input_dbm, "stress": stress}
            return {"case": cases[volts]} | cells

        runner = self.setup.engine.runner
        return pd.DataFrame(runner.map(row, list(cases), "Finding the sensitivity"))


def _state(found: Charging) -> str:
    if found.reached:
        return "starts"
    if found.stalled:
        return "drains the store"
    return "never switches" if math.isnan(found.switching_s) else "falls short"


def _last_pulse(stage: Stage, found: Charging, final_v: float) -> tuple[pd.DataFrame, dict]:
    """Its waveforms, and the cells of `settling.csv` that are read from pulses."""
    # A pulse that fills the store is the last row, and the voltages before it the one before.
    last = -2 if found.store_v[-1] > final_v * (1 + 1e-6) else -1
    pulse = pd.DataFrame(stage.pulse(found.input_v[last], found.store_v[last]))
    peak_a = pulse["inductor_a"].abs().max()
    highest_a = np.abs(stage.pulse(*found.highest_pulse_v)["inductor_a"]).max()
    return pulse[["time_s", "inductor_a", "switch_v", "input_v", "output_v"]], {
        "rectified_v": found.input_v[last],
        "ripple_v": np.ptp(pulse["output_v"]),
        "inductor_peak_a": peak_a,
        "inductor_highest_a": max(highest_a, peak_a),
    }
