"""The harmonic-balance equations, and a quasi-Newton method for them.

The unknowns are the ports' Fourier coefficients V, shape (ports, harmonics + 1), with
v(t) = V₀ + 2 Re Σ Vₖ exp(jkωt). With several carriers, k counts the lines of `carriers.mixes`.
The equations are V = V_open - Z·I(V).
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.fft import rfft
from scipy.linalg.lapack import dgetrf

from netlists.harmonic import kernels, spectrum
from netlists.harmonic.network import SHUNT_S
from netlists.spice.session import Vectors
from netlists.steady.carriers import mixes

_NUDGE_V = 1e-6
_MOST_JACOBIANS = 8
# Harmonics are coupled exactly up to the first size, or the second where that proves too little.
_USUAL_UNKNOWNS = 100
_MOST_UNKNOWNS = 1200


@dataclass(frozen=True)
class Group:
    """The devices that share a table, or a formula, whose program is then its `flow_knots`."""

    table: Vectors
    voltages: np.ndarray
    """Terminal voltages from port voltages, shape (devices, terminals, ports)."""
    currents: np.ndarray
    """Port currents from terminal currents, the same shape, times the devices' multipliers."""

    def arrays(self) -> list[np.ndarray]:
        splines = (
            self.table.get(name, np.zeros(0)) for name in ("flow_knots", "flow", "lag_knots", "lag")
        )
        return [np.array(x, ndmin=4, copy=None) for x in (self.voltages, self.currents, *splines)]


class Devices:
    """A circuit's groups, also packed as the kernels take them."""

    def __init__(self, groups: list[Group]) -> None:
        self.groups = groups
        arrays = [array for group in groups for array in group.arrays()]
        self.store = np.concatenate([array.ravel() for array in arrays])
        starts = np.cumsum([0, *(array.size for array in arrays[:-1])])
        self.layout = np.column_stack([starts, [array.shape for array in arrays]])
        self._to_ports = [
            np.einsum("dia,djb->abdij", g.currents, g.voltages).reshape(
                g.voltages.shape[2] ** 2, -1
            )
            for g in groups
        ]

    def slope_spectra(self, port_v: np.ndarray, width: int) -> np.ndarray:
        """G, C and K along sampled voltages, as `kernels.jacobian` takes them."""
        ports = len(port_v)
        spectra = np.zeros((3, ports, ports, width), complex)
        for group, to_ports in zip(self.groups, self._to_ports, strict=True):
            table, volts = group.table, group.voltages @ port_v
            devices, terminals, samples = volts.shape
            if "flow" in table:
                slopes = kernels.slopes_at(table["flow_knots"], table["flow"], volts)
            else:
                slopes = _formula_slopes(table["flow_knots"], volts)
            parts = slopes.reshape(devices, 2, terminals**2, samples).swapaxes(0, 1)
            if "lag" in table:
                lag = kernels.look_up(table["lag_knots"], table["lag"], volts, False)[0]
                parts = np.concatenate([parts, lag[None]])
            own = rfft(parts, norm="forward")[..., :width].reshape(len(parts), -1, width)
            placed = to_ports @ np.ascontiguousarray(own).view(float)
            spectra[: len(parts)] += placed.view(complex).reshape(-1, ports, ports, width)
        spectra[0, :, :, 0] -= SHUNT_S * np.eye(ports)
        return spectra


def _formula_slopes(program: np.ndarray, volts: np.ndarray) -> np.ndarray:
    """By central differences, in the shape that `kernels.look_up` gives a table's."""
    devices, inputs, samples = volts.shape
    slopes = np.zeros((devices, 2 * inputs, inputs, samples))
    nudges_v = _NUDGE_V * np.eye(inputs)[:, None, :, None]
    moved = np.array([volts + nudges_v, volts - nudges_v]).reshape(-1, inputs, samples)
    values = np.empty_like(moved)
    kernels.run_program(program, moved, values)
    up, down = values[:, 0].reshape(2, inputs, devices, samples)
    slopes[:, 0] = (up - down).swapaxes(0, 1) / (2 * _NUDGE_V)
    return slopes


