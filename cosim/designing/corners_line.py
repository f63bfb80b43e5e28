"""The test that each part of `cosim.corners` gets, on the quickest curves that pass their check."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cosim.building.chain import HIGHEST_DBM, LOWEST_DBM, Chain, ChainCurve, characterise
from cosim.building.harvester import ScenarioHarvester, chain_harvester
from cosim.circuits.engine import CHECKED_STRESS, Engine
from cosim.converters.base import Converter
from cosim.designing.corners_parts import Part
from cosim.designing.corners_response import Response
from cosim.errors import SIMULATION_ERRORS
from cosim.harvesters.base import Array, Harvester
from cosim.harvesters.curve import HarvestCurve
from cosim.outages.model import OutageModel
from cosim.outages.search import OutageSearch
from cosim.runner import Runner
from link.units import dbm_to_w, to_db
from netlists.harmonic.devices import NotApplicableError
from netlists.variation import Spread

_QUICK_TOLERANCE = 0.02
_BEYOND_CURVE = 1e-8
_FAILURES = (*SIMULATION_ERRORS, NotApplicableError)
_BAND_SLACK = 2.5
"""How many times as far off a part's outage may be at other powers as at the one that it needs."""
_LEAST_OUTAGE, _LEAST_SLOPE = 1e-9, 2.0
_SLIGHT_OVERSTRESS, _OVERSTRESS_SLACK = 1e-3, 0.1
"""The error allowed in a share of blocks that are over-stressed: absolute, and relative."""
_NEAR_DB = {True: 1.01, False: 3.01}
"""How far about a part's expected power its search looks first, by whether outage is exact."""


@dataclass(frozen=True)
class Outcome:
    curve: HarvestCurve
    outage: dict[str, Array]
    """At the line's powers, by the name of its column."""
    windows_dbm: Array
    """For each user, the powers between which the target is met. NaN is past the curve's end."""
    overstress_probability: float

    @property
    def needed_dbm(self) -> Array:
        return self.windows_dbm[:, 0]


class Tested(NamedTuple):
    outcomes: list[Outcome]
    is_simulated: np.ndarray
    """For each part, whether its curve comes from its own circuit and not from other parts'."""
    error_db: float


