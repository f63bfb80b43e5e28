"""`cosim.power_trace`: the harvested power in time, for simulators that take a trace."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.harvesters.base import Harvester
from cosim.harvesters.described import as_harvester
from cosim.harvesters.readings import COLUMNS
from cosim.tables import TIME, Choices, Column, read_table, refuse_several_series
from cosim.tables.choices import ColumnChoices, RowChoices
from link.checks import require_positive, require_within
from link.fading.law import Fading
from link.fading.rician import RAYLEIGH
from link.prediction.clarke import Clarke
from link.units import dbm_to_w

MOST_STEPS = 2_000_000
_COLUMNS = [
    Column("time_s", "t|time|timestamp|elapsed(?:time)?", {**TIME, "min": 60, "h": 3600}),
    Column(
        "input_w", f"{COLUMNS[0].stems}|p|power|level|rssi|received(power)?|prx", COLUMNS[0].units
    ),
]


def _harvested(
    harvester: Harvester | Callable[[Any], Any], time_s: np.ndarray, input_w: np.ndarray
) -> pd.DataFrame:
    harvest = as_harvester(harvester)
    powers = {
        "input_w": input_w,
        "output_w": harvest(input_w),
        "net_w": harvest.net_power_w(input_w),
    }
    frame = pd.DataFrame({"time_s": time_s, **powers})
    frame.attrs["warnings"] = []
    if harvest.settling_s is not None and len(time_s) > 1:
        settle_s = float(harvest.settling_s(np.asarray(np.median(input_w))))
        if settle_s > (step_s := np.median(np.diff(time_s))):
            frame.attrs["warnings"].append(
                f"The harvester takes {settle_s:.2g} s to settle, longer than the trace's step of "
                f"{step_s:.2g} s, but each step has its steady output."
            )
    return frame


def power_trace(
    harvester: Harvester | Callable[[Any], Any],
    input_dbm: float | str | Path,
    *,
    duration_s: float = 60.0,
    step_s: float = 0.01,
    doppler_hz: float = 1.0,
    fading: Fading = RAYLEIGH,
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The harvested power against time, under fading or a measured RF power.

    Use it to drive a simulator that takes a power trace. Each step has the harvester's steady-state
    output, with a warning if the harvester takes longer than a step to settle.

    Parameters
    ----------
    harvester : Harvester or callable
        From RF watts to DC watts.
    input_dbm : float, str or Path
        The mean available power, about which fading is drawn. Or a table of ``time_s`` and
        ``input_dbm``, whose own times are kept.
    duration_s : float, default 60
        The length of a drawn trace, which may have up to two million steps.
    step_s : float, default 0.01
        The time between its samples.
    doppler_hz : float, default 1
        The maximum Doppler shift of Clarke's spectrum, at most ``0.5 / step_s``.
    fading : link.Fading, default link.RAYLEIGH
        The distribution of the gain at each moment.
    columns, rows : mapping, optional
        The columns and rows to take from a table, as in `read_measurements`.
    seed : int, default 0
        Seeds the fading.

    Returns
    -------
    DataFrame
        ``time_s``, ``input_w``, ``output_w``, and ``net_w``, which is negative where the harvester
        drains its store. ``attrs["warnings"]`` holds any warning.

    Examples
    --------
    >>> trace = power_trace(lambda rf_w: 0.5 * rf_w, -15, duration_s=1, doppler_hz=5)
    >>> len(trace), list(trace)
    (100, ['time_s', 'input_w', 'output_w', 'net_w'])
    """
    if isinstance(input_dbm, str | Path):
        needs = [["time_s"], ["input_w"]]
        table = read_table(Path(input_dbm), _COLUMNS, Choices(columns, rows), needs=needs)
        time_s, input_w = table.values.time_s, table.values.input_w
        refuse_several_series(table, time_s)
        table.refuse_rows(
            {"the time must rise": time_s.diff() <= 0, "the power is negative": input_w < 0}
        )
        return _harvested(harvester, time_s.to_numpy(), input_w.to_numpy())
    require_positive(duration_s=duration_s, step_s=step_s)
    require_within(-100, 50, input_dbm=input_dbm)
    require_within(0, 0.5 / step_s, doppler_hz=doppler_hz)
    if not 1 <= duration_s / step_s <= MOST_STEPS:
        raise InputError(f"a trace has 1 to {MOST_STEPS:,} steps, got {duration_s / step_s:,.6g}")
    steps = round(duration_s / step_s)
    scatter = Clarke(doppler_hz * step_s).draw(1, steps, np.random.default_rng(seed))[0]
    input_w = dbm_to_w(input_dbm) * np.abs(fading.from_scatter(scatter)) ** 2
    return _harvested(harvester, (step_s * np.arange(steps)).round(12), input_w)
