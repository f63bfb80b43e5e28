"""`cosim optimise`: the best values of a scenario's keys at each input power."""

from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import options
from studies.frame.command import command
from studies.sweep.options import Precision, ScenarioFile, SystemFile, read_scenario

if TYPE_CHECKING:
    from studies.frame.run import Run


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
            help="A scenario's keys, a system's or a circuit's parameters, `match` or `circuit`.",
        ),
    ],
    scenario_file: ScenarioFile = None,
    system: SystemFile = None,
    objective: Annotated[
        str,
        typer.Option(metavar="NAME", help="outage (the worst user's), a user, mean or throughput."),
    ] = "outage",
    ignore_ratings: options.IgnoreRatings = False,
    overrides: options.Overrides = None,
    precision: Precision = 0.1,
    seed: options.Seed = 0,
) -> None:
    """Choose keys of the link and the circuit together, for least outage or most throughput."""
    from cosim.optimising.optimum import optimise as search
    from studies.optimising.report import present

    scenario, harvester = read_scenario(run, scenario_file, overrides, system)
    optimum = search(
        scenario,
        vary,
        harvester=harvester,
        objective=objective,
        precision=precision,
        seed=seed,
        within_ratings=not ignore_ratings,
        **run.runner.keywords,
    )
    present(optimum, scenario, run)
    run.settings["within_ratings"] = not ignore_ratings
