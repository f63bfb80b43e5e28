"""The linear part of a bench, reduced to the ports where the devices sit.

ngspice's AC analysis measures it at every harmonic, so no element is coded here a second time.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from netlists.circuit import GROUND, OUT
from netlists.harmonic.devices import Placement, split
from netlists.spice import session
from netlists.steady.bench import Bench, between, probes

MOST_HARMONICS = 256
# Every port is shunted by this, so that capacitors leave no impedance infinite at DC. The devices'
# side takes it off again.
SHUNT_S = 1e-4


@dataclass(frozen=True)
class Network:
    """Responses to unit causes, shape (harmonics, effects, causes).

    The effects are the ports' voltages, then the rows of `probes`. The causes are the currents that
    the devices draw from the ports, then the source, the DC sources inside, and the load's cause:
    a current drawn from `out` until `loaded` makes it the load's voltage.
    """

    response: np.ndarray
    ports: int

    def loaded(self, bench: Bench) -> "Network":
        out_v, out_a = self.response[:, self.ports + 2], self.response[:, self.ports + 3]
        # The load holds out_v - load_ohm·out_a at its own voltage, which fixes what it draws.
        rates = 2j * np.pi * bench.frequency_hz * np.arange(len(out_v))[:, None]
        load_ohm = bench.load_ohm / (1 + rates * bench.load_ohm * bench.load_f)
        held = out_v - load_ohm * out_a
        drawn = self.response[:, :, -1] / held[:, -1:]
        response = self.response - drawn[:, :, None] * held[:, None, :]
        response[:, :, -1] = drawn
        return Network(response, self.ports)


def choose_ports(placements: Sequence[Placement]) -> tuple[list[tuple[str, str]], list[np.ndarray]]:
    """The fewest node pairs that fix every device's voltages, and each device's in their terms."""
    pairs = [(node, place.reference) for place in placements for node in place.terminals]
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
    ends = np.cumsum([len(place.terminals) for place in placements])[:-1]
    return [pairs[i] for i in tree], np.split(in_ports, ends)


def measure_network(
    bench: Bench, extra_cards: Sequence[str], ports: Sequence[tuple[str, str]], harmonics: int
) -> Network:
    """The network of `bench` without its load. `extra_cards` join its linear elements."""
    circuit = bench.circuit
    passive_models = [model.card for model in circuit.models if model.kind in ("r", "c", "l")]
    cards = [*circuit.options, ".options rshunt=1e16", *passive_models, *extra_cards]
    cards += [*(element.card for element in split(circuit)[0]), *bench.source_cards("0 ac 0")]
    for i, (plus, minus) in enumerate([*ports, (OUT, GROUND)]):
        cards += [f"ibench_{i} {plus} {minus} 0 ac 0", f"rbench_{i} {plus} {minus} {1 / SHUNT_S}"]
    sweep = f"ac lin {harmonics + 1} 0 {harmonics * bench.frequency_hz:.17g}"
    causes = [*(f"ibench_{i}" for i in range(len(ports))), "vbench_source", f"ibench_{len(ports)}"]
    commands = [
        c for name in causes for c in (f"alter {name} acmag=1", sweep, f"alter {name} acmag=0")
    ]
    _, at_rest, unexcited, *runs = session.run(cards, ["op", sweep, *commands])

    def effects(vectors: session.Vectors) -> np.ndarray:
        port_v = [between(vectors, *port) for port in ports]
        return np.vstack([port_v, probes(circuit, vectors, SHUNT_S * vectors[OUT])]).T

    # A source inside the deck may carry an AC value of its own.
    columns = [effects(run.vectors) - effects(unexcited.vectors) for run in runs[1::3]]
    columns[-1][:, len(ports) + 3] += 1
    columns.insert(-1, np.zeros_like(columns[0]))
    columns[-2][0] = effects(at_rest.vectors)[0]
    response = np.stack(columns, axis=-1)
    response[0] = response[0].real
    return Network(response, len(ports))
