"""The files, report and printed summary of `cosim slots`."""

import math
from collections.abc import Iterator

import pandas as pd

from cosim import plot
from cosim.plot.relay import rows_at
from cosim.systems.relay.slots.analysis import SlotAnalysis
from cosim.wording import percent
from link.relay.slots import WARM_UP_SLOTS
from link.storage.bursts import BATCHES
from studies.frame.figures import drawn
from studies.frame.report import Report, Table, quantity
from studies.frame.run import Run
from studies.sweep.report import record, settings_table

_ASSISTED = "battery-assisted"
_LEDGER = {
    "steady_w": "The harvester's steady state offers, less its own draw",
    "settling_loss_w": "Lost to settling",
    "cold_loss_w": "Lost to cold starts",
    "battery_w": "Added by the UAV's battery",
    "amplifier_w": "To the power amplifier",
    "electronics_w": "To the electronics",
    "leaked_w": "Leaked",
    "spilled_w": "Spilled from a full store",
    "stored_w": "Left in the store",
}


def place(analysis: SlotAnalysis) -> str:
    """The point that is shown in detail, in words."""
    keys = [f"{name} = {value:g}" for name, value in analysis.shown.items() if name != "input_dbm"]
    return " and ".join([f"{analysis.shown['input_dbm']:.4g} dBm", *keys])


def _shown(analysis: SlotAnalysis) -> pd.DataFrame:
    return rows_at(analysis.table, analysis.shown).drop_duplicates("policy")


def policy_table(analysis: SlotAnalysis) -> Table:
    """Each policy's outage and bursts at the point shown."""
    rows = [
        {
            "Policy": row.policy,
            "User": user,
            "Outage": row[f"outage_{user}"],
            "95 % interval": "{:.3g} to {:.3g}".format(
                *row[[f"outage_{user}_low", f"outage_{user}_high"]]
            ),
            "Mean burst (s)": row[f"mean_burst_{user}_s"],
        }
        for _, row in _shown(analysis).iterrows()
        for user in analysis.relay.link.users
    ]
    return Table(pd.DataFrame(rows), f"At {place(analysis)}", dict.fromkeys(rows[0], ".3g"))


def _ledger_table(analysis: SlotAnalysis) -> Table:
    columns = {
        row.policy: [quantity(row[name], "W") for name in _LEDGER]
        for _, row in _shown(analysis).iterrows()
    }
    frame = pd.DataFrame({"Mean power": list(_LEDGER.values()), **columns})
    return Table(frame, f"Where the energy goes at {place(analysis)}")


def _duration(seconds: float) -> str:
    if math.isinf(seconds):
        return "for ever"
    for unit, length_s in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if abs(seconds) >= 2 * length_s:
            return f"{seconds / length_s:.3g} {unit}"
    return quantity(seconds, "s")


def battery_findings(analysis: SlotAnalysis) -> Iterator[str]:
    """What the harvest is worth to the UAV's battery, at the point shown."""
    rows = _shown(analysis)
    if len(fixed := rows.dropna(subset="transmit_dbm")):
        powers = [f"{one.transmit_dbm:.1f} dBm ({one.policy})" for _, one in fixed.iterrows()]
        yield f"The relay sends with {' or '.join(powers)}."
    row = rows.iloc[-1]
    if row.hover_w and row.harvested_w > 0:
        yield (
            f"Hovering takes {quantity(row.hover_w, 'W')}, {row.hover_w / row.harvested_w:.2g} "
            f"times the harvest of {quantity(row.harvested_w, 'W')}."
        )
    lasts = f"The UAV's battery lasts {_duration(row.life_s)}"
    if math.isinf(row.life_s):
        yield f"Nothing draws on the UAV's battery ({row.policy})."
    elif row.life_gained_s < 0:
        yield f"{lasts}. It feeds the store, so harvesting gains nothing ({row.policy})."
    else:
        yield f"{lasts}, of which harvesting gains {_duration(row.life_gained_s)} ({row.policy})."


def _start_findings(analysis: SlotAnalysis) -> Iterator[str]:
    row, relay = _shown(analysis).iloc[0], analysis.relay
    if row.settling_loss_w > 0:
        share = percent(row.settling_loss_w / (row.steady_w + row.idle_draw_w))
        yield f"Settling takes {share} of what the steady state offers."
    if row.cold_share:
        yield f"The converter is not running in {percent(row.cold_share)} of slots."
    if relay.store.initial_j is not None:
        never = math.isnan(row.first_sent_s)
        when = "never sends" if never else f"first sends after {_duration(row.first_sent_s)}"
        yield f"From the store's opening charge the relay {when} ({row.policy})."
    yield from _empty_store_findings(analysis)


