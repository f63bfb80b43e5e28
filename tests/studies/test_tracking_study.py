from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

pytest.importorskip("torch")

from cosim.runner import Runner
from studies.papers.tracking import accuracy, measuring
from studies.papers.tracking.claims import TARGET_BER, ledger, needed_snr_db
from studies.papers.tracking.measuring import measure
from studies.papers.tracking.plan import QUICK, over_seeds


def test_intervals_are_students():
    values = [1.0, 2.5, 2.0]
    means = over_seeds(pd.DataFrame({"name": "a", "x": values, "seed": range(3)}), "x")
    expected = ttest_1samp(values, 0).confidence_interval()
    assert (means.x_low[0], means.x_high[0]) == pytest.approx(expected)


def test_the_snr_needed_is_that_of_the_last_crossing():
    about = {"setup": "2×2", "pilot_share": 0.1, "seed": 0, "snr_db": [0, 2, 4, 6]}
    curves = {"slips": [9, 0.5, 2, 0.5], "never": [9, 8, 7, 2]}
    frames = [
        pd.DataFrame(about | {"estimator": name, "ber": TARGET_BER * np.array(ratios)})
        for name, ratios in curves.items()
    ]
    needs = needed_snr_db(pd.concat(frames)).snr_db.tolist()
    assert needs == pytest.approx([5, np.nan], abs=0.01, nan_ok=True)


def test_a_small_study_judges_every_claim_and_respects_the_bounds(monkeypatch):
    monkeypatch.delitem(measuring._EXPERIMENTS, "joint_gain")  # It has a test of its own.
    small = {"seeds": 1, "updates": 2, "snr_db": (2, 10), "steps": 560, "frame_steps": 100}
    plan = replace(QUICK, **small, pilot_spacings=(2,), dopplers=(0.02,), kernel_examples=100)
    tables = measure(plan, 0, Runner(jobs=1))
    required = pd.DataFrame({"estimator": ["tracker", "mmse"], "excess_db": [1.0, 3.0]})
    claims = ledger(tables, required.assign(user="far", target_outage=0.01))
    assert len({claim.claim for claim in claims}) == len(claims) == 35
    assert {claim.verdict for claim in claims} == {"inconclusive", "not comparable"}
    capacity = tables["capacity"].pivot(index=["setup", "snr_db"], columns="estimator")
    capacity = capacity.capacity_bps_hz
    assert (capacity["mmse"] < capacity["tracker"]).all()
    assert (capacity["tracker"] < capacity["perfect"]).all()


def test_tracking_together_gains_only_where_there_is_something_to_learn():
    table = accuracy.joint_gain({}, replace(QUICK, steps=450), np.random.default_rng(0))
    gain_db = table.groupby(["taps", "outlier_percent"]).gain_db.mean()
    assert gain_db[3, 0] > 3 and gain_db[16, 1] > 0.5 and abs(gain_db[16, 0]) < 0.3
