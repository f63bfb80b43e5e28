"""torch, which is an extra: import it from here, so that its absence gives one clear line."""

try:
    import torch
except ModuleNotFoundError:
    raise RuntimeError(
        'this needs PyTorch: run `pip install ".[learn]"` in the swipt-cosim folder'
    ) from None

__all__ = ["best_device", "torch"]


def best_device() -> torch.device:
    """A GPU where there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
