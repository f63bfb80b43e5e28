"""Peak-to-average power of OFDM: autoencoders, classical schemes, and the rectifier's side."""

from dataclasses import asdict

from studies.frame.claims import add_ledger
from studies.frame.report import Report
from studies.frame.run import Run
from studies.papers.papr.plan import FULL, QUICK

WRITES = "schemes.csv ber.csv spectrum.csv peak_power.csv ccdf amplified dense harvest learning"


def run(run: Run, quick: bool, seed: int) -> None:
    from studies.papers.papr import dense, harvest, learning_gain, peak_power, schemes

    plan = QUICK if quick else FULL
    run.settings |= asdict(plan)
    document = dense.train(run, plan, seed)
    rivals = learning_gain.rivals(run, plan, seed)
    compared = schemes.compare(run, plan, seed, document, rivals[plan.rounds[-1]])
    trained, harvesters = harvest.train(run, plan, seed)
    sweep = dense.sweep(run, plan, seed)

    run.report = report = Report(
        "Peak-to-average power of OFDM",
        "After the ENGN4536/6536 course project Deep Learning for PAPR Reduction in OFDM, 2024",
    )
    summary = compared.summary.set_index("scheme")
    report.section("Claims", add_ledger(run, dense.claims(summary, sweep, plan)))
    report.section("At equal power, rate and bandwidth", *schemes.peaks_and_errors(run, compared))
    report.section("At equal peak power", *peak_power.show(run, plan, seed))
    report.section("Through a saturating amplifier", *schemes.amplified(run, compared))
    report.section("The document's network", *dense.weights(run, sweep, summary))
    report.section("What learning adds", *learning_gain.show(run, plan, seed, rivals, trained))
    report.section("Harvested power", *harvest.show(run, plan, seed, trained, harvesters))
