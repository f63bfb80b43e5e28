"""The channel tracker: a bank of self-designing predictors, weighed by a TDL-LSTM."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from learning.storage import load_model, save_model
from learning.tracking import gate
from link.checks import require_count
from link.errors import InputError
from link.prediction.streams import Gains, Stream, as_gains

PRETRAINED = Path(__file__).with_name("tracker.safetensors")
FEWEST_FIT_STEPS = 64
MOST_FIT_SAMPLES = 2_000_000
_KIND = "channel tracker"
_LINKS_AT_ONCE = 32


def checked_weights(arrays: gate.Weights, path: str | Path) -> gate.Weights:
    """The arrays of the file at `path`, if they are a gate's."""
    shapes = {name: array.shape for name, array in arrays.items()}
    if shapes != gate.SHAPES or not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError(f"{path} does not hold the weights of this version's {_KIND}")
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _read(path: str | Path) -> gate.Weights:
    return checked_weights(load_model(path, _KIND)[1], path)


def _as_traces(values: ArrayLike) -> Gains:
    gains = as_gains(values)
    if gains.ndim == 0:
        raise InputError("the samples must have shape (links, steps) or (steps,), got one number")
    return gains


class ChannelTracker:
    """Predicts the next gain of fading links from their noisy past.

    It is causal, and is told neither Doppler, SNR nor scale. A lost sample is NaN. Links are
    tracked apart from each other. Only `fit` needs torch.
    """

    def __init__(self, weights: gate.Weights | None = None) -> None:
        """Without `weights`, it starts from those that ship with the package."""
        self.weights = _read(PRETRAINED) if weights is None else weights

    @classmethod
    def pretrained(cls) -> Self:
        """The tracker that ships with the package."""
        return cls()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A tracker that `save` wrote."""
        return cls(_read(path))

    def save(self, path: str | Path) -> None:
        """Write a safetensors file."""
        save_model(path, _KIND, {}, self.weights)

    def without_network(self) -> Self:
        """The classical part alone: the same bank, weighed by likelihood and tuned constants."""
        silent = np.zeros_like(self.weights["head.weight"])
        constant = {"head.weight": silent, "head.bias": self.weights["constant"]}
        return type(self)({**self.weights, **constant})

    def without_delay_tap(self) -> Self:
        """The same weights, with every tap of the LSTM's delay line given the latest scores."""
        taps = np.split(self.weights["lstm.cell.weight_ih_l0"], gate.TAPS, axis=1)
        folded = np.hstack([*(0 * tap for tap in taps[1:]), np.sum(taps, axis=0)])
        return type(self)({**self.weights, "lstm.cell.weight_ih_l0": folded})

    def stream(self, links: int = 1) -> Stream:
        """The form that takes a sample at a time through `step`, or a block through `extend`."""
        return gate.GatedExperts(links, self.weights)

    def predict(self, observed: ArrayLike) -> Gains:
        """Complex gains in the shape of `observed` (..., steps); [..., t] is the gain at t + 1."""
        samples = _as_traces(observed)
        if samples.size:
            traces = samples.reshape(-1, samples.shape[-1])
            for first in range(0, len(traces), _LINKS_AT_ONCE):
                group = traces[first : first + _LINKS_AT_ONCE]
                group[:] = self.stream(len(group)).extend(group)
        return samples

    def fit(
        self,
        observed: ArrayLike,
        gains: ArrayLike | None = None,
        *,
        updates: int = 200,
        seed: int = 0,
        progress: Callable[[str, int, int], None] | None = None,
    ) -> Self:
        """Train further on a measured channel (..., steps), and return this tracker.

        Without the true `gains` the next sample is the target, which has the same best predictor
        if the noise is white. The last quarter only chooses among the weights met on the way, the
        starting ones included.
        """
        require_count(10**7, updates=updates)
        samples = _as_traces(observed)
        targets = samples if gains is None else _as_traces(gains)
        if targets.shape != samples.shape:
            raise InputError(f"gains have shape {targets.shape}, but observed has {samples.shape}")
        steps = samples.shape[-1]
        if steps < FEWEST_FIT_STEPS or not 0 < samples.size <= MOST_FIT_SAMPLES:
            raise InputError(
                f"fitting takes at least {FEWEST_FIT_STEPS} steps and at most "
                f"{MOST_FIT_SAMPLES:,} samples in all, got shape {samples.shape}"
            )
        samples, targets = samples.reshape(-1, steps), targets.reshape(-1, steps)
        useful = np.nan_to_num(samples).any(axis=1) & np.nan_to_num(targets[:, 1:]).any(axis=1)
        if not useful.any():
            raise InputError("there is nothing to fit: every sample is lost or zero")
        from learning.tracking.gate_training import refine

        rng = np.random.default_rng(seed)
        self.weights = refine(
            self.weights, samples[useful], targets[useful], rng, updates, progress
        )
        return self
