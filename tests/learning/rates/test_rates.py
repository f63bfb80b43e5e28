import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import learning
import link
from learning.rates import paper
from learning.rates.dataset import RATES, SNR_GRID_DB, LabelledChannels, label_channels
from learning.rates.selector import candidate_modes
from link.spatial.modem import SpatialModem
from link.spatial.thresholds import meets_target

SELECTOR = learning.RateSelector.pretrained()
MODEM = SpatialModem()


def rayleigh(count, rx=2, tx=2, seed=0):
    return link.complex_normal((count, rx, tx), np.random.default_rng(seed))


def made_up(count, noise_db, seed):
    """Labels with a known rule behind them: the shipped one, a decibel off, plus noise."""
    h = rayleigh(count, seed=seed)
    noise = noise_db * np.random.default_rng(seed).standard_normal((count, 9))
    return LabelledChannels(h, MODEM, SELECTOR.thresholds_db(np.sqrt(2) * h) + 3 + noise)


def test_the_shipped_selector_predicts_decoded_thresholds():
    decoded = label_channels(rayleigh(4, seed=99), MODEM, np.random.default_rng(0))
    errors_db = SELECTOR.with_outage(None).thresholds_db(decoded.h) - decoded.thresholds_db
    # 98 % accuracy allows nine thresholds in 20.5 dB to be out by this much, on average.
    assert np.abs(errors_db).mean() < 0.02 * 20.5 / 9


def test_labels_do_not_depend_on_the_pool():
    with ThreadPoolExecutor(2) as pool:
        one, two = (
            label_channels(rayleigh(2), MODEM, np.random.default_rng(0), frames=1, map=own)
            for own in (map, pool.map)
        )
    assert np.array_equal(one.thresholds_db, two.thresholds_db)


def test_scores_follow_their_definitions():
    channels = LabelledChannels(rayleigh(1), MODEM, np.arange(9.0)[None])
    best = channels.best_rates()
    assert best[0, [9, 10, 12, 26, 40]].tolist() == [0, 1 / 4, 1 / 3, 9 / 10, 9 / 10]
    assert channels.score(0.5) == pytest.approx(
        {
            "accuracy": 2 / 41,
            "mean_accuracy": 1 / 8,
            "outage": 16 / 41,
            "underselection": 23 / 41,
            "throughput": 25 * 0.5 / best.sum(),
        }
    )
    assert channels.score(0.0)["outage"] == 0


def test_a_calibrated_margin_keeps_the_named_outage_on_new_channels():
    training, calibration, test = made_up(30, 0.1, 1), made_up(100, 0.1, 2), made_up(200, 0.1, 3)
    assert [len(part) for part in test.split()] == [140, 30, 30]
    selector = learning.RateSelector.fit([training], [calibration])
    for outage in (0.01, 0.002):
        rates = selector.with_outage(outage).select(test.h[:, None], SNR_GRID_DB)
        assert outage / 10 < test.score(rates)["outage"] <= outage


@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([1, 2, 4]))
def test_rates_rise_with_snr_and_switch_at_the_thresholds(seed, rx, tx):
    h, snr_db = rayleigh(1, rx, tx, seed), np.arange(-15, 30, 0.7)
    rates = SELECTOR.select(h, snr_db)
    assert np.all(np.diff(rates) >= 0)
    above_db = snr_db[:, None] - SELECTOR.thresholds_db(h)
    clear = np.abs(above_db).min(axis=1) > 0.01
    assert np.array_equal(rates[clear], RATES[np.sum(above_db > 0, axis=1)][clear])


def test_edge_cases():
    assert SELECTOR.select(np.empty((0, 2, 2)), np.empty(0)).shape == (0,)
    assert SELECTOR.select(rayleigh(1), [5]).shape == (1,)
    assert SELECTOR.select(rayleigh(2), [-np.inf, np.inf]).tolist() == [0, 0.9]
    # Equal columns lose the antenna's bit, and so cannot carry two thirds of three bits.
    assert SELECTOR.select([np.zeros((2, 2)), np.ones((2, 2))], 40).tolist() == [0, 0.6]
    assert SELECTOR.select_mode(np.empty((0, 2, 4)), []).active.shape == (0, 4)
    assert not SELECTOR.select_mode(np.zeros((1, 2, 3)), [np.inf]).active.any()


