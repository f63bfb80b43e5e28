"""The throughput of an adaptive link that is the second hop of the harvesting relay."""

import numpy as np
from numpy.typing import ArrayLike

from cosim.building.harvester import ScenarioHarvester
from cosim.errors import InputError
from cosim.harvesters.formulas import Array
from link.fading.quadrature import fading_mean
from link.relay.outage import RelayLink
from link.simulation.relayed import require_basic
from link.units import dbm_to_w


def harvested_throughput_bps_hz(
    relay: RelayLink,
    harvester: ScenarioHarvester,
    input_dbm: ArrayLike,
    snr_db: Array,
    efficiency_bps_hz: Array,
) -> Array:
    """What the far user receives over a whole block, at each mean input power.

    The relay sends to that user alone, with what it has harvested in the block. Pilots carry
    no data.

    Parameters
    ----------
    snr_db, efficiency_bps_hz
        What the second hop delivers on average over its own fading, against its mean SNR, which
        must rise. Nothing is delivered below the first SNR, and no more beyond the last.

    Notes
    -----
    A block is lost unless the first hop's capacity reaches the highest of those efficiencies.
    """
    require_basic(relay)
    if relay.far.states or not (relay.far.has_perfect_csi and relay.relay.has_perfect_csi):
        raise InputError("the adaptive hop needs a plain path loss, and channels that are known")
    if not (best := float(np.max(efficiency_bps_hz))):
        return np.zeros(np.shape(input_dbm))
    snr_per_w = 10 ** (-relay.far.path_loss_db / 10) / relay.noise_w
    fed = harvester.over_share(relay.harvest_share)

    def share_of_best(received_w: Array) -> Array:
        sent_w = relay.transmit_power_w(fed(received_w))
        own_db = 10 * np.log10(np.maximum(snr_per_w * sent_w, 1e-300))
        return np.interp(own_db, snr_db, efficiency_bps_hz / best, left=0)

    mean = fading_mean(
        share_of_best,
        relay.relay_gain,
        dbm_to_w(input_dbm),
        breaks_w=fed.breaks_w,
        above_w=(2**best - 1) * relay.noise_w,
    )
    return relay.send_share * (1 - relay.pilot_share) * best * mean
