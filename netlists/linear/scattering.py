"""Parts that are known by their S-parameters, which are referred to 50 ohm throughout."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

REFERENCE_OHM = 50.0

Frequencies = NDArray[np.floating]
Matrices = NDArray[np.complex128]
"""One for each frequency, shape (frequencies, ports, ports)."""


@dataclass(frozen=True)
class Part:
    """A passive part, each of whose ports lies between two nodes."""

    name: str
    ports: tuple[tuple[str, str], ...]
    scattering: Callable[[Frequencies], Matrices]
    """At any frequencies from 0 up."""


def from_states(volts: np.ndarray, amps: np.ndarray) -> Matrices:
    """S from as many states of a part as it has ports, which are the columns of the arguments.

    Unlike a way through Z or Y, this also holds for opens, shorts and series elements.
    """
    incident, reflected = volts + REFERENCE_OHM * amps, volts - REFERENCE_OHM * amps
    return np.linalg.solve(incident.mT, reflected.mT).mT


def reflection(z_ohm: ArrayLike) -> np.ndarray:
    """The reflection coefficient of an impedance, which may be infinite."""
    return 1 - 2 * REFERENCE_OHM / (np.asarray(z_ohm) + REFERENCE_OHM)


def impedance_ohm(s11: ArrayLike) -> np.ndarray:
    """The inverse of `reflection`, short of an open circuit."""
    return REFERENCE_OHM * np.add(1, s11) / np.subtract(1, s11)


def nearest_passive(s: np.ndarray) -> Matrices:
    """`s` without the gain that a measurement's noise gives a part of little loss."""
    left, gains, right = np.linalg.svd(s)
    return s - (left * np.maximum(gains - 1, 0)[:, None]) @ right
