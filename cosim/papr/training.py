"""The dense autoencoder, trained on demand, and kept in the cache. This needs torch."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from cosim.cache import source_digest
from cosim.cache_space import cache_folder, keep_within, limit_bytes
from cosim.progress import listening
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
    """Train the fully connected PAPR autoencoder, or load it once it is trained. It needs torch.

    The loss is the cross-entropy of the bits plus `papr_weight` times the mean PAPR, as a ratio.
    With the defaults the network has 18 million weights, which do not ship with the package. The
    source fixes the defaults from `order` to `oversampling`, and leaves the others open.

    Parameters
    ----------
    checkpoint : str or Path, optional
        A file that is written every half minute, and from which an interrupted call resumes.
    cache : bool, default True
        Without a `checkpoint`, keep that file in the cache.
    progress : bool or callable, optional
        As for `Runner`.
    order : int, default 4
        The size of the constellation whose data rate is carried.
    subcarriers : int, default 64
        The number of subcarriers.
    snr_db : float, default 25
        The mean SNR of a subcarrier in training.
    width, layers : int, default 2048 and 3
        The units in each hidden layer, and the hidden layers on each side.
    oversampling : int, default 1
        The oversampling at which the loss sees the peaks. At 1, part of the apparent gain is peaks
        that have moved between the samples.
    papr_weight : float, default 0.02
        The weight of the PAPR in the loss.
    taps : int, default 8
        The equal Rayleigh taps of the training channels.
    steps, batch : int, default 2000 and 256
        The gradient steps, and the OFDM symbols in each.
    learning_rate : float, default 1e-3
        The optimiser's learning rate.
    seed : int, default 0
        The seed of the initial weights and of the training data.

    Returns
    -------
    learning.DenseAutoencoder

    References
    ----------
    - *Deep Learning for PAPR Reduction in OFDM*, ENGN4536/6536 course project, 2024.
    """
    recipe = DenseRecipe(**options)  # type: ignore[arg-type]
    cached = _cached_checkpoint(recipe) if checkpoint is None and cache else None
    is_new = cached is not None and not cached.exists()
    with listening(progress) as listener:
        model = DenseAutoencoder(recipe).fit(checkpoint=checkpoint or cached, progress=listener)
    if cached:
        with contextlib.suppress(OSError):
            os.utime(cached)
            keep_within(cached.parent, limit_bytes(), cached.stat().st_size * is_new)
    return model
