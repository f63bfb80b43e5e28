import json

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import link
from link.codes import bch, dvbs2, lanes
from link.codes.interleaver import Interleaver
from link.codes.scaling import information_bits, scale_for

CODES = [(rate, bits) for bits in (64800, 16200) for rate in dvbs2.dvbs2_rates(bits)]
# EN 302 307-1, Table 13: Es/N0 with QPSK for quasi-error-free normal frames.
THRESHOLDS_DB = dict(
    zip(
        dvbs2.dvbs2_rates(),
        [-2.35, -1.24, -0.30, 1.00, 2.23, 3.10, 4.03, 4.68, 5.18, 6.20, 6.42],
        strict=True,
    )
)
SHORT = link.Dvbs2Code("1/2", 16200)


def over_qpsk(code, esn0_db, frames, seed=0):
    rng, snr = np.random.default_rng(seed), np.float32(10 ** (esn0_db / 10))
    sent = rng.integers(0, 2, (frames, code.k), dtype=np.uint8)
    noise = link.complex_normal((frames, code.frame_bits // 2), rng).view(np.float32)
    return sent, 2 * snr * (1 - np.float32(2) * code.encode(sent)) + np.sqrt(8 * snr) * noise


def remainder(bits, generator):
    rest, degree = 0, generator.bit_length() - 1
    for bit in bits.tolist():
        rest = rest << 1 | bit
        rest ^= generator * (rest >> degree)
    return rest


@pytest.mark.parametrize(("rate", "frame_bits"), CODES)
def test_frames_are_those_of_the_standard(outside_data, rate, frame_bits):
    folder = outside_data / "dvbs2"
    size = "normal" if frame_bits == 64800 else "short"
    stated = json.loads((folder / "params.json").read_text())["codes"][size][rate]
    code = link.Dvbs2Code(rate, frame_bits)
    assert (code.k, code.k_ldpc) == (stated["k_bch"], stated["k_ldpc"])
    message = np.random.default_rng(0).integers(0, 2, code.k)
    frame = code.encode(message)

    assert np.array_equal(frame[: code.k], message)
    assert remainder(frame[: code.k_ldpc], int(stated["bch_generator_hex"], 16)) == 0
    parity, lane = np.zeros(frame_bits - code.k_ldpc, np.uint8), np.arange(360)
    for row, line in enumerate((folder / stated["table"]).read_text().strip().splitlines()):
        for address in map(int, line.split()):
            parity[(address + lane * stated["q"]) % parity.size] ^= frame[360 * row + lane]
    assert np.array_equal(frame[code.k_ldpc :], np.bitwise_xor.accumulate(parity))


@pytest.mark.parametrize(("rate", "frame_bits"), CODES)
def test_every_code_meets_its_checks_and_decodes(rate, frame_bits):
    code = link.Dvbs2Code(rate, frame_bits)
    sent, llr = over_qpsk(code, THRESHOLDS_DB[rate] + (0.1 if frame_bits == 64800 else 0.6), 12)
    checks, bits = code.parity_checks()
    assert not np.any(np.bincount(checks, code.encode(sent[0])[bits]) % 2)
    decoded = code.decode_fully(llr)
    assert np.array_equal(decoded.bits, sent)
    assert decoded.valid.all()


def test_the_benchmark_code_has_the_stated_size():
    code = link.Dvbs2Code("1/2", iterations=25)
    assert (code.k, code.k_ldpc, code.parity_checks()[0].size) == (32208, 32400, 226799)
    sent, llr = over_qpsk(code, 1.2, 200)
    assert np.array_equal(code.decode(llr), sent)


@pytest.mark.parametrize(
    ("rate", "curve", "ebn0_db"),
    [
        ("3/4", "n16200_k11880_hlayered_spa_i50", 2.3),
        ("4/5", "n16200_k12600_hlayered_spa_i50", 2.6),
        ("8/9", "n16200_k14400_hlayered_spa_i50", 3.6),
    ],
)
def test_short_frames_lie_within_015_db_of_the_reference(outside_data, rate, curve, ebn0_db):
    table = pd.read_csv(outside_data / "dvbs2" / "reference_ber.csv")
    (reference,) = table.fer[(table.curve == curve) & np.isclose(table.ebn0_db, ebn0_db)]
    code, failures = link.Dvbs2Code(rate, 16200, bch=False), []
    for shift_db in (0.15, -0.15):
        sent, llr = over_qpsk(code, ebn0_db + shift_db + 10 * np.log10(2 * code.k / 16200), 300)
        failures.append(np.any(code.decode(llr) != sent, axis=1).mean())
    assert failures[0] < reference < failures[1]


def test_a_nearly_decoded_frame_does_not_collapse():
    # Saturated bits once took such frames to half their bits wrong. Undecoded, a fifth are.
    code = link.Dvbs2Code("1/3", iterations=150, bch=False)
    sent, llr = over_qpsk(code, -1.72, 100)
    assert np.mean(code.decode(llr) != sent, axis=1).max() < 0.2


def test_a_few_trapped_bits_stay_few_enough_for_bch():
    # One frame in a thousand is trapped here, and its errors once spread to hundreds of bits.
    code = link.Dvbs2Code("5/6", 16200)
    for seed in range(10):
        sent, llr = over_qpsk(code, 5.4, 500, seed)
        assert np.array_equal(code.decode(llr), sent)


@settings(max_examples=25)
@given(st.sampled_from([(np.float32, 35), (np.float64, 300), (np.float16, 3)]), st.floats(-1, 1))
def test_the_scale_of_llrs_is_free(precision, power):
    sent, llr = over_qpsk(SHORT, 1.0, 2)
    scaled = llr.astype(float) * 10.0 ** (precision[1] * power * np.array([[1], [-1]]))
    assert np.array_equal(SHORT.decode(scaled.astype(precision[0])), sent)


def test_erasures_infinities_and_hard_decisions():
    sent, llr = over_qpsk(SHORT, 4.0, 3)
    sure = np.where(SHORT.encode(sent), -np.inf, np.inf)
    chance = np.random.default_rng(1).random(llr.shape)
    for given_llr in (
        sure,
        np.where(chance < 0.4, 0, sure),
        np.where(chance < 0.7, sure, llr),
        np.where(chance < 0.05, np.sign(sure) * 1e30, llr),
        np.where(np.arange(16200) >= SHORT.k_ldpc, np.sign(sure) * 1e3, llr),
        np.sign(llr).astype(np.int8),
        np.asfortranarray(llr),
    ):
        assert np.array_equal(SHORT.decode(given_llr), sent)


def test_true_llrs_keep_their_scale_whatever_their_distribution():
    rng = np.random.default_rng(0)
    for mean in (np.full(64800, 3.0), 4 * rng.exponential(size=64800)):
        llr = rng.normal(mean, np.sqrt(2 * mean))
        # 3,812 samples give the information to 0.006, and a 10 % change of scale moves it by 0.03.
        assert scale_for(llr, information_bits(llr).mean()) == pytest.approx(1, abs=0.1)


def test_a_hopeless_frame_is_flagged():
    sent, llr = over_qpsk(SHORT, -3, 4)
    decoded = SHORT.decode_fully(llr)
    assert not decoded.valid.any()
    assert decoded.iterations.tolist() == [50] * 4
    assert 0 < np.mean(decoded.bits != sent) < 0.3


@pytest.mark.parametrize("outer", [True, False])
def test_a_frame_of_erasures_is_flagged(outer):
    llr = np.ones((10, 16200))
    llr[9] = llr[:, 0] = 0
    valid = link.Dvbs2Code("1/2", 16200, bch=outer).decode_fully(llr).valid
    assert valid.tolist() == [True] * 9 + [False]


@pytest.mark.parametrize("batch", [(0,), (1,), (), (2, 0), (3, 3)])
def test_any_number_of_frames(batch):
    sent = np.random.default_rng(0).integers(0, 2, (*batch, SHORT.k))
    frames = SHORT.encode(sent)
    assert frames.shape == (*batch, 16200)
    assert np.array_equal(SHORT.decode(1.0 - 2.0 * frames), sent)


@pytest.mark.parametrize(
    ("rate", "frame_bits", "corrects"),
    [("1/4", 64800, 12), ("2/3", 64800, 10), ("9/10", 64800, 8), ("8/9", 16200, 12)],
)
def test_bch_corrects_up_to_its_limit_and_then_says_so(rate, frame_bits, corrects):
    code, rng = link.Dvbs2Code(rate, frame_bits), np.random.default_rng(0)
    counts = np.array([*range(corrects + 4), 500])
    words = code.encode(rng.integers(0, 2, (counts.size, code.k)))[:, : code.k_ldpc].copy()
    damaged = words.copy()
    for word, count in zip(damaged, counts, strict=True):
        inner = 1 + rng.choice(word.size - 2, count, replace=False)
        word[[0, -1, *inner][:count]] ^= 1
    expected = np.where(counts[:, None] <= corrects, words, damaged)
    valid = bch.correct_words(code._outer, damaged)
    assert np.array_equal(valid, counts <= corrects)
    assert np.array_equal(damaged, expected)


def test_bch_clears_what_the_ldpc_decoder_leaves():
    code = link.Dvbs2Code("1/2", 16200, iterations=6)
    sent, llr = over_qpsk(code, 1.6, 40)
    alone = link.Dvbs2Code("1/2", 16200, iterations=6, bch=False).decode(llr)
    left = np.sum(alone != code.encode(sent)[:, : code.k_ldpc], axis=1)
    assert np.any((left > 0) & (left <= 12))
    assert np.array_equal(code.decode_fully(llr).valid, left <= 12)
    assert np.array_equal(code.decode(llr)[left <= 12], sent[left <= 12])


@pytest.mark.parametrize("rate", ["2/3", " 2 / 3 ", "4/6", 2 / 3, 0.667, np.float32(2 / 3)])
def test_a_rate_may_be_a_name_or_a_number(rate):
    assert link.Dvbs2Code(rate) == link.Dvbs2Code("2/3", frame_bits=64800)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: link.Dvbs2Code("9/10", 16200), "rate must be one of 1/4"),
        (lambda: link.Dvbs2Code("1/0"), "rate must be"),
        (lambda: link.Dvbs2Code("1/2", 32400), "frame_bits"),
        (lambda: link.Dvbs2Code("1/2", iterations=0), "iterations"),
        (lambda: SHORT.encode(np.zeros((1, 7200))), "7032"),
        (lambda: SHORT.encode(np.full((1, 7032), 2)), "0 or 1"),
        (lambda: SHORT.decode(np.zeros((16200, 2))), "16200"),
        (lambda: SHORT.decode(np.zeros((1, 16200), complex)), "real"),
        (lambda: SHORT.decode(np.zeros((1, 16200), bool)), "not bits"),
        (lambda: SHORT.decode(SHORT.encode(np.ones((1, 7032)))), "not bits"),
        (lambda: link.Dvbs2Code("1e999"), "rate must be"),
        (lambda: SHORT.decode(np.append(np.ones(16199), np.nan)), "NaN"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@numba.njit
def _combine(a, b, out):
    x, y = lanes.load_row(a, 0, 350), lanes.load(b, 0)
    lanes.store(out[0], 0, lanes.add_saturated(x, y))
    lanes.store(out[1], 0, lanes.subtract_saturated(x, y))
    lanes.store(out[2], 0, lanes.excess(lanes.magnitude(x), lanes.halve(y)))
    lanes.store(out[3], 0, lanes.with_sign_of(lanes.minimum(x, y), y))


def test_lanes_agree_with_numpy():
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 360), dtype=np.int8)
    a[350], out = -128, np.empty((4, lanes.HALF), np.int8)
    _combine(np.resize(a, lanes.ROW_BYTES), b, out)
    x, y = np.roll(a, 10)[: lanes.HALF].astype(int), b[: lanes.HALF].astype(int)
    least = np.minimum(x % 256, y % 256)
    expected = [
        np.clip(x + y, -128, 127),
        np.clip(x - y, -128, 127),
        np.maximum(abs(x) - y % 256 // 2, 0),
        np.where(y < 0, -least, least),
    ]
    assert np.array_equal(out, np.array(expected).astype(np.int8))


@given(st.integers(1, 500), st.integers(0, 2**32))
def test_the_interleaver_is_a_permutation_with_an_inverse(length, seed):
    interleaver, values = Interleaver(length, seed), np.arange(2 * length).reshape(2, -1)
    mixed = interleaver.interleave(values)
    assert np.array_equal(np.sort(mixed), values)
    assert np.array_equal(interleaver.deinterleave(mixed), values)
