"""I(P, V) on a lattice whose nodes are simulated when a waveform first comes near them.

The lattice is even in asinh of the RF amplitude and of the output voltage: linear near zero, and
logarithmic above its scales. The corners that no waveform visits, such as a full output at no
power, are those where solvers fail and devices break down.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netlists.errors import InputError
from netlists.modulated import kernels
from netlists.modulated.columns import Columns
from netlists.modulated.held import averaged
from netlists.steady.bench import Bench, ConvergenceError, SteadyStateSolver

Array = NDArray[np.float64]
Load = float | Callable[[float], float]
"""A resistance, or the current that is drawn at a voltage."""
_Steps = tuple[np.ndarray, np.ndarray]

_ROW_STEP = 0.1
_COLUMN_STEP = 0.04  # Finer, since breakdown sets in within a few per cent of the voltage.
_ROWS, _COLUMNS = 100, 300
_LOAD_SAMPLES = 8
# Samples are joined into steps of at most this many time constants, if that joins enough of them.
_LONGEST_STEP = 0.02
_FEWEST_JOINED = 8
_FEWEST_STEPS = 4
# A capacitor that takes this many periods to charge leaves no ripple.
_SMOOTH_PERIODS = 1e5
# Oscillation is looked for at this share of the mean power, where reverse current is notable.
_TROUGH = 0.1
_NOTABLE = 0.02
_MOST_PASSES = 80
_CLOSED = 1e-6


@dataclass(frozen=True)
class Response:
    """The periodic steady state."""

    output_v: Array
    """At even times through the period."""
    stress: float
    """The highest peak voltage of any device over its rating."""
    time_constant_s: float
    """Of the output's approach to this state."""
    oscillates: bool
    """Whether the output is at times so far above open circuit that the rectifier oscillates."""

    @property
    def rms_v(self) -> float:
        return math.sqrt(np.mean(self.output_v**2))


