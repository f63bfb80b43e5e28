"""A system's outage against its input power."""

from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import ArrayLike

from link.outage.estimate import Estimate, checked_powers, clopper_pearson
from link.systems.system import Harvest, System


def estimate_outage(
    system: System,
    harvest: Harvest,
    input_w: ArrayLike,
    *,
    rng: np.random.Generator,
    precision: float = 0.1,
    margins: Collection[str] | None = None,
    lowest: float = 1e-12,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Estimate]:
    """The probability that each margin is under 1, at each input power."""
    powers_w = checked_powers(input_w)
    gains, result = system.draw(draws := 20_000, rng), {}
    found = [system.margins(power_w, harvest, gains) for power_w in powers_w.flat]
    for name in margins or found[0]:
        failures = np.reshape([np.sum(at[name] < 1) for at in found], powers_w.shape)
        low, high = clopper_pearson(failures, draws - failures)
        value = failures / draws
        result[name] = Estimate(value, low, high, high - low <= 2 * precision * value)
    return result
