"""The code rate, constellation and antennas that a spatial-modulation channel can carry."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from learning.rates.dataset import RATES, SNR_GRID_DB, Array, LabelledChannels, highest_rate
from learning.rates.rule import FEWEST_CHANNELS, DecodingRule
from learning.storage import load_model, save_model
from link.brief import brief, brief_html
from link.errors import InputError
from link.spatial.information import check_channels
from link.spatial.modem import ANTENNA_COUNTS, SpatialModem
from link.waveforms.modems import Modem

PRETRAINED = Path(__file__).with_name("selector.safetensors")
DEFAULT_OUTAGE, LEAST_OUTAGE = 0.002, 1e-4
CONSTELLATIONS = ("qpsk", "8psk", "16qam", "64qam")
_KIND = "rate selector"
PAPER_MODEM = SpatialModem(Modem("qpsk"), 2)
_MARGINS_DB = np.arange(0, 3, 0.005)
_SPAN_DB = len(SNR_GRID_DB) * (SNR_GRID_DB[1] - SNR_GRID_DB[0])
# Choosing the mode too puts about this many times more thresholds on a channel's way up in SNR.
_THRESHOLDS_WITH_MODES = 3


class Mode(NamedTuple):
    """The transmission mode that `RateSelector.select_mode` chooses for each channel.

    Where nothing can be sent, the rate is 0, no antenna is active, and the name is empty.

    Attributes
    ----------
    rate : ndarray, shape (...)
        The nominal code rate.
    modulation : ndarray of str, shape (...)
        The constellation's name.
    active : ndarray of bool, shape (..., tx)
        The transmit antennas in use, which are indexed in order.
    efficiency_bps_hz : ndarray, shape (...)
        The rate times the bits in a channel use.
    """

    rate: Array
    modulation: NDArray[np.str_]
    active: NDArray[np.bool_]
    efficiency_bps_hz: Array


def candidate_modes(
    antennas: int, modulations: Sequence[str] = CONSTELLATIONS
) -> Iterator[tuple[list[int], SpatialModem]]:
    """Each set of 1, 2, 4 or 8 of the antennas, with each constellation."""
    for count, name in itertools.product(ANTENNA_COUNTS, modulations):
        for active in itertools.combinations(range(antennas), count):
            yield list(active), SpatialModem(Modem(name), count)


def _outage_bound(rule: DecodingRule, channels: Sequence[LabelledChannels]) -> Array:
    """By margin, the outage that as many new channels stay under, 39 times in 40."""
    if sum(map(len, channels)) < FEWEST_CHANNELS:
        raise InputError(f"calibration needs at least {FEWEST_CHANNELS} channels")
    needed_db = np.concatenate([part.thresholds_db for part in channels])
    guessed_db = np.concatenate([rule.thresholds_db(part.h, part.modem) for part in channels])
    short_db = np.subtract(
        needed_db, guessed_db, where=np.isfinite(guessed_db), out=np.zeros(needed_db.shape)
    )
    shares = np.minimum((short_db[..., None] - _MARGINS_DB).clip(0).sum(axis=1) / _SPAN_DB, 1)
    # The spread between channels, here and among the new ones, and that of counting on a grid.
    variance = 2 * (shares.var(axis=0) + shares.mean(axis=0) / len(SNR_GRID_DB)) / len(shares)
    return shares.mean(axis=0) + 1.96 * np.sqrt(variance)


@dataclass(frozen=True)
class RateSelector:
    r"""Link adaptation for spatial modulation: the highest DVB-S2 rate that a channel carries.

    The channel is :math:`y = \sqrt{\gamma} H x + w`, with symbols and noise of unit variance and
    perfect CSI. The selector chooses among the rates 1/4, 1/3, 2/5, 1/2, 3/5, 2/3, 3/4, 5/6 and
    9/10 with normal frames, or silence, for a bit error rate of 1e-4. Get one from `pretrained`,
    `fit` or `load`. It needs no torch.

    Parameters
    ----------
    rule : DecodingRule
        The fitted mutual information that each code needs.
    outage_bounds : ndarray, shape (2, margins)
        The calibrated outage against the SNR margin: one row for QPSK from two antennas, and one
        for every other modem.
    outage : float or None, default 0.002
        The share of choices that may miss the target, from 1e-4 up. None keeps no margin.

    Notes
    -----
    Behind a random interleaver, a decoder sees only the distribution of its LLRs. The selector
    computes three moments of the information in them. The first is the bitwise mutual information,
    and a fitted linear function of all three says how much of it each code needs. One model
    therefore serves every number of antennas and every constellation.

    The margin is the least at which a new set of channels, as large as the calibration set, stays
    under `outage` 39 times in 40. Outage is a mean over SNRs spread from -5 to 15 dB, and is higher
    just above a threshold. QPSK from two antennas has its own calibration, and all other modems
    share one, from 30 channels.

    The calibration is on Rayleigh channels. Where two antennas cannot be told apart, as with equal
    columns or a dead antenna, QPSK at rate 3/5 needed about 0.5 dB more than `thresholds_db` says,
    in a test of 10 frames.

    ``python scripts/train_rate_selector.py`` retrains the shipped weights, on 400 channels with
    QPSK from two antennas and 60 with the other modems.

    References
    ----------
    - A. Tato and C. Mosquera, "Deep Learning Assisted Rate Adaptation in Spatial Modulation Links",
      ISWCS 2019, which sets the problem.

    Examples
    --------
    >>> import numpy as np
    >>> import learning
    >>> learning.RateSelector.pretrained().select([np.eye(2)] * 3, [-10, 5, 20]).tolist()
    [0.0, 0.6, 0.9]
    """

    rule: DecodingRule
    outage_bounds: Array
    outage: float | None = DEFAULT_OUTAGE

    __repr__ = brief
    _repr_html_ = brief_html

    def __post_init__(self) -> None:
        if self.outage is not None and not LEAST_OUTAGE <= self.outage < 1:
            raise InputError(
                f"outage must be a share from {LEAST_OUTAGE:g} to below 1, or None for no margin, "
                f"got {self.outage}"
            )

    @classmethod
    def pretrained(cls, outage: float | None = DEFAULT_OUTAGE) -> Self:
        """Give the selector that ships with the package.

        Parameters
        ----------
        outage : float or None, default 0.002
            The share of choices that may miss the target, from 1e-4 up. None keeps no margin.

        Returns
        -------
        RateSelector
        """
        return cls.load(PRETRAINED).with_outage(outage)

    @classmethod
    def fit(
        cls,
        training: Sequence[LabelledChannels],
        calibration: Sequence[LabelledChannels],
        *,
        spread: bool = True,
    ) -> Self:
        """Fit and calibrate a new selector on channels that were labelled by decoding.

        Parameters
        ----------
        training, calibration : sequence of LabelledChannels
            Two disjoint sets, from `learning.rates.dataset.label_channels`. The first fits the
            rule, and the second sets the margin.
        spread : bool, default True
            Use the higher moments too. If false, the rule is the classical one: a threshold on
            mutual information for each rate.

        Returns
        -------
        RateSelector
        """
        rule = DecodingRule.fit(training, spread=spread)
        paper = [part for part in calibration if part.modem == PAPER_MODEM]
        others = [part for part in calibration if part.modem != PAPER_MODEM]
        bounds = [_outage_bound(rule, group) for group in (paper, others) if group]
        if not bounds:
            raise InputError("calibration needs labelled channels")
        return cls(rule, np.stack([bounds[0], bounds[-1]]))

    def with_outage(self, outage: float | None) -> Self:
        """Give a copy with the margin for another outage.

        Parameters
        ----------
        outage : float or None
            The share of choices that may miss the target, from 1e-4 up. None keeps no margin.

        Returns
        -------
        RateSelector
        """
        return replace(self, outage=outage)

    def _margin_db(self, row: int, thresholds: int = 1) -> float:
        if self.outage is None:
            return 0.0
        if not (enough := self.outage_bounds[row] * thresholds <= self.outage).any():
            raise InputError(f"no margin gave an outage of {self.outage:g} in calibration")
        return float(_MARGINS_DB[enough.argmax()])

    def margin_db(self, modem: SpatialModem = PAPER_MODEM) -> float:
        """Give the SNR margin that `select` holds back.

        Parameters
        ----------
        modem : SpatialModem, optional
            The constellation and antennas. By default, QPSK from two antennas.

        Returns
        -------
        float
            The margin in dB.
        """
        return self._margin_db(int(modem != PAPER_MODEM))

    def select(self, h: ArrayLike, snr_db: ArrayLike, modulation: str = "qpsk") -> Array:
        """Choose the code rate for each channel. `predict` is another name for this.

        Parameters
        ----------
        h : array_like, shape (..., rx, tx)
            The channel matrices, with 1, 2, 4 or 8 transmit antennas.
        snr_db : array_like, shape (...)
            The SNRs, broadcast against the matrices.
        modulation : str, default "qpsk"
            The constellation.

        Returns
        -------
        ndarray, shape (...)
            The nominal code rates, with 0 for silence.
        """
        h, snr_db = check_channels(h, snr_db)
        modem = SpatialModem(Modem(modulation), h.shape[-1])
        return highest_rate(self.rule.slack(h, snr_db - self.margin_db(modem), modem) >= 0)

    predict = select

    def thresholds_db(self, h: ArrayLike, modulation: str = "qpsk") -> Array:
        """Give the SNRs at which `select` switches to each rate.

        Parameters
        ----------
        h : array_like, shape (n, rx, tx)
            The channel matrices.
        modulation : str, default "qpsk"
            The constellation.

        Returns
        -------
        ndarray, shape (n, 9)
            The thresholds in dB, margin included, from the lowest rate to the highest.
        """
        modem = SpatialModem(Modem(modulation), check_channels(h, 0)[0].shape[-1])
        return self.rule.thresholds_db(h, modem) + self.margin_db(modem)

    def select_mode(
        self, h: ArrayLike, snr_db: ArrayLike, modulations: Sequence[str] = CONSTELLATIONS
    ) -> Mode:
        """Choose the antennas, constellation and code rate with the highest spectral efficiency.

        Among equals it takes the safest. This choice crosses more thresholds than `select` does, so
        it keeps the margin for a third of `outage`.

        Parameters
        ----------
        h : array_like, shape (..., rx, tx)
            The channel matrices, with up to 8 transmit antennas.
        snr_db : array_like, shape (...)
            The SNRs, broadcast against the matrices.
        modulations : sequence of str, default ("qpsk", "8psk", "16qam", "64qam")
            The constellations to choose from.

        Returns
        -------
        Mode
        """
        h, snr_db = check_channels(h, snr_db)
        if (
            h.shape[-1] > max(ANTENNA_COUNTS)
            or isinstance(modulations, str)
            or not len(modulations)
        ):
            raise InputError(
                "select_mode takes up to 8 transmit antennas and a list of modulations"
            )
        batch, antennas = snr_db.shape, h.shape[-1]
        h = h.reshape(-1, *h.shape[-2:])
        snr_db = snr_db.ravel() - self._margin_db(1, _THRESHOLDS_WITH_MODES)
        rate, efficiency, slack = np.zeros((3, len(h)))
        names, used = np.full(len(h), "", "U6"), np.zeros((len(h), antennas), bool)
        for active, modem in candidate_modes(antennas, modulations):
            ceiling = np.minimum(_capacity(h[..., active], snr_db), RATES[-1] * modem.bits_per_use)
            rows = np.flatnonzero(ceiling >= np.maximum(efficiency, RATES[1] * modem.bits_per_use))
            slacks = self.rule.slack(h[rows][..., active], snr_db[rows], modem)
            own_rate = highest_rate(slacks >= 0)
            own_slack = np.where(slacks >= 0, slacks, np.inf).min(axis=-1)
            gain = np.round(own_rate * modem.bits_per_use - efficiency[rows], 9)
            wins = (own_rate > 0) & ((gain > 0) | (gain == 0) & (own_slack > slack[rows]))
            rows = rows[wins]
            rate[rows], slack[rows], names[rows] = own_rate[wins], own_slack[wins], modem.modem.name
            efficiency[rows] = rate[rows] * modem.bits_per_use
            used[rows] = np.isin(np.arange(antennas), active)
        parts: list[np.ndarray] = [rate, names, used, efficiency]
        return Mode(*(part.reshape(batch + part.shape[1:]) for part in parts))

    def save(self, path: str | Path) -> None:
        """Write the model to a safetensors file, which `load` reads.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        arrays = vars(self.rule) | {"outage_bounds": self.outage_bounds}
        save_model(path, _KIND, {"outage": self.outage}, arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model that `save` wrote. Nothing in the file is executed.

        Parameters
        ----------
        path : str or Path
            A safetensors file. A damaged one raises `InputError`.

        Returns
        -------
        RateSelector
        """
        settings, arrays = load_model(path, _KIND)
        rule = DecodingRule(arrays["weights"], arrays["limits"])
        return cls(rule, arrays["outage_bounds"], settings["outage"])


def _capacity(h: np.ndarray, snr_db: Array) -> Array:
    """That of Gaussian inputs with the same covariance, which no constellation passes."""
    gains = np.linalg.svd(h, compute_uv=False) ** 2 / h.shape[-1]
    return np.log2(1 + gains * 10 ** (np.minimum(snr_db, 1000)[:, None] / 10)).sum(axis=-1)
