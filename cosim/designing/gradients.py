"""`cosim.gradients`: how a rectifier's efficiency and stress answer to each of its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier, Source
from cosim.errors import InputError
from cosim.lists import Values, as_value, as_values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.search.vary import Vary, split_items
from link.units import dbm_to_w
from netlists.sizing import LOAD, changes_tables, free_parameters
from netlists.steady.bench import Bench

MOST_POINTS = 10_000
_STEP, _TABLE_STEP = 1e-5, 1e-2


@accepts_runner
def gradients(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: Values,
    input_dbm: Values,
    load_ohm: float,
    vary: Vary | None = None,
    parameters: Mapping[str, float] | None = None,
    temperature_c: float | None = None,
    source: Source = None,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The derivatives of a rectifier's PCE and stress with respect to its parameters and load.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file or a `Rectifier`. Harmonic balance must cover it.
    frequency_hz, input_dbm : float, array_like or str
        The carriers and the available powers, in up to 10,000 combinations.
    load_ohm : float
        The load resistor.
    vary : str or sequence of str, optional
        The names of the ``.param`` values. By default those that `cosim.design` would choose in a
        deck of your own.
    parameters, temperature_c, source : optional
        As for `cosim.harvest`, with one value each.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        A row for each ``frequency_hz``, ``input_dbm`` and ``parameter``, the last of which is
        ``load_ohm``. It has the parameter's ``value``, the ``pce`` and ``stress`` there, and
        ``pce_slope`` and ``stress_slope`` per unit of the parameter.

    Notes
    -----
    The derivatives come from the adjoint of harmonic balance, so one solve with the transposed
    Jacobian serves all parameters. ngspice does not check them. In the tests they are within 1e-4
    of finite differences of whole steady states, as a share of the largest derivative with respect
    to a parameter's logarithm. One with respect to a device's model or ``w=`` is a difference of
    two device tables, and is good to about 1 %.

    Examples
    --------
    >>> gradients(
    ...     "doubler", frequency_hz=900e6, input_dbm=-12, load_ohm=1e4, vary="l_match,q"
    ... )  # doctest: +SKIP
    """
    from netlists.harmonic.gradients import Gradients, RewiredError

    runner = Runner(jobs, cache, progress)
    rectifier, engine = Rectifier.of(circuit, runner), Engine("hb", runner)
    carriers_hz, powers_dbm = (
        as_values("frequency_hz", frequency_hz),
        as_values("input_dbm", input_dbm),
    )
    if len(carriers_hz) * len(powers_dbm) > MOST_POINTS:
        raise InputError(f"gradients takes at most {MOST_POINTS:,} frequencies times powers")
    if (load_ohm := as_value(LOAD, load_ohm)) <= 0:
        raise InputError(f"load_ohm must be positive, got {load_ohm:g}")
    deck = rectifier.deck
    given = rectifier.parameters(
        float(np.sqrt(min(carriers_hz) * max(carriers_hz))), parameters or {}
    )
    names = [name.lower() for name, _ in split_items(vary or "") if name.lower() != LOAD]
    deck.check_parameters(dict.fromkeys(names, 1.0))
    values = deck.values(names or ([] if vary else free_parameters(deck, {})[0]), given)
    at, steps = given | values, {}
    for name, value in values.items():
        if not value:
            raise InputError(f"{name} is 0, which gives it no scale to take a slope on")
        is_tabulated = changes_tables(deck, at, {name: value * (1 + _STEP)})
        steps[name] = value * (_TABLE_STEP if is_tabulated else _STEP)
    made, rows = deck.circuit(at), []
    slopes_of, solver = Gradients(engine.balance, deck.circuit), engine.solver()
    for carrier_hz in carriers_hz:
        benches = [
            Bench(
                circuit=made,
                frequency_hz=carrier_hz,
                input_w=input_w,
                load_ohm=load_ohm,
                source_ohm=rectifier.source(source),
                temperature_c=rectifier.condition("temperature_c", temperature_c),
            )
            for input_w in dbm_to_w(powers_dbm).tolist()
        ]
        check_antenna(benches, engine)
        if (adjoints := [solver.adjoint(bench) for bench in benches]).count(None):
            raise InputError(f"{rectifier.name} has no diode or transistor")
        known = [adjoint for adjoint in adjoints if adjoint]
        try:
            sides = [{name: sign * step for name, step in steps.items()} for sign in (1, -1)]
            slopes = np.mean([slopes_of.slopes(known, at, side) for side in sides], axis=0)
        except RewiredError:
            raise InputError(
                "one of these parameters changes the wiring, so has no slope"
            ) from None
        for dbm, adjoint, own in zip(powers_dbm, known, slopes, strict=True):
            per_w, (output_w, stress) = 1 / adjoint.bench.input_w, adjoint.figures
            rows += [
                (carrier_hz, dbm, name, value, output_w * per_w, stress, by_w * per_w, by_stress)
                for (name, value), (by_w, by_stress) in zip(
                    (values | {LOAD: load_ohm}).items(), own.T, strict=True
                )
            ]
    columns = ["frequency_hz", "input_dbm", "parameter", "value", "pce", "stress"]
    return pd.DataFrame(rows, columns=[*columns, "pce_slope", "stress_slope"])
