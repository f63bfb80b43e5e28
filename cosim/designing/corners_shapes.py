"""A part's curve as the nominal one, shifted along the power axis and then scaled at a few knots.

The shift carries the corner at which the converter cuts in. What is left is smooth both in the
power and in the part's deviations, so a few solved powers give it, and it can be interpolated.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from cosim.building.chain import ChainCurve
from cosim.circuits.engine import CHECKED_STRESS
from cosim.converters.base import Harvested
from cosim.errors import SIMULATION_ERRORS, SimulationError
from cosim.harvesters.base import Array
from link.units import dbm_to_w, from_db, to_db, w_to_dbm

_KNOTS_DB = (-30, -20, -13, -8, -4.5, -2, 0, 2, 4, 6.5, 9.5, 13, 18, 24, 32, 42, 54)
"""From the power at which the nominal efficiency has risen to half its peak."""
_USUAL_SLOPE, _STEEP = 2.0, 6.0
"""Of output against input, in decibels. Where a curve leaps, it is aligned there instead."""
_CLOSEST_DB = 0.7
_ALIGNED_DB = 0.01
_MOST_STEPS = 20
_LONGEST_STEP_DB = 6.0
_SCALED = ("net_w", "rectified_w", "rectified_v", "stress")


class Shapes:
    """Between curves and their *changes*: the shift, then each of `_SCALED` at each knot.

    Scales are in decibels. The shift is a share of the power, since the power that a detuned match
    needs is quadratic in its parts' values.
    """

    def __init__(self, nominal: ChainCurve) -> None:
        assert nominal.net_w is not None
        self.nominal, self._dbm = nominal, w_to_dbm(nominal.input_w)
        self._net_w = nominal.net_w
        self._idle_w = max(-float(nominal.net_w.min()), 0.0)
        pce = nominal.output_w / nominal.input_w
        if not (peak := pce.max()) > 0:
            raise SimulationError("the nominal part delivers nothing")
        least_w = self._idle_w / 4 + 1e-4 * nominal.output_w[pce > 0][0]
        self._floors = np.array([least_w, least_w, 1e-9, 1e-9])
        self._levels_db = self._levels(np.array([getattr(nominal, n) for n in _SCALED]))
        self._rising = slice(int(pce.argmax()) + 1)
        first, last = np.flatnonzero(pce > 0)[[0, -1]]
        middle = int(np.argmax(pce >= peak / 2))
        slopes = np.gradient(self._levels_db[0], self._dbm)
        if slopes[steepest := first + slopes[first : middle + 1].argmax()] > _STEEP:
            middle = steepest
        self.middle_dbm = float(self._dbm[middle])
        self._knots = self._chosen_knots(first, middle, last)
        self.knots_dbm = self._dbm[self._knots]
        self.size = 1 + len(_SCALED) * len(self._knots)

    def _chosen_knots(self, first: int, middle: int, last: int) -> np.ndarray:
        """Samples of the nominal curve, evenly along it near `middle` and sparser away from it."""
        steps_db = np.maximum(np.diff(self._dbm), np.diff(self._levels_db[0]) / _USUAL_SLOPE)
        along_db = np.append(0, steps_db.cumsum())
        knots = [middle]
        usual = np.abs(along_db[:, None] - along_db[middle] - _KNOTS_DB).argmin(axis=0)
        for at in (first, last, *usual):
            if first <= at <= last and np.abs(along_db[knots] - along_db[at]).min() > _CLOSEST_DB:
                knots.append(at)
        # Further past the ratings no model holds, and the last scales serve.
        past = [at for at in knots if at >= middle and self.nominal.stress[at] > CHECKED_STRESS]
        return np.array(sorted(at for at in knots if at <= min(past, default=last)))

    def _levels(self, values: Array) -> Array:
        """Shape (scaled, powers). The first is what the converter passes on before its draw."""
        sizes = np.vstack([np.maximum(values[0] + self._idle_w, 0), np.abs(values[1:])])
        return to_db(sizes + self._floors[:, None])

    def change(self, harvest: Callable[[float], Harvested]) -> Array:
        """That of the part whose steady state at an input power is `harvest`."""

        def levels_db(input_dbm: float) -> Array:
            one = harvest(float(dbm_to_w(input_dbm)))
            values = one.net_w, one.rectified_w, one.point.output_v, one.stress
            return self._levels(np.array(values)[:, None])[:, 0]

        shift_db, middle = self._shift_db(levels_db)
        found: list[Array] = []
        for dbm, at in zip(self.knots_dbm, self._knots, strict=True):
            try:
                own = middle if dbm == self.middle_dbm else levels_db(dbm + shift_db)
                found.append(own - self._levels_db[:, at])
            except SIMULATION_ERRORS:
                if not found or self.nominal.stress[at] <= 1:
                    raise
                found.append(found[-1])
        return np.append(from_db(shift_db) - 1, np.transpose(found))

    def _shift_db(self, levels_db: Callable[[float], Array]) -> tuple[float, Array]:
        """Where the part gives what the nominal does at `middle_dbm`, and its levels there."""
        rising = np.maximum.accumulate(self._levels_db[0, self._rising])
        shift_db, low_db, high_db, last = 0.0, -np.inf, np.inf, None
        for _ in range(_MOST_STEPS):
            found = levels_db(self.middle_dbm + shift_db)
            short_db = self.middle_dbm - np.interp(found[0], rising, self._dbm[self._rising])
            low_db, high_db = (shift_db, high_db) if short_db > 0 else (low_db, shift_db)
            if min(abs(short_db), high_db - low_db) < _ALIGNED_DB:
                return shift_db, found
            slope = max((last[1] - short_db) / (shift_db - last[0]), 0.5) if last else 1.0
            last = shift_db, short_db
            shift_db += np.clip(short_db / slope, -_LONGEST_STEP_DB, _LONGEST_STEP_DB)
            if not low_db < shift_db < high_db:
                shift_db = (low_db + high_db) / 2
        raise SimulationError("this part's curve is too unlike the nominal one")

    @staticmethod
    def shift_db(change: Array) -> float:
        return float(to_db(max(1 + change[0], 1e-3)))

    def curve(self, change: Array) -> ChainCurve:
        """The curve with that change. Its impedance and settling are the nominal ones, shifted."""
        nominal, scales_db = self.nominal, change[1:].reshape(len(_SCALED), -1)
        if len(self._knots) > 1:
            inside_dbm = np.clip(self._dbm, *self.knots_dbm[[0, -1]])
            scales_db = PchipInterpolator(self.knots_dbm, scales_db, axis=1)(inside_dbm)
        input_w = nominal.input_w * from_db(self.shift_db(change))
        gross_w, rectified_w, volts, stress = np.maximum(
            from_db(self._levels_db + scales_db) - self._floors[:, None], 0
        )
        rectified_w = np.minimum(rectified_w, input_w)
        net_w = np.minimum(gross_w - self._idle_w, input_w)
        # What it draws with next to no RF is the converter's own.
        net_w = np.where(self._net_w < -0.95 * self._idle_w, self._net_w, net_w)
        return replace(
            nominal,
            input_w=input_w,
            output_w=np.maximum(net_w, 0),
            net_w=net_w,
            rectified_w=rectified_w,
            rectified_v=np.copysign(volts, nominal.rectified_v),
            stress=stress,
        )
