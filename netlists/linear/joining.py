"""Parts that touch, joined into one with fewer ports, whose lumped twin then has fewer states."""

import functools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from netlists.circuit import GROUND, Element
from netlists.linear.nodal import Nodal
from netlists.linear.scattering import REFERENCE_OHM, Frequencies, Matrices, Part


def _reference(part: Part) -> str | None:
    """The node that all its ports return to, if there is one."""
    returns = {minus for _, minus in part.ports}
    return returns.pop() if len(returns) == 1 else None


def _scattering(parts: Sequence[Part], nodes: Sequence[str], frequency_hz: Frequencies) -> Matrices:
    loads = [Element(f"r{i}", (node, GROUND), "") for i, node in enumerate(nodes)]
    nodal = Nodal(loads, [1 / REFERENCE_OHM] * len(nodes), parts)
    picks = np.array([nodal.unit_vectors()[node] for node in nodes])
    return picks @ nodal.solve(frequency_hz, 2 / REFERENCE_OHM * picks.T) - np.eye(len(nodes))


def joined(parts: Sequence[Part], outside: Collection[str]) -> list[Part]:
    """The same network as seen from the nodes `outside`, which other elements touch."""
    groups: list[list[Part]] = []
    for part in parts:
        reference, pins = _reference(part), {plus for plus, _ in part.ports}
        touching = [
            group
            for group in groups
            if reference is not None
            and _reference(group[0]) == reference
            and any(plus in pins - {reference} for other in group for plus, _ in other.ports)
        ]
        groups = [group for group in groups if not any(group is one for one in touching)]
        groups.append([*(other for group in touching for other in group), part])
    users = Counter(
        node
        for group in groups
        for node in {node for part in group for port in part.ports for node in port}
    )
    result = []
    for group in groups:
        if (reference := _reference(group[0])) is None:
            result += group
            continue
        own = dict.fromkeys(plus for part in group for plus, _ in part.ports if plus != reference)
        nodes = [node for node in own if node in outside or node == GROUND or users[node] > 1]
        names = {node: f"n{i}" for i, node in enumerate(own)} | {reference: GROUND}
        grounded = [replace(p, ports=tuple((names[a], GROUND) for a, _ in p.ports)) for p in group]
        if nodes:
            scattering = functools.partial(_scattering, grounded, [names[node] for node in nodes])
            result.append(Part(group[0].name, tuple((n, reference) for n in nodes), scattering))
    return result
