"""What a circuit does outside its steady state: leak, start from cold, and hold an old sample.

Most sweeps ask for none of it, so what it needs is imported where it is used.
"""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from cosim.building.chain import Chain, ChainCurve
from cosim.cache import Arrays
from cosim.circuits.engine import Engine, SpotCheck
from cosim.circuits.loads import open_circuit_v, storage_f
from cosim.converters.chargers import CHARGERS, ChargerChip
from cosim.harvesters.base import Array
from cosim.runner import Runner
from link.storage.store import COLD_LEVELS, ColdStart, Sampling
from link.units import dbm_to_w, w_to_dbm
from netlists.steady.bench import Bench, SteadyStateSolver

_SIMULATED_DBM = np.arange(-30.0, 11, 2)
_FINE_DBM = np.linspace(_SIMULATED_DBM[0], _SIMULATED_DBM[-1], 401)
_SHARES = np.sin(np.linspace(0, np.pi / 2, 11))
"""Of the open-circuit voltage, at which the rectifier is held."""
_FINE_SHARES = np.linspace(0, 1, 201)
_DROPS_V = np.linspace(0, 0.8, 801)
_MOST_KEPT = 4.0
"""An old sample may suit better than a fresh one, and without bound where that gives nothing."""
_CHECKED_DBM = -12
_NO_SIGNAL_W = 1e-10
_SLIGHT_W = 1e-8
_DIODE_V = 0.4
"""About how far the rectifier stands above the store that it charges."""


def _store_v() -> Array:
    from netlists.startup.charging import START_V

    return np.linspace(0, START_V, COLD_LEVELS)


def _held(solve: SteadyStateSolver, bench: Bench) -> list[SpotCheck]:
    volts = max(open_circuit_v(solve, bench), 1e-6) * _SHARES
    benches = [replace(bench, load_v=v) for v in volts.tolist()]
    return [SpotCheck(one, solve(one), _SLIGHT_W) for one in benches]


def _simulate_currents(chain: Chain, runner: Runner) -> Arrays:
    benches = [chain.bench(input_w) for input_w in dbm_to_w(_SIMULATED_DBM).tolist()]

    def sample(engine: Engine) -> list[list[SpotCheck]]:
        engine.prepare(benches[:1])
        stage = "Simulating the cold start"
        return runner.map(lambda bench: _held(engine.solver(), bench), benches, stage)

    checked = _SIMULATED_DBM.tolist().index(_CHECKED_DBM)
    rows = Engine(chain.engine, runner).checked(sample, lambda rows: [rows[checked][2]])
    return {
        "open_v": np.array([row[-1].bench.load_v for row in rows]),
        "current_a": np.array([[one.point.output_a for one in row] for row in rows]),
    }


@dataclass(frozen=True)
class _Currents:
    """The rectifier's current at `_FINE_DBM` and at `_FINE_SHARES` of its `open_v`."""

    open_v: Array
    current_a: Array

    def at(self, volts: Array) -> Array:
        """For `volts` of shape (powers or 1, n). Past the open circuit it goes on in a line."""
        shares = volts / self.open_v[:, None]
        amps = [
            np.interp(x, _FINE_SHARES, row) for x, row in zip(shares, self.current_a, strict=True)
        ]
        slope_a = np.minimum(np.diff(self.current_a[:, -2:]) / _FINE_SHARES[1], 0.0)
        return amps + slope_a * np.maximum(shares - 1, 0)


def _tabulated(current_a: Array, rf_w: Array) -> Array:
    dbm = w_to_dbm(rf_w)
    return np.transpose([np.interp(dbm, _FINE_DBM, column, left=0) for column in current_a.T])


