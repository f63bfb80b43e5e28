"""`cosim.sweep`: a scenario's outage at each of its swept values."""

import pandas as pd

from cosim.harvesters.base import OfPower
from cosim.outages.doubts import warn
from cosim.outages.model import PRECISION
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.model import Scenario, as_scenario
from cosim.sweeping.curves import harvester_for, harvester_warnings, scenario_table
from cosim.sweeping.grid import analyse_grid
from link.systems.system import System


@accepts_runner
def sweep(
    scenario: Scenario | System,
    *,
    harvester: OfPower | None = None,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Each user's outage at each of the scenario's input powers, as in `outage.csv`.

    `analyse_sweep` adds the powers needed, the simple models and a Monte Carlo check.

    Parameters
    ----------
    scenario : Scenario or System
        A system alone takes the default scenario's harvester and powers.
    harvester : callable, optional
        Any function from RF watts to DC watts, in place of the scenario's `[harvester]`.
    precision, seed
        For a system that is sampled: the relative half-width of each 95 % interval, and the seed.
    jobs, cache, progress
        As for `harvest`.

    Returns
    -------
    DataFrame
        `input_dbm` and `outage_NAME` for each user, with `_low` and `_high` if it is sampled. Then
        the shares of blocks that over-stress a circuit's devices or fall outside a sampled curve:
        `overstress_probability`, `below_curve_probability` and `above_curve_probability`, which are
        0 where they do not apply. Then the system's own columns, such as `throughput_bps_hz`. Any
        other swept key leads, as a column of its own name.
    """
    scenario, runner = as_scenario(scenario), Runner(jobs, cache, progress)
    if scenario.sweep.other_axes:
        grid = analyse_grid(
            scenario,
            harvester=harvester,
            blocks=0,
            precision=precision,
            seed=seed,
            **runner.keywords,
        )
        table, doubts = grid.outage, grid.warnings
    else:
        model = scenario.outage_model(precision=precision, seed=seed, runner=runner)
        built = harvester_for(scenario, harvester, runner)
        table = scenario_table(scenario, built, model)
        doubts = (*harvester_warnings(scenario, built), *model.warnings(built, table))
    warn(doubts)
    return table
