"""The graph of a DVB-S2 LDPC code, laid out for a decoder that works on 360 checks at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from link.codes.lanes import CYCLE

Indices = NDArray[np.int32]
# The columns of `Graph.edges`.
ROW, START, TURN, SECOND_TURN, RESTING_TURN = range(5)


class Graph(NamedTuple):
    """Bits lie in rows of 360: the information bits in order, then one row for each layer's parity.

    A row stays turned as the last layer to write it had it, so that only loads are ever turned.
    """

    edges: Indices
    """For each 360 parallel edges: their `ROW`; the bit of it that check 0 sees, `START`; the turn
    that brings it to lane 0 when the layer begins, `TURN`, and between iterations, `RESTING_TURN`;
    and, where the layer has written that row already, after that write, `SECOND_TURN`, or else -1.
    Edge 0 is the one that closes the staircase, which its lane 0 lacks."""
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
    lying, edges = dict(resting), []
    for entries in joined:
        written: dict[int, int] = {}
        for row, start in entries:
            second = (start - written[row]) % CYCLE if row in written else -1
            turns = (start - lying[row]) % CYCLE, second, (start - resting[row]) % CYCLE
            edges.append((row, start, *turns))
            written[row] = start
        lying |= written
    return Graph(
        np.array(edges, np.int32),
        np.cumsum([0, *map(len, joined)], dtype=np.int32),
        np.array([resting[row] for row in range(rows)], np.int32),
    )
