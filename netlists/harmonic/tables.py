"""Device tables: grids refined until a cubic spline predicts the points between them.

A MOSFET with several free terminals is sampled in full once for its whole family (see `relative`).
Its own table is those samples, scaled, plus a difference that is small and so needs few points.
"""

import contextlib
from collections.abc import Sequence

import numpy as np

from netlists.harmonic import kernels, sampling
from netlists.harmonic.devices import Device
from netlists.harmonic.splines import resampled, spline
from netlists.harmonic.widths import width_m
from netlists.spice.session import SpiceError, Vectors

# By the number of dimensions, since a finer grid costs far more in three than in one.
# In one dimension the points that test a grid then join it, which leaves a 16th of this error.
_TOLERANCE = {1: 1e-4, 2: 1e-3, 3: 3e-3}
_CHARGE_TOLERANCE = _TOLERANCE | {1: 1e-3}
_FINEST_V = {1: 1e-3, 2: 1.5e-2, 3: 4e-2}
_FIRST_LADDER = {1: (2e-4, 0.24), 2: (3e-4, 0.4), 3: (1e-3, 0.5)}
_LAG_POINTS = {1: 12, 2: 4, 3: 2}
# A model of thin oxide passes hundreds of amps at a few times its rating, and ngspice gives up.
_RATINGS_SPANNED = {1: (3.0, 2.2, 1.6), 2: (2.4, 1.6), 3: (2.0, 1.4)}
_MOST_HALVINGS = 12
# A difference from a relative is sampled this many points apart at most, and takes this share of
# the tolerance.
_WIDEST_STRIDE = 4
_DIFFERENCE_SHARE = 0.5
# A relative's grid serves until it misses by this many tolerances.
_RELATIVES_SLACK = 2.0
_LARGEST_V = 500.0
_THERMAL_V = 0.025
_CONDUCTS_V = 0.45
_FORWARD_V = 0.7
_NOISE_A = 1e-12

Samples = tuple[list[np.ndarray], np.ndarray]
"""A grid's axes, and the currents and charges on it."""


def _ladder(low_v: float, high_v: float, fine_v: float, growth: float) -> np.ndarray:
    """Points that include zero, `fine_v` apart there and further apart by `growth` of the value."""
    halves = []
    for end_v in (-low_v, high_v):
        length = np.arcsinh(end_v * growth / fine_v)
        halves.append(np.sinh(np.linspace(0, length, max(4, int(length / growth) + 2))))
    return np.concatenate([-halves[0][:0:-1], halves[1]]) * fine_v / growth


def _spline(name: str, axes: list[np.ndarray], values: np.ndarray) -> Vectors:
    return dict(zip((f"{name}_knots", name), spline(axes, values), strict=True))


def _test_lines(device: Device) -> list[np.ndarray]:
    """For each axis, where the lines along the others cross it: in the off, weak and on states."""
    rating_v = device.rating_v
    return [np.array([-0.5 * rating_v, 0.05, 0.5 * rating_v])] + [
        rating_v * np.array([0, 0.35, 0.8] if device.is_gate(i) else [-0.25, -0.1, 0])
        for i in range(1, device.dimensions)
    ]


def _leeway(device: Device, points: np.ndarray) -> np.ndarray:
    """Far past its rating a MOSFET is smooth, but for corners that no rectifier works in."""
    return np.maximum(1, np.abs(points) / device.rating_v) ** (6 * (device.element.kind == "m"))


