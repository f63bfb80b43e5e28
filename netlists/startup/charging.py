"""A rectifier charging a store through the boost converter.

The store powers the gate drivers. Below `START_V` they are off, and charge arrives only through the
PMOS switch's body diode. Above it the converter pulses, until the store reaches its output voltage.
Its control decides when. A timer alone pulses in every period, so a precharged store is connected
to it once the input is high enough for a pulse to gain anything, or has stopped rising.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.optimize import brentq

from netlists.converter.boost import LOWEST_OUTPUT_V, Boost
from netlists.converter.skipping import SkippingBoost
from netlists.errors import SimulationError
from netlists.startup.switching import Stage, resting_current

START_V = LOWEST_OUTPUT_V
STOP_V = START_V - 0.1
"""The drivers turn off again if the store falls this far."""
_GRID = 0.14  # Between simulated pulses, in the logarithm of either voltage.
_LOWEST_INPUT_V = 0.02
_COUNTED_PULSES = 150
_SIMULATED_PULSES = 12
_RISEN = 0.95  # Of the open-circuit voltage.
_FEWEST_PULSES = 100  # Periods to a pulse.
_EARLY = 1e-5  # Of a tick.
_FOREVER_S = 1e9


@dataclass(frozen=True, kw_only=True, eq=False)
class Charging:
    time_s: NDArray[np.float64]
    input_v: NDArray[np.float64]
    """The rectifier's output."""
    store_v: NDArray[np.float64]
    switching_s: float
    """When the converter starts; NaN if it never does."""
    reached: bool
    """Whether the store gets to the output voltage. If not, its last value is where it stays."""
    stalled: bool
    """Whether the converter ran the store down until its drivers turned off."""
    highest_pulse_v: tuple[float, float]
    """The input and store voltages before the pulse with the highest input voltage."""


def controller_a(boost: Boost, store_v: float) -> float:
    """What the controller draws from the store, as it does while it only watches too."""
    return boost.controller_w / boost.output_v * min(store_v / STOP_V, 1)


