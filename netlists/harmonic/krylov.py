"""Newton's method with GMRES and FFTs, for the wide spectra of several carriers driven hard."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from netlists.harmonic import kernels, spectrum
from netlists.harmonic.newton import Devices, FactorisedJacobian, Root

_MOST_STEPS = 25
_MOST_PRODUCTS = 150
_COUPLED_UNKNOWNS = 300


class _Equations:
    def __init__(self, devices: Devices, problem: kernels.Problem) -> None:
        self.devices, self.problem, self.samples = devices, problem, len(problem.analysis)
        self.rates = 1j * problem.omega
        self.z_ohm = problem.z_ohm[: len(self.rates)]

    def waves(self, v: np.ndarray) -> np.ndarray:
        """The voltages, over their rates of change."""
        return spectrum.sampled(np.vstack([v, self.rates * v]), self.problem.bins, self.samples)

    def drawn(self, v: np.ndarray, flows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """V + Z·I, and the currents over the charges, for sampled currents and charges."""
        spectra = spectrum.analysed(flows, self.problem.bins)
        spectra[: len(v)] += self.rates * spectra[len(v) :] - self.problem.shunt_s * v
        return v + np.einsum("kab,bk->ak", self.z_ohm, spectra[: len(v)]), spectra

    def residual(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        flows, outside = kernels.device_flows(
            self.devices.store, self.devices.layout, len(v), self.waves(v)
        )
        total_v, spectra = self.drawn(v, flows)
        return total_v - self.problem.open_v, spectra, outside

    def newton_step(self, v: np.ndarray, inverse: kernels.Inverse, step: np.ndarray) -> np.ndarray:
        """The step that solves the linear equations, of which `inverse` alone gives `step`."""
        ports = len(v)
        spectra = self.devices.slope_spectra(self.waves(v)[:ports], self.samples // 2 + 1)
        spectra[0, :, :, 0] += self.problem.shunt_s * np.eye(ports)
        g, c, lag = np.fft.irfft(spectra, self.samples, norm="forward")
        slopes = np.concatenate([np.concatenate([g, 0 * g], 1), np.concatenate([c, -lag], 1)])

        def product(flat: np.ndarray) -> np.ndarray:
            change = np.ascontiguousarray(flat).view(complex).reshape(v.shape)
            flows = np.einsum("abt,bt->at", slopes, self.waves(change))
            moved_v = np.ascontiguousarray(self.drawn(change, flows)[0])
            return -kernels.correction(inverse, moved_v).view(float).ravel()

        matrix = LinearOperator((2 * v.size, 2 * v.size), product, dtype=float)
        found = gmres(
            matrix, step.view(float).ravel(), rtol=0.02, restart=_MOST_PRODUCTS, maxiter=1
        )
        return found[0].view(complex).reshape(v.shape)


@np.errstate(all="ignore")  # A step that overflows is simply not taken.
def solve(
    devices: Devices, problem: kernels.Problem, v: np.ndarray, tolerance: float
) -> Root | None:
    """As `newton.solve`."""
    equations = _Equations(devices, problem)
    error_v, flows, outside = equations.residual(v)
    for count in range(_MOST_STEPS):
        slopes = FactorisedJacobian(devices, problem, v, _COUPLED_UNKNOWNS)
        inverse = slopes.inverse(problem)
        rough = kernels.correction(inverse, np.ascontiguousarray(error_v))
        if not np.isfinite(rough).all():
            return None
        step = equations.newton_step(v, inverse, rough)
        (whole, direct), (moved, moved_dc) = kernels.norms(v), kernels.norms(step)
        size = kernels.norms(rough)[0]
        if max(moved, size) <= tolerance * whole and moved_dc <= tolerance * (
            direct + 1e-5 * whole
        ):
            return Root(v, flows[: len(v)], flows[len(v) :], outside, slopes, count)
        for share in 0.5 ** np.arange(8):
            error_v, flows, outside = equations.residual(trial := v + share * step)
            left = kernels.correction(inverse, np.ascontiguousarray(error_v))
            if kernels.norms(left)[0] < (1 - share / 10) * size:
                break
        else:
            return None
        v = trial
    return None
