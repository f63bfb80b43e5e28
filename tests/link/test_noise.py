import numpy as np
import pytest
from scipy import stats

import link
from link import noise


def test_each_lane_is_numpys_sfc64():
    stream = noise.new_stream(np.random.default_rng(0))
    states = stream[: 4 * noise.LANES].reshape(4, -1).T.copy()
    words = np.concatenate([noise.next_words(stream, noise.CHUNK).copy() for _ in range(3)])
    for lane in (0, 77, noise.LANES - 1):
        oracle = np.random.SFC64()
        oracle.state = oracle.state | {"state": {"state": states[lane]}}
        assert np.array_equal(words[lane :: noise.LANES], oracle.random_raw(24))


def test_the_transform_is_exact_in_both_tails():
    # A lane's first word is the sum of three state words, so any word can be planted.
    steps = (2.0 ** np.linspace(0, 41.9, 64)).astype(np.uint64) - np.uint64(1)
    high = np.concatenate([steps, np.uint64(2**42 - 1) - steps])
    low = np.random.default_rng(0).integers(2**22, size=128, dtype=np.uint64)
    stream = np.zeros_like(noise.new_stream(np.random.default_rng(0)))
    stream[:128] = high << np.uint64(22) | low
    samples = np.zeros(128, np.complex64)
    noise.add_noise(stream, samples, 1.0)
    exact = np.sqrt(-np.log((high + 0.5) / 2**42)) * np.exp(2j * np.pi * low / 2**22)
    np.testing.assert_allclose(samples, exact, rtol=2e-6)
    assert np.abs(exact).max() * np.sqrt(2) > stats.norm.isf(1e-14)


def test_noise_is_white_circular_and_gaussian():
    samples = link.complex_normal(2**21, np.random.default_rng(1)).astype(complex)
    edges = stats.norm.ppf([0, 1e-5, 1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 1 - 1e-5, 1])
    counts = np.histogram(samples.view(float) * np.sqrt(2), edges)[0]
    assert stats.chisquare(counts, np.diff(stats.norm.cdf(edges)) * counts.sum()).pvalue > 1e-6
    limit = 6 / np.sqrt(samples.size)
    assert abs(np.mean(samples**2)) < limit
    for lag in (1, noise.LANES, noise.CHUNK):
        assert abs(np.mean(samples[lag:] * samples[:-lag].conj())) < limit


def test_awgn_leaves_its_input_and_follows_the_seed():
    signal = np.ones(5, np.complex64)
    first, second = (link.add_awgn(signal, 1, np.random.default_rng(2)) for _ in range(2))
    assert np.all(signal == 1) and np.all(first != 1) and np.array_equal(first, second)
    with pytest.raises(ValueError, match="noise_variance"):
        link.add_awgn(signal, np.nan, np.random.default_rng(2))
