import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import learning
import link
from learning.storage import save_model
from link.prediction.clarke import Clarke, observe
from link.prediction.streams import nmse_db
from link.prediction.wiener import informed_wiener


@pytest.fixture(scope="module")
def tracker():
    return learning.ChannelTracker.pretrained()


@pytest.fixture(scope="module")
def observed():
    rng = np.random.default_rng(0)
    return observe(Clarke(0.02, 1.0, 0.5).draw(2, 700, rng), 8, rng, 0.2)


def gap_db(tracker, fading, gains, snr_db, lost, rng):
    observed = observe(gains, snr_db, rng, lost)
    informed = informed_wiener(observed, fading, 10 ** (-snr_db / 10), every=12 if lost else 1)
    same_steps = tracker.predict(observed) + 0 * informed
    return nmse_db(same_steps, gains, 500) - nmse_db(informed, gains, 500)


@pytest.mark.parametrize("lost", [0, 0.2])
@pytest.mark.parametrize("snr_db", [-10, 20])
@pytest.mark.parametrize("doppler", [0.002, 0.07])
@pytest.mark.parametrize("rician_k", [0, 5])
def test_it_rivals_the_informed_predictor_on_another_generator(
    tracker, rician_k, doppler, snr_db, lost
):
    rng = np.random.default_rng(1)
    gains = link.jakes(16, 1500, doppler, rng, rician_k=rician_k, sinusoids=1024).astype(complex)
    allowed_db = 0 if doppler == 0.002 else 1 if lost else 0.5
    assert gap_db(tracker, Clarke(doppler, rician_k, 0.7), gains, snr_db, lost, rng) < allowed_db


def test_it_stays_accurate_long_after_its_training_length(tracker):
    rng, fading = np.random.default_rng(2), Clarke(0.02)
    assert gap_db(tracker, fading, fading.draw(2, 40_000, rng), 10, 0, rng) < 0


@settings(max_examples=20)
@given(st.integers(1, 699), st.sampled_from([np.nan, 0, 1e9]))
def test_future_samples_cannot_change_a_prediction(tracker, observed, cut, future):
    changed = observed.copy()
    changed[:, cut:] = future
    assert np.array_equal(tracker.predict(changed)[:, :cut], tracker.predict(observed)[:, :cut])


def test_the_stream_equals_the_batch_however_it_is_fed(tracker, observed):
    whole = tracker.predict(observed)
    stream = tracker.stream(2)
    assert np.array_equal(np.transpose([stream.step(pair) for pair in observed.T]), whole)
    stream = tracker.stream(2)
    pieces = [stream.extend(part) for part in np.split(observed, [3, 3, 17, 400], axis=1)]
    assert np.array_equal(np.hstack(pieces), whole)


@pytest.mark.parametrize("factor", [1e-120, 3e-7j, -1e4, 1e120])
def test_scale_phase_and_neighbours_do_not_matter(tracker, observed, factor):
    alone = tracker.predict(observed[1] * factor) / factor
    assert alone == pytest.approx(tracker.predict(observed)[1], abs=2e-3)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 5), (1,), (2, 1), (2, 2, 17), (40, 3)])
def test_any_shape_of_real_samples_is_kept(tracker, shape):
    samples = np.ones(shape, int)
    predicted = tracker.predict(samples)
    assert predicted.shape == shape
    assert np.all((np.abs(predicted) > 0.2) & (np.abs(predicted) < 1.1))


def test_odd_traces_give_sane_predictions(tracker):
    steps = np.arange(1500)
    tone = np.exp(0.3j * steps)
    late, gap = np.where(steps < 700, np.nan, tone), np.where(abs(steps - 600) < 400, np.nan, tone)
    exact = np.array([1 + 0 * tone, tone, late, gap, tone * (steps > 300), tone.real])
    predicted = tracker.predict(exact)
    assert np.abs(predicted).max() < 3
    assert np.abs(predicted[:, -101:-1] - exact[:, -100:]).max() < 0.02
    assert not tracker.predict([0 * steps, np.nan * steps]).any()


def test_the_input_is_left_alone_and_a_mask_means_lost(tracker, observed):
    masked = np.ma.masked_array(np.nan_to_num(observed, nan=5), np.isnan(observed))
    before = observed.copy()
    assert np.array_equal(tracker.predict(masked), tracker.predict(observed))
    assert np.array_equal(observed, before, equal_nan=True)


def test_bad_input_names_its_cause(tracker, tmp_path):
    save_model(tmp_path / "other", "channel tracker", {}, {"head.bias": np.zeros(3)})
    for call, cause in [
        (lambda: tracker.predict([1, np.inf]), "infinite"),
        (lambda: tracker.predict([[1, 2], [3]]), "rectangular"),
        (lambda: tracker.predict(1.0), "shape"),
        (lambda: tracker.stream(4).step([1, 2]), "each of 4 links"),
        (lambda: tracker.fit(np.ones(10)), "at least 64"),
        (lambda: tracker.fit(np.zeros(100)), "nothing to fit"),
        (lambda: tracker.fit(np.ones(100), np.ones(99)), "gains have shape"),
        (lambda: tracker.load(tmp_path / "other"), "does not hold"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()


def test_predicting_needs_no_torch():
    code = (
        "import sys, learning; learning.ChannelTracker.pretrained().predict([1, 2]);"
        "import cosim.tracking.estimators; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
