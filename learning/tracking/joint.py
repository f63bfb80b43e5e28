"""Tracking the links of one measurement together, on a basis that is learned from it.

Antennas and subcarriers fade together, while their noise does not. On the eigenvectors of their
covariance (the Karhunen-Loève basis) the fading gathers in a few strong components. The tracker
follows those closely, and predicts zero for the many that hold only noise.
"""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from learning.storage import load_model, save_model
from learning.tracking.tracker import FEWEST_FIT_STEPS, ChannelTracker, checked_weights
from link.brief import brief
from link.errors import InputError
from link.prediction.outliers import limit_surprises
from link.prediction.streams import Gains, as_gains

MOST_LINKS = 1024
_KIND = "joint channel tracker"
_LIMITS = (3.0, 1.5)
_MOST_TRIAL_STEPS = 2048
_GLITCH_RATIO = 10
_WORTHWHILE = 0.998
"""A part is kept only if it leaves less than this share of the error, which is 0.01 dB."""


def _as_links(observed: ArrayLike) -> Gains:
    samples = as_gains(observed)
    if not samples.ndim or not samples.size:
        raise InputError(f"the samples must have shape (links, steps), got {samples.shape}")
    return samples.reshape(-1, samples.shape[-1])


def _without_glitches(samples: Gains) -> Gains:
    """With the steps lost whose power is far over the median, since those would rule any sum."""
    sizes = np.abs(np.nan_to_num(samples))
    powers = np.square(sizes / (sizes.max() or 1)).sum(axis=0)
    usual = np.median(powers[powers > 0]) if powers.any() else 0
    return np.where(powers > _GLITCH_RATIO * usual, np.nan, samples)


def _eigenvectors(samples: Gains) -> Gains:
    """Of the links' covariance, each pair's taken over the steps at which both were seen."""
    seen, filled = (~np.isnan(samples)).astype(float), np.nan_to_num(samples)
    filled /= np.abs(filled).max() or 1
    covariance = filled @ filled.conj().T / np.maximum(seen @ seen.T, 1)
    return np.linalg.eigh(covariance if covariance.imag.any() else covariance.real)[1] + 0j


@dataclass(eq=False)
class JointTracker:
    """A `ChannelTracker` for links that are correlated or have outliers. It needs no torch.

    It is causal. Until `fit`, it is `tracker` itself, which is also its ablation.

    Parameters
    ----------
    tracker : ChannelTracker
        What predicts each component. The shipped one by default.
    basis : ndarray, shape (links, links), optional
        Unitary, with a component in each column. Without one, links are tracked apart.
    surprise_limit : float
        A sample is pulled to within this many typical errors of its prediction.
    """

    tracker: ChannelTracker = field(default_factory=ChannelTracker.pretrained)
    basis: Gains | None = None
    surprise_limit: float = math.inf

    __repr__ = brief

    def predict(self, observed: ArrayLike) -> Gains:
        """Gains in the shape of `observed` (..., steps), whose links are those of `fit`."""
        samples = _as_links(observed)
        if self.basis is not None:
            if len(samples) != len(self.basis):
                raise InputError(f"it was fitted on {len(self.basis)} links, got {len(samples)}")
            samples = self.basis.conj().T @ self._completed(samples)
        predicted = self.tracker.predict(samples)
        if math.isfinite(self.surprise_limit):
            predicted = self.tracker.predict(
                limit_surprises(samples, predicted, self.surprise_limit)
            )
        if self.basis is not None:
            predicted = self.basis @ predicted
        return predicted.reshape(np.shape(observed))

    def _completed(self, samples: Gains) -> Gains:
        """Where only some links are lost, their own predictions stand in for them."""
        lost = np.isnan(samples)
        gaps = lost & ~lost.all(axis=0)
        rows = gaps.any(axis=1)
        expected = np.zeros_like(samples)
        expected[rows, 1:] = self.tracker.predict(samples[rows, :-1])
        return np.where(gaps, expected, samples)

    def fit(self, observed: ArrayLike) -> Self:
        """Learn the basis and the limit from a measured channel (..., steps), and return self.

        Each is kept only if it lowers the error on the last quarter, which it was not learned on.
        """
        samples = _as_links(observed)
        if samples.shape[1] < FEWEST_FIT_STEPS:
            raise InputError(f"fitting takes at least {FEWEST_FIT_STEPS} steps")
        cut = samples.shape[1] - min(samples.shape[1], _MOST_TRIAL_STEPS) // 4
        recent, clean = samples[:, -_MOST_TRIAL_STEPS:], _without_glitches(samples)
        unseen = clean[:, cut:]
        scale = np.abs(np.nan_to_num(samples)).max() or 1

        def error(trial: JointTracker) -> float:
            misses = trial.predict(recent)[:, -unseen.shape[1] - 1 : -1] - unseen
            return float(np.nansum(np.abs(misses / scale) ** 2))

        changes: list[dict[str, Any]] = [{"surprise_limit": limit} for limit in _LIMITS]
        if 1 < len(samples) <= MOST_LINKS:
            changes.insert(1, {"basis": _eigenvectors(clean[:, :cut])})
        least = error(best := JointTracker(self.tracker))
        for change in changes:
            if (own := error(trial := replace(best, **change))) < _WORTHWHILE * least:
                least, best = own, trial
        self.basis = None if best.basis is None else _eigenvectors(clean)
        self.surprise_limit = best.surprise_limit
        return self

    def save(self, path: str | Path) -> None:
        """Write a safetensors file."""
        arrays = dict(self.tracker.weights)
        if self.basis is not None:
            arrays["basis"] = np.stack([self.basis.real, self.basis.imag])
        limit = self.surprise_limit if math.isfinite(self.surprise_limit) else None
        save_model(path, _KIND, {"surprise_limit": limit}, arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A tracker that `save` wrote."""
        settings, arrays = load_model(path, _KIND)
        parts = arrays.pop("basis", None)
        return cls(
            ChannelTracker(checked_weights(arrays, path)),
            None if parts is None else parts[0] + 1j * parts[1],
            settings["surprise_limit"] or math.inf,
        )
