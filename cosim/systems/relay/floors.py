"""Where the relay's outage stops falling, and why, in plain words."""

import math
from dataclasses import replace

from cosim.harvesters.base import Harvester
from cosim.outages.model import output_levels_off
from cosim.outages.search import HIGHEST_SEARCHED_DBM, NO_FLOOR_BELOW, Floor, OutageSearch
from cosim.wording import in_dbm, percent, quantity
from link.relay.outage import RelayLink, User
from link.units import dbm_to_w, to_db

_NO_ESTIMATION_FLOOR_BELOW = 1e-30
_BOUNDLESS_W = 1e60
_STARVED = 0.99


def find(link: RelayLink, harvester: Harvester, user: User, search: OutageSearch) -> Floor | None:
    """The floor; none if outage is negligible, or the harvest still grows at the end."""
    if (least := search.least()) is None or least.cause == "falls":
        return least
    top_w = dbm_to_w([search.highest_dbm]) * link.feed_gain
    final_w = link.rectifiers * float(harvester.dc_power_w(1e10 * top_w)[0])
    first = float(link.first_hop_outage(user, _BOUNDLESS_W))

    def limit(harvested_w: float) -> float:
        """In the limit only the second hop's fading is left, and the errors of estimation."""
        return first + (1 - first) * float(link.second_hop_outage(user, harvested_w))

    blind = (
        0.0
        if link.relay.has_perfect_csi and getattr(link, user).has_perfect_csi
        else limit(_BOUNDLESS_W)
    )
    levelled = output_levels_off(harvester, float(top_w[0]))
    if blind > _NO_ESTIMATION_FLOOR_BELOW and not (levelled and limit(final_w) > 2 * blind):
        return replace(least, cause="estimation", outage=min(least.outage, blind))
    least = replace(least, outage=min(least.outage, limit(final_w)))
    if least.outage > _STARVED:
        return least.because("starved")
    return least if levelled and least.outage >= NO_FLOOR_BELOW else None


def _interference(link: RelayLink, user: User) -> str:
    if link.access != "noma":
        return f"The {user} user is always in outage: no SNR carries its rate in its turn."
    if math.isfinite(link.needed_snr("far")):
        return (
            "The near user is always in outage: what cancellation leaves of the far user's signal "
            "holds its SINR too low. Lower sic_residual, relay.far_power_share or the rate."
        )
    ceiling = link.far_power_share / (1 - link.far_power_share)
    return (
        f"The {user} user is always in outage: the near user's signal holds the SINR of the "
        f"far user's message under {to_db(ceiling):.1f} dB, and it needs "
        f"{to_db(link.far.sinr_threshold):.1f} dB. Raise relay.far_power_share or lower the rate."
    )


def explain(link: RelayLink, harvester: Harvester, user: User, floor: Floor) -> str:
    """A floor and its cause."""
    start = f"The {user} user's outage has a floor of {percent(floor.outage)}"
    if floor.cause == "estimation":
        return (
            f"{start}: the error of the channel estimate acts as noise that grows with the signal."
        )
    if floor.cause == "interference":
        return _interference(link, user)
    if floor.cause == "falls":
        return (
            f"{start}, at {floor.input_dbm:.1f} dBm. It rises beyond that because the harvester's "
            "output falls when it is driven harder."
        )
    is_sampled = harvester.span_w is not None
    input_w = harvester.breaks_w if is_sampled else dbm_to_w([HIGHEST_SEARCHED_DBM])
    output_w = link.rectifiers * harvester.dc_power_w(input_w)
    end = f" the curve's end, {in_dbm(input_w[-1])}" * is_sampled
    if floor.cause == "saturates":
        return (
            f"{start}: the harvester's output levels off ({quantity(output_w[-1], 'W')}"
            f"{end and ' at' + end}), which caps the relay's power while the second hop still "
            "fades."
        )
    if (sent_w := float(link.transmit_power_w(output_w.max()))) > 0:
        cause = f"the relay then sends {quantity(sent_w, 'W')}, too little for the path and noise"
    else:
        cause = "that leaves the relay nothing to send with"
        cause += " after relay.circuit_power_w" if link.circuit_power_w else ""
    return (
        f"The {user} user is almost always in outage: the harvest is at most "
        f"{quantity(output_w.max(), 'W')}{end and ' up to' + end}, and {cause}."
    )
