import numpy as np
import pytest

import learning
from link.prediction.clarke import Clarke, observe
from link.prediction.outliers import remove_phase_jumps
from link.prediction.streams import nmse_db


def subcarriers(rng, steps=600):
    """Eight of them, from two taps."""
    return np.fft.fft(Clarke(0.01).draw(2, steps, rng), 8, axis=0) / np.sqrt(2)


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    gains = subcarriers(rng)
    observed = observe(gains, 0, rng, 0.03)
    observed[:, 37::90] *= 30
    observed[:, 100:104] = np.nan
    return gains, observed, learning.JointTracker().fit(observed[:, :400])


def test_it_learns_the_taps_and_ignores_the_outliers(case):
    gains, observed, joint = case
    assert joint.basis.conj().T @ joint.basis == pytest.approx(np.eye(8), abs=1e-9)
    assert np.isfinite(joint.outlier_limit)
    apart = learning.ChannelTracker().predict(observed)
    assert nmse_db(joint.predict(observed), gains, 400) < nmse_db(apart, gains, 400) - 3


def test_it_nears_a_tracker_that_is_told_the_taps():
    rng = np.random.default_rng(1)
    observed = observe(gains := subcarriers(rng, 900), 0, rng)
    taps = learning.ChannelTracker().predict(np.fft.ifft(observed, axis=0)[:2])
    told_db = nmse_db(np.fft.fft(taps, 8, axis=0), gains, 600)
    joint = learning.JointTracker().fit(observed[:, :600])
    assert nmse_db(joint.predict(observed), gains, 600) < told_db + 1


def test_it_is_causal_and_survives_saving(case, tmp_path):
    _, observed, joint = case
    joint.save(tmp_path / "joint")
    early = learning.JointTracker.load(tmp_path / "joint").predict(observed[:, :218])
    assert early == pytest.approx(joint.predict(observed)[:, :218], abs=1e-3)
    with pytest.raises(ValueError, match="fitted on 8 links"):
        joint.predict(observed[:3])


@pytest.mark.parametrize("value", [0, 1e-150, np.nan])
def test_a_channel_with_nothing_to_learn_is_left_to_the_tracker(value):
    samples = np.full((2, 2, 70), value)
    predicted = learning.JointTracker().fit(samples).predict(samples)
    assert predicted[..., -1] == pytest.approx(np.nan_to_num(samples[..., -1]), rel=0.05, abs=0)


def test_each_packets_phase_and_timing_are_taken_off():
    rng, index = np.random.default_rng(2), np.array([-9, -7, -4, -1, 1, 2, 6, 9])
    channel = rng.normal(size=(2, 8, 2)).view(complex)
    turns = rng.random((2, 1, 40)) + rng.uniform(-0.1, 0.1, 40) * index[:, None]
    observed = channel * np.exp(2j * np.pi * turns)
    observed[:, :, 5] = observed[0, 3, 9] = np.nan
    steady = remove_phase_jumps(observed, index)
    assert np.array_equal(np.isnan(steady), np.isnan(observed))
    assert np.nanmax(np.abs(steady - observed[..., :1])) < 0.02
