"""Training the compact autoencoder, on fresh bits, channels and noise at every step."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from learning.descent import Progress
from learning.papr import network
from learning.papr.autoencoder import PaprAutoencoder
from learning.papr.checkpoints import minimise, to_arrays
from learning.torch_support import best_device, torch
from link.checks import require_count, require_positive, require_within
from link.errors import InputError
from link.noise import complex_normal
from link.papr.peaks import power
from link.units import from_db

Harvest = Callable[[torch.Tensor], torch.Tensor]
"""DC power, for the instantaneous power (symbols, samples) of an envelope whose mean is 1."""

_MOST_TAPS = 16
_SNR_DB = (0, 16, 40)  # The least, the likeliest and the most.
_TAIL_SHARPNESS_PER_DB = 8.0
_BIASED_SHARE = 1 / 16


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The loss is cross-entropy + `papr_weight` · PAPR − `harvest_weight` · DC power, both in dB.

    The defaults made the shipped weights.
    """

    papr_weight: float = 0.012
    harvest_weight: float = 0.0
    steps: int = 10_000
    batch: int = 64
    learning_rate: float = 5e-3
    width: int = 32
    shaping_steps: int = 12
    passes: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        require_within(0, 1e3, papr_weight=self.papr_weight, harvest_weight=self.harvest_weight)
        require_positive(learning_rate=self.learning_rate)
        require_count(10**7, steps=self.steps)
        require_count(4096, batch=self.batch)
        require_count(256, width=self.width, shaping_steps=self.shaping_steps, passes=self.passes)
        require_count(2**63, 0, seed=self.seed)


def _draw(batch: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Bits, channels of unit gain with 1 to 16 taps, noise and its variance."""
    # Unscrambled data has long runs, which fair coins would never show the network.
    ones = np.where(rng.random((batch, 1)) < _BIASED_SHARE, rng.beta(0.5, 0.5, (batch, 2)), 0.5)
    bits = rng.random((batch, network.BITS)) < np.tile(ones, network.SUBCARRIERS)
    lengths = rng.integers(1, _MOST_TAPS + 1, (batch, 1))
    taps = complex_normal((batch, _MOST_TAPS), rng) * (np.arange(_MOST_TAPS) < lengths)
    channel = np.fft.fft(taps / np.linalg.norm(taps, axis=1, keepdims=True), network.SUBCARRIERS)
    variance = from_db(-rng.triangular(*_SNR_DB, (batch, 1))).astype(np.float32)
    noise = np.sqrt(variance) * complex_normal(channel.shape, rng)
    return [bits.astype(np.float32), channel, noise, variance]


def _cross_entropy(
    llrs: list[torch.Tensor], bits: torch.Tensor, variance: torch.Tensor
) -> torch.Tensor:
    """Of the last pass, and a little of the others. Hopeless SNRs are kept from ruling the sum."""
    emphasis = (float(from_db(-12)) / variance).clamp(max=1) ** 2
    *early, last = (
        torch.nn.functional.binary_cross_entropy_with_logits(-llr, bits, emphasis) for llr in llrs
    )
    return last + 0.1 * sum(early)


def train(
    recipe: Recipe,
    harvest: Harvest | None = None,
    *,
    checkpoint: str | Path | None = None,
    progress: Progress | None = None,
) -> PaprAutoencoder:
    """A new autoencoder. `harvest` is needed where the recipe gives it weight."""
    if recipe.harvest_weight and harvest is None:
        raise InputError("harvest_weight needs a harvester to train against")
    start = network.initial_weights(
        np.random.default_rng([recipe.seed, 0]),
        width=recipe.width,
        shaping_steps=recipe.shaping_steps,
        passes=recipe.passes,
    )
    if not recipe.papr_weight:
        start["cut"] *= 0  # Nothing asks for low peaks, so it starts without clipping.
    device = best_device()
    w = {name: torch.tensor(start[name], device=device, requires_grad=True) for name in start}

    def loss(rng: np.random.Generator) -> torch.Tensor:
        drawn = _draw(recipe.batch, rng)
        bits, channel, noise, variance = (torch.tensor(array, device=device) for array in drawn)
        sent = network.transmit(torch, w, bits)
        llrs = network.receive(torch, w, channel * sent + noise, channel, variance)
        powers = power(network.envelope(torch, sent))
        # A soft maximum over the batch, since the CCDF's tail is what sets the back-off.
        peaks = _TAIL_SHARPNESS_PER_DB * 10 * powers.amax(1).log10()
        total = _cross_entropy(llrs, bits, variance)
        total = total + recipe.papr_weight * peaks.logsumexp(0) / _TAIL_SHARPNESS_PER_DB
        if harvest is not None and recipe.harvest_weight:
            total = total - recipe.harvest_weight * 10 * harvest(powers).log10()
        return total

    # What it makes of a ramp of powers tells one harvester from another.
    ramp = torch.linspace(0, 2, 64, device=device)[None]
    minimise(
        loss,
        w,
        recipe,
        stage="Training the compact autoencoder",
        most_gradient=0.1,
        checkpoint=checkpoint,
        progress=progress,
        context=f"{float(harvest(ramp)):.5g}" if harvest else "",
    )
    return PaprAutoencoder(to_arrays(w))
