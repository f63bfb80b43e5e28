"""`cosim sweep`: from a harvester to outage against input power."""

from pathlib import Path
from typing import Annotated

import typer

from studies.frame import options


def sweep(
    scenario_file: Annotated[
        Path | None,
        typer.Argument(metavar="[SCENARIO.toml]", help="Without one, every key has its default."),
    ] = None,
    overrides: options.Overrides = None,
    targets: Annotated[
        str, typer.Option(metavar="LIST", help="The outages to find the input power for.")
    ] = "0.1,0.01,0.001",
    blocks: Annotated[
        int,
        typer.Option(
            min=0, max=10**9, metavar="N", help="Blocks in the Monte Carlo check; 0: none."
        ),
    ] = 200_000,
    out: options.Out = Path("results/sweep"),
    figure_format: options.Format = options.FigureFormat.png,
    jobs: options.Jobs = None,
    no_cache: options.NoCache = False,
    seed: options.Seed = 0,
) -> None:
    """Outage against input RF power, for a relay that runs on a harvester."""
    import cosim
    from studies.frame.run import start_run

    if scenario_file is None:
        scenario = cosim.Scenario().with_overrides(overrides or ())
    else:
        scenario = cosim.Scenario.from_file(scenario_file, overrides or ())
    with start_run(
        "sweep", out, figure_format=figure_format, jobs=jobs, no_cache=no_cache, seed=seed
    ) as run:
        run.read([scenario_file] if scenario_file else [])
        analysis = cosim.analyse_sweep(
            scenario,
            targets=cosim.parse_list(targets).tolist(),
            blocks=blocks,
            seed=seed,
            jobs=jobs,
            cache=not no_cache,
            progress=run.runner.progress,
        )
        from studies.sweep.report import present

        present(analysis, run)
