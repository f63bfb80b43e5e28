"""S-parameters between a file's rows, and what its lowest rows say about DC."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from netlists.linear.scattering import (
    Frequencies,
    Matrices,
    impedance_ohm,
    nearest_passive,
    reflection,
)

_ROUNDING = 1e-9
# A reflection is taken to head for the real axis if its phase, carried on to DC, misses by less.
_REAL_AXIS_RAD = 0.15
# No network analyser tells a resistance of over 20 kΩ from an open circuit.
_OPEN = 0.995
_NOISE = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Sampled:
    """S-parameters at frequencies that rise. Its `repr` changes with any of its numbers."""

    path: Path
    frequency_hz: Frequencies
    s: Matrices

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.frequency_hz.tobytes() + self.s.tobytes()).hexdigest()

    def __repr__(self) -> str:
        return f"Sampled({self.digest})"

    @property
    def band(self) -> str:
        low_hz, high_hz = self.frequency_hz[[0, -1]]
        return f"{low_hz / 1e6:g} to {high_hz / 1e6:g} MHz"

    def covers(self, frequency_hz: Frequencies) -> np.ndarray:
        low_hz, high_hz = self.frequency_hz[[0, -1]]
        return (frequency_hz >= low_hz * (1 - _ROUNDING)) & (
            frequency_hz <= high_hz * (1 + _ROUNDING)
        )

    @cached_property
    def delay_s(self) -> np.ndarray:
        """Each parameter's usual group delay, such as that of a cable in front of an antenna."""
        if len(self.s) < 3:
            return np.zeros(self.s.shape[1:])
        turns = self.s[1:] * self.s[:-1].conj()
        mean = np.exp(1j * np.angle(turns)).mean(axis=0)
        # A passive part turns clockwise, so a steady turn the other way is over half a turn.
        usual = np.angle(mean) - 2 * np.pi * ((np.angle(mean) > 0.5) & (np.abs(mean) > 0.7))
        phases = usual + np.angle(turns * mean.conj())
        return -np.median(phases / np.diff(self.frequency_hz)[:, None, None], axis=0) / (2 * np.pi)

    def _turn(self, frequency_hz: Frequencies) -> np.ndarray:
        return np.exp(-2j * np.pi * frequency_hz[:, None, None] * self.delay_s)

    def _curve(self, degree: int) -> Callable[[Frequencies], Matrices]:
        from scipy.interpolate import make_interp_spline

        still = self.s / self._turn(self.frequency_hz)
        if len(still) == 1:
            return lambda frequency_hz: still[[0] * len(frequency_hz)]
        spline = make_interp_spline(self.frequency_hz, still, min(degree, len(still) - 1))
        return lambda frequency_hz: spline(frequency_hz) * self._turn(frequency_hz)

    @cached_property
    def _cubic(self) -> Callable[[Frequencies], Matrices]:
        return self._curve(3)

    def at(self, frequency_hz: Frequencies) -> Matrices:
        """Within the band: a cubic spline through the rows, with their delay taken out."""
        return self._cubic(frequency_hz)

    def doubt(self, frequency_hz: Frequencies) -> np.ndarray:
        """How far straight lines between the rows are from `at`: large if those are too few."""
        return np.abs(self._curve(1)(frequency_hz) - self.at(frequency_hz)).max(axis=(1, 2))

    @cached_property
    def dc(self) -> tuple[np.ndarray, bool]:
        """The S-parameters at DC, and whether the lowest rows clearly head there.

        At low frequencies a part falls into modes, such as a two-port's even and odd one, each of
        which is a one-port: open if it acts as a capacitor, and else a resistance.
        """
        if self.frequency_hz[0] == 0:
            return nearest_passive(self.s[:1].real)[0].real, True
        second = min(
            np.searchsorted(self.frequency_hz, 1.5 * self.frequency_hz[0]), len(self.s) - 1
        )
        low = self.s[: second + 1]
        mixed = (low[-1] * np.exp(0.7j)).real
        modes = np.linalg.eigh(mixed + mixed.T)[1]
        own = np.einsum("im,fij,jm->mf", modes, low, modes)
        ends, clear = zip(
            *(_at_dc(self.frequency_hz[: second + 1], s11) for s11 in own), strict=True
        )
        return modes * ends @ modes.T, all(clear)


def _at_dc(frequency_hz: Frequencies, s11: np.ndarray) -> tuple[float, bool]:
    """The reflection of a one-port at DC, from its lowest rows, and whether they leave no doubt."""
    first, size = complex(s11[0]), abs(s11[0])
    if len(s11) == 1:
        return (1.0 if first.imag < -_NOISE else min(first.real, 1.0)), False
    if np.abs(s11).max() < _NOISE:
        return first.real, True
    phase = np.polynomial.polynomial.polyfit(frequency_hz, np.unwrap(np.angle(s11)), 1)[0]
    if abs(np.sin(phase)) < _REAL_AXIS_RAD:
        if np.cos(phase) < 0:
            # Behind an inductor alone, the resistance is the same at any frequency.
            resistive = float(reflection(impedance_ohm(first).real)) if first.real < 0 else 1.0
            return max(-1.0, min(resistive, -size) if size > 0.5 else min(resistive, 0.0)), True
        is_capacitor = size > 0.8 and abs(phase - np.angle(first)) > 1 - size
        return (1.0 if size > _OPEN or is_capacitor else size), True
    z_ohm = impedance_ohm(s11[[0, -1]])
    if z_ohm[0].imag < min(z_ohm[1].imag, 0):
        return 1.0, False
    return float(reflection(max(z_ohm[0].real, 0.0))), False
