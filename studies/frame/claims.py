"""The ledger of a paper's claims: each of its numbers beside ours, judged by a stated rule."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import t as student

from studies.frame.report import Table
from studies.frame.run import Run

Verdict = Literal["reproduced", "exceeded", "not reproduced", "inconclusive", "not comparable"]
Better = Literal["higher", "lower", "neither"]
Interval = tuple[float, float]
LEDGER_CAPTION = "The paper's claims, as in claims.csv"
INTERVAL_COLUMNS = ["measured_low", "measured_high"]
SHOWN_COLUMNS = ["claim", "paper", "measured", *INTERVAL_COLUMNS, "unit", "verdict", "note"]


@dataclass(frozen=True)
class Claim:
    """A row of `claims.csv`. Make one with `judged`, `positive` or `incomparable`."""

    claim: str
    paper: float
    measured: float
    unit: str
    verdict: Verdict
    note: str
    measured_low: float
    measured_high: float
    """The ends of a 95 % interval. Both are `measured` where nothing is drawn at random."""


def mean_interval(values: ArrayLike) -> Interval:
    """Student's 95 % interval for the mean of independent values. One value bounds nothing."""
    values = np.asarray(values, float)
    if values.size < 2:
        return -math.inf, math.inf
    reach = student.ppf(0.975, values.size - 1) * values.std(ddof=1) / math.sqrt(values.size)
    return float(values.mean() - reach), float(values.mean() + reach)


def _evidence(
    paper: float, measured: float, interval: Interval, within: float, better: Better
) -> tuple[Verdict, str]:
    """What the numbers alone say, and why if they say nothing."""
    low, high = interval
    if np.isnan([measured, low, high]).any():
        return "inconclusive", "It could not be measured in every trial."
    is_above, is_below = low - paper > within, paper - high > within
    if is_above or is_below:
        is_better = better == ("higher" if is_above else "lower")
        return ("exceeded" if is_better else "not reproduced"), ""

    def holds(value: float) -> bool:
        return abs(value - paper) <= within or better == ("higher" if value > paper else "lower")

    if (holds(low) and holds(high)) or (holds(measured) and high - low <= 2 * within):
        return "reproduced", ""
    return "inconclusive", "The interval has values that meet the claim, and values that do not."


def _weighed(verdict: Verdict, why: str, unfinished: str, stand_in: str) -> tuple[Verdict, str]:
    """What the numbers say, given how they were come by."""
    if unfinished:
        verdict, why = "inconclusive", unfinished
    elif stand_in and verdict == "not reproduced":
        verdict = "not comparable"
    return verdict, f"{why} {stand_in}".strip()


def judged(
    claim: str,
    *,
    paper: float,
    measured: float,
    unit: str,
    within: float,
    better: Better,
    interval: Interval | None = None,
    unfinished: str = "",
    stand_in: str = "",
    note: str = "",
) -> Claim:
    """A claim that is tested. Only an interval that excludes the paper's number can refute it.

    Parameters
    ----------
    within, better
        The claim holds within this of `paper`, and anywhere on the better side.
    interval
        95 % for `measured`. Leave it out only if nothing is drawn at random.
    unfinished
        Why the method may not have reached its best, as when its training was cut short. The
        claim is then inconclusive, whichever way the numbers fall.
    stand_in
        What in the setting is ours and not the paper's. A miss is then not comparable.
    """
    interval = interval or (measured, measured)
    verdict, why = _weighed(
        *_evidence(paper, measured, interval, within, better), unfinished, stand_in
    )
    rule = (
        f"Rule: reproduced within {within:g} {unit.replace('%', 'percentage points', 1)}".rstrip()
    )
    rule += "." if better == "neither" else f", exceeded if {better}."
    note = " ".join(filter(None, [why, note, rule]))
    return Claim(claim, paper, measured, unit, verdict, note, *interval)


def positive(
    claim: str,
    *,
    measured: float,
    interval: Interval,
    unit: str,
    unfinished: str = "",
    stand_in: str = "",
    note: str = "",
) -> Claim:
    """A claim of some gain, with no number. The arguments are those of `judged`."""
    verdict, why = _evidence(0, measured, interval, 0, "higher")
    verdict = "reproduced" if verdict == "exceeded" else verdict
    verdict, why = _weighed(verdict, why, unfinished, stand_in)
    rule = "The source gives no number. Rule: reproduced if the whole interval is above 0."
    note = " ".join(filter(None, [why, note, rule]))
    return Claim(claim, math.nan, measured, unit, verdict, note, *interval)


def incomparable(
    claim: str,
    *,
    why: str,
    unit: str = "",
    paper: float = math.nan,
    measured: float = math.nan,
    interval: Interval = (math.nan, math.nan),
) -> Claim:
    """A claim that the paper does not define well enough to test."""
    return Claim(claim, paper, measured, unit, "not comparable", why, *interval)


def add_ledger(run: Run, claims: Sequence[Claim]) -> Table:
    """Write `claims.csv`, print the verdicts, and return the table for the report."""
    frame = pd.DataFrame([asdict(claim) for claim in claims])
    run.csv("claims.csv", frame)
    run.summary.append(Table(frame.drop(columns=["note", *INTERVAL_COLUMNS])))
    return Table(shown(frame), LEDGER_CAPTION)


def shown(claims: pd.DataFrame) -> pd.DataFrame:
    """The columns for a reader: with the intervals beside the measurements, if there are any."""
    has_intervals = (claims.measured_high > claims.measured_low).any()
    return claims[[name for name in SHOWN_COLUMNS if has_intervals or name not in INTERVAL_COLUMNS]]
