"""The shipped autoencoder, measured by code that shares nothing with the product."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import signal
from scipy.stats import norm, sem

import learning
from learning.storage import save_model
from link.papr.framing import transmitted_papr_db


@pytest.fixture(scope="module")
def model():
    return learning.PaprAutoencoder.pretrained()


@pytest.fixture(scope="module")
def sent(model):
    bits = np.random.default_rng(11).integers(0, 2, (5000, 128))
    return bits, model.encode(bits)


def papr_db(subcarriers, factor=4):
    padded = np.insert(subcarriers, [32] * 64 * (factor - 1), 0, axis=1)
    powers = np.abs(np.fft.ifft(padded)) ** 2
    return 10 * np.log10(powers.max(axis=1) / powers.mean())


def ber(model, bits, subcarriers, snr_db, taps=8):
    rng, variance = np.random.default_rng(12), 10 ** (-snr_db / 10)
    channel = np.fft.fft(rng.normal(0, (2 * taps) ** -0.5, (len(bits), 2 * taps)).view(complex), 64)
    noise = rng.normal(0, np.sqrt(variance / 2), (len(bits), 128)).view(complex)
    return np.mean(model.decode(channel * subcarriers + noise, channel, variance) != bits)


def plain_ber(snr_db):
    snr = 10 ** (snr_db / 10)
    return (1 - np.sqrt(snr / (2 + snr))) / 2


def test_it_meets_its_target(model, sent):
    assert np.mean(np.abs(sent[1]) ** 2, axis=1) == pytest.approx(1, abs=1e-5)
    assert not sent[1][:, 32].any()
    assert np.quantile(papr_db(sent[1]), 0.999) < 1.7
    assert np.quantile(papr_db(sent[1], 16), 0.999) < 1.7
    assert ber(model, *sent, 25) < plain_ber(25) / 10


def test_it_keeps_its_peaks_low_as_transmitted(sent):
    padded = np.insert(sent[1], [32] * 64 * 7, 0, axis=1)
    joined = np.fft.ifft(padded)[:, np.r_[384:512, :512]].ravel()
    beyond = np.linspace(0, 1, 33)  # From the subcarriers' edge, at an eighth of the Nyquist rate.
    frequencies, gains = [0, *(1 + beyond / 4) / 8, 1], [1, *np.cos(np.pi / 2 * beyond) ** 2, 0]
    taps = signal.firwin2(1025, frequencies, gains, nfreqs=4097, window=None)
    powers = np.abs(signal.oaconvolve(joined, taps, "same")).reshape(-1, 640) ** 2
    level_db = np.quantile(10 * np.log10(powers.max(axis=1) / powers.mean()), 0.999)
    assert level_db < 1.8
    assert np.quantile(transmitted_papr_db(sent[1]), 0.999) == pytest.approx(level_db, abs=0.03)


def test_without_fading_it_is_within_a_decibel_and_a_half_of_plain_ofdm(model, sent):
    variance = 1 / (norm.isf(1e-3) ** 2 * 10**0.15)
    noise = np.random.default_rng(13).normal(0, np.sqrt(variance / 2), sent[0].shape).view(complex)
    errors = (model.decode(sent[1] + noise, 1, variance) != sent[0]).mean(axis=1)
    assert errors.mean() + 2 * sem(errors) < 1e-3
    untried = learning.PaprAutoencoder(retries=0).decode((sent[1] + noise)[:1500], 1, variance)
    assert errors[:1500].mean() < 0.8 * np.mean(untried != sent[0][:1500])


@pytest.mark.parametrize(("snr_db", "taps"), [(15, 8), (20, 3), (20, 40), (40, 8)])
def test_it_beats_plain_ofdm_on_other_channels(model, sent, snr_db, taps):
    assert ber(model, sent[0][:1000], sent[1][:1000], snr_db, taps) < plain_ber(snr_db)


def test_learning_lowers_the_errors_and_the_transmitted_peaks(model, sent):
    bits, learned = sent[0][:1000], sent[1][:1000]
    untrained = learning.PaprAutoencoder.untrained()
    plain = untrained.encode(bits)
    own_db, plain_db = (np.quantile(transmitted_papr_db(x), 0.99) for x in (learned, plain))
    assert own_db < plain_db - 0.2
    assert ber(model, bits, learned, 25) < ber(untrained, bits, plain, 25) / 100
    assert ber(model, bits, learned, 25) < ber(model.with_linear_receiver(), bits, learned, 25) / 10


def test_regular_patterns_keep_low_peaks_and_come_back(model):
    bits = np.tile(np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1), 16)
    bits = np.concatenate([bits, np.eye(128, dtype=np.uint8)])
    subcarriers = model.encode(bits)
    assert papr_db(subcarriers).max() < 1.8
    assert np.array_equal(model.decode(1e-9j * subcarriers, 1e-9j, 0), bits)


@pytest.mark.parametrize("shape", [(), (5,), (5, 1)])
def test_the_noise_variance_may_be_a_number_a_row_or_a_column(model, sent, shape):
    assert np.array_equal(model.decode(sent[1][:5], 1, np.full(shape, 0.01)), sent[0][:5])


def test_saving_and_loading(model, sent, tmp_path):
    model.with_linear_receiver().save(path := tmp_path / "model.safetensors")
    assert learning.PaprAutoencoder.load(path).encode(sent[0][:3]) == pytest.approx(
        sent[1][:3], abs=1e-4
    )
    save_model(path, "PAPR autoencoder", {}, {"taper": np.ones(64)})
    with pytest.raises(ValueError, match="does not hold the weights"):
        learning.PaprAutoencoder.load(path)


def test_it_runs_without_torch():
    code = (
        "import sys, learning\n"
        "m = learning.PaprAutoencoder.pretrained()\n"
        "assert m.decode(m.encode([[1] * 128]), 1, 0.01).all()\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
