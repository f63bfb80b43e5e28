"""Moving networks: the optimised relay beside one that roams, one that stays, and the centroid."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cosim.placement.airspace import Limits
from cosim.placement.analysis import AXES, Placement, analyse_placement, score_track
from cosim.placement.positions import Fleet
from link.network.embedded import EmbeddedNetwork
from link.network.mobility import gauss_markov, random_waypoint
from studies.frame.figures import new_figure
from studies.frame.report import Block, Table
from studies.frame.run import Run
from studies.papers.placement.plan import HEIGHT_M, SIDE_M, UAVS, Plan
from studies.placement.report import FORMATS, overall, pictures

PAPER_MOBILITY = "random waypoint, 2-D"
_MOBILITIES: dict[str, tuple[Callable[..., np.ndarray], float]] = {
    PAPER_MOBILITY: (random_waypoint, 0),
    "Gauss-Markov, 3-D": (gauss_markov, 200),
}
"""Each with the depth of its airspace in metres."""
OPTIMISED, UNOPTIMISED = "grnn-bat", "roaming"


@dataclass(frozen=True, eq=False)
class Missions:
    means: pd.DataFrame
    """By mobility, side and method."""
    each: pd.DataFrame
    """By mission and method, in the paper's scene."""
    shown: dict[str, Placement]
    """The first mission in the paper's scene, by method."""

    def paper_scene(self) -> pd.DataFrame:
        return self.means.query("mobility == @PAPER_MOBILITY").set_index(["side_m", "method"])


def _fly(plan: Plan, seed: int, case: tuple[str, float, int]) -> dict[str, Placement]:
    """The roaming relay moves as the mission's UAVs do. The fixed one is placed once."""
    mobility, side_m, number = case
    move, depth_m = _MOBILITIES[mobility]
    tracks = move(
        UAVS + 1,
        plan.steps,
        rng=np.random.default_rng([seed, number]),
        step_s=plan.step_s,
        low_m=(0, 0, HEIGHT_M),
        high_m=(side_m, side_m, HEIGHT_M + depth_m),
    )
    fleet, limits = Fleet.from_array(tracks[:, 1:], plan.step_s), Limits()
    analyse = partial(analyse_placement, fleet, seed=seed, jobs=1)
    relays = {method: analyse(method=method) for method in (OPTIMISED, "centroid")}
    first = relays[OPTIMISED].table[AXES].iloc[0].tolist()
    relays["fixed"] = analyse(method="fixed", limits=Limits(start_m=first))
    return relays | {UNOPTIMISED: score_track(fleet, tracks[:, 0], EmbeddedNetwork(), limits)}


def fly(run: Run, plan: Plan, seed: int) -> Missions:
    cases = [
        (mobility, side_m, number)
        for mobility, side_m, number in itertools.product(
            _MOBILITIES, plan.sides_m, range(plan.missions)
        )
        if mobility == PAPER_MOBILITY or side_m == SIDE_M
    ]
    flown = dict(
        zip(cases, run.runner.map(partial(_fly, plan, seed), cases, "Missions"), strict=True)
    )
    rows = pd.concat(
        placed.table.assign(mobility=mobility, side_m=side_m, method=method, mission=number)
        for (mobility, side_m, number), relays in flown.items()
        for method, placed in relays.items()
    )

    def means(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
        return pd.DataFrame(
            dict(zip(keys, case, strict=True)) | overall(own)
            for case, own in rows.groupby(list(keys), sort=False)
        )

    scene = rows[(rows.mobility == PAPER_MOBILITY) & (rows.side_m == SIDE_M)]
    each = means(scene, "mission", "method")
    return Missions(
        means(rows, "mobility", "side_m", "method"), each, flown[PAPER_MOBILITY, SIDE_M, 0]
    )


def present(run: Run, plan: Plan, missions: Missions) -> list[Block]:
    run.csv("missions.csv", missions.means)
    figure, (axes,) = new_figure()
    for index, (method, rows) in enumerate(missions.paper_scene().groupby("method", sort=False)):
        sides_m = rows.index.get_level_values("side_m")
        colour = "C1" if index == 0 else f"C{index + 2}"
        axes.plot(
            sides_m, rows.throughput_bps / 1e6, "o-", color=colour, label=method, clip_on=False
        )
    axes.set(xlabel="Side of the square (m)", ylabel="Mean throughput (Mbit/s)", ylim=(0, None))
    axes.legend()
    return [
        f"{UAVS} UAVs send 500 kbit/s each for {(plan.steps - 1) * plan.step_s:g} s; missions for "
        f"each row: {plan.missions}. Without optimisation the paper's relay moves at random like "
        "the others: that is the roaming one. The fixed one stays at the first best place. "
        f"The first two figures show the first mission in a {SIDE_M:g} m square.",
        *pictures(run, missions.shown),
        run.figure("missions", figure, "What placement gains depends on the area."),
        Table(missions.means, "Means over all missions", FORMATS),
    ]
