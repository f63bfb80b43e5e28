"""Two users in one symbol: superposition, and successive interference cancellation (SIC)."""

from __future__ import annotations

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from link.errors import InputError
from link.kernels import Labels, Samples, as_samples
from link.waveforms.modems import MODULATIONS, QPSK, Modem


@dataclass(frozen=True)
class Superposition:
    r"""Power-domain NOMA for two users, with successive interference cancellation (SIC).

    .. math:: x = \sqrt{a}\, x_\mathrm{far} + \sqrt{1 - a}\, x_\mathrm{near}

    The sum has unit mean energy. If the far user's share is too small for the constellations, they
    overlap, and errors remain even without noise.

    Parameters
    ----------
    far, near : Modem, default QPSK
        Each user's constellation.
    far_power_share : float, default 0.8
        The far user's share :math:`a` of the power, between 0 and 1.

    Examples
    --------
    >>> import link
    >>> noma = link.Superposition(far_power_share=0.8)
    >>> far, near = noma.decide(noma.map([0, 3], [2, 1]))
    >>> far.tolist(), near.tolist()
    ([0, 3], [2, 1])
    """

    far: Modem = QPSK
    near: Modem = QPSK
    far_power_share: float = 0.8

    def __post_init__(self) -> None:
        if not 0 < self.far_power_share < 1:
            raise InputError(f"far_power_share must be between 0 and 1, got {self.far_power_share}")

    @property
    def amplitudes(self) -> tuple[float, float]:
        """The amplitudes of the far and the near user's symbols."""
        return math.sqrt(self.far_power_share), math.sqrt(1 - self.far_power_share)

    def map(self, far_labels: ArrayLike, near_labels: ArrayLike) -> Samples:
        """Superpose the two users' symbols.

        Parameters
        ----------
        far_labels, near_labels : array_like of int, shape (...)
            Each user's labels, as in `Modem.map`. They broadcast against each other.

        Returns
        -------
        ndarray of complex64, shape (...)
        """
        far, near = self.amplitudes
        return far * self.far.map(far_labels) + near * self.near.map(near_labels)

    def decide_far(self, symbols: ArrayLike) -> Labels:
        """Detect the far user's symbols, treating the near user's as noise.

        Parameters
        ----------
        symbols : array_like, shape (...)
            Equalised symbols.

        Returns
        -------
        ndarray of uint8, shape (...)
            The far user's labels.
        """
        return self.far.decide(as_samples(symbols) * (1 / self.amplitudes[0]))

    def decide(self, symbols: ArrayLike) -> tuple[Labels, Labels]:
        """Detect both users' symbols by SIC.

        The *decision* on the far user's symbol is subtracted, so its errors propagate.

        Parameters
        ----------
        symbols : array_like, shape (...)
            Equalised symbols.

        Returns
        -------
        far_labels, near_labels : ndarray of uint8, shape (...)
        """
        far, near = self.amplitudes
        far_labels = self.decide_far(symbols)
        rest = as_samples(symbols) - far * self.far.map(far_labels)
        return far_labels, self.near.decide(rest * (1 / near))

    def orthogonal_modems(self) -> tuple[Modem, Modem]:
        """Give the modems that carry the same rates when each user has half of the time.

        Returns
        -------
        far, near : Modem
            Each has twice the bits per symbol. More than 8 raises `InputError`.
        """
        by_bits = {bits: name for name, bits in MODULATIONS.items()}
        needed = [2 * modem.bits_per_symbol for modem in (self.far, self.near)]
        if max(needed) not in by_bits:
            raise InputError(f"orthogonal access would need {max(needed)} bits a symbol, above 8")
        return Modem(by_bits[needed[0]]), Modem(by_bits[needed[1]])
