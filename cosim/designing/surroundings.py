"""A design at other powers and frequencies than it was made for."""

import contextlib
import math
from dataclasses import replace

import numpy as np
import pandas as pd

from cosim.circuits.engine import Engine
from cosim.designing.design import Design
from cosim.errors import INFEASIBLE_ERRORS, INPUT_ERRORS
from link.units import dbm_to_w, w_to_dbm
from netlists.steady.bench import Bench

_MOST_CARRIERS = 6


def _curve(engine: Engine, benches: list[Bench], along: str) -> pd.DataFrame:
    solve, (pce, stress) = engine.solver(), np.full((2, len(benches)), np.nan)
    for i, bench in enumerate(benches):
        with contextlib.suppress(*INFEASIBLE_ERRORS):  # A gap in a picture costs no design.
            point = solve(bench)
            pce[i], stress[i] = point.output_w / bench.input_w, point.stress
    where = {"frequency_hz": [bench.frequency_hz for bench in benches]}
    where["input_dbm"] = w_to_dbm([bench.input_w for bench in benches]).tolist()
    return pd.DataFrame({"along": along, **where, "pce": pce, "stress": stress})


def surroundings(design: Design, engine: Engine) -> pd.DataFrame:
    """`pce` and `stress` at each `frequency_hz` and `input_dbm`, with no second solver's check.

    `along` names the one of the two that a row's curve sweeps. An unsolved point is NaN.
    """
    bench, rows, engine = design.bench, design.conditions, engine.for_trials(design.bench)
    carriers_hz, curves = rows.frequency_hz.unique(), []
    powers_w = dbm_to_w(np.linspace(rows.input_dbm.min() - 18, rows.input_dbm.max() + 8, 27))
    for hz in carriers_hz[:: math.ceil(len(carriers_hz) / _MOST_CARRIERS)].tolist():
        benches = [replace(bench, frequency_hz=hz, input_w=w) for w in powers_w.tolist()]
        curves.append(_curve(engine, benches, "input_dbm"))
    about_hz = np.outer(carriers_hz[[0, -1]], np.linspace(0.85, 1.15, 31))
    between_hz = np.geomspace(
        about_hz[0, -1], about_hz[1, 0], 40 * (about_hz[0, -1] < about_hz[1, 0])
    )
    benches = []
    for hz in np.union1d(about_hz, between_hz).tolist():
        with contextlib.suppress(*INPUT_ERRORS):  # A measured file may not reach so far.
            benches.append(replace(bench, frequency_hz=hz))
    return pd.concat([*curves, _curve(engine, benches, "frequency_hz")], ignore_index=True)
