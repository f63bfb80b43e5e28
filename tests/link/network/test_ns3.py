import sys

import numpy as np
import pandas as pd
import pytest

from link.network import ns3
from link.network.embedded import EmbeddedNetwork
from link.network.ns3 import Ns3Network
from tests.link.network.ns3_cases import CASES, ORIGIN, RESULTS, ring, simulate

STORED = dict(list(pd.read_csv(RESULTS).groupby("case")))


def assert_agrees_with_the_embedded_model(name, theirs):
    wifi, uavs = CASES[name]
    ours = EmbeddedNetwork(wifi).evaluate(uavs, ORIGIN)
    error = ours.throughput_bps.sum() / theirs.throughput_bps.sum() - 1
    print(f"{name}: {error:+.1%} at a loss of {theirs.loss.mean():.0%}")
    assert ours.rssi_dbm[0] == pytest.approx(theirs.rssi_dbm.to_numpy(), abs=0.05)
    assert 0.5 < np.nanmedian(ours.delay_s[0] / theirs.delay_s) < 2
    assert abs(error) <= 0.1


@pytest.mark.parametrize("name", CASES)
def test_the_embedded_model_is_within_ten_percent_of_ns3(name):
    assert_agrees_with_the_embedded_model(name, STORED[name])


@pytest.mark.skipif(not ns3.ns3_installed(), reason="the ns3 extra is not installed")
def test_ns3_gives_the_stored_results_whatever_ran_before():
    """Between them these change every setting that any case does."""
    first = next(iter(CASES))
    names = [first, "Rayleigh, 36 Mbit/s", "short queue, one attempt", "hidden ring", first]
    tables = simulate(names)
    assert "ns" not in sys.modules and "cppyy" not in sys.modules
    assert tables[0].equals(tables[-1])
    for name, table in zip(names, tables, strict=True):
        assert_agrees_with_the_embedded_model(name, table)
        # Another machine's rounding may give other draws. The losses then vary as a binomial's.
        packets = 3 * CASES[name][0].packets_per_s * len(table)
        assert table.loss.mean() == pytest.approx(
            STORED[name].loss.mean(), abs=4 * np.sqrt(2 * 0.25 / packets)
        )


@pytest.fixture
def program(tmp_path, monkeypatch):
    """A file that runs in the place of ns-3's program."""
    monkeypatch.setattr(ns3, "ns3_installed", lambda: True)
    monkeypatch.setattr(ns3, "PROGRAM", tmp_path / "program.py")
    return ns3.PROGRAM


def test_a_run_ends_at_its_time_limit(program):
    program.write_text("import time; time.sleep(600)")
    with pytest.raises(RuntimeError, match=r"did not finish in 0\.2 s"):
        Ns3Network(time_limit_s=0.2).evaluate(ring(1, 50), ORIGIN)


@pytest.mark.parametrize(
    "source", ["raise OSError('the cause')", r"raise SystemExit('NS_ASSERT the cause\n#0\n#1')"]
)
def test_a_failure_gives_its_cause_in_one_line(program, source):
    program.write_text(source)
    with pytest.raises(RuntimeError, match=r"^ns-3 failed .*the cause$"):
        Ns3Network().evaluate(ring(1, 50), ORIGIN)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(ns3, "ns3_installed", lambda: False)
    with pytest.raises(RuntimeError, match=r"pip install .*\[ns3\]"):
        Ns3Network().evaluate(ring(1, 50), ORIGIN)


def test_too_many_positions_are_refused_at_once():
    with pytest.raises(ValueError, match="positions"):
        Ns3Network().evaluate(ring(1, 50), np.zeros((10_001, 3)))
