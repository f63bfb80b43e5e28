"""A scenario's harvester from a measured table, under its waveform and at its load."""

from pathlib import Path

import numpy as np

from cosim.harvesters.measured import MeasuredCurve, measured_curve
from cosim.harvesters.readings import TABLE_OPTIONS
from cosim.scenarios.harvester import HarvesterSection
from cosim.tables import Choices
from cosim.waveforms.tabled import ASSUMPTION, TabledRectifier, read_surface
from link.units import dbm_to_w, w_to_dbm
from link.waveforms.envelopes import Envelope, tone

_STEP_DB = 0.25


def table_curve(
    keys: HarvesterSection, frequency_hz: float, envelope: Envelope | None
) -> MeasuredCurve:
    """With its `current_a`, if the table has several loads or voltages at each power."""
    choices = Choices(keys.table_columns, keys.table_rows, TABLE_OPTIONS)
    path = Path(str(keys.table))
    if envelope is None and keys.hold_v is None:
        return measured_curve(
            path,
            frequency_hz=frequency_hz,
            load_ohm=keys.load_ohm,
            columns=keys.table_columns,
            rows=keys.table_rows,
        )
    surface, warnings = read_surface(path, frequency_hz, choices)
    rectifier, signal = TabledRectifier(surface, keys.load_ohm, keys.hold_v), envelope or tone()
    low_dbm, high_dbm = w_to_dbm(surface.input_w[[1, -1]])
    input_dbm = np.linspace(low_dbm, high_dbm, round((high_dbm - low_dbm) / _STEP_DB) + 2).round(6)
    rows = rectifier.sweep(signal, input_dbm)
    load = "The best load is taken at each power: an upper bound for any fixed one."
    if keys.load_ohm or keys.hold_v:
        load = (
            f"The load is {keys.load_ohm:g} Ω."
            if keys.load_ohm
            else f"The output is held at {keys.hold_v:g} V."
        )
    return MeasuredCurve(
        input_w=dbm_to_w(input_dbm),
        output_w=rows.output_w.to_numpy(),
        current_a=surface,
        notes=(load, *[ASSUMPTION] * (envelope is not None)),
        warnings=(*warnings, *rectifier.doubts(signal.name, rows.round({"input_dbm": 1}))),
    )
