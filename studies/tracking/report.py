"""The files and report of a tracker that was fitted on a measured channel."""

import io

import numpy as np

from cosim import plot
from cosim.tracking.fitting import TrackingFit
from learning.storage import saved_bytes
from studies.frame.figures import drawn
from studies.frame.report import Report, Table
from studies.frame.run import Run


def present(fit: TrackingFit, name: str, run: Run) -> None:
    """Give `run` the tracker, its predictions, its scores and a report."""
    run.files["tracker.safetensors"] = saved_bytes(fit.tracker.save)
    arrays = io.BytesIO()
    traces: dict = {"observed": fit.observed, "predicted": fit.predicted}
    if fit.joint:
        run.files["joint.safetensors"] = saved_bytes(fit.joint.save)
        traces["jointly_predicted"] = fit.jointly_predicted
    np.savez(arrays, format_version=1, **traces)
    run.files["predictions.npz"] = arrays.getvalue()
    run.csv("scores.csv", fit.scores)

    links, steps = fit.observed.shape
    about = (
        f"{links:,} × {steps:,} samples (links × steps), {np.isnan(fit.observed).mean():.1%} lost. "
        f"Errors are from step {fit.first_test_step:,} on, which fitting never saw. They are "
        "against the next sample, so they include its noise."
    )
    if fit.joint and fit.joint.basis is None:
        about += " Tracking the links together gained nothing on the first part, so they are apart."
    scores = Table(fit.scores, "Prediction error, as in scores.csv", {"nmse_db": ".2f"})
    run.report = Report("Channel tracking", name)
    run.report.section(
        "Scores",
        about,
        scores,
        run.figure("tracking", drawn(plot.tracking, fit), "The strongest link."),
    )
    run.summary += [scores, about]
