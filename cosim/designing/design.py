"""`cosim.design`: the match, the sizes, the stage count and the load that harvest most."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.circuits import parameters as deck_ranges
from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import CHECKED_STRESS, Engine, SpotCheck
from cosim.circuits.parameters import STAGES, Ranges
from cosim.circuits.rectifier import Rectifier, Source
from cosim.circuits.sizing import (
    MATCHED,
    Goal,
    Reach,
    Sizer,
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
from cosim.designing.matching import Trial, propose
from cosim.designing.networks import FAMILIES, USUAL_Q, Parts, checked_families, checked_substrate
from cosim.designing.outage_goal import by_outage
from cosim.errors import InputError
from cosim.lists import Values, as_value, as_values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.model import Scenario, as_scenario
from cosim.search.minimax import INFEASIBLE, PER_NEPER
from cosim.search.vary import Vary
from link.brief import brief, brief_html
from link.systems.system import System
from link.units import dbm_to_w, w_to_dbm
from netlists.builtin import MOST_STAGES, check_choices
from netlists.circuit import RF_RETURN
from netlists.loader.deck import Deck
from netlists.sizing import LOAD, line_sizes, part_values, sizes_lumped_part
from netlists.steady.bench import Bench, ConvergenceError, OperatingPoint

_WORTH_MORE_PARTS = 0.005 * PER_NEPER
"""What a further stage, or a larger match, must add: 0.5 % in power."""
_CHECKED_TO = 0.005


@dataclass(frozen=True, kw_only=True)
class Design:
    """The best circuit that `cosim.design` found.

    Its figures are ngspice's, unless the engine is "hb".

    Attributes
    ----------
    text : str
        As ``design.cir``: a self-contained SPICE file of the rectifier and its models.
    subckt : str
        The name of the rectifier's subcircuit in `text`.
    nodes : tuple of str
        The node of a test bench that connects to each of its ports.
    match : str
        The matching network that was put in front of the rectifier, in words; empty if none was.
    parameters : dict
        Every ``.param`` that was set or chosen.
    varied : tuple of str
        The names of those that were chosen.
    bench : netlists.Bench
        The circuit and its load, at the frequency and the power with the worst PCE.
    point : netlists.OperatingPoint
        The steady state of `bench`.
    pce : float
        The worst PCE of the `conditions`, or their mean where that was the objective.
    stress : float
        The highest device voltage over its rating in any of the `conditions`.
    conditions : DataFrame
        For each ``frequency_hz`` and ``input_dbm``: ``load_ohm``, ``pce``, ``pce_absorbed``,
        ``output_v``, ``output_w`` and ``stress``. Under fading, ``pce`` is the mean output over the
        mean input, and ``stress`` is that at the power which 1 % of blocks exceed. A design for
        outage adds the worst user's ``outage``.
    trials : DataFrame
        The best result of each number of stages, or each family of matching network, that was
        tried.
    warnings : tuple of str
        Reasons for doubt, such as a value at the end of its range.
    """

    text: str = field(repr=False)
    subckt: str
    nodes: tuple[str, ...]
    match: str
    parameters: dict[str, float]
    varied: tuple[str, ...]
    bench: Bench
    point: OperatingPoint
    pce: float
    stress: float
    conditions: pd.DataFrame = field(repr=False)
    trials: pd.DataFrame = field(repr=False)
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html

    def table(self) -> pd.DataFrame:
        """The table of ``design.csv``.

        Returns
        -------
        DataFrame
            The `conditions`, with a column for each of the `parameters`.
        """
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
        usual = load | deck_ranges.usual_ranges(deck, built_in, frequency_hz, held)[0]
        own = deck_ranges.starting_values(deck, built_in, frequency_hz)
        ranges, facts = deck_ranges.parameter_ranges(vary, deck, built_in, usual, own), list[str]()
        if both := ranges.keys() & held.keys():
            raise InputError(f"{min(both)} is both set and varied")
    else:
        ranges, facts = deck_ranges.usual_ranges(deck, built_in, frequency_hz, held)
    ranges = ({} if LOAD in held else load) | ranges
    return (
        deck_ranges.in_standard_values(deck, ranges, held, series, vary) if series else ranges
    ), facts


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
        held |= {"q": float(inductor_q)} if "q" in rectifier.deck.parameters else {}
    if rectifier.built_in:
        check_choices(held)
        held = rectifier.built_in.at_frequency(rectifier.deck, frequency_hz) | held
    if load_ohm is not None:
        held[LOAD] = as_value(LOAD, load_ohm)
        if held[LOAD] <= 0:
            raise InputError(f"load_ohm must be positive, got {held[LOAD]:g}")
    return held


def _families(rectifier: Rectifier, match: str, vary: Vary | None, ranges: Ranges) -> list[str]:
    """The networks to propose: by default all, for a deck with no coil or line to tune."""
    word, deck = match.strip().lower(), rectifier.deck
    if word == "none" or (word == "auto" and (vary or rectifier.built_in)):
        return []
    if rectifier.built_in:
        raise InputError(f"{rectifier.name} has a match of its own; match is for a deck of yours")
    if word != "auto":
        return checked_families(match)
    own = {name: one.value(0.5) for name, one in ranges.items() if name != LOAD}
    has_coil = any(kind == "l" for kind, _ in part_values(deck, own, list(own)).values())
    if has_coil or any(line_sizes(deck, own, name) for name in own):
        return []
    return [family for family in FAMILIES if family != "stub" or RF_RETURN not in deck.nodes]


@accepts_runner
def design(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: Values,
    input_dbm: Values,
    objective: str | None = None,
    vary: Vary | None = None,
    series: str | None = None,
    match: str = "auto",
    substrate: Mapping[str, float | str] | None = None,
    scenario: Scenario | System | None = None,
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
    """Choose a rectifier's matching network, device sizes, stages and load for the most DC power.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file or a `Rectifier`.
    frequency_hz, input_dbm : float, array_like or str
        The carriers and the available powers, in up to 200 combinations. One circuit with one load
        serves each of them, one carrier at a time.
    objective : {"worst", "mean", "outage"}, optional
        Maximise the worst or the mean PCE over those conditions, or minimise the worst user's
        outage in the worst condition. By default ``"worst"``, or ``"outage"`` with a `scenario`.
    vary : str or sequence of str, optional
        The ``.param`` values to choose, each as ``name``, ``name=low:high``,
        ``name=first:last:step`` or ``name=low:high:E24``. By default a built-in's match, widths and
        number of stages; for your own deck see Notes.
    series : str, optional
        The E series, from ``"E3"`` to ``"E96"``, from which inductors, capacitors and resistors
        take their values. By default they are continuous.
    match : str, default "auto"
        The matching networks to try in front of your deck: ``"all"``, ``"none"``, or some of
        ``"l,pi,t,double-l,stub"``. With ``"auto"`` they are tried if the deck has no coil or line
        to tune and reflects over 20 % of the power; two L sections are then tried only for several
        frequencies, and a stub only for three ports.
    substrate : mapping, optional
        The ``h``, ``er``, ``tand`` and ``t`` of a stub's board, in SI units. By default 0.8 mm
        FR-4, with 4.3, 0.02 and 35 µm.
    scenario : Scenario or System, optional
        The system whose outage is minimised. The powers are then means under its fading. It runs on
        this circuit and its load, with no converter, so its ``[harvester]`` is not used.
    inductor_q : float, optional
        The deck's parameter ``q``, and the Q of the inductors in a new matching network, 80 by
        default. A built-in's coils have their Q at the geometric middle of the band.
    parameters : mapping, optional
        The ``.param`` values to hold fixed.
    load_ohm : float, optional
        The load to hold fixed. By default it is chosen.
    rician_k : float, optional
        Maximise the mean output under Rician fading with this linear K-factor; 0 is Rayleigh. By
        default there is no fading.
    antennas : int, default 1
        Under that fading, the number of antennas of which the best is selected.
    within_ratings : bool, default True
        Keep every device within its voltage rating; under fading, in 99 % of blocks.
    temperature_c, source, engine : optional
        As for `cosim.harvest`, with one value each.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    Design
        The deck, its values, and its PCE and stress in each condition.

    Notes
    -----
    **What is chosen** in your own deck, unless `vary` says otherwise, is the load and each
    ``.param`` that sizes one of these:

    - A capacitor or a transistor's width, within a factor of 30. A transistor sized through ``m=``
      needs no new device table, and is far quicker than one sized through ``w=``.
    - An inductor, within a factor of 30 and up to 700 Ω of reactance, where a real coil nears its
      self-resonance.
    - A line's length within a factor of 10, or its width or impedance within a factor of 3, from
      0.2 mm to half a wavelength in air.

    A parameter that changes only resistors, models or the substrate is left alone. So is a
    parasitic, and a warning lists those: whatever is in a two-pin subcircuit around one diode, or
    has a name such as ``cpad``, ``l_pkg``, ``lbond`` or ``c_stray``.

    **The search** is sequential quadratic programming on the logarithm of the PCE, from the deck's
    own values. It uses the adjoint derivatives of `cosim.gradients`, or finite differences in
    ngspice where harmonic balance does not cover the circuit. If it ends with over 20 % of the
    power reflected, as on a harmonic's resonance, it scans each passive part's range and then up to
    512 points over all of them, and starts again from the best. It proves no global optimum.
    ngspice simulates the result, and if that differs by over 0.5 % the search continues in ngspice.
    Stages are added while each gains at least 0.5 % in power. For outage, the harvester's curve has
    a point about every 3 dB, and at most 14.

    **Standard values** start at 0.5 nH and 0.1 pF, unless a range in `vary` says otherwise. The
    part may follow ``hertz``, be a Laplace formula, or be half or twice the parameter. Lines,
    widths and the load stay continuous. Rounding each part alone would detune the match, so the
    part that costs most to round is fixed first, at the value on either side, and the others are
    chosen again. The two best branches go on to the next part. Last, every step of one part, or of
    two at once, is tried.

    **Matching networks** are, from the antenna: a series and a shunt part in either order (``l``);
    shunt, series, shunt (``pi``); series, shunt, series (``t``); two L sections (``double-l``); and
    an open or shorted microstrip stub before a line, after it or between two (``stub``). Each
    lumped part may be a coil with a series resistance or an ideal capacitor. Every arrangement is
    first fitted to the rectifier's large-signal impedance, and the best two of each family are then
    sized on the whole circuit. A later family must add 0.5 % to the power.

    Examples
    --------
    >>> found = design(
    ...     "doubler", frequency_hz=2.45e9, input_dbm=-15, series="E24"
    ... )  # doctest: +SKIP
    >>> found.pce, found.parameters  # doctest: +SKIP
    """
    runner = Runner(jobs, cache, progress)
    aim = checked_objective(objective or ("worst" if scenario is None else "outage"))
    if aim == "outage" and rician_k is not None:
        raise InputError("a design by outage takes its fading from the scenario: remove rician_k")
    if aim != "outage" and scenario is not None:
        raise InputError(f"a scenario has no effect on the objective {aim}: remove one")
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
    if aim == "outage":
        conditions = by_outage(grid, as_scenario(scenario or Scenario()))
    else:
        conditions = by_efficiency(grid, aim, rician_k, antennas)
    goal = conditions.goal if within_ratings else replace(conditions.goal, rated=())
    ranges, facts = _ranges(rectifier, centre_hz, vary, held, series)
    families, is_asked = _families(rectifier, match, vary, ranges), match.strip().lower() != "auto"
    if not is_asked and len(carriers_hz) == 1:
        families = [family for family in families if family != "double-l"]
    if not (ranges or families):
        raise InputError(
            f"{rectifier.name} leaves nothing to choose; give it .params, or free the load"
        )
    if inductor_q is not None and "q" not in held and not families:
        deck.check_parameters({"q": inductor_q})
    if substrate and "stub" not in families:
        raise InputError("a substrate is for a proposed stub: give match = stub, or remove it")
    parts = Parts(
        centre_hz=centre_hz,
        inductor_q=inductor_q or USUAL_Q,
        substrate=checked_substrate(substrate),
    )
    start = deck_ranges.starting_values(deck, built_in, centre_hz)
    has_stack = built_in and not vary and STAGES in deck.parameters and STAGES not in held
    unconfirmed: list[Trial] = []

    def search(engine: Engine) -> list[Trial]:
        for last in unconfirmed:  # A second search only corrects the first.
            values = last.sized.values
            kept = {name: value for name, value in values.items() if name not in last.ranges}
            again = size_circuit(
                last.deck, goal, last.ranges, values, kept, engine, reach="near by"
            )
            return [replace(last, sized=again)]
        if has_stack:
            return _each_stage_count(deck, goal, ranges, start, held, engine)
        reach: Reach = "near by" if families else "all over"
        bare = Trial(
            deck, ranges, size_circuit(deck, goal, ranges, start, held, engine, reach=reach)
        )
        if not families or not (
            is_asked or Sizer(deck, goal, engine).is_mismatched(bare.sized.values)
        ):
            return [bare]
        return [bare, *propose(bare, goal, held, families, parts, series, engine)]

    def benches_of(trial: Trial) -> list[Bench]:
        values = trial.sized.values
        return fitted(goal.benches, circuit_of(trial.deck, values), values[LOAD])

    def rests_on(found: list[Trial]) -> list[SpotCheck]:
        unconfirmed.append(_best(found))
        benches = benches_of(unconfirmed[0])
        points = list(map(solver.solver(), benches))
        least = (conditions.weights @ dc_efficiency(benches, points)).min() + 2e-5
        return [
            SpotCheck(bench, point, _CHECKED_TO * max(point.output_w, least * powers_w[0]))
            for bench, point in zip(benches, points, strict=True)
            if point.stress <= CHECKED_STRESS
        ]

    solver.prepare([grid[0][0]])
    best = _best(found := solver.checked(search, rests_on))
    deck, ranges, values, benches = best.deck, best.ranges, best.sized.values, benches_of(best)
    points = solver.strict.solve(benches)
    table = _table(conditions, benches, points)
    if table.pce.max() < 1e-7:
        raise ConvergenceError(f"the search found no values at which {rectifier.name} rectifies")
    worst = int(table.pce.to_numpy().argmin())
    chosen = {name: value for name, value in values.items() if name != LOAD}
    warnings = [*benches[0].circuit.warnings, *_at_limits(ranges, values, bool(built_in))]
    if "outage" in table and table.outage.max() > 0.99:
        warnings.append("the system nearly always fails in some conditions, whatever the values")
    if series and (
        odd := [
            name
            for name, one in ranges.items()
            if name != LOAD and not one.choices and sizes_lumped_part(deck, chosen, name)
        ]
    ):
        warnings.append(
            f"not in {series.upper()}, since none is itself a part's value: {', '.join(odd)}"
        )
    if facts:
        warnings.append(f"held as parasitics or facts: {', '.join(facts)}; vary names what is free")
    warnings += _shortcomings(goal, benches, points, table.stress.max())

    def summary(pce: Sequence[float] | np.ndarray) -> float:
        return float(np.mean(pce) if aim == "mean" else np.min(pce))

    return Design(
        text=deck.text(chosen, f"Designed as {benches[worst]}"),
        subckt=deck.name,
        nodes=deck.nodes,
        match=str(best.network or ""),
        parameters=chosen,
        varied=tuple(ranges),
        bench=benches[worst],
        point=points[worst],
        pce=summary(table.pce.tolist()),
        stress=float(table.stress.max()),
        conditions=table,
        trials=pd.DataFrame(
            ({"match": str(one.network or "none")} if found[-1].network else {})
            | {"pce": summary(conditions.weights @ one.sized.pce)}
            | {"stress": max(one.sized.stress[i] for i in conditions.stressed), **one.sized.values}
            for one in found
        ),
        warnings=tuple(warnings),
    )


def _table(
    conditions: Conditions, benches: Sequence[Bench], points: Sequence[OperatingPoint]
) -> pd.DataFrame:
    pce = conditions.weights @ (every := dc_efficiency(benches, points))
    table = pd.DataFrame(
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
    return table.assign(outage=conditions.outage(every)) if conditions.outage else table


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


def _best(found: Sequence[Trial]) -> Trial:
    """The first that does as well as any, since narrower transistors make many stacks do alike."""
    least = min(one.sized.merit for one in found)
    enough = least + _WORTH_MORE_PARTS * (least < INFEASIBLE)
    return next(one for one in found if one.sized.merit <= enough)


def _each_stage_count(
    deck: Deck,
    goal: Goal,
    ranges: Ranges,
    start: Mapping[str, float],
    held: Mapping[str, float],
    engine: Engine,
) -> list[Trial]:
    found: list[Trial] = []
    for stages in range(1, MOST_STAGES + 1):
        engine.runner.report("Searching", len(found))
        if found:
            start = deck_ranges.restaged(found[-1].sized.values, stages / (stages - 1))
        sized = size_circuit(deck, goal, ranges, start, {**held, STAGES: float(stages)}, engine)
        found.append(Trial(deck, ranges, sized))
        # Past the best count a stage only adds loss, unless it is needed to share the stress.
        if _best(found) is not found[-1] and found[-2].sized.merit < INFEASIBLE:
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
