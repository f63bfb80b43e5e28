"""The quadrature against closed forms, brute force and the Monte Carlo."""

import dataclasses
import itertools
import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import comb
from scipy.stats import binom, ncx2

from link.budget import free_space_range_m
from link.fading.power import rician_gain
from link.fading.quadrature import fading_mean
from link.relay.monte_carlo import OutageCount, simulate_outage
from link.relay.outage import USERS, Hop, RelayLink, UserHop, sinr_threshold

ACCURACY = 1e-4  # A tenth of what is promised.


def make_link(k=10.0, antennas=2, loss_db=70.0, user_k=None, **changes):
    user = {"antennas": antennas, "rician_k": k if user_k is None else user_k, "sinr_threshold": 1}
    link = RelayLink(
        relay=Hop(antennas=antennas, rician_k=k),
        far=UserHop(path_loss_db=loss_db, **user),
        near=UserHop(path_loss_db=loss_db - 10, **user),
        noise_w=1e-13,
        harvest_fraction=0.3,
        transmit_share=0.5,
        far_power_share=0.8,
    )
    return dataclasses.replace(link, **changes)


SNR_NEEDED = {"far": 1 / (0.8 - 0.2), "near": 1 / 0.2}
SENT_PER_HARVESTED = 0.3 / (0.7 * 0.5)
KNOTS_W = np.array([1e-6, 3e-6, 1e-5, 6e-5, 1e-4, 4e-4, 1e-3])


def hump(power_w):
    """A dead zone, kinks, a dip, and nothing again at high power."""
    return np.interp(power_w, KNOTS_W, [0, 3e-7, 4e-6, 3e-5, 5e-6, 4e-5, 0])


def brute_force(link, user, harvest, mean_w, edges_w):
    """A fixed fine mesh over SciPy's noncentral chi-squared law."""

    def law(k):
        return ncx2(2, 2 * k, scale=0.5 / (k + 1))

    hop, count, needed_w = getattr(link, user), link.relay.antennas, SNR_NEEDED[user] * 1e-13
    first, k = law(link.relay.rician_k), link.relay.rician_k
    low = max(needed_w / mean_w, max(np.sqrt(k) - 9, 0) ** 2 / (k + 1))
    high = (np.sqrt(k) + 9) ** 2 / (k + 1)
    graded = np.geomspace(1e-9, 0.1, 40)
    near_edges = np.log(np.asarray(edges_w) / mean_w)[:, None] + [*-graded, 0, *graded]
    mesh = np.union1d(np.linspace(np.log(low), np.log(high), 500), near_edges)
    mesh = mesh[(mesh >= np.log(low)) & (mesh <= np.log(high))]
    nodes, weights = np.polynomial.legendre.leggauss(6)
    half = np.diff(mesh)[:, None] / 2
    gain = np.exp(mesh[:-1, None] + half * (1 + nodes))
    density = count * first.cdf(gain) ** (count - 1) * first.pdf(gain) * gain
    sent_w = np.maximum(SENT_PER_HARVESTED * harvest(mean_w * gain), 1e-200)
    second = law(hop.rician_k).cdf(
        np.minimum(needed_w * 10 ** (hop.path_loss_db / 10) / sent_w, 99)
    )
    second **= hop.antennas * (count if user == "far" else 1)
    return first.cdf(needed_w / mean_w) ** count + np.sum(density * second * half * weights)


@pytest.mark.parametrize("k", [0, 0.3, 10, 100, 3000])
def test_gain_law_matches_marcum_q_deep_in_the_tail(k):
    law = rician_gain(k)
    for probability in (0.9, 1e-3, 1e-12, 1e-40):
        gain = law.quantile(probability)
        with mpmath.workdps(30):
            x, terms = (k + 1) * mpmath.mpf(gain), range(int(1.2 * k) + 60)
            # A Poisson mixture of gamma laws, whose tails are summed from the far end.
            tail, exact = mpmath.gammainc(terms[-1] + 2, 0, x, regularized=True), 0
            for j in reversed(terms):
                tail += mpmath.exp(-x) * x ** (j + 1) / mpmath.factorial(j + 1)
                exact += mpmath.exp(-k) * mpmath.mpf(k) ** j / mpmath.factorial(j) * tail
        assert law.cdf(gain) == pytest.approx(float(exact), rel=1e-5, abs=0)
    assert law.cdf([0, np.inf]).tolist() == [0, 1]


@pytest.mark.parametrize("antennas", [1, 2, 3])
def test_rayleigh_with_a_linear_harvester_is_a_sum_of_bessel_functions(antennas):
    # So little noise, and so much loss, that the relay always decodes.
    link = make_link(k=0, antennas=antennas, loss_db=270, noise_w=1e-33)
    input_w = np.geomspace(1e-6, 1e3, 7)
    outage = link.outage("far", lambda power_w: 0.5 * power_w, input_w)
    with mpmath.workdps(60):
        for power_w, value in zip(input_w, outage, strict=True):
            c = mpmath.mpf(SNR_NEEDED["far"] * 1e-6 / (0.5 * SENT_PER_HARVESTED * power_w))
            exact = 1
            for i, j in itertools.product(range(1, antennas + 1), range(1, antennas**2 + 1)):
                z = 2 * mpmath.sqrt(i * j * c)
                ways = comb(antennas, i, exact=True) * comb(antennas**2, j, exact=True)
                exact -= (-1) ** (i + j) * ways * z * mpmath.besselk(1, z)
            assert value == pytest.approx(float(exact), rel=ACCURACY, abs=0)


