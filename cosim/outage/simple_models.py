"""The linear and logistic stand-ins that the literature would use for a harvester."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cosim.harvesters.build import ScenarioHarvester
from cosim.harvesters.formulas import LinearHarvester, fit_logistic
from link.relay.outage import RelayLink, User
from link.units import dbm_to_w, from_db

_LEFT_OUT = 0.05
_HOPELESS = 0.99
_LEAST_SPAN_DB = 6.0


@dataclass(frozen=True, kw_only=True)
class LogisticFit:
    """Over which RF powers the logistic model was fitted, and how well."""

    low_dbm: float
    high_dbm: float
    rms_error_db: float


def deciding_range_dbm(
    link: RelayLink, harvester: ScenarioHarvester, points: Iterable[tuple[User, float]]
) -> tuple[float, float] | None:
    """The received powers that decide outage, at these users and mean input powers in dBm.

    That is the span of the middle 90 % of the failed blocks at each, leaving out those so weak that
    they fail whatever the harvester's exact output is. Several rectifiers are taken as alike.
    """
    law = link.rectifier_gain
    log_gain = np.linspace(np.log(law.quantile(1e-9)), np.log(law.quantile(1 - 1e-9)), 4000)
    density = np.exp(law.log_density(log_gain))
    ends: list[float] = []
    for user, input_dbm in points:
        received_dbm = input_dbm + 10 / np.log(10) * log_gain
        harvested_w = link.rectifiers * harvester.model.dc_power_w(dbm_to_w(received_dbm))
        fails = link.second_hop_outage(user, harvested_w)
        failed = np.cumsum(density * fails * (fails < _HOPELESS))
        if failed[-1] > 0:
            ends += list(np.interp([_LEFT_OUT, 1 - _LEFT_OUT], failed / failed[-1], received_dbm))
    if not ends:
        return None
    return float(min(ends)), float(max(*ends, min(ends) + _LEAST_SPAN_DB))


def simple_models(
    harvester: ScenarioHarvester, range_dbm: tuple[float, float] | None
) -> tuple[dict[str, ScenarioHarvester], LogisticFit | None]:
    """The models simpler than `harvester`: linear at its peak efficiency, and logistic."""
    models: dict[str, ScenarioHarvester] = {}
    if not isinstance(harvester.model, LinearHarvester) and (pce := harvester.peak()[1]) > 0:
        linear = LinearHarvester(efficiency=min(pce, 1))
        models["linear"] = ScenarioHarvester(name="linear", model=linear)
    if not harvester.samples or range_dbm is None:
        return models, None
    input_w = dbm_to_w(np.linspace(*range_dbm, 60))
    output_w = harvester.model.dc_power_w(input_w)
    alive = output_w > 0
    if alive.sum() < 3:
        return models, None
    # A little over the greatest output, since a logistic curve only approaches its saturation.
    most_w = float(max(output_w.max(), harvester.samples["output_w"].max()) * from_db(0.5))
    logistic, error_db = fit_logistic(input_w[alive], output_w[alive], most_output_w=most_w)
    models["logistic"] = ScenarioHarvester(name="logistic", model=logistic)
    return models, LogisticFit(low_dbm=range_dbm[0], high_dbm=range_dbm[1], rms_error_db=error_db)
