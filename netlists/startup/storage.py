"""A bench's linear network, opened at every capacitor and inductor.

With each voltage written as Σ Vₖ(t) exp(jkωt), a capacitor passes jkωC·Vₖ + C·dVₖ/dt. The first
term is in the network of the steady state. The second enters through a port across the capacitor,
and an inductor's likewise through a port in series.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from netlists.harmonic.devices import split
from netlists.harmonic.network import SHUNT_S, Equations, choose_ports
from netlists.harmonic.solver import HarmonicBalance
from netlists.linear.antenna import Antenna
from netlists.linear.lines import impedance_and_delay
from netlists.linear.scattering import impedance_ohm
from netlists.linear.values import element_values
from netlists.steady.bench import Bench

_NEAR = 0.005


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


def _source_delay_s(bench: Bench) -> float:
    """The envelope's time constant in the source's own reactance."""
    z_ohm, omega = bench.carrier_ohm, 2 * math.pi * bench.frequency_hz
    slope_ohm = abs(z_ohm.imag)
    if isinstance(bench.source_ohm, Antenna):
        near_hz = bench.frequency_hz * (1 + _NEAR * np.array([-1, 1]))
        near_ohm = impedance_ohm(bench.source_ohm.scattering(bench.frequency_hz, near_hz).ravel())
        slope_ohm = max(slope_ohm, abs(near_ohm[1] - near_ohm[0]) / (4 * _NEAR))
    return 2 * slope_ohm / z_ohm.real / omega


def open_storage(bench: Bench, balance: HarmonicBalance, harmonics: int) -> Storage:
    """The network of `bench`, whose device ports are those of `balance.system(bench)`."""
    placements, resistors = balance.junctions(bench)
    ports = choose_ports(placements)[0]
    devices, sizes, coils, elements = len(ports), [], {}, []
    # A part's lumped twin stores what the part does at DC, but lags by about a cycle.
    delay_s = _source_delay_s(bench) + 2 * len(bench.parts) / bench.frequency_hz
    own = [*split(bench.circuit)[0], *bench.lumped_parts()]
    lines = [element for element in own if element.kind == "t"]
    own = [element for element in own if element.kind != "t"]
    values = element_values(bench.circuit, own, bench.temperature_c)
    for element, value in zip(own, values, strict=True):
        if element.kind == "c" and value:
            ports.append((element.nodes[0], element.nodes[1]))
            sizes.append(value)
        elif element.kind == "l":
            coils[element.name] = len(sizes)
            ports.append((element.nodes[0], inner := f"bench_coil{len(sizes)}"))
            sizes.append(value)
            element = replace(element, nodes=(inner, element.nodes[1]))
        elements.append(element)
    for line in lines:  # To the slow part of a voltage, a short line is its capacitance.
        z_ohm, line_s = impedance_and_delay(line)
        ports += [(line.nodes[i], line.nodes[i + 1]) for i in (0, 2)]
        sizes += [line_s / z_ohm / 2] * 2
        delay_s += 2 * line_s
    size = np.diag(sizes)
    for element, value in zip(own, values, strict=True):
        if element.kind == "k":
            one, other = (coils[name] for name in element.card.split()[1:3])
            size[one, other] = size[other, one] = value * math.sqrt(sizes[one] * sizes[other])
    equations = Equations(bench, [*elements, *lines, *resistors], (), ports)
    network = equations.network(bench.frequency_hz * np.arange(harmonics + 1)).loaded(bench)
    is_inductor = np.isin(np.arange(len(sizes)), list(coils.values()))
    return Storage(network.response, devices, size, is_inductor, delay_s)
