"""`cosim corners`: how process, temperature and tolerances move the outage curve."""

from typing import TYPE_CHECKING, Annotated

import typer

from cosim.errors import InputError
from studies.frame import options
from studies.frame.command import command
from studies.sweep.options import Precision, ScenarioFile, SystemFile, read_scenario

if TYPE_CHECKING:
    from studies.frame.run import Run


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


@command(writes="corners.csv yield.csv parts.csv band yield")
def corners(
    run: "Run",
    scenario_file: ScenarioFile = None,
    system: SystemFile = None,
    overrides: options.Overrides = None,
    target_outage: Annotated[
        float, typer.Option(metavar="P", help="The outage that every user must stay within.")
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
    precision: Precision = 0.1,
    seed: options.Seed = 0,
) -> None:
    """A band on the outage curve and a yield, over process, temperature and tolerances."""
    import cosim
    from studies.circuits.corners_report import report_corners

    scenario, harvester = read_scenario(run, scenario_file, overrides, system)
    found = cosim.corners(
        scenario,
        target_outage=target_outage,
        input_dbm=input_dbm,
        spread=_spreads(spread or []),
        temperature_c=temperature_c,
        parts=parts,
        harvester=harvester,
        precision=precision,
        seed=seed,
        **run.runner.keywords,
    )
    report_corners(run, found)
