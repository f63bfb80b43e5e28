"""Power splitting, amplifying and combining, against integrals that share no code with them."""

import itertools

import numpy as np
import pytest
from scipy.special import k1
from scipy.stats import binom, ncx2

from link.fading.slow import State
from link.relay.monte_carlo import simulate_outage
from link.relay.outage import Hop, RelayLink, UserHop

KNOTS_W = np.array([2e-6, 5e-6, 2e-5, 6e-5, 3e-4])
SPLIT = {"harvest_fraction": 0.0, "power_split": 0.6, "antenna_noise_w": 4e-7}


def hump(power_w):
    """A dead zone, kinks, and a fall at high power."""
    return np.interp(power_w, KNOTS_W, [0, 1e-6, 9e-6, 2e-5, 4e-6])


def make_link(antennas=2, k=3.0, states=(), error=0.0, **changes):
    """Both hops matter: the noise is near the input."""
    hop = {"antennas": 1, "rician_k": k, "sinr_threshold": 1, "error_variance": error}
    far = UserHop(path_loss_db=-2, **hop)
    return RelayLink(
        **{
            "relay": Hop(antennas=antennas, rician_k=k, states=states, error_variance=error),
            "far": far,
            "near": far if changes.get("access") == "single" else UserHop(path_loss_db=-9, **hop),
            "noise_w": 1e-6,
            "harvest_fraction": 0.3,
            "transmit_share": 0.5,
            "far_power_share": 0.8,
        }
        | changes
    )


def law(k, count=1):
    return ncx2(2 * count, max(2 * k * count, 1e-12), scale=0.5 / (k + 1))


def test_power_splitting_follows_the_bessel_form_where_the_first_hop_never_fails():
    user = UserHop(antennas=1, rician_k=0, sinr_threshold=3, path_loss_db=70)
    link = make_link(
        1, 0, access="single", far=user, near=user, noise_w=1e-13, **SPLIT | {"antenna_noise_w": 0}
    )
    input_w = np.geomspace(1e-6, 1e-3, 4)
    root = 2 * np.sqrt(3e-13 / (0.5 * 0.6 * input_w * 1e-7))
    found = link.outage("far", lambda rf_w: 0.5 * rf_w, input_w)
    np.testing.assert_allclose(found, 1 - root * k1(root), rtol=1e-4)


@pytest.mark.parametrize(("antennas", "k"), [(2, 0), (4, 10), (8, 1), (3, 300)])
@pytest.mark.parametrize("combining", ["dc", "rf"])
def test_a_linear_harvester_on_all_antennas_follows_the_law_of_the_sum(antennas, k, combining):
    user = UserHop(antennas=1, rician_k=k, sinr_threshold=1, path_loss_db=250)
    link = make_link(antennas, k, far=user, noise_w=1e-30, combining=combining)
    input_w = np.array([1e-5, 2e-5, 1e-3] if k < 100 else [1e-5, 1.3e-5])
    gain = np.geomspace(1e-9, 200, 6000) if k < 100 else np.linspace(1, 5, 3000)
    sent_w = 0.5 * np.outer(input_w, gain) * 0.3 / 0.35
    fails = law(k).cdf(1e-30 / 0.6 / (sent_w * 1e-25)) ** antennas
    exact = np.trapezoid(fails * law(k, antennas).pdf(gain) * gain, np.log(gain))
    np.testing.assert_allclose(link.outage("far", lambda w: 0.5 * w, input_w), exact, rtol=2e-4)


