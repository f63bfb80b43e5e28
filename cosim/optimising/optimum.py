"""`cosim.optimise`: the best values of a scenario's keys at each of its input powers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from cosim import lists
from cosim.building.harvester import ScenarioHarvester, simulated_reach_dbm, with_own_circuit
from cosim.errors import INPUT_ERRORS, InputError
from cosim.harvesters.base import OfPower
from cosim.harvesters.described import as_harvester
from cosim.optimising import goals
from cosim.optimising.checks import check_effects, doubts, searched_objective
from cosim.optimising.harvesters import Harvesters
from cosim.optimising.keys import changes_harvester, own_values, parse_vary
from cosim.optimising.links import LinkProblem
from cosim.optimising.sensitivity import sensitivities
from cosim.outages.model import PRECISION
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.axes import POWER_AXIS
from cosim.scenarios.model import Scenario, as_scenario
from cosim.search.ranges import Range, Values, spread, values_at
from cosim.search.vary import Vary
from cosim.sharing import SharingRunner
from cosim.sweeping.curves import scenario_table
from cosim.sweeping.grid import MAX_CIRCUITS, grid_points
from link.brief import brief, brief_html
from link.systems.system import System

if TYPE_CHECKING:
    from cosim.circuits.rectifier import Rectifier
    from cosim.optimising.circuits import CircuitProblem

MAX_ROWS = 5000
_POWERS_AT_ONCE = 48
_SAMPLED_POWERS_AT_ONCE = 12
_USUAL_OUTAGE = 0.01


@dataclass(frozen=True, kw_only=True)
class Optimum:
    """The best values at each input power, as `cosim.optimise` returns them.

    Every outage and throughput is what `cosim.sweep` gives for those values. For the reference row,
    `cosim optimise` also writes the scenario as `optimum.toml`, with the ``--set`` options of every
    other row; a varied rectifier as `design.cir`; and `designs.csv`, which holds the optimum and
    the baseline fixed while the power moves by ±8 dB.

    Attributes
    ----------
    table : DataFrame
        As in `optimum.csv`, a row for each input power and each value of any other swept key:
        `input_dbm`, the varied keys, the columns of `cosim.sweep`, and `gain_db`. That is how much
        less input power this design needs to do as well as the baseline, with both designs held.
    baseline : DataFrame
        As in `baseline.csv`, the same for the circuit with the most DC power at the mean input,
        under the same ratings and with its own best link. Where no key of a circuit is varied, it
        is for the scenario as given.
    scenarios : tuple of Scenario
        For each row, the scenario that gives it.
    reference : int
        The row whose worse outage is nearest to 1 %.
    sensitivity : DataFrame
        As in `sensitivity.csv`, the reference row's figures with each `key` in force `changed_to` a
        factor of 1.05 either way (0.21 dB), or a whole number by one. Where outage is sampled the
        factor is 1.25, at half the error. `cost_db` is the input power that the change is worth,
        and the costliest key comes first. A circuit's keys are included where they were varied over
        a range. They are marked `sketched`, since they come from the surrogate model: fewer powers,
        and no check by ngspice.
    pair : tuple of (Scenario, ScenarioHarvester)
        The reference row's optimum and baseline, each with its harvester.
    axes : tuple of Range
        The varied keys, with their ranges.
    objective : str
        What was optimised.
    is_joint : bool
        Whether keys of a circuit were varied.
    warnings : tuple of str
        Reasons to doubt the results.
    """

    table: pd.DataFrame
    baseline: pd.DataFrame
    scenarios: tuple[Scenario, ...]
    reference: int
    sensitivity: pd.DataFrame
    pair: tuple[tuple[Scenario, ScenarioHarvester], tuple[Scenario, ScenarioHarvester]]
    axes: tuple[Range, ...]
    objective: str
    is_joint: bool
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html


class _Row(NamedTuple):
    swept: Values
    start: Scenario
    given: Scenario


def _powers(scenario: Scenario) -> list[Values]:
    """The override that leaves each of the scenario's powers alone."""
    if (source_dbm := scenario.source.power_dbm) is None:
        return [{"sweep.input_dbm": dbm} for dbm in scenario.sweep.input_dbm]
    return [{POWER_AXIS: dbm} for dbm in scenario.sweep.axes.get(POWER_AXIS, (source_dbm,))]


