"""`cosim fit`: adjust a deck to a measured table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cosim.errors import InputError
from studies.frame import circuit_options as shared
from studies.frame import options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


def _pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs = [[part.strip() for part in text.split("=", 1)] for text in texts or ()]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError(f"{option} takes two words joined by =, got {' '.join(texts or ())!r}")
    return {pair[0]: pair[1] for pair in pairs}


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


@command(writes="fitted.cir fit.csv errors.csv parameters.csv fit")
def fit(
    run: "Run",
    circuit: shared.Circuit,
    measured: Annotated[Path, typer.Argument(metavar="MEASURED.csv", help="The measurements.")],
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
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=HEADER", help="Name a column, such as input_dbm=Level."),
    ] = None,
    rows: Annotated[
        list[str] | None,
        typer.Option(metavar="HEADER=VALUE", help="Use only these rows, such as board=A."),
    ] = None,
    temperature_c: shared.Temperature = 27.0,
    engine: shared.Engine = shared.EngineChoice.auto,
    subckt: shared.Subckt = None,
    ports: shared.Ports = None,
    source_ohm: shared.SourceOhm = None,
    antenna: shared.Antenna = None,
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
        "columns": _pairs("--column", column),
        "rows": {k: _number_or_text(v) for k, v in _pairs("--rows", rows).items()},
        "temperature_c": temperature_c,
        "engine": engine.value,
    }
    found = cosim.fit(
        rectifier,
        measured,
        source=shared.choose_source(run, source_ohm, antenna),
        seed=seed,
        **run.runner.keywords,
        **settings,
    )
    run.read([measured])
    run.settings |= settings | {"held_out": found.held_out}
    report_fit(run, found, measured.name)
