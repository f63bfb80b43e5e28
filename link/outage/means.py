"""The mean of each of a system's margins, such as an ergodic rate or a harvested power."""

from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import ArrayLike

from link.outage.estimate import Estimate, checked_powers
from link.systems.system import Harvest, System


def estimate_mean(
    system: System,
    harvest: Harvest,
    input_w: ArrayLike,
    *,
    rng: np.random.Generator,
    precision: float = 0.01,
    margins: Collection[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Estimate]:
    """The mean of each margin over the fading, at each input power."""
    powers_w = checked_powers(input_w)
    gains, result = system.draw(draws := 20_000, rng), {}
    found = [system.margins(power_w, harvest, gains) for power_w in powers_w.flat]
    for name in margins or found[0]:
        value = np.reshape([at[name].mean() for at in found], powers_w.shape)
        half = np.reshape([at[name].std() for at in found], powers_w.shape) * 1.96 / draws**0.5
        result[name] = Estimate(value, value - half, value + half, half <= precision * abs(value))
    return result
