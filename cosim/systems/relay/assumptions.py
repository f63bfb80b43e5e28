"""What the relay's model takes to be ideal, in plain words."""

from collections.abc import Iterator

from cosim.wording import percent
from link.relay.outage import RelayLink


def of_hardware(link: RelayLink) -> Iterator[str]:
    if link.power_split:
        yield (
            f"A lossless splitter gives the harvester {percent(link.power_split)} of the power for "
            "as long as the relay listens. Only antenna_noise_dbm enters before it."
        )
    if link.forwarding == "amplify":
        yield "The relay's amplifier is linear, and its gain follows each block's channel."
    if link.combines:
        yield (
            "Each antenna has its own rectifier and converter, whose outputs add without loss."
            if link.combining == "dc"
            else "The antennas' signals are added in phase for one rectifier, at no loss or cost."
        ) + " Data is taken from the best antenna alone."
    if link.pa_efficiency == 1:
        yield "The relay's power amplifier is lossless (relay.pa_efficiency = 1)."
    if link.circuit_power_w == 0:
        yield "The relay's own electronics draw nothing (relay.circuit_power_w = 0)."


def of_link(link: RelayLink, estimator: str | None) -> Iterator[str]:
    yield (
        "Each block spends the energy that it harvests, with no loss in storage and no carry-over."
    )
    if link.relay.has_perfect_csi:
        yield "Channels are known exactly."
    else:
        yield (
            "Antennas are selected on the channel's estimate, which reaches the sender at no cost, "
            "and the estimate's error counts as noise."
        )
    if estimator not in (None, "perfect"):
        yield (
            f"The estimator ({estimator}) has settled on an unbroken run of evenly spaced "
            "pilots at the block's mean SNR. Its error is that of predicting the next pilot."
        )
    if link.access == "noma" and not link.sic_residual:
        yield "Cancellation of the far user's signal is perfect."
    yield "A message is decoded exactly when its SINR reaches the threshold."
    yield "Fading is constant over a block, and independent between antennas, hops and blocks."
    if any(hop.states for hop in (link.relay, link.far, link.near)):
        yield (
            "All antennas of a hop share its line-of-sight state and its shadowing, and hops are "
            "independent. The input power is that with line of sight and no shadowing."
        )
