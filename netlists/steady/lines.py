"""The state of a lossless transmission line, which ngspice has no way to set.

A line is linear, so it can be split: sources supply a pair of waves that satisfies the line exactly
and soon fades, and ngspice's own line, which starts empty, carries the rest. The Fourier
coefficients of those waves are the line's initial state.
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

    def _formula(self, phasors: np.ndarray, delay_s: float) -> str:
        """The wave `delay_s` late, fading out over the half cycle that follows its time zero."""
        phase = f"({2 * math.pi * self.frequency_hz:.17g}*(time-{delay_s:.17g}))"
        terms = [
            f"{abs(p):.17g}*cos({k}*{phase}+({np.angle(p):.17g}))" for k, p in enumerate(phasors)
        ]
        return f"{phase}>pi ? 0 : ({'+'.join(terms)})*(1+cos(max({phase},0)))/2"

    def cards(self, state: np.ndarray) -> list[str]:
        name, nodes, waves = self.element.name, self.element.nodes, self._waves(state)
        ends = f"{name}_0 {nodes[1]} {name}_1 {nodes[3]}"
        # Without `rel` the line sets breakpoints, and the steps are unequal.
        cards = [f"{name} {ends} z0={self.z_ohm} td={self.delay_s} rel=1e9"]
        for end, (plus, minus) in enumerate([nodes[:2], nodes[2:]]):
            at = f"{name}_{end}"
            cards += [
                f"bin{at} in{at} 0 v={self._formula(waves[end], 0)}",
                f"bout{at} out{at} 0 v={self._formula(-waves[1 - end], self.delay_s)}",
                f"ev{at} {plus} {at} in{at} out{at} 0.5",
                f"gin{at} {plus} {minus} in{at} 0 {0.5 / self.z_ohm}",
                f"gout{at} {plus} {minus} out{at} 0 {0.5 / self.z_ohm}",
            ]
        return cards

    def state(self, cycle: Vectors) -> np.ndarray:
        """The state that a sampled cycle shows, once the sources have faded."""
        name = self.element.name
        waves = [
            between(cycle, f"{name}_{end}", minus) + self.z_ohm * cycle[f"ev{name}_{end}#branch"]
            for end, minus in enumerate(self.element.nodes[1::2])
        ]
        turns = np.exp(-2j * np.pi * self.frequency_hz * np.outer(cycle["time"], _HARMONICS))
        phasors = waves @ turns * (np.where(_HARMONICS, 2, 1) / len(turns))
        return np.hstack([phasors.real, -phasors.imag[:, 1:]]).ravel()
