"""`cosim waveform`."""

from typing import TYPE_CHECKING, Annotated

import typer

from studies.frame import circuit_options as shared
from studies.frame import table_options
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="waveform.csv envelopes.csv waveform envelopes")
def waveform(
    run: "Run",
    circuit: table_options.CircuitOrTable,
    signals: Annotated[
        list[str],
        typer.Argument(
            metavar="WAVEFORM...",
            help="two-tone, multisine, ofdm, single-carrier, spatial, tone, or a SigMF recording.",
        ),
    ],
    frequency_hz: shared.Frequency = None,
    input_dbm: shared.Powers = None,
    load_ohm: shared.Loads = None,
    output_f: Annotated[
        str, typer.Option(metavar="LIST", help="A capacitor added beside the resistor.")
    ] = "0",
    held_v: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="For a table: steer the load to this voltage."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A waveform's key, such as bandwidth_hz=5e6."
        ),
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
    column: table_options.Columns = None,
    rows: table_options.Rows = None,
) -> None:
    """Simulate a rectifier under modulated carriers, beside an unmodulated one."""
    import cosim
    from cosim.waveforms.signals import build_envelope, named_apart, shared_keys, source_files
    from studies.circuits.waveform_report import report_waveforms

    sections = shared_keys(signals, overrides or ())
    envelopes = named_apart([build_envelope(keys) for keys in sections])
    run.read(path for keys in sections for path in source_files(keys))
    conditions = {
        "frequency_hz": frequency_hz,
        "input_dbm": input_dbm,
        "load_ohm": load_ohm,
        "temperature_c": temperature_c,
    }
    rectifier, conditions, source = table_options.open_circuit_or_table(
        run,
        circuit,
        conditions,
        subckt=subckt,
        ports=ports,
        source_ohm=source_ohm,
        antenna=antenna,
        antenna_dc=antenna_dc,
        antenna_harmonics=antenna_harmonics,
    )
    settings: dict = {
        **conditions,
        **table_options.table_keywords(column, rows),
        "held_v": held_v,
        "output_f": output_f,
        "parameters": shared.single_parameters(param),
        "engine": engine.value,
    }
    frame = cosim.harvest_waveform(
        rectifier,
        envelopes,
        source=source,
        **run.runner.keywords,
        **settings,
    )
    run.read(frame.attrs["files"])
    in_force = [keys.model_dump(exclude=set(keys.idle_keys())) for keys in sections]
    run.settings |= settings | {"waveforms": in_force}
    report_waveforms(run, rectifier.name, envelopes, frame)
