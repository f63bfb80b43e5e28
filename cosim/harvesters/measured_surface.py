"""I(P, V) from a table that has several loads or voltages at each power."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator, RegularGridInterpolator
from scipy.optimize import isotonic_regression, minimize_scalar

from cosim.errors import InputError
from cosim.harvesters.base import Array, checked_power_w
from cosim.harvesters.carrier import SAME_FREQUENCY, frequency_weights
from cosim.tables import Table, alike, to_levels
from link.units import dbm_to_w

_VOLTAGES = 241
_STEP_DB = 0.25
_SAME = 0.05
"""Readings whose loads or voltages are this close are one point: their slope would be noise."""
_TOP_SHARE = 0.5
"""The share of the highest power from which the slope for still higher ones is taken."""
_CURVED_LEVELS = 3
_THERMAL_V, _MOST_DIODES = 0.027, 16

Points = tuple[Array, Array]
"""Rising voltages at one power, and the falling currents there."""


@dataclass(frozen=True, eq=False)
class MeasuredSurface:
    """The DC current against RF power and the size of the output voltage. Call it with both.

    Past open circuit the current tends to `-leakage_a`. Below the lowest power it is linear in
    power, and above the highest it is linear in amplitude.
    """

    input_w: Array
    """From 0 to the highest that was measured."""
    output_v: Array
    """From 0 to the highest that was measured."""
    current_a: Array
    """Shape (powers, voltages)."""
    lowest_v: Array
    """The lowest voltage that was measured at each power."""
    largest_ohm: float
    """The lightest load that was measured."""
    leakage_a: float

    @functools.cached_property
    def _inside(self) -> RegularGridInterpolator:
        return RegularGridInterpolator((self.input_w, self.output_v), self.current_a)

    def least_v(self, input_w: ArrayLike) -> Array:
        """`lowest_v` at any power."""
        return np.interp(np.asarray(input_w, dtype=float), self.input_w, self.lowest_v)

    def __call__(self, input_w: ArrayLike, output_v: ArrayLike) -> Array:
        input_w, output_v = np.broadcast_arrays(checked_power_w(input_w), output_v)
        if not np.all((output_v >= 0) & (output_v <= self.output_v[-1] * (1 + 1e-9))):
            raise InputError(f"output_v must be from 0 to the table's {self.output_v[-1]:g} V")
        top_w, output_v = self.input_w[-1], np.minimum(output_v, self.output_v[-1])
        amps = self._inside((np.minimum(input_w, top_w), output_v))
        if (input_w <= top_w).all():
            return amps
        slope = (self.current_a[-1] - self._inside((_TOP_SHARE * top_w, self.output_v))).clip(0)
        beyond = (np.sqrt(input_w / top_w) - 1).clip(0) / (1 - np.sqrt(_TOP_SHARE))
        return amps + beyond * np.interp(output_v, self.output_v, slope)


def _merged(points: Array, keys: Array, least_step: float) -> Array:
    """In the order of `keys`, with neighbours that are no further apart as their mean."""
    order = np.argsort(keys, kind="stable")
    group = np.append(0, np.cumsum(np.diff(keys[order]) > least_step))
    return np.array([np.bincount(group, row[order]) for row in points]) / np.bincount(group)


def _points(rows: pd.DataFrame) -> Points:
    """Readings at one load or voltage become one, as do any whose current does not fall."""
    points = np.array([rows.volts, rows.amps])
    log_v, log_a = np.log(points.clip(1e-30))
    points = _merged(points, log_v - log_a, _SAME)
    points = _merged(points, np.log(points[0].clip(1e-30)), _SAME)
    volts, amps = _merged(points, -isotonic_regression(points[1], increasing=False).x, 0)
    return volts, amps


def _on_common_levels(rows: pd.DataFrame) -> pd.DataFrame:
    """Fixed loads that were swept in different steps, each at all the levels in its range."""
    loads = alike((rows.volts / rows.amps).where((rows.amps > 0) & (rows.volts > 0)), 0.01)
    if loads.isna().any() or rows.level.groupby(loads).nunique().min() < 2:
        return rows
    curves = rows[["volts", "amps"]].apply(np.log).groupby([rows.level, loads]).mean().unstack()
    curves = curves.interpolate(method="index", limit_area="inside").stack().dropna()
    return curves.apply(np.exp).reset_index("level").reset_index(drop=True)


def _curvature_a(volts: Array, amps: Array) -> float:
    """The I of A·exp(-V/V₀) - I, a diode's mean current; NaN if a line does nearly as well."""
    least_a = max(0.0, -amps.min()) + 1e-3 * np.ptp(amps)

    def misfit(log_a: float) -> float:
        lifted = amps + np.exp(log_a)
        line = np.polyval(np.polyfit(volts, np.log(lifted), 1, w=lifted), volts)
        return float(np.sum((np.exp(line) - lifted) ** 2))

    bounds = np.log([least_a, least_a + 100 * np.abs(amps).max()])
    best = minimize_scalar(misfit, bounds=bounds)
    return float(np.exp(best.x)) if best.fun < 0.05 * misfit(bounds[1]) else np.nan


