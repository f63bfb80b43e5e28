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
    frequency_hz: Annotated[
        str | None, typer.Option(metavar="LIST", help="The carrier, such as 900e6.")
    ] = None,
    input_dbm: shared.Powers = None,
    load_ohm: shared.Loads = None,
    temperature_c: Annotated[
        str | None, typer.Option(metavar="LIST", help="27, or the deck's own.")
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIST", help="Set or sweep a .param of the deck."),
    ] = None,
    engine: shared.Engine = shared.EngineChoice.auto,
    subckt: shared.Subckt = None,
    ports: shared.Ports = None,
    source_ohm: shared.SourceOhm = None,
    antenna: shared.Antenna = None,
    antenna_dc: shared.AntennaDc = None,
    antenna_harmonics: shared.AntennaHarmonics = None,
    tone: Annotated[
        list[str] | None,
        typer.Option(
            metavar="F[@DBM]", help="A further carrier; without dBm it follows the first."
        ),
    ] = None,
    match_hz: Annotated[
        str | None,
        typer.Option(metavar="F|each", help="Where a built-in is matched; mid-sweep by default."),
    ] = None,
    touchstone: Annotated[
        bool, typer.Option("--touchstone", help="Also write the input impedance as .s1p files.")
    ] = False,
) -> None:
    """Simulate a rectifier's steady state at every combination of the lists.

    What is left out is taken from the deck's own source and load, if it has them.
    """
    import cosim
    from cosim.lists import as_value
    from studies.circuits.harvest_report import add_touchstone, report_harvest
    from studies.frame.report import quantity

    if touchstone:
        run.reserve("impedance.s1p impedance_[0-9]*.s1p")
    rectifier = shared.open_rectifier(run, circuit, subckt, ports)
    settings: dict = {
        **shared.conditions(rectifier, frequency_hz=frequency_hz, input_dbm=input_dbm),
        **shared.conditions(rectifier, load_ohm=load_ohm, temperature_c=temperature_c),
        "parameters": shared.split_parameters(param),
        "match_hz": match_hz if match_hz in (None, "each") else as_value("match_hz", match_hz),
        "engine": engine.value,
        **({"tones": tone} if tone else {}),
    }
    source = shared.choose_source(
        run, rectifier, source_ohm, antenna, antenna_dc, antenna_harmonics
    )
    frame = cosim.harvest(rectifier, source=source, **run.runner.keywords, **settings)
    run.settings |= settings
    if rectifier.built_in and frame["frequency_hz"].nunique() > 1:
        if match_hz == "each":
            run.warnings.append(f"{rectifier.name} is another circuit at each frequency")
        else:
            matched = quantity(frame.attrs["match_hz"], "Hz")
            run.summary.append(f"One circuit, matched at {matched}; --match-hz moves that.")
    drawing = None
    if rectifier.built_in:
        from studies.circuits.schematic import schematic

        drawing = schematic(run, rectifier, frame.attrs["parameters"])
    report_harvest(run, rectifier.name, frame, drawing)
    run.csv("harvest.csv", add_touchstone(run, frame) if touchstone else frame)
