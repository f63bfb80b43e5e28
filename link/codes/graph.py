"""The graph of a DVB-S2 LDPC code, laid out for a decoder that works on 360 checks at once."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from link.codes.lanes import CYCLE

Indices = NDArray[np.int32]
# The columns of `Graph.edges`.
ROW, START, TURN, SECOND_TURN, RESTING_TURN, DEGREE = range(6)


class Graph(NamedTuple):
    """Bits lie in rows of 360: the information bits in order, then one row for each layer's parity.

    A row stays turned as the last layer to write it had it, so that only loads are ever turned.
    """

    edges: Indices
    """For each 360 parallel edges: their `ROW`, its bits' `DEGREE`, and the bit that check 0 sees,
    `START`. That bit comes to lane 0 by `TURN` when the layer begins, by `RESTING_TURN` between
    iterations, and by `SECOND_TURN` where the layer has written the row already; elsewhere that is
    -1. Edge 0 closes the staircase, and its lane 0 is not in the code."""
    bounds: Indices
    """The first edge of each layer, and then their number."""
    resting: Indices
    """The bit that comes first in each row between iterations."""


def build_graph(layers: Sequence[str], frame_bits: int) -> Graph:
    """The graph of `layers`, which are written as in `dvbs2.toml`."""
    rows = frame_bits // CYCLE
    first_parity = rows - len(layers)
    joined = []
    for layer, text in enumerate(layers):
        before = (first_parity + layer - 1, 0) if layer else (rows - 1, CYCLE - 1)
        information = [tuple(map(int, entry.split(":"))) for entry in text.split()]
        # The row that the last layer has just written comes last, when its store has landed.
        own = [(first_parity + layer, 0), *information]
        joined.append([*own, before] if layer else [before, *own])

    resting = {row: start for layer in joined for row, start in layer}
    degrees = Counter(row for layer in joined for row, _ in layer)
    lying, edges = dict(resting), []
    for entries in joined:
        written: dict[int, int] = {}
        for row, start in entries:
            second = (start - written[row]) % CYCLE if row in written else -1
            turns = (start - lying[row]) % CYCLE, second, (start - resting[row]) % CYCLE
            edges.append((row, start, *turns, degrees[row]))
            written[row] = start
        lying |= written
    return Graph(
        np.array(edges, np.int32),
        np.cumsum([0, *map(len, joined)], dtype=np.int32),
        np.array([resting[row] for row in range(rows)], np.int32),
    )


def list_edges(graph: Graph) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The check and the bit of each 1 in the parity-check matrix, numbered as in the standard."""
    layers, lane = graph.bounds.size - 1, np.arange(CYCLE)
    first_parity = graph.resting.size - layers
    layer = np.repeat(np.arange(layers), np.diff(graph.bounds))[:, None]
    row, place = graph.edges[:, [ROW]], (graph.edges[:, [START]] + lane) % CYCLE
    parity = first_parity * CYCLE + row - first_parity + layers * place
    bits = np.where(row < first_parity, row * CYCLE + place, parity)
    return (layer + layers * lane).ravel()[1:], bits.ravel()[1:]
