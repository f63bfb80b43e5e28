"""The plain Monte Carlo that checks a sweep, and the reasons to doubt one."""

import math

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from cosim.harvesters.base import Harvester
from cosim.outages.model import NOTABLE_SHARE, OutageModel
from link.outage.estimate import clopper_pearson
from link.units import dbm_to_w

BLOCKS = 200_000
FEWEST_FAILURES = 3
"""A count of fewer says too little to be drawn."""
FALSE_ALARM_RATE = 1e-6
DISAGREES = (
    "The Monte Carlo check disagrees with the outage computed. Do not rely on these results."
)
_MOST_CHECKED_POWERS = 21
_WIDENED = 3.0
"""A 95 % interval three times as wide misses as seldom as the check's own."""


def monte_carlo_check(
    model: OutageModel,
    harvester: Harvester,
    outage: pd.DataFrame,
    blocks: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The rows of `SweepAnalysis.monte_carlo`, at some of the powers in `outage`."""
    rows = outage.iloc[:: math.ceil(len(outage) / _MOST_CHECKED_POWERS)]
    counts = (
        model.count_failures(harvester, dbm_to_w(rows.input_dbm), blocks, rng) if blocks else {}
    )
    frames = []
    for user, failures in counts.items():
        column = model.column(user)
        expected = rows[column].to_numpy()
        lowest, highest = (
            expected + _WIDENED * (np.asarray(rows.get(f"{column}_{end}", expected)) - expected)
            for end in ("low", "high")
        )
        low, high = clopper_pearson(failures, blocks - failures)
        confidence = 1 - FALSE_ALARM_RATE / (len(counts) * len(rows))
        least, most = clopper_pearson(failures, blocks - failures, confidence)
        columns: dict[str, object] = {"user": user, "input_dbm": rows.input_dbm, "blocks": blocks}
        columns |= {"failures": failures, "outage": failures / blocks}
        columns |= {"outage_low": low, "outage_high": high}
        columns["quadrature" if model.is_exact else "estimate"] = expected
        frames.append(pd.DataFrame(columns | {"agrees": (least <= highest) & (lowest <= most)}))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def overstressed_spans_dbm(
    model: OutageModel, harvester: Harvester, low_dbm: float, high_dbm: float
) -> list[tuple[float, float]]:
    """The mean input powers within the bounds at which over-stress passes `NOTABLE_SHARE`."""
    if not harvester.overstress_edges_w().size:
        return []

    def excess(input_dbm: float | np.ndarray) -> np.ndarray:
        shares = model.exposure(harvester, np.atleast_1d(input_dbm))
        return shares["overstress_probability"] - NOTABLE_SHARE

    grid = np.linspace(low_dbm, high_dbm, 121)
    stressed = excess(grid) > 0
    edges = [low_dbm] if stressed[0] else []
    for i in np.flatnonzero(np.diff(stressed)):
        edges.append(brentq(lambda dbm: excess(dbm)[0], grid[i], grid[i + 1], xtol=1e-4))
    edges += [high_dbm] if stressed[-1] else []
    return list(zip(edges[::2], edges[1::2], strict=True))
