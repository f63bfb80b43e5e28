"""The rows of a harvester's bench table: what went in, what came out, and under which settings."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cosim import tables
from cosim.harvesters.carrier import SAME_FREQUENCY, find_carrier
from cosim.tables import Choices, Column, Table, alike
from cosim.tables.choices import ColumnChoices, RowChoices
from cosim.tables.efficiency import doubt_percent
from cosim.tables.quantities import has_word, squeeze
from cosim.tables.series import refuse_series_of
from cosim.tables.table import Reading
from link.units import dbm_to_w

COLUMNS = (
    Column(
        "input_w",
        "(mean)?(p|power|pwr)?(rf|in|input|rfin|rfinput|inputrf|available|avail|av|incident|inc)"
        "(power|pwr|level)?",
        tables.POWER,
        loose_stems="(rf|power)?level|received(power)?",
    ),
    Column(
        "output_w",
        "(mean)?(p|power|pwr)?(dc|out|output|dcout|dcoutput|outputdc|harvested)(power|pwr)?",
        tables.POWER,
        loose_stems="p(load|l)|loadpower|(pwr|power)(?=[unp]w$)",
    ),
    Column("pce", "pce|eta|eff|(rf(to)?dc|(power)?conversion)?efficiency", tables.RATIO),
    Column(
        "frequency_hz",
        "f|fc|f0|frf|(rf|carrier|input|cent(er|re))?freq(uency)?|carrier",
        tables.FREQUENCY,
        signs=r"[kmg]?hz|freq\w*|band|carrier|wavelength|lambda",
    ),
    Column(
        "load_ohm",
        "load|rl|rload|load(resist(ance|or)|r)|resistance",
        tables.RESISTANCE,
        loose_stems="r",
        signs=r"load|^(?!.*(z|impedance|source|real|imag|rin|rs|x)\b).*(k|meg)?ohms?",
    ),
    Column(
        "output_v",
        "vout|vdc|(output|out|dc|dcoutput|outputdc)(voltage)?|voltage(out)?",
        tables.VOLTAGE,
        loose_stems="v(o|l|load|rect)?|uout|udc|(load|buffer|rectified)voltage",
    ),
    Column(
        "output_a",
        "iout|idc|(output|out|dc|dcoutput|outputdc)(current)?|current(out)?",
        tables.CURRENT,
        loose_stems="i(o|l|load)?|loadcurrent",
    ),
    Column("net_w", "net", {"w": 1}),
    Column("target_v", "target(voltage)?|v(target|set)|setpoint", tables.VOLTAGE),
)
TABLE_OPTIONS = ("harvester.table_columns", "harvester.table_rows")
_SAME_LOAD = 0.03
_WORKING_W = float(dbm_to_w(-15))
"""From here up a harvester passes 1 %, which tells percent from fractions."""
_ALTERS = (
    r"(?<!return )(?<!mismatch )(?<!conversion )loss(es)?|att(en\w*)?|pad|offset|corr(ect\w*)?|cal"
    r"|calibrat\w*|duty|scale|multiplier|factor|actual|coupling|units?|(amp\w*|antenna|pa) gain"
    r"|(cable|coupler|splitter|il|(?<!conversion )(?<!voltage )gain) dbi?"
)
_DEVICE = r"board|dut|device|sample|chip|die|serial|sn|design|rectifier|diode|temp\w*|waveform"
_IDENTITY = r"(board|dut|device|chip|die|serial|sn|design|rectifier|diode)(id|no|number|name|type)?"
_MOST_DRIFT_C = 15
_STATED_LOAD = re.compile(r"(?i:\b(?:r_?l|r?_?load))[\s:=]+(\d+(?:[.,]\d+)?)\s*([kKM]?)(?![\d.,e])")
_PREFIXES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6}
_LABELS = {"at_target": "attarget", "run": "run|repeat|trial|pass|direction"}
_OUTPUTS = ["pce", "output_w", "output_v load_ohm", "output_v output_a", "output_a load_ohm"]
_SETTINGS = {
    "frequency_hz": ["frequency_hz"],
    "load_ohm": ["load_ohm", "output_v output_a", "output_v output_w", "output_v pce"],
}


def read_measurements(
    path: Path, *, columns: ColumnChoices | None = None, rows: RowChoices | None = None
) -> pd.DataFrame:
    """Read the usable rows of a harvester's measurements, in SI units.

    Whatever could change the table's meaning is either understood, or is refused with the argument
    that settles it.

    Parameters
    ----------
    path : str or Path
        A ``.csv``, ``.tsv``, ``.txt`` or ``.dat`` file of up to a million rows, or an ``.xlsx``
        workbook.
    columns : mapping, optional
        Headers, or column numbers from 1, under a name that gives the quantity and its unit, as in
        ``{"output_uw": "Channel 2"}``. Those under ``"ignore"`` are set aside.
    rows : mapping, optional
        Keeps only the rows with this value under each header, as in ``{"board": "B"}``. The key
        ``"line"`` takes ranges such as ``"2:8,12:20"``, and ``"sheet"`` a workbook's sheet.

    Returns
    -------
    DataFrame
        Indexed by line, with ``input_w``, ``output_w``, and whichever of ``frequency_hz``,
        ``load_ohm``, ``output_v`` and ``output_a`` the table gives or implies.
        ``attrs["warnings"]`` names the rows left out.

    Notes
    -----
    **Columns.** The table needs the input power, and the output as a power, an efficiency, or any
    two of voltage, current and load. Any other column, such as the time or S11, is passed over.

    ============== =========================================================== ===================
    Quantity       Headers such as                                             Units
    ============== =========================================================== ===================
    Input          ``input_dbm``, ``Pin (dBm)``, ``P_RF [µW]``, ``Pin (-dBm)`` dBm, dBW, W to pW
    Output         ``output_w``, ``p_dc_uw``, ``DC power (mW)``                The same
    Efficiency     ``pce``, ``Efficiency (%)``                                 Percent or fraction
    Voltage        ``Vout (mV)``                                               V to µV
    Current        ``Idc (µA)``                                                A to pA
    Load           ``load_ohm``, ``RL (kΩ)``                                   Ω, kΩ, MΩ
    Frequency      ``frequency_hz``, ``Carrier (MHz)``                         Hz to GHz
    Target voltage ``target_voltage_v``, to which the load is steered          V, mV
    ============== =========================================================== ===================

    - An efficiency without a unit takes the one that agrees with the other columns. Alone, it is a
      fraction if it is headed ``pce``, or if the table reaches -15 dBm, where any harvester passes
      1 %.
    - A title such as ``Board A, 2.45 GHz`` gives the frequency of the rows below it, if no column
      does. A load in a title must agree with the one that you give. ``{"ignore": "titles"}`` turns
      both off.
    - A negative reading is under the meter's noise floor. It is left out with a warning, as are the
      faint positive readings around it. Where the square law would put over 5 % efficiency in its
      place, the curve is zero there.
    - A voltage or current that is negative at the highest power is reversed throughout.
    - A row with a load of 0 Ω or a meter's overflow is left out with a warning. More power out than
      in is refused.
    - Repeated readings that agree are averaged. If they differ by over 0.5 dB (1 dB at any one
      power), or the efficiencies zigzag, the table is refused as holding two sweeps. ``{"ignore":
      "repeats"}`` takes their mean anyway.
    - Temperatures more than 15 °C apart count as separate series, of which you must choose one.

    **Every table** in the package, of whatever quantity, is read by these rules:

    - Cells may be separated by commas, semicolons, tabs, bars or spaces. Titles, comments, a row of
      units, repeated headers, and rows of totals or means are recognised.
    - Numbers may have either decimal mark. A cell's own unit or prefix, such as ``10k``, ``4k7``,
      ``350 mV`` or ``12 %``, overrides its header's. A workbook's percent format counts.
    - ``9.9e37``, ``OVLD``, ``OL``, ``inf``, a full 32-bit counter and a level such as -999 dBm are
      overflows. A harvester's table loses that row and a channel that sample; other tables are
      refused.
    - Two columns for one quantity, such as ``Pout`` and ``PCE``, fill each other's gaps. They must
      agree within 5 % and the rounding of their cells.
    - A column is refused until you name or ignore it if it may hold what would otherwise be assumed
      (``Band``), or may alter the others (``Cable loss (dB)``).
    - Positions in bare ``x`` and ``y`` that all lie within 2 of each other may be degrees or
      kilometres, so their unit must be given, as in ``{"x_km": "X"}``. Project degrees first.
    """
    table = read_bench(Path(path), Choices(columns, rows, ("columns", "rows")))
    frame = table.values[~table.values.under_noise].drop(columns=["under_noise", "series"])
    frame.attrs["warnings"] = tuple(table.warnings)
    return frame


def read_bench(
    path: Path,
    choices: Choices,
    load_ohm: float | None = None,
    *,
    needs_settings: Collection[str] = (),
) -> Table:
    """A table whose `values` have `input_w` and `output_w` in every row.

    They also have `series`, a number for each sweep in power, and `under_noise`, which marks the
    readings that are no measure of the output. `load_ohm` serves a table that has only a voltage or
    a current. `needs_settings` names those that the table must give.
    """
    table = Table(path, COLUMNS, choices, labels=_LABELS)
    _settle(table, load_ohm)
    table.stand_ins = {name: "--" + name.replace("_", "-") for name in needs_settings}
    if choices.options == TABLE_OPTIONS:
        table.stand_ins["load_ohm"] = "harvester.load_ohm"
    table.check(["input_w"], _OUTPUTS, *(_SETTINGS[n] for n in needs_settings), alters=_ALTERS)

    is_short = table.values.filter(["load_ohm"]).eq(0).any(axis=1)
    is_possible = ~(table.values.abs().eq(np.inf).any(axis=1) | is_short)
    if not is_possible.any():
        option = choices.naming([("ignore", table.headers.get("load_ohm", "HEADER"))])
        table.refuse(f"every row has an overflow or a load of 0 Ω. To set a column aside: {option}")
    table.keep(is_possible, "as impossible, for a meter's overflow or a load of 0 Ω")
    values = table.values
    for name in {"output_v", "output_a"} & set(values):
        values[name] *= -1 if _is_reversed(values[name], values.input_w) else 1
    values["output_w"] = table.agreed(dict(_outputs(table)))[0]
    powers = values[["input_w", "output_w"]]
    table.keep(powers.notna().all(axis=1) & powers.any(axis=1))
    if table.values.empty:
        table.refuse("it has no row with both an input and an output")
    _check_rows(table)
    if "load_ohm" not in values and (implied := _implied_load_ohm(table.values)) is not None:
        table.values["load_ohm"] = implied.where(np.isfinite(implied) & (implied > 0))
    _check_one_curve(table)
    return table


def _settle(table: Table, load_ohm: float | None) -> None:
    """Find what the table implies: units that other columns fix, the load and the carrier."""
    values = table.values
    outputs = {"output_v", "output_a", "output_w", "pce"} & set(values)
    if table.units.get("load_ohm") and re.match(
        "r(esistance)?k?ohm", squeeze(table.headers["load_ohm"])
    ):
        for header in table.others:
            if re.fullmatch("j?(x|reactance)k?ohm", squeeze(str(header))):
                cause = f"beside {header!r}, {table.headers['load_ohm']!r} may be the input's"
                table.doubt(cause, "ignore", table.headers["load_ohm"])
                table.doubt("", "ignore", str(header))
    if (implied := _implied_load_ohm(values)) is not None:
        table.settle_unit("load_ohm", implied)
    elif load_ohm and "load_ohm" not in values and outputs in ({"output_v"}, {"output_a"}):
        values["load_ohm"], table.rounding["load_ohm"] = load_ohm, 0.0
        for line, text in table.remarks.items():
            if stated := _STATED_LOAD.search(text):
                ohm = float(stated[1].replace(",", ".")) * _PREFIXES[stated[2]]
                if abs(ohm / load_ohm - 1) > _SAME_LOAD:
                    cause = f"line {line} gives a load of {ohm:g} Ω, and not {load_ohm:g}"
                    table.doubt(cause, "ignore", "titles")
    if {"input_w", "pce"} <= set(values):
        if other := next(_outputs(table, without="pce"), None):
            table.settle_unit("pce", other[1][0].abs() / values.input_w)
        else:
            is_working = values.input_w.where(np.isfinite).max() >= _WORKING_W
            # Under its own name it is a fraction, as everywhere in this package.
            is_working |= table.headers["pce"] == "pce"
            doubt_percent(table, "pce", passes_one_percent=is_working)
    if "frequency_hz" not in values:
        find_carrier(table, _DEVICE)


def _is_reversed(readings: pd.Series, input_w: pd.Series) -> bool:
    """Whether the rectifier or the meter is the other way round. Noise and leakage are not so at
    the highest power."""
    top = readings[input_w == input_w[readings.notna()].max()]
    return bool(top.max() <= 0 > top.min())


def _implied_load_ohm(values: pd.DataFrame) -> pd.Series | None:
    if {"output_v", "output_a"} <= set(values):
        return (values.output_v / values.output_a).abs()
    if {"output_v", "output_w"} <= set(values):
        return values.output_v**2 / values.output_w
    if {"output_a", "output_w"} <= set(values):
        return values.output_w / values.output_a**2
    return None


def _outputs(table: Table, without: str = "") -> Iterator[tuple[str, Reading]]:
    """The DC power by each column or pair of columns that gives it; negative if a reading is."""
    formulas: dict[tuple[str, ...], Callable[..., pd.Series]] = {
        ("output_w",): lambda w: w,
        ("pce", "input_w"): lambda pce, w: pce * w,
        ("output_a", "output_v"): lambda a, v: a * v,
        ("output_v", "load_ohm"): lambda v, ohm: v**2 / ohm,
        ("output_a", "load_ohm"): lambda a, ohm: a**2 * ohm,
    }
    for names, formula in formulas.items():
        if set(names) <= set(table.values) - {without}:
            sizes = [table.values[name].abs() for name in names]
            sign = np.where((table.values[list(names)] < 0).any(axis=1), -1, 1)
            # Settings are exact, however few digits they have.
            slack = [table.rounding[n] * (n not in ("input_w", "load_ohm")) for n in names]
            power_w, most_w = formula(*sizes), formula(*map(operator.add, sizes, slack))
            headers = " with ".join(table.headers[name] for name in names if name in table.headers)
            yield headers, (sign * power_w, most_w - power_w)


def _check_rows(table: Table) -> None:
    """Mark the readings that are only noise, and refuse what cannot be."""
    values = table.values
    input_w, output_w = values.input_w, values.output_w
    most_w, below = max(output_w.max(), 0), output_w < 0
    # Readings under zero show how large the meter's noise is, and some noise is positive.
    floor_w = min(3 * -output_w[below].median(), 1e-3 * most_w)
    is_faint = (output_w > 0) & (output_w <= floor_w) & (input_w <= 10 * input_w[below].max())
    values["under_noise"] = noise = below | is_faint
    gains = ~noise & (output_w > input_w * (1 + 1e-9))
    faults = {
        "the input power is not positive": ~(input_w > 1e-30),
        "the output is negative, and too large for a meter's noise": output_w < -0.1 * most_w,
        "more power comes out than goes in, so check the units": gains,
    }
    for name in sorted({"frequency_hz", "load_ohm"} & set(values)):
        faults[f"{name} is missing or not positive"] = ~(values[name] > 0)
    table.refuse_rows(faults)
    table.report_left_out(noise, "as under the meter's noise floor")


def _refuse_several_devices(table: Table, settings: list[pd.Series]) -> None:
    """Two boards or temperatures are two curves, even where each has powers of its own."""
    for header, cells in table.others.items():
        if re.fullmatch(_IDENTITY, squeeze(header := str(header))):
            differ = cells.where(cells != "").groupby(settings).nunique() > 1
        elif has_word(header, r"temp\w*|t (deg ?)?c"):
            degrees = cells.str.replace(",", ".").str.extract(r"(-?\d+\.?\d*)")[0].astype(float)
            by_setting = degrees.groupby(settings)
            differ = by_setting.max() - by_setting.min() > _MOST_DRIFT_C
        else:
            continue
        if differ.any():
            refuse_series_of(table, header, cells)


def _check_one_curve(table: Table) -> None:
    """Every setting must have one curve, whether or not a column tells several apart."""
    values = table.values
    level_dbm = tables.to_levels(values.input_w)
    settings = [pd.Series(0, values.index)]
    if "frequency_hz" in values:
        settings.append(alike(values.frequency_hz, SAME_FREQUENCY / 10))
    loads = [alike(values.load_ohm, _SAME_LOAD)] if "load_ohm" in values else []
    targets = [values.target_v] if "target_v" in values else []
    # A load that is steered, or follows from a held voltage, hardly repeats and is no setting.
    levels = level_dbm.groupby(loads[0]).transform("nunique").median() if loads else 0
    is_fixed = bool(levels > level_dbm.nunique() / 2)
    tables.refuse_several_series(table, level_dbm, settings + targets + loads * is_fixed)
    tables.refuse_several_series(table, level_dbm, settings, only=_DEVICE)
    _refuse_several_devices(table, settings)
    values["series"] = values.groupby(settings + targets + loads, dropna=False).ngroup()
    pce = (values.output_w / values.input_w)[~values.under_noise]
    tables.refuse_two_curves(table, level_dbm, pce, [values.series])
    is_held = "output_v" in values and values.output_v.nunique() < len(values) / 3
    if is_held and "load_ohm" not in table.headers:
        tables.refuse_two_curves(table, level_dbm, pce, [*settings, values.output_v])
