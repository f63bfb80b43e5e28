"""The mean of a function of a sum over antennas and of their strongest, under fading.

Let B_n(x) be the law of the sum over n antennas that all receive less than x. Raising x adds the
cases in which one of them receives just x, so dB_n/dx is n·f(x) times B_(n-1)(x), shifted by that
antenna's part. One pass up the received power integrates this for every n, with each law held as
weights on a grid of sums. The cost grows with the antennas, and not with a power of them.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from link.errors import InputError
from link.fading.hops import Hop
from link.fading.power import Array, GainLaw
from link.fading.slow import State
from link.kernels import inlined, kernel
from link.relay.estimates import Curve, slow_mean

_TAPS = 6
_SUBSAMPLES, _STEEP_SUBSAMPLES = 8, 512
_STEEP = 0.2
"""A cell across which the function changes by more than this gets the finer samples."""
_WIDEST_STEP = 0.05
_FACTOR_STEP = 0.05
_FACTOR_ROWS = 260
_MOST_BREAKS = 400
_DEEPEST_LOG_PROBABILITY = -100.0


def _gauss_rule(count: int) -> tuple[Array, Array]:
    """Nodes on [0, 1], and rows that integrate from 0 to each node, and last to 1."""
    nodes, weights = legendre.leggauss(count)
    basis = legendre.legint(legendre.legfit(nodes, np.eye(count), count - 1), lbnd=-1)
    return (nodes + 1) / 2, np.vstack([legendre.legval(nodes, basis).T, weights]) / 2


_NODES, _INTEGRALS = _gauss_rule(4)


@inlined
def _stencil(place: float, weights: Array) -> int:
    """Fill in the weights that interpolate at `place` on a grid, and return their first index."""
    first = max(int(place) - 2, 0)
    a = place - first
    b, c, d, e, f = a - 1, a - 2, a - 3, a - 4, a - 5
    ab, cd, ef = a * b, c * d, e * f
    weights[0], weights[1] = b * cd * ef * (-1 / 120), a * cd * ef * (1 / 24)
    weights[2], weights[3] = ab * d * ef * (-1 / 12), ab * c * ef * (1 / 12)
    weights[4], weights[5] = ab * cd * f * (-1 / 24), ab * cd * e * (1 / 120)
    return first


@kernel
def _smoothing(count: int) -> Array:
    """How much each of a cell's `count` samples counts towards the grid points around it."""
    weights = np.empty((count, _TAPS))
    for i in range(count):
        _stencil(2 + (i + 0.5) / count, weights[i])
    return weights / count


@kernel
def _climb(
    laws: Array, density: Array, parts: Array, rows: Array, table: Array, step: float
) -> float:
    """Integrate `laws` (antennas + 1, sums) over nodes (panels, nodes), and `table` over the last.

    `rows` is each node's place among the rows of `table`, or negative where it counts as zero.
    """
    nodes, size, antennas = density.shape[1], laws.shape[1], len(laws) - 1
    grid = np.exp(step * np.arange(size))
    inner, slope = np.zeros((nodes, size)), np.zeros((nodes, size))
    first, weights = np.empty((nodes, size), np.intp), np.empty((nodes, size, _TAPS))
    across, total, highest = np.empty(_TAPS), 0.0, 0.0
    for panel in range(len(density)):
        highest = max(highest, parts[panel].max())
        top = min(int(math.log1p(antennas * highest) / step) + 2 * _TAPS, size - _TAPS)
        for q in range(nodes):
            inner[q, :top], inner[q, 0] = 0, 1
            for k in range(top):
                place = min(math.log(grid[k] + parts[panel, q]) / step, top - 1.0)
                first[q, k] = _stencil(place, weights[q, k])
        for n in range(1, antennas + 1):
            slope[:, : top + _TAPS] = 0
            for q in range(nodes):
                for k in range(top if n > 1 else 1):
                    mass, out = n * density[panel, q] * inner[q, k], slope[q, first[q, k] :]
                    for tap in range(_TAPS):
                        out[tap] += mass * weights[q, k, tap]
            if n == antennas:
                break
            for row in range(nodes + 1):
                out = inner[row] if row < nodes else laws[n]
                for k in range(top):
                    value = laws[n, k]
                    for q in range(len(_NODES)):
                        value += _INTEGRALS[row, q] * slope[q, k]
                    out[k] = value
        for q in range(nodes):
            if rows[panel, q] >= 0:
                row = _stencil(rows[panel, q], across)
                for tap in range(_TAPS if rows[panel, q] else 1):
                    value = 0.0
                    for k in range(top):
                        value += slope[q, k] * table[row + tap, k]
                    total += _INTEGRALS[nodes, q] * across[tap] * value
    return total


