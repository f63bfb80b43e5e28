"""Training an equaliser on a SigMF recording that holds known symbols."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from cosim.errors import INPUT_ERRORS, InputError
from cosim.links.captures import Stretch, find_symbols, turn
from cosim.links.equalised_link import in_error_events
from cosim.links.symbols import read_symbols, symbol_files
from cosim.recordings import read_recording, read_segments, recording_files
from cosim.tables.choices import Choices, ColumnChoices, RowChoices
from learning.equalisers.base import MOST_TRAINING_SYMBOLS, Equaliser
from link.brief import brief, brief_html
from link.checks import require_count
from link.equalisers.filters import Signal, apply_filter, excerpt
from link.equalisers.identification import LEAST_SYMBOLS, REACH, Response, identify, whole_rows
from link.kernels import Samples
from link.receivers.acquisition import matched
from link.receivers.lock import require_lock
from link.simulation.counts import ErrorRate, count_run
from link.waveforms.pulses import RootRaisedCosine

MOST_SYMBOLS = 2**22
_TRIAL_SYMBOLS = 64
_MARGIN_SYMBOLS = 4 * REACH
_SETTLING_SYMBOLS = 16
_OFFSET_DEVIATIONS = 4
_TOLERABLE_DRIFT_RAD = 0.1


@dataclass(frozen=True)
class EqualisedRecording:
    """The result of `cosim.equalise_recording`.

    Attributes
    ----------
    equaliser : learning.Equaliser
        The trained equaliser.
    training_symbols : int
        The known symbols that it was trained on, from the start of the segment that has most.
    samples : ndarray of complex, shape (n,)
        One sample a symbol, without the carrier offset, from the first known symbol to the end of
        the recording. NaN where the recording has lost one.
    decided : ndarray of complex, shape (n,)
        The constellation point decided for each of `samples`, or NaN.
    rate : link.ErrorRate or None
        The bit error rate on the known symbols that were not trained on, if there are any.
    start_sample : int
        Where in the recording the first known symbol lies.
    offset_per_symbol : float
        The carrier frequency offset, in cycles a symbol. It is 0 unless it stands out of the noise.
    files : tuple of Path
        The files that were read.
    warnings : tuple of str
        What may make the result unreliable.
    """

    equaliser: Equaliser
    training_symbols: int
    samples: Signal
    decided: NDArray
    rate: ErrorRate | None
    start_sample: int
    offset_per_symbol: float
    files: tuple[Path, ...]
    warnings: tuple[str, ...]

    __repr__ = brief
    _repr_html_ = brief_html


def _explain(samples: Signal, known: Samples) -> tuple[slice, Signal, Signal, float]:
    """Rows of the known symbols, their linear model there, the errors, and their variance."""
    found = identify(samples[: len(known)], known)
    rows = whole_rows(len(known), found.delay, len(found.taps))
    model = apply_filter(known, found.taps, -found.delay)[rows]
    return rows, model, samples[rows] - found.offset - model, found.noise_variance


def _without_receiver_dc(samples: Signal, known: Samples, offset: float) -> Signal:
    """Removing the carrier's offset makes a tone of the receiver's DC, which `fit` cannot find."""
    rows, _, errors, variance = _explain(samples, known)
    tone = turn(np.ones(len(samples), complex), offset)
    changing = tone[rows] - tone[rows].mean()
    match, energy = np.vdot(changing, errors), np.vdot(changing, changing).real
    stands_out = abs(match) ** 2 > _OFFSET_DEVIATIONS**2 * variance * energy
    return samples - tone * (match / energy) if stands_out else samples


def _refine_offset(samples: Signal, known: Samples, coarse: float) -> tuple[float, float]:
    """The carrier's offset and its deviation, now with the echoes as signal instead of noise."""
    samples = _without_receiver_dc(turn(samples[: len(known)], coarse), known, coarse)
    _, model, errors, variance = _explain(samples, known)
    lever = 2j * np.pi * (np.arange(len(model)) - len(model) / 2) * model
    energy = np.vdot(lever, lever).real
    change = np.vdot(lever, errors).real / energy
    return coarse + change, np.sqrt(variance / 2 / energy)


@dataclass(frozen=True)
class _Part:
    """A stretch at one sample a symbol, from its first known symbol to the end of its segment."""

    symbols: slice
    samples: Signal
    present: int
    """How many of `samples` the segment holds."""
    offset: float
    deviation: float


