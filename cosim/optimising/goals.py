"""What is minimised, and the limits to keep, for any system on any harvester."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from cosim.cache_keys import key_of
from cosim.errors import InputError
from cosim.harvesters.base import Array, Harvester
from cosim.harvesters.formulas import LinearHarvester
from cosim.outages.fingerprint import fingerprint
from cosim.outages.model import NOTABLE_SHARE, PRECISION, OutageModel
from cosim.outages.sampled import LOWEST_OUTAGE
from cosim.runner import Runner
from cosim.scenarios.fading import gains_tables
from cosim.scenarios.model import Scenario
from cosim.search.minimax import PER_NEPER, Score, Search
from cosim.search.ranges import Range
from cosim.search.sampled import SampledSearch
from cosim.sweeping.curves import SETTLING_TIMES
from link.fading.power import NEGLIGIBLE
from link.systems.system import System
from link.units import dbm_to_w

HOPELESS = 0.9999
"""An outage above this is no basis for a comparison."""
# The quadrature's error, within which an outage cannot be told from 1.
_NOISE = 1e-6
# Where throughput equals the rate to the last digit, this weight on the outage still has a slope.
_TIE = 1e-8
_STRIDES_DB = (0.25, 0.5, *range(1, 12), *range(12, 61, 3))
_SAMPLED_STEP_DB = 1.5
_TRIALS = Runner(jobs=1, cache=False)

CostCurve = Callable[[float], float]
"""The cost against a change in the input power, in dB."""


def checked_objective(name: str, model: OutageModel) -> str:
    """`outage` for the worst user's, a user's name, `mean` or `throughput`, in any case."""
    known = ["outage", *model.users, "mean", *["throughput"] * bool(model.rates_bps_hz)]
    for objective in sorted(known, key=lambda one: one != name):
        if objective.lower() == name.lower():
            return objective
    raise InputError(f"objective must be one of {', '.join(known)}, got {name!r}")


def system_mark(scenario: Scenario) -> str | None:
    """For a cache's key: what changes when a user's model or a table of gains is edited.

    None if that is unknown.
    """
    if not isinstance(scenario.system, System):
        tables = [path.read_bytes() for path in gains_tables(scenario.settings())]
        return f"{scenario.system_name} {key_of(tables)}"
    input_w = dbm_to_w(np.array(scenario.sweep.input_dbm))
    return fingerprint(scenario.system, LinearHarvester(efficiency=0.5), input_w)


def log_odds(probability: Array | float) -> Array:
    """It rises with the probability, and keeps its slope both at 1e-20 and at 0.999."""
    return np.log((probability + NEGLIGIBLE) / (1 + _NOISE - probability))


def user_weights(model: OutageModel) -> Array:
    """Each user's rate, or 1 where the system has none."""
    rates = model.rates_bps_hz or dict.fromkeys(model.users, 1.0)
    return np.nan_to_num([rates[user] for user in model.users], posinf=0) + NEGLIGIBLE


def overstress(model: OutageModel, harvester: Harvester, input_dbm: Array) -> Array:
    """Above zero where devices pass their ratings in over 1 % of blocks."""
    share = model.exposure(harvester, input_dbm)["overstress_probability"]
    return log_odds(np.maximum(share, 1e-12)) - log_odds(NOTABLE_SHARE)


