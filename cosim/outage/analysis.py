"""A sweep and what it means: powers needed, ranges, floors, simple models and checks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from cosim.errors import InputError
from cosim.harvesters.build import ScenarioHarvester, build_harvester
from cosim.outage.curves import (
    exposure,
    harvester_warnings,
    outage_columns,
    scenario_table,
    settling_time_s,
)
from cosim.outage.simple_models import LogisticFit, deciding_range_dbm, simple_models
from cosim.outage.targets import Floor, OutageSearch
from cosim.runner import Progress, Runner
from cosim.scenarios.model import Scenario
from link.budget import free_space_range_m
from link.relay.monte_carlo import simulate_outage
from link.relay.outage import RelayLink, User
from link.units import dbm_to_w, w_to_dbm

TARGETS = (0.1, 0.01, 0.001)
BLOCKS = 200_000
NOTABLE_SHARE = 0.01
"""Over-stress or extrapolation in more than this share of blocks is pointed out."""
FALSE_ALARM_RATE = 1e-6
DISAGREES = "The Monte Carlo check disagrees with the quadrature. Do not rely on these results."
_MOST_CHECKED_POWERS = 21


@dataclass(frozen=True, kw_only=True)
class SweepAnalysis:
    scenario: Scenario
    harvester: ScenarioHarvester
    outage: pd.DataFrame
    """As `sweep` returns it."""
    required: pd.DataFrame
    """By `model`, `user` and `target_outage`: the least `input_dbm` that meets the target, the
    `lost_above_dbm` past which it is missed again, the free-space `range_m`, the model's `error_db`
    (negative if it promises too much), and the shares of blocks as in `outage`."""
    searched_to_dbm: float
    """A NaN in `required` means not at any power up to this."""
    floors: dict[User, Floor | None]
    simple_models: dict[str, ScenarioHarvester]
    logistic_fit: LogisticFit | None
    comparison: pd.DataFrame
    """`model`, `input_dbm`, `outage_far` and `outage_near`, for the simple models too."""
    other_access: pd.DataFrame | None
    """As `outage`, at equal rates under orthogonal access, or under NOMA if that is the other.
    None for a single user."""
    monte_carlo: pd.DataFrame
    """By `user` and `input_dbm`: `blocks`, `failures`, `outage`, its 95 % interval `outage_low` to
    `outage_high`, the `quadrature` and whether that `agrees`."""
    settle_s: float | None
    """The longest settling time over the swept powers, where it is known and matters."""
    warnings: tuple[str, ...]


def checked_targets(targets: Sequence[float]) -> list[float]:
    """Target outages from the easiest to the hardest."""
    if not (len(targets) and all(1e-15 <= target <= 0.9 for target in targets)):
        raise InputError("each target outage must be between 1e-15 and 0.9, such as 0.01 for 1 %")
    return sorted(set(map(float, targets)), reverse=True)


def analyse_sweep(
    scenario: Scenario,
    *,
    targets: Sequence[float] = TARGETS,
    blocks: int = BLOCKS,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> SweepAnalysis:
    """All that `cosim sweep` reports. `blocks` is the Monte Carlo's size; 0 leaves it out."""
    targets = checked_targets(targets)
    if axes := scenario.sweep.other_axes:
        raise InputError(f"this scenario sweeps {' and '.join(axes)}: use analyse_grid")
    runner = Runner(jobs, cache, progress)
    link, input_dbm = scenario.relay_link(), np.array(scenario.sweep.input_dbm)
    harvester = build_harvester(scenario, runner)

    runner.report("Computing outage", 0, 3)
    outage = scenario_table(scenario, harvester)
    searches = {user: OutageSearch(link, harvester, user, input_dbm.max()) for user in link.users}
    own = required_powers(scenario, scenario.harvester.model, searches, targets)
    runner.report("Computing outage", 1, 3)
    # Where a user meets no target, the powers that matter are those of the sweep.
    points = [
        (user, dbm)
        for user in link.users
        for dbm in own.input_dbm[own.user == user].dropna().tolist() or [np.median(input_dbm)]
    ]
    models, fit = simple_models(harvester, deciding_range_dbm(link, harvester, points))
    required = [own.assign(error_db=own.input_dbm * 0)]
    comparison = [outage.iloc[:, :3].assign(model=scenario.harvester.model)]
    for name, model in models.items():
        theirs = {user: OutageSearch(link, model, user, input_dbm.max()) for user in link.users}
        needs = required_powers(scenario, name, theirs, targets)
        required.append(needs.assign(error_db=needs.input_dbm - own.input_dbm))
        curves = outage_columns(link, model, input_dbm)
        comparison.append(pd.DataFrame({"model": name, "input_dbm": input_dbm, **curves}))
    runner.report("Computing outage", 2, 3)
    check = monte_carlo_check(link, harvester, outage, blocks, np.random.default_rng(seed))
    runner.report("Computing outage", 3, 3)

    other = {"noma": "orthogonal", "orthogonal": "noma"}.get(scenario.access)
    other_scenario = scenario.with_overrides({"access": other}) if other else None
    return SweepAnalysis(
        scenario=scenario,
        harvester=harvester,
        outage=outage,
        required=pd.concat(required, ignore_index=True),
        searched_to_dbm=searches["far"].highest_dbm,
        floors={user: search.floor() for user, search in searches.items()},
        simple_models=models,
        logistic_fit=fit,
        comparison=pd.concat(comparison, ignore_index=True)[["model", *outage.columns[:3]]],
        other_access=scenario_table(other_scenario, harvester) if other_scenario else None,
        monte_carlo=check,
        settle_s=settling_time_s(scenario, harvester),
        warnings=tuple(sweep_warnings(scenario, harvester, own, check)),
    )


