import numpy as np
import pandas as pd
import pytest

import cosim
from studies.cli import main

AT = ("doubler", "--frequency-hz", "900e6")


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_settle_writes_times_waveforms_and_sensitivity(tmp_path):
    options = ("--input-dbm=-20,-10", "--load-ohm=1e4", "--param=c_out=1e-9", "--reach-v=0.5")
    assert run("settle", *AT, *options, "--out", tmp_path) == 0
    table, waves = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("settling", "waveforms"))
    assert list(table)[:4] == ["input_dbm", "output_v", "rise90_s", "settle_s"]
    for row in table.itertuples():
        wave = waves[waves["input_dbm"] == row.input_dbm]
        shares = np.interp([row.rise90_s, row.settle_s], wave["time_s"], wave["output_v"])
        assert shares / row.output_v == pytest.approx([0.9, 0.98], abs=2e-3)
    least_dbm = pd.read_csv(tmp_path / "sensitivity.csv")["input_dbm"].item()
    there = cosim.harvest("doubler", frequency_hz=900e6, input_dbm=least_dbm, load_ohm=1e4)
    assert there["output_v"].item() == pytest.approx(0.5, rel=3e-3)


def test_the_chain_starts_above_its_sensitivity_and_no_sooner_than_energy_allows(tmp_path):
    options = ("--input-dbm=-16,-10", "--converter=boost", "--store-f=1e-7")
    assert run("settle", *AT, *options, "--out", tmp_path) == 0
    table = pd.read_csv(tmp_path / "settling.csv")
    cold_dbm, battery_dbm = pd.read_csv(tmp_path / "sensitivity.csv")["input_dbm"]
    assert battery_dbm < -16 < cold_dbm < -10
    assert list(table["state"]) == ["never switches", "starts"]
    assert table["output_v"][0] < 1.2
    assert np.isnan(table["settle_s"][0])
    assert table["settle_s"][1] > 1e-7 * 4.9**2 / 2 / 1e-4
    assert "gate drivers" in (tmp_path / "report.html").read_text()


def test_the_chains_losses_add_up(tmp_path):
    assert run("losses", *AT, "--input-dbm=-30,-12", "--converter=boost", "--out", tmp_path) == 0
    table = pd.read_csv(tmp_path / "losses.csv")
    shares = table.loc[:, "reflected_w":"delivered_w"]
    assert list(shares.sum(axis=1)) == pytest.approx(list(table["input_w"]), rel=0.01)
    assert table["delivered_w"][0] == pytest.approx(-0.75e-6, rel=0.01)
    assert (shares.drop(columns="bias_w").iloc[1] > 0).all()


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("settle", "--load-ohm=0", "load_ohm must be positive"),
        ("settle", "--load-ohm=nan", "is not a finite number"),
        ("settle", "--load-ohm=1e4 --store-f=1e-6", "--store-f needs --converter"),
        ("settle", "--load-ohm=1e4 --reach-v=0", "reach_v must be"),
        ("settle", "--load-ohm=1e4 --input-dbm=99", "from -120 to 60"),
        ("settle", "--converter=boost --precharge-v=5", "precharge_v must be"),
        ("settle", "--converter=boost --store-f=-1", "store_f must be positive"),
        ("settle", "--converter=boost --store-f=1e-10", "store_f must be at least"),
        ("losses", "--converter=boost --load-ohm=1e4", "give no load_ohm"),
    ],
)
def test_bad_input_names_its_cause(command, options, cause, tmp_path, capsys):
    assert run(command, *AT, "--input-dbm=-12", *options.split(), "--out", tmp_path) == 2
    assert cause in capsys.readouterr().err


def test_python_asks_for_a_load_or_a_converter():
    with pytest.raises(ValueError, match="give load_ohm"):
        cosim.settle("doubler", frequency_hz=900e6, input_dbm=-12)
