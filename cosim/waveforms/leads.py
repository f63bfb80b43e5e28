"""How far a chosen multisine is ahead of its rivals."""

import pandas as pd

from cosim.waveforms.design import CHOSEN
from link.units import to_db


def lead_db(table: pd.DataFrame) -> pd.Series:
    """At each power, the chosen waveform's output over that of its best rival."""
    outputs_w = table.pivot_table("output_w", "input_dbm", "waveform")
    return pd.Series(
        to_db(outputs_w[CHOSEN] / outputs_w.drop(columns=CHOSEN).max(axis=1)), outputs_w.index
    )
