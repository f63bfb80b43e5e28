"""What a circuit does outside its steady state: its leak between harvests, and its cold start."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from cosim.cache import Arrays
from cosim.chain import Chain, ChainCurve
from cosim.circuits.engine import Engine, SpotCheck
from cosim.circuits.loads import open_circuit_v, storage_f
from cosim.harvesters.base import Array
from cosim.runner import Runner
from link.storage.store import COLD_LEVELS, ColdStart
from link.units import dbm_to_w, w_to_dbm
from netlists.converter import Boost, deck_text
from netlists.startup.charging import START_V, STOP_V, controller_a
from netlists.startup.switching import resting_current
from netlists.steady.bench import Bench, SteadyStateSolver

_COLD_DBM = np.arange(-30.0, 11, 2)
_FINE_DBM = np.linspace(_COLD_DBM[0], _COLD_DBM[-1], 401)
_RECTIFIER_V = np.linspace(0, 2, 41)
_HELD_POINTS = 11
_CHECKED_DBM = -12
_NO_SIGNAL_W = 1e-10
_SLIGHT_W = 1e-8
_DIODE_V = 0.4
"""About how far the rectifier stands above the store that it charges."""


def _leak_a(chain: Chain, volts: float, runner: Runner) -> float:
    """What flows back into the unfed rectifier from an output at `volts`."""
    bench = replace(chain.bench(_NO_SIGNAL_W), load_v=volts)
    return abs(Engine(chain.engine, runner).reference(bench).output_a)


def _held_currents(solve: SteadyStateSolver, bench: Bench) -> tuple[Array, SpotCheck]:
    """The current at each of `_RECTIFIER_V`, negative past open circuit, and a point to check."""
    top_v = min(max(open_circuit_v(solve, bench), 1e-6), _RECTIFIER_V[-1])
    volts = top_v * np.sin(np.linspace(0, np.pi / 2, _HELD_POINTS))
    held = [replace(bench, load_v=v) for v in volts.tolist()]
    points = [solve(one) for one in held]
    amps = np.array([point.output_a for point in points])
    slope_s = min((amps[-1] - amps[-2]) / (volts[-1] - volts[-2]), 0.0)
    inside_v = np.minimum(_RECTIFIER_V, top_v)
    curve = PchipInterpolator(volts, amps)(inside_v) + slope_s * (_RECTIFIER_V - inside_v)
    return curve, SpotCheck(held[2], points[2], _SLIGHT_W)


def _simulate_cold(chain: Chain, boost: Boost, runner: Runner) -> Arrays:
    """The store's current at `_FINE_DBM`, through the converter's body diode."""
    benches = [chain.bench(input_w) for input_w in dbm_to_w(_COLD_DBM).tolist()]

    def sample(engine: Engine) -> list[tuple[Array, SpotCheck]]:
        engine.prepare(benches[:1])
        return runner.map(
            lambda bench: _held_currents(engine.solver(), bench),
            benches,
            "Simulating the cold start",
        )

    found = Engine(chain.engine, runner).checked(
        sample, lambda found: [found[_COLD_DBM.tolist().index(_CHECKED_DBM)][1]]
    )
    fine_a = PchipInterpolator(_COLD_DBM, [row[0] for row in found])(_FINE_DBM)
    rectifier_a = PchipInterpolator(_RECTIFIER_V, fine_a, axis=1)
    drops_v = np.linspace(0, _RECTIFIER_V[-1] - START_V, 801)
    diode_a = np.vectorize(resting_current(boost))(drops_v)
    # One current falls with the diode's drop and the other rises: they meet where the less is most.
    currents_a = [
        np.minimum(rectifier_a(store_v + drops_v), diode_a).max(axis=1)
        - controller_a(boost, store_v)
        for store_v in np.linspace(0, START_V, COLD_LEVELS)
    ]
    return {"current_a": np.transpose(currents_a)}


def _tabulated(current_a: Array, rf_w: Array) -> Array:
    dbm = w_to_dbm(rf_w)
    return np.transpose([np.interp(dbm, _FINE_DBM, column, left=0) for column in current_a.T])


@dataclass(frozen=True)
class OffSteady:
    """Each method simulates when it is first called."""

    chain: Chain
    curve: ChainCurve
    runner: Runner

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A copy leaves the results behind, so that its bytes do not depend on earlier calls."""
        return type(self), (self.chain, self.curve, self.runner)

    def hold_s(self) -> float:
        """The time constant with which the unfed, unloaded rectifier discharges its capacitors.

        It is taken at the voltage that the design power gives.
        """
        return self._hold_s

    def cold_start(self) -> ColdStart:
        """How the converter charges an empty store."""
        return self._cold_start

    @property
    def _input_f(self) -> float:
        return storage_f(self.chain.circuit) + self.curve.settings.get("input_capacitor_f", 0.0)

    @functools.cached_property
    def _hold_s(self) -> float:
        curve = self.curve
        volts = float(np.interp(self.chain.design_input_w, curve.input_w, curve.rectified_v))
        amps = _leak_a(self.chain, volts, self.runner)
        return self._input_f * abs(volts) / amps if amps else math.inf

    @functools.cached_property
    def _cold_start(self) -> ColdStart:
        chain, runner, boost = self.chain, self.runner, Boost.among(self.curve.settings)
        key = f"cold start {chain!r} {boost!r} {deck_text()}"
        current_a = runner.remember(key, lambda: _simulate_cold(chain, boost, runner))["current_a"]
        store_v = np.linspace(0, START_V, COLD_LEVELS)
        held_v = (store_v + _DIODE_V)[:: COLD_LEVELS // 2].tolist()
        leaks_a = runner.map(lambda volts: _leak_a(chain, volts, runner), held_v)
        leak_a = np.interp(store_v + _DIODE_V, held_v, leaks_a)
        return ColdStart(
            start_v=START_V,
            stop_v=STOP_V,
            current_a=functools.partial(_tabulated, current_a),
            input_f=self._input_f,
            leak_a=tuple((leak_a + [controller_a(boost, volts) for volts in store_v]).tolist()),
        )
