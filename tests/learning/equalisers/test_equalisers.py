import pickle
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from learning import make_equaliser
from learning.equalisers.constellation import recognise
from learning.equalisers.factory import EQUALISERS, load_equaliser
from link.equalisers.trellis import Trellis, branch_symbols
from link.waveforms.modems import MODULATIONS, QPSK, Modem

SMALL = {
    "mlp": {"steps": 200},
    "lstm": {"steps": 60},
    "rbf": {"centres": 40},
    "svm": {"centres": 40},
    "neural-viterbi": {"max_branches": 256},
}
LEARNED = ["mlp", "rbf", "svm", "flann", "polynomial", "lstm"]
MIXED = np.array([0.34 - 0.27j, 0.87 + 0.43j, 0.34 - 0.21j]) / 1.13


def make(name, modulation="qpsk", small=True, **parameters):
    if name == "lstm" and not find_spec("torch"):
        pytest.skip("torch is not installed")
    return make_equaliser(name, modulation, **(SMALL.get(name, {}) if small else {}) | parameters)


def burst(taps, count, snr_db, seed, points=QPSK.points, bend=lambda v: v, delay=0):
    rng = np.random.default_rng(seed)
    sent = rng.choice(points, count)
    clean = bend(np.convolve(sent, taps)[:count])
    noise = rng.normal(size=2 * count).view(complex) * clean.std() * 10 ** (-snr_db / 20) / 2**0.5
    return np.roll(clean, delay) + noise, sent


def cubic(v):
    return v + 0.2 * v**2 - 0.1 * v**3


@pytest.mark.parametrize("name", EQUALISERS)
@pytest.mark.parametrize(
    ("taps", "delay", "gain"), [([1, 0.5j, -0.2], 70, 3e-7j), ([0.2, -0.5, 1j], -9, -4e5)]
)
def test_decisions_are_the_users_own_points_in_line_with_those_sent(name, taps, delay, gain):
    points = np.array([2, 2j, -2, -2j])
    (heard, known), (received, sent) = (
        burst(taps, count, 25, count, points, delay=delay) for count in (1000, 700)
    )
    decided = make(name).fit(gain * heard, known).predict(gain * received)
    assert decided.shape == sent.shape
    assert np.isin(decided, points).all()
    np.testing.assert_array_equal(decided[15:-80], sent[15:-80])


@pytest.mark.parametrize("name", EQUALISERS)
def test_an_estimator_clones_saves_repeats_and_takes_any_length(name, tmp_path):
    heard, known = burst(MIXED, 400, 12, 0)
    equaliser = make(name, **({"feedback": True} if name in ("svm", "lstm") else {}))
    with pytest.raises(NotFittedError):
        equaliser.predict(heard)
    twin = clone(equaliser.fit(heard, known)).fit(heard, known)
    before, llr = pickle.dumps(equaliser), equaliser.llr(heard)
    for count in (0, 1, 2, 5):
        assert equaliser.predict(heard[:count]).shape == (count,)
        assert equaliser.llr(heard[:count]).shape == (2 * count,)
    assert pickle.dumps(equaliser) == before
    equaliser.save(tmp_path / "saved")
    loaded = load_equaliser(tmp_path / "saved")
    assert loaded.get_params() == equaliser.get_params()
    for other in (twin, loaded):
        np.testing.assert_allclose(other.llr(heard), llr, rtol=1e-3, atol=1e-3)
    assert loaded.operations().multiplications > 0
    assert loaded.score(heard, known) > 0.9
    with pytest.raises(NotFittedError):
        loaded.set_params(modulation="bpsk").predict(heard)


@pytest.mark.parametrize("name", ["mmse", "lms", "map", "neural-viterbi", "svm", "mlp"])
def test_soft_outputs_predict_their_own_error_rate(name):
    (heard, known), (received, sent) = (burst(MIXED, n, 5, n) for n in (5000, 20_000))
    llr = make(name).fit(heard, known).llr(received)
    wrong = (llr < 0) != QPSK.demodulate(sent)
    # Calibration rests on 1,000 symbols at least, with 110 errors: 10 % a deviation.
    assert expit(-np.abs(llr)).mean() == pytest.approx(wrong.mean(), rel=0.3)


@pytest.mark.parametrize("name", ["mmse", "map"])
def test_soft_outputs_of_real_bpsk_follow_the_closed_form(name):
    rng = np.random.default_rng(0)
    sent = rng.choice([1, -1], 20_000)
    received = sent + rng.normal(0, 0.6, sent.size)
    llr = make(name, "bpsk").fit(received, sent).llr(received)
    assert np.polyfit(received, llr, 1)[0] == pytest.approx(2 / 0.6**2, rel=0.05)


@pytest.mark.parametrize("name", LEARNED)
def test_default_learned_equalisers_halve_the_errors_of_lms_on_a_nonlinear_channel(name):
    (heard, known), (received, sent) = (burst(MIXED, n, 18, n, bend=cubic) for n in (5000, 30_000))
    learned, lms = (
        1 - make(x, small=False).fit(heard, known).score(received, sent) for x in (name, "lms")
    )
    assert learned < lms / 2


