import itertools

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

import link
from link.noise import new_stream
from link.spatial.information import information_moments, mutual_information
from link.spatial.links import SpatialLink, frame_errors
from link.spatial.modem import SpatialModem
from link.spatial.thresholds import decoding_threshold_db, meets_target

MODEMS = [
    SpatialModem(link.Modem(name), antennas)
    for name, antennas in itertools.product(["qpsk", "8psk", "16qam", "64qam"], [1, 2, 4, 8])
]
H = np.array([[0.9 + 0.3j, -0.4j], [0.2 - 0.5j, 1.1]])


def name_of(modem):
    return f"{modem.antennas}-{modem.modem.name}"


def brute_force(modem, channel, received, noise_variance):
    """Each label's bits, and its log-likelihood at each use."""
    bits = np.array(list(itertools.product([0, 1], repeat=modem.bits_per_use)))
    images = np.einsum("rtn,s->rtsn", channel, modem.modem.points.astype(complex))
    images = images.reshape(len(channel), len(bits), -1)
    return bits, -np.sum(np.abs(received[:, None] - images) ** 2, axis=0) / noise_variance


@pytest.mark.parametrize("modem", MODEMS, ids=name_of)
@pytest.mark.parametrize("gains", [1, 300])
def test_detection_agrees_with_brute_force(modem, gains):
    rng = np.random.default_rng(0)
    channel = link.complex_normal((3, modem.antennas, gains), rng)
    sent = rng.integers(0, 2, 300 * modem.bits_per_use)
    signal = modem.modulate(sent)
    assert np.all(np.count_nonzero(signal, axis=0) == 1)
    clean = link.apply_channel(channel, signal)
    assert np.array_equal(modem.detect(channel, clean), sent)

    received = link.add_awgn(clean, 0.5, rng)
    bits, scores = brute_force(modem, channel, received, 0.5)
    assert np.array_equal(modem.detect(channel, received), bits[scores.argmax(axis=0)].ravel())
    for max_log, merge in ((False, logsumexp), (True, np.max)):
        expected = [merge(scores[b == 0], axis=0) - merge(scores[b == 1], axis=0) for b in bits.T]
        llr = modem.llr(channel, received, 0.5, max_log=max_log)
        assert llr.clip(-60, 60) == pytest.approx(np.ravel(expected, "F").clip(-60, 60), abs=1e-3)


def test_llrs_stay_finite_and_batches_broadcast():
    modem, sent = SpatialModem(), np.random.default_rng(0).integers(0, 2, (4, 30))
    received = link.apply_channel(H[..., None], modem.modulate(sent))
    llr = modem.llr(H[..., None], received, 1e-12)
    assert np.isfinite(llr).all()
    assert np.array_equal(llr < 0, sent)
    assert modem.llr(H[..., None], received[:0], 1).shape == (0, 30)


@pytest.mark.parametrize(
    ("name", "antennas"), [("qpsk", 2), ("8psk", 4), ("16qam", 2), ("8qam", 8)]
)
def test_mutual_information_agrees_with_monte_carlo(name, antennas):
    rng, modem, uses = np.random.default_rng(0), SpatialModem(link.Modem(name), antennas), 30_000
    h = link.complex_normal((3, antennas), rng)
    sent = rng.integers(0, 2, (uses, modem.bits_per_use))
    received = link.add_awgn(h @ modem.modulate(sent.ravel()), 10**-0.3, rng)
    bits, scores = brute_force(modem, h[..., None], received, 10**-0.3)
    chances = np.exp(scores - logsumexp(scores, axis=0))
    right = bits.T[:, :, None] == sent.T[:, None]
    for bitwise, chance in (
        (False, np.sum(chances * right.all(axis=0), axis=0)),
        (True, np.sum(chances * right, axis=1).prod(axis=0)),
    ):
        samples = modem.bits_per_use + np.log2(chance)
        assert mutual_information(h, 3, modem, bitwise=bitwise) == pytest.approx(
            samples.mean(), abs=5 * samples.std() / np.sqrt(uses)
        )


def test_information_has_the_known_limits():
    plain, modem = SpatialModem(antennas=1), SpatialModem()
    # Binary inputs carry half a bit at Eb/N0 = 0.187 dB.
    assert mutual_information([[1]], 0.187, plain) == pytest.approx(1, abs=2e-3)
    assert mutual_information(H, [-np.inf, np.inf], modem) == pytest.approx([0, 3], abs=1e-6)
    assert mutual_information(np.ones((2, 2)), 40, modem, bitwise=True) == pytest.approx(
        2, abs=1e-4
    )
    turned = np.linalg.qr(link.complex_normal((5, 2), np.random.default_rng(0)))[0] @ H
    assert information_moments(1e100 * turned, -1998, modem) == pytest.approx(
        information_moments(H, 2, modem), abs=1e-5
    )


