import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import exp1

import link


@settings(max_examples=40)
@given(st.integers(1, 8), st.integers(1, 8), st.integers(1, 300), st.booleans())
def test_linear_detectors_equal_matrix_algebra(rx, tx, uses, forcing):
    rng, forcing = np.random.default_rng(uses), forcing and rx >= tx
    channel, received = (
        link.complex_normal((2, rx, tx, uses), rng),
        link.complex_normal((2, rx, uses), rng),
    )
    h = np.moveaxis(channel, -1, 1).astype(complex)
    g = np.linalg.solve(h.conj().mT @ h + (0 if forcing else 0.1) * np.eye(tx), h.conj().mT)
    g /= np.diagonal(g @ h, axis1=-1, axis2=-2)[..., None]
    variance = np.sum(np.abs(g @ h - np.eye(tx)) ** 2, -1) + 0.1 * np.sum(np.abs(g) ** 2, -1)
    found = (link.zero_forcing if forcing else link.lmmse)(channel, received, 0.1)
    np.testing.assert_allclose(
        found.symbols, np.einsum("bntr,brn->btn", g, received), rtol=5e-3, atol=1e-4
    )
    np.testing.assert_allclose(found.noise_variance, variance.mT, rtol=5e-3)


@pytest.mark.parametrize(
    ("name", "rx", "tx"),
    [
        ("bpsk", 8, 8),
        ("qpsk", 4, 4),
        ("8psk", 2, 3),
        ("16qam", 3, 3),
        ("64qam", 2, 2),
        ("256qam", 2, 1),
    ],
)
def test_the_sphere_decoder_equals_exhaustive_search(name, rx, tx):
    rng, modem = np.random.default_rng(0), link.Modem(name)
    channel = link.complex_normal((rx, tx, 150), rng)
    received = link.add_awgn(
        link.apply_channel(channel, modem.map(modem.random_labels((tx, 150), rng))), 1, rng
    )
    labels = np.array(list(itertools.product(range(len(modem.points)), repeat=tx))).T
    misses = channel.transpose(2, 0, 1) @ modem.points[labels] - received.T[..., None]
    best = labels[:, np.sum(np.abs(misses) ** 2, axis=1).argmin(axis=1)]
    assert np.array_equal(link.maximum_likelihood(channel, received, modem), best)


def test_alamouti_is_undone_even_if_the_channel_moves():
    rng = np.random.default_rng(1)
    symbols, channel = link.complex_normal(20, rng), link.complex_normal((2, 2, 20), rng)
    received = link.apply_channel(channel, link.alamouti_encode(symbols))
    np.testing.assert_allclose(
        link.alamouti_combine(channel, received, 0).symbols, [symbols], atol=1e-5
    )


def test_capacity():
    rates = link.capacity_bps_hz(link.complex_normal((1, 1, 20000), np.random.default_rng(2)), 10)
    assert rates.mean() == pytest.approx(
        np.exp(0.1) * exp1(0.1) / np.log(2), abs=5 * rates.std() / 20000**0.5
    )
    channel = np.diag([2, 0.5])[..., None]
    for snr in (1, 10):
        shares = np.linspace(0, snr, 10001)
        split = np.log2((1 + 4 * shares) * (1 + 0.25 * (snr - shares)))
        assert link.capacity_bps_hz(channel, snr) == pytest.approx(split[5000])
        assert link.capacity_bps_hz(channel, snr, water_filling=True) == pytest.approx(split.max())


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="does not fit"):
        link.lmmse(np.ones((2, 2, 5)), np.ones((3, 5)), 0.1)
    with pytest.raises(ValueError, match="cannot separate"):
        link.zero_forcing(np.ones((1, 2, 5)), np.ones((1, 5)), 0.1)
    with pytest.raises(ValueError, match="candidates"):
        link.maximum_likelihood(np.ones((1, 8, 5)), np.ones((1, 5)), link.Modem("64qam"))
