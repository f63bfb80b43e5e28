"""What a waveform's peaks and speed do to a rectifier, and to the outage of the link."""

from studies.frame.claims import add_ledger
from studies.frame.report import Report
from studies.frame.run import Run
from studies.papers.waveforms import design, outage, rectifiers

WRITES = "required.csv leads.csv design envelopes gain bandwidth tones outage"


def run(run: Run, quick: bool, seed: int) -> None:
    """Make the figures, and test the small-signal theory of waveform design."""
    run.report = report = Report(
        "Waveforms and rectifiers", "When peaks help a harvester, and when they cost it"
    )
    rectifiers.against_power(run, report, quick, seed)
    rectifiers.against_bandwidth(run, report, quick, seed)
    rectifiers.against_tones(run, report, quick)
    design.against_rivals(run, report, quick, seed)
    outage.study(run, report, quick, seed)
    report.section(
        "Claims",
        "No single paper stands behind this study. Waveforms for power transfer are usually "
        "designed on a small-signal model of the diode, under which a slow envelope x raises the "
        "output power by E|x|⁴. The paper column holds that value, and the fourth-order model's.",
        add_ledger(run, rectifiers.small_signal_claims(run, seed) + design.fourth_order_claims()),
    )
