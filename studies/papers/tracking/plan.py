"""The conditions of the study, and how much it draws."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import t as student

from link.prediction.clarke import Clarke

STEPS_PER_S = 14_000
"""The paper's rate of OFDM symbols: 4 MS/s over 256 + 30 samples."""
FADING = Clarke(100 / STEPS_PER_S)
CAPACITY_FADING = Clarke(60 / STEPS_PER_S)
SETUPS = {"1×1": (1, 1), "1×2": (2, 1), "2×1": (1, 2), "2×2": (2, 2)}
"""By transmit × receive antennas, the shape (rx, tx)."""
SETTLING_STEPS = 500
PAPER = "paper's network"
INFORMED = "informed Wiener"
PERFECT = "perfect"


@dataclass(frozen=True, kw_only=True)
class Plan:
    seeds: int
    updates: int
    """In the first round of training. Each further round doubles the total."""
    most_rounds: int
    kernel_examples: int
    snr_db: tuple[float, ...]
    trials: int
    """Channel matrices at each SNR, for each seed."""
    steps: int
    frame_steps: int
    pilot_spacings: tuple[int, ...]
    dopplers: tuple[float, ...]


FULL = Plan(
    seeds=3,
    updates=400,
    most_rounds=5,
    kernel_examples=2000,
    snr_db=tuple(range(-10, 11, 2)),
    trials=6,
    steps=2200,
    frame_steps=6400,
    pilot_spacings=(2, 4, 10, 20),
    dopplers=(0.002, 0.00715, 0.02, 0.04, 0.07),
)
QUICK = Plan(
    seeds=3,
    updates=12,
    most_rounds=1,
    kernel_examples=200,
    snr_db=(-10, 2, 6, 10),
    trials=2,
    steps=700,
    frame_steps=600,
    pilot_spacings=(2, 10),
    dopplers=(0.002, 0.07),
)


def over_seeds(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    """The mean of `column` over `seed` for each set of the other columns, with a 95 % interval."""
    keys = [name for name in frame if name not in (column, "seed")]
    groups = frame.groupby(keys, sort=False)[column]
    mean = groups.mean(skipna=False)
    reach = student.ppf(0.975, np.maximum(groups.count() - 1, 1)) * groups.sem()
    parts = {column: mean, f"{column}_low": mean - reach, f"{column}_high": mean + reach}
    return pd.DataFrame(parts).reset_index()
