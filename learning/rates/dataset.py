"""Channels labelled by decoding, and how well a choice of rates does on them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.codes.dvbs2 import Dvbs2Code
from link.errors import InputError
from link.spatial.modem import SpatialModem
from link.spatial.thresholds import FRAMES, decoding_threshold_db

Array = NDArray[np.float64]
RATE_NAMES = ("1/4", "1/3", "2/5", "1/2", "3/5", "2/3", "3/4", "5/6", "9/10")
RATES = np.array([0, *(float(Fraction(name)) for name in RATE_NAMES)])
"""By class. Class 0 is silence."""
SNR_GRID_DB = np.linspace(-5, 15, 41)


def nearest_class(rates: ArrayLike) -> NDArray[np.intp]:
    """The class whose rate is nearest to each value."""
    return np.searchsorted((RATES[1:] + RATES[:-1]) / 2, np.asarray(rates))


def highest_rate(works: NDArray[np.bool_]) -> Array:
    """The highest of the nine rates on the last axis that works, or 0."""
    return np.max(works * RATES[1:], axis=-1)


@dataclass(frozen=True)
class LabelledChannels:
    """Matrices `h` (n, rx, tx), and the SNR that each of the nine rates needs on them, (n, 9)."""

    h: NDArray[np.complexfloating]
    modem: SpatialModem
    thresholds_db: Array

    def __post_init__(self) -> None:
        if self.h.ndim != 3 or self.thresholds_db.shape != (len(self.h), len(RATE_NAMES)):
            shapes = f"{self.h.shape} and {self.thresholds_db.shape}"
            raise InputError(f"h must be (n, rx, tx) and thresholds_db (n, 9), got {shapes}")

    def __len__(self) -> int:
        return len(self.h)

    def __getitem__(self, matrices: slice | NDArray[np.intp]) -> Self:
        return replace(self, h=self.h[matrices], thresholds_db=self.thresholds_db[matrices])

    def split(self) -> tuple[Self, Self, Self]:
        """70 % of the matrices to train on, 15 % to validate and 15 % to test."""
        first, second = round(0.7 * len(self)), round(0.85 * len(self))
        return self[:first], self[first:second], self[second:]

    def best_rates(self, snr_db: Array = SNR_GRID_DB) -> Array:
        """What a genie sends, shape (n, SNRs)."""
        return highest_rate(self.thresholds_db[:, None] <= snr_db[:, None])

    def delivered(self, rates: ArrayLike, snr_db: Array = SNR_GRID_DB) -> Array:
        """`rates` (n, SNRs), but 0 where the SNR is under that rate's threshold."""
        rates = np.broadcast_to(rates, (len(self), len(snr_db)))
        needed_db = np.take_along_axis(self.thresholds_db, nearest_class(rates) - 1, axis=1)
        return np.where(needed_db <= snr_db, rates, 0.0)

    def score(self, rates: ArrayLike) -> dict[str, float]:
        """Shares, for `rates` chosen at each matrix and each SNR of `SNR_GRID_DB`.

        `mean_accuracy` is the mean over the classes but silence and 9/10, and `throughput` is
        relative to the genie's.
        """
        best, delivered = self.best_rates(), self.delivered(rates)
        rates = np.broadcast_to(rates, best.shape)
        inner = [np.mean(rates[best == rate] == rate) for rate in RATES[1:-1] if rate in best]
        return {
            "accuracy": float(np.mean(rates == best)),
            "mean_accuracy": float(np.mean(inner)),
            "outage": float(np.mean(delivered < rates)),
            "underselection": float(np.mean(rates < best)),
            "throughput": float(delivered.sum() / best.sum()),
        }


def label_channels(
    h: ArrayLike,
    modem: SpatialModem,
    rng: np.random.Generator,
    *,
    frames: int = FRAMES,
    map: Callable[[Callable[[int], list[float]], range], Iterable[list[float]]] = map,
) -> LabelledChannels:
    """Find each rate's threshold on each matrix by decoding. `map` may spread them over workers."""
    matrices, codes = np.asarray(h), [Dvbs2Code(name) for name in RATE_NAMES]
    streams = rng.spawn(len(matrices))

    def label(index: int) -> list[float]:
        matrix, own = matrices[index], streams[index]
        return [decoding_threshold_db(matrix, code, modem, own, frames=frames) for code in codes]

    thresholds_db = np.array(list(map(label, range(len(matrices)))))
    return LabelledChannels(matrices, modem, thresholds_db.reshape(-1, len(codes)))
