"""Captures as radios make them give the link's error rate, or a refusal: never a failure's rate."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly
from scipy.stats import binom, norm

import link
from cosim.equalisation.recorded import equalise_recording
from cosim.errors import InputError
from cosim.links.scoring import score
from cosim.recordings import read_segments
from cosim.tracking.measurements import read_channel
from learning.equalisers.factory import make_equaliser
from studies.cli import main

COUNT, STEP, RATE_HZ, CUT = 12_000, 4, 4e6, 19_001
PULSE = link.RootRaisedCosine(samples_per_symbol=STEP)
KEYS = ["symbol_rate_hz=1e6", "pulse.model=rrc"]
EBN0 = 10**0.6
BITS = np.random.default_rng(0).integers(0, 2, 2 * COUNT)


def air(echo=0.0):
    symbols = np.convolve(link.Modem("qpsk").modulate(BITS), [1, 1j * echo])
    return np.pad(PULSE.shape(symbols), (300, 1100)).astype(complex)


def save(folder, wave, captures=({},), dc=0.0, rate_hz=RATE_HZ):
    noise = np.random.default_rng(1).normal(
        0, np.sqrt(rate_hz / RATE_HZ / EBN0 / 4), (wave.size, 2)
    )
    (1e-3 * (wave + noise @ [1, 1j] + dc)).astype("<c8").tofile(folder / "air.sigmf-data")
    about = {"core:datatype": "cf32_le", "core:sample_rate": rate_hz, "core:version": "1.0.0"}
    listed = [{"core:sample_start": 0, **capture} for capture in captures]
    (folder / "air.sigmf-meta").write_text(json.dumps({"global": about, "captures": listed}))
    np.savetxt(folder / "bits.csv", BITS, "%d", header="bit", comments="")
    return folder / "air.sigmf-meta", folder / "bits.csv"


def tuned(wave, per_symbol, phase=0.0):
    return wave * np.exp(2j * np.pi * (phase + per_symbol / STEP * np.arange(wave.size)))


def dropped(wave):
    return np.delete(tuned(wave, 0.01), slice(CUT, CUT + 1003))


def retuned(wave):
    return np.r_[wave[:CUT], tuned(wave[CUT:], -0.7, 0.3)]


AT_CUT = {"core:sample_start": CUT}
CAPTURES = {
    "DC": lambda w: {"wave": tuned(w, 0.02), "dc": 0.3 + 0.2j},
    "huge DC, on tune": lambda w: {"wave": w, "dc": 20j},
    "0.9 off": lambda w: {"wave": tuned(w, 0.9), "dc": 1},
    "1.25 off": lambda w: {"wave": tuned(w, -1.25)},
    "a stronger neighbour": lambda w: {"wave": tuned(w, 0.8) + 3 * tuned(w[::-1], -1.0)},
    "lost samples": lambda w: {
        "wave": dropped(w),
        "captures": [{"core:global_index": 50}, AT_CUT | {"core:global_index": CUT + 1053}],
    },
    "lost time": lambda w: {
        "wave": dropped(w),
        "captures": [
            {"core:datetime": "2026-01-01T00:00:00.000000Z"},
            AT_CUT | {"core:datetime": "2026-01-01T00:00:00.005001Z"},
        ],
    },
    "retune": lambda w: {
        "wave": retuned(w),
        "captures": [{"core:frequency": 9e8}, AT_CUT | {"core:frequency": 9.007e8}],
        "dc": 0.5,
    },
}


def assert_gaussian(bits, errors):
    fewest, most = binom.interval(1 - 1e-6, bits, norm.sf(np.sqrt(2 * EBN0)))
    assert fewest <= errors <= most


@pytest.mark.parametrize("name", CAPTURES)
def test_a_capture_scores_as_theory_says(tmp_path, name):
    found = score(*save(tmp_path, **(made := CAPTURES[name](air()))), overrides=KEYS)
    row = found.rates.iloc[0]
    assert_gaussian(row.bits, row.errors)
    # At most the lost symbols, and a pulse's length at the cut, go uncounted.
    assert 2 * (COUNT - 251 - 18) <= row.bits <= 2 * (COUNT - 250 * ("lost" in name))
    assert bool(found.warnings) == ("captures" in made)
    assert row.start_sample == pytest.approx(332, abs=0.2)


def test_a_wide_capture_is_tuned_before_it_is_resampled(tmp_path):
    wave = tuned(resample_poly(air(), 3, 1), 4.2 / 3)
    row = score(*save(tmp_path, wave, rate_hz=3 * RATE_HZ), overrides=KEYS).rates.iloc[0]
    assert_gaussian(row.bits, row.errors)
    assert row.offset_hz == pytest.approx(4.2e6, abs=2)


@pytest.mark.parametrize("name", ["huge DC, on tune", "0.9 off", "lost samples", "retune"])
def test_an_equaliser_does_as_well_as_on_the_clean_capture(tmp_path, name):
    clean, found = (
        equalise_recording(*save(tmp_path, **made), make_equaliser("mmse"), pulse=PULSE)
        for made in ({"wave": air(0.5)}, CAPTURES[name](air(0.5)))
    )
    assert found.rate.bits > 0.9 * clean.rate.bits
    assert found.rate.interval(0.999)[0] < clean.rate.interval(0.999)[1] < 0.02
    decided, sent = found.decided[:COUNT], link.Modem("qpsk").modulate(BITS)
    assert np.isnan(decided).sum() == pytest.approx(260 * ("lost" in name), abs=20)
    assert np.mean(np.abs(decided - sent) > 0.1) < 0.03


def wandering(wave):
    return wave * np.exp(0.4j * np.sin(np.linspace(0, 20, wave.size)))


def drifting(wave):
    return resample_poly(wave, 25_001, 25_000, window=("kaiser", 8))


@pytest.mark.parametrize("spoil", [dropped, retuned, wandering, drifting])
def test_a_lock_that_does_not_hold_is_no_error_rate(tmp_path, spoil):
    with pytest.raises(InputError, match="lock on the known symbols") as error:
        score(*save(tmp_path, spoil(air())), overrides=KEYS)
    if spoil is dropped:
        symbol = int(str(error.value).split("symbol ")[1].split(".")[0].replace(",", ""))
        assert symbol == pytest.approx((CUT - 332) / STEP, abs=150)


@pytest.mark.parametrize("track", [False, True])
def test_an_equaliser_that_loses_the_symbols_gives_no_error_rate(tmp_path, track):
    files = save(tmp_path, np.delete(air(0.5), slice(40_000, 40_203)))
    with pytest.raises(InputError, match="is lost near symbol"):
        equalise_recording(*files, make_equaliser("nlms", track=track), pulse=PULSE)


def test_a_burst_of_interference_counts_as_errors(tmp_path):
    wave = air()
    wave[9000:9800] += 5 * link.complex_normal(800, np.random.default_rng(3))
    assert score(*save(tmp_path, wave), overrides=KEYS).rates.errors[0] > 150


def test_lost_symbols_are_blank_among_the_decisions(tmp_path):
    files = map(str, save(tmp_path, **CAPTURES["lost samples"](air(0.5))))
    options = ["--equaliser", "mmse", "--samples-per-symbol", "4", "--out", str(tmp_path / "out")]
    with pytest.raises(SystemExit, match="0"):
        main(["equalise", *files, *options])
    decisions = pd.read_csv(tmp_path / "out/decisions.csv")
    assert 240 < decisions.label.isna().sum() == decisions.q.isna().sum() < 280


def test_segments_that_follow_on_are_one_and_a_channel_keeps_its_gaps(tmp_path):
    captures = [{}, {"core:sample_start": 2}, {"core:sample_start": 4, "core:global_index": 7}]
    path, _ = save(tmp_path, np.ones(6), captures)
    assert read_segments(path) == ((0, 4, 0), (4, 6, 3))
    assert np.isnan(read_channel(path).samples[0]).tolist() == [0] * 4 + [1] * 3 + [0] * 2
