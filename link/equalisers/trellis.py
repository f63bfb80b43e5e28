"""Sequence detection for any channel with finite memory: Viterbi's search, and BCJR's posteriors.

A branch is the labels of the symbols that one sample depends on, as the digits of one number, the
oldest highest. A state is a branch without its oldest symbol.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_positive
from link.equalisers.filters import Signal, apply_filter, windows
from link.errors import InputError
from link.kernels import Labels, Samples, Singles, as_samples, f32, kernel

MOST_BRANCHES = 2**18
# A block that would need more survivors or likelihoods than these is cut into overlapping parts.
_MOST_SURVIVORS, _MOST_LIKELIHOODS = 2**25, 2**21
_OVERLAP_PER_SYMBOL = 24
_LEAST_LOG_LIKELIHOOD = -80
u32 = np.uint32


def branch_symbols(points: NDArray, length: int) -> NDArray:
    """Each branch's symbols, newest first: shape (len(points) ** length, length)."""
    order = len(points)
    if order**length > MOST_BRANCHES:
        raise InputError(
            f"{length} taps and {order} points make more than {MOST_BRANCHES:,} trellis branches"
        )
    return points[np.arange(order**length)[:, None] // order ** np.arange(length) % order]


def branches_of(labels: NDArray, order: int, length: int) -> NDArray[np.int64]:
    """The branch that ends with each label. Labels before the first count as 0."""
    return windows(labels.astype(np.int64), length, 0) @ order ** np.arange(length)


@kernel
def _viterbi(
    received: Samples, real: Singles, imag: Singles, bits: int, echoes: Samples, labels: Labels
) -> float:
    """Fill `labels` with the best path, its first state included, and return its squared error.

    echoes[label, k] is what a symbol adds k + 1 samples after it has left the branch. Each
    survivor carries its own sum of these.
    """
    order, branches, shift = 1 << bits, real.size, u32(bits)
    states, tail = branches >> bits, echoes.shape[1]
    metric, total = np.zeros(states, f32), np.empty(branches, f32)
    survivors = np.empty((received.size, states), np.uint8)
    owed, later = np.zeros((2, states, tail + 1), np.complex64)
    cost = 0.0
    for n in range(received.size):
        x, y, base = received[n].real, received[n].imag, metric[0]
        cost += base
        if tail:
            for b in range(branches):
                state = u32(b) >> shift
                dx, dy = x - real[b] - owed[state, 0].real, y - imag[b] - owed[state, 0].imag
                total[b] = (metric[state] - base) + (dx * dx + dy * dy)
        else:
            for b in range(branches):
                dx, dy = x - real[b], y - imag[b]
                total[b] = (metric[u32(b) >> shift] - base) + (dx * dx + dy * dy)
        for s in range(states):
            best, choice = total[s], 0
            for oldest in range(1, order):
                rival = total[u32(oldest * states + s)]
                choice = oldest if rival < best else choice
                best = min(best, rival)
            metric[s], survivors[n, s] = best, choice
        if tail:
            for s in range(states):
                oldest = survivors[n, s]
                state = u32(oldest * states + s) >> shift
                for k in range(tail):
                    later[s, k] = owed[state, k + 1] + echoes[oldest, k]
            owed, later = later, owed
    last = 0
    for s in range(states):
        last = s if metric[s] < metric[last] else last
    cost += metric[last]
    memory = labels.size - received.size
    for n in range(received.size - 1, -1, -1):
        branch = survivors[n, last] * states + last
        labels[memory + n], last = branch & (order - 1), branch >> bits
    for n in range(memory - 1, -1, -1):
        labels[n], last = last & (order - 1), last >> bits
    return cost


@kernel
def _forward_backward(likelihoods: Singles, bits: int, posteriors: NDArray[np.float64]) -> None:
    """Add to posteriors[n] the unnormalised probabilities of the newest label at each step."""
    steps, branches = likelihoods.shape
    states, shift = branches >> bits, u32(bits)
    state_mask, label_mask = u32(states - 1), u32((1 << bits) - 1)
    forward, backward, earlier = np.zeros((steps + 1, states)), np.ones(states), np.empty(states)
    for s in range(states):
        forward[0, s] = 1
    for n in range(steps):
        mass = 0.0
        for b in range(branches):
            flow = forward[n, u32(b) >> shift] * likelihoods[n, b]
            forward[n + 1, u32(b) & state_mask] += flow
            mass += flow
        for s in range(states):
            forward[n + 1, s] = forward[n + 1, s] / mass + 1e-140
    for n in range(steps - 1, -1, -1):
        mass = 0.0
        for s in range(states):
            onward, here = 0.0, forward[n, s]
            for b in range(s << bits, (s + 1) << bits):
                flow = likelihoods[n, u32(b)] * backward[u32(b) & state_mask]
                posteriors[n, u32(b) & label_mask] += here * flow
                onward += flow
            earlier[s] = onward
            mass += onward
        for s in range(states):
            backward[s] = earlier[s] / mass + 1e-140


@dataclass(frozen=True)
class Trellis:
    """A channel as the noiseless sample on each branch, in white Gaussian noise.

    Both ends of a block are free. Results cover `length` − 1 symbols before the block as well, so
    result[n + length − 1] belongs to the newest symbol in received[n].
    """

    points: NDArray
    outputs: NDArray
    """By branch, in the order of `branch_symbols`."""
    tail: NDArray = field(default_factory=lambda: np.empty(0, complex))
    """Linear taps after those in a branch. Cancelling them by survivor is not quite optimal."""

    def __post_init__(self) -> None:
        order = len(self.points)
        if not (2 <= order <= 256 and order == 1 << self._bits):
            raise InputError(f"a trellis needs 2, 4, … or 256 points, got {order}")
        if self.length < 1 or len(self.outputs) != order**self.length:
            raise InputError(f"{len(self.outputs)} outputs are not a power of {order}")
        if not np.all(np.isfinite(self.outputs)):
            raise InputError("the channel's outputs must be finite")

    @classmethod
    def linear(cls, points: ArrayLike, taps: ArrayLike, length: int | None = None) -> Self:
        """The trellis of an FIR channel; with `length`, of that many taps, the rest as a tail."""
        points, taps = np.asarray(points), np.asarray(taps)
        head = taps[:length]
        return cls(points, branch_symbols(points, len(head)) @ head, taps[len(head) :])

    @property
    def _bits(self) -> int:
        return len(self.points).bit_length() - 1

    @property
    def length(self) -> int:
        """The symbols in a branch."""
        return (len(self.outputs).bit_length() - 1) // self._bits

    def _parts(self, count: int, most: int) -> Iterator[tuple[slice, slice, slice]]:
        """The samples of each part, which of its results to keep, and where those go."""
        overlap, memory = _OVERLAP_PER_SYMBOL * (self.length + len(self.tail)), self.length - 1
        size = max(most, 4 * overlap)
        for start in range(0, count, size):
            first = max(0, start - overlap)
            begin, end = start and start + memory, min(start + size, count) + memory
            yield (
                slice(first, start + size + overlap),
                slice(begin - first, end - first),
                slice(begin, end),
            )

    def search(self, received: ArrayLike) -> tuple[Labels, float]:
        """The closest sequence and its squared distance, in one piece however long the block."""
        samples = _flat(received)
        labels = np.empty(len(samples) + self.length - 1, np.uint8)
        real, imag = (np.array(part, f32) for part in (self.outputs.real, self.outputs.imag))
        echoes = as_samples(np.outer(self.points, self.tail))
        return labels, _viterbi(samples, real, imag, self._bits, echoes, labels)

    def viterbi(self, received: ArrayLike) -> Labels:
        """The labels of the most likely sequence."""
        samples = _flat(received)
        labels = np.zeros(len(samples) + self.length - 1, np.uint8)
        most = _MOST_SURVIVORS * len(self.points) // len(self.outputs)
        for part, kept, place in self._parts(len(samples), most):
            labels[place] = self.search(samples[part])[0][kept]
        return labels

    def without_tail(self, received: ArrayLike, labels: Labels) -> Signal:
        """`received` less what the tail makes of the sequence that `viterbi` gave."""
        samples = np.asarray(received, complex)
        if not len(self.tail):
            return samples
        return samples - apply_filter(self.points[labels], self.tail, -1)[: len(samples)]

    def posteriors(self, received: ArrayLike, noise_variance: float) -> NDArray[np.float64]:
        """Each label's probability, shape (symbols, len(points)), given the whole block.

        `noise_variance` is E|n|² of circular noise: for real noise, give twice its variance. A
        tail is first cancelled with Viterbi's decisions.
        """
        require_positive(noise_variance=noise_variance)
        samples, memory = _flat(received), self.length - 1
        if len(self.tail):
            samples = _flat(self.without_tail(samples, self.viterbi(samples)))
        outputs = as_samples(self.outputs)
        posteriors = np.ones((len(samples) + memory, len(self.points)))
        for part, kept, place in self._parts(len(samples), _MOST_LIKELIHOODS // len(outputs)):
            # Steps that observe nothing let the first state's symbols be the newest in their turn.
            logs = np.zeros((memory + len(samples[part]), len(outputs)), f32)
            logs[memory:] -= np.square(samples[part].real[:, None] - outputs.real.copy())
            logs[memory:] -= np.square(samples[part].imag[:, None] - outputs.imag.copy())
            logs -= logs.max(axis=1, keepdims=True)
            logs *= f32(1 / noise_variance)
            np.exp(np.maximum(logs, _LEAST_LOG_LIKELIHOOD, out=logs), out=logs)
            found = np.zeros((len(logs), len(self.points)))
            _forward_backward(logs, self._bits, found)
            posteriors[place] = found[kept]
        return posteriors / posteriors.sum(axis=1, keepdims=True)


def _flat(received: ArrayLike) -> Samples:
    samples = as_samples(received)
    if samples.ndim != 1 or not np.isfinite(samples.view(f32)).all():
        raise InputError("received must be a one-dimensional array of finite samples")
    return samples
