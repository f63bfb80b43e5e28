"""The paper's claim that harvesting extends the UAV's battery life, which has no figure there."""

from cosim import plot
from cosim.systems.relay import RelayScenario
from cosim.systems.relay.slots.analysis import SLOTS, analyse_slots
from studies.frame.claims import Claim, incomparable, judged
from studies.frame.figures import drawn
from studies.frame.report import Report, quantity
from studies.frame.run import Run
from studies.papers.noma.harvesting import INPUT_DBM, Harvesters
from studies.relay.slot_report import policy_table

NOTICEABLE_PERCENT = 1.0


def study(run: Run, report: Report, circuits: Harvesters, quick: bool, seed: int) -> list[Claim]:
    """Add the relay in time with the paper's circuit, and judge the battery life gained."""
    name, harvester = next(iter(circuits.items()))
    scenario = RelayScenario().with_overrides({"sweep.input_dbm": f"-22:-8:{2 if quick else 0.5}"})
    found = analyse_slots(
        scenario,
        slots=SLOTS // 10 if quick else SLOTS,
        seed=seed,
        harvester=harvester,
        **run.runner.keywords,
    )
    run.csv("slots.csv", found.table)
    rows = found.table[found.table.input_dbm == INPUT_DBM]
    best = rows.sort_values("life_gained_s").iloc[-1]
    verdict = (
        f"At {INPUT_DBM:g} dBm {name} harvests {quantity(best.harvested_w, 'W')}, and hovering "
        f"takes {quantity(best.hover_w, 'W')}. The best policy adds "
        f"{quantity(best.life_gained_s, 's')} to a flight of {best.life_s / 60:.0f} minutes."
    )
    run.summary.append(verdict)
    caption = "Outage under each policy, with 95 % intervals."
    outage = run.figure("storage", drawn(plot.slots, found), caption, data=["slots.csv"])
    caption = "The harvest beside the power to hover, and the battery life that it gains."
    report.section(
        "Stored energy and battery life",
        f"The default scenario with {name}, over {found.slots:,} slots of "
        f"{quantity(found.relay.slot_s, 's')} at a Doppler shift of "
        f"{scenario.storage.doppler_hz:g} Hz. The store is "
        f"{quantity(scenario.storage.capacitance_f, 'F')}, and the UAV a quadcopter of "
        f"{scenario.uav.mass_kg:g} kg with {scenario.uav.battery_wh:g} Wh. {verdict}",
        outage,
        policy_table(found),
        run.figure("battery", drawn(plot.battery, found), caption, data=["slots.csv"]),
    )
    return [
        judged(
            "Harvesting extends the UAV's battery life",
            paper=NOTICEABLE_PERCENT,
            measured=100 * best.life_gained_s / (best.life_s - best.life_gained_s),
            unit="%",
            within=0,
            better="higher",
            note="The paper gives no figure, so an extension is read as "
            f"{NOTICEABLE_PERCENT:g} % of the flight or more. {verdict}",
        ),
        incomparable(
            "The battery life gained",
            measured=best.life_gained_s,
            unit="s",
            why="The paper gives no figure. Measured is the gain over a relay that sends the same "
            "on its battery alone.",
        ),
    ]
