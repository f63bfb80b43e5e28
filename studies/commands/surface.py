"""`cosim surface`."""

from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import circuit_options as shared
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="surface.csv best_load.csv surface")
def surface(
    run: "Run",
    circuit: shared.Circuit,
    frequency_hz: shared.Frequency = None,
    input_dbm: shared.Powers = None,
    output_v: Annotated[
        str | None, typer.Option(metavar="LIST", help="From short to open circuit by default.")
    ] = None,
    temperature_c: shared.Temperature = None,
    param: shared.Parameters = None,
    engine: shared.Engine = shared.EngineChoice.auto,
    subckt: shared.Subckt = None,
    ports: shared.Ports = None,
    source_ohm: shared.SourceOhm = None,
    antenna: shared.Antenna = None,
    antenna_dc: shared.AntennaDc = None,
    antenna_harmonics: shared.AntennaHarmonics = None,
) -> None:
    """Simulate a rectifier's DC current against RF power and output voltage."""
    import cosim
    from studies.circuits.harvest_report import report_surface

    rectifier = shared.open_rectifier(run, circuit, subckt, ports)
    settings: dict = {
        **shared.conditions(
            rectifier, frequency_hz=frequency_hz, input_dbm=input_dbm, temperature_c=temperature_c
        ),
        "output_v": output_v,
        "parameters": shared.single_parameters(param),
        "engine": engine.value,
    }
    source = shared.choose_source(
        run, rectifier, source_ohm, antenna, antenna_dc, antenna_harmonics
    )
    result = cosim.surface(rectifier, source=source, **run.runner.keywords, **settings)
    run.settings |= settings
    report_surface(run, rectifier.name, result)