def _excess(
    device: Device, points: np.ndarray, true: np.ndarray, error: np.ndarray, axis: int
) -> np.ndarray:
    """At each of `points` along `axis`, the largest error on any line over what is allowed."""
    terminals = device.dimensions
    true, error = (
        np.abs(np.moveaxis(flows, axis, 0)).reshape(len(points), -1, 2, terminals).max(axis=-1)
        for flows in (true, error)
    )
    # Errors count against the largest terminal's value, and against the size near zero.
    current_a, charge_c = (
        true[..., i] + true[np.abs(points + reach_v).argmin(), :, i]
        for i, reach_v in enumerate([_THERMAL_V, 0.2])
    )
    # Rounding in a device's own resistors leaves this much noise in a current.
    noise_a = _NOISE_A * (np.abs(points)[:, None] + 0.01 * terminals**3)
    return np.maximum(
        error[..., 0] / (_TOLERANCE[terminals] * current_a + noise_a),
        error[..., 1] / (_CHARGE_TOLERANCE[terminals] * charge_c + 1e-19),
    ).max(axis=1) / _leeway(device, points)


def _halvings(device: Device, grid: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """How often to halve each step of `grid` now. Each time leaves a 16th of its error."""
    leeway = _leeway(device, (grid[1:] + grid[:-1]) / 2) ** (1 if device.dimensions == 1 else 0.5)
    room = np.diff(grid) / (1.5 * _FINEST_V[device.dimensions] * leeway)
    is_twice = (excess > 40) & (room > 4) & (device.dimensions == 1)
    return ((excess > 1) & (room > 1)).astype(int) + is_twice


def _refined(
    device: Device, temperature_c: float, lines: list[np.ndarray], axis: int, slack: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The grid `lines[axis]`, halved wherever the spline misses on those lines.

    Returns its points with the middles between them, and the samples there.
    """
    lines, grid = list(lines), lines[axis]
    lines[axis] = points = np.union1d(grid, (grid[1:] + grid[:-1]) / 2)
    flows = sampling.scan(device, temperature_c, lines, axis)
    for _ in range(_MOST_HALVINGS):
        grid, middles = points[::2], points[1::2]
        known, true = (flows.take(range(i, len(points), 2), axis) for i in (0, 1))
        error = resampled(grid, known, axis, middles) - true
        halvings = _halvings(device, grid, _excess(device, middles, true, error, axis) / slack)
        if not halvings.any():
            break
        parts = np.repeat(2**halvings, 2)
        before = np.repeat(np.arange(len(parts)), parts - 1)
        shares = (np.arange(len(before)) - np.searchsorted(before, before) + 1) / parts[before]
        new = points[before] + shares * np.diff(points)[before]
        try:
            lines[axis] = np.unique([points[before], new, points[before + 1]])
            found = np.moveaxis(sampling.scan(device, temperature_c, lines, axis), axis, -1)
        except SpiceError:  # ngspice's limiting can go in circles on a long jump into conduction.
            lines[axis] = np.union1d(points, new)
            found = np.moveaxis(sampling.scan(device, temperature_c, lines, axis), axis, -1)
        # Behind a resistance, a charge depends a little on the steps that led to it. So each new
        # one counts from its two neighbours.
        left, right = (
            np.moveaxis(flows, axis, -1)[..., i] - found[..., lines[axis].searchsorted(points[i])]
            for i in (before, before + 1)
        )
        found = found[..., lines[axis].searchsorted(new)]
        charges = np.s_[..., device.dimensions :, :]
        found[charges] += (left + shares * (right - left))[charges]
        points = np.insert(points, before + 1, new)
        flows = np.insert(flows, before + 1, np.moveaxis(found, -1, axis), axis)
    return points, flows


def _scan_grid(device: Device, temperature_c: float, axes: list[np.ndarray]) -> np.ndarray:
    """Currents, and charges that count from the state with no voltage at all."""
    flows = sampling.scan(device, temperature_c, axes, 0)
    for axis in range(1, terminals := len(axes)):
        plane = [np.zeros(1)] * axis + axes[axis:]
        flows[..., terminals:] += sampling.scan(device, temperature_c, plane, axis)[..., terminals:]
    return flows


def _sample_span(device: Device, temperature_c: float, low_v: float, high_v: float) -> Samples:
    ladders = [_ladder(low_v, high_v, *_FIRST_LADDER[device.dimensions])]
    for axis in range(1, device.dimensions):
        gate = _ladder(low_v, high_v, 0.07 * device.rating_v, 0.15)
        # In a stack of stages a grounded body sits several ratings down.
        ladders.append(gate if device.is_gate(axis) else _ladder(4 * low_v, 1.2, 0.12, 0.3))
    lines = _test_lines(device)
    refined = [
        _refined(device, temperature_c, [*lines[:i], grid, *lines[i + 1 :]], i)
        for i, grid in enumerate(ladders)
    ]
    if device.dimensions == 1:
        return [refined[0][0]], refined[0][1]
    axes = [points[::2] for points, _ in refined]
    return axes, _scan_grid(device, temperature_c, axes)


def _sample(device: Device, temperature_c: float) -> Samples:
    for ratings in _RATINGS_SPANNED[device.dimensions]:
        with contextlib.suppress(SpiceError):
            high_v = ratings * device.rating_v
            return _sample_span(device, temperature_c, -high_v, high_v)
    raise SpiceError(f"ngspice cannot sweep the model {device.models[0].name}")


def family_samples(relative: Device, temperature_c: float) -> Vectors:
    """What `tabulate` takes for each device that has this relative."""
    axes, flows = _sample(relative, temperature_c)
    return {"flows": flows} | {f"axis{i}": axis for i, axis in enumerate(axes)}


def _sizes(drain_v: np.ndarray, flows: np.ndarray) -> np.ndarray:
    """What a difference is taken relative to. For currents that removes their exponentials."""
    near_zero = flows[[np.abs(drain_v - side * _THERMAL_V).argmin() for side in (-1, 1)]]
    sizes = np.sqrt(flows**2 + ((near_zero**2).sum(axis=0) + _NOISE_A**2))
    sizes[..., flows.shape[-1] // 2 :] = 1
    return sizes


def _needed_points(
    device: Device,
    grid: np.ndarray,
    true: np.ndarray,
    difference: np.ndarray,
    sizes: np.ndarray,
    axis: int,
) -> np.ndarray:
    """The indices of `grid` that resolve `difference`, among which are the zero and both ends."""
    # A small signal's rectification lies in errors that are too small to test for.
    strides = np.where((np.abs(grid) < 2 * _THERMAL_V) & (axis == 0), 2, _WIDEST_STRIDE)
    from_zero = np.arange(len(grid)) - np.abs(grid).argmin()
    kept = np.union1d(np.flatnonzero(from_zero % strides == 0), [0, len(grid) - 1])
    while True:
        fitted = sizes * resampled(grid[kept], (difference / sizes).take(kept, axis), axis, grid)
        excess = _excess(device, grid, true, fitted - difference, axis)
        missed = np.flatnonzero(excess > _DIFFERENCE_SHARE)
        if not len(after := np.searchsorted(kept, np.setdiff1d(missed, kept))):
            return kept
        kept = np.union1d(kept, (kept[after - 1] + kept[after]) // 2)


def _corrected(device: Device, temperature_c: float, like: Samples) -> Samples:
    """The device's samples, from those of one that is much like it."""
    axes, flows, terminals, kept = list(like[0]), like[1], device.dimensions, []
    sizes, crossings = _sizes(axes[0], flows), _test_lines(device)
    # The junctions differ most from the relative's, and show that only where they conduct.
    for axis in range(1, terminals):
        if not device.is_gate(axis):
            crossings[axis] = np.append(crossings[axis], _FORWARD_V)
    for axis, grid in enumerate(like[0]):
        pairs = zip(axes, crossings, strict=True)
        at = [np.abs(own[:, None] - line).argmin(axis=0) for own, line in pairs]
        lines = [grid if i == axis else axes[i][at[i]] for i in range(terminals)]
        points, true = _refined(device, temperature_c, lines, axis, _RELATIVES_SLACK)
        axes[axis], true = points[::2], true.take(range(0, len(points), 2), axis)
        if len(axes[axis]) > len(grid):
            sizes = _sizes(axes[0], flows := resampled(grid, flows, axis, axes[axis]))
        at[axis] = np.arange(len(axes[axis]))
        difference = true - flows[np.ix_(*at)]
        at_zero = difference.take([np.abs(axes[axis]).argmin()], axis)
        difference[..., terminals:] -= at_zero[..., terminals:]
        kept.append(_needed_points(device, axes[axis], true, difference, sizes[np.ix_(*at)], axis))
    coarse = [grid[indices] for grid, indices in zip(axes, kept, strict=True)]
    mesh = np.ix_(*kept)
    shares = (_scan_grid(device, temperature_c, coarse) - flows[mesh]) / sizes[mesh]
    for axis, grid in enumerate(axes):
        shares = resampled(coarse[axis], shares, axis, grid)
    return axes, flows + shares * sizes


def tabulate(
    device: Device, temperature_c: float, family: Vectors | None = None, scale: float = 1.0
) -> Vectors:
    """The arrays that describe `device` to harmonic balance.

    `flow` is a spline of the terminals' currents, then their charges, and `lag` one of the matrix
    K of `sampling.lag`. `delay_s` is the device's own RC, and `series_ohm` a resistance that is
    left to the linear network: inside the table it would lose its loss with the capacitance.
    `family` holds the `family_samples` of its relative, of which it is about `scale` in parallel.
    """
    if device.element.kind == "d":
        series_ohm, low_v, high_v = sampling.junction(device, temperature_c)
        span_v = max(low_v, -_LARGEST_V), min(high_v, _LARGEST_V)
        junction = _sample_span(device.without_series_resistance(), temperature_c, *span_v)
        table = _spline("flow", *junction)
        return table | {"series_ohm": np.array(series_ohm), "delay_s": np.array(0.0)}
    samples = None
    if family:
        axes = [family[f"axis{i}"] for i in range(device.dimensions)]
        with contextlib.suppress(SpiceError):
            samples = _corrected(device, temperature_c, (axes, scale * family["flows"]))
    table = _spline("flow", *(samples or _sample(device, temperature_c)))
    return table | _lag_table(device, temperature_c) | {"series_ohm": np.array(0.0)}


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


def are_smooth(rungs: Sequence[Device], tables: Sequence[Vectors]) -> bool:
    """Whether a cubic through the tables of a `Ladder`'s rungs is as good as a table in 3-D."""
    device, terminals = rungs[2], rungs[2].dimensions
    for axis in range(terminals):
        lines = _test_lines(device)
        highest_v = 0.7 if axis and not device.is_gate(axis) else device.rating_v
        lines[axis] = points = np.linspace(-device.rating_v, highest_v, 100)
        volts = np.reshape(np.meshgrid(*lines, indexing="ij"), (1, terminals, -1))
        volts[0, 1:] += np.minimum(volts[0, 0], 0)
        flows = [
            kernels.look_up(table["flow_knots"], table["flow"], volts, True)[0][0]
            * (width_m(device) / width_m(rung))
            for rung, table in zip(rungs, tables, strict=True)
        ]
        error = np.diff(flows, 4, axis=0)[0] / 24
        drain_v, _, source_v, body_v = (
            0.0 if node == "0" else volts[0, int(node[1])] for node in device.element.nodes
        )
        # In a junction that conducts, a percent of the current is a quarter of a millivolt.
        error *= np.where(body_v - np.minimum(drain_v, source_v) > _CONDUCTS_V, 0.1, 1)
        true, error = (x.T.reshape(*map(len, lines), -1) for x in (flows[2], error))
        if _excess(device, points, true, error, axis).max() > _TOLERANCE[3] / _TOLERANCE[terminals]:
            return False
    return True