def test_the_chosen_mode_decodes_and_no_other_carries_more():
    h, snr_db, rng = rayleigh(3, 2, 3), np.array([-3, 8, 20]), np.random.default_rng(0)
    bold = SELECTOR.with_outage(None)
    each = [
        bold.select(h[..., active], snr_db, modem.modem.name) * modem.bits_per_use
        for active, modem in candidate_modes(3)
    ]
    assert bold.select_mode(h, snr_db).efficiency_bps_hz == pytest.approx(np.max(each, axis=0))
    modes = SELECTOR.select_mode(h, snr_db)
    for matrix, own_db, rate, name, active, _ in zip(h, snr_db, *modes, strict=True):
        code, modem = link.Dvbs2Code(rate), SpatialModem(name, active.sum())
        assert meets_target(matrix[:, active], own_db, code, modem, rng, frames=5)


def test_modulations_may_be_an_array():
    mode = SELECTOR.select_mode([np.eye(2)], [30], np.array(["qpsk", "8psk"]))
    assert mode.modulation.tolist() == ["8psk"]


def test_saving_keeps_the_choices(tmp_path):
    SELECTOR.with_outage(1e-3).save(tmp_path / "own.safetensors")
    loaded = learning.RateSelector.load(tmp_path / "own.safetensors")
    assert loaded.margin_db() > SELECTOR.margin_db() > 0
    h = rayleigh(3)
    assert np.array_equal(loaded.thresholds_db(h), SELECTOR.pretrained(1e-3).thresholds_db(h))


def test_the_selector_needs_no_torch():
    script = (
        "import sys, learning; learning.RateSelector.pretrained(); exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: SELECTOR.select(rayleigh(3), [0, 1]), "an SNR for each"),
        (lambda: SELECTOR.select(rayleigh(1, 2, 3), [0]), "1, 2, 4 or 8"),
        (lambda: SELECTOR.select(rayleigh(1), [np.nan]), "NaN"),
        (lambda: SELECTOR.select(np.full((1, 2, 2), np.inf), [0]), "finite"),
        (lambda: SELECTOR.select(rayleigh(1), np.array([5 + 1j])), "real"),
        (lambda: SELECTOR.select([1, 2], [0]), "shape"),
        (lambda: SELECTOR.with_outage(0), "outage"),
        (lambda: SELECTOR.with_outage(2), "outage"),
        (lambda: SELECTOR.select_mode(rayleigh(1, 2, 9), [0]), "up to 8"),
        (lambda: SELECTOR.fit([made_up(2, 0, 0)], []), "training needs"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_the_papers_features():
    features = paper.paper_features([[2, 0.5j], [0, np.sqrt(0.75)]], 10)
    assert features == pytest.approx([10, 40, np.pi / 3, np.pi / 2])


def test_the_jacobian_agrees_with_differences():
    rng = np.random.default_rng(0)
    weights, direction = 0.3 * rng.standard_normal((2, 586))
    inputs = rng.standard_normal((7, 4))
    above, below = (paper.forward(weights + h * direction, inputs)[-1][:, 0] for h in (1e-6, -1e-6))
    assert paper.jacobian(weights, inputs) @ direction == pytest.approx((above - below) / 2e-6)


def test_the_papers_network_learns_and_its_margin_trades_rate_for_outage():
    training, validation, test = made_up(100, 0, 4).split()
    network = paper.PaperSelector(epochs=50).fit(training, validation)
    bold, careful = (
        test.score(network.select(test.h[:, None], SNR_GRID_DB, margin)) for margin in (0, 0.05)
    )
    assert bold["accuracy"] > 2 * max(test.score(rate)["accuracy"] for rate in RATES)
    assert careful["outage"] < bold["outage"]
    assert careful["underselection"] > bold["underselection"]
