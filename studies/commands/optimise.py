"""`cosim optimise`: the best values of a scenario's keys at each input power."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


class Objective(StrEnum):
    outage = "outage"
    far = "far"
    near = "near"
    mean = "mean"
    throughput = "throughput"


@command(
    writes="optimum.csv baseline.csv sensitivity.csv designs.csv optimum.toml design.cir optimum "
    "designs sensitivity schematic"
)
def optimise(
    run: "Run",
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="KEY[=LOW:HIGH],...",
            help="Keys such as relay.harvest_fraction, a circuit's .params, `match` or `circuit`.",
        ),
    ],
    scenario_file: Annotated[
        Path | None,
        typer.Argument(metavar="[SCENARIO.toml]", help="Without one, every key has its default."),
    ] = None,
    objective: Annotated[
        Objective,
        typer.Option(case_sensitive=False, help="By default, the worse user's outage."),
    ] = Objective.outage,
    ignore_ratings: Annotated[
        bool, typer.Option("--ignore-ratings", help="Allow devices past their voltage ratings.")
    ] = False,
    overrides: options.Overrides = None,
    seed: Annotated[int, typer.Option(hidden=True, help="The search draws nothing.")] = 0,
) -> None:
    """Choose keys of the link and the circuit together, for least outage or most throughput."""
    from cosim.optimising.optimum import optimise as search
    from cosim.scenarios.model import Scenario
    from studies.optimising.report import present

    scenario = Scenario.from_file(scenario_file, overrides or ())
    run.read([scenario_file] if scenario_file else [])
    optimum = search(
        scenario,
        vary,
        objective=objective.value,
        within_ratings=not ignore_ratings,
        **run.runner.keywords,
    )
    present(optimum, scenario, run)
    run.settings["within_ratings"] = not ignore_ratings
