"""The search behind `cosim.fit`: a scan for the resonance, then least squares.

Nothing here ever receives a held-out row.
"""

import contextlib
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.stats import norm, qmc

from cosim.cache import Arrays
from cosim.circuits.engine import Engine
from cosim.circuits.parameters import Ranges
from cosim.circuits.slopes import ParameterSlopes
from cosim.designing.fitting_rows import thin
from cosim.errors import INFEASIBLE_ERRORS, INPUT_ERRORS, SIMULATION_ERRORS
from netlists.circuit import Circuit
from netlists.steady.bench import Bench

TOLERATED_RISE = 0.1
"""A parameter's leeway is how far it can move before the RMS error rises by this share."""
LOOSEST_FACTOR = 1.5
"""A parameter whose leeway is a larger factor than this is not determined by the data."""
_LEAST_ERROR = 0.002
"""No instrument is taken to read PCE more closely than this."""
_STEP = 0.004
_NUDGE = 1e-3
_ADJOINT_FROM = 5
"""With fewer parameters, differences take no longer than the adjoint does."""
_WIDE_STEP = 0.015
# The spread of the scan's draws about the start, in the logarithm of each parameter.
_SCAN_SPREADS = (0.25, 0.6, 1.2, 0.6)
_LOG_FLOOR = 1e-12
_FAINT = 0.02
# A faint pull to the start keeps what the data leave open from drifting to the end of its range.
_PULL = 0.02

Benches = Callable[[Circuit, pd.DataFrame], list[Bench]]


@dataclass(frozen=True)
class Effort:
    scan_draws: int
    starts: int
    rough_rows: int
    finalists: int
    middle_rows: int
    fine_rows: int


BY_HARMONIC_BALANCE = Effort(128, 6, 15, 2, 40, 120)
BY_TRANSIENT = Effort(16, 1, 6, 1, 9, 18)


