import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from link.channels.amplifier import Rapp
from link.equalisers.adaptive import adapt
from link.equalisers.channels import ISI_TAPS, IsiChannel
from link.equalisers.filters import design_filter
from link.equalisers.identification import identify
from link.equalisers.trellis import branches_of
from link.waveforms.modems import QPSK, Modem


def burst(taps, count, deviation, rng):
    sent = rng.choice(QPSK.points, count).astype(complex)
    noise = rng.normal(0, deviation / np.sqrt(2), 2 * count).view(complex)
    return np.convolve(sent, taps)[:count] + noise, sent


def rows(received, taps, delay):
    padded = np.concatenate([np.zeros(taps), received, np.zeros(delay)])
    return np.array([padded[taps + n + delay - np.arange(taps)] for n in range(len(received))])


def test_long_filters_reach_the_closed_forms_of_infinite_ones():
    taps, noise = np.array([0.3 + 0.2j, 0.8, -0.4j]), 0.05
    errors = noise / (np.abs(np.fft.fft(taps, 4096)) ** 2 + noise)
    assert design_filter(taps, noise, 61).mse == pytest.approx(errors.mean(), rel=1e-6)
    salz = np.exp(np.log(errors).mean())
    assert design_filter(taps, noise, 61, feedback=2).mse == pytest.approx(salz, rel=1e-6)
    forcing = design_filter(taps, 0, 61)
    np.testing.assert_allclose(
        np.convolve(forcing.weights, taps), np.eye(63)[forcing.delay], atol=1e-4
    )


@pytest.mark.parametrize("rule", ["lms", "nlms"])
def test_gradient_rules_match_their_textbook_loops(rule):
    received, sent = burst([0.5, 1j, 0.2], 200, 0.1, np.random.default_rng(0))
    weights, outputs = np.zeros(7, complex), []
    for x, wanted in zip(rows(received, 7, 4), sent, strict=True):
        outputs.append(weights @ x)
        step = 0.05 / (np.vdot(x, x).real if rule == "nlms" else 1)
        weights += step * (wanted - outputs[-1]) * x.conj()
    found = adapt(rule, received, sent, weights=np.zeros(7), delay=4, step=0.05)
    np.testing.assert_allclose(found.outputs, outputs, atol=1e-6)
    np.testing.assert_allclose(found.weights, weights, atol=1e-6)


@pytest.mark.parametrize(("forgetting", "count"), [(1, 100), (0.95, 5000)])
def test_rls_solves_weighted_least_squares_however_long_it_runs(forgetting, count):
    received, sent = burst([0.5, 1j, 0.2], count, 0.1, np.random.default_rng(1))
    x, ages = rows(received, 7, 4), forgetting ** np.arange(count)[::-1]
    gram = (x.conj().T * ages) @ x + 0.01 * forgetting**count * np.eye(7)
    found = adapt("rls", received, sent, weights=np.zeros(7), delay=4, forgetting=forgetting)
    expected = np.linalg.solve(gram, (x.conj().T * ages) @ sent)
    np.testing.assert_allclose(found.weights, expected, atol=1e-8)


def test_real_samples_take_the_same_steps_as_complex_ones():
    received, sent = np.random.default_rng(2).normal(size=(2, 300))
    real, mixed = (
        adapt("lms", x, sent, weights=np.zeros(11), delay=6) for x in (received, received + 0j)
    )
    assert real.outputs.dtype == float
    np.testing.assert_allclose(real.outputs, mixed.outputs, atol=1e-12)


def test_divergence_is_refused():
    received, sent = burst([1, 0.5], 3000, 0.1, np.random.default_rng(3))
    with pytest.raises(ValueError, match="diverged"):
        adapt("lms", received, sent, weights=np.zeros(7), delay=4, step=5)


@settings(max_examples=25)
@given(st.integers(-300, 300), st.sampled_from(list(ISI_TAPS)))
def test_identification_finds_any_delay(delay, name):
    taps = np.array(ISI_TAPS[name])
    received, sent = burst(taps, 1000, 0.03, np.random.default_rng(4))
    found = identify(np.roll(received, delay) + 0.5, sent)
    assert (found.delay, len(found.taps)) == (delay, len(taps))
    # A tap's error has a deviation of 0.03 / √700, or about 0.001.
    np.testing.assert_allclose([*found.taps, found.offset], [*taps, 0.5], atol=0.005)


def test_a_channel_agrees_with_its_formula_its_trellis_and_its_power():
    rng, modem = np.random.default_rng(5), Modem("16qam")
    channel = IsiChannel([3, 4j], amplifier=Rapp(2, 1), distortion=(0.2, -0.1j))
    labels = rng.integers(16, size=500)
    x = modem.points[labels]
    v = np.convolve(x / np.sqrt(1 + np.abs(x) ** 2 / 10**0.2), [0.6, 0.8j])[:500]
    samples, outputs = channel.transmit(x, rng), channel.trellis(modem).outputs
    np.testing.assert_allclose(samples, v + 0.2 * v**2 - 0.1j * v**3, atol=1e-6)
    np.testing.assert_allclose(outputs[branches_of(labels, 16, 2)][1:], samples[1:], atol=1e-6)
    assert channel.power(modem) == pytest.approx(np.mean(np.abs(outputs) ** 2), rel=0.02)


def test_fading_taps_have_their_rician_mean_and_unit_power():
    rng, channel = np.random.default_rng(6), IsiChannel([1], rician_k=3, doppler_per_symbol=0.2)
    gains = np.array([channel.transmit(np.ones(8), rng) for _ in range(1000)])
    # Five deviations of a mean over 1,000 independent traces.
    assert gains.mean() == pytest.approx(np.sqrt(3 / 4), abs=5 * np.sqrt(0.25 / 1000))
    assert np.mean(np.abs(gains) ** 2) == pytest.approx(1, abs=5 * np.sqrt(7 / 16 / 1000))
    assert np.abs(np.diff(gains)).mean() > 0.1
