"""The steady state of a bench, checked. No caller knows which solver ran, or falls back itself.

`Engine.solve` takes benches that are known beforehand. A search, which chooses each bench from the
points before it, takes an `Engine.solver` inside `Engine.checked`.
"""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from itertools import groupby, pairwise, tee
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from cosim.cache import Arrays
from cosim.errors import INPUT_ERRORS, InputError
from cosim.runner import Result, Runner
from netlists.circuit import Circuit
from netlists.crosscheck import check_flattening
from netlists.harmonic.behavioural import Formula
from netlists.harmonic.devices import Device, NotApplicableError, split
from netlists.harmonic.families import relative
from netlists.harmonic.widths import RUNGS, ladders
from netlists.steady.bench import (
    NEGLIGIBLE_PCE,
    Bench,
    ConvergenceError,
    OperatingPoint,
    disagreement,
    is_silent,
)
from netlists.steady.carriers import nearby_carriers, shared_period
from netlists.steady.shooting import estimates, shoot

if TYPE_CHECKING:
    from netlists.harmonic.adjoint import Adjoint
    from netlists.harmonic.solver import Continuation, HarmonicBalance

EngineName = Literal["auto", "ngspice", "hb"]

AGREEMENT = 0.0025
"""How closely harmonic balance must match ngspice at a spot check: half of the 0.5 % promised."""
CHECKED_STRESS = 1.3
"""Past this a model no longer describes its device, and a transient of it can take minutes."""
MANY_POINTS = 1000
"""About how many benches a search solves."""
# Where there is no output, ngspice's search ends before leakage has set the inner nodes, and so
# before the devices' capacitances are known well.
_SILENT_AGREEMENT = 0.02
# ngspice's first estimate confirms a point if it is this much closer than its last must be.
_FIRST_SHARE = 0.4
_RUN_LENGTH = 256
_MILD_W = 1e-6
# An open output gives no power to compare, and behind transistors it settles over millions of
# cycles. So an idle converter's point is checked at the same RF power, into a light load.
_OPEN_OHM = 1e8
_LIGHT_LOAD_OHM = 1e5
# A lumped twin has states for every mix of the carriers, and each state costs a run of a period.
_LONGEST_TWIN_CYCLES = 20
# What harmonic balance costs before its first point, in points of ngspice on four devices: its
# start and its spot checks, and a table of one, two or three dimensions.
_START_COST = 8
_TABLE_COST = {0: 0, 1: 0.5, 2: 2, 3: 20}


class SpotCheck(NamedTuple):
    """A point on which a result rests."""

    bench: Bench
    point: OperatingPoint
    slack_w: float = 0.0
    """An error in the output power that passes in any case."""


def to_arrays(points: Sequence[OperatingPoint]) -> Arrays:
    return {f.name: np.array([getattr(p, f.name) for p in points]) for f in fields(OperatingPoint)}


def from_arrays(arrays: Arrays) -> list[OperatingPoint]:
    rows = zip(*(column.tolist() for column in arrays.values()), strict=True)
    return [OperatingPoint(**dict(zip(arrays, row, strict=True))) for row in rows]


class _Tables(NamedTuple):
    """The devices to tabulate, each at its temperature."""

    needed: list[tuple[Device | Formula, float]]
    on_ladders: bool
    """Whether they are the rungs of `ladders`, since those are fewer."""


def _tables(benches: Sequence[Bench]) -> _Tables:
    settings = {(b.circuit.digest, b.temperature_c): b.circuit for b in benches}

    def tables(on_ladders: bool) -> _Tables:
        found: list[tuple[Device | Formula, float]] = []
        for (_, heat), circuit in settings.items():
            rungs: dict[object, Sequence[Device]] = {}
            if on_ladders:
                rungs = {device: ladder.rungs for device, ladder in ladders(circuit).items()}
            for place in split(circuit)[1]:
                found += [(device, heat) for device in rungs.get(place.device, [place.device])]
        return _Tables(list(dict.fromkeys(found)), on_ladders)

    own = tables(False)
    if min(len(settings), len(own.needed)) <= RUNGS:
        return own
    return min(own, tables(True), key=lambda one: len(one.needed))


def _family(device: Device | Formula) -> Device | Formula:
    near = relative(device) if isinstance(device, Device) else None
    return near[0] if near else device


