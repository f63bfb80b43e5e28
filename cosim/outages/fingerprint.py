"""A cache key for a user's model, which changes whenever the model or what it uses does.

It rests on two things. One is the code and every value that the code can reach. The other is what
the model gives for fixed trial draws, which also shows what it reads from files or the environment.
A model with a part that cannot be followed has no key, and is never cached.
"""

from typing import Any

import numpy as np

from cosim.cache_keys import key_of
from cosim.harvesters.base import Array, Harvester
from link.systems.system import System

_TRIAL_DRAWS = 256
_TRIAL_W = np.geomspace(1e-12, 100, 1401)
_MOST_TRIAL_POWERS = 8


def _behaviour(system: System, harvester: Harvester, input_w: Array) -> list[Any]:
    """The harvester's curve, and the margins in ordinary blocks and in deep fades."""
    rng = np.random.default_rng(0)
    gains = system.draw(_TRIAL_DRAWS, rng)
    for name, drawn in gains.items():
        depth = 10 ** (-4 * rng.random(_TRIAL_DRAWS) ** 3)
        gains[name] = (drawn.T * depth).T
    powers_w = np.quantile(input_w, np.linspace(0, 1, min(input_w.size, _MOST_TRIAL_POWERS)))
    curve_w = harvester.net_power_w(np.r_[_TRIAL_W, harvester.breaks_w])
    return [curve_w, [system.margins(power_w, harvester, gains) for power_w in powers_w]]


def fingerprint(system: System, harvester: Harvester, input_w: Array) -> str | None:
    """The key of a system on a harvester, or none if they hold something that has no value."""
    behaviour = _behaviour(system, harvester, input_w)
    # Any other harvester is the product's, and its samples say all there is to say.
    own_code = harvester if harvester.kind == "function" else harvester.breaks_w
    return key_of([behaviour, system, own_code])