@dataclass(frozen=True, kw_only=True)
class Combiner:
    """The mean of `function(Σ part(x), factor(max x))` over the powers x at a hop's antennas."""

    hop: Hop
    function: Callable[[Array, Array], Array]
    """From 0 to 1, and level where the sum is near zero. Its arguments broadcast."""
    part: Curve
    """At most about x."""
    factor: Curve | None
    """From 0 to 1; none if it is always 1."""
    above_w: float
    """The function counts as zero where no antenna receives this much."""
    breaks_w: Array
    """Where `part` has kinks."""

    @functools.cached_property
    def _unit_w(self) -> float:
        """The grid of sums is even below this, and geometric above."""
        sums_w = np.geomspace(1e-40, 1e20, 1200)
        values = self.function(sums_w, np.ones(1))
        return float(sums_w[np.argmax(values < 0.999 * values[0]) - 1]) / 4

    def _table(self, step: float, size: int) -> Array:
        """The function on the grid, smoothed so that a step between two points keeps its place."""
        factors = np.exp(-_FACTOR_STEP * np.arange(_FACTOR_ROWS + _TAPS if self.factor else 1))
        starts = np.arange(size + _TAPS - 1.0) - _TAPS // 2

        def sample(start: Array, factor: Array, count: int) -> Array:
            places = np.maximum(start[:, None] + (np.arange(count) + 0.5) / count, 0)
            sums_w = self._unit_w * np.expm1(step * places)
            return self.function(sums_w, factor[..., None])

        values = sample(starts, factors[:, None], _SUBSAMPLES)
        cells = values @ _smoothing(_SUBSAMPLES)
        row, before = np.nonzero(np.abs(values[:, 2:, 0] - values[:, :-2, -1]) > _STEEP)
        if len(row):
            finer = sample(starts[before + 1], factors[row], _STEEP_SUBSAMPLES)
            cells[row, before + 1] = finer @ _smoothing(_STEEP_SUBSAMPLES)
        return np.sum([cells[:, _TAPS - 1 - tap :, tap][:, :size] for tap in range(_TAPS)], axis=0)

    def _rows(self, received_w: Array) -> Array:
        factor = self.factor(received_w) if self.factor else np.ones(received_w.shape)
        return np.minimum(-np.log(np.maximum(factor, 1e-300)) / _FACTOR_STEP, _FACTOR_ROWS)

    def _edges(self, law: GainLaw, mean_w: float, step: float) -> Array:
        """Panels in log power, in each of which no term of the integrand changes much."""
        low, high = np.add(law.log_support, math.log(mean_w))
        low = max(low, math.log(min(self.above_w, 1e-5 * self._unit_w)))
        breaks = np.log(self.breaks_w[self.breaks_w > 0])
        breaks = breaks[:: 1 + len(breaks) // _MOST_BREAKS]
        start = math.log(self.above_w)
        fine = np.concatenate([np.linspace(low, high, 3000), start + np.geomspace(1e-7, 1, 80)])
        fine = np.unique(fine[(fine >= low) & (fine <= high)])
        received_w = np.exp(fine)
        log_cdf = self.hop.antennas * law.log_cdf(fine - math.log(mean_w))
        changes = [
            fine / law.spread,
            np.maximum(np.minimum(log_cdf, 0), _DEEPEST_LOG_PROBABILITY) / 1.2,
            np.maximum(law.log_density(fine - math.log(mean_w)), -30) / 2,
            np.log1p(self.part(received_w) / self._unit_w) / (4 * step),
            self._rows(received_w) / 8,
        ]
        length = np.append(0, np.abs(np.diff(changes)).max(axis=0).cumsum())
        even = np.interp(np.linspace(0, length[-1], int(length[-1]) + 2), length, fine)
        return np.union1d(even, np.clip([start, *breaks], low, high))

    def _unshadowed(self, state: State) -> tuple[Curve, float]:
        law, antennas = state.law.summed_power(1), self.hop.antennas
        step = min(_WIDEST_STEP, law.spread / (6 * math.sqrt(antennas)))
        table = functools.cache(functools.partial(self._table, step))

        def at(mean_w: float) -> float:
            if math.log(self.above_w / mean_w) >= law.log_support[1]:
                return 0.0
            edges = self._edges(law, mean_w, step)
            width = np.diff(edges)[:, None]
            log_w = edges[:-1, None] + width * _NODES
            received_w = np.exp(log_w)
            parts = self.part(received_w.ravel()).reshape(log_w.shape) / self._unit_w
            if not np.all((parts >= 0) & (parts < np.inf)):
                raise InputError("the harvester gave a DC power that is negative or not finite")
            size = 128 * math.ceil((math.log1p(antennas * parts.max()) / step + 4 * _TAPS) / 128)
            laws = np.zeros((antennas + 1, size))
            laws[:, 0] = law.cdf(math.exp(edges[0]) / mean_w) ** np.arange(antennas + 1)
            density = width * np.exp(law.log_density(log_w - math.log(mean_w)))
            rows = np.where(received_w > self.above_w, self._rows(received_w), -1.0)
            return max(_climb(laws, density, parts, rows, table(size), step), 0.0)

        return np.vectorize(at, otypes=[float]), law.spread / (1.7 + math.sqrt(antennas))

    def mean(self) -> Curve:
        """The mean against the mean power at each antenna."""
        return slow_mean(self.hop, self._unshadowed)
