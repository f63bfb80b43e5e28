"""Outage against input power."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cosim.harvesters.build import ScenarioHarvester, build_harvester
from cosim.harvesters.formulas import Array
from cosim.runner import Progress, Runner
from cosim.scenarios.model import Scenario
from link.relay.outage import USERS, RelayLink, User
from link.units import dbm_to_w, from_db, to_db, w_to_dbm

SETTLING_TIMES = 10
"""A steady state is assumed where the harvest lasts at least this many settling times."""


def outage_at(link: RelayLink, harvester: ScenarioHarvester, user: User, input_dbm: Array) -> Array:
    """One user's outage at each mean input power."""
    harvest = harvester.model.dc_power_w
    return link.outage(user, harvest, dbm_to_w(input_dbm), breaks_w=harvester.breaks_w)


def exposure(link: RelayLink, harvester: ScenarioHarvester, input_dbm: Array) -> dict[str, Array]:
    """The shares of blocks that over-stress the devices, or fall outside the curve's samples."""
    input_w = dbm_to_w(input_dbm)
    overstress, below, above = np.zeros((3, *input_w.shape))
    for index, edge_w in enumerate(harvester.overstress_edges_w()):
        overstress += (-1) ** index * link.received_share("above", edge_w, input_w)
    if harvester.breaks_w.size:
        below = link.received_share("below", harvester.breaks_w[0], input_w)
        above = link.received_share("above", harvester.breaks_w[-1], input_w)
    return {
        "overstress_probability": np.clip(overstress, 0, 1),
        "below_curve_probability": below,
        "above_curve_probability": above,
    }


def outage_columns(
    link: RelayLink, harvester: ScenarioHarvester, input_dbm: Array
) -> dict[str, Array]:
    """`outage_far` and `outage_near`, which are the same where there is one user."""
    own = {user: outage_at(link, harvester, user, input_dbm) for user in link.users}
    return {f"outage_{user}": own.get(user, own["far"]) for user in USERS}


def scenario_table(scenario: Scenario, harvester: ScenarioHarvester) -> pd.DataFrame:
    """The rows of `outage.csv`: outage, the shares of `exposure`, throughput and its efficiency."""
    link, input_dbm = scenario.relay_link(), np.array(scenario.sweep.input_dbm)
    columns = {"input_dbm": input_dbm, **outage_columns(link, harvester, input_dbm)}
    columns |= exposure(link, harvester, input_dbm)
    throughput = link.throughput_bps_hz({user: columns[f"outage_{user}"] for user in USERS})
    # The source sends while the relay harvests, and then for as long as the relay does.
    duty = link.harvest_fraction + link.send_share
    per_input_w = throughput / (duty * dbm_to_w(input_dbm))
    columns |= {"throughput_bps_hz": throughput, "bps_hz_per_input_w": per_input_w}
    if scenario.bandwidth_hz is not None:
        columns["throughput_bps"] = throughput * scenario.bandwidth_hz
    if (loss_db := scenario.source_loss_db) is not None:
        columns["source_dbm"] = (input_dbm + loss_db).round(6)
        if scenario.bandwidth_hz is not None:
            columns["bits_per_source_j"] = per_input_w * scenario.bandwidth_hz / from_db(loss_db)
    return pd.DataFrame(columns)


def settling_time_s(scenario: Scenario, harvester: ScenarioHarvester) -> float | None:
    """The longest settling time over the swept powers at which the harvester delivers anything."""
    if "settle_s" not in harvester.samples:
        return scenario.harvester.settle_s
    delivers = harvester.samples["output_w"] > 0
    if not delivers.any():
        return None
    swept_dbm = np.linspace(min(scenario.sweep.input_dbm), max(scenario.sweep.input_dbm), 200)
    swept_dbm += to_db(scenario.relay_link().feed_gain)
    sample_dbm = w_to_dbm(harvester.breaks_w[delivers])
    return float(np.interp(swept_dbm, sample_dbm, harvester.samples["settle_s"][delivers]).max())


def harvester_warnings(scenario: Scenario, harvester: ScenarioHarvester) -> Iterator[str]:
    """Reasons to doubt that the harvester delivers what its curve says."""
    yield from harvester.warnings
    if scenario.harvester.tracking:
        yield "Power tracking is ideal and costs nothing here: these results are an upper bound."
    if scenario.block_s is None:
        return
    share, settle_s = scenario.relay_link().harvest_share, settling_time_s(scenario, harvester)
    if settle_s is None and scenario.harvester.model != "circuit":
        yield (
            "block_s cannot be checked without this harvester's settling time, harvester.settle_s."
        )
    elif settle_s and share * scenario.block_s < SETTLING_TIMES * settle_s:
        yield (
            f"The harvest time of {share * scenario.block_s:.3g} s is too short to assume a steady "
            f"state: the harvester takes up to {settle_s:.3g} s to settle, so outage may be far "
            f"from what is shown. It takes a block_s of {SETTLING_TIMES * settle_s / share:.2g}."
        )


def sweep(
    scenario: Scenario,
    *,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Both users' outage at each of the scenario's input powers, as in `outage.csv`.

    `analyse_sweep` adds the powers needed, the simple models and a Monte Carlo check.

    Returns
    -------
    DataFrame
        `input_dbm`, `outage_far`, `outage_near`, and the shares of blocks that over-stress a
        circuit's devices or fall outside a sampled curve: `overstress_probability`,
        `below_curve_probability` and `above_curve_probability`. They are 0 where they do not apply.
        Then both users' `throughput_bps_hz`, and its energy efficiency. Any other swept key leads,
        as a column of its own name.
    """
    runner = Runner(jobs, cache, progress)
    if scenario.sweep.other_axes:
        from cosim.outage.grid import analyse_grid

        grid = analyse_grid(scenario, blocks=0, runner=runner)
        table, doubts = grid.outage, grid.warnings
    else:
        harvester = build_harvester(scenario, runner)
        table = scenario_table(scenario, harvester)
        doubts = tuple(harvester_warnings(scenario, harvester))
    for warning in doubts:
        warnings.warn(warning, stacklevel=2)
    return table
