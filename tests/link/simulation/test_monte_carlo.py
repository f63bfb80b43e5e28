import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

import link


def flat(ebn0_db, **settings):
    return link.FlatLink(modem=link.Modem("qpsk"), ebn0_db=ebn0_db, **settings)


@given(st.integers(1, 8), st.integers(1, 350))
def test_exactly_the_first_bits_are_counted(width, bits):
    sent, decided = np.random.default_rng(bits).integers(2**width, size=(2, 5, 70), dtype=np.uint8)
    wrong = "".join(f"{x:0{width}b}" for x in (sent ^ decided).ravel())[:bits]
    counts = link.count_errors(sent, decided, width, bits, width)
    assert (counts.errors.sum(), counts.bits.sum()) == (wrong.count("1"), bits)


@pytest.mark.parametrize("errors", [0, 3, 1000])
def test_independent_bits_get_the_exact_binomial_interval(errors):
    rate = link.ErrorRate.of(link.Counts(np.array([errors]), np.array([1000]), 1))
    assert rate.interval() == pytest.approx(binomtest(errors, 1000).proportion_ci())


@pytest.mark.parametrize("blocks", [10, 300, 3000])
def test_intervals_hold_when_errors_come_in_bursts(blocks):
    rng, runs = np.random.default_rng(0), 300
    truth = flat(15, fading=link.RAYLEIGH).theory()["all"]
    gains = rng.exponential(size=(runs, blocks))
    misses = 0
    for errors in rng.binomial(2000, link.awgn_ber(link.Modem("bpsk"), 10**1.5 * gains)):
        low, high = link.ErrorRate.of(link.Counts(errors, np.full(blocks, 2000), 2000)).interval()
        misses += not low <= truth <= high
    assert misses <= binom.isf(1e-3, runs, 0.05)


def test_it_stops_on_confidence_with_the_same_result_on_threads():
    faded = flat(35, fading=link.RAYLEIGH)
    rate = link.simulate(faded, np.random.default_rng(1), precision=0.05)["all"]
    with ThreadPoolExecutor(3) as pool:
        assert (
            link.simulate(faded, np.random.default_rng(1), precision=0.05, map=pool.map)["all"]
            == rate
        )
    assert rate.interval() == pytest.approx([rate.ber] * 2, rel=0.05)
    assert rate.errors < 3 * (1.96 / 0.05) ** 2


def test_a_clean_link_runs_to_the_budget_in_flat_memory():
    link.simulate(flat(30), np.random.default_rng(2), bits=1)
    tracemalloc.start()
    rate = link.simulate(flat(30), np.random.default_rng(2), max_bits=10**8 + 1)["all"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rate.bits, rate.errors) == (10**8 + 1, 0)
    assert rate.interval()[0] == 0 < rate.interval()[1] < 1e-7
    assert peak < 5e6
