"""A receiver that tracks its channel from pilots and from its own decisions.

A step is one symbol from one antenna, or one Alamouti pair from two. Either way, each link's
least-squares estimate has the variance of the noise. With `recursive.Lms` as its estimator this is
the decision-feedback equaliser (DFE) of a flat channel, and with a `delay` the delayed one (DDFE).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.brief import brief, brief_html
from link.checks import require_count
from link.errors import InputError
from link.prediction.clarke import gaussian
from link.prediction.streams import Gains, Reals, Stream

Mask = NDArray[np.bool_]
_EVIDENCE_KEPT = 0.8
"""From one pilot to the next."""


def pilots(steps: int, every: int | None, opening: int = 0) -> Mask:
    """Which steps are pilots: the first `opening`, then one in `every`, or none."""
    mask = np.arange(steps) < opening
    if every is not None:
        require_count(2**31, every=every)
        mask[::every] = True
    return mask


def _code(symbols: Gains) -> Gains:
    """QPSK symbols (..., tx) as a unitary matrix (..., tx, slots)."""
    if symbols.shape[-1] == 1:
        return symbols[..., None]
    second_slot = symbols[..., ::-1].conj() * [-1, 1]
    return np.stack([symbols, second_slot], -1) * np.sqrt(0.5)


def _slips(tx: int) -> Gains:
    """The turns of a channel that data cannot reveal, with shape (turns, tx, tx); none is first."""
    units = np.vstack([1j**k * np.eye(tx) for k in range(4)])
    return _code(units) * np.sqrt(tx)


def _nearest(soft: Gains) -> Gains:
    return np.copysign(np.sqrt(0.5), np.ascontiguousarray(soft).view(float)).view(complex)


def _decide(estimates: Gains, received: Gains) -> Gains:
    """Maximal-ratio decisions (..., tx), from (..., rx, tx) and (..., rx, slots)."""
    soft = (estimates.conj() * received[..., :1]).sum(-2)
    if estimates.shape[-1] == 2:
        soft += (estimates[..., ::-1] * received[..., 1:].conj()).sum(-2) * [1, -1]
    return _nearest(soft)


@dataclass(frozen=True)
class Burst:
    """QPSK sent over some trials' channels. Every array starts with the axes (steps, trials)."""

    gains: Gains
    symbols: Gains
    received: Gains

    __repr__ = brief
    _repr_html_ = brief_html

    @classmethod
    def send(cls, gains: Gains, snr_db: ArrayLike, rng: np.random.Generator) -> Self:
        """Over `gains` (trials, rx, tx, steps), at each trial's mean SNR at a receive antenna."""
        if gains.ndim != 4 or gains.shape[2] > 2:
            raise InputError(f"gains must be (trials, rx, 1 or 2, steps), got {gains.shape}")
        gains = np.moveaxis(gains, -1, 0).copy()
        symbols = _nearest(gaussian((*gains.shape[:2], gains.shape[3]), rng))
        noise = gaussian(gains.shape, rng) * 10 ** (-np.reshape(snr_db, (-1, 1, 1)) / 20)
        return cls(gains, symbols, np.einsum("...rt,...ts->...rs", gains, _code(symbols)) + noise)

    @property
    def links(self) -> int:
        """How many an estimator must track, in the order (trials, rx, tx)."""
        return self.gains[0].size

    def _least_squares(self, at: int | Mask, symbols: Gains) -> Gains:
        return np.einsum("...rs,...ts->...rt", self.received[at], _code(symbols).conj())

    def track(self, estimator: Stream, is_pilot: Mask, *, decisions: bool = True) -> Gains:
        """The estimate of each step's gains, made before that step.

        Between pilots the estimator gets the receiver's own `decisions`, or else lost samples.
        Decisions can lock it a quarter turn off, and outvote sparse pilots for good. So the latest
        pilots choose which such turn is undone on its way in and out.
        """
        estimates = np.zeros_like(self.gains)
        observed = np.full_like(self.gains, np.nan)
        observed[is_pilot] = self._least_squares(is_pilot, self.symbols[is_pilot])
        if not decisions:
            predicted = estimator.extend(observed[:-1].reshape(-1, self.links).T)
            estimates[1:] = predicted.T.reshape(estimates[1:].shape)
            return estimates
        slips = _slips(self.gains.shape[-1])
        evidence, slip = np.zeros((self.gains.shape[1], len(slips))), slips[:1]
        own = estimates[0]
        for t in range(len(estimates) - 1):
            if is_pilot[t]:
                fit = np.einsum("nrt,gts,nrs->ng", own, slips, observed[t].conj()).real
                evidence = _EVIDENCE_KEPT * evidence + fit
                slip = slips[evidence.argmax(axis=1)]
            else:
                observed[t] = self._least_squares(t, _decide(estimates[t], self.received[t]))
            own = estimator.step(observed[t] @ slip.conj().mT)
            estimates[t + 1] = own @ slip
        return estimates

    def bit_error_rates(self, estimates: Gains, counted: Mask, delay: int = 0) -> Reals:
        """Each trial's rate over the `counted` steps, decided with the estimate `delay` later."""
        at = np.flatnonzero(counted)
        decided = _decide(estimates[np.minimum(at + delay, len(estimates) - 1)], self.received[at])
        return np.mean(decided.view(float) != self.symbols[at].view(float), axis=(0, 2))
