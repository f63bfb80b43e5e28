"""Ammeters in a circuit's terminals, so that either solver reports the currents in its elements."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from netlists.circuit import GROUND, Element
from netlists.steady.bench import Bench

TRANSISTOR_KINDS = "mjqz"


@dataclass(frozen=True)
class Sensed:
    element: Element
    reference: str
    """The node that its voltages are taken from."""
    currents: dict[str, str]
    """For each other node that may carry current, the name of the current that enters there."""


def _terminals(element: Element) -> tuple[str, list[str]]:
    nodes = element.nodes[:2] if element.kind in "egs" else element.nodes
    reference = nodes[2] if element.kind in TRANSISTOR_KINDS else nodes[-1]
    if element.kind in "befgh" and reference == GROUND:
        reference = nodes[0]  # The solver must still see which node such a source drives.
    return reference, [node for node in dict.fromkeys(nodes) if node != reference]


def with_senses(bench: Bench, is_wanted: Callable[[Element], bool]) -> tuple[Bench, list[Sensed]]:
    """The bench with a source of 0 V in each terminal of the elements that are wanted."""
    elements, sensed = [], []
    for i, element in enumerate(bench.circuit.elements):
        if element.nodes and is_wanted(element):
            reference, terminals = _terminals(element)
            inner = {node: f"bench_t{i}_{j}" for j, node in enumerate(terminals)}
            if inner:
                currents = {node: f"v{new}#branch" for node, new in inner.items()}
                sensed.append(Sensed(element, reference, currents))
            elements += [Element(f"v{new}", (node, new), "0") for node, new in inner.items()]
            element = replace(element, nodes=tuple(inner.get(n, n) for n in element.nodes))
        elements.append(element)
    return replace(bench, circuit=replace(bench.circuit, elements=tuple(elements))), sensed
