"""The GRNN on measured path loss, beside plainer models, holding out flights or later times.

The LTE logs are from "Empirical 3D Channel Modeling for Cellular-Connected UAVs"
(doi:10.5281/zenodo.17677745), and the 60 GHz ones from Polese et al., ACM mmNets 2020.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cosim.errors import InputError
from cosim.tables import Column, read_table
from learning.placement.grnn import GRNN
from studies.frame.report import Block, Table
from studies.frame.run import Run

FOLDER_VARIABLE = "COSIM_UAV_DIR"
LTE, MILLIMETRE = "lte_air_to_ground.csv", "uav_to_uav_60ghz_best_beam.csv"
_COLUMNS = {
    LTE: "altitude_m path_loss_db ground_distance_m latitude_deg longitude_deg cell_id "
    "time_of_day_s",
    MILLIMETRE: "altitude_m path_loss_db distance_m",
}
_FOLDS, _EARLIER_SHARE = 3, 0.7
Mask = NDArray[np.bool_]


def _read(path: Path) -> pd.DataFrame:
    names = _COLUMNS[path.name].split()
    columns = [Column(name, name.replace("_", ""), {"": 1}) for name in names]
    return read_table(path, columns, needs=[[name] for name in names]).values


def _inputs(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The features of the learners, and those of the log-distance law."""
    if "cell_id" not in rows:
        law = np.log10(rows[["distance_m"]].to_numpy())
        return np.column_stack([law, rows.altitude_m]), law
    distance = np.log10(np.hypot(rows.ground_distance_m, rows.altitude_m))
    law = np.column_stack([distance, rows.altitude_m, pd.get_dummies(rows.cell_id, dtype=float)])
    return np.column_stack([law, rows.latitude_deg, rows.longitude_deg]), law


def _splits(rows: pd.DataFrame) -> Iterator[tuple[str, Mask, np.ndarray]]:
    """A name, the rows to test on, and the groups for tuning. Each altitude is one flight."""
    flights = np.unique(rows.altitude_m, return_inverse=True)[1]
    for fold in range(_FOLDS):
        yield "by flight", flights % _FOLDS == fold, flights
    if "time_of_day_s" in rows:
        elapsed = rows.groupby("altitude_m").time_of_day_s.rank(pct=True).to_numpy()
        yield "by time", elapsed > _EARLIER_SHARE, np.ceil(10 * elapsed)


def _errors(task: tuple[pd.DataFrame, Mask, np.ndarray]) -> pd.DataFrame:
    """Each model's error in decibels on the rows held out."""
    rows, test, groups = task
    (features, law), loss, train = _inputs(rows), rows.path_loss_db.to_numpy(), ~test
    neighbours = GridSearchCV(
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        {
            "kneighborsregressor__n_neighbors": [
                k for k in (1, 3, 9, 27, 81) if k <= train.sum() / 3
            ]
        },
        scoring="neg_mean_squared_error",
        cv=GroupKFold(min(3, len(np.unique(groups[train])))),
    )
    boosting = HistGradientBoostingRegressor(
        min_samples_leaf=min(20, train.sum() // 9), random_state=0
    )
    learners = {
        "grnn": GRNN().fit(features[train], loss[train], groups=groups[train]),
        "nearest_neighbours": neighbours.fit(features[train], loss[train], groups=groups[train]),
        "boosted_trees": boosting.fit(features[train], loss[train]),
    }
    predicted = {name: model.predict(features[test]) for name, model in learners.items()}
    predicted["log_distance"] = LinearRegression().fit(law[train], loss[train]).predict(law[test])
    return pd.DataFrame(predicted).assign(mean=loss[train].mean()).sub(loss[test], axis=0)


def read_flights(run: Run) -> dict[str, pd.DataFrame]:
    """The logs by file name; none if the environment names no folder."""
    if not (folder := os.environ.get(FOLDER_VARIABLE)):
        return {}
    paths = [Path(folder, name).expanduser() for name in _COLUMNS]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise InputError(f"{FOLDER_VARIABLE} is {folder}, which lacks {', '.join(missing)}")
    run.read(paths)
    return {path.name: _read(path) for path in paths}


def measured(run: Run, logs: dict[str, pd.DataFrame], quick: bool) -> list[Block]:
    if not logs:
        return [
            f"Left out. Set {FOLDER_VARIABLE} to a folder that holds {LTE} and {MILLIMETRE}: "
            "`python -m pydoc studies.papers.placement` gives their sources and columns."
        ]
    keys, tasks = [], []
    for name, rows in logs.items():
        kept = rows.iloc[:: 1 + len(rows) // 2000] if quick else rows
        for split, test, groups in _splits(kept):
            keys.append((name, split))
            tasks.append((kept, test, groups))
    errors = pd.concat(run.runner.map(_errors, tasks, "Measured flights"), keys=range(len(keys)))
    labels = pd.DataFrame(keys, columns=["data", "split"]).iloc[errors.index.get_level_values(0)]
    squares = (errors**2).set_index(pd.MultiIndex.from_frame(labels))
    rms_db = squares.groupby(["data", "split"], sort=False).mean().pow(0.5).add_suffix("_rms_db")
    run.csv("flights.csv", rms_db.reset_index())
    return [
        f"Path loss in decibels. By flight, each of {_FOLDS} folds holds out every third altitude. "
        f"By time, the last {1 - _EARLIER_SHARE:.0%} of every flight is held out. Bandwidths and "
        "neighbours are tuned on the rest, split in the same way.",
        Table(
            rms_db.reset_index(), "Root mean square errors", dict.fromkeys(rms_db.columns, ".2f")
        ),
    ]
