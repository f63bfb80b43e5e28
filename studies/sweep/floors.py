"""Why a sweep's outage stops falling, in plain words."""

import math
from collections.abc import Iterator

from cosim.outage.analysis import SweepAnalysis
from link.relay.outage import User
from link.units import dbm_to_w, to_db
from studies.frame.report import quantity
from studies.sweep.findings import in_dbm, percent


def _floor(analysis: SweepAnalysis, user: User) -> str | None:
    link, harvester = analysis.scenario.relay_link(), analysis.harvester
    if (floor := analysis.floors[user]) is None:
        return None
    if floor.cause == "estimation":
        return (
            f"The {user} user's outage has a floor of {percent(floor.outage)}: the error of the "
            "channel estimate acts as noise that grows with the signal."
        )
    if floor.cause == "interference" and link.access != "noma":
        return f"The {user} user is always in outage: no SNR carries its rate in its turn."
    if floor.cause == "interference" and math.isfinite(link.needed_snr("far")):
        return (
            "The near user is always in outage: what cancellation leaves of the far user's signal "
            "holds its SINR too low. Lower sic_residual, relay.far_power_share or the rate."
        )
    if floor.cause == "interference":
        ceiling = link.far_power_share / (1 - link.far_power_share)
        return (
            f"The {user} user is always in outage: the near user's signal holds the SINR of the "
            f"far user's message under {to_db(ceiling):.1f} dB, and it needs "
            f"{to_db(link.far.sinr_threshold):.1f} dB. Raise relay.far_power_share or lower the "
            "rate."
        )
    input_w = harvester.breaks_w if harvester.samples else dbm_to_w([analysis.searched_to_dbm])
    output_w = link.rectifiers * harvester.model.dc_power_w(input_w)
    most = quantity(output_w.max(), "W")
    if floor.cause == "starved":
        sent_w = float(link.transmit_power_w(output_w.max()))
        if sent_w > 0:
            cause = (
                f"the relay then sends {quantity(sent_w, 'W')}, too little for the path and noise"
            )
        else:
            cause = "that leaves the relay nothing to send with"
            cause += " after relay.circuit_power_w" if link.circuit_power_w else ""
        return (
            f"The {user} user is almost always in outage: the harvest is at most {most}, and "
            f"{cause}."
        )
    start = f"The {user} user's outage has a floor of {percent(floor.outage)}"
    if floor.cause == "falls":
        return (
            f"{start}, at {floor.input_dbm:.1f} dBm. It rises beyond that because the harvester's "
            "output falls when it is driven harder."
        )
    if analysis.scenario.harvester.model == "table" and output_w.argmax() == len(output_w) - 1:
        return (
            f"{start} if the output stays at {most} above the table's end at "
            f"{in_dbm(input_w[-1])}. That is an assumption, not a measurement."
        )
    end = f" at the curve's end, {in_dbm(input_w[-1])}" if harvester.samples else ""
    return (
        f"{start}: the harvester's output levels off ({quantity(output_w[-1], 'W')}{end}), which "
        "caps the relay's power while the second hop still fades."
    )


def floors(analysis: SweepAnalysis) -> Iterator[str]:
    """Any outage floor and its cause."""
    yield from filter(None, (_floor(analysis, user) for user in analysis.floors))
    if free := [user for user, floor in analysis.floors.items() if floor is None]:
        whom = "either user" if len(free) > 1 else f"the {free[0]} user"
        yield f"No outage floor shows for {whom} up to {analysis.searched_to_dbm:.1f} dBm."
