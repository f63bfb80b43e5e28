"""Prediction error and capacity when every step is a pilot. Each function measures one seed."""

import itertools

import numpy as np
import pandas as pd

from learning.tracking.curriculum import draw_gains
from learning.tracking.joint import JointTracker
from learning.tracking.tracker import ChannelTracker
from link.prediction.clarke import Clarke, gaussian, observe
from link.prediction.streams import Gains, Reals, nmse_db
from link.prediction.tuning import CLASSICAL, tuned
from link.prediction.wiener import WienerBank, informed_wiener
from link.receivers.mimo import capacity_bps_hz
from studies.papers.tracking.plan import (
    CAPACITY_FADING,
    FADING,
    INFORMED,
    PAPER,
    PERFECT,
    SETTLING_STEPS,
    SETUPS,
    Plan,
)
from studies.papers.tracking.training import VARIANTS, Learned

UNLEARNED = "tracker without its network"
L1_SNR_DB = (0, 1, 2, 4)
L3_SNR_DB = 4
_RAYS = {"Rayleigh": (0.0, 0.0), "Rician 3, moving ray": (3.0, 0.7), "Rician 10": (10.0, 0.0)}


def _predictions(
    fading: Clarke, names: list[str], learned: Learned, plan: Plan, rng: np.random.Generator
) -> tuple[Gains, dict[str, Gains]]:
    """Gains (links, steps), and each estimator's predictions (SNRs, links, steps)."""
    snr_db = np.array(plan.snr_db, float)
    gains = fading.draw(4 * plan.trials, plan.steps, rng)
    observed = gains + 10 ** (-snr_db[:, None, None] / 20) * gaussian(gains.shape, rng)
    flat, tracker = np.vstack(observed), ChannelTracker.pretrained()

    def predict(name: str) -> Gains:
        if name == INFORMED:
            pairs = zip(observed, 10 ** (-snr_db / 10), strict=True)
            return np.array([informed_wiener(y, fading, noise) for y, noise in pairs])
        if name in CLASSICAL:
            return tuned(name, fading, np.repeat(snr_db, len(gains)), rng).extend(flat)
        if name in learned:
            return learned[name](len(flat)).extend(flat)
        return (tracker.without_network() if name == UNLEARNED else tracker).predict(flat)

    return gains, {name: predict(name).reshape(observed.shape) for name in names}


def errors(learned: Learned, plan: Plan, rng: np.random.Generator) -> pd.DataFrame:
    """Every estimator's NMSE against SNR. Links are tracked apart, so antennas do not change it."""
    names = [*CLASSICAL, *learned, UNLEARNED, "tracker", INFORMED]
    gains, predictions = _predictions(FADING, names, learned, plan, rng)
    rows = [
        (name, snr_db, nmse_db(predicted, gains, SETTLING_STEPS))
        for name, at_each_snr in predictions.items()
        for snr_db, predicted in zip(plan.snr_db, at_each_snr, strict=True)
    ]
    for snr_db in plan.snr_db:
        rows.append(("limit", snr_db, 10 * np.log10(FADING.least_error(10 ** (-snr_db / 10)))))
    return pd.DataFrame(rows, columns=["estimator", "snr_db", "nmse_db"])


def _rate(estimates: Gains, gains: Gains, snr: float, shape: tuple[int, int]) -> float:
    """The rate that is achievable when the estimate's error counts as noise."""
    estimates = estimates * np.vdot(estimates, gains) / np.vdot(estimates, estimates)
    error = np.mean(np.abs(estimates - gains) ** 2)
    matrices = estimates[:, ::10].reshape(-1, *shape, estimates[:, ::10].shape[1])
    return float(capacity_bps_hz(matrices, snr / (1 + snr * error)).mean())


def capacities(learned: Learned, plan: Plan, rng: np.random.Generator) -> pd.DataFrame:
    """In Rayleigh fading at 60 Hz, as in the paper. Pilots are not charged."""
    names = ["mmse", "dfe", "tdnn", "rnn", "narx", "cnn", PAPER, "tracker"]
    gains, predictions = _predictions(CAPACITY_FADING, names, learned, plan, rng)
    later = gains[:, SETTLING_STEPS + 1 :]
    estimates = {name: values[..., SETTLING_STEPS:-1] for name, values in predictions.items()}
    estimates[PERFECT] = np.array([later] * len(plan.snr_db))
    rows = [
        (setup, name, snr_db, _rate(estimate, later, 10 ** (snr_db / 10), shape))
        for setup, shape in SETUPS.items()
        for name, at_each_snr in estimates.items()
        for snr_db, estimate in zip(plan.snr_db, at_each_snr, strict=True)
    ]
    return pd.DataFrame(rows, columns=["setup", "estimator", "snr_db", "capacity_bps_hz"])


