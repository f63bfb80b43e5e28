"""The linear part of a bench, reduced to the ports where the devices sit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from netlists.circuit import GROUND, OUT, Element
from netlists.harmonic.devices import NotApplicableError, Placement, split
from netlists.linear.lines import lossless_line
from netlists.linear.nodal import Nodal, Pair, branch
from netlists.linear.scattering import Frequencies, Part
from netlists.linear.values import element_values
from netlists.steady.bench import SOURCE, Bench, between, probes

# Every port is shunted by this, so that capacitors leave no impedance infinite at DC. The devices'
# side takes it off again.
SHUNT_S = 1e-4


@dataclass(frozen=True)
class Network:
    """Responses to unit causes, shape (frequencies, effects, causes).

    The effects are the ports' voltages, then the rows of `probes`. The causes are the currents that
    the devices draw from the ports, then the source, the DC sources inside, and the load's cause:
    a current drawn from `out` until `loaded` makes it the load's voltage.
    """

    response: np.ndarray
    ports: int
    frequency_hz: Frequencies

    def loaded(self, bench: Bench) -> "Network":
        out_v, out_a = self.response[:, self.ports + 2], self.response[:, self.ports + 3]
        # The load holds out_v - load_ohm·out_a at its own voltage, which fixes what it draws.
        rates = 2j * np.pi * self.frequency_hz[:, None]
        load_ohm = bench.load_ohm / (1 + rates * bench.load_ohm * bench.load_f)
        held = out_v - load_ohm * out_a
        drawn = self.response[:, :, -1] / held[:, -1:]
        response = self.response - drawn[:, :, None] * held[:, None, :]
        response[:, :, -1] = drawn
        return Network(response, self.ports, self.frequency_hz)


def choose_ports(placements: Sequence[Placement]) -> tuple[list[Pair], list[np.ndarray]]:
    """The fewest node pairs that fix every device's voltages, and each device's in their terms.

    Those have the shape (2, terminals, ports): what it reads, and what it drives.
    """
    pairs = [pair for place in placements for pair in (*place.reads, *place.drives)]
    nodes = {node: i for i, node in enumerate(dict.fromkeys(n for pair in pairs for n in pair))}
    identity = np.eye(len(nodes))
    branches = np.array([identity[nodes[plus]] - identity[nodes[minus]] for plus, minus in pairs])
    group = np.arange(len(nodes))
    tree = []
    for i, (plus, minus) in enumerate(pairs):
        if (one := group[nodes[plus]]) != (other := group[nodes[minus]]):
            group[group == one] = other
            tree.append(i)
    in_ports = np.rint(branches @ np.linalg.pinv(branches[tree]))
    rows, matrices = dict(zip(pairs, in_ports, strict=True)), []
    for place in placements:
        matrices.append(matrix := np.zeros((2, len(place.reads), len(tree))))
        matrix[0] = [rows[pair] for pair in place.reads]
        matrix[1, : len(place.drives)] = [place.count * rows[pair] for pair in place.drives]
    return [pairs[i] for i in tree], matrices


class Equations:
    """The nodal equations of `bench` without its devices and its load.

    `elements` and `parts` stand for the circuit's linear ones and the source's impedance.
    """

    def __init__(
        self,
        bench: Bench,
        elements: Sequence[Element],
        parts: Sequence[Part],
        ports: Sequence[Pair],
    ) -> None:
        pairs = [*ports, (OUT, GROUND)]
        parts = [*parts, *(lossless_line(e) for e in elements if e.kind == "t")]
        elements = [*(e for e in elements if e.kind != "t"), *bench.source_elements("0")]
        elements += [Element(f"rbench_{i}", pair, f"{1 / SHUNT_S}") for i, pair in enumerate(pairs)]
        values = element_values(bench.circuit, elements, bench.temperature_c)
        self.nodal, self.ports = Nodal(elements, values, parts), len(ports)
        unknowns = self.nodal.unit_vectors()
        own_sources = np.zeros(len(self.nodal.index))
        for element, value in zip(elements, values, strict=True):
            if element.kind == "v":
                own_sources += value * unknowns[branch(element.name)]
            elif element.kind == "i":
                own_sources -= value * between(unknowns, *element.nodes)
        across = [between(unknowns, *pair) for pair in pairs]
        self.causes = np.column_stack(
            [*(-row for row in across[:-1]), unknowns[branch(SOURCE)], own_sources, -across[-1]]
        )
        """Shape (unknowns, causes), in the order of `Network`."""
        self.effects = np.vstack(
            [*across[:-1], probes(bench.circuit, unknowns, SHUNT_S * across[-1])]
        )
        """Shape (effects, unknowns). The load's current also has the load's cause in it."""

    @classmethod
    def of(cls, bench: Bench, resistors: Sequence[Element], ports: Sequence[Pair]) -> "Equations":
        """For the circuit as it is, with the `resistors` that its devices leave to the network."""
        return cls(bench, [*split(bench.circuit)[0], *resistors], bench.parts, ports)

    def network(self, frequency_hz: Frequencies, more_effects: np.ndarray | None = None) -> Network:
        """The responses at any frequencies, DC first. `more_effects` are further rows."""
        effects = self.effects if more_effects is None else np.vstack([self.effects, more_effects])
        try:
            response = effects @ self.nodal.solve(np.abs(frequency_hz), self.causes)
        except np.linalg.LinAlgError:
            raise NotApplicableError("the linear network is singular") from None
        response[:, self.ports + 3, -1] += 1
        response[frequency_hz < 0] = response[frequency_hz < 0].conj()
        return Network(response, self.ports, frequency_hz)
