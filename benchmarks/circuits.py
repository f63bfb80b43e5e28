"""C1 to C3: a rectifier's power sweep, as a whole command and as the solver alone."""

import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import cosim
import netlists
from benchmarks.peers import run_peer
from cosim.circuits.engine import Engine
from link.units import dbm_to_w
from netlists.steady.bench import disagreement
from netlists.steady.carriers import Tone
from netlists.steady.shooting import shoot

CASES = Path(__file__).parents[1] / "tests" / "cases"
DOUBLER = CASES / "rectifiers" / "doubler_lmatch.cir"
BEHAVIOURAL = """* A doubler whose diodes are formulas
.subckt schottky a k
Rs a j 20
Bj j k i=5u*(exp(v(j,k)/0.0272)-1)
Cj j k C={0.14p*(1+0.4*tanh(v(j,k)/0.4))}
.ends
.subckt doubler rf out ref
Lm rf a 51.5n
Rm a b 3.64
Cm b ref 0.358p
Cs b c 10p
X1 ref c schottky
X2 c out schottky
Cout out ref 10p
.ends
"""
POWERS_DBM = np.arange(-30, 11)
FREQUENCY_HZ = 900e6


def _workload_deck(folder: str, output: str = "1n") -> Path:
    path = Path(folder, "doubler.cir")
    path.write_text(DOUBLER.read_text().replace("Cout out ref 10p", f"Cout out ref {output}"))
    return path


def _benches(circuit: netlists.Circuit, load_ohm: float) -> list[netlists.Bench]:
    return [
        netlists.Bench(circuit=circuit, frequency_hz=FREQUENCY_HZ, input_w=w, load_ohm=load_ohm)
        for w in dbm_to_w(POWERS_DBM).tolist()
    ]


def _plain_transient_s(deck: Path) -> float:
    """One transient at -10 dBm, stopped as soon as the output is within 0.5 % of its end."""
    bench = _benches(netlists.load_circuit(deck), 1e4)[20]
    step_s = 1 / FREQUENCY_HZ / 200
    script = deck.with_name("plain.cir")
    stop = f"stop when v(port_out) > {0.995 * shoot(bench).output_v}"
    commands = [
        ".control",
        "save v(port_out)",
        stop,
        f"tran {step_s} 40u 0 {step_s}",
        "quit",
        ".endc",
    ]
    script.write_text(
        "\n".join(["* plain", *bench.circuit.cards, *bench.cards(), *commands, ".end"])
    )
    started = time.perf_counter()
    done = subprocess.run(
        ["ngspice", "-b", script], capture_output=True, text=True, cwd=deck.parent
    )
    assert "condition met" in done.stderr + done.stdout, done.stderr
    return time.perf_counter() - started


def whole_command(name: str, output: str, with_peer: bool) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        deck = _workload_deck(folder, output)
        peer = {}
        if with_peer and shutil.which("ngspice"):
            peer = {"peer": "plain ngspice transients", "peer_rate": 1 / _plain_transient_s(deck)}
        command = [sys.executable, "-m", "studies", "harvest", deck, "--frequency-hz=900e6"]
        command += [
            "--input-dbm=-30:10:1",
            "--load-ohm=1e4",
            "--jobs=1",
            "--no-cache",
            "--out",
            folder,
        ]

        def run(engine: str) -> tuple[float, np.ndarray]:
            started = time.perf_counter()
            subprocess.run([*command, "--engine", engine], check=True, capture_output=True)
            seconds = time.perf_counter() - started
            return seconds, pd.read_csv(Path(folder, "harvest.csv"))["output_w"].to_numpy()

        # Each engine's error is taken against the other, with which it shares no numerical method.
        other_w = {"ngspice": run("hb")[1]}
        for engine in ("ngspice", "auto"):
            seconds, output_w = run(engine)
            other_w["auto"] = other_w.get("auto", output_w)
            error = np.abs(output_w / other_w[engine] - 1).max()
            yield {
                "workload": name if engine == "auto" else f"{name}-{engine}",
                "rate": len(POWERS_DBM) / seconds,
                "unit": "points/s",
                "error": error,
                **peer,
            }


def _time_solvers(benches: list[netlists.Bench], every: int) -> tuple[dict, list]:
    """Harmonic balance on a sweep, warm, checked against shooting at some of its points."""
    engine = Engine("hb", cosim.Runner(jobs=1, cache=False))
    points = engine.solve(benches)
    seconds = min(timeit.repeat(lambda: engine.solve(benches), number=1, repeat=5))
    started = time.perf_counter()
    checks = [shoot(bench) for bench in benches[::every]]
    shooting_rate = len(checks) / (time.perf_counter() - started)
    error = max(map(disagreement, benches[::every], checks, points[::every]))
    row = {"rate": len(benches) / seconds, "unit": "points/s", "error": error}
    return row | {"ngspice_engine_rate": shooting_rate}, checks


