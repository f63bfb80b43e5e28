"""The converter with fixed timing, as a table against its input voltage."""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from netlists.converter.boost import Boost
from netlists.converter.pulse import mean_currents, single_pulse
from netlists.errors import InputError

_PAST_OUTPUT_V = 0.8  # Far enough for the body diode to conduct all the time.
# The error at an interval's middle that splits it, near the design voltage and far above it. What
# remains once that middle has joined the grid is several times less.
_NEAR_TOLERANCE, _FAR_TOLERANCE = 4e-3, 2e-2
_MOST_POINTS = 90
_LEAST = np.array([-np.inf, 0, 0, 0, 0])
"""Of the current, and of each loss."""


@dataclass(frozen=True, eq=False)
class BoostTable:
    """A fixed-timing boost converter's mean current and losses against its input voltage.

    `characterise_boost` returns one. The output is the input less the losses, none of which is
    negative.

    Attributes
    ----------
    grid_v : ndarray, shape (points,)
        The input voltages that were simulated.
    current_a : ndarray, shape (points,)
        The mean input current.
    conduction_w : ndarray, shape (points,)
        The loss in the switches, body diodes, winding and core, and in the switch node's ringing.
    gate_drive_w : ndarray, shape (points,)
        The power that the gate drivers take.
    controller_w : ndarray, shape (points,)
        The quiescent power.
    leakage_w : ndarray, shape (points,)
        The loss in the switches at rest.

    Notes
    -----
    Below the design voltage, the inductor's current reverses and ends in the NMOS body diode. Below
    about half of it, the store is pumped back into the input, so current and output are negative.
    Above the design voltage the PMOS body diode finishes the pulse. Near the output voltage
    conduction becomes continuous, and above it the current flows straight through the diode.

    The input and the store are stiff over a pulse. An input ripple of 1 % takes a capacitor of 100
    × current × period / voltage, which is 3.6 µF for 50 µW at 0.8 V through 100 µH. Small inductors
    are efficient only with large, rare pulses, which need far more.
    """

    grid_v: np.ndarray
    current_a: np.ndarray
    conduction_w: np.ndarray
    gate_drive_w: np.ndarray
    controller_w: np.ndarray
    leakage_w: np.ndarray

    @cached_property
    def _curves(self) -> PchipInterpolator:
        rows = [self.conduction_w, self.gate_drive_w, self.controller_w, self.leakage_w]
        return PchipInterpolator(self.grid_v, [self.current_a, *rows], axis=1)

    @cached_property
    def _slope_s(self) -> float:
        return float(np.diff(self.current_a)[-1] / np.diff(self.grid_v)[-1])

    def _at(self, input_v: ArrayLike) -> np.ndarray:
        if isinstance(input_v, float) and 0 <= input_v <= self.grid_v[-1]:
            # A converter asks for one voltage at a time, thousands of times over.
            at = max(bisect.bisect_left(self.grid_v, input_v) - 1, 0)
            past_v = input_v - self.grid_v[at]
            rows = (past_v**3, past_v**2, past_v, 1.0) @ self._curves.c[:, at]
            return np.maximum(rows, _LEAST)
        volts = np.asarray(input_v, dtype=float)
        if not np.all(volts >= 0):
            raise InputError(f"input_v must be zero or positive, got {volts.min():g}")
        top_v = self.grid_v[-1]
        rows = self._curves(np.minimum(volts, top_v))
        rows[1:] = np.maximum(rows[1:], 0)
        # Past the table, more current flows straight through the body diode to the store.
        beyond_v = np.maximum(volts - top_v, 0)
        more_a = beyond_v * self._slope_s
        rows[0] += more_a
        rows[1] += beyond_v * rows[0] + _PAST_OUTPUT_V * more_a
        return rows

    def input_a(self, input_v: ArrayLike) -> np.ndarray:
        """The mean input current, which is smooth and rises with the voltage.

        Parameters
        ----------
        input_v : array_like, shape (...)
            The input voltage, zero or positive.

        Returns
        -------
        ndarray, shape (...)
            Amperes.
        """
        return self._at(input_v)[0]

    def output_w(self, input_v: ArrayLike) -> np.ndarray:
        """The net power into the store.

        Parameters
        ----------
        input_v : array_like, shape (...)
            The input voltage, zero or positive.

        Returns
        -------
        ndarray, shape (...)
            Watts, negative where the converter drains the store.
        """
        rows = self._at(input_v)
        return np.asarray(input_v) * rows[0] - rows[1:].sum(axis=0)

    def losses_w(self, input_v: ArrayLike) -> dict[str, np.ndarray]:
        """The losses, which add up with `output_w` to the input power.

        Parameters
        ----------
        input_v : array_like, shape (...)
            The input voltage, zero or positive.

        Returns
        -------
        dict of ndarray, shape (...)
            Watts under ``"conduction"``, ``"gate_drive"``, ``"controller"`` and ``"leakage"``.
        """
        names = ("conduction", "gate_drive", "controller", "leakage")
        return dict(zip(names, self._at(input_v)[1:], strict=True))