def _sample(
    heard: Samples, stretch: Stretch, start: int, known: Samples, pulse: RootRaisedCosine | None
) -> _Part:
    step, known = pulse.samples_per_symbol if pulse else 1, known[stretch.symbols]
    heard = heard[stretch.segment.start : stretch.segment.stop].astype(complex)
    heard, start = heard - heard.mean(), start - stretch.segment.start

    def sampled(offset: float) -> Signal:
        filtered = matched(turn(heard, offset / step), pulse)
        return excerpt(filtered, start, max(len(heard) - start, len(known) * step))[::step]

    coarse = turn(sampled(stretch.offset_per_symbol), -stretch.offset_per_symbol)
    offset, deviation = _refine_offset(coarse, known, stretch.offset_per_symbol)
    offset = offset if abs(offset) > _OFFSET_DEVIATIONS * deviation else 0.0
    samples = _without_receiver_dc(sampled(offset), known, offset)
    return _Part(stretch.symbols, samples, (len(heard) - start) // step, offset, deviation)


def _onto_channel(
    heard: Samples,
    stretch: Stretch,
    known: Samples,
    pulse: RootRaisedCosine | None,
    channel: Response,
) -> _Part:
    """Another segment, at the delay and with the gain and DC that make its channel `channel`."""
    step, segment = pulse.samples_per_symbol if pulse else 1, stretch.segment
    model = apply_filter(known, channel.taps, -channel.delay)[stretch.symbols]
    part = heard[segment.start : segment.stop]
    filtered = matched(turn(part - part.mean(), stretch.offset_per_symbol / step), pulse)

    def match(start: int) -> float:
        return abs(
            np.vdot(model, excerpt(filtered, start - segment.start, len(model) * step)[::step])
        )

    near, reach = round(stretch.start), len(channel.taps) * step
    found = _sample(
        heard, stretch, max(range(near - reach, near + reach + 1), key=match), known, pulse
    )
    terms = np.c_[model, np.ones(len(model))]
    gain, dc = np.linalg.lstsq(terms, found.samples[: len(model)])[0]
    return replace(found, samples=(found.samples - dc) / gain + channel.offset)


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
    """Train an equaliser on a recording's known symbols, and decide the others.

    It finds the known symbols, and removes a constant carrier frequency offset and the receiver's
    DC. Clock drift is not tracked. If the recording declares lost samples or a retune, the longest
    segment trains, and each other is brought onto its channel. A slip that is not declared is
    refused.

    Parameters
    ----------
    recording : str or path-like
        A SigMF recording of one channel, with a whole number of samples a symbol and up to
        4,194,304 symbols.
    symbols : str or path-like
        At least 64 symbols that were sent: a SigMF recording, or a table with a column `bit`, or
        `label`, or `i` and `q` on any scale.
    equaliser : learning.Equaliser
        From `learning.make_equaliser`, with the recording's modulation. A copy is trained.
    training_symbols : int, optional
        How many known symbols to train on. By default half train, and the rest measure the error
        rate.
    pulse : link.RootRaisedCosine, optional
        The matched filter. Without one, the recording has one sample a symbol.
    columns, rows : mapping, optional
        Which columns and rows of a table to use, as in `read_measurements`.

    Returns
    -------
    EqualisedRecording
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
    known, segments = modem.map(labels), read_segments(recording)
    try:
        # The strongest path may come a little before or after the recording's own ends.
        stretches, warnings = find_symbols(
            heard, segments, known, pulse, margin_symbols=_MARGIN_SYMBOLS
        )
    except INPUT_ERRORS as error:
        raise InputError(f"{recording}: {error}") from None
    longest = max(stretches, key=lambda stretch: len(stretch.aligned))
    most = min(len(longest.aligned), MOST_TRAINING_SYMBOLS)
    half = sum(len(stretch.aligned) for stretch in stretches) // 2
    count = min(half, most) if training_symbols is None else training_symbols
    require_count(most, LEAST_SYMBOLS, training_symbols=count)

    main = _sample(heard, longest, round(longest.start), known, pulse)
    training = main.samples[:count], known[main.symbols][:count]
    channel, trained = identify(*training), clone(equaliser).fit(*training)
    parts = [
        main if s is longest else _onto_channel(heard, s, known, pulse, channel) for s in stretches
    ]
    is_tracking = getattr(trained, "track", False)
    drift_rad = 2 * np.pi * main.deviation * len(main.samples)
    if main.offset and drift_rad > _TOLERABLE_DRIFT_RAD and not is_tracking:
        warnings.append(
            f"The carrier's phase may be off by {drift_rad:.2g} rad at the end of the recording: "
            "give more known symbols, or use lms, nlms or rls with track = true."
        )

    length = max(part.symbols.start + len(part.samples) for part in parts)
    samples, decided = np.full(length, np.nan, complex), np.full(length, np.nan, complex)
    expected = apply_filter(known, channel.taps, -channel.delay) + channel.offset
    reach, width, rate = len(trained.response_), modem.bits_per_symbol, ErrorRate()
    for part in parts:
        found, first = trained.predict_labels(part.samples), part.symbols.start
        samples[first:][: len(found)] = part.samples
        decided[first:][: len(found)] = trained.points_[found]
        # Symbols whose echoes a cut removes are not counted, nor the first few after a cut.
        whole = part.present - max(0, trained.delay_ + reach - 1)
        start = count if part is main else _SETTLING_SYMBOLS * (first > 0)
        tested = slice(start, min(whole, part.symbols.stop - first))
        if not len(sent := labels[part.symbols][tested]):
            continue
        try:
            if is_tracking:  # Its channel may change, so only its decisions show that it follows.
                require_lock(trained.points_[found[tested]], modem.map(sent), first + start)
            else:
                require_lock(part.samples[tested], expected[part.symbols][tested], first + start)
        except INPUT_ERRORS as error:
            raise InputError(f"{recording}: {error}") from None
        rate += in_error_events(count_run(sent, found[tested], width, _TRIAL_SYMBOLS), reach, width)
    return EqualisedRecording(
        trained,
        count,
        samples,
        decided,
        rate if rate.bits else None,
        round(stretches[0].start),
        parts[0].offset,
        recording_files(recording) + symbol_files(path),
        tuple(warnings),
    )
