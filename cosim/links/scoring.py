"""A link's signals written as SigMF, and recordings scored against the symbols that were sent.

`record` writes `transmitted.sigmf`, `received.sigmf`, `symbols.sigmf` and, if the receiver is given
the CSI, `channel.sigmf`. Each holds the link's keys in an annotation. Scoring one may change
`detector`, `estimator`, `pulse.rolloff` and the channel that an LMMSE estimator assumes.

Any other recording is one carrier on one antenna. One delay, carrier offset, gain and DC are fitted
to all the known symbols, with the carrier anywhere in the recording's band. The interval allows for
bursts of 32 symbols.

- A capture may declare lost samples or a retune, by `core:global_index`, `core:datetime` or
  `core:frequency`. Each of up to 1,000 segments is then aligned by itself. Symbols that are lost,
  within half a pulse of a cut, or in a segment with under 64 of them are not counted, and a warning
  says how many.
- One that slips without saying so, by half in gain or by 29° in phase, is refused with the symbol
  at which it happens.
- One that drifts or fades is refused if following its phase, gain and timing would remove a third
  of the errors.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cosim.errors import INPUT_ERRORS, InputError
from cosim.links.captures import find_symbols
from cosim.links.error_rates import point_rng, rate_columns, rate_table
from cosim.links.keys import LinkFile, Setup
from cosim.links.kinds.flat import FlatFile
from cosim.links.reading import read_link
from cosim.links.symbols import read_symbols, symbol_files
from cosim.recordings import (
    Recording,
    Segment,
    read_recording,
    read_segments,
    recording_archive,
    recording_files,
)
from cosim.runner import Runner
from cosim.scenarios.reading import FORMAT_VERSION, Overrides
from cosim.tables.choices import Choices, ColumnChoices, RowChoices
from link.kernels import Labels, Samples
from link.receivers.lock import require_lock, require_steady
from link.simulation.bursts import Recordable
from link.simulation.counts import Counts, ErrorRate, count_run
from link.simulation.monte_carlo import ONLY_USER
from link.simulation.theory import awgn_ber
from link.units import to_db
from link.waveforms.modems import Modem

_TRIAL_SYMBOLS = 32
_RECEIVER_KEYS = ("mimo.detector", "ofdm.estimator", "pulse.rolloff", "stop.confidence")
FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Score:
    keys: LinkFile
    rates: pd.DataFrame
    """One row, as `cosim.ber` gives it."""
    files: tuple[Path, ...]
    symbols: Samples | None = None
    """What was decided on, for a recording that had to be aligned."""
    warnings: tuple[str, ...] = ()


def _recordable(keys: LinkFile, setup: Setup, point: float) -> Recordable:
    link = setup.link_at(point)
    if not isinstance(link, Recordable):
        raise InputError(f'links of kind "{keys.kind}" cannot be recorded; "flat" and "ofdm" can')
    return link


def record(keys: LinkFile, ebn0_db: float, *, seed: int = 0) -> dict[str, bytes]:
    """SigMF archives of a burst, by file name: what was sent and received, and what is known."""
    link = _recordable(keys, keys.build(Runner()), ebn0_db)
    burst = link.burst(point_rng(seed, ebn0_db))
    # The receiver's keys are kept. Files are not: they may be elsewhere when this is read.
    settings = {
        ".".join(key): value
        for key, value in keys.settings(exclude_defaults=True).items()
        if key[0] not in ("sweep", "stop", "interference")
        and key[1:2] not in [("taps_columns",), ("taps_rows",)]
    }
    if settings.pop("channel.taps", None):
        profile = keys.channel.profile()  # type: ignore[attr-defined]
        settings |= {"channel.delays_s": profile.delays_s, "channel.powers_db": profile.powers_db}
    notes = {
        "format_version": FORMAT_VERSION,
        "link": settings | {"sweep.ebn0_db": ebn0_db},
        "seed": seed,
        "assumed_ebn0_db": float(ebn0_db - burst.noise_rise_db),
    }
    contents = {
        "symbols": (link.modem.map(burst.labels), "The data symbols, a channel for each stream"),
        "channel": (burst.gains, "The gain of each data symbol, a channel for each rx and tx"),
        "transmitted": (burst.transmitted, "What each transmit antenna sends"),
        "received": (burst.received, "What each receive antenna hears"),
    }
    notes |= {
        name: f"{name}.sigmf" for name in ("symbols", "channel") if contents[name][0] is not None
    }
    return {
        f"{name}.sigmf": recording_archive(
            name,
            samples,
            sample_rate_hz=keys.sample_rate_hz if name in ("transmitted", "received") else None,
            description=description,
            notes=notes | {"role": name},
        )
        for name, (samples, description) in contents.items()
        if samples is not None
    }


def score(
    recording: FilePath,
    symbols: FilePath | None = None,
    link: FilePath | None = None,
    overrides: Overrides = (),
    *,
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
) -> Score:
    """The bit errors in a recording.

    One that `record` wrote needs nothing more, and goes through its link's own receiver, which
    `overrides` may change. Any other is a single carrier, described by `link` and `overrides`, in
    which the known `symbols` are sought. `columns` and `rows` choose from their table.
    """
    heard, files = read_recording(recording), recording_files(recording)
    notes = next((note for note in heard.annotations if "cosim:link" in note), None)
    if notes is not None and symbols is None:
        if link is not None:
            raise InputError(f"{recording} holds its own link's keys: change them with --set")
        if len(read_segments(recording)) > 1:
            raise InputError(f"{recording} declares lost samples or a retune: give the --symbols")
        return _score_own(heard, notes, files, overrides)
    if symbols is None:
        raise InputError(f"{recording} does not say what was sent: give the known --symbols")
    keys, path = read_link(link, overrides), Path(symbols)
    if not isinstance(keys, FlatFile) or heard.samples.ndim > 1 or keys.mimo.tx_antennas > 1:
        raise InputError("known symbols are sought on a single carrier, with one antenna each end")
    segments = read_segments(recording)
    labels = read_symbols(path, Modem(keys.modulation), Choices(columns, rows))
    try:
        rates, aligned, warnings = _score_foreign(heard, segments, labels, keys)
    except INPUT_ERRORS as error:
        raise InputError(f"{recording}: {error}") from None
    return Score(keys, rates, files + symbol_files(path), aligned, tuple(warnings))


def _table(keys: LinkFile, counts: Counts, **more: Any) -> pd.DataFrame:
    rate = rate_columns(ErrorRate.of(counts), keys.stop.confidence)
    return rate_table([{"user": ONLY_USER, **rate, **more}])


def _only_the_receiver_differs(keys: LinkFile, recorded: LinkFile, path: Path) -> None:
    new, old = keys.keys_in_force(), recorded.keys_in_force()
    # An LMMSE estimator may be told of another channel than the true one.
    free = _RECEIVER_KEYS + ("channel.",) * (new.get("ofdm.estimator") == "lmmse")
    for name in old | new:
        if new.get(name) != old.get(name) and not name.startswith(free):
            raise InputError(
                f"{path} was recorded with {name} = {old.get(name)}: only its receiver can change"
            )


def _score_own(
    heard: Recording, notes: dict[str, Any], files: tuple[Path, ...], overrides: Overrides
) -> Score:
    path = files[0]
    is_whole = isinstance(notes["cosim:link"], dict) and "sweep.ebn0_db" in notes["cosim:link"]
    is_whole &= "cosim:symbols" in notes and isinstance(notes.get("cosim:assumed_ebn0_db"), float)
    if notes.get("cosim:format_version") != FORMAT_VERSION or not is_whole:
        raise InputError(f"{path} is not in format {FORMAT_VERSION}, which this swipt-cosim reads")
    if notes.get("cosim:role") != "received":
        raise InputError(f"{path} is not what was received: score received.sigmf")
    keys = read_link(None, overrides, base=notes["cosim:link"])
    _only_the_receiver_differs(keys, read_link(base=notes["cosim:link"]), path)
    ebn0_db = notes["cosim:link"]["sweep.ebn0_db"]
    link = _recordable(keys, keys.build(Runner()), notes["cosim:assumed_ebn0_db"])
    beside = {
        role: path.with_name(Path(str(notes[f"cosim:{role}"])).name)
        for role in ("symbols", "channel")
        if f"cosim:{role}" in notes
    }
    labels = read_symbols(beside["symbols"], link.modem)
    gains = (
        np.atleast_2d(read_recording(beside["channel"]).samples) if "channel" in beside else None
    )
    try:
        counts = link.score(labels, np.atleast_2d(heard.samples), gains)
    except INPUT_ERRORS as error:
        raise InputError(f"{path} does not fit its link and symbols: {error}") from None
    # It counts as an input, so that results written into the same folder leave the set whole.
    sent = [file for file in [path.with_name("transmitted.sigmf")] if file.is_file()]
    return Score(keys, _table(keys, counts, ebn0_db=ebn0_db), (*files, *beside.values(), *sent))


def _score_foreign(
    heard: Recording, segments: tuple[Segment, ...], labels: Labels, keys: FlatFile
) -> tuple[pd.DataFrame, Samples, list[str]]:
    if len(labels) > 1:
        raise InputError(f"it has one channel, and the known symbols have {len(labels)} streams")
    modem, pulse = Modem(keys.modulation), keys.pulse.pulse()
    known, step = modem.map(labels[0]), pulse.samples_per_symbol if pulse else 1
    ratio = (
        keys.sample_rate_hz / heard.sample_rate_hz
        if keys.sample_rate_hz and heard.sample_rate_hz
        else 1.0
    )
    stretches, warnings = find_symbols(heard.samples, segments, known, pulse, rate_ratio=ratio)
    for stretch in stretches:
        require_lock(stretch.aligned, known[stretch.symbols], stretch.symbols.start)
        require_steady(stretch.aligned, known[stretch.symbols], modem)
    aligned = np.concatenate([stretch.aligned for stretch in stretches])
    sent = np.concatenate([labels[0][stretch.symbols] for stretch in stretches])
    width, offset = modem.bits_per_symbol, stretches[0].offset_per_symbol
    counts = count_run(sent, modem.decide(aligned), width, _TRIAL_SYMBOLS)
    error_power = float(np.mean(np.abs(aligned - modem.map(sent)) ** 2))
    rate_hz = keys.sample_rate_hz or heard.sample_rate_hz
    table = _table(
        keys,
        counts,
        ebn0_db=-float(to_db(error_power * width)),
        ber_theory=float(awgn_ber(modem, 1 / max(error_power, 1e-30))),
        evm=error_power**0.5,
        start_sample=stretches[0].start,
        offset_per_symbol=offset,
        offset_hz=offset / step * rate_hz if rate_hz else np.nan,
    )
    return table, aligned, warnings
