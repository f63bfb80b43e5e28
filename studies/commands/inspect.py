"""`cosim inspect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import circuit_options as shared
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(
    writes="waves.csv spectrum.csv radiated.csv impedance.csv source_pull.csv load_map.csv "
    "waves smith maps"
)
def inspect(
    run: "Run",
    circuit: shared.Circuit,
    frequency_hz: shared.Frequency = None,
    input_dbm: Annotated[float | None, typer.Option(metavar="P", help="Available power.")] = None,
    load_ohm: Annotated[
        float | None, typer.Option(metavar="R", help="The resistor on the output.")
    ] = None,
    probe: Annotated[
        list[str] | None,
        typer.Option(metavar="SIGNAL", help="Draw this, such as v(a), v(a,b) or i(d1)."),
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
    """Look inside a rectifier: waveforms, harmonics, Smith charts, source pull and a load map."""
    from studies.circuits.inspect_report import report_inside

    rectifier = shared.open_rectifier(run, circuit, subckt, ports)
    settings: dict = {
        **shared.conditions(rectifier, frequency_hz=frequency_hz, input_dbm=input_dbm),
        **shared.conditions(rectifier, load_ohm=load_ohm, temperature_c=temperature_c),
        "parameters": shared.single_parameters(param),
        "engine": engine.value,
    }
    source = shared.choose_source(
        run, rectifier, source_ohm, antenna, antenna_dc, antenna_harmonics
    )
    run.settings |= settings
    report_inside(run, rectifier, settings | {"source": source}, probe or [])
