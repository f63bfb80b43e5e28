"""The linear and logistic stand-ins that the literature would use for a harvester."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cosim.harvesters.base import Harvester
from cosim.harvesters.described import ScenarioHarvester
from cosim.harvesters.formulas import LinearHarvester, fit_logistic
from cosim.outages.model import OutageModel
from cosim.outages.search import HIGHEST_SEARCHED_DBM
from link.units import dbm_to_w, from_db

_LEAST_SPAN_DB = 6.0


@dataclass(frozen=True, kw_only=True)
class LogisticFit:
    """Over which RF powers the logistic model was fitted, and how well."""

    low_dbm: float
    high_dbm: float
    rms_error_db: float


def deciding_range_dbm(
    model: OutageModel, harvester: Harvester, points: Iterable[tuple[str, float]]
) -> tuple[float, float] | None:
    """The received powers that decide outage, at these users and mean input powers in dBm."""
    if harvester.kind in ("linear", "logistic"):
        return None
    ends = [end for at in points for end in model.deciding_range_dbm(harvester, *at) or ()]
    if not ends:
        return None
    return float(min(ends)), float(max(*ends, min(ends) + _LEAST_SPAN_DB))


def simple_models(
    harvester: Harvester, range_dbm: tuple[float, float] | None
) -> tuple[dict[str, ScenarioHarvester], LogisticFit | None]:
    """The models simpler than `harvester`: linear at its peak efficiency, and logistic."""
    models: dict[str, ScenarioHarvester] = {}
    if harvester.kind != "linear" and (pce := harvester.peak()[1]) > 0:
        linear = LinearHarvester(efficiency=min(pce, 1))
        models["linear"] = ScenarioHarvester(name="linear", model=linear)
    if range_dbm is None:
        return models, None
    input_w = dbm_to_w(np.linspace(*range_dbm, 60))
    output_w = harvester(input_w)
    alive = output_w > 0
    if alive.sum() < 3:
        return models, None
    # A little over the greatest output, since a logistic curve only approaches its saturation.
    tried_w = harvester.breaks_w if harvester.span_w else dbm_to_w(np.arange(HIGHEST_SEARCHED_DBM))
    most_w = float(max(output_w.max(), harvester(tried_w).max()) * from_db(0.5))
    logistic, error_db = fit_logistic(input_w[alive], output_w[alive], most_output_w=most_w)
    models["logistic"] = ScenarioHarvester(name="logistic", model=logistic)
    return models, LogisticFit(low_dbm=range_dbm[0], high_dbm=range_dbm[1], rms_error_db=error_db)