def _looked_up(table: Array, rf_w: Array, sampled_w: Array) -> Array:
    from scipy.ndimage import map_coordinates

    places = [np.interp(w_to_dbm(w), _FINE_DBM, range(len(_FINE_DBM))) for w in (rf_w, sampled_w)]
    return map_coordinates(table, places, order=1, mode="nearest")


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

        It is taken at the converter's floor, to which it draws its input down, or else at the
        voltage that the design power gives.
        """
        return self._hold_s

    def cold_start(self, store_f: float = 1e-6) -> ColdStart:
        """How the built-in converter, or a charger, charges an empty store of `store_f`."""
        if chip := CHARGERS.get(str(self.chain.converter)):
            return self._charger_cold_start(chip)
        if store_f not in self._cold_starts:
            self._cold_starts[store_f] = self._diode_cold_start(store_f)
        return self._cold_starts[store_f]

    def sampling(self) -> Sampling:
        """What the converter loses by holding the voltage of an old sample."""
        return self._sampling

    @property
    def _input_f(self) -> float:
        return storage_f(self.chain.circuit) + self.curve.settings.get("input_capacitor_f", 0.0)

    def _leak_a(self, volts: float) -> float:
        """What flows back into the unfed rectifier from an output at `volts`."""
        bench = replace(self.chain.bench(_NO_SIGNAL_W), load_v=volts)
        return abs(Engine(self.chain.engine, self.runner).reference(bench).output_a)

    @functools.cached_property
    def _hold_s(self) -> float:
        curve = self.curve
        volts = float(np.interp(self.chain.design_input_w, curve.input_w, curve.rectified_v))
        amps = self._leak_a(volts := curve.settings.get("floor_v", volts))
        return self._input_f * abs(volts) / amps if amps else math.inf

    @functools.cached_property
    def _currents(self) -> _Currents:
        from scipy.interpolate import PchipInterpolator

        key = f"held currents {self.chain.engine} {self.chain.bench(1.0)!r}"
        found = self.runner.remember(key, lambda: _simulate_currents(self.chain, self.runner))
        # Over the power's root and in logarithms, both change slowly with the power.
        root_w, fine_root_w = (
            np.sqrt(dbm_to_w(dbm))[:, None] for dbm in (_SIMULATED_DBM, _FINE_DBM)
        )
        amps = PchipInterpolator(_SHARES, found["current_a"] / root_w, axis=1)(_FINE_SHARES)
        log_v = PchipInterpolator(_SIMULATED_DBM, np.log(found["open_v"]))(_FINE_DBM)
        return _Currents(
            np.exp(log_v), fine_root_w * PchipInterpolator(_SIMULATED_DBM, amps)(_FINE_DBM)
        )

    @functools.cached_property
    def _cold_starts(self) -> dict[float, ColdStart]:
        return {}

    @functools.cached_property
    def _resting_a(self) -> tuple[Array, Array, Array]:
        """The body diode's current at `_DROPS_V`; the controller's and the leak at `_store_v`."""
        from netlists.converter import Boost
        from netlists.startup.charging import controller_a
        from netlists.startup.switching import resting_current

        boost, store_v = Boost.from_settings(self.curve.settings), _store_v()
        held_v = (store_v + _DIODE_V)[:: COLD_LEVELS // 2].tolist()
        return (
            np.vectorize(resting_current(boost))(_DROPS_V),
            np.array([controller_a(boost, volts) for volts in store_v]),
            np.interp(store_v + _DIODE_V, held_v, self.runner.map(self._leak_a, held_v)),
        )

    def _diode_cold_start(self, store_f: float) -> ColdStart:
        """The input capacitor rises with the store, one diode's drop above it."""
        from netlists.startup.charging import START_V, STOP_V

        (diode_a, drawn_a, leak_a), both_f = self._resting_a, store_f + self._input_f
        columns = []
        for volts, own_a in zip(_store_v(), drawn_a, strict=True):
            # One current falls with the drop and the other rises: they meet where the less is most.
            spare_a = self._currents.at((volts + _DROPS_V)[None]) - own_a
            columns.append(np.minimum(spare_a, (diode_a - own_a) * both_f / store_f))
        current_a = np.transpose([column.max(axis=1) for column in columns])
        # Before the store moves, the input must rise by the drop. All currents share that delay.
        first_v = _DROPS_V[columns[0].argmax(axis=1)][:, None]
        first_a = np.maximum(self._currents.at(first_v / 2), 1e-15)
        charging_s = both_f * START_V * np.mean(1 / np.maximum(current_a, 1e-15), 1, keepdims=True)
        current_a *= charging_s / (charging_s + self._input_f * first_v / first_a)
        return ColdStart(
            start_v=START_V,
            stop_v=STOP_V,
            current_a=functools.partial(_tabulated, current_a),
            input_f=self._input_f,
            leak_a=tuple((leak_a + drawn_a).tolist()),
        )

    def _charger_cold_start(self, chip: ChargerChip) -> ColdStart:
        """Its input stays at one voltage, so its capacitor is not charged with the store."""
        input_a = self._currents.at(np.array([[chip.cold_v]]))[:, 0]
        current_a = np.outer([chip.cold_a(amps) for amps in input_a], np.ones(COLD_LEVELS))
        return ColdStart(
            start_v=chip.start_v,
            stop_v=chip.stop_v,
            current_a=functools.partial(_tabulated, current_a),
        )

    @functools.cached_property
    def _sampling(self) -> Sampling:
        settings, chip = self.curve.settings, CHARGERS.get(str(self.chain.converter))
        volts = settings["voc_share"] * self._currents.open_v[None]
        if chip:
            volts = np.minimum(volts, min(chip.input_v[1], self.chain.output_v))
            weight = [chip.gross_w(v, 1e-6) * (v >= chip.input_v[0]) for v in volts[0]]
        else:
            volts, weight = np.clip(volts, settings["floor_v"], settings["limit_v"]), [1.0]
        gross = weight * volts * np.maximum(self._currents.at(volts), 0.0)
        fresh = np.diag(gross)[:, None]
        kept = np.divide(gross, fresh, out=np.ones_like(gross), where=fresh > 0)
        return Sampling(
            interval_s=settings["sample_interval_s"],
            kept_share=functools.partial(_looked_up, np.minimum(kept, _MOST_KEPT)),
        )