def _row(boost: Boost, input_v: float) -> list[float]:
    """One column of a `BoostTable`, in the order of its fields."""
    output_v = boost.output_v
    pulse = single_pulse(boost, input_v)
    drawn_a, stored_a, gate_a = mean_currents(boost, input_v, pulse)
    lost_w = max(input_v * drawn_a - output_v * stored_a, 0)
    resting_w = input_v * pulse.resting_a[0] - output_v * pulse.resting_a[1]
    # Above the output, what flows at rest is the body diode's forward current.
    leakage_w = min(max(resting_w, 0), lost_w) if input_v <= output_v else 0
    gate_w = max(output_v * gate_a, 0)
    return [input_v, drawn_a, lost_w - leakage_w, gate_w, boost.controller_w, leakage_w]


def _table(rows: list[list[float]]) -> BoostTable:
    grid_v, current_a, *losses = np.array(sorted(rows)).T
    # Where pulses meet each other's ringing, its phase ripples the current a little.
    return BoostTable(grid_v, np.maximum.accumulate(current_a), *losses)


def characterise_boost(boost: Boost, span_v: tuple[float, float] | None = None) -> BoostTable:
    """Simulate a fixed-timing boost converter against its input voltage.

    Parameters
    ----------
    boost : Boost
        The converter.
    span_v : tuple of float, optional
        The lowest and the highest input voltage. By default the table runs from 0 V to past the
        output voltage, where it also ends if the highest is infinite.

    Returns
    -------
    BoostTable
        On a grid that is refined where the curves bend.

    Notes
    -----
    One pulse is simulated in ngspice at each voltage, and scaled by the pulse rate. Where a pulse
    would meet the ringing or the current of the one before, periods are simulated until they
    repeat.

    The tests hold the current, the net output and the gate power to 2 % of a switched transient
    with a resistive source and an input capacitor, for 1 µH to 3 mH and from a fifth of the design
    voltage to above the output. Right at the onset of continuous conduction the current is so steep
    that an input ripple of 1 % moves it by more than that.
    """
    output_v = boost.output_v
    balanced_v = output_v * boost.off_s / (boost.on_s + boost.off_s)
    low_v, high_v = (balanced_v, math.inf) if span_v is None else span_v
    top_v = min(high_v, output_v)
    below = balanced_v * np.array([0, 0.4, 0.7] if span_v is None else [])
    above = np.geomspace(low_v, top_v, 2 + int(2.5 * np.log(top_v / low_v)))
    past = output_v + _PAST_OUTPUT_V * np.array([0.5, 0.9, 1] if high_v > output_v else [])
    grid = np.concatenate([below, above, past])
    rows = [_row(boost, volts) for volts in grid]
    design_a = abs(rows[below.size][1])
    pending = list(pairwise(grid))
    while pending and len(rows) < _MOST_POINTS:
        table, coarse, pending = _table(rows), pending, []
        for low, high in coarse:
            middle = (low + high) / 2
            rows.append(row := _row(boost, middle))
            scale_a = max(abs(row[1]), 0.3 * design_a)
            output_w = middle * row[1] - sum(row[2:])
            error = max(
                abs(table.input_a(middle) - row[1]) / scale_a,
                abs(table.output_w(middle) - output_w)
                / max(abs(output_w), 0.3 * design_a * balanced_v, 0.3 * middle * scale_a),
            )
            tolerance = _NEAR_TOLERANCE if low < min(3 * balanced_v, output_v) else _FAR_TOLERANCE
            if error > tolerance and high - low > 0.01 * min(high + balanced_v, 2):
                pending += [(low, middle), (middle, high)]
    return _table(rows)
