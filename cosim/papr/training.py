"""The dense autoencoder, trained on demand, and kept in the cache. This needs torch."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from cosim.cache import source_digest
from cosim.cache_space import cache_folder, keep_within, limit_bytes
from cosim.runner import Progress
from learning.papr.checkpoints import is_checkpoint
from learning.papr.dense import DenseAutoencoder, DenseRecipe
from learning.torch_support import torch


def training_key(*settings: object) -> str:
    """A cache key for a network that is trained with these settings."""
    code = (
        source_digest(("learning/papr", "link/papr")),
        source_digest(("learning",), ("descent.py",)),
    )
    return f"{settings} {code} {torch.__version__}"


def _cached_checkpoint(recipe: DenseRecipe) -> Path | None:
    """A cache that is damaged or cannot be written costs time, and must not cost the result."""
    path = (
        cache_folder() / f"{hashlib.sha256(training_key(recipe).encode()).hexdigest()}.safetensors"
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
        if not is_checkpoint(path):
            path.unlink(missing_ok=True)
    except OSError:
        return None
    return path


def dense_autoencoder(
    *,
    checkpoint: str | Path | None = None,
    cache: bool = True,
    progress: Progress | None = None,
    **options: float,
) -> DenseAutoencoder:
    """The document's network, trained with the `options` of `DenseRecipe`.

    Training resumes from `checkpoint`, or else from a file in the cache. A finished one is loaded.
    """
    recipe = DenseRecipe(**options)  # type: ignore[arg-type]
    cached = _cached_checkpoint(recipe) if checkpoint is None and cache else None
    is_new = cached is not None and not cached.exists()
    model = DenseAutoencoder(recipe).fit(checkpoint=checkpoint or cached, progress=progress)
    if cached:
        with contextlib.suppress(OSError):
            os.utime(cached)
            keep_within(cached.parent, limit_bytes(), cached.stat().st_size * is_new)
    return model
