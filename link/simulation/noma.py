"""Two users' symbols over one hop, through superposition and SIC or in turns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from link.checks import require_count, require_within
from link.errors import InputError
from link.fading.law import Fading
from link.kernels import Labels, Samples
from link.noise import complex_normal, noise_variance_at
from link.relay.outage import USERS
from link.simulation.counts import Counts, count_errors
from link.simulation.flat import FlatLink
from link.simulation.monte_carlo import BATCH_GAINS, ONLY_USER, whole_trials
from link.simulation.theory import Floats, average_over_fading, axis_errors, has_density
from link.units import from_db, to_db
from link.waveforms.modems import Modem
from link.waveforms.noma import Superposition

_TRIAL_SYMBOLS = 256
Powers = NDArray[np.floating]


def noma_ber(superposition: Superposition, user: str, snr: ArrayLike) -> Floats:
    """Give a NOMA user's exact bit error rate in AWGN, with SIC error propagation.

    Parameters
    ----------
    superposition : Superposition
        The two constellations and their powers. Neither may be 8PSK.
    user : {"far", "near"}
        The far user treats the other as noise. The near user first cancels the far user's symbol.
    snr : array_like, shape (...)
        Es/N0 of the whole superposed symbol at that user, as a ratio.

    Returns
    -------
    ndarray, shape (...)
    """
    far, near = superposition.far, superposition.near
    if far.axes is None or near.axes is None:
        raise InputError("no exact error rate is known for NOMA with 8PSK")
    index, (strong, weak) = ["far", "near"].index(user), superposition.amplitudes
    real, imag = (
        axis_errors(strong * far.axes[i], weak * near.axes[i], index, snr) for i in (0, 1)
    )
    return (real + imag) / (far, near)[index].bits_per_symbol


def best_power(fading: Fading | None, paths: int, blocks: int, rng: np.random.Generator) -> Powers:
    """In each block, the power gain of the best of `paths`."""
    if fading is None:
        return np.ones(blocks, np.float32)
    return np.abs(fading.draw((paths, blocks), rng)).max(axis=0) ** 2


def equalised(symbols: Samples, snr: Powers, rng: np.random.Generator) -> Samples:
    """Symbols (blocks, n) as y / h, at each block's `snr`. The noise hides h's phase."""
    deviation = (1 / np.sqrt(np.maximum(snr, 1e-30))).astype(np.float32)
    return symbols + deviation[:, None] * complex_normal(symbols.shape, rng)


@dataclass(frozen=True)
class Traffic:
    """Both users' bits, in blocks that each see one gain."""

    superposition: Superposition
    block_symbols: int

    @property
    def _modems(self) -> tuple[Modem, Modem]:
        return self.superposition.far, self.superposition.near

    @property
    def _trial_symbols(self) -> int:
        return whole_trials(self.block_symbols, _TRIAL_SYMBOLS)

    @property
    def _fewest_bits(self) -> int:
        return min(modem.bits_per_symbol for modem in self._modems)

    @property
    def batch_bits(self) -> int:
        return whole_trials(self._trial_symbols, BATCH_GAINS) * self._fewest_bits

    def draw(self, bits: int, rng: np.random.Generator) -> list[Labels]:
        symbols = whole_trials(self._trial_symbols * self._fewest_bits, bits) // self._fewest_bits
        shape = (symbols // self.block_symbols, self.block_symbols)
        return [modem.random_labels(shape, rng) for modem in self._modems]

    def deliver(
        self, labels: list[Labels], snrs: Sequence[Powers], rng: np.random.Generator
    ) -> list[Labels]:
        """What the far and the near user make of their own labels."""
        symbols = self.superposition.map(*labels)
        far, near = (equalised(symbols, snr, rng) for snr in snrs)
        return [self.superposition.decide_far(far), self.superposition.decide(near)[1]]

    def count(self, sent: list[Labels], decided: list[Labels], bits: int) -> dict[str, Counts]:
        counts: dict[str, Counts] = {}
        for user, modem, *pair in zip(USERS, self._modems, sent, decided, strict=True):
            ours, theirs = (labels.reshape(-1, self._trial_symbols) for labels in pair)
            width = modem.bits_per_symbol
            counts[user] = count_errors(ours, theirs, width, bits, width * self.block_symbols)
        return counts


@dataclass(frozen=True, kw_only=True)
class NomaLink:
    """An uncoded downlink to a "far" and a "near" user, by NOMA with SIC and perfect CSI.

    Parameters
    ----------
    superposition : Superposition
        The two constellations and their powers.
    ebn0_db : float
        The mean energy of a whole symbol at one antenna of the far user, divided by both users'
        bits and by the noise density.
    near_gain_db : float, default 10
        How much more power the near user receives.
    fading : Fading, optional
        The law of each gain. By default there is no fading.
    rx_antennas : int, default 1
        Each user selects the best of this many antennas, up to 8.
    block_symbols : int, default 1
        The coherence time of block fading, in symbols.
    orthogonal : bool, default False
        Use time division at the same power and rates instead. Each user then has half of the time,
        and twice the bits in a symbol.
    """

    superposition: Superposition
    ebn0_db: float
    near_gain_db: float = 10.0
    fading: Fading | None = None
    rx_antennas: int = 1
    block_symbols: int = 1
    orthogonal: bool = False

    def __post_init__(self) -> None:
        require_within(-100, 100, ebn0_db=self.ebn0_db, near_gain_db=self.near_gain_db)
        require_count(8, rx_antennas=self.rx_antennas)
        require_count(2**16, block_symbols=self.block_symbols)
        if self.orthogonal:
            self.superposition.orthogonal_modems()

    @property
    def snrs(self) -> tuple[float, float]:
        """The mean SNR of a whole symbol at the far and the near user, as ratios."""
        bits = self.superposition.far.bits_per_symbol + self.superposition.near.bits_per_symbol
        far = 1 / noise_variance_at(self.ebn0_db, bits)
        return far, far * float(from_db(self.near_gain_db))

    @property
    def _traffic(self) -> Traffic:
        return Traffic(self.superposition, self.block_symbols)

    @property
    def batch_bits(self) -> int:
        """The bits for each user in a batch that is efficient to run and small in memory."""
        return self._traffic.batch_bits

    def _turns(self) -> dict[str, FlatLink]:
        return {
            user: FlatLink(
                modem=modem,
                ebn0_db=float(to_db(snr / modem.bits_per_symbol)),
                fading=self.fading,
                rx_antennas=self.rx_antennas,
                detector="selection",
                block_symbols=self.block_symbols,
            )
            for user, modem, snr in zip(
                USERS, self.superposition.orthogonal_modems(), self.snrs, strict=True
            )
        }

    def run(self, bits: int, rng: np.random.Generator) -> dict[str, Counts]:
        """Send random data, and count the errors. `simulate` calls this for each batch.

        Parameters
        ----------
        bits : int
            The exact number of bits to count for each user.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        dict of str to Counts
            Each user's errors, by independent trial.
        """
        if self.orthogonal:
            return {user: turn.run(bits, rng)[ONLY_USER] for user, turn in self._turns().items()}
        sent = self._traffic.draw(bits, rng)
        snrs = [s * best_power(self.fading, self.rx_antennas, len(sent[0]), rng) for s in self.snrs]
        return self._traffic.count(sent, self._traffic.deliver(sent, snrs, rng), bits)

    def theory(self) -> dict[str, float]:
        """Give each user's exact bit error rate.

        Returns
        -------
        dict of str to float
            By "far" and "near". It is empty with 8PSK, or a law that can only be sampled.
        """
        if self.orthogonal:
            return {user: turn.theory()[ONLY_USER] for user, turn in self._turns().items()}
        axes = self.superposition.far.axes, self.superposition.near.axes
        if any(own is None for own in axes) or not has_density(self.fading):
            return {}
        return {
            user: average_over_fading(
                partial(noma_ber, self.superposition, user),
                snr,
                self.fading,
                best_of=self.rx_antennas,
            )
            for user, snr in zip(USERS, self.snrs, strict=True)
        }


@dataclass(frozen=True)
class AccessComparison:
    """A NOMA link beside orthogonal access at the same power and rates.

    Its users are "far", "near", "far-orthogonal" and "near-orthogonal".

    Parameters
    ----------
    link : NomaLink
        The link to run in both ways.
    """

    link: NomaLink

    @property
    def batch_bits(self) -> int:
        """The bits for each user in a batch that is efficient to run and small in memory."""
        return self.link.batch_bits

    def _links(self) -> dict[str, NomaLink]:
        return {end: replace(self.link, orthogonal=bool(end)) for end in ("", "-orthogonal")}

    def run(self, bits: int, rng: np.random.Generator) -> dict[str, Counts]:
        """Send random data, and count the errors. `simulate` calls this for each batch.

        Parameters
        ----------
        bits : int
            The exact number of bits to count for each user.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        dict of str to Counts
            Each user's errors, by independent trial.
        """
        links = self._links().items()
        return {user + end: x for end, link in links for user, x in link.run(bits, rng).items()}

    def theory(self) -> dict[str, float]:
        """Give the exact bit error rates that `NomaLink.theory` knows.

        Returns
        -------
        dict of str to float
        """
        links = self._links().items()
        return {user + end: x for end, link in links for user, x in link.theory().items()}
