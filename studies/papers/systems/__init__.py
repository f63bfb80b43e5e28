"""Published results of wireless-power systems, and what a real rectifier changes in each."""

import os
from pathlib import Path

import pandas as pd

import cosim
from cosim.harvesters.described import ScenarioHarvester
from cosim.wording import percent
from studies.frame.claims import add_ledger
from studies.frame.report import Report, Table
from studies.frame.run import Run
from studies.papers import boards
from studies.papers.systems import optima, published, ranges
from studies.papers.systems.plan import BOARD, BOARD_NAME, BUILT_IN, IDEAL, Plan

WRITES = "changes.csv network regions split tones"


def _harvesters(run: Run) -> dict[str, ScenarioHarvester]:
    doubler = cosim.harvester("doubler", converter=1, highest_dbm=20, **run.runner.keywords)
    found = {IDEAL: cosim.harvester(efficiency=doubler.peak()[1]), BUILT_IN: doubler}
    if folder := os.environ.get(boards.FOLDER_VARIABLE):
        path = Path(folder, f"{BOARD_NAME}.csv").expanduser()
        found[BOARD] = cosim.harvester(path, frequency_hz=boards.BOARDS[BOARD_NAME])
        run.read([path])
    return found


def run(run: Run, quick: bool, seed: int) -> None:
    """A quick run has fewer powers, and samples more roughly."""
    harvesters = _harvesters(run)
    board = (
        f"The measured board is {BOARD_NAME} of {boards.SOURCE}, at its best measured load. Under "
        "about -22 dBm it was measured only into 1 MΩ, so there it would give more than its table."
    )
    if BOARD not in harvesters:
        board = (
            f"There is no measured board: set {boards.FOLDER_VARIABLE}, as for the study boards."
        )
        run.warnings.append(board)
    run.report = report = Report(
        "Wireless-power systems on real rectifiers", "What changes: optima, ranges and rankings"
    )
    report.section(
        "The harvesters",
        "The built-in one is the Schottky doubler, into a fixed load, with no converter. "
        f"The ideal one has its peak efficiency, {percent(harvesters[BUILT_IN].peak()[1])}, at "
        f"every power, unless a section says otherwise. {board}",
    )
    plan = Plan(run, report, harvesters, quick, seed)
    studies = (optima.network, optima.receiver, optima.cooperation, optima.tones)
    rows = [row for study in (*studies, ranges.surface, ranges.factory) for row in study(plan)]
    changes = pd.DataFrame(rows)
    run.csv("changes.csv", changes)
    run.summary.append(table := Table(changes, "Each figure on each harvester, as in changes.csv"))
    report.sections.insert(1, ("What changes", [table]))
    report.section(
        "The published results",
        "Each is computed with its paper's ideal harvester. The paper column holds the value of "
        "its closed form, or for the factory its printed range.",
        add_ledger(run, published.claims()),
    )
