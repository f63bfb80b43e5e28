"""The harmonic-balance equations, and a quasi-Newton method for them.

The unknowns are the ports' Fourier coefficients V, shape (ports, harmonics + 1), with
v(t) = V₀ + 2 Re Σ Vₖ exp(jkωt). The equations are V = V_open - Z·I(V).
"""

from dataclasses import dataclass

import numpy as np
from numpy.fft import irfft, rfft
from scipy.linalg.lapack import dgetrf, dgetrs

from netlists.harmonic import kernels
from netlists.harmonic.network import SHUNT_S
from netlists.spice.session import Vectors

_TOLERANCE = 2e-5
_MOST_UPDATES = 24
_MOST_JACOBIANS = 12
# Harmonics are coupled exactly up to the first size, or the second where that proves too little.
_USUAL_UNKNOWNS = 160
_MOST_UNKNOWNS = 1200


@dataclass(frozen=True)
class Group:
    """The devices that share a table."""

    table: Vectors
    voltages: np.ndarray
    """Terminal voltages from port voltages, shape (devices, terminals, ports)."""
    currents: np.ndarray
    """Port currents from terminal currents, the same shape, times the devices' multipliers."""


class Equations:
    """The devices of one circuit, on one network, at one frequency."""

    def __init__(self, groups: list[Group], z_ohm: np.ndarray, omega: float) -> None:
        self.groups, self.z_ohm, self.omega = groups, z_ohm, omega
        self.ports = z_ohm.shape[1]
        self.rates = 1j * omega * np.arange(len(z_ohm))
        self._lagging = any("lag" in group.table for group in groups)
        self._slopes: list[tuple[np.ndarray, np.ndarray | None]] = []
        self.current_a = np.zeros(0)
        self.outside = False

    def residual(self, v: np.ndarray, open_v: np.ndarray) -> np.ndarray:
        """The error in volts. It also sets `current_a` and `outside`, for this `v`."""
        width = v.shape[1]
        samples = 4 * (width - 1)
        rates = self.rates[:width]
        port_v = irfft(v, samples, norm="forward")
        port_rate = irfft(v * rates, samples, norm="forward") if self._lagging else port_v
        flows = np.zeros((self.ports, 2 * samples))
        self._slopes, self.outside = [], False
        for group in self.groups:
            table, lag = group.table, None
            devices, terminals, _ = group.voltages.shape
            volts = group.voltages @ port_v
            values, slopes, outside = kernels.look_up(
                table["flow_knots"], table["flow"], volts, True
            )
            values = values.reshape(devices, 2, terminals, samples)
            if "lag" in table:
                lag = kernels.look_up(table["lag_knots"], table["lag"], volts, False)[0]
                lag = lag.reshape(devices, terminals, terminals, samples)
                values[:, 1] -= np.einsum("dijt,djt->dit", lag, group.voltages @ port_rate)
            by_terminal = values.swapaxes(1, 2).reshape(devices * terminals, -1)
            flows += group.currents.reshape(-1, self.ports).T @ by_terminal
            self._slopes.append((slopes, lag))
            self.outside |= outside
        spectra = rfft(flows.reshape(self.ports, 2, samples), norm="forward")[:, :, :width]
        self.current_a = spectra[:, 0] + rates * spectra[:, 1] - SHUNT_S * v
        return v - open_v[:, :width] + np.einsum("kab,bk->ak", self.z_ohm[:width], self.current_a)

    def slope_spectra(self, width: int) -> np.ndarray:
        """G, C and K at the last residual's voltages, as `kernels.jacobian` takes them."""
        spectra = np.zeros((3, self.ports, self.ports, width), complex)
        for group, (slopes, lag) in zip(self.groups, self._slopes, strict=True):
            devices, terminals, _ = group.voltages.shape
            parts = slopes.reshape(devices, 2, terminals, terminals, -1).swapaxes(0, 1)
            if lag is not None:
                parts = np.concatenate([parts, lag[None]])
            own = rfft(parts, norm="forward")[..., :width].reshape(len(parts), -1, width)
            to_ports = np.einsum("dia,djb->abdij", group.currents, group.voltages)
            placed = to_ports.reshape(self.ports**2, -1) @ own.view(float)
            spectra[: len(parts)] += placed.view(complex).reshape(-1, self.ports, self.ports, width)
        spectra[0, :, :, 0] -= SHUNT_S * np.eye(self.ports)
        return spectra


