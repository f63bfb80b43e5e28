"""`cosim corners`: how process, temperature and tolerances move the outage curve."""

from pathlib import Path
from typing import Annotated

import typer

from cosim.errors import InputError
from studies.frame import options


def _spreads(texts: list[str]) -> dict[str, float]:
    found = {}
    for item in (item for text in texts for item in text.lower().split(",")):
        name, _, value = (part.strip() for part in item.partition("="))
        try:
            found[name] = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
        except ValueError:
            raise InputError(
                f"--spread takes NAME=VALUE, such as inductor=0.05; got {item!r}"
            ) from None
    return found


def corners(
    scenario_file: Annotated[
        Path | None,
        typer.Argument(metavar="[SCENARIO.toml]", help="Without one, every key has its default."),
    ] = None,
    overrides: options.Overrides = None,
    target_outage: Annotated[
        float, typer.Option(metavar="P", help="The outage that both users must stay within.")
    ] = 0.01,
    input_dbm: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="The mean power for the yield; the design power by default."
        ),
    ] = None,
    spread: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="A 3-sigma limit: threshold_v, or as a share mobility, diode_is, diode_rs, "
            "diode_cjo, inductor, capacitor or resistor.",
        ),
    ] = None,
    temperature_c: Annotated[
        str | None, typer.Option(metavar="LIST", help="By default 0, the scenario's and 70.")
    ] = None,
    parts: Annotated[int, typer.Option(metavar="N", help="Parts to draw.")] = 100,
    out: options.Out = Path("results/corners"),
    figure_format: options.Format = options.FigureFormat.png,
    jobs: options.Jobs = None,
    no_cache: options.NoCache = False,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
) -> None:
    """A band on the outage curve and a yield, over process, temperature and tolerances."""
    import cosim
    from studies.circuits.corners_report import report_corners
    from studies.frame.run import start_run

    scenario = cosim.Scenario.from_file(scenario_file, overrides or ())
    with start_run(
        "corners",
        out,
        figure_format=figure_format,
        jobs=jobs,
        no_cache=no_cache,
        scheduler=scheduler,
        seed=seed,
    ) as run:
        run.read([scenario_file] if scenario_file else [])
        found = cosim.corners(
            scenario,
            target_outage=target_outage,
            input_dbm=input_dbm,
            spread=_spreads(spread or []),
            temperature_c=temperature_c,
            parts=parts,
            seed=seed,
            jobs=jobs,
            cache=not no_cache,
            progress=run.runner.progress,
        )
        report_corners(run, found)
