"""Gradient descent that reports its progress, and resumes from a checkpoint bit for bit."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from learning.descent import Progress, descend
from learning.storage import load_model, save_model
from learning.torch_support import one_thread, torch
from link.errors import InputError

Tensors = Mapping[str, torch.Tensor]
CHECKPOINT_EVERY_S = 30.0
_KIND = "PAPR training checkpoint"


def to_arrays(tensors: Tensors) -> dict[str, np.ndarray]:
    """The values of `tensors`, on the processor and without their gradients."""
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def is_checkpoint(path: Path) -> bool:
    """Whether `path` holds an undamaged checkpoint."""
    try:
        load_model(path, _KIND)
    except InputError:
        return False
    return True


def _save(path: Path, job: Any, step: int, tensors: Tensors, adam: torch.optim.Adam | None) -> None:
    state = adam.state_dict()["state"] if adam else {}
    moments = {f"{i}/{name}": value for i, own in state.items() for name, value in own.items()}
    save_model(path, _KIND, {"job": job, "step": step}, to_arrays({**tensors, **moments}))


def _resume(path: Path, job: Any, tensors: Tensors, adam: torch.optim.Adam) -> int:
    settings, arrays = load_model(path, _KIND)
    (recipe, context), (wanted, wanted_context) = settings["job"], job
    # An older recipe lacks the options that came later.
    if not recipe.items() <= wanted.items() or context != wanted_context:
        raise InputError(f"{path} is the checkpoint of other settings; name another file")
    state: dict[int, dict[str, torch.Tensor]] = {}
    for name, array in arrays.items():
        if name in tensors:
            tensors[name].data.copy_(torch.tensor(array))
        else:
            index, moment = name.split("/")
            state.setdefault(int(index), {})[moment] = torch.tensor(array)
    adam.load_state_dict({**adam.state_dict(), "state": state})
    return int(settings["step"])


def minimise(
    loss: Callable[[np.random.Generator], torch.Tensor],
    tensors: Tensors,
    recipe: Any,
    *,
    stage: str,
    most_gradient: float | None = None,
    checkpoint: str | Path | None = None,
    progress: Progress | None = None,
    context: str = "",
) -> None:
    """Train those of `tensors` that have gradients.

    `recipe` is a dataclass with `steps`, `learning_rate` and `seed`. Each step draws from a
    generator of its own, so an interruption changes nothing. A `checkpoint` is continued only under
    the same `recipe` and `context`, and holds the weights alone once they are trained.
    """
    parameters = [tensor for tensor in tensors.values() if tensor.requires_grad]
    adam = torch.optim.Adam(parameters, betas=(0.9, 0.98), fused=True)
    job = json.loads(json.dumps([asdict(recipe), context], default=lambda value: value.tolist()))
    path, done = None if checkpoint is None else Path(checkpoint), 0
    if path and path.exists():
        done = _resume(path, job, tensors, adam)
    elif path:
        _save(path, job, 0, tensors, adam)  # A folder that is missing is noticed now.
    saved_at = time.monotonic()
    draws = (np.random.default_rng([recipe.seed, 1, step]) for step in range(done, recipe.steps))
    updates = descend(
        parameters,
        lambda: loss(next(draws)),
        recipe.steps,
        recipe.learning_rate,
        most_gradient=most_gradient,
        adam=adam,
        done=done,
    )
    with one_thread():
        for step, _ in enumerate(updates, done + 1):
            last = step == recipe.steps
            if path and (last or time.monotonic() - saved_at >= CHECKPOINT_EVERY_S):
                _save(path, job, step, tensors, None if last else adam)
                saved_at = time.monotonic()
            if progress:
                progress(stage, step, recipe.steps)
