import hashlib
import json
import subprocess
import sys

import pandas as pd
import pytest

import cosim
from studies.cli import main

LINEAR = ("--set", "harvester.efficiency=0.5", "--blocks", "1000")


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_a_table_goes_through_to_a_report_and_its_name_stays_text(tmp_path, capsys):
    name = r"<i>$\frac$ [bold] & co.csv".replace("\\", "^_")
    (tmp_path / name).write_text("input_dbm,pce\n-40,0\n-30,0.05\n-12,0.5\n0,0.02\n6,0\n")
    (tmp_path / "s.toml").write_text(f"[harvester]\ntable = '{name}'")
    out = tmp_path / "out"
    assert run("sweep", tmp_path / "s.toml", "--out", out, "--format", "svg", "--blocks", 999) == 0

    expected = cosim.sweep(cosim.Scenario.from_file(tmp_path / "s.toml"))
    pd.testing.assert_frame_equal(pd.read_csv(out / "outage.csv"), expected)
    assert name in capsys.readouterr().out
    html = (out / "report.html").read_text()
    assert "<i>" not in html and "&lt;i&gt;" in html
    for phrase in ("far user needs", "output falls", "is optimistic", "knee_w =", "is lossless"):
        assert phrase in html
    record = json.loads((out / "run.json").read_text())
    digest = hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()
    assert record["inputs"][1] == {"path": str(tmp_path / name), "sha256": digest}
    assert {*record["outputs"], "run.json"} == {path.name for path in out.iterdir()}
    again = cosim.Scenario().with_overrides({"harvester.table": out / "harvester.csv"})
    pd.testing.assert_frame_equal(cosim.sweep(again), expected)


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [
        ("threshold_db=9", "always in outage"),
        ("far.path_loss_db=160", "search higher"),
        ("sweep.input_dbm=-15", "No outage floor"),
    ],
)
def test_unusual_sweeps_still_report(tmp_path, capsys, setting, phrase):
    assert run("sweep", *LINEAR, "--set", setting, "--out", tmp_path) == 0
    assert phrase in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.toml"], "absent.toml does not exist"),
        (["--set", "relay.antenas=2"], "Did you mean relay.antennas?"),
        (["--set", "harvester.table=absent.csv"], "absent.csv does not exist"),
        ([*LINEAR, "--targets", "10"], "such as 0.01"),
        (["--out", __file__], "is not a folder"),
    ],
)
def test_bad_input_exits_with_2_in_one_line(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert run("sweep", *arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("error", "status"), [(RuntimeError("no"), 1), (KeyboardInterrupt(), 130)])
def test_a_run_that_stops_midway_writes_nothing(tmp_path, monkeypatch, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr("studies.frame.run.Run.plot", fail)
    assert run("sweep", *LINEAR, "--out", tmp_path) == status
    assert not list(tmp_path.iterdir())


def test_doctor_runs_ngspice_and_says_how_to_get_it(capsys, monkeypatch):
    assert run("doctor") == 0
    assert "solved a test circuit" in capsys.readouterr().out
    monkeypatch.setenv("NGSPICE_LIBRARY_PATH", "/absent/libngspice.so")
    done = subprocess.run(
        [sys.executable, "-m", "studies", "doctor"], capture_output=True, text=True
    )
    assert done.returncode == 1 and "apt-get install" in done.stdout


def test_help_loads_no_heavy_library():
    code = "import sys, studies.cli as c; c._build_app(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("values", ["60,70", "60:74:2"])
def test_another_key_gives_lines_or_a_map(tmp_path, capsys, values):
    axis = ("--set", f"sweep.far.path_loss_db={values}")
    assert run("sweep", *LINEAR, *axis, "--out", tmp_path) == 0
    assert "at far.path_loss_db = 60 and input_dbm = -8" in capsys.readouterr().out
    assert len(pd.read_csv(tmp_path / "outage.csv")) == 41 * len(cosim.parse_list(values))
    assert {"outage.png", "throughput.png"} <= {path.name for path in tmp_path.iterdir()}


def test_compare_tabulates_gaps_and_records_its_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, pce in [("a.csv", 0.5), ("b c.CSV", 0.05)]:
        (tmp_path / name).write_text(f"input_dbm,pce\n-80,{pce}\n30,{pce}\n")
    assert run("sweep", "--compare", "a.csv, b c.CSV", "--blocks", 0, "--out", "out") == 0
    assert "b c.CSV needs +10.00 to +10.00 dB against a.csv" in capsys.readouterr().out
    assert len(json.loads((tmp_path / "out" / "run.json").read_text())["inputs"]) == 2
