import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from typer.testing import CliRunner

import cosim
from cosim.equalisation.recorded import equalise_recording
from cosim.recordings import recording_archive
from learning import make_equaliser
from learning.equalisers.factory import load_equaliser
from link.waveforms.modems import QPSK
from link.waveforms.pulses import RootRaisedCosine
from studies.papers.equalisers.input_power import BerCurve, SecondHop


def ber(**keys):
    return cosim.ber(None, {key.replace("__", "."): value for key, value in keys.items()}, jobs=2)


def test_without_echoes_the_informed_detector_follows_theory():
    row = ber(equaliser="informed", channel="awgn", ebn0_db=4, bits=200_001).iloc[0]
    expected = ndtr(-np.sqrt(2 * 10**0.4))
    assert row.bits == 200_001
    assert row.ber_awgn == pytest.approx(expected)
    assert row.ber == pytest.approx(expected, abs=5 * np.sqrt(expected / row.bits))


def test_a_null_ranks_linear_below_feedback_below_sequence_detection():
    linear, feedback, sequence = (
        ber(equaliser=name, channel="Proakis_B", ebn0_db=9, bits=200_000).iloc[0]
        for name in ("lms", "dfe", "mlse")
    )
    assert linear.ber_low > feedback.ber_high > feedback.ber_low > sequence.ber_high


def test_the_seed_draws_the_training_unless_the_equaliser_has_its_own():
    keys = {"equaliser": "mmse", "equaliser.training_symbols": 40, "ebn0_db": 9, "bits": 600_000}
    free, pinned = (
        [cosim.ber(None, keys | more, seed=seed, jobs=1).ber[0] for seed in range(4)]
        for more in ({}, {"equaliser.seed": 0})
    )
    # Counting leaves a deviation of about 1 %; so short a training block leaves far more.
    assert np.ptp(free) > 0.1 * np.mean(free)
    assert 0 < np.ptp(pinned) < 0.05 * np.mean(pinned)
    assert cosim.ber(None, keys, seed=3, jobs=2).ber[0] == free[3]


def test_an_equaliser_that_finds_no_signal_guesses():
    row = ber(equaliser="mmse", ebn0_db=-40, bits=40_000).iloc[0]
    assert row.ber == pytest.approx(0.5, abs=5 * 0.5 / 200)


def test_tracking_pays_on_fading_taps_and_jobs_change_nothing():
    keys = {"channel.response": "1, 0.3+0.2i", "channel.rician_k": 5, "equaliser": "rls"}
    keys |= {"channel.doppler_per_symbol": 3e-4, "equaliser.training_symbols": 200}
    keys |= {"ebn0_db": 14, "bits": 160_000}
    frozen = cosim.ber(None, keys, jobs=1)
    pd.testing.assert_frame_equal(frozen, cosim.ber(None, keys, jobs=2))
    assert cosim.ber(None, keys | {"equaliser.track": True}).ber[0] < frozen.ber[0] / 2


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"equaliser": "knn"}, "must be one of zf"),
        ({"equaliser": "lms", "equaliser__centres": 3}, "no parameter 'centres'"),
        ({"equaliser": "lms", "channel": "rayleigh"}, "rician_k makes"),
        ({"channel__response": "1, x"}, "must be numbers"),
        ({"channel__response": "0, 0"}, "not all zero"),
        ({"equaliser": "informed", "channel__rician_k": 1}, "no one trellis"),
    ],
)
def test_bad_keys_are_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        ber(**keys)


def record(folder, *, lead, offset, pulse=None, dc=0):
    rng = np.random.default_rng(0)
    sent = rng.choice(QPSK.points, 3000)
    signal = np.convolve(sent, [0.4, 0.8j, -0.45])[:3000]
    signal = np.append(np.zeros(lead), pulse.shape(signal) if pulse else signal)
    signal = signal + 0.03 * rng.normal(size=2 * len(signal)).view(complex)
    signal *= 1e-3 * np.exp(2j * np.pi * offset * np.arange(len(signal)))
    for name, samples in [("heard", signal + dc), ("known", sent[:2000])]:
        (folder / f"{name}.sigmf").write_bytes(recording_archive(name, samples))
    return folder / "heard.sigmf", folder / "known.sigmf", sent


