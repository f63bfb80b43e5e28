"""`cosim.harvest`: a rectifier's steady state over a grid of conditions."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine, to_arrays
from cosim.circuits.rectifier import Rectifier, Source
from cosim.circuits.tones import GivenTone, read_tones, tone_columns
from cosim.errors import InputError
from cosim.lists import Values, as_values
from cosim.runner import Progress, Runner, accepts_runner
from link.units import dbm_to_w, to_db
from netlists.steady.bench import Bench

MAX_POINTS = 1_000_000
MAX_CIRCUITS = 20_000
MAX_MATCHES = 200
PARAMETER_PREFIX = "param_"


@accepts_runner
def harvest(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: Values | None = None,
    input_dbm: Values | None = None,
    load_ohm: Values | None = None,
    held_v: Values | None = None,
    temperature_c: Values | None = None,
    parameters: Mapping[str, Values] | None = None,
    source: Source = None,
    tones: str | Sequence[GivenTone] = (),
    match_hz: float | Literal["each"] | None = None,
    engine: str = "auto",
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The steady state at every combination of the values given, as `harvest.csv`.

    What is left out is taken from the deck's own bench, if it has one. Otherwise the source is 50 Ω
    and the temperature 27 °C.

    Parameters
    ----------
    circuit
        A built-in's name, a SPICE file, or a `Rectifier` where a subcircuit must be chosen.
    input_dbm
        The power available from the source.
    load_ohm, held_v
        One of the two: a resistor on the output, or a DC voltage at which it is held.
    parameters
        Values for the deck's `.param`s. Each gets the column `param_NAME`.
    source
        The source's impedance in ohms, or an `Antenna` or its Touchstone file.
    tones
        Up to three further carriers, each as `"2.45e9@-15"` or `(2.45e9, -15)`, in hertz and dBm.
        One given by its frequency alone follows `input_dbm`. `pce` is over the sum of the powers.
    match_hz
        The frequency for which a built-in is matched: by default the one of the sweep that is
        nearest its middle. "each" matches it anew at every frequency.

    Returns
    -------
    DataFrame
        A row for each combination, with `input_dbm` changing fastest. `attrs` holds the deck's
        `warnings` and `files`, the `parameters` of the first row's circuit, and `match_hz`.
    """
    runner = Runner(jobs, cache, progress)
    solver = Engine(engine, runner)
    rectifier = Rectifier.of(circuit, runner)
    if load_ohm is not None and held_v is not None:
        raise InputError("give the load as one of load_ohm and held_v")
    axes = {PARAMETER_PREFIX + name.lower(): v for name, v in (parameters or {}).items()}
    given = {"temperature_c": temperature_c, "frequency_hz": frequency_hz}
    axes |= {name: rectifier.condition(name, values) for name, values in given.items()}
    axes |= (
        {"held_v": held_v}
        if held_v is not None
        else {"load_ohm": rectifier.condition("load_ohm", load_ohm)}
    )
    axes["input_dbm"] = rectifier.condition("input_dbm", input_dbm)
    grid = {name: as_values(name, values) for name, values in axes.items()}
    _check_size(grid, each_frequency=match_hz == "each")
    if match_hz is not None and rectifier.built_in is None:
        raise InputError("match_hz is for built-ins: a deck of your own is simulated as written")

    if match_hz is None and rectifier.built_in:
        carriers_hz = sorted(grid["frequency_hz"])
        match_hz = min(carriers_hz, key=lambda hz: abs(2 * hz - carriers_hz[0] - carriers_hz[-1]))
    source_ohm, others = rectifier.source(source), read_tones(tones)
    names = [name.removeprefix(PARAMETER_PREFIX) for name in list(grid)[:-4]]
    benches, circuits = [], {}
    for *values, heat_c, carrier_hz, load in itertools.product(*list(grid.values())[:-1]):
        key = *values, carrier_hz if match_hz == "each" else float(match_hz or 0)
        if key not in circuits:
            circuits[key] = rectifier.circuit(key[-1], dict(zip(names, values, strict=True)))
        benches += [
            Bench(
                circuit=circuits[key],
                frequency_hz=carrier_hz,
                input_w=input_w,
                load_ohm=load if held_v is None else 0.0,
                load_v=0.0 if held_v is None else load,
                source_ohm=source_ohm,
                temperature_c=heat_c,
                tones=tuple(other.beside(input_w) for other in others),
            )
            for input_w in dbm_to_w(grid["input_dbm"]).tolist()
        ]
    check_antenna(benches, solver)
    frame = tabulate(
        pd.MultiIndex.from_product(list(grid.values()), names=list(grid)).to_frame(index=False),
        benches,
        solver,
    )
    if others:
        frame = frame.assign(**tone_columns(benches, solver))
    warnings = [warning for made in circuits.values() for warning in made.warnings]
    frame.attrs = {"warnings": list(dict.fromkeys(warnings)), "files": list(rectifier.deck.files)}
    frame.attrs |= {"parameters": benches[0].circuit.parameters, "match_hz": match_hz}
    return frame


def _check_size(grid: Mapping[str, list[float]], *, each_frequency: bool) -> None:
    counts = [len(values) for values in grid.values()]
    for count, limit, what in [
        (math.prod(counts), MAX_POINTS, "points"),
        (math.prod(counts[:-2]), MAX_CIRCUITS, "circuits, temperatures and frequencies together"),
        (counts[-3] * each_frequency, MAX_MATCHES, "frequencies to match a built-in for"),
    ]:
        if count > limit:
            raise InputError(f"the sweep has {count:,} {what}, past the limit of {limit:,}")
    if min(grid.get("load_ohm", [1.0])) <= 0:
        raise InputError(f"load_ohm must be positive, got {min(grid['load_ohm']):g}")
    if outside := [value for value in grid["input_dbm"] if not -120 <= value <= 60]:
        raise InputError(f"input_dbm must be from -120 to 60, got {outside[0]:g}")


def tabulate(grid: pd.DataFrame, benches: Sequence[Bench], solver: Engine) -> pd.DataFrame:
    """Solve `benches`, whose conditions are the rows of `grid`, ending in load and power."""
    found = to_arrays(solver.solve(benches))
    z_ohm = found["z_in_ohm"]
    source_ohm = np.array([bench.carrier_ohm for bench in benches])
    s11 = (z_ohm - source_ohm.conj()) / (z_ohm + source_ohm)
    results = pd.DataFrame(
        {
            "output_v": found["output_v"],
            "output_w": found["output_w"],
            "absorbed_w": found["absorbed_w"],
            "pce": found["output_w"] / [bench.total_w for bench in benches],
            "pce_absorbed": found["output_w"]
            / np.where(found["absorbed_w"], found["absorbed_w"], np.inf),
            "z_in_real_ohm": z_ohm.real,
            "z_in_imag_ohm": z_ohm.imag,
            "engine": found["engine"],
            "output_a": found["output_a"],
            "s11_db": to_db(np.abs(s11) ** 2),
            "ripple_v": found["ripple_v"],
            "stress": found["stress"],
        }
    )
    leading = grid.columns[:-3:-1]
    return pd.concat([grid[leading], results, grid.drop(columns=leading).iloc[:, ::-1]], axis=1)
