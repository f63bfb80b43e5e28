"""A measured I(P, V) under a waveform, behind a capacitor that holds the output steady."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar

from cosim.errors import InputError
from cosim.harvesters.base import Array
from cosim.harvesters.measured_surface import MeasuredSurface, measured_surface
from cosim.harvesters.readings import read_bench
from cosim.tables import SUFFIXES, Choices
from link.units import dbm_to_w, to_db, w_to_dbm
from link.waveforms.envelopes import Envelope

_LEVELS = 256
_TRIAL_VOLTAGES = 13
_NOTABLE_SHARE = 0.05
_NEAR_V = 0.7
ASSUMPTION = (
    "The table's current is averaged over the waveform at one steady voltage: the envelope is "
    "taken to be faster than the output filter, and narrower than the match."
)


def is_table(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() in SUFFIXES


def refuse_circuit_options(
    output_f: float, temperature_c: float | None, parameters: object, source: object, engine: str
) -> None:
    """A table was measured as it was, and its output is taken to be steady."""
    given = {
        "output_f": output_f,
        "temperature_c": temperature_c is not None,
        "parameters": parameters,
        "source": source is not None,
        "engine": engine != "auto",
    }
    if named := [name for name, is_given in given.items() if is_given]:
        raise InputError(f"{named[0]} has no effect on a measured table: leave it out")


def read_surface(
    path: Path, frequency_hz: float, choices: Choices
) -> tuple[MeasuredSurface, list[str]]:
    """A table's I(P, V), and the warnings of reading it."""
    table = read_bench(path, choices)
    if (surface := measured_surface(table, frequency_hz)) is None:
        table.refuse(
            "it describes one tone into one load. A waveform or a held voltage needs several loads "
            "or voltages at each power, so set the load and do not choose it among the rows"
        )
    return surface, table.warnings


def power_levels(envelope: Envelope) -> tuple[Array, Array]:
    """An envelope's power over its mean as a few levels, and the share of time at each."""
    powers = envelope.resolved().powers
    which = (np.sqrt(powers / powers.max()) * _LEVELS).astype(int)
    counts = np.bincount(which)
    return np.bincount(which, powers)[counts > 0] / counts[counts > 0], counts[counts > 0] / len(
        powers
    )


