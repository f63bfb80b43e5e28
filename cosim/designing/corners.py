"""`cosim.corners`: process, temperature and tolerances, carried through to outage and yield."""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from cosim.building.chain import (
    HIGHEST_DBM,
    LOWEST_DBM,
    Chain,
    ChainCurve,
    characterise,
    design_converter,
)
from cosim.building.harvester import (
    ScenarioHarvester,
    chain_harvester,
    scenario_chain,
    with_own_circuit,
)
from cosim.cache import Arrays
from cosim.circuits.engine import Engine
from cosim.converters.base import Converter
from cosim.designing.corners_parts import Part, corner_parts, drawn_parts
from cosim.errors import SIMULATION_ERRORS, InputError
from cosim.harvesters.base import OfPower
from cosim.lists import Values, as_values
from cosim.outages.model import NOTABLE_SHARE, PRECISION, OutageModel
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.model import Scenario, as_scenario
from cosim.sweeping.curves import harvester_warnings
from link.brief import brief
from link.systems.system import System
from link.units import dbm_to_w, to_db
from netlists import variation
from netlists.harmonic.devices import NotApplicableError
from netlists.variation import Deviation, Spread

PARTS = 100
MAX_PARTS = 10_000
TARGET = 0.01
COLDEST_C, HOTTEST_C = 0.0, 70.0
BAND = (0.05, 0.95)
LARGEST_SHORTCUT_DB = 0.05
"""If a check finds the quick curves further off than this, all are made again in full."""
_QUICK_TOLERANCE = 0.02
_BEYOND_CURVE = 1e-8


@dataclass(frozen=True, kw_only=True)
class Corners:
    name: str
    scenario: Scenario
    spread: Spread
    temperatures_c: tuple[float, ...]
    target_outage: float
    input_dbm: float
    band: pd.DataFrame
    """As `corners.csv`. By `user` and `input_dbm`: `outage_nominal`; `outage_low`, `outage_median`
    and `outage_high`, the 5, 50 and 95 % points of the drawn parts; and `outage_best_corner` and
    `outage_worst_corner`."""
    yields: pd.DataFrame
    """As `yield.csv`. By `input_dbm`: the drawn `parts`, those `passed` with every user within the
    target, their share `yield`, and its exact 95 % interval `yield_low` to `yield_high`."""
    parts: pd.DataFrame
    """As `parts.csv`: each part's `kind`, `temperature_c` and deviations; its outages, `passed`
    and `overstress_probability` at `input_dbm`; and the `needed_dbm` to meet the target."""
    shortcut_error_db: float
    """The most that a quick curve moved a checked part's `needed_dbm`; 0 if none is kept."""
    files: tuple[Path, ...]
    warnings: tuple[str, ...]

    __repr__ = brief

    @property
    def yield_interval(self) -> tuple[float, float, float]:
        """The yield at `input_dbm`, and the two ends of its 95 % interval."""
        row = self.yields[self.yields.input_dbm == self.input_dbm].iloc[0]
        return float(row["yield"]), float(row.yield_low), float(row.yield_high)


