"""The learned channel model of the UAV EH-MIMO-NOMA paper, against the best that is possible."""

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