def required_powers(
    scenario: Scenario, model: str, searches: Mapping[User, OutageSearch], targets: Sequence[float]
) -> pd.DataFrame:
    """The rows of `SweepAnalysis.required` for one harvester."""
    frame = pd.DataFrame(
        [(model, u, t, *search.window_dbm(t)) for u, search in searches.items() for t in targets],
        columns=["model", "user", "target_outage", "input_dbm", "lost_above_dbm"],
    )
    frame["range_m"] = free_space_range_m(
        dbm_to_w(scenario.source.eirp_dbm),
        dbm_to_w(frame.input_dbm),
        frequency_hz=scenario.frequency_hz,
        gain_dbi=scenario.relay.antenna_gain_dbi,
    )
    if (loss_db := scenario.source_loss_db) is not None:
        frame["source_dbm"] = frame.input_dbm + loss_db
    met = frame.input_dbm.dropna()
    shares = exposure(searches["far"].link, searches["far"].harvester, met.to_numpy())
    return frame.join(pd.DataFrame(shares, index=met.index))


def overstressed_spans_dbm(
    link: RelayLink, harvester: ScenarioHarvester, low_dbm: float, high_dbm: float
) -> list[tuple[float, float]]:
    """The mean input powers within the bounds at which over-stress passes `NOTABLE_SHARE`."""

    def excess(input_dbm: float | np.ndarray) -> np.ndarray:
        shares = exposure(link, harvester, np.atleast_1d(input_dbm))
        return shares["overstress_probability"] - NOTABLE_SHARE

    grid = np.linspace(low_dbm, high_dbm, 121)
    stressed = excess(grid) > 0
    edges = [low_dbm] if stressed[0] else []
    for i in np.flatnonzero(np.diff(stressed)):
        edges.append(brentq(lambda dbm: excess(dbm)[0], grid[i], grid[i + 1], xtol=1e-4))
    edges += [high_dbm] if stressed[-1] else []
    return list(zip(edges[::2], edges[1::2], strict=True))


def monte_carlo_check(
    link: RelayLink,
    harvester: ScenarioHarvester,
    outage: pd.DataFrame,
    blocks: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The rows of `SweepAnalysis.monte_carlo`, at some of the powers in `outage`."""
    if blocks == 0:
        return pd.DataFrame()
    rows = outage.iloc[:: math.ceil(len(outage) / _MOST_CHECKED_POWERS)]
    input_w = dbm_to_w(rows.input_dbm)
    frames = []
    counts = simulate_outage(link, harvester.model.dc_power_w, input_w, blocks=blocks, rng=rng)
    for user, count in counts.items():
        expected = rows[f"outage_{user}"].to_numpy()
        low, high = count.interval()
        least, most = count.interval(1 - FALSE_ALARM_RATE / (len(counts) * len(rows)))
        columns: dict[str, object] = {"user": user, "input_dbm": rows.input_dbm, "blocks": blocks}
        columns |= {"failures": count.failures, "outage": count.outage}
        columns |= {"outage_low": low, "outage_high": high, "quadrature": expected}
        frames.append(pd.DataFrame(columns | {"agrees": (least <= expected) & (expected <= most)}))
    return pd.concat(frames, ignore_index=True)


def sweep_warnings(
    scenario: Scenario, harvester: ScenarioHarvester, required: pd.DataFrame, check: pd.DataFrame
) -> Iterator[str]:
    """Reasons to doubt the powers in `required`."""
    yield from harvester_warnings(scenario, harvester)
    if (share := required.overstress_probability.max()) > NOTABLE_SHARE:
        yield (
            f"At a power that a target needs, devices are over-stressed in {100 * share:.3g} % of "
            "blocks. The simulation does not model their damage."
        )
    # What counts is the share against the target: rare fades are what outage is made of.
    for side, index, rule in (("below", 0, "the square law"), ("above", -1, "a constant output")):
        share = required[f"{side}_curve_probability"]
        if (share > (0.1 * required.target_outage if side == "below" else NOTABLE_SHARE)).any():
            yield (
                f"The powers needed rest partly on extrapolation: up to {100 * share.max():.3g} % "
                f"of blocks fall {side} the curve's end at "
                f"{w_to_dbm(harvester.breaks_w[index]):.1f} dBm, where {rule} is assumed."
            )
    if len(check) and not check.agrees.all():
        yield DISAGREES