@pytest.mark.parametrize("forwarding", ["decode", "amplify"])
@pytest.mark.parametrize("combining", ["selection", "dc", "rf"])
def test_two_antennas_behind_splitters_match_a_double_integral(forwarding, combining):
    link = make_link(forwarding=forwarding, combining=combining, circuit_power_w=2e-7, **SPLIT)
    input_w, needed, noise_w = 4e-5, 1 / 0.6, (0.4 * 4e-7 + 6e-7) / 0.4
    edge = needed * noise_w / input_w
    step = np.log(12 / edge) / 1500
    best = edge * np.exp(step * (np.arange(1500) + 0.5))[:, None]
    other = best * (np.arange(400) + 0.5) / 400
    harvested_w = {
        "selection": hump(0.6 * input_w * best),
        "dc": hump(0.6 * input_w * best) + hump(0.6 * input_w * other),
        "rf": hump(0.6 * input_w * (best + other)),
    }[combining]
    snr = np.maximum(harvested_w - 4e-7, 1e-30) * 10**0.2 / 1e-6
    first = input_w * best / noise_w
    second = needed * (first + 1) / (first - needed) if forwarding == "amplify" else needed
    grid = np.geomspace(1e-9, 30, 40_000)
    fails = np.interp(second / snr, grid, law(3).cdf(grid)) ** 2
    density = np.interp(other, grid, law(3).pdf(grid))
    weight = 2 * law(3).pdf(best) * best * step * density * best / 400
    exact = law(3).cdf(edge) ** 2 + np.sum(weight * fails)
    assert link.outage("far", hump, input_w, breaks_w=KNOTS_W) == pytest.approx(exact, rel=1e-3)


BLOCKED = (
    State(probability=0.7, rician_k=3, shadowing_db=2),
    State(probability=0.3, rician_k=0, extra_loss_db=5),
)
CASES = [
    {"access": access, "forwarding": forwarding, "combining": combining, "antennas": 3, **split}
    for access, (forwarding, combining, split) in zip(
        itertools.cycle(["noma", "orthogonal", "single", "noma", "single"]),
        itertools.product(["decode", "amplify"], ["selection", "dc", "rf"], [{}, SPLIT]),
    )
] + [
    {"error": 0.05, **SPLIT},
    {"states": BLOCKED, "combining": "dc", "sic_residual": 0.05, "pa_efficiency": 0.6},
    {"states": BLOCKED, "combining": "rf", "transmit_share": 1, "circuit_power_w": 3e-6, **SPLIT},
]


@pytest.mark.parametrize("changes", CASES)
def test_every_protocol_agrees_with_drawn_channels(changes):
    link, input_w, blocks = make_link(**changes), np.array([3e-6, 8e-6, 3e-5]), 30_000
    counts = simulate_outage(link, hump, input_w, blocks=blocks, rng=np.random.default_rng(5))
    assert tuple(counts) == link.users
    for user, count in counts.items():
        outage = link.outage(user, hump, input_w, breaks_w=KNOTS_W)
        fewest, most = binom.interval(1 - 1e-7, blocks, outage)
        assert np.all((fewest <= count.failures) & (count.failures <= most))
        assert 0.005 < outage.max() < 1


@pytest.mark.parametrize("k", [0, 10, 1000])
@pytest.mark.parametrize("antennas", [2, 16])
def test_the_rectifier_behind_a_combiner_and_a_splitter_sees_the_sum(antennas, k):
    link, exact = make_link(antennas, k, combining="rf", **SPLIT), law(k, antennas)
    for side, gain in (("below", exact.ppf(1e-9)), ("above", exact.isf(1e-9))):
        assert link.received_share(side, 0.6 * gain, 1.0) == pytest.approx(1e-9, rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"power_split": 0.5}, "takes the place"),
        ({"forwarding": "amplify", "error": 0.1}, "known channels"),
        ({"combining": "dc", "error": 0.1}, "known channel"),
        ({"combining": "rf", "antennas": 17}, "up to 16"),
        ({"antenna_noise_w": 1.0}, "part of noise_w"),
    ],
)
def test_what_is_not_modelled_is_refused(changes, phrase):
    with pytest.raises(ValueError, match=phrase):
        make_link(**changes)


@pytest.mark.parametrize("combining", ["dc", "rf"])
def test_a_relay_that_works_once_its_electronics_are_paid_keeps_that_edge(combining):
    link = make_link(2, 10, combining=combining, noise_w=1e-16, circuit_power_w=2e-6)
    input_w = np.array([1e-5, 1e-4])
    exact = law(10, 2).cdf(2e-6 * 0.7 / 0.3 / 0.5 / input_w)
    np.testing.assert_allclose(link.outage("far", lambda w: 0.5 * w, input_w), exact, rtol=1e-3)
