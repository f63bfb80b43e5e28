"""`cosim harvest`."""

from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import circuit_options as shared
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="harvest.csv harvest schematic")
def harvest(
    run: "Run",
    circuit: shared.Circuit,
    frequency_hz: Annotated[str, typer.Option(metavar="LIST", help="The carrier, such as 900e6.")],
    input_dbm: shared.Powers,
    load_ohm: Annotated[str, typer.Option(metavar="LIST", help="The resistor on the output.")],
    temperature_c: Annotated[str, typer.Option(metavar="LIST")] = "27",
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIST", help="Set or sweep a .param of the deck."),
    ] = None,
    engine: shared.Engine = shared.EngineChoice.auto,
    subckt: shared.Subckt = None,
    ports: shared.Ports = None,
    source_ohm: shared.SourceOhm = None,
    antenna: shared.Antenna = None,
    match_hz: Annotated[
        float | None,
        typer.Option(metavar="F", help="Match a built-in here, not at each frequency."),
    ] = None,
    touchstone: Annotated[
        bool, typer.Option("--touchstone", help="Also write the input impedance as .s1p files.")
    ] = False,
) -> None:
    """Simulate a rectifier's steady state at every combination of the lists."""
    import cosim
    from studies.circuits.harvest_report import add_touchstone, report_harvest

    if touchstone:
        run.reserve("impedance.s1p impedance_[0-9]*.s1p")
    rectifier = shared.open_rectifier(run, circuit, subckt, ports)
    settings: dict = {
        "frequency_hz": frequency_hz,
        "input_dbm": input_dbm,
        "load_ohm": load_ohm,
        "temperature_c": temperature_c,
        "parameters": shared.split_parameters(param),
        "match_hz": match_hz,
        "engine": engine.value,
    }
    source = shared.choose_source(run, source_ohm, antenna)
    frame = cosim.harvest(rectifier, source=source, **run.runner.keywords, **settings)
    run.settings |= settings
    if rectifier.built_in and match_hz is None and frame["frequency_hz"].nunique() > 1:
        run.warnings.append(
            f"{rectifier.name} is matched anew at each frequency; for one circuit's bandwidth "
            "give --match-hz"
        )
    drawing = None
    if rectifier.built_in:
        from studies.circuits.schematics import schematic

        drawing = schematic(run, rectifier.built_in, rectifier.deck, frame.attrs["parameters"])
    report_harvest(run, rectifier.name, frame, drawing)
    run.csv("harvest.csv", add_touchstone(run, frame) if touchstone else frame)
