"""`cosim.harvest_waveform`: what a rectifier makes of any complex envelope."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.cache import Arrays
from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine
from cosim.circuits.rectifier import Rectifier, Source
from cosim.errors import InputError
from cosim.lists import Values, as_values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.tables.choices import Choices, ColumnChoices, RowChoices
from cosim.waveforms.knots import Knots
from cosim.waveforms.model import ModulatedRectifier, Verdict, method_warnings
from cosim.waveforms.signals import Signal, as_envelopes, require_baseband
from cosim.waveforms.tabled import (
    TabledRectifier,
    is_table,
    read_surface,
    refuse_circuit_options,
    tabled_waveforms,
)
from link.units import dbm_to_w, to_db
from link.waveforms.envelopes import Envelope
from netlists.steady.bench import Bench

MAX_POINTS = 20_000
_SPAN_DB = 10
"""The powers, and the loads, that share a lattice."""
_CURVES_A_TASK = 12
_CURVE = ["waveform", "load_ohm", "output_f"]
_REPLAY_STEP_DB = 5
_CORRECTION_STEP_DB = 10


def _verdicts(
    time_constants_s: Mapping[float, float], judge: Callable[[float], Verdict]
) -> dict[float, Verdict]:
    """For rising powers. Between close replays that agree, the correction is interpolated."""
    knots, found = Knots(list(time_constants_s), _REPLAY_STEP_DB, time_constants_s), {}
    gains: dict[float, float] = {}
    kinds: dict[float, str | None] = {}
    while wanted := knots.wanted(gains, kinds):
        for p in wanted:
            found[p] = verdict = judge(p)
            # Without a replay a verdict costs next to nothing, and a transient may be wanted there.
            gains[p], kinds[p] = (
                verdict.gain,
                {"unchecked": None}.get(verdict.method, verdict.method),
            )
    return found | {
        p: Verdict(found[at].method, gain, _shape_at(p, found))
        for p, gain, at in knots.between(gains, kinds)
    }


def _shape_at(power_dbm: float, verdicts: Mapping[float, Verdict]) -> tuple[float, float]:
    known_dbm = sorted(verdicts)
    shapes = np.transpose([verdicts[p].shape for p in known_dbm])
    mean, swing = (float(np.interp(power_dbm, known_dbm, one)) for one in shapes)
    return mean, swing


def _solve_curve(
    rectifier: ModulatedRectifier, middle: Bench, signal: Envelope, curve: pd.DataFrame
) -> pd.DataFrame:
    """The results at the powers of one waveform, load and filter."""
    load_ohm, added_f = map(float, curve[["load_ohm", "output_f"]].iloc[0])
    benches = {
        p: replace(middle, input_w=float(dbm_to_w(p)), load_ohm=load_ohm)
        for p in sorted(set(curve["input_dbm"]))
    }
    fine, rows = signal.resolved(), {}
    for power_dbm, bench in benches.items():
        response = rectifier.respond(bench, fine, added_f)
        rows[power_dbm] = {
            "surface_w": response.rms_v**2 / load_ohm,
            "output_v": response.output_v.mean(),
            "ripple_v": np.ptp(response.output_v),
            "tone_w": rectifier.tone(bench, added_f).output_v ** 2 / load_ohm,
            "time_constant_s": response.time_constant_s,
            "stress": response.stress,
        }
    times_s = {p: row["time_constant_s"] for p, row in rows.items()}
    verdicts = _verdicts(times_s, lambda p: rectifier.judge(benches[p], signal, added_f))
    return pd.DataFrame(
        [rows[p] | {"verdict": verdicts[p]} for p in curve["input_dbm"]], curve.index
    )


def _solve_span(
    bench: Bench, curves: Sequence[pd.DataFrame], signals: Sequence[Envelope], engine: Engine
) -> pd.DataFrame:
    ends = pd.concat(curves).agg(["min", "max"])
    input_w, load_ohm = dbm_to_w(ends["input_dbm"].mean()), math.sqrt(math.prod(ends["load_ohm"]))
    middle = replace(bench, input_w=float(input_w), load_ohm=load_ohm)
    rectifier = ModulatedRectifier(middle, engine)
    return pd.concat(
        _solve_curve(rectifier, middle, signals[one["waveform"].iloc[0]], one) for one in curves
    )


def _spans(values_db: pd.Series) -> np.ndarray:
    """The lowest value of the span that each lies in."""
    starts = [-math.inf]
    for value in np.unique(values_db):
        if value > starts[-1] + _SPAN_DB + 1e-9:
            starts.append(value)
    return np.take(starts, np.searchsorted(starts, values_db, "right") - 1)


def _tasks(grid: pd.DataFrame, size: int) -> Iterator[list[pd.DataFrame]]:
    """Up to `size` curves that can share a lattice. High powers take longest, and come first."""
    for _, span in grid.groupby([-_spans(grid["input_dbm"]), _spans(grid["load_ohm"].map(to_db))]):
        curves = [curve for _, curve in span.groupby(_CURVE[::-1])]
        count = math.ceil(len(curves) / size)
        yield from (
            curves[n * len(curves) // count : (n + 1) * len(curves) // count] for n in range(count)
        )


def _doubted(curve: pd.DataFrame) -> Iterator[dict[float, Verdict]]:
    """Each run of powers that transients are to settle."""
    verdicts = dict(
        sorted(zip(curve["input_dbm"], curve["verdict"], strict=True), key=lambda pair: pair[0])
    )
    for _, run in groupby(verdicts.items(), lambda pair: pair[1].method):
        own = dict(run)
        if ready := [p for p, verdict in own.items() if verdict.pending]:
            yield {p: verdict for p, verdict in own.items() if ready[0] <= p <= ready[-1]}


def _settled(runs: Sequence[dict[float, Verdict]], runner: Runner) -> list[dict[float, Verdict]]:
    """Each run as transients correct it. They are run in rounds, at as few powers as will do."""
    known: list[dict[float, float]] = [{} for _ in runs]
    changes: list[dict[float, Verdict]] = [{} for _ in runs]
    kinds = [{p: verdict.method for p, verdict in run.items()} for run in runs]
    # Where the envelope was followed, only its own small error is left to find.
    steps_db = [
        _REPLAY_STEP_DB if "unchecked" in k.values() else _CORRECTION_STEP_DB for k in kinds
    ]
    ready = [
        Knots([p for p in run if run[p].pending], db)
        for run, db in zip(runs, steps_db, strict=True)
    ]
    while wanted := [(n, p) for n, one in enumerate(ready) for p in one.wanted(known[n], kinds[n])]:
        verdicts = [runs[n][p] for n, p in wanted]
        found = runner.map(lambda one: one.settled(runner), verdicts, "Running transients")
        for (n, p), before, after in zip(wanted, verdicts, found, strict=True):
            known[n][p] = after.gain / before.gain
            changes[n][p] = replace(after, shape=tuple(np.divide(after.shape, before.shape)))
    settled = []
    for run, own, kind, changed in zip(runs, known, kinds, changes, strict=True):
        own |= {p: x for p, x, _ in Knots(list(kind), math.inf).between(dict(own), kind)}
        shapes = {p: tuple(np.multiply(run[p].shape, _shape_at(p, changed))) for p in own}
        settled.append({p: Verdict("transient", run[p].gain * own[p], shapes[p]) for p in own})
    return settled


def _solve(bench: Bench, grid: pd.DataFrame, signals: Sequence[Envelope], engine: Engine) -> Arrays:
    runner, size = engine.runner, _CURVES_A_TASK if engine.prepare([bench]) else len(grid)
    parts = runner.map(
        lambda curves: _solve_span(bench, curves, signals, engine),
        list(_tasks(grid, size)),
        "Following the waveforms",
        forked=True,
    )
    found = pd.concat(parts).sort_index()
    verdicts = found.pop("verdict")
    curves = (curve for _, curve in grid.assign(verdict=verdicts).groupby(_CURVE))
    runs = [(curve["input_dbm"], run) for curve in curves for run in _doubted(curve)]
    for (dbm, _), by_power in zip(runs, _settled([run for _, run in runs], runner), strict=True):
        verdicts.update(dbm.map(by_power).dropna())
    found["gain"], found["method"] = [v.gain for v in verdicts], [v.method for v in verdicts]
    found[["output_v", "ripple_v"]] *= np.array([v.gain * np.array(v.shape) for v in verdicts])
    return {str(name): np.array(column.tolist()) for name, column in found.items()}


def _from_table(
    path: Path,
    signals: list[Envelope],
    frequency_hz: float,
    values: Mapping[str, list[float]],
    choices: Choices,
) -> pd.DataFrame:
    surface, warnings = read_surface(path, frequency_hz, choices)
    loads = product(values.get("load_ohm", [None]), values.get("held_v", [None]))
    rectifiers = [TabledRectifier(surface, *load) for load in loads]
    frame = tabled_waveforms(rectifiers, signals, np.array(values["input_dbm"]))
    frame.attrs = {"warnings": warnings + frame.attrs["warnings"], "files": [path]}
    return frame


@accepts_runner
def harvest_waveform(
    circuit: str | Path | Rectifier,
    waveforms: Signal | Sequence[Signal],
    *,
    frequency_hz: float,
    input_dbm: Values,
    load_ohm: Values | None = None,
    output_f: Values = 0.0,
    held_v: Values | None = None,
    temperature_c: float | None = None,
    parameters: Mapping[str, float] | None = None,
    source: Source = None,
    engine: str = "auto",
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> pd.DataFrame:
    r"""Simulate a rectifier under modulated carriers, and compare it with an unmodulated one.

    With :math:`x(t)` the envelope at unit mean power and :math:`I(P, V)` the rectifier's DC
    current, the output voltage is the periodic solution of

    .. math:: C \frac{dV}{dt} = I\left(\bar P \, |x(t)|^2, V\right) - \frac{V}{R}

    which is then checked, and corrected, on the whole circuit.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, a SPICE file, a `Rectifier`, or a measured table with several loads or
        voltages at each power.
    waveforms : link.Envelope, str, Path or a sequence of them
        Envelopes, or kinds or SigMF files as `cosim.waveform` takes them. Each is taken to repeat.
        It is resampled to seven times its bandwidth, and may then have 8.4 million samples.
    frequency_hz : float
        The carrier frequency.
    input_dbm : float, array_like or str
        The mean available power, silences included, from -80 to 40 dBm.
    load_ohm : float, array_like or str, optional
        The load resistor, which a circuit needs.
    output_f : float, array_like or str, default 0
        A capacitor across the load, in addition to the circuit's own.
    held_v : float, array_like or str, optional
        For a table, in place of `load_ohm`: the voltage that the load is steered to. A voltage out
        of reach gives way to the table's lightest load. With neither, each waveform has its best
        load within the table.
    temperature_c, parameters, source, engine : optional
        For a circuit, as for `cosim.harvest`, with one value each.
    columns, rows : mapping, optional
        For a table, as in `read_measurements`.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    DataFrame
        As ``waveform.csv``, with a row for each of up to 20,000 combinations of ``waveform``,
        ``load_ohm``, ``output_f`` and ``input_dbm``:

        - ``output_w``, ``pce``: the mean of V²/R without the carrier's own ripple, and its share of
          the mean input.
        - ``output_v``, ``ripple_v``, ``time_constant_s``: the mean of V, its swing, and how fast it
          settles.
        - ``tone_w``, ``gain_db``: the output for an unmodulated carrier of the same power, and the
          waveform's gain over it.
        - ``surface_w``, ``method``: the result of the equation alone, and what checked or replaced
          it.
        - ``stress``: the highest device voltage over its rating, at the waveform's peaks.
        - ``papr_db``, ``rms_bandwidth_hz``: the PAPR, and the width of a flat band with the same
          mean square frequency.

        A table has no ripple, time constant or stress. It adds ``beyond_table``, the share of the
        energy that arrives above its powers or at under 0.7 of its lowest voltage; over 5 % gives a
        warning. ``attrs["warnings"]`` holds the warnings.

    Notes
    -----
    **A circuit's** I(P, V) is simulated wherever the waveform goes, also above open circuit. Where
    a held output makes the rectifier oscillate, as a cross-coupled one does, it is the mean of a
    transient. C counts each capacitor by the square of its share of the output voltage.

    The equation leaves out the matching network's bandwidth and the dynamics of the inner
    capacitors. So a stretch of the waveform is replayed on the whole circuit, and the ratio of the
    two results corrects the output. The ``method`` is:

    - ``surface`` if envelope harmonic balance confirms that the waveform's speed changes the power
      by under 1.5 %.
    - ``transient`` if it does not, or does not apply, so that ngspice ran the modulated carrier.
    - ``envelope`` if a transient would need over 30,000 carrier cycles or the engine is ``"hb"``,
      so that the result is that of envelope harmonic balance.
    - ``unchecked`` if neither replay is possible.

    All but the first give a warning. Envelope harmonic balance covers the strongest stretch of 128
    over the bandwidth, or of 32 if that changes the power by under 0.2 %. Before a transient it
    covers at least 8,000 carrier cycles, and the transient measures its error on 1,000 of them. A
    transient that stands alone covers the 8,000. Either lasts at least 32 over the bandwidth, or
    the whole period. Capacitors too large to settle in that time are reduced until the equation's
    voltage moves by 0.4 %, which the ratio takes out again. Where the spectrum moves, as a chirp's
    does, up to eight stretches are replayed and weighted by their energy.

    In a sweep the ratio is interpolated between powers up to 5 dB apart, and closer ones wherever a
    straight line would be off by 0.1 % of the voltage or the time constant changes twofold. A
    transient's correction of envelope harmonic balance is found up to 10 dB apart. A scenario runs
    no transient where the output is under 10 nW or a tone would stress a device to 1.3 times its
    rating.

    **A table** says nothing of speed, so the output is taken to be steady and the current is
    averaged over the envelope. The current is linear in amplitude above the table's powers, and in
    power below them. Above open circuit, as in every trough, it flows back, up to a leakage
    current. That follows from how the current curves at the lowest powers, or else is a doubler's:
    54 mV times the slope at open circuit.

    Examples
    --------
    >>> harvest_waveform(
    ...     "doubler", ["two-tone", "ofdm"], frequency_hz=900e6, input_dbm=-25, load_ohm=21e3
    ... )  # doctest: +SKIP
    """
    runner = Runner(jobs, cache, progress)
    solver = Engine(engine, runner)
    signals = as_envelopes(waveforms)
    axes = {"load_ohm": load_ohm, "held_v": held_v, "output_f": output_f, "input_dbm": input_dbm}
    values = {name: as_values(name, given) for name, given in axes.items() if given is not None}
    if not 0 < (count := len(signals) * math.prod(map(len, values.values()))) <= MAX_POINTS:
        raise InputError(f"the sweep must have 1 to {MAX_POINTS:,} points, got {count:,}")
    for name, low, high in [("load_ohm", 1, 1e9), ("output_f", 0, 1e3), ("input_dbm", -80, 40)]:
        if outside := [value for value in values.get(name, ()) if not low <= value <= high]:
            raise InputError(f"{name} must be from {low:g} to {high:g}, got {outside[0]:g}")
    for signal in signals:
        require_baseband(signal, frequency_hz)
    if is_table(circuit):
        refuse_circuit_options(any(values["output_f"]), temperature_c, parameters, source, engine)
        return _from_table(
            Path(str(circuit)), signals, frequency_hz, values, Choices(columns, rows)
        )
    if load_ohm is None or held_v is not None or columns or rows:
        raise InputError("a circuit needs load_ohm; held_v, columns and rows go only with a table")
    grid = pd.DataFrame(
        product(range(len(signals)), *values.values()), columns=["waveform", *values]
    )
    rectifier = Rectifier.of(circuit, runner)
    bench = Bench(
        circuit=rectifier.circuit(frequency_hz, parameters),
        frequency_hz=frequency_hz,
        input_w=1.0,
        load_ohm=1.0,
        source_ohm=rectifier.source(source),
        temperature_c=float(rectifier.condition("temperature_c", temperature_c)),
    )
    powers_w, load = dbm_to_w(values["input_dbm"]).tolist(), values["load_ohm"][0]
    check_antenna([replace(bench, input_w=w, load_ohm=load) for w in powers_w], solver)
    key = f"waveforms {engine} {bench!r} {[signal.digest for signal in signals]} {values}"
    found = runner.remember(key, lambda: _solve(bench, grid, signals, solver))

    output_w, each = found["surface_w"] * found["gain"] ** 2, [signals[i] for i in grid["waveform"]]
    frame = pd.DataFrame(
        {
            "waveform": [signal.name for signal in each],
            **grid[["input_dbm", "load_ohm", "output_f"]],
            "output_w": output_w,
            "pce": output_w / dbm_to_w(grid["input_dbm"]),
            **{name: found[name] for name in ("output_v", "ripple_v", "tone_w")},
            "gain_db": to_db(output_w / found["tone_w"]),
            **{name: found[name] for name in ("method", "surface_w", "time_constant_s", "stress")},
            "papr_db": to_db([signal.papr for signal in each]),
            "rms_bandwidth_hz": [signal.bandwidth_hz for signal in each],
        }
    )
    warnings = list(bench.circuit.warnings)
    for label, own in frame.groupby("waveform", sort=False):
        warnings += method_warnings(str(label), list(own["method"]), list(own["input_dbm"]))
    frame.attrs = {"warnings": warnings, "files": list(rectifier.deck.files)}
    return frame


def current_table(
    circuit: str | Path | Rectifier,
    *,
    frequency_hz: float,
    input_w: Values,
    output_v: Values,
    runner: Runner,
) -> np.ndarray:
    """I(P, V) in amperes, shape (powers, voltages), down to no power and past open circuit."""
    rectifier = Rectifier.of(circuit, runner)
    powers_w, volts = np.array(as_values("input_w", input_w)), as_values("output_v", output_v)
    bench = Bench(
        circuit=rectifier.circuit(frequency_hz),
        frequency_hz=frequency_hz,
        input_w=float(powers_w.max()) / 10,
        load_ohm=1e4,
    )

    def compute() -> Arrays:
        engine = Engine("auto", runner)
        engine.prepare([bench])
        lattice = ModulatedRectifier(bench, engine).lattice
        return {"current_a": lattice.current_a(powers_w[:, None], volts)}

    return runner.remember(f"table {bench!r} {powers_w.tolist()} {volts}", compute)["current_a"]
