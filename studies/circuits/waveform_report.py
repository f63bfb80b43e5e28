"""The report of `cosim waveform`."""

from collections.abc import Sequence

import pandas as pd

from cosim import plot
from cosim.plot.carriers import envelope_table, swept_columns
from cosim.waveforms.tabled import ASSUMPTION
from link.waveforms.envelopes import Envelope
from studies.frame.figures import drawn
from studies.frame.report import Picture, Report, Table
from studies.frame.run import Run

_MOST_REPORTED_ROWS = 500
_FORMATS = {"pce": ".2%", "gain_db": "+.2f", "stress": ".2f", "load_ohm": "g"}
METHOD = (
    "The output follows C dV/dt = I(P(t), V) − V/R, with the waveform repeating. A stretch of it "
    "is then replayed on the whole circuit, which corrects the result. Where that differs by over "
    "1.5 % because of the waveform's speed, a transient of the modulated carrier decides."
)


def envelope_figure(run: Run, envelopes: Sequence[Envelope]) -> Picture:
    run.csv("envelopes.csv", table := envelope_table(envelopes))
    caption = "Each waveform around its highest peak, and the distribution of its power."
    return run.figure("envelopes", drawn(plot.envelopes, table), caption)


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
    swept = swept_columns(frame)
    shown = frame.filter(["waveform", *swept, "output_w", "pce", "gain_db", "stress", "method"])
    run.report = Report(f"{name} under modulated carriers")
    caption = "Efficiency, and the output over that of an unmodulated carrier of the same power."
    picture = run.figure("waveform", drawn(plot.waveform_gain, frame), caption)
    run.report.section("Harvest", picture, METHOD if is_circuit else ASSUMPTION)
    run.report.section("Waveforms", envelope_figure(run, envelopes))
    run.report.section(
        "Results", Table(shown[:_MOST_REPORTED_ROWS], "From waveform.csv", _FORMATS, folded=True)
    )
    run.summary.append(Table(shown[["waveform", *swept, "pce", "gain_db"]], formats=_FORMATS))
