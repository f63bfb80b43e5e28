"""`cosim design`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import circuit_options as shared
from studies.frame import options
from studies.frame.command import command
from studies.sweep.options import SystemFile, read_scenario

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="design.cir bench.cir design.csv design schematic")
def design(
    run: "Run",
    circuit: shared.Circuit,
    frequency_hz: Annotated[
        str | None, typer.Option(metavar="LIST", help="The carriers that one circuit must serve.")
    ] = None,
    input_dbm: Annotated[
        str | None, typer.Option(metavar="LIST", help="The available powers, or their means.")
    ] = None,
    objective: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The worst PCE (the default), the mean, or outage."),
    ] = None,
    series: Annotated[
        str | None, typer.Option(metavar="E24", help="Standard values for L, C and R: E3 to E96.")
    ] = None,
    match: Annotated[
        str,
        typer.Option(
            metavar="LIST", help="Networks to try: l, pi, t, double-l, stub, all or none."
        ),
    ] = "auto",
    substrate: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=VALUE,...", help="A stub's board: h=0.8m,er=4.3,tand=0.02,t=35u."
        ),
    ] = None,
    scenario_file: Annotated[
        Path | None,
        typer.Option("--scenario", metavar="FILE.toml", help="The system for a design by outage."),
    ] = None,
    overrides: options.Overrides = None,
    system: SystemFile = None,
    inductor_q: Annotated[
        float | None, typer.Option(metavar="Q", help="The deck's .param q, or a new match's; 80.")
    ] = None,
    vary: Annotated[
        str | None, typer.Option(metavar="NAME[=LOW:HIGH],...", help="The .params to choose.")
    ] = None,
    param: shared.Parameters = None,
    load_ohm: Annotated[
        float | None, typer.Option(metavar="R", help="Hold the load at this.")
    ] = None,
    rician_k: Annotated[
        float | None,
        typer.Option(metavar="K", help="Design for the mean under fading; 0 is Rayleigh."),
    ] = None,
    antennas: Annotated[int, typer.Option(metavar="N", help="Under fading, the best of N.")] = 1,
    ignore_ratings: options.IgnoreRatings = False,
    output_v: Annotated[
        float, typer.Option(metavar="V", help="The boost converter's output.")
    ] = 5.0,
    inductor_h: Annotated[
        str, typer.Option(metavar="LIST", help="The inductors among which the converter chooses.")
    ] = "10e-6,100e-6,1e-3",
    no_converter: Annotated[
        bool, typer.Option("--no-converter", help="The rectifier alone.")
    ] = False,
    temperature_c: shared.Temperature = None,
    engine: shared.Engine = shared.EngineChoice.auto,
    subckt: shared.Subckt = None,
    ports: shared.Ports = None,
    source_ohm: shared.SourceOhm = None,
    antenna: shared.Antenna = None,
    antenna_dc: shared.AntennaDc = None,
    antenna_harmonics: shared.AntennaHarmonics = None,
) -> None:
    """Choose a rectifier's match, sizes, stages and load, and a converter to follow it."""
    import cosim
    from cosim.lists import as_values
    from studies.circuits.design_report import report_converter, report_design

    if not no_converter:
        run.reserve("converter.cir converter.csv")
    rectifier = shared.open_rectifier(run, circuit, subckt, ports)
    inductors_h = as_values("--inductor-h", inductor_h)
    settings: dict = {
        **shared.conditions(
            rectifier, frequency_hz=frequency_hz, input_dbm=input_dbm, temperature_c=temperature_c
        ),
        "inductor_q": inductor_q,
        "objective": objective,
        "vary": vary,
        "series": series,
        "match": match,
        "substrate": shared.split_parameters(substrate.split(",")) if substrate else None,
        "parameters": shared.single_parameters(param),
        "load_ohm": load_ohm,
        "rician_k": rician_k,
        "antennas": antennas,
        "within_ratings": not ignore_ratings,
        "engine": engine.value,
    }
    source = shared.choose_source(
        run, rectifier, source_ohm, antenna, antenna_dc, antenna_harmonics
    )
    scenario = None
    if scenario_file or overrides or system:
        scenario = read_scenario(run, scenario_file, overrides, system)[0]
        run.settings |= {"system": scenario.system_name, "set": overrides}
    result = cosim.design(
        rectifier, source=source, scenario=scenario, **run.runner.keywords, **settings
    )
    run.settings |= settings
    report_design(
        run,
        rectifier,
        result,
        engine.value,
        faded=rician_k is not None,
        is_mean=(objective or "").lower() == "mean",
    )
    if not no_converter:
        run.settings |= {"output_v": output_v, "inductor_h": inductors_h}
        report_converter(run, result, output_v, inductors_h)
