"""The state of a lossless transmission line, which ngspice has no way to set.

A line is linear, so it can be split: sources supply a periodic pair of waves that satisfies the
line exactly, and ngspice's own line, which starts empty, carries only the difference. The Fourier
coefficients of those waves are then the line's initial state.
"""

import math
from dataclasses import dataclass

import numpy as np

from netlists.circuit import Element
from netlists.loader.syntax import number, split_assignments
from netlists.spice.session import Vectors
from netlists.steady.bench import between

_HARMONICS = np.arange(6)


@dataclass(frozen=True)
class Line:
    element: Element
    frequency_hz: float

    size = 2 * (2 * len(_HARMONICS) - 1)
    """The numbers in a state: the wave v + Z·i that enters each end, as cosines and sines."""

    def _value(self, *names: str, default: float = 0.0) -> float:
        values = split_assignments(self.element.rest)[1]
        return next((number(values[name]) for name in names if name in values), default)

    @property
    def z_ohm(self) -> float:
        return self._value("z0", "zo")

    @property
    def delay_s(self) -> float:
        return self._value("td") or self._value("nl", default=0.25) / self._value("f", default=1e9)

    def _waves(self, state: np.ndarray) -> np.ndarray:
        cosines, sines = np.split(state.reshape(2, -1), [len(_HARMONICS)], axis=1)
        return cosines - 1j * np.pad(sines, [(0, 0), (1, 0)])

    def _formula(self, phasors: np.ndarray) -> str:
        omega = 2 * math.pi * self.frequency_hz
        terms = [
            f"({abs(phasor):.17g})*cos({k * omega:.17g}*time+({np.angle(phasor):.17g}))"
            for k, phasor in enumerate(phasors)
        ]
        return "+".join(terms)

    def cards(self, state: np.ndarray) -> list[str]:
        name, nodes = self.element.name, self.element.nodes
        entering = self._waves(state)
        leaving = entering[::-1] * np.exp(
            -2j * np.pi * self.frequency_hz * self.delay_s * _HARMONICS
        )
        # Without `rel` the line sets breakpoints, and the steps are unequal.
        cards = [
            f"{name} {name}_0 {nodes[1]} {name}_1 {nodes[3]} z0={self.z_ohm} td={self.delay_s} rel=1e9"
        ]
        for end, (plus, minus) in enumerate([nodes[:2], nodes[2:]]):
            voltage, current = entering[end] + leaving[end], entering[end] - leaving[end]
            cards.append(f"bv{name}_{end} {plus} {name}_{end} v={self._formula(voltage / 2)}")
            cards.append(
                f"bi{name}_{end} {plus} {minus} i={self._formula(current / (2 * self.z_ohm))}"
            )
        return cards

    def difference(self, cycle: Vectors) -> np.ndarray:
        """The state that a sampled cycle shows, less the state that the run was given."""
        name = self.element.name
        waves = [
            between(cycle, f"{name}_{end}", minus) + self.z_ohm * cycle[f"bv{name}_{end}#branch"]
            for end, minus in enumerate(self.element.nodes[1::2])
        ]
        turns = np.exp(-2j * np.pi * self.frequency_hz * np.outer(cycle["time"], _HARMONICS))
        phasors = waves @ turns * (np.where(_HARMONICS, 2, 1) / len(turns))
        return np.hstack([phasors.real, -phasors.imag[:, 1:]]).ravel()
