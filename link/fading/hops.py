"""One hop: its line-of-sight states, its shadowing and fading, and how well its channel is known.

Every antenna pair of a hop shares the block's state and its one shadowing draw, since obstacles are
far larger than an array. Only the fast fading is independent between antennas, so selection helps
against that alone. Different hops are independent in everything.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from link.errors import InputError
from link.fading.power import Array, GainLaw, MixedLaw, rician_gain, summed_gain

MAX_SHADOWING_DB = 20.0
NEPERS_PER_DB = math.log(10) / 10

ErrorVariance = float | Callable[[Array], Array]
"""The variance of a channel estimate's error over the channel's mean power, from 0 to 1.

A function takes the linear SNR at one antenna: after path loss and shadowing, before fast fading.
"""


@dataclass(frozen=True, kw_only=True)
class State:
    """With `probability`, a hop loses `extra_loss_db` more, give or take normal shadowing."""

    probability: float = 1.0
    extra_loss_db: float = 0.0
    shadowing_db: float = 0.0
    """The standard deviation."""
    rician_k: float

    def __post_init__(self) -> None:
        if not 0 < self.probability <= 1:
            raise InputError(f"probability must be above 0 and at most 1, got {self.probability}")
        if not 0 <= self.shadowing_db <= MAX_SHADOWING_DB:
            raise InputError(
                f"shadowing_db must be from 0 to {MAX_SHADOWING_DB:g}, got {self.shadowing_db}"
            )

    @property
    def median_gain(self) -> float:
        return 10 ** (-self.extra_loss_db / 10)


@functools.lru_cache(maxsize=256)
def _shadowed_gain(k: float, count: int, shadowing_db: float) -> GainLaw:
    return rician_gain(k).best_of(count).shadowed(NEPERS_PER_DB * shadowing_db)


@functools.lru_cache(maxsize=64)
def _shadowed_sum(k: float, count: int, shadowing_db: float) -> GainLaw:
    return summed_gain(k, count).shadowed(NEPERS_PER_DB * shadowing_db)


@dataclass(frozen=True, kw_only=True)
class Hop:
    """A channel's fading, and how many antennas its receiver selects from."""

    antennas: int
    rician_k: float
    """Linear; 0 is Rayleigh."""
    states: tuple[State, ...] = ()
    """If given, they replace `rician_k`, and each block is in one of them."""
    error_variance: ErrorVariance = 0.0

    def __post_init__(self) -> None:
        if not self.antennas >= 1:
            raise InputError(f"antennas must be at least 1, got {self.antennas}")
        if self.states and abs(sum(state.probability for state in self.states) - 1) > 1e-9:
            raise InputError("the probabilities of a hop's states must add up to 1")
        if not callable(self.error_variance) and not 0 <= self.error_variance < 1:
            raise InputError(f"error_variance must be from 0 to under 1, got {self.error_variance}")

    @property
    def is_known(self) -> bool:
        """Whether the receiver knows the channel exactly."""
        return not callable(self.error_variance) and self.error_variance == 0

    @property
    def every_state(self) -> tuple[State, ...]:
        """`states`, or the one state of a hop that has only fast fading."""
        return self.states or (State(rician_k=self.rician_k),)

    def error_at(self, snr: Array) -> Array:
        """The variance of the estimate's error at each mean SNR."""
        error = self.error_variance(snr) if callable(self.error_variance) else self.error_variance
        if not np.all((np.asarray(error) >= 0) & (np.asarray(error) <= 1)):
            raise InputError("the estimator gave an error variance that is not from 0 to 1")
        return np.broadcast_to(np.minimum(error, 1 - 1e-12), np.shape(snr))

    def gain(self, transmit_antennas: int = 1) -> GainLaw | MixedLaw:
        """The law of the best gain, where the sender too selects from `transmit_antennas`."""
        count = self.antennas * transmit_antennas
        if not self.states:
            return rician_gain(self.rician_k).best_of(count)
        return MixedLaw(
            tuple(
                (s.probability, s.median_gain, _shadowed_gain(s.rician_k, count, s.shadowing_db))
                for s in self.states
            )
        )

    def total_gain(self) -> MixedLaw:
        """The law of the sum of the antennas' gains."""
        return MixedLaw(
            tuple(
                (
                    s.probability,
                    s.median_gain,
                    _shadowed_sum(s.rician_k, self.antennas, s.shadowing_db),
                )
                for s in self.every_state
            )
        )


@dataclass(frozen=True, kw_only=True)
class UserHop(Hop):
    """The channel from the relay to a user, and what that user's message needs."""

    path_loss_db: float
    sinr_threshold: float
    """Linear, for a message that has all of the relay's data time."""
