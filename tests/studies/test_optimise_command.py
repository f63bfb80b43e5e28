import json

import pandas as pd
import pytest

import cosim
from studies.cli import main
from studies.frame.figures import drawn


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_the_scenario_file_and_its_options_give_back_every_row(tmp_path, capsys):
    table = tmp_path / 'a "µ" <b>.csv'
    table.write_text("input_dbm,pce\n-40,0\n-30,0.05\n-12,0.5\n0,0.02\n")
    (tmp_path / "s.toml").write_text(f"[harvester]\ntable = '{table.name}'", encoding="utf-8")
    out, vary = tmp_path / "out", ["relay.harvest_fraction", "relay.antennas=1:3"]
    options = ["--vary", vary[0], "--vary", vary[1], "--set", "sweep.input_dbm=-22,-18"]
    assert run("optimise", tmp_path / "s.toml", *options, "--out", out) == 0

    optimum = pd.read_csv(out / "optimum.csv")
    assert list(optimum)[:5] == [
        "input_dbm",
        vary[0],
        "relay.antennas",
        "outage_far",
        "outage_near",
    ]
    lines = (out / "optimum.toml").read_text("utf-8").splitlines()
    rows = [line.split(" --set ")[1:] for line in lines if line.startswith("# --set")]
    swept = [cosim.sweep(cosim.Scenario.from_file(out / "optimum.toml", row)) for row in rows]
    again = pd.concat(swept, ignore_index=True)
    pd.testing.assert_frame_equal(optimum[again.columns], again, rtol=1e-12)
    assert "That is worth" in capsys.readouterr().out
    assert "<b>" not in (out / "report.html").read_text("utf-8")
    record = json.loads((out / "run.json").read_text("utf-8"))
    assert record["settings"]["vary"]["relay.antennas"] == [1, 2, 3]
    assert str(table) in [entry["path"] for entry in record["inputs"]]


def test_a_time_share_at_a_fixed_threshold_is_bad_input(tmp_path, capsys):
    options = ["--vary", "relay.harvest_fraction", "--set", "threshold_db=0"]
    assert run("optimise", *options, "--out", tmp_path / "out") == 2
    assert "rate_bps_hz" in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_value_that_is_the_same_at_every_power_is_drawn_flat():
    keys = {"harvester.efficiency": 0.5, "sweep.input_dbm": [-24, -20, -16]}
    optimum = cosim.optimise(cosim.Scenario().with_overrides(keys), "relay.harvest_fraction")
    low, high = drawn(cosim.plot.optimum, optimum).axes[2].get_ylim()
    assert low < 0.43 and high > 0.45
