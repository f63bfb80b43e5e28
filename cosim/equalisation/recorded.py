"""Training an equaliser on a SigMF recording that holds known symbols."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from cosim.equalisation.simulation import in_error_events
from cosim.errors import INPUT_ERRORS, InputError
from cosim.links.symbols import read_symbols, symbol_files
from cosim.recordings import read_recording, recording_files
from cosim.tables.choices import Choices, ColumnChoices, RowChoices
from learning.equalisers.base import MOST_TRAINING_SYMBOLS, Equaliser
from link.checks import require_count
from link.equalisers.filters import Signal, apply_filter, excerpt
from link.equalisers.identification import LEAST_SYMBOLS, REACH, identify, whole_rows
from link.kernels import Samples
from link.receivers.acquisition import acquire, matched
from link.simulation.counts import ErrorRate, count_run
from link.waveforms.pulses import RootRaisedCosine

MOST_SYMBOLS = 2**22
_TRIAL_SYMBOLS = 64
_MARGIN_SYMBOLS = 4 * REACH
_OFFSET_DEVIATIONS = 4
_TOLERABLE_DRIFT_RAD = 0.1


@dataclass(frozen=True)
class EqualisedRecording:
    equaliser: Equaliser
    """Trained on the first `training_symbols` of the known ones."""
    training_symbols: int
    samples: Signal
    """One a symbol, free of the carrier's offset, from the first known symbol to the end."""
    decided: NDArray
    """The constellation point for each of `samples`."""
    rate: ErrorRate | None
    """On the known symbols that were not trained on, if there are any."""
    start_sample: int
    offset_per_symbol: float
    """The carrier's offset in cycles a symbol; 0 unless it stands out of the noise."""
    files: tuple[Path, ...]
    warnings: tuple[str, ...]


def _turn(samples: NDArray, cycles_per_step: float) -> Signal:
    return samples * np.exp(-2j * np.pi * cycles_per_step * np.arange(len(samples)))


def _explain(samples: Signal, known: Samples) -> tuple[slice, Signal, Signal, float]:
    """Rows of the known symbols, their linear model there, the errors, and their variance."""
    found = identify(samples[: len(known)], known)
    rows = whole_rows(len(known), found.delay, len(found.taps))
    model = apply_filter(known, found.taps, -found.delay)[rows]
    return rows, model, samples[rows] - found.offset - model, found.noise_variance


def _without_receiver_dc(samples: Signal, known: Samples, offset: float) -> Signal:
    """Removing the carrier's offset makes a tone of the receiver's DC, which `fit` cannot find."""
    rows, _, errors, variance = _explain(samples, known)
    tone = _turn(np.ones(len(samples)), offset)
    changing = tone[rows] - tone[rows].mean()
    match, energy = np.vdot(changing, errors), np.vdot(changing, changing).real
    stands_out = abs(match) ** 2 > _OFFSET_DEVIATIONS**2 * variance * energy
    return samples - tone * (match / energy) if stands_out else samples


def _refine_offset(samples: Signal, known: Samples, coarse: float) -> tuple[float, float]:
    """The carrier's offset and its deviation, now with the echoes as signal instead of noise."""
    samples = _without_receiver_dc(_turn(samples[: len(known)], coarse), known, coarse)
    _, model, errors, variance = _explain(samples, known)
    lever = 2j * np.pi * (np.arange(len(model)) - len(model) / 2) * model
    energy = np.vdot(lever, lever).real
    change = np.vdot(lever, errors).real / energy
    return coarse + change, np.sqrt(variance / 2 / energy)


def equalise_recording(
    recording: str | os.PathLike[str],
    symbols: str | os.PathLike[str],
    equaliser: Equaliser,
    *,
    training_symbols: int | None = None,
    pulse: RootRaisedCosine | None = None,
    columns: ColumnChoices | None = None,
    rows: RowChoices | None = None,
) -> EqualisedRecording:
    """Find the known `symbols` in a recording, train a copy of `equaliser`, and decide the rest.

    `symbols` is SigMF, or a table of bits, labels or points. By default half of them train, and the
    other half measure the error rate. Without a `pulse` the recording has one sample a symbol.
    """
    heard, path, modem = read_recording(recording).samples, Path(symbols), equaliser.modem
    streams = read_symbols(path, modem, Choices(columns, rows))
    if heard.ndim > 1 or len(streams) > 1:
        raise InputError(f"{recording} and {path} must each hold one channel")
    labels, step = streams[0], pulse.samples_per_symbol if pulse else 1
    if len(labels) < 2 * LEAST_SYMBOLS:
        raise InputError(f"{path} has {len(labels)} symbols, and {2 * LEAST_SYMBOLS} are needed")
    if len(heard) > MOST_SYMBOLS * step:
        raise InputError(f"{recording} is longer than the limit of {MOST_SYMBOLS:,} symbols")
    most = min(len(labels), MOST_TRAINING_SYMBOLS)
    count = min(len(labels) // 2, most) if training_symbols is None else training_symbols
    require_count(most, LEAST_SYMBOLS, training_symbols=count)

    # The strongest path may come a little before or after the recording's own ends.
    known, margin = modem.map(labels), _MARGIN_SYMBOLS * step
    try:
        found = acquire(np.pad(matched(heard, pulse), margin), known, step)
    except INPUT_ERRORS as error:
        raise InputError(f"{recording}: {error}") from None
    start = round(found.start) - margin

    def sampled(offset: float) -> Signal:
        filtered = matched(_turn(heard, offset / step), pulse)
        return excerpt(filtered, start, max(len(heard) - start, len(known) * step))[::step]

    coarse = _turn(sampled(found.offset_per_symbol), -found.offset_per_symbol)
    offset, deviation = _refine_offset(coarse, known, found.offset_per_symbol)
    offset = offset if abs(offset) > _OFFSET_DEVIATIONS * deviation else 0.0
    samples, warnings = _without_receiver_dc(sampled(offset), known, offset), []
    trained = clone(equaliser).fit(samples[:count], known[:count])
    decided = trained.predict_labels(samples)
    drift_rad = 2 * np.pi * deviation * len(samples)
    if offset and drift_rad > _TOLERABLE_DRIFT_RAD and not getattr(trained, "track", False):
        warnings.append(
            f"The carrier's phase may be off by {drift_rad:.2g} rad at the end of the recording: "
            "give more known symbols, or use lms, nlms or rls with track = true."
        )
    # Symbols whose echoes the recording cuts off are not counted.
    whole = (len(heard) - start) // step - max(0, trained.delay_ + len(trained.response_) - 1)
    tested, rate = slice(count, min(len(labels), whole)), None
    if len(labels[tested]):
        width = modem.bits_per_symbol
        counts = count_run(labels[tested], decided[tested], width, _TRIAL_SYMBOLS)
        rate = ErrorRate.of(in_error_events(counts, len(trained.response_), width))
    files = recording_files(recording) + symbol_files(path)
    return EqualisedRecording(
        trained, count, samples, trained.points_[decided], rate, start, offset, files, (*warnings,)
    )
