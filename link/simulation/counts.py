"""Bit errors by independent trial, and the error rate's confidence interval."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from link.brief import brief, brief_html
from link.errors import InputError
from link.kernels import Labels, kernel

# With errors in fewer trials than this, their spread says too little about the size of a burst.
_TRIALS_FOR_A_VARIANCE = 20


@dataclass(frozen=True)
class Counts:
    """The bit errors of a batch, kept apart for each independent trial.

    A trial is a run of bits, such as a frame, whose channel and noise are independent of the
    others'. `count_errors` makes these, and `ErrorRate` sums them.

    Attributes
    ----------
    errors : ndarray of int, shape (trials,)
        The wrong bits in each trial.
    bits : ndarray of int, shape (trials,)
        The bits counted in each trial.
    burst_bits : int
        The most bits that share one draw of the channel or of the noise.
    """

    errors: NDArray[np.int64]
    bits: NDArray[np.int64]
    burst_bits: int

    __repr__ = brief
    _repr_html_ = brief_html


@kernel
def count_differences(sent: Labels, decided: Labels) -> int:
    """How many bits differ between two flat arrays."""
    total = np.uint32(0)
    for i in range(sent.size):
        x = np.uint32(sent[i] ^ decided[i])
        x = np.uint32(x - ((x >> 1) & 0x55))
        x = np.uint32((x & 0x33) + ((x >> 2) & 0x33))
        total = np.uint32(total + ((x + (x >> 4)) & 0x0F))
    return int(total)


@kernel
def _count_rows(sent: Labels, decided: Labels, errors: NDArray[np.int64]) -> None:
    for trial in range(errors.size):
        errors[trial] = count_differences(sent[trial], decided[trial])


def count_errors(
    sent: Labels, decided: Labels, bits_per_symbol: int, bits: int, burst_bits: int
) -> Counts:
    """Count the bit errors of each independent trial, as a `Link` of your own must.

    Parameters
    ----------
    sent, decided : ndarray of uint8, shape (trials, ...)
        The labels that were sent, and the receiver's decisions.
    bits_per_symbol : int
        The bits in a label. Use 1 for arrays of bits.
    bits : int
        How many bits to count, from the start. The last trial may be counted in part.
    burst_bits : int
        The most bits that share one draw of the channel or of the noise.

    Returns
    -------
    Counts

    Examples
    --------
    >>> import link
    >>> counts = link.count_errors([[0, 3], [1, 2]], [[0, 0], [1, 2]], 2, bits=8, burst_bits=2)
    >>> counts.errors.tolist()
    [2, 0]
    """
    sent, decided = (
        np.require(x, np.uint8, ["C", "W"]).reshape(len(x), -1) for x in (sent, decided)
    )
    if sent.shape != decided.shape or not 0 < bits <= sent.size * bits_per_symbol:
        raise InputError(f"cannot count {bits} bits in labels {sent.shape} and {decided.shape}")
    trial_bits = sent.shape[1] * bits_per_symbol
    whole, rest = divmod(bits, trial_bits)
    errors, sizes = np.empty(whole, np.int64), np.full(whole, trial_bits)
    _count_rows(sent, decided, errors)
    if rest:
        wrong = np.unpackbits((sent[whole] ^ decided[whole])[:, None], axis=1)[:, -bits_per_symbol:]
        errors, sizes = np.append(errors, int(wrong.ravel()[:rest].sum())), np.append(sizes, rest)
    return Counts(errors, sizes, burst_bits)


def count_run(sent: Labels, decided: Labels, bits_per_symbol: int, trial_symbols: int) -> Counts:
    """The errors in one run of labels, such as a recording's, cut into trials."""
    bits, pad = sent.size * bits_per_symbol, -sent.size % trial_symbols
    sent, decided = (np.pad(x, (0, pad)).reshape(-1, trial_symbols) for x in (sent, decided))
    return count_errors(sent, decided, bits_per_symbol, bits, trial_symbols * bits_per_symbol)