@dataclass(frozen=True)
class _SharingRunner(Runner):
    """Keeps results in memory too, so that parts share device tables with or without the cache."""

    kept: dict[str, Arrays] = field(default_factory=dict)
    locks: dict[str, threading.Lock] = field(default_factory=dict)

    def remember(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        with self.locks.setdefault(key, threading.Lock()):
            if key not in self.kept:
                self.kept[key] = super().remember(key, compute)
            return self.kept[key]


@dataclass(frozen=True)
class _Outcome:
    harvester: ScenarioHarvester
    outage: dict[str, np.ndarray]
    """At the line's powers, by the name of its column."""
    windows_dbm: np.ndarray
    """For each user, the powers between which the target is met. NaN is past the curve's end."""
    warnings: tuple[str, ...]
    """The system's own, for the nominal part."""

    @property
    def needed_dbm(self) -> np.ndarray:
        return self.windows_dbm[:, 0]


@dataclass(frozen=True, kw_only=True)
class _Line:
    """A production line: the nominal chain with its converter, and the test that each part gets."""

    chain: Chain
    converter: Converter
    spread: Spread
    model: OutageModel
    input_dbm: np.ndarray
    target: float
    runner: Runner

    @functools.cached_property
    def _span_w(self) -> tuple[float, float]:
        """Below it even a lossless harvester fails every user, and fading seldom goes above it."""
        edges_w = dbm_to_w(np.arange(LOWEST_DBM, HIGHEST_DBM, 10))
        hopeless_w = edges_w[np.flatnonzero(self.model.is_hopeless(edges_w))].max(
            initial=edges_w[0]
        )
        reach = self.model.rectifier_gain(1 - min(_BEYOND_CURVE, 1e-3 * self.target))
        highest_w = float(dbm_to_w(self.input_dbm.max()) * reach)
        return min(hopeless_w, highest_w / 10), highest_w

    def _curve(self, chain: Chain) -> ChainCurve:
        lowest_w, highest_w = self._span_w
        return characterise(
            chain, highest_w, self.runner, lowest_w=lowest_w, converter=self.converter
        )

    def test(self, part: Part, quick_engine: str | None = None) -> _Outcome:
        """With a `quick_engine`, the curve has fewer samples too."""
        circuit = variation.vary(self.chain.circuit, self.spread, part.deviation)
        chain = replace(self.chain, circuit=circuit, temperature_c=part.temperature_c)
        if quick_engine is None:
            curve = self._curve(chain)
        else:
            chain = replace(chain, tolerance=_QUICK_TOLERANCE)
            try:
                curve = self._curve(replace(chain, engine=quick_engine))
            except (*SIMULATION_ERRORS, NotApplicableError):
                curve = self._curve(chain)
        harvester = chain_harvester(chain, curve, self.runner)
        searches = self.model.searches(harvester, self.input_dbm.max()).values()
        windows_dbm = np.array([search.window_dbm(self.target) for search in searches])
        outage = self.model.outage_columns(harvester, self.input_dbm)
        table = pd.DataFrame({"input_dbm": self.input_dbm, **outage})
        doubts = tuple(self.model.warnings(harvester, table)) if part.kind == "nominal" else ()
        # Only the curve is kept: what would simulate more holds the device tables.
        kept = ScenarioHarvester(name=harvester.name, model=curve, samples=harvester.samples)
        return _Outcome(kept, outage, windows_dbm, doubts)

    def passes(self, outcome: _Outcome, input_dbm: np.ndarray) -> np.ndarray:
        """Whether every user is within the target at each power."""
        if self.model.is_exact:
            return self.model.outage(outcome.harvester, input_dbm).max(axis=0) <= self.target
        # One estimate of each edge serves all powers, so that noise cannot make the yield fall.
        first_dbm, last_dbm = outcome.windows_dbm.T[:, :, None]
        return ((input_dbm >= first_dbm) & ~(input_dbm > last_dbm)).all(axis=0)

    def _gap_db(self, full: _Outcome, quick: _Outcome) -> float:
        """In the power that the target needs; infinite if only one of the two meets it."""
        if not self.model.is_exact:
            return _curve_gap_db(full.harvester, quick.harvester)
        if (np.isnan(full.needed_dbm) != np.isnan(quick.needed_dbm)).any():
            return math.inf
        return float(np.nan_to_num(np.abs(full.needed_dbm - quick.needed_dbm)).max())

    def test_all(self, parts: list[Part], runner: Runner) -> tuple[list[_Outcome], float]:
        """Quick curves, if full ones confirm them on the nominal and the worst of each kind."""
        runner.report("Simulating the nominal part", 0)
        full = {0: self.test(parts[0])}
        confirmed = (full[0].harvester.samples["engine"] == "hb").all()
        engine = "hb" if confirmed else self.chain.engine
        quick = runner.map(lambda part: self.test(part, engine), parts, "Simulating parts")
        badness = [np.nan_to_num(outcome.needed_dbm, nan=1e3).sum() for outcome in quick]
        worst = pd.Series(badness)[1:].groupby([part.kind for part in parts[1:]]).idxmax().tolist()
        checks = runner.map(lambda i: self.test(parts[i]), worst, "Checking the worst parts")
        full |= dict(zip(worst, checks, strict=True))
        error_db = max(self._gap_db(outcome, quick[i]) for i, outcome in full.items())
        if error_db > LARGEST_SHORTCUT_DB:
            return runner.map(self.test, parts, "Simulating parts in full"), 0.0
        return [full.get(i, outcome) for i, outcome in enumerate(quick)], error_db


def _curve_gap_db(full: ScenarioHarvester, quick: ScenarioHarvester) -> float:
    """The most by which the outputs differ where they count, which sampled outages would hide."""
    output_w = full(input_w := full.breaks_w)
    counts = output_w / input_w > 0.2 * full.peak()[1]
    ratios = np.maximum(quick(input_w[counts]) / output_w[counts], 1e-9)
    return float(np.abs(to_db(ratios)).max(initial=0))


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
    """Outage over named corners and random parts, with the match and the converter as designed.

    Parameters
    ----------
    scenario
        Of any system. A system alone takes the default scenario's harvester and powers.
    harvester
        A circuit from `cosim.harvester`, in place of the scenario's `[harvester]`.
    target_outage, input_dbm
        A part passes if every user's outage is within the target at this mean power, which by
        default is the harvester's design power.
    spread
        The limits, or those of them that differ from the defaults of `Spread`.
    temperature_c
        Each drawn part is at one of these, with equal chance; the corners are at the two ends. By
        default 0 °C, the scenario's temperature and 70 °C.
    precision, seed
        Of an outage that is sampled, as in `sweep`. The seed also draws the parts.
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
        variation.vary(chain.circuit, limits, part.deviation)
        replace(chain, temperature_c=part.temperature_c).bench(chain.design_input_w)
    engine = Engine(chain.engine, _SharingRunner(1, cache))
    runner.report("Designing the converter", 0)
    engine.prepare([chain.bench(chain.design_input_w)])
    line = _Line(
        chain=chain,
        converter=design_converter(chain, engine),
        spread=limits,
        model=scenario.outage_model(precision=precision, seed=seed, runner=Runner(1, cache)),
        input_dbm=np.unique([*scenario.sweep.input_dbm, at_dbm]),
        target=target_outage,
        runner=engine.runner,
    )
    outcomes, error_db = line.test_all(everyone, runner)

    columns = [*map(line.model.column, line.model.users)]
    outage = np.array([[outcome.outage[name] for name in columns] for outcome in outcomes])
    table = _part_table(line, everyone, outcomes, at_dbm)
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
        warnings=tuple(_warnings(scenario, chain, outcomes[0], table)),
    )


def _as_spread(spread: Spread | Mapping[str, float] | None) -> Spread:
    if isinstance(spread, Spread):
        return spread
    known = [entry.name for entry in fields(Spread)]
    if unknown := set(spread or {}) - set(known):
        raise InputError(f"there is no spread {min(unknown)!r}; choose from {', '.join(known)}")
    return Spread(**(spread or {}))


def _band(line: _Line, named: np.ndarray, drawn: np.ndarray) -> pd.DataFrame:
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


def _yields(line: _Line, drawn: list[_Outcome]) -> pd.DataFrame:
    """At the swept powers, and more finely where the yield rises, which may be between two."""
    needed_dbm = pd.Series([outcome.needed_dbm.max() for outcome in drawn]).dropna()
    ends_dbm = (needed_dbm.min() - 0.01, needed_dbm.max() + 0.01)
    finer_dbm = np.linspace(*ends_dbm, 21).round(2) if len(needed_dbm) else np.empty(0)
    input_dbm = np.union1d(line.input_dbm, finer_dbm)
    passes = np.array([line.passes(outcome, input_dbm) for outcome in drawn])
    count, passed = len(passes), passes.sum(axis=0)
    low, high = np.transpose([binomtest(int(k), count).proportion_ci() for k in passed])
    columns = {"input_dbm": input_dbm, "parts": count, "passed": passed, "yield": passed / count}
    return pd.DataFrame(columns | {"yield_low": low, "yield_high": high})


def _part_table(
    line: _Line, parts: list[Part], outcomes: list[_Outcome], at_dbm: float
) -> pd.DataFrame:
    at, circuit = int(np.searchsorted(line.input_dbm, at_dbm)), line.chain.circuit
    factors = variation.process_factors(circuit, line.spread)
    components = variation.toleranced(circuit, line.spread)
    rows = []
    for part, outcome in zip(parts, outcomes, strict=True):
        shares = line.model.exposure(outcome.harvester, np.array([at_dbm]))
        rows.append(
            {"part": part.name, "kind": part.kind, "temperature_c": part.temperature_c}
            | {"needed_dbm": outcome.needed_dbm.max()}
            | {name: values[at] for name, values in outcome.outage.items()}
            | {"passed": line.passes(outcome, np.array([at_dbm]))[0]}
            | {"overstress_probability": shares["overstress_probability"][0]}
            | {f"sigma_{name}": part.deviation.process.get(name, 0.0) for name in factors}
            | {f"sigma_{e.label}": part.deviation.components.get(e.name, 0.0) for e in components}
        )
    return pd.DataFrame(rows)


def _warnings(
    scenario: Scenario, chain: Chain, nominal: _Outcome, parts: pd.DataFrame
) -> Iterator[str]:
    yield from chain.circuit.warnings
    yield from harvester_warnings(scenario, nominal.harvester)
    yield from nominal.warnings
    if names := variation.unvaried(chain.circuit):
        yield f"These elements have no spread here, and stay nominal: {', '.join(names[:12])}."
    drawn = parts[parts.kind == "drawn"]
    if stressed := (drawn.passed & (drawn.overstress_probability > NOTABLE_SHARE)).sum():
        yield (
            f"Of the parts that pass, {stressed} have a device over-stressed in more than "
            f"{100 * NOTABLE_SHARE:g} % of blocks. The yield does not count that as failing."
        )
