"""A wireless-powered network: users harvest from a beacon, then send to it in turns.

References
----------
.. [1] H. Ju and R. Zhang, "Throughput maximization in wireless powered communication networks",
   arXiv:1304.7886.
"""

import itertools
from typing import Literal

import numpy as np

from link.fading.law import Complex
from link.fading.power import Array
from link.systems.system import Harvest

Beam = Literal["turns", "spread"]


def margins(
    input_w: float,
    harvest: Harvest,
    *,
    path_gains: tuple[float, ...],
    snr_per_w: float,
    harvest_fraction: float,
    rate_bps_hz: float,
    beam: Beam,
    **channels: Complex,
) -> dict[str, Array]:
    """Each user's SNR over what its rate needs, in equal turns after a fixed time of harvesting.

    `channels` has each user's gains to the beacon's antennas, which hold both ways. `path_gains`
    scale the users' inputs, and their `snr_per_w` at one antenna of the beacon.
    """
    gains = np.stack([own.T for own in channels.values()])
    users, antennas, _ = gains.shape
    strengths = (gains.real**2 + gains.imag**2).sum(axis=1)
    if beam == "spread" or antennas == 1:
        beamed = strengths[:, None] / antennas
    else:
        # A user also harvests what spills from the beams at the others.
        beamed = np.repeat(strengths[:, None], users, axis=1)
        for one, other in itertools.combinations(range(users), 2):
            overlap = abs((gains[one] * gains[other].conj()).sum(axis=0)) ** 2
            beamed[[one, other], [other, one]] = overlap / (strengths[[other, one]] + 1e-300)
    paths, turn = np.array(path_gains)[:, None], (1 - harvest_fraction) / users
    sent_w = harvest(input_w * paths[..., None] * beamed).mean(axis=1) * harvest_fraction / turn
    needed_snr = np.expm1(np.log(2) * rate_bps_hz / turn)
    return dict(zip(channels, sent_w * strengths * (snr_per_w * paths / needed_snr), strict=True))
