"""The GRNN itself, without scikit-learn, whose import and checks cost more than a placement."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from learning.placement.smoothing import Floats, held_out_error, smooth
from learning.storage import load_model, save_model
from link.checks import require_choice, require_count, require_positive
from link.errors import InputError

MOST_SAMPLES = 200_000
_KIND = "GRNN"
_SCANNED = np.log(np.geomspace(3e-3, 3, 7))
"""Bandwidths, in standard deviations of a feature, from the best of which the descent starts."""
_LIMITS = (np.log(1e-4), np.log(1e3))


class KernelRegression:
    """`GRNN` for arrays that are known to be finite and of the right shapes."""

    feature_names_in_: np.ndarray

    def __init__(self, bandwidth: Any = "per-feature", validation_samples: int = 2000) -> None:
        self.bandwidth = bandwidth
        self.validation_samples = validation_samples

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self.X_, self.y_ = np.array(X, dtype=float, order="C"), np.array(y, dtype=float)
        count, self.n_features_in_ = self.X_.shape
        require_count(MOST_SAMPLES, samples=count, validation_samples=self.validation_samples)
        if isinstance(self.bandwidth, str):
            self.bandwidth_, self.cv_mse_ = self._cross_validate(groups)
        else:
            require_positive(bandwidth=self.bandwidth)
            if np.size(self.bandwidth) not in (1, self.n_features_in_):
                raise InputError(f"bandwidth must have 1 or {self.n_features_in_} values")
            self.bandwidth_ = np.full(self.n_features_in_, self.bandwidth, dtype=float)
            self.cv_mse_ = np.nan
        self._origin = self.X_.mean(axis=0)
        self._layers = self._arrange(self.bandwidth_)
        return self

    def _arrange(self, bandwidth: Floats) -> tuple[Floats, Floats]:
        inputs = (self.X_ - self.X_.mean(axis=0)) / bandwidth
        targets = self.y_.reshape(len(inputs), -1)
        return np.array(inputs.T, order="C"), np.array(targets.T, order="C")

    def _cross_validate(self, groups: ArrayLike | None) -> tuple[Floats, float]:
        require_choice(("per-feature", "shared"), bandwidth=self.bandwidth)
        count = len(self.X_)
        labels = np.arange(count) if groups is None else np.asarray(groups)
        if labels.shape != (count,):
            raise InputError(f"groups must have one label for each of the {count} samples")
        names, labels = np.unique(labels, return_inverse=True)
        if len(names) < 2:
            raise InputError("1 sample or group is too few to cross-validate: give the bandwidth")
        rows = np.linspace(0, count - 1, min(count, self.validation_samples)).astype(np.int64)
        spread = np.where(np.ptp(self.X_, axis=0) > 0, self.X_.std(axis=0), 1.0)
        inputs, targets = self._arrange(spread)
        variance = float(targets.var(axis=1).mean()) or 1.0

        def error(logarithms: Floats) -> tuple[float, Floats]:
            mse, slopes = held_out_error(
                inputs / np.exp(logarithms)[:, None], targets, labels, rows
            )
            relative = mse / variance + 1e-20
            slopes = slopes if len(logarithms) > 1 else slopes.sum(keepdims=True)
            return np.log(relative), slopes / variance / relative

        start = min(_SCANNED, key=lambda logarithm: error(np.array([logarithm]))[0])
        size = 1 if self.bandwidth == "shared" else len(spread)
        options = {"ftol": 1e-4, "maxfun": 60}
        found = minimize(
            error, np.full(size, start), jac=True, bounds=[_LIMITS] * size, options=options
        )
        return spread * np.exp(found.x), float(np.exp(found.fun) * variance)

    def predict_unchecked(self, X: Floats) -> Floats:
        """Predict for a finite array of shape (samples, features).

        :meta private:
        """
        queries = np.ascontiguousarray((X - self._origin) / self.bandwidth_)
        return smooth(*self._layers, queries).reshape(len(X), *self.y_.shape[1:])

    def save(self, path: str | Path) -> None:
        """Write the fitted network to a safetensors file."""
        names = getattr(self, "feature_names_in_", None)
        parameters = {"bandwidth": self.bandwidth, "validation_samples": self.validation_samples}
        settings = {"parameters": parameters, "features": names, "cv_mse": self.cv_mse_}
        save_model(path, _KIND, settings, {"X": self.X_, "y": self.y_, "sigma": self.bandwidth_})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model that `save` wrote. Nothing in the file is executed.

        Parameters
        ----------
        path : str or Path
            A safetensors file. A damaged one raises `InputError`.

        Returns
        -------
        GRNN
        """
        settings, arrays = load_model(path, _KIND)
        model = cls(arrays["sigma"]).fit(arrays["X"], arrays["y"])
        vars(model).update(settings["parameters"])
        model.cv_mse_ = settings["cv_mse"]
        if settings["features"] is not None:
            model.feature_names_in_ = np.array(settings["features"], dtype=object)
        return model
