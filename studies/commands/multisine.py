"""`cosim multisine`."""

from typing import TYPE_CHECKING, Annotated

from studies.frame import circuit_options as shared
from studies.frame import options, table_options
from studies.frame.command import command
from studies.frame.options import option

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="multisine.csv tones.csv transmit.sigmf multisine")
def multisine(
    run: "Run",
    circuit: table_options.CircuitOrTable,
    frequency_hz: shared.Frequency = None,
    input_dbm: Annotated[
        str | None, option("LIST", "The power sent, as through a gain of 1.")
    ] = None,
    channel: Annotated[
        str, option("NAME", "flat, tdl-a to e, epa, eva or etu, or a table of complex gains.")
    ] = "tdl-a",
    tones: Annotated[int | None, option("N", "8 by default, or the table's rows.")] = None,
    bandwidth_hz: Annotated[float, option("B", "From the lowest tone to the highest.")] = 10e6,
    antennas: Annotated[int | None, option("M", "At the transmitter; 1 by default.")] = None,
    delay_spread_s: Annotated[float | None, option("S", "Of a TDL; 100 ns by default.")] = None,
    load_ohm: Annotated[float | None, option("R", "Else each waveform has its best load.")] = None,
    output_f: Annotated[float, option("C", "A capacitor added beside the resistor.")] = 0.0,
    held_v: Annotated[float | None, option("V", "For a table: steer the load to this.")] = None,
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
    channel_column: table_options.Columns = None,
    channel_rows: table_options.Rows = None,
    seed: options.Seed = 0,
) -> None:
    """Choose tones, phases and a beam for a channel on the real rectifier, beside three rivals."""
    import cosim
    from studies.circuits.multisine_report import report_multisine

    conditions = {
        "frequency_hz": frequency_hz,
        "input_dbm": input_dbm,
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
    of_channel = table_options.table_keywords(channel_column, channel_rows)
    settings: dict = {
        **conditions,
        "channel": channel,
        "tones": tones,
        "bandwidth_hz": bandwidth_hz,
        "antennas": antennas,
        "delay_spread_s": delay_spread_s,
        "load_ohm": load_ohm,
        "output_f": output_f,
        "held_v": held_v,
        "parameters": shared.single_parameters(param),
        "engine": engine.value,
        **table_options.table_keywords(column, rows),
        **{f"channel_{key}": value for key, value in of_channel.items()},
    }
    design = cosim.design_multisine(
        rectifier, source=source, seed=seed, **run.runner.keywords, **settings
    )
    run.read(design.files)
    run.settings |= settings
    report_multisine(run, rectifier.name, design)