@pytest.mark.parametrize(
    ("k", "antennas", "loss_db", "user_k"),
    [
        *[(0, 1, 70, 0), (0, 8, 60, 0), (10, 2, 70, 10), (10, 2, 10, 10), (3, 4, 20, 1000)],
        *[(100, 1, 65, 0), (1000, 8, 70, 1000), (1000, 2, 60, 3), (0, 16, 70, 1000)],
    ],
)
def test_awkward_curve_matches_brute_force_with_or_without_breaks(k, antennas, loss_db, user_k):
    link = make_link(k, antennas, loss_db, user_k)
    input_w = np.geomspace(1.2e-6, 9e-4, 6)
    for user in USERS:
        # Where a nearly steady second hop steps from failure to success.
        needed_w = SNR_NEEDED[user] * 1e-13 * 10 ** (getattr(link, user).path_loss_db / 10)
        grid_w = np.geomspace(1e-6, 1e-3, 20000)
        steps_w = grid_w[:-1][np.diff(hump(grid_w) * SENT_PER_HARVESTED > needed_w)]
        exact = [brute_force(link, user, hump, w, [*KNOTS_W, *steps_w]) for w in input_w]
        for breaks_w in (KNOTS_W, ()):
            outage = link.outage(user, hump, input_w, breaks_w=breaks_w)
            np.testing.assert_allclose(outage, exact, rtol=ACCURACY, atol=1e-25)


@pytest.mark.parametrize("k", [0, 10, 1e4, 1e9])
@settings(max_examples=15)
@given(st.floats(-25, -0.1))
def test_a_step_anywhere_integrates_to_the_cdf(k, log_probability):
    law = rician_gain(k).best_of(3)
    edge = law.quantile(10**log_probability)
    mean = fading_mean(lambda power_w: 1.0 * (power_w < edge), law, 1.0)
    assert mean == pytest.approx(float(law.cdf(edge)), rel=ACCURACY, abs=0)


def test_a_notch_too_narrow_to_find_counts_once_it_is_named():
    edges_w = [1.0, 1.0 + 1e-6]
    notch = lambda power_w: 1.0 * ((power_w >= edges_w[0]) & (power_w <= edges_w[1]))  # noqa: E731
    mean = fading_mean(notch, rician_gain(0), 1.0, breaks_w=edges_w)
    assert mean == pytest.approx(np.exp(-1) * 1e-6, rel=ACCURACY)


def test_outage_keeps_the_shape_and_order_of_its_powers():
    link, input_w = make_link(), np.array([[1e-4, 1e-6], [1e-4, 1e-20]])
    one_by_one = [link.outage("far", hump, power_w) for power_w in input_w.flat]
    together = link.outage("far", hump, input_w)
    np.testing.assert_allclose(together, np.reshape(one_by_one, (2, 2)), rtol=ACCURACY)


def test_interference_that_forbids_decoding_gives_certain_outage():
    link = make_link(far_power_share=0.5)
    assert [link.outage(user, hump, 1e-4) for user in USERS] == [1, 1]
    assert sinr_threshold(0.35, 0.35) == pytest.approx(1)


def test_a_harvester_that_returns_nan_is_refused():
    with pytest.raises(ValueError, match="not a finite number"):
        make_link().outage("far", lambda power_w: power_w * np.nan, 1e-4)


@pytest.mark.parametrize(
    "link",
    [
        make_link(),
        make_link(k=0, antennas=1, loss_db=15, noise_w=1e-6),  # The first hop fails too.
        make_link(k=2, antennas=3, circuit_power_w=1e-6, pa_efficiency=0.4, far_power_share=0.6),
        make_link(near=UserHop(antennas=1, rician_k=1, path_loss_db=60, sinr_threshold=3)),
    ],
)
def test_monte_carlo_agrees(link):
    input_w, blocks = np.geomspace(3e-6, 8e-4, 6), 100_000
    counts = simulate_outage(link, hump, input_w, blocks=blocks, rng=np.random.default_rng(1))
    for user in USERS:
        fewest, most = binom.interval(1 - 1e-6, blocks, link.outage(user, hump, input_w))
        assert np.all((fewest <= counts[user].failures) & (counts[user].failures <= most))


def test_monte_carlo_memory_is_flat():
    peaks = []
    for blocks in (50_000, 500_000):
        tracemalloc.start()
        simulate_outage(make_link(), hump, [1e-5], blocks=blocks, rng=np.random.default_rng(1))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_interval_ends_leave_the_stated_binomial_tails():
    low, high = OutageCount(np.array([0, 7, 100]), 100).interval(0.95)
    assert (low[0], high[2]) == (0, 1)
    np.testing.assert_allclose(binom.cdf([0, 7], 100, high[:2]), 0.025)
    np.testing.assert_allclose(binom.sf([6, 99], 100, low[1:]), 0.025)


def test_range_follows_the_textbook_path_loss_and_stops_at_the_near_field():
    loss_db = 32.448 + 20 * np.log10(900) + 20 * np.log10(0.1)  # 900 MHz over 0.1 km.
    received_w = [4 * 10 ** ((3 - loss_db) / 10), 1.0]
    ranges_m = free_space_range_m(4, received_w, frequency_hz=900e6, gain_dbi=3)
    np.testing.assert_allclose(ranges_m, [100, np.nan], rtol=1e-4)
