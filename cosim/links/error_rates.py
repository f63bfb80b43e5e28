"""A link's bit error rate at each point of its sweep."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from cosim.links.keys import LinkFile, Setup, StopSection
from cosim.links.reading import read_link
from cosim.runner import Progress, Runner, accepts_runner
from cosim.scenarios.reading import Overrides
from link.simulation.counts import ErrorRate
from link.simulation.monte_carlo import Link, simulate

COLUMNS = ["ebn0_db", "bits", "errors", "ber", "ber_low", "ber_high", "ber_theory", "user"]
FALSE_ALARM_RATE = 1e-6


@dataclass(frozen=True)
class BerAnalysis:
    keys: LinkFile
    setup: Setup
    rates: pd.DataFrame
    """As `ber` returns it."""
    warnings: tuple[str, ...]


@accepts_runner
def ber(
    link: LinkFile | str | os.PathLike[str] | None = None,
    overrides: Overrides = (),
    *,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Measure a link's bit error rate at each point of its sweep, as `cosim ber` does.

    A point's result depends on the link, on its own value and on `seed`, and not on the other
    points. Memory does not grow with the number of bits: the peak resident size of ``cosim ber
    --modulation 16qam --ebn0-db 10 --jobs 2`` was 262 MB for 1e6 bits, and 266 MB for 1e10.

    Parameters
    ----------
    link : str, path-like or LinkFile, optional
        A link file, or a scenario file, which stands for its relay. By default the link is QPSK
        over AWGN.
    overrides : mapping or sequence of str, optional
        Changes to its keys, as ``{"modulation": "64qam"}`` or ``["stop.bits=1e6"]``.
    seed : int, default 0
        The seed of the data, channels and noise.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    pandas.DataFrame
        The table of ``ber.csv``, with a row for each point and user:

        - `ebn0_db`, `bits`, `errors`, `ber`: the point and its count.
        - `ber_low`, `ber_high`: the confidence interval, from `link.ErrorRate.interval`. With no
          error seen, `ber_high` is the result.
        - `ber_theory`: the exact rate, or NaN where none is known.
        - `user`: "all", or under NOMA each user's name, with "-orthogonal" added for its baseline.
        - `trials`, `failed_trials`: the independent runs of symbols or frames, and those with an
          error.
        - `stopped`: what ended the count, which is "precision", "max_bits" or "bits".
        - `input_dbm` for the relay, `ebn0_with_overhead_db` for OFDM, and `equaliser` and
          `ber_awgn` (the rate without echoes) for an equalised link.

    Notes
    -----
    The cache holds a relay's harvester curve. It holds the counts only on a cluster.

    Examples
    --------
    >>> import cosim
    >>> rates = cosim.ber(overrides={"ebn0_db": [0, 4], "bits": 1e4}, jobs=1)
    >>> rates.ber_theory.round(4).tolist()
    [0.0786, 0.0125]
    """
    keys = (
        link.with_overrides(overrides) if isinstance(link, LinkFile) else read_link(link, overrides)
    )
    return analyse_ber(keys, Runner(jobs, cache, progress), seed).rates


def point_rng(seed: int, point: float) -> np.random.Generator:
    """Draws that depend on the point's value, and not on which other points are swept."""
    return np.random.default_rng([seed, int(np.float64(point + 0.0).view(np.uint64))])


def rate_columns(rate: ErrorRate, confidence: float) -> dict[str, Any]:
    low, high = rate.interval(confidence)
    counts = {name: getattr(rate, name) for name in ("bits", "errors", "trials", "failed_trials")}
    return counts | {"ber": rate.ber, "ber_low": low, "ber_high": high}


def rate_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=[*COLUMNS, *(name for name in frame if name not in COLUMNS)])


def _stopped(rate: ErrorRate, stop: StopSection) -> str:
    if stop.bits:
        return "bits"
    return "precision" if rate.is_within(stop.precision, stop.confidence) else "max_bits"


def _count(
    runner: Runner, stop: dict[str, Any], seed: int, at: tuple[float, Link]
) -> dict[str, dict[str, int]]:
    """The fields of each user's `ErrorRate` at one point."""
    with runner.pool() as spread:
        rates = simulate(at[1], point_rng(seed, at[0]), **stop, map=spread)
    return {user: asdict(rate) for user, rate in rates.items()}


def analyse_ber(keys: LinkFile, runner: Runner, seed: int = 0) -> BerAnalysis:
    """All that `cosim ber` reports."""
    stop, setup, rows, doubted = keys.stop, keys.build(runner), [], []
    links = [(point, setup.link_at(point)) for point in keys.points()]
    count = functools.partial(_count, runner, dict(stop), seed)
    counts = runner.drive(count, links, "Counting errors", resume=True)
    for (point, link), by_user in zip(links, counts, strict=True):
        theory = link.theory()
        for user, sums in by_user.items():
            rate = ErrorRate(**sums)
            row = {keys.axis: point, "user": user, "ber_theory": theory.get(user, np.nan)}
            row |= rate_columns(rate, stop.confidence) | {"stopped": _stopped(rate, stop)}
            rows.append(row | dict(setup.columns_at(point)))
            least, most = rate.interval(1 - FALSE_ALARM_RATE / (len(links) * len(by_user)))
            if user in theory and not least <= theory[user] <= most:
                doubted.append(point)
    frame = rate_table(rows)
    return BerAnalysis(keys, setup, frame, (*setup.warnings, *_warnings(keys, frame, doubted)))


def _warnings(keys: LinkFile, rates: pd.DataFrame, doubted: list[float]) -> Iterator[str]:
    def listed(points: Any) -> str:
        return f"{keys.axis} = " + ", ".join(f"{point:g}" for point in dict.fromkeys(points))

    if len(rough := rates[(rates.stopped == "max_bits") & (rates.errors > 0)]):
        yield (
            f"At {listed(rough[keys.axis])}, stop.max_bits = {keys.stop.max_bits:,} ended the "
            f"count before the rate was known to {100 * keys.stop.precision:g} %: see its interval."
        )
    if doubted:
        yield f"At {listed(doubted)}, the count disagrees with theory. Do not rely on it."
