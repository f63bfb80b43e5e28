"""Whole commands against release 0.1.0, which is taken from this repository's history.

Both run in this Python environment, with their loops compiled and a cache folder of their own.
"""

import functools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks.circuits import BEHAVIOURAL

ROOT = Path(__file__).parents[1]
RELEASE = "c7475ac"
_ALONE = " --jobs 1 --no-cache"
_JOINT = "optimise --set sweep.input_dbm=-18 --vary circuit,relay.harvest_fraction,"
_JOINT += "relay.far_power_share"
_AT = "--frequency-hz 900e6 --load-ohm 2e4"
_DOUBLER = "--set harvester.circuit=doubler --set harvester.converter=0.8"


class Job(NamedTuple):
    command: str
    warm_up: str
    """A command that compiles the same loops, or fills the cache."""
    figure: str
    """The file and the column whose mean shows that the job was done."""


def _job(command: str, figure: str, smaller: str = "") -> Job:
    return Job(command + _ALONE, f"{command} {smaller}{_ALONE}", figure)


JOBS = {
    "corners": _job("corners --parts 200", "corners.csv outage_median", "--parts 4"),
    "corners-doubler": _job(
        f"corners {_DOUBLER} --parts 200", "corners.csv outage_median", "--parts 4"
    ),
    "optimise": Job(_JOINT + _ALONE, "sweep" + _ALONE, "optimum.csv outage_far"),
    "optimise-doubler": Job(
        f"{_JOINT} {_DOUBLER}{_ALONE}", f"sweep {_DOUBLER}{_ALONE}", "optimum.csv outage_far"
    ),
    "behavioural": _job(
        f"harvest behavioural.cir {_AT} --input-dbm=-30:0:0.1", "harvest.csv pce", "--input-dbm=-9"
    ),
    "waveform": _job(
        f"waveform doubler ofdm {_AT} --input-dbm=-30:10:1", "waveform.csv pce", "--input-dbm=-9"
    ),
    "sweep-cached": Job("sweep --jobs 1", "sweep --jobs 1", "outage.csv outage_far"),
    "sweep-changed": Job(
        "sweep --jobs 1 --set relay.antennas=3", "sweep --jobs 1", "outage.csv outage_far"
    ),
}
ON_ALL_CORES = {
    "corners": _job("corners --parts 1000", "corners.csv outage_median", "--parts 4"),
    "optimise": Job(_JOINT + ",stages" + _ALONE, "sweep" + _ALONE, "optimum.csv outage_far"),
}


def _release() -> Path:
    folder = ROOT / ".peers" / RELEASE
    if not folder.exists():
        folder.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def _timed(job: Job, source: Path) -> tuple[float, float]:
    """The seconds that the code in `source` takes, and its figure."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "behavioural.cir").write_text(BEHAVIOURAL)
        where = {"PYTHONPATH": str(source), "COSIM_CACHE_DIR": str(Path(folder, "cache"))}
        where["PYTHONDONTWRITEBYTECODE"] = ""  # Neither pays for compiling its modules.
        for command in (job.warm_up, job.command):
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "studies", *shlex.split(command), "--out", "out"],
                cwd=folder,
                env=os.environ | where,
                check=True,
                capture_output=True,
            )
        seconds = time.perf_counter() - started
        file, column = job.figure.split()
        return seconds, pd.read_csv(Path(folder, "out", file))[column].mean()


def _measure(job: Job, with_peer: bool) -> Iterator[dict]:
    seconds, figure = _timed(job, ROOT)
    name = f"mean_{job.figure.split()[1]}"
    row = {"rate": 1 / seconds, "unit": "commands/s", "seconds": seconds, name: figure}
    if with_peer:
        seconds, figure = _timed(job, _release())
        row |= {"peer": f"release {RELEASE}", "peer_rate": 1 / seconds, f"peer_{name}": figure}
    yield row


def _on_all_cores(job: Job, _with_peer: bool) -> Iterator[dict]:
    return _measure(job._replace(command=job.command.replace(" --jobs 1", "")), False)


WORKLOADS = {f"command-{name}": functools.partial(_measure, job) for name, job in JOBS.items()} | {
    f"all-cores-{name}": functools.partial(_on_all_cores, job) for name, job in ON_ALL_CORES.items()
}
