"""`cosim fit`: adjust a deck to a measured table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import circuit_options as shared
from studies.frame import options, table_options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="fitted.cir fit.csv errors.csv parameters.csv fit")
def fit(
    run: "Run",
    circuit: shared.Circuit,
    measured: Annotated[
        list[Path], typer.Argument(metavar="MEASURED.csv…", help="The measurements of one board.")
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=LOW:HIGH],…", help="The .params to adjust; `board` has its own set."
        ),
    ] = None,
    param: shared.Parameters = None,
    hold_out_hz: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Frequencies to hold out; every second by default."),
    ] = None,
    hold_out_share: Annotated[
        float | None,
        typer.Option(metavar="S", help="Hold out random rows instead; 0.3 with one frequency."),
    ] = None,
    frequency_hz: Annotated[
        float | None, typer.Option(metavar="F", help="For a table with no frequency column.")
    ] = None,
    load_ohm: Annotated[
        float | None, typer.Option(metavar="R", help="For a table with no load column.")
    ] = None,
    column: table_options.Columns = None,
    rows: table_options.Rows = None,
    temperature_c: shared.Temperature = None,
    engine: shared.Engine = shared.EngineChoice.auto,
    subckt: shared.Subckt = None,
    ports: shared.Ports = None,
    source_ohm: shared.SourceOhm = None,
    antenna: shared.Antenna = None,
    antenna_dc: shared.AntennaDc = None,
    antenna_harmonics: shared.AntennaHarmonics = None,
    seed: options.Seed = 0,
) -> None:
    """Adjust a deck's .params to measurements, and report the error on rows held out."""
    import cosim
    from studies.circuits.fit_report import report_fit

    rectifier = shared.open_rectifier(run, circuit, subckt, ports)
    settings: dict = {
        "vary": vary or None,
        "parameters": shared.single_parameters(param),
        "hold_out_hz": hold_out_hz,
        "hold_out_share": hold_out_share,
        "frequency_hz": frequency_hz,
        "load_ohm": load_ohm,
        **table_options.table_keywords(column, rows),
        **shared.conditions(rectifier, temperature_c=temperature_c),
        "engine": engine.value,
    }
    found = cosim.fit(
        rectifier,
        measured,
        source=shared.choose_source(
            run, rectifier, source_ohm, antenna, antenna_dc, antenna_harmonics
        ),
        seed=seed,
        **run.runner.keywords,
        **settings,
    )
    run.read(measured)
    run.settings |= settings | {"held_out": found.held_out}
    report_fit(run, found, found.source)
