"""The ngspice engine: Newton's method on the state from which a cycle repeats itself.

ngspice cannot restore what a device holds inside, so each run starts with a small jolt.
The drift is therefore read over a later cycle, which no restart interrupts: where that drift is
zero the orbit is periodic, whatever the jolt was. Steps are implicit Euler steps over a growing
number of cycles, so the search follows the charge-up from cold and ends as Newton's method.

The unknowns are the node voltages and inductor currents, so a capacitor's size does not change the
cost. The time step is halved from 64 points a cycle until two Richardson extrapolations agree
within 0.05 %, or 0.15 % from 1,024 points on, where a model's corners leave a jitter. The cycle
must then hold when left to run, and be stable.

Capacitors of under 5 mΩ at the carrier are cut down to that, and charge that is trapped between
capacitors stays at zero. A node that drifts for over 200,000 cycles without moving the result, as
in a band that is not driven, is left where it is. MOS levels 1 to 3 with `TOX` do not conserve
charge, so they are resolved only to 0.5 %, or to a PCE of 3e-5, and below threshold they may have
no steady state. A failure names such parts, and says that the circuit oscillates only if 400 plain
cycles show it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from netlists.spice.session import SpiceError
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint, disagreement, is_silent
from netlists.steady.cycles import BudgetError, Cycle, CycleMap, State
from netlists.steady.diagnosis import diagnose, meyer_mosfets

_STATE_TOLERANCE = 5e-5
_GRID_TOLERANCE = 5e-4
_FIRST_STEPS = 64
_MOST_STEPS = 8192
_MOST_HARMONICS = 48
_LEAD_CYCLES = (1, 8, 32, 128)
_MOST_ITERATIONS = 45
_FOREVER_CYCLES = 1e12
_NUDGE = 1e-4
# A node between two diodes that never conduct, as in a band that is not driven, has almost no
# voltage of its own. Such a direction is slower than this, and a step along it changes nothing.
_IDLE_CYCLES = 2e5
_RINGING_CYCLES = 300
# Meyer's capacitances pump a little charge that depends on the time step. Below threshold that is
# all the output there is, so it is resolved only to this efficiency.
_MEYER_PCE = 3e-5
# Directions of the state that shrink by more than this before the measured cycle look after
# themselves, and their derivatives are noise.
_FADED = 0.01
# The twin of a large DC block drifts so slowly that its ringing hides the drift. A point alone
# needs no true time constant, so there a twin's delay at DC is cut to this.
_DC_DELAY_RAD = 10.0


class _Linearisation:
    """How a cycle's start and drift follow the initial state, in scaled units."""

    def __init__(self, search: "_Search") -> None:
        from scipy.linalg import qr

        state, cycle, is_voltage = search.state, search.cycle, search.map.is_voltage
        drive_v, self.idle = search.map.bench.amplitude_v, search.idle
        self.scale = np.where(
            is_voltage,
            cycle.peak[is_voltage].max(initial=0.1 * drive_v),
            cycle.peak[~is_voltage].max(initial=1e-4 * drive_v),
        )
        nudged = [search.run(state + nudge) for nudge in np.diag(_NUDGE * self.scale)]
        per_nudge = _NUDGE * self.scale[:, None]
        shape = len(state), len(state)
        self.start, self.drift, self.restart = (
            np.reshape([getattr(n, name) - getattr(cycle, name) for n in nudged], shape).T
            / per_nudge
            for name in ("start", "drift", "restart")
        )
        left, gains, right = np.linalg.svd(self.start)
        rank = np.count_nonzero(gains > _FADED)
        self.lasting, self.faded = right[:rank], right[rank:]
        # Whole rows, not mixtures: a large capacitor's drift is tiny beside the error of the rest.
        self.rows = qr(left[:, :rank].T, pivoting=True)[2][:rank] if rank else np.arange(0)

    def step(self, drift: State, gap: State, cycles: float) -> State:
        """The change of initial state that cancels `drift` over `cycles` cycles.

        In the directions that fade, it closes `gap`: where the run ended, less where it began.
        """
        slowed = self.start / cycles
        if self.idle:
            idle = np.linalg.qr(np.transpose(self.idle) / self.scale[:, None])[0]
            slowed = slowed + self.start @ idle @ idle.T / 10
        matrix = np.vstack(
            [(slowed - self.drift)[self.rows], self.faded - self.faded @ self.restart]
        )
        wanted = np.append((drift / self.scale)[self.rows], self.faded @ (gap / self.scale))
        return np.linalg.solve(matrix, wanted) * self.scale

    def size(self, change: State) -> float:
        return float(np.abs(change / self.scale).max(initial=0))

    def update(self, change: State, before: Cycle, after: Cycle) -> None:
        """Broyden's correction, from a step that was taken."""
        step = change / self.scale
        if (length := step @ step) > (_NUDGE / 10) ** 2:
            for slope, moved in [
                (self.start, after.start - before.start),
                (self.drift, after.drift - before.drift),
                (self.restart, after.restart - before.restart),
            ]:
                slope += np.outer(moved / self.scale - slope @ step, step / length)

    def multipliers(self) -> NDArray[np.complex128]:
        """What one cycle multiplies each mode by, but for those that are idle."""
        start, drift = (slope[self.rows] @ self.lasting.T for slope in (self.start, self.drift))
        changes = np.linalg.eigvals(np.linalg.solve(start, drift)).astype(complex)
        return 1 + changes[np.argsort(np.abs(changes))[len(self.idle) :]]


