import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import upfirdn
from scipy.special import logsumexp

import link

every_modem = pytest.mark.parametrize(
    "modem", [link.Modem(name) for name in link.MODULATIONS], ids=str
)


@every_modem
def test_unit_energy_and_neighbours_differ_in_one_bit(modem):
    assert np.mean(np.abs(modem.points) ** 2) == pytest.approx(1, rel=1e-6)
    distances = np.abs(modem.points[:, None] - modem.points)
    a, b = np.nonzero(np.isclose(distances, distances[distances > 0].min(), rtol=1e-4))
    assert np.all(np.bitwise_count(a ^ b) == 1)


def test_16qam_has_the_labels_of_3gpp():
    bits = np.random.default_rng(0).integers(0, 2, (200, 4))
    s = 1 - 2 * bits.T
    expected = (s[0] * (2 - s[2]) + 1j * s[1] * (2 - s[3])) / np.sqrt(10)
    np.testing.assert_allclose(link.Modem("16-QAM").modulate(bits.ravel()), expected, rtol=1e-6)


@every_modem
def test_decisions_and_llrs_equal_brute_force(modem):
    rng = np.random.default_rng(1)
    symbols, variance = link.complex_normal((3, 333), rng), 10 ** rng.uniform(-3, 1, (3, 333))
    likelihood = (
        -(np.abs(symbols[..., None] - modem.points.astype(complex)) ** 2) / variance[..., None]
    )
    assert np.array_equal(modem.decide(symbols), likelihood.argmax(-1))
    ones = np.arange(len(modem.points)) >> np.arange(modem.bits_per_symbol)[::-1, None] & 1 == 1
    for max_log, join in [(False, logsumexp), (True, np.max)]:
        exact = [
            join(likelihood[..., ~o], axis=-1) - join(likelihood[..., o], axis=-1) for o in ones
        ]
        llr = modem.llr(symbols, variance, max_log=max_log)
        np.testing.assert_allclose(llr, np.stack(exact, -1).reshape(3, -1), rtol=1e-4, atol=1e-3)


@given(st.sampled_from(list(link.MODULATIONS)), st.integers(0, 70), st.integers(0, 99))
def test_bits_come_back(name, symbols, seed):
    modem = link.Modem(name)
    bits = np.random.default_rng(seed).integers(0, 2, (2, symbols * modem.bits_per_symbol))
    assert np.array_equal(modem.demodulate(modem.modulate(bits)), bits)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: link.Modem("32qam"), "one of bpsk"),
        (lambda: link.Modem("qpsk").modulate([0, 1, 0]), "groups of 2"),
        (lambda: link.Modem("qpsk").modulate([0, -1]), "0 or 1"),
        (lambda: link.Modem("qpsk").map([4]), "0 to 3"),
        (lambda: link.Modem("qpsk").llr([1], 0), "noise_variance"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("rolloff", [0.25, 0.5, 1.0])
def test_the_pulse_has_a_root_raised_cosine_spectrum_and_no_interference(rolloff):
    pulse = link.RootRaisedCosine(rolloff, 4, 64)
    skirt = ((np.abs(np.fft.fftfreq(1024, 1 / 4)) - (1 - rolloff) / 2) / rolloff).clip(0, 1)
    spectrum = np.abs(np.fft.fft(pulse.taps, 1024)) ** 2 / 4
    np.testing.assert_allclose(spectrum, np.cos(np.pi / 2 * skirt) ** 2, atol=2e-3)
    symbols = link.complex_normal((2, 99), np.random.default_rng(0))
    np.testing.assert_allclose(pulse.match(pulse.shape(symbols)), symbols, atol=2e-3)


def test_a_wrong_far_decision_misleads_the_near_user():
    noma = link.Superposition(link.Modem("bpsk"), link.Modem("bpsk"), 0.8)
    assert noma.map([0], [1])[0] == pytest.approx(np.sqrt(0.8) - np.sqrt(0.2))
    assert [x.tolist() for x in noma.decide([0.01, -0.01])] == [[0, 1], [1, 0]]


@given(st.integers(2, 5), st.integers(1, 5), st.integers(1, 1100))
def test_shaping_and_matching_are_convolutions(samples, span, count):
    pulse = link.RootRaisedCosine(0.3, samples, span)
    symbols = link.complex_normal((2, count), np.random.default_rng(count))
    waveform = pulse.shape(symbols)
    np.testing.assert_allclose(waveform, upfirdn(pulse.taps, symbols, up=samples), atol=1e-5)
    matched = upfirdn(pulse.taps, waveform, down=samples)[:, span:-span]
    np.testing.assert_allclose(pulse.match(waveform), matched, atol=1e-5)
