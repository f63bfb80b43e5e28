"""`cosim.sweep`: a scenario's outage at each of its swept values."""

from __future__ import annotations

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
    """Return each user's outage at each of a scenario's swept values, as in `outage.csv`.

    `analyse_sweep` adds the powers needed, the ranges, the simple models and a Monte Carlo check.

    Parameters
    ----------
    scenario : Scenario or System
        What to compute. A system alone takes the default scenario's harvester and powers.
    harvester : callable, optional
        Any function from RF watts to DC watts, in place of the scenario's `[harvester]`.
    precision : float
        The relative half-width of each 95 % interval, where outage is sampled.
    seed : int
        The seed of that sampling.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        A row for each combination of the swept values, with these columns:

        - Each swept key other than the power, under its own name, and `input_dbm`.
        - `outage_NAME` for each user, with `outage_NAME_low` and `outage_NAME_high` if it is
          sampled.
        - `overstress_probability`, `below_curve_probability` and `above_curve_probability`: the
          shares of blocks that over-stress a device or fall outside a simulated or measured curve.
          They are for the hardest-driven rectifier, and 0 where they do not apply.
        - The system's own columns, which its page of scenario keys lists.

    Examples
    --------
    >>> import cosim
    >>> scenario = cosim.Scenario(harvester={"efficiency": 0.5}, sweep={"input_dbm": [-24, -20]})
    >>> table = cosim.sweep(scenario, jobs=1)
    >>> table.filter(like="outage_").max(axis="columns").round(4).tolist()  # The worst user's.
    [0.1029, 0.0009]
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