class Inverse:
    """An approximate inverse Jacobian: exact among the low harmonics, each alone above them."""

    def __init__(self, equations: Equations, harmonics: int, unknowns: int) -> None:
        self.coupled = min(harmonics, max(6, unknowns // (2 * equations.ports)))
        self.is_exact = self.coupled == harmonics
        spectra = equations.slope_spectra(2 * self.coupled + 1)
        matrix = kernels.jacobian(equations.z_ohm, spectra, equations.omega, self.coupled)
        self._factors, self._pivots, _ = dgetrf(matrix.T, overwrite_a=True)
        self._means = spectra[..., 0]
        self._equations = equations
        self._alone = np.zeros((0, equations.ports, equations.ports), complex)

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        """The step that cancels `residual`, which may have any number of harmonics."""
        low, width = self.coupled + 1, residual.shape[1]
        step = np.empty_like(residual)
        packed = residual[:, :low].ravel().view(float)
        step[:, :low] = (
            dgetrs(self._factors, self._pivots, packed)[0].view(complex).reshape(-1, low)
        )
        if width > low:
            if len(self._alone) < width - low:
                rates = self._equations.rates[low:width, None, None]
                g, c, lag = self._means
                loop = self._equations.z_ohm[low:width] @ (g + rates * c - rates**2 * lag)
                self._alone = np.linalg.inv(np.eye(len(g)) + loop)
            step[:, low:] = np.einsum("kab,bk->ak", self._alone[: width - low], residual[:, low:])
        return -step


def _norm(v: np.ndarray) -> float:
    return float(np.vdot(v, v).real) ** 0.5


def _settled(v: np.ndarray, step: np.ndarray, residual: np.ndarray) -> bool:
    """DC is judged apart, since at low power it is a small part of the voltage."""
    size = _norm(v)
    if not _norm(step) <= _TOLERANCE * size or _norm(residual) > 10 * _TOLERANCE * size:
        return False
    dc_v = _norm(v[:, 0]) + 1e-5 * size
    return max(_norm(step[:, 0]), _norm(residual[:, 0])) <= _TOLERANCE * dc_v


def _broyden(
    equations: Equations, inverse: Inverse, v: np.ndarray, open_v: np.ndarray, residual: np.ndarray
) -> tuple[np.ndarray, int, bool]:
    """Broyden's method from `inverse`: the best point, the steps to it, and whether it is a root."""
    step = inverse(residual)
    steps = np.empty((_MOST_UPDATES + 1, 2 * v.size))
    lengths = np.empty(_MOST_UPDATES + 1)
    best, best_count, best_size = v, 0, _norm(step)
    for n in range(_MOST_UPDATES):
        if _settled(v, step, residual):
            return v, n, True
        steps[n] = step.ravel().view(float)
        lengths[n] = steps[n] @ steps[n]
        v = v + step
        residual = equations.residual(v, open_v)
        step = inverse(residual)
        if (size := _norm(step)) < best_size:
            best, best_count, best_size = v, n + 1, size
        elif not size < 3 * best_size or n > best_count + 3:
            break
        flat = step.ravel().view(float)
        for j in range(n):
            flat += steps[j + 1] * (steps[j] @ flat / lengths[j])
        flat /= 1 - steps[n] @ flat / lengths[n]
    return best, best_count, False


def solve(
    equations: Equations, v: np.ndarray, open_v: np.ndarray, inverse: Inverse | None
) -> tuple[np.ndarray, Inverse | None] | None:
    """The root near `v`, and an inverse to start the next one with while it serves; or none."""
    unknowns = _USUAL_UNKNOWNS
    for _ in range(_MOST_JACOBIANS):
        residual = equations.residual(v, open_v)
        fresh = inverse is None
        inverse = inverse or Inverse(equations, v.shape[1] - 1, unknowns)
        reached, count, converged = _broyden(equations, inverse, v, open_v, residual)
        if converged:
            return reached, inverse
        if fresh and count == 0:
            reached = _damped(equations, inverse, v, open_v, inverse(residual))
        if fresh and not inverse.is_exact and unknowns < _MOST_UNKNOWNS:
            unknowns = min(4 * equations.ports * inverse.coupled, _MOST_UNKNOWNS)
        elif fresh and reached is v:
            return None
        v, inverse = reached, None
    return None


def _damped(
    equations: Equations, inverse: Inverse, v: np.ndarray, open_v: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """The longest part of `step` after which the next step would be shorter; else `v` itself."""
    for share in 0.5 ** np.arange(1, 7):
        trial = v + share * step
        if _norm(inverse(equations.residual(trial, open_v))) < (1 - share / 2) * _norm(step):
            return trial
    return v
