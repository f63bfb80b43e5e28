"""`cosim design`."""

from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import circuit_options as shared
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="design.cir bench.cir design.csv design schematic")
def design(
    run: "Run",
    circuit: shared.Circuit,
    frequency_hz: shared.Frequency = None,
    input_dbm: Annotated[
        float | None, typer.Option(metavar="P", help="The available power, or its mean.")
    ] = None,
    inductor_q: Annotated[
        float | None, typer.Option(metavar="Q", help="The deck's .param q; 80 in the built-ins.")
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
    ignore_ratings: Annotated[
        bool, typer.Option("--ignore-ratings", help="Allow devices past their voltage ratings.")
    ] = False,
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
        "vary": vary,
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
    result = cosim.design(rectifier, source=source, **run.runner.keywords, **settings)
    run.settings |= settings
    report_design(run, rectifier, result, engine.value, faded=rician_k is not None)
    if not no_converter:
        run.settings |= {"output_v": output_v, "inductor_h": inductors_h}
        report_converter(run, result, output_v, inductors_h)
