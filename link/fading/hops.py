"""One hop: its line-of-sight states, its shadowing and fading, and how well its channel is known.

Every antenna pair of a hop shares the block's state and its one shadowing draw, since obstacles are
far larger than an array. Only the fast fading is independent between antennas, so selection helps
against that alone. Different hops are independent in everything.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from link.errors import InputError
from link.fading.law import Fading
from link.fading.power import Array, GainLaw, MixedLaw
from link.fading.rician import Rician
from link.fading.slow import Mixture, SlowFading, State, settle_fast_law, states_of

ErrorVariance = float | Callable[[Array], Array]
"""The variance of a channel estimate's error over the channel's mean power, from 0 to 1.

A function takes the linear SNR at one antenna: after path loss and shadowing, before fast fading.
"""


@dataclass(frozen=True, kw_only=True)
class Hop:
    """A hop's fading, its receiver's antennas, and the quality of its CSI.

    The antennas share each block's state and shadowing. Their fast fading is independent.

    Parameters
    ----------
    antennas : int
        The number of antennas from which the receiver selects.
    rician_k : float
        The linear K-factor. 0 is Rayleigh fading.
    fading : Fading, optional
        Any law, in place of `rician_k`.
    states : tuple of State
        The states of which each block is in one, in place of `rician_k` and `fading`.
    error_variance : float or callable
        The variance of the channel estimate's error over the channel's mean power, from 0 for
        perfect CSI to under 1. A function, such as that of `pilot_error`, takes the linear SNR at
        one antenna, after path loss and shadowing and before fast fading.
    """

    antennas: int
    rician_k: float = 0.0
    fading: Fading | None = None
    states: tuple[State, ...] = ()
    error_variance: ErrorVariance = 0.0

    def __post_init__(self) -> None:
        if not self.antennas >= 1:
            raise InputError(f"antennas must be at least 1, got {self.antennas}")
        settle_fast_law(self)
        if isinstance(self.fading, SlowFading):
            object.__setattr__(self, "states", self.states or self.fading.states)
            object.__setattr__(self, "fading", None)
        if self.states:
            Mixture(self.states)
        if not callable(self.error_variance) and not 0 <= self.error_variance < 1:
            raise InputError(f"error_variance must be from 0 to under 1, got {self.error_variance}")

    @property
    def has_perfect_csi(self) -> bool:
        """Whether the receiver knows the channel exactly."""
        return not callable(self.error_variance) and self.error_variance == 0

    @property
    def law(self) -> Fading:
        """The hop's fading, slow and fast."""
        return Mixture(self.states) if self.states else self.fading or Rician(self.rician_k)

    @property
    def every_state(self) -> tuple[State, ...]:
        """`states`, or the one state of a hop that has only fast fading."""
        return states_of(self.law)

    def error_at(self, snr: Array) -> Array:
        """Return the variance of the channel estimate's error, with the shape of `snr`.

        Parameters
        ----------
        snr : ndarray
            Linear mean SNRs at one antenna.

        Returns
        -------
        ndarray
        """
        error = self.error_variance(snr) if callable(self.error_variance) else self.error_variance
        if not np.all((np.asarray(error) >= 0) & (np.asarray(error) <= 1)):
            raise InputError("the estimator gave an error variance that is not from 0 to 1")
        return np.broadcast_to(np.minimum(error, 1 - 1e-12), np.shape(snr))

    def gain(self, transmit_antennas: int = 1) -> GainLaw | MixedLaw:
        """Return the distribution of the power gain after antenna selection.

        Parameters
        ----------
        transmit_antennas : int
            The number of antennas from which the sender selects too.

        Returns
        -------
        GainLaw or MixedLaw
        """
        return self.law.power(best_of=self.antennas * transmit_antennas)

    def total_gain(self) -> GainLaw | MixedLaw:
        """Return the distribution of the sum of the antennas' power gains."""
        return self.law.power(summed=self.antennas)


@dataclass(frozen=True, kw_only=True)
class UserHop(Hop):
    """The hop from a relay to a user, with the SINR that the user's message needs.

    Parameters
    ----------
    antennas, rician_k, fading, states, error_variance
        As for `Hop`.
    path_loss_db : float
        The loss in dB in the hop's best state, antenna gains included.
    sinr_threshold : float
        The linear SINR needed by a message that has all of the relay's data time.
    """

    path_loss_db: float
    sinr_threshold: float
