"""`cosim settle`."""

from typing import TYPE_CHECKING, Annotated

import typer

from cosim.errors import InputError
from studies.circuits import chain_options as chain
from studies.frame import circuit_options as shared
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="settling.csv waveforms.csv sensitivity.csv pulses.csv settling")
def settle(
    run: "Run",
    circuit: shared.Circuit,
    frequency_hz: shared.Frequency = None,
    input_dbm: shared.Powers = None,
    load_ohm: Annotated[
        float | None,
        typer.Option(metavar="R", help="The resistor on the rectifier or, if any, on the store."),
    ] = None,
    reach_v: Annotated[
        float | None,
        typer.Option(
            metavar="V", help="The output that defines a rectifier's sensitivity; 1 by default."
        ),
    ] = None,
    converter: chain.Converter = None,
    store_f: Annotated[
        float | None, typer.Option(metavar="C", help="The storage capacitor; 1e-6 by default.")
    ] = None,
    precharge_v: Annotated[
        float | None, typer.Option(metavar="V", help="The store's first voltage; 0 by default.")
    ] = None,
    output_v: chain.OutputVoltage = None,
    inductor_h: chain.Inductor = None,
    voc_share: chain.VocShare = None,
    hold_v: chain.HoldVoltage = None,
    limit_v: chain.LimitVoltage = None,
    controller_w: chain.ControllerPower = None,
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
    """Simulate start-up from cold: rise and settling times, waveforms and sensitivity."""
    from cosim.startup.settling import simulate_start_up
    from studies.circuits.settle_report import report_settling

    settings = chain.converter_settings(
        converter,
        store_f=store_f,
        precharge_v=precharge_v,
        output_v=output_v,
        inductor_h=inductor_h,
        voc_share=voc_share,
        hold_v=hold_v,
        limit_v=limit_v,
        controller_w=controller_w,
    )
    if reach_v is not None:
        if converter:
            raise InputError("--reach-v is for the rectifier alone; a converter has --output-v")
        settings["reach_v"] = reach_v
    rectifier = shared.open_rectifier(run, circuit, subckt, ports)
    settings |= {
        **shared.conditions(
            rectifier, frequency_hz=frequency_hz, input_dbm=input_dbm, temperature_c=temperature_c
        ),
        "load_ohm": rectifier.written("load_ohm")
        if load_ohm is None and not converter
        else load_ohm,
        "parameters": shared.single_parameters(param),
        "engine": engine.value,
    }
    source = shared.choose_source(
        run, rectifier, source_ohm, antenna, antenna_dc, antenna_harmonics
    )
    found = simulate_start_up(rectifier, source=source, **run.runner.keywords, **settings)
    run.settings |= settings | found.converter
    report_settling(run, rectifier.name, found)
