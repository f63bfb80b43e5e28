"""The RF input that the harvesting relay needs, for an equaliser to reach an error rate."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from cosim.building.harvester import ScenarioHarvester
from cosim.errors import InputError
from link.fading.power import Array
from link.fading.quadrature import fading_mean
from link.relay.outage import RelayLink
from link.simulation.relayed import require_basic
from link.units import dbm_to_w, from_db, to_db

_MEAN_SNRS_DB = np.arange(-40.0, 90.0, 0.25)
_INPUTS_DBM = np.arange(-60.0, 31.0, 1.0)
_LEAST_BER = 1e-30


def q_factor_db(ber: ArrayLike) -> Array:
    """The SNR at which BPSK has this rate. Against it, a waterfall is nearly a straight line."""
    return to_db(ndtri(np.minimum(ber, 0.499)) ** 2)


@dataclass(frozen=True)
class BerCurve:
    """A measured error rate against Es/N0, continued to every SNR.

    Points are joined by straight lines in `q_factor_db`, which below them follows the SNR. Above
    them the last rate holds, which is safe. Only if the curve ends on a count of no errors does it
    go on falling as it fell before.
    """

    snr_db: ArrayLike
    ber: ArrayLike

    def __post_init__(self) -> None:
        snr_db, ber = np.asarray(self.snr_db), np.asarray(self.ber)
        if snr_db.shape != ber.shape or np.count_nonzero(ber) < 2 or np.any(np.diff(snr_db) <= 0):
            raise InputError("a curve needs rising SNRs, and errors at two or more of them")

    def __call__(self, snr: Array) -> Array:
        """The rate at each linear SNR."""
        ber = np.asarray(self.ber, float)
        known_db, known_q_db = np.asarray(self.snr_db, float)[ber > 0], q_factor_db(ber[ber > 0])
        snr_db = to_db(np.maximum(snr, 1e-30))
        q_db = np.interp(snr_db, known_db, known_q_db) + np.minimum(snr_db - known_db[0], 0)
        if ber[-1] == 0:
            slope = max(0.0, np.diff(known_q_db)[-1] / np.diff(known_db)[-1])
            q_db += slope * np.maximum(snr_db - known_db[-1], 0)
        return np.maximum(ndtr(-np.sqrt(from_db(q_db))), _LEAST_BER)


@dataclass(frozen=True)
class SecondHop:
    """The relay sends to the far user alone, with all the power that it harvested in the block.

    Both hops fade as in `link`, with antenna selection. The second hop's echoes keep their shape
    while its gain fades, and the equaliser trains at each block's SNR, so `curve` applies block by
    block. The relay itself decides without error.
    """

    link: RelayLink
    harvester: ScenarioHarvester
    curve: BerCurve

    def __post_init__(self) -> None:
        require_basic(self.link)

    @cached_property
    def _log_faded(self) -> Array:
        """The logarithm of the rate over the second hop's fading, at each of `_MEAN_SNRS_DB`."""
        law = self.link.far.gain(self.link.relay.antennas)
        faded = fading_mean(self.curve, law, from_db(_MEAN_SNRS_DB))
        return np.log(faded)

    @cached_property
    def _fed(self) -> ScenarioHarvester:
        return self.harvester.over_share(self.link.harvest_share)

    def _given_input(self, received_w: Array) -> Array:
        transmit_w = self.link.transmit_power_w(self._fed(received_w))
        snr = transmit_w / from_db(self.link.far.path_loss_db) / self.link.noise_w
        snr_db = to_db(np.maximum(snr, 1e-30))
        return np.exp(np.interp(snr_db, _MEAN_SNRS_DB, self._log_faded, left=math.log(0.5)))

    def ber(self, input_dbm: ArrayLike) -> Array:
        """The mean error rate, at each mean RF power available at a relay antenna."""
        return fading_mean(
            self._given_input,
            self.link.relay_gain,
            dbm_to_w(input_dbm),
            breaks_w=self._fed.breaks_w,
        )

    def required_input_dbm(self, target_ber: float) -> float:
        """The least input that reaches `target_ber`; NaN if none up to 30 dBm does."""
        if not 0 < target_ber < 0.4:
            raise InputError(f"target_ber must be between 0 and 0.4, got {target_ber}")
        reached = self.ber(_INPUTS_DBM) <= target_ber
        if not reached.any():
            return math.nan
        if not (first := int(reached.argmax())):
            raise InputError(f"the target is met even at {_INPUTS_DBM[0]:g} dBm")
        return brentq(
            lambda dbm: float(self.ber(dbm)) - target_ber,
            *_INPUTS_DBM[first - 1 : first + 1],
            xtol=1e-3,
        )
