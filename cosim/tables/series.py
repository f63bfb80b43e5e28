"""Refusing a table that holds several series, such as two boards, where one is expected."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from cosim.tables.choices import spans
from cosim.tables.numbers import is_number
from cosim.tables.quantities import has_word
from cosim.tables.table import Table
from link.units import to_db, w_to_dbm

_BOOKKEEPING = (
    "notes?|comments?|remarks?|status|flags?|ok|valid|engine|checked|range|operator|date"
    "|time|timestamp|frame|page|signal"
)
_YES, _NO = ("1", "true", "yes", "y", "ok"), ("0", "false", "no", "n")
_MOST_SETTINGS = 12
"""A column of numbers with more values than this, in no regular order, is a reading."""
_SAME_LEVEL = 0.025
_REPEATABLE_DB = 0.5
_LEAST_EFFICIENCY = 0.01
"""Added to efficiencies that are compared in decibels, so that a meter's noise does not count."""


def alike(values: pd.Series, share: float) -> pd.Series:
    """Each value as the median of those within `share` of it: readings of one setting differ."""
    firsts, first = {}, -np.inf
    for value in np.unique(values.dropna()).tolist():
        first = value if value > first * (1 + share) else first
        firsts[value] = first
    return values.groupby(values.map(firsts)).transform("median").reindex(values.index)


def to_levels(power_w: pd.Series) -> pd.Series:
    """Powers in dBm, with those within 0.1 dB as one."""
    return pd.Series(w_to_dbm(alike(power_w, _SAME_LEVEL)), power_w.index)


def _tells_apart(cells: pd.Series, along: pd.Series | None, is_bookkeeping: bool) -> bool:
    """Whether the values of a column name series that cover the same stretch of `along`."""
    if 2 * cells.nunique() > len(cells) or cells.nunique() < 2:
        return False
    counts = cells.value_counts()
    if counts[counts > 1].sum() < 0.8 * len(cells) or (counts > 1).sum() < 2:
        return False
    in_blocks = (cells != cells.shift()).sum() == len(counts)
    in_turn = (cells.to_numpy()[len(counts) :] == cells.to_numpy()[: -len(counts)]).all()
    is_text = not any(map(is_number, counts.index[:20]))
    if along is None:
        return not is_bookkeeping and bool(in_blocks or in_turn or (is_text and all(counts.index)))
    ends = along.groupby(cells).agg(["min", "max"]).query("min < max").sort_values("min")
    if not (ends["min"].to_numpy()[1:] < ends["max"].cummax().to_numpy()[:-1]).any():
        return False
    share_points = (cells.groupby(along).nunique() > 1).mean() > 0.3
    if is_bookkeeping:
        return bool(in_blocks and len(counts) <= _MOST_SETTINGS)
    is_setting = is_text or len(counts) <= _MOST_SETTINGS
    return bool(
        in_blocks or in_turn or (share_points and is_setting) or (is_text and all(counts.index))
    )


def refuse_series_of(
    table: Table, header: str, cells: pd.Series, merged_as: str = "ignore"
) -> NoReturn:
    """Refuse a table whose `cells` name several series."""
    names = [name for name in cells.unique() if name]
    choice = table.choices.choosing(header, names[0])
    if (cells != "").sum() == len(names) < len(cells):  # Merged cells name only a first row.
        first = cells.index[(cells != "").cumsum() == 1]
        choice = table.choices.choosing("line", spans(first, cells.index))
    table.refuse(
        f"it holds a series for each {header} ({', '.join(names[:6])}). Choose one, as in "
        f"{choice}, or take all with {table.choices.naming([(merged_as, header)])}"
    )


