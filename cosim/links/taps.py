"""A user's power-delay profile, from a table."""

from pathlib import Path

from cosim.errors import InputError
from cosim.tables import Column, read_table
from link.units import from_db, to_db

_TIME = {"s": 1, "sec": 1, "ms": 1e-3, "us": 1e-6, "usec": 1e-6, "ns": 1e-9, "nsec": 1e-9}
_DELAY = Column("delay_s", "(?:excess|relative)?(?:tap|path)?(?:delays?|tau|τ)", _TIME)
_POWER = Column(
    "power_linear",
    "(?:relative|average|avg|mean)?(?:tap|path)?(?:powers?|gains?(?=(?:in)?db))",
    {"db": from_db, "dbm": from_db, "linear": 1, "lin": 1},
)


def read_taps(path: Path, most: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Delays in seconds and powers in decibels, from columns such as `delay_ns, power_db`."""
    table = read_table(path, [_DELAY, _POWER])
    rows = table.values
    for column, example in ((_DELAY, "delay_ns or delay_s"), (_POWER, "power_db or power_linear")):
        if column.name not in rows:
            raise InputError(f"{path} needs a column with its unit in the header: {example}")
    rows = rows.dropna(how="all")
    faults = {
        "a path needs both a delay and a power": rows.isna().any(axis=1),
        "a delay must be from 0 to 1 s": ~rows.delay_s.between(0, 1),
        "a power must be from -300 to 300 dB": ~rows.power_linear.between(1e-30, 1e30),
    }
    for problem, wrong in faults.items():
        if wrong.any():
            raise InputError(f"{path}, line {wrong.idxmax()}: {problem}")
    if not 0 < len(rows) <= most:
        raise InputError(f"{path} must have 1 to {most} paths, and has {len(rows)}")
    # Standards list some paths at one delay, but several profiles in one table each start anew.
    starts = rows.index[(rows.delay_s == rows.delay_s.min()) & (rows.delay_s.diff() != 0)]
    if len(starts) > 1:
        raise InputError(f"{path}, line {starts[1]}: the delays start again: keep one profile")
    return tuple(rows.delay_s), tuple(to_db(rows.power_linear).tolist())
