"""One implicit time step of harmonic balance with Fourier coefficients that change in time.

Every capacitor, inductor and device charge keeps its state at every harmonic, so stage capacitors,
output filters and the match's own ringing all count.
"""

import functools
import math

import numpy as np

from netlists.harmonic import kernels, newton
from netlists.harmonic.solver import HarmonicBalance
from netlists.startup.storage import open_storage
from netlists.steady.bench import Bench, ConvergenceError

FEWEST_HARMONICS = 8
_MOST_HARMONICS = 256
_NEWTON_TOLERANCE = 2e-5


class Stepper:
    """Its rows are the devices' voltages, their charges, the states and the output, by harmonic."""

    def __init__(self, bench: Bench, balance: HarmonicBalance) -> None:
        self.bench, self.balance = bench, balance
        self.omega = 2 * math.pi * bench.frequency_hz
        self.devices = balance.system(bench).devices
        self.storage = open_storage(bench, balance, 4 * FEWEST_HARMONICS)
        self.ports = ports = self.storage.devices
        self.states = slice(2 * ports, -1)
        self._slopes: newton.FactorisedJacobian | None = None
        self._slopes_rate = 0.0
        self._closed = functools.lru_cache(2)(self._close)

    def cold(self, width: int) -> np.ndarray:
        rows = np.zeros((2 * self.ports + len(self.storage.size) + 1, width), complex)
        z_ohm = np.zeros((width, self.ports, self.ports), complex)
        v = rows[: self.ports]
        flows = kernels.residual(newton.pose(self.devices, z_ohm, self.omega, v), v)[1]
        rows[self.ports : 2 * self.ports] = flows[self.ports :]
        return rows

    def _close(self, rate: float, width: int) -> tuple[np.ndarray, kernels.Problem]:
        """The network, and the equations without their sources. Equal steps share them."""
        if width > len(self.storage.response):
            self.storage = open_storage(self.bench, self.balance, _MOST_HARMONICS)
        closed, ports = self.storage.closed(rate, width), self.ports
        z_ohm = np.ascontiguousarray(-closed[:, :ports, :ports])
        open_v = np.zeros((ports, width), complex)
        return closed, newton.pose(self.devices, z_ohm, self.omega, open_v, rate)

    def solve(
        self, rate: float, rest: np.ndarray, guess: np.ndarray, drive: float = 1.0
    ) -> np.ndarray | None:
        """The rows whose derivative is `rate` times themselves plus `rest`; none if not found.

        `drive` scales the source's amplitude.
        """
        ports, width = self.ports, guess.shape[1]
        closed, problem = self._closed(rate, width)
        effects = np.einsum("kab,bk->ak", closed[:, :, :-3], rest[ports:-1])
        effects[:, 0] += closed[0, :, -2] + self.bench.load_v * closed[0, :, -1]
        effects[:, 1] += drive * self.bench.amplitude_v / 2 * closed[1, :, -3]
        problem = problem._replace(open_v=np.ascontiguousarray(effects[:ports]))
        slopes = self._slopes
        if slopes is None or slopes.coupled >= width or not 0.6 < rate / self._slopes_rate < 1.7:
            slopes = None
        root = newton.solve(self.devices, problem, guess[:ports].copy(), _NEWTON_TOLERANCE, slopes)
        if root is None or root.outside:
            self._slopes = None
            return None
        if root.slopes is not slopes:
            self._slopes, self._slopes_rate = root.slopes, rate
        effects += np.einsum("kab,bk->ak", closed[:, :, :ports], root.current_a)
        last = ports + len(self.storage.size)
        return np.vstack([root.v, root.charge_c, effects[ports:last], effects[last + 2]])

    def widen(self, rows: np.ndarray) -> np.ndarray:
        """The rows with twice the harmonics."""
        if rows.shape[1] > _MOST_HARMONICS:
            raise ConvergenceError(f"{self.bench} needs more than {_MOST_HARMONICS} harmonics")
        self._slopes = None
        return np.hstack([rows, np.zeros_like(rows[:, 1:])])

    def sizes(self, rows: np.ndarray) -> np.ndarray:
        """The DC output, and the voltage on the largest capacitor that holds the DC energy."""
        sizes, state = self.storage.size.diagonal(), rows[self.states, 0].real
        largest_f = sizes[~self.storage.is_inductor].max(initial=1e-15)
        return np.array([abs(rows[-1, 0].real), math.sqrt(sizes @ state**2 / largest_f)])