class Lattice:
    """The DC current of the rectifier of `bench`, finest around its power and `scale_v`.

    `solver` makes a column of nodes at a time if it `is_quick`, and else only those that are
    needed. Where it fails, a plain transient takes its place. `scale_v` has the output's sign.
    """

    def __init__(
        self, bench: Bench, scale_v: float, solver: SteadyStateSolver, is_quick: bool
    ) -> None:
        self._bench = replace(bench, load_ohm=0.0, smoothed=False)
        self._unit_w, self._unit_v = bench.input_w / 4, scale_v / 2
        self._solver = solver
        self._columns = Columns(self._node, (_ROWS, _COLUMNS), _COLUMN_STEP, is_quick)
        self._is_quick = is_quick
        self._unstable_from = _COLUMNS
        # Only harmonic balance finds unstable states, and only a circuit with gain has them.
        has_gain = any(element.kind not in "rlckdtvpoy" for element in bench.circuit.elements)
        self._quiet_to = 0 if is_quick and has_gain else _COLUMNS
        self._tested: set[int] = set()
        self._current_a, self._stress = np.full((2, _ROWS, _COLUMNS), np.nan)
        self._taken = np.zeros((_ROWS, _COLUMNS), bool)
        """The nodes that have been asked of the solver."""
        columns = np.linspace(0, _COLUMNS, _LOAD_SAMPLES * _COLUMNS + 1)
        self._load_v = abs(self._unit_v) * np.sinh(_COLUMN_STEP * columns)
        self._loads_a: dict[Load, Array] = {}

    def _rows(self, input_w: Array) -> Array:
        rows = np.arcsinh(np.sqrt(input_w / self._unit_w)) / _ROW_STEP - 0.5
        if not rows.max() < _ROWS - 3:
            raise InputError("the waveform's peaks are more than 70 dB above its mean power")
        return rows

    def _node(
        self, row: int, column: int, solver: SteadyStateSolver | None = None
    ) -> tuple[float, float]:
        """The current and the stress."""
        input_w = max(self._unit_w * math.sinh(_ROW_STEP * (row + 0.5)) ** 2, 1e-15)
        held_v = self._unit_v * math.sinh(_COLUMN_STEP * column)
        point = (solver or self._solver)(replace(self._bench, input_w=input_w, load_v=held_v))
        return point.output_a * math.copysign(1, self._unit_v), point.stress

    def _average(self, row: int, column: int) -> None:
        self._current_a[row, column], self._stress[row, column] = self._node(row, column, averaged)

    def _fill(self, steps: _Steps, step: int, column: float) -> None:
        """Make the nodes that one of `steps` needs at a column."""
        firsts, weights = steps
        left, reach = max(int(column) - 1, 0), firsts.max() + weights.shape[1]
        for j in range(left, left + 4):
            needed = firsts[step] + np.flatnonzero(weights[step])
            rows = np.arange(reach) if self._is_quick else needed
            if (rows := rows[~self._taken[rows, j]]).size:
                self._current_a[rows, j], self._stress[rows, j] = self._columns.at(rows, j)
                self._taken[rows, j] = True
            for i in needed[np.isnan(self._current_a[needed, j])]:
                self._average(i, j)

    def _unmasked(self, row: int, column: int, usual_a: float) -> bool:
        """Whether a node hides an oscillation. If so, its column's reverse currents are dropped."""
        for j in range(column + 1, max(column - 2, self._quiet_to), -1):
            steady_a = self._current_a[row, j]
            if j in self._tested or not steady_a < -_NOTABLE * usual_a:
                continue
            self._tested.add(j)
            self._average(row, j)
            if abs(self._current_a[row, j] - steady_a) < _NOTABLE * (usual_a + 5 * abs(steady_a)):
                self._current_a[row, j], self._quiet_to = steady_a, j
                return False
            self._unstable_from = min(self._unstable_from, j)
            self._current_a[self._current_a[:, j] < 0, j] = np.nan
            return True
        return False

    def _look_up(self, nodes: Array, rows: Array, units: Array) -> Array:
        columns = np.arcsinh(units) / _COLUMN_STEP
        if not 0 <= columns.min() <= columns.max() < _COLUMNS - 3:
            raise InputError("an output voltage has the wrong sign, or is far beyond the rectifier")
        firsts, weights = steps = kernels.weigh(rows, len(rows))
        values = kernels.look_up(nodes, *steps, columns)
        while (holes := np.flatnonzero(np.isnan(values))).size:
            self._fill(steps, holes[0], columns[holes[0]])
            values[holes] = kernels.look_up(nodes, firsts[holes], weights[holes], columns[holes])
        return values

    def current_a(self, input_w: ArrayLike, output_v: ArrayLike) -> Array:
        """The current out of the rectifier, with the broadcast shape of the arguments."""
        input_w, units = np.broadcast_arrays(input_w, np.divide(output_v, self._unit_v))
        values = self._look_up(self._current_a, self._rows(input_w.ravel()), units.ravel())
        return values.reshape(units.shape) * np.sign(self._unit_v)

    def nearly_open(self, input_w: Array, load_ohm: float) -> Response:
        """As `respond` with an infinite capacitor, for a load too light for that to settle."""
        from scipy.optimize import brentq

        rows, unit_v = self._rows(input_w), abs(self._unit_v)

        def surplus_a(units: float) -> float:
            amps = self._look_up(self._current_a, rows, np.full(len(rows), units))
            return float(amps.mean()) - units * unit_v / load_ohm

        # It climbs, since a bridge may oscillate far above its open circuit.
        low, high = 0.0, _COLUMN_STEP
        while surplus_a(high) > 0:
            low, high = high, 1.3 * high + _COLUMN_STEP
        units = brentq(surplus_a, low, high, rtol=_CLOSED) if surplus_a(low) > 0 else low
        stress = self._look_up(self._stress, rows, np.full(len(rows), units)).max()
        return Response(np.array([self._unit_v * units]), float(stress), math.inf, False)

    def respond(
        self, input_w: Array, period_s: float, farad: float, load: Load, guess_v: float
    ) -> Response:
        """The output under `input_w`, sampled evenly through a period. `farad` may be infinite."""
        rows, unit_v = self._rows(input_w), abs(self._unit_v)
        usual_a = max(input_w.mean(), self._unit_w) / unit_v
        usual_a += 0 if callable(load) else unit_v / load
        periods = farad * unit_v / usual_a / period_s
        rate_a = min(periods, _SMOOTH_PERIODS) * usual_a
        start = abs(guess_v) / unit_v
        wanted = _FEWEST_STEPS + usual_a / rate_a / _LONGEST_STEP
        trough = int(self._rows(_TROUGH * input_w.mean()))
        while True:
            count = len(rows) if 2 * wanted > len(rows) / _FEWEST_JOINED else int(2 * wanted)
            path, decays = self._close(kernels.weigh(rows, count), rate_a * count, load, start)
            start, wanted = path[-1], max(wanted, count * decays.max() / _LONGEST_STEP)
            edges = -(-np.arange(count) * len(rows) // count)
            # The highest voltage that the output keeps while the carrier is weak.
            kept = path[np.minimum.reduceat(rows, edges) < trough + 1].max(initial=0)
            column = int(math.asinh(kept) / _COLUMN_STEP)
            if count >= min(wanted, len(rows)) and not self._unmasked(trough, column, usual_a):
                break
        stress = self._look_up(self._stress, np.maximum.reduceat(rows, edges), path).max()
        slowing = max(periods / _SMOOTH_PERIODS, 1)
        time_constant_s = slowing * period_s / max(decays.sum(), 1e-12)
        oscillates = column + 1 >= self._unstable_from
        return Response(self._unit_v * path, float(stress), time_constant_s, oscillates)

    def _integrate(
        self, steps: _Steps, rate_a: float, load: Load, start: float, rise: float, found: Array
    ) -> None:
        """Put one period's voltages and decays in `found`, which holds the last pass's or NaN."""
        if not callable(load):
            load_a = self._load_v / load
        else:
            load_a = self._loads_a.setdefault(load, np.full_like(self._load_v, np.nan))
        step = 0
        while True:
            status, step, column = kernels.integrate(
                self._current_a, load_a, *steps, _COLUMN_STEP, rate_a, start, rise, step, *found
            )
            if status == kernels.DONE:
                return
            if status == kernels.STUCK:
                raise ConvergenceError(f"the output of {self._bench.circuit.name} runs away")
            self._fill(steps, step, column)
            if callable(load):
                cell = slice(_LOAD_SAMPLES * int(column), _LOAD_SAMPLES * int(column + 1) + 1)
                load_a[cell] = [load(volts) for volts in self._load_v[cell]]

    def _close(self, steps: _Steps, rate_a: float, load: Load, start: float) -> Array:
        """Newton's method on the voltage from which a period ends as it began."""
        rise, low, high = 0.0, 0.0, math.inf
        path, decays = found = np.full((2, len(steps[0])), np.nan)
        for passes in range(_MOST_PASSES):
            self._integrate(steps, rate_a, load, start, rise, found)
            rise, before = path[-1] - path[-2], rise
            if (decay := max(decays.sum(), 1e-12)) > 3:
                change = path[-1] - start
            else:
                # A backward difference keeps charge in its last step too, at half the weight.
                change = (path[-1] - start + (rise - before) / 2) / -math.expm1(-decay)
                if abs(change) > abs(rise - before):
                    low, high = (start, high) if change > 0 else (low, start)
                change = min(max(change, -0.3 * (1 + start), -start), 0.3 * (1 + start))
                rise -= change * decays[-1]
            if passes and min(abs(change), high - low) < _CLOSED * (path.mean() + 1e-3):
                return found
            start += change
            if not low <= start <= high:
                start, rise = (low + min(high, 2 * low + 1)) / 2, before
        raise ConvergenceError("the output does not repeat itself from one period to the next")