def test_lms_is_as_good_as_the_wiener_filter():
    (heard, known), (received, sent) = (burst(MIXED, n, 15, n) for n in (3000, 20_000))
    lms, wiener = (
        np.mean(np.abs(make(x).fit(heard, known).estimate(received) - sent) ** 2)
        for x in ("lms", "mmse")
    )
    assert lms < 1.03 * wiener


@pytest.mark.parametrize("name", ["polynomial", "mlp"])
def test_batched_feedback_equals_deciding_one_symbol_at_a_time(name):
    taps = [0.407, 0.815, 0.407]
    equaliser = make(name, feedback=2).fit(*burst(taps, 1000, 9, 0, bend=cubic))
    received, sent = burst(taps, 400, 9, 1, bend=cubic)
    past, decided = np.zeros((1, 2), np.complex64), []
    for row in equaliser._observations(equaliser._scaled(received)):
        estimate = equaliser._forward(equaliser._with_past(row[None], past)).view(np.complex64)
        decided.append(QPSK.map(QPSK.decide(estimate)).item())
        past = np.array([[decided[-1], past[0, 0]]], np.complex64)
    assert np.count_nonzero(decided != sent) > 10
    np.testing.assert_array_equal(equaliser.predict(received), decided)


def test_the_compiled_lstm_is_torchs():
    torch = pytest.importorskip("torch")
    heard, known = burst(MIXED, 1000, 18, 0, bend=cubic)
    equaliser = make("lstm", hidden=8).fit(heard, known)
    inputs = equaliser._observations(equaliser._scaled(heard)).view(np.float32)
    width, flat = inputs.shape[1], torch.from_numpy(equaliser.network_)
    gates, readout = flat[: (width + 9) * 32].view(-1, 32), flat[(width + 9) * 32 :].view(-1, 2)
    layer, x = torch.nn.LSTM(width, 8), torch.from_numpy(inputs)
    values = [gates[:width].T, gates[width:-1].T, gates[-1], 0 * gates[-1]]
    layer.load_state_dict(dict(zip(layer.state_dict(), values, strict=True)))
    correction = (torch.cat([x, layer(x)[0]], 1) @ readout[:-1] + readout[-1]).detach().numpy()
    assert np.abs(correction).max() > 0.1
    np.testing.assert_allclose(equaliser._forward(inputs), inputs[:, :2] + correction, atol=1e-3)


@pytest.mark.parametrize(
    ("bend", "snr_db"), [(lambda v: v, 10), (cubic, 12.5), (lambda v: v / (0.5 + abs(v)), 10.5)]
)
@pytest.mark.parametrize("refine", [0, 1])
def test_neural_viterbi_beats_the_informed_detector_given_three_tenths_of_a_db(
    bend, snr_db, refine
):
    informed = Trellis(QPSK.points, bend(branch_symbols(QPSK.points, 3) @ MIXED))
    # The same symbols and noise, the latter scaled.
    (received, sent), (noisier, _) = (
        burst(MIXED, 200_000, db, 1, bend=bend) for db in (snr_db, snr_db - 0.3)
    )
    equaliser = make("neural-viterbi", small=False, refine=refine)
    decided = equaliser.fit(*burst(MIXED, 1000, snr_db, 2, bend=bend)).predict(received)
    allowed = np.count_nonzero(QPSK.points[informed.viterbi(noisier)[2:]] != sent)
    assert 100 < np.count_nonzero(decided != sent) < allowed


def test_neural_viterbi_learns_saturation_of_each_axis_from_training_alone():
    def bend(v):
        return np.tanh(2 * v.real) + 1j * np.tanh(2 * v.imag)

    taps = np.array([0.03 - 0.46j, 0.33 + 0.36j, -0.7 - 0.23j])
    true = bend(branch_symbols(QPSK.points, 3) @ taps)
    noise_variance, ratios = true.var() * 10**-1.55, []
    for seed in range(4):
        fitted = make("neural-viterbi", max_branches=64).fit(
            *burst(taps, 1000, 15.5, seed, bend=bend)
        )
        errors = fitted.outputs_ * fitted.scale_ + fitted.offset_ - true
        ratios.append(np.mean(np.abs(errors) ** 2) / noise_variance)
    # Each branch's own mean would leave 64 / 1,000 of the noise; the model must halve that.
    assert np.mean(ratios) < 0.032


@pytest.mark.parametrize("mode", ["full", "same"])
def test_a_block_between_silences_is_decided_to_its_ends(mode):
    rng, taps = np.random.default_rng(0), [0.407, 0.815, 0.407]
    known = rng.choice(QPSK.points, 500)
    equaliser = make("mlse").fit(np.convolve(known, taps, mode)[:500], known)
    for sent in rng.choice(QPSK.points, (50, 40)):
        np.testing.assert_array_equal(equaliser.predict(np.convolve(sent, taps, mode)[:40]), sent)


