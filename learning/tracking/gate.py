"""The gate that weighs the experts, in the form that runs without torch.

A TDL-LSTM reads the experts' scores. It gives a bias for each expert and a temperature for each
memory, and an expert's weight is the softmax of its bias less its scores over the temperatures.
`gate_training.GateNetwork` is the same in torch.
"""

from collections.abc import Mapping

import numpy as np

from link.kernels import Singles, f32, inlined, kernel
from link.prediction.experts import FEATURES, MEMORIES, NAMES, STRIDE, Experts
from link.prediction.streams import Gains, Reals, Stream

HIDDEN = 24
TAPS = 2
EXPERTS = len(NAMES)
SCORES = len(MEMORIES) * EXPERTS
OUTPUTS = EXPERTS + len(MEMORIES)
KNEE = 4.0
"""The cell sees a score z as z / (z + KNEE)."""
SHAPES = {
    "lstm.cell.weight_ih_l0": (4 * HIDDEN, TAPS * FEATURES),
    "lstm.cell.weight_hh_l0": (4 * HIDDEN, HIDDEN),
    "lstm.cell.bias_ih_l0": (4 * HIDDEN,),
    "lstm.cell.bias_hh_l0": (4 * HIDDEN,),
    "head.weight": (OUTPUTS, HIDDEN),
    "head.bias": (OUTPUTS,),
    "constant": (OUTPUTS,),
}
"""`constant` holds the best outputs that never change, for a gate without its network."""
Weights = Mapping[str, Singles]


@inlined
def _sigmoid(x: np.float32) -> np.float32:
    return f32(1) / (f32(1) + np.exp(-x))


@inlined
def _affine(matrix: Singles, inputs: Singles, out: Singles) -> None:
    for i in range(len(matrix)):
        total = f32(0)
        for j in range(inputs.size):
            total += matrix[i, j] * inputs[j]
        out[i] = total


@kernel
def _mix(
    predictions: Gains,
    features: Singles,
    now: int,
    cell: Singles,
    head: Singles,
    lines: Singles,
    memory: Singles,
    shares: Reals,
    out: Gains,
) -> None:
    """A row of `lines` is the cell's input: the delay line, its last output, and 1 for the bias."""
    gates, outputs = np.empty(4 * HIDDEN, f32), np.empty(OUTPUTS, f32)
    newest, hidden = (TAPS - 1) * FEATURES, TAPS * FEATURES
    for link in range(len(out)):
        line, share, reading = lines[link], shares[link], 0
        for t in range(out.shape[1]):
            if (now + t) % STRIDE == 0:
                scores = features[link, reading]
                reading += 1
                for i in range(newest):
                    line[i] = line[i + FEATURES]
                for i in range(FEATURES):
                    line[newest + i] = scores[i] / (scores[i] + KNEE) if i < SCORES else scores[i]
                _affine(cell, line, gates)
                for i in range(HIDDEN):
                    fresh = f32(2) * _sigmoid(f32(2) * gates[2 * HIDDEN + i]) - f32(1)
                    kept = _sigmoid(gates[HIDDEN + i]) * memory[link, i]
                    memory[link, i] = kept + _sigmoid(gates[i]) * fresh
                    squashed = f32(2) * _sigmoid(f32(2) * memory[link, i]) - f32(1)
                    line[hidden + i] = _sigmoid(gates[3 * HIDDEN + i]) * squashed
                _affine(head, line[hidden:], outputs)
                for m in range(len(MEMORIES)):
                    coldness = np.exp(outputs[EXPERTS + m])
                    for k in range(EXPERTS):
                        outputs[k] -= coldness * scores[m * EXPERTS + k]
                top, total = outputs[0], 0.0
                for k in range(EXPERTS):
                    top = max(top, outputs[k])
                for k in range(EXPERTS):
                    share[k] = np.exp(max(outputs[k] - top, f32(-60)))
                    total += share[k]
                for k in range(EXPERTS):
                    share[k] /= total
            mixed = 0j
            for k in range(EXPERTS):
                mixed += share[k] * predictions[link, t, k]
            out[link, t] = mixed


class GatedExperts(Stream):
    """The running form of the channel tracker."""

    def __init__(self, links: int, weights: Weights) -> None:
        super().__init__(links)
        fed, fed_back, bias, other_bias, head, head_bias, _ = (weights[name] for name in SHAPES)
        self._cell = np.column_stack([fed, fed_back, bias + other_bias])
        self._head = np.column_stack([head, head_bias])
        self._experts = Experts(links)
        self._now = 0
        self._lines = np.zeros((links, self._cell.shape[1]), f32)
        self._lines[:, -1] = 1
        self._memory, self._shares = np.zeros((links, HIDDEN), f32), np.zeros((links, EXPERTS))

    def _advance(self, observed: Gains) -> Gains:
        pieces = []
        for predictions, features in self._experts.advance(observed):
            out = np.empty(predictions.shape[:2], complex)
            _mix(
                predictions, features, self._now, self._cell, self._head, self._lines,
                self._memory, self._shares, out,
            )  # fmt: skip
            self._now += predictions.shape[1]
            pieces.append(out)
        return pieces[0] if len(pieces) == 1 else np.hstack(pieces)
