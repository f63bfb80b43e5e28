"""The learned channel model of the UAV EH-MIMO-NOMA paper, against the best that is possible.

After "Temporal Deep Learning Assisted UAV Communication Channel Model For Application in
EH-MIMO-NOMA Set-up". In `learning.tracking`, `cells` has its tapped-delay-line cells,
`paper_network` its layers L1 to L4, and `rivals` the MLP, TDNN, RNN, NARX, CNN, SVM and RBF.
`link.prediction` has the classical estimators, and in `decisions` a QPSK receiver that runs any of
them on its own decisions. That receiver's pilots undo quarter-turn phase slips, for every estimator
alike. The DDFE decides up to eight steps late, with the later estimate.

The network here is one reading of the paper's text. Real and imaginary parts share their weights,
the 5 % rule uses the peak so far, and the study takes the slow route. It also learns to handle lost
samples, which its rivals need not.

Every network starts with 400 updates at a learning rate of 0.008. Its training is then doubled
until that gains under 0.1 dB on unseen channels, over all SNRs, twice in a row. `convergence.csv`
says whether each got there within 6,400 updates; if not, the claims that rest on it are
inconclusive. The cache keeps the weights, and `nmse.csv` has the errors, from step 500 on.

The paper describes neither its rivals nor how it measures a gain over them, so a miss against one
is not comparable. Perfect CSI bounds any estimator, however it is trained, so the claims about
fewer pilots are also tested with it.

The shipped tracker's ablations are in `network_share.csv`: the same bank without its LSTM, and
without its delay tap. `joint_gain.csv` has the gain from tracking 16 subcarriers together, when
they come from three taps or are independent, with and without 1 % of outliers at 14 dB over the
gains.
"""

import importlib.metadata
from dataclasses import asdict

from cosim.scenarios.model import Scenario
from cosim.tracking.comparison import EstimatorComparison, compare_estimators
from studies.frame.run import Run
from studies.papers.tracking.plan import FADING, FULL, QUICK

WRITES = (
    "estimator_outage.csv opening_only.csv network_share.csv convergence.csv joint_gain.csv "
    "training gains nmse against_wiener ablations ber pilots capacity "
    "estimators needed_snr.csv"
)


def noma_outage(run: Run) -> EstimatorComparison:
    """The relay's outage with learned, MMSE and perfect knowledge of its channels."""
    keys = {
        "estimator": "tracker",
        "pilot_share": 0.25,
        "doppler_per_symbol": FADING.doppler_per_step,
        "harvester": {"efficiency": 0.5},
        "sweep": {"input_dbm": "-25:5:1"},
        **{hop: {"rician_k": 0} for hop in ("relay", "far", "near")},
    }
    return compare_estimators(
        Scenario.model_validate(keys), ["tracker", "mmse"], **run.runner.keywords
    )


def run(run: Run, quick: bool, seed: int) -> None:
    """Train the networks, measure every estimator, and judge the paper's numbers."""
    from studies.papers.tracking.measuring import measure
    from studies.papers.tracking.report import present

    plan = QUICK if quick else FULL
    run.settings |= asdict(plan)
    run.versions["torch"] = importlib.metadata.version("torch")
    present(measure(plan, seed, run.runner), noma_outage(run), run)
