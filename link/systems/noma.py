"""Cooperative NOMA: the strongest of several users relays to the rest on the power it harvests."""

from dataclasses import dataclass

import numpy as np

from link.fading.law import Complex
from link.fading.power import Array
from link.systems.system import Harvest


@dataclass(frozen=True, kw_only=True)
class Superposed:
    """Messages sent at once, which are decoded and cancelled in turn, the weakest user's first."""

    power_shares: tuple[float, ...]
    needed_sinrs: tuple[float, ...]
    sic_residual: float = 0.0
    """The share of a cancelled message's power that is left."""
    evm: float = 0.0
    """The amplitude of the hardware's distortion, at both ends together, over the signal's."""

    def _interference(self) -> Array:
        """What disturbs each message, as a share of the power received."""
        shares = np.array(self.power_shares)
        before = shares.cumsum() - shares
        return 1 - before - shares + self.sic_residual * before + self.evm**2

    def margins(self, snr: Array, message: int) -> Array:
        """One message's SINR over its need, at these SNRs."""
        sinr = self.power_shares[message] * snr / (self._interference()[message] * snr + 1)
        return sinr / self.needed_sinrs[message]

    def needed_snrs(self) -> Array:
        """The SNR from which each message is decoded; infinite if interference forbids it."""
        room = np.divide(self.power_shares, self.needed_sinrs) - self._interference()
        return np.where(room > 0, 1 / np.maximum(room, 1e-300), np.inf)

    def forwarded(self) -> "Superposed":
        """What the last user sends on: the others' messages, in the same proportions."""
        shares = np.array(self.power_shares[:-1])
        return Superposed(
            power_shares=tuple(shares / shares.sum()),
            needed_sinrs=self.needed_sinrs[:-1],
            sic_residual=self.sic_residual,
            evm=self.evm,
        )


def margins(
    input_w: float,
    harvest: Harvest,
    *,
    direct: Complex,
    relayed: Complex,
    signal: Superposed,
    direct_gains: tuple[float, ...],
    relayed_gains: tuple[float, ...],
    noise_w: float,
    antenna_noise_w: float,
    power_split: float | None,
    ordered_by_gain: bool,
) -> dict[str, Array]:
    """Each user's margin on the messages that it must decode. User 1 is the weakest.

    In the first half of a block the source sends, and the last user harvests `power_split` of its
    signal; with none, all that its decoder can spare. In the second it relays, if it has decoded
    the others' messages. They add the SINRs of the two halves, message by message.
    """
    received_w = input_w * np.array(direct_gains) * abs(direct) ** 2
    received_w = (np.sort(received_w, axis=1) if ordered_by_gain else received_w).T
    own_w, needed, late_noise_w = received_w[-1], signal.needed_snrs(), noise_w - antenna_noise_w
    if power_split is None:
        spare_w = np.maximum(own_w / needed.max() - antenna_noise_w, 1e-300)
        split, own_snr = np.maximum(1 - late_noise_w / spare_w, 0), own_w / noise_w
    else:
        split, kept = np.asarray(power_split), 1 - power_split
        own_snr = kept * own_w / (kept * antenna_noise_w + late_noise_w)
    sent_w, forwarded = harvest(split * own_w), signal.forwarded()
    relay_decodes = own_snr / needed[:-1].max()
    found = {}
    for user, relayed_gain in enumerate(relayed_gains):
        snr = received_w[user] / noise_w
        relayed_snr = sent_w * relayed_gain * abs(relayed[:, user]) ** 2 / noise_w
        halves = [
            (signal.margins(snr, m), forwarded.margins(relayed_snr, m)) for m in range(user + 1)
        ]
        alone = np.min([first for first, _ in halves], axis=0)
        helped = np.min([first + second for first, second in halves], axis=0)
        found[f"user{user + 1}"] = np.maximum(alone, np.minimum(helped, relay_decodes))
    return found | {f"user{len(direct_gains)}": own_snr / needed.max()}
