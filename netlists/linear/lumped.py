"""A passive lumped network with a part's S-parameters at chosen frequencies, for ngspice.

A steady state meets a part only at DC and the harmonics, so a network that is exact there serves
as well as a fit over the whole band, and it can be written down with no search. It has a state xₖ
for each port and each frequency ±ωₖ, with the waves a going in and b coming out:

    dxₖ/dt = jωₖ·xₖ + Bₖ·(a - Σ x),        b = Σ Sₖ·xₖ.

A sine at ωₖ leaves a = xₖ and so b = Sₖ·a, whatever B is. With B = P⁻¹·[1 … 1]ᵀ and the Pick matrix
Pᵢⱼ = (1 - Sᵢᴴ·Sⱼ) / j(ωⱼ - ωᵢ), the stored energy xᴴ·P·x never grows by more than |a|² - |b|², so
the network is passive. P's diagonal is free: it is the delay at each frequency, and is made just
large enough for the energy to be positive.
"""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from netlists.circuit import GROUND, Element
from netlists.linear.scattering import REFERENCE_OHM, Part

# The delays are this much above the least that is passive, and at least this many radians.
_MARGIN = 1.5
_LEAST_DELAY_RAD = 0.7
_LEAST_DC_DELAY_RAD = 0.02
# The delay at DC is read from the phase at this share of the carrier.
_NEAR_DC = 1e-6


def _dc_delay(part: Part, carrier_hz: float, longest_rad: float) -> np.ndarray:
    """The part's own delay matrix at DC, which keeps the charge and the flux that it stores."""
    at_dc, near = part.scattering(np.array([0, _NEAR_DC * carrier_hz]))
    delay = -at_dc.real.T @ near.imag / _NEAR_DC
    values, vectors = np.linalg.eigh(delay + delay.T)
    return vectors * np.clip(values / 2, _LEAST_DC_DELAY_RAD, longest_rad) @ vectors.T


def _input_matrix(s: np.ndarray, rates: np.ndarray, dc_delay: np.ndarray) -> np.ndarray:
    """B, shape (frequencies, ports, ports), for `rates` from 0 up, in units of the carrier."""
    count, ports = s.shape[:2]
    every_s = np.concatenate([s, s[1:].conj()])
    every = np.concatenate([rates, -rates[1:]])
    apart = every - every[:, None]
    np.fill_diagonal(apart, np.inf)
    pick = np.eye(ports) - np.einsum("ica,jcb->ijab", every_s.conj(), every_s)
    pick = (pick * (-1j / apart)[:, :, None, None]).swapaxes(1, 2).reshape(len(every) * ports, -1)
    pick[:ports, :ports] = dc_delay
    to_dc = pick[:ports, ports:]
    rest = pick[ports:, ports:] - to_dc.conj().T @ np.linalg.solve(dc_delay, to_dc)
    # A frequency with a close neighbour needs a long delay, which the others are spared.
    root = np.repeat(np.abs(apart[1:]).min(axis=1) ** -0.5, ports)
    least = -np.linalg.eigvalsh(rest / root / root[:, None])[0]
    pick[ports:, ports:] += np.diag(max(_MARGIN * least, _LEAST_DELAY_RAD) * root**2)
    inputs = np.linalg.solve(pick, np.tile(np.eye(ports), (len(every), 1)))
    return inputs.reshape(-1, ports, ports)[:count]


def lumped(
    part: Part,
    harmonics: Sequence[int],
    carrier_hz: float,
    step_s: float,
    dc_delay_rad: float = math.inf,
) -> list[Element]:
    """Resistors, capacitors and controlled sources that are `part` at `harmonics`, 0 first.

    They are so under the trapezoidal rule at `step_s`, which shifts each resonance, or with 0 in
    continuous time. `dc_delay_rad` limits the charge and the flux stored at DC, on which a steady
    state does not depend.
    """
    rates = np.array(harmonics, float)
    s, omega = part.scattering(carrier_hz * rates), 2 * math.pi * carrier_hz
    if step_s:
        rates = np.tan(rates * omega * step_s / 2) / (omega * step_s / 2)
    inputs = _input_matrix(s, rates, _dc_delay(part, carrier_hz, dc_delay_rad))
    stem = f"bench_{part.name}"
    elements: list[Element] = []

    def draw(at: tuple[str, str], by: tuple[str, str], siemens: float) -> None:
        if abs(siemens) > 1e-14:
            elements.append(Element(f"g{stem}_{len(elements)}", (*at, *by), f"{siemens:.17g}"))

    def state(k: int, port: int, side: str) -> tuple[str, str]:
        return f"{stem}_{side}{harmonics[k]}_{port}", GROUND

    errors = [(f"{stem}_e{port}", GROUND) for port in range(len(part.ports))]
    for i, (port, error) in enumerate(zip(part.ports, errors, strict=True)):
        # The port's voltage is a + b, and its current (a - b)/R.
        elements.append(Element(f"r{stem}_p{i}", port, f"{REFERENCE_OHM}"))
        elements.append(Element(f"r{stem}_e{i}", error, "1"))
        draw(error, port, -1)
        for k, rate in enumerate(rates):
            # The nodes hold twice the real and the imaginary part of xₖ, for ωₖ and -ωₖ together.
            for side, turn in [("re", 1), ("im", 1j)][: 2 if k else 1]:
                own = state(k, i, side)
                elements.append(Element(f"c{own[0]}", own, f"{1 / omega:.17g}"))
                draw(own, state(k, i, "im" if side == "re" else "re"), rate * (turn**2).real)
                for j, (other, other_error) in enumerate(zip(part.ports, errors, strict=True)):
                    draw(own, other_error, -(2 if k else 1) * (inputs[k, i, j] / turn).real)
                    leaving = (s[k, j, i] * turn).real
                    draw(other, own, -2 * leaving / REFERENCE_OHM)
                    draw(other_error, own, leaving + (i == j and side == "re"))
    return elements


def incident_waves(part: Part, vectors: Mapping[str, np.ndarray]) -> np.ndarray:
    """The waves a in volts, shape (ports, samples), from a run with the lumped `part` in it."""
    pattern = re.compile(rf"{re.escape(f'bench_{part.name}')}_(?:e|re\d+_)(\d+)")
    found = [
        (int(own[1]), wave) for name, wave in vectors.items() if (own := pattern.fullmatch(name))
    ]
    return np.array([sum(w for i, w in found if i == port) for port in range(len(part.ports))])
