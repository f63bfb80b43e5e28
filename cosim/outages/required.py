"""The table of the input powers that target outages need."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from cosim.errors import InputError
from cosim.harvesters.base import Harvester
from cosim.lists import Values, as_values
from cosim.outages.model import EXPOSURES, OutageModel
from cosim.outages.search import OutageSearch

TARGETS = (0.1, 0.01, 0.001)


def checked_targets(targets: Values) -> list[float]:
    """Target outages from the easiest to the hardest."""
    values = as_values("targets", targets)
    if not all(1e-15 <= target <= 0.9 for target in values):
        raise InputError("each target outage must be between 1e-15 and 0.9, such as 0.01 for 1 %")
    return sorted(set(values), reverse=True)


def required_powers(
    model: OutageModel,
    harvester: Harvester,
    searches: Mapping[str, OutageSearch],
    targets: Sequence[float],
) -> pd.DataFrame:
    """By `user` and `target_outage`: the window of input powers, and `EXPOSURES` at its start."""
    rows = [(user, target) for user in searches for target in targets]
    # The hardest target first, since a sampled search can use its scan for the others.
    windows = [searches[user].window_dbm(target) for user, target in rows[::-1]][::-1]
    frame = pd.DataFrame(rows, columns=["user", "target_outage"])
    frame[["input_dbm", "lost_above_dbm"]] = windows
    if not model.is_exact:
        intervals = [searches[user].interval_dbm(target) for user, target in rows]
        frame[["input_dbm_low", "input_dbm_high"]] = intervals
    frame[list(EXPOSURES)] = math.nan
    if len(met := frame.input_dbm.dropna()):
        for name, shares in model.exposure(harvester, met.to_numpy()).items():
            frame.loc[met.index, name] = shares
        # The ends of the harvester's curve are nothing to a user that does not rest on it.
        apart = [user for user in searches if not model.rests_on_harvest(user)]
        frame.loc[frame.user.isin(apart), list(EXPOSURES[1:])] = math.nan
    return frame
