"""`cosim.corners`: process, temperature and tolerances, carried through to outage and yield."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from cosim.building.chain import HIGHEST_DBM, LOWEST_DBM, design_converter
from cosim.building.harvester import (
    ScenarioHarvester,
    chain_harvester,
    scenario_chain,
    with_own_circuit,
)
from cosim.circuits.engine import Engine
from cosim.designing.corners_line import Line, Outcome, Tested
from cosim.designing.corners_parts import Part, corner_parts, drawn_parts
from cosim.errors import InputError
from cosim.harvesters.base import OfPower
from cosim.lists import Values, as_values
from cosim.outages.model import NOTABLE_SHARE, PRECISION
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.model import Scenario, as_scenario
from cosim.sharing import SharingRunner
from cosim.sweeping.curves import harvester_warnings
from link.brief import brief, brief_html
from link.systems.system import System
from netlists import variation
from netlists.variation import Deviation, Spread

PARTS = 100
MAX_PARTS = 10_000
TARGET = 0.01
COLDEST_C, HOTTEST_C = 0.0, 70.0
BAND = (0.05, 0.95)
LARGEST_SHORTCUT_DB = 0.05
"""If a check finds the quick curves further off than this, all are made again more finely."""


@dataclass(frozen=True, kw_only=True)
class Corners:
    """A rectifier's outage and yield over its spreads, as `cosim.corners` returns them.

    Attributes
    ----------
    name : str
        The rectifier's name.
    scenario : Scenario
        The system and the harvester that were simulated.
    spread : netlists.Spread
        The 3σ limits that were used.
    temperatures_c : tuple of float
        The temperatures that were used.
    target_outage, input_dbm : float
        The outage that a part must meet, and the mean input power at which it must.
    band : DataFrame
        As ``corners.csv``. For each ``user`` and ``input_dbm``: ``outage_nominal``; ``outage_low``,
        ``outage_median`` and ``outage_high``, which are the 5, 50 and 95 % points of the drawn
        parts; and ``outage_best_corner`` and ``outage_worst_corner``.
    yields : DataFrame
        As ``yield.csv``. For each ``input_dbm``: the drawn ``parts``, those that ``passed`` with
        every user within the target, their share ``yield``, and its 95 % Clopper–Pearson interval
        from ``yield_low`` to ``yield_high``.
    parts : DataFrame
        As ``parts.csv``. For each corner and drawn part: its ``kind``, ``temperature_c`` and
        deviations in σ; its outages, ``passed`` and ``overstress_probability`` at `input_dbm`; and
        the ``needed_dbm`` to meet the target, which is NaN if no power up to about the end of the
        sweep will do.
        ``simulated`` says whether it was solved, or interpolated from the response surface.
    shortcut_error_db : float
        The largest error of the approximate curves on a part that was checked in full, or 0 if all
        parts were simulated in full.
    files : tuple of Path
        The files that were read.
    warnings : tuple of str
        Reasons for doubt, such as elements that have no spread.
    """

    name: str
    scenario: Scenario
    spread: Spread
    temperatures_c: tuple[float, ...]
    target_outage: float
    input_dbm: float
    band: pd.DataFrame
    yields: pd.DataFrame
    parts: pd.DataFrame
    shortcut_error_db: float
    files: tuple[Path, ...]
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html

    @property
    def yield_interval(self) -> tuple[float, float, float]:
        """The yield at `input_dbm`, and the two ends of its 95 % interval."""
        row = self.yields[self.yields.input_dbm == self.input_dbm].iloc[0]
        return float(row["yield"]), float(row.yield_low), float(row.yield_high)


@accepts_runner
def corners(
    scenario: Scenario | System | None = None,
    *,
    harvester: OfPower | None = None,
    target_outage: float = TARGET,
    input_dbm: float | None = None,
    spread: Spread | Mapping[str, float] | None = None,
    temperature_c: Values | None = None,
    parts: int = PARTS,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Corners:
    """Simulate outage and yield over process corners, temperature and component tolerances.

    The matching network and the converter's settings stay as designed for the nominal part.

    Parameters
    ----------
    scenario : Scenario or System, optional
        The system and its harvester, by default those of the default scenario. A `System` alone
        takes that scenario's harvester and powers.
    harvester : Harvester, optional
        A circuit from `cosim.harvester`, in place of the scenario's `[harvester]`.
    target_outage : float, default 0.01
        A part passes if every user's outage is within this.
    input_dbm : float, optional
        The mean input power at which it must pass. By default `harvester.design_input_dbm`.
    spread : netlists.Spread or mapping, optional
        The 3σ limits, or those of them that differ from the defaults of `netlists.Spread`.
    temperature_c : float, array_like or str, optional
        Each drawn part is at one of these with equal probability, and the corners are at the two
        ends. By default 0 °C, the scenario's temperature and 70 °C.
    parts : int, default 100
        The number of parts to draw, up to 10,000.
    precision : float, default 0.1
        The relative half-width of an outage that is estimated by sampling, as in `cosim.outage`.
    seed : int, default 0
        Seeds the parts, and that sampling.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    Corners
        The band of outage, the yield against power, and each part's result.

    Notes
    -----
    The named corners are each combination of fast and slow devices at the coldest and the hottest
    temperature, and every L and C at its low or its high limit. A fast transistor has a low
    threshold and a high mobility. A fast diode has a high IS and a low RS and CJO. A drawn part's
    transistors are rounded to half a σ, so that parts share device tables.

    The nominal part is simulated in full, with its checks by ngspice. Another part's curve is the
    nominal one, shifted in power and scaled at about ten powers at which the part is solved. That
    is done for each named corner, and for the drawn parts that lie furthest apart in what they do
    to the reflection, the output and the stress. The rest are interpolated by kriging. Parts are
    added until the four least certain are predicted within 0.03 dB. A temperature that changes the
    rectifier greatly gets a full curve and a surface of its own.

    The worst corner and the worst drawn part are then simulated in full, with ngspice's checks. If
    the power that either needs moves by over 0.05 dB, or its outage at any power by what 0.125 dB
    is worth, every part gets a coarse curve of its own and, failing the same check, a full one.
    Every part also gets a coarse curve if some are over-stressed in over 0.1 % of blocks, and the
    surface has that share over a tenth off for the least, the middle or the most stressed of them.

    Where outage is sampled, the curves themselves are compared. Each part's outage always comes
    from its own curve, so a sampled one takes as long for each part as it does in a sweep.
    Its needed power then carries the error of `precision`, and it passes from that power up.

    Examples
    --------
    >>> found = corners(input_dbm=-15.8, spread={"inductor": 0.05})  # doctest: +SKIP
    >>> share, low, high = found.yield_interval  # doctest: +SKIP
    """
    scenario, function = with_own_circuit(as_scenario(scenario or Scenario()), harvester)
    if function is not None:
        raise InputError(
            "corners vary a circuit, and this harvester is none: make it with "
            'cosim.harvester("deck.cir"), or set harvester.circuit'
        )
    keys, limits = scenario.harvester, _as_spread(spread)
    at_dbm = float(keys.design_input_dbm if input_dbm is None else input_dbm)
    if keys.model != "circuit":
        raise InputError(f'corners vary a circuit, and this harvester has model = "{keys.model}"')
    if not 1e-9 <= target_outage <= 0.9:
        raise InputError("the target outage must be between 1e-9 and 0.9, such as 0.01 for 1 %")
    if not LOWEST_DBM <= at_dbm <= HIGHEST_DBM:
        raise InputError(f"input_dbm must be from {LOWEST_DBM} to {HIGHEST_DBM}, got {at_dbm:g}")
    if not 1 <= parts <= MAX_PARTS:
        raise InputError(f"parts must be from 1 to {MAX_PARTS:,}, got {parts}")
    usual_c = [COLDEST_C, keys.temperature_c, HOTTEST_C]
    heats_c = sorted(
        set(as_values("temperature_c", usual_c if temperature_c is None else temperature_c))
    )

    runner = Runner(jobs, cache, progress)
    name, chain, _ = scenario_chain(scenario, runner)
    everyone = [
        Part("nominal", "nominal", chain.temperature_c, Deviation()),
        *corner_parts(chain.circuit, limits, chain.temperature_c, heats_c),
        *drawn_parts(chain.circuit, limits, heats_c, parts, seed),
    ]
    for part in everyone[:-parts]:  # What cannot be simulated is refused at once.
        part.chain(chain, limits).bench(chain.design_input_w)
    engine = Engine(chain.engine, SharingRunner(1, cache))
    runner.report("Designing the converter", 0)
    engine.prepare([chain.bench(chain.design_input_w)])
    line = Line(
        chain=chain,
        converter=design_converter(chain, engine),
        spread=limits,
        model=scenario.outage_model(precision=precision, seed=seed, runner=Runner(1, cache)),
        input_dbm=np.unique([*scenario.sweep.input_dbm, at_dbm]),
        at_dbm=at_dbm,
        target=target_outage,
        runner=engine.runner,
    )
    runner.report("Simulating the nominal part", 0)
    nominal = line.curve(chain, jobs)
    outcomes, _, error_db = tested = line.test_all(everyone, nominal, runner, LARGEST_SHORTCUT_DB)

    columns = [*map(line.model.column, line.model.users)]
    outage = np.array([[outcome.outage[name] for name in columns] for outcome in outcomes])
    table = _part_table(line, everyone, tested)
    own = chain_harvester(chain, nominal, line.runner)
    named = [str(key) for key in (keys.antenna, chain.own_converter and chain.converter) if key]
    return Corners(
        name=name,
        scenario=scenario,
        spread=limits,
        temperatures_c=tuple(heats_c),
        target_outage=target_outage,
        input_dbm=at_dbm,
        band=_band(line, outage[:-parts], outage[-parts:]),
        yields=_yields(line, outcomes[-parts:]),
        parts=table,
        shortcut_error_db=error_db,
        files=(*chain.circuit.files, *map(Path, named), *getattr(chain.own_converter, "files", ())),
        warnings=tuple(_warnings(scenario, line, own, outcomes[0], table)),
    )


def _as_spread(spread: Spread | Mapping[str, float] | None) -> Spread:
    if isinstance(spread, Spread):
        return spread
    known = [entry.name for entry in fields(Spread)]
    if unknown := set(spread or {}) - set(known):
        raise InputError(f"there is no spread {min(unknown)!r}; choose from {', '.join(known)}")
    return Spread(**(spread or {}))


def _band(line: Line, named: np.ndarray, drawn: np.ndarray) -> pd.DataFrame:
    """Outages have shape (parts, users, powers), and the first named part is the nominal."""
    low, median, high = np.quantile(drawn, [BAND[0], 0.5, BAND[1]], axis=0, method="inverted_cdf")
    curves = {"nominal": named[0], "low": low, "median": median, "high": high}
    curves |= {"best_corner": named.min(axis=0), "worst_corner": named.max(axis=0)}
    frame = pd.MultiIndex.from_product(
        [line.model.users, line.input_dbm], names=["user", "input_dbm"]
    )
    return frame.to_frame(index=False).assign(
        **{f"outage_{n}": c.ravel() for n, c in curves.items()}
    )


def _yields(line: Line, drawn: list[Outcome]) -> pd.DataFrame:
    """At the swept powers, and more finely where the yield rises, which may be between two."""
    needed_dbm = pd.Series([outcome.needed_dbm.max() for outcome in drawn]).dropna()
    ends_dbm = (needed_dbm.min() - 0.01, needed_dbm.max() + 0.01)
    finer_dbm = np.linspace(*ends_dbm, 21).round(2) if len(needed_dbm) else np.empty(0)
    input_dbm = np.union1d(line.input_dbm, finer_dbm)
    passes = np.array([line.passes(outcome, input_dbm) for outcome in drawn])
    count, passed = len(passes), passes.sum(axis=0)
    # Clopper and Pearson's interval.
    low = np.where(passed > 0, betaincinv(passed, count - passed + 1, 0.025), 0.0)
    high = np.where(passed < count, betaincinv(passed + 1, count - passed, 0.975), 1.0)
    columns = {"input_dbm": input_dbm, "parts": count, "passed": passed, "yield": passed / count}
    return pd.DataFrame(columns | {"yield_low": low, "yield_high": high})


def _part_table(line: Line, parts: list[Part], tested: Tested) -> pd.DataFrame:
    at, circuit = int(np.searchsorted(line.input_dbm, line.at_dbm)), line.chain.circuit
    factors = variation.process_factors(circuit, line.spread)
    components = variation.toleranced(circuit, line.spread)
    rows = [
        {"part": part.name, "kind": part.kind, "temperature_c": part.temperature_c}
        | {"needed_dbm": outcome.needed_dbm.max()}
        | {name: values[at] for name, values in outcome.outage.items()}
        | {"passed": line.passes(outcome, line.input_dbm)[at]}
        | {"overstress_probability": outcome.overstress_probability}
        | {f"sigma_{name}": part.deviation.process.get(name, 0.0) for name in factors}
        | {f"sigma_{e.label}": part.deviation.components.get(e.name, 0.0) for e in components}
        for part, outcome in zip(parts, tested.outcomes, strict=True)
    ]
    return pd.DataFrame(rows).assign(simulated=tested.is_simulated)


def _warnings(
    scenario: Scenario,
    line: Line,
    harvester: ScenarioHarvester,
    nominal: Outcome,
    parts: pd.DataFrame,
) -> Iterator[str]:
    chain, table = line.chain, pd.DataFrame({"input_dbm": line.input_dbm, **nominal.outage})
    yield from chain.circuit.warnings
    yield from harvester_warnings(scenario, harvester)
    yield from line.model.warnings(harvester, table)
    if names := variation.unvaried(chain.circuit):
        yield f"These elements have no spread here, and stay nominal: {', '.join(names[:12])}."
    drawn = parts[parts.kind == "drawn"]
    if stressed := (drawn.passed & (drawn.overstress_probability > NOTABLE_SHARE)).sum():
        yield (
            f"Of the parts that pass, {stressed} have a device over-stressed in more than "
            f"{100 * NOTABLE_SHARE:g} % of blocks. The yield does not count that as failing."
        )