def solver_alone(with_peer: bool) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        row, checks = _time_solvers(_benches(netlists.load_circuit(_workload_deck(folder)), 1e4), 1)
    peer = with_peer and run_peer("circulax_doubler.py", *(p.output_v for p in checks))
    yield {"workload": "C2-circulax"} | row | (peer or {})
    peer = with_peer and run_peer("vacask_sweeps.py", "C2", *(p.output_w for p in checks))
    yield {"workload": "C2-vacask"} | row | (peer or {})


def two_carriers(with_peer: bool) -> Iterator[dict]:
    """Checked against shooting over the period that the carriers share."""
    circuit = netlists.load_circuit(CASES / "boards" / "two_bands.cir")
    benches = [replace(b, tones=(Tone(2.45e9, b.input_w),)) for b in _benches(circuit, 1e4)[:21]]
    row, _ = _time_solvers(benches, 10)
    points = Engine("hb", cosim.Runner(jobs=1, cache=False)).solve(benches)
    peer = with_peer and run_peer("vacask_sweeps.py", "C3", *(p.output_w for p in points))
    yield row | (peer or {})


def boards(_with_peer: bool) -> Iterator[dict]:
    """C2's sweep on parts that are given by frequency, and on a behavioural diode."""
    for name in ("touchstone_coil", "lossy_dielectric"):
        benches = _benches(netlists.load_circuit(CASES / "boards" / f"{name}.cir"), 1e4)
        yield {"workload": f"boards-{name}", **_time_solvers(benches, 10)[0]}
    with tempfile.TemporaryDirectory() as folder:
        (deck := Path(folder, "behavioural.cir")).write_text(BEHAVIOURAL)
        started = time.perf_counter()
        keys = {"frequency_hz": FREQUENCY_HZ, "load_ohm": 1e4, "jobs": 1, "cache": False}
        frame = cosim.harvest(deck, input_dbm="-30:0:0.1", **keys)
    rate = len(frame) / (time.perf_counter() - started)
    yield {
        "workload": "boards-behavioural",
        "rate": rate,
        "unit": "points/s",
        "pce": frame.pce.max(),
    }


def stages(_with_peer: bool) -> Iterator[dict]:
    """C2's sweep on Schottky and MOS stacks, each matched for its number of stages."""
    for name in ("doubler", "tg-dickson"):
        for count in (1, 2, 4, 8):
            circuit = cosim.Rectifier(name).circuit(FREQUENCY_HZ, {"stages": count, "c_out": 1e-9})
            row, _ = _time_solvers(_benches(circuit, 2e4 * count), 10)
            yield {"workload": f"stages-{name}-{count}", **row}


def many_points(_with_peer: bool) -> Iterator[dict]:
    """10,000 points on 1,000 circuits in one process, and how its memory and its workers' grow."""
    process, resident_mb = psutil.Process(), []
    started = time.perf_counter()
    for batch in range(10):
        widths = {"w_n": np.linspace(50e-6, 200e-6, 100) + batch * 1e-8}
        cosim.harvest(
            "tg-dickson",
            frequency_hz=FREQUENCY_HZ,
            input_dbm="-21:-12:1",
            load_ohm=2e4,
            parameters=widths,
            jobs=1,
            cache=False,
        )
        resident_mb.append([p.memory_info().rss / 1e6 for p in (process, *process.children())])
    yield {
        "rate": 10_000 / (time.perf_counter() - started),
        "unit": "points/s",
        "own_mb": [round(sizes[0]) for sizes in resident_mb],
        "workers_mb": [round(sum(sizes[1:])) for sizes in resident_mb],
    }


def designs(_with_peer: bool) -> Iterator[dict]:
    for name in ("tg-dickson", "doubler", "cross-coupled", "tuned-bridge"):
        for frequency_hz in (FREQUENCY_HZ, 2.4e9):
            started = time.perf_counter()
            design = cosim.design(
                name, frequency_hz=frequency_hz, input_dbm=-12, jobs=1, cache=False
            )
            row = {
                "rate": 1 / (time.perf_counter() - started),
                "unit": "designs/s",
                "pce": design.pce,
            }
            yield {"workload": f"design-{name}-{frequency_hz / 1e6:g}mhz", **row}


WORKLOADS = {
    "C1": partial(whole_command, "C1", "1n"),
    "C1-small": partial(whole_command, "C1-small", "10p"),
    "C2": solver_alone,
    "C3": two_carriers,
    "boards": boards,
    "stages": stages,
    "memory": many_points,
    "design": designs,
}
