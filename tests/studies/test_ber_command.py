import json

import pandas as pd
import pytest

import cosim
from studies.cli import main


def run(words, *more):
    with pytest.raises(SystemExit) as stop:
        main(["ber", *words.split(), *map(str, more)])
    return stop.value.code


def test_a_sweep_is_reported_and_its_recording_scored(tmp_path, capsys):
    words = "--modulation 16-QAM --channel rayleigh --ebn0-db=-2,70 --bits 1e4 --seed 3 --record 20"
    assert run(words, "--out", tmp_path) == 0
    rates = pd.read_csv(tmp_path / "ber.csv")
    assert list(rates)[:6] == ["ebn0_db", "bits", "errors", "ber", "ber_low", "ber_high"]
    keys = {"modulation": "16qam", "channel": "rayleigh", "ebn0_db": [-2, 70], "bits": 10_000}
    pd.testing.assert_frame_equal(rates, cosim.ber(None, keys, seed=3))
    assert "upper limit" in capsys.readouterr().out
    assert "Eb is the mean energy" in (tmp_path / "report.html").read_text()

    # Scoring into the folder that holds the recordings must not cost any of them.
    recordings = set(tmp_path.glob("*.sigmf"))
    assert run("--score", tmp_path / "received.sigmf", "--out", tmp_path) == 0
    assert set(tmp_path.glob("*.sigmf")) == recordings and len(recordings) == 4
    assert len(json.loads((tmp_path / "run.json").read_text())["inputs"]) == 4
    row = pd.read_csv(tmp_path / "ber.csv").iloc[0]
    assert row.ebn0_db == 20 and 0 < row.ber < 0.01


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--channel rain", "channel.model must be"),
        ("--bits 1.5", "stop.bits must be"),
        ("--ebn0-db 0:10", "first:last:step"),
        ("--symbols s.csv", "goes with --score"),
        ("--set access=both --record 3", "cannot be recorded"),
        ("missing.toml", "does not exist"),
    ],
)
def test_bad_input_exits_with_its_cause(tmp_path, capsys, words, cause):
    assert run(words, "--out", tmp_path / "out") == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()
