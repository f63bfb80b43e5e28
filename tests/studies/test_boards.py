import pandas as pd
import pytest

from studies.cli import main
from studies.papers.boards import BOARDS, FOLDER_VARIABLE


def study(out):
    with pytest.raises(SystemExit) as stop:
        main(["study", "boards", "--quick", "--out", str(out)])
    return stop.value.code


def test_without_the_data_it_says_where_they_come_from(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    assert study(tmp_path) == 2 and "AMBIENT-6G/dataset-harvesters" in capsys.readouterr().err
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    assert study(tmp_path) == 2 and "lacks sms7630_915mhz.csv" in capsys.readouterr().err


def test_the_linear_model_is_off_by_the_ratio_of_the_efficiencies(tmp_path, monkeypatch):
    # Half of the peak efficiency over all powers that matter costs 3.01 dB.
    for name in BOARDS:
        (tmp_path / f"{name}.csv").write_text("input_dbm,pce\n-70,0.2\n20,0.2\n25,0.4\n")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    assert study(tmp_path / "out") == 0
    gaps = pd.read_csv(tmp_path / "out/models.csv")
    assert gaps.board.unique().tolist() == list(BOARDS)
    assert gaps.linear_error_db.to_numpy() == pytest.approx(-3.0103, abs=0.002)
