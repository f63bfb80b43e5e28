"""An optimum's objective, by name and in numbers, and its designs at other powers."""

import numpy as np
import pandas as pd

from cosim.optimising.goals import user_weights
from cosim.optimising.keys import MODEL, PARAMETER
from cosim.optimising.optimum import Optimum
from cosim.outages.model import OutageModel
from cosim.sweeping.curves import scenario_table
from link.units import dbm_to_w, to_db

_SPAN_DB = np.linspace(-8, 8, 65)


def short(name: str) -> str:
    """A key as users may type it."""
    return name.removeprefix(PARAMETER).removeprefix(MODEL)


def model_of(optimum: Optimum) -> OutageModel:
    return optimum.pair[0][0].outage_model()


def measure_name(optimum: Optimum) -> str:
    """What the objective is, as it stands in a sentence."""
    model, objective = model_of(optimum), optimum.objective
    if objective in model.users:
        return f"outage of {model.label(objective)}"
    if objective == "outage":
        return ["outage", "worse user's outage", "worst user's outage"][
            min(len(model.users), 3) - 1
        ]
    return "mean outage" if objective == "mean" else "throughput"


def measure(optimum: Optimum, frame: pd.DataFrame) -> pd.Series:
    """The objective's value in each row of a table of outages."""
    model = model_of(optimum)
    if optimum.objective in model.users:
        return frame[model.column(optimum.objective)]
    if optimum.objective == "throughput":
        return frame.throughput_bps_hz
    if optimum.objective == "mean":
        weights = user_weights(model)
        return frame[[*map(model.column, model.users)]] @ (weights / weights.sum())
    return frame[model.columns].max(axis=1)


def labels(optimum: Optimum) -> tuple[str, str]:
    """What the optimum and its baseline are called."""
    return "Optimum", "Designed for peak PCE" if optimum.is_joint else "As given"


def held_designs(optimum: Optimum) -> pd.DataFrame:
    """The reference row's two designs at other powers, with their harvesters' efficiency."""
    frames = []
    for label, (scenario, harvester) in zip(labels(optimum), optimum.pair, strict=True):
        powers_dbm = np.clip(scenario.sweep.input_dbm[0] + _SPAN_DB, -200, 100)
        swept = scenario.with_overrides({"sweep.input_dbm": powers_dbm})
        frame = scenario_table(swept, harvester).assign(design=label)
        frame["rectifier_dbm"] = powers_dbm + to_db(scenario.outage_model().feed_gain)
        rectifier_w = dbm_to_w(frame.rectifier_dbm)
        frames.append(frame.assign(pce=harvester(rectifier_w) / rectifier_w))
    return pd.concat(frames, ignore_index=True)
