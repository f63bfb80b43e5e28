"""The report of `cosim inspect`: one point from inside, and the sweeps around it."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import cosim
from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier
from cosim.circuits.single import single_bench
from cosim.circuits.sweeps import tabulate
from cosim.errors import INPUT_ERRORS
from link.units import from_db, w_to_dbm
from netlists.steady.bench import Bench
from studies.frame.figures import new_figure
from studies.frame.report import Picture, Report, Table, quantity
from studies.frame.run import Run

_MOST_SIGNALS = 6


def _waves(run: Run, inside: cosim.Inspection, probes: list[str]) -> Picture:
    chosen = [str(inside.wave(name).name) for name in probes] or inside.default_signals
    kinds = [[name for name in chosen if name[0] == kind] for kind in "vi"]
    kinds = [names if probes else names[:_MOST_SIGNALS] for names in kinds if names]
    figure, axes = new_figure(2, len(kinds))
    for i, names in enumerate(kinds):
        cosim.plot.waveforms(inside, names, axes[2 * i])
        cosim.plot.spectrum(inside, names, axes[2 * i + 1])
    return run.figure("waves", figure, "One cycle, and its spectrum. waves.csv has every signal.")


def _solved(benches: list[Bench], engine: Engine) -> pd.DataFrame:
    rows = [(b.frequency_hz, b.load_ohm, round(float(w_to_dbm(b.input_w)), 9)) for b in benches]
    grid = pd.DataFrame(rows, columns=["frequency_hz", "load_ohm", "input_dbm"])
    return tabulate(grid, benches, engine)


def _around(bench: Bench, engine: Engine) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The same circuit against power, against frequency, and against power and load."""
    every = 1 if engine.is_quick([bench]) else 5
    powers_w = bench.input_w * from_db(np.arange(-20, 11, every))
    by_power = [replace(bench, input_w=w) for w in powers_w.tolist()]
    by_frequency = []
    for share in np.linspace(0.8, 1.2, 41)[::every].tolist():
        with contextlib.suppress(*INPUT_ERRORS):  # A measured file may not reach so far.
            by_frequency.append(replace(bench, frequency_hz=share * bench.frequency_hz))
    loads_ohm = (bench.load_ohm * np.geomspace(1 / 30, 30, 21)[::every]).tolist()
    by_load = [replace(one, load_ohm=ohm) for ohm in loads_ohm for one in by_power[::2]]
    return _solved(by_power, engine), _solved(by_frequency, engine), _solved(by_load, engine)


def report_inside(run: Run, rectifier: Rectifier, keys: dict[str, Any], probes: list[str]) -> None:
    inside = cosim.inspect(rectifier, **keys, **run.runner.keywords)
    waves = _waves(run, inside, probes)
    engine = Engine(keys["engine"], run.runner)
    bench = single_bench(rectifier, engine, **{k: v for k, v in keys.items() if k != "engine"})
    pulled = cosim.source_pull(rectifier, **keys, **run.runner.keywords)
    by_power, by_frequency, by_load = _around(bench, engine)
    charts, (left, right) = new_figure(2, row_height_in=3.4)
    cosim.plot.smith(by_power, left, along="input_dbm").set_title("Against power")
    cosim.plot.smith(by_frequency, right, along="frequency_hz").set_title("Against frequency")
    maps, (left, right) = new_figure(2, row_height_in=3.2)
    cosim.plot.source_pull(pulled, left)
    cosim.plot.load_map(by_load, right)
    for name, table in [
        ("waves", inside.waves),
        ("spectrum", inside.spectrum),
        ("radiated", inside.radiated),
        ("impedance", pd.concat([by_power, by_frequency])),
        ("source_pull", pulled),
        ("load_map", by_load),
    ]:
        run.csv(f"{name}.csv", table)

    point, best = inside.point, pulled.iloc[pulled["pce"].argmax()]
    headline = (
        f"PCE {point.output_w / bench.input_w:.1%} at {quantity(point.output_v, 'V')}, with an "
        f"input impedance of {point.z_in_ohm:.3g} Ω. A source of "
        f"{complex(best['source_real_ohm'], best['source_imag_ohm']):.3g} Ω would give "
        f"{best['pce']:.1%}."
    )
    radiated = Table(
        inside.radiated.drop(columns="power_w"),
        "What goes back to the antenna. The first harmonic is the reflected wave",
        {"power_dbm": ".1f", "dbc": ".1f", "frequency_hz": ".4g"},
    )
    run.warnings += bench.circuit.warnings
    run.summary += [radiated, headline]
    run.report = Report(f"Inside {rectifier.name}", str(bench))
    run.report.section("Waveforms", headline, waves, radiated)
    run.report.section(
        "Matching",
        run.figure("smith", charts, "The large-signal input impedance, about 50 Ω."),
        run.figure("maps", maps, "PCE in per cent against the source, and against power and load."),
    )
