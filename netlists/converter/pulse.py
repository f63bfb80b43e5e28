"""The converter's mean currents at one input voltage, from as few pulses as they need."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.integrate import cumulative_trapezoid

from netlists.converter.boost import EDGE_S, SHORTEST_S, Boost
from netlists.converter.estimate import estimate, node_f, ringing_s
from netlists.errors import SimulationError
from netlists.spice.session import SpiceError, Vectors, analyse

OPTIONS = ".options reltol=1e-4 trtol=2 chgtol=1e-15 gmin=1e-14"
ABSTOL_A = 1e-11
ALONE_S = 1e3
"""A period that no simulation reaches."""
_DIODE_V = 0.6
_RING_CYCLES = 5
_MOST_PERIODS = 1024


@dataclass(frozen=True)
class Pulse:
    """One pulse from rest. Each array is: from the input, into the store, into the drivers."""

    charge_c: np.ndarray
    """Beyond what `resting_a` carries."""
    resting_a: np.ndarray
    opening_a: float
    """The inductor's current as the PMOS switch opens."""
    quiet_s: float
    """When the ringing has become too weak to change a next pulse."""

    def efficiency(self, input_v: float, output_v: float) -> float:
        """After the gate drive."""
        drawn_c, stored_c, gate_c = self.charge_c
        return output_v * (stored_c - gate_c) / (input_v * drawn_c) if drawn_c > 0 else -math.inf


def follow_switching(
    boost: Boost,
    bench: Sequence[str],
    vectors: Sequence[str],
    *,
    stop_s: float,
    step_s: float,
    abstol_a: Callable[[int], float] = lambda attempt: ABSTOL_A,
) -> Vectors:
    """A transient of the converter on `bench` that has time steps within every edge."""
    starts = EDGE_S + np.arange(max(round(stop_s / boost.period_s), 1)) * boost.period_s
    edges = np.add.outer(starts, np.cumsum([0, boost.on_s, boost.dead_s, boost.off_s])).ravel()
    # ngspice can stall where a body diode cuts off, or lose a pulse source's breakpoints and from
    # then on step over its edges. Either is an accident of the time steps.
    for attempt, method in enumerate(("trap", "trap", "gear", "trap", "gear")):
        deck = [*boost.cards(), *bench, f"{OPTIONS} abstol={abstol_a(attempt)} method={method}"]
        try:
            found = analyse(deck, f"tran {EDGE_S} {stop_s} 0 {step_s * 0.7**attempt}", vectors)
        except SpiceError:
            continue
        time = found["time"]
        steps = np.searchsorted(time, edges + EDGE_S) - np.searchsorted(time, edges)
        if time[-1] >= stop_s * (1 - 1e-6) and steps.min() >= 3:
            return found
    raise SpiceError("ngspice cannot follow the converter's switching")


