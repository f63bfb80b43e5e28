"""Two users' symbols through the harvesting relay, which decides them and sends them on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from link.checks import require_count, require_positive
from link.errors import InputError
from link.fading.blocks import Channels
from link.relay.outage import Harvest, RelayLink
from link.simulation.counts import Counts
from link.simulation.noma import Traffic, equalised
from link.units import from_db
from link.waveforms.modems import QPSK, Modem
from link.waveforms.noma import Superposition


def require_simulated(relay: RelayLink) -> None:
    """Refuse a relay with features that only its outage formulas have."""
    is_known = all(hop.has_perfect_csi for hop in (relay.relay, relay.far, relay.near))
    if relay.access != "noma" or relay.sic_residual or not is_known:
        raise InputError(
            "relayed symbols are simulated with NOMA, known channels and real cancellation: "
            "leave out orthogonal access, channel estimation errors and sic_residual"
        )
    require_basic(relay)


def require_basic(relay: RelayLink) -> None:
    """Refuse the protocols that only outage is worked out for."""
    if not relay.is_basic:
        raise InputError(
            "only outage covers power splitting, amplifying, combining and a single user: leave "
            "them out"
        )


@dataclass(frozen=True, kw_only=True)
class RelayedLink:
    """Two users' uncoded symbols through the harvesting decode-and-forward relay.

    In each fading block the relay harvests from the power on its best antenna, detects both users'
    symbols by SIC, and forwards its decisions, right or wrong, with the power that it has. If it
    has none, the users guess.

    Parameters
    ----------
    relay : RelayLink
        The hops and the protocol. Its rates and thresholds play no part. Orthogonal access,
        imperfect CSI, `sic_residual`, power splitting, amplify-and-forward, combining and a single
        user are refused.
    harvest : callable
        The harvester, from an array of RF watts to DC watts.
    input_w : float
        The mean RF power available at each relay antenna.
    far_modem, near_modem : Modem, default QPSK
        Each user's constellation.
    block_symbols : int, default 16
        The coherence time of block fading, in symbols.
    """

    relay: RelayLink
    harvest: Harvest
    input_w: float
    far_modem: Modem = QPSK
    near_modem: Modem = QPSK
    block_symbols: int = 16

    def __post_init__(self) -> None:
        require_positive(input_w=self.input_w)
        require_simulated(self.relay)
        require_count(2**16, block_symbols=self.block_symbols)

    @property
    def _traffic(self) -> Traffic:
        superposition = Superposition(self.far_modem, self.near_modem, self.relay.far_power_share)
        return Traffic(superposition, self.block_symbols)

    @property
    def batch_bits(self) -> int:
        """The bits for each user in a batch that is efficient to run and small in memory."""
        return self._traffic.batch_bits

    def run(self, bits: int, rng: np.random.Generator) -> dict[str, Counts]:
        """Send random data, and count the errors. `simulate` calls this for each batch.

        Parameters
        ----------
        bits : int
            The exact number of bits to count for each user.
        rng : numpy.random.Generator
            The source of the random draws.

        Returns
        -------
        dict of str to Counts
            Each user's errors, by independent trial.
        """
        traffic, relay, first = self._traffic, self.relay, self.relay.relay
        sent = traffic.draw(bits, rng)
        blocks = len(sent[0])
        gain = Channels.independent(first, blocks, 1, rng).best_gain
        received_w = self.input_w * gain
        heard = equalised(traffic.superposition.map(*sent), received_w / relay.noise_w, rng)
        transmit_w = relay.transmit_power_w(self.harvest(received_w))
        if not np.all(np.isfinite(transmit_w)):
            raise InputError("the harvester gave a DC power that is not a finite number")
        # The sending antenna suits the far user, so the near user has no choice of it.
        snrs = [
            Channels.independent(hop, blocks, senders, rng).best_gain
            * (transmit_w / from_db(hop.path_loss_db) / relay.noise_w)
            for hop, senders in [(relay.far, first.antennas), (relay.near, 1)]
        ]
        forwarded = list(traffic.superposition.decide(heard))
        return traffic.count(sent, traffic.deliver(forwarded, snrs, rng), bits)

    def theory(self) -> dict[str, float]:
        """Return an empty dictionary, since no exact bit error rate is known."""
        return {}
