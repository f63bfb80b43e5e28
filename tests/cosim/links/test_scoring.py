import numpy as np
import pytest
from scipy.signal import resample_poly
from scipy.stats import binom, norm

import cosim
import link
from cosim.links.reading import read_link
from cosim.links.scoring import record, score
from cosim.links.symbols import read_symbols
from cosim.recordings import recording_archive

SURE = "stop.confidence=0.999999"


def save(path, samples, rate_hz=None):
    path.write_bytes(recording_archive(path.stem, samples, sample_rate_hz=rate_hz))
    return path


@pytest.mark.parametrize(
    "words",
    [
        "modulation=8psk",
        "pulse.rolloff=0.3 amplifier.backoff_db=3 rx_antennas=2 modulation=16qam",
        "channel=rayleigh detector=alamouti pulse.model=rrc",
        "channel=rayleigh tx_antennas=2 rx_antennas=3 modulation=64qam",
        "channel=eva estimator=lmmse fft_size=45 prefix=9 symbols=8 domain=time",
        "channel=eva estimator=perfect tx_antennas=2 rx_antennas=3 modulation=16qam",
    ],
)
def test_a_recorded_burst_scores_as_its_link_does(tmp_path, words):
    keys = read_link(None, [*words.split(), "ebn0_db=4", "bits=5e5", SURE])
    for name, content in record(keys, 4).items():
        (tmp_path / name).write_bytes(content)
    scored = score(tmp_path / "received.sigmf", overrides=[SURE]).rates.iloc[0]
    simulated = cosim.ber(keys, jobs=1).iloc[0]
    assert scored.ber_low < simulated.ber_high and simulated.ber_low < scored.ber_high < 0.3
    with pytest.raises(ValueError, match="not what was received"):
        score(tmp_path / "transmitted.sigmf")


def test_only_the_receiver_of_a_recorded_burst_can_change(tmp_path):
    for name, content in record(read_link(None, ["channel=eva", "fft_size=64"]), 4).items():
        (tmp_path / name).write_bytes(content)
    path = tmp_path / "received.sigmf"
    # QPSK's points are the corners of 16-QAM, so nothing else would notice.
    for change in ("modulation=16qam", "channel=etu", "amplifier.backoff_db=3", "ebn0_db=9"):
        with pytest.raises(ValueError, match="only its receiver can change"):
            score(path, overrides=[change])
    mismatched = score(path, overrides=["estimator=lmmse", "channel=etu"])
    assert mismatched.rates.errors[0] < score(path).rates.errors[0]


def test_known_symbols_are_found_in_a_strangers_recording(tmp_path):
    rng, count = np.random.default_rng(1), 20_000
    bits = rng.integers(0, 2, 2 * count)
    # 1 MBd at 5 samples a symbol, late by 100.4 samples, 30 kHz off, at Eb/N0 = 5 dB.
    wave = link.RootRaisedCosine(samples_per_symbol=25).shape(link.Modem("qpsk").modulate(bits))
    wave = resample_poly(np.pad(wave, 502), 1, 5) * np.sqrt(5)
    wave = wave + rng.normal(0, np.sqrt(10**-0.5 / 4), (wave.size, 2)) @ [1, 1j]
    wave *= 3e-3 * np.exp(2j * np.pi * (0.3 + 30e3 / 5e6 * np.arange(wave.size)))
    path, keys = save(tmp_path / "air.sigmf", wave, 5e6), ["symbol_rate_hz=1e6", "pulse.model=rrc"]
    np.savetxt(tmp_path / "bits.csv", bits, "%d", header="Bit", comments="")

    row = score(path, tmp_path / "bits.csv", overrides=keys).rates.iloc[0]
    fewest, most = binom.interval(1 - 1e-6, bits.size, norm.sf(np.sqrt(2 * 10**0.5)))
    assert row.bits == bits.size and fewest <= row.errors <= most
    assert row.ebn0_db == pytest.approx(5, abs=5 * 4.35 / np.sqrt(count))
    assert row.offset_hz == pytest.approx(30e3, abs=1)
    assert row.start_sample == pytest.approx(100.4 + 8 * 5, abs=0.1)
    other = save(tmp_path / "other.sigmf", link.Modem("qpsk").modulate(rng.permutation(bits)))
    with pytest.raises(ValueError, match="were not found"):
        score(path, other, overrides=keys)


def test_symbols_may_be_points_on_any_scale(tmp_path):
    (tmp_path / "s.csv").write_text("I;Q\n1;1\n-3;1\n3;-3\n")
    modem = link.Modem("16qam")
    points = modem.map(read_symbols(tmp_path / "s.csv", modem))
    np.testing.assert_allclose(points * np.sqrt(10), [[1 + 1j, -3 + 1j, 3 - 3j]], rtol=1e-6)
    with pytest.raises(ValueError, match="not the points of qpsk"):
        read_symbols(tmp_path / "s.csv", link.Modem("qpsk"))


@pytest.mark.parametrize("kind", ["kind=flat", "channel=awgn estimator=perfect"])
@pytest.mark.parametrize(
    ("words", "noise"),
    [("interference.model=noise", 0.5), ("interference.sir_db=6", 0.5 + 10**-0.6)],
)
def test_gaussian_recordings_act_as_gaussian_noise(tmp_path, kind, words, noise):
    path = save(tmp_path / "n.sigmf", 7 * link.complex_normal(2**19, np.random.default_rng(2)))
    keys = [*f"{kind} {words} ebn0_db=0 bits=2e5 {SURE}".split(), f"interference.recording={path}"]
    row = cosim.ber(None, keys, jobs=1).iloc[0]
    assert row.ber_low < norm.sf(noise**-0.5) < row.ber_high < 1.2 * row.ber
    assert np.isnan(row.ber_theory)


def test_a_tone_lands_on_the_subcarrier_that_its_offset_names(tmp_path):
    path = save(tmp_path / "t.sigmf", np.exp(2j * np.pi * 0.15 * np.arange(5000)), 1e5)
    keys = {"channel": "epa", "interference.recording": path, "interference.offset_hz": 150e3}
    ofdm = read_link(None, keys).build(None).link_at(0)
    power = np.abs(ofdm.grid.demodulate(ofdm.interference.samples)) ** 2
    assert power[:, 128 + 11].sum() > 0.99 * power.sum()
