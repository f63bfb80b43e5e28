"""What every equaliser shares: checks, scaling, finding the delay, soft outputs and saving."""

from __future__ import annotations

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
    r"""A trainable equaliser for samples at the symbol rate, as `make_equaliser` gives.

    It is a scikit-learn estimator, so `get_params`, `set_params` and `sklearn.base.clone` work.
    `fit` first estimates the linear channel

    .. math:: y[n] = \sum_k h_k\, x[n - d - k] + w[n]

    from samples scaled to unit power. All but the trellis equalisers also have
    ``estimate(received)``, which gives the values before the decision. Learned equalisers push the
    outer points outwards, so do not take an EVM from theirs.

    Parameters
    ----------
    modulation : str, default "qpsk"
        One of `link.MODULATIONS`.
    seed : int, default 0
        The seed of the training's random draws.

    Attributes
    ----------
    points_ : ndarray, shape (points,)
        The constellation by label, rotated and scaled as in the training symbols.
    response_ : ndarray, shape (taps,)
        The estimated impulse response :math:`h_k`.
    delay_ : int
        The estimated delay :math:`d`, in symbols.
    residual_ : float
        The variance of :math:`w`, which is the noise and any nonlinear distortion.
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
        """Give the real multiplications and function evaluations for each decided symbol."""

    @property
    def modem(self) -> Modem:
        """The `link.Modem` of `modulation`."""
        return Modem(self.modulation)

    def fit(self, received: ArrayLike, sent: ArrayLike) -> Self:
        """Train on received samples and the symbols that were sent.

        Training finds the gain, phase and DC offset, a delay of either sign up to half the block,
        and echoes within 24 symbols of the strongest. Use random symbols if you can: a repeated
        preamble shows only the echoes within half its period, and few of the symbol patterns.

        Parameters
        ----------
        received : array_like, shape (n,)
            From 32 to 200,000 samples, one for each symbol, on any scale.
        sent : array_like, shape (n,)
            The constellation points that were sent, rotated or scaled as you like. Bits follow the
            smallest rotation that fits. Bits and labels are refused, and so are 200 or more symbols
            that cannot be found in the samples.

        Returns
        -------
        Equaliser
            This equaliser, trained.
        """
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
        """Change parameters. If any value changes, the training is dropped.

        Parameters
        ----------
        **params
            Any of the parameters that `make_equaliser` lists for this equaliser.

        Returns
        -------
        Equaliser
            This equaliser.
        """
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
        """Decide each symbol, and give its label.

        Parameters
        ----------
        received : array_like, shape (n,)
            The received samples, one for each symbol.

        Returns
        -------
        ndarray of uint8, shape (n,)
            Indices into `points_`, which `link.Modem.to_bits` turns into bits.
        """
        samples = self._scaled(received)
        return self._decide(samples) if len(samples) else np.empty(0, np.uint8)

    def predict(self, received: ArrayLike) -> NDArray:
        """Decide each symbol, and give its constellation point.

        Parameters
        ----------
        received : array_like, shape (n,)
            The received samples, one for each symbol.

        Returns
        -------
        ndarray, shape (n,)
            Entry n is the decision on ``sent[n]``. Symbols that the channel delays past the end of
            the block can only be guessed.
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
        """Give the posterior probability of each constellation point.

        Parameters
        ----------
        received : array_like, shape (n,)
            The received samples, one for each symbol.

        Returns
        -------
        ndarray, shape (n, points)
            The columns are in the order of `points_`.
        """
        return softmax(-self._soft(received), axis=1)

    def llr(self, received: ArrayLike) -> Singles:
        """Give the log-likelihood ratio ln P(0)/P(1) of each bit.

        Parameters
        ----------
        received : array_like, shape (n,)
            The received samples, one for each symbol.

        Returns
        -------
        ndarray of float32, shape (n * bits_per_symbol,)
            In the order sent, under the modem's labelling.
        """
        costs = self._soft(received)
        return (bit_llrs(costs.T.copy()).T.ravel() if len(costs) else np.empty(0)).astype("f4")

    def score(self, received: ArrayLike, sent: ArrayLike) -> float:
        """Give the share of symbols that are decided correctly.

        Parameters
        ----------
        received : array_like, shape (n,)
            The received samples, one for each symbol.
        sent : array_like, shape (n,)
            The constellation points that were sent.

        Returns
        -------
        float
            One minus the symbol error rate.
        """
        decided, sent = self.predict(received), _flat(sent, "sent")
        if len(decided) != len(sent) or not len(sent):
            raise InputError(f"cannot score {len(decided)} samples against {len(sent)} symbols")
        gaps = np.abs(decided - sent)
        return float(np.mean(gaps < 0.01 * np.abs(self.points_).max()))

    def save(self, path: str | Path) -> None:
        """Write the trained equaliser to a safetensors file, which `learning.load_equaliser` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        check_is_fitted(self)
        arrays = {}
        for name, value in self._state().items():
            if np.iscomplexobj(value):
                name, value = name + _COMPLEX, np.stack([np.real(value), np.imag(value)])
            arrays[name] = np.asarray(value)
        settings = {"name": self.name, "parameters": self.get_params()}
        save_model(path, KIND, settings, arrays)

    def restore(self, arrays: dict[str, NDArray]) -> Self:
        """Take back what was learned, from the arrays that `save` wrote.

        :meta private:
        """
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
