"""The files and the report of `cosim multisine`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.recordings import recording_archive
from cosim.waveforms.design import CHOSEN, MultisineDesign
from link.units import to_db
from link.waveforms.envelopes import tone_samples
from studies.frame.figures import new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run

FORMAT_VERSION = 1
FORMATS = {"gain_db": "+.2f", "received_dbm": ".2f", "papr_db": ".1f", "load_ohm": ".4g"}
METHOD = (
    "Each tone is sent on its own matched beam. The amplitudes and phases climb the output of the "
    "rectifier's I(P, V), from the rivals and from other starts. Every waveform is then judged as "
    "by cosim waveform, and the best rival is kept unless the summit "
    "beats it by more than the judge's error."
)
_STYLES = ("-", ":", "--", "-.")


def lead_db(table: pd.DataFrame) -> pd.Series:
    """At each power, the chosen waveform's output over that of its best rival."""
    outputs_w = table.pivot_table("output_w", "input_dbm", "waveform")
    return pd.Series(
        to_db(outputs_w[CHOSEN] / outputs_w.drop(columns=CHOSEN).max(axis=1)), outputs_w.index
    )


def gain_panel(panel: Axes, table: pd.DataFrame) -> None:
    for index, (name, rows) in enumerate(table.groupby("waveform", sort=False)):
        rows = rows.sort_values("input_dbm")
        panel.plot(
            rows.input_dbm, rows.gain_db, _STYLES[index], marker=".", color=f"C{index}", label=name
        )
    panel.set(xlabel="Power sent (dBm)", ylabel="Over the best tone (dB)", xmargin=0.05)


def _figure(design: MultisineDesign, rows: pd.Index) -> Figure:
    figure, (gain, channel, shares, in_time) = new_figure(2, 2, row_height_in=2.3)
    gain_panel(gain, design.table)
    offsets_mhz = (design.frequencies_hz - design.frequencies_hz.mean()) / 1e6
    channel.plot(offsets_mhz, to_db(np.sum(np.abs(design.channel) ** 2, axis=1)), "k.-")
    channel.set(xlabel="From the carrier (MHz)", ylabel="Channel with its beam (dB)", xmargin=0.05)
    for index, row in enumerate(rows):
        style: dict = {"linestyle": _STYLES[index], "color": f"C{index}"}
        shares.plot(
            offsets_mhz, np.sum(np.abs(design.weights[row]) ** 2, axis=1), marker=".", **style
        )
        powers = (
            np.abs(np.fft.fftshift(np.fft.ifft(design.received[row], 512, norm="forward"))) ** 2
        )
        in_time.plot(np.linspace(-0.5, 0.5, 512, endpoint=False), powers, **style)
    shares.set(xlabel="From the carrier (MHz)", ylabel="Share of the power sent", xmargin=0.05)
    in_time.set(xlabel="Time × tone spacing", ylabel="Received over sent power")
    figure.legend(handles=gain.lines, loc="outside upper center", ncols=4)
    return figure


def report_multisine(run: Run, name: str, design: MultisineDesign) -> None:
    table, leads_db = design.table, lead_db(design.table).fillna(0)
    run.warnings += design.warnings
    run.csv("multisine.csv", table)
    run.csv("tones.csv", design.tones)
    dbm, tones = leads_db.index[int(leads_db.argmax())], len(design.frequencies_hz)
    rows = table.index[table.input_dbm == dbm][: len(_STYLES)]
    run.files["transmit.sigmf"] = recording_archive(
        "transmit",
        tone_samples(design.weights[rows[0]].T),
        sample_rate_hz=4 * tones * float(np.ptp(design.frequencies_hz)) / (tones - 1),
        carrier_hz=float(design.frequencies_hz.mean()),
        description="One period of the chosen multisine, a channel for each antenna",
        notes={"format_version": FORMAT_VERSION, "input_dbm": float(dbm)},
    )
    finding = (
        f"The chosen one leads its best rival by up to {leads_db.max():.2f} dB, at {dbm:g} dBm."
    )
    if not leads_db.max():
        finding = "Nothing clearly beats the best rival here, so that is the chosen waveform."
    shown = table[
        ["input_dbm", "waveform", "output_w", "gain_db", "received_dbm", "papr_db", "load_ohm"]
    ]
    run.summary += [Table(shown, formats=FORMATS), finding]
    caption = f"The gains, the channel, and the waveforms at the {dbm:g} dBm of transmit.sigmf."
    run.report = Report(f"A multisine for {name}")
    run.report.section(
        "Result",
        finding,
        run.figure("multisine", _figure(design, rows), caption, ["multisine.csv", "tones.csv"]),
        Table(shown.join(table.method), "From multisine.csv", FORMATS),
    )
    run.report.section("Method", METHOD)
