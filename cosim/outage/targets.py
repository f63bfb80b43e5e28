"""The input power that a target outage needs, and the floor under which no power takes it."""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from cosim.harvesters.build import BEYOND_CURVE, ScenarioHarvester
from cosim.harvesters.formulas import Array
from link.relay.estimates import Curve
from link.relay.outage import RelayLink, User
from link.units import dbm_to_w, to_db, w_to_dbm

HIGHEST_SEARCHED_DBM = 40.0
_SCAN_STEP_DB = 1.0
_TOLERANCE_DB = 1e-4
_NO_FLOOR_BELOW = 1e-80
_NO_ESTIMATION_FLOOR_BELOW = 1e-30
_BOUNDLESS_W = 1e60
# An output has levelled off when twice the input raises it by less than this factor.
_LEVEL = 1.25


@dataclass(frozen=True, kw_only=True)
class Floor:
    """The least outage that any input power gives."""

    cause: Literal["interference", "starved", "falls", "saturates", "estimation"]
    """The power split forbids decoding; the harvest never suffices; the harvester's output falls at
    high power; it levels off; or the channel estimate's error does not vanish."""
    outage: float
    input_dbm: float
    """Where outage is least."""


@dataclass(frozen=True)
class OutageSearch:
    """One user's outage over all input powers that the harvester's curve can speak for."""

    link: RelayLink
    harvester: ScenarioHarvester
    user: User
    at_least_dbm: float = -math.inf
    """The search goes at least this high."""

    @functools.cached_property
    def _curve(self) -> Curve:
        harvest, breaks_w = self.harvester.model.dc_power_w, self.harvester.breaks_w
        return self.link.outage_curve(self.user, harvest, breaks_w=breaks_w)

    def _at(self, input_dbm: float) -> float:
        return float(self._curve(dbm_to_w(input_dbm)))

    def _log_at(self, input_dbm: float) -> float:
        return math.log(max(self._at(input_dbm), 1e-300))

    @functools.cached_property
    def highest_dbm(self) -> float:
        if "stress" not in self.harvester.samples:
            return max(HIGHEST_SEARCHED_DBM, self.at_least_dbm)
        reach_db = to_db(self.link.rectifier_gain.quantile(1 - BEYOND_CURVE))
        return max(float(w_to_dbm(self.harvester.breaks_w[-1]) - reach_db), self.at_least_dbm)

    @functools.cached_property
    def _scan(self) -> tuple[Array, Array]:
        """Outage on a grid, from where even the relay cannot decode, with its minima put in."""
        lowest_dbm = min(float(w_to_dbm(self.link.sensitivity_w(self.user))), self.highest_dbm)
        lowest_dbm -= max(25, float(to_db(self.link.relay_gain.quantile(0.999))))
        grid = np.arange(self.highest_dbm, lowest_dbm, -_SCAN_STEP_DB)
        if (output_w := self.harvester.samples.get("output_w")) is not None:
            # With little fading, a window around the harvester's best power can be a narrow one.
            best_w = self.harvester.breaks_w[output_w.argmax()]
            best_dbm = w_to_dbm(best_w / self.link.rectifier_gain.quantile(0.5))
            grid = np.append(grid, np.minimum(best_dbm, self.highest_dbm))
        grid = np.unique(grid)
        outage = self._curve(dbm_to_w(grid))
        before, here, after = outage[:-2], outage[1:-1], outage[2:]
        dips = (here <= np.minimum(before, after)) & (here < 0.99 * np.maximum(before, after))
        for dip in np.flatnonzero(dips & (here > _NO_FLOOR_BELOW)):
            bounds = grid[dip], grid[dip + 2]
            best = minimize_scalar(self._log_at, bounds=bounds, options={"xatol": 0.01})
            grid, outage = np.append(grid, best.x), np.append(outage, math.exp(best.fun))
        return np.sort(grid), outage[np.argsort(grid)]

    def window_dbm(self, target: float) -> tuple[float, float]:
        """The least input power that meets `target`, and the next at which it is lost again.

        Either is NaN if the search does not come to it.
        """
        grid, outage = self._scan
        crossings = np.flatnonzero(np.diff(outage <= target))
        edges = [self._root(grid[i], grid[i + 1], target) for i in crossings[:2]]
        first, last, *_ = *edges, math.nan, math.nan
        return first, last

    def _root(self, low_dbm: float, high_dbm: float, target: float) -> float:
        # A shade wider, since a grid point on the target itself may now round to the other side.
        ends = low_dbm - _TOLERANCE_DB, high_dbm + _TOLERANCE_DB
        miss = functools.cache(lambda input_dbm: self._log_at(input_dbm) - math.log(target))
        if miss(ends[0]) * miss(ends[1]) > 0:
            return min(ends, key=lambda end: abs(miss(end)))
        return float(brentq(miss, *ends, xtol=_TOLERANCE_DB))

    def floor(self) -> Floor | None:
        """The floor; none if outage is negligible, or the harvest still grows at the end."""
        if math.isinf(self.link.sensitivity_w(self.user)):
            return Floor(cause="interference", outage=1.0, input_dbm=math.nan)
        grid, outage = self._scan
        least, where_dbm = float(outage.min()), float(grid[outage.argmin()])
        if least < _NO_FLOOR_BELOW:
            return None
        if outage[-1] > 1.01 * least:
            return Floor(cause="falls", outage=least, input_dbm=where_dbm)
        input_w = dbm_to_w(grid[-1] + np.array([-3, 0, 100])) * self.link.feed_gain
        half_w, full_w, final_w = self.link.rectifiers * self.harvester.model.dc_power_w(input_w)
        first = float(self.link.first_hop_outage(self.user, _BOUNDLESS_W))

        def limit(harvested_w: float) -> float:
            """In the limit only the second hop's fading is left, and the errors of estimation."""
            return first + (1 - first) * float(self.link.second_hop_outage(self.user, harvested_w))

        known = self.link.relay.is_known and getattr(self.link, self.user).is_known
        blind = 0.0 if known else limit(_BOUNDLESS_W)
        levelled = full_w <= _LEVEL * half_w
        if blind > _NO_ESTIMATION_FLOOR_BELOW and not (levelled and limit(final_w) > 2 * blind):
            return Floor(cause="estimation", outage=min(least, blind), input_dbm=where_dbm)
        least = min(least, limit(final_w))
        if not levelled or least < _NO_FLOOR_BELOW:
            return None
        return Floor(
            cause="starved" if least > 0.99 else "saturates", outage=least, input_dbm=where_dbm
        )