def _transient(
    boost: Boost, input_v: float, stop_s: float, step_s: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Time, the three currents and the inductor's."""
    bench = [
        f"vin in 0 {input_v}",
        f"vout out 0 {boost.output_v}",
        f"vdrive drive 0 {boost.output_v}",
    ]
    names = ["time", "vin#branch", "vout#branch", "vdrive#branch", "l.x1.l1#branch"]
    found = follow_switching(boost, bench, names, stop_s=stop_s, step_s=step_s)
    time, drawn, stored, gate, coil = (found[name] for name in names)
    return time, np.array([-drawn, stored, -gate]), coil


def single_pulse(boost: Boost, input_v: float) -> Pulse:
    """Simulate until the inductor has emptied, by a switch or a diode, and rung a few times.

    The ringing only moves charge to and fro, so a windowed mean over its last cycles gives the
    charge that will have passed once it has died away.
    """
    henry, farad, output_v = boost.inductor_h, node_f(boost), boost.output_v
    ring_s = ringing_s(boost)
    flux = input_v * boost.on_s - (output_v - input_v) * boost.off_s
    across_v = (output_v - input_v if flux > 0 else input_v) + _DIODE_V
    tail_s = min(abs(flux) / max(across_v, 0.05), 5 * henry / boost.winding_ohm)
    alone = replace(boost, period_s=ALONE_S)
    for _ in range(12):
        start_s = boost.pulse_s + 1.2 * tail_s + _RING_CYCLES * ring_s
        stop_s = start_s + _RING_CYCLES * ring_s
        time, amps, coil = _transient(alone, input_v, stop_s, stop_s / 200)
        charge = cumulative_trapezoid(amps - amps[:, :1], time, initial=0)
        at = np.linspace(start_s, stop_s, 200)
        late = np.array([np.interp(at, time, row) for row in charge])
        weights = np.hanning(at.size) ** 2
        flowing_a = np.average(np.interp(at, time, coil - coil[0]), weights=weights)
        moved_c = np.trapezoid(np.abs(coil - coil[0]), time)
        if abs(flowing_a) * stop_s < 5e-3 * moved_c:
            break
        tail_s = stop_s * 1.5
    else:
        raise SimulationError(f"the converter's inductor does not come to rest at {input_v:g} V")
    decay_s = 2 / (1 / (boost.core_ohm * farad) + boost.winding_ohm / henry)
    return Pulse(
        charge_c=np.average(late, axis=1, weights=weights),
        resting_a=amps[:, 0],
        opening_a=float(np.interp(boost.pulse_s - EDGE_S / 2, time, coil)),
        quiet_s=boost.pulse_s + 1.2 * tail_s + 5 * decay_s,
    )


def mean_currents(boost: Boost, input_v: float, pulse: Pulse) -> np.ndarray:
    """From the input, into the store and into the drivers, given the single pulse there.

    Pulses far apart add up. Otherwise each meets the ringing or the current that the last one
    left, and periods are simulated until their mean repeats.
    """
    if boost.period_s >= pulse.quiet_s:
        return pulse.resting_a + pulse.charge_c / boost.period_s
    periods, last_limit_a = 4, math.inf
    while periods <= _MOST_PERIODS:
        stop_s = periods * boost.period_s
        time, amps, _ = _transient(boost, input_v, stop_s, boost.period_s / 50)
        marks = np.arange(1, 5) / 4 * stop_s
        charge = cumulative_trapezoid([*amps, np.abs(amps[0])], time, initial=0)
        means = np.diff([np.interp(marks, time, row) for row in charge]).T * 4 / stop_s
        (earlier, later), tolerance_a = np.diff(means[:, 0]), 2e-3 * means[2, 3]
        if abs(later) < tolerance_a:
            return means[2, :3]
        # A continuous current settles geometrically, so its limit shows early (Aitken).
        if 0 < later * earlier < earlier**2:
            limit = means[2] + (means[2] - means[1]) * later / (earlier - later)
            if abs(limit[0] - last_limit_a) < 5 * tolerance_a:
                return limit[:3]
            last_limit_a = limit[0]
        periods *= 2
    raise SimulationError(f"the converter reaches no steady state at {input_v:g} V")


def ideally_timed(boost: Boost, input_v: float, on_s: float) -> tuple[Boost, Pulse]:
    """The converter whose PMOS switch opens at zero current after `on_s`, and its pulse."""
    on_s = max(on_s, SHORTEST_S)
    guess = estimate(boost, input_v, on_s)
    timed = replace(boost, on_s=on_s, dead_s=guess.dead_s, off_s=guess.off_s, period_s=ALONE_S)
    pulse = single_pulse(timed, input_v)
    for _ in range(3):
        change_s = pulse.opening_a * boost.inductor_h / (boost.output_v - input_v)
        off_s = max(timed.off_s + change_s, timed.off_s / 2, SHORTEST_S)
        if abs(off_s - timed.off_s) < 0.015 * off_s:
            break
        timed = replace(timed, off_s=off_s)
        pulse = single_pulse(timed, input_v)
    return timed, pulse
