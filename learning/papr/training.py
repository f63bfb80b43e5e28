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
from link.papr.framing import PREFIX_SHARE, filter_response
from link.papr.peaks import OVERSAMPLING, power
from link.units import from_db

Harvest = Callable[[torch.Tensor], torch.Tensor]
"""DC power, for the instantaneous power (symbols, samples) of an envelope whose mean is 1."""

_MOST_TAPS = 16
_SNR_DB = (0, 16, 40)  # The least, the likeliest and the most.
_TAIL_SHARPNESS_PER_DB = 8.0
_BIASED_SHARE = 1 / 16
_LINE_OF_SIGHT_SNR_DB = (8.5, 12)  # Without fading, all that matters happens here.
_RICIAN_K_DB = (3, 40)
_ROLL_OFFS = (0.1, 0.4)
_MULTIPATH_WORTH = 0.15
"""Beside a channel with a ray. At equal SNR its errors are ten times as many."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The loss is cross-entropy + `papr_weight` · PAPR − `harvest_weight` · DC power, both in dB.

    The PAPR is that of the signal as transmitted. `line_of_sight_share` of the channels are Rician,
    up to hardly any fading, and the rest are Rayleigh.

    The shipped weights had these defaults, and then `POLISH`.
    """

    papr_weight: float = 0.0055
    harvest_weight: float = 0.0
    line_of_sight_share: float = 0.6
    steps: int = 10_000
    batch: int = 64
    learning_rate: float = 5e-3
    width: int = 32
    shaping_steps: int = 12
    passes: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        require_within(0, 1e3, papr_weight=self.papr_weight, harvest_weight=self.harvest_weight)
        require_within(0, 1, line_of_sight_share=self.line_of_sight_share)
        require_positive(learning_rate=self.learning_rate)
        require_count(10**7, steps=self.steps)
        require_count(4096, batch=self.batch)
        require_count(256, width=self.width, shaping_steps=self.shaping_steps, passes=self.passes)
        require_count(2**63, 0, seed=self.seed)


POLISH = Recipe(papr_weight=0.0085, steps=1000, learning_rate=1e-3, seed=1)
"""Small steps with more weight on the peaks, once the receiver has learned its part."""


def _draw(batch: int, line_of_sight_share: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Bits, channels of unit gain with 1 to 16 taps and maybe a ray, noise and its variance."""
    # Unscrambled data has long runs, which fair coins would never show the network.
    ones = np.where(rng.random((batch, 1)) < _BIASED_SHARE, rng.beta(0.5, 0.5, (batch, 2)), 0.5)
    bits = rng.random((batch, network.BITS)) < np.tile(ones, network.SUBCARRIERS)
    lengths = rng.integers(1, _MOST_TAPS + 1, (batch, 1))
    taps = complex_normal((batch, _MOST_TAPS), rng) * (np.arange(_MOST_TAPS) < lengths)
    has_ray = rng.random((batch, 1)) < line_of_sight_share
    taps[:, :1] += has_ray * np.sqrt(lengths * from_db(rng.uniform(*_RICIAN_K_DB, (batch, 1))))
    channel = np.fft.fft(taps / np.linalg.norm(taps, axis=1, keepdims=True), network.SUBCARRIERS)
    snr_db = np.where(
        has_ray,
        rng.uniform(*_LINE_OF_SIGHT_SNR_DB, (batch, 1)),
        rng.triangular(*_SNR_DB, (batch, 1)),
    )
    variance = from_db(-snr_db).astype(np.float32)
    noise = np.sqrt(variance) * complex_normal(channel.shape, rng)
    # Hopeless SNRs are kept from ruling the loss.
    worth = np.where(has_ray, 1, _MULTIPATH_WORTH) * from_db(2 * np.minimum(snr_db - 12, 0))
    return [bits.astype(np.float32), channel, noise, variance, worth.astype(np.float32)]


def _transmitted_peaks_db(envelope: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """As `link.papr.framing.transmitted_papr_db`, through a filter drawn afresh.

    The filter's random delay moves the samples, so that no peak can hide between them.
    """
    prefix = round(PREFIX_SHARE * envelope.shape[1])
    joined = torch.cat([envelope[:, -prefix:], envelope], 1).flatten()
    delay = np.exp(-2j * np.pi * rng.random() * np.fft.fftfreq(len(joined))).astype(np.complex64)
    response = delay * filter_response(len(joined), OVERSAMPLING, rng.uniform(*_ROLL_OFFS))
    lines = torch.fft.fft(joined) * torch.tensor(response, device=joined.device)
    powers = power(torch.fft.ifft(lines)).reshape(len(envelope), -1)
    return 10 * (powers.amax(1) / powers.mean()).log10()


def _cross_entropy(
    llrs: list[torch.Tensor], bits: torch.Tensor, worth: torch.Tensor
) -> torch.Tensor:
    """Of the last pass, and a little of the others."""
    *early, last = (
        torch.nn.functional.binary_cross_entropy_with_logits(-llr, bits, worth) for llr in llrs
    )
    return last + 0.1 * sum(early)


def train(
    recipe: Recipe,
    harvest: Harvest | None = None,
    *,
    start: PaprAutoencoder | None = None,
    checkpoint: str | Path | None = None,
    progress: Progress | None = None,
) -> PaprAutoencoder:
    """A new autoencoder. `harvest` is needed where the recipe gives it weight.

    It begins from the weights of `start`, whose sizes then hold, or else untrained.
    """
    if recipe.harvest_weight and harvest is None:
        raise InputError("harvest_weight needs a harvester to train against")
    first = network.initial_weights(
        np.random.default_rng([recipe.seed, 0]),
        width=recipe.width,
        shaping_steps=recipe.shaping_steps,
        passes=recipe.passes,
    )
    if not recipe.papr_weight:
        first["cut"] *= 0  # Nothing asks for low peaks, so it starts without clipping.
    first = start.weights if start else first
    device = best_device()
    w = {name: torch.tensor(first[name], device=device, requires_grad=True) for name in first}

    def loss(rng: np.random.Generator) -> torch.Tensor:
        drawn = _draw(recipe.batch, recipe.line_of_sight_share, rng)
        bits, channel, noise, variance, worth = (torch.tensor(x, device=device) for x in drawn)
        sent = network.transmit(torch, w, bits)
        llrs = network.receive(torch, w, channel * sent + noise, channel, variance)
        envelope = network.envelope(torch, sent)
        # A soft maximum over the batch, since the CCDF's tail is what sets the back-off.
        peaks = _TAIL_SHARPNESS_PER_DB * _transmitted_peaks_db(envelope, rng)
        total = _cross_entropy(llrs, bits, worth)
        total = total + recipe.papr_weight * peaks.logsumexp(0) / _TAIL_SHARPNESS_PER_DB
        if harvest is not None and recipe.harvest_weight:
            total = total - recipe.harvest_weight * 10 * harvest(power(envelope)).log10()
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