def _places(benches: Sequence[Bench]) -> list[tuple[float, ...]]:
    """Each bench's place on the axes of a sweep, the outermost first."""
    rank = {own: i for i, own in enumerate(dict.fromkeys(b.circuit.digest for b in benches))}
    return [
        (b.temperature_c, rank[b.circuit.digest], b.frequency_hz, b.load_ohm, b.input_w, b.load_v)
        for b in benches
    ]


def _along_path(benches: Sequence[Bench]) -> list[int]:
    """The order of continuation: up in held voltage and power, then load, frequency and circuit."""
    return sorted(range(len(benches)), key=_places(benches).__getitem__)


def _curves(path: Sequence[Bench], indices: Sequence[int]) -> list[list[int]]:
    """`indices`, in runs along which only the path's innermost axis changes."""
    places = _places(path)
    inner = np.flatnonzero(np.not_equal(places, places[0]).any(axis=0)).max(initial=0)
    return [list(run) for _, run in groupby(indices, lambda i: places[i][:inner])]


def _checkable(bench: Bench) -> Bench:
    """A bench like one with several carriers, that ngspice solves soon."""
    carriers_hz = nearby_carriers(bench.carriers_hz)
    counts = shared_period(carriers_hz) if carriers_hz else None
    is_slow = counts and max(counts) > _LONGEST_TWIN_CYCLES and bench.joined_parts(lines=True)
    if carriers_hz and not is_slow:
        pairs = zip(bench.tones, carriers_hz[1:], strict=True)
        with contextlib.suppress(*INPUT_ERRORS):  # A measured file may not reach so far.
            return replace(bench, tones=tuple(t._replace(frequency_hz=hz) for t, hz in pairs))
    return replace(bench, input_w=bench.total_w, tones=())


def _agree(
    bench: Bench, check: OperatingPoint, point: OperatingPoint, slack_w: float, share: float = 1.0
) -> bool:
    """Whether `point` is within a `share` of what may lie between it and ngspice's `check`."""
    if is_silent(bench, check) and is_silent(bench, replace(point, output_a=point.output_a / 3)):
        point = replace(point, output_v=check.output_v, output_a=check.output_a)
        return disagreement(bench, check, point) <= share * _SILENT_AGREEMENT
    is_slight = abs(check.output_w - point.output_w) < share * slack_w
    return is_slight or disagreement(bench, check, point) <= share * AGREEMENT


def _is_faint(bench: Bench, point: OperatingPoint) -> bool:
    """Whether an ordinary load gets less than the least output that is resolved."""
    is_ordinary = not bench.load_v and 0 < bench.load_ohm <= 10 * _LIGHT_LOAD_OHM
    return is_ordinary and point.output_w < NEGLIGIBLE_PCE * bench.total_w


