"""How hard any system drives its rectifiers, found by watching what it gives the harvester."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from cosim.harvesters.base import Array, Harvester
from link.systems.system import System

_MOST_DRAWS = 200_000
_MOST_GAINS = 4_000_000
_GAINS_A_BATCH = 200_000
_TAIL_DRAWS = 100
"""Past the quantile that this many draws lie beyond, a tail is extrapolated."""
_CUT_DRAWS = 500
_KNOTS = 301
_NO_POWER = 1e-30


def _gains_a_draw(system: System) -> int:
    return max(1, sum(math.prod(gains.shape) for gains in system.gains.values()))


def batch_sizes(system: System, draws: int) -> Iterator[int]:
    """`draws` in parts that keep the arrays small."""
    size = max(1, _GAINS_A_BATCH // _gains_a_draw(system))
    return (min(size, draws - done) for done in range(0, draws, size))


class _Watched:
    """A harvester that keeps the most RF power that it was given in each draw."""

    def __init__(self, harvester: Harvester, draws: int) -> None:
        self._harvester, self.most_w = harvester, np.zeros(draws)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._harvester, name)

    def __call__(self, rf_power_w: ArrayLike) -> Array:
        output_w, power_w = self._harvester(rf_power_w), np.asarray(rf_power_w, dtype=float)
        others = [axis for axis, size in enumerate(power_w.shape) if size != len(self.most_w)]
        most_w = power_w.max(axis=tuple(others), initial=0)
        self.most_w = np.maximum(self.most_w, most_w.max(axis=tuple(range(1, most_w.ndim))))
        return output_w

    dc_power_w = __call__


def sample_drive(
    system: System,
    harvester: Harvester,
    input_w: float,
    draws: int | None = None,
    margins: Mapping[str, list[Array]] | None = None,
) -> Array:
    """In each draw, the most RF power at any rectifier over `input_w`. Always the same draws.

    Each list in `margins` receives that margin's values.
    """
    draws = draws or min(_MOST_DRAWS, max(_MOST_GAINS // _gains_a_draw(system), 5000))
    rng, parts = np.random.default_rng(0), []
    for size in batch_sizes(system, draws):
        watched = _Watched(harvester, size)
        found = system.margins(input_w, watched, system.draw(size, rng))
        parts.append(watched.most_w / input_w)
        for name, values in (margins or {}).items():
            values.append(np.broadcast_to(found[name], size))
    return np.concatenate(parts)


class _Cut(_Watched):
    """A harvester that gives nothing below its curve's first sample."""

    def __call__(self, rf_power_w: ArrayLike) -> Array:
        return self._harvester(rf_power_w) * (np.asarray(rf_power_w) >= self.span_w[0])

    dc_power_w = __call__


def extrapolated_shares(system: System, harvester: Harvester, input_w: Array) -> dict[str, Array]:
    """For each margin: the share of blocks in which it owes half or more to powers below the curve.

    This shows a weak rectifier beside a strong one, which the hardest-driven one does not.
    """
    draws = next(batch_sizes(system, _CUT_DRAWS))
    gains, shares = system.draw(draws, np.random.default_rng(0)), dict[str, list[float]]()
    for power_w in input_w:
        whole, cut = (
            system.margins(power_w, one, gains) for one in (harvester, _Cut(harvester, 0))
        )
        for name, margin in whole.items():
            shares.setdefault(name, []).append(
                float(np.mean((margin > 0) & (cut[name] <= margin / 2)))
            )
    return {name: np.array(values) for name, values in shares.items()}


class DriveLaw:
    """The distribution of sampled gains. Its tails go on as power laws.

    That is right for deep fades, and errs on the safe side for the highest powers.
    """

    def __init__(self, gains: Array) -> None:
        reach = logit(1 - _TAIL_DRAWS / len(gains))
        log_odds = np.linspace(-reach, reach, _KNOTS)
        log_gain = np.log(np.maximum(np.quantile(gains, expit(log_odds)), _NO_POWER))
        log_gain += 1e-12 * log_odds  # Strictly rising, even where nothing fades.
        low, high = (np.ptp(end) / (reach / 3) for end in (log_gain[:51], log_gain[-51:]))
        self._log_odds = np.r_[-reach - 700, log_odds, reach + 700]
        self._log_gain = np.r_[log_gain[0] - 700 * low, log_gain, log_gain[-1] + 700 * high]

    def quantile(self, share: float) -> float:
        return float(np.exp(np.interp(logit(share), self._log_odds, self._log_gain)))

    def received(self, side: Literal["below", "above"], level_w: float, input_w: Array) -> Array:
        """The share of blocks in which the gain takes `input_w` to that side of `level_w`."""
        with np.errstate(divide="ignore"):
            log_odds = np.interp(np.log(level_w / input_w), self._log_gain, self._log_odds)
        share = expit(log_odds if side == "below" else -log_odds)
        return np.where(share > 1e-100, share, 0.0)