@dataclass(frozen=True, kw_only=True)
class Search:
    circuit: Callable[[Mapping[str, float]], Circuit]
    ranges: Ranges
    start: Mapping[str, float]
    benches: Benches
    engine: Engine
    is_quick: bool

    def values(self, x: np.ndarray) -> dict[str, float]:
        return {n: one.unwarp(v) for (n, one), v in zip(self.ranges.items(), x, strict=True)}

    @property
    def _box(self) -> np.ndarray:
        """The lowest values, the highest and the start, each on its range's own scale."""
        return np.transpose(
            [[r.warp(v) for v in (r.low, r.high, self.start[n])] for n, r in self.ranges.items()]
        )

    def pce(self, x: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
        """Each row's PCE; 0 where there is no steady state or the values make no valid circuit."""
        pce = np.zeros(len(rows))
        # A solver of its own, so that no trial depends on which came before it.
        solve = self.engine.solver()
        with contextlib.suppress(*INPUT_ERRORS):
            for i, bench in enumerate(self.benches(self.circuit(self.values(x)), rows)):
                with contextlib.suppress(*SIMULATION_ERRORS):
                    pce[i] = solve(bench).output_w / bench.input_w
        return pce

    def misses(self, x: np.ndarray, rows: pd.DataFrame, *, rough: bool) -> np.ndarray:
        """Their norm is the RMS error: of PCE, or of its logarithm, which slopes far off tune."""
        return self._misses_of(self.pce(x, rows), rows, rough)

    @staticmethod
    def _misses_of(simulated: np.ndarray, rows: pd.DataFrame, rough: bool) -> np.ndarray:
        measured = rows.pce.to_numpy()
        if rough:
            ratio = np.log((np.maximum(simulated, 0) + _LOG_FLOOR) / (measured + _LOG_FLOOR))
            # A faint reading is mostly the meter's own offset.
            trust = measured / (measured + _FAINT * measured.max() + _LOG_FLOOR)
            return measured.max() * ratio * np.sqrt(trust * rows.weight.to_numpy())
        return (simulated - measured) * np.sqrt(rows.weight.to_numpy())

    @functools.cached_property
    def _slopes_of(self) -> ParameterSlopes:
        return ParameterSlopes(self.engine, self.circuit)

    def _adjoint_slopes(self, x: np.ndarray, rows: pd.DataFrame, rough: bool) -> np.ndarray | None:
        """Those of `misses`; none where differences are quicker, or are all that there is."""
        if len(x) < _ADJOINT_FROM or not self.is_quick:
            return None
        values, solver = self.values(x), self.engine.solver()
        nudges = np.where(x + _NUDGE < self._box[1], _NUDGE, -_NUDGE)
        steps = {name: value - values[name] for name, value in self.values(x + nudges).items()}
        try:
            benches = self.benches(self.circuit(values), rows)
            found = self._slopes_of(adjoints := [*map(solver.adjoint, benches)], values, steps)
        except INFEASIBLE_ERRORS:
            return None
        if found is None:
            return None
        input_w = rows.input_w.to_numpy()
        pce = np.array([adjoint.figures[0] for adjoint in adjoints if adjoint]) / input_w
        nudged = 1e-6 * np.maximum(pce, _LOG_FLOOR)
        by_pce = self._misses_of(pce + nudged, rows, rough) - self._misses_of(pce, rows, rough)
        return (by_pce / nudged / input_w)[:, None] * found[:, 0, :-1] * [*steps.values()] / nudges

    def _descend(
        self, x: np.ndarray, rows: pd.DataFrame, *, rough: bool, rounds: int, gain: float
    ) -> tuple[float, np.ndarray]:
        """The RMS error and the place, after `rounds` steps or one that gains under `gain`."""
        low, high, start = self._box
        last: dict[bytes, np.ndarray] = {}

        def misses(at: np.ndarray) -> np.ndarray:
            if at.tobytes() not in last:
                last[at.tobytes()] = self.misses(at, rows, rough=rough)
            return last[at.tobytes()]

        pull = _PULL * min(float(np.linalg.norm(misses(x))), 0.02)

        def slopes(shift: np.ndarray) -> np.ndarray:
            if (exact := self._adjoint_slopes(at := x + shift, rows, rough)) is not None:
                return np.vstack([exact, pulls])
            steps = np.where(at + _STEP < high, _STEP, -_STEP)
            moved = self.engine.runner.map(misses, list(at + np.diag(steps)))
            return np.vstack([(np.transpose(moved) - misses(at)[:, None]) / steps, pulls])

        pulls = pull * np.eye(len(x))
        # From a shift of zero the first trust region has a radius of `x_scale`.
        found = least_squares(
            lambda shift: np.append(misses(x + shift), pull * (x + shift - start)),
            np.zeros(len(x)),
            slopes,
            bounds=(low - x - 1e-6, high - x + 1e-6),
            x_scale=0.5,
            ftol=gain,
            xtol=1e-4,
            gtol=None,
            max_nfev=rounds,
        )
        return float(np.linalg.norm(found.fun[: len(rows)])), np.clip(x + found.x, low, high)

    def _scan(self, rows: pd.DataFrame, effort: Effort, seed: int) -> list[np.ndarray]:
        """The best of many draws about the start and across the ranges, no two of them alike."""
        low, high, start = self._box
        unit = qmc.Halton(len(start), seed=seed).random(effort.scan_draws)
        spreads = np.resize(_SCAN_SPREADS, len(unit))[:, None]
        draws = start + spreads * norm.ppf(unit)
        draws[::5] = low + unit[::5] * (high - low)
        draws = np.clip([start, *draws], low, high)
        errors = self.engine.runner.map(
            lambda x: np.linalg.norm(self.misses(x, rows, rough=True)),
            list(draws),
            "Looking for the resonance",
        )
        chosen: list[np.ndarray] = []
        for x in draws[np.argsort(errors, kind="stable")]:
            if all(np.abs(x - other).max() > 0.1 for other in chosen):
                chosen.append(x)
        return chosen[: effort.starts]

    def run(self, training: pd.DataFrame, seed: int) -> Arrays:
        """`x`, the encoded values, and the `slopes` of the `error` there."""
        effort = BY_HARMONIC_BALANCE if self.is_quick else BY_TRANSIENT
        report, count = self.engine.runner.report, len(self.ranges)
        rough = thin(training, max(effort.rough_rows, count + 3), 3)
        middle = thin(training, max(effort.middle_rows, 2 * count), 5)
        fine = thin(training, max(effort.fine_rows, 3 * count), 9)
        starts = self._scan(rough, effort, seed)
        steps, ends = len(starts) + effort.finalists + 1, []
        for done, x in enumerate(starts):
            report("Fitting", done, steps)
            x = self._descend(x, rough, rough=True, rounds=10, gain=0.03)[1]
            ends.append((np.linalg.norm(self.misses(x, middle, rough=False)), x))
        finals = []
        for done, (_, x) in enumerate(sorted(ends, key=lambda end: end[0])[: effort.finalists]):
            report("Fitting", len(starts) + done, steps)
            finals.append(self._descend(x, middle, rough=False, rounds=14, gain=0.02))
        report("Fitting", steps - 1, steps)
        x = min(finals, key=lambda end: end[0])[1]
        error, x = self._descend(x, fine, rough=False, rounds=8, gain=0.01)
        report("Fitting", steps, steps)
        return {"x": x, "error": np.array(error), "slopes": self._slopes(x, middle)}

    def _slopes(self, x: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
        """Central differences, since telling parameters apart takes more accuracy than a step."""
        shifts = _WIDE_STEP * np.eye(len(x))
        ends = np.clip([*(x + shifts), *(x - shifts)], *self._box[:2])
        moved = self.engine.runner.map(lambda at: self.misses(at, rows, rough=False), list(ends))
        (above, below), (high, low) = np.split(np.array(moved), 2), np.split(ends, 2)
        return (above - below).T / (high - low).diagonal()


def leeway(
    slopes: np.ndarray, error: float, widths: np.ndarray
) -> tuple[np.ndarray, list[int | None]]:
    """How far each encoded value can move while the others follow, and which follows it most.

    The others stay within about their ranges' `widths`. One that can move far with no help has no
    partner. Standard errors would take the misses for independent noise, and shrink without limit
    as rows are added; on real boards they are mostly the model's own error, which does not.
    """
    slopes = slopes / (max(error, _LEAST_ERROR) * np.sqrt((1 + TOLERATED_RISE) ** 2 - 1))
    held_by_range = (2 / widths) ** 2
    covariance = np.linalg.inv(slopes.T @ slopes + np.diag(held_by_range))
    reach = np.maximum(1 / covariance.diagonal() - held_by_range, 1e-12) ** -0.5
    effects = np.linalg.norm(slopes, axis=0)
    help_given = np.abs(covariance) * effects * (1 - np.eye(len(widths)))
    alone = effects * np.log(LOOSEST_FACTOR) < 1
    return reach, [None if a else int(i) for a, i in zip(alone, help_given.argmax(1), strict=True)]
