"""Device tables: grids refined until a cubic spline predicts the points between them."""

import contextlib

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from netlists.harmonic import sampling
from netlists.harmonic.devices import Device
from netlists.spice.session import SpiceError, Vectors

# By the number of dimensions, since a finer grid costs far more in three than in one.
_TOLERANCE = {1: 1e-5, 2: 1e-3, 3: 3e-3}
_FINEST_V = {1: 5e-4, 2: 1.5e-2, 3: 4e-2}
_FIRST_LADDER = {1: (1e-4, 0.12), 2: (3e-4, 0.4), 3: (1e-3, 0.5)}
_LAG_POINTS = {1: 12, 2: 4, 3: 2}
# A model of thin oxide passes hundreds of amps at a few times its rating, and ngspice gives up.
_RATINGS_SPANNED = {1: (3.0, 2.2, 1.6), 2: (2.4, 1.6), 3: (2.0, 1.4)}
_MOST_HALVINGS = 12
_LARGEST_V = 500.0
_THERMAL_V = 0.025


def _ladder(low_v: float, high_v: float, fine_v: float, growth: float) -> np.ndarray:
    """Points that include zero, `fine_v` apart there and further apart by `growth` of the value."""
    halves = []
    for end_v in (-low_v, high_v):
        length = np.arcsinh(end_v * growth / fine_v)
        halves.append(np.sinh(np.linspace(0, length, max(4, int(length / growth) + 2))))
    return np.concatenate([-halves[0][:0:-1], halves[1]]) * fine_v / growth


