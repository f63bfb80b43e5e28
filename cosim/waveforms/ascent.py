"""The tones that give a rectifier's I(P, V) the most output, by gradient ascent."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.sparse.linalg import spsolve

from cosim.errors import SIMULATION_ERRORS
from cosim.harvesters.base import Array
from link.waveforms.multisines import Tones

_SAMPLES_A_TONE, _LEAST_SAMPLES = 16, 128
_STEP = 1e-3
_STEADY_PERIODS = 1e5
_ROUGH_STEPS, _FINE_STEPS, _FINALISTS = 20, 150, 2

Current = Callable[[ArrayLike, ArrayLike], Array]
Output = Callable[[Array], tuple[float, Array]]
"""From the RF power through one period to the DC power, and its slope with each sample."""


def _slope_with_power(current_a: Current, input_w: Array, volts: ArrayLike) -> Array:
    step_w = _STEP * (input_w + 0.01 * input_w.mean())
    low_w = np.maximum(input_w - step_w, 0)
    above, below = current_a(np.array([input_w + step_w, low_w]), volts)
    return (above - below) / (input_w + step_w - low_w)


def steady_output(current_a: Current, settle: Callable[[Array], tuple[float, float]]) -> Output:
    """At a voltage that is held, or is the best one: its own change then gains nothing."""

    def output(input_w: Array) -> tuple[float, Array]:
        volts, amps = settle(input_w)
        return volts * amps, volts * _slope_with_power(current_a, input_w, volts) / len(input_w)

    return output


def resistor_output(
    current_a: Current, respond: Callable[[Array], Array], load_ohm: float, farad_hz: float
) -> Output:
    """Into a resistor, where C dV/dt = I(P, V) - V/R. `farad_hz` is C over the period.

    `respond` gives V. The slopes come from the adjoint of that equation, in one sparse solve.
    """

    def output(input_w: Array) -> tuple[float, Array]:
        count, path = len(input_w), respond(input_w)
        ends = np.arange(1, len(path) + 1) * count / len(path) - 1
        volts = np.interp(np.arange(count), ends, path, period=count)
        near = current_a(input_w, np.array([volts * (1 - _STEP), volts]))
        conductance = 1 / load_ohm + (near[0] - near[1]) / np.where(volts, _STEP * volts, 1)
        rate = count * min(farad_hz, _STEADY_PERIODS / load_ohm)
        # Second-order backward differences around the period, transposed.
        bands = [1.5 * rate + conductance, -2 * rate, rate / 2, -2 * rate, rate / 2]
        adjoint = scipy.sparse.diags(bands, [0, 1, 2, 1 - count, 2 - count], (count, count), "csc")
        weights = spsolve(adjoint, 2 * volts / load_ohm / count)
        return np.mean(path**2) / load_ohm, weights * _slope_with_power(current_a, input_w, volts)

    return output


@dataclass(frozen=True)
class Ascent:
    """Complex amplitudes of unit norm, which arrive times `gains` and the root of `power_w`."""

    output: Output
    gains: Array
    power_w: float

    def _waves(self, amplitudes: Tones) -> Tones:
        count = max(_SAMPLES_A_TONE * len(self.gains), _LEAST_SAMPLES)
        return np.fft.ifft(self.gains * amplitudes, count, norm="forward")

    def output_w(self, amplitudes: Tones) -> float:
        return self.output(self.power_w * np.abs(self._waves(amplitudes)) ** 2)[0]

    def _climb(self, start: Tones, steps: int, scale_w: float) -> tuple[float, Tones]:
        best = [0.0, start]

        def loss(parts: Array) -> tuple[float, Array]:
            size = np.linalg.norm(parts)
            waves = self._waves(amplitudes := parts.view(complex) / size)
            output_w, slopes = self.output(self.power_w * np.abs(waves) ** 2)
            if output_w > best[0]:  # type: ignore[operator]
                best[:] = output_w, amplitudes
            rise = 2 * self.power_w * self.gains * np.fft.fft(slopes * waves)[: len(self.gains)]
            rise -= amplitudes * np.vdot(amplitudes, rise).real
            return -output_w / scale_w, -rise.view(float) / size / scale_w

        options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-7, "gtol": 1e-4}
        # A trial that the rectifier has no steady state for ends this climb at its best so far.
        with contextlib.suppress(*SIMULATION_ERRORS):
            minimize(loss, start.view(float), jac=True, method="L-BFGS-B", options=options)
        return best[0], best[1]  # type: ignore[return-value]

    def best(self, starts: Sequence[Tones], rng: np.random.Generator) -> Tones:
        """The highest summit from `starts`, each shaken off any symmetry that it has."""
        scale_w = max(map(self.output_w, starts))
        if not scale_w > 0:
            return starts[0]
        shakes = rng.normal(0, 0.05 / np.sqrt(len(self.gains)), (len(starts), 2 * len(self.gains)))
        rough = [
            self._climb(start + shake.view(complex), _ROUGH_STEPS, scale_w)
            for start, shake in zip(starts, shakes, strict=True)
        ]
        rough.sort(key=lambda found: -found[0])
        fine = [self._climb(found, _FINE_STEPS, scale_w) for _, found in rough[:_FINALISTS]]
        return max(fine, key=lambda found: found[0])[1]
