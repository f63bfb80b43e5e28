"""Gradient descent, as the tracking and the PAPR networks are trained."""

from collections.abc import Callable, Iterable, Iterator

from learning.torch_support import torch
from link.errors import SimulationError

Progress = Callable[[str, int, int], None]


def descend(
    parameters: Iterable[torch.Tensor],
    loss: Callable[[], torch.Tensor],
    updates: int,
    rate: float,
    *,
    most_gradient: float | None = 1.0,
    adam: torch.optim.Adam | None = None,
    done: int = 0,
) -> Iterator[float]:
    """Adam with a short warm-up and a linear decay to zero. Yields the loss of each update.

    An `adam` that has `done` some of the updates goes on from there.
    """
    parameters = list(parameters)
    adam = adam or torch.optim.Adam(parameters, fused=True)
    for update in range(done, updates):
        share = min(1.0, (update + 1) / (0.05 * updates + 1)) * (1 - update / updates)
        adam.param_groups[0]["lr"] = rate * share
        adam.zero_grad()
        value = loss()
        if not value.isfinite():
            raise SimulationError(f"training diverged at step {update}; lower the learning rate")
        value.backward()
        if most_gradient:
            torch.nn.utils.clip_grad_norm_(parameters, most_gradient, error_if_nonfinite=True)
        adam.step()
        yield value.item()
