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
_LINES_AT_ONCE = 48
# It takes a millisecond. But where a hot diode leaks over some 5 mA, ngspice may look for its
# breakdown without end.
_JUNCTION_LIMIT_S = 5.0


def junction(device: Device, temperature_c: float) -> tuple[float, float, float]:
    """A diode's series resistance, and the junction voltages at which it carries -10 and 10 A."""
    cards = [*device.cards(temperature_c), device.element.card, "i1 0 t0 1", ".save all @d1[vd]"]
    sweep = f"dc i1 {-_LARGEST_A} {_LARGEST_A} {2 * _LARGEST_A}"
    try:
        found = session.analyse(cards, sweep, ["t0", "@d1[vd]"], time_limit_s=_JUNCTION_LIMIT_S)
    except session.TimeLimitError as error:
        raise session.SpiceError(str(error)) from error
    reverse_v, forward_v = found["@d1[vd]"]
    return (found["t0"][1] - forward_v) / _LARGEST_A, reverse_v, forward_v


def _copy(device: Device, n: int) -> str:
    """The card of one of many like devices, whose terminals are `t0_n` and so on."""
    nodes = tuple(node if node == "0" else f"{node}_{n}" for node in device.element.nodes)
    return replace(device.element, name=f"{device.element.kind}{n}", nodes=nodes).card


def _terminal_v(device: Device, points: np.ndarray) -> np.ndarray:
    """From coordinates, in the last axis."""
    volts = points + np.minimum(points[..., :1], 0)
    volts[..., 0] = points[..., 0]
    return device.polarity * volts


def scan(
    device: Device, temperature_c: float, axes: Sequence[np.ndarray], along: int
) -> np.ndarray:
    """The terminals' currents and then their charges on a grid, shape (*axes, 2 * terminals).

    Charges count from the zero of the axis `along`.
    """
    across = [np.zeros(1) if i == along else axis for i, axis in enumerate(axes)]
    starts_v = _terminal_v(device, np.array(list(itertools.product(*across))))
    path_v = _terminal_v(device, np.outer(axes[along], np.arange(len(axes)) == along))
    batches = np.array_split(starts_v, -(-len(starts_v) // _LINES_AT_ONCE))
    current_a, change_c = np.concatenate(
        [_follow(device, temperature_c, path_v, batch) for batch in batches], axis=2
    )
    zero = int(np.abs(axes[along]).argmin())
    charge_c = np.zeros_like(change_c)
    charge_c[zero + 1 :] = change_c[zero + 1 :].cumsum(axis=0)
    charge_c[:zero] = -change_c[zero:0:-1].cumsum(axis=0)[::-1]
    shape = [len(axis) for i, axis in enumerate(axes) if i != along]
    flows = np.concatenate([current_a, charge_c], axis=-1).reshape(len(path_v), *shape, -1)
    return np.moveaxis(flows, 0, along)


def _follow(
    device: Device, temperature_c: float, path_v: np.ndarray, starts_v: np.ndarray
) -> np.ndarray:
    """Currents and changes of charge along parallel lines, shape (2, points, lines, terminals).

    Each line has a copy of the device, since a time step costs ngspice more than a device does.
    One backward-Euler transient visits the points for two steps each. The second gives the current,
    and the first exceeds it by the change of charge over the step.
    """
    cards = device.cards(temperature_c)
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
    cards += [f"brise rise 0 v={rise}", *(_copy(device, n) for n in range(len(starts_v)))]
    for i, (wave_v, offsets_v) in enumerate(zip(path_v.T, starts_v.T, strict=True)):
        hub = f"h{i}" if wave_v.any() else "0"
        if wave_v.any():
            pairs = ",".join(f"{n},{v:.17g}" for n, v in enumerate(wave_v.tolist()))
            cards.append(f"b{hub} {hub} 0 v={rise}*pwl(floor(time/{_VISIT_S}),{pairs})")
        cards += [f"e{i}_{n} t{i}_{n} {hub} rise 0 {v:.17g}" for n, v in enumerate(offsets_v)]
    names = [f"e{i}_{n}#branch" for n, i in np.ndindex(starts_v.shape)]
    cards.append(f".save {' '.join(names)}")
    points = len(path_v)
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
    return np.reshape([current_a, change_c], (2, points, *starts_v.shape))


def lag(
    device: Device, temperature_c: float, axes: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """C and K of the admittance G + jωC + ω²K on a grid, each of shape (*axes, rows, columns).

    K is the loss in the gate and body resistances, which currents and charges alone leave out.
    """
    terminals = range(len(axes))
    cards = device.cards(temperature_c)
    points = _terminal_v(device, np.array(list(itertools.product(*axes))))
    for n, point in enumerate(points):
        cards.append(_copy(device, n))
        cards += [f"v{i}_{n} t{i}_{n} s{i} {point[i]:.17g}" for i in terminals]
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
