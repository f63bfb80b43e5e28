"""A circuit's goal as a system's outage, at each of several frequencies and mean powers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.interpolate import pchip_interpolate

from cosim.building.chain import HIGHEST_DBM, LOWEST_DBM
from cosim.circuits.sizing import Goal
from cosim.designing.conditions import STRESSED_SHARE, Conditions, middle_powers
from cosim.harvesters.base import Harvester
from cosim.harvesters.curve import HarvestCurve
from cosim.harvesters.described import as_harvester
from cosim.optimising import goals
from cosim.outages.model import OutageModel
from cosim.scenarios.model import Scenario
from cosim.search.ranges import Array
from link.units import dbm_to_w, to_db, w_to_dbm
from netlists.steady.bench import Bench

_STEP_DB, _FINE_STEP_DB = 3.0, 0.25
_MOST_POWERS = 14
_DEEPEST_DB = 35.0


@dataclass(frozen=True)
class _Band:
    """One frequency's system, and the benches that give its harvester's curve."""

    scenario: Scenario
    input_dbm: Array
    curve_dbm: Array
    first: int

    def outage(self, model: OutageModel, pce: Array) -> Array:
        return model.outage(self.harvester(pce), self.input_dbm).max(axis=0)

    def harvester(self, pce: Array) -> Harvester:
        own = np.log(np.maximum(pce[self.first :][: len(self.curve_dbm)], 1e-20))
        fine_dbm = np.arange(self.curve_dbm[0], self.curve_dbm[-1] + 1e-9, _FINE_STEP_DB)
        fine = np.exp(pchip_interpolate(self.curve_dbm, own, fine_dbm))
        input_w = dbm_to_w(fine_dbm)
        return as_harvester(HarvestCurve(input_w=input_w, output_w=fine * input_w))


@dataclass(frozen=True, kw_only=True)
class Outage:
    """The log odds of each user's outage in each condition, from the PCE of a goal's benches."""

    bands: Sequence[_Band] = field(repr=False)
    goal: goals.Goal
    key: str
    """What the systems are. Empty if that cannot be told."""

    def __post_init__(self) -> None:
        vars(self)["_models"] = [self.goal.model(band.scenario) for band in self.bands]
        vars(self)["_last"] = {}

    def __call__(self, pce: Array) -> Array:
        costs = []
        for i, (band, model) in enumerate(zip(self.bands, vars(self)["_models"], strict=True)):
            # A slope moves one band's curve at a time.
            own = pce[band.first :][: len(band.curve_dbm)].tobytes()
            if (last := vars(self)["_last"].get(i)) is None or last[0] != own:
                last = own, self.goal.costs(model, band.harvester(pce), band.input_dbm).ravel()
                vars(self)["_last"][i] = last
            costs.append(last[1])
        return np.concatenate(costs)

    def worst(self, pce: Array) -> Array:
        """The worst user's outage in each condition, from draws that the search has not seen."""
        models = (band.scenario.outage_model(seed=self.goal.seed) for band in self.bands)
        return np.concatenate([b.outage(m, pce) for b, m in zip(self.bands, models, strict=True)])


def by_outage(grid: Sequence[Sequence[Bench]], scenario: Scenario) -> Conditions:
    """For the worst outage of the scenario's system, on the rectifier and its load alone."""
    benches = [bench for row in grid for bench in row]
    count, bands, stressed = len(benches), [], list[int]()
    for row in grid:
        own = scenario.with_overrides({"frequency_hz": row[0].frequency_hz})
        model, input_dbm = own.outage_model(), w_to_dbm([bench.input_w for bench in row])
        gains = [model.rectifier_gain(share) for share in (1e-12, 1 - STRESSED_SHARE, 1 - 1e-3)]
        deep_db, rated_db, high_db = to_db(gains)
        low_dbm = max(input_dbm[0] + max(deep_db, -_DEEPEST_DB) - 1, LOWEST_DBM)
        high_dbm = float(np.clip(input_dbm[-1] + high_db + 1, low_dbm + 6, HIGHEST_DBM))
        powers = min(math.ceil((high_dbm - low_dbm) / _STEP_DB) + 1, _MOST_POWERS)
        bands.append(_Band(own, input_dbm, np.linspace(low_dbm, high_dbm, powers), len(benches)))
        wanted_dbm = [*bands[-1].curve_dbm, *(input_dbm + rated_db)]
        stressed += range(len(benches) + powers, len(benches) + len(wanted_dbm))
        benches += [replace(row[0], input_w=power_w) for power_w in dbm_to_w(wanted_dbm).tolist()]
    aim, mark = goals.Goal(), goals.system_mark(scenario)
    costs = Outage(bands=bands, goal=aim, key=f"{scenario.settings()} {mark}" if mark else "")
    goal = Goal(
        benches=tuple(benches),
        costs=costs,
        rated=tuple(stressed),
        tuning=middle_powers(grid),
        error=0.0 if model.is_exact else aim.precision / 2,
        is_cached=bool(mark),
    )
    weights = np.eye(count, len(benches))
    return Conditions(goal=goal, weights=weights, stressed=stressed, outage=costs.worst)
