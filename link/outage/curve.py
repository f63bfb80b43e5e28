"""A system's outage against its input power."""

from __future__ import annotations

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
    """Estimate the probability that each of a system's margins is under 1, however rare that is.

    `cosim.outage` does the same in dBm, with a cache, and returns a table.

    Parameters
    ----------
    system : System
        The system. Only its function is used, even if it has an exact outage.
    harvest : callable
        A function from an array of RF watts to DC watts.
    input_w : array_like, shape (...)
        Mean RF powers in watts. They share their work, so give a whole curve at once. Their errors
        are therefore not independent.
    rng : numpy.random.Generator
        The source of randomness.
    precision : float
        The half-width of the 95 % interval over the outage, from 0.002 to 1. Ten times the
        precision takes up to a hundred times the work.
    margins : collection of str, optional
        The margins to estimate, by default all. One's result does not depend on which others are
        asked for.
    lowest : float
        An outage well under this is only bounded from above. It is at least 1e-24.
    progress : callable, optional
        Called with the number of margins done, and their total.

    Returns
    -------
    dict of str to Estimate
        For each margin, arrays of shape (...). `precise` is false where the work allowed did not
        reach `precision`. That work is a count of draws, not a time, so a seed always gives the
        same numbers.

    Notes
    -----
    Every gain is written as a function of independent standard normals, in which a deep fade is a
    very negative one. Common outage, from 0.3 % up at the default precision, is counted in plain
    draws, with Clopper and Pearson's interval. Rarer outage takes four steps:

    1. Multilevel splitting carries 1,000 failing draws to ever rarer levels. It goes up the input
       powers, which a dead zone, a plateau or a boolean margin does not flatten, and down them if
       too much power also fails. It also goes down the values of the margin with an ample
       harvester, which leads to paths that cancel.
    2. A search fades and boosts the gains singly, by rows and in sets, and relaxes each trial until
       it only just fails. This finds a way to fail that is negligible at low power and decides at
       high power, such as a floor.
    3. Importance sampling draws from a normal mixture that is fitted to all of those.
    4. A check weighs splitting's draws under that mixture. If the mixture would seldom make some of
       them, a limit on the weight cuts the outage in two. Importance sampling estimates the part
       under the limit, and more splitting the rest.

    A way to fail is missed if no fade or boost of the gains meets it, and neither the power nor the
    margin leads to it. An example is a boolean margin that also fails, one time in 1e8, where two
    phases cancel.

    Failure by cancellation, as in zero forcing, unaligned phases or a correlated Rician array, is
    left to splitting. That takes about ten times as many draws: some five million for a curve down
    to 1e-9. Where an outage needs a cancellation and a deep fade elsewhere at once, the work
    allowed may run out near 1e-9.

    The function is also called at powers up to 140 dB below and 55 dB above those asked for, with
    extreme gains, and with a linear harvester. A matrix that is singular in such a draw does no
    harm. A margin that is NaN in draws that count is refused.

    References
    ----------
    - S.-K. Au and J. L. Beck, Probabilistic Engineering Mechanics 16(4), 2001.
    - H. P. Chan and T. L. Lai, Annals of Statistics 41(6), 2013.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> def node(input_w, harvest, *, h):
    ...     return {"node": harvest(input_w * abs(h) ** 2) / 1e-9}
    >>> system, rng = link.System(node, h=link.Gains(link.RAYLEIGH)), np.random.default_rng(0)
    >>> found = link.estimate_outage(system, lambda rf_w: rf_w / 2, 1e-3, rng=rng)
    >>> print(f"{found['node'].value:.0e}")
    2e-06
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
