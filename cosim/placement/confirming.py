"""No answer from the embedded 802.11 model outside the range in which it agrees with ns-3."""

from collections.abc import Sequence

import numpy as np

from cosim.errors import InputError
from cosim.placement.bat import Floats
from cosim.runner import Runner
from link.network.embedded import EmbeddedNetwork
from link.network.ns3 import Ns3Network, ns3_installed

MOST_UAVS_CONFIRMED = 100
"""Past this, one simulation takes many minutes."""
MOST_STEPS_CONFIRMED = 3
TOLERANCE = 0.1
_WAYS_OUT = (
    "Lower load_bps, or take the throughput from ns-3 with --backend ns3 --method grnn-offline"
)


class OutOfRangeError(InputError):
    """The embedded model's answer may be wrong by far more than `TOLERANCE`."""


def confirm(
    network: EmbeddedNetwork,
    layouts: Sequence[tuple[Floats, Floats]],
    *,
    simulate: bool,
    seed: int,
    runner: Runner,
) -> list[str]:
    """Refuse unless each (UAVs, relay) is in the model's range, or ns-3 agrees with the model.

    ns-3 runs, if `simulate`, on the few layouts that contention hurts most. Returns a warning that
    says what it found, if it ran.
    """
    loads = [network.congestion(*layout) for layout in layouts]
    doubtful = [step for step, load in enumerate(loads) if not load.is_in_range]
    if not doubtful:
        return []
    steps = sorted(doubtful, key=lambda step: loads[step].surviving_share)[:MOST_STEPS_CONFIRMED]
    worst = loads[steps[0]]
    cause = (
        f"{worst.uavs} UAVs lose {1 - worst.surviving_share:.0%} of their throughput to "
        f"contention{', and some are hidden from each other' * worst.has_hidden}, where the "
        "embedded 802.11 model can be wrong severalfold"
    )
    if worst.uavs > MOST_UAVS_CONFIRMED or not simulate:
        raise OutOfRangeError(f"{cause}. {_WAYS_OUT}")
    if not ns3_installed():
        raise OutOfRangeError(
            f'{cause}. Lower load_bps, or run `pip install "swipt-cosim[ns3]"` so that ns-3 can '
            "confirm the answer"
        )
    runner.report("Confirming by ns-3", 0)
    asked = [layouts[step] for step in steps]
    ours = np.array([network.evaluate(*layout).throughput_bps.sum() for layout in asked])
    simulated = Ns3Network(network.wifi, seed=seed).evaluate_many(asked)
    theirs = np.array([found.throughput_bps.sum() for found in simulated])
    errors = np.abs(ours - theirs) / np.maximum(theirs, 1)
    both = f"{theirs[errors.argmax()]:,.0f} bit/s against the model's {ours[errors.argmax()]:,.0f}"
    if errors.max() > TOLERANCE:
        raise OutOfRangeError(f"{cause}, and ns-3 gives {both}. {_WAYS_OUT}")
    which = f" at the worst {len(steps)} of {len(doubtful)} such steps" * (len(layouts) > 1)
    return [
        f"{cause}. ns-3 confirms the total within {TOLERANCE:.0%}{which}: {both}. The map and "
        "single UAVs' shares are not confirmed."
    ]
