"""Every command and its Python function, on a small input and on ten times the usual one.

Each runs in a process of its own, with nothing cached and on one core. The function is also run at
the usual size: `growth` is the large run's time over ten times that one's, so above 1 is faster
growth than the job's. Times are CPU seconds, ngspice's included. A function's time leaves out the
start of Python, but not lazy imports. It needs Linux.
"""

import functools
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import cosim
import link
import studies
from cosim.recordings import recording_archive
from link.units import dbm_to_w

_CIRCUIT = "greinacher --frequency-hz 1.1e9 --input-dbm=-27:-3:{step}"
_ARGUMENTS = "'greinacher', frequency_hz=1.1e9, input_dbm='-27:-3:{step}', **alone"
_KEYS = ["harvester.circuit=doubler", "harvester.converter=0.8", "relay.rician_k=4"]
_SETS = " ".join(f"--set {key}" for key in _KEYS)
_SWEPT = _SETS + " --set sweep.input_dbm=-27:-3:{step}"
_SCENARIO = f"cosim.Scenario().with_overrides({_KEYS} + ['sweep.input_dbm=-27:-3:{{step}}'])"
_EXAMPLES = Path(studies.__file__).parent / "scenarios"
# Prints the CPU seconds of the start, and the peak memory in MB: VmHWM, since `ru_maxrss` starts at
# the parent's. ngspice's workers stay under 50 MB each.
_TIMED = """
import re, time, cosim, learning, link
from studies.cli import main
alone, started = dict(jobs=1, cache=False), time.process_time()
try:
    {}
except SystemExit as ended:
    assert not ended.code
print(started, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""
# A beacon with three antennas powers two nodes. The nearer one relays for the other.
_OWN_SYSTEM = """
import numpy as np, cosim, link

def margins(input_w, harvest, *, down, across, up):
    near_w, far_w = harvest(input_w * (abs(down) ** 2).sum(2) * [1, 0.4]).T
    near, far = near_w * abs(up[:, 0]) ** 2 / 3e-7, far_w * abs(up[:, 1]) ** 2 / 3e-7
    return dict(near=near, far=np.maximum(far, np.minimum(far_w * abs(across) ** 2 / 1e-7, near)))

system = cosim.System(margins, down=link.Gains(link.Rician(2), (2, 3)),
                      across=link.Gains(link.RAYLEIGH), up=link.Gains(link.Nakagami(1.5), 2))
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


def _examples(folder: Path, _size: int) -> None:
    shutil.copytree(_EXAMPLES, folder, dirs_exist_ok=True)
    (folder / "own.py").write_text(_OWN_SYSTEM)


