"""`cosim sweep`: from a harvester to outage against input power."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from studies.frame import options
from studies.frame.command import command
from studies.sweep.options import Precision, ScenarioFile, SystemFile, read_scenario

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(
    writes="outage.csv required.csv harvester.csv monte_carlo.csv comparison.csv gaps.csv outage "
    "harvester schematic"
)
def sweep(
    run: "Run",
    scenario_file: ScenarioFile = None,
    overrides: options.Overrides = None,
    system: SystemFile = None,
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
    precision: Precision = 0.1,
    seed: options.Seed = 0,
) -> None:
    """Outage against input RF power or any other key, for a system that runs on a harvester."""
    import cosim

    scenario, harvester = read_scenario(run, scenario_file, overrides, system)
    run.reserve(scenario.writes)
    outages = cosim.parse_list(targets).tolist()
    shared: dict[str, Any] = {
        "harvester": harvester,
        "blocks": blocks,
        "precision": precision,
        "seed": seed,
    }
    shared |= run.runner.keywords
    if compare is not None:
        from studies.sweep.comparison import present_comparison

        sources = [name.strip() for name in compare.split(",") if name.strip()]
        comparison = cosim.compare_harvesters(scenario, sources, targets=outages, **shared)
        present_comparison(comparison, run)
    elif scenario.sweep.other_axes:
        from studies.sweep.grid import present_grid

        present_grid(cosim.analyse_grid(scenario, **shared), run)
    else:
        from studies.sweep.report import present

        is_estimated = getattr(scenario, "estimator", None) not in (None, "perfect")
        if is_estimated:
            run.reserve("estimators.csv estimator_outage.csv estimators")
        analysis, extra = cosim.analyse_sweep(scenario, targets=outages, **shared), None
        if is_estimated:
            from studies.relay.estimators import estimator_section

            extra = estimator_section(analysis, run)
        present(analysis, run, extra)
