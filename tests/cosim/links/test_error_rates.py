import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm

import cosim
import studies
from cosim.links.error_rates import analyse_ber
from cosim.links.reading import read_link
from cosim.runner import Runner

EXAMPLES = Path(studies.__file__).parent / "scenarios" / "links"
SURE = "stop.confidence=0.999999"


def ber(words, link=None, **options):
    return cosim.ber(link, words.split(), **{"jobs": 1, **options})


def awgn(ebn0_db):
    return norm.sf(np.sqrt(2 * 10 ** (ebn0_db / 10)))


def rayleigh(ebn0_db):
    return (1 - (1 + 10 ** (-ebn0_db / 10)) ** -0.5) / 2


def two_branches(ebn0_db):
    return rayleigh(ebn0_db) ** 2 * (3 - 2 * rayleigh(ebn0_db))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("modulation=BPSK", awgn(5)),
        ("pulse.rolloff=0.5", awgn(5)),
        ("channel=Rayleigh", rayleigh(5)),
        ("channel.nakagami_m=1", rayleigh(5)),
        ("channel=rayleigh channel.doppler_per_symbol=0.05", rayleigh(5)),
        ("channel=rayleigh rx_antennas=2", two_branches(5)),
        ("channel=rayleigh detector=alamouti", two_branches(5 - 10 * np.log10(2))),
        ("channel=rayleigh detector=zf tx_antennas=2 rx_antennas=3", two_branches(5)),
        ("channel=awgn estimator=perfect fft_size=75 prefix=7", awgn(5)),
        ("channel=ETU estimator=perfect", rayleigh(5)),
        ("channel.delays_s=0,1e-6 channel.powers_db=0,-3 estimator=perfect", rayleigh(5)),
    ],
)
def test_links_follow_the_textbook(words, expected):
    row = ber(f"{words} ebn0_db=5 bits=6e5 {SURE}").iloc[0]
    assert row.bits == 600_000
    assert row.ber_low < expected < row.ber_high < 2 * expected
    assert row.ber_theory == pytest.approx(expected, rel=1e-6)


def test_a_line_of_sight_profile_has_rician_theory():
    row = ber(f"channel=tdl-d estimator=perfect ebn0_db=4 bits=2e6 {SURE}").iloc[0]
    assert awgn(4) < row.ber_low < row.ber_theory < row.ber_high < rayleigh(4)


def test_it_stops_on_confidence_and_bounds_what_it_never_saw():
    seen, rough, clean = ber("ebn0_db=6,11,30 stop.max_bits=2e7").itertuples()
    assert (seen.stopped, rough.stopped, clean.stopped) == ("precision", "max_bits", "max_bits")
    assert 0.9 * seen.ber <= seen.ber_low < seen.ber_high <= 1.1 * seen.ber
    assert seen.errors < 4 * (1.96 / 0.1) ** 2  # Rounds at most triple the count that is needed.
    assert (clean.errors, clean.ber, clean.ber_low) == (0, 0, 0)
    # No error in n symbols is as likely as the interval's tail at this rate.
    assert binom.pmf(0, clean.bits // 2, clean.ber_high) == pytest.approx(0.025)


@pytest.mark.parametrize("words", ["channel=rayleigh", "channel=epa stop.precision=0.3"])
def test_results_depend_on_the_seed_alone(words):
    one = ber(f"{words} ebn0_db=3,9", seed=4)
    pd.testing.assert_frame_equal(one, ber(f"{words} ebn0_db=3,9", seed=4, jobs=3, cache=False))
    assert ber(f"{words} ebn0_db=9", seed=4).errors[0] == one.errors[1]
    assert ber(f"{words} ebn0_db=9", seed=5).errors[0] != one.errors[1]


def test_memory_does_not_grow_with_the_bits():
    def peak(bits):
        tracemalloc.start()
        ber(f"modulation=256qam ebn0_db=10 bits={bits}")
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(6e8) < 1.2 * peak(2e7)


def test_noma_comes_with_its_baseline():
    rows = ber(f"ebn0_db=10 bits=3e5 {SURE}", EXAMPLES / "noma.toml").set_index("user")
    assert list(rows.index) == ["far", "near", "far-orthogonal", "near-orthogonal"]
    assert ((rows.ber_low < rows.ber_theory) & (rows.ber_theory < rows.ber_high)).all()
    alone = ber("modulation=16qam channel=rayleigh ebn0_db=10 bits=1")
    assert rows.ber_theory["far-orthogonal"] == pytest.approx(alone.ber_theory[0])


def test_the_relay_sends_on_what_it_harvests():
    words = "harvester.efficiency=0.5 relay.antennas=1 relay.rician_k=1e4 far.antennas=1"
    words += f" far.rician_k=0 input_dbm=-10 bits=5e5 {SURE}"
    far = ber(words, EXAMPLES / "relay.toml").iloc[0]
    # An unfaded first hop leaves one Rayleigh hop, with the near user's QPSK on top of the far's.
    snr_db = 10 * np.log10(0.3 * 0.5e-4 / (0.7 * 0.5) / 1e7 / 1e-13)
    levels = np.sqrt(0.4) + np.array([-1, 1]) * np.sqrt(0.1)
    assert far.ber_low < rayleigh(snr_db + 20 * np.log10(levels)).mean() < far.ber_high
    assert far.ebn0_db == pytest.approx(90 - 10 * np.log10(4))


def test_the_overhead_of_prefix_and_pilots_is_given():
    row = ber("channel=epa ebn0_db=0 bits=1").iloc[0]
    assert row.ebn0_with_overhead_db == pytest.approx(10 * np.log10(286 / 256 * 10 / 8))


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("channel=etu prefix=2", "outlast the prefix"),
        ("channel=epa channel.doppler_hz=2000", "Doppler spreads"),
        ("modulation=16qam far_power_share=0.8", "overlap"),
    ],
)
def test_what_a_model_leaves_out_is_said(words, warning):
    keys = read_link(None, [*words.split(), "bits=1", "ebn0_db=20"])
    assert warning in analyse_ber(keys, Runner(1)).warnings[0]


@pytest.mark.parametrize("name", ["flat", "amplifier", "ofdm", "noma"])
def test_the_examples_run_and_survive_overrides(name):
    keys = read_link(EXAMPLES / f"{name}.toml")
    assert keys.with_overrides({}) == keys
    assert (cosim.ber(keys, {"stop.bits": 999, "sweep.ebn0_db": 0}).errors > 0).all()


def test_a_failure_or_ctrl_c_does_not_wait_for_the_jobs_in_hand(monkeypatch):
    begun, release, ended = threading.Event(), threading.Event(), threading.Event()

    def job(link, seed, bits):
        if bits.start == 0:
            begun.wait(20)
            raise RuntimeError("stopped")
        begun.set()
        release.wait(20)
        ended.set()

    monkeypatch.setattr("link.simulation.monte_carlo._run_job", job)
    with pytest.raises(RuntimeError, match="stopped"):
        cosim.ber(None, ["ebn0_db=0"], jobs=2)
    assert begun.is_set() and not ended.is_set()
    release.set()