def _empty_store_findings(analysis: SlotAnalysis) -> Iterator[str]:
    """Whether, and when, a relay with no help starts: at the point shown, and over the sweep."""
    table, shown = (rows[rows.policy != _ASSISTED] for rows in (analysis.table, _shown(analysis)))
    if shown.empty:
        yield "The UAV's battery starts the relay at once, even from an empty store."
        return
    row = shown.iloc[-1]
    if not row.starts_from_empty:
        yield f"From an empty store the relay does not start within the run ({row.policy})."
    else:
        free = "" if analysis.relay.supply.cold else ", if its converter works from 0 V"
        yield (
            f"From an empty store the relay first sends after {_duration(row.from_empty_s)} "
            f"({row.policy}){free}."
        )
    starts = table[table.policy == row.policy].groupby("input_dbm").starts_from_empty.all()
    if starts.any() and not starts.all():
        yield f"The least swept power at which it starts is {starts.idxmax():.4g} dBm."
    elif len(starts) > 1 and not table.starts_from_empty.any():
        yield "Nor does it at any other swept power: something else must charge its store first."


def _assumptions(analysis: SlotAnalysis) -> Iterator[str]:
    relay = analysis.relay
    yield from analysis.scenario.hardware_assumptions()
    if (settling := relay.supply.settling) is None:
        yield "The harvester settles at once."
    else:
        leaks = f"its capacitor leaks with a time constant of {_duration(settling.hold_s)}"
        yield (
            "The converter holds the rectifier's output, so no fade is bridged. Between harvests "
            f"{leaks}, which the next harvest makes good."
            if settling.is_held
            else "The rectifier settles with one time constant at each power. Between harvests it "
            f"is unloaded, and {leaks}."
        )
    if relay.supply.cold is None:
        yield "No cold start is charged."
    idle = quantity(relay.supply.idle_w, "W") if relay.supply.idle_w else "nothing"
    yield (
        f"The harvester's curve holds whatever the store's level. It draws {idle} outside the "
        "harvest time."
    )
    yield "The relay knows when the first hop has failed, and knows nothing of the second's fading."
    yield "Each channel is constant over a slot, and every hop changes at the same rate."
    if relay.store.initial_j is None:
        yield (
            f"The store starts at its reserve, and {WARM_UP_SLOTS:,} slots run before any count. "
            "Where that is too few, a whole run does."
        )
    yield "The battery life gained is over a relay that sends the same on the battery alone."


def present_slots(analysis: SlotAnalysis, run: Run) -> None:
    """Give `run` the tables, figures, report and summary of `analysis`."""
    scenario, slot_s, where = analysis.scenario, analysis.relay.slot_s, place(analysis)
    record(run, scenario, analysis.harvesters, analysis.warnings, pd.DataFrame())
    run.settings = {"block_s": slot_s} | scenario.keys_in_force(slots=True)
    run.csv("slots.csv", analysis.table)
    run.csv("bursts.csv", analysis.bursts)
    run.csv("trace.csv", analysis.trace)

    title = (
        f"{scenario.describe()} powered by {analysis.harvesters[0].name}, over "
        f"{analysis.slots:,} slots of {quantity(slot_s, 's')}"
    )
    policies, verdicts = policy_table(analysis), [*_start_findings(analysis)]
    verdicts += battery_findings(analysis)
    run.report = report = Report("The relay in time", title)
    report.section("Findings", policies, verdicts)
    caption = (
        f"Outage, with 95 % intervals from {BATCHES} batches of slots. The quadrature has no store "
        "and no settling."
    )
    report.section(
        "Outage",
        run.figure("outage", drawn(plot.slots, analysis), caption, data=["slots.csv"]),
        Table(analysis.table.head(1000), "As in slots.csv (up to 1,000 rows)", folded=True),
    )
    caption = f"The far user's bursts of outage: their mean, and their lengths at {where}."
    data = ["slots.csv", "bursts.csv"]
    report.section(
        "Bursts",
        run.figure("bursts", drawn(plot.bursts, analysis), caption, data=data),
        run.figure("trace", drawn(plot.slot_trace, analysis), f"The first slots at {where}."),
    )
    caption = "The harvest beside the power to hover, and the battery life that it gains."
    report.section(
        "Energy",
        run.figure("battery", drawn(plot.battery, analysis), caption, data=["slots.csv"]),
        _ledger_table(analysis),
    )
    report.section("What is assumed ideal", list(_assumptions(analysis)))
    report.section("Scenario", settings_table(run.settings, "Every key in force"))
    run.settings["slots"] = analysis.slots
    run.summary += [f"{title}. At {where}:", policies, *verdicts]
