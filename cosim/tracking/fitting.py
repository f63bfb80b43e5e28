"""Fitting the channel tracker on a measurement, and scoring it on the part that comes later."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cosim.errors import InputError
from cosim.runner import Progress, Runner, accepts_runner
from learning.tracking.joint import JointTracker
from learning.tracking.tracker import FEWEST_FIT_STEPS, ChannelTracker
from link.brief import brief, brief_html
from link.checks import require_count
from link.prediction.recursive import least_squares
from link.prediction.streams import Gains, as_gains, nmse_db
from link.prediction.wiener import WienerBank


@dataclass(frozen=True, kw_only=True)
class TrackingFit:
    """The result of `cosim.track`.

    Attributes
    ----------
    tracker : learning.ChannelTracker
        The fine-tuned tracker, or the starting one if nothing was fitted.
    observed : ndarray of complex, shape (links, steps)
        The channel estimates that were given.
    predicted : ndarray of complex, shape (links, steps)
        The predictions of `tracker`. Column t is that for step t + 1.
    first_test_step : int
        The first step that was not trained on.
    scores : pandas.DataFrame
        Each `estimator`, and its normalised mean-square error `nmse_db` on the test steps. The true
        channel is unknown, so the error is against the next sample, and includes its noise.
    joint : learning.JointTracker or None
        The tracker on all links together. None if nothing was fitted.
    jointly_predicted : ndarray of complex, shape (links, steps), or None
        The predictions of `joint`.
    """

    tracker: ChannelTracker
    observed: Gains
    predicted: Gains
    first_test_step: int
    scores: pd.DataFrame
    joint: JointTracker | None = None
    jointly_predicted: Gains | None = None

    __repr__ = brief
    _repr_html_ = brief_html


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
    """Fit the channel trackers on the first part of a measurement, and score them on the rest.

    The scores also cover three baselines: the latest sample, a bank of fixed Wiener predictors, and
    the tracker without its LSTM.

    Parameters
    ----------
    observed : array_like, shape (..., steps)
        Evenly spaced channel estimates, with NaN for a lost one, as from `cosim.read_channel`.
    start : learning.ChannelTracker, optional
        The tracker to start from, which is not changed. By default it is the shipped one.
    train_share : float, default 0.7
        The share of the steps to fit on, which must come to at least 64.
    updates : int, default 200
        The gradient steps, which need torch. With 0, nothing is fitted.
    seed : int, default 0
        The seed of the training's random draws.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    TrackingFit
    """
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
