"""Rise and settling times against a plain ngspice transient, from 10 pF to 1 nF."""

import subprocess
import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cosim
import netlists
from benchmarks.circuits import DOUBLER, FREQUENCY_HZ
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.startup.rise import Rise
from netlists.startup.solver import start_up

_STEPS = 200
_AT = {"frequency_hz": FREQUENCY_HZ, "input_dbm": -12, "load_ohm": 1e4}


def _bench(deck: Path) -> netlists.Bench:
    circuit = netlists.load_circuit(deck)
    return netlists.Bench(
        circuit=circuit, frequency_hz=FREQUENCY_HZ, input_w=10**-4.2, load_ohm=1e4
    )


def _plain(deck: Path, stop_s: float) -> tuple[Rise, float]:
    """The cycle means from the ngspice program, and the seconds that it took."""
    bench, step_s = _bench(deck), 1 / FREQUENCY_HZ / _STEPS
    analysis = [".save v(port_out)", f".tran {step_s} {stop_s} 0 {step_s}", ".end"]
    script, raw = deck.with_name("plain.cir"), deck.with_name("plain.raw")
    script.write_text("\n".join(["* plain", *bench.circuit.cards, *bench.cards(), *analysis]))
    started = time.perf_counter()
    subprocess.run(["ngspice", "-b", "-r", raw, script], check=True, capture_output=True)
    seconds = time.perf_counter() - started
    time_s, wave_v = np.frombuffer(raw.read_bytes().partition(b"Binary:\n")[2]).reshape(-1, 2).T
    grid_s = np.arange(int(stop_s * FREQUENCY_HZ) * 40).reshape(-1, 40) / 40 / FREQUENCY_HZ
    means_v = np.interp(grid_s, time_s, wave_v).mean(axis=1)
    rise = Rise(time_s=grid_s.mean(axis=1), output_v=means_v, final_v=means_v[-1], method="plain")
    return rise, seconds


def _measure(deck: Path) -> tuple[dict, dict]:
    """The result, and its rates: of the solver with its device table made, and of `cosim.settle`
    with no cache, which also makes that table and has ngspice find the steady state."""
    balance, bench = HarmonicBalance(), _bench(deck)

    def solver() -> None:
        start_up(bench, Continuation(balance).solve(bench).output_v, balance)

    def whole() -> dict:
        return cosim.settle(deck, jobs=1, cache=False, **_AT).iloc[0].to_dict()

    works = {"rate": solver, "whole_function_rate": whole}
    return whole(), {
        name: 1 / min(timeit.repeat(f, number=1, repeat=3)) for name, f in works.items()
    }


def settling(with_peer: bool) -> Iterator[dict]:
    for size in ("10p", "100p", "1n"):
        with tempfile.TemporaryDirectory() as folder:
            deck = Path(folder, "doubler.cir")
            deck.write_text(DOUBLER.read_text().replace("Cout out ref 10p", f"Cout out ref {size}"))
            found, row = _measure(deck)
            row |= {"workload": f"settle-{size}F", "unit": "start-ups/s", "method": found["method"]}
            if with_peer:
                plain, seconds = _plain(deck, 2.2 * found["settle_s"])
                times = "rise90_s", "settle_s"
                row["error"] = max(abs(found[t] / getattr(plain, t) - 1) for t in times)
                # The peer is charged only up to the settling time, as if it knew the final value.
                row |= {"peer": "plain ngspice transient", "peer_rate": 2.2 / seconds}
        yield row


WORKLOADS = {"settle": settling}
