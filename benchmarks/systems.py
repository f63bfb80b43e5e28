"""A user's system through the whole analysis, a sensor's sweep, and a hall's coverage map."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cosim
import studies
from studies.scenarios.two_hops import system

_EXAMPLES = Path(studies.__file__).parent / "scenarios"
_LINEAR = {"harvester.efficiency": 0.5}


def own_system(with_peer: bool) -> Iterator[dict]:
    """Outage at 21 powers, three powers needed, the floor, both simple models and the check."""
    scenario = cosim.Scenario(system=system, sweep={"input_dbm": "-24:16:2"})

    def harvest(rf_w: np.ndarray) -> np.ndarray:
        return np.clip(0.6 * (rf_w - 4e-6), 0, 2e-4)

    cosim.outage(system, harvest, 0, cache=False)
    started = time.process_time()
    found = cosim.analyse_sweep(scenario, harvester=harvest, jobs=1, cache=False)
    rate = 1 / (time.process_time() - started)
    yield {"rate": rate, "unit": "analyses/s", "needed_dbm": found.required.input_dbm[2]}


def sensor(with_peer: bool) -> Iterator[dict]:
    scenario = cosim.Scenario.from_file(_EXAMPLES / "sensor.toml", _LINEAR)
    cosim.sweep(scenario, jobs=1)
    started = time.process_time()
    table = cosim.sweep(scenario, jobs=1, seed=1)
    rate = len(table) / (time.process_time() - started)
    yield {"rate": rate, "unit": "powers/s", "packets_per_hour": table.packets_per_hour[0]}


def coverage(with_peer: bool) -> Iterator[dict]:
    keys = _LINEAR | {"hall.points": 100_000}
    scenario = cosim.Scenario.from_file(_EXAMPLES / "backscatter.toml", keys)
    started = time.process_time()
    places = cosim.coverage(scenario, jobs=1)
    rate = len(places) / (time.process_time() - started)
    yield {"rate": rate, "unit": "places/s", "mean_outage": places.outage_read.mean()}


WORKLOADS = {"own-system": own_system, "sensor": sensor, "coverage": coverage}
