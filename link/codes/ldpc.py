"""Encoding, and layered belief propagation on bytes, for the graphs of `link.codes.graph`.

A check works out two magnitudes only: the box-plus of all its inputs, and, for the weakest input,
that of the others (Jones et al., "Approximate-MIN* constraint node updating for LDPC code
decoding", MILCOM 2003). Plain min-sum would miss the standard's thresholds at the low rates.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from link.codes import lanes
from link.codes.graph import DEGREE, RESTING_TURN, ROW, SECOND_TURN, START, TURN, Graph, Indices
from link.codes.lanes import CYCLE, HALF, ROW_BYTES, WIDTH, Lanes
from link.codes.scaling import scale_for
from link.compiling import compiled
from link.errors import InputError
from link.kernels import Labels, f32, inlined, kernel

Bytes = NDArray[np.int8]

# In a byte, an LLR of 1 is this many steps. Finer steps leave too little range.
_STEPS = 5
# ln(1 + exp(-x)) is taken as (knee - x) / 4, down to 0.
_KNEE = 13
# By the degree of a bit. Were a few checks able to saturate it, their errors could set off an
# avalanche that turns a nearly decoded frame to noise.
_LARGEST_MESSAGE = np.minimum(90, 240 // np.maximum(np.arange(16), 1))
# Once bits of low degree saturate too: the most that cannot turn one, even by changing its sign.
_SAFE_MESSAGE = 127 // 3
_NEARLY_SATURATED = 110
_LARGEST_INPUT = 120
_MOST_EDGES_IN_A_LAYER = 30
# A frame that fails when scaled down this far is tried again at its face value.
_RETRY_BELOW_SCALE = 0.8


class _Work(NamedTuple):
    rows: Bytes
    """Each bit's LLR, with all its messages."""
    messages: Bytes
    inputs: Bytes
    """Those of the current layer."""
    missing: Bytes
    """127 in the lanes that edge 0 lacks, and else 0."""


@kernel
def encode_frames(graph: Graph, frames: Labels) -> None:
    """Fill in the parity of `frames`, shape (frames, n), from their information bits."""
    edges, bounds, _ = graph
    layers = bounds.size - 1
    first_parity = frames.shape[1] // CYCLE - layers
    sums = np.empty((layers, CYCLE), np.uint8)
    for frame in frames:
        sums[:] = 0
        for layer in range(layers):
            for edge in range(bounds[layer], bounds[layer + 1]):
                row, start = edges[edge, ROW], edges[edge, START]
                if row < first_parity:
                    bits = frame[row * CYCLE : (row + 1) * CYCLE]
                    _flip(sums[layer], bits[start:])
                    _flip(sums[layer, CYCLE - start :], bits[:start])
        parity, running = frame[first_parity * CYCLE :], np.uint8(0)
        for lane in range(CYCLE):
            for layer in range(layers):
                running ^= sums[layer, lane]
                parity[lane * layers + layer] = running


@inlined
def _flip(target: Labels, bits: Labels) -> None:
    for i in range(bits.size):
        target[i] ^= bits[i]


@inlined
def _box_plus(a: Lanes, b: Lanes) -> Lanes:
    """The magnitude of the LLR of two bits' sum, from the magnitudes of theirs."""
    low = lanes.minimum(a, b)
    closeness = lanes.excess(lanes.splat(_KNEE), lanes.subtract(lanes.maximum(a, b), low))
    return lanes.subtract(low, lanes.halve(lanes.minimum(lanes.halve(closeness), low)))


