"""Every channel estimator on one link: its outage, and the input power that it needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cosim.building.harvester import ScenarioHarvester, build_harvester
from cosim.outages.required import TARGETS, checked_targets
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.model import Scenario
from cosim.scenarios.values import ESTIMATORS
from link.brief import brief, brief_html


@dataclass(frozen=True, kw_only=True)
class EstimatorComparison:
    """A relay's outage with each of several channel estimators.

    Attributes
    ----------
    outage : DataFrame
        `estimator`, `input_dbm` and each user's outage.
    required : DataFrame
        A row for each `estimator`, `user` and `target_outage`: the least `input_dbm` that meets the
        target, or NaN if none does, and its `excess_db` over perfect CSI with the same pilots.
    """

    outage: pd.DataFrame
    required: pd.DataFrame

    __repr__ = brief
    _repr_html_ = brief_html


@accepts_runner
def compare_estimators(
    scenario: Scenario,
    names: Sequence[str] = ESTIMATORS,
    *,
    harvester: ScenarioHarvester | None = None,
    targets: Sequence[float] = TARGETS,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> EstimatorComparison:
    """Put each channel estimator in the place of a relay's, and compare their outage.

    The pilots stay the same, and perfect CSI comes first as the reference.

    Parameters
    ----------
    scenario : Scenario
        A relay's scenario, with a `pilot_share` above 0.
    names : sequence of str
        The values of the key `estimator` to compare. By default all.
    harvester : ScenarioHarvester, optional
        A harvester from `cosim.harvester`, in place of the scenario's `[harvester]`.
    targets : sequence of float
        The outage probabilities at which to compare the input powers needed.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    EstimatorComparison
    """
    targets, runner = checked_targets(targets), Runner(jobs, cache, progress)
    names = list(dict.fromkeys(["perfect", *names]))
    scenarios = {name: scenario.with_overrides({"estimator": name}) for name in names}
    built = harvester or build_harvester(scenario, runner)
    input_dbm = np.array(scenario.sweep.input_dbm)

    def compute(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        model = scenarios[name].outage_model()
        curves = model.outage_columns(built, input_dbm)
        searches = model.searches(built, input_dbm.max())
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
