"""The whole circuit under a repeating envelope, with the match and every capacitor in motion.

Both methods take the envelope as samples `step_s` apart, in units of the bench's amplitude. They
run it for a lead time and then for one period, and lengthen the lead until that period ends as it
began. They return its output voltage at even times, without the carrier's ripple.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from netlists.harmonic.devices import NotApplicableError
from netlists.harmonic.solver import HarmonicBalance
from netlists.startup.stepper import FEWEST_HARMONICS, Stepper
from netlists.startup.transient import MOST_STEPS, TooLongError, simulate_output, window_means
from netlists.steady.bench import Bench, ConvergenceError

Samples = NDArray[np.complex128]
Volts = NDArray[np.float64]
STEPS_PER_CYCLE = 200
_LEAD_TIME_CONSTANTS = 5
_LEAST_LEAD = 8
_LEAST_CYCLES = 100
_CLOSED = 1e-3
_HARMONIC_TOLERANCE = 1e-3
# The phase, at the envelope's sample rate, of a delay that `Stepper` leaves out.
_LARGEST_LAG = 0.05


def _until_closed(run: Callable[[int], tuple[Volts, float]], lead: float, periods: float) -> Volts:
    """`run` takes the lead in samples, and gives the output and its drift over a period.

    `periods` is the time constant, in periods.
    """
    for doubling in range(6):
        output_v, drift_v = run(math.ceil(lead) << doubling)
        if abs(drift_v) * max(1, periods) <= _CLOSED * math.sqrt(np.mean(output_v**2)):
            return output_v
    raise ConvergenceError("the output does not repeat itself from one period to the next")


def _formula(bench: Bench, samples: Samples, step_s: float) -> str:
    """The modulated carrier. A formula, unlike a PWL source, leaves the time steps equal."""
    count, phase = len(samples), f"{2 * math.pi * bench.frequency_hz:.17g}*time"
    # Straight lines between samples weaken the high frequencies by this known amount.
    volts = bench.amplitude_v * np.fft.ifft(
        np.fft.fft(samples) / np.sinc(np.fft.fftfreq(count)) ** 2
    )
    place = f"time/{step_s:.17g}-{count}*floor(time/{count * step_s:.17g})"

    def part(values_v: np.ndarray) -> str:
        return (
            f"pwl({place},{','.join(f'{n},{values_v[n % count]:.7g}' for n in range(count + 1))})"
        )

    return f"v={part(volts.real)}*sin({phase})+{part(volts.imag)}*cos({phase})"


def by_transient(
    bench: Bench,
    samples: Samples,
    step_s: float,
    time_constant_s: float,
    start_v: Mapping[str, float],
) -> Volts:
    """By ngspice's transient of the modulated carrier, from the node voltages `start_v`."""
    cycle_s, period_s = 1 / bench.frequency_hz, len(samples) * step_s
    # The carrier's ripple would hide the drift over a period much shorter than the time constant.
    least_s = _LEAST_CYCLES * cycle_s
    period_s *= math.ceil(max(time_constant_s, least_s) / period_s)

    def run(lead: int) -> tuple[Volts, float]:
        first_s, last_s = lead * step_s, lead * step_s + period_s
        if last_s / cycle_s * STEPS_PER_CYCLE > MOST_STEPS:
            raise TooLongError(
                f"a transient of this waveform on {bench.circuit.name} takes "
                f"{last_s / cycle_s:,.0f} carrier cycles, past the limit of "
                f"{MOST_STEPS / STEPS_PER_CYCLE:,.0f}"
            )
        cards = bench.cards(_formula(bench, np.roll(samples, lead), step_s))
        cards += [f".ic v({node})={v:.9g}" for node, v in start_v.items()]
        wave = simulate_output(bench, cards, last_s, STEPS_PER_CYCLE)
        means_v = window_means(*wave, np.linspace(first_s, last_s, round(period_s / cycle_s) + 1))
        before_v, after_v = (
            np.average(window_means(*wave, end_s - cycle_s * np.arange(17)), weights=np.hanning(16))
            for end_s in (first_s, last_s)
        )
        return means_v, after_v - before_v

    lead = (_LEAD_TIME_CONSTANTS * time_constant_s + least_s) / step_s
    return _until_closed(run, lead, time_constant_s / period_s)


