"""Runs a link until its error rate is known well enough."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol

import numpy as np

from link.checks import require_count, require_positive
from link.simulation.counts import Counts, ErrorRate

Rates = dict[str, ErrorRate]
# The one user of a link that has no others.
ONLY_USER = "all"
"""The key, "all", of the error rate of a link that has one user."""
# About how many channel gains a batch holds.
BATCH_GAINS = 2**16
_BATCHES_IN_A_JOB = 8
_MOST_JOBS_IN_A_ROUND = 64
# Cores wait for each other at the end of a round, so rounds are long where nothing is decided.
_JOBS_IN_A_FIXED_ROUND = 512


class Link(Protocol):
    """The protocol of a transmitter, a channel and a receiver at one operating point.

    `simulate` runs any object that has `batch_bits`, `run` and `theory`. It may also have
    `first_bits`, a smaller size for the first batch of a count that may stop early. `run` may be
    called from several threads at once, and must draw only from its `rng`. `count_errors` makes
    what it returns.
    """

    @property
    def batch_bits(self) -> int:
        """The bits for each user in a batch that is efficient to run and small in memory."""
        ...

    def run(self, bits: int, rng: np.random.Generator) -> dict[str, Counts]:
        """Send random data, and count the errors. `simulate` calls this for each batch.

        Parameters
        ----------
        bits : int
            The exact number of bits to count for each user.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        dict of str to Counts
            Each user's errors, by independent trial.
        """
        ...

    def theory(self) -> dict[str, float]:
        """Give the exact bit error rate of each user for whom one is known.

        Returns
        -------
        dict of str to float
        """
        ...


def whole_trials(trial_bits: int, wanted_bits: int) -> int:
    """The bits in the fewest trials that hold `wanted_bits`."""
    return -(-wanted_bits // trial_bits) * trial_bits


def _add(rates: Rates, more: Rates | dict[str, Counts]) -> Rates:
    return {user: rates.get(user, ErrorRate()) + counts for user, counts in more.items()}


def _run_job(link: Link, seed: list[int], job: range) -> Rates:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[job.start]))
    size, rates = link.batch_bits, Rates()
    for start in job[::size]:
        rates = _add(rates, link.run(min(size, job.stop - start), rng))
    return rates


def _rounds(link: Link, total_bits: int, *, growing: bool) -> Iterator[list[range]]:
    """The bits of each round's jobs. Where it may stop early, jobs and rounds start small."""
    full = _BATCHES_IN_A_JOB * link.batch_bits
    size, done = getattr(link, "first_bits", link.batch_bits) if growing else full, 0
    while done < total_bits:
        jobs = min(max(2, done // full // 4 * 2), _MOST_JOBS_IN_A_ROUND)
        end = min(total_bits, done + size * (jobs if growing else _JOBS_IN_A_FIXED_ROUND))
        yield [range(start, min(start + size, end)) for start in range(done, end, size)]
        size, done = min(2 * size, full), end


def simulate(
    link: Link,
    rng: np.random.Generator,
    *,
    bits: int | None = None,
    precision: float = 0.1,
    confidence: float = 0.95,
    max_bits: int = 10**9,
    map: Callable[[Callable[[range], Rates], list[range]], Iterable[Rates]] = map,
) -> Rates:
    """Measure a link's bit error rate by Monte Carlo, to a precision or over a number of bits.

    Parameters
    ----------
    link : Link
        The link to run, such as a `FlatLink` or an `OfdmLink`.
    rng : numpy.random.Generator
        The source of the random draws.
    bits : int, optional
        Count exactly this many bits for each user, in place of `precision` and `max_bits`.
    precision : float, default 0.1
        Stop when every user's confidence interval lies within this share of its rate.
    confidence : float, default 0.95
        The confidence level of that interval.
    max_bits : int, default 1e9
        Stop here even if the precision has not been reached.
    map : callable, default the built-in `map`
        A pool's `map`, to use more cores. The result does not change, since jobs have their own
        seeds and fixed sizes. Threads suffice, as the compiled loops release the GIL; limit BLAS to
        one thread while they run.

    Returns
    -------
    dict of str to ErrorRate
        The rate of each user. A link with one user has the key "all".

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> rng = np.random.default_rng(0)
    >>> qpsk = link.FlatLink(modem=link.Modem("qpsk"), ebn0_db=4)
    >>> low, high = link.simulate(qpsk, rng, bits=100_000)["all"].interval(0.999)
    >>> low < qpsk.theory()["all"] < high
    True
    """
    total_bits = max_bits if bits is None else bits
    require_count(10**18, bits=total_bits)
    require_positive(precision=precision)
    run_job, rates = partial(_run_job, link, rng.integers(2**63, size=2).tolist()), Rates()
    for jobs in _rounds(link, total_bits, growing=bits is None):
        for result in map(run_job, jobs):
            rates = _add(rates, result)
        if bits is None and all(rate.is_within(precision, confidence) for rate in rates.values()):
            break
    return rates
