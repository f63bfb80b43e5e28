"""Equalisers that are linear in fixed features: RBF, SVM, functional-link and polynomial."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray

from learning.equalisers.base import PARAMETERS, Operations
from learning.equalisers.learned import Examples, Pointwise
from learning.equalisers.training import Decisions, Loss, solve_readout
from link.checks import require_choice, require_count, require_positive
from link.errors import InputError
from link.kernels import Singles, f32

EXPANSIONS = ("trigonometric", "legendre", "chebyshev")
_MOST_FEATURES = 4096
_MOST_FEATURE_VALUES = 2**28
# Each over the number of training symbols, tried in turn until the held-out loss rises.
_PENALTIES = (1e4, 100.0, 3.0, 0.1, 0.01, 1e-3, 1e-4)
_GIVING_UP = 1.15


@dataclass(**PARAMETERS)
class Expansion(Pointwise):
    """A linear readout of the inputs and their features.

    Its `penalty` on the squared weights is chosen on the held-out symbols unless given.
    """

    penalty: float | None = None

    @abstractmethod
    def _features(self, inputs: Singles) -> Singles: ...

    @abstractmethod
    def _prepare(self, inputs: Singles) -> Iterator[NDArray | None]:
        """Set up each choice of features in turn, and yield the basis in which to penalise them."""

    def _loss(self, decisions: Decisions) -> Loss:
        return decisions.cross_entropy

    def _correct(self, inputs: Singles) -> Singles:
        return self._features(inputs) @ self.readout_ + inputs @ self.direct_ + self.bias_

    def _learn(self, train: Examples, held: Examples, decisions: Decisions) -> None:
        inputs = np.vstack([train.inputs, held.inputs])
        split, start = len(train.labels), inputs[:, :2]
        if self.penalty is not None:
            require_positive(penalty=self.penalty)
        penalties = [p / split for p in _PENALTIES] if self.penalty is None else [self.penalty]
        best, loss = np.inf, self._loss(decisions)
        for basis in self._prepare(train.inputs):
            if len(inputs) * self._features(inputs[:1]).size > _MOST_FEATURE_VALUES:
                raise InputError(f"{self.name} has too many features for so many training symbols")
            features = self._features(inputs)
            basis = np.eye(features.shape[1]) if basis is None else basis
            design = np.hstack(
                [features @ basis.astype(f32), inputs, np.ones((len(inputs), 1), f32)]
            )
            axes = np.linalg.eigh(design.T @ design)[1]
            design = design @ axes
            weights = np.zeros((design.shape[1], 2), f32)
            history = [decisions.calibrate(start[split:], held.labels)[1]]
            for penalty in penalties:
                weights = solve_readout(
                    design[:split], start[:split], train.labels, loss, penalty, weights
                )
                estimates = start[split:] + design[split:] @ weights
                score = decisions.calibrate(estimates, held.labels)[1]
                history.append(score)
                if score < best:
                    best, chosen = score, (self._state(), basis, axes, weights, history)
                if score > _GIVING_UP * min(history):
                    break
        state, basis, axes, weights, history = chosen
        self._set_state(state)
        hidden, self.direct_, self.bias_ = np.split(axes @ weights, [basis.shape[1], -1])
        self.readout_, self.loss_curve_ = (basis @ hidden).astype(f32), np.array(history)

    def _readout_multiplications(self) -> int:
        return self.readout_.size + self.direct_.size


@dataclass(**PARAMETERS)
class Gaussian(Expansion):
    """Gaussian units about `centres` points.

    `width` is their deviation over the inputs' own; by default it is chosen on held-out symbols.
    """

    centres: int = 400
    width: float | None = None

    @abstractmethod
    def _place(self, inputs: Singles, count: int) -> Singles: ...

    def _features(self, inputs: Singles) -> Singles:
        logs = inputs @ (2 * self.sharpness_ * self.centres_.T)
        logs -= self.sharpness_ * np.sum(self.centres_**2, axis=1)
        logs -= self.sharpness_ * np.einsum("nd,nd->n", inputs, inputs)[:, None]
        return np.exp(np.maximum(logs, -30, out=logs), out=logs)

    def _prepare(self, inputs: Singles) -> Iterator[NDArray]:
        require_count(_MOST_FEATURES, centres=self.centres)
        distinct = len(np.unique(inputs.round(3), axis=0))
        self.centres_ = self._place(inputs, min(self.centres, distinct))
        for width in (0.5, 1.0) if self.width is None else (self.width,):
            require_positive(width=width)
            self.sharpness_ = float(0.5 / width**2 / inputs.var(axis=0).sum())
            # In this basis the squared weights are the function's norm under the kernel.
            values, vectors = np.linalg.eigh(self._features(self.centres_).astype(float))
            kept = values > 1e-6 * values[-1]
            yield vectors[:, kept] / np.sqrt(values[kept])

    def _model_operations(self) -> Operations:
        return Operations(self.centres_.size + self._readout_multiplications(), len(self.centres_))


@dataclass(**PARAMETERS)
class Rbf(Gaussian):
    """A radial-basis-function network, with centres from k-means."""

    name = "rbf"

    def _place(self, inputs: Singles, count: int) -> Singles:
        from sklearn.cluster import KMeans

        seed = int(self._rng().integers(2**32))
        some = self._rng().permutation(np.unique(inputs.round(3), axis=0))[: 12 * count]
        return KMeans(count, max_iter=20, random_state=seed).fit(some).cluster_centers_


@dataclass(**PARAMETERS)
class Svm(Gaussian):
    """A support-vector machine with a Gaussian kernel and the squared hinge loss.

    It is a reduced one: `centres` training symbols span it, so its cost does not grow with noise.
    """

    name = "svm"

    def _place(self, inputs: Singles, count: int) -> Singles:
        return self._rng().choice(inputs, count, replace=False)

    def _loss(self, decisions: Decisions) -> Loss:
        return decisions.squared_hinge


@dataclass(**PARAMETERS)
class Flann(Expansion):
    """A functional-link network: `order` functions of each input, and the products of pairs."""

    name = "flann"
    expansion: str = "trigonometric"
    order: int = 4

    def _prepare(self, inputs: Singles) -> Iterator[None]:
        require_choice(EXPANSIONS, expansion=self.expansion)
        require_count(16, order=self.order)
        self.reach_ = np.abs(inputs).max(axis=0) + f32(1e-3)
        yield None

    def _features(self, inputs: Singles) -> Singles:
        # The polynomials are orthogonal from −1 to 1, and grow fast outside.
        x = np.clip(inputs / self.reach_, -1, 1)
        if self.expansion == "trigonometric":
            own = [
                (np.cos if k % 2 else np.sin)(f32(np.pi / 2 * (k // 2 + 1)) * x)
                for k in range(self.order)
            ]
        else:
            vander = legendre.legvander if self.expansion == "legendre" else chebyshev.chebvander
            own = list(np.moveaxis(vander(x, self.order + 1)[..., 2:], -1, 0))
        first, second = np.triu_indices(x.shape[1], 1)
        return np.hstack([*own, 4 * x[:, first] * x[:, second]], dtype=f32)

    def _model_operations(self) -> Operations:
        own, pairs = self.order * self._width, self._width * (self._width - 1) // 2
        count = pairs + self._width + self._readout_multiplications()
        if self.expansion == "trigonometric":
            return Operations(count + own, own)
        return Operations(count + own * (3 if self.expansion == "legendre" else 1))


@dataclass(**PARAMETERS)
class Polynomial(Expansion):
    """A polynomial perceptron, or Volterra equaliser, of `degree`.

    A product joins inputs that are at most `spread` places apart.
    """

    name = "polynomial"
    degree: int = 3
    spread: int = 2

    def _prepare(self, inputs: Singles) -> Iterator[None]:
        require_count(7, 2, degree=self.degree)
        require_count(8, 0, spread=self.spread)
        terms, width = [], inputs.shape[1]
        for degree in range(2, self.degree + 1):
            for first in range(width):
                near = range(first, min(width, 2 * (first // 2 + self.spread + 1)))
                for others in combinations_with_replacement(near, degree - 1):
                    # The input after the last is a constant 1.
                    terms.append((first, *others, *[width] * (self.degree - degree)))
                    if len(terms) > _MOST_FEATURES:
                        raise InputError(
                            f"over {_MOST_FEATURES} terms: lower degree, spread or taps"
                        )
        self.terms_, self.reach_ = np.array(terms), np.abs(inputs).max(axis=0)
        yield None

    def _features(self, inputs: Singles) -> Singles:
        x = np.vstack(
            [np.clip(inputs, -self.reach_, self.reach_).T * f32(0.6), np.ones(len(inputs), f32)]
        )
        products = x[self.terms_[:, 0]]
        for factor in self.terms_.T[1:]:
            products *= x[factor]
        return products.T

    def _model_operations(self) -> Operations:
        """Each term is one input times a shorter term."""
        return Operations(len(self.terms_) + self._readout_multiplications())