class Charger:
    """One converter, store and load. It keeps the pulses that it has simulated."""

    def __init__(self, stage: Stage, load_ohm: float = math.inf) -> None:
        self.stage, self.load_ohm = stage, load_ohm
        self._diode_a = resting_current(stage.boost)
        self._node = functools.cache(self._simulate_node)
        self._farads = np.array([stage.input_f, stage.store_f])

    def _drain_a(self, store_v: float) -> float:
        return store_v / self.load_ohm + controller_a(self.stage.boost, store_v)

    def _usual_v(self, input_v: float, store_v: float) -> np.ndarray:
        """Roughly how a pulse's effects vary, so that what is interpolated varies little."""
        gap_v = np.logaddexp(0, 4 * (store_v - input_v + 0.3)) / 4 + 0.1
        return np.array([input_v * (1 + input_v / gap_v), (input_v**2 + 0.01) / gap_v])

    def _simulate_node(self, row: int, column: int) -> np.ndarray:
        volts = math.exp(_GRID * row), self.stage.boost.output_v * math.exp(_GRID * column)
        return self.stage.jump_v(*volts) / self._usual_v(*volts)

    def _jump_v(self, volts: np.ndarray) -> np.ndarray:
        """A pulse's effect, between simulated pulses."""
        top_v = self.stage.boost.output_v
        input_v = min(max(volts[0], _LOWEST_INPUT_V), 2 * top_v)
        store_v = min(max(volts[1], STOP_V), top_v * (1 - 1e-9))
        row, down = divmod(math.log(input_v) / _GRID, 1)
        column, along = divmod(math.log(store_v / top_v) / _GRID, 1)
        corners = [[self._node(int(row) + i, int(column) + j) for j in (0, 1)] for i in (0, 1)]
        shape = np.einsum("i,j,ijk->k", [1 - down, down], [1 - along, along], corners)
        return shape * self._usual_v(input_v, store_v)

    def _gaining_v(self, store_v: float) -> float:
        """The input voltage below which a pulse takes from the store."""
        return self._least_input_v(lambda input_v: self.stage.jump_v(input_v, store_v)[1], store_v)

    @staticmethod
    def _least_input_v(gain: Callable[[float], float], store_v: float) -> float:
        gain_at = functools.cache(lambda x: gain(math.exp(x)))
        low, high = math.log(_LOWEST_INPUT_V), math.log(0.4 * store_v)
        if gain_at(low) >= 0:
            return _LOWEST_INPUT_V
        if gain_at(high) <= 0:
            low, high = high, math.log(store_v + 1)
        return math.exp(brentq(gain_at, low, high, xtol=2e-3)) if gain_at(high) > 0 else math.inf

    def _connected_v(self, rectifier_a: Callable[[float], float], store_v: float) -> float:
        """The input voltage at which a precharged store is connected to a timer."""
        gaining_v = min(self._gaining_v(store_v), store_v + 1)
        if rectifier_a(gaining_v / _RISEN) > 0:
            return gaining_v
        return _RISEN * brentq(rectifier_a, 0, gaining_v / _RISEN) if rectifier_a(0) > 0 else 0.0

    def charge(
        self,
        rectifier_a: Callable[[float], float],
        precharge_v: float = 0.0,
        control: SkippingBoost | None = None,
    ) -> Charging:
        """From an empty input capacitor, fed by `rectifier_a` of its voltage.

        Without `control`, the timer runs free.
        """
        period_s, top_v = self.stage.boost.period_s, self.stage.boost.output_v

        def resting(_: float, volts: np.ndarray) -> np.ndarray:
            diode_a = self._diode_a(volts[0] - volts[1])
            amps = rectifier_a(volts[0]) - diode_a, diode_a - self._drain_a(volts[1])
            return amps / self._farads

        def pulsing(_: float, volts: np.ndarray) -> np.ndarray:
            """Of the voltages just before a pulse. Between pulses they lie half a jump away."""
            jump_v = self._jump_v(volts)
            pulses = control.pulses_a_period(volts[0], max(-jump_v[0], 1e-9)) if control else 1
            # Where no pulse comes any more, the voltages are their own means.
            away = min(1, _FEWEST_PULSES * pulses) / 2
            return pulses * jump_v / period_s + resting(0, volts + away * jump_v)

        rows = [np.array([0.0, 0.0, precharge_v])]

        def advance(
            rates: Callable, span_s: float, *levels_v: float, input_v: float = math.inf
        ) -> bool:
            """Whether the store crosses a level, or the input `input_v`, where it then stops."""
            events: list[Callable] = [
                lambda _, volts, level=level: volts[1] - level for level in levels_v
            ]
            events += [lambda _, volts: volts[0] - input_v] if input_v < math.inf else []
            for event in events:
                event.terminal = True  # type: ignore[attr-defined]
            now_s, *volts = rows[-1]
            found = solve_ivp(
                rates, (0, span_s), volts, "LSODA", events=events, rtol=1e-5, atol=1e-7,
                first_step=min(period_s, span_s) / 100, dense_output=span_s > period_s,
            )  # fmt: skip
            if not found.success:
                raise SimulationError(
                    f"the store's charging could not be followed: {found.message}"
                )
            if found.sol is None:
                rows.append(np.append(now_s + found.t[-1], found.y[:, -1]))
            else:
                at_s = np.linspace(found.t[:-1], found.t[1:], 5)[1:].T.ravel()
                rows.extend(np.vstack([now_s + at_s, found.sol(at_s)]).T)
            return found.status == 1

        def is_running() -> bool:
            return STOP_V * (1 + 1e-6) < rows[-1][2] < top_v * (1 - 1e-6)

        def await_pulse(clock_s: float) -> bool:
            """Rest until a tick, counted from `clock_s`, brings a pulse; or the store stops it."""
            ticks = round(period_s / control.tick_s) if control else 1
            tick_s = period_s / ticks
            while is_running() and rows[-1][0] < _FOREVER_S:
                passed = (rows[-1][0] - clock_s) / tick_s
                tick = math.ceil(passed - _EARLY)
                if tick > passed + _EARLY:
                    advance(resting, (tick - passed) * tick_s, STOP_V, top_v)
                if not control or rows[-1][1] > (
                    control.limit_v if tick % ticks else control.floor_v
                ):
                    return is_running()
                is_low = rows[-1][1] <= control.floor_v
                level_v = (1 + 1e-5) * (control.floor_v if is_low else control.limit_v)
                span_s = _FOREVER_S if is_low else (ticks - tick % ticks) * tick_s
                advance(resting, span_s, STOP_V, top_v, input_v=level_v)
            return False

        if (is_precharged := precharge_v >= START_V) and not control:
            connected_v = max(self._connected_v(rectifier_a, precharge_v), 1e-9)
            advance(resting, _FOREVER_S, STOP_V, input_v=connected_v)
        clock_s = rows[-1][0]
        started = is_precharged and await_pulse(clock_s)
        drained = is_precharged and not started
        if not started and (started := advance(resting, _FOREVER_S, START_V)):
            clock_s = rows[-1][0]
        first = len(rows) - 1
        if started:
            # The first pulses are large steps, so each is taken on its own.
            for count in range(_COUNTED_PULSES):
                volts = rows[-1][1:]
                # With the input near the store, the diode curves a pulse's effect the most.
                near = count < _SIMULATED_PULSES and volts[0] > volts[1] - 0.3
                jump_v = self.stage.jump_v(*volts) if near else self._jump_v(volts)
                rows.append(rows[-1] + [self.stage.boost.pulse_s, *jump_v])
                if not await_pulse(clock_s):
                    break
            else:
                advance(pulsing, _FOREVER_S, STOP_V, top_v)
        time_s, input_v, store_v = np.array(rows).T
        highest = first + int(input_v[first:].argmax())
        return Charging(
            time_s=time_s,
            input_v=input_v,
            store_v=store_v,
            switching_s=time_s[first] if started else math.nan,
            reached=bool(store_v[-1] > top_v * (1 - 1e-6)),
            stalled=bool(store_v[-1] < STOP_V * (1 + 1e-6) if started else drained),
            highest_pulse_v=(input_v[highest], store_v[highest]),
        )

    def cold_need(self) -> tuple[float, float]:
        """The voltage and the current at which a rectifier just lifts the store to `START_V`."""
        amps = self._drain_a(START_V)
        return START_V + brentq(lambda v: self._diode_a(v) - max(amps, 1e-9), 0, 50), amps

    def running_need(self, store_v: float, control: SkippingBoost | None) -> tuple[float, float]:
        """The voltage and the current at which the converter just holds the store at `store_v`."""
        period_s, drain_a = self.stage.boost.period_s, self._drain_a(store_v)

        def held(level_v: float) -> tuple[float, float]:
            """The pulses in a period that make up for the drain, and their input current."""
            input_c, store_c = self.stage.jump_v(level_v, store_v) * self._farads
            per_s = drain_a / store_c if store_c > 0 else math.inf
            return per_s * period_s, -per_s * input_c

        if control:
            if (at_floor := held(control.floor_v))[0] <= 1:
                return control.floor_v, at_floor[1]
            if (at_limit := held(control.limit_v))[0] > period_s / control.tick_s:
                return math.inf, math.inf
            if at_limit[0] >= 1:
                return control.limit_v, at_limit[1]

        @functools.cache
        def mean(input_v: float) -> tuple[float, float, float]:
            """The input's voltage, its current, and the store's gain, over a period."""
            jump_v = self.stage.jump_v(input_v, store_v)
            input_a, store_a = jump_v * self._farads / period_s
            diode_a = self._diode_a(input_v + jump_v[0] / 2 - store_v - jump_v[1] / 2)
            surplus_a = store_a + diode_a - drain_a
            return input_v + jump_v[0] / 2, diode_a - input_a, surplus_a

        input_v = self._least_input_v(lambda volts: mean(volts)[2], store_v)
        return mean(input_v)[:2] if input_v < math.inf else (math.inf, math.inf)

    def needs(
        self, precharge_v: float, control: SkippingBoost | None = None
    ) -> list[tuple[float, float]]:
        """What the rectifier must be able to supply, each in its turn, to fill the store."""
        top_v = self.stage.boost.output_v
        levels_v = np.unique(np.linspace(max(precharge_v, START_V), top_v, 3))
        cold = [self.cold_need()] if precharge_v < START_V else []
        return cold + [self.running_need(float(level_v), control) for level_v in levels_v]