def _groups(scenario: Scenario, own: Values, most: int, at_once: int) -> list[list[_Row]]:
    """A row for each power and each value of other swept keys. A group differs in power only."""
    start = scenario.with_overrides(own)
    unswept = {n: v for n, v in own.items() if n in scenario.sweep.axes or n == POWER_AXIS}
    powers = _powers(start)
    if (rows := len(powers) * math.prod(map(len, start.sweep.other_axes.values()))) > most:
        raise InputError(f"the scenario asks for {rows:,} optima, past the limit of {most:,}")
    start, given = start.with_overrides(powers[0]), scenario.with_overrides(unswept | powers[0])
    return [
        [
            _Row(swept, start.with_overrides(swept | power), given.with_overrides(swept | power))
            for power in powers[first : first + at_once]
        ]
        for swept, _ in grid_points(start)
        for first in range(0, len(powers), at_once)
    ]


def _widest(rows: Sequence[_Row], axes: Sequence[Range]) -> Iterator[Scenario]:
    """The strongest row, with values all over the ranges."""
    yield (strongest := max((row.start for row in rows), key=lambda one: one.sweep.input_dbm))
    for x in spread(axes, 32):
        try:
            yield strongest.with_overrides(values_at(axes, x))
        except INPUT_ERRORS:
            continue


def _optimise_links(
    groups: list[list[_Row]],
    axes: Sequence[Range],
    own: Values,
    harvesters: Harvesters,
    goal: goals.Goal,
) -> list[Values]:
    is_rebuilt = any(changes_harvester(axis.name) for axis in axes)

    def task(rows: list[_Row]) -> tuple[LinkProblem, list[float]]:
        first = rows[0].start
        is_simulated = first.harvester.model == "circuit" and not harvesters.given
        widest = max(_widest(rows, axes), key=simulated_reach_dbm) if is_simulated else first
        harvester = harvesters(widest)
        source = harvesters if is_rebuilt else lambda _: harvester
        offsets_db = [row.start.sweep.input_dbm[0] - first.sweep.input_dbm[0] for row in rows]
        return LinkProblem(scenario=first, axes=axes, harvester_for=source, goal=goal), offsets_db

    # Building a harvester may read the user's files, so that search stays on this machine.
    run = harvesters.runner.drive if is_rebuilt else harvesters.runner.map
    found = run(
        lambda one: one[0].solve(own, one[1]),
        [*map(task, groups)],
        "Searching",
        forked=not is_rebuilt,
    )
    return list(itertools.chain(*found))


def _table(rows: list[_Row], values: list[Values], tables: list[pd.DataFrame]) -> pd.DataFrame:
    figures = pd.concat(tables, ignore_index=True)
    swept, varied = pd.DataFrame([row.swept for row in rows]), pd.DataFrame(values)
    return pd.concat([swept, figures.iloc[:, :1], varied, figures.iloc[:, 1:]], axis=1)


