"""Every command and its Python function, on a small input and on ten times the usual one.

Each runs in a process of its own, with nothing cached and on one core. The function is also run at
the usual size: `growth` is the large run's time over ten times that one's, so above 1 is faster
growth than the job's. A function's time leaves out the start of Python, but not lazy imports.
"""

import functools
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import cosim
import link
from cosim.recordings import recording_archive

_CIRCUIT = "greinacher --frequency-hz 1.1e9 --input-dbm=-27:-3:{step}"
_ARGUMENTS = "'greinacher', frequency_hz=1.1e9, input_dbm='-27:-3:{step}', **alone"
_KEYS = ["harvester.circuit=doubler", "harvester.converter=0.8", "relay.rician_k=4"]
_SETS = " ".join(f"--set {key}" for key in _KEYS)
_SWEPT = _SETS + " --set sweep.input_dbm=-27:-3:{step}"
_SCENARIO = f"cosim.Scenario().with_overrides({_KEYS} + ['sweep.input_dbm=-27:-3:{{step}}'])"
# Prints the seconds, and the peak memory in MB. ngspice's workers stay under 50 MB each.
_TIMED = """
import resource, time, cosim, learning
from studies.cli import main
alone, started = dict(jobs=1, cache=False), time.perf_counter()
try:
    {}
except SystemExit as ended:
    assert not ended.code
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def _readings(folder: Path, rows: int) -> None:
    at = {"frequency_hz": 1.1e9, "input_dbm": np.linspace(-27, -3, rows), "load_ohm": 8e3}
    cosim.harvest("doubler", parameters={"q": 45}, **at).to_csv(folder / "in.csv", index=False)


def _positions(folder: Path, count: int) -> None:
    places_m = np.random.default_rng(count).uniform(0, 900, (count, 2))
    pd.DataFrame(places_m, columns=["x_m", "y_m"]).to_csv(folder / "in.csv", index=False)


def _burst(folder: Path, symbols: int) -> None:
    rng, modem = np.random.default_rng(symbols), link.Modem("qpsk")
    sent = modem.map(modem.random_labels(symbols, rng))
    received = link.add_awgn(np.convolve(sent, [0.8, 0.5j, -0.2])[:symbols], 0.05, rng)
    for name, samples in (("sent", sent), ("received", received)):
        (folder / f"{name}.sigmf").write_bytes(recording_archive(name, samples, sample_rate_hz=1e6))


def _channel(folder: Path, steps: int) -> None:
    from link.prediction.clarke import Clarke, observe

    rng = np.random.default_rng(steps)
    np.save(folder / "in.npy", observe(Clarke(doppler_per_step=0.02).draw(2, steps, rng), 12, rng))


class Case(NamedTuple):
    what: str
    small: int
    usual: int
    command: str
    call: str
    prepare: Callable[[Path, int], None] | None = None
    times: int = 10


CASES = {
    "sweep": Case("powers", 3, 41, _SWEPT, f"cosim.analyse_sweep({_SCENARIO}, **alone)"),
    "harvest": Case(
        "powers", 3, 41, _CIRCUIT + " --load-ohm 3e4", f"cosim.harvest({_ARGUMENTS}, load_ohm=3e4)"
    ),
    "surface": Case("powers", 3, 21, _CIRCUIT, f"cosim.surface({_ARGUMENTS})"),
    "waveform": Case(
        "powers", 2, 21, _CIRCUIT + " ofdm --load-ohm 3e4",
        f"cosim.harvest_waveform({_ARGUMENTS}, waveforms='ofdm', load_ohm=3e4)",
    ),
    "settle": Case(
        "powers", 2, 5, _CIRCUIT + " --load-ohm 3e4 --param c_out=2e-9",
        f"cosim.settle({_ARGUMENTS}, load_ohm=3e4, parameters=dict(c_out=2e-9))",
    ),
    "losses": Case(
        "powers", 2, 9, _CIRCUIT + " --load-ohm 3e4", f"cosim.losses({_ARGUMENTS}, load_ohm=3e4)"
    ),
    "design": Case(
        "stages", 1, 1, "doubler --frequency-hz 1.1e9 --input-dbm=-15 --param stages={n}",
        "cosim.design('doubler', frequency_hz=1.1e9, input_dbm=-15, parameters=dict(stages={n}), "
        "**alone)", times=8,
    ),
    "fit": Case(
        "rows", 12, 300, "doubler in.csv --vary q=10:200",
        "cosim.fit('doubler', 'in.csv', vary='q=10:200', **alone)", _readings,
    ),
    "corners": Case(
        "parts", 4, 100, _SETS + " --parts {n} --input-dbm=-15",
        f"cosim.corners(cosim.Scenario().with_overrides({_KEYS}), parts={{n}}, input_dbm=-15, "
        "**alone)",
    ),
    "optimise": Case(
        "powers", 2, 41, _SWEPT + " --vary relay.harvest_fraction,relay.far_power_share",
        f"cosim.optimise({_SCENARIO}, 'relay.harvest_fraction,relay.far_power_share', **alone)",
    ),
    "slots": Case(
        "slots", 10**4, 10**6, _SETS + " --set sweep.input_dbm=-21,-17 --slots {n}",
        f"cosim.slots(cosim.Scenario().with_overrides({_KEYS} + ['sweep.input_dbm=-21,-17']), "
        "slots={n}, **alone)",
    ),
    "ber": Case(
        "bits", 10**4, 10**7, "--modulation 64qam --channel rayleigh --ebn0-db 0:30:5 --bits {n}",
        "cosim.ber(overrides=['modulation=64qam', 'channel.model=rayleigh', "
        "'sweep.ebn0_db=0:30:5', 'stop.bits={n}'], **alone)",
    ),
    "place": Case(  # At the default load, 200 UAVs are outside the network model's range.
        "UAVs", 3, 20, "in.csv --set load_bps=1e4",
        "cosim.place('in.csv', network=link.EmbeddedNetwork(link.Wifi(load_bps=1e4)))", _positions,
    ),
    "equalise": Case(
        "symbols", 1000, 20_000, "received.sigmf sent.sigmf",
        "cosim.equalise_recording('received.sigmf', 'sent.sigmf', "
        "learning.make_equaliser('neural-viterbi', modulation='qpsk', seed=0))", _burst,
    ),
    "track": Case(
        "steps", 500, 5000, "in.npy", "cosim.track(cosim.read_channel('in.npy').samples)", _channel
    ),
}  # fmt: skip


def _timed(statement: str, case: Case, size: int) -> tuple[float, float, float]:
    """Seconds with and without the start of Python, and megabytes."""
    statement = statement.format(n=size, step=24 / max(size - 1, 1))
    with tempfile.TemporaryDirectory() as folder:
        if case.prepare:
            case.prepare(Path(folder), size)
        started, script = time.perf_counter(), _TIMED.format(statement)
        done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{statement} failed: {done.stderr.decode()[-500:]}")
    seconds, megabytes = map(float, done.stdout.split()[-2:])
    return time.perf_counter() - started, seconds, megabytes


def _measure(name: str, case: Case, with_peer: bool) -> Iterator[dict]:
    large = case.times * case.usual
    options = [] if name == "equalise" else ["--jobs=1", "--no-cache"]
    command = f"main({[name, *shlex.split(case.command), *options]})"
    commands = [_timed(command, case, size) for size in (case.small, large)]
    small, usual, big = (_timed(case.call, case, size) for size in (case.small, case.usual, large))
    yield {
        "rate": large / big[1],
        "unit": f"{case.what}/s",
        "sizes": [case.small, case.usual, large],
        "command_s": [round(run[0], 2) for run in commands],
        "function_s": [round(run[1], 2) for run in (small, usual, big)],
        "command_mb": [round(run[2]) for run in commands],
        "growth": round(big[1] / usual[1] / case.times, 2),
    }


WORKLOADS = {
    f"scaling-{name}": functools.partial(_measure, name, case) for name, case in CASES.items()
}