@dataclass(frozen=True, kw_only=True)
class Line:
    """A production line: the nominal chain with its converter, and the test that each part gets."""

    chain: Chain
    converter: Converter
    spread: Spread
    model: OutageModel
    input_dbm: Array
    at_dbm: float
    target: float
    runner: Runner
    """For one part. It has one thread."""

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

    def curve(self, chain: Chain, jobs: int | None = 1) -> ChainCurve:
        (lowest_w, highest_w), runner = self._span_w, replace(self.runner, jobs=jobs)
        return characterise(chain, highest_w, runner, lowest_w=lowest_w, converter=self.converter)

    def _window_dbm(
        self, harvester: Harvester, user: str, outage: Array, expected_dbm: float
    ) -> Sequence[float]:
        """`outage` is that user's, at the line's powers."""

        def search(**keys: Any) -> OutageSearch:
            whole = self.model.search(harvester, user, self.input_dbm.max())
            return replace(whole, known=(self.input_dbm, outage), **keys)

        meets, is_exact = outage <= self.target, self.model.is_exact
        low_dbm, high_dbm = expected_dbm + _NEAR_DB[is_exact] * np.array([-1, 1])
        # A part that loses the target again needs the whole search.
        if np.all(meets[1:] >= meets[:-1]) and high_dbm < self.model.highest_dbm(
            harvester, self.input_dbm.max()
        ):
            is_inside = is_exact and meets[-1] and not meets[0]
            marks_dbm = [self.input_dbm[0] if is_inside else low_dbm]
            short = search(lowest_dbm=low_dbm, highest_dbm=high_dbm, marks_dbm=marks_dbm)
            first_dbm, last_dbm = short.window_dbm(self.target)
            if first_dbm > marks_dbm[0] and math.isnan(last_dbm):
                return first_dbm, last_dbm
        return search().window_dbm(self.target)

    def test(self, harvester: ScenarioHarvester, expected_dbm: Array | float = math.nan) -> Outcome:
        """With the power that each user is expected to need, its search is a short one."""
        outage = self.model.outage_columns(harvester, self.input_dbm)
        windows_dbm = [
            self._window_dbm(harvester, str(user), outage[self.model.column(str(user))], dbm)
            for user, dbm in np.broadcast(self.model.users, expected_dbm)
        ]
        shares = self.model.exposure(harvester, np.array([self.at_dbm]))
        # Only the curve is kept: what would simulate more holds the device tables.
        curve = HarvestCurve(input_w=harvester.breaks_w, output_w=harvester.samples["output_w"])
        return Outcome(curve, outage, np.array(windows_dbm), shares["overstress_probability"][0])

    def _in_full(self, part: Part, needed_dbm: float = math.nan) -> Outcome:
        """ngspice checks the powers that the fading gives about `needed_dbm`, or else `at_dbm`."""
        checked_w = self.model.telling_w(self.at_dbm if math.isnan(needed_dbm) else needed_dbm)
        chain = replace(part.chain(self.chain, self.spread), checked_w=checked_w)
        return self.test(chain_harvester(chain, self.curve(chain), self.runner))

    def _unchecked(self, chain: Chain, engine: str) -> ChainCurve:
        """By that engine alone, unless it fails."""
        try:
            return self.curve(replace(chain, engine=engine))
        except _FAILURES:
            return self.curve(chain)

    def _coarsely(self, part: Part, engine: str) -> Outcome:
        chain = replace(part.chain(self.chain, self.spread), tolerance=_QUICK_TOLERANCE)
        return self.test(chain_harvester(chain, self._unchecked(chain, engine), self.runner))

    def _from_response(self, response: Response, parts: list[Part], runner: Runner) -> Tested:
        """Parts whose curves are changes of one curve."""
        shapes, own = (
            response.shapes,
            chain_harvester(response.chain, response.nominal, self.runner),
        )
        first_dbm, last_dbm = self.test(own).windows_dbm.T
        open_dbm = np.where(np.isnan(last_dbm), first_dbm, np.nan)

        def test(part: Part | None, change: Array) -> Outcome:
            # Only a sensor asks how a part starts and leaks, and its outage is sampled.
            is_own = part and not self.model.is_exact
            chain = part.chain(self.chain, self.spread) if part and is_own else response.chain
            harvester = chain_harvester(chain, shapes.curve(change), self.runner)
            return self.test(harvester, open_dbm + shapes.shift_db(change))

        def gap_db(true: Array, expected: Array) -> float:
            if not self.model.is_exact:
                return _curve_gap_db(shapes.curve(true), shapes.curve(expected))
            return self._gap_db(test(None, true), test(None, expected))

        changes, is_simulated, miss_db = response.changes(parts, runner, gap_db)
        items = list(zip(parts, changes, strict=True))
        outcomes = runner.map(lambda item: test(*item), items, "Testing parts", forked=True)
        return Tested(outcomes, is_simulated, miss_db)

    def _families(
        self, parts: list[Part], nominal: ChainCurve, quick: str, jobs: int | None
    ) -> Iterator[tuple[list[int], Response | None]]:
        """The parts after the first, with the response that they share if there is one.

        A temperature that makes another rectifier of this one starts a family of its own.
        """
        engine = Engine(self.chain.engine, replace(self.runner, jobs=jobs))
        if (nominal.engine[nominal.stress <= CHECKED_STRESS] == "ngspice").any():
            engine = engine.strict
        left, chain = sorted({part.temperature_c for part in parts[1:]}), self.chain
        while left:
            response, covered = None, [chain.temperature_c]
            with contextlib.suppress(*_FAILURES):
                own = nominal if chain is self.chain else self._unchecked(chain, quick)
                response = Response(
                    chain=chain, converter=self.converter, spread=self.spread, nominal=own,
                    engine=engine,
                )  # fmt: skip
                covered = response.covers(left)
            if members := [i for i, p in enumerate(parts) if i and p.temperature_c in covered]:
                yield members, response
            if left := [heat_c for heat_c in left if heat_c not in covered]:
                chain = replace(self.chain, temperature_c=left[len(left) // 2])

    def _has_stress_right(
        self, outcomes: list[Outcome], parts: list[Part], engine: str, runner: Runner
    ) -> bool:
        """Whether the least, the middle and the most over-stressed parts' own curves agree.

        A diode's breakdown holds its stress near 1, so a few knots do not say where that is passed.
        """
        shares = np.array([outcome.overstress_probability for outcome in outcomes])
        if not len(order := np.argsort(shares)[np.sort(shares) > _SLIGHT_OVERSTRESS]):
            return True
        chosen = np.unique(order[[0, len(order) // 2, -1]]).tolist()
        coarse = functools.partial(self._coarsely, engine=engine)
        stage, forked = "Checking the over-stress", engine != "ngspice"
        own = runner.map(coarse, [parts[i] for i in chosen], stage, forked=forked)
        true = [outcome.overstress_probability for outcome in own]
        return np.allclose(shares[chosen], true, rtol=_OVERSTRESS_SLACK, atol=_SLIGHT_OVERSTRESS)

    def _shortcuts(
        self, parts: list[Part], response: Response | None, engine: str, runner: Runner
    ) -> Iterator[Tested]:
        """The quickest first."""
        if response:
            with contextlib.suppress(*_FAILURES):
                tested = self._from_response(response, parts, runner)
                if self._has_stress_right(tested.outcomes, parts, engine, runner):
                    yield tested
        coarse = functools.partial(self._coarsely, engine=engine)
        outcomes = runner.map(coarse, parts, "Simulating parts", forked=engine != "ngspice")
        yield Tested(outcomes, np.ones(len(parts), bool), 0.0)

    def _gap_db(self, full: Outcome, quick: Outcome) -> float:
        """In the power that the target needs; infinite if only one of the two meets it."""
        if not self.model.is_exact:
            return _curve_gap_db(full.curve, quick.curve)
        if (np.isnan(full.needed_dbm) != np.isnan(quick.needed_dbm)).any():
            return math.inf
        needed_db = np.nan_to_num(np.abs(full.needed_dbm - quick.needed_dbm)).max()
        return max(float(needed_db), self._outage_gap_db(full, quick) / _BAND_SLACK)

    def _outage_gap_db(self, one: Outcome, other: Outcome) -> float:
        """The most input power that the difference between two outage curves is worth."""
        own, others = (
            to_db(np.maximum([each.outage[name] for name in self.model.columns], _LEAST_OUTAGE))
            for each in (one, other)
        )
        slopes = np.gradient(own, self.input_dbm, axis=1) if len(self.input_dbm) > 1 else np.inf
        return float(np.max(np.abs(own - others) / np.maximum(np.abs(slopes), _LEAST_SLOPE)))

    def _checked(
        self, parts: list[Part], shortcuts: Iterator[Tested], runner: Runner, largest_db: float
    ) -> Tested:
        """The first shortcut that full curves confirm, on the worst part of each kind."""
        for outcomes, is_simulated, miss_db in shortcuts:
            badness = [np.nan_to_num(outcome.needed_dbm, nan=1e3).sum() for outcome in outcomes]
            worst = pd.Series(badness).groupby([part.kind for part in parts]).idxmax().tolist()
            chosen = [(parts[i], float(outcomes[i].needed_dbm.max())) for i in worst]
            stage = "Checking the worst parts"
            checks = runner.map(lambda one: self._in_full(*one), chosen, stage, forked=True)
            full = dict(zip(worst, checks, strict=True))
            error_db = max(self._gap_db(outcome, outcomes[i]) for i, outcome in full.items())
            if error_db <= largest_db:
                is_simulated[worst] = True
                kept = [full.get(i, outcome) for i, outcome in enumerate(outcomes)]
                return Tested(kept, is_simulated, max(error_db, miss_db))
        outcomes = runner.map(self._in_full, parts, "Simulating parts in full", forked=True)
        return Tested(outcomes, np.ones(len(parts), bool), 0.0)

    def test_all(
        self, parts: list[Part], nominal: ChainCurve, runner: Runner, largest_db: float
    ) -> Tested:
        """The first of `parts` is the nominal one."""
        outcomes = [self.test(chain_harvester(self.chain, nominal, self.runner))] * len(parts)
        is_simulated, error_db = np.ones(len(parts), bool), 0.0
        engine = "hb" if (nominal.engine == "hb").all() else self.chain.engine
        for members, response in self._families(parts, nominal, engine, runner.jobs):
            family = [parts[i] for i in members]
            shortcuts = self._shortcuts(family, response, engine, runner)
            found = self._checked(family, shortcuts, runner, largest_db)
            is_simulated[members], error_db = found.is_simulated, max(error_db, found.error_db)
            for i, outcome in zip(members, found.outcomes, strict=True):
                outcomes[i] = outcome
        return Tested(outcomes, is_simulated, error_db)

    def passes(self, outcome: Outcome, input_dbm: Array) -> np.ndarray:
        """Whether every user is within the target at each power, which include the line's own."""
        # One estimate of each edge serves all powers, so that noise cannot make the yield fall.
        first_dbm, last_dbm = outcome.windows_dbm.T[:, :, None]
        passes = ((input_dbm >= first_dbm) & ~(input_dbm > last_dbm)).all(axis=0)
        if self.model.is_exact:
            worst = np.max([outcome.outage[name] for name in self.model.columns], axis=0)
            passes[np.searchsorted(input_dbm, self.input_dbm)] = worst <= self.target
        return passes


def _curve_gap_db(full: HarvestCurve, quick: HarvestCurve) -> float:
    """The most by which the curves differ where they count, which sampled outages would hide.

    It is in output power, or in input power where the output rises faster than that.
    """
    counts = full.output_w / full.input_w > 0.2 * full.peak()[1]
    ratios = np.maximum(quick(full.input_w[counts]) / full.output_w[counts], 1e-9)
    slopes = np.gradient(np.log(full.output_w + 1e-30), np.log(full.input_w))[counts]
    return float((np.abs(to_db(ratios)) / np.clip(slopes, 1, 4)).max(initial=0))
