"""Line-of-sight states, shadowing, estimated channels, residual interference and taking turns."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import k1
from scipy.stats import binom, ncx2, norm

from link.fading.hops import Hop, UserHop
from link.fading.slow import State
from link.relay.estimates import decoded_mean, decoding_failure, pilot_error
from link.relay.monte_carlo import simulate_outage
from link.relay.outage import USERS, RelayLink

ACCURACY = 1e-4  # A tenth of what is promised.
URBAN = (
    State(probability=0.8, shadowing_db=3, rician_k=10),
    State(probability=0.2, extra_loss_db=19, shadowing_db=6, rician_k=0),
)
BLOCKED = (State(probability=0.9, rician_k=30), State(probability=0.1, extra_loss_db=9, rician_k=0))


def make_link(first=None, second=None, loss_db=70.0, **changes):
    plain = {"antennas": 2, "rician_k": 3.0}
    user = plain | {"sinr_threshold": 1.0} | (second or {})
    keys = {"noise_w": 1e-13, "harvest_fraction": 0.3, "transmit_share": 0.5}
    return RelayLink(
        relay=Hop(**plain | (first or {})),
        far=UserHop(path_loss_db=loss_db, **user),
        near=UserHop(path_loss_db=loss_db - 10, **user),
        **keys | {"far_power_share": 0.8} | changes,
    )


def knee(power_w):
    return np.clip(0.5 * (power_w - 2e-6), 0, 1e-3)


def shadow_mean(function, shadowing_db, points=4001):
    z = np.linspace(-12, 12, points)
    return function(10 ** (shadowing_db * z / 10)) @ norm.pdf(z) * (z[1] - z[0])


@settings(max_examples=25)
@given(
    st.sampled_from([0, 1, 10, 100, 3000]),
    st.sampled_from([1, 2, 4, 64]),
    st.sampled_from([0.001, 0.1, 1, 4, 8, 20]),
)
def test_a_shadowed_gain_matches_brute_force_in_both_tails(k, antennas, shadowing_db):
    state = State(shadowing_db=shadowing_db, rician_k=k, extra_loss_db=7)
    law = Hop(antennas=antennas, rician_k=0, states=(state,)).gain()
    for probability in (1e-15, 1e-4, 0.5, 1 - 1e-5):
        gain = law.quantile(probability)

        def below(shadow, gain=gain):
            x = np.minimum(2 * (k + 1) * gain * 10**0.7 / shadow, 1e5)
            return ncx2.cdf(x, 2, 2 * k) ** antennas

        exact = shadow_mean(below, shadowing_db, 24001 if k > 100 else 4001)
        assert law.cdf(gain) == pytest.approx(exact, rel=ACCURACY, abs=0)
        assert law.survival(gain) == pytest.approx(1 - exact, rel=5 * ACCURACY)


def test_states_on_both_hops_match_a_bessel_function_averaged_over_shadowing():
    states = tuple(State(**vars(state) | {"rician_k": 0}) for state in URBAN)
    hop = {"antennas": 1, "states": states}
    link = make_link(hop, hop, loss_db=270, noise_w=1e-33)
    for input_w in (1e-5, 1e-2, 10):
        exact = 0
        for a, b in [(a, b) for a in states for b in states]:
            c = 1e-6 / 0.6 / (0.5 * 0.3 / 0.35 * input_w * a.median_gain * b.median_gain)
            fails = lambda s, c=c: 1 - 2 * np.sqrt(c / s) * k1(2 * np.sqrt(c / s))  # noqa: E731
            sigma_db = np.hypot(a.shadowing_db, b.shadowing_db)
            exact += a.probability * b.probability * shadow_mean(fails, sigma_db)
        assert link.outage("far", lambda w: w / 2, input_w) == pytest.approx(exact, rel=ACCURACY)


@pytest.mark.parametrize("shadowing_db", [0, 0.5, 8])
def test_rayleigh_estimates_fail_as_the_closed_form_says(shadowing_db):
    states = (State(shadowing_db=shadowing_db, rician_k=0),)
    failure = decoding_failure(
        Hop(antennas=1, rician_k=0, states=states, error_variance=pilot_error(4)), 3, 2.0
    )
    for snr in (0.3, 20, 1e5):

        def exact(shadow, snr=snr):
            error = 1 / (1 + 4 * snr * shadow)
            return (-np.expm1(-2 * (error + 1 / (snr * shadow)) / (1 - error + 1e-300))) ** 3

        assert failure(np.array(snr)) == pytest.approx(
            shadow_mean(exact, shadowing_db), rel=ACCURACY, abs=0
        )


@pytest.mark.parametrize(
    ("k", "antennas", "error"), [(0, 1, 0.1), (10, 2, 0.02), (100, 16, 0.3), (3, 256, 0.1)]
)
def test_blocks_that_decode_and_blocks_that_fail_add_up(k, antennas, error):
    hop, snr = Hop(antennas=antennas, rician_k=k, error_variance=error), np.array([1.0, 3, 100])
    decoded = decoded_mean(np.ones_like, hop, noise_w=1, needed_snr=2)(snr)
    np.testing.assert_allclose(decoded + decoding_failure(hop, antennas, 2)(snr), 1, rtol=ACCURACY)


def test_the_harvester_gets_the_true_power_of_the_antenna_with_the_best_estimate():
    # The better of two Rayleigh estimates has 1.5 times their mean power; the error adds its own.
    hop = Hop(antennas=2, rician_k=0, error_variance=0.3)
    mean = decoded_mean(lambda w: w / 1e3, hop, noise_w=1, needed_snr=0)(np.array(1.0))
    assert 1e3 * mean == pytest.approx(0.7 * 1.5 + 0.3, rel=ACCURACY)


@pytest.mark.parametrize("states", [(), URBAN])
def test_a_vanishing_error_gives_the_outage_of_known_channels(states):
    known, nearly = {"states": states}, {"states": states, "error_variance": 1e-13}
    outages = [
        make_link(hop, hop).outage("far", knee, [1e-5, 1e-3], breaks_w=[2e-6, 2.002e-3])
        for hop in (known, nearly)
    ]
    np.testing.assert_allclose(*outages, rtol=ACCURACY)


NOISY = {"loss_db": 5, "noise_w": 2e-6}  # The first hop fails too.


@pytest.mark.parametrize(
    "link",
    [
        make_link({"states": URBAN}, {"states": URBAN}),
        make_link({"states": BLOCKED, "antennas": 3}, {"states": BLOCKED}, **NOISY),
        make_link(sic_residual=0.15),
        make_link(access="orthogonal", far_time_share=0.7, **NOISY),
        make_link({"error_variance": 0.3, "antennas": 4}, {"error_variance": 0.05}),
        make_link(*[{"error_variance": pilot_error(0.5), "states": BLOCKED}] * 2, **NOISY),
        make_link(*[{"error_variance": 0.03, "states": URBAN}] * 2, access="orthogonal"),
    ],
)
def test_monte_carlo_agrees(link):
    input_w, blocks = np.array([1e-5, 6e-5, 8e-4]), 100_000
    counts = simulate_outage(link, knee, input_w, blocks=blocks, rng=np.random.default_rng(1))
    for user in USERS:
        outage = link.outage(user, knee, input_w, breaks_w=[2e-6, 2.002e-3])
        fewest, most = binom.interval(1 - 1e-6, blocks, outage)
        assert np.all((fewest <= counts[user].failures) & (counts[user].failures <= most))


def test_bad_states_and_estimators_are_refused():
    with pytest.raises(ValueError, match="add up to 1"):
        Hop(antennas=1, rician_k=0, states=URBAN[:1])
    with pytest.raises(ValueError, match="not from 0 to 1"):
        make_link(second={"error_variance": lambda snr: 1 / snr}).outage("far", knee, 1e-5)
