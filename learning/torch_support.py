"""torch, which is an extra: import it from here, so that its absence gives one clear line."""

import contextlib
from collections.abc import Iterator

from link.errors import RunError

try:
    import torch
except ModuleNotFoundError:
    raise RunError('this needs PyTorch: run `pip install "swipt-cosim[learn]"`') from None

__all__ = ["best_device", "one_thread", "torch"]


def best_device() -> torch.device:
    """A GPU where there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For networks too small to gain from threads, whose number would change the rounding."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
