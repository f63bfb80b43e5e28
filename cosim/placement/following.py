"""A relay that follows a moving network, no faster than it can fly and clear of every UAV."""

from dataclasses import replace
from functools import partial

import numpy as np

from cosim.placement.airspace import Airspace, Limits
from cosim.placement.bat import Floats
from cosim.placement.methods import BASELINES, Found, Placer
from cosim.placement.positions import Fleet
from cosim.runner import Runner

WORTH_A_TRIP = 1.02
"""The relay leaves the best place within a step's reach only for one this many times as good."""
_DODGES = 512


def closest_approach_m(before_m: Floats, after_m: Floats) -> Floats:
    """The least length of offsets (..., 3) that change steadily from `before_m` to `after_m`."""
    change = after_m - before_m
    when = -np.sum(before_m * change, axis=-1) / np.maximum(np.sum(change**2, axis=-1), 1e-300)
    return np.linalg.norm(before_m + np.clip(when, 0, 1)[..., None] * change, axis=-1)


def _fly(step: Airspace, before_m: Floats, goal_m: Floats, rng: np.random.Generator) -> Floats:
    """The point nearest `goal_m` of those that a straight, safe flight reaches; else the safest."""
    start = step.start_m
    lower, upper = np.minimum(step.lower_m, start), np.maximum(step.upper_m, start)
    moves = rng.standard_normal((_DODGES, 3)) * step.reach_m
    moves = np.clip(np.vstack([goal_m, start, start + moves]), lower, upper) - start
    moves *= (step.reach_m / np.maximum(np.linalg.norm(moves, axis=1), step.reach_m))[:, None]
    ends = start + moves
    clearance_m = closest_approach_m(start - before_m, ends[:, None] - step.uavs_m).min(axis=1)
    if not np.any(safe := clearance_m >= step.separation_m):
        at_end_m = np.linalg.norm(ends[:, None] - step.uavs_m, axis=2).min(axis=1)
        return ends[np.lexsort([at_end_m, clearance_m.round(3)])[-1]]
    return ends[safe][np.linalg.norm(ends[safe] - goal_m, axis=1).argmin()]


def _find(placer: Placer, seed: int, task: tuple[int, Airspace]) -> Found:
    return placer.find(task[1], np.random.default_rng([seed, task[0]]))


def _choose(placer: Placer, step: Airspace, anywhere: Found, rng: np.random.Generator) -> Found:
    """Where to head: for the best place of all, or for one within reach that is nearly as good."""
    goal = step.start_m if anywhere.position_m is None else anywhere.position_m
    if placer.method in BASELINES or np.linalg.norm(goal - step.start_m) <= step.reach_m:
        return Found(goal, anywhere.values_bps)
    reachable = placer.find(step, rng)
    if reachable.position_m is not None:
        pair = np.array([reachable.position_m, goal])
        if placer.method == "grnn-offline":
            reachable_bps, anywhere_bps = placer.link.total_bps(step.uavs_m, pair)
        else:
            reachable_bps, anywhere_bps = (
                reachable.values_bps.max(),
                anywhere.values_bps.max(initial=0),
            )
        goal = pair[int(anywhere_bps > WORTH_A_TRIP * reachable_bps)]
    return Found(goal, np.concatenate([anywhere.values_bps, reachable.values_bps]))


def follow(fleet: Fleet, placer: Placer, limits: Limits, seed: int, runner: Runner) -> list[Found]:
    """The relay at each of the fleet's times. It knows where the UAVs will be one step ahead."""
    spaces = [replace(limits.airspace(uavs), reach_m=np.inf) for uavs in fleet.positions_m]
    start = Found(spaces[0].start_m, np.empty(0))
    if placer.method == "fixed":
        return [start] * len(spaces)
    tasks = list(enumerate(spaces))
    best = runner.map(partial(_find, placer, seed), tasks, "Finding each step's best place")
    track = [best[0] if limits.start_m is None else start]
    if (here := track[0].position_m) is None:
        return track
    rng = np.random.default_rng(seed)
    for (index, space), goal in zip(tasks[1:], best[1:], strict=True):
        runner.report("Flying", index + 1, len(tasks))
        seconds = fleet.times_s[index] - fleet.times_s[index - 1]
        step = replace(space, start_m=here, reach_m=limits.speed_m_s * seconds)
        chosen = _choose(placer, step, goal, rng)
        assert chosen.position_m is not None
        here = _fly(step, fleet.positions_m[index - 1], chosen.position_m, rng)
        track.append(Found(here, chosen.values_bps))
    return track
