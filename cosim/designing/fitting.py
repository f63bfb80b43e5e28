"""`cosim.fit`: a deck's parameters adjusted to a measured table, judged on rows held out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.circuits.antennas import check_antenna
from cosim.circuits.engine import Engine
from cosim.circuits.parameters import Ranges, built_in_ranges, parameter_ranges, within
from cosim.circuits.rectifier import Rectifier, Source
from cosim.designing.fitting_rows import hold_out, read_rows, thin
from cosim.designing.fitting_search import LOOSEST_FACTOR, Search, leeway
from cosim.errors import InputError
from cosim.lists import Values, as_values
from cosim.runner import Progress, Runner, accepts_runner
from cosim.search.ranges import Range
from cosim.search.vary import Vary, split_items
from cosim.tables.choices import Choices, ColumnChoices, RowChoices
from link.brief import brief, brief_html
from link.units import w_to_dbm
from netlists.circuit import Circuit
from netlists.steady.bench import Bench

FORMAT_VERSION = 1
# What `board` varies unless told otherwise, and the factors on its start between which it stays.
BOARD_RANGES = {
    "l_match": (1 / 8, 4),
    "c_in": (1 / 30, 30),
    "c_pad": (1 / 12, 12),
    "q": (1 / 8, 5),
    "q_pad": (1 / 10, 10),
    "loss_db": (1 / 20, 8),
    "l_package": (1 / 10, 5),
    "r_contact": (1 / 20, 20),
    "area": (1 / 3, 3),
}
_AT_END = 0.02


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A deck fitted to measurements, as `cosim.fit` returns it.

    Errors are simulated less measured PCE, in percentage points.

    Attributes
    ----------
    name : str
        The circuit's name.
    source : str
        The name of the measurements' file.
    table : DataFrame
        As ``fit.csv``: each row's ``file``, ``line`` and conditions, whether it was ``held_out``,
        ``measured_pce``, ``simulated_pce``, ``error_points``, ``measured_v`` and ``simulated_v``.
    errors : DataFrame
        As ``errors.csv``: the ``count``, ``rms_points``, ``mean_points`` and ``worst_points`` of
        the held-out and of the fitted ``rows``, and of those with ``at_target = 1`` if the table
        has that column.
    parameters : DataFrame
        As ``parameters.csv``: each ``parameter`` with its ``start`` and ``fitted`` value, its
        ``range_low`` and ``range_high``, the interval from ``low`` to ``high`` that fits about as
        well, whether it is ``determined``, and a ``note`` on why not.
    values : dict
        Every parameter that differs from the deck as written.
    deck_text : str
        As ``fitted.cir``: a self-contained SPICE file with the fitted values.
    held_out : str
        Which rows were held out, in words.
    warnings : tuple of str
        The rows that were left out, and reasons to doubt the fit.
    """

    name: str
    source: str
    table: pd.DataFrame
    errors: pd.DataFrame
    parameters: pd.DataFrame
    values: dict[str, float]
    deck_text: str
    held_out: str
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html

    @property
    def held_out_rms_points(self) -> float:
        """The RMS error in points of PCE over the held-out rows; NaN if there are none."""
        return float(np.sqrt((self.table.error_points[self.table.held_out] ** 2).mean()))


