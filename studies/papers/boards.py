"""Four measured harvesters, through to outage and against a fitted circuit.

The measurements are those of J. Van Mulders and G. Callebaut (DRAMCO, KU Leuven).
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import cosim
import netlists
from cosim.errors import InputError
from cosim.plot.axes import shared_legend
from link.units import dbm_to_w
from studies.circuits.fit_report import ERROR_FORMATS
from studies.frame.claims import add_ledger, incomparable
from studies.frame.figures import drawn, new_figure
from studies.frame.report import Report, Table
from studies.frame.run import Run

FOLDER_VARIABLE = "COSIM_BOARDS_DIR"
SOURCE = (
    "the data set AMBIENT-6G/dataset-harvesters on GitHub, by J. Van Mulders and G. Callebaut "
    "(DRAMCO, KU Leuven)"
)
BOARDS = {
    "sms7630_915mhz": 912.5e6,
    "sms7630_2450mhz": 2450e6,
    "nxp_ic_875mhz": 875e6,
    "nxp_ic_2500mhz": 2500e6,
}
"""Each set's file name, and the measured frequency nearest to the board's tuning."""
_CLAIMED_PERCENT, _CLAIMED_AT_W = 93.0, float(dbm_to_w(-12))
WRITES = "models.csv fit_errors.csv outage" + "".join(
    f" {name}.cir {name}_parameters.csv {name}_fit" for name in BOARDS
)
_STYLES = {"table": ("C0", "-"), "linear": ("C1", "--"), "logistic": ("C2", "-.")}


def why_skipped() -> str | None:
    if os.environ.get(FOLDER_VARIABLE):
        return None
    names = ", ".join(f"{name}.csv" for name in BOARDS)
    return (
        f"set {FOLDER_VARIABLE} to a folder that holds {names}. They are not part of this "
        f"package: they come from {SOURCE}, and docs/fitting.md gives their columns"
    )


def _files() -> dict[str, Path]:
    if cause := why_skipped():
        raise InputError(cause)
    folder = os.environ[FOLDER_VARIABLE]
    paths = {name: Path(folder, f"{name}.csv").expanduser() for name in BOARDS}
    if missing := [path.name for path in paths.values() if not path.is_file()]:
        raise InputError(f"{FOLDER_VARIABLE} is {folder}, which lacks {', '.join(missing)}")
    return paths


def _outage(run: Run, paths: dict[str, Path], seed: int) -> dict[str, float]:
    """Each board as a table in the default scenario. Returns its PCE at -12 dBm."""
    needs, curves, pce = [], [], {}
    figure, panels = new_figure(2, 2, row_height_in=2.4, sharey=True)
    for axes, (name, path) in zip(panels, paths.items(), strict=True):
        changes = {"harvester.table": path, "frequency_hz": BOARDS[name]}
        scenario = cosim.Scenario().with_overrides(changes | {"sweep.input_dbm": "-28:0:0.25"})
        analysis = cosim.analyse_sweep(scenario, blocks=0, seed=seed, cache=run.runner.cache)
        run.warnings += [f"{name}: {warning}" for warning in analysis.warnings]
        needs.append(analysis.required.assign(board=name))
        curves.append(analysis.comparison.assign(board=name))
        pce[name] = float(analysis.harvester.model.dc_power_w(_CLAIMED_AT_W)) / _CLAIMED_AT_W
        for model, rows in analysis.comparison.groupby("model", sort=False):
            colour, dashes = _STYLES[str(model)]
            outage = np.maximum(rows.outage_far, 1e-300)
            axes.semilogy(rows.input_dbm, outage, dashes, color=colour, label=str(model).title())
        axes.set(title=name, xlabel="Mean input power (dBm)", ylim=(1e-5, 1.5))
    for axes in panels[::2]:
        axes.set_ylabel("Far user's outage")
    shared_legend(figure, panels)

    keys = ["board", "user", "target_outage"]
    required = pd.concat(needs).set_index(keys)
    gaps = required.loc[required.model == "table", ["input_dbm", "below_curve_probability"]]
    for model in ("linear", "logistic"):
        gaps[f"{model}_error_db"] = required.error_db[required.model == model]
    gaps = gaps.reset_index()
    run.csv("models.csv", gaps)
    run.csv("outage.csv", pd.concat(curves).set_index("board").reset_index())
    formats = {"input_dbm": ".2f", "linear_error_db": "+.2f", "logistic_error_db": "+.2f"}
    table = Table(gaps.drop(columns="below_curve_probability"), formats=formats)
    assert run.report is not None
    run.report.section(
        "How far the simple models are off",
        "Each set is a harvester table in the default scenario, with the best measured load at "
        "each power and no converter. The linear model has the table's peak efficiency; the "
        "logistic one is fitted over the powers that decide outage. A negative error promises "
        "too much.",
        table,
        run.figure("outage", figure, "The measured tables beside their simple models."),
    )
    run.summary.append(table)
    return pce


def _fits(run: Run, paths: dict[str, Path], seed: int) -> None:
    errors, pictures, runner = [], [], run.runner
    run.versions["ngspice"] = netlists.ngspice_version()
    for name, path in paths.items():
        found = cosim.fit(
            "board", path, seed=seed, jobs=runner.jobs, cache=runner.cache, progress=runner.progress
        )
        run.warnings += [f"{name}: {warning}" for warning in found.warnings]
        run.files[f"{name}.cir"] = found.deck_text.encode()
        run.csv(f"{name}_parameters.csv", found.parameters)
        errors.append(found.errors.assign(board=name).set_index("board").reset_index())
        caption = f"{name}, holding out {found.held_out}."
        pictures.append(run.figure(f"{name}_fit", drawn(cosim.plot.fit, found), caption))
    table = Table(pd.concat(errors), "Simulated less measured, in points of PCE", ERROR_FORMATS)
    run.csv("fit_errors.csv", table.frame)
    assert run.report is not None
    run.report.section("The circuit `board` fitted to the SMS7630 sets", table, *pictures)
    run.summary.append(table)


def run(run: Run, quick: bool, seed: int) -> None:
    """A quick run leaves out the fits."""
    paths = _files()
    run.read(paths.values())
    run.report = Report("Measured harvesters", f"Measurements: {SOURCE}")
    pce = _outage(run, paths, seed)
    if not quick:
        _fits(run, {name: path for name, path in paths.items() if "sms7630" in name}, seed)
    claims = [
        incomparable(
            f"The TG Dickson harvester's PCE at -12 dBm, beside {name}",
            why="Another circuit, measured at its best load: it shows what built hardware gives.",
            unit="%",
            paper=_CLAIMED_PERCENT,
            measured=100 * value,
        )
        for name, value in pce.items()
    ]
    run.report.section("Beside the paper's harvester", add_ledger(run, claims))