def ablations(learned: Learned, plan: Plan, rng: np.random.Generator) -> pd.DataFrame:
    """The NMSE of the paper's network with and without each layer, as samples are lost."""
    gains = FADING.draw(4 * plan.trials, plan.steps, rng)
    conditions = [(snr_db, 0) for snr_db in L1_SNR_DB] + [(L3_SNR_DB, 5 * i) for i in range(1, 6)]
    starts = {name: learned[name] for name in VARIANTS} | {"tracker": ChannelTracker().stream}
    flat = np.vstack([observe(gains, snr_db, rng, lost / 100) for snr_db, lost in conditions])
    rows = [
        (name, *condition, nmse_db(predicted, gains, SETTLING_STEPS))
        for name, start in starts.items()
        for condition, predicted in zip(
            conditions, np.split(start(len(flat)).extend(flat), len(conditions)), strict=True
        )
    ]
    return pd.DataFrame(rows, columns=["estimator", "snr_db", "lost_percent", "nmse_db"])


def against_wiener(learned: Learned, plan: Plan, rng: np.random.Generator) -> pd.DataFrame:
    """The tracker's NMSE less the informed Wiener predictor's, on the same samples."""
    tracker, rows = ChannelTracker.pretrained(), []
    for (kind, ray), doppler, snr_db, lost in itertools.product(
        _RAYS.items(), plan.dopplers, (-10, 5, 20), (0, 20)
    ):
        fading = Clarke(doppler, *ray)
        gains = fading.draw(2 * plan.trials, min(plan.steps, 1500), rng)
        observed = observe(gains, snr_db, rng, lost / 100)
        informed = informed_wiener(observed, fading, 10 ** (-snr_db / 10), every=8 if lost else 1)
        same_steps = np.where(np.isnan(informed), np.nan, tracker.predict(observed))
        gap_db = nmse_db(same_steps, gains, SETTLING_STEPS) - nmse_db(
            informed, gains, SETTLING_STEPS
        )
        rows.append((kind, doppler, snr_db, lost, gap_db))
    columns = ["fading", "doppler_per_step", "snr_db", "lost_percent", "gap_db"]
    return pd.DataFrame(rows, columns=columns)


def network_share(learned: Learned, plan: Plan, rng: np.random.Generator) -> pd.DataFrame:
    """What the tracker gains over its classical rivals, on fresh channels of each kind."""
    tracker, rows, links = ChannelTracker.pretrained(), [], 12 * plan.trials
    for kind in ("clarke", "other spectrum", "change"):
        gains = np.array([draw_gains(kind, plan.steps, rng) for _ in range(links)])
        observed = observe(gains, rng.uniform(-10, 20, (links, 1)), rng)

        def mean_db(predicted: Gains, truth: Gains = gains) -> Reals:
            pairs = list(zip(predicted, truth, strict=True))
            early = [nmse_db(p[:100], h[:100]) for p, h in pairs]
            return np.mean([early, [nmse_db(p, h, SETTLING_STEPS) for p, h in pairs]], axis=1)

        own = mean_db(tracker.predict(observed))
        for rival, predicted in (
            (UNLEARNED, tracker.without_network().predict(observed)),
            ("tracker without its delay tap", tracker.without_delay_tap().predict(observed)),
            ("wiener-bank", WienerBank(links).extend(observed)),
        ):
            gains_db = zip(("first 100", "after 500"), mean_db(predicted) - own, strict=True)
            rows += [(rival, kind, steps, gain_db) for steps, gain_db in gains_db]
    return pd.DataFrame(rows, columns=["rival", "channel", "steps", "gain_db"])


def joint_gain(learned: Learned, plan: Plan, rng: np.random.Generator) -> pd.DataFrame:
    """What `JointTracker` gains over tracking 16 subcarriers apart, on steps after its fit."""
    rows, cut = [], 2 * plan.steps // 3
    for taps, outliers, snr_db in itertools.product((3, 16), (0, 1), (0, 10)):
        gains = np.fft.fft(FADING.draw(taps, plan.steps, rng), 16, axis=0) / np.sqrt(taps)
        glitches = 5 * gaussian(gains.shape, rng) * (rng.random(plan.steps) < outliers / 100)
        observed = observe(gains, snr_db, rng) + glitches
        apart, together = (
            nmse_db(model.predict(observed), gains, cut)
            for model in (JointTracker(), JointTracker().fit(observed[:, :cut]))
        )
        rows.append((taps, outliers, snr_db, apart - together))
    return pd.DataFrame(rows, columns=["taps", "outlier_percent", "snr_db", "gain_db"])


def example(learned: Learned, rng: np.random.Generator) -> pd.DataFrame:
    """The four gains of a 2 × 2 link at 0 dB, and their predictions."""
    frames = []
    for kind in ("Rayleigh", "Rician 3, moving ray"):
        gains = Clarke(FADING.doppler_per_step, *_RAYS[kind]).draw(4, SETTLING_STEPS + 401, rng)
        observed = observe(gains, 0, rng)
        traces = {
            "true": gains[:, 1:],
            "observed": observed[:, 1:],
            "tracker": ChannelTracker.pretrained().predict(observed)[:, :-1],
            PAPER: learned[PAPER](4).extend(observed)[:, :-1],
        }
        for link, name in enumerate(("h11", "h12", "h21", "h22")):
            sizes = {key: np.abs(values[link, SETTLING_STEPS:]) for key, values in traces.items()}
            frames.append(pd.DataFrame({"fading": kind, "link": name, "step": range(400), **sizes}))
    return pd.concat(frames)