@dataclass(frozen=True, kw_only=True)
class Goal:
    objective: str = "outage"
    within_ratings: bool = True
    precision: float = PRECISION
    seed: int = 0

    def model(self, scenario: Scenario) -> OutageModel:
        """For a trial. Its draws are not the result's, which is thus free of the search's luck."""
        return scenario.outage_model(precision=self.precision, seed=self.seed + 1, runner=_TRIALS)

    def costs(self, model: OutageModel, harvester: Harvester, input_dbm: Array) -> Array:
        """The costs whose greatest is to be least, with shape (powers, costs)."""
        users = [user for user in model.users if user == self.objective] or model.users
        outages = model.outage(harvester, input_dbm, users).T
        if not model.is_exact:
            outages = np.maximum(outages, LOWEST_OUTAGE)
        if self.objective not in ("mean", "throughput") or self.objective in model.users:
            return log_odds(outages)
        rates = user_weights(model)
        lost = log_odds(np.minimum(outages @ rates / rates.sum(), 1))[:, None]
        if self.objective == "mean":
            return lost
        return _TIE * lost - PER_NEPER * np.log((1 - outages) @ rates + 1e-9)[:, None]

    def limits(
        self, scenario: Scenario, model: OutageModel, harvester: Harvester, input_dbm: Array
    ) -> Array:
        """Above zero where the result would leave its assumptions, with shape (powers, 2).

        Those are the devices' ratings, and a harvest that is long enough for a steady state.
        """
        excess = np.full((len(input_dbm), 2), -1.0)
        if self.within_ratings and harvester.device_stress is not None:
            excess[:, 0] = overstress(model, harvester, input_dbm)
        if scenario.block_s and harvester.settling_s is not None:
            needed_s = SETTLING_TIMES * harvester.settling_s(dbm_to_w(input_dbm) * model.feed_gain)
            excess[:, 1] = np.log(needed_s / (model.harvest_share * scenario.block_s) + 1e-9)
        return excess

    def search(
        self,
        axes: Sequence[Range],
        score: Callable[[Array], Score | None],
        *,
        is_exact: bool,
        noisy: bool = False,
    ) -> Search:
        if is_exact:
            return Search(axes, score, noisy=noisy)
        return SampledSearch(axes, score, error=self.precision / 2)

    def is_hopeless(self, cost: float) -> bool:
        """Whether a cost lies on the plateau on which the link nearly always fails."""
        if self.objective == "throughput":
            return cost > -PER_NEPER * math.log(1 - HOPELESS)
        return bool(cost > log_odds(HOPELESS))

    def is_unseen(self, cost: float) -> bool:
        """Whether a sampled cost is as low as sampling can show."""
        return self.objective != "throughput" and bool(cost <= log_odds(1.01 * LOWEST_OUTAGE))

    def cost_curve(self, scenario: Scenario, harvester: Harvester) -> CostCurve:
        """For a scenario that has one input power. A sampled one is straight between steps."""
        model, input_dbm = self.model(scenario), np.array(scenario.sweep.input_dbm)

        @functools.cache
        def cost(db: float) -> float:
            return float(self.costs(model, harvester, input_dbm + db).max())

        def between_steps(db: float) -> float:
            steps, share = divmod(db / _SAMPLED_STEP_DB, 1)
            below = cost(steps * _SAMPLED_STEP_DB)
            return (
                below + share * (cost((steps + 1) * _SAMPLED_STEP_DB) - below) if share else below
            )

        return cost if model.is_exact else between_steps

    def gain_db(self, curve: CostCurve, over: CostCurve) -> float:
        """How much less input power `curve` needs than `over` does, to do equally well.

        They are compared at the worse of their two costs or, if that is hopeless, at the better.
        """
        for cost in sorted((curve(0), over(0)), reverse=True):
            if not self.is_hopeless(cost):
                return round(shift_db(over, cost) - shift_db(curve, cost), 4) + 0.0
        return math.nan


def shift_db(curve: CostCurve, cost: float) -> float:
    """The power to add, or that can be taken off, for the cost to be `cost`; NaN if none."""
    if curve(0) == cost:
        return 0.0
    sign, last_db = 1 if curve(0) > cost else -1, 0.0
    for stride_db in _STRIDES_DB:
        if (curve(sign * stride_db) > cost) != (sign > 0):
            return float(brentq(lambda db: curve(db) - cost, last_db, sign * stride_db, xtol=1e-5))
        last_db = sign * stride_db
    return math.nan
