"""The report of `cosim waveform`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cosim.waveforms.tabled import ASSUMPTION
from link.units import to_db
from link.waveforms.envelopes import Envelope
from studies.frame.figures import new_figure
from studies.frame.report import Picture, Report, Table, quantity
from studies.frame.run import Run

_MOST_CURVES = 8
_MOST_REPORTED_ROWS = 500
_SHOWN_LENGTH = 16
_FORMATS = {"pce": ".2%", "gain_db": "+.2f", "stress": ".2f", "load_ohm": "g"}
_AXES = {
    "input_dbm": "Mean available power (dBm)",
    "load_ohm": "Load (Ω)",
    "output_f": "Added capacitor (F)",
    "held_v": "Held voltage (V)",
}
METHOD = (
    "The output follows C dV/dt = I(P(t), V) − V/R, with the waveform repeating. A stretch of it "
    "is then replayed on the whole circuit, which corrects the result. Where that differs by over "
    "1.5 % because of the waveform's speed, a transient of the modulated carrier decides."
)


def envelope_figure(run: Run, envelopes: Sequence[Envelope]) -> Picture:
    """A stretch of each waveform's power, and how often it passes each level."""
    figure, (in_time, tail) = new_figure(2)
    levels_db, rows = np.arange(-10, 20.1, 0.1).round(1), []
    for envelope in envelopes[:_MOST_CURVES]:
        fine = envelope.resolved(4096)
        bandwidth_hz = envelope.bandwidth_hz or _SHOWN_LENGTH * fine.sample_rate_hz / 8
        times = np.linspace(0, _SHOWN_LENGTH, 400)
        at = fine.powers.argmax() + (times - _SHOWN_LENGTH / 2) / bandwidth_hz * fine.sample_rate_hz
        powers = np.interp(at, np.arange(len(fine.powers)), fine.powers, period=len(fine.powers))
        below = np.searchsorted(np.sort(to_db(fine.powers)), levels_db + 1e-9)
        shares = 1 - below / len(fine.powers)
        in_time.plot(times, powers, linewidth=0.9, label=envelope.name)
        tail.semilogy(levels_db, shares)
        for panel, x, y in (("time", times, powers), ("ccdf", levels_db, shares)):
            rows.append(pd.DataFrame({"waveform": envelope.name, "panel": panel, "x": x, "y": y}))
    in_time.set(xlabel="Time × bandwidth", ylabel="Power over its mean")
    highest_db = float(to_db(max(envelope.papr for envelope in envelopes)))
    tail.set(xlabel="Level over the mean (dB)", ylabel="Share of time above", ylim=(1e-4, 1.5))
    tail.set_xlim(-10, min(highest_db + 1, 20))
    figure.legend(handles=in_time.lines, loc="outside upper center", ncols=3)
    run.csv("envelopes.csv", pd.concat(rows))
    caption = "Each waveform around its highest peak, and the distribution of its power."
    return run.figure("envelopes", figure, caption)


def _swept(frame: pd.DataFrame) -> list[str]:
    return [
        name
        for name in frame.filter(list(_AXES)).columns
        if name == "input_dbm" or frame[name].nunique() > 1
    ]


def _harvest_figure(run: Run, frame: pd.DataFrame) -> Picture:
    along = max(_swept(frame), key=lambda name: frame[name].nunique())
    others = ["waveform", *(n for n in _swept(frame) if n != along and frame[n].nunique() > 1)]
    curves = list(frame.groupby(others, sort=False))
    figure, (efficiency, gain) = new_figure(2)
    units = {"input_dbm": "dBm", "load_ohm": "Ω", "output_f": "F", "held_v": "V"}
    for (name, *values), rows in curves[:_MOST_CURVES]:
        rows, pairs = rows.sort_values(along), zip(others[1:], values, strict=True)
        parts = [f"{v:g} dBm" if k == "input_dbm" else quantity(v, units[k]) for k, v in pairs]  # type: ignore[arg-type]
        label = ", ".join([str(name), *parts])
        efficiency.plot(rows[along], 100 * rows["pce"], ".-", label=label)
        gain.plot(rows[along], rows["gain_db"], ".-")
    gain.axhline(0, color="0.3", linestyle=":", linewidth=0.8)
    for panel, title in ((efficiency, "PCE (%)"), (gain, "Gain over a tone (dB)")):
        panel.set(xlabel=_AXES[along], ylabel=title)
        if along != "input_dbm" and (positive := frame[along][frame[along] > 0]).size > 1:
            panel.set_xscale("symlog", linthresh=positive.min())
    figure.legend(handles=efficiency.lines, loc="outside upper center", ncols=2)
    caption = "Efficiency, and the output over that of an unmodulated carrier of the same power."
    caption += f" {_MOST_CURVES} of {len(curves)} curves are drawn." * (len(curves) > _MOST_CURVES)
    return run.figure("waveform", figure, caption)


def report_waveforms(
    run: Run, name: str, envelopes: Sequence[Envelope], frame: pd.DataFrame
) -> None:
    run.csv("waveform.csv", frame)
    run.warnings += frame.attrs["warnings"]
    is_circuit = "stress" in frame
    if is_circuit and len(stressed := frame[frame["stress"] > 1]):
        run.warnings.append(
            f"a device is past its voltage rating at the peaks in {len(stressed)} of {len(frame)} "
            f"rows, from a mean of {stressed['input_dbm'].min():g} dBm"
        )
    swept = _swept(frame)
    shown = frame.filter(["waveform", *swept, "output_w", "pce", "gain_db", "stress", "method"])
    run.report = Report(f"{name} under modulated carriers")
    run.report.section("Harvest", _harvest_figure(run, frame), METHOD if is_circuit else ASSUMPTION)
    run.report.section("Waveforms", envelope_figure(run, envelopes))
    run.report.section(
        "Results", Table(shown[:_MOST_REPORTED_ROWS], "From waveform.csv", _FORMATS, folded=True)
    )
    run.summary.append(Table(shown[["waveform", *swept, "pce", "gain_db"]], formats=_FORMATS))
