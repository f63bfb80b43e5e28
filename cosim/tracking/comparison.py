"""Every channel estimator on one link: its outage, and the input power that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cosim.harvesters.build import ScenarioHarvester, build_harvester
from cosim.outages.required import TARGETS, checked_targets
from cosim.runner import Runner
from cosim.scenarios.model import Scenario
from cosim.systems.relay.outage import RelayOutage
from cosim.systems.relay.scenario import ESTIMATORS
from link.relay.outage import USERS


@dataclass(frozen=True, kw_only=True)
class EstimatorComparison:
    outage: pd.DataFrame
    """`estimator`, `input_dbm`, `outage_far` and `outage_near`."""
    required: pd.DataFrame
    """By `estimator`, `user` and `target_outage`: the least `input_dbm` that meets the target, NaN
    if none does, and its `excess_db` over perfect knowledge with the same pilots."""


def compare_estimators(
    scenario: Scenario,
    names: Sequence[str] = ESTIMATORS,
    *,
    harvester: ScenarioHarvester | None = None,
    targets: Sequence[float] = TARGETS,
    runner: Runner | None = None,
) -> EstimatorComparison:
    """Put each estimator in the place of the scenario's, after `perfect`. The pilots stay."""
    targets, runner = checked_targets(targets), runner or Runner()
    names = list(dict.fromkeys(["perfect", *names]))
    scenarios = {name: scenario.with_overrides({"estimator": name}) for name in names}
    built = harvester or build_harvester(scenario, runner)
    input_dbm = np.array(scenario.sweep.input_dbm)

    def compute(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        link = scenarios[name].relay_link()
        curves = {
            f"outage_{user}": RelayOutage(link).curve(user, built)(input_dbm) for user in USERS
        }
        searches = {user: RelayOutage(link).search(built, user, input_dbm.max()) for user in USERS}
        needs = [(name, u, t, one.window_dbm(t)[0]) for u, one in searches.items() for t in targets]
        return (
            pd.DataFrame({"estimator": name, "input_dbm": input_dbm, **curves}),
            pd.DataFrame(needs, columns=["estimator", "user", "target_outage", "input_dbm"]),
        )

    outage, needs = zip(*runner.map(compute, names, "Comparing estimators"), strict=True)
    required = [own.assign(excess_db=own.input_dbm - needs[0].input_dbm) for own in needs]
    return EstimatorComparison(
        outage=pd.concat(outage, ignore_index=True), required=pd.concat(required, ignore_index=True)
    )
