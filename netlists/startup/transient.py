"""Start-up by ngspice's transient: in full, or with the large capacitors made smaller."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netlists.circuit import OUT
from netlists.errors import SimulationError
from netlists.spice import session
from netlists.startup.rise import RISE, Rise
from netlists.steady.bench import Bench, ConvergenceError
from netlists.steady.cycles import transient_options

MOST_STEPS = 4e7
"""In one transient. That is minutes, and over half a gigabyte."""
AGREEMENT = 0.005
"""How closely a start-up must end on the steady state."""
_STEPS = (256, 512, 1024, 2048)
# A run lasts this many settling times, which leaves 0.02 % of an exponential's way to go.
_OVERRUN = 2.2
_TIME_LIMIT_S = 3600.0
# A capacitor this small is still a short at the carrier: 100 pF at 900 MHz.
_SHORT_OHM = 1.8


class TooLongError(SimulationError):
    """The transient would take more than `MOST_STEPS`."""


def smallest_short_f(bench: Bench) -> float:
    """How far a large capacitor can be cut down with no effect on the carrier."""
    return 1 / (2 * math.pi * bench.frequency_hz * _SHORT_OHM)


def transient_cards(bench: Bench, bench_cards: Sequence[str], steps: int) -> list[str]:
    """The deck for a transient of the circuit from rest, at `steps` points a cycle."""
    cards = [*bench.circuit.definitions, transient_options(bench), *bench_cards]
    for element in (*bench.plain_elements, *bench.lumped_parts(steps)):
        card = re.sub(r"\sic=\S+", "", element.card)
        # Without `rel` a line sets ever more breakpoints.
        cards.append(f"{card} rel=1e9" if element.kind == "t" else card)
    return cards


def simulate_output(
    bench: Bench, bench_cards: Sequence[str], end_s: float, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Times and output voltages from rest to just past `end_s`, at `steps` points a cycle."""
    cards = [*transient_cards(bench, bench_cards, steps), f".save v({OUT})"]
    step_s = 1 / bench.frequency_hz / steps
    command = f"tran {step_s:.17g} {end_s + step_s:.17g} 0 {step_s:.17g} uic"
    found = session.analyse(cards, command, ["time", OUT], time_limit_s=_TIME_LIMIT_S)
    if found["time"][-1] < end_s:
        raise session.SpiceError("ngspice stopped before the end of the transient")
    return found["time"], found[OUT]


def window_means(time_s: np.ndarray, values: np.ndarray, edges_s: np.ndarray) -> np.ndarray:
    """The mean of a wave between each edge and the next."""
    area = np.append(0, np.cumsum(np.diff(time_s) * (values[1:] + values[:-1]) / 2))
    return np.diff(np.interp(edges_s, time_s, area)) / np.diff(edges_s)


def _cycle_means(bench: Bench, cycles: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    if cycles * steps > MOST_STEPS:
        raise TooLongError(
            f"{bench} takes over {MOST_STEPS / steps / _OVERRUN:,.0f} cycles to settle, too many "
            "for a full transient, and no shorter method passed its error check"
        )
    period_s = 1 / bench.frequency_hz
    edges_s = np.arange(cycles + 1) * period_s
    means_v = window_means(*simulate_output(bench, bench.cards(), edges_s[-1], steps), edges_s)
    return np.append(0, edges_s[1:] - period_s / 2), np.append(0, means_v)


def run_transient(bench: Bench, steady_v: float, settle_s: float = 0.0) -> Rise:
    """Every cycle from cold, until the output is level and at `steady_v`. `settle_s` is a guess."""
    cycles = max(64, math.ceil(1.1 * _OVERRUN * settle_s * bench.frequency_hz))
    for steps in _STEPS:
        while True:
            time_s, output_v = _cycle_means(bench, cycles, steps)
            rise = Rise(time_s=time_s, output_v=output_v, final_v=output_v[-1], method="transient")
            missing = abs(rise.final_v / steady_v - 1)
            level = _OVERRUN * rise.settle_s <= time_s[-1]
            if level and missing < AGREEMENT and _is_flat(output_v, 2e-3):
                return rise
            if level and _is_flat(output_v, missing / 200):
                break  # It rests at another voltage, so the time steps are too coarse.
            # The way still to go says how much longer an exponential would need.
            needed = 10 / -math.log(min(max(missing, 1e-2), 0.9))
            cycles = math.ceil(cycles * min(max(needed if missing > 0.02 else 0, 1.6), 30))
    raise ConvergenceError(
        f"{bench} comes to rest at {rise.final_v:.4g} V from cold, not at its steady state of "
        f"{steady_v:.4g} V"
    )


def _is_flat(output_v: np.ndarray, share: float) -> bool:
    return bool(np.ptp(output_v[-len(output_v) // 4 :]) <= share * abs(output_v[-1]))


def extrapolate_transients(bench: Bench, steady_v: float) -> Rise | None:
    """The start-up from three transients with the largest capacitors scaled down together.

    Where those set the pace, the time to reach any voltage is a straight line in their size. The
    third run shows how straight. None if that saves nothing, or the output does not rise steadily.
    """
    short_f = smallest_short_f(bench)
    large_f = [e.farad for e in bench.circuit.elements if e.farad > 8 * short_f]
    if not large_f or max(large_f) > 30 * min(large_f):
        return None
    scales = short_f / min(large_f) * np.array([1, 2, 3])
    shares = np.union1d(np.linspace(0, 0.995, 200), [RISE, 0.98])
    times_s, guess_s = [], 0.0
    for scale in scales:
        elements = tuple(
            replace(e, rest=f"{e.farad * scale:.15g}") if e.farad in large_f else e
            for e in bench.circuit.elements
        )
        small = replace(bench, circuit=replace(bench.circuit, elements=elements))
        rise = run_transient(small, steady_v, guess_s * scale)
        share, guess_s = rise.output_v / rise.final_v, rise.settle_s / scale
        if (np.maximum.accumulate(share) - share).max() > 2e-3:
            return None
        times_s.append(np.interp(shares, np.maximum.accumulate(share), rise.time_s))
    lower_s, upper_s = np.diff(times_s, axis=0) / scales[0]
    time_s = np.maximum.accumulate(times_s[2] + upper_s * (1 - scales[2]))
    judged = np.isin(shares, [RISE, 0.98])
    return Rise(
        time_s=time_s,
        output_v=shares * rise.final_v,
        final_v=rise.final_v,
        method="scaled transient",
        error=float(2 * np.abs(lower_s[judged] / upper_s[judged] - 1).max()),
    )
