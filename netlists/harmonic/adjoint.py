"""How a steady state's output and stress answer to any small change in its circuit.

With the devices' conversion matrix Y and the linear network's impedance Z, a change moves the
ports' voltages through the Jacobian 1 + Z·Y. One solve with its transpose gives each figure's
weight on every nodal equation, and a change in an element is then a short sum over its entries.
"""

import functools

import numpy as np
from numpy.fft import irfft, rfft
from numpy.typing import NDArray

from netlists.harmonic import kernels, newton
from netlists.harmonic.network import Equations
from netlists.harmonic.solver import Solution
from netlists.harmonic.spectrum import peak_samples
from netlists.steady.bench import Bench, ConvergenceError

FIGURES = ("output_w", "stress")
# A slope is about thirty times as far off as the root is, since a diode's current is exponential.
_TOLERANCE = 1e-8
_OUT_V, _OUT_A, _STRESSES = 2, 3, 4
"""Rows among the probes."""

Array = NDArray[np.float64]


@functools.lru_cache(8)
def _transfers(
    equations: Equations, carrier_hz: float, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """From the causes to the unknowns, and from the equations to the effects, at each harmonic."""
    frequency_hz, nodal = carrier_hz * np.arange(width, dtype=np.float64), equations.nodal
    forward = nodal.solve(frequency_hz, equations.causes)
    return forward, nodal.solve(frequency_hz, equations.effects.T, transposed=True)


def _lag_spectra(group: newton.Group, waves: Array, speeds: Array, width: int) -> np.ndarray:
    """What a charge of -K(v)·dv/dt adds to the capacitances, which Newton's method does without."""
    volts = group.voltages @ waves
    devices, terminals, samples = volts.shape
    slopes = kernels.slopes_at(group.table["lag_knots"], group.table["lag"], volts)
    slopes = slopes.reshape(devices, terminals, terminals, terminals, samples)
    own = rfft(np.einsum("dijmt,djt->dimt", slopes, group.voltages @ speeds), norm="forward")
    at_ports = np.einsum("dia,dimk->damk", group.currents, own[..., :width])
    return -np.einsum("damk,dmb->abk", at_ports, group.voltages)


def _conversion_matrix(
    devices: newton.Devices, problem: kernels.Problem, v: np.ndarray, carrier_hz: float
) -> Array:
    """The transpose of Y, over (port, harmonic, real or imaginary part)."""
    ports, width = v.shape
    rates = 2j * np.pi * carrier_hz * np.arange(width)
    waves, speeds = (newton.sampled(problem, np.ascontiguousarray(x)) for x in (v, rates * v))
    spectra = devices.slope_spectra(waves, 2 * width - 1)
    for group in devices.groups:
        if "lag" in group.table:
            spectra[1] += _lag_spectra(group, waves, speeds, 2 * width - 1)
    unit = np.ascontiguousarray(
        np.broadcast_to(np.eye(ports, dtype=complex), (width, ports, ports))
    )
    matrix = kernels.jacobian(problem._replace(z_ohm=unit), spectra, width - 1)
    matrix[np.diag_indices_from(matrix)] -= 1
    return matrix


class Adjoint:
    """The linearisation of one steady state. Each result has a row for each of `FIGURES`."""

    def __init__(self, bench: Bench, solution: Solution) -> None:
        self.bench, self._problem = bench, solution.problem
        self.system = system = solution.system
        root = newton.solve(
            system.devices, self._problem, solution.root.v, _TOLERANCE, solution.root.slopes
        )
        self._root = root = root or solution.root
        ports, self.width = root.v.shape
        response = solution.loaded.response[: self.width]
        causes = np.zeros((self.width, response.shape[2]), complex)
        causes[:, :ports] = root.current_a.T
        causes[1, -3], causes[0, -2], causes[0, -1] = bench.amplitude_v / 2, 1, bench.load_v
        effects = np.einsum("kec,kc->ke", response, causes)
        weights = self._through_devices(system.devices, response, self._direct(effects, ports))

        # The load draws whatever holds out_v - load_ohm·out_a at its own voltage.
        rates = 2j * np.pi * bench.frequency_hz * np.arange(self.width)
        smoothing = 1 + rates * bench.load_ohm * bench.load_f
        held = np.einsum("fke,ke->fk", weights, response[:, :, -1])
        out_v, out_a = effects[:, ports + _OUT_V], effects[:, ports + _OUT_A]
        self.by_load_ohm: Array = (held @ (out_a / smoothing**2)).real
        """The slopes in the load's resistance."""
        weights[:, :, ports + _OUT_V] -= held
        weights[:, :, ports + _OUT_A] += held * bench.load_ohm / smoothing
        causes[:, -1] = out_a - self._problem.shunt_s * out_v

        forward, backward = _transfers(system.equations, bench.frequency_hz, self.width)
        self._unknowns = np.einsum("knc,kc->kn", forward, causes)
        self._weights = np.einsum("kne,fke->fkn", backward, weights)

    def _direct(self, effects: np.ndarray, ports: int) -> np.ndarray:
        """Weights w such that a figure changes by Re Σ w·δ(effects), shape (figures, *effects)."""
        weights = np.zeros((len(FIGURES), *effects.shape), complex)
        out_v, out_a = effects[0, ports + _OUT_V].real, effects[0, ports + _OUT_A].real
        weights[0, 0, ports + _OUT_V], weights[0, 0, ports + _OUT_A] = out_a, out_v
        samples, stress = peak_samples(self.width), 0.0
        waves = irfft(effects[:, ports + _STRESSES :].T, samples, norm="forward")
        if waves.size and (stress := waves.max()) > 0:
            row, at = np.unravel_index(waves.argmax(), waves.shape)
            turns = np.exp(2j * np.pi * np.arange(self.width) * at / samples)
            weights[1, :, ports + _STRESSES + row] = np.append(1, 2 * turns[1:])
        self.figures: Array = np.array([out_v * out_a, max(stress, 0.0)])
        return weights

    def _through_devices(
        self, devices: newton.Devices, response: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """`weights`, with what the ports' voltages do to each figure by way of the devices."""
        ports, width = self._root.v.shape
        to_currents = response[:, :, :ports].conj()

        def flat(values: np.ndarray) -> Array:
            return np.ascontiguousarray(values).view(float).reshape(len(values), -1)

        def folded(values: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(values).view(complex).reshape(-1, ports, width)

        y_transposed = _conversion_matrix(
            devices, self._problem, self._root.v, self.bench.frequency_hz
        )
        # Each row of Y's transpose is the current for one unit of voltage, and -Z is its response.
        loop = np.einsum("kab,nbk->nak", response[:, :ports, :ports], folded(y_transposed))
        direct = np.einsum("kea,fke->fak", to_currents, weights.conj())
        try:
            on_volts = np.linalg.solve(
                np.eye(len(loop)) - flat(loop), y_transposed @ flat(direct).T
            )
        except np.linalg.LinAlgError:
            raise ConvergenceError(
                "the steady state is at a fold, where it has no slopes"
            ) from None
        weights[:, :, :ports] += folded(on_volts.T).conj().swapaxes(1, 2)
        self._on_currents = np.einsum("kea,fke->fak", response[:, :, :ports], weights)
        return weights

    def by_entries(self, rows: np.ndarray, columns: np.ndarray, changes: np.ndarray) -> Array:
        """What each entry of `Nodal.triplets` does when it changes, shape (figures, entries)."""
        errors = changes[: self.width] * self._unknowns[:, columns + 1]
        return -np.einsum("fkn,kn->fn", self._weights[:, :, rows + 1], errors).real

    def by_sources(self, change: Array) -> Array:
        """For a change in the column of `Equations.causes` that holds the circuit's DC sources."""
        return (self._weights[:, 0] @ change).real

    def by_devices(self, devices: newton.Devices) -> Array:
        """For other devices at the same ports."""
        problem = self._problem._replace(store=devices.store, layout=devices.layout)
        change_a = kernels.residual(problem, self._root.v)[1][: len(self._root.v)]
        return np.einsum("fak,ak->f", self._on_currents, change_a - self._root.current_a).real
