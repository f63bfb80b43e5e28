import csv

import numpy as np
import pytest
from scipy.special import j0

import link
from link.channels import doppler


def assert_mean(trials, expected):
    """Within five standard errors, over the first axis."""
    assert np.all(
        np.abs(trials.mean(0) - expected) <= 5 * trials.std(0) / len(trials) ** 0.5 + 1e-6
    )


@pytest.mark.parametrize("ergodic", [True, False])
def test_jakes_autocorrelation_is_bessels(ergodic):
    gains = link.jakes(2000, 700, 0.01, np.random.default_rng(0), ergodic=ergodic)
    lags = np.arange(0, 201, 10)
    products = [np.mean(gains[:, lag : lag + 499] * gains[:, :499].conj(), 1) for lag in lags]
    assert_mean(np.transpose(products), j0(2 * np.pi * 0.01 * lags))


@pytest.mark.parametrize("level", [0.1, 0.7, 1.5])
def test_jakes_crosses_levels_at_rices_rate(level):
    gains = link.jakes(600, 8001, 0.002, np.random.default_rng(1), sinusoids=512)
    above = np.abs(gains) > level
    rate = np.sqrt(2 * np.pi) * 0.002 * level * np.exp(-(level**2))
    assert_mean(np.mean(above[:, 1:] & ~above[:, :-1], axis=1), rate)


@pytest.mark.parametrize(
    ("steps", "shift"), [(1, 0.1), (50, 0), (1025, 0.01), (9001, 1e-4), (99, 0.3)]
)
def test_interpolation_equals_summing_at_every_step(steps, shift):
    fast, direct = (
        doppler.sampling(steps, shift),
        doppler.Sampling(steps, np.arange(steps) * float(shift), np.zeros(1)),
    )
    a, b = (
        t.fill(doppler.scatter(3, t, np.random.default_rng(2), 20, level=True))
        for t in (fast, direct)
    )
    np.testing.assert_allclose(a, b, atol=1e-5)


def test_rician_traces_have_the_fourth_moment_of_their_k():
    power = (
        np.abs(link.jakes(20000, 3, 0.1, np.random.default_rng(3), rician_k=4, ergodic=False)) ** 2
    )
    assert_mean(power, 1)
    assert_mean(power**2, (2 + 4 * 4 + 4**2) / 5**2)


def test_antennas_get_the_correlation_asked_for():
    rx = np.array([[1, 0.6j], [-0.6j, 1]])
    gains = link.correlate_antennas(
        link.RAYLEIGH.draw((2, 3, 40000), np.random.default_rng(4)), rx=rx, tx=0.5
    )
    flat = gains.reshape(6, -1).T
    tx = [[1, 0.5, 0.25], [0.5, 1, 0.5], [0.25, 0.5, 1]]
    assert_mean(flat[:, :, None] * flat[:, None].conj(), np.kron(rx, tx))


def test_taps_and_matrices_equal_their_definitions():
    rng = np.random.default_rng(5)
    taps, signal = link.complex_normal((2, 3, 2, 4, 40), rng), link.complex_normal((2, 2, 38), rng)
    delayed = np.stack([np.pad(signal, [(0, 0), (0, 0), (n, 4)])[..., :40] for n in range(4)], 2)
    np.testing.assert_allclose(
        link.apply_taps(taps, signal), np.einsum("brtln,btln->brn", taps, delayed), atol=1e-5
    )
    fixed = taps[0, :, :, 0, :1]
    np.testing.assert_allclose(link.apply_channel(fixed, signal), fixed[..., 0] @ signal, atol=1e-5)


@pytest.mark.parametrize("name", link.PROFILES)
def test_profiles_equal_the_standards_tables(name, outside_data):
    is_tdl = name.startswith("tdl")
    table = outside_data / "channels" / ("tr38901_tdl.csv" if is_tdl else "lte_epa_eva_etu.csv")
    rows = [r for r in csv.DictReader(table.read_text().splitlines()) if r["model"] == name.upper()]
    rows.sort(
        key=lambda r: (r.get("fading") == "los", float(list(r.values())[2]), float(r["power_db"]))
    )
    delays, powers_db = np.array([list(r.values())[2:4] for r in rows], float).T
    delays_s, amplitudes = link.DelayProfile.standard(name, 1e-9 if is_tdl else None).paths
    np.testing.assert_allclose(delays_s * 1e9, delays)
    np.testing.assert_allclose(
        amplitudes**2, 10 ** (powers_db / 10) / np.sum(10 ** (powers_db / 10))
    )


@pytest.mark.parametrize(
    ("name", "asked_s", "spread_ns"),
    [("EPA", None, 43), ("EVA", None, 357), ("ETU", None, 991), ("TDL-D", 1e-6, 994)]
    + [(f"TDL-{letter}", 1e-6, 1000) for letter in "ABCE"],
)
def test_profiles_have_their_published_delay_spread(name, asked_s, spread_ns):
    delays_s, amplitudes = link.DelayProfile.standard(name, asked_s).paths
    assert np.cov(delays_s * 1e9, aweights=amplitudes**2, ddof=0) ** 0.5 == pytest.approx(
        spread_ns, abs=0.5
    )


def test_rapp_is_linear_then_saturates_without_turning_the_phase():
    out = link.Rapp(backoff_db=20 * np.log10(2), smoothness=3).amplify([1e-3, 2j, -1e9])
    np.testing.assert_allclose(out, [1e-3, 2j * 2 ** (-1 / 6), -2], rtol=1e-6)