@dataclass(frozen=True)
class TabledRectifier:
    """A surface and its load: a resistor, a held voltage, or else the best voltage.

    A held voltage that is out of reach gives way to the table's lightest load, as on the bench.
    """

    surface: MeasuredSurface
    load_ohm: float | None = None
    held_v: float | None = None

    def __post_init__(self) -> None:
        if self.load_ohm is not None and self.held_v is not None:
            raise InputError("load_ohm and held_v each set the load: give one")
        if self.held_v is not None and not 0 < self.held_v <= self.surface.output_v[-1]:
            raise InputError(
                f"held_v must be above 0 and at most the table's {self.surface.output_v[-1]:g} V, "
                f"got {self.held_v:g}"
            )

    def settle(self, input_w: Array, shares: Array) -> tuple[float, float]:
        """The voltage and the current, when each of `input_w` lasts for its share of the time."""
        top_v = self.held_v or self.surface.output_v[-1]

        def mean_a(volts: float) -> float:
            return float(shares @ self.surface(input_w, volts))

        def into(load_ohm: float) -> tuple[float, float]:
            if mean_a(top_v) >= top_v / load_ohm:
                return top_v, top_v / load_ohm if self.load_ohm else mean_a(top_v)
            volts = brentq(lambda v: mean_a(v) - v / load_ohm, 0, top_v, xtol=1e-12)
            return volts, volts / load_ohm

        if mean_a(0) <= 0:
            return 0.0, 0.0
        if self.load_ohm or self.held_v:
            return into(self.load_ohm or self.surface.largest_ohm)
        # The best of the loads that were measured, and of those between them.
        high_v = into(self.surface.largest_ohm)[0]
        if (low_v := self.surface.least_v(shares @ input_w)) >= high_v:
            return high_v, mean_a(high_v)
        trials_v = np.linspace(low_v, high_v, _TRIAL_VOLTAGES)
        best = int(np.argmax(trials_v * (shares @ self.surface(input_w[:, None], trials_v))))
        bounds = trials_v[[max(best - 1, 0), min(best + 1, _TRIAL_VOLTAGES - 1)]]
        options = {"xatol": 1e-4 * bounds[1]}
        volts = minimize_scalar(lambda v: -v * mean_a(v), bounds=bounds, options=options).x
        return volts, mean_a(volts)

    def sweep(self, envelope: Envelope, input_dbm: Array) -> pd.DataFrame:
        """`output_w`, `output_v` and `beyond_table`, the share of energy that is extrapolated."""
        levels, shares = power_levels(envelope)
        input_w = dbm_to_w(input_dbm)
        volts, amps = np.array([self.settle(mean_w * levels, shares) for mean_w in input_w]).T
        peaks_w = np.outer(input_w, levels)
        is_below = volts[:, None] < _NEAR_V * self.surface.least_v(peaks_w)
        beyond = (is_below | (peaks_w > 1.001 * self.surface.input_w[-1])) @ (levels * shares)
        return pd.DataFrame(
            {
                "input_dbm": input_dbm,
                "output_w": volts * amps,
                "output_v": volts,
                "beyond_table": beyond,
            }
        )

    def doubts(self, name: str, rows: pd.DataFrame) -> list[str]:
        """Where the rows of `sweep` rest on more than was measured."""
        top_v, top_dbm = self.surface.output_v[-1], float(w_to_dbm(self.surface.input_w[-1]))
        found = []
        if len(far := rows.input_dbm[rows.beyond_table > _NOTABLE_SHARE]):
            found.append(
                f"At powers from {far.min():g} to {far.max():g} dBm, up to "
                f"{rows.beyond_table.max():.0%} of the energy ({name}) arrives above the table's "
                f"{top_dbm:.3g} dBm or well below its voltages, where the current is extrapolated."
            )
        if self.held_v is None and len(full := rows.input_dbm[rows.output_v > 0.999 * top_v]):
            found.append(
                f"From {full.min():g} dBm the output ({name}) is kept to the table's highest "
                f"voltage, {top_v:.3g} V, and may be more."
            )
        if self.held_v and len(low := rows.input_dbm[rows.output_v < self.held_v]):
            found.append(
                f"Up to {low.max():g} dBm the output ({name}) does not reach {self.held_v:g} V, "
                "and goes into the table's lightest load. Under a waveform it then rests on the "
                "leakage between peaks, which a table of tones hardly shows."
            )
        return found


def tabled_waveforms(
    rectifiers: list[TabledRectifier], signals: list[Envelope], input_dbm: Array
) -> pd.DataFrame:
    """`waveform.csv` for a table. `attrs["warnings"]` has the doubts."""
    tone = Envelope(np.ones(1, complex), 1.0)
    tones_w = [one.sweep(tone, input_dbm).output_w for one in rectifiers]
    frames, warnings = [], []
    for signal in signals:
        for rectifier, tone_w in zip(rectifiers, tones_w, strict=True):
            rows = rectifier.sweep(signal, input_dbm)
            warnings += rectifier.doubts(signal.name, rows)
            columns = {
                "waveform": signal.name,
                "input_dbm": rows.input_dbm,
                "load_ohm": rectifier.load_ohm or np.nan,
                "held_v": rectifier.held_v or np.nan,
                "output_w": rows.output_w,
                "pce": rows.output_w / dbm_to_w(input_dbm),
                "output_v": rows.output_v,
                "tone_w": tone_w,
                "gain_db": to_db(rows.output_w / tone_w),
                "method": "table",
                "beyond_table": rows.beyond_table,
                "papr_db": to_db(signal.papr),
                "rms_bandwidth_hz": signal.bandwidth_hz,
            }
            frames.append(pd.DataFrame(columns))
    frame = pd.concat(frames, ignore_index=True)
    frame.attrs["warnings"] = list(dict.fromkeys(warnings))
    return frame
