import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import comb, j0

from link.prediction import spectra
from link.prediction.autoregressive import Autoregression
from link.prediction.clarke import Clarke, gaussian, observe
from link.prediction.decisions import Burst, pilots
from link.prediction.recursive import Kalman, Lms, least_squares
from link.prediction.streams import nmse_db
from link.prediction.tuning import CLASSICAL, tuned
from link.prediction.wiener import informed_wiener, wiener_error


def conditional_mean(correlation, noise, samples):
    """The next gain given all the samples that were seen, from the joint Gaussian law."""
    n = len(samples)
    joint = scipy.linalg.toeplitz(correlation[: n + 1])
    seen = np.flatnonzero(~np.isnan(samples))
    among = joint[np.ix_(seen, seen)] + noise * np.eye(len(seen))
    return joint[n, seen] @ np.linalg.solve(among, samples[seen])


def correlation_of(denominator, lags):
    response = scipy.signal.lfilter([1], denominator, np.arange(4000) == 0)
    return np.array([np.vdot(response[: 4000 - k], response[k:]) for k in range(lags + 1)])


def test_traces_have_clarkes_correlation():
    links = 4000
    gains = Clarke(0.03, 2.0, -0.5).draw(links, 64, np.random.default_rng(0))
    lags = np.arange(64)
    expected = (j0(2 * np.pi * 0.03 * lags) + 2 * np.exp(-1j * np.pi * 0.03 * lags)) / 3
    # Each product has a variance of at most 1.
    assert np.abs((gains * gains[:, :1].conj()).mean(0) - expected).max() < 4.5 / np.sqrt(links)


@pytest.mark.parametrize(("snr_db", "expected_db"), [(-10, -4.1), (0, -10.1), (10, -18.2)])
def test_the_yardstick_has_its_known_errors(snr_db, expected_db):
    error = wiener_error(Clarke(0.00715), 10 ** (-snr_db / 10))
    assert 10 * np.log10(error) == pytest.approx(expected_db, abs=0.06)


def test_long_predictors_come_down_to_the_limit():
    fading = Clarke(0.05)
    assert 1 < wiener_error(fading, 0.1, 1000) / fading.least_error(0.1) < 1.01


def test_the_informed_predictor_is_the_conditional_mean():
    rng, fading = np.random.default_rng(1), Clarke(0.04, 3.0, 0.6)
    observed = observe(fading.draw(1, 40, rng), 5, rng, 0.3)
    predicted = informed_wiener(observed, fading, 0.3, taps=12)[0]
    for t in range(3, 40):
        window = observed[0, max(t - 11, 0) : t + 1]
        assert predicted[t] == pytest.approx(conditional_mean(fading.correlation(12), 0.3, window))


@settings(max_examples=30)
@given(st.lists(st.booleans(), min_size=30, max_size=30))
def test_lost_samples_are_taken_exactly(lost):
    correlation = correlation_of(np.poly([0.9 * np.exp(0.4j), 0.6]), 40)
    samples = gaussian((40,), np.random.default_rng(2))
    samples[8:38][lost] = np.nan
    predictor = Autoregression(1, 6)
    predictor.design(correlation[None, :7])
    predicted = predictor.advance(samples[None].copy())[0]
    for t in range(8, 40):
        assert predicted[t] == pytest.approx(conditional_mean(correlation, 0, samples[: t + 1]))


def test_kalman_is_the_conditional_mean_of_its_oscillator():
    angle = np.sqrt(2) * np.pi * 0.05
    correlation = correlation_of(np.poly(np.exp(angle * np.array([1j - 0.25, -1j - 0.25]))), 30)
    rng = np.random.default_rng(3)
    observed = observe(gaussian((1, 30), rng), 0, rng, 0.3)
    expected = conditional_mean(correlation / correlation[0], 0.2, observed[0])
    assert Kalman(1, 0.05, 0.2).extend(observed)[0, -1] == pytest.approx(expected)


def test_lms_is_a_first_order_filter_that_holds_over_a_loss():
    samples = gaussian((1, 20), np.random.default_rng(4))
    expected = 0.9 * scipy.signal.lfilter([0.3], [1, -0.7], samples)
    assert Lms(1, 0.3, 0.9).extend(samples) == pytest.approx(expected)
    assert least_squares(1).extend([[2, np.nan, 3]]).tolist() == [[2, 2, 3]]


@pytest.mark.parametrize("estimate", [spectra.scatter_and_ray, spectra.any_shape])
def test_a_window_gives_the_correlation(estimate):
    rng, fading = np.random.default_rng(5), Clarke(0.05, 2.0, 0.5)
    found = estimate(observe(fading.draw(16, 2048, rng), 3, rng), np.ones(16), 20).mean(0)
    expected = fading.correlation(20) + 10**-0.3 * (np.arange(21) == 0)
    # 16 windows of 200 independent values each give a deviation of about 0.02.
    assert np.abs(found - expected).max() < 0.08


def test_tuning_brings_each_estimator_into_its_place():
    rng, fading = np.random.default_rng(6), Clarke(0.00715)
    gains = fading.draw(24, 1500, rng)
    observed = observe(gains, 10, rng)
    error = {
        name: nmse_db(tuned(name, fading, np.full(24, 10.0), rng).extend(observed), gains, 500)
        for name in CLASSICAL
    }
    assert list(error) == sorted(error, key=error.get, reverse=True)
    scanned = [
        nmse_db(Lms(24, size).extend(observed), gains, 500) for size in np.arange(1, 20) / 20
    ]
    assert error["dfe"] < min(scanned) + 0.1
    assert error["wiener-bank"] < nmse_db(informed_wiener(observed, fading, 0.1), gains, 500)


@pytest.mark.parametrize(("rx", "tx"), [(1, 1), (2, 1), (1, 2), (2, 2)])
def test_a_known_channel_gives_the_error_rate_of_diversity(rx, tx):
    rng, count, order = np.random.default_rng(7), 40_000, rx * tx
    burst = Burst.send(gaussian((1, rx, tx, count), rng), 3.0, rng)
    per_branch = 10**0.3 / (2 * tx)
    p = (1 - np.sqrt(per_branch / (1 + per_branch))) / 2
    expected = p**order * sum(comb(order - 1 + k, k) * (1 - p) ** k for k in range(order))
    measured = burst.bit_error_rates(burst.gains, np.ones(count, bool))[0]
    assert abs(measured - expected) < 4.5 * np.sqrt(expected / count)


@pytest.mark.parametrize("tx", [1, 2])
def test_decisions_carry_a_clean_link_that_one_pilot_cannot(tx):
    rng = np.random.default_rng(8)
    burst = Burst.send(Clarke(0.003).draw(6 * tx, 600, rng).reshape(3, 2, tx, 600), 60, rng)
    is_pilot = pilots(600, None, opening=1)
    own, held = (
        burst.bit_error_rates(burst.track(least_squares(6 * tx), is_pilot, decisions=d), ~is_pilot)
        for d in (True, False)
    )
    assert own.max() == 0
    assert held.min() > 0.1


@pytest.mark.parametrize("tx", [1, 2])
def test_sparse_pilots_undo_a_slip_of_phase(tx):
    rng = np.random.default_rng(9)
    gains = gaussian((5, 2, tx, 1), rng) * np.where(np.arange(400) < 105, 1, -1)
    burst, is_pilot = Burst.send(gains, 40, rng), pilots(400, 10, opening=50)
    estimates = burst.track(Lms(burst.links, 0.1), is_pilot)
    assert burst.bit_error_rates(estimates, ~is_pilot & (np.arange(400) > 160)).max() == 0
