"""S-parameters between a file's rows, and what its lowest rows say about DC."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from netlists.errors import InputError
from netlists.linear.scattering import (
    REFERENCE_OHM,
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
# How far straight lines between the rows may lie from the spline.
_LARGEST_DOUBT = 0.1
# A series capacitor is looked for in at least these rows, and must stand out by these deviations.
_FITTED_ROWS = 10
_DEVIATIONS = 6


class _Modes(NamedTuple):
    vectors: np.ndarray
    firsts: np.ndarray
    """Their reflections in the lowest row."""
    ends: np.ndarray
    """Their reflections at DC."""
    blocking_ohm: np.ndarray
    is_clear: bool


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

    def check_carrier(self, carrier_hz: float) -> None:
        """Refuse a carrier at which the file cannot give the S-parameters."""
        at_hz, where = np.array([carrier_hz]), f"{carrier_hz / 1e6:g} MHz"
        if not self.covers(at_hz)[0]:
            raise InputError(f"{self.path} covers {self.band}, and not {where}")
        if np.abs(self._curve(1)(at_hz) - self.at(at_hz)).max() > _LARGEST_DOUBT:
            raise InputError(
                f"{self.path} has its rows too far apart around {where} to interpolate"
            )

    @cached_property
    def gain(self) -> float:
        """The largest ratio of the waves that leave to those that arrive: at most 1 if passive."""
        return float(np.linalg.svd(self.s, compute_uv=False).max())

    @cached_property
    def _modes(self) -> "_Modes":
        """What the lowest rows say of DC.

        At low frequencies a part falls into modes, such as a two-port's even and odd one, each of
        which is a one-port: open at DC if it acts as a capacitor, and else a resistance.
        """
        count = np.searchsorted(self.frequency_hz, 1.5 * self.frequency_hz[0]) + 1
        mixed = (self.s[0] * np.exp(0.7j)).real
        modes = np.linalg.eigh(mixed + mixed.T)[1]
        own = np.einsum("im,fij,jm->mf", modes, self.s, modes)
        delays_s = Sampled(self.path, self.frequency_hz, own.T[:, :, None]).delay_s[:, 0]
        low_hz = self.frequency_hz[:count]
        ends, clear = zip(*map(partial(_at_dc, low_hz), own[:, :count], delays_s), strict=True)
        blocking_ohm = np.array([_blocking_ohm(self.frequency_hz, s11) for s11 in own])
        return _Modes(modes, own[:, 0], np.where(blocking_ohm, 1.0, ends), blocking_ohm, all(clear))

    @cached_property
    def dc(self) -> tuple[np.ndarray, bool]:
        """The S-parameters at DC, and whether the file has them or clearly heads there."""
        if self.frequency_hz[0] == 0:
            return nearest_passive(self.s[:1].real)[0].real, True
        modes, _, ends, _, is_clear = self._modes
        return modes * ends @ modes.T, is_clear

    def below(self, frequency_hz: Frequencies) -> Matrices:
        """Between DC and the lowest row, where each mode is a series RLC or a series RL."""
        modes, firsts, ends, blocking_ohm, _ = self._modes
        shares = frequency_hz[:, None] / self.frequency_hz[0]
        first_ohm = impedance_ohm(firsts - 1e-12)
        direct_ohm = impedance_ohm(np.where(ends == 1, 0, ends))
        falling_ohm = np.where(blocking_ohm, blocking_ohm, -first_ohm.imag)
        reactance_ohm = (first_ohm.imag + falling_ohm) * shares - falling_ohm / shares
        capacitive = first_ohm.real + 1j * reactance_ohm
        inductive = direct_ohm + (first_ohm - direct_ohm) * shares
        own = reflection(np.where(ends == 1, capacitive, inductive))
        rest = self.s[0] - modes * firsts @ modes.T
        return modes * own[:, None] @ modes.T + rest * shares[:, :, None]

    def everywhere(self, frequency_hz: Frequencies) -> Matrices:
        """As `at`, `below` and `dc`, with the last row's values above the band; made passive."""
        s = self.at(np.clip(frequency_hz, *self.frequency_hz[[0, -1]]))
        if (low := (frequency_hz > 0) & (frequency_hz < self.frequency_hz[0])).any():
            s[low] = self.below(frequency_hz[low])
        s[frequency_hz == 0] = self.dc[0]
        return nearest_passive(s)

    @property
    def assumptions(self) -> str:
        """A sentence on what `everywhere` makes up."""
        said = f"{self.path.name} covers {self.band}, and keeps its last row's values above that"
        if self.frequency_hz[0] == 0:
            return said
        s, at_dc = self.dc[0], "its capacitances open and its inductances shorted"
        if len(s) <= 2:
            share = (
                (1 - s[0, 0]) / (1 + s[0, 0] + 1e-30)
                if len(s) == 1
                else s[1, 0] / (2 - 2 * s[1, 0] + 1e-30)
            )
            at_dc = f"{REFERENCE_OHM / share:.3g} ohm" if share > 1e-4 else "open"
            at_dc += " from port to port" * (len(s) == 2)
        return f"{said}. At DC it is taken as {at_dc}, from its lowest rows" + (
            "" if self.dc[1] else ", which leave that in doubt; a row at 0 Hz settles it"
        )


def _at_dc(frequency_hz: Frequencies, s11: np.ndarray, delay_s: float) -> tuple[float, bool]:
    """The reflection of a one-port at DC, from its lowest rows, and whether they leave no doubt."""
    first, size = complex(s11[0]), abs(s11[0])
    if len(s11) == 1:
        return (1.0 if first.imag < -_NOISE else min(first.real, 1.0)), False
    if np.abs(s11).max() < _NOISE:
        return first.real, True
    # A cable may turn the phase by over half a turn a row, so it is unwrapped without the delay.
    turn = 2 * np.pi * frequency_hz * delay_s
    unwrapped = np.unwrap(np.angle(s11 * np.exp(1j * turn))) - turn
    unwrapped += np.angle(first) - unwrapped[0]
    phase = np.polynomial.polynomial.polyfit(frequency_hz, unwrapped, 1)[0]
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
    return float(reflection(max(float(z_ohm[0].real), 0.0))), False


def _blocking_ohm(frequency_hz: Frequencies, s11: np.ndarray) -> float:
    """In the lowest row, the reactance of a series capacitor that looks like a short; else 0.

    A DC block's file often starts near or past its self-resonance. Frequency times reactance is
    then a parabola in the frequency's square that misses the origin by -1/C. Neither a coil's own
    capacitance nor its skin effect moves the parabola that way.
    """
    count = max(_FITTED_ROWS, int(np.searchsorted(frequency_hz, 3 * frequency_hz[0])))
    count = int(np.argmin(np.append(s11[:count].real < 0, False)))
    if count < _FITTED_ROWS or not frequency_hz[0]:
        return 0.0
    shares, s11 = frequency_hz[:count] / frequency_hz[0], s11[:count]
    if abs(np.polynomial.polynomial.polyfit(shares, np.unwrap(np.angle(s11)), 1)[1]) > 1:
        return 0.0  # A long line is a short again at each of its resonances.
    reactance_ohm = impedance_ohm(s11).imag
    fit, spread = np.polyfit(shares**2, shares * reactance_ohm, 2, w=1 / shares, cov=True)
    least_ohm = _DEVIATIONS * np.sqrt(spread[-1, -1]) + 0.01 * abs(reactance_ohm[0]) + 1e-3
    return float(-fit[-1]) if -fit[-1] > least_ohm else 0.0
