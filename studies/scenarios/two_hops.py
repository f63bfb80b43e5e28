"""A system of your own, for `cosim sweep --system two_hops.py`."""

from typing import Any

import cosim
import link


def two_hops(
    input_w: float, harvest: Any, *, first: Any, second: Any, needed_w: float = 1e-6
) -> dict:
    """A node harvests on two antennas, and sends from the best of four."""
    dc_w = harvest(input_w * (abs(first) ** 2).sum(axis=1))
    return {"user": dc_w * (abs(second) ** 2).max(axis=1) / needed_w}  # Under 1 is an outage.


system = cosim.System(
    two_hops, first=link.Gains(link.RAYLEIGH, 2), second=link.Gains(link.Nakagami(2), 4)
)
