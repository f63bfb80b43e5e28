"""The files and the report of `cosim multisine`."""

import numpy as np

from cosim import plot
from cosim.recordings import recording_archive
from cosim.waveforms.design import MultisineDesign
from cosim.waveforms.leads import lead_db
from link.waveforms.envelopes import tone_samples
from studies.frame.figures import drawn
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


def report_multisine(run: Run, name: str, design: MultisineDesign) -> None:
    table, leads_db = design.table, lead_db(design.table).fillna(0)
    run.warnings += design.warnings
    run.csv("multisine.csv", table)
    run.csv("tones.csv", design.tones)
    dbm, tones = leads_db.index[int(leads_db.argmax())], len(design.frequencies_hz)
    rows = table.index[table.input_dbm == dbm]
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
        run.figure(
            "multisine",
            drawn(plot.multisine, design, input_dbm=dbm),
            caption,
            ["multisine.csv", "tones.csv"],
        ),
        Table(shown.join(table.method), "From multisine.csv", FORMATS),
    )
    run.report.section("Method", METHOD)
