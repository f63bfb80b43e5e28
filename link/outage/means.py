"""The mean of each of a system's margins, such as an ergodic rate or a harvested power."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_within
from link.errors import InputError
from link.fading.power import Array
from link.outage.estimate import STANDARD_ERRORS, Estimate, checked_powers
from link.outage.margin import Margins, chosen_margins
from link.systems.system import Harvest, System

_FIRST_DRAWS = 20_000
_FEWEST_EFFECTIVE = 50
"""How many draws must share the variance for a normal interval to be believed."""
_WORK = 2e8
"""The most variates to draw for a precision of 0.01; a draw counts as 48 more than it has."""
_BOOSTED_SHARE, _BOOST = 0.25, 3.0


def estimate_mean(
    system: System,
    harvest: Harvest,
    input_w: ArrayLike,
    *,
    rng: np.random.Generator,
    precision: float = 0.01,
    margins: Collection[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Estimate]:
    """Estimate the mean over fading of each value that a system's function returns.

    `cosim.mean` does the same in dBm, with a cache, and returns a table.

    Parameters
    ----------
    system : System
        The system. Its function may return any finite values, such as rates.
    harvest : callable
        A function from an array of RF watts to DC watts.
    input_w : array_like, shape (...)
        Mean RF powers in watts.
    rng : numpy.random.Generator
        The source of randomness.
    precision : float
        The half-width of the 95 % interval over the mean's size, from 1e-4 to 1.
    margins : collection of str, optional
        The values to average, by default all.
    progress : callable, optional
        Called with the number of powers done, and their total.

    Returns
    -------
    dict of str to Estimate
        For each value, arrays of shape (...). `precise` is false where the work allowed did not
        reach `precision`, or where a few draws hold most of the variance.

    Notes
    -----
    A quarter of the draws are of wider fading, and weighted to match. So a mean that rests on rare
    peaks, as in a harvester's dead zone, is found too.
    """
    require_within(1e-4, 1, precision=precision)
    given_w = checked_powers(input_w)
    powers_w, inverse = np.unique(given_w, return_inverse=True)
    names = list(chosen_margins(system, harvest, powers_w, margins))
    function = Margins(system, harvest, names)
    most = _WORK * max(1, 0.01 / precision) ** 2 / (function.variates + 48)
    # Sums of the first, second and fourth powers of each term's distance from a rough mean.
    sums, draws = np.zeros((3, len(names), len(powers_w))), np.zeros(len(powers_w))
    wanting = np.ones(len(powers_w), bool)
    centre = np.median(_finite(function, function.draw(255, rng), powers_w), axis=2)
    while wanting.any():
        for _ in range(0, max(int(draws.max() / 2), _FIRST_DRAWS), function.at_once):
            drawn, weights = _widened(function, rng)
            terms = _finite(function, drawn, powers_w[wanting]) - centre[:, wanting, None]
            terms *= weights
            squares = terms**2
            sums[..., wanting] += [terms.sum(2), squares.sum(2), np.vecdot(squares, squares)]
            draws[wanting] += function.at_once
        shift = sums[0] / draws
        value = centre + shift
        half = STANDARD_ERRORS * np.sqrt(np.maximum(sums[1] / draws - shift**2, 0) / draws)
        precise = (half <= precision * abs(value)) & (sums[1] ** 2 >= _FEWEST_EFFECTIVE * sums[2])
        wanting = ~precise.all(axis=0) & (draws < most)
        if progress:
            progress(int(np.sum(~wanting)), len(wanting))
    columns = [
        table[:, inverse.reshape(given_w.shape)]
        for table in (value, value - half, value + half, precise)
    ]
    return {
        name: Estimate(*(np.asarray(column[row]) for column in columns))
        for row, name in enumerate(names)
    }


def _widened(function: Margins, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draws and their weights. In some, the normals' common part is wider."""
    drawn = function.draw(function.at_once, rng)
    if not function.normals:
        return drawn, np.ones(function.at_once)
    normals, root = drawn[: function.normals], np.sqrt(function.normals)
    common = normals.sum(axis=0) / root
    wider = np.where(rng.random(len(common)) < _BOOSTED_SHARE, _BOOST, 1) * common
    normals += (wider - common) / root
    boosted = np.exp(wider**2 / 2 * (1 - _BOOST**-2)) / _BOOST
    return drawn, 1 / (1 - _BOOSTED_SHARE + _BOOSTED_SHARE * boosted)


def _finite(function: Margins, drawn: Array, powers_w: Array) -> Array:
    table = function.table(drawn, powers_w)
    for row, column in np.argwhere(~np.isfinite(table.sum(axis=2))):
        name = function.names[row]
        function.refuse_nan(table[row, column], powers_w[column], name)
        raise InputError(f"the margin {name!r} is infinite in some draws, so it has no mean")
    return table
