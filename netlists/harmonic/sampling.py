"""A device's currents, charges and lag at chosen voltages, measured in ngspice.

A point has the coordinates x0 = v(t0), and x1 and x2 = v(t1) and v(t2) over the lower of `t0`
and `0`. A MOSFET then looks alike whichever end acts as the source, and its exponentials lie along
the axes.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netlists.harmonic.devices import Device
from netlists.spice import session

# Far slower than a device's own RC, and fast enough for its charge to show beside its current.
_STEP_S = 1e-7
_VISIT_S = 2 * _STEP_S
_LAG_FREQUENCY_HZ = 1e8
_LARGEST_A = 10.0


def junction(device: Device, temperature_c: float) -> tuple[float, float, float]:
    """A diode's series resistance, and the junction voltages at which it carries -10 and 10 A."""
    cards = [*device.cards(temperature_c), device.element.card, "i1 0 t0 1", ".save all @d1[vd]"]
    sweep = f"dc i1 {-_LARGEST_A} {_LARGEST_A} {2 * _LARGEST_A}"
    found = session.analyse(cards, sweep, ["t0", "@d1[vd]"])
    reverse_v, forward_v = found["@d1[vd]"]
    return (found["t0"][1] - forward_v) / _LARGEST_A, reverse_v, forward_v


def _lookup(values: np.ndarray, index: str) -> str:
    if len(values) == 1:
        return f"({values[0]:.17g})"
    pairs = ",".join(f"{i},{value:.17g}" for i, value in enumerate(values))
    return f"pwl({index},{pairs})"


def scan(
    device: Device, temperature_c: float, axes: Sequence[np.ndarray], along: int
) -> tuple[np.ndarray, np.ndarray]:
    """Currents and charges on a grid, each of shape (*axes, terminals).

    One backward-Euler transient visits the points, fastest along the axis `along`, for two steps
    each. The second gives the current, and the first exceeds it by the change of charge over the
    step. Charges are summed outwards from the zero of that axis.
    """
    order = [*(i for i in range(len(axes)) if i != along), along]
    shape = [len(axes[i]) for i in order]
    points = math.prod(shape)
    cards = [*device.cards(temperature_c), device.element.card]
    cards.append(".options method=gear maxord=1 trtol=1e9 chgtol=1 itl4=200")
    # ngspice accepts a linearised step whose error is below `abstol`, and near zero that error is
    # all the rectification there is. Each of these sources follows the last one iteration late,
    # which makes it iterate on.
    cards += [
        f"bk0 k0 0 v=floor(time/{_STEP_S})",
        "bk1 k1 0 v=floor(v(k0)+0.5)",
        "bk2 k2 0 v=floor(v(k1)+0.5)",
    ]
    # From rest: the aids that find a hard operating point leave a conductance behind.
    rise = f"min(time/{_STEP_S / 2},1)"
    for position, axis in enumerate(order):
        stride_s = _VISIT_S * math.prod(shape[position + 1 :])
        count = f"floor(time/{stride_s:.17g})"
        index = f"{count}-{shape[position]}*floor(({count}+0.5)/{shape[position]})"
        shear = "+min(v(x0),0)" if axis else ""
        cards.append(f"bx{axis} x{axis} 0 v={rise}*{_lookup(axes[axis], index)}")
        cards.append(f"bt{axis} t{axis} 0 v={device.polarity}*(v(x{axis}){shear})")
    names = [f"bt{axis}#branch" for axis in range(len(axes))]
    cards.append(f".save {' '.join(names)}")
    end_s = _VISIT_S * (points - 0.01)
    found = session.analyse(cards, f"tran {_STEP_S} {end_s:.17g} 0 {_STEP_S}", ["time", *names])
    time_s = found["time"]
    visit = (time_s / _VISIT_S).astype(int)
    if np.bincount(visit, minlength=points).min() < 2:
        raise session.SpiceError("ngspice skipped a point of a device's table")
    drawn_a = -device.polarity * np.array([found[name] for name in names]).T
    current_a = drawn_a[np.searchsorted(visit, np.arange(points), side="right") - 1]
    surplus_c = (drawn_a - current_a[visit]) * np.diff(time_s, prepend=0)[:, None]
    change_c = np.add.reduceat(surplus_c, np.searchsorted(visit, np.arange(points)))
    change_c = change_c.reshape(*shape, -1)
    zero = int(np.abs(axes[along]).argmin())
    charge_c = np.zeros_like(change_c)
    charge_c[..., zero + 1 :, :] = change_c[..., zero + 1 :, :].cumsum(axis=-2)
    charge_c[..., :zero, :] = -change_c[..., zero:0:-1, :].cumsum(axis=-2)[..., ::-1, :]
    return np.moveaxis(current_a.reshape(*shape, -1), -2, along), np.moveaxis(charge_c, -2, along)


def lag(
    device: Device, temperature_c: float, axes: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """C and K of the admittance G + jωC + ω²K on a grid, each of shape (*axes, rows, columns).

    K is the loss in the gate and body resistances, which currents and charges alone leave out.
    """
    terminals = range(len(axes))
    cards = device.cards(temperature_c)
    points = list(itertools.product(*axes))
    for n, point in enumerate(points):
        nodes = tuple(node if node == "0" else f"{node}_{n}" for node in device.element.nodes)
        cards.append(replace(device.element, name=f"{device.element.kind}{n}", nodes=nodes).card)
        for i in terminals:
            bias_v = device.polarity * (point[i] + (min(point[0], 0) if i else 0))
            cards.append(f"v{i}_{n} t{i}_{n} s{i} {bias_v:.17g}")
    cards += [f"vs{i} s{i} 0 0 ac 0" for i in terminals]
    sweep = f"ac lin 3 0 {_LAG_FREQUENCY_HZ}"
    commands = [
        c for i in terminals for c in (f"alter vs{i} acmag=1", sweep, f"alter vs{i} acmag=0")
    ]
    names = [f"v{i}_{n}#branch" for n in range(len(points)) for i in terminals]
    runs = session.run(cards, commands, names)[2::3]
    drawn = -np.array([[run.vectors[name] for run in runs] for name in names])
    drawn = drawn.reshape(*map(len, axes), len(axes), len(axes), 3)
    omega = 2 * math.pi * _LAG_FREQUENCY_HZ
    return drawn[..., 2].imag / omega, (drawn[..., 2] - drawn[..., 0]).real / omega**2