def _bench_table(folder: Path, rows: int) -> None:
    """A logger's file, with a title, units and decimal commas, at 10 loads and 1 % of noise."""
    input_dbm = np.repeat(np.linspace(-28, 2, rows // 10), 10)
    load_ohm, input_w = np.tile(np.geomspace(1e3, 4e4, 10), rows // 10), dbm_to_w(input_dbm)
    pce = 0.6 * input_w / (input_w + 2e-5) * 4 * load_ohm * 6e3 / (load_ohm + 6e3) ** 2
    volts = np.sqrt(pce * input_w * load_ohm * np.random.default_rng(rows).normal(1, 0.01, rows))
    table = pd.DataFrame({"Pin (dBm)": input_dbm, "Load (ohm)": load_ohm, "Vout (mV)": 1e3 * volts})
    text = table.to_csv(sep=";", decimal=",", index=False, float_format="%.6g")
    (folder / "in.csv").write_text(f"Rectenna, second batch\n\n{text}")


def _antennas(folder: Path, links: int) -> None:
    """Links that fade together, through three scatterers."""
    from link.prediction.clarke import Clarke, observe

    rng = np.random.default_rng(links)
    steering = np.exp(2j * np.pi * rng.random((links, 3))) / np.sqrt(3)
    np.save(folder / "in.npy", observe(steering @ Clarke(0.013).draw(3, 3000, rng), 6, rng))


class Case(NamedTuple):
    what: str
    small: int
    usual: int
    command: str
    call: str
    prepare: Callable[[Path, int], None] | None = None
    times: int = 10
    verb: str | None = None
    """The command, if the case is not named after it; empty where there is none."""


def _system(name: str, keys: str, what: str = "powers", small: int = 2, usual: int = 13) -> Case:
    """An example's scenario with another rectifier and other `keys`."""
    sets = [*keys.split(), "harvester.circuit=greinacher", "frequency_hz=1.1e9"]
    sets += ["sweep.input_dbm=-27:-3:{step}"] * (what == "powers")
    call = f"cosim.analyse_sweep(s := cosim.Scenario.from_file('{name}.toml', {sets}), **alone)"
    command = " ".join([f"{name}.toml", *(f"--set {key}" for key in sets)])
    call += "; cosim.coverage(s, **alone)" * (name == "backscatter")
    return Case(what, small, usual, command, call, _examples, verb="sweep")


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
    "feature-own-system": Case(
        "powers", 2, 13,
        "--system own.py --set harvester.efficiency=0.4 --set sweep.input_dbm=-27:-3:{step}",
        "import own; cosim.outage(own.system, lambda w: 0.4 * w, '-27:-3:{step}', **alone)",
        _examples, verb="sweep",
    ),
    "feature-sensor": _system("sensor", "sensor.interval_s=4 sensor.rician_k=1"),
    "feature-backscatter": _system("backscatter", "hall.points={n}", "places", 200, 5000),
    "feature-wpcn": _system("wpcn", "wpcn.antennas=6 wpcn.rician_k=2"),
    "feature-swipt": _system("swipt", "swipt.tx_antennas=3 swipt.share=0.65"),
    "feature-noma": _system("noma", "noma.nakagami_m=1.5 noma.rate_bps_hz=0.3"),
    "feature-surface": _system("surface", "surface.elements={n}", "elements", 4, 25),
    "feature-inspect": Case(
        "stages", 1, 1,
        "doubler --frequency-hz 1.1e9 --input-dbm=-11 --load-ohm 3e4 --param stages={n}",
        "at = dict(frequency_hz=1.1e9, input_dbm=-11, load_ohm=3e4, parameters=dict(stages={n})); "
        "cosim.inspect('doubler', **at, **alone); cosim.source_pull('doubler', **at, **alone)",
        times=8, verb="inspect",
    ),
    "feature-tones": Case(
        "powers", 2, 13, _CIRCUIT + " --load-ohm 3e4 --tone 1.85e9@-17",
        f"cosim.harvest({_ARGUMENTS}, load_ohm=3e4, tones=[(1.85e9, -17)])", verb="harvest",
    ),
    "feature-microstrip": Case(
        "carriers", 2, 25,
        "boards/microstrip.cir --frequency-hz 1.4e9:3.8e9:{step}e8 --input-dbm=-13 --load-ohm 4e3",
        "cosim.harvest('boards/microstrip.cir', frequency_hz='1.4e9:3.8e9:{step}e8', "
        "input_dbm=-13, load_ohm=4e3, **alone)", _examples, verb="harvest",
    ),
    "feature-bands": Case(
        "powers", 1, 2,
        "boards/dual-band.cir --frequency-hz 868e6,1.84e9 --input-dbm={few} --series E12",
        "cosim.design('boards/dual-band.cir', frequency_hz=[868e6, 1.84e9], input_dbm='{few}', "
        "series='E12', **alone)", _examples, times=4, verb="design",
    ),
    "feature-multisine": Case(
        "tones", 3, 6,
        "greinacher --frequency-hz 1.1e9 --input-dbm=-24 --tones {n} --bandwidth-hz 3e6 "
        "--antennas 3",
        "cosim.design_multisine('greinacher', frequency_hz=1.1e9, input_dbm=-24, tones={n}, "
        "bandwidth_hz=3e6, antennas=3, **alone)", verb="multisine",
    ),
    "feature-curve": Case(
        "powers", 13, 61, f"{_CIRCUIT} --set harvester.converter=0.8",
        "cosim.fit_curve(cosim.harvester('greinacher', frequency_hz=1.1e9, converter=0.8, "
        "highest_dbm=0, **alone), '-27:-3:{step}')", verb="curve",
    ),
    "feature-table": Case(
        "rows", 100, 20_000, "in.csv --input-dbm=-25:0:1", "cosim.harvester('in.csv', **alone)",
        _bench_table, verb="curve",
    ),
    "feature-joint-tracker": Case(
        "links", 2, 16, "",
        "import numpy; x = numpy.load('in.npy'); learning.JointTracker().fit(x).predict(x)",
        _antennas, verb="",
    ),
}  # fmt: skip


def _children_s() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _timed(statement: str, case: Case, size: int) -> tuple[float, float, float]:
    """CPU seconds with and without the start of Python, and megabytes."""
    few = ",".join(f"{dbm:.4g}" for dbm in np.linspace(-18, -9, min(size, 100)))
    statement = statement.format(n=size, step=24 / max(size - 1, 1), few=few)
    with tempfile.TemporaryDirectory() as folder:
        if case.prepare:
            case.prepare(Path(folder), size)
        before_s, script = _children_s(), _TIMED.format(statement)
        done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True)
        seconds = _children_s() - before_s
    if done.returncode:
        raise RuntimeError(f"{statement} failed: {done.stderr.decode()[-500:]}")
    start_s, megabytes = map(float, done.stdout.split()[-2:])
    return seconds, seconds - start_s, megabytes


def _measure(name: str, case: Case, with_peer: bool) -> Iterator[dict]:
    large, verb = case.times * case.usual, name if case.verb is None else case.verb
    options = [] if name == "equalise" else ["--jobs=1", "--no-cache"]
    command = f"main({[verb, *shlex.split(case.command), *options]})"
    commands = [_timed(command, case, size) for size in (case.small, large) if verb]
    calls = {size: _timed(case.call, case, size) for size in {case.small, case.usual, large}}
    small, usual, big = calls[case.small], calls[case.usual], calls[large]
    yield {
        "rate": large / big[1],
        "unit": f"{case.what}/s",
        "sizes": [case.small, case.usual, large],
        "command_s": [round(run[0], 2) for run in commands],
        "function_s": [round(run[1], 2) for run in (small, usual, big)],
        "command_mb": [round(run[2]) for run in commands],
        "function_mb": [round(run[2]) for run in (small, usual, big)],
        "growth": round(big[1] / usual[1] / case.times, 2),
    }


WORKLOADS = {
    f"scaling-{name}": functools.partial(_measure, name, case) for name, case in CASES.items()
}
