"""A rectifier's capacitors, as the one capacitor at its output that stores the same energy."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from netlists.circuit import GROUND, OUT, Circuit, Element
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.steady.bench import Bench, ConvergenceError
from netlists.steady.shooting import find_orbit


def node_shares(bench: Bench, balance: HarmonicBalance | None) -> dict[str, float]:
    """The DC voltage of each capacitor's nodes, over the output's; by ngspice if not `balance`."""
    ends = {node for e in bench.circuit.elements if e.kind == "c" for node in e.nodes} | {OUT}
    nodes, volts = sorted(ends - {GROUND}), None
    if balance:
        with contextlib.suppress(ConvergenceError):
            (solver := Continuation(balance)).solve(bench)
            volts = solver.phasors(bench, nodes)[:, 0].real
    if volts is None:
        vectors = find_orbit(bench).cycle.vectors
        volts = np.array([vectors[node].mean() for node in nodes])
    return dict(zip(nodes, (volts / volts[nodes.index(OUT)]).tolist(), strict=True))


def equivalent_f(circuit: Circuit, shares: Mapping[str, float]) -> float:
    """Each capacitor counts by the square of its share of the output voltage."""
    return sum(
        farad * (shares.get(e.nodes[0], 0.0) - shares.get(e.nodes[1], 0.0)) ** 2
        for e in circuit.elements
        if (farad := e.farad)
    )


def refitted(circuit: Circuit, added_f: float, largest_f: float = math.inf) -> Circuit:
    """The circuit with `added_f` at its output, and no capacitor above `largest_f`."""
    elements = [
        replace(e, rest=f"{largest_f:.15g}") if e.farad > largest_f else e for e in circuit.elements
    ]
    if added_f:
        elements.append(Element("cbench_added", (OUT, GROUND), f"{min(added_f, largest_f):.15g}"))
    return replace(circuit, elements=tuple(elements))
