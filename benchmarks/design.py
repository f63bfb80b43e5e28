"""`cosim design`: a dual-band board in standard values, and the cost of many slopes."""

import tempfile
import time
import timeit
from collections.abc import Iterator
from pathlib import Path

import cosim
import studies
from netlists import load_deck
from netlists.harmonic.adjoint import Adjoint
from netlists.harmonic.gradients import Gradients
from netlists.harmonic.solver import Continuation, HarmonicBalance
from netlists.sizing import free_parameters
from netlists.steady.bench import Bench

_BOARD = Path(studies.__file__).parent / "scenarios" / "boards" / "dual-band.cir"
_FIRST_GUESS = {"feed_low": 10e-3, "c_in_low": 5e-13, "l_low": 47e-9, "c_low": 3e-13}
_FIRST_GUESS |= {"feed_high": 10e-3, "c_in_high": 5e-13, "l_high": 12e-9, "c_high": 1e-13}
_FIRST_GUESS |= {"w_low": 1.5e-3, "w_high": 1.5e-3, "stub": 5e-3, "c_pump": 1e-11}


def dual_band(with_peer: bool) -> Iterator[dict]:
    """Twelve parameters from a first guess, for two frequencies and three powers, as checked."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "guess.cir")).write_text(load_deck(_BOARD).text(_FIRST_GUESS))
        started = time.perf_counter()
        found = cosim.design(
            path, frequency_hz=[915e6, 2.45e9], input_dbm=[-20, -15, -10], series="E24", cache=False
        )
    seconds = time.perf_counter() - started
    yield {"rate": 1 / seconds, "unit": "designs/s", "seconds": seconds, "worst_pce": found.pce}


def slopes(with_peer: bool) -> Iterator[dict]:
    """The slopes of one steady state in twelve parameters, against those in one."""
    deck, balance = load_deck(_BOARD), HarmonicBalance()
    values, solver = free_parameters(deck, {})[0], Continuation(balance)
    bench = Bench(circuit=deck.circuit(values), frequency_hz=915e6, input_w=3e-5, load_ohm=8e3)
    solver.solve(bench)
    solution = solver.solution
    assert solution is not None
    gradients = Gradients(balance, deck.circuit)

    def seconds(names: list[str]) -> float:
        steps = {name: 1e-6 * values[name] for name in names}
        times = timeit.repeat(
            lambda: gradients.slopes([Adjoint(bench, solution)], values, steps), number=1, repeat=9
        )
        return min(times[1:])

    every, one = seconds(list(values)), seconds(["l_low"])
    yield {"rate": 1 / every, "unit": "gradients/s", "over_one_parameter": every / one}


WORKLOADS = {"design-dual-band": dual_band, "design-slopes": slopes}