@pytest.mark.parametrize("name", ["dfe", "mlse", "map", "neural-viterbi", "polynomial", "cma"])
@pytest.mark.parametrize("modulation", ["bpsk", "8psk", "64qam"])
def test_other_constellations_over_a_channel_too_long_for_a_trellis(name, modulation):
    taps, points = [0.1, 0.2j, 1, -0.3, 0.2j, 0, 0.1], Modem(modulation).points
    count = 20_000 if name == "cma" else 800
    equaliser = make(name, modulation).fit(*burst(taps, count, 35, 0, points))
    received, sent = burst(taps, 300, 35, 1, points)
    assert np.mean(equaliser.predict(received)[20:-20] != sent[20:-20]) < 0.01


@pytest.mark.parametrize("name", ["lms", "nlms", "rls"])
def test_tracking_follows_a_turning_carrier(name):
    (heard, known), (received, sent) = (burst(MIXED, n, 20, n) for n in (1000, 4000))
    received *= np.exp(1j * np.linspace(0, 3, 4000))
    assert make(name, track=True).fit(heard, known).score(received, sent) > 0.995
    assert make(name).fit(heard, known).score(received, sent) < 0.5


@settings(max_examples=40)
@given(st.sampled_from(list(MODULATIONS)), st.floats(-4, 4), st.floats(1e-3, 1e3))
def test_any_turn_and_scale_of_a_constellation_is_recognised(modulation, angle, scale):
    modem = Modem(modulation)
    sent = np.random.default_rng(0).permutation(modem.points) * (scale * np.exp(1j * angle))
    labels, points = recognise(sent, modem)
    np.testing.assert_array_equal(points[labels], sent)
    assert recognise(modem.points * scale, modem)[0].tolist() == list(range(len(sent)))


@pytest.mark.parametrize("period", [13, 16, 31])
def test_a_repeated_preamble_shows_the_echoes(period):
    taps, rng = np.array([0.6, 0.7j, -0.4]), np.random.default_rng(period)
    known = np.resize(rng.choice(QPSK.points, period), 900)
    heard = np.convolve(known, taps)[:900] + 0.02 * rng.normal(size=1800).view(complex)
    equaliser = make("mlse").fit(heard, known)
    assert equaliser.score(*burst(taps, 500, 25, 0)) == 1


def test_feedback_allows_for_its_bursts_in_soft_outputs():
    (heard, known), (received, sent) = (
        burst([0.407, 0.815, 0.407], n, 11, n) for n in (9000, 9001)
    )
    llr = make("dfe").fit(heard, known).llr(received)
    signed = llr * (1.0 - 2.0 * QPSK.demodulate(sent))
    # A decoder gains nothing from scaling calibrated ratios.
    low, own, high = (np.logaddexp(0, -scale * signed).mean() for scale in (0.75, 1, 1.33))
    assert own < min(low, high)


def test_a_changed_file_is_refused(tmp_path):
    make("dfe").fit(*burst(MIXED, 200, 20, 0)).save(path := tmp_path / "saved")
    whole = path.read_bytes()
    renamed = [whole.replace(name, name.upper()) for name in (b"weights_", b"parameters")]
    for damaged in [whole[:-9], whole[:-64] + bytes(64), *renamed]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            load_equaliser(path)


def test_parameters_may_come_from_numpy():
    assert make("mlp").set_params(hidden=np.array([4, 4])).hidden.tolist() == [4, 4]
    assert len(make("dfe", feedback=np.True_).fit(*burst(MIXED, 200, 20, 0)).feedback_) == 2


def test_refusals_name_their_cause():
    heard, known = burst(MIXED, 200, 20, 0)
    for received, sent, cause in [
        (heard, QPSK.decide(known), "constellation points"),
        (heard, np.resize(Modem("16qam").points, 200), "constellation points"),
        (heard, known[:-1], "200 samples for 199"),
        (heard[:8], known[:8], "at least 32"),
        ([], [], "at least 32"),
        (np.append(heard[1:], np.nan), known, r"received\[199\]"),
        (heard.reshape(2, -1), known, "one-dimensional"),
        (0 * heard, known, "no signal"),
        (heard, np.full(200, known[0]), "repeats one symbol"),
        (heard, known[::-1], "not found"),
        (np.append(heard[:120] * 0, heard[:80]), known, "not found"),
        (np.resize(QPSK.points[:2], 200), np.resize(QPSK.points[:2], 200), "repeats too soon"),
        (heard, np.sign(known.real), "only 2 of the 4 points"),
    ]:
        with pytest.raises(ValueError, match=cause):
            make_equaliser("mmse").fit(received, sent)
    with pytest.raises(ValueError, match="200 samples against 1 symbols"):
        make_equaliser("mmse").fit(heard, known).score(heard, known[:1])
    with pytest.raises(ValueError, match="must be one of zf"):
        make_equaliser("knn")
    with pytest.raises(ValueError, match="no parameter 'centres'"):
        make_equaliser("lms", centres=3)
    with pytest.raises(ValueError, match="expansion must be"):
        make_equaliser("flann", expansion="fourier").fit(heard, known)
