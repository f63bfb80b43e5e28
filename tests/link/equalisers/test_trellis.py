from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from link.equalisers import trellis as module
from link.equalisers.trellis import Trellis, branch_symbols
from link.waveforms.modems import Modem


def normal(size, rng):
    return rng.normal(size=size) + 1j * rng.normal(size=size)


@settings(max_examples=30)
@given(st.sampled_from(["bpsk", "qpsk"]), st.integers(1, 3), st.integers(1, 4), st.integers(0, 999))
def test_search_and_posteriors_match_enumeration(modulation, length, count, seed):
    rng, points = np.random.default_rng(seed), Modem(modulation).points
    taps, received = normal(length, rng) / 2, normal(count, rng)
    trellis = Trellis(points, np.tanh(branch_symbols(points, length) @ taps / 2))
    sequences = np.array(list(product(range(len(points)), repeat=count + length - 1)))
    clean = np.tanh(np.array([np.convolve(points[s], taps, "valid") for s in sequences]) / 2)
    distances = np.sum(np.abs(received - clean) ** 2, axis=1)

    labels, distance = trellis.search(received)
    assert labels.tolist() == sequences[distances.argmin()].tolist()
    assert distance == pytest.approx(distances.min(), rel=1e-4)
    weights = np.exp(-distances / 0.7) / np.exp(-distances / 0.7).sum()
    expected = [np.bincount(column, weights) for column in sequences.T]
    np.testing.assert_allclose(trellis.posteriors(received, 0.7), expected, atol=1e-5)


def test_cutting_a_long_block_into_parts_changes_nothing(monkeypatch):
    rng, points, taps = np.random.default_rng(0), Modem("qpsk").points, [0.407, 0.815, 0.407]
    received = np.convolve(rng.choice(points, 2000), taps, "valid") + 0.3 * normal(1998, rng)
    trellis = Trellis.linear(points, taps)
    whole = trellis.viterbi(received), trellis.posteriors(received, 0.18)
    monkeypatch.setattr(module, "_MOST_SURVIVORS", 1)
    monkeypatch.setattr(module, "_MOST_LIKELIHOODS", 1)
    np.testing.assert_array_equal(trellis.viterbi(received), whole[0])
    np.testing.assert_allclose(trellis.posteriors(received, 0.18), whole[1], atol=1e-6)


@pytest.mark.parametrize("length", [1, 2, 3])
def test_survivors_cancel_a_tail_that_closes_the_eye(length):
    rng, points = np.random.default_rng(1), Modem("qpsk").points
    taps, labels = np.array([1, 0.6, 0.5j, -0.5, 0.4, 0.3j]), rng.integers(4, size=600)
    received = np.convolve(points[labels], taps)[:600] + 0.05 * normal(600, rng)
    trellis = Trellis.linear(points, taps, length)
    for found in (trellis.viterbi(received), trellis.posteriors(received, 0.005).argmax(axis=1)):
        np.testing.assert_array_equal(found[length - 1 :][100:], labels[100:])


def test_refusals():
    points = Modem("64qam").points
    with pytest.raises(ValueError, match="branches"):
        Trellis.linear(points, np.ones(11))
    with pytest.raises(ValueError, match="power of 64"):
        Trellis(points, np.ones(100))
    with pytest.raises(ValueError, match="finite"):
        Trellis.linear(points, [1]).viterbi([1, np.nan])
