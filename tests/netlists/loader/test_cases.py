"""Every row of `cases/as-written` and `cases/pdks`, through the command line."""

import csv
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from studies.cli import main

CASES = Path(__file__).parents[2] / "cases"
ROWS = [
    pytest.param(folder, row, id=f"{row['deck']} {row['options']}".strip())
    for folder in ("as-written", "pdks")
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
    folder, row, request, tmp_path, monkeypatch, capsys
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
