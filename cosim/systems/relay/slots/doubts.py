"""Reasons to doubt a run of slots."""

from collections.abc import Iterator

import pandas as pd

from cosim.harvesters.described import ScenarioHarvester
from cosim.outages.model import NOTABLE_SHARE
from cosim.sweeping.curves import harvester_warnings
from cosim.systems.relay.scenario import RelayScenario
from link.relay.storing import StoringRelay
from link.storage.bursts import BATCHES

_STEADY_DOPPLER = 0.1
_COHERENCES_A_BATCH = 10
_NOTABLE_SETTLING = 0.15
_NOTABLE_DRAIN = 0.02


def relay_warnings(
    scenario: RelayScenario, harvester: ScenarioHarvester, relay: StoringRelay, slots: int
) -> Iterator[str]:
    """What can be told before the run."""
    # Settling is charged here, so the sweep's doubt about it does not apply.
    yield from harvester_warnings(scenario.model_copy(update={"block_s": None}), harvester)
    if (relay.motion.doppler_per_slot or 0) > _STEADY_DOPPLER:
        yield (
            f"storage.doppler_hz times block_s is over {_STEADY_DOPPLER:g}, so the channel changes "
            "within a slot. It is taken as constant there."
        )
    if slots < BATCHES * _COHERENCES_A_BATCH * relay.coherent_slots:
        yield (
            "The run is too short for how slowly the channels change, so its intervals may be too "
            f"narrow. It should last {BATCHES * _COHERENCES_A_BATCH} times their coherence: ask "
            "for more slots."
        )
    terms = relay.terms("accumulate", 0 if relay.tuned else relay.transmit_w)
    needed_j = terms.sleep_j + terms.awake_j + terms.send_j
    if scenario.storage.policy in ("all", "accumulate") and needed_j > terms.full_j:
        yield (
            "The store cannot hold the energy for one slot's sending, so a relay that accumulates "
            "never sends. Enlarge the store, or lower storage.transmit_dbm or block_s."
        )


def result_warnings(scenario: RelayScenario, table: pd.DataFrame) -> Iterator[str]:
    """What the rows of `slots.csv` show."""
    # The quadrature's too, or a start-up that takes the whole harvest would go unmentioned.
    matters = table.filter(regex="^(outage|quadrature)_(far|near)$").min(axis=1) < 0.9
    spent_w = table.amplifier_w + table.electronics_w
    brought_w = table.steady_w + table.idle_draw_w
    simulated = scenario.harvester.model == "circuit" and scenario.storage.start_v is None
    for rows, doubt in [
        (
            (table.cold_share > 0) & (simulated and scenario.waveform.kind != "tone"),
            "the converter starts from cold, which is simulated for a tone and not the waveform",
        ),
        (
            table.ends_cold & (table.cold_share < 1) & matters,
            "the converter stopped and had not started again by the end, so outage depends on the "
            "length of the run",
        ),
        (
            (table.cold_share == 1) & matters,
            "the converter is stopped in every slot, because the harvest cannot start it within "
            "the run, or storage.empty_v lets the relay drain the store below what it needs",
        ),
        (
            ~table.starts_from_empty & (table.silent_share < 1) & matters,
            "the relay runs only because its store was charged for it: from an empty store it has "
            "not started by the end of the run",
        ),
        (
            -table.stored_w > _NOTABLE_DRAIN * spent_w.where(spent_w > 0),
            "the relay lives partly on the store's opening charge, which will not last",
        ),
        (
            (table.settling_loss_w > _NOTABLE_SETTLING * brought_w) & matters,
            f"settling takes over {100 * _NOTABLE_SETTLING:g} % of the harvest, and its one time "
            "constant is a rough model",
        ),
        (
            table.overstress_probability > NOTABLE_SHARE,
            f"devices are over-stressed in over {100 * NOTABLE_SHARE:g} % of slots",
        ),
        (
            table.above_curve_probability > NOTABLE_SHARE,
            "outage rests partly on powers above the harvester's curve",
        ),
    ]:
        if rows.any():
            yield f"In {rows.sum()} of {len(table)} rows, {doubt}: see slots.csv."
