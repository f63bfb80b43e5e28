"""Fitting a board's deck to noisy readings."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cosim

_BOARD = {"l_match": 40e-9, "c_in": 3e-12, "c_pad": 0.5e-12, "q": 60.0, "loss_db": 0.7}
_NOISE = 0.01


def fit_board(with_peer: bool) -> Iterator[dict]:
    """The default nine parameters on 1,305 rows with 1 % of noise."""
    grid: dict = {"frequency_hz": "850e6:950e6:12.5e6", "load_ohm": "1e3,3e3,1e4,3e4,1e6"}
    table = cosim.harvest(
        "board", input_dbm="-25:3:1", parameters=_BOARD, match_hz=900e6, engine="hb", **grid
    )
    table["pce"] *= 1 + _NOISE * np.random.default_rng(0).standard_normal(len(table))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "measured.csv")
        table[[*grid, "input_dbm", "pce"]].to_csv(path, index=False)
        started = time.perf_counter()
        found = cosim.fit("board", path, jobs=1, cache=False)
        seconds = time.perf_counter() - started
    yield {"rate": 1 / seconds, "unit": "fits/s", "held_out_rms_points": found.held_out_rms_points}


WORKLOADS = {"fit": fit_board}
