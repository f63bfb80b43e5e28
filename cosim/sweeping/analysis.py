"""A sweep and what it means: powers needed, ranges, floors, simple models and checks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cosim.cache_values import remembered
from cosim.errors import InputError
from cosim.harvesters.base import Harvester, OfPower
from cosim.harvesters.described import ScenarioHarvester
from cosim.outages.doubts import required_warnings
from cosim.outages.model import EXPOSURES, PRECISION, OutageModel, Sampling
from cosim.outages.required import TARGETS, checked_targets, required_powers
from cosim.outages.search import Floor, OutageSearch
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.fading import gains_tables
from cosim.scenarios.model import Scenario, as_scenario
from cosim.sweeping.checks import BLOCKS, DISAGREES, monte_carlo_check
from cosim.sweeping.curves import harvester_for, harvester_warnings, scenario_table, settling_time_s
from cosim.sweeping.simple_models import LogisticFit, deciding_range_dbm, simple_models
from link.brief import brief, brief_html
from link.systems.system import System


@dataclass(frozen=True, kw_only=True)
class SweepAnalysis:
    """All that `cosim sweep` reports of a sweep against power.

    Attributes
    ----------
    scenario : Scenario
        What was computed.
    model : OutageModel
        Its system.
    harvester : ScenarioHarvester
        Its harvester. `harvester.csv` holds that curve, with a circuit's signed `net_w`, and can be
        read back as a table.
    outage : DataFrame
        The table of `cosim.sweep`, as in `outage.csv`.
    required : DataFrame
        As in `required.csv`, a row for each `model` (the harvester's own first, then the simple
        ones), `user` and `target_outage`. It has the least `input_dbm` that meets the target, the
        `lost_above_dbm` past which it is missed again, the `range_m` at which the input has fallen
        to that, the model's `error_db` (negative if it is optimistic), and the shares of blocks as
        in `outage`. A sampled system also has the 95 % interval `input_dbm_low` to
        `input_dbm_high`, and a harvester with a distance the transmit power `source_dbm`.
    searched_to_dbm : float
        The highest input power searched. A NaN in `required` means at no power up to this.
    floors : dict of str to Floor or None
        Each user's outage floor, if it has one.
    simple_models : dict of str to ScenarioHarvester
        The "linear" and "logistic" models of the harvester, where they are simpler than it is.
    logistic_fit : LogisticFit or None
        The RF powers `low_dbm` to `high_dbm` over which the logistic model was fitted, and its
        `rms_error_db`.
    comparison : DataFrame
        As in `comparison.csv`: `model`, `input_dbm` and each user's outage, for the simple models
        too.
    other_access : DataFrame or None
        As `outage`, at equal rates under the other kind of access, for a relay with two users. It
        is written as `orthogonal.csv` or `noma.csv`.
    monte_carlo : DataFrame
        As in `monte_carlo.csv`, a row for each `user` and `input_dbm` checked: `blocks`,
        `failures`, `outage` with its 95 % Clopper–Pearson interval `outage_low` to `outage_high`,
        the `quadrature` (or `estimate`), and whether that `agrees`.
    settle_s : float or None
        The longest settling time over the swept powers, in seconds, where it is known and matters.
    warnings : tuple of str
        Reasons to doubt the results. A notebook shows them, but a script must print them.
    """

    scenario: Scenario
    model: OutageModel
    harvester: ScenarioHarvester
    outage: pd.DataFrame
    required: pd.DataFrame
    searched_to_dbm: float
    floors: dict[str, Floor | None]
    simple_models: dict[str, ScenarioHarvester]
    logistic_fit: LogisticFit | None
    comparison: pd.DataFrame
    other_access: pd.DataFrame | None
    monte_carlo: pd.DataFrame
    settle_s: float | None
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html


@accepts_runner
def analyse_sweep(
    scenario: Scenario | System,
    *,
    harvester: OfPower | None = None,
    targets: Sequence[float] = TARGETS,
    blocks: int = BLOCKS,
    precision: float = PRECISION,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> SweepAnalysis:
    """Return all that `cosim sweep` reports: outage, powers needed, ranges, floors and checks.

    Parameters
    ----------
    scenario : Scenario or System
        What to compute. It may sweep only the power; `analyse_grid` takes other keys.
    harvester : callable, optional
        Any function from RF watts to DC watts, in place of the scenario's `[harvester]`.
    targets : sequence of float
        The outage probabilities for which to find the input power and the range.
    blocks : int
        The number of fading blocks in the Monte Carlo check. 0 leaves it out.
    precision : float
        The relative half-width of each 95 % interval, where outage is sampled.
    seed : int
        The seed of that sampling, and of the check.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    SweepAnalysis

    Notes
    -----
    The powers needed come from root finding, so they do not depend on the sweep's steps. The search
    goes up to 40 dBm or, for a circuit, to where fading leaves the simulated curve in one block in
    a million. It always reaches the top of the sweep. A range under one wavelength is NaN.

    The linear model has the harvester's peak efficiency at every power. The logistic model is a
    least-squares fit in log output over the RF powers that decide outage, which span at least 6 dB.
    For the relay they are the middle 90 % of the failed blocks at each user's powers needed. Blocks
    so weak that they fail 99 % of the time are left out, since the exact output does not matter
    there. For a sampled system they are those of the blocks whose margin is nearest to 1.

    The Monte Carlo checks up to 21 of the powers, and warns if it disagrees at a false-alarm rate
    of 1e-6.

    Examples
    --------
    >>> import cosim
    >>> scenario = cosim.Scenario(harvester={"efficiency": 0.5}, sweep={"input_dbm": -20})
    >>> needs = cosim.analyse_sweep(scenario, targets=[0.01], blocks=0, jobs=1).required
    >>> needs[["user", "input_dbm", "range_m"]].round(1)
       user  input_dbm  range_m
    0   far      -21.8     20.7
    1  near      -25.7     32.1
    """
    scenario, targets = as_scenario(scenario), checked_targets(targets)
    if axes := scenario.sweep.other_axes:
        raise InputError(f"this scenario sweeps {' and '.join(axes)}: use analyse_grid")
    runner = Runner(jobs, cache, progress)
    sampling = Sampling(precision, seed, runner)
    model, built = scenario.build_model(sampling), harvester_for(scenario, harvester, runner)
    given = scenario, model, built, targets, blocks, sampling
    tables = [path.read_bytes() for path in gains_tables(scenario.settings())]
    found = remembered(runner, lambda: _analyse(*given), given, tables)
    runner.report("Computing outage", 3, 3)
    return SweepAnalysis(scenario=scenario, model=model, harvester=built, **found)


def _analyse(
    scenario: Scenario,
    model: OutageModel,
    built: ScenarioHarvester,
    targets: Sequence[float],
    blocks: int,
    sampling: Sampling,
) -> dict[str, Any]:
    """The other fields of `SweepAnalysis`."""
    runner, input_dbm = sampling.runner, np.array(scenario.sweep.input_dbm)
    runner.report("Computing outage", 0, 3)
    outage = scenario_table(scenario, built, model)
    searches = model.searches(built, input_dbm.max())
    own = needs_of(scenario, model, built, targets, searches)
    own.insert(0, "model", built.kind)
    floors = {user: model.floor(built, user, search) for user, search in searches.items()}
    runner.report("Computing outage", 1, 3)
    # Where a user meets no target, the powers that matter are those of the sweep.
    points = [
        (user, dbm)
        for user in model.users
        for dbm in own.input_dbm[own.user == user].dropna().tolist() or [np.median(input_dbm)]
    ]
    simple, fit = simple_models(built, deciding_range_dbm(model, built, points))

    def stand_in(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        needs = needs_of(scenario, model, simple[name], targets)
        curves = model.outage_columns(simple[name], input_dbm)
        return (
            needs.assign(model=name, error_db=needs.input_dbm - own.input_dbm),
            pd.DataFrame({"model": name, "input_dbm": input_dbm, **curves}),
        )

    names = list(simple)
    found = list(map(stand_in, names)) if model.is_exact else runner.map(stand_in, names)
    required = [own.assign(error_db=own.input_dbm * 0), *(needs for needs, _ in found)]
    comparison = [outage.assign(model=built.kind), *(curves for _, curves in found)]
    runner.report("Computing outage", 2, 3)
    check = monte_carlo_check(
        model, built, outage, blocks, np.random.default_rng(sampling.seed), runner
    )
    other = None
    if rival := scenario.rival():
        other = scenario_table(rival.scenario, built, rival.scenario.build_model(sampling))
    return {
        "outage": outage,
        "required": pd.concat(required, ignore_index=True),
        "searched_to_dbm": model.highest_dbm(built, input_dbm.max()),
        "floors": floors,
        "simple_models": simple,
        "logistic_fit": fit,
        "comparison": pd.concat(comparison, ignore_index=True)[
            ["model", "input_dbm", *model.columns]
        ],
        "other_access": other,
        "monte_carlo": check,
        "settle_s": settling_time_s(scenario, built),
        "warnings": (
            *harvester_warnings(scenario, built),
            *model.warnings(built, outage),
            *required_warnings(built, own),
            *[DISAGREES] * bool(len(check) and not check.agrees.all()),
        ),
    }


def needs_of(
    scenario: Scenario,
    model: OutageModel,
    harvester: Harvester,
    targets: Sequence[float],
    searches: Mapping[str, OutageSearch] | None = None,
) -> pd.DataFrame:
    """The rows of `SweepAnalysis.required` for one harvester."""
    searches = searches or model.searches(harvester, max(scenario.sweep.input_dbm))
    frame = required_powers(model, harvester, searches, targets)
    at = list(frame).index(EXPOSURES[0])
    if (loss_db := scenario.source_loss_db) is not None:
        frame.insert(at, "source_dbm", frame.input_dbm + loss_db)
    frame.insert(at, "range_m", scenario.range_m(frame.input_dbm.to_numpy()))
    return frame
