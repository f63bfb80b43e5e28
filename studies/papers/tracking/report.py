"""The study's files and report."""

import pandas as pd

from cosim.tracking.comparison import EstimatorComparison
from learning.tracking.real_networks import STALLED_DB
from studies.frame.claims import add_ledger
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.papers.tracking import claims, figures
from studies.papers.tracking.plan import SETTLING_STEPS, over_seeds
from studies.papers.tracking.receivers import PILOT_SNR_DB
from studies.relay.estimators import show_estimators


def present(tables: claims.Tables, outage: EstimatorComparison, run: Run) -> None:
    """Give `run` the means over seeds, their figures, and the ledger."""
    means = {
        name: over_seeds(frame, frame.columns[-2]) if frame.columns[-1] == "seed" else frame
        for name, frame in tables.items()
    }
    means["needed_snr"] = over_seeds(claims.needed_snr_db(tables["ber"]), "snr_db")
    for name, frame in means.items():
        if "ber_low" in frame:
            frame["ber_low"] = frame.ber_low.clip(lower=0)
        run.csv(f"{name}.csv", frame)
    errors = means["nmse"].pivot_table("nmse_db", "estimator", "snr_db", sort=False)
    errors.columns = pd.Index([f"{snr_db:g} dB" for snr_db in errors.columns])
    worst = means["against_wiener"].groupby("lost_percent").gap_db.max()
    verdict = (
        f"At its worst, the tracker's NMSE is {worst[0]:+.2f} dB from that of the informed 32-tap "
        f"Wiener predictor, and {worst[20]:+.2f} dB with 20 % of the samples lost."
    )

    run.report = report = Report(
        "Channel tracking", "The TDL-VRC and TDL-LSTM network, the tracker, and their rivals"
    )
    report.section(
        "Findings",
        verdict,
        "Unless stated, fading is Rayleigh with a Doppler shift of 100 Hz at 14,000 steps a "
        f"second, and errors count from step {SETTLING_STEPS}. Bands and intervals are 95 % "
        f"intervals over {tables['nmse'].seed.nunique()} seeds. Each seed trains every network "
        "anew, except the shipped tracker, and draws new channels.",
        add_ledger(run, claims.ledger(tables, outage.required)),
    )
    report.section(
        "Training",
        run.figure(
            "training",
            figures.training(means["training"]),
            "The paper's network, with LSTM in L2 unless VRC is named. The loss weighs the SNRs.",
        ),
        f"Each network's training is doubled until that gains under {STALLED_DB:g} dB on unseen "
        "channels, twice in a row. A claim that rests on a network which did not get there is "
        "inconclusive. Where a row of the ledger gives what perfect knowledge gains, that bound "
        "holds for any amount of training.",
        Table(tables["convergence"], "Updates after pretraining", folded=True),
    )
    report.section(
        "Prediction",
        run.figure("gains", figures.gains(means["gains"]), "A 2 × 2 link at 0 dB."),
        run.figure(
            "nmse",
            figures.nmse(means["nmse"]),
            "Every step is a pilot, and each antenna pair has the same error. DFE and Kalman are "
            "tuned for the true Doppler and SNR. No predictor can pass the limit.",
        ),
        Table(errors.reset_index(), "NMSE in dB", dict.fromkeys(errors.columns, ".2f")),
        run.figure("against_wiener", figures.against_wiener(means["against_wiener"]), verdict),
    )
    report.section(
        "What each part adds",
        run.figure(
            "ablations",
            figures.ablations(means["ablations"]),
            "The paper's network without a layer: with no loss, and at 4 dB.",
        ),
        Table(
            means["network_share"],
            "The tracker's gain over its ablations and a classical bank, in dB",
        ),
        Table(
            means["joint_gain"],
            "The joint tracker's gain over its ablation, which tracks 16 subcarriers apart, in dB. "
            "With 16 taps they fade independently. An outlier is 14 dB over the gains",
        ),
    )
    report.section(
        "Error rate and capacity",
        run.figure(
            "ber",
            figures.by_setup(means["ber"], "ber"),
            "QPSK, by transmit × receive antennas. DFE and DDFE have 50 % pilots, and the others "
            "10 %. Between pilots they run on their own decisions.",
        ),
        Table(means["needed_snr"], f"The SNR for a BER of {claims.TARGET_BER:g}, 2 × 2"),
        run.figure("pilots", figures.pilots(means["pilots"]), f"2 × 2 at {PILOT_SNR_DB} dB."),
        Table(means["opening_only"], "2 × 2 with pilots only in the first tenth of a frame"),
        run.figure(
            "capacity",
            figures.by_setup(means["capacity"], "capacity_bps_hz"),
            "At 60 Hz, with every step observed and the estimate's error counted as noise.",
        ),
    )
    report.section(
        "NOMA outage",
        "The default relay in Rayleigh fading, with a harvester of constant efficiency and "
        "a quarter of its symbols as pilots. These curves are by quadrature and have no interval.",
        *show_estimators(outage, run),
    )
    run.summary.append(verdict)
