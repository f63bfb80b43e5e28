"""`cosim sweep`: from a harvester to outage against input power."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(
    writes="outage.csv required.csv harvester.csv monte_carlo.csv comparison.csv orthogonal.csv "
    "noma.csv gaps.csv outage throughput harvester schematic"
)
def sweep(
    run: "Run",
    scenario_file: Annotated[
        Path | None,
        typer.Argument(metavar="[SCENARIO.toml]", help="Without one, every key has its default."),
    ] = None,
    overrides: options.Overrides = None,
    compare: Annotated[
        str | None,
        typer.Option(metavar="A,B,…", help="Built-ins, SPICE files or tables to overlay."),
    ] = None,
    targets: Annotated[
        str, typer.Option(metavar="LIST", help="The outages to find the input power for.")
    ] = "0.1,0.01,0.001",
    blocks: Annotated[
        int,
        typer.Option(
            min=0, max=10**9, metavar="N", help="Blocks in the Monte Carlo check; 0: none."
        ),
    ] = 200_000,
    seed: options.Seed = 0,
) -> None:
    """Outage against input RF power or any other key, for a relay that runs on a harvester."""
    import cosim

    scenario = cosim.Scenario.from_file(scenario_file, overrides or ())
    run.read([scenario_file] if scenario_file else [])
    outages = cosim.parse_list(targets).tolist()
    if compare is not None:
        from cosim.outage.comparison import compare_harvesters
        from studies.sweep.comparison import present_comparison

        sources = [name.strip() for name in compare.split(",") if name.strip()]
        comparison = compare_harvesters(
            scenario, sources, targets=outages, blocks=blocks, seed=seed, runner=run.runner
        )
        present_comparison(comparison, run)
    elif scenario.sweep.other_axes:
        from cosim.outage.grid import analyse_grid
        from studies.sweep.grid import present_grid

        present_grid(analyse_grid(scenario, blocks=blocks, seed=seed, runner=run.runner), run)
    else:
        analysis = cosim.analyse_sweep(
            scenario,
            targets=outages,
            blocks=blocks,
            seed=seed,
            **run.runner.keywords,
        )
        from studies.sweep.report import present

        present(analysis, run)
