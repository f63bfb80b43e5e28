"""Peak-to-average power of OFDM: autoencoders, classical schemes, and the rectifier's side.

After the ENGN4536/6536 course project *Deep Learning for PAPR Reduction in OFDM*, 2024. Every
scheme carries 128 uncoded bits on 64 subcarriers, and is measured by `cosim.compare_papr`.

The document's network is trained once at its own size. Its loss weights are traced on a cheaper
network, with one hidden layer of 1,024 on each side and 3,000 steps. The document measures PAPR at
the Nyquist rate, so each network is also measured with oversampling, which shows the peaks that
have only moved between the samples. Neither training is shown to have converged, so the ledger
counts what these networks achieve, and refutes nothing by what they do not.

An amplifier is bought for its peak. `peak_power.csv` therefore gives the SNR that a BER of 1e-3
takes, plus the PAPR as transmitted, with no fading, flat Rician fading (K = 10) and eight Rayleigh
taps. The shipped autoencoder's rival there is DFT spreading with 100 rounds of clipping, whose
level is tuned for each channel on other draws. That rival's receiver is linear, so the autoencoder
is also shown without its retries, which are not learned.

`harvest.csv` has the DC power over a tone's, for networks trained against the doubler at −25 and 0
dBm, by `cosim.harvest_waveform` and by the differentiable form. The signal is 100 kHz wide: slow
with the doubler's own capacitor, and fast with 1 µF added.
"""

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
