"""The channel tracker: a bank of self-designing predictors, weighed by a TDL-LSTM."""

from __future__ import annotations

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
    """A causal predictor of the next gain of fading links, from noisy channel estimates.

    It is told neither the Doppler shift, the SNR nor the scale, and takes a lost sample as NaN.
    Only `fit` needs torch. It tracks each link by itself and takes the noise to be white, so an
    outlier costs accuracy for thousands of steps. `JointTracker` tracks links together,
    and resists outliers.

    Parameters
    ----------
    weights : dict of str to ndarray, optional
        The network's weights. By default they are those that ship with the package.

    Notes
    -----
    Sixteen classical predictors run side by side. Every four steps, an LSTM with a tapped delay
    line at its input weighs them by their running likelihoods. The predictors are:

    - two Wiener filters of 128 taps, for Clarke's spectrum without and with a line of sight, fitted
      to the last 2,048 samples by Whittle's likelihood;
    - one of 64 taps, from the smoothed periodogram, for any other spectrum;
    - one of 32 taps, fitted to the last 256 samples, for changes;
    - ten fixed Kalman filters, the latest sample and zero, for the start and for long gaps.

    The Wiener filters handle lost samples exactly, with a Kalman filter on those alone, whose cost
    grows with the square of their number. Where pilots are regular and sparse, pass only the
    pilots, and not the gaps between them.

    ``python scripts/train_channel_tracker.py`` retrains the shipped weights on simulated Gaussian
    fading.

    Examples
    --------
    >>> import numpy as np
    >>> import link
    >>> rng = np.random.default_rng(0)
    >>> import learning
    >>> gains = link.jakes(2, 600, 0.007, rng)
    >>> predicted = learning.ChannelTracker.pretrained().predict(link.add_awgn(gains, 1.0, rng))
    >>> print(np.mean(abs(predicted[:, 300:-1] - gains[:, 301:]) ** 2) < 0.2)
    True
    """

    def __init__(self, weights: gate.Weights | None = None) -> None:
        self.weights = _read(PRETRAINED) if weights is None else weights

    @classmethod
    def pretrained(cls) -> Self:
        """The tracker that ships with the package."""
        return cls()

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model that `save` wrote. Nothing in the file is executed.

        Parameters
        ----------
        path : str or Path
            A safetensors file. A damaged one raises `InputError`.

        Returns
        -------
        ChannelTracker
        """
        return cls(_read(path))

    def save(self, path: str | Path) -> None:
        """Write the model to a safetensors file, which `load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        save_model(path, _KIND, {}, self.weights)

    def without_network(self) -> Self:
        """Give the ablation without the LSTM, which weighs the predictors by likelihood alone."""
        silent = np.zeros_like(self.weights["head.weight"])
        constant = {"head.weight": silent, "head.bias": self.weights["constant"]}
        return type(self)({**self.weights, **constant})

    def without_delay_tap(self) -> Self:
        """Give the ablation in which every tap of the LSTM's delay line gets the latest input."""
        taps = np.split(self.weights["lstm.cell.weight_ih_l0"], gate.TAPS, axis=1)
        folded = np.hstack([*(0 * tap for tap in taps[1:]), np.sum(taps, axis=0)])
        return type(self)({**self.weights, "lstm.cell.weight_ih_l0": folded})

    def stream(self, links: int = 1) -> Stream:
        """Start a predictor that takes samples as they come. Its results are those of `predict`.

        Parameters
        ----------
        links : int, default 1
            The number of links.

        Returns
        -------
        link.Stream
        """
        return gate.GatedExperts(links, self.weights)

    def predict(self, observed: ArrayLike) -> Gains:
        """Predict each link's next gain, from its estimates so far.

        Parameters
        ----------
        observed : array_like, shape (..., steps)
            Evenly spaced least-squares estimates of the complex gain, with NaN for a lost one.

        Returns
        -------
        ndarray of complex, shape (..., steps)
            Entry t on the last axis is the predicted gain at step t + 1.
        """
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
        """Fine-tune the network on a measured channel. This needs torch.

        The last quarter of the steps is held out to choose among the weights met on the way, the
        starting ones included.

        Parameters
        ----------
        observed : array_like, shape (..., steps)
            The channel estimates: at least 64 steps, and at most 2,000,000 samples in all.
        gains : array_like, shape (..., steps), optional
            The true gains. Without them the target is the next estimate, which has the same best
            predictor if the noise is white.
        updates : int, default 200
            The number of gradient steps.
        seed : int, default 0
            The seed of the training's random draws.
        progress : callable, optional
            Called as ``progress(stage, done, total)``.

        Returns
        -------
        ChannelTracker
            This tracker, with its new weights.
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
