"""A system's outage against its input power."""

import itertools
from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_within
from link.fading.power import Array
from link.outage.estimate import STANDARD_ERRORS, Estimate, checked_powers, clopper_pearson
from link.outage.margin import Margins, chosen_margins, fails
from link.outage.rare import AIM, RareOutage
from link.systems.system import Harvest, System

LOWEST = 1e-12
PRECISIONS = (0.002, 1.0)
_FIRST_DRAWS, _BOUNDING_DRAWS = 3000, 100_000
_RARE, _MOST_PLAIN_DRAWS = 0.012, 150_000
"""Above that outage, or within that many draws, a plain count is the faster way."""


def estimate_outage(
    system: System,
    harvest: Harvest,
    input_w: ArrayLike,
    *,
    rng: np.random.Generator,
    precision: float = 0.1,
    margins: Collection[str] | None = None,
    lowest: float = LOWEST,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Estimate]:
    """The probability that each of a system's margins is under 1, however rare that is.

    Parameters
    ----------
    system : System
        Only its function is used, even if it has an exact outage.
    harvest : callable
        DC watts against RF watts.
    input_w : array_like, shape (...)
        Mean RF powers in watts. They share their work, so give a whole curve at once.
    rng : numpy.random.Generator
    precision : float
        The half-width of the 95 % interval over the outage, from 0.002 to 1.
    margins : collection of str, optional
        By default all. A margin's result does not depend on which others are asked for.
    lowest : float
        An outage well under this is only bounded. At least 1e-24.
    progress : callable, optional
        Called with the number of margins done, and their total.

    Returns
    -------
    dict of str to Estimate
        For each margin, arrays of shape (...). `precise` is false where the work allowed did not
        reach `precision`.
    """
    require_within(*PRECISIONS, precision=precision)
    require_within(1e-24, 1, lowest=lowest)
    given_w = checked_powers(input_w)
    powers_w, inverse = np.unique(given_w, return_inverse=True)
    places, seed, result = (
        chosen_margins(system, harvest, powers_w, margins),
        int(rng.integers(2**63)),
        {},
    )
    for name, place in places.items():
        own = np.random.Generator(np.random.SFC64([seed, place]))
        found = _curve(Margins(system, harvest, [name]), powers_w, precision, lowest, own)
        value, low, high = found[:, inverse.reshape(given_w.shape)]
        precise = np.maximum(high - value, value - low) <= precision * value
        result[name] = Estimate(*map(np.asarray, (value, low, high, precise)))
        if progress:
            progress(len(result), len(places))
    return result


def _curve(
    margin: Margins, powers_w: Array, precision: float, lowest: float, rng: np.random.Generator
) -> Array:
    """The outage and its interval's ends, with the shape (3, powers)."""
    if not margin.variates:
        return np.tile(_count(margin, powers_w, 1, rng), (3, 1))
    draws = np.full(len(powers_w), _FIRST_DRAWS)
    failures = _count(margin, powers_w, _FIRST_DRAWS, rng)
    common = np.ones(len(powers_w), bool)
    rare_below = min(_RARE, (STANDARD_ERRORS / (AIM * precision)) ** 2 / _MOST_PLAIN_DRAWS)
    while True:
        result = np.array([failures / draws, *clopper_pearson(failures, draws - failures)])
        wide = np.abs(result[1:] - result[0]).max(axis=0) > AIM * precision * result[0]
        common &= ~wide | (failures + 1 >= rare_below * draws)
        wanting = common & wide
        if not wanting.any():
            break
        more = int(draws[wanting].max() / 2)
        failures[wanting] += _count(margin, powers_w[wanting], more, rng)
        draws[wanting] += more
    for is_common, run in itertools.groupby(range(len(powers_w)), common.__getitem__):
        if not is_common:
            at = list(run)
            rare = RareOutage(margin, powers_w[at], precision=precision, lowest=lowest, rng=rng)
            found = np.transpose(list(rare.estimate()))
            result[:, at] = found
    unbounded = ~common & (result[2] > np.maximum(10 * result[0], 4 / _BOUNDING_DRAWS))
    if unbounded.any():
        # Nothing led towards a failure, so only a plain count bounds the outage.
        failures = _count(margin, powers_w[unbounded], _BOUNDING_DRAWS, rng)
        counted = [
            failures / _BOUNDING_DRAWS,
            *clopper_pearson(failures, _BOUNDING_DRAWS - failures),
        ]
        result[:2, unbounded] = np.where(failures > 0, counted[:2], result[:2, unbounded])
        result[2, unbounded] = np.maximum(counted[2], result[0, unbounded])
    return result


def _count(margin: Margins, powers_w: Array, draws: int, rng: np.random.Generator) -> Array:
    """How many of that many plain draws fail, at each power."""
    failures = np.zeros(len(powers_w))
    for done in range(0, draws, margin.at_once):
        (table,) = margin.table(margin.draw(min(margin.at_once, draws - done), rng), powers_w)
        for power_w, row in zip(powers_w, table, strict=True):
            margin.refuse_nan(row, power_w)
        failures += np.count_nonzero(fails(table), axis=1)
    return failures