@accepts_runner
def optimise(
    scenario: Scenario | System,
    vary: Vary,
    *,
    harvester: OfPower | None = None,
    input_dbm: lists.Values | None = None,
    objective: str = "outage",
    within_ratings: bool = True,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Optimum:
    """Choose keys of the link and the circuit together, at each of the scenario's input powers.

    A key that has no effect is refused. So is one that the model gives away for nothing:

    - For least outage, a time share (`relay.harvest_fraction`, `relay.transmit_share`,
      `pilot_share`) needs `rate_bps_hz`, because time is free at a fixed threshold. Throughput pays
      for time either way.
    - `pilot_share` needs an `estimator`. `pilot_symbols` take no time, and cannot be varied.

    `relay.transmit_share` stops at 0.5 unless the scenario's own value or your range goes further,
    and a warning then says that this is full duplex. With `block_s`, the harvest lasts at least ten
    settling times. Where no values keep that or the ratings, the optimum ignores them and a warning
    says so. A trial that is bad input, or on which a solver gives up, counts as infeasible. Any
    other error stops the search.

    Parameters
    ----------
    scenario : Scenario or System
        What to optimise. A system alone takes the default scenario's harvester and powers. The
        limits are 5,000 rows, or 100 where a circuit is varied.
    vary : str or sequence of str
        Up to 24 items, each ``key``, ``key=low:high``, ``key=first:last:step`` or
        ``key=low:high:E24``. The notes give the default ranges.

        A circuit's ``.param`` may go by its own name. ``match`` is the parts of a built-in's
        matching network. ``circuit`` is all that `cosim.design` sizes but ``stages``, with
        whichever key sets the load: `load_ohm`, `voc_share`, `hold_v` or `design_input_dbm`. A
        circuit's keys can be varied for a single tone only. A link's can be varied with any
        waveform, except a `bandwidth_hz` that is also the waveform's.

        A parameter of your own system goes by its own name, needs a range, and becomes the column
        `model.NAME`. One whose default is an integer stays whole if its range is written in whole
        numbers, as in ``antennas=1:8`` but not ``rate=1.0:4``.
    harvester : callable, optional
        Any function from RF watts to DC watts, in place of the scenario's `[harvester]`. The keys
        of a circuit from `cosim.harvester` can still be varied.
    input_dbm : float, sequence or str, optional
        The mean input powers in dBm, in place of the scenario's `sweep.input_dbm`.
    objective : str
        "outage" for the worst user's outage, a user's name for that user's, "mean" for the mean
        weighted by rate or, for a system with rates, "throughput".
    within_ratings : bool
        Keep every device within its voltage rating in 99 % of blocks, wherever any values can.
    precision : float
        The relative half-width of each 95 % interval, where outage is sampled.
    seed : int
        The seed of that sampling. The search has draws of its own, so the outage reported is free
        of its luck.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    Optimum

    Notes
    -----
    A key without a range takes these:

    - A share, 0.0001 to 0.9999, and a number of antennas, 1 to 8.
    - `rate_bps_hz`, 0.001 to 20; `threshold_db`, -30 to 40; `relay.height_m`, 10 to 120.
    - `harvester.load_ohm`, 100 Ω to 1 MΩ. It displaces the boost converter.
    - `harvester.design_input_dbm`, which sets the load that a converter presents, -35 to 10.
    - `harvester.voc_share`, 0.2 to 0.95 or a charger's own choices; `harvester.hold_v` and
      `harvester.limit_v`, 0.05 to 3 V.
    - `harvester.inductor_h`, the E3 series within 30 times its value; `harvester.output_v`, eleven
      usual voltages from 1.2 to 6 V.
    - A ``.param``, as in `cosim.design`, and ``stages``, 1 to 8.
    - Most others, ±20 dB or 30 times either way.

    **The cost** is each user's log odds of outage, ln(p / (1 − p)), which has a slope both at 1e-20
    and at 0.999. Sequential quadratic programming lowers a level that all users' costs must stay
    under, so their crossing is a corner and not a ridge.

    **A link.** 64 Sobol points for each key scan the ranges, for all powers in one integral. Each
    power descends from its best point in up to three basins and from the other powers' optima, and
    ends with a simplex search. Where the link fails at every point, the optimum is followed down
    from 30 dB higher. Each step in a whole number chooses the other keys anew, and they are scanned
    afresh at the best whole numbers.

    **A sampled outage** is too noisy for slopes. After a rough scan, a quadratic is fitted to each
    user's cost over a box, with less weight on points high above the bottom. The box follows the
    fit's optimum for three to nine rounds, and narrows until its sides are ten standard errors
    above its middle. A round takes 1.3 estimates for each term of the quadratic: 7 for one key, and
    59 for eight. It finds one basin, that of the scan's best point.

    **A circuit** is searched on a surrogate model: harmonic balance at up to 16 powers, from the
    lowest that changes the outage to the one that 0.01 % of blocks pass, with a boost converter
    scaled from the last one designed. Slopes in the deck's parameters come from each steady state's
    adjoint, and the converter is run again on that linearised rectifier. With `tracking`, and in
    ngspice, they come from differences. The search starts from the circuit of peak PCE, the
    scenario's own values and, for up to three keys of the circuit, 16 Sobol points. It climbs in
    the circuit's and the link's keys together. Between up to three such rounds, the converter is
    designed afresh and the link is searched again. A design just past the ratings still competes,
    and the next round mends it. The boost converter's `design_input_dbm` has two optima, so the
    first two rounds and the baseline scan it from 3 dB below the mean input to 9 dB above.

    The result is then simulated as in `cosim.sweep`, and the link is searched once more on that
    curve. ngspice checks it at the design power, and at the powers that 1, 50 and 99 % of blocks
    stay under. If one of those fails, it gets all of a sweep's checks. If the devices turn out
    over-stressed, the last round is repeated with a margin.

    That optimum keeps 0.1 % inside the ratings, may stop on a very gentle slope, and does not chase
    the discrete steps in the boost converter's own design. On Linux, the input powers are designed
    side by side, or for one power the optimum and its baseline are.

    **Stages.** Each count that is tried gets a search of its own. With ``circuit,stages`` on a
    built-in of transistors, many counts do nearly alike. Each then starts from the last with its
    widths scaled, and a further stage must take 5 % off the outage, or add 1 % to the baseline's DC
    power.

    Examples
    --------
    >>> import cosim
    >>> import link
    >>> def harvest_then_send(input_w, harvest, *, down, up, share=0.8):
    ...     sent_w = harvest(input_w * abs(down) ** 2) * share / (1 - share)
    ...     return {"node": sent_w * abs(up) ** 2 / 1e-9 / (2 ** (1 / (1 - share)) - 1)}
    >>> hop = link.Gains(link.RAYLEIGH)
    >>> system = cosim.System(harvest_then_send, down=hop, up=hop)
    >>> best = cosim.optimise(
    ...     system, "share=0.05:0.95", harvester=lambda rf_w: rf_w / 2, input_dbm=-20
    ... )  # doctest: +SKIP
    """
    runner = SharingRunner(jobs, cache, progress)
    scenario, harvester = with_own_circuit(as_scenario(scenario), harvester)
    if input_dbm is not None:
        scenario = scenario.with_overrides({"sweep.input_dbm": input_dbm})
    model = scenario.outage_model(precision=precision, seed=seed)
    name = goals.checked_objective(objective, model)
    aim = goals.Goal(objective=name, within_ratings=within_ratings, precision=precision, seed=seed)
    keys = scenario.harvester
    harvesters = Harvesters(runner, None if harvester is None else as_harvester(harvester))
    rectifier: Rectifier | None = None
    if keys.model == "circuit" and harvester is None:
        from cosim.circuits import rectifier as circuits

        rectifier = circuits.Rectifier(
            keys.circuit, subckt=keys.subckt, ports=keys.ports, runner=runner
        )
    axes = parse_vary(vary, scenario, rectifier)
    own = own_values(axes, scenario, rectifier)
    check_effects(scenario, axes, own, name, rectifier, harvester is not None)
    is_joint = rectifier is not None and any(changes_harvester(axis.name) for axis in axes)
    harvesters.is_joint = is_joint
    at_once = _POWERS_AT_ONCE if model.is_exact else _SAMPLED_POWERS_AT_ONCE
    groups = _groups(scenario, own, MAX_CIRCUITS if is_joint else MAX_ROWS, at_once)
    rows = list(itertools.chain(*groups))
    goal = replace(aim, objective=searched_objective(rows[0].start, axes, name))
    if not is_joint:  # A model that fails as it is given is the user's to mend.
        goal.costs(
            goal.model(rows[0].start),
            harvesters(rows[0].start),
            np.array(rows[0].start.sweep.input_dbm),
        )

    def circuit_problem(row: _Row) -> CircuitProblem:
        from cosim.optimising.circuits import CircuitProblem

        assert rectifier is not None
        return CircuitProblem(
            scenario=row.start,
            given=row.given,
            axes=axes,
            rectifier=rectifier,
            runner=runner,
            goal=goal,
        )

    if is_joint:
        from cosim.optimising.designs import joint_design

        found = runner.drive_forked(
            lambda row: joint_design(circuit_problem(row), harvesters), rows, "Designing"
        )
        best, others = map(list, zip(*found, strict=True))
        bases = [row.start.with_overrides(v) for row, v in zip(rows, others, strict=True)]
    else:
        best, bases = _optimise_links(groups, axes, own, harvesters, goal), [r.given for r in rows]
        others = [{key: base.keys_in_force().get(key) for key in own} for base in bases]
    scenarios = [row.start.with_overrides(values) for row, values in zip(rows, best, strict=True)]

    def figures(one: Scenario) -> pd.DataFrame:
        own_model = one.outage_model(precision=precision, seed=seed, runner=Runner(jobs, cache))
        return scenario_table(one, harvesters(one), own_model)

    table, baseline = (
        _table(rows, values, [*map(figures, each)])
        for values, each in ((best, scenarios), (others, bases))
    )
    table["gain_db"] = [
        aim.gain_db(*(aim.cost_curve(one, harvesters(one)) for one in pair))
        for pair in zip(scenarios, bases, strict=True)
    ]
    worse = table[model.columns].max(axis=1).to_numpy()
    at = int(np.abs(goals.log_odds(worse) - goals.log_odds(_USUAL_OUTAGE)).argmin())
    runner.report("Changing each key", 0)
    circuit = circuit_problem(rows[at]) if is_joint else None
    return Optimum(
        table=table,
        baseline=baseline,
        scenarios=tuple(scenarios),
        reference=at,
        sensitivity=sensitivities(aim, scenarios[at], best[at], axes, harvesters, circuit),
        pair=((scenarios[at], harvesters(scenarios[at])), (bases[at], harvesters(bases[at]))),
        axes=tuple(axes),
        objective=name,
        is_joint=is_joint,
        warnings=tuple(doubts(scenario, table, scenarios, axes, harvesters, aim)),
    )
