"""`cosim.design`: the match, the sizes, the stage count and the load that harvest most."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.circuits import parameters as deck_ranges
from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine, SpotCheck
from cosim.circuits.parameters import STAGES, Ranges
from cosim.circuits.rectifier import Rectifier, Source
from cosim.circuits.sizing import (
    MATCHED,
    Goal,
    Sized,
    circuit_of,
    dc_efficiency,
    fitted,
    size_circuit,
)
from cosim.designing.conditions import (
    MOST_CONDITIONS,
    Conditions,
    by_efficiency,
    checked_objective,
)
from cosim.errors import InputError
from cosim.lists import Values, as_value, as_values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.search.minimax import INFEASIBLE, PER_NEPER
from cosim.search.series import in_series
from cosim.search.vary import Vary, split_items
from link.brief import brief
from link.units import dbm_to_w, w_to_dbm
from netlists.builtin import MOST_STAGES, check_choices
from netlists.loader.deck import Deck
from netlists.sizing import LOAD, part_values
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint

_WORTH_MORE_PARTS = 0.005 * PER_NEPER
"""What a further stage must add: 0.5 % in power."""
_CHECKED_TO = 0.005
_SMALLEST_SOLD = {"l": 0.5e-9, "c": 0.1e-12, "r": 0.1}


@dataclass(frozen=True, kw_only=True)
class Design:
    """The best circuit found. Its figures are ngspice's, unless the engine is `hb`."""

    text: str = field(repr=False)
    """A self-contained SPICE file, as `design.cir`."""
    subckt: str
    parameters: dict[str, float]
    """Every `.param` that was set or chosen."""
    varied: tuple[str, ...]
    bench: Bench
    """The circuit and its load, at the frequency and the power at which it does worst."""
    point: OperatingPoint
    pce: float
    """The worst of the `conditions`, or their mean where that was the objective."""
    stress: float
    """The highest of the `conditions`."""
    conditions: pd.DataFrame = field(repr=False)
    """A row for each `frequency_hz` and `input_dbm`. Under fading, `pce` is the mean output over
    the mean input, and `stress` is that at the power which 1 % of blocks pass."""
    trials: pd.DataFrame = field(repr=False)
    """The best of each stage count that was tried."""
    warnings: tuple[str, ...]

    __repr__ = brief

    def table(self) -> pd.DataFrame:
        """`design.csv`: the `conditions`, each with the values."""
        values = {n: v for n, v in self.parameters.items() if n not in self.conditions}
        return self.conditions.assign(**values)


def _ranges(
    rectifier: Rectifier,
    frequency_hz: float,
    vary: Vary | None,
    held: Mapping[str, float],
    series: str | None,
) -> tuple[Ranges, list[str]]:
    """What to choose, and the parameters that are left as facts about the parts."""
    deck, built_in = rectifier.deck, rectifier.built_in
    load = {LOAD: deck_ranges.load_range(built_in)}
    if vary:
        usual = load | (deck_ranges.built_in_ranges(built_in, frequency_hz) if built_in else {})
        own = deck_ranges.starting_values(deck, built_in, frequency_hz)
        ranges, facts = deck_ranges.parameter_ranges(vary, deck, built_in, usual, own), []
        if both := ranges.keys() & held.keys():
            raise InputError(f"{min(both)} is both set and varied")
    else:
        ranges, facts = deck_ranges.usual_ranges(deck, built_in, frequency_hz, held)
    ranges = ({} if LOAD in held else load) | ranges
    return (in_standard_values(deck, ranges, held, series, vary) if series else ranges), facts


def in_standard_values(
    deck: Deck, ranges: Ranges, held: Mapping[str, float], series: str, vary: Vary | None = None
) -> Ranges:
    """With each part's value from `series`, and no smaller than is sold unless `vary` says so."""
    spanned = {name.lower() for name, span in split_items(vary or "") if span}
    values = {**held, **{name: one.value(0.5) for name, one in ranges.items()}}
    values.pop(LOAD)
    free = [name for name, one in ranges.items() if name != LOAD and not one.choices]
    return ranges | {
        name: in_series(ranges[name], series, _SMALLEST_SOLD[kind] / unit * (name not in spanned))
        for name, (kind, unit) in part_values(deck, values, free).items()
    }