class _Search:
    def __init__(self, cycle_map: CycleMap, lead_cycles: int, state: State) -> None:
        self.map = cycle_map
        self.lead_cycles = lead_cycles
        self.slack_pce = _MEYER_PCE if meyer_mosfets(cycle_map.bench.circuit) else 0.0
        self._start(state)

    def _start(self, state: State) -> None:
        self.idle: list[State] = []
        """The directions in which the search does not look for the end of a drift."""
        self.coarser: State | None = None
        """The state that was found with twice the time step."""
        self.steps = _FIRST_STEPS * (1 + self.map.harmonics[-1] // (20 * self.map.length))
        # A few plain cycles first: nothing conducts at rest, so the slopes there say little.
        self.state = self.map.run(state, self.steps, self.map.periods(12)).restart
        self.cycle = self.run(self.state)
        self.slopes = _Linearisation(self)

    def widen(self, more: list[int]) -> None:
        """Converge again, with the parts that are given by frequency exact at `more` harmonics."""
        narrow = self.map
        self.map = CycleMap(narrow.bench, [*narrow.harmonics, *more], narrow.dc_delay_rad)
        self._start(self.map.carried_over(narrow, self.state))
        self.converge(1e3, trusted=False)

    def run(self, state: State) -> Cycle:
        return self.map.run(state, self.steps, self.lead_cycles)

    def disagreement(self, one: OperatingPoint, other: OperatingPoint) -> float:
        """As the bench's, but for a difference in the output that is only the models' noise."""
        bench = self.map.bench
        volts = max(abs(one.output_v), abs(other.output_v), 0.01 * bench.amplitude_v)
        if 2 * volts * abs(one.output_a - other.output_a) < self.slack_pce * bench.input_w:
            other = replace(other, output_v=one.output_v, output_a=one.output_a)
        return disagreement(bench, one, other)

    def refresh(self) -> None:
        self.slopes = _Linearisation(self)

    def step(self, cycles: float) -> State:
        return self.slopes.step(self.cycle.drift, self.cycle.restart - self.state, cycles)

    def converge(self, cycles: float, *, trusted: bool) -> None:
        """Step until a full Newton step, on slopes taken nearby, changes nothing."""
        fresh = not trusted
        for iteration in range(_MOST_ITERATIONS):
            before, slopes = self.cycle, self.slopes
            change = self.step(cycles)
            size = slopes.size(change)
            after, contraction = self._try(change, cycles)
            # Far below threshold, the time step's error moves an inner node more than leakage does.
            points = [before.point, after.point] if after and cycles > 30 * _IDLE_CYCLES else []
            if points and all(is_silent(self.map.bench, point) for point in points):
                self._stop_ringing()
                return
            if after and self._is_idle(change, cycles, after.point):
                self.idle.append(change)
                continue
            if after and cycles == _FOREVER_CYCLES and size < 10 * _NUDGE:
                moved = self.disagreement(after.point, before.point)
                # A corner in a model leaves a jitter, which more steps do not remove.
                if moved < _STATE_TOLERANCE * (1 + iteration // 8):
                    self.state, self.cycle = self.state + change, after
                    if trusted:
                        return
                    self.refresh()
                    fresh = trusted = True
                    continue
            if after and (contraction < 0.7 or size < 3 * _NUDGE):
                slopes.update(change, before, after)
                self.state, self.cycle = self.state + change, after
                trusted = (trusted or fresh) and size < 0.02
                fresh = False
                growth = 1e4 if size < 0.003 else 10 if contraction < 0.15 else 3
                cycles = min(cycles * growth, _FOREVER_CYCLES)
            elif fresh:
                # Shorten the step until it is, in fact, shorter.
                while cycles > 0.05 and slopes.size(self.step(cycles)) > size / 2.5:
                    cycles /= 2
                if cycles <= 0.05:
                    self.state, cycles = (
                        self.map.run(self.state, self.steps, self.map.periods(12)).restart,
                        3,
                    )
                    self.cycle = self.run(self.state)
                    self.refresh()
            else:
                self.refresh()
                fresh = True
        raise ConvergenceError("the cycle does not repeat itself")

    def _stop_ringing(self) -> None:
        """Settle what the input's figures hang on, over too few cycles for leakage to count."""
        for _ in range(_MOST_ITERATIONS):
            change, before = self.step(_RINGING_CYCLES), self.cycle
            self.state = self.state + change
            self.cycle = self.run(self.state)
            if self.disagreement(self.cycle.point, before.point) < _STATE_TOLERANCE:
                return
            self.slopes.update(change, before, self.cycle)
        raise ConvergenceError("the cycle does not repeat itself")

    def _is_idle(self, change: State, cycles: float, after: OperatingPoint) -> bool:
        """Whether a step over so many cycles went far, and left the result as it was."""
        before, size = self.cycle.point, self.slopes.size(change)
        if cycles < _IDLE_CYCLES or size < 50 * _NUDGE or len(self.idle) >= len(change) // 3:
            return False
        return self.disagreement(after, before) < min(size, 0.1) / 1000

    def _try(self, change: State, cycles: float) -> tuple[Cycle | None, float]:
        """The cycle after a step, and the size of the correction that it needs over its own."""
        size = self.slopes.size(change)
        if size > 2:
            return None, np.inf
        try:
            after = self.run(self.state + change)
        except SpiceError:
            return None, np.inf
        residual = after.drift - (after.start - self.cycle.start) / cycles
        correction = self.slopes.step(residual, after.restart - self.state - change, cycles)
        return after, self.slopes.size(correction) / (size or 1)

    def refine(self) -> None:
        # The trapezoidal rule's error falls fourfold each time.
        ahead = (self.state - self.coarser) / 4 if self.coarser is not None else 0.0
        self.steps, self.coarser, self.state = 2 * self.steps, self.state, self.state + ahead
        self.cycle = self.run(self.state)
        self.converge(_FOREVER_CYCLES, trusted=True)

    def check_holds(self) -> None:
        """Run on for longer, so that state hidden from the search has time to show itself."""
        later = self.map.run(self.state, self.steps, 2 * self.lead_cycles + self.map.periods(3))
        change = self.slopes.step(later.drift, 0 * later.drift, _FOREVER_CYCLES)
        corrected = self.run(self.state + change) if self.slopes.size(change) < 0.01 else None
        if (
            corrected is None
            or max(self.disagreement(self.cycle.point, other.point) for other in (later, corrected))
            > _GRID_TOLERANCE
        ):
            raise ConvergenceError("the cycle drifts again when it is left to run")
        if self.slopes.size(later.ringing) > 0.005:
            raise ConvergenceError("the cycle does not repeat itself")
        if np.abs(self.slopes.multipliers()).max(initial=0) > 1.003:
            # A long-lived ringing can look like that too, so see whether a nudge really grows.
            nudge = _NUDGE * self.slopes.scale * np.cos(np.arange(len(self.state)))
            soon, late = (
                self.map.run(self.state + nudge, self.steps, n).ringing
                for n in map(self.map.periods, (8, 600))
            )
            if self.slopes.size(late) > 4 * max(self.slopes.size(soon), _NUDGE):
                raise ConvergenceError("the cycle is unstable")


@dataclass(frozen=True)
class Orbit:
    """A converged steady state, with the last cycle of the finest run."""

    point: OperatingPoint
    cycle: Cycle
    multipliers: NDArray[np.complex128]
    """What one cycle multiplies each lasting disturbance by."""


def _extrapolate(coarse: OperatingPoint, fine: OperatingPoint) -> OperatingPoint:
    """Richardson's step: the trapezoidal rule's error falls fourfold when the step is halved."""
    names = "output_v", "output_a", "absorbed_w", "z_in_ohm"
    best = {name: (4 * getattr(fine, name) - getattr(coarse, name)) / 3 for name in names}
    return replace(fine, **best, output_w=best["output_v"] * best["output_a"])


def _solve(search: _Search) -> Iterator[Orbit]:
    search.converge(10, trusted=False)
    while missed := search.map.harmonics_missed(search.cycle):
        if (count := len(search.map.harmonics)) > _MOST_HARMONICS:
            raise ConvergenceError(f"its parts matter beyond {_MOST_HARMONICS} harmonics")
        search.widen(missed[: min(2 * count, _MOST_HARMONICS + 1 - count)])
    first_steps = search.steps
    best = search.cycle.point
    while search.steps < _MOST_STEPS:
        coarse = search.cycle.point
        search.refine()
        if search.steps == 2 * first_steps and not is_silent(search.map.bench, search.cycle.point):
            search.check_holds()
        earlier, best = best, _extrapolate(coarse, search.cycle.point)
        yield Orbit(best, search.cycle, search.slopes.multipliers())
        # Nor does extrapolation remove the jitter of a model's corners.
        tolerance = _GRID_TOLERANCE * (10 if search.slack_pce else 1 if search.steps < 1000 else 3)
        if search.steps > 2 * first_steps and search.disagreement(best, earlier) < tolerance:
            return
    raise ConvergenceError(f"the result still changes at {_MOST_STEPS} time steps a cycle")


def _orbits(bench: Bench, harmonics: Sequence[int], dc_delay_rad: float) -> Iterator[Orbit]:
    """Each with a shorter time step, until the result no longer changes."""
    cycle_map = CycleMap(bench, harmonics, dc_delay_rad)
    cause: object = "the cycle does not repeat itself"
    search = None
    for lead_cycles in _LEAD_CYCLES:
        try:
            cycle_map = search.map if search else cycle_map
            state = search.state if search else np.zeros(cycle_map.size)
            yield from _solve(search := _Search(cycle_map, lead_cycles, state))
            return
        except (ConvergenceError, SpiceError, np.linalg.LinAlgError) as error:
            cause = error
        except BudgetError:
            break
    cycle_map = search.map if search else cycle_map
    finding = diagnose(cycle_map, search.state if search else np.zeros(cycle_map.size), cause)
    raise ConvergenceError(f"{bench} did not converge to a steady state: {finding}")


def find_orbit(bench: Bench, harmonics: Sequence[int] = (), dc_delay_rad: float = np.inf) -> Orbit:
    """The steady state that `bench` reaches from cold, or a `ConvergenceError`.

    Parts that are given by frequency are exact at `harmonics`, and wherever else it matters.
    """
    *_, orbit = _orbits(bench, harmonics, dc_delay_rad)
    return orbit


def estimates(bench: Bench) -> Iterator[OperatingPoint]:
    """The points on the way to `shoot`'s, which is the last.

    Each is of a cycle that holds and is stable, and lacks only a proof of its time step.
    """
    return (orbit.point for orbit in _orbits(bench, (), _DC_DELAY_RAD))


def shoot(bench: Bench) -> OperatingPoint:
    """The operating point of `bench` by ngspice's own transient."""
    return find_orbit(bench, dc_delay_rad=_DC_DELAY_RAD).point
