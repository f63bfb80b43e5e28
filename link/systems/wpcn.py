"""A wireless-powered network: users harvest from a beacon, then send to it in turns.

References
----------
.. [1] H. Ju and R. Zhang, "Throughput maximization in wireless powered communication networks",
   arXiv:1304.7886.
"""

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
    users = len(channels)
    strengths = [(gains.real**2 + gains.imag**2).sum(axis=1) for gains in channels.values()]
    turn = (1 - harvest_fraction) / users
    needed_snr, found = np.expm1(np.log(2) * rate_bps_hz / turn), {}
    for (name, own), strength, path_gain in zip(
        channels.items(), strengths, path_gains, strict=True
    ):
        if beam == "spread" or own.shape[1] == 1:
            beamed = [strength / own.shape[1]]
        else:
            # A user also harvests what spills from the beams at the others.
            beamed = [
                strength if other is own else abs((own * other.conj()).sum(axis=1)) ** 2 / theirs
                for other, theirs in zip(channels.values(), strengths, strict=True)
            ]
        dc_w = np.mean([harvest(input_w * path_gain * np.nan_to_num(g)) for g in beamed], axis=0)
        sent_w = dc_w * harvest_fraction / turn
        found[name] = sent_w * snr_per_w * path_gain * strength / needed_snr
    return found
