"""Preferred values, chosen together.

Rounding each part of a match alone detunes it. Here the part that matters most is fixed first, and
those that are still free make up for it. Steps of one part, or of two at once, are tried last.
"""

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from cosim.search.minimax import Search
from cosim.search.ranges import Range, Values, point_of, values_at

SearchAlong = Callable[[Sequence[Range], Values], Search]
"""A search along some ranges, with the other values held."""
_STEPS = 12
_REACH = 0.15
_MOVES_CLIMBED = 4
_ROUNDS = 6
_WORTH_A_MOVE = 1e-3


def relaxed(ranges: Sequence[Range]) -> list[Range]:
    """With every value allowed between those of a series."""
    return [replace(one, choices=(), series="") if one.series else one for one in ranges]


def _either_side(one: Range, value: float) -> list[float]:
    above = bisect.bisect_left(one.choices, value)
    return list(one.choices[max(above - 1, 0) : above + 1])


def choose_together(
    search_along: SearchAlong, ranges: Sequence[Range], values: Values, *, thorough: bool
) -> Values:
    """`values`, an optimum of the `relaxed` ranges, moved to the best of their series near it.

    Unless the search is to be `thorough`, it follows one branch and takes no steps at the end.
    """
    parts = {one.name: one for one in ranges if one.series}
    smooth = [one for one in ranges if not one.choices]

    def cost(values: Values) -> float:
        return search_along([], values).penalised_cost(point_of([], values))

    def climbed(values: Values, free: Sequence[Range]) -> tuple[float, Values]:
        search = search_along(free, values)
        x = search.climb(point_of(free, values), _REACH, _STEPS)
        return search.merit(x), values | values_at(free, x)

    def by_merit(found: Sequence[tuple[float, Values]]) -> list[tuple[float, Values]]:
        return sorted(found, key=lambda one: one[0])

    def rounding_cost(name: str) -> float:
        best = branches[0][1]
        return min(cost(best | {name: value}) for value in _either_side(parts[name], best[name]))

    branches, free = [(0.0, values)], dict(parts)
    while free:
        name = max(free, key=rounding_cost)
        one, rest = free.pop(name), [*smooth, *relaxed(list(free.values()))]
        trials = [at | {name: value} for _, at in branches for value in _either_side(one, at[name])]
        branches = by_merit([climbed(trial, rest) for trial in trials])[: 1 + thorough]

    merit, values = branches[0]
    for _ in range(_ROUNDS if thorough and parts else 0):
        steps = [
            {name: value}
            for name, one in parts.items()
            for value in {one.stepped(values[name], -1), one.stepped(values[name], 1)}
            if value != values[name]
        ]
        pairs = [a | b for a, b in itertools.combinations(steps, 2) if a.keys() != b.keys()]
        moves = sorted((values | move for move in steps + pairs), key=cost)[:_MOVES_CLIMBED]
        if not moves:
            break
        found = by_merit([climbed(move, smooth) for move in moves])[0]
        if found[0] > merit - _WORTH_A_MOVE:
            break
        merit, values = found
    return values
