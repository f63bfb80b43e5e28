"""The rows of `outage.csv` for one scenario, and the reasons to doubt its harvester."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cosim.building.harvester import build_harvester
from cosim.harvesters.base import Harvester, OfPower
from cosim.harvesters.described import ScenarioHarvester, as_harvester
from cosim.outages.model import OutageModel
from cosim.runner import Runner
from cosim.scenarios.model import Scenario
from link.units import dbm_to_w

SETTLING_TIMES = 10
"""A steady state is assumed where the harvest lasts at least this many settling times."""


def harvester_for(scenario: Scenario, given: OfPower | None, runner: Runner) -> ScenarioHarvester:
    """The harvester that was given in place of the scenario's, or else that one."""
    return build_harvester(scenario, runner) if given is None else as_harvester(given)


def scenario_table(
    scenario: Scenario, harvester: Harvester, model: OutageModel | None = None
) -> pd.DataFrame:
    """The rows of `outage.csv`. `model` is the scenario's, if that is already built."""
    input_dbm = np.array(scenario.sweep.input_dbm)
    table = (model or scenario.outage_model()).table(harvester, input_dbm)
    if "source_dbm" not in table and (loss_db := scenario.source_loss_db) is not None:
        table["source_dbm"] = (input_dbm + loss_db).round(6)
    return table


def settling_time_s(scenario: Scenario, harvester: Harvester) -> float | None:
    """The longest settling time over the swept powers at which the harvester delivers anything."""
    if harvester.settling_s is None:
        return None
    swept_dbm = np.linspace(min(scenario.sweep.input_dbm), max(scenario.sweep.input_dbm), 200)
    return float(
        harvester.settling_s(dbm_to_w(swept_dbm) * scenario.outage_model().feed_gain).max()
    )


def harvester_warnings(scenario: Scenario, harvester: Harvester) -> Iterator[str]:
    """Reasons to doubt that the harvester delivers what its curve says."""
    yield from harvester.warnings
    if scenario.harvester.tracking:
        yield "Power tracking is ideal and costs nothing here: these results are an upper bound."
    if scenario.block_s is None:
        return
    share, settle_s = scenario.outage_model().harvest_share, settling_time_s(scenario, harvester)
    if settle_s is None and harvester.kind != "circuit":
        yield (
            "block_s cannot be checked without this harvester's settling time, harvester.settle_s."
        )
    elif settle_s and share * scenario.block_s < SETTLING_TIMES * settle_s:
        yield (
            f"The harvest time of {share * scenario.block_s:.3g} s is too short to assume a steady "
            f"state: the harvester takes up to {settle_s:.3g} s to settle, so outage may not be as "
            f"shown. It takes a block_s of {SETTLING_TIMES * settle_s / share:.2g}."
        )