def _held(
    rectifier: Rectifier,
    frequency_hz: float,
    parameters: Mapping[str, float] | None,
    inductor_q: float | None,
    load_ohm: float | None,
) -> dict[str, float]:
    held = {name.lower(): as_value(name, value) for name, value in (parameters or {}).items()}
    if inductor_q is not None:
        if not 0 < inductor_q < math.inf:
            raise InputError(f"inductor_q must be positive and finite, got {inductor_q:g}")
        held["q"] = float(inductor_q)
    if rectifier.built_in:
        check_choices(held)
        held = rectifier.built_in.at_frequency(rectifier.deck, frequency_hz) | held
    if load_ohm is not None:
        held[LOAD] = as_value(LOAD, load_ohm)
        if held[LOAD] <= 0:
            raise InputError(f"load_ohm must be positive, got {held[LOAD]:g}")
    return held


@accepts_runner
def design(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: Values,
    input_dbm: Values,
    objective: str = "worst",
    vary: Vary | None = None,
    series: str | None = None,
    inductor_q: float | None = None,
    parameters: Mapping[str, float] | None = None,
    load_ohm: float | None = None,
    rician_k: float | None = None,
    antennas: int = 1,
    within_ratings: bool = True,
    temperature_c: float | None = None,
    source: Source = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Design:
    """Choose a circuit's values for the most DC power.

    Parameters
    ----------
    frequency_hz, input_dbm
        One circuit, with one load, serves each frequency alone at each available power.
    objective
        `worst` or `mean`: the PCE over those conditions that is to be highest.
    vary
        The `.param`s to choose, as `name`, `name=low:high`, `name=first:last:step` or
        `name=low:high:E24`. By default a built-in's match, widths and stage count; in your own
        deck, those that size an inductor, a capacitor, a line or a transistor, parasitics apart.
    series
        Such as `E12` or `E24`: the preferred values from which inductors, capacitors and resistors
        are chosen, all together.
    inductor_q
        The deck's parameter `q`, which is 80 in the built-ins.
    parameters, load_ohm
        Values to hold.
    rician_k, antennas
        Design for the mean output when the best of `antennas` fades with this K; 0 is Rayleigh.
    within_ratings
        Keep every device within its voltage rating; under fading, in 99 % of blocks.
    """
    runner, aim = Runner(jobs, cache, progress), checked_objective(objective)
    solver = Engine(engine, runner)
    rectifier = Rectifier.of(circuit, runner)
    deck, built_in = rectifier.deck, rectifier.built_in
    carriers_hz = sorted(set(as_values("frequency_hz", frequency_hz)))
    powers_w = dbm_to_w(sorted(set(as_values("input_dbm", input_dbm)))).tolist()
    if (count := len(carriers_hz) * len(powers_w)) > MOST_CONDITIONS:
        raise InputError(
            f"a design takes at most {MOST_CONDITIONS} frequencies times powers, got {count:,}"
        )
    if carriers_hz[0] <= 0:
        raise InputError(f"frequency_hz must be positive, got {carriers_hz[0]:g}")
    centre_hz = math.sqrt(carriers_hz[0] * carriers_hz[-1])
    held = _held(rectifier, centre_hz, parameters, inductor_q, load_ohm)
    first = circuit_of(deck, held)
    source_ohm = rectifier.source(source)
    grid = [
        [
            Bench(
                circuit=first,
                frequency_hz=carrier_hz,
                input_w=input_w,
                load_ohm=deck_ranges.USUAL_LOAD_OHM,
                source_ohm=source_ohm,
                temperature_c=rectifier.condition("temperature_c", temperature_c),
            )
            for input_w in powers_w
        ]
        for carrier_hz in carriers_hz
    ]
    check_antenna([bench for row in grid for bench in row], solver)
    conditions = by_efficiency(grid, aim, rician_k, antennas)
    goal = conditions.goal if within_ratings else replace(conditions.goal, rated=())
    ranges, facts = _ranges(rectifier, centre_hz, vary, held, series)
    if not ranges:
        raise InputError(
            f"{rectifier.name} leaves nothing to choose; give it .params, or free the load"
        )
    start = deck_ranges.starting_values(deck, built_in, centre_hz)
    has_stack = built_in and not vary and STAGES in deck.parameters and STAGES not in held

    def search(engine: Engine) -> list[Sized]:
        if has_stack:
            return _each_stage_count(deck, goal, ranges, start, held, engine)
        return [size_circuit(deck, goal, ranges, start, held, engine)]

    def rests_on(found: list[Sized]) -> list[SpotCheck]:
        start.update(values := _best(found).values)  # Any second search begins there.
        benches = fitted(goal.benches, circuit_of(deck, values), values[LOAD])
        points = list(map(solver.solver(), benches))
        least = (conditions.weights @ dc_efficiency(benches, points)).min() + 2e-5
        return [
            SpotCheck(bench, point, _CHECKED_TO * max(point.output_w, least * powers_w[0]))
            for bench, point in zip(benches, points, strict=True)
        ]

    solver.prepare([grid[0][0]])
    best = _best(found := solver.checked(search, rests_on))
    benches = fitted(goal.benches, circuit_of(deck, best.values), best.values[LOAD])
    points = solver.strict.solve(benches)
    table = _table(conditions, benches, points)
    if table.pce.max() < 1e-7:
        raise ConvergenceError(f"the search found no values at which {rectifier.name} rectifies")
    worst = int(table.pce.to_numpy().argmin())
    chosen = {name: value for name, value in best.values.items() if name != LOAD}
    warnings = [*benches[0].circuit.warnings, *_at_limits(ranges, best.values, bool(built_in))]
    if facts:
        warnings.append(f"held as parasitics or facts: {', '.join(facts)}; vary names what is free")
    warnings += _shortcomings(goal, benches, points, table.stress.max())

    def summary(pce: Sequence[float]) -> float:
        return float(np.mean(pce) if aim == "mean" else np.min(pce))

    return Design(
        text=deck.text(chosen, f"Designed as {benches[worst]}"),
        subckt=deck.name,
        parameters=chosen,
        varied=tuple(ranges),
        bench=benches[worst],
        point=points[worst],
        pce=summary(table.pce.tolist()),
        stress=float(table.stress.max()),
        conditions=table,
        trials=pd.DataFrame(
            {"pce": summary(conditions.weights @ one.pce)}
            | {"stress": max(one.stress[i] for i in conditions.stressed), **one.values}
            for one in found
        ),
        warnings=tuple(warnings),
    )


def _table(
    conditions: Conditions, benches: Sequence[Bench], points: Sequence[OperatingPoint]
) -> pd.DataFrame:
    pce = conditions.weights @ dc_efficiency(benches, points)
    return pd.DataFrame(
        {
            "load_ohm": bench.load_ohm,
            "pce": pce[i],
            "input_dbm": round(float(w_to_dbm(bench.input_w)), 9),
            "frequency_hz": bench.frequency_hz,
            "output_v": point.output_v,
            "output_w": point.output_w,
            "stress": points[conditions.stressed[i]].stress,
            "pce_absorbed": point.output_w / point.absorbed_w,
        }
        for i, (bench, point) in enumerate(zip(benches[: len(conditions)], points, strict=False))
    )


def _shortcomings(
    goal: Goal, benches: Sequence[Bench], points: Sequence[OperatingPoint], stress: float
) -> Iterator[str]:
    absorbed, at = min((points[i].absorbed_w / benches[i].input_w, i) for i in goal.tuning)
    if absorbed < MATCHED:
        where = f" at {benches[at].frequency_hz / 1e6:g} MHz" * (len(goal.tuning) > 1)
        yield (
            f"{1 - absorbed:.0%} of the power is still reflected{where}; another match, other "
            "starting values or wider ranges may do better"
        )
    if stress > 1:
        yield (
            f"a device is at {stress:.2f} times its voltage rating"
            + ", and no values in range avoid that" * bool(goal.rated)
        )


def _best(found: Sequence[Sized]) -> Sized:
    """The first that does as well as any, since narrower transistors make many stacks do alike."""
    least = min(one.merit for one in found)
    enough = least + _WORTH_MORE_PARTS * (least < INFEASIBLE)
    return next(one for one in found if one.merit <= enough)


def _each_stage_count(
    deck: Deck,
    goal: Goal,
    ranges: Ranges,
    start: Mapping[str, float],
    held: Mapping[str, float],
    engine: Engine,
) -> list[Sized]:
    found: list[Sized] = []
    for stages in range(1, MOST_STAGES + 1):
        engine.runner.report("Searching", len(found))
        if found:
            start = deck_ranges.restaged(found[-1].values, stages / (stages - 1))
        found.append(size_circuit(deck, goal, ranges, start, {**held, STAGES: stages}, engine))
        # Past the best count a stage only adds loss, unless it is needed to share the stress.
        if _best(found) is not found[-1] and found[-2].merit < INFEASIBLE:
            break
    return found


def _at_limits(ranges: Ranges, values: Mapping[str, float], built_in: bool) -> list[str]:
    """A built-in's coils are meant to stop at the largest that is practical."""
    return [
        f"{name} ended at {values[name]:g}, the end of its range; {name}=low:high widens that"
        for name, one in ranges.items()
        if any(end and math.isclose(values[name], end, rel_tol=1e-3) for end in (one.low, one.high))
        and not (built_in and name.startswith("l_"))
    ]