class FactorisedJacobian:
    """The Jacobian at one point, factorised, for use with any number of harmonics from there up."""

    @np.errstate(all="ignore")  # A step that overflows is simply not taken.
    def __init__(
        self, devices: Devices, problem: kernels.Problem, v: np.ndarray, unknowns: int
    ) -> None:
        ports, width = v.shape
        self.width = width
        self.coupled = min(width - 1, max(6, unknowns // (2 * ports)))
        reach = min(
            2 * max(map(abs, problem.bins[: self.coupled + 1].tolist())), len(problem.analysis) // 2
        )
        spectra = devices.slope_spectra(sampled(problem, v), reach + 1)
        matrix = kernels.jacobian(problem, spectra, self.coupled)
        factors, pivots, _ = dgetrf(matrix.T, overwrite_a=True)
        self._means = spectra[..., 0].copy()
        self._inverse = kernels.Inverse(factors.T, pivots, np.zeros((0, ports, ports), complex))

    def inverse(self, problem: kernels.Problem) -> kernels.Inverse:
        """It is not finite where the Jacobian is singular."""
        factors, pivots, alone = self._inverse
        if len(alone) < len(problem.omega) - self.coupled - 1:
            alone = kernels.uncoupled_inverses(problem, self._means, self.coupled + 1)
            self._inverse = kernels.Inverse(factors, pivots, alone)
        return self._inverse


class Root(NamedTuple):
    v: np.ndarray
    current_a: np.ndarray
    charge_c: np.ndarray
    outside: bool
    """Whether a device is off its table."""
    slopes: FactorisedJacobian
    steps: int


def pose(
    devices: Devices,
    z_ohm: np.ndarray,
    omega: float | tuple[float, ...],
    open_v: np.ndarray,
    rate: float = 0.0,
) -> kernels.Problem:
    """The equations, with as many lines as `open_v` has. `omega` is of one carrier or of each."""
    rates, transforms = _lines(omega, open_v.shape[1])
    open_v = np.ascontiguousarray(open_v)
    return kernels.Problem(
        devices.store, devices.layout, z_ohm, SHUNT_S, rates, rate, open_v, *transforms
    )


@functools.lru_cache(256)
def _lines(
    omega: float | tuple[float, ...], width: int
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Each line's angular frequency, and the fields of a problem from its `bins` on."""
    carriers = np.array(omega, float, ndmin=1)
    bins, synthesis, analysis = spectrum.transforms(len(carriers), width)
    turns, order = spectrum.butterflies(len(analysis) if len(carriers) == 1 else 4)
    rates = mixes(len(carriers), spectrum.order_of(len(carriers), width)) @ carriers
    return rates, (bins, synthesis, analysis, turns, order if len(carriers) == 1 else order[:0])


def sampled(problem: kernels.Problem, v: np.ndarray) -> np.ndarray:
    """The waves of `v`, at the problem's samples."""
    if len(problem.order):
        return kernels.synthesised(v, len(v), problem.turns, problem.order)
    if problem.synthesis.size:
        return v.view(float) @ problem.synthesis
    return spectrum.sampled(v, problem.bins, len(problem.analysis))


def solve(
    devices: Devices,
    problem: kernels.Problem,
    v: np.ndarray,
    tolerance: float,
    slopes: FactorisedJacobian | None = None,
    jacobians: int = _MOST_JACOBIANS,
) -> Root | None:
    """The root near `v`, if it can be found. `slopes` from nearby serve as long as they can."""
    unknowns = _USUAL_UNKNOWNS
    for _ in range(jacobians):
        fresh = slopes is None
        slopes = slopes or FactorisedJacobian(devices, problem, v, unknowns)
        inverse = slopes.inverse(problem)
        reached, count, converged, flows, outside = kernels.broyden(problem, inverse, v, tolerance)
        if converged:
            return Root(reached, flows[: len(v)], flows[len(v) :], outside, slopes, count)
        if fresh and count == 0:
            reached = _damped(problem, inverse, v)
        if fresh and slopes.coupled < v.shape[1] - 1 and unknowns < _MOST_UNKNOWNS:
            unknowns = min(4 * len(v) * slopes.coupled, _MOST_UNKNOWNS)
        elif fresh and reached is v:
            return None
        v, slopes = reached, None
    return None


@np.errstate(all="ignore")
def _damped(problem: kernels.Problem, inverse: kernels.Inverse, v: np.ndarray) -> np.ndarray:
    """The longest part of a step after which the next would be shorter; else `v` itself."""

    def step_from(start: np.ndarray) -> np.ndarray:
        return kernels.correction(inverse, kernels.residual(problem, start)[0])

    step = step_from(v)
    for share in 0.5 ** np.arange(1, 7):
        trial = v + share * step
        if kernels.norms(step_from(trial))[0] < (1 - share / 2) * kernels.norms(step)[0]:
            return trial
    return v
