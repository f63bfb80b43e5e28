"""The dense autoencoder of the course project "Deep Learning for PAPR Reduction in OFDM".

The mapper and the demapper are stacks of dense, batch-normalised ReLU layers, ending in tanh and
in a sigmoid. Between them lie the channel and a zero-forcing equaliser.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from learning.descent import Progress
from learning.papr.checkpoints import minimise
from learning.papr.network import envelope
from learning.torch_support import best_device, one_thread, torch
from link.checks import require_count, require_positive, require_within
from link.errors import InputError
from link.kernels import Labels, Samples, Singles
from link.noise import add_awgn
from link.papr.linear import zero_force
from link.papr.peaks import mean_power, power
from link.papr.scheme import Scheme
from link.papr.transmission import TAPS, rayleigh_channels
from link.units import from_db

_CALIBRATION_SYMBOLS = 4096


@dataclass(frozen=True, kw_only=True)
class DenseRecipe:
    """The loss is cross-entropy + `papr_weight` · the mean PAPR, as a ratio.

    The document fixes `order`, `subcarriers`, `snr_db`, `width` and `layers`, and its loss sees the
    envelope with no `oversampling`. It leaves the rest open.
    """

    order: int = 4
    subcarriers: int = 64
    snr_db: float = 25.0
    width: int = 2048
    layers: int = 3
    oversampling: int = 1
    papr_weight: float = 0.02
    taps: int = TAPS
    steps: int = 2000
    batch: int = 256
    learning_rate: float = 1e-3
    seed: int = 0

    def __post_init__(self) -> None:
        if self.order not in [2**bits for bits in range(1, 11)]:
            raise InputError(f"order must be a power of two from 2 to 1024, got {self.order}")
        require_count(8192, 2, subcarriers=self.subcarriers, width=self.width, batch=self.batch)
        require_count(16, layers=self.layers, oversampling=self.oversampling)
        require_count(self.subcarriers, taps=self.taps)
        require_count(10**7, steps=self.steps)
        require_count(2**63, 0, seed=self.seed)
        require_within(-100, 300, snr_db=self.snr_db)
        require_within(0, 1e3, papr_weight=self.papr_weight)
        require_positive(learning_rate=self.learning_rate)


def _start_linear(layers: list[torch.nn.Linear], generator: torch.Generator) -> None:
    """Pair the units, since relu(x) − relu(−x) = x, and so make the stack an orthogonal map.

    From independent weights a deep stack scrambles its bits, and training then gives some up for
    lower peaks. See Balduzzi et al., "The shattered gradients problem", ICML 2017.
    """
    for layer in layers:
        (outputs, inputs), is_first, is_last = (
            layer.weight.shape,
            layer is layers[0],
            layer is layers[-1],
        )
        core = torch.empty(
            outputs if is_last else -(-outputs // 2), inputs if is_first else -(-inputs // 2)
        )
        torch.nn.init.orthogonal_(core, 0.5 if is_last else 1, generator=generator)
        core = torch.cat([core, -core], 1)[:, :inputs]
        layer.weight.data.copy_(torch.cat([core, -core])[:outputs])


def _stack(sizes: list[int], generator: torch.Generator) -> torch.nn.Sequential:
    layers: list[torch.nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        dense = torch.nn.Linear(inputs, outputs)
        torch.nn.init.xavier_uniform_(dense.weight, generator=generator)
        torch.nn.init.zeros_(dense.bias)
        layers += [dense, torch.nn.BatchNorm1d(outputs), torch.nn.ReLU()]
    if len(sizes) > 3:
        with one_thread():
            _start_linear([one for one in layers if isinstance(one, torch.nn.Linear)], generator)
    return torch.nn.Sequential(*layers[:-2])


class DenseAutoencoder(Scheme):
    """A fully connected OFDM autoencoder, as `cosim.dense_autoencoder` trains it. It needs torch.

    The transmitter and receiver are stacks of dense, batch-normalised ReLU layers, which end in a
    tanh and a sigmoid. Between them lie the channel and a zero-forcing equaliser. It has the
    `encode` and `decode` of a `link.Scheme`, and is untrained until `fit`.

    Parameters
    ----------
    recipe : DenseRecipe, optional
        The sizes and the training settings, which `cosim.dense_autoencoder` lists.

    Notes
    -----
    With more than one hidden layer, the units start in opposite pairs, so that each stack begins as
    a linear map. From independent weights, a deep stack gives up bits for lower peaks.

    References
    ----------
    - *Deep Learning for PAPR Reduction in OFDM*, ENGN4536/6536 course project, 2024.
    """

    def __init__(self, recipe: DenseRecipe | None = None) -> None:
        self.recipe = recipe = recipe or DenseRecipe()
        generator, (bits, count) = torch.Generator().manual_seed(recipe.seed), self.shape
        hidden, self._device = [recipe.width] * recipe.layers, best_device()
        self.mapper = _stack([bits, *hidden, 2 * count], generator)
        self.demapper = _stack([2 * count, *hidden, bits], generator)
        self._both = torch.nn.ModuleList([self.mapper, self.demapper]).to(self._device).eval()
        self._scale = np.float32(1)

    @property
    def shape(self) -> tuple[int, int]:
        return int(np.log2(self.recipe.order)) * self.recipe.subcarriers, self.recipe.subcarriers

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.tensor(array, device=self._device)

    def _map(self, bits: Labels) -> torch.Tensor:
        parts = self.mapper(self._tensor(bits).float()).tanh()
        return torch.view_as_complex(parts.unflatten(1, (-1, 2)))

    def _demap(self, equalised: torch.Tensor) -> torch.Tensor:
        """What goes into the last sigmoid."""
        return self.demapper(torch.view_as_real(equalised).flatten(1))

    def _loss(self, rng: np.random.Generator) -> torch.Tensor:
        recipe = self.recipe
        bits = rng.integers(0, 2, (recipe.batch, self.shape[0]), np.uint8)
        sent = self._map(bits)
        sent = sent * power(sent).mean() ** -0.5
        channel = rayleigh_channels((recipe.batch, recipe.subcarriers), recipe.taps, rng)
        noise = add_awgn(np.zeros_like(channel), float(from_db(-recipe.snr_db)), rng)
        logits = self._demap(sent + self._tensor(zero_force(noise, channel)))
        wrong = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, self._tensor(bits).float()
        )
        peaks = power(envelope(torch, sent, recipe.oversampling)).amax(1)
        return wrong + recipe.papr_weight * peaks.mean()

    def fit(
        self, *, checkpoint: str | Path | None = None, progress: Progress | None = None
    ) -> DenseAutoencoder:
        """Train on fresh random bits, channels and noise at every step.

        Parameters
        ----------
        checkpoint : str or Path, optional
            A file that is written every half minute. Training resumes from it if it exists, and
            only loads it once it is complete.
        progress : callable, optional
            Called as ``progress(stage, done, total)``.

        Returns
        -------
        DenseAutoencoder
            This autoencoder, trained.
        """
        stage = f"Training the dense autoencoder, {self.recipe.width} wide"
        tensors = self._both.train().state_dict(keep_vars=True)
        try:
            minimise(
                self._loss,
                tensors,
                self.recipe,
                stage=stage,
                checkpoint=checkpoint,
                progress=progress,
            )
        finally:
            self._both.eval().zero_grad()
        rng = np.random.default_rng([self.recipe.seed, 0])
        sent = self.encode(rng.integers(0, 2, (_CALIBRATION_SYMBOLS, self.shape[0]), np.uint8))
        self._scale /= np.float32(mean_power(sent) ** 0.5)
        return self

    def _encode(self, bits: Labels) -> Samples:
        with torch.no_grad(), one_thread():
            return self._map(bits).cpu().numpy() * self._scale

    def _decode(self, received: Samples, channel: Samples, noise: Singles) -> Labels:
        with torch.no_grad(), one_thread():
            logits = self._demap(self._tensor(zero_force(received, channel)))
        return (logits > 0).cpu().numpy().view(np.uint8)