class Engine:
    """`ngspice`, harmonic balance (`hb`), or `auto`: the second, watched by the first."""

    def __init__(self, name: str, runner: Runner) -> None:
        if name not in get_args(EngineName):
            raise InputError(f"engine must be auto, ngspice or hb, got {name!r}")
        self.name, self.runner = name, runner
        self._as_written: set[tuple[Circuit, float]] = set()
        """The circuits, at their temperatures, that behave as their decks do."""
        self._tabulated: set[tuple[Device | Formula, float]] = set()
        """The tables that `prepare` made last."""

    @functools.cached_property
    def balance(self) -> "HarmonicBalance":
        from netlists.harmonic.solver import HarmonicBalance  # It loads numba.

        return HarmonicBalance(self.runner.remember)

    def is_quick(self, benches: Sequence[Bench], points: int = MANY_POINTS) -> bool:
        """Whether `points` points like `benches` take milliseconds each, not tenths of a second.

        It is for choosing how many points to ask for.
        """
        if self.name == "ngspice":
            return False
        try:
            tables = _tables(benches).needed
        except NotApplicableError:
            if self.name == "hb":
                raise
            return False
        size = max(1, len(split(benches[0].circuit)[1]) / 4)
        cost = _START_COST + sum(_TABLE_COST[device.dimensions] for device, _ in tables)
        return self.name == "hb" or points * size >= cost or bool(benches[0].tones)

    def prepare(self, benches: Sequence[Bench], points: int = MANY_POINTS) -> bool:
        """As `is_quick`, and make on all cores what the solvers will share. It only saves time."""
        if not self.is_quick(benches, points):
            return False
        balance = self.balance
        tables = [table for table in _tables(benches).needed[:64] if table not in self._tabulated]
        # One device of each family goes first, so that no two cores sample the same relative.
        firsts = list({(_family(table[0]), table[1]): table for table in tables}.values())
        for some in filter(None, [firsts, [table for table in tables if table not in firsts]]):
            self.runner.map(lambda table: balance.table(*table), some, "Tabulating the devices")
        self._tabulated = {*tables} or self._tabulated
        return True

    def balance_for(self, bench: Bench) -> "HarmonicBalance | None":
        """The tables and networks, for the envelope methods; none where only transients serve."""
        return self.balance if self.prepare([bench]) else None

    def solver(self, points: int = MANY_POINTS) -> "Solver":
        """A solver for about `points` benches, each much like the last. It is for one thread.

        Its points are unchecked: use it inside `checked`, or only to steer a search.
        """
        return Solver(self, points)

    def checked(
        self,
        work: Callable[["Engine"], Result],
        rests_on: Callable[[Result], Iterable[SpotCheck]],
    ) -> Result:
        """The result of `work`, made again by ngspice alone if it rests on a point that is wrong.

        `work` must take its solvers from the engine that it is given.
        """
        result = work(self)
        if self.name != "auto" or all(self._confirms(*check) for check in rests_on(result)):
            return result
        return work(self.strict)

    @property
    def strict(self) -> "Engine":
        """The engine whose points need no check: ngspice, unless the user asked for `hb`."""
        return Engine("ngspice", self.runner) if self.name == "auto" else self

    @property
    def balance_only(self) -> "Engine":
        """Harmonic balance with this engine's tables, which fails where ngspice would take over."""
        quick = Engine("hb", self.runner)
        quick.balance = self.balance
        return quick

    def for_trials(self, bench: Bench) -> "Engine":
        """For a search's trials of circuits like `bench`, where a failure is only a bad trial.

        It has one solver, the quickest that covers the circuit, and spends no time on another.
        """
        if self.name != "auto":
            return self
        quick = self.balance_only
        try:
            quick.solver()(replace(bench, input_w=_MILD_W))
        except (ConvergenceError, NotApplicableError):
            return self.strict
        return quick

    def reference(self, bench: Bench) -> OperatingPoint:
        """ngspice's point, where it is to be a result."""
        return self._simulated("ngspice", bench, lambda: shoot(bench))

    def _simulated(
        self, kind: str, bench: Bench, simulate: Callable[[], OperatingPoint]
    ) -> OperatingPoint:
        def compute() -> Arrays:
            if (setting := (bench.circuit, bench.temperature_c)) not in self._as_written:
                check_flattening(bench)
                self._as_written.add(setting)
            return to_arrays([simulate()])

        return from_arrays(self.runner.remember(f"{kind} {bench!r}", compute))[0]

    def _confirms(self, bench: Bench, point: OperatingPoint, slack_w: float = 0.0) -> bool:
        # No error can be larger than the power that comes in.
        if point.engine == "ngspice" or bench.total_w <= slack_w * (1 + 1e-9):
            return True
        if bench.tones or (slack_w and bench.load_ohm > _OPEN_OHM):
            bench = _checkable(bench) if bench.tones else replace(bench, load_ohm=_LIGHT_LOAD_OHM)
            point = self.solver()(bench)
        ahead, behind = tee(estimates(bench))
        # Two methods that share nothing do not agree so closely by chance.
        first = self._simulated("first estimate", bench, lambda: next(ahead))
        if _agree(bench, first, point, slack_w, _FIRST_SHARE):
            return True
        return _agree(
            bench, self._simulated("ngspice", bench, lambda: [*behind][-1]), point, slack_w
        )

    def solve(self, benches: Sequence[Bench]) -> list[OperatingPoint]:
        """A converged point for each bench, or a `RuntimeError`."""
        if not self.runner.cache:  # Writing out the key takes a tenth of the time of a solution.
            return self._solve(benches)
        key = f"{self.name} {list(benches)!r}"
        return from_arrays(self.runner.remember(key, lambda: to_arrays(self._solve(benches))))

    def _solve(self, benches: Sequence[Bench]) -> list[OperatingPoint]:
        if not self.prepare(benches, len(benches)):
            return self.runner.map(self.reference, benches, "Simulating in ngspice")
        order = _along_path(benches)
        path = [benches[i] for i in order]
        runs = [path[start : start + _RUN_LENGTH] for start in range(0, len(path), _RUN_LENGTH)]
        exact_circuits = 0 if _tables(benches).on_ladders else sys.maxsize
        solve_run = functools.partial(self._solve_run, exact_circuits)
        solved = self.runner.map(solve_run, runs, "Harmonic balance")
        points = [point for run in solved for point in run]
        if self.name == "auto":
            doubtful = self._doubtful(path, points)
            again = self._map_at(
                doubtful, lambda i: self.reference(path[i]), "Simulating in ngspice"
            )
            points = [again.get(i, point) for i, point in enumerate(points)]
        return [points[i] for i in np.argsort(order).tolist()]

    def _solve_run(self, exact_circuits: int, benches: Sequence[Bench]) -> list[OperatingPoint]:
        return list(map(Solver(self, sys.maxsize, exact_circuits), benches))

    def _map_at(
        self, indices: Sequence[int], function: Callable[[int], Result], stage: str
    ) -> dict[int, Result]:
        results = self.runner.map(function, indices, stage) if indices else []
        return dict(zip(indices, results, strict=True))

    def _doubtful(self, path: Sequence[Bench], points: Sequence[OperatingPoint]) -> list[int]:
        """The points of harmonic balance that do not lie between two that ngspice confirms."""
        made = [i for i, point in enumerate(points) if point.engine == "hb"]
        # A faint point takes ngspice several times as long, and shows little. Those are checked
        # only where there are no others, or where one of the others is wrong.
        clear = [i for i in made if not _is_faint(path[i], points[i])]
        known: dict[int, bool] = {}
        if not self._unconfirmed(path, points, clear or made, known):
            return []
        # What is wrong on one curve may be so on each, between checks that agree on two others.
        curves = _curves(path, made)
        return [i for curve in curves for i in self._unconfirmed(path, points, curve, known)]

    def _unconfirmed(
        self,
        path: Sequence[Bench],
        points: Sequence[OperatingPoint],
        made: list[int],
        known: dict[int, bool],
    ) -> list[int]:
        """As `_doubtful`, among the indices `made`. `known` gathers ngspice's verdicts."""
        if not made:
            return []
        count = 3 + max(0, round(math.log2(len(made) / 32)))
        wanted = set(np.linspace(0, len(made) - 1, count).round().astype(int).tolist())
        for extreme in (min, max):
            wanted.add(extreme(range(len(made)), key=lambda n: points[made[n]].stress))
        verdicts: dict[int, bool] = {}
        while wanted:
            known |= self._map_at(
                sorted({made[n] for n in wanted} - known.keys()),
                lambda i: self._confirms(path[i], points[i]),
                "Checking against ngspice",
            )
            verdicts |= {n: known[made[n]] for n in wanted}
            gaps = list(pairwise(sorted(verdicts)))
            wanted = {(a + b) // 2 for a, b in gaps if b - a > 1 and verdicts[a] != verdicts[b]}
        failed = [n for n, agrees in verdicts.items() if not agrees]
        between = [n for a, b in gaps if not verdicts[a] for n in range(a + 1, b)]
        return [made[n] for n in sorted(failed + between)]


class Solver:
    """An engine's `SteadyStateSolver`, which can also say how a point would change.

    A search that goes on to more than `exact_circuits` sizes of transistor takes them from ladders.
    """

    def __init__(self, engine: Engine, points: int, exact_circuits: int = 2) -> None:
        self._engine, self._points, self._exact_circuits = engine, points, exact_circuits
        self._is_chosen = False
        self._last: tuple[Bench, OperatingPoint] | None = None
        self._continuation: Continuation | None = None

    def _balanced(self, bench: Bench) -> OperatingPoint | None:
        """The point by harmonic balance; none where ngspice is to make it."""
        if not self._is_chosen and self._engine.is_quick([bench], self._points):
            from netlists.harmonic.solver import Continuation

            self._continuation = Continuation(self._engine.balance, 0, self._exact_circuits)
        self._is_chosen = True
        if self._last and self._last[0].input_w == bench.input_w and self._last[0] == bench:
            return self._last[1]
        self._last = None
        if self._continuation is None:
            return None
        try:
            self._last = bench, self._continuation.solve(bench)
            return self._last[1]
        except (ConvergenceError, NotApplicableError):
            if self._engine.name == "hb":
                raise
            return None

    def __call__(self, bench: Bench) -> OperatingPoint:
        return self._balanced(bench) or self._engine.reference(bench)

    def adjoint(self, bench: Bench) -> "Adjoint | None":
        """The linearisation of the steady state of `bench`; none where only differences serve."""
        from netlists.harmonic.adjoint import Adjoint

        if bench.tones or self._balanced(bench) is None or not self._continuation:
            return None
        solution = self._continuation.solution
        return None if solution is None else Adjoint(bench, solution)
