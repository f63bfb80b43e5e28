"""Tracking the links of one measurement together, on a basis that is learned from it.

Antennas and subcarriers fade together, while their noise does not. On the eigenvectors of their
covariance (the Karhunen-Loève basis) the fading gathers in a few strong components. The tracker
follows those closely, and predicts zero for the many that hold only noise.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from learning.storage import load_model, save_model
from learning.tracking.tracker import FEWEST_FIT_STEPS, ChannelTracker, checked_weights
from link.brief import brief, brief_html
from link.errors import InputError
from link.prediction.outliers import clip_outliers
from link.prediction.streams import Gains, as_gains

MOST_LINKS = 1024
_KIND = "joint channel tracker"
_LIMIT_KEY = "surprise_limit"  # The outlier limit's name in stored files.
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
    """A causal channel predictor for links that fade together, or that have outliers.

    Antennas and subcarriers fade together, and their noise does not. `fit` learns the eigenvectors
    of the links' covariance (the Karhunen-Loève basis), in which the fading gathers in a few
    components, and a `ChannelTracker` follows each. It takes whole traces only, and is tied to the
    links that it was fitted on. Until `fit`, it gives the same predictions as `tracker`. It needs
    no torch.

    Parameters
    ----------
    tracker : ChannelTracker, optional
        What predicts each component. By default it is the shipped one.
    basis : ndarray, shape (links, links), optional
        A unitary matrix with a component in each column. Without one, links are tracked separately.
    outlier_limit : float, default inf
        A second pass runs on samples that are clipped to within this many typical errors of the
        first pass's prediction (Huber's rule).
    """

    tracker: ChannelTracker = field(default_factory=ChannelTracker.pretrained)
    basis: Gains | None = None
    outlier_limit: float = math.inf

    __repr__ = brief
    _repr_html_ = brief_html

    def predict(self, observed: ArrayLike) -> Gains:
        """Predict each link's next gain, from the estimates of all links so far.

        Parameters
        ----------
        observed : array_like, shape (..., steps)
            Channel estimates of the links that `fit` saw, with NaN for a lost one.

        Returns
        -------
        ndarray of complex, shape (..., steps)
            Entry t on the last axis is the predicted gain at step t + 1.
        """
        samples = _as_links(observed)
        if self.basis is not None:
            if len(samples) != len(self.basis):
                raise InputError(f"it was fitted on {len(self.basis)} links, got {len(samples)}")
            samples = self.basis.conj().T @ self._completed(samples)
        predicted = self.tracker.predict(samples)
        if math.isfinite(self.outlier_limit):
            predicted = self.tracker.predict(clip_outliers(samples, predicted, self.outlier_limit))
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
        """Learn the basis, and choose an outlier limit of 3, 1.5 or none.

        Each is kept only if it lowers the error on the last quarter of the steps (of the last 2,048
        at most), which is held out for that test.

        Parameters
        ----------
        observed : array_like, shape (..., steps)
            The channel estimates, over at least 64 steps. A basis is tried for up to 1,024 links.

        Returns
        -------
        JointTracker
            This tracker, fitted.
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

        changes: list[dict[str, Any]] = [{"outlier_limit": limit} for limit in _LIMITS]
        if 1 < len(samples) <= MOST_LINKS:
            changes.insert(1, {"basis": _eigenvectors(clean[:, :cut])})
        least = error(best := JointTracker(self.tracker))
        for change in changes:
            if (own := error(trial := replace(best, **change))) < _WORTHWHILE * least:
                least, best = own, trial
        self.basis = None if best.basis is None else _eigenvectors(clean)
        self.outlier_limit = best.outlier_limit
        return self

    def save(self, path: str | Path) -> None:
        """Write the model to a safetensors file, which `load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        arrays = dict(self.tracker.weights)
        if self.basis is not None:
            arrays["basis"] = np.stack([self.basis.real, self.basis.imag])
        limit = self.outlier_limit if math.isfinite(self.outlier_limit) else None
        save_model(path, _KIND, {_LIMIT_KEY: limit}, arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model that `save` wrote. Nothing in the file is executed.

        Parameters
        ----------
        path : str or Path
            A safetensors file. A damaged one raises `InputError`.

        Returns
        -------
        JointTracker
        """
        settings, arrays = load_model(path, _KIND)
        parts = arrays.pop("basis", None)
        return cls(
            ChannelTracker(checked_weights(arrays, path)),
            None if parts is None else parts[0] + 1j * parts[1],
            settings[_LIMIT_KEY] or math.inf,
        )
