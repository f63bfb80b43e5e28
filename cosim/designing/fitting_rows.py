"""The measured rows of a fit: their conditions, which are held out, and thinning them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cosim.errors import InputError
from cosim.harvesters.carrier import SAME_FREQUENCY
from cosim.harvesters.readings import read_bench
from cosim.tables import Choices, alike
from link.units import w_to_dbm

MAX_ROWS = 100_000
HELD_SHARE = 0.3
"""The share of rows that is held out where whole frequencies cannot be."""
_SAME_SETTING = {"frequency_hz": SAME_FREQUENCY, "load_ohm": 0.05}
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}


def read_rows(
    paths: Sequence[Path], choices: Choices, *, frequency_hz: float | None, load_ohm: float | None
) -> tuple[pd.DataFrame, list[str]]:
    """The rows of one board's files, and warnings that name those left out.

    By file and line: `frequency_hz`, `input_w`, `load_ohm`, `pce`, and `at_target` if all have it.
    """
    given = {"frequency_hz": frequency_hz, "load_ohm": load_ohm}
    settings = {name: value for name, value in given.items() if value is not None}
    for name, value in settings.items():
        if not 0 < value < np.inf:
            raise InputError(f"{name} must be positive, got {value:g}")
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("give at least one file of measurements, and each only once")
    frames, warnings = {}, []
    for path in paths:
        table = read_bench(path, choices, load_ohm, needs_settings=given.keys() - settings)
        frame = table.values[~table.values.under_noise]
        for name, value in settings.items():
            if name in frame and ((frame[name] / value - 1).abs().median() > _SAME_SETTING[name]):
                option = "--" + name.replace("_", "-")
                table.refuse(f"it gives its own {name}, so leave out {option}")
            frame = frame if name in table.headers else frame.assign(**{name: float(value)})
        # A row with no output does not say what its load was.
        frame = frame.assign(pce=frame.output_w / frame.input_w).dropna(subset="load_ohm")
        frame = frame[["frequency_hz", "input_w", "load_ohm", "pce"]]
        if "at_target" in table.labels:
            cells = table.labels["at_target"].iloc[:, 0][frame.index]
            flags = cells.str.lower().str.replace(r"[.,]0*$", "", regex=True).map(_FLAGS)
            table.refuse_rows({f"{cells.name} must be 0 or 1": flags.isna()})
            frame = frame.assign(at_target=flags.astype(bool))
        frames[str(path)] = frame
        warnings += table.warnings
    frame = pd.concat(frames, names=["file", "line"], join="inner")
    if len(frame) > MAX_ROWS:
        raise InputError(f"there are {len(frame):,} rows, past a fit's limit of {MAX_ROWS:,}")
    return frame, warnings


def _band(frequency_hz: pd.Series) -> np.ndarray:
    """Each row's frequency by rank. Readings of one setting that differ a little count as one."""
    return np.unique(alike(frequency_hz, SAME_FREQUENCY / 10), return_inverse=True)[1]


def hold_out(
    frame: pd.DataFrame, held_hz: Sequence[float] | None, share: float | None, seed: int
) -> tuple[np.ndarray, str]:
    """Which rows are held out, and the rule in words. No measured output has a say in it."""
    if held_hz is not None and share is not None:
        raise InputError("hold out either named frequencies or a share of the rows, not both")
    band = _band(frame.frequency_hz)
    if share is None and (held_hz is not None or band.max() > 0):
        held = band % 2 == 1 if held_hz is None else _at_frequencies(frame, band, held_hz)
        megahertz = frame.frequency_hz[held].groupby(band[held]).median() / 1e6
        listed = ", ".join(f"{mhz:g}" for mhz in megahertz[:12]) + ", …" * (len(megahertz) > 12)
        return held, f"every row at {listed} MHz"
    share = HELD_SHARE if share is None else share
    if not 0 <= share < 1:
        raise InputError(f"the share held out must be at least 0 and below 1, got {share:g}")
    # Repeats of one setting go together, or the fit would have seen what it is to predict.
    settings = np.c_[band, w_to_dbm(frame.input_w).round(3), np.log(frame.load_ohm).round(4)]
    setting = np.unique(settings, axis=0, return_inverse=True)[1].ravel()
    order = np.random.default_rng(seed).permutation(setting.max() + 1)
    held = order[setting] < np.ceil(share * len(order))
    return held, f"a random {100 * share:g} % of the settings" if share else "nothing"


def _at_frequencies(frame: pd.DataFrame, band: np.ndarray, held_hz: Sequence[float]) -> np.ndarray:
    chosen = []
    for hz in held_hz:
        distance_hz = (frame.frequency_hz - hz).abs().to_numpy()
        if not distance_hz.min() <= SAME_FREQUENCY * hz:
            nearest_hz = frame.frequency_hz.iloc[distance_hz.argmin()]
            raise InputError(f"no row is at {hz:g} Hz; the nearest are at {nearest_hz:g} Hz")
        chosen.append(band[distance_hz.argmin()])
    return np.isin(band, chosen)


def thin(frame: pd.DataFrame, most_rows: int, frequencies: int) -> pd.DataFrame:
    """Rows that stand for the whole table, at few frequencies, in the order to solve them in.

    `weight` is the share of the table that each stands for: it is the middle of a cluster of rows
    with a like power, load and efficiency. More `frequencies` are taken if each has too few rows.
    """
    distinct_hz = np.unique(frame.frequency_hz)
    band = _band(frame.frequency_hz)
    counts = np.bincount(band)
    usual = int(np.median(counts))
    places = np.linspace(0, band.max(), min(max(frequencies, most_rows // usual), len(counts)))
    quotas = dict.fromkeys(places.round().astype(int).tolist(), most_rows // len(places))
    # A sweep in frequency often comes with sweeps in power at a few of them.
    for place in np.argsort(-counts, kind="stable")[:frequencies].tolist():
        if counts[place] > 2 * usual:
            quotas[place] = most_rows // frequencies
    if len(distinct_hz) > band.max() + 1:  # One network then serves all readings of a setting.
        frame = frame.assign(frequency_hz=frame.frequency_hz.groupby(band).transform("median"))
    parts = [_middles(frame[band == place], quota) for place, quota in quotas.items()]
    kept = pd.concat(parts).sort_values(["frequency_hz", "input_w", "load_ohm"])
    return kept.assign(weight=kept.weight / kept.weight.sum())


def _middles(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Split the most spread-out cluster in two along its widest axis, until there are enough."""
    rows = rows.sort_values(["input_w", "load_ohm", "pce"])
    # A decade of power or of load counts as much as a change of 0.2 in efficiency.
    points = np.c_[np.log10(rows.input_w), np.log10(rows.load_ohm), 5 * rows.pce].round(9)
    clusters = [np.arange(len(rows))]
    while len(clusters) < count:
        spreads = np.array([len(c) * points[c].var(axis=0) for c in clusters])
        if spreads.max() < 1e-12:
            break
        which, axis = np.unravel_index(spreads.argmax(), spreads.shape)
        members = clusters.pop(int(which))
        above = points[members, axis] > points[members, axis].mean()
        clusters += [members[~above], members[above]]
    middles = [
        c[((points[c] - points[c].mean(axis=0)) ** 2).sum(axis=1).argmin()] for c in clusters
    ]
    return rows.iloc[middles].assign(weight=[float(len(c)) for c in clusters])
