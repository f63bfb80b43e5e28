import math

import numpy as np
import pytest
from scipy.stats import binom, ttest_1samp

from studies.frame.claims import judged, mean_interval, positive


def verdict(measured, interval=None, better="higher", **remarks):
    return judged(
        "", paper=10, measured=measured, interval=interval, unit="", within=1, better=better,
        **remarks,
    ).verdict  # fmt: skip


@pytest.mark.parametrize(
    ("measured", "interval", "better", "expected"),
    [
        (9, None, "higher", "reproduced"),
        (8.9, None, "higher", "not reproduced"),
        (8, (7.5, 8.5), "higher", "not reproduced"),
        (8, (7.5, 8.5), "lower", "exceeded"),
        (12, (11.5, 12.5), "neither", "not reproduced"),
        (8, (6, 10), "higher", "inconclusive"),
        (10, (5, 15), "higher", "inconclusive"),
        (9.3, (8.8, 9.8), "higher", "reproduced"),
        (13, (9.5, 16.5), "higher", "reproduced"),
        (13, (9.5, 16.5), "neither", "inconclusive"),
        (3, (-math.inf, math.inf), "higher", "inconclusive"),
        (math.nan, None, "higher", "inconclusive"),
        (math.inf, None, "lower", "not reproduced"),
    ],
)
def test_the_interval_decides(measured, interval, better, expected):
    assert verdict(measured, interval, better) == expected


def test_only_a_finished_method_in_the_papers_setting_refutes():
    assert {verdict(value, unfinished="Cut short.") for value in (0, 10, 20)} == {"inconclusive"}
    assert verdict(0, stand_in="Our scene.") == "not comparable"
    claim = judged("", paper=1, measured=0, unit="", within=0, better="higher", stand_in="Ours.")
    assert claim.note.startswith("Ours.")


def test_a_gain_without_a_number_must_clear_zero():
    intervals = [(0.1, 2), (-0.1, 2), (-2, -0.1)]
    found = [positive("", measured=np.mean(one), interval=one, unit="") for one in intervals]
    assert [claim.verdict for claim in found] == ["reproduced", "inconclusive", "not reproduced"]


def test_intervals_are_students():
    values = [1.0, 2.5, 2.0]
    assert mean_interval(values) == pytest.approx(ttest_1samp(values, 0).confidence_interval())
    assert mean_interval([1.0]) == (-math.inf, math.inf)


def test_three_noisy_trials_seldom_refute_a_true_claim():
    trials = np.random.default_rng(0).normal(10, 5, (400, 3))
    refuted = sum(verdict(row.mean(), mean_interval(row)) == "not reproduced" for row in trials)
    assert refuted <= binom.isf(1e-6, len(trials), 0.025)