def refuse_several_series(
    table: Table,
    along: pd.Series | None,
    settings: Sequence[pd.Series] = (),
    *,
    only: str = "",
    merged_as: str = "ignore",
) -> None:
    """Refuse a column that is not understood, or a second title, that tells series apart.

    Parameters
    ----------
    along
        What each series runs along, such as power or time; None if only the rows' order.
    settings
        What the reader knows to tell series apart, such as frequency.
    only
        Look only at the headers that have one of these words.
    merged_as
        The name that the refusal suggests for such a column, to keep all of its series.
    """
    index = table.values.index
    keys = [setting[index] for setting in settings] or [pd.Series(0, index)]
    groups = [
        at for at in index.to_series().groupby(keys, dropna=False).indices.values() if len(at) > 3
    ]

    def splits(cells: pd.Series, is_bookkeeping: bool = False) -> bool:
        if cells.nunique() < 2 or 2 * cells.nunique() > len(cells):
            return False
        return any(
            _tells_apart(
                cells.iloc[at], None if along is None else along[index[at]], is_bookkeeping
            )
            for at in groups
        )

    for header, cells in table.others.items():
        header = str(header)
        good = [cell for cell in cells.unique() if cell.lower() in _YES]
        if has_word(header, "valid|ok|good") and good and cells.str.lower().isin(_NO).any():
            table.refuse(
                f"{header} marks some rows as bad. Leave them out with "
                f"{table.choices.choosing(header, good[0])}, or keep them with "
                f"{table.choices.naming([('ignore', header)])}"
            )
        if (not only or has_word(header, only)) and splits(cells, has_word(header, _BOOKKEEPING)):
            refuse_series_of(table, header, cells, merged_as)
    blocks = pd.Series(np.searchsorted(list(table.remarks), index).astype(str), index)
    if along is not None and not only and splits(blocks):
        first = index[blocks == blocks.iloc[0]]
        table.refuse(
            f"line {index[len(first)]}: a second series starts here, under its title or header. "
            f"Choose one, as in {table.choices.choosing('line', spans(first, index))}, or merge "
            f"them with {table.choices.naming([('ignore', 'titles')])}"
        )


def refuse_two_curves(
    table: Table, level_dbm: pd.Series, efficiency: pd.Series, settings: Sequence[pd.Series]
) -> None:
    """Refuse efficiencies that are not one curve at each setting, though no column says why."""
    if table.ignores("repeats"):
        return
    index = efficiency.index
    merged = [cells for _, cells in table.ignored.items() if 2 * cells.nunique() <= len(cells)]
    series = efficiency.groupby([key[index] for key in (*settings, *merged)], dropna=False).ngroup()
    rows = pd.DataFrame({"series": series, "level": level_dbm[index]})
    rows["db"] = to_db(efficiency.clip(0) + _LEAST_EFFICIENCY)
    if pair := _repeats_differ(rows) or _take_turns(rows):
        again = min([pair[1], *index[rows.duplicated(["series", "level"])][:1]])
        before = table.choices.choosing("line", spans(index[index < again], index))
        table.refuse(
            f"line {pair[1]} and line {pair[0]} are not on one curve, and no column says why. "
            f"Choose rows, as in {before}, or merge them with "
            + table.choices.naming([("ignore", "repeats")])
        )


def _repeats_differ(rows: pd.DataFrame) -> list[int]:
    repeats = rows.groupby(["series", "level"]).db
    spread = repeats.transform("max") - repeats.transform("min")
    if not (spread.max() > 2 * _REPEATABLE_DB or spread[spread > 0].median() > _REPEATABLE_DB):
        return []
    worst = rows.iloc[int(spread.argmax())]
    same = rows.db[(rows.series == worst.series) & (rows.level == worst.level)]
    return sorted(same.sort_values().index[[0, -1]].tolist())


def _take_turns(rows: pd.DataFrame) -> list[int]:
    """Two sweeps on different steps, between which the sorted points zigzag."""
    rows = rows.drop_duplicates(["series", "level"])
    for _, curve in rows[rows.series.map(rows.series.value_counts()) > 5].groupby("series"):
        steps = np.sign(np.diff(curve.level))
        x, y = curve.sort_values("level")[["level", "db"]].to_numpy().T
        off = y[1:-1] - y[:-2] - (y[2:] - y[:-2]) * (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
        turns = (off[1:] * off[:-1] < 0) & (
            np.minimum(abs(off[1:]), abs(off[:-1])) > _REPEATABLE_DB
        )
        # A few points in order and far apart may be one curve with several peaks.
        is_coarse = (steps == steps[0]).all() and np.median(np.diff(x)) > 3
        if turns.sum() > max(6 if is_coarse else 2, len(turns) / 2):
            return [curve.index[0], curve.index[int(np.argmax(steps != steps[0])) + 1]]
    return []