class _Follower:
    """Second-order backward differences, in a frame that turns with the envelope's phase."""

    def __init__(self, stepper: Stepper, step_s: float, first: complex) -> None:
        self._stepper, self._step_s = stepper, step_s
        cold = stepper.cold(FEWEST_HARMONICS + 1)
        self._past = [(0j, cold), (0j, cold)]
        rested = self._solve(1e-3 / step_s, 0 * cold, abs(first))
        self._past = [(first, rested), (first, rested)]
        self._widen_above = 0.0

    def _solve(self, rate: float, rest: np.ndarray, drive: float) -> np.ndarray:
        """From the last solution, by way of smaller changes in the drive where one fails."""
        (earlier, older), (last, rows) = self._past
        known, share = abs(last), 1.0
        if (
            abs(abs(earlier) - known) > abs(drive - known) / 2 > 0
            and (found := self._stepper.solve(rate, rest, 2 * rows - older, drive)) is not None
        ):
            return found
        while share > 1e-4:
            trial = known + share * (drive - known)
            if (found := self._stepper.solve(rate, rest, rows, trial)) is None:
                share /= 3
            elif share == 1:
                return found
            else:
                rows, known, share = found, trial, min(1.0, 2 * share)
        raise ConvergenceError(f"the envelope of {self._stepper.bench} cannot be followed")

    def advance(self, sample: complex) -> float:
        """The output one step on."""
        harmonics = np.arange(self._past[0][1].shape[1])
        older, newer = (
            rows * np.exp(1j * harmonics * (np.angle(then) - np.angle(sample)))
            for then, rows in self._past
        )
        rate, rest = 1.5 / self._step_s, (0.5 * older - 2 * newer) / self._step_s
        rows, widen = self._solve(rate, rest, abs(sample)), self._stepper.widen
        if abs(sample) > self._widen_above:
            finer = self._stepper.solve(rate, widen(rest), widen(rows), abs(sample))
            # The charge that this step moves is what adds up, however large the capacitor.
            moved_v, error_v = np.inf, np.inf
            if finer is not None:
                moved_v, error_v = abs(rows[-1, 0] - newer[-1, 0]), abs(finer[-1, 0] - rows[-1, 0])
            if not error_v < _HARMONIC_TOLERANCE * (moved_v + 0.1 * abs(rows[-1, 0])):
                self._past = [(then, widen(old)) for then, old in self._past]
                return self.advance(sample)
            self._widen_above = 1.1 * abs(sample)
        self._past = [self._past[1], (sample, rows)]
        return rows[-1, 0].real


def by_envelope(
    bench: Bench, samples: Samples, step_s: float, time_constant_s: float, balance: HarmonicBalance
) -> Volts:
    """By harmonic balance in time, whose cost does not depend on how slow the envelope is.

    Raises `NotApplicableError` or `ConvergenceError` where it fails.
    """
    stepper, count = Stepper(bench, balance), len(samples)
    if stepper.storage.delay_s > _LARGEST_LAG * step_s:
        raise NotApplicableError("a line or the source delays the envelope noticeably")

    def run(lead: int) -> tuple[Volts, float]:
        follower = _Follower(stepper, step_s, np.sqrt(np.mean(np.abs(samples) ** 2)))
        output_v = np.array([follower.advance(x) for x in samples[np.arange(-lead, count) % count]])
        return output_v[lead:], output_v[-1] - output_v[lead - 1]

    lead = _LEAD_TIME_CONSTANTS * time_constant_s / step_s + _LEAST_LEAD
    with np.errstate(all="ignore"):  # A step that overflows is simply not taken.
        return _until_closed(run, lead, time_constant_s / step_s / count)
