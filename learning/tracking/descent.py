"""How the tracking networks are trained."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from learning.torch_support import torch


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """These networks are too small to gain from threads, whose number would change the rounding."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def descend(
    parameters: Iterable[torch.nn.Parameter],
    loss: Callable[[], torch.Tensor],
    updates: int,
    rate: float,
) -> Iterator[float]:
    """Adam with a short warm-up and a linear decay to zero. Yields the loss of each update."""
    parameters = list(parameters)
    optimiser = torch.optim.Adam(parameters, rate, fused=True)
    for update in range(updates):
        share = min(1.0, (update + 1) / (0.05 * updates + 1)) * (1 - update / updates)
        optimiser.param_groups[0]["lr"] = rate * share
        optimiser.zero_grad()
        value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, error_if_nonfinite=True)
        optimiser.step()
        yield value.item()