@accepts_runner
def fit(
    circuit: str | Path | Rectifier,
    measured: str | Path | Sequence[str | Path],
    *,
    vary: Vary | None = None,
    parameters: Mapping[str, float] | None = None,
    hold_out_hz: Values | None = None,
    hold_out_share: float | None = None,
    frequency_hz: float | None = None,
    load_ohm: float | None = None,
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
    source: Source = None,
    temperature_c: float | None = None,
    engine: str = "auto",
    seed: int = 0,
    jobs: int | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Fit:
    """Fit a deck's parameters to measurements, and test it on rows that the fit never saw.

    The fit minimises the RMS error in PCE.

    Parameters
    ----------
    circuit : str, Path or Rectifier
        A built-in's name, such as ``"board"``, a SPICE file or a `Rectifier`.
    measured : str, Path or a sequence of them
        A table as `read_measurements` takes it, or several of one board, with up to 100,000 rows.
        Each row needs its frequency and its load, which may follow from two of voltage, current and
        power.
    vary : str or sequence of str, optional
        Up to 24 ``.param`` values to fit, each as ``name`` or ``name=low:high``. A name alone may
        move by a factor of 30 either way, and a built-in's matching capacitor may also start from
        zero. Only ``"board"`` has a default: ``l_match``, ``c_in``, ``c_pad``, ``q``, ``q_pad``,
        ``loss_db``, ``l_package``, ``r_contact`` and ``area``, less any in `parameters`. Its
        starting match follows the table's middle frequency.
    parameters : mapping, optional
        Values to hold fixed, or to start from where they are also varied.
    hold_out_hz : float, array_like or str, optional
        The frequencies to hold out. By default every second one, starting with the second lowest.
    hold_out_share : float, optional
        Hold out this share of the settings at random instead, with repeats of a setting kept
        together. It is 0.3 by default for a table with one frequency, and 0 fits every row.
    frequency_hz, load_ohm : float, optional
        The carrier and the load, for a table without that column.
    columns, rows : mapping, optional
        The columns and rows to use, as in `read_measurements`.
    source, temperature_c, engine : optional
        As for `cosim.harvest`, with one value each.
    seed : int, default 0
        Seeds the held-out rows and the search.
    jobs, cache, progress
        How the work is run; see `Runner`.

    Returns
    -------
    Fit
        The fitted deck, its errors, and which of its parameters the data determine.

    Notes
    -----
    The search uses harmonic balance, on rows that stand for clusters of similar power, load and
    efficiency. It first scores 128 random starts on 15 rows by the logarithm of PCE, which still
    has a slope far from resonance. Least squares then runs from the best six, from the best two on
    40 rows by PCE itself, and from the best on 120 rows. Last, `engine` simulates every row. A
    circuit that harmonic balance does not cover is fitted by transients, on 18 rows from one start,
    which is far slower and less sure.

    A parameter's interval is how far it can move, with the others refitted within their ranges,
    before the RMS error rises by 10 %. It comes from the Jacobian at the fit. The parameter is
    determined if that is within a factor of 1.5 and it is not at the end of its range.

    Examples
    --------
    >>> found = fit("doubler", "measured.csv", vary="q=10:200")  # doctest: +SKIP
    >>> found.held_out_rms_points, found.parameters  # doctest: +SKIP
    """
    runner = Runner(jobs, cache, progress)
    paths = [Path(measured)] if isinstance(measured, str | Path) else list(map(Path, measured))
    path = paths[0].name + f" and {len(paths) - 1} more" * (len(paths) > 1) if paths else ""
    frame, left_out = read_rows(
        paths, Choices(columns, rows), frequency_hz=frequency_hz, load_ohm=load_ohm
    )
    solver, rectifier = Engine(engine, runner), Rectifier.of(circuit, runner)
    held_hz = None if hold_out_hz is None else as_values("hold_out_hz", hold_out_hz)
    held, rule = hold_out(frame, held_hz, hold_out_share, seed)
    training = frame[~held]
    if not training.pce.any():
        raise InputError(f"{path} has no row with any output left to fit, holding out {rule}")
    centre_hz = float(f"{np.sqrt(training.frequency_hz.min() * training.frequency_hz.max()):.4g}")
    fixed = rectifier.parameters(centre_hz, parameters or {})
    ranges, start = _ranges(rectifier, vary, fixed, centre_hz)
    if (settings := len(training.drop_duplicates(list(training)[:3]))) <= len(ranges):
        raise InputError(
            f"{path} leaves {settings} settings to fit, too few for {len(ranges)} parameters"
        )

    source_ohm = rectifier.source(source)
    heat_c = float(rectifier.condition("temperature_c", temperature_c))

    def benches(made: Circuit, at: pd.DataFrame) -> list[Bench]:
        conditions = zip(at.frequency_hz, at.input_w, at.load_ohm, strict=True)
        return [
            Bench(
                circuit=made,
                frequency_hz=hz,
                input_w=input_w,
                load_ohm=ohm,
                source_ohm=source_ohm,
                temperature_c=heat_c,
            )
            for hz, input_w, ohm in conditions
        ]

    def make(values: Mapping[str, float]) -> Circuit:
        return rectifier.deck.circuit(fixed | dict(values))

    first = make(start)
    check_antenna(benches(first, frame), solver)  # A row out of range is refused here too.
    # Trials leave nothing on disk.
    mild = benches(first, thin(training, 1, 1))[0]
    trials = Engine(solver.for_trials(mild).name, replace(runner, cache=False))
    is_quick = trials.is_quick([mild])
    search = Search(
        circuit=make, ranges=ranges, start=start, benches=benches, engine=trials, is_quick=is_quick
    )
    # The deck's text only names its Touchstone files. The circuit's digest has their content.
    key = (
        f"fit {rectifier.deck.text(fixed)} {rectifier.deck.nodes} {first!r} {ranges} {start} "
        f"{is_quick} {seed} {training.to_numpy().tolist()} {source_ohm!r} {heat_c}"
    )
    found = runner.remember(key, lambda: search.run(training, seed))
    values = {name: float(f"{value:.6g}") for name, value in search.values(found["x"]).items()}

    fitted = make(values)
    table = _compare(frame.assign(held_out=held), benches(fitted, frame), solver)
    summary = _summarise(ranges, start, values, found["slopes"], float(found["error"]))
    title = f"{rectifier.name} fitted to {path} by cosim fit (format {FORMAT_VERSION})"
    return Fit(
        name=rectifier.name,
        table=table,
        errors=_errors(table),
        parameters=summary,
        values=fixed | values,
        deck_text=rectifier.deck.text(fixed | values, title),
        held_out=rule,
        source=path,
        warnings=(*left_out, *fitted.warnings, *_warnings(table, is_quick)),
    )


def _ranges(
    rectifier: Rectifier,
    vary: Vary | None,
    fixed: Mapping[str, float],
    centre_hz: float,
) -> tuple[Ranges, dict[str, float]]:
    deck, is_board = rectifier.deck, getattr(rectifier.built_in, "file", "") == "board"
    if vary is None and not is_board:
        names = ", ".join(list(deck.parameters)[-12:]) or "none: write a value as {name}"
        raise InputError(f"name the .params to adjust with --vary; {deck.name} has {names}")
    if vary is None:
        vary = [name for name in BOARD_RANGES if name not in fixed]
    asked = {name.lower() for name, _ in split_items(vary)}
    own = deck.values(sorted(asked & set(deck.parameters)), fixed)
    built_in = rectifier.built_in
    # A capacitor that the match may have left out can be fitted from zero.
    usual = built_in_ranges(built_in, centre_hz) if built_in else {}
    usual = {name: one for name, one in usual.items() if one.knee}
    for name in BOARD_RANGES.keys() & own.keys() if is_board else ():
        if own[name] > 0:
            low, high = (own[name] * factor for factor in BOARD_RANGES[name])
            usual[name] = Range(name=name, low=low, high=high, scale="log")
    ranges = parameter_ranges(vary, deck, built_in, usual, own)
    if stepped := [name for name, one in ranges.items() if one.choices or one.scale != "log"]:
        raise InputError(
            f"{stepped[0]} is a choice or may be negative, and cannot be fitted: set it with "
            "--param, or give it a range low:high from 0 up"
        )
    return ranges, within(ranges, own)


def _compare(frame: pd.DataFrame, benches: Sequence[Bench], solver: Engine) -> pd.DataFrame:
    distinct = list(dict.fromkeys(benches))
    solved = dict(zip(distinct, solver.solve(distinct), strict=True))
    points = [solved[bench] for bench in benches]
    simulated = np.array([point.output_w for point in points]) / frame.input_w
    table = pd.DataFrame(
        {
            "frequency_hz": frame.frequency_hz,
            "input_dbm": w_to_dbm(frame.input_w).round(9),
            "load_ohm": frame.load_ohm,
            "held_out": frame.held_out,
            "measured_pce": frame.pce,
            "simulated_pce": simulated,
            "error_points": 100 * (simulated - frame.pce),
            "measured_v": np.sqrt(frame.pce * frame.input_w * frame.load_ohm),
            "simulated_v": [abs(point.output_v) for point in points],
            "stress": [point.stress for point in points],
            "engine": [point.engine for point in points],
        }
    )
    table = table.join(frame.filter(["at_target"]).astype(int)).reset_index("line")
    return table.assign(file=table.index).reset_index(drop=True)


def _errors(table: pd.DataFrame) -> pd.DataFrame:
    sets = {"held out": table.held_out, "fitted": ~table.held_out}
    if "at_target" in table:
        sets |= {
            f"{name}, at_target = 1": rows & (table.at_target == 1) for name, rows in sets.items()
        }
    found = [
        (name, len(e), np.sqrt((e**2).mean()), e.mean(), e.abs().max())
        for name, rows in sets.items()
        if len(e := table.error_points[rows])
    ]
    return pd.DataFrame(
        found, columns=["rows", "count", "rms_points", "mean_points", "worst_points"]
    )


def _summarise(
    ranges: Ranges,
    start: Mapping[str, float],
    values: Mapping[str, float],
    slopes: np.ndarray,
    error: float,
) -> pd.DataFrame:
    bounds = np.array([[one.warp(one.low), one.warp(one.high)] for one in ranges.values()])
    reach, partners = leeway(slopes, error, np.ptp(bounds, axis=1))
    found = []
    for i, (name, one) in enumerate(ranges.items()):
        x, ends, partner, note = one.warp(values[name]), bounds[i], partners[i], ""
        if partner is None:
            note = "has little effect"
        elif min(x - ends[0], ends[1] - x) < _AT_END:
            note = "at the end of its range"
        elif reach[i] > np.log(LOOSEST_FACTOR):
            note = f"trades off against {list(ranges)[partner]}"
        low, high = (
            float(f"{one.unwarp(v):.4g}") for v in np.clip([x - reach[i], x + reach[i]], *ends)
        )
        found.append(
            {"parameter": name, "start": start[name], "fitted": values[name], "low": low}
            | {"high": high, "determined": not note, "note": note}
            | {"range_low": one.low, "range_high": one.high}
        )
    return pd.DataFrame(found)


def _warnings(table: pd.DataFrame, is_quick: bool) -> list[str]:
    found = []
    if not table.held_out.any():
        found.append("No row is held out, so nothing here shows how well the deck predicts.")
    if not is_quick:
        found.append(
            "The search ran on ngspice's transients, so on few rows and from one start: it may "
            "have missed a better fit."
        )
    fitted = table[~table.held_out]
    if np.sqrt((fitted.error_points**2).mean()) > 100 * 0.5 * fitted.measured_pce.std(ddof=0):
        found.append(
            "The deck follows the measurements poorly: its error is over half of their own spread. "
            "Vary more parameters, widen their ranges, or check that it is this board's circuit."
        )
    return found
