"""A correction that is dear and smooth in power: where to find it, and what lies between."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

_TOLERANCE = 0.001
"""What a line between two knots may be off by. The parabola that is used is closer."""
_ALIKE_SPEEDS = 2.0


@dataclass(frozen=True)
class Knots:
    """Knots are chosen among rising `powers_dbm`, at most `widest_db` apart.

    The methods take the values that are `known` so far. Nothing is interpolated between two of
    different `kinds`, nor beside one of the kind None.
    """

    powers_dbm: Sequence[float]
    widest_db: float
    time_constants_s: Mapping[float, float] | None = None
    """At each power. Where they change quickly, a correction may leave its line between knots."""

    def _is_wide(self, low: float, high: float) -> bool:
        ends_s = [self.time_constants_s[p] for p in (low, high)] if self.time_constants_s else [0]
        return high - low > self.widest_db + 1e-9 or max(ends_s) > _ALIKE_SPEEDS * min(ends_s)

    def _gaps(
        self, known: Mapping[float, float], kinds: Mapping[float, str | None]
    ) -> Iterator[tuple[list[float], float, float, list[float] | None]]:
        """The powers between two knots, those knots, and the curvatures beside them if alike."""
        knots, powers_dbm = sorted(known), np.asarray(self.powers_dbm)
        for i, (low, high) in enumerate(pairwise(knots)):
            if not (inside := powers_dbm[(low < powers_dbm) & (powers_dbm < high)].tolist()):
                continue
            kind, slope = kinds[low], (known[high] - known[low]) / (high - low)
            beside = [knots[k] for k in (i - 1, i + 2) if 0 <= k < len(knots)]
            bends = [
                ((known[p] - known[low]) / (p - low) - slope) / (p - high)
                for p in beside
                if kinds[p] == kind
            ]
            yield inside, low, high, bends if kind is not None and kind == kinds[high] else None

    def wanted(
        self, known: Mapping[float, float], kinds: Mapping[float, str | None]
    ) -> list[float]:
        """The powers to make knots next; none once the rest can be interpolated."""
        if not known:
            return sorted({self.powers_dbm[0], self.powers_dbm[-1]})
        found = []
        for inside, low, high, bends in self._gaps(known, kinds):
            error = abs(known[high] - known[low]) / 2
            if bends:
                error = max(map(abs, bends)) * (high - low) ** 2 / 4
            if bends is None or self._is_wide(low, high) or not error <= _TOLERANCE:
                found.append(min(inside, key=lambda p: abs(2 * p - low - high)))
        return found

    def between(
        self, known: Mapping[float, float], kinds: Mapping[float, str | None]
    ) -> Iterator[tuple[float, float, float]]:
        """Each power that is no knot, its value, and the knot below it."""
        for inside, low, high, bends in self._gaps(known, kinds):
            bend = float(np.mean(bends)) if bends else 0.0
            for p in inside:
                line = known[low] + (known[high] - known[low]) * (p - low) / (high - low)
                yield p, line + bend * (p - low) * (p - high), low
