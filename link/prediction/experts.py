"""A bank of predictors that are told nothing, with a running score for each.

Four long Wiener predictors are redesigned now and then from the spectrum of the samples so far.
Ten fixed Kalman filters, the latest sample and zero cover the start, sudden changes and long gaps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from link.kernels import Singles, kernel
from link.prediction import spectra
from link.prediction.autoregressive import Autoregression
from link.prediction.recursive import KalmanBank
from link.prediction.streams import Gains, Reals

_WINDOWS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 320, 384, 448, 512, 640, 768, 1024, 1536, 2048)
_LONGEST_WINDOW = _WINDOWS[-1]
# How each finds the correlation, its taps, and the most samples that it looks at.
_DESIGNS = {
    "scatter": (spectra.scatter, 128, _LONGEST_WINDOW),
    "scatter and ray": (spectra.scatter_and_ray, 128, _LONGEST_WINDOW),
    "any shape": (spectra.any_shape, 64, _LONGEST_WINDOW),
    "recent scatter and ray": (spectra.scatter_and_ray, 32, 256),
}
_KALMANS = [(doppler, noise) for doppler in (5e-4, 2e-3, 8e-3, 0.03, 0.1) for noise in (2, 0.02)]
NAMES = (*_DESIGNS, *(f"Kalman {d:g}, {n:g}" for d, n in _KALMANS), "latest", "zero")
MEMORIES = (8, 64, 512)
"""The observed samples over which the scores fade."""
STRIDE = 4
"""Steps from one reading of the scores to the next."""
FEATURES = len(MEMORIES) * len(NAMES) + 4
_LONGEST_WAIT = 256


class Opinions(NamedTuple):
    """What the bank makes of a run of samples."""

    predictions: Gains
    """Shape (links, steps, experts)."""
    features: Singles
    """Shape (links, readings, FEATURES), read after the steps 0, STRIDE, 2·STRIDE…

    First, for each memory and expert, how far its log-likelihood is behind the best. Then the share
    of samples seen lately and for long, the age of the link, and how predictable its samples are.
    None depends on the gains' scale or phase.
    """


@kernel
def _normalise(observed: Gains, scales: Reals) -> Gains:
    """Each link over the size of its first sample that is not zero."""
    out = observed.copy()
    for link in range(out.shape[0]):
        for t in range(out.shape[1]):
            if scales[link] == 0 and abs(out[link, t]) > 1e-300:
                scales[link] = abs(out[link, t])
            if scales[link] > 0:
                out[link, t] *= 1 / scales[link]
    return out


@kernel
def _score(
    observed: Gains, now: int, predictions: Gains, last: Gains, sums: Reals, features: Singles
) -> None:
    """Add the last two experts, and keep sums (links, memories, experts + 2) of squared errors.

    The two other sums are of the samples seen: one fades by sample, and one by step.
    """
    experts = predictions.shape[2]
    errors = np.ones(experts + 1)
    for link in range(observed.shape[0]):
        reading = 0
        for t in range(observed.shape[1]):
            sample = observed[link, t]
            seen = not np.isnan(sample)
            for k in range(experts):
                miss = sample - last[link, k]
                errors[k] = miss.real**2 + miss.imag**2 + 1e-200
            for m in range(len(MEMORIES)):
                keep = 1 - 1 / MEMORIES[m]
                sums[link, m, experts + 1] = keep * sums[link, m, experts + 1] + seen
                for k in range(experts + 1 if seen else 0):
                    sums[link, m, k] = keep * sums[link, m, k] + errors[k]
            predictions[link, t, experts - 2] = sample if seen else last[link, experts - 2]
            for k in range(experts):
                last[link, k] = predictions[link, t, k]
            if (now + t) % STRIDE:
                continue
            row, best = features[link, reading], 0.0
            reading += 1
            for m in range(len(MEMORIES)):
                own, best = sums[link, m], np.inf
                for k in range(experts):
                    best = min(best, own[k] + 1e-200)
                for k in range(experts):
                    row[m * experts + k] = own[experts] * np.log((own[k] + 1e-200) / best)
            own = sums[link, len(MEMORIES) - 1]
            row[-4] = sums[link, 0, experts + 1] / MEMORIES[0]
            row[-3] = sums[link, 1, experts + 1] / MEMORIES[1]
            row[-2] = np.log1p(own[experts]) / 6
            row[-1] = min(np.log((own[experts - 1] + 1e-200) / best) / 5, 2.0)


class Experts:
    """The bank, for some links. Its cost and memory for each step do not grow with time."""

    def __init__(self, links: int) -> None:
        self.now = 0
        self._next_design = _WINDOWS[0]
        self._wieners = [Autoregression(links, *sizes) for _, *sizes in _DESIGNS.values()]
        self._kalmans = KalmanBank(links, *np.transpose(_KALMANS))
        self._seen = np.zeros((links, _LONGEST_WINDOW), bool)
        self._scales = np.zeros(links)
        self._last = np.zeros((links, len(NAMES)), complex)
        self._sums = np.zeros((links, len(MEMORIES), len(NAMES) + 2))

    def _design(self) -> None:
        for (estimate, taps, most), wiener in zip(_DESIGNS.values(), self._wieners, strict=True):
            n = max(size for size in _WINDOWS if size <= min(most, self.now))
            seen = self._seen[:, np.arange(self.now - n, self.now) % _LONGEST_WINDOW]
            share = seen.mean(axis=1)
            correlation = estimate(wiener.recent(n), np.maximum(share, 1 / n), min(taps, n - 1))
            # A window that is nearly all guesses would teach nothing.
            wiener.design(correlation * (share * n >= 4)[:, None])
        self._next_design += min(2 ** (self.now.bit_length() - 3), _LONGEST_WAIT)

    def _run(self, observed: Gains) -> Opinions:
        links, steps = observed.shape
        start = self.now % _LONGEST_WINDOW
        self._seen[:, start : start + steps] = observed == observed
        scaled = _normalise(observed, self._scales)
        predictions = np.zeros((links, steps, len(NAMES)), complex)
        for k, wiener in enumerate(self._wieners):
            predictions[:, :, k] = wiener.advance(scaled)
        predictions[:, :, len(_DESIGNS) : -2] = self._kalmans.advance(scaled)
        readings = len(range(-self.now % STRIDE, steps, STRIDE))
        features = np.empty((links, readings, FEATURES), np.float32)
        _score(scaled, self.now, predictions, self._last, self._sums, features)
        predictions *= self._scales[:, None, None]
        self.now += steps
        if self.now == self._next_design:
            self._design()
        return Opinions(predictions, features)

    def advance(self, observed: Gains) -> Iterator[Opinions]:
        """Opinions on the next samples (links, steps), in consecutive pieces."""
        while observed.shape[1]:
            steps = self._next_design - self.now
            yield self._run(np.ascontiguousarray(observed[:, :steps]))
            observed = observed[:, steps:]


def consult(observed: Gains) -> Opinions:
    """A new bank's opinions on whole traces."""
    pieces = zip(*Experts(len(observed)).advance(observed), strict=True)
    return Opinions(*(np.concatenate(parts, axis=1) for parts in pieces))