@dataclass(frozen=True)
class ErrorRate:
    """A measured bit error rate, with what is needed for its confidence interval.

    Adding another `ErrorRate`, or a `Counts`, with ``+`` pools the two. Only sums are kept, so
    memory does not grow with the number of bits.

    Attributes
    ----------
    bits, errors : int
        The bits counted, and the wrong ones.
    trials, failed_trials : int
        The independent trials, and those with at least one error.
    errors_squared, errors_by_bits, bits_squared : int
        The sums of these products over the trials, which give the variance between trials.
    most_errors : int
        The errors in the worst trial.
    burst_bits : int
        The most bits that share one draw of the channel or of the noise.
    """

    bits: int = 0
    errors: int = 0
    trials: int = 0
    failed_trials: int = 0
    errors_squared: int = 0
    errors_by_bits: int = 0
    bits_squared: int = 0
    most_errors: int = 0
    burst_bits: int = 1

    def __add__(self, counts: Counts | ErrorRate) -> ErrorRate:
        other = counts if isinstance(counts, ErrorRate) else self.of(counts)
        sums = {name: value + getattr(other, name) for name, value in vars(self).items()}
        for name in ("most_errors", "burst_bits"):
            sums[name] = max(getattr(self, name), getattr(other, name))
        return ErrorRate(**sums)

    @classmethod
    def of(cls, counts: Counts) -> ErrorRate:
        """Sum the errors of a batch.

        Parameters
        ----------
        counts : Counts
            The errors of each trial.

        Returns
        -------
        ErrorRate
        """
        errors, bits = counts.errors, counts.bits
        sums = [bits.sum(), errors.sum(), errors.size, np.count_nonzero(errors)]
        sums += [errors @ errors, errors @ bits, bits @ bits, errors.max(), counts.burst_bits]
        return cls(*map(int, sums))

    @property
    def ber(self) -> float:
        """The bit error rate, `errors` over `bits`."""
        return self.errors / self.bits

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Give a confidence interval for the rate that allows for bursts of errors.

        Parameters
        ----------
        confidence : float, default 0.95
            The two-sided confidence level.

        Returns
        -------
        low, high : float
            With no error seen, `low` is 0, and `high` is the result to quote.

        Notes
        -----
        This is Clopper and Pearson's interval on an effective number of independent bits, which
        comes from the variance between trials (Korn and Graubard). The upper limit allows for one
        more trial as bad as the worst seen (after Fay and Feuer). Until 20 trials have failed,
        errors are assumed to come in bursts of `burst_bits`.
        """
        if not 0 < confidence < 1:
            raise InputError(f"confidence must be between 0 and 1, got {confidence}")
        tail, ber = (1 - confidence) / 2, self.ber
        burst, unseen = float(min(self.burst_bits, self.bits)), 0.0
        if self.failed_trials >= _TRIALS_FOR_A_VARIANCE and ber < 1 and burst > 1:
            spread = (
                self.errors_squared - 2 * ber * self.errors_by_bits + ber**2 * self.bits_squared
            )
            spread *= (stdtrit(self.failed_trials - 1, tail) / ndtri(tail)) ** 2
            burst = min(burst, max(1, spread / (self.errors * (1 - ber)) / (1 - 1 / self.trials)))
            unseen = max(0, min(self.most_errors, self.burst_bits) / burst - 1)
        wrong, right = self.errors / burst, (self.bits - self.errors) / burst
        low = betaincinv(wrong, right + 1, tail) if wrong else 0
        high = betaincinv(wrong + 1 + unseen, right, 1 - tail) if right else 1
        return float(low), float(high)

    def is_within(self, precision: float, confidence: float = 0.95) -> bool:
        """Say whether the whole confidence interval is close to the rate.

        Parameters
        ----------
        precision : float
            The greatest distance of either limit from the rate, as a share of the rate.
        confidence : float, default 0.95
            The two-sided confidence level.

        Returns
        -------
        bool
        """
        return all(abs(end - self.ber) <= precision * self.ber for end in self.interval(confidence))