def test_one_antenna_has_the_error_rate_of_maximal_ratio_combining():
    keys = {"ebn0_db": 5, "fading": link.RAYLEIGH, "rx_antennas": 2}
    spatial = SpatialLink(modem=SpatialModem("16qam", 1), block_symbols=3, **keys)
    rate = link.simulate(spatial, np.random.default_rng(0), bits=400_001)["all"]
    low, high = rate.interval(1 - 1e-6)
    assert low < link.FlatLink(modem=link.Modem("16qam"), **keys).theory()["all"] < high


def test_the_error_rate_meets_the_union_bound_at_high_snr():
    modem = SpatialModem(antennas=4)
    spatial = SpatialLink(modem=modem, ebn0_db=5, fading=link.RAYLEIGH, rx_antennas=4)
    bits = modem.to_bits(np.arange(16)[:, None])
    sent = modem.modulate(bits)[..., 0]
    snr = np.sum(np.abs(sent[:, None] - sent) ** 2, axis=-1) / (4 * spatial.noise_variance)
    p = (1 - np.sqrt(snr / (1 + snr))) / 2
    pairwise = p**4 * (1 + 4 * (1 - p) + 10 * (1 - p) ** 2 + 20 * (1 - p) ** 3)
    bound = np.sum(pairwise * np.sum(bits[:, None] != bits, axis=-1)) / bits.size
    low, high = link.simulate(spatial, np.random.default_rng(0), bits=10**6)["all"].interval(0.999)
    assert low < bound < 2 * high


@pytest.mark.parametrize("modem", [SpatialModem("64qam", 2), SpatialModem("8psk", 8)], ids=name_of)
def test_coded_frames_fail_below_capacity_and_pass_above_it(modem):
    code, rng = link.Dvbs2Code("1/2", 16200), np.random.default_rng(0)
    h, grid_db = link.complex_normal((2, modem.antennas), rng), np.arange(0, 20, 0.25)
    carried = mutual_information(h, grid_db, modem, bitwise=True) / modem.bits_per_use
    limit_db = np.interp(code.k / 16200, carried, grid_db)
    assert not meets_target(h, limit_db, code, modem, rng, frames=3)
    assert meets_target(h, limit_db + 2, code, modem, rng, frames=3)


def test_a_threshold_holds_for_fresh_frames():
    code, modem, rng = link.Dvbs2Code("3/4"), SpatialModem(), np.random.default_rng(0)
    threshold_db = decoding_threshold_db(1e-3 * H, code, modem, rng) - 60
    channel, stream = H[..., None].astype(np.complex64), new_stream(rng)
    below, above = (
        sum(frame_errors(code, modem, channel, threshold_db + shift_db, stream) for _ in range(60))
        for shift_db in (-0.15, 0.15)
    )
    assert above < 1e-4 * 60 * code.k < below


def test_thresholds_of_plain_qpsk_and_of_hopeless_channels():
    code, rng = link.Dvbs2Code("3/4"), np.random.default_rng(0)
    threshold_db = decoding_threshold_db([[1]], code, SpatialModem(antennas=1), rng, frames=20)
    # From the capacity of QPSK at this rate to the standard's quasi-error-free figure.
    assert 3.38 < threshold_db <= 4.03
    for h in (np.ones((2, 2)), np.zeros((2, 2))):
        assert decoding_threshold_db(h, code, SpatialModem(), rng, frames=2) == np.inf


def test_eb_counts_message_bits():
    code = link.Dvbs2Code("1/2", 16200, iterations=1, bch=False)
    coded = SpatialLink(modem=SpatialModem(antennas=1), ebn0_db=3, code=code)
    assert coded.noise_variance == pytest.approx(10**-0.3 / (2 * 7200 / 16200))
    rate = link.simulate(coded, np.random.default_rng(0), bits=50_000)["all"]
    assert rate.bits == 50_000
    assert 0 < rate.ber < norm.sf(coded.noise_variance**-0.5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: SpatialModem(antennas=3), "1, 2, 4 or 8"),
        (lambda: SpatialModem().modulate([0, 1]), "3 bits"),
        (lambda: SpatialModem().modulate([0, 1, 2]), "0 or 1"),
        (lambda: SpatialModem().detect(H, np.ones((2, 5))), "shape"),
        (lambda: SpatialModem().detect(np.ones((2, 2, 3)), np.ones((2, 5))), "shape"),
        (lambda: SpatialModem().llr(H[..., None], np.ones((2, 5)), 0), "noise_variance"),
        (lambda: SpatialModem().llr(H[..., None], np.full((2, 5), np.nan), 1), "finite"),
        (lambda: mutual_information(np.ones((2, 4)), 0, SpatialModem()), "shape"),
        (lambda: SpatialLink(modem=SpatialModem(), ebn0_db=0), "told apart"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