def _fit(grid: np.ndarray, values: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Knots and coefficients along one axis. Axis 0 has a corner at zero, where ends swap roles."""
    values = np.moveaxis(values, axis, 0)
    zero = int(np.abs(grid).argmin())
    parts = [slice(zero + 1), slice(zero, None)] if axis == 0 else [slice(None)]
    splines = [make_interp_spline(grid[part], values[part]) for part in parts]
    knots = np.concatenate([splines[0].t, *(spline.t[4:] for spline in splines[1:])])
    return knots, np.moveaxis(np.concatenate([spline.c for spline in splines]), 0, axis)


def _spline(name: str, axes: list[np.ndarray], values: np.ndarray) -> Vectors:
    """A spline as the kernel takes it: always three axes, of which unused ones have one entry."""
    knots = np.full((3, max(map(len, axes)) + 5), np.inf)
    for axis, grid in enumerate(axes):
        own, values = _fit(grid, values, axis)
        knots[axis, : len(own)] = own
    shape = (*values.shape[: len(axes)], 1, 1)[:3]
    return {f"{name}_knots": knots, name: np.ascontiguousarray(values.reshape(*shape, -1))}


def _refined(device: Device, temperature_c: float, grid: np.ndarray, axis: int) -> np.ndarray:
    """`grid`, halved wherever the spline misses on lines through the off, weak and on states."""
    dimensions, rating_v = device.dimensions, device.rating_v
    lines = [np.array([-0.5 * rating_v, 0.05, 0.5 * rating_v])]
    lines += [
        rating_v * np.array([0, 0.35, 0.8] if device.is_gate(i) else [-0.25, -0.1, 0])
        for i in range(1, dimensions)
    ]
    others = tuple(i for i in range(dimensions + 1) if i != axis)
    for _ in range(_MOST_HALVINGS):
        middles = (grid[1:] + grid[:-1]) / 2
        lines[axis] = np.sort(np.concatenate([grid, middles]))
        missed = np.zeros(len(middles), bool)
        current_a, charge_c = sampling.scan(device, temperature_c, lines, axis)
        # Rounding in a device's own resistors leaves this much noise in a current.
        noise_a = np.expand_dims(1e-12 * (np.abs(middles) + 0.01 * dimensions**3), others)
        for values, reach_v, least, noise in [
            (current_a, _THERMAL_V, 0, noise_a),
            (charge_c, 0.2, 1e-4, 1e-19),
        ]:
            known, true = (values.take(range(i, len(lines[axis]), 2), axis) for i in (0, 1))
            knots, coefficients = _fit(grid, known, axis)
            error = np.abs(BSpline(knots, coefficients, 3, axis=axis)(middles) - true)
            # Errors count against the largest terminal's value, and against the size near zero.
            size = np.abs(true).max(axis=-1, keepdims=True)
            near_zero = size.take([np.abs(middles + reach_v).argmin()], axis)
            allowed = max(_TOLERANCE[dimensions], least) * (size + near_zero) + noise
            missed |= (error > allowed).any(axis=others)
        # Far past its rating a MOSFET is smooth, but for corners that no rectifier works in.
        finest_v = _FINEST_V[dimensions] * np.maximum(1, np.abs(middles) / rating_v) ** 3
        if not (missed := missed & (np.diff(grid) > 1.5 * finest_v)).any():
            break
        grid = np.sort(np.concatenate([grid, middles[missed]]))
    return grid


def tabulate(device: Device, temperature_c: float) -> Vectors:
    """The arrays that describe `device` to harmonic balance.

    `flow` is a spline of the terminals' currents, then their charges, and `lag` one of the matrix
    K of `sampling.lag`. `delay_s` is the device's own RC, and `series_ohm` a resistance that is
    left to the linear network: inside the table it would lose its loss with the capacitance.
    """
    if device.element.kind == "d":
        series_ohm, low_v, high_v = sampling.junction(device, temperature_c)
        span_v = max(low_v, -_LARGEST_V), min(high_v, _LARGEST_V)
        table = _flow_table(device.without_series_resistance(), temperature_c, *span_v)
        return table | {"series_ohm": np.array(series_ohm), "delay_s": np.array(0.0)}
    for ratings in _RATINGS_SPANNED[device.dimensions]:
        with contextlib.suppress(SpiceError):
            high_v = ratings * device.rating_v
            table = _flow_table(device, temperature_c, -high_v, high_v)
            return table | _lag_table(device, temperature_c) | {"series_ohm": np.array(0.0)}
    raise SpiceError(f"ngspice cannot sweep the model {device.models[0].name}")


def _flow_table(device: Device, temperature_c: float, low_v: float, high_v: float) -> Vectors:
    dimensions = device.dimensions
    ladders = [_ladder(low_v, high_v, *_FIRST_LADDER[dimensions])]
    for axis in range(1, dimensions):
        gate = _ladder(low_v, high_v, 0.07 * device.rating_v, 0.15)
        # In a stack of stages a grounded body sits several ratings down.
        ladders.append(gate if device.is_gate(axis) else _ladder(4 * low_v, 1.2, 0.12, 0.3))
    axes = [_refined(device, temperature_c, ladders[i], i) for i in range(dimensions)]
    current_a, charge_c = sampling.scan(device, temperature_c, axes, 0)
    for axis in range(1, dimensions):
        plane = [np.zeros(1)] * axis + axes[axis:]
        charge_c += sampling.scan(device, temperature_c, plane, axis)[1]
    return _spline("flow", axes, np.concatenate([current_a, charge_c], axis=-1))


def _lag_table(device: Device, temperature_c: float) -> Vectors:
    """K is a small correction, so a coarse grid over the rated range serves."""
    count = _LAG_POINTS[device.dimensions] + 2
    half = device.rating_v * np.linspace(0, 1, count)
    both = np.concatenate([-half[:0:-1], half])
    body = np.linspace(-2 * device.rating_v, 0.5, 4)
    axes = [both if i == 0 or device.is_gate(i) else body for i in range(device.dimensions)]
    capacitance_f, lag = sampling.lag(device, temperature_c, axes)
    largest = [np.abs(matrix).max(axis=(-2, -1)) for matrix in (lag, capacitance_f)]
    delay_s = np.median(largest[0] / (largest[1] + 1e-18))
    return _spline("lag", axes, lag) | {"delay_s": np.array(delay_s)}
