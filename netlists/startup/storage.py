"""A bench's linear network, opened at every capacitor and inductor.

With each voltage written as Σ Vₖ(t) exp(jkωt), a capacitor passes jkωC·Vₖ + C·dVₖ/dt. The first
term is in the network that ngspice measures. The second enters through a port across the capacitor,
and an inductor's likewise through a port in series.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from netlists.circuit import Element
from netlists.errors import InputError
from netlists.harmonic.devices import NotApplicableError
from netlists.harmonic.network import SHUNT_S, choose_ports, measure_network
from netlists.harmonic.solver import HarmonicBalance
from netlists.loader.syntax import number, split_assignments
from netlists.steady.bench import Bench
from netlists.steady.lines import Line


@dataclass(frozen=True)
class Storage:
    response: np.ndarray
    """As `Network.response`, with the devices' ports first and then those of the storage."""
    devices: int
    """How many ports are the devices'."""
    size: np.ndarray
    """Capacitances and inductances, as a matrix that also holds the mutual ones."""
    is_inductor: np.ndarray
    delay_s: float
    """What transmission lines and a reactive source delay an envelope by, which is left out."""

    def closed(self, rate: float, width: int) -> np.ndarray:
        """The network when each state's derivative is `rate` times itself, plus a known rest.

        Shape (width, effects, causes). The effects are the devices' voltages, the states and the
        probes. The causes are the devices' currents, the rests and the bench's three.
        """
        response, first, last = self.response[:width], self.devices, self.devices + len(self.size)
        own, coil = np.eye(len(self.size)), np.diag(self.is_inductor * 1.0)
        state_v, state_i = own - coil + SHUNT_S * coil, coil
        by_v = coil + SHUNT_S * (own - coil) - rate * self.size @ state_v
        by_i = own - coil - rate * self.size @ state_i
        known = -by_v @ response[:, first:last]
        loop = by_i - known[:, :, first:last]
        known[:, :, first:last] = self.size
        drawn = np.linalg.solve(loop, known)
        closed = response.copy()
        closed[:, :, first:last] = 0
        closed += response[:, :, first:last] @ drawn
        closed[:, first:last] = state_v @ closed[:, first:last] + state_i @ drawn
        return closed


def _value_of(element: Element) -> float:
    """A plain capacitor's, inductor's or coupling's value, or a `NotApplicableError`."""
    head, values = split_assignments(element.rest)
    try:
        value, count = number(head.split()[-1]), number(values.get("m", "1"))
    except (InputError, IndexError):
        value = math.nan
    if math.isnan(value) or values.keys() - {"m", "ic"}:
        raise NotApplicableError(f"{element.label.upper()} has no plain value")
    return value / count if element.kind == "l" else value * count


def open_storage(bench: Bench, balance: HarmonicBalance, harmonics: int) -> Storage:
    """The network of `bench`, whose device ports are those of `balance.system(bench)`."""
    placements, resistors = balance.junctions(bench)
    ports = choose_ports(placements)[0]
    devices, sizes, coils, elements = len(ports), [], {}, []
    omega = 2 * math.pi * bench.frequency_hz
    delay_s = 2 * abs(bench.source_ohm.imag) / bench.source_ohm.real / omega
    for element in bench.circuit.elements:
        if element.kind == "c" and (farad := _value_of(element)):
            ports.append((element.nodes[0], element.nodes[1]))
            sizes.append(farad)
        elif element.kind == "l":
            coils[element.name] = len(sizes)
            ports.append((element.nodes[0], inner := f"bench_coil{len(sizes)}"))
            sizes.append(_value_of(element))
            element = replace(element, nodes=(inner, element.nodes[1]))
        elif element.kind == "t":
            # To the slow part of a voltage, a short line is its capacitance.
            line = Line(element, bench.frequency_hz)
            ports += [(element.nodes[i], element.nodes[i + 1]) for i in (0, 2)]
            sizes += [line.delay_s / line.z_ohm / 2] * 2
            delay_s += 2 * line.delay_s
        elements.append(element)
    size = np.diag(sizes)
    for coupling in (e for e in elements if e.kind == "k"):
        one, other = (coils[name] for name in coupling.card.split()[1:3])
        size[one, other] = size[other, one] = _value_of(coupling) * math.sqrt(
            sizes[one] * sizes[other]
        )
    opened = replace(bench, circuit=replace(bench.circuit, elements=tuple(elements)))
    network = measure_network(opened, resistors, ports, harmonics).loaded(bench)
    is_inductor = np.isin(np.arange(len(sizes)), list(coils.values()))
    return Storage(network.response, devices, size, is_inductor, delay_s)
