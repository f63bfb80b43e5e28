"""A receiver that decodes and harvests one signal: its outage, and its rate-energy region.

References
----------
.. [1] R. Zhang and C. K. Ho, IEEE Trans. Wireless Commun. 12(5), 2013.
.. [2] X. Zhou, R. Zhang and C. K. Ho, IEEE Trans. Commun. 61(11), 2013.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from link.checks import require_choice, require_positive, require_within
from link.errors import InputError
from link.fading.law import Complex
from link.fading.power import Array
from link.systems.system import Harvest

Protocol = Literal["time-switching", "power-splitting", "ideal"]
Combining = Literal["dc", "rf"]

_SHARES = np.arange(101) / 100
_TILTS = 1 - np.linspace(1, 0, 25) ** 2


@dataclass(frozen=True, kw_only=True)
class SwiptReceiver:
    r"""How a receiver parts its signal between a decoder and a harvester.

    Under power splitting, with the share ρ to the harvester and the power P at one antenna, the
    decoder's SNR is

    .. math::

        \frac{(1 - \rho) P}{(1 - \rho) N_a + N}.

    Parameters
    ----------
    protocol : {"time-switching", "power-splitting", "ideal"}
        "ideal" both decodes and harvests all of the signal, which bounds what any receiver can do.
    noise_w : float
        The noise N that is added after the splitter, at each antenna's decoder, in watts.
    antenna_noise_w : float
        The noise Nₐ that is added before it, in watts.
    combining : {"dc", "rf"}
        A rectifier at each antenna, or one that is given all their power.

    References
    ----------
    - X. Zhou, R. Zhang and C. K. Ho, IEEE Trans. Commun. 61(11), 2013.
    """

    protocol: Protocol
    noise_w: float
    antenna_noise_w: float = 0.0
    combining: Combining = "dc"

    def __post_init__(self) -> None:
        require_choice(get_args(Protocol), protocol=self.protocol)
        require_choice(get_args(Combining), combining=self.combining)
        require_positive(noise_w=self.noise_w)
        require_within(0, np.inf, antenna_noise_w=self.antenna_noise_w)

    def operate(
        self, modes: _Modes, harvest: Harvest, input_w: float, share: float, tilt: float = 0.0
    ) -> tuple[Array, Array]:
        """Each block's rate, and its DC power while harvesting, with `share` to the harvester.

        The sender's powers go from the best for the rate (`tilt` 0) to one beam (1).

        :meta private:
        """
        split = share if self.protocol == "power-splitting" else 1.0
        kept = 1 - share if self.protocol == "power-splitting" else 1.0
        snrs = modes.gains * (kept * input_w / (kept * self.antenna_noise_w + self.noise_w))
        powers = _tilted_water_filling(snrs, tilt if kept else 1.0)
        rate = np.log1p(powers * snrs).sum(axis=0) / np.log(2)
        if self.protocol == "time-switching":
            rate, arriving = (1 - share) * rate, modes.at_antennas[0]
        else:
            arriving = (powers[:, None] * modes.at_antennas).sum(axis=0)
        rf_w = (
            split * input_w * (arriving.sum(axis=0)[None] if self.combining == "rf" else arriving)
        )
        return rate, np.sum([harvest(own_w) for own_w in rf_w], axis=0)


class _Modes:
    """A channel's eigenmodes, strongest first, with the blocks on the last axis."""

    def __init__(self, channel: Complex) -> None:
        if min(channel.shape[1:]) == 1:
            self.at_antennas = (channel.real**2 + channel.imag**2).sum(axis=2).T[None]
        else:
            values, vectors = np.linalg.eigh(channel @ channel.conj().mT)
            powers = abs(vectors.T) ** 2 * values.T.clip(0)[:, None]
            self.at_antennas = powers[::-1][: min(channel.shape[1:])]
        self.gains = self.at_antennas.sum(axis=1)


def _tilted_water_filling(snrs: Array, tilt: float) -> Array:
    """Shares of the power (modes, blocks) for the most rate plus a price on the power received."""
    if len(snrs) == 1 or tilt == 1:
        return np.eye(len(snrs), 1) * np.ones(snrs.shape)
    floors = 1 / np.maximum(snrs, 1e-100)
    # Each mode's level is the common one over 1 - tilt·(its gain over the strongest's).
    heights = 1 / (1 - tilt * floors[0] / floors)
    levels = (1 + floors.cumsum(axis=0)) / heights.cumsum(axis=0)
    powers = np.maximum(levels.min(axis=0) * heights - floors, 0)
    # In a fade too deep for the floors to keep their digits, one beam is best.
    powers[0] = 1 - powers[1:].sum(axis=0)
    return powers.clip(0, 1)


