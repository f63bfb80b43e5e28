"""A harvesting relay's outage over a level and an upright plane through its best place."""

import math

import numpy as np
import pandas as pd

from cosim.runner import Runner
from cosim.systems.relay.placement import COORDINATES, HarvestingPlacement


def survey_planes(placement: HarvestingPlacement, runner: Runner, cells: int) -> pd.DataFrame:
    """A level plane at the best height, and an upright one through both chosen places."""
    site, places = placement.site, placement.table[COORDINATES].to_numpy()
    x_m, y_m = (np.linspace(axis.low, axis.high, cells) for axis in site.axes[:2])
    level = np.stack(np.meshgrid(x_m, y_m, places[0, 2]), axis=-1).reshape(-1, 3)
    frames = [placement.survey(level, runner).assign(plane="level")]
    if site.heights_m[0] < site.heights_m[1]:
        origin, ahead = section(placement)
        marks_m = [ahead @ (np.array(p[:2]) - origin) for p in (*site.nodes.values(), *places)]
        along_m = np.linspace(min(marks_m) - 20, max(marks_m) + 20, cells)
        along_m, z_m = map(np.ravel, np.meshgrid(along_m, np.linspace(*site.heights_m, cells)))
        upright = np.column_stack([origin + along_m[:, None] * ahead, z_m])
        frames += [placement.survey(upright, runner).assign(plane="upright", along_m=along_m)]
    return pd.concat(frames, ignore_index=True)


def section(placement: HarvestingPlacement) -> tuple[np.ndarray, np.ndarray]:
    """The source's place on the ground, and the direction from there to the best place."""
    origin = np.array(placement.site.nodes["source"][:2])
    best, far = placement.table[COORDINATES[:2]].to_numpy()[0], placement.site.nodes["far"][:2]
    ahead = (best if math.dist(best, origin) > 1 else np.array(far)) - origin
    angle = math.atan2(ahead[1], ahead[0])
    return origin, np.array([math.cos(angle), math.sin(angle)])
