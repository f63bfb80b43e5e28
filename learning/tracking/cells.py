"""Recurrent cells whose input comes through a tapped delay line (TDL).

Each takes a sequence (batch, steps, inputs) and a state, and returns its outputs and the new state.
A state of None is rest. Feeding a sequence in pieces gives what feeding it whole does.
"""

import math
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from learning.torch_support import torch
from link.checks import require_count

State = Any
Module = TypeVar("Module", bound=torch.nn.Module)


def delay_line(
    inputs: torch.Tensor, taps: int, held: torch.Tensor | None, spacing: int = 1
) -> tuple[torch.Tensor, torch.Tensor]:
    """The last `taps` inputs at each step, side by side from the oldest; and those to hold over."""
    batch, steps, width = inputs.shape
    if held is None:
        held = inputs.new_zeros(batch, (taps - 1) * spacing, width)
    line = torch.cat([held, inputs], 1)
    delayed = [line[:, k * spacing : k * spacing + steps] for k in range(taps)]
    return torch.cat(delayed, -1), line[:, steps:]


class _Tdl(torch.nn.Module):
    layer: type[torch.nn.RNN] | type[torch.nn.LSTM]

    def __init__(self, inputs: int, hidden: int, taps: int = 2) -> None:
        super().__init__()
        require_count(2**16, inputs=inputs, hidden=hidden, taps=taps)
        self.taps = taps
        # A cell with taps is a plain one on the stacked inputs, so torch's own layer runs it.
        self.cell = self.layer(inputs * taps, hidden, batch_first=True)

    def forward(self, inputs: torch.Tensor, state: State = None) -> tuple[torch.Tensor, State]:
        held, inner = state or (None, None)
        stacked, held = delay_line(inputs, self.taps, held)
        outputs, inner = self._recur(stacked, inner)
        return outputs, (held, inner)

    def _recur(self, inputs: torch.Tensor, state: State) -> tuple[torch.Tensor, State]:
        return self.cell(inputs, state)


class _TanhRecurrence(torch.autograd.Function):
    """h(t) = tanh(d(t) + U·h(t − 1)) for drives d (steps, batch, hidden), and its gradient.

    `torch.nn.RNN` records every step for autograd, which costs several times the arithmetic.
    """

    @staticmethod
    def forward(
        context: Any, drives: torch.Tensor, first: torch.Tensor, feedback: torch.Tensor
    ) -> torch.Tensor:
        states, transposed = torch.cat([first[None], drives]), feedback.T
        for before, state in pairwise(states.unbind()):
            state.addmm_(before, transposed).tanh_()
        context.save_for_backward(states, feedback)
        return states[1:]

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, ...]:
        states, feedback = context.saved_tensors
        totals = torch.cat([torch.zeros_like(states[:1]), gradients[0]])
        slopes = (1 - states[1:].square()).unbind()[::-1]
        for slope, (total, before) in zip(slopes, pairwise(totals.unbind()[::-1]), strict=True):
            before.addmm_(total.mul_(slope), feedback)
        return totals[1:], totals[0], totals[1:].flatten(0, 1).T @ states[:-1].flatten(0, 1)


class TdlVrc(_Tdl):
    """The vanilla recurrent cell: h(t) = tanh(Σₖ Wₖ·x(t − k) + U·h(t − 1) + b)."""

    layer = torch.nn.RNN

    def _recur(self, inputs: torch.Tensor, state: State) -> tuple[torch.Tensor, State]:
        fed, fed_back, bias, other_bias = self.cell.parameters()
        drives = torch.nn.functional.linear(inputs, fed, bias + other_bias).transpose(0, 1)
        first = torch.zeros_like(drives[0]) if state is None else state
        states = _TanhRecurrence.apply(drives, first, fed_back)
        return states.transpose(0, 1), states[-1]


class TdlLstm(_Tdl):
    """An LSTM in which each gate sees Σₖ Wₖ·x(t − k) + U·h(t − 1) + b."""

    layer = torch.nn.LSTM


CELLS: dict[str, type[_Tdl]] = {"vrc": TdlVrc, "lstm": TdlLstm}


class Stack(torch.nn.Module):
    """Cells in a row."""

    def __init__(self, *cells: torch.nn.Module) -> None:
        super().__init__()
        self.cells = torch.nn.ModuleList(cells)

    def forward(self, inputs: torch.Tensor, state: State = None) -> tuple[torch.Tensor, State]:
        states = []
        for cell, own in zip(self.cells, state or [None] * len(self.cells), strict=True):
            inputs, own = cell(inputs, own)
            states.append(own)
        return inputs, states


def initialise(module: Module, rng: np.random.Generator) -> Module:
    """Draw the weights from `rng`, at a scale that carries a signal through many layers."""
    with torch.no_grad():
        for name, values in module.named_parameters():
            reach = math.sqrt(3 / values[0].numel()) if values.ndim > 1 else 0.05
            reach /= 2 if "weight_hh" in name else 1
            values.copy_(torch.from_numpy(rng.uniform(-reach, reach, values.shape)))
    return module
