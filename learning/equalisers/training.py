"""Losses on a complex estimate of the symbol, and the two optimisers that lower them.

An estimate is a row (real, imaginary). Two outputs serve every constellation, so 64-QAM has no
more weights to learn than QPSK.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize, minimize_scalar

from link.kernels import Labels, Singles, f32

Loss = Callable[[Singles, Labels], tuple[float, Singles]]
"""The mean loss of estimates (n, 2), and its gradient."""
_CHECKS = 20
_SQUARED_SHARE = 0.3


@dataclass(frozen=True)
class Decisions:
    """Deciding among `points`, each as likely as exp(−|estimate − point|² / `variance`)."""

    points: NDArray
    variance: float

    @cached_property
    def coordinates(self) -> Singles:
        return np.column_stack([self.points.real, self.points.imag]).astype(f32)

    def _log_probabilities(self, estimates: Singles, variance: float) -> Singles:
        """Shape (points, n)."""
        logs = 2 * self.coordinates @ estimates.T - np.sum(self.coordinates**2, 1, keepdims=True)
        logs = (logs - logs.max(axis=0)) / f32(variance)
        return logs - np.log(np.exp(np.maximum(logs, -60)).sum(axis=0))

    def cross_entropy(self, estimates: Singles, labels: Labels) -> tuple[float, Singles]:
        logs = self._log_probabilities(estimates, self.variance)
        pull = np.exp(np.maximum(logs, -60)).T @ self.coordinates - self.coordinates[labels]
        loss = -logs[labels, np.arange(len(labels))].mean(dtype=float)
        return loss, pull * f32(2 / self.variance / len(labels))

    def slope(self, estimates: Singles, labels: Labels) -> Singles:
        """The gradient of the cross-entropy and a little squared error, which steadies training."""
        errors = estimates - self.coordinates[labels]
        steadying = errors * f32(_SQUARED_SHARE / self.variance / len(labels))
        return self.cross_entropy(estimates, labels)[1] + steadying

    @cached_property
    def _borders(self) -> tuple[Singles, Singles]:
        """Planes between nearest neighbours: normal · estimate − level is 1 at the own point."""
        steps = self.coordinates[:, None] - self.coordinates
        squares = np.sum(steps**2, axis=2)
        np.fill_diagonal(squares, np.inf)
        closest = squares < 1.01 * squares.min()
        order = np.argsort(~closest, axis=1, kind="stable")[:, : closest.sum(axis=1).max()]
        normals = 2 * steps / squares[..., None] * closest[..., None]
        normals = np.take_along_axis(normals, order[..., None], axis=1)
        return normals, np.einsum("pkd,pd->pk", normals, self.coordinates) - 1

    def squared_hinge(self, estimates: Singles, labels: Labels) -> tuple[float, Singles]:
        """For QPSK, two binary support-vector machines; for QAM, an ordinal one on each axis."""
        normals, levels = (part[labels] for part in self._borders)
        margins = normals[..., 0] * estimates[:, :1] + normals[..., 1] * estimates[:, 1:] - levels
        short = np.maximum(1 - margins, 0)
        slope = np.einsum("nk,nkd->nd", short, normals) * f32(-2 / len(labels))
        return np.sum(short**2, dtype=float) / len(labels), slope

    def calibrate(self, estimates: Singles, labels: Labels) -> tuple[float, float]:
        """The variance that best predicts unseen `labels`, and the cross-entropy that it gives.

        One more error is assumed than was seen, so a clean block does not promise certainty.
        """
        doubt, rows = 1 / (len(labels) + 2), np.arange(len(labels))

        def surprise(log_variance: float) -> float:
            logs = self._log_probabilities(estimates, np.exp(log_variance))
            right = logs[labels, rows].mean(dtype=float)
            logs[labels, rows] = -np.inf
            return -(1 - doubt) * right - doubt * logs.max(axis=0).mean(dtype=float)

        best = minimize_scalar(surprise, bounds=(-12, 5), method="bounded", options={"xatol": 0.05})
        return float(np.exp(best.x)), float(best.fun)


def solve_readout(
    features: Singles, start: Singles, labels: Labels, loss: Loss, penalty: float, guess: Singles
) -> Singles:
    """The weights that minimise loss(start + features @ weights) + penalty · |weights|².

    Features must be uncorrelated, which lets one scale for each condition the problem.
    """
    scale = (np.mean(features**2, axis=0)[:, None] + 4 * penalty) ** -0.5

    def objective(flat: NDArray) -> tuple[float, NDArray]:
        weights = (flat.reshape(-1, 2) * scale).astype(f32)
        # Two products with a vector stream through the matrix faster than one with two columns.
        value, slope = loss(start + np.column_stack([features @ w for w in weights.T]), labels)
        gradient = np.column_stack([s @ features for s in slope.T.copy()]) + 2 * penalty * weights
        return value + penalty * np.sum(weights**2, dtype=float), (gradient * scale).ravel()

    options = {"maxiter": 60, "ftol": 2e-5, "gtol": 1e-7}
    found = minimize(
        objective, (guess / scale).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return (found.x.reshape(-1, 2) * scale).astype(f32)


def descend(
    weights: Singles,
    gradient: Callable[[], Singles],
    validate: Callable[[], float],
    *,
    steps: int,
    rate: float,
    decay: float,
) -> list[float]:
    """AdamW on a cosine schedule, in place, ending on the weights that `validate` scored lowest.

    Returns the scores, taken at even intervals from before the first step.
    """
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    best, history = weights.copy(), [validate()]
    for step in range(1, steps + 1):
        slope = gradient()
        mean += f32(0.1) * (slope - mean)
        square += f32(0.01) * (slope * slope - square)
        size = rate * min(1, step / 20) * (1 + np.cos(np.pi * step / (steps + 1))) / 2
        weights *= f32(1 - size * decay)
        weights -= f32(size) * mean / (np.sqrt(square / f32(1 - 0.99**step)) + f32(1e-8))
        if step * _CHECKS // steps > (step - 1) * _CHECKS // steps:
            history.append(validate())
            if history[-1] <= min(history):
                best[:] = weights
    weights[:] = best
    return history


def unpack(flat: Singles, shapes: list[tuple[int, ...]]) -> list[Singles]:
    """Views of `flat` with each of `shapes` in turn."""
    parts = np.split(flat, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
