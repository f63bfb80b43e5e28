"""What is minimised, and the limit on over-stress, for a link and its harvester."""

import functools
import math
from collections.abc import Callable
from typing import Literal, get_args

import numpy as np
from scipy.optimize import brentq

from cosim.errors import InputError
from cosim.harvesters.build import ScenarioHarvester
from cosim.harvesters.formulas import Array
from cosim.outages.model import NOTABLE_SHARE
from cosim.scenarios.model import Scenario
from cosim.search.minimax import PER_NEPER
from cosim.systems.relay.outage import RelayOutage
from link.fading.power import NEGLIGIBLE
from link.relay.outage import USERS, RelayLink

Objective = Literal["outage", "far", "near", "mean", "throughput"]
"""The worse user's outage, one user's, their mean weighted by rate, or what both receive."""
OBJECTIVES: tuple[Objective, ...] = get_args(Objective)
HOPELESS = 0.9999
"""An outage above this is no basis for a comparison."""
# The quadrature's error, within which an outage cannot be told from 1.
_NOISE = 1e-6
# Where throughput equals the rate to the last digit, this weight on the outage still has a slope.
_TIE = 1e-8
_STRIDES_DB = (0.25, 0.5, *range(1, 12), *range(12, 61, 3))


def checked_objective(name: str) -> Objective:
    """The objective of that name, in any case."""
    for objective in OBJECTIVES:
        if objective == name.lower():
            return objective
    raise InputError(f"objective must be one of {', '.join(OBJECTIVES)}, got {name!r}")


def log_odds(probability: Array | float) -> Array:
    """It rises with the probability, and keeps its slope both at 1e-20 and at 0.999."""
    return np.log((probability + NEGLIGIBLE) / (1 + _NOISE - probability))


def costs(
    objective: Objective, link: RelayLink, harvester: ScenarioHarvester, input_dbm: Array
) -> Array:
    """The costs whose greatest is to be least, with shape (powers, costs)."""
    users = [user for user in USERS if objective == user] or link.users
    outages = np.column_stack(
        [RelayOutage(link).curve(user, harvester)(input_dbm) for user in users]
    )
    if objective not in ("mean", "throughput"):
        return log_odds(outages)
    rates = np.nan_to_num([link.rate_bps_hz(user) for user in users], posinf=0) + NEGLIGIBLE
    lost = log_odds(np.minimum(outages @ rates / rates.sum(), 1))[:, None]
    if objective == "mean":
        return lost
    return _TIE * lost - PER_NEPER * np.log((1 - outages) @ rates + 1e-9)[:, None]


def is_hopeless(objective: Objective, cost: float) -> bool:
    """Whether a cost lies on the plateau on which the link nearly always fails."""
    if objective == "throughput":
        return cost > -PER_NEPER * math.log(1 - HOPELESS)
    return bool(cost > log_odds(HOPELESS))


def overstress(link: RelayLink, harvester: ScenarioHarvester, input_dbm: Array) -> Array:
    """Above zero where devices pass their ratings in over 1 % of blocks; shape (powers, 1)."""
    share = RelayOutage(link).exposure(harvester, input_dbm)["overstress_probability"]
    return (log_odds(np.maximum(share, 1e-12)) - log_odds(NOTABLE_SHARE))[:, None]


CostCurve = Callable[[float], float]
"""The cost against a change in the input power, in dB."""


def cost_curve(objective: Objective, scenario: Scenario, harvester: ScenarioHarvester) -> CostCurve:
    """For a scenario that has one input power."""
    link, input_dbm = scenario.relay_link(), np.array(scenario.sweep.input_dbm)
    return functools.cache(
        lambda db: float(costs(objective, link, harvester, input_dbm + db).max())
    )


def shift_db(curve: CostCurve, cost: float) -> float:
    """The power to add, or that can be taken off, for the cost to be `cost`; NaN if none."""
    sign, last_db = 1 if curve(0) > cost else -1, 0.0
    for stride_db in _STRIDES_DB:
        if (curve(sign * stride_db) > cost) != (sign > 0):
            return float(brentq(lambda db: curve(db) - cost, last_db, sign * stride_db, xtol=1e-5))
        last_db = sign * stride_db
    return math.nan


def gain_db(objective: Objective, curve: CostCurve, over: CostCurve) -> float:
    """How much less input power `curve` needs than `over` does, to do equally well.

    They are compared at the worse of their two costs or, if that is hopeless, at the better.
    """
    for cost in sorted((curve(0), over(0)), reverse=True):
        if not is_hopeless(objective, cost):
            return round(shift_db(over, cost) - shift_db(curve, cost), 4) + 0.0
    return math.nan
