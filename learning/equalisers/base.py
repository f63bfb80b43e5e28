"""What every equaliser shares: checks, scaling, finding the delay, soft outputs and saving."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from learning.equalisers.constellation import recognise
from learning.storage import save_model
from link.checks import require_count
from link.equalisers.filters import Signal
from link.equalisers.identification import identify, require_training_block
from link.errors import InputError
from link.kernels import Labels, Singles
from link.waveforms.modems import Modem, bit_llrs

KIND = "equaliser"
MOST_TRAINING_SYMBOLS = 200_000
_COMPLEX = ":complex"

# Fields become the constructor's arguments, which is where scikit-learn looks for parameters.
PARAMETERS: dict[str, Any] = {"kw_only": True, "eq": False, "repr": False}


class Operations(NamedTuple):
    """Real arithmetic for one hard decision. Additions are about as many as multiplications."""

    multiplications: int
    functions: int = 0
    """Exponentials, hyperbolic tangents, sines and cosines."""


def _flat(values: ArrayLike, name: str) -> NDArray:
    array = np.asarray(values)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1 or array.dtype.kind not in "iufc":
        raise InputError(
            f"{name} must be a one-dimensional array of numbers, one for each symbol, "
            f"got shape {array.shape} of {array.dtype}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name}[{np.isfinite(array).argmin()}] is not a finite number")
    return array


@dataclass(**PARAMETERS)
class Equaliser(BaseEstimator, ABC):
    """Turns one sample a symbol back into the symbols.

    After `fit`, `points_` is the constellation by label. Scaled to unit power, the samples are
    Σ response_[k] · sent[n − delay_ − k] plus noise and distortion of variance `residual_`.
    """

    name: ClassVar[str]
    modulation: str = "qpsk"
    seed: int = 0

    @abstractmethod
    def _fit(self, samples: Signal, labels: Labels) -> None:
        """Learn from scaled samples. Keep only numbers and arrays, under names that end in _."""

    @abstractmethod
    def _decide(self, samples: Signal) -> Labels: ...

    @abstractmethod
    def _costs(self, samples: Signal) -> NDArray:
        """Each label's negative log-probability, but for a constant: shape (n, points)."""

    @abstractmethod
    def operations(self) -> Operations:
        """What `predict` costs for each symbol."""

    @property
    def modem(self) -> Modem:
        return Modem(self.modulation)

    def fit(self, received: ArrayLike, sent: ArrayLike) -> Self:
        """Learn from samples and the equally many constellation points that were sent."""
        received, sent = _flat(received, "received").astype(complex), _flat(sent, "sent")
        require_count(2**63 - 1, 0, seed=self.seed)
        if len(sent) > MOST_TRAINING_SYMBOLS:
            raise InputError(f"at most {MOST_TRAINING_SYMBOLS:,} symbols can be trained on")
        require_training_block(received, sent)
        labels, points = recognise(sent, self.modem)
        if np.all(received == received[0]):
            raise InputError("received is constant, so it holds no signal")
        scale = float(received.std())
        found = identify(received / scale, self.modem.points[labels])
        self._forget()
        self.points_, self.scale_, self.offset_ = points, scale, found.offset * scale
        self.response_, self.delay_, self.residual_ = found.taps, found.delay, found.noise_variance
        try:
            self._fit((received - self.offset_) / scale, labels)
        except BaseException:
            self._forget()
            raise
        return self

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _set_state(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)

    def _forget(self) -> None:
        for name in self._state():
            delattr(self, name)

    def set_params(self, **params: Any) -> Self:
        """Change parameters. What was learned under other values is dropped."""
        before = self.get_params()
        super().set_params(**params)
        if not all(np.array_equal(getattr(self, name), before[name]) for name in params):
            self._forget()
        return self

    def _usable(self, count: int) -> slice:
        """The symbols, of a block of `count`, all of whose samples lie within it."""
        return slice(max(0, -self.delay_), count - max(0, self.delay_ + len(self.response_) - 1))

    def _scaled(self, received: ArrayLike) -> Signal:
        check_is_fitted(self)
        return (_flat(received, "received").astype(complex) - self.offset_) / self.scale_

    def predict_labels(self, received: ArrayLike) -> Labels:
        """The index in `points_` of each decision; `modem.to_bits` turns these into bits."""
        samples = self._scaled(received)
        return self._decide(samples) if len(samples) else np.empty(0, np.uint8)

    def predict(self, received: ArrayLike) -> NDArray:
        """One constellation point for each sample: result[n] is the decision on sent[n].

        Symbols that the channel delays past the end of the block can only be guessed.
        """
        labels = self.predict_labels(received)
        return self.points_[labels]

    def _soft(self, received: ArrayLike) -> NDArray:
        samples = self._scaled(received)
        if not len(samples):
            return np.empty((0, len(self.points_)))
        costs = self._costs(samples)
        costs[max(0, len(samples) - self.delay_) :] = 0
        costs[: max(0, 1 - self.delay_ - len(self.response_))] = 0
        return costs

    def predict_proba(self, received: ArrayLike) -> NDArray:
        """The probability of each of `points_`, shape (n, points)."""
        return softmax(-self._soft(received), axis=1)

    def llr(self, received: ArrayLike) -> Singles:
        """ln P(0)/P(1) for each bit, in the order sent, under the modem's labelling."""
        costs = self._soft(received)
        return (bit_llrs(costs.T.copy()).T.ravel() if len(costs) else np.empty(0)).astype("f4")

    def score(self, received: ArrayLike, sent: ArrayLike) -> float:
        """The share of symbols decided rightly."""
        decided, sent = self.predict(received), _flat(sent, "sent")
        if len(decided) != len(sent) or not len(sent):
            raise InputError(f"cannot score {len(decided)} samples against {len(sent)} symbols")
        gaps = np.abs(decided - sent)
        return float(np.mean(gaps < 0.01 * np.abs(self.points_).max()))

    def save(self, path: str | Path) -> None:
        """Write the parameters and all that was learned, for `load_equaliser`."""
        check_is_fitted(self)
        arrays = {}
        for name, value in self._state().items():
            if np.iscomplexobj(value):
                name, value = name + _COMPLEX, np.stack([np.real(value), np.imag(value)])
            arrays[name] = np.asarray(value)
        settings = {"name": self.name, "parameters": self.get_params()}
        save_model(path, KIND, settings, arrays)

    def restore(self, arrays: dict[str, NDArray]) -> Self:
        """Take back what was learned, from the arrays that `save` wrote."""
        for name, value in arrays.items():
            if name.endswith(_COMPLEX):
                name, value = name.removesuffix(_COMPLEX), np.asarray(value[0] + 1j * value[1])
            if name.endswith("_") and not name.startswith("_"):
                setattr(self, name, value if value.ndim else value.item())
        return self


@dataclass(**PARAMETERS)
class SymbolEqualiser(Equaliser):
    """Estimates each symbol as a complex number, whose error has the variance `variance_`."""

    @abstractmethod
    def _estimate(self, samples: Signal) -> NDArray: ...

    def estimate(self, received: ArrayLike) -> NDArray:
        """The equalised samples, before the decision, to be compared with `points_`.

        A learned equaliser is trained to decide, so it pushes outer points outwards.
        """
        samples = self._scaled(received)
        turn = np.vdot(self.modem.points, self.points_) / len(self.points_)
        return turn * self._estimate(samples) if len(samples) else samples

    def _decide(self, samples: Signal) -> Labels:
        return self.modem.decide(self._estimate(samples))

    def _costs(self, samples: Signal) -> NDArray:
        return np.abs(self._estimate(samples)[:, None] - self.modem.points) ** 2 / self.variance_
