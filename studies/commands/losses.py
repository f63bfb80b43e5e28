"""`cosim losses`."""

from typing import TYPE_CHECKING, Annotated

import typer

from studies.circuits import chain_options as chain
from studies.frame import circuit_options as shared
from studies.frame.command import command

if TYPE_CHECKING:
    from studies.frame.run import Run


@command(writes="losses.csv losses")
def losses(
    run: "Run",
    circuit: shared.Circuit,
    frequency_hz: shared.Frequency = None,
    input_dbm: shared.Powers = None,
    load_ohm: Annotated[
        float | None, typer.Option(metavar="R", help="The resistor, for the rectifier alone.")
    ] = None,
    converter: chain.Converter = None,
    output_v: chain.OutputVoltage = None,
    inductor_h: chain.Inductor = None,
    voc_share: chain.VocShare = None,
    hold_v: chain.HoldVoltage = None,
    limit_v: chain.LimitVoltage = None,
    controller_w: chain.ControllerPower = None,
    temperature_c: shared.Temperature = None,
    param: shared.Parameters = None,
    subckt: shared.Subckt = None,
    ports: shared.Ports = None,
    source_ohm: shared.SourceOhm = None,
    antenna: shared.Antenna = None,
    antenna_dc: shared.AntennaDc = None,
    antenna_harmonics: shared.AntennaHarmonics = None,
) -> None:
    """Measure where the power goes: reflection, match, conduction, leakage, gate drive, load."""
    from cosim.startup import power_budget
    from studies.circuits.losses_report import report_losses

    settings = chain.converter_settings(
        converter,
        output_v=output_v,
        inductor_h=inductor_h,
        voc_share=voc_share,
        hold_v=hold_v,
        limit_v=limit_v,
        controller_w=controller_w,
    )
    rectifier = shared.open_rectifier(run, circuit, subckt, ports)
    settings |= {
        **shared.conditions(
            rectifier, frequency_hz=frequency_hz, input_dbm=input_dbm, temperature_c=temperature_c
        ),
        "load_ohm": rectifier.written("load_ohm")
        if load_ohm is None and not converter
        else load_ohm,
        "parameters": shared.single_parameters(param),
    }
    run.settings |= settings
    settings["source"] = shared.choose_source(
        run, rectifier, source_ohm, antenna, antenna_dc, antenna_harmonics
    )
    frame = power_budget.losses(rectifier, **run.runner.keywords, **settings)
    report_losses(run, rectifier.name, frame)