def _leakage_a(levels: list[Points], fall_s: float) -> float:
    """What the output loses to the rectifier with no RF.

    The lowest powers show it in how the current curves. Where they do not, it is that of a doubler
    whose current falls by `fall_s` with voltage at open circuit.
    """
    found = np.array(
        [_curvature_a(*level) for level in [lv for lv in levels if len(lv[0]) > 3][:_CURVED_LEVELS]]
    )
    is_plain = len(found) > 0 and found.max() < 2 * found.min()
    estimate_a = (
        min(found[0], _MOST_DIODES * _THERMAL_V * fall_s) if is_plain else 2 * _THERMAL_V * fall_s
    )
    return max(estimate_a, *(-1.01 * amps.min() for _, amps in levels))


def _slopes(points: Points) -> tuple[float, float]:
    """The current's fall with voltage at the lowest voltage and at the highest."""
    falls = -np.diff(points[1]) / np.diff(points[0])
    return falls[0], falls[-1]


def _across(points: Points, slopes: tuple[float, float], leakage_a: float, grid_v: Array) -> Array:
    volts, amps = points
    inside = np.clip(grid_v, volts[0], volts[-1])
    found = (
        PchipInterpolator(volts, amps)(inside) if len(volts) > 1 else np.full_like(grid_v, amps[0])
    )
    room_a = max(amps[-1] + leakage_a, 1e-18)
    past = room_a * np.expm1(-slopes[1] * (grid_v - volts[-1]).clip(0) / room_a)
    return found + slopes[0] * (volts[0] - grid_v).clip(0) + past


def _at_frequency(rows: pd.DataFrame, grid_w: Array, grid_v: Array) -> tuple[Array, float] | None:
    by_level = {dbm: _points(part) for dbm, part in _on_common_levels(rows).groupby("level")}
    sloped = {dbm: _slopes(points) for dbm, points in by_level.items() if len(points[0]) > 1}
    if len(by_level) < 2 or 4 * len(sloped) < len(by_level):
        return None
    known_dbm, lowest = np.array(list(sloped), float), list(sloped.values())[:_CURVED_LEVELS]
    leakage_a = _leakage_a(list(by_level.values()), float(np.median(lowest, axis=0)[1]))
    levels_dbm = np.array(list(by_level), float)
    # A power that was measured at one voltage alone takes the slopes of the nearest others.
    slopes = np.array(
        [np.interp(levels_dbm, known_dbm, end) for end in zip(*sloped.values(), strict=True)]
    ).T
    curves = [
        _across(points, tuple(own), leakage_a, grid_v)
        for points, own in zip(by_level.values(), slopes, strict=True)
    ]
    dark = _across((np.zeros(1), np.zeros(1)), tuple(slopes[0]), leakage_a, grid_v)
    dark = np.minimum(dark, curves[0])
    levels_w = dbm_to_w(levels_dbm)
    amps = PchipInterpolator(np.sqrt(levels_w), curves)(np.sqrt(grid_w.clip(*levels_w[[0, -1]])))
    return dark + np.minimum(grid_w / levels_w[0], 1)[:, None] * (amps - dark), leakage_a


def measured_surface(table: Table, frequency_hz: float) -> MeasuredSurface | None:
    """The surface of a table from `read_bench`; None if it has but one load or voltage a power."""
    values = table.values
    if {"output_v", "output_a"} <= set(values):
        volts, amps = values.output_v, values.output_a
        # A current that flows back from a held voltage is no noise.
        is_sound = ~values.under_noise | (volts > 0.1 * volts.max())
    elif "load_ohm" in values:
        volts = np.sqrt(values.output_w.clip(0) * values.load_ohm)
        amps, is_sound = volts / values.load_ohm, ~values.under_noise
    else:
        return None
    rows = pd.DataFrame({"level": to_levels(values.input_w), "volts": volts, "amps": amps})
    rows = rows[is_sound & (volts >= 0)].dropna()
    parts = [(rows, 1.0)]
    if "frequency_hz" in values:
        measured_hz = alike(values.frequency_hz, SAME_FREQUENCY / 10)[rows.index]
        weights = frequency_weights(np.unique(measured_hz), frequency_hz, table)
        parts = [(rows[measured_hz == hz], weight) for hz, weight in weights.items()]
    rows = pd.concat([part for part, _ in parts])
    low_dbm, high_dbm = rows.level.min(), min(part.level.max() for part, _ in parts)
    if not (high_dbm > low_dbm and rows.volts.max() > 0):
        return None
    count = int(np.ceil((high_dbm - low_dbm) / _STEP_DB)) + 1
    grid_w = np.append(0, dbm_to_w(np.linspace(low_dbm, high_dbm, count)))
    grid_v = rows.volts.max() * np.linspace(0, 1, _VOLTAGES) ** 2
    grid_a, leakage_a = np.zeros((len(grid_w), len(grid_v))), 0.0
    for part, weight in parts:
        if (found := _at_frequency(part, grid_w, grid_v)) is None:
            return None
        grid_a, leakage_a = grid_a + weight * found[0], leakage_a + weight * found[1]
    largest_ohm = (rows.volts / rows.amps.clip(0)).max()
    lowest = _on_common_levels(rows).groupby("level").volts.min()
    lowest_v = np.interp(grid_w, np.append(0, dbm_to_w(lowest.index)), np.append(0, lowest))
    return MeasuredSurface(grid_w, grid_v, grid_a, lowest_v, largest_ohm, leakage_a)
