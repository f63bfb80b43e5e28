"""The boost converter in ngspice, between capacitors or between stiff sources."""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from netlists.converter.boost import Boost
from netlists.converter.estimate import ringing_s
from netlists.converter.fixed import BoostTable
from netlists.converter.pulse import ALONE_S, OPTIONS, follow_switching, single_pulse
from netlists.errors import InputError, SimulationError
from netlists.spice.session import Vectors, analyse

_VECTORS = {
    "time_s": "time",
    "input_v": "in",
    "output_v": "out",
    "switch_v": "x1.sw",
    "inductor_a": "l.x1.l1#branch",
    "input_a": "vin#branch",
    "output_a": "vout#branch",
    "drive_a": "vdrive#branch",
}
_DIODE_V = 0.55
_SERIES_OHM = 1e-3
_STIFF_F = 1e-3
PULSED_SHARE = 0.5
"""Of the output: below this input, the current comes in pulses that an input capacitor feeds."""
_MOST_PERIODS = 512


def _simulate(boost: Boost, supplies: Sequence[str], stop_s: float, step_s: float) -> Vectors:
    """`supplies` hold the nodes `source` and `store`. The store feeds the gate drivers."""
    senses = ["vin source in 0", "vout out store 0", "vdrive store drive 0"]
    found = follow_switching(
        boost,
        [*senses, *supplies],
        list(_VECTORS.values()),
        stop_s=stop_s,
        step_s=step_s,
        abstol_a=lambda attempt: 1e-10 * 3**attempt,
    )
    return {name: found[vector] for name, vector in _VECTORS.items()}


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A converter between its input capacitor and its store."""

    boost: Boost
    input_f: float
    store_f: float

    def pulse(self, input_v: float, store_v: float) -> Vectors:
        """The waveforms of one pulse from rest, until the inductor has emptied and rung a while."""
        boost, ring_s = self.boost, ringing_s(self.boost)
        swing_s = math.pi * math.sqrt(boost.inductor_h / (1 / self.input_f + 1 / self.store_f))
        flux = input_v * boost.on_s - (store_v - input_v) * boost.off_s
        across_v = (store_v - input_v if flux > 0 else input_v) + _DIODE_V
        tail_s = min(abs(flux) / max(across_v, 1e-3), swing_s)
        stop_s = boost.pulse_s + 1.2 * tail_s + 4 * ring_s
        if stop_s - 4 * ring_s > boost.period_s:
            raise InputError(
                f"from {input_v:.3g} V to {store_v:.3g} V the converter's pulses would overlap, "
                "which its start-up model does not cover; use a larger inductor"
            )
        # A large capacitor turns the rounding of its voltage into current, which stalls short time
        # steps. So each holds only its change of voltage, behind a milliohm.
        supplies = []
        for node, volts, farad in [
            ("source", input_v, self.input_f),
            ("store", store_v, self.store_f),
        ]:
            supplies += [
                f"v{node} {node} {node}1 {volts}",
                f"r{node} {node}1 {node}2 {_SERIES_OHM}",
            ]
            supplies += [f"c{node} {node}2 0 {farad}", f".ic v({node}2)=0"]
        waves = _simulate(replace(boost, period_s=ALONE_S), supplies, stop_s, stop_s / 150)
        waves["output_v"] -= _SERIES_OHM * (waves["output_a"] - waves["drive_a"])
        return waves

    def jump_v(self, input_v: float, store_v: float) -> np.ndarray:
        """What one pulse adds to the input's and the store's voltage, after the gate drive."""
        waves = self.pulse(input_v, store_v)
        time_s = waves["time_s"]
        amps = np.array([-waves["input_a"], waves["output_a"] - waves["drive_a"]])
        # The last ringing only moves charge to and fro, so a smooth end leaves it out.
        ring_s = ringing_s(self.boost)
        fade = np.sin(np.pi / 2 * np.minimum((time_s[-1] - time_s) / (3 * ring_s), 1)) ** 2
        # Leakage at rest is counted apart. A forward current in the diode ends with the pulse.
        resting_a = amps[:, :1] if input_v < store_v else 0
        charge_c = np.trapezoid((amps - resting_a) * fade, time_s)
        return charge_c / [self.input_f, self.store_f]


def with_ripple(table: BoostTable, boost: Boost, input_f: float) -> BoostTable:
    """`table` against the mean voltage of an input capacitor, in place of a stiff input.

    Only pulses that start from rest, well below the output, are simulated again.
    """
    stage, rows = Stage(boost=boost, input_f=input_f, store_f=_STIFF_F), np.array(astuple(table)).T
    sag = boost.on_s**2 / (2 * boost.inductor_h * input_f)
    again = rows[(rows[:, 0] > 0) & (rows[:, 0] < PULSED_SHARE * boost.output_v)]
    if (
        not len(again)
        or max(single_pulse(boost, v).quiet_s for v in again[[0, -1], 0]) > boost.period_s
    ):
        return table
    for row in again:
        before_v = row[0] * (1 + sag / 3)
        jump_v = stage.jump_v(before_v, boost.output_v)
        input_a, store_a = jump_v * [-input_f, _STIFF_F] / boost.period_s
        mean_v = before_v + jump_v[0] / 2
        row[:3] = mean_v, input_a, max(mean_v * input_a - boost.output_v * store_a - row[3], 0)
    # The stiff rows next to these would lie too close to keep the curve smooth.
    kept = rows[(rows[:, 0] == 0) | (rows[:, 0] > (1 + sag) * PULSED_SHARE * boost.output_v)]
    grid_v, current_a, *losses = np.array(sorted(map(tuple, [*again, *kept]))).T
    return BoostTable(grid_v, np.maximum.accumulate(current_a), *losses)


def resting_current(boost: Boost) -> Callable[[float], float]:
    """From input to store with both switches off, against the voltage between the two.

    Forward, that is the PMOS switch's body diode and its channel below threshold.
    """
    from scipy.interpolate import PchipInterpolator

    top_v = boost.output_v
    cards = [*boost.cards(), "vin in 0 0", f"vout out 0 {top_v}", f"vdrive drive 0 {top_v}"]
    found = analyse([*cards, OPTIONS], f"dc vin 0 {top_v + 1.2} 0.01", ["in", "vout#branch"])
    across_v, amps = found["in"] - top_v, found["vout#branch"]
    curve = PchipInterpolator(across_v, np.arcsinh(amps / 1e-12))
    slope_s = (amps[-1] - amps[-2]) / (across_v[-1] - across_v[-2])

    def current_a(volts: float) -> float:
        inside_v = min(max(volts, across_v[0]), across_v[-1])
        return 1e-12 * math.sinh(curve(inside_v)) + slope_s * max(volts - inside_v, 0)

    return current_a


def converter_flow(boost: Boost, input_v: float) -> dict[str, float]:
    """Mean powers with a stiff input and store, each from its own voltages and currents."""
    supplies = [f"vsource source 0 {input_v}", f"vstore store 0 {boost.output_v}"]
    quiet_s = single_pulse(boost, input_v).quiet_s

    def powers_w(waves: Vectors) -> np.ndarray:
        across_v, store_v = waves["input_v"] - waves["switch_v"], waves["output_v"]
        coil_w = boost.winding_ohm * waves["inductor_a"] ** 2 + across_v**2 / boost.core_ohm
        switches_w = waves["switch_v"] * waves["input_a"] - store_v * waves["output_a"]
        stored_w = store_v * (waves["output_a"] - waves["drive_a"])
        return np.array([coil_w + switches_w, store_v * waves["drive_a"], stored_w])

    if quiet_s <= boost.period_s:
        waves = _simulate(replace(boost, period_s=ALONE_S), supplies, quiet_s, quiet_s / 3000)
        watts = powers_w(waves)
        mean_w = watts[:, 0] + np.trapezoid(watts - watts[:, :1], waves["time_s"]) / boost.period_s
    else:
        periods, before_w = 4, np.full(3, np.inf)
        while True:
            waves = _simulate(boost, supplies, periods * boost.period_s, boost.period_s / 500)
            watts, late = powers_w(waves), waves["time_s"] >= periods // 2 * boost.period_s
            mean_w = np.trapezoid(watts[:, late], waves["time_s"][late]) / np.ptp(
                waves["time_s"][late]
            )
            if np.abs(mean_w - before_w).max() < 3e-3 * np.abs(mean_w).sum():
                break
            if (periods := 2 * periods) > _MOST_PERIODS:
                raise SimulationError(f"the converter reaches no steady state at {input_v:g} V")
            before_w = mean_w
    leakage_w = float(watts[0, 0]) if input_v <= boost.output_v else 0.0
    return {
        "conduction": float(mean_w[0]) - leakage_w,
        "leakage": leakage_w,
        "gate_drive": float(mean_w[1]),
        "controller": boost.controller_w,
        "delivered": float(mean_w[2]) - boost.controller_w,
    }