@inlined
def _gather(
    edges: Indices, first: int, stop: int, half: int, work: _Work
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Read half a layer's inputs: their least size, the box-plus without and with it, the sign."""
    weakest, others, signs = lanes.splat(-1), lanes.splat(-1), lanes.splat(0)
    for edge in range(first, stop):
        own = np.uint64(edge)
        total = lanes.load_row(work.rows, edges[own, ROW] * ROW_BYTES, edges[own, TURN] + half)
        incoming = lanes.subtract_saturated(total, lanes.load(work.messages, edge * WIDTH + half))
        lanes.store(work.inputs, (edge - first) * WIDTH + half, incoming)
        if edge == 0:
            gap = lanes.load(work.missing, half)
            incoming = lanes.where_equal(gap, lanes.splat(0), incoming, gap)
        size, signs = lanes.magnitude(incoming), lanes.xor(signs, incoming)
        others = _box_plus(others, lanes.maximum(size, weakest))
        weakest = lanes.minimum(size, weakest)
    return weakest, others, _box_plus(others, weakest), signs


@inlined
def _reply(check: tuple[Lanes, Lanes, Lanes, Lanes], incoming: Lanes, top: Lanes) -> Lanes:
    weakest, of_others, of_all, signs = check
    size = lanes.where_equal(lanes.magnitude(incoming), weakest, of_others, of_all)
    return lanes.with_sign_of(lanes.minimum(size, top), lanes.xor(signs, incoming))


@inlined
def _add(messages: Bytes, start: int, incoming: Lanes, message: Lanes) -> Lanes:
    total = lanes.add_saturated(incoming, message)
    # Keep only what got past the saturation: taking back more next time makes a floor.
    lanes.store(messages, start, lanes.subtract(total, incoming))
    return total


@inlined
def _store_row(rows: Bytes, start: int, low: Lanes, high: Lanes) -> None:
    lanes.store(rows, start + HALF, high)
    lanes.store_with_copy(rows, start, low)


@kernel
def _iterate(graph: Graph, work: _Work, largest: int) -> None:
    """One pass over the layers, with no message above `largest`."""
    (edges, bounds, _), (rows, messages, inputs, missing) = graph, work
    for layer in range(bounds.size - 1):
        first, stop = np.int64(bounds[layer]), np.int64(bounds[layer + 1])
        low_check = _gather(edges, first, stop, 0, work)
        high_check = _gather(edges, first, stop, HALF, work)
        for edge in range(first, stop):
            own, start, slot = np.uint64(edge), edge * WIDTH, (edge - first) * WIDTH
            row, turn = edges[own, ROW] * ROW_BYTES, edges[own, SECOND_TURN]
            low, high = lanes.load(inputs, slot), lanes.load(inputs, slot + HALF)
            top = lanes.splat(min(largest, _LARGEST_MESSAGE[edges[own, DEGREE]]))
            to_low, to_high = _reply(low_check, low, top), _reply(high_check, high, top)
            if edge == 0:
                zero = lanes.splat(0)
                to_low = lanes.where_equal(lanes.load(missing, 0), zero, to_low, zero)
                to_high = lanes.where_equal(lanes.load(missing, HALF), zero, to_high, zero)
            if turn >= 0:
                low, high = lanes.load_row(rows, row, turn), lanes.load_row(rows, row, turn + HALF)
                low = lanes.subtract_saturated(low, lanes.load(messages, start))
                high = lanes.subtract_saturated(high, lanes.load(messages, start + HALF))
            low, high = (
                _add(messages, start, low, to_low),
                _add(messages, start + HALF, high, to_high),
            )
            _store_row(rows, row, low, high)


@kernel
def _is_codeword(graph: Graph, work: _Work) -> bool:
    edges, bounds, _ = graph
    for layer in range(bounds.size - 1):
        for half in range(0, WIDTH, HALF):
            signs = lanes.splat(0)
            for edge in range(bounds[layer], bounds[layer + 1]):
                row, turn = edges[edge, ROW] * ROW_BYTES, edges[edge, RESTING_TURN]
                total = lanes.load_row(work.rows, row, turn + half)
                if edge == 0:
                    total = lanes.where_equal(lanes.load(work.missing, half), signs, total, signs)
                signs = lanes.xor(signs, total)
            if lanes.any_negative(signs):
                return False
    return True


@kernel
def _is_saturating(graph: Graph, rows: Bytes) -> bool:
    """Whether half the bits of the last information row, which have degree 3, are near the top."""
    row, count = rows[(graph.resting.size - graph.bounds.size) * ROW_BYTES :], 0
    for lane in range(CYCLE):
        count += int(abs(np.int32(row[lane])) >= _NEARLY_SATURATED)
    return count > CYCLE // 2


@inlined
def _turn_row(rows: Bytes, start: int, turn: int) -> None:
    low, high = lanes.load_row(rows, start, turn), lanes.load_row(rows, start, turn + HALF)
    _store_row(rows, start, low, high)


@kernel
def _fill_rows(graph: Graph, steps: Bytes, rows: Bytes) -> None:
    """Lay a frame out in rows, each at its resting turn."""
    layers = graph.bounds.size - 1
    first_parity = graph.resting.size - layers
    for row in range(graph.resting.size):
        start = row * ROW_BYTES
        if row < first_parity:
            low, high = lanes.load(steps, row * CYCLE), lanes.load(steps, row * CYCLE + HALF)
        else:
            source, target = steps[first_parity * (CYCLE - 1) + row :], rows[start:]
            for lane in range(CYCLE):
                target[lane] = source[np.uint64(lane * layers)]
            low, high = lanes.load(rows, start), lanes.load(rows, start + HALF)
        _store_row(rows, start, low, high)
        _turn_row(rows, start, graph.resting[row])


@kernel
def _read_rows(graph: Graph, rows: Bytes, bits: Labels) -> None:
    for row in range(bits.size // CYCLE):
        _turn_row(rows, row * ROW_BYTES, CYCLE - graph.resting[row])
        source, target = rows[row * ROW_BYTES :], bits[row * CYCLE :]
        for lane in range(CYCLE):
            target[lane] = source[lane] < 0


# Without `kernel`'s freedom to reorder products, which would join the two factors again.
@compiled()
def _quantise(llr: NDArray[np.floating], scale: float, steps: Bytes) -> None:
    # Two factors, so that each is within single precision's range whenever the LLRs are.
    root, top = llr.dtype.type(np.sqrt(scale * _STEPS)), f32(_LARGEST_INPUT)
    any_nan = False
    for i in range(llr.size):
        any_nan |= llr[i] != llr[i]
        value = f32(llr[i] * root * root)
        steps[i] = np.int8(np.int32(np.rint(min(top, max(-top, value)))))
    if any_nan:
        raise InputError("an LLR is NaN")


@inlined
def _aligned(size: int) -> Bytes:
    room = np.empty(size + 63, np.int8)
    start = -np.int64(room.ctypes.data) & 63
    return room[start : start + size]


@kernel
def decode_frames(
    graph: Graph, llr: NDArray[np.floating], information: float, limit: int, bits: Labels
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Fill `bits` (frames, information bits) from `llr` (frames, n), in `limit` iterations a try.

    `information` is what `scale_for` brings a frame to. Returns the iterations that each frame
    took, and whether it ended on a codeword.
    """
    rows, messages = _aligned(graph.resting.size * ROW_BYTES), _aligned(len(graph.edges) * WIDTH)
    work = _Work(rows, messages, _aligned(_MOST_EDGES_IN_A_LAYER * WIDTH), np.zeros(WIDTH, np.int8))
    work.missing[0] = work.missing[CYCLE] = 127
    steps = _aligned(llr.shape[1])
    iterations, valid = np.zeros(len(llr), np.int64), np.zeros(len(llr), np.bool_)
    for frame in range(len(llr)):
        scale = scale_for(llr[frame], information)
        for attempt in range(2 if scale < _RETRY_BELOW_SCALE else 1):
            _quantise(llr[frame], 1.0 if attempt else scale, steps)
            _fill_rows(graph, steps, rows)
            messages[:], largest = 0, 127
            for _ in range(limit):
                _iterate(graph, work, largest)
                iterations[frame] += 1
                valid[frame] = _is_codeword(graph, work)
                if valid[frame]:
                    break
                if _is_saturating(graph, rows):
                    largest = _SAFE_MESSAGE
            if valid[frame] or not attempt:
                _read_rows(graph, rows, bits[frame])
            if valid[frame]:
                break
    return iterations, valid
