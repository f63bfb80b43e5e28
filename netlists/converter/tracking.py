"""An upper bound: the same hardware, timed ideally at every input voltage and power."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.optimize import minimize_scalar

from netlists.converter.boost import SHORTEST_S, Boost
from netlists.converter.estimate import estimate, path_ohm
from netlists.converter.fixed import BoostTable, characterise_boost
from netlists.converter.pulse import ideally_timed

_LOWEST_V = 2e-3


@dataclass(frozen=True, eq=False)
class TrackingTable:
    """A boost converter's output under ideal MPPT, as `characterise_tracking` returns it.

    Attributes
    ----------
    grid_v : ndarray, shape (points,)
        Input voltages, of which the last is the output voltage.
    efficiency : ndarray, shape (points,)
        The best efficiency of a pulse at each, after gate drive.
    least_ohm : float
        The least resistance in the inductor's path.
    fixed_rows : ndarray, shape (6, voltages)
        The fields of the `BoostTable`, whose timing ideal MPPT is free to use too.
    """

    grid_v: np.ndarray
    efficiency: np.ndarray
    least_ohm: float
    fixed_rows: np.ndarray

    @cached_property
    def _fixed(self) -> BoostTable:
        return BoostTable(*self.fixed_rows)

    @cached_property
    def _curve(self) -> PchipInterpolator:
        return PchipInterpolator(np.log(self.grid_v), self.efficiency)

    def output_w(self, input_v: ArrayLike, input_w: ArrayLike) -> np.ndarray:
        """The net power into the store.

        Parameters
        ----------
        input_v : array_like, shape (...)
            The input voltage.
        input_w : array_like, shape (...)
            The power drawn at that voltage, broadcast against it.

        Returns
        -------
        ndarray, shape (...)
            Watts, negative where the quiescent power and the leakage exceed what is passed on.
        """
        losses = self._fixed.losses_w(input_v)
        standing_w = losses["controller"] + losses["leakage"]
        volts = np.maximum(input_v, self.grid_v[0])
        watts = np.asarray(input_w, dtype=float)
        output_v = self.grid_v[-1]
        efficiency = np.clip(self._curve(np.log(np.minimum(volts, output_v))), 0, 1)
        efficiency = efficiency * np.minimum(output_v / volts, 1)
        # However it is timed, the mean current heats the resistance in its path.
        amps = np.minimum(watts / volts, volts / (2 * self.least_ohm))
        ideal_w = np.minimum(efficiency * watts, amps * (volts - amps * self.least_ohm))
        drawn_w = np.asarray(input_v) * self._fixed.input_a(input_v)
        share = np.clip(watts / np.where(drawn_w > 0, drawn_w, np.inf), 0, 1)
        slowed_w = share * (self._fixed.output_w(input_v) + standing_w)
        return np.minimum(np.maximum(ideal_w, slowed_w), watts) - standing_w


def _best_efficiency(boost: Boost, input_v: float) -> float:
    """Climb from the estimated best on-time by simulated pulses, then fit a parabola to the top."""

    def estimated_loss(log_on: float) -> float:
        pulse = estimate(boost, input_v, np.exp(log_on))
        return -pulse.output_j / pulse.input_j

    def simulated(log_on: float) -> float:
        _, pulse = ideally_timed(boost, input_v, np.exp(log_on))
        return max(pulse.efficiency(input_v, boost.output_v), -1)

    longest_s = max(2 * boost.inductor_h / path_ohm(boost)[0], 2 * SHORTEST_S)
    start = minimize_scalar(estimated_loss, bounds=np.log([SHORTEST_S, longest_s])).x
    step = 0.3
    found = {k: simulated(start + k * step) for k in (-1, 0, 1)}
    for _ in range(8):
        top = max(found, key=lambda k: (found[k], -abs(k)))
        if found[top] <= 0 or not (missing := {top - 1, top + 1} - set(found)):
            break
        found |= {k: simulated(start + k * step) for k in missing}
    left, peak, right = (found.get(k, found[top]) for k in (top - 1, top, top + 1))
    if (bend := 2 * peak - left - right) > 0 and peak >= max(left, right):
        peak += (right - left) ** 2 / (8 * bend)
    return min(max(peak, *found.values()), 1)


def characterise_tracking(boost: Boost, fixed: BoostTable | None = None) -> TrackingTable:
    """Simulate a boost converter under ideal maximum power point tracking (MPPT).

    This is an upper bound for the same hardware. It has the best on-time and zero-current turn-off
    at every voltage, a pulse rate that follows the power, and no extra cost for the sensing. It is
    capped by the resistance in the inductor's path, and is never below fixed timing.

    Parameters
    ----------
    boost : Boost
        The converter.
    fixed : BoostTable, optional
        Its table from `characterise_boost`, which is otherwise simulated again.

    Returns
    -------
    TrackingTable
        The output against input voltage and power.
    """
    output_v = boost.output_v
    low = np.geomspace(_LOWEST_V, output_v / 2, 14)
    grid_v = np.concatenate([low, output_v * np.array([0.7, 0.85, 0.95, 1])])
    efficiency = np.full(grid_v.size, -1.0)
    efficiency[-1] = 1  # Nothing is left to convert: the PMOS switch stays on.
    for i in reversed(range(grid_v.size - 1)):
        efficiency[i] = _best_efficiency(boost, grid_v[i])
        if efficiency[i] <= 0:
            break
    return TrackingTable(
        grid_v=grid_v,
        efficiency=efficiency,
        least_ohm=min(path_ohm(boost)),
        fixed_rows=np.array(astuple(fixed or characterise_boost(boost))),
    )
