"""`cosim slots`: the relay in time, on the energy in its store."""

from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import options
from studies.frame.command import command
from studies.sweep.options import ScenarioFile

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="slots.csv bursts.csv trace.csv outage bursts trace battery")
def slots(
    run: "Run",
    scenario_file: ScenarioFile = None,
    overrides: options.Overrides = None,
    count: Annotated[
        int, typer.Option("--slots", metavar="N", help="Slots at each power and under each policy.")
    ] = 1_000_000,
    seed: options.Seed = 0,
) -> None:
    """Outage, its bursts and the battery life gained, for a relay that stores its energy."""
    from cosim.scenarios.model import Scenario
    from cosim.systems.relay.slots.analysis import analyse_slots
    from studies.relay.slot_report import present_slots

    scenario = Scenario.from_file(scenario_file, overrides or ())
    run.read([scenario_file] if scenario_file else [])
    present_slots(analyse_slots(scenario, slots=count, seed=seed, **run.runner.keywords), run)
