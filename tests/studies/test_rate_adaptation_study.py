import numpy as np
import pandas as pd
import pytest

import cosim
import link
from cosim.links.reading import read_link
from learning.rates.selector import RateSelector
from scripts import train_rate_selector
from studies.frame.run import Run
from studies.papers import rate_adaptation
from studies.papers.rate_adaptation import labels, modes
from studies.papers.rate_adaptation.harvested import harvested_throughput_bps_hz

LINEAR = cosim.Scenario.model_validate({"harvester": {"efficiency": 0.4}})
RUNNER = cosim.Runner(jobs=1)


def test_harvested_throughput_agrees_with_monte_carlo():
    snr_db, efficiency = np.array([-3.0, 5, 12]), np.array([0.5, 2, 2.7])
    harvester, relay = cosim.build_harvester(LINEAR, RUNNER), LINEAR.relay_link()
    (mean,) = harvested_throughput_bps_hz(relay, harvester, [-30], snr_db, efficiency)

    gains = np.abs(link.Rician(10).draw((2, 200_000), np.random.default_rng(0))).max(axis=0) ** 2
    sent_w = 0.3 * 0.4 * 1e-6 * gains.astype(float) / (0.7 * 0.5)
    blocks = 0.35 * np.interp(10 * np.log10(sent_w * 1e-7 / 1e-13), snr_db, efficiency, left=0)
    assert mean == pytest.approx(blocks.mean(), abs=5 * blocks.std() / np.sqrt(blocks.size))


def test_pilots_take_their_share_of_the_harvested_throughput():
    harvester, curve = cosim.build_harvester(LINEAR, RUNNER), np.array([[-3.0, 12], [0.5, 2.7]])
    whole, with_pilots = (
        harvested_throughput_bps_hz(
            LINEAR.with_overrides({"pilot_share": share}).relay_link(), harvester, [10], *curve
        )
        for share in (0, 0.25)
    )
    # At this power every block carries the highest efficiency, for 0.7 · 0.5 of its time.
    assert [*whole, *with_pilots] == pytest.approx([0.35 * 2.7, 0.35 * 0.75 * 2.7])


def test_labels_are_cached_and_training_shares_no_channel_with_a_study(monkeypatch):
    study = labels.rayleigh_channels(1, RUNNER, frames=1)
    training = labels.rayleigh_channels(1, RUNNER, frames=1, purpose=labels.TRAINING)
    assert not np.any(study.h == training.h)
    monkeypatch.delattr(labels, "label_channels")
    again = labels.rayleigh_channels(1, RUNNER, frames=1)
    assert np.array_equal(again.thresholds_db, study.thresholds_db)


def test_retraining_refuses_a_missing_folder_before_it_decodes(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("sys.argv", ["train", "--out", str(tmp_path / "missing" / "selector")])
    monkeypatch.delattr(train_rate_selector, "train_selector")
    with pytest.raises(SystemExit):
        train_rate_selector.main()
    assert "there is no folder" in capsys.readouterr().err


def test_no_strategy_beats_the_genie():
    selector, snr_db = RateSelector.pretrained(), np.array([-30.0, 0, 20])
    tried = modes.compare_modes(selector, snr_db, RUNNER, matrices=2, tx_antennas=2, frames=2)
    table = tried.pivot(index=["matrix", "snr_db"], columns="strategy", values="throughput_bps_hz")
    assert (table[modes.GENIE] >= table[modes.JOINT]).all()
    assert (table[modes.JOINT] >= table[modes.RATE_ONLY]).all()
    assert table[modes.JOINT].max() > table[modes.RATE_ONLY].max() == 0.9 * 3


def test_the_study_writes_consistent_tables(monkeypatch, tmp_path):
    plan = rate_adaptation.Plan(matrices=34, frames=1, epochs=3, mode_matrices=1)
    monkeypatch.setattr(rate_adaptation, "QUICK", plan)
    monkeypatch.setattr(cosim, "Scenario", lambda: LINEAR)
    monkeypatch.setattr(Run, "figure", lambda *_: None)
    rate_adaptation.run(run := Run(RUNNER), True, 0)

    def table(name):
        (tmp_path / name).write_bytes(run.files[name])
        return pd.read_csv(tmp_path / name)

    assert len(table("thresholds.csv")) == 34 * 9
    counts = table("confusion.csv").query("selector == 'learned'")
    right = counts["count"][counts.best_rate == counts.chosen_rate].sum()
    accuracy = table("margins.csv").set_index(["selector", "margin"]).accuracy
    assert right / (5 * 41) == pytest.approx(accuracy["learned", "none"])
    measured = table("claims.csv").set_index("claim").measured
    assert measured["Network, Δ = 0: accuracy"] / 100 == pytest.approx(
        accuracy["paper's network", "none"]
    )
    for name, axis in (("throughput.csv", "snr_db"), ("harvested.csv", "input_dbm")):
        curves = table(name).pivot(index=axis, columns="strategy", values="throughput_bps_hz")
        assert (curves.max(axis=1) <= curves["Genie"] + 1e-6).all()


def test_ber_runs_spatial_modulation():
    keys = {"spatial.tx_antennas": 4, "ebn0_db": [0, 10], "bits": 50_000}
    assert read_link(None, keys).channel.model == "rayleigh"
    rates = cosim.ber(None, keys, jobs=1)
    assert rates.bits.tolist() == [50_000] * 2
    assert rates.ber_low[0] > 5 * rates.ber_high[1] > 0


@pytest.mark.parametrize(
    ("keys", "fails_db", "passes_db"),
    [({"code": "1/2"}, 0.2, 1.2), ({"code.rate": 0.25, "spatial.tx_antennas": 2}, 0, 10)],
)
def test_ber_runs_coded_links(keys, fails_db, passes_db):
    rates = cosim.ber(None, keys | {"ebn0_db": [fails_db, passes_db], "bits": 100_000}, jobs=1)
    assert rates.ber[0] > 0.01
    assert rates.errors[1] == 0


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"spatial.tx_antennas": 3}, "tx_antennas"),
        ({"spatial.tx_antennas": 2, "channel": "awgn"}, "told apart"),
        ({"code.rate": "7/8"}, "one of 1/4"),
        ({"code.rate": "9/10", "code.frame_bits": 16200}, "one of 1/4"),
    ],
)
def test_bad_link_keys_name_their_cause(keys, cause):
    with pytest.raises(ValueError, match=cause):
        read_link(None, keys)
