"""A circuit's elements that are given by frequency, as `Part`s."""

import functools
import math
from collections.abc import Callable

import numpy as np

from netlists.circuit import BY_FREQUENCY, Circuit, Element
from netlists.errors import InputError
from netlists.formulas import LAPLACE, evaluate
from netlists.linear.lines import line_scattering
from netlists.linear.sampled import Sampled
from netlists.linear.scattering import REFERENCE_OHM, Frequencies, Matrices, Part, from_states
from netlists.syntax import number, split_assignments

# A formula such as 1/sqrt(s) has no value at DC, and is taken this near to it.
_NEAR_DC_HZ = 1e-9
_LARGEST_GAIN = 1.001
_FORMS = {
    "r": (False, 0),
    "impedance": (False, 0),
    "l": (False, 1),
    "c": (True, 1),
    "admittance": (True, 0),
}
"""Whether a formula gives an admittance, and the power of jω that goes with it."""


def formula_form(element: Element) -> str:
    """`r`, `l`, `c`, `impedance` or `admittance` for a formula of frequency; else empty."""
    form = element.rest.partition(" ")[0]
    return form if element.kind == "p" and form in _FORMS else ""


def immittance(element: Element, frequency_hz: Frequencies) -> tuple[np.ndarray, bool]:
    """What a formula of frequency gives: siemens if the second result is true, and else ohms."""
    is_admittance, power = _FORMS[formula_form(element)]
    hertz = np.maximum(frequency_hz, _NEAR_DC_HZ)
    rate = 2j * np.pi * hertz
    with np.errstate(all="ignore"):
        return evaluate(element.data, {"hertz": hertz, LAPLACE: rate}) * rate**power, is_admittance


def _by_formula(element: Element, frequency_hz: Frequencies) -> Matrices:
    value, is_admittance = immittance(element, frequency_hz)
    with np.errstate(all="ignore"):
        ratio = value * REFERENCE_OHM if is_admittance else value / REFERENCE_OHM
        s11 = (1 - 2 / (1 + ratio)) * (-1 if is_admittance else 1)
    if (is_wrong := ~(np.abs(s11) <= _LARGEST_GAIN)).any():
        raise InputError(
            f"the formula of {element.label[1:].upper()} gives no passive part at "
            f"{frequency_hz[is_wrong][0] / 1e6:g} MHz"
        )
    s11 = np.where(
        frequency_hz, s11, np.where(np.abs(s11.real) > 1 - 1e-7, np.sign(s11.real), s11.real)
    )
    return s11.astype(complex)[:, None, None]


def _lossy_line(given: dict[str, float], frequency_hz: Frequencies) -> Matrices:
    rate, length = 2j * np.pi * frequency_hz, given.get("len", given.get("length", 1.0))
    ohm, henry, siemens, farad = (given.get(name, 0.0) * length for name in "rlgc")
    return line_scattering(ohm + rate * henry, siemens + rate * farad)


def _in_parallel(
    one: Callable[[Frequencies], Matrices], count: float, frequency_hz: Frequencies
) -> Matrices:
    s = one(frequency_hz)
    unit = np.eye(s.shape[1])
    return from_states(unit + s, (unit - s) * count / REFERENCE_OHM)


def _numbers(texts: dict[str, str]) -> dict[str, float]:
    return {name: number(text) for name, text in texts.items() if name != "law"}


def _part(circuit: Circuit, element: Element) -> Part:
    head, texts = split_assignments(element.rest)
    form, given = head.split()[0], _numbers(texts)
    count = given.pop("m", 1.0)
    scattering: Callable[[Frequencies], Matrices]
    if element.kind != "p":
        card = _numbers(circuit.models_of(element)[0].parameters)
        scattering = functools.partial(_lossy_line, card | given)
    elif isinstance(element.data, Sampled):
        scattering = element.data.everywhere
    elif form in _FORMS:
        scattering = functools.partial(_by_formula, element)
    else:
        from netlists.linear.microstrip import SHAPES

        scattering = functools.partial(SHAPES[form].scattering, given)
    if not math.isclose(count, 1):
        scattering = functools.partial(_in_parallel, scattering, count)
    ports = tuple(zip(element.nodes[::2], element.nodes[1::2], strict=True))
    return Part(element.name, ports, scattering)


@functools.lru_cache(64)
def parts_of(circuit: Circuit) -> tuple[Part, ...]:
    """Its Touchstone parts, microstrip, lossy lines and formulas of frequency."""
    return tuple(_part(circuit, e) for e in circuit.elements if e.kind in BY_FREQUENCY)


@functools.lru_cache(64)
def check_band(circuit: Circuit, carrier_hz: float) -> None:
    """Refuse a carrier that one of the circuit's Touchstone files cannot speak for."""
    for element in circuit.elements:
        if isinstance(element.data, Sampled):
            element.data.check_carrier(carrier_hz)
