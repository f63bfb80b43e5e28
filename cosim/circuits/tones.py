"""Further carriers as users give them, and what each would harvest alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosim.circuits.engine import Engine
from cosim.errors import InputError
from cosim.lists import as_value
from link.units import dbm_to_w, w_to_dbm
from netlists.steady.bench import Bench
from netlists.steady.carriers import Tone

GivenTone = str | float | tuple[float, float]
"""`"2.45e9@-15"` or `(2.45e9, -15)`; a frequency alone has the first carrier's power."""


class FurtherCarrier(NamedTuple):
    frequency_hz: float
    input_dbm: float | None

    def beside(self, input_w: float) -> Tone:
        """The tone that goes with a first carrier of that power."""
        own_w = input_w if self.input_dbm is None else float(dbm_to_w(self.input_dbm))
        return Tone(self.frequency_hz, own_w)


def read_tones(tones: str | Sequence[GivenTone]) -> list[FurtherCarrier]:
    found = []
    for tone in [tones] if isinstance(tones, str) else tones:
        given = tone.split("@") if isinstance(tone, str) else np.ravel(tone).tolist()
        if len(given) not in (1, 2):
            raise InputError(f"a tone is a frequency and its dBm, such as 2.45e9@-15, got {tone!r}")
        input_dbm = as_value("tone_dbm", given[1]) if given[1:] else None
        found.append(FurtherCarrier(as_value("tone_hz", given[0]), input_dbm))
    return found


def tone_columns(benches: Sequence[Bench], engine: Engine) -> dict[str, np.ndarray]:
    """The columns of `harvest.csv` that tell of each carrier. The further ones count from 1."""
    columns = {"total_input_dbm": w_to_dbm([bench.total_w for bench in benches])}
    for index in range(len(benches[0].carriers_hz)):
        alone = [bench.alone(index) for bench in benches]
        distinct = list(dict.fromkeys(alone))
        points = dict(zip(distinct, engine.solve(distinct), strict=True))
        prefix = f"tone{index}_" if index else ""
        if index:
            columns[f"{prefix}hz"] = np.array([bench.frequency_hz for bench in alone])
            columns[f"{prefix}dbm"] = w_to_dbm([bench.input_w for bench in alone]).round(9)
        columns[f"{prefix}alone_w"] = np.array([points[bench].output_w for bench in alone])
    return columns
