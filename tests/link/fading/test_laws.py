"""Every fading law, in each of its uses, against SciPy's distributions."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, special, stats

import link
from link import RAYLEIGH, Gains
from link.errors import InputError
from link.fading.blocks import Channels
from link.storage.fading import HopFading, Motion

DRAWS, FALSE_ALARM = 20_000, 1e-4
NEPERS = np.log(10) / 10


@dataclass(frozen=True)
class Weibull(link.Fading):
    """All that a new law takes."""

    shape: float

    def log_density(self, log_gain):
        x = self.shape * (log_gain + special.gammaln(1 + 1 / self.shape))
        return x - np.exp(x)


def rician(k, count=1):
    return stats.ncx2(2 * count, 2 * count * k, scale=0.5 / (k + 1))


def shadowed(cdf, shadowing_db, loss_db=0):
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    factors = np.exp(NEPERS * (loss_db + shadowing_db * nodes))
    return lambda gain: cdf(np.multiply.outer(gain, factors)) @ weights / weights.sum()


BLOCKED = link.Mixture([(0.8, link.Nakagami(3)), (0.2, link.Shadowed(RAYLEIGH, 4, loss_db=10))])


def blocked_cdf(gain, count=1):
    rest = shadowed(stats.gamma(count).cdf, 4, 10)(gain)
    return 0.8 * stats.gamma(3 * count, scale=1 / 3).cdf(gain) + 0.2 * rest


LAWS = [
    (RAYLEIGH, stats.expon.cdf),
    (link.Rician(7), rician(7).cdf),
    (link.Nakagami(0.5), stats.gamma(0.5, scale=2).cdf),
    (link.Nakagami(40), stats.gamma(40, scale=1 / 40).cdf),
    (Weibull(1.5), stats.weibull_min(1.5, scale=1 / special.gamma(1 + 1 / 1.5)).cdf),
    (link.OwnFading(amplitude=stats.nakagami(2, scale=5)), stats.gamma(2, scale=0.5).cdf),
    (link.OwnFading(power=stats.lognorm(1), normalise=False), stats.lognorm(1).cdf),
    (link.Shadowed(link.Rician(2), 6, loss_db=3), shadowed(rician(2).cdf, 6, 3)),
    (BLOCKED, blocked_cdf),
    (link.Independent(BLOCKED), blocked_cdf),
]


def follows(samples, cdf):
    return stats.kstest(np.ravel(samples), cdf).pvalue > FALSE_ALARM


@pytest.mark.parametrize(("law", "cdf"), LAWS, ids=lambda value: type(value).__name__)
def test_one_law_serves_quadrature_sampling_and_slots(law, cdf):
    rng, gains = np.random.default_rng(1), np.geomspace(1e-6, 3, 15)
    gains = gains[cdf(gains) > 1e-25]
    assert law.power().cdf(gains) == pytest.approx(cdf(gains), rel=2e-5)
    assert follows(abs(Gains(law, 2).draw(DRAWS, rng)[:, 1]) ** 2, cdf)
    assert follows(abs(law.draw((2, DRAWS), rng)[1]) ** 2, cdf)
    hop = link.Hop(antennas=1, fading=law)
    assert follows(Channels.independent(hop, DRAWS, 1, rng).best_gain, cdf)
    # 13 Doppler cycles apart, slots are all but independent.
    slots = HopFading(hop, 1, Motion(doppler_per_slot=1.3), rng).next(30_000)
    assert follows(slots.best_gain[::10], cdf)


@pytest.mark.parametrize(("law", "cdf"), LAWS[:7], ids=lambda value: type(value).__name__)
def test_a_normal_gives_its_own_quantile_far_into_the_tail(law, cdf):
    normals = np.linspace(-9, 2, 23) + 0.001
    assert cdf(law.amplitude(normals) ** 2) == pytest.approx(stats.norm.cdf(normals), rel=1e-3)


@pytest.mark.parametrize("k", [0.3, 5, 1e6])
def test_rician_gains_are_a_ray_and_circular_normal_scatter(k):
    gains = Gains(link.Rician(k)).draw(DRAWS, np.random.default_rng(2))
    scatter = (gains * np.sqrt(k + 1) - np.sqrt(k)) * np.sqrt(2)
    for turn in (1, 1j, np.exp(1j)):
        assert follows((scatter * turn).real, stats.norm.cdf)


def test_sums_of_any_law_match_their_closed_forms():
    gains = np.geomspace(1e-3, 12, 12)
    own = link.OwnFading(power=stats.gamma(1.5)).power(summed=5)
    assert own.cdf(gains) == pytest.approx(stats.gamma(7.5, scale=2 / 3).cdf(gains), rel=1e-4)
    assert BLOCKED.power(summed=3).cdf(gains) == pytest.approx(blocked_cdf(gains, 3), rel=1e-4)


def test_an_array_shares_its_state_unless_it_is_independent():
    rng, apart = np.random.default_rng(3), link.Independent(BLOCKED)
    shared = (abs(Gains(BLOCKED, (3, 1)).draw(DRAWS, rng)) ** 2).sum(axis=(1, 2))
    assert follows(shared, lambda gain: blocked_cdf(gain, 3))
    own = abs(Gains(apart, 3).draw(DRAWS, rng)) ** 2
    assert follows(own.max(axis=1), lambda gain: blocked_cdf(gain) ** 3)
    assert follows(own.sum(axis=1), apart.power(summed=3).cdf)


def test_correlation_and_steering_give_the_stated_moments():
    rx = np.array([[1, 0.6j], [-0.6j, 1]])
    law = link.Steered(link.Correlated(link.Rician(1), rx, 0.8), 30, spacing_wavelengths=0.5)
    gains = Gains(law, (2, 3)).draw(DRAWS, np.random.default_rng(4))
    steering = np.array([1, -1j, -1])
    tolerance = 5 / np.sqrt(DRAWS)
    assert gains.mean(axis=0) == pytest.approx(np.tile(steering, (2, 1)) / 2**0.5, abs=tolerance)
    covariance = np.cov((gains / steering).reshape(DRAWS, 6).T)
    expected = np.kron(rx, link.exponential_correlation(3, 0.8)) / 2
    assert covariance == pytest.approx(expected, abs=tolerance)


def test_correlated_antennas_keep_their_law():
    gains = Gains(link.Correlated(link.Nakagami(3), 0.9), 2).draw(DRAWS, np.random.default_rng(5))
    assert follows(abs(gains[:, 1]) ** 2, stats.gamma(3, scale=1 / 3).cdf)
    assert np.corrcoef(abs(gains).T)[0, 1] > 0.7


def test_discrete_and_measured_laws_give_only_their_own_values():
    rng = np.random.default_rng(6)
    discrete = link.OwnFading(power=stats.rv_discrete(values=([0, 1, 4], [0.25, 0.5, 0.25])))
    measured = link.MeasuredFading(power=[0, 1e-6, 4e-6, 1e-6])
    for law in (discrete, measured):
        powers = (1.5 * abs(Gains(law).draw(DRAWS, rng)) ** 2).round(4)
        values, counts = np.unique(powers, return_counts=True)
        assert values.tolist() == [0, 1, 4]
        assert stats.chisquare(counts, DRAWS * np.array([0.25, 0.5, 0.25])).pvalue > FALSE_ALARM
    snapshots = np.array([[1, 1j], [2, -2]])
    drawn = Gains(link.MeasuredFading(snapshots, normalise=False), 2).draw(50, rng)
    assert set(map(tuple, drawn)) == set(map(tuple, snapshots))


def test_quadrature_over_measured_gains_is_their_mean():
    powers = np.random.default_rng(7).exponential(size=500)
    mean = link.fading_mean(np.log1p, link.MeasuredFading(power=powers), 30)
    assert mean == pytest.approx(np.log1p(30 * powers / powers.mean()).mean(), rel=1e-3)


def test_a_mean_may_be_above_one_or_below_zero():
    rate = link.fading_mean(lambda snr: np.log2(1 + snr), link.rician_gain(0), 100)
    assert rate == pytest.approx(np.exp(0.01) * special.exp1(0.01) / np.log(2), rel=1e-6)
    assert link.fading_mean(np.log, RAYLEIGH, 1) == pytest.approx(-np.euler_gamma, rel=1e-5)
    mean = 0.8 + 0.02 * np.exp((4 * NEPERS) ** 2 / 2)
    assert link.fading_mean(lambda x: x, BLOCKED, 50) == pytest.approx(50 * mean, rel=1e-5)
    with pytest.raises(InputError, match="not finite"):
        link.fading_mean(lambda x: np.where(x < 1, np.nan, x), RAYLEIGH, 1)


@pytest.mark.parametrize("settings", [{}, {"block_symbols": 8, "doppler_per_symbol": 0.2}])
@pytest.mark.parametrize("law", [Weibull(1.5), BLOCKED], ids=["own", "mixture"])
def test_bit_error_rates_take_any_law(law, settings):
    flat = link.FlatLink(modem=link.Modem("qpsk"), ebn0_db=0, fading=law, rx_antennas=2, **settings)
    low, high = link.simulate(flat, np.random.default_rng(8), bits=200_000)["all"].interval(0.9999)
    assert low < flat.theory()["all"] < high


@pytest.mark.parametrize("combining", ["selection", "rf", "dc"])
def test_the_relay_takes_nakagami_hops(combining):
    user = link.UserHop(antennas=1, fading=link.Nakagami(2), path_loss_db=70, sinr_threshold=1)
    relay = link.RelayLink(
        relay=link.Hop(antennas=2, fading=link.Nakagami(1.5)),
        far=user,
        near=user,
        access="single",
        noise_w=1e-13,
        combining=combining,
        harvest_fraction=0.3,
        transmit_share=0.5,
        far_power_share=0.8,
    )
    one = stats.gamma(1.5, scale=1 / 1.5)
    density = stats.gamma(3, scale=1 / 1.5).pdf
    if combining == "selection":
        density = lambda gain: 2 * one.cdf(gain) * one.pdf(gain)  # noqa: E731

    def fails(gain):
        snr = relay.transmit_power_w(0.5 * 1e-4 * gain) * 1e-7 / 1e-13
        return stats.gamma(2, scale=0.5).cdf(1 / snr) ** 2 * density(gain)

    expected = sum(integrate.quad(fails, *ends, epsabs=0)[0] for ends in [(0, 0.1), (0.1, 40)])
    assert relay.outage("far", lambda rf_w: 0.5 * rf_w, 1e-4) == pytest.approx(expected, rel=1e-3)


def test_a_law_pickles_alike_before_and_after_use():
    law = Weibull(2)
    before = pickle.dumps(law)
    Gains(law).draw(3, np.random.default_rng(0))
    assert pickle.dumps(law) == before


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Gains(stats.expon()), "OwnFading"),
        (lambda: Gains(RAYLEIGH, 2.5), "whole numbers"),
        (lambda: Gains(RAYLEIGH, (100, 100)), "at most"),
        (lambda: Gains(link.Correlated(RAYLEIGH, 0.5)), "axes of antennas"),
        (lambda: Gains(link.Correlated(RAYLEIGH, np.eye(2)), 3), "3 × 3"),
        (lambda: link.Correlated(RAYLEIGH, [[1, 2], [2, 1]]), "semidefinite"),
        (lambda: link.Correlated(BLOCKED, 0.5), "outside"),
        (lambda: link.Correlated(RAYLEIGH, 0.5).power(), "independent antennas"),
        (lambda: link.Mixture([(0.5, RAYLEIGH)]), "add up to 1"),
        (lambda: link.MeasuredFading([1.0, 2.0]), "complex"),
        (lambda: link.MeasuredFading(power=[-60, -70]), "not in dB"),
        (lambda: link.OwnFading(power=stats.norm()), "below zero"),
        (lambda: link.OwnFading(power=stats.uniform()).power(), "sharp end"),
        (lambda: link.Hop(antennas=1, rician_k=2, fading=link.Nakagami(2)), "give one"),
    ],
)
def test_unusable_laws_are_refused_by_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_path_loss_models():
    assert link.path_loss_db(100, 1e9, 3.5) == pytest.approx(32.448 + 70, abs=1e-3)
    assert link.path_loss_db(0.5, 1e9, 3.5) == link.path_loss_db(0.5, 1e9)
    at_10_m = {"inf-los": 53.34, "inf-sl": 58.5, "inf-dl": 58.5, "inf-sh": 55.4, "inf-dh": 55.53}
    at_10_m |= {"office-los": 49.7, "office-nlos": 55.6}
    for model, loss_db in at_10_m.items():
        assert link.indoor(model, 10, 1e9).path_loss_db == pytest.approx(loss_db)
    assert link.indoor("inf-dl", 100, 1e10) == (pytest.approx(110), 7.2, False)
    assert link.indoor("office-nlos", 1, 1e9).path_loss_db == pytest.approx(32.4)
