"""The report of `cosim settle`."""

import math

import pandas as pd

from cosim import plot
from cosim.startup.settling import StartUp
from netlists.startup.charging import START_V
from studies.frame.figures import drawn
from studies.frame.report import Picture, Report, Table, quantity
from studies.frame.run import Run

_FORMATS = {"stress": ".2f", "estimated_error": ".2%"}
_TIMES = (
    "rise90_s is when the output first reaches 90 % of its final value, and settle_s from when it "
    "stays within 2 %."
)
_RECTIFIER_NOTES = [
    f"{_TIMES} Both are read from the mean over a cycle; ripple_v is peak to peak.",
    "The envelope method is used where its own estimate of the error in these times is under 1 % "
    "and it ends on the steady state. Otherwise ngspice's transient is.",
]
_CHAIN_NOTE = (
    f"{_TIMES} The final value is the voltage at which the converter stops. A store that does "
    "not get there has no times, and output_v is where it stays. net_w is what a full store gains."
)
_BOOST_NOTES = [
    f"The store powers the gate drivers, which need {START_V:g} V. Below that nothing switches, "
    "and the store charges only through the PMOS switch's body diode, to the rectifier's unloaded "
    "voltage less that diode's drop. switching_s is when the converter takes over.",
    "ripple_v and inductor_peak_a are those of the last pulse. inductor_highest_a is the peak at "
    "the highest input voltage on the way, which the inductor must take without saturating.",
]
_TIMER_NOTE = (
    "A precharged store is connected to the timer once the input is high enough for a pulse to "
    "gain anything, or has stopped rising."
)
_CHARGER_NOTE = (
    "The charger's cold start follows its data sheet's least voltage and power, at an assumed "
    "efficiency. switching_s is when its main converter takes over."
)
_UNKNOWN_START = (
    "This converter's cold start is not known. It is taken to work from an empty store, so a real "
    "one takes longer or does not start."
)


def _chain_notes(settings: dict[str, float]) -> list[str]:
    if "period_s" not in settings:
        return [_CHAIN_NOTE, _CHARGER_NOTE if settings["start_v"] else _UNKNOWN_START]
    return [_CHAIN_NOTE, *_BOOST_NOTES, *[_TIMER_NOTE] * ("floor_v" not in settings)]


def start_up_picture(run: Run, found: StartUp) -> Picture:
    figure, caption = drawn(plot.settling, found), "The output from cold, as its mean over a cycle."
    if found.converter:
        caption = "The store and the rectifier's output."
        caption += " Above the dotted line the converter switches."
    if len(figure.axes) > 2:
        caption += " After its first pulses, only the voltages just before each pulse are drawn."
        caption += " Below: the last pulse."
    return run.figure("settling", figure, caption)


def describe_sensitivity(sensitivity: pd.DataFrame) -> list[str]:
    lines = []
    for row in sensitivity.to_dict("records"):
        if math.isnan(row["input_dbm"]):
            answer = "none, up to 20 dBm or twice a device's rating"
        else:
            answer = f"{row['input_dbm']:.1f} dBm"
            if row["stress"] > 1:
                answer += f", with a device at {row['stress']:.2f} times its rating"
        lines.append(f"Sensitivity {row['case']}: {answer}.")
    return lines


def report_settling(run: Run, name: str, found: StartUp) -> None:
    table, chain = found.table, bool(found.converter)
    run.warnings += table.attrs["warnings"]
    if len(stressed := table[table["stress"] > 1]):
        run.warnings.append(
            f"a device is past its voltage rating in {len(stressed)} of {len(table)} rows, by up "
            f"to {stressed['stress'].max():.2f} times"
        )
    run.read(table.attrs["files"])
    run.csv("settling.csv", table)
    run.csv("waveforms.csv", found.waveforms)
    run.csv("sensitivity.csv", found.sensitivity)
    if "time_s" in found.pulses:
        run.csv("pulses.csv", found.pulses)
    lines = describe_sensitivity(found.sensitivity)
    columns = ["input_dbm", "output_v", "rise90_s", "settle_s", "ripple_v"]
    run.summary += [Table(table[[*columns, "state" if chain else "method"]]), *lines]
    where = [quantity(run.settings["frequency_hz"], "Hz")]
    if chain:
        store = quantity(found.converter["store_f"], "F")
        where.append(f"converter {run.settings['converter']} into {store}")
        if not found.converter["start_v"] and not run.settings.get("precharge_v"):
            run.warnings.append(_UNKNOWN_START)
    if run.settings["load_ohm"]:
        where.append(f"load {quantity(run.settings['load_ohm'], 'Ω')}")
    run.report = Report(f"Start-up of {name}", ", ".join(where))
    run.report.section(
        "Result",
        lines,
        start_up_picture(run, found),
        Table(table, "As in settling.csv", _FORMATS, len(table) > 15),
    )
    sizes = pd.DataFrame(found.converter.items(), columns=["setting", "value"])
    run.report.section(
        "Notes",
        _chain_notes(found.converter) if chain else _RECTIFIER_NOTES,
        Table(sizes, "The converter, designed for -12 dBm", folded=True) if chain else None,
    )
