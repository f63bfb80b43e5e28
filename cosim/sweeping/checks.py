"""The plain Monte Carlo that checks a sweep, and the reasons to doubt one."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from cosim.cache_values import remembered
from cosim.harvesters.base import Harvester
from cosim.outages.model import NOTABLE_SHARE, OutageModel
from cosim.runner import Runner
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


def _failures(
    model: OutageModel,
    harvester: Harvester,
    input_w: np.ndarray,
    blocks: int,
    rng: np.random.Generator,
    runner: Runner | None,
) -> Mapping[str, np.ndarray]:
    """`model.count_failures`, from the cache if it is there. `rng` moves on either way."""

    def count() -> tuple[dict[str, np.ndarray], Mapping[str, Any]]:
        return dict(model.count_failures(harvester, input_w, blocks, rng)), rng.bit_generator.state

    given = model, harvester, np.asarray(input_w), blocks, rng.bit_generator.state
    counts, rng.bit_generator.state = remembered(runner, count, *given)
    return counts


def monte_carlo_check(
    model: OutageModel,
    harvester: Harvester,
    outage: pd.DataFrame,
    blocks: int,
    rng: np.random.Generator,
    runner: Runner | None = None,
) -> pd.DataFrame:
    """The rows of `SweepAnalysis.monte_carlo`, at some of the powers in `outage`."""
    rows = outage.iloc[:: math.ceil(len(outage) / _MOST_CHECKED_POWERS)]
    input_w = dbm_to_w(rows.input_dbm)
    counts = _failures(model, harvester, input_w, blocks, rng, runner) if blocks else {}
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
        edges.append(
            scipy.optimize.brentq(lambda dbm: excess(dbm)[0], grid[i], grid[i + 1], xtol=1e-4)
        )
    edges += [high_dbm] if stressed[-1] else []
    return list(zip(edges[::2], edges[1::2], strict=True))
