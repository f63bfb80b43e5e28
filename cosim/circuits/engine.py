"""Which solver makes each point. The choice depends on the circuits and the sweep alone."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import fields
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from cosim.cache import Arrays
from cosim.errors import InputError
from cosim.runner import Result, Runner
from netlists.harmonic.devices import Device, NotApplicableError, split
from netlists.steady.bench import Bench, ConvergenceError, Follow, OperatingPoint, disagreement
from netlists.steady.shooting import shoot

if TYPE_CHECKING:
    from netlists.harmonic.solver import HarmonicBalance

EngineName = Literal["auto", "ngspice", "hb"]

AGREEMENT = 0.0025
"""How closely harmonic balance must match ngspice at a spot check: half of the 0.5 % promised."""
CHECKED_STRESS = 1.3
"""Past this a model no longer describes its device, and a transient of it can take minutes."""
_RUN_LENGTH = 256
# What harmonic balance costs before its first point, in points of ngspice on four devices: its
# start and its spot checks, and a table of one, two or three dimensions.
_START_COST = 8
_TABLE_COST = {1: 1, 2: 5, 3: 40}


def to_arrays(points: Sequence[OperatingPoint]) -> Arrays:
    return {f.name: np.array([getattr(p, f.name) for p in points]) for f in fields(OperatingPoint)}


def from_arrays(arrays: Arrays) -> list[OperatingPoint]:
    rows = zip(*(column.tolist() for column in arrays.values()), strict=True)
    return [OperatingPoint(**dict(zip(arrays, row, strict=True))) for row in rows]


def _tables(benches: Sequence[Bench]) -> list[tuple[Device, float]]:
    settings = dict.fromkeys((bench.circuit, bench.temperature_c) for bench in benches)
    needed = ((place.device, heat) for circuit, heat in settings for place in split(circuit)[1])
    return list(dict.fromkeys(needed))


def _along_path(benches: Sequence[Bench]) -> list[int]:
    """The order of continuation: up in held voltage and power, then load, frequency and circuit."""
    rank = {circuit: i for i, circuit in enumerate(dict.fromkeys(b.circuit for b in benches))}

    def key(i: int) -> tuple[float, ...]:
        b = benches[i]
        return b.temperature_c, rank[b.circuit], b.frequency_hz, b.load_ohm, b.input_w, b.load_v

    return sorted(range(len(benches)), key=key)


class Engine:
    """`ngspice`, harmonic balance (`hb`), or `auto`: the second, watched by the first."""

    def __init__(self, name: str, runner: Runner) -> None:
        if name not in get_args(EngineName):
            raise InputError(f"engine must be auto, ngspice or hb, got {name!r}")
        self.name, self.runner = name, runner

    @functools.cached_property
    def balance(self) -> "HarmonicBalance":
        from netlists.harmonic.solver import HarmonicBalance  # It loads numba.

        return HarmonicBalance(self.runner.remember)

    def applies(self, benches: Sequence[Bench], points: int) -> bool:
        """Whether harmonic balance is to make `points` points like `benches`."""
        if self.name == "ngspice":
            return False
        try:
            tables = _tables(benches)
        except NotApplicableError:
            if self.name == "hb":
                raise
            return False
        size = max(1, len(split(benches[0].circuit)[1]) / 4)
        cost = _START_COST + sum(_TABLE_COST[device.dimensions] for device, _ in tables)
        return self.name == "hb" or points * size >= cost

    def prepare(self, benches: Sequence[Bench], points: int) -> bool:
        """As `applies`, and if it does, make the device tables on all cores."""
        if not self.applies(benches, points):
            return False
        balance, tables = self.balance, _tables(benches)
        self.runner.map(lambda table: balance.table(*table), tables[:64], "Tabulating the devices")
        return True

    def follower(self, harmonic: bool) -> Follow:
        """A solver for benches that come one at a time. Its caller checks the ones it keeps."""
        if not harmonic:
            return shoot
        from netlists.harmonic.solver import Continuation

        continuation = Continuation(self.balance)

        def follow(bench: Bench) -> OperatingPoint:
            try:
                return continuation.solve(bench)
            except (ConvergenceError, NotApplicableError):
                if self.name == "hb":
                    raise
                return self.by_ngspice(bench)

        return follow

    def by_ngspice(self, bench: Bench) -> OperatingPoint:
        arrays = self.runner.remember(f"ngspice {bench!r}", lambda: to_arrays([shoot(bench)]))
        return from_arrays(arrays)[0]

    def confirms(self, bench: Bench, point: OperatingPoint, slack_w: float = 0.0) -> bool:
        """The spot check, which only `auto` makes. An error under `slack_w` passes in any case."""
        if self.name != "auto" or point.engine == "ngspice":
            return True
        check = self.by_ngspice(bench)
        is_slight = abs(check.output_w - point.output_w) < slack_w
        return is_slight or disagreement(bench, check, point) <= AGREEMENT

    def solve(self, benches: Sequence[Bench]) -> list[OperatingPoint]:
        """A converged point for each bench, or a `RuntimeError`."""
        key = f"{self.name} {list(benches)!r}"
        return from_arrays(self.runner.remember(key, lambda: to_arrays(self._solve(benches))))

    def _solve(self, benches: Sequence[Bench]) -> list[OperatingPoint]:
        if not self.prepare(benches, len(benches)):
            return self.runner.map(self.by_ngspice, benches, "Simulating in ngspice")
        order = _along_path(benches)
        path = [benches[i] for i in order]
        runs = [path[start : start + _RUN_LENGTH] for start in range(0, len(path), _RUN_LENGTH)]
        solved = self.runner.map(self._solve_run, runs, "Harmonic balance")
        points = [point for run in solved for point in run]
        if self.name == "auto":
            doubtful = self._doubtful(path, points)
            again = self._map_at(
                doubtful, lambda i: self.by_ngspice(path[i]), "Simulating in ngspice"
            )
            points = [again.get(i, point) for i, point in enumerate(points)]
        return [points[i] for i in np.argsort(order)]

    def _solve_run(self, benches: Sequence[Bench]) -> list[OperatingPoint]:
        follow = self.follower(harmonic=True)
        return [follow(bench) for bench in benches]

    def _map_at(
        self, indices: Sequence[int], function: Callable[[int], Result], stage: str
    ) -> dict[int, Result]:
        results = self.runner.map(function, indices, stage) if indices else []
        return dict(zip(indices, results, strict=True))

    def _doubtful(self, path: Sequence[Bench], points: Sequence[OperatingPoint]) -> list[int]:
        """The points of harmonic balance that do not lie between two that ngspice confirms."""
        made = [i for i, point in enumerate(points) if point.engine == "hb"]
        if not made:
            return []
        count = 3 + max(0, round(math.log2(len(made) / 32)))
        wanted = set(np.linspace(0, len(made) - 1, count).round().astype(int).tolist())
        for extreme in (min, max):
            wanted.add(extreme(range(len(made)), key=lambda n: points[made[n]].stress))
        verdicts: dict[int, bool] = {}
        while wanted:
            verdicts |= self._map_at(
                sorted(wanted),
                lambda n: self.confirms(path[made[n]], points[made[n]]),
                "Checking against ngspice",
            )
            gaps = list(pairwise(sorted(verdicts)))
            wanted = {(a + b) // 2 for a, b in gaps if b - a > 1 and verdicts[a] != verdicts[b]}
        failed = [n for n, agrees in verdicts.items() if not agrees]
        between = [n for a, b in gaps if not verdicts[a] for n in range(a + 1, b)]
        return [made[n] for n in sorted(failed + between)]