@pytest.mark.parametrize(
    ("lead", "offset", "pulse"), [(0, 0, None), (4321, 0.01, None), (777, 1e-3, RootRaisedCosine())]
)
def test_a_recording_is_decided_beyond_its_known_symbols(tmp_path, lead, offset, pulse):
    heard, known, sent = record(tmp_path, lead=lead, offset=offset, pulse=pulse)
    result = equalise_recording(heard, known, make_equaliser("dfe"), pulse=pulse)
    assert (result.rate.bits, result.rate.errors) == (2000, 0)
    assert result.offset_per_symbol == pytest.approx(offset * (4 if pulse else 1), rel=1e-3)
    np.testing.assert_array_equal(result.decided[5:2990], sent[5:2990])


@pytest.mark.parametrize("pulse", [None, RootRaisedCosine()])
def test_the_receivers_dc_is_removed_beside_a_carrier_offset(tmp_path, pulse):
    heard, known, sent = record(tmp_path, lead=50, offset=1e-3, pulse=pulse, dc=6e-4)
    result = equalise_recording(heard, known, make_equaliser("dfe"), pulse=pulse)
    np.testing.assert_array_equal(result.decided[9:2980], sent[9:2980])


def test_symbols_that_are_not_in_the_recording_are_refused(tmp_path):
    heard, known, sent = record(tmp_path, lead=0, offset=0)
    known.write_bytes(recording_archive("known", sent[::-1]))
    with pytest.raises(ValueError, match="not found"):
        equalise_recording(heard, known, make_equaliser("dfe"))


def test_the_command_writes_decisions_and_a_model_that_loads(tmp_path):
    import typer

    from studies.commands.equalise import equalise

    heard, known, sent = record(tmp_path, lead=100, offset=0)
    (app := typer.Typer()).command()(equalise)
    arguments = [heard, known, "--equaliser", "mlse", "--out", out := tmp_path / "out"]
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    assert pd.read_csv(out / "decisions.csv").label[5:2990].tolist() == list(
        QPSK.decide(sent)[5:2990]
    )
    assert load_equaliser(out / "equaliser.safetensors").name == "mlse"


def test_a_curve_continues_a_waterfall_exactly_and_holds_a_floor():
    snr = 10 ** (np.arange(-20, 16) / 10)
    measured = ndtr(-np.sqrt(10 ** (np.array([0, 6]) / 10)))
    np.testing.assert_allclose(BerCurve([0, 6, 12], [*measured, 0])(snr), ndtr(-np.sqrt(snr)))
    assert BerCurve([0, 6], measured)(np.array(1e6)) == pytest.approx(measured[1])


def test_the_required_input_gives_the_target_in_a_simulation_of_both_hops():
    keys = {"harvester.model": "linear", "harvester.efficiency": 0.5, "relay.antennas": 1}
    keys |= {"relay.rician_k": 0, "far.rician_k": 0, "far.antennas": 2}
    scenario = cosim.Scenario().with_overrides(keys)
    curve = BerCurve([0, 10, 20], [ndtr(-1), ndtr(-np.sqrt(10)), 0])
    hop = SecondHop(scenario.relay_link(), cosim.build_harvester(scenario, cosim.Runner()), curve)
    input_w = 1e-3 * 10 ** (hop.required_input_dbm(0.01) / 10)
    first, *second = np.random.default_rng(0).exponential(size=(3, 500_000))
    transmit_w = 0.3 * 0.5 * input_w * first / (0.7 * 0.5)
    rates = ndtr(-np.sqrt(transmit_w * np.max(second, axis=0) * 1e-7 / 1e-13))
    assert rates.mean() == pytest.approx(0.01, abs=5 * rates.std() / np.sqrt(rates.size))
    floor = SecondHop(hop.link, hop.harvester, BerCurve([0, 10], [0.2, 0.05]))
    assert np.isnan(floor.required_input_dbm(0.01))
