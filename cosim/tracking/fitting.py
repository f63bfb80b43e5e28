"""Fitting the channel tracker on a measurement, and scoring it on the part that comes later."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cosim.errors import InputError
from cosim.runner import Progress, Runner, accepts_runner
from learning.tracking.joint import JointTracker
from learning.tracking.tracker import FEWEST_FIT_STEPS, ChannelTracker
from link.brief import brief
from link.checks import require_count
from link.prediction.recursive import least_squares
from link.prediction.streams import Gains, as_gains, nmse_db
from link.prediction.wiener import WienerBank


@dataclass(frozen=True, kw_only=True)
class TrackingFit:
    tracker: ChannelTracker
    observed: Gains
    predicted: Gains
    """By `tracker`. Column t is the prediction for step t + 1."""
    first_test_step: int
    scores: pd.DataFrame
    """`estimator`, and its `nmse_db` on the later steps.

    The truth is unknown, so errors are against the next sample and include its noise.
    """
    joint: JointTracker | None = None
    """`tracker` on the links together, with what it learned of them. None if nothing was fitted."""
    jointly_predicted: Gains | None = None

    __repr__ = brief


@accepts_runner
def track(
    observed: ArrayLike,
    *,
    start: ChannelTracker | None = None,
    train_share: float = 0.7,
    updates: int = 200,
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> TrackingFit:
    """Fit a copy of `start` on the first `train_share` of (links, steps). No `updates`: no fit."""
    runner = Runner(jobs, cache, progress)
    require_count(10**7, 0, updates=updates)
    if not 0 < train_share < 1:
        raise InputError(f"train_share must be between 0 and 1, got {train_share}")
    samples = np.atleast_2d(as_gains(observed))
    samples = samples.reshape(-1, samples.shape[-1]) if samples.size else samples
    links, steps = samples.shape
    cut = int(train_share * steps)
    if cut < (FEWEST_FIT_STEPS if updates else 1):
        raise InputError(
            f"{steps} steps leave {cut} to train on, and fitting takes at least {FEWEST_FIT_STEPS}"
        )
    start = start or ChannelTracker.pretrained()
    predictions = {
        "latest sample": least_squares(links).extend(samples),
        "Wiener bank": WienerBank(links).extend(samples),
        "tracker without its network": start.without_network().predict(samples),
        "tracker": start.predict(samples),
    }
    scores = {name: nmse_db(values, samples, cut - 1) for name, values in predictions.items()}
    tracker, predicted = ChannelTracker(start.weights), predictions["tracker"]
    joint = jointly = None
    if updates:
        tracker.fit(samples[:, :cut], updates=updates, seed=seed, progress=runner.report)
        predicted = tracker.predict(samples)
        scores["fitted tracker"] = nmse_db(predicted, samples, cut - 1)
        joint = JointTracker(tracker).fit(samples[:, :cut])
        jointly = joint.predict(samples)
        scores["joint tracker"] = nmse_db(jointly, samples, cut - 1)
    return TrackingFit(
        tracker=tracker,
        observed=samples,
        predicted=predicted,
        first_test_step=cut,
        joint=joint,
        jointly_predicted=jointly,
        scores=pd.DataFrame({"estimator": list(scores), "nmse_db": list(scores.values())}),
    )
