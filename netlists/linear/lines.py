"""Uniform transmission lines."""

import numpy as np

from netlists.circuit import Element
from netlists.linear.scattering import REFERENCE_OHM, Frequencies, Matrices, Part
from netlists.syntax import number, split_assignments


def line_scattering(series_ohm: np.ndarray, shunt_s: np.ndarray) -> Matrices:
    """S of a line with that series impedance and shunt admittance over its whole length."""
    length = np.sqrt(series_ohm * shunt_s + 0j)
    passed = np.exp(-length)
    # sinh(x)/x and cosh(x), each times exp(-x), so that a long line does not overflow.
    sinhc = np.where(length == 0, 1, -np.expm1(-2 * length) / np.where(length == 0, 1, 2 * length))
    series, shunt = series_ohm / REFERENCE_OHM * sinhc, shunt_s * REFERENCE_OHM * sinhc
    whole = 1 + passed**2 + series + shunt
    s11, s21 = (series - shunt) / whole, 2 * passed / whole
    return np.array([[s11, s21], [s21, s11]]).transpose(2, 0, 1)


def impedance_and_delay(element: Element) -> tuple[float, float]:
    """Of a lossless line, in ohms and seconds."""
    given = {name: number(text) for name, text in split_assignments(element.rest)[1].items()}
    delay_s = given.get("td", given.get("nl", 0.25) / given.get("f", 1e9))
    return given.get("z0", given.get("zo", 0.0)), delay_s


def lossless_line(element: Element) -> Part:
    z_ohm, delay_s = impedance_and_delay(element)

    def scattering(frequency_hz: Frequencies) -> Matrices:
        turn = 2j * np.pi * frequency_hz * delay_s
        return line_scattering(turn * z_ohm, turn / z_ohm)

    a, b, c, d = element.nodes
    return Part(element.name, ((a, b), (c, d)), scattering)
