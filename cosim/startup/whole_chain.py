"""Start-up of rectifier, boost converter and store together."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from cosim.circuits.engine import Engine, SpotCheck
from cosim.circuits.loads import open_circuit_v, storage_f
from cosim.errors import InputError
from cosim.startup.sensitivity import power_to_supply
from cosim.startup.setup import Setup
from netlists.startup.charging import START_V, Charger, Charging
from netlists.startup.rise import Rise
from netlists.startup.switching import Stage
from netlists.steady.bench import Bench

BATTERY_V = 3.7
"""One lithium cell."""
_CURVE_POINTS = 25
_MOST_RIPPLE = 0.1
_MOST_STORE_F = 100.0


def _current_curve(setup: Setup, bench: Bench) -> tuple[Callable, Callable]:
    """The rectifier's DC current and its stress, against its output voltage."""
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

    return current_a, lambda output_v: np.interp(output_v, volts, found["stress"])


def make_charger(
    setup: Setup, *, output_v: float, inductor_h: float, store_f: float, load_ohm: float | None
) -> Charger:
    """The converter designed for this rectifier, with an input capacitor for 5 % ripple."""
    if not 0 < store_f <= _MOST_STORE_F:
        raise InputError(f"store_f must be positive and at most 100 F, got {store_f:g}")
    converter, boost = setup.design(output_v, inductor_h)
    least_f = converter.settings["design_w"] * boost.period_s / output_v**2 / _MOST_RIPPLE
    if store_f < least_f:
        raise InputError(
            f"one pulse would lift a store of {store_f:g} F by over a tenth of the output; "
            f"store_f must be at least {1.01 * least_f:.3g}"
        )
    input_f = converter.settings["input_capacitor_f"] + storage_f(setup.bench.circuit)
    return Charger(Stage(boost=boost, input_f=input_f, store_f=store_f), load_ohm or math.inf)


def _state(found: Charging) -> str:
    if math.isnan(found.switching_s):
        return "never switches"
    return "starts" if found.reached else "drains the store" if found.stalled else "falls short"


def charge_store(
    setup: Setup, charger: Charger, input_dbm: float, precharge_v: float
) -> tuple[dict, pd.DataFrame, pd.DataFrame]:
    """One power's row of `settling.csv`, its waveforms, and its last pulse."""
    current_a, stress = _current_curve(setup, setup.at(input_dbm))
    found, stage = charger.charge(current_a, precharge_v), charger.stage
    final_v = stage.boost.output_v if found.reached else float(found.store_v[-1])
    rise = Rise(time_s=found.time_s, output_v=found.store_v, final_v=final_v, method="averaged")
    # The pulse that fills the store may overshoot it, which is ripple.
    rise = replace(rise, output_v=np.minimum(rise.output_v, final_v)) if found.reached else rise
    running = not math.isnan(found.switching_s) and not found.stalled
    row = {
        "input_dbm": input_dbm,
        "output_v": final_v,
        "rise90_s": rise.rise90_s if found.reached else math.nan,
        "settle_s": rise.settle_s if found.reached else math.nan,
        "ripple_v": math.nan,
        "method": rise.method,
        "state": _state(found),
        "switching_s": found.switching_s,
        "rectified_v": found.input_v[-1],
        "inductor_peak_a": math.nan,
        "inductor_highest_a": math.nan,
        "stress": float(stress(found.input_v).max()),
    }
    pulse = pd.DataFrame()
    if running:
        # A pulse that fills the store is the last row, and the voltages before it the one before.
        last = -2 if found.store_v[-1] > final_v * (1 + 1e-6) else -1
        row["rectified_v"] = found.input_v[last]
        pulse = pd.DataFrame(stage.pulse(found.input_v[last], found.store_v[last]))
        pulse = pulse[["time_s", "inductor_a", "switch_v", "input_v", "output_v"]]
        row["ripple_v"] = np.ptp(pulse["output_v"])
        row["inductor_peak_a"] = pulse["inductor_a"].abs().max()
        highest_a = np.abs(stage.pulse(*found.highest_pulse_v)["inductor_a"]).max()
        row["inductor_highest_a"] = max(highest_a, pulse["inductor_a"].abs().max())
    waves = pd.DataFrame(
        {"time_s": found.time_s, "output_v": found.store_v, "rectified_v": found.input_v}
    )
    if not found.reached:  # Keep what moves, not the ages after it.
        moving = (waves - waves.iloc[-1]).abs().iloc[:, 1:].max(axis=1) > 0.01 * found.input_v.max()
        waves = waves[waves["time_s"] <= 2 * waves["time_s"][moving].max()]
    return row, waves, pulse


def chain_sensitivity(setup: Setup, charger: Charger, precharge_v: float) -> pd.DataFrame:
    """The least power that fills the store: from cold, and from a store that something charged."""
    top_v = charger.stage.boost.output_v
    cases = {0.0: "from cold, with no help"}
    if precharge_v >= START_V:
        cases[precharge_v] = f"from a store precharged to {precharge_v:g} V"
    if top_v > BATTERY_V:
        cases[BATTERY_V] = f"from a store that a {BATTERY_V:g} V battery has precharged"

    def row(volts: float) -> dict:
        input_dbm, stress = power_to_supply(setup, charger.needs(volts))
        return {
            "case": cases[volts],
            "precharge_v": volts,
            "input_dbm": input_dbm,
            "stress": stress,
        }

    return pd.DataFrame(setup.engine.runner.map(row, list(cases), "Finding the sensitivity"))
