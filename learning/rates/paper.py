"""The selector of Tato and Mosquera (ISWCS 2019): a small network that regresses the code rate."""

import itertools
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from learning.rates.dataset import RATES, SNR_GRID_DB, Array, LabelledChannels, nearest_class
from link.errors import InputError
from link.spatial.information import check_channels

_SHAPES = [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise((4, 20, 15, 10, 1))]
_ENDS = np.cumsum([rows * columns for rows, columns in _SHAPES])
_ROWS_AT_ONCE = 2048
_FIRST_DAMPING, _MOST_DAMPING = 1e-3, 1e10


def paper_features(h: ArrayLike, snr_db: ArrayLike) -> Array:
    """The two columns' SNRs, sorted, their Hermitian angle and their pseudo-angle: (..., 4)."""
    h, snr_db = check_channels(h, snr_db)
    if h.shape[-1] != 2:
        raise InputError(f"the paper's features need two transmit antennas, got {h.shape[-1]}")
    powers, inner = np.sum(np.abs(h) ** 2, axis=-2), np.vecdot(h[..., 0], h[..., 1])
    cosine = np.abs(inner) / np.sqrt(np.maximum(powers.prod(axis=-1), 1e-300))
    angles = np.stack([np.arccos(np.minimum(cosine, 1)), np.angle(inner)], axis=-1)
    return np.concatenate([np.sort(powers) * 10 ** (snr_db[..., None] / 10), angles], axis=-1)


def _layers(weights: Array) -> list[Array]:
    """A matrix for each layer, with its biases as the last row."""
    return [
        part.reshape(shape)
        for part, shape in zip(np.split(weights, _ENDS[:-1]), _SHAPES, strict=True)
    ]


def forward(weights: Array, inputs: Array) -> list[Array]:
    """The inputs, then each layer's outputs."""
    values = [inputs]
    for depth, layer in enumerate(_layers(weights), 1):
        total = values[-1] @ layer[:-1] + layer[-1]
        values.append(np.tanh(total) if depth < len(_SHAPES) else total)
    return values


def jacobian(weights: Array, inputs: Array) -> Array:
    """The derivative of each sample's output by each weight."""
    slope, blocks = np.ones((len(inputs), 1)), []
    for layer, below in zip(_layers(weights)[::-1], forward(weights, inputs)[-2::-1], strict=True):
        blocks += [slope, (below[:, :, None] * slope[:, None]).reshape(len(inputs), -1)]
        slope = slope @ layer[:-1].T * (1 - below**2)
    return np.hstack(blocks[::-1])


def _residuals(weights: Array, inputs: Array, targets: Array) -> Array:
    return forward(weights, inputs)[-1][:, 0] - targets


def _step(weights: Array, damping: float, inputs: Array, targets: Array) -> tuple[Array, float]:
    """One step of Levenberg and Marquardt's method, and the damping for the next."""
    residuals = _residuals(weights, inputs, targets)
    curvature, gradient = np.zeros((weights.size, weights.size)), np.zeros(weights.size)
    for start in range(0, len(inputs), _ROWS_AT_ONCE):
        part = jacobian(weights, inputs[start : start + _ROWS_AT_ONCE])
        curvature += part.T @ part
        gradient += residuals[start : start + _ROWS_AT_ONCE] @ part
    while damping < _MOST_DAMPING:
        damped = scipy.linalg.lu_factor(curvature + damping * np.eye(weights.size))
        trial = weights - scipy.linalg.lu_solve(damped, gradient)
        if np.sum(_residuals(trial, inputs, targets) ** 2) < residuals @ residuals:
            return trial, damping / 10
        damping *= 10
    return weights, damping


@dataclass
class PaperSelector:
    """Three tanh layers of 20, 15 and 10, fitted to the best rate by least squares.

    Training ends after `epochs`, or after `patience` of them without a better validation error,
    and keeps the best weights. Inputs are scaled to ±1.
    """

    epochs: int = 1000
    patience: int = 100
    seed: int = 0
    weights: Array = field(init=False, repr=False)
    ends: Array = field(init=False, repr=False)
    converged: bool = field(init=False, default=False)
    """Whether the last `patience` epochs lowered the validation error by less than 1 %."""

    def _scaled(self, features: Array) -> Array:
        return (2 * features.reshape(-1, 4) - self.ends.sum(axis=0)) / np.ptp(self.ends, axis=0)

    def fit(self, training: LabelledChannels, validation: LabelledChannels) -> Self:
        features = [paper_features(part.h[:, None], SNR_GRID_DB) for part in (training, validation)]
        self.ends = np.stack([features[0].min(axis=(0, 1)), features[0].max(axis=(0, 1))])
        taught = self._scaled(features[0]), training.best_rates().ravel()
        held_out = self._scaled(features[1]), validation.best_rates().ravel()
        rng = np.random.default_rng(self.seed)
        weights = np.concatenate([rng.normal(0, s[0] ** -0.5, s).ravel() for s in _SHAPES])
        damping, least, best_epoch = _FIRST_DAMPING, np.inf, 0
        history = []
        for epoch in range(self.epochs):
            weights, damping = _step(weights, damping, *taught)
            if (error := float(np.mean(_residuals(weights, *held_out) ** 2))) < least:
                self.weights, least, best_epoch = weights, error, epoch
            history.append(least)
            if epoch - best_epoch >= self.patience:
                break
        self.converged = len(history) > self.patience and least > 0.99 * history[-self.patience - 1]
        return self

    def predict(self, h: ArrayLike, snr_db: ArrayLike) -> Array:
        """The network's output, before it is rounded to a rate."""
        features = paper_features(h, snr_db)
        return forward(self.weights, self._scaled(features))[-1].reshape(features.shape[:-1])

    def select(self, h: ArrayLike, snr_db: ArrayLike, margin: float = 0.0) -> Array:
        """The rate nearest to the output less `margin`, the paper's Δ; 0 is silence."""
        return RATES[nearest_class(self.predict(h, snr_db) - margin)]
