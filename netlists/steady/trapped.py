"""Charge that is trapped between capacitors, as on a floating source or behind an open antenna.

Any such charge gives a steady state, so Newton's method would have no single one to find. From cold
it is zero. A current in proportion to the charge drains it, and carries nothing once it is gone,
whereas a resistor would load the carrier.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from netlists.circuit import GROUND, OUT, Element
from netlists.linear.nodal import LINEAR_KINDS, Nodal
from netlists.linear.scattering import Part
from netlists.linear.values import element_values
from netlists.steady.bench import Bench

_DRAINED_PER_CYCLE = 0.2
_DC = np.zeros(1)


def drains(
    bench: Bench, elements: Sequence[Element], parts: Sequence[Part], twins: Sequence[Element]
) -> list[Element]:
    """The controlled sources for a circuit of `elements` and `parts`, which `twins` stand for."""
    linear = [e for e in (*elements, *bench.source_elements("0")) if e.kind in LINEAR_KINDS]
    paths = [pair for e in elements if e.kind not in LINEAR_KINDS for pair in pairwise(e.nodes)]
    linear += [Element("rpath", pair, "1e3") for pair in (*paths, (OUT, GROUND))]
    values = element_values(bench.circuit, linear, bench.temperature_c)
    if not (islands := Nodal(linear, values, parts).islands_at_dc()):
        return []
    more = [*twins, *(Element("rpin", (node, GROUND), "1") for node in islands)]
    linear, values = linear + more, values + element_values(bench.circuit, more, 27.0)
    nodal = Nodal(linear, values)
    causes = np.array([nodal.unit_vectors()[node] for node in islands]).T
    # How much of a current into each node reaches the island: the weight of that node's charge.
    weights = nodal.solve(_DC, causes, transposed=True)[0].real
    found: list[Element] = []
    for element, farad in zip(linear, values, strict=True):
        if element.kind == "c":
            shares = np.subtract(*(weights[nodal.index[node]] for node in element.nodes))
            for island, share in zip(islands, shares, strict=True):
                if abs(share) > 1e-7:
                    gain = f"{_DRAINED_PER_CYCLE * bench.frequency_hz * farad * share:.17g}"
                    nodes = island, GROUND, *element.nodes
                    found.append(Element(f"gbench_drain{len(found)}", nodes, gain))
    return found
