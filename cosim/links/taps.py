"""A user's power-delay profile, from a table."""

from pathlib import Path

from cosim.tables import TIME, Choices, Column, read_table, refuse_several_series
from cosim.tables.choices import ColumnChoices, RowChoices, spans
from link.units import from_db, to_db

_COLUMNS = (
    Column(
        "delay_s",
        "(?:excess|relative)?(?:tap|path)?(?:delays?|tau|τ)",
        {"ns": 1e-9, **TIME, "sec": 1, "usec": 1e-6, "nsec": 1e-9},
    ),
    Column(
        "power_linear",
        "(?:relative|average|avg|mean)?(?:tap|path)?(?:powers?|gains?(?=(?:in)?db))",
        {"db": from_db, "dbm": from_db, "linear": 1, "lin": 1},
    ),
)
# Every path of a table fades by Rayleigh's law, with the link's Doppler shift.
_ALTERS = r"k|kfactor|rice|rici?an|los|doppler|phase|normali[sz]ed|scale"


def read_taps(
    path: Path, most: int, columns: ColumnChoices | None = None, rows: RowChoices | None = None
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Delays in seconds and powers in decibels, from columns such as `delay_ns, power_db`."""
    choices = Choices(columns, rows, ("channel.taps_columns", "channel.taps_rows"))
    table = read_table(
        path, _COLUMNS, choices, needs=[["delay_s"], ["power_linear"]], alters=_ALTERS
    )
    delay_s, power = table.values.delay_s, table.values.power_linear
    refuse_several_series(table, delay_s)
    is_ray = table.others.map(str.lower).isin(["los", "rice", "rician", "ricean"]).any(axis=1)
    table.refuse_rows(
        {
            "a delay must be from 0 to 1 s": ~delay_s.between(0, 1),
            "a power must be from -300 to 300 dB": ~power.between(1e-30, 1e30),
            "a table's paths are Rayleigh: give a line of sight as channel.los_power_db": is_ray,
        }
    )
    # Standards list some paths at one delay, but several profiles in one table each start anew.
    starts = delay_s.index[(delay_s == delay_s.min()) & (delay_s.diff() != 0)]
    if len(starts) > 1:
        first = choices.choosing(
            "line", spans(delay_s.index[delay_s.index < starts[1]], delay_s.index)
        )
        table.refuse(f"line {starts[1]}: the delays start again. Choose one profile, as in {first}")
    if len(delay_s) > most:
        table.refuse(f"it must have 1 to {most} paths, and has {len(delay_s)}")
    return tuple(delay_s), tuple(to_db(power).tolist())
