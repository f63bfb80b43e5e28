"""A rectifier's start-up by the cheapest method that passes its own error check."""

import contextlib
from typing import TYPE_CHECKING

from netlists.harmonic.devices import NotApplicableError
from netlists.spice.session import SpiceError
from netlists.startup.rise import Rise
from netlists.startup.transient import AGREEMENT, extrapolate_transients, run_transient
from netlists.steady.bench import Bench, ConvergenceError

if TYPE_CHECKING:
    from netlists.harmonic.solver import HarmonicBalance

LARGEST_ERROR = 0.01
"""In the rise and settling times, by a method's own estimate: half of the 2 % promised."""
_CHEAP_CYCLES = 500


def start_up(bench: Bench, steady_v: float, balance: "HarmonicBalance | None") -> Rise:
    """The output of `bench` from cold. Any method must end at `steady_v`, found by another.

    Without `balance`, only ngspice is used.
    """
    guess_s = 0.0
    if balance is not None:
        from netlists.startup.envelope import follow_envelope  # It loads numba.

        with contextlib.suppress(NotApplicableError, ConvergenceError, SpiceError):
            for tolerance in (1.5e-3, 3e-4):
                rise = follow_envelope(bench, balance, steady_v, tolerance)
                if rise.error < LARGEST_ERROR and abs(rise.final_v / steady_v - 1) < AGREEMENT:
                    return rise
                if (guess_s := rise.settle_s) * bench.frequency_hz < _CHEAP_CYCLES:
                    break
    with contextlib.suppress(ConvergenceError):
        if (scaled := extrapolate_transients(bench, steady_v)) and scaled.error < LARGEST_ERROR:
            return scaled
    return run_transient(bench, steady_v, guess_s)
