import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import studies
from cosim.placement.analysis import AXES
from cosim.runner import Runner
from cosim.systems.relay.planes import survey_planes
from link.network.embedded import EmbeddedNetwork
from link.network.model import Wifi
from studies.cli import main
from studies.frame.run import Run
from studies.papers.placement import claims, flights, missions
from studies.papers.placement.plan import SIDE_M

EXAMPLE = Path(studies.__file__).parent / "scenarios/positions.csv"


def place(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["place", *map(str, arguments), "--jobs", "1"])
    return stop.value.code


def test_without_any_extra_it_writes_the_network_models_throughput(tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['niapy', 'av', 'skimage', 'ns3', 'dask']));"
        "sys.modules.update(sklearn=None, torch=None);"  # They are slow to import.
        "from studies.cli import main; main(sys.argv[1:])"
    )
    arguments = ["place", EXAMPLE, "--set", "load_bps=2e5", "--out", tmp_path]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    table = pd.read_csv(tmp_path / "placement.csv")
    assert list(table)[:4] == [*AXES, "throughput_bps"] and len(table) == 1
    found = EmbeddedNetwork(Wifi(load_bps=2e5)).evaluate(pd.read_csv(EXAMPLE)[AXES], table[AXES])
    assert table.throughput_bps[0] == pytest.approx(found.throughput_bps.sum())
    assert pd.read_csv(tmp_path / "links.csv").loss.to_numpy() == pytest.approx(found.loss[0])
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["method"] == "grnn-bat"

    saved = ["--model", tmp_path / "grnn.safetensors", "--method", "grnn-bat"]
    assert place(*arguments[1:4], *saved, "--out", tmp_path / "again") == 0
    assert pd.read_csv(tmp_path / "again/placement.csv").equals(table)


def test_tracks_give_a_row_for_each_time(tmp_path):
    rows = [f"{t},{name},{x + 5 * t},0" for t in (0, 1, 3) for name, x in [("=a", 0), ("<b>", 600)]]
    (tmp_path / "tracks.csv").write_text("\n".join(["time_s,uav,x_m,y_m", *rows]))
    assert (
        place(tmp_path / "tracks.csv", "--start-m=-300,0", "--speed-m-s", 10, "--out", tmp_path)
        == 0
    )
    assert pd.read_csv(tmp_path / "placement.csv").x_m.tolist() == pytest.approx(
        [-300, -290, -270], abs=0.5
    )
    assert pd.read_csv(tmp_path / "comparison.csv").method.tolist() == [
        "grnn-bat",
        "centroid",
        "fixed",
    ]
    assert "'=a" in (tmp_path / "links.csv").read_text()
    assert "<b>" not in (tmp_path / "report.html").read_text()


def test_a_scenario_places_the_harvesting_relay_by_the_nodes_names(tmp_path, monkeypatch):
    def coarse(placement, runner, cells):
        return survey_planes(placement, runner, 5)

    monkeypatch.setattr("studies.relay.placement.survey_planes", coarse)
    (tmp_path / "nodes.csv").write_text("name,x_m,y_m\nfar,900,0\nnear,700,50\nsource,0,0\n")
    hop = 'distance_m = 100\nenvironment = "suburban"\n'
    (tmp_path / "s.toml").write_text(
        'bandwidth_hz = 2e5\n[harvester]\nmodel = "linear"\nefficiency = 0.5\n[source]\n'
        f"power_dbm = 40\n[relay]\nheight_m = 50\n{hop}[far]\n{hop}[near]\n{hop}"
    )
    scenario = ["--scenario", tmp_path / "s.toml", "--height-m", 30]
    assert place(tmp_path / "nodes.csv", *scenario, "--out", tmp_path) == 0
    row = pd.read_csv(tmp_path / "placement.csv").iloc[0]
    assert row.z_m == 30 and row.x_m < 200
    assert row.throughput_bps == pytest.approx(2e5 * 0.35 * (2 - row.outage_far - row.outage_near))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method best", "method must be one of"),
        ("--backend ns2", "backend must be one of"),
        ("--backend ns3 --method exhaustive", "limit of 1,000"),
        ("--set power=3", "no setting 'power'"),
        ("--set load_bps=fast", "plain number"),
        ("--set attempts=2.5", "whole number"),
        ("--start-m 1", "x,y or x,y,z"),
        ("--speed-m-s 0", "speed_m_s"),
        ("--model a --measurements b", "use one"),
        ("--scenario s.toml", "three rows"),
        ("--scenario s.toml --video", "--scenario takes"),
    ],
)
def test_bad_options_name_their_cause(tmp_path, capsys, arguments, message):
    assert place(EXAMPLE, *arguments.split(), "--out", tmp_path / "out") == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_the_claims_follow_from_the_missions():
    means = pd.DataFrame(
        {
            "method": ["grnn-bat", "centroid", "roaming"],
            "throughput_bps": [4.7, 4, 2],
            "delay_s": [1, 1, 2],
        }
    ).assign(mobility=missions.PAPER_MOBILITY, side_m=SIDE_M)
    each = pd.concat([means.assign(mission=0), means.assign(mission=1)], ignore_index=True)
    each.loc[[0, 3], "throughput_bps"] = 4.6, 4.8
    gain, *_, ratio = claims.network_claims(missions.Missions(means, each, {}))
    # Student's t for one degree of freedom is 12.71, and the gain's standard error is 5 points.
    expected = pytest.approx([135, 135 - 63.5, 135 + 63.5], abs=0.1)
    assert [gain.measured, gain.measured_low, gain.measured_high] == expected
    assert ratio.measured == 2
    assert {gain.verdict, ratio.verdict} == {"not comparable"}  # The scene is ours.
    assert [claim.verdict for claim in claims.video_claims(None)] == ["not comparable"] * 6


def test_no_flight_is_tested_on_after_it_was_trained_on():
    rows = pd.DataFrame({"altitude_m": np.repeat(np.arange(6), 10), "time_of_day_s": np.arange(60)})
    *folds, (_, later, _) = flights._splits(rows)
    assert np.all(sum(test for _, test, _ in folds) == 1)
    assert not any(set(rows.altitude_m[test]) & set(rows.altitude_m[~test]) for _, test, _ in folds)
    assert later.tolist() == ([False] * 7 + [True] * 3) * 6


def test_on_measured_flights_the_grnn_beats_the_mean(outside_data, monkeypatch):
    monkeypatch.setenv(flights.FOLDER_VARIABLE, str(outside_data / "uav"))
    run = Run(Runner(1))
    logs = flights.read_flights(run)
    errors = flights.measured(run, logs | {flights.LTE: logs[flights.LTE][::12]}, True)[1].frame
    assert len(errors) == 3 and (errors.grnn_rms_db < errors.mean_rms_db).all()
