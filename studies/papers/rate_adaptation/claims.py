"""The paper's numbers beside ours."""

import math
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from learning.rates.dataset import RATES, SNR_GRID_DB
from studies.frame.claims import Claim, Interval, incomparable, judged
from studies.frame.report import Table
from studies.papers.rate_adaptation import throughput
from studies.papers.rate_adaptation.classification import CLASS_NAMES
from studies.papers.rate_adaptation.selectors import (
    CALIBRATED,
    CLASSICAL,
    LEARNED,
    NETWORK,
    NO_MARGIN,
    SHIPPED,
    Comparison,
    delta_name,
)

# In per cent. The slides give the outage without a margin both as 2.1 and as 2.0.
_BY_MARGIN = {
    0.0: {"accuracy": 96.2, "mean_accuracy": 92.6, "outage": 2.1, "underselection": 1.7},
    0.03: {"accuracy": 80.0, "mean_accuracy": 68.1, "outage": 0.21, "underselection": 19.8},
    0.13: {"accuracy": 21.6, "mean_accuracy": 4.4, "outage": 0.0, "underselection": 78.4},
}
_BY_CLASS = (98.7, 95.9, 91.9, 94.2, 93.8, 91.8, 94.4, 89.3, 89.7, 99.5)
_PAPER_TEST_SAMPLES = 6150
_RESAMPLINGS = 400


def resampled_interval(score: Callable[[np.ndarray], float], matrices: int) -> Interval:
    """The bootstrap's 95 % interval for a `score` of some rows. A matrix's SNRs go together."""
    draws = np.random.default_rng(0).integers(matrices, size=(_RESAMPLINGS, matrices))
    low, high = np.nanquantile([score(rows) for rows in draws], [0.025, 0.975])
    return float(low), float(high)


def _share(
    claim: str,
    paper: float,
    share: Callable[[np.ndarray], float],
    matrices: int,
    score: str,
    samples: float = _PAPER_TEST_SAMPLES,
    *,
    unfinished: str = "",
    stand_in: str = "",
) -> Claim:
    """Within three standard errors of two tests of `samples`, and at least 5 % of the figure."""
    chance = max(paper / 100, 1 / samples)
    sampling = 300 * math.sqrt(2 * chance * (1 - chance) / samples)
    return judged(
        claim,
        paper=paper,
        measured=100 * share(np.arange(matrices)),
        interval=resampled_interval(lambda rows: 100 * share(rows), matrices),
        unit="%",
        within=float(f"{max(sampling, 0.05 * min(paper, 100 - paper)):.2g}"),
        better="higher" if "accuracy" in score else "lower",
        unfinished=unfinished,
        stand_in=stand_in,
    )


def _unfinished(comparison: Comparison) -> str:
    if (matrices := len(comparison.test)) * len(SNR_GRID_DB) < _PAPER_TEST_SAMPLES:
        return f"The data set is smaller than the paper's: {matrices} matrices test it, not 150."
    return "" if comparison.network_converged else "The network was still improving at the end."


def claims(comparison: Comparison) -> list[Claim]:
    matrices, unfinished, found = len(comparison.test), _unfinished(comparison), []
    for margin, figures in _BY_MARGIN.items():
        for name, paper in figures.items():
            claim = f"Network, Δ = {margin:g}: {name.replace('_', ' ')}"
            share = partial(comparison.score, NETWORK, delta_name(margin), name)
            found.append(_share(claim, paper, share, matrices, name, unfinished=unfinished))

    best, chosen = comparison.test.best_rates(), comparison.choices[NETWORK, NO_MARGIN]

    def accuracy(rate: float, rows: np.ndarray) -> float:
        picks = chosen[rows][best[rows] == rate]
        return float(np.mean(picks == rate)) if picks.size else math.nan

    for rate, name, paper in zip(RATES, CLASS_NAMES, _BY_CLASS, strict=True):
        if samples := _PAPER_TEST_SAMPLES * np.mean(best == rate):
            claim = f"Network, Δ = 0: accuracy where the best rate is {name}"
            share = partial(accuracy, rate)
            found.append(
                _share(claim, paper, share, matrices, "accuracy", samples, unfinished=unfinished)
            )
    found.append(
        incomparable(
            "Network: the Δ that leaves no outage",
            why="It is set by the one worst test sample, which differs from one test to the next.",
            paper=0.13,
            measured=comparison.needed_margins().max(),
        )
    )
    found.append(
        incomparable(
            "Network, Δ = 0.03: throughput, of the genie's",
            why="The paper shows it only as a bar, and calls it near the maximum.",
            unit="%",
            measured=100
            * throughput.totals(throughput.curves(comparison)).of_genie[throughput.WITH_DELTA],
        )
    )
    for setting, delta, name, claim in (
        (NO_MARGIN, 0.0, "accuracy", "no margin: accuracy"),
        (CALIBRATED, 0.03, "accuracy", "calibrated: accuracy"),
        (CALIBRATED, 0.03, "outage", "calibrated: outage"),
    ):
        found.append(
            _share(
                f"Shipped selector, {claim}",
                _BY_MARGIN[delta][name],
                partial(comparison.score, SHIPPED, setting, name),
                matrices,
                name,
                stand_in=f"Our own design, against the paper's network with Δ = {delta:g}.",
            )
        )
    return found


def learning_gain(comparison: Comparison) -> Table:
    """The learned selector less its ablation, on the same test matrices."""

    def gain(margin: str, name: str, rows: np.ndarray) -> float:
        learned, plain = (comparison.score(x, margin, name, rows) for x in (LEARNED, CLASSICAL))
        return 100 * (learned - plain)

    matrices, rows = len(comparison.test), []
    for margin, name in product((NO_MARGIN, CALIBRATED), ("accuracy", "throughput")):
        own = partial(gain, margin, name)
        rows.append((margin, name, own(np.arange(matrices)), *resampled_interval(own, matrices)))
    return Table(
        pd.DataFrame(rows, columns=["margin", "score", "gain_points", "low", "high"]),
        "What the learned correction adds to thresholds on mutual information, in percentage "
        "points, with 95 % intervals",
        dict.fromkeys(("gain_points", "low", "high"), "+.2f"),
    )
