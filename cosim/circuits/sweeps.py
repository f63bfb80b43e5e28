"""`cosim.harvest`: a rectifier's steady state over a grid of conditions."""

from __future__ import annotations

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
    r"""Simulate a rectifier's steady state at every combination of the values given.

    The rectifier is fed by a sine source and loaded by a resistor or a DC voltage. Its power
    conversion efficiency counts only the DC output, over the power available from the source:

    .. math:: \mathrm{PCE} = \bar V_\mathrm{out} \bar I_\mathrm{out} / P_\mathrm{avail}

    Each condition may be a number, a sequence, or text such as ``"-30:0:1"`` or ``"10k,20k"``. One
    that is left out is taken from the deck's own source, load and ``.temp``, if it has them.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name (see `netlists.BUILT_IN`), a SPICE file, or a `Rectifier` where the
        subcircuit or its ports must be chosen.
    frequency_hz : float, array_like or str, optional
        The carrier frequency.
    input_dbm : float, array_like or str, optional
        The power available from the source, from -120 to 60 dBm.
    load_ohm : float, array_like or str, optional
        A resistor across the output.
    held_v : float, array_like or str, optional
        A DC voltage at which the output is held, in place of `load_ohm`.
    temperature_c : float, array_like or str, optional
        The circuit's temperature. By default the deck's, or else 27 °C.
    parameters : mapping, optional
        One or several values for any ``.param`` of the deck, by name.
    source : complex, str, Path or netlists.Antenna, optional
        The source's impedance in ohms, or an antenna or its Touchstone file. By default the deck's,
        or else 50 Ω. An impedance is exact at the carrier. At DC and the harmonics it is R and L in
        series or R and C in parallel, so it passes DC.
    tones : str or sequence, optional
        Up to three further carriers, each as ``"2.45e9@-15"`` or ``(2.45e9, -15)`` in hertz and
        dBm. One given by its frequency alone follows `input_dbm`.
    match_hz : float or "each", optional
        The frequency for which a built-in is matched. By default it is the swept frequency nearest
        the middle, so that a sweep shows one circuit. ``"each"`` matches it anew at each of up to
        200 frequencies.
    engine : {"auto", "hb", "ngspice"}, default "auto"
        The solver; see Notes.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        As ``harvest.csv``, with a row for each combination and ``input_dbm`` changing fastest. Its
        columns are the conditions, with ``param_NAME`` for each parameter, and:

        - ``output_v``, ``output_a``, ``output_w``: the means at the load, and their product.
        - ``absorbed_w``: the power that enters the RF port.
        - ``pce``, ``pce_absorbed``: ``output_w`` over the available and over the absorbed power.
        - ``z_in_real_ohm``, ``z_in_imag_ohm``: the large-signal input impedance at the carrier.
        - ``s11_db``: the reflected power, referred to the source's own impedance.
        - ``ripple_v``: the output's peak-to-peak ripple.
        - ``stress``: the highest peak voltage of any device over its rating.
        - ``engine``: the solver that made the row.

        With `tones`, ``pce`` is over the sum of the powers, ``total_input_dbm``, and the impedance
        is at the first carrier. ``tone1_hz`` and ``tone1_dbm`` describe each further carrier, and
        ``alone_w`` and ``tone1_alone_w`` are what each gives without the others.

        ``attrs`` holds the deck's ``warnings`` and ``files``, the ``parameters`` of the first row's
        circuit, and ``match_hz``.

    Notes
    -----
    A sweep may have 1,000,000 points, and 20,000 combinations of circuit, temperature and
    frequency. A point that does not converge is never returned: the run fails and names it.

    **ngspice** finds the steady state by shooting on ngspice's own transient. It takes any circuit
    that the loader accepts, and checks that the cycle is stable.

    **hb** is harmonic balance on device tables that ngspice makes. It covers R, L, C, K, linear
    controlled sources, DC sources, lines, parts given by frequency, behavioural sources, nonlinear
    R, L and C, diodes, BSIM3, BSIM4, MOS levels 1 to 3 without ``TOX``, and bipolars that do not
    have both resistances and capacitances. It cannot see an oscillation, and where a circuit has
    two stable states it follows the sweep upwards.

    **auto** uses ngspice for a sweep too short to repay the tables, which is about ten points, and
    otherwise harmonic balance. ngspice then checks both ends and the middle of the sweep, the least
    and the most stressed point, and one more point for each doubling past 32. Where a check differs
    by over 0.25 %, each curve of the sweep gets such checks and is bisected, and ngspice solves
    every point that does not lie between two checks of its curve that agree. The choice depends
    only on the deck and the sweep.

    **Accuracy** is relative down to a PCE of 1e-7. Below that, errors count against that floor, and
    a difference in PCE under 1e-10 (1e-5 for a held output) is ignored. At such a point, and with
    several carriers, the absorbed power and the input impedance are held five times less tightly.

    **Several carriers** drift in phase against one another, so for 900 and 1800 MHz the result is
    that of the mean output voltage over their relative phase. The order of intermodulation rises
    until the output moves by under 0.2 % (0.3 % with more than two carriers), to at most 56, 17 or
    11 for two, three or four carriers. ngspice needs a period that the carriers share, so the spot
    checks run both engines with the further carriers moved by up to 1.5 %. Where that period is
    over 20 cycles and the circuit has lines or S-parameters, they put the whole power on the first
    carrier. The engine ``"ngspice"`` takes only carriers that repeat together within 200 cycles and
    are in no simple ratio.

    Results are cached by the flat netlist and the antenna's data, so editing an included file is
    noticed. Device tables are cached separately, and serve every circuit with that device.

    Examples
    --------
    >>> sweep = harvest(
    ...     "doubler", frequency_hz=900e6, input_dbm="-30:0:1", load_ohm=1e4
    ... )  # doctest: +SKIP
    >>> sweep.plot("input_dbm", "pce")  # doctest: +SKIP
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