def margins(
    input_w: float,
    harvest: Harvest,
    *,
    channel: Complex,
    receiver: SwiptReceiver,
    share: float,
    rate_bps_hz: float,
    needed_w: float,
    pattern: ArrayLike = 1.0,
) -> dict[str, Array]:
    """The rate and the harvest, each over its need. `pattern` scales the gains (rx, tx)."""
    rate, dc_w = receiver.operate(_Modes(channel * np.asarray(pattern)), harvest, input_w, share)
    energy = dc_w * (share if receiver.protocol == "time-switching" else 1) / needed_w
    return {
        "data": rate / rate_bps_hz,
        "energy": energy,
        "both": np.minimum(rate / rate_bps_hz, energy),
    }


@dataclass(frozen=True)
class RateEnergyRegion:
    """The points on the edge of a rate-energy region, from the most rate to the most power.

    Attributes
    ----------
    rate_bps_hz : ndarray, shape (points,)
        The mean rate, in bit/s/Hz.
    dc_power_w : ndarray, shape (points,)
        The mean harvested power, in watts.
    share : ndarray, shape (points,)
        The share of the time or of the power that goes to the harvester.
    """

    rate_bps_hz: Array
    dc_power_w: Array
    share: Array


def rate_energy_region(
    channel: ArrayLike, harvest: Harvest, input_w: float, receiver: SwiptReceiver
) -> RateEnergyRegion:
    r"""Return the rates and harvested powers that a link can have together, on any harvester.

    The sender knows the channel, and shares its power between the eigenmodes. With their SNRs
    :math:`\gamma_i` and shares :math:`p_i`, the rate is :math:`\sum_i \log_2(1 + p_i \gamma_i)`.
    The shares go from water-filling to a single beam.

    That is optimal for one rectifier whose output rises with its input. With several rectifiers on
    a curve that is not straight, the region can be reached, but a beam at one of them may do
    better.

    Parameters
    ----------
    channel : array_like, shape (), (rx, tx) or (blocks, rx, tx)
        Complex amplitude gains. Blocks are averaged over, each with the same share to the
        harvester.
    harvest : callable
        A function from an array of RF watts to DC watts. Give a harvester's `net_power_w` to count
        what it draws.
    input_w : float
        The RF power in watts that a gain of 1 brings from all of the sender's power.
    receiver : SwiptReceiver
        The protocol and the noise.

    Returns
    -------
    RateEnergyRegion
        The points at shares in steps of 0.01, less those that another betters in both rate and
        power.

    References
    ----------
    - R. Zhang and C. K. Ho, IEEE Trans. Wireless Commun. 12(5), 2013.

    Examples
    --------
    The corners of Zhang and Ho's region for co-located receivers:

    >>> import link
    >>> ideal = link.SwiptReceiver(protocol="ideal", noise_w=1)
    >>> region = link.rate_energy_region([[1, 0.5], [0.5, 1]], lambda rf_w: rf_w, 100, ideal)
    >>> print(region.rate_bps_hz[[0, -1]].round(3), region.dc_power_w[[0, -1]].round(2))
    [10.583  7.82 ] [128.56 225.  ]
    """
    require_positive(input_w=input_w)
    gains = np.asarray(channel, complex)
    if gains.ndim not in (0, 2, 3) or not gains.size or not np.all(np.isfinite(gains)):
        raise InputError("channel must be finite: one gain, (rx, tx), or (blocks, rx, tx)")
    modes = _Modes(gains.reshape(-1, *gains.shape[-2:] or (1, 1)))
    switches = receiver.protocol == "time-switching"
    idle_w = receiver.operate(modes, harvest, 0.0, 1.0)[1].mean()
    points = []
    for share in [1.0] if receiver.protocol == "ideal" else _SHARES:
        for tilt in [0.0] if switches or len(modes.gains) == 1 else _TILTS:
            rate, dc_w = map(np.mean, receiver.operate(modes, harvest, input_w, share, tilt))
            points.append((rate, share * dc_w + (1 - share) * idle_w if switches else dc_w, share))
    table = np.array(sorted(points, key=lambda point: (-point[0], -point[1])))
    best_before = np.append(-np.inf, np.maximum.accumulate(table[:-1, 1]))
    return RateEnergyRegion(*table[table[:, 1] > best_before].T)
