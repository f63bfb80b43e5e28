"""`cosim.source_pull`: efficiency against the source's impedance at the carrier."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier, Source
from cosim.circuits.single import single_bench
from cosim.circuits.sweeps import tabulate
from cosim.errors import InputError
from cosim.runner import Progress, Runner, accepts_runner
from link.units import w_to_dbm
from netlists.linear.antenna import EXTEND, Antenna, extended
from netlists.linear.sampled import Sampled
from netlists.linear.scattering import reflection
from netlists.steady.bench import Bench

MOST_IMPEDANCES = 10_000
_HELD_HARMONICS = np.arange(17)
_CENTRINGS = 6
_WIDEST = 0.85


def _pulled(bench: Bench, z_ohm: complex) -> Bench:
    """`bench` behind a tuner that moves only the carrier's impedance."""
    frequency_hz = bench.frequency_hz * _HELD_HARMONICS
    if antenna := bench.antenna:
        s11 = antenna.scattering(bench.frequency_hz, frequency_hz).ravel()
    else:
        s11 = extended(reflection(np.array(complex(bench.carrier_ohm))), _HELD_HARMONICS)
    s11[1] = reflection(np.array(z_ohm))
    data = Sampled(Path("the tuner"), frequency_hz, s11[:, None, None])
    return replace(bench, source_ohm=Antenna(data.path, harmonics=EXTEND, data=data))


def _around_the_match(bench: Bench, engine: Engine) -> list[complex]:
    """Rings of equal mismatch about the conjugate of the input impedance."""
    solver, centre_ohm = engine.solver(), complex(bench.carrier_ohm)
    for _ in range(_CENTRINGS):  # The input impedance moves with the power that gets in.
        z_ohm = solver(_pulled(bench, centre_ohm)).z_in_ohm.conjugate()
        centre_ohm = complex(min(max(z_ohm.real, 0.1), 1e5), min(max(z_ohm.imag, -1e5), 1e5))
    rings, spokes = (8, 24) if engine.is_quick([bench]) else (4, 10)
    turns = np.exp(2j * np.pi * np.arange(spokes) / spokes)
    mismatch = np.append(0, np.outer(np.linspace(0, _WIDEST, rings + 1)[1:], turns))
    return (centre_ohm.real * (1 + mismatch) / (1 - mismatch) + 1j * centre_ohm.imag).tolist()


@accepts_runner
def source_pull(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float | None = None,
    input_dbm: float | None = None,
    load_ohm: float | None = None,
    impedances_ohm: ArrayLike | None = None,
    temperature_c: float | None = None,
    parameters: Mapping[str, float] | None = None,
    source: Source = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Source pull: simulate a rectifier behind many source impedances at one available power.

    Only the impedance at the carrier is pulled, as by an ideal fundamental tuner.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file or a `Rectifier`.
    frequency_hz, input_dbm, load_ohm : float, optional
        The carrier, the available power and the load resistor. By default the deck's own.
    impedances_ohm : array_like of complex, shape (points,), optional
        Up to 10,000 source impedances at the carrier. By default they lie on rings of equal
        mismatch around the conjugate of the rectifier's input impedance.
    temperature_c, parameters : optional
        As for `cosim.harvest`, with one value each.
    source : complex, str, Path or netlists.Antenna, optional
        The source whose impedance at DC and at the harmonics is kept, as for `cosim.harvest`.
    engine : {"auto", "hb", "ngspice"}, default "auto"
        The solver, as for `cosim.harvest`.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        A row for each impedance: ``source_real_ohm``, ``source_imag_ohm``, and the columns of
        `cosim.harvest`. `cosim.plot.source_pull` draws it on a Smith chart.
    """
    solver = Engine(engine, Runner(jobs, cache, progress))
    rectifier = Rectifier.of(circuit, solver.runner)
    bench = single_bench(
        rectifier, solver, frequency_hz, input_dbm, load_ohm, temperature_c, parameters, source
    )
    given = _around_the_match(bench, solver) if impedances_ohm is None else impedances_ohm
    z_ohm = np.ravel(np.asarray(given, complex))
    if not 0 < len(z_ohm) <= MOST_IMPEDANCES or not np.all(np.isfinite(z_ohm) & (z_ohm.real > 0)):
        raise InputError(
            f"give 1 to {MOST_IMPEDANCES:,} impedances, each with a positive resistance"
        )
    grid = pd.DataFrame({"source_imag_ohm": z_ohm.imag, "source_real_ohm": z_ohm.real})
    frame = tabulate(grid, [_pulled(bench, z) for z in z_ohm.tolist()], solver)
    at = {"input_dbm": round(float(w_to_dbm(bench.input_w)), 9), "load_ohm": bench.load_ohm}
    return frame.assign(**at, frequency_hz=bench.frequency_hz)
