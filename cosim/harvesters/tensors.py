"""What lets a harvester take torch tensors. It never imports torch before the caller has."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

_STEP = 1e-6
_SMALLEST_STEP_W = 1e-18


def is_tensor(value: object) -> "TypeGuard[Tensor]":
    return (torch := sys.modules.get("torch")) is not None and isinstance(value, torch.Tensor)


def interpolated(at: "Tensor", knots: np.ndarray, values: np.ndarray) -> "Tensor":
    """`numpy.interp` for `at` within the knots, on its device and with its gradient."""
    import torch

    if len(knots) == 1:
        return 0 * at + float(values[0])
    lefts, heights, slopes = map(
        at.new_tensor, (knots[:-1], values[:-1], np.diff(values) / np.diff(knots))
    )
    piece = (torch.bucketize(at.detach().contiguous(), lefts, right=True) - 1).clamp(min=0)
    return heights[piece] + slopes[piece] * (at - lefts[piece])


def by_differences(function: Callable[[np.ndarray], np.ndarray], power_w: "Tensor") -> "Tensor":
    """A NumPy function of a tensor. It runs on the CPU, with a central difference as gradient."""
    at_w = power_w.detach().cpu().double().numpy()
    values = power_w.new_tensor(function(at_w))
    if not power_w.requires_grad:
        return values
    step_w = np.maximum(_STEP * at_w, _SMALLEST_STEP_W)
    low_w, high_w = np.maximum(at_w - step_w, 0), at_w + step_w
    slopes = power_w.new_tensor((function(high_w) - function(low_w)) / (high_w - low_w))
    return values + slopes * (power_w - power_w.detach())
