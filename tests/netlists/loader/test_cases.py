"""Every row of `cases/as-written`, `pdks` and `boards`, through the command line."""

import csv
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import cosim
from studies.cli import main

CASES = Path(__file__).parents[2] / "cases"
ROWS = [
    pytest.param(folder, row, id=f"{row['deck']} {row['options']}".strip())
    for folder in ("as-written", "pdks", "boards")
    for row in csv.DictReader((CASES / folder / "cases.csv").read_text().splitlines())
]


def beside_its_models(folder, deck, request, tmp_path):
    """The folder in which `deck` finds the PDK that it names."""
    if folder != "pdks":
        return CASES / folder
    (place := tmp_path / "cases" / "pdks").mkdir(parents=True)
    shutil.copy(CASES / folder / deck, place)
    if "sky130" in deck:
        (place / "sky130_fd_pr").symlink_to(request.getfixturevalue("sky130"))
    else:
        (tmp_path / "data").symlink_to(request.getfixturevalue("outside_data"))
    return place


def run(*words):
    with pytest.raises(SystemExit) as end:
        main([str(word) for word in words])
    return end.value.code


@pytest.mark.parametrize(("folder", "row"), ROWS)
def test_a_deck_gives_its_answer_or_names_the_cause(
    folder, row, request, tmp_path, monkeypatch, capsys, blank_figures
):
    monkeypatch.chdir(beside_its_models(folder, row["deck"], request, tmp_path))
    status = run(
        *("harvest", row["deck"], "--frequency-hz", row["frequency_hz"], "--jobs", 1),
        *(f"--input-dbm={row['input_dbm']}", "--load-ohm", row["load_ohm"]),
        *(*row["options"].split(), "--out", out := tmp_path / "out"),
    )
    if status == 0 and row["pce"]:
        expected = pytest.approx(float(row["pce"]), rel=float(row["tolerance"]), abs=1e-6)
        assert pd.read_csv(out / "harvest.csv")["pce"].item() == expected
        return
    said = capsys.readouterr().err
    if status == 0:
        said = " ".join(json.loads((out / "run.json").read_text())["warnings"])
    assert status in (0, 2) and row["or_names"], said
    assert re.search(row["or_names"], said.replace(row["deck"], ""), re.I), said


@pytest.mark.parametrize(
    ("folder", "deck", "pce"),
    [
        ("pdks", "ihp_schottky.cir", 0.31300),
        ("pdks", "sky130_models.cir", 0.22051),
        ("as-written", "differential.cir", None),
    ],
)
def test_harmonic_balance_takes_a_deck_to_outage(folder, deck, pce, request, tmp_path):
    path = beside_its_models(folder, deck, request, tmp_path) / deck
    keys = {"harvester.circuit": path, "sweep.input_dbm": "-30,-20,-10,-5"}
    if pce:
        point = {"frequency_hz": 900e6, "input_dbm": -10, "load_ohm": 2e4}
        found = cosim.harvest(path, engine="hb", jobs=1, **point)["pce"].item()
        assert found == pytest.approx(pce, rel=0.005)
    if "ihp" not in deck:
        options = [word for key, value in keys.items() for word in ("--set", f"{key}={value}")]
        assert run("sweep", *options, "--jobs", 1, "--out", tmp_path / "out") == 0
        outage = pd.read_csv(tmp_path / "out" / "outage.csv")["outage_far"]
        assert outage.is_monotonic_decreasing and outage.iloc[-1] < 0.5 < outage.iloc[0]
