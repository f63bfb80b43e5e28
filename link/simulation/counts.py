"""Bit errors by independent trial, and the error rate's confidence interval."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri, stdtrit

from link.brief import brief
from link.errors import InputError
from link.kernels import Labels, kernel

# With errors in fewer trials than this, their spread says too little about the size of a burst.
_TRIALS_FOR_A_VARIANCE = 20


@dataclass(frozen=True)
class Counts:
    """The errors among the bits of each independent trial.

    No more than `burst_bits` bits share a draw of the channel or of the noise.
    """

    errors: NDArray[np.int64]
    bits: NDArray[np.int64]
    burst_bits: int

    __repr__ = brief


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
    """The errors in the first `bits` bits of labels whose first axis is the trial."""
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
    """Sums over trials, from which the rate and its interval follow. They add, in flat memory."""

    bits: int = 0
    errors: int = 0
    trials: int = 0
    failed_trials: int = 0
    errors_squared: int = 0
    errors_by_bits: int = 0
    bits_squared: int = 0
    most_errors: int = 0
    burst_bits: int = 1

    def __add__(self, counts: "Counts | ErrorRate") -> "ErrorRate":
        other = counts if isinstance(counts, ErrorRate) else self.of(counts)
        sums = {name: value + getattr(other, name) for name, value in vars(self).items()}
        for name in ("most_errors", "burst_bits"):
            sums[name] = max(getattr(self, name), getattr(other, name))
        return ErrorRate(**sums)

    @classmethod
    def of(cls, counts: Counts) -> "ErrorRate":
        errors, bits = counts.errors, counts.bits
        sums = [bits.sum(), errors.sum(), errors.size, np.count_nonzero(errors)]
        sums += [errors @ errors, errors @ bits, bits @ bits, errors.max(), counts.burst_bits]
        return cls(*map(int, sums))

    @property
    def ber(self) -> float:
        return self.errors / self.bits

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Clopper and Pearson's interval, on as many independent bits as the trials are worth.

        That number comes from the spread between trials (Korn and Graubard), and the upper limit
        allows for one more trial as bad as the worst seen (after Fay and Feuer). While few trials
        have failed, errors are assumed to come in the longest bursts that the link allows.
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
        """Whether the whole interval lies within `precision` of the rate, relatively."""
        return all(abs(end - self.ber) <= precision * self.ber for end in self.interval(confidence))
